/* What `ferrule serve` hands the server, which is a library of its own. */
#ifndef FRL_SERVE_SERVE_H
#define FRL_SERVE_SERVE_H

#include <ferrule/model.h>

/* Zero is the default in every field but the first three. */
struct serve_options {
    const char *path;
    frl_device device;
    int64_t port; /* 0: any that is free */
    frl_precision precision;
    const char *host;
    const char *token;
    int64_t workers, queue, max_batch, max_connections, max_body_mebibytes, max_buffered_mebibytes;
    double batch_wait, timeout, idle_timeout, poll, grace; /* in seconds */
    bool allow_load;
    /* Called when it listens, which is before the models are loaded. */
    void (*listening)(const char *url, void *context);
    void *context;
};

/* Serves until SIGTERM or SIGINT, which all other threads must have blocked. It reports through the
 * log callback. */
FRL_API frl_status frl_private_serve(const struct serve_options *options);

#endif
