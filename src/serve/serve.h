/* What `ferrule serve` hands the server, which is a library of its own. */
#ifndef FRL_SERVE_SERVE_H
#define FRL_SERVE_SERVE_H

#include <ferrule/model.h>

/* Zero is the default in every field but the first four, and the size of `model`. */
struct serve_options {
    const char *path;
    frl_device device;
    int64_t port;            /* 0: any that is free */
    int64_t grpc_port;       /* the same; -1: none */
    frl_model_options model; /* for every load */
    const char *host;
    const char *token;
    const char *tls_certificate, *tls_key, *tls_client_authorities; /* paths */
    int64_t workers, queue, max_batch, max_connections, max_body_mebibytes, max_buffered_mebibytes;
    int64_t max_sequences, sequence_mebibytes;
    double batch_wait, timeout, idle_timeout, poll, grace; /* in seconds */
    bool allow_load, needs_every_model, logs_access, logs_json;
    /* Called when it listens, which is before the models are loaded. `grpc` may be NULL. */
    void (*listening)(const char *url, const char *grpc, void *context);
    void *context;
};

/* Serves until SIGTERM or SIGINT, which all other threads must have blocked. It takes over the log
 * callback, and writes to stderr. */
FRL_API frl_status frl_private_serve(const struct serve_options *options);

#endif
