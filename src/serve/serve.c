/* The server's life: starting, the main thread's rounds, draining and stopping. */
#include <signal.h>
#include <string.h>
#include <sys/resource.h>

#include "serve/log.h"
#include "serve/rollout.h"
#include "serve/server.h"

enum {
    ROUND_NANOSECONDS = 20000000,
    /* Descriptors for models' files and surplus connections. */
    SPARE_DESCRIPTORS = 256,
    /* The default budget, in largest bodies; and the least that it is, as replies may be larger. */
    BUDGETED_BODIES = 32,
    LEAST_BUDGET_MEBIBYTES = 256,
    SEQUENCE_IDLE_SECONDS = 60
};

#define DEFAULT(field, value) ((field) = (field) > 0 ? (field) : (value))

static frl_status apply_defaults(struct serve_options *options)
{
    frl_device_info device = FRL_SIZED(frl_device_info);
    struct rlimit descriptors = {0};

    FRL_TRY(frl_device_get_info(options->device, &device));
    options->host = options->host ? options->host : "127.0.0.1";
    DEFAULT(options->workers,
            device.type == FRL_DEVICE_CPU ? device.threads : min64(device.threads, 4));
    DEFAULT(options->queue, 256);
    DEFAULT(options->max_connections, 1024);
    DEFAULT(options->max_body_mebibytes, 64);
    DEFAULT(options->max_buffered_mebibytes,
            max64(BUDGETED_BODIES * options->max_body_mebibytes, LEAST_BUDGET_MEBIBYTES));
    DEFAULT(options->max_sequences, 1024);
    DEFAULT(options->sequence_mebibytes, 1024);
    DEFAULT(options->timeout, 60);
    DEFAULT(options->idle_timeout, 30);
    DEFAULT(options->poll, 1);
    getrlimit(RLIMIT_NOFILE, &descriptors);
    descriptors.rlim_cur = descriptors.rlim_max;
    setrlimit(RLIMIT_NOFILE, &descriptors);
    if (descriptors.rlim_max < (rlim_t)options->max_connections + SPARE_DESCRIPTORS)
        options->max_connections = max64((int64_t)descriptors.rlim_max - SPARE_DESCRIPTORS, 1);
    return FRL_OK;
}

/* Tells whether a signal to stop came. */
static bool make_round(struct server *server)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    const int signal =
        sigtimedwait(&signals, NULL, &(struct timespec){.tv_nsec = ROUND_NANOSECONDS});

    queue_sweep(server);
    sequences_sweep(server, false);
    fronts_tend(server);
    log_flush(0);
    return signal > 0;
}

/* A second signal gives up the requests that are left. */
static void drain(struct server *server)
{
    const int64_t end_of_grace = deadline_after(server->options.grace);

    server->is_draining = true;
    while (clock_now() < end_of_grace && !server->is_aborting)
        server->is_aborting = make_round(server);
    server->refuses = true;
    while (server->in_flight > 0) {
        if (make_round(server))
            server->is_aborting = true;
    }
}

static frl_status serve(struct server *server)
{
    FRL_TRY(apply_defaults(&server->options));
    FRL_TRY(budget_open((uint64_t)server->options.max_buffered_mebibytes << 20, &server->budget));
    server->limits = (struct limits){.batch_rows = server->options.max_batch,
                                     .batch_wait = server->options.batch_wait,
                                     .timeout = server->options.timeout,
                                     .sequence_idle = SEQUENCE_IDLE_SECONDS};
    FRL_TRY(sequences_start(server));
    FRL_TRY(queue_start(server));
    FRL_TRY(watch_start(server));
    const frl_status status = fronts_start(server);

    while (status == FRL_OK && server->start_status == FRL_OK && !make_round(server))
        continue;
    server->is_aborting = status != FRL_OK || server->start_status != FRL_OK;
    if (!server->is_aborting)
        log_notice(FRL_LOG_INFO, "draining");
    /* HTTP may have taken requests before gRPC failed to start. */
    if (server->fronts)
        drain(server);
    FRL_TRY(status);
    FRL_CHECK(server->start_status == FRL_OK, server->start_status, "%s", server->start_error);
    return FRL_OK;
}

frl_status frl_private_serve(const struct serve_options *options)
{
    struct server server = {*options, .queue = {PTHREAD_MUTEX_INITIALIZER},
                            .repository = {PTHREAD_MUTEX_INITIALIZER},
                            .sequences = {PTHREAD_MUTEX_INITIALIZER}};

    queue_init(&server.queue);
    json_set_up();
    log_start(options->logs_json);
    const frl_status status = serve(&server);
    struct saved_error error;

    error_save(&error);

    /* No exchange is suspended now, as the fronts require; but a worker may still be in the
     * call that resumed the last. */
    queue_stop(&server);
    watch_stop(&server);
    fronts_stop(&server);
    sequences_stop(&server);
    repository_free(&server.repository);
    budget_close(server.budget);
    log_stop();
    return error_restore(&error, status);
}
