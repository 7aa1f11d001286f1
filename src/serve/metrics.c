/* Figures, in Prometheus's text format. Labels hold the repository's names and never a client's, so
 * their number is bounded. */
#include <string.h>

#include "serve/server.h"

static const double bounds[DURATION_BUCKETS] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                0.01,   0.025,   0.05,   0.1,   0.25,   0.5,
                                                1,      2.5,     5,      10};

void metrics_count(const struct exchange *exchange)
{
    const bool is_inference = exchange->deadline != 0;
    struct figures *figures =
        is_inference ? &exchange->served->figures : &exchange->server->figures;
    const int64_t nanoseconds = clock_now() - exchange->arrived;
    size_t bucket = 0;

    figures->replies[exchange->reply.status - FIRST_STATUS]++;
    if (!is_inference || exchange->reply.status != MHD_HTTP_OK)
        return;
    while (bucket < DURATION_BUCKETS && (double)nanoseconds * 1e-9 > bounds[bucket])
        bucket++;
    figures->durations[bucket]++;
    figures->nanoseconds += (uint64_t)nanoseconds;
}

static void write_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_print(out, "# HELP ferrule_%s %s\n# TYPE ferrule_%s %s\n", name, help, name, type);
}

/* Up to the end of the model's label. */
static void begin_sample(struct buffer *out, const char *name, const char *model)
{
    buffer_print(out, "ferrule_%s{model=\"", name);
    for (size_t step = 0; *model; model += step ? step : 1) {
        uint32_t character = 0;

        step = utf8_decode(model, strlen(model), &character);
        if (step == 0)
            buffer_print(out, "\\\\x%02x", (unsigned char)*model);
        else if (strchr("\"\\\n", *model))
            buffer_print(out, "\\%c", *model == '\n' ? 'n' : *model);
        else
            buffer_add(out, model, step);
    }
    BUFFER_ADD(out, "\"");
}

static void write_replies(struct buffer *out, const char *name, const char *model,
                          const struct figures *figures)
{
    for (int i = 0; i < STATUS_COUNT; i++) {
        if (figures->replies[i] == 0 && i > 0)
            continue;
        begin_sample(out, name, model);
        buffer_print(out, ",code=\"%d\"} %" PRIu64 "\n", FIRST_STATUS + i, figures->replies[i]);
    }
}

static void write_requests(struct buffer *out, const char *name, const struct served *served)
{
    write_replies(out, name, served->name, &served->figures);
}

static void write_durations(struct buffer *out, const char *name, const struct served *served)
{
    uint64_t count = 0;

    for (size_t i = 0; i <= DURATION_BUCKETS; i++) {
        begin_sample(out, "request_duration_seconds_bucket", served->name);
        buffer_print(out, i < DURATION_BUCKETS ? ",le=\"%g\"}" : ",le=\"+Inf\"}",
                     bounds[i % DURATION_BUCKETS]);
        buffer_print(out, " %" PRIu64 "\n", count += served->figures.durations[i]);
    }
    begin_sample(out, "request_duration_seconds_sum", served->name);
    buffer_print(out, "} %.9f\n", (double)served->figures.nanoseconds * 1e-9);
    begin_sample(out, "request_duration_seconds_count", served->name);
    buffer_print(out, "} %" PRIu64 "\n", count);
}

static void write_runs(struct buffer *out, const char *name, const struct served *served)
{
    begin_sample(out, name, served->name);
    buffer_print(out, "} %" PRIu64 "\n", served->figures.runs);
}

static void write_loads(struct buffer *out, const char *name, const struct served *served)
{
    begin_sample(out, name, served->name);
    buffer_print(out, ",result=\"ok\"} %" PRIu64 "\n", served->figures.loads);
    begin_sample(out, name, served->name);
    buffer_print(out, ",result=\"failed\"} %" PRIu64 "\n", served->figures.failed_loads);
}

static void write_version(struct buffer *out, const char *name, const struct served *served)
{
    begin_sample(out, name, served->name);
    buffer_print(out, "} %s\n", served->version ? served->version->name : "-1");
}

static const struct family {
    const char *name, *type, *help;
    void (*write)(struct buffer *out, const char *name, const struct served *served);
} families[] = {
    {"requests_total", "counter", "Replies to inferences; with no model, all other replies.",
     write_requests},
    {"request_duration_seconds", "histogram", "From a good request's last byte to its reply.",
     write_durations},
    {"runs_total", "counter", "Runs of the model. A batch is one.", write_runs},
    {"loads_total", "counter", "Attempts to load a version.", write_loads},
    {"model_version", "gauge", "The version that serves, or -1.", write_version},
};

static void write_gauge(struct buffer *out, const char *name, const char *help, int64_t value)
{
    write_heading(out, name, "gauge", help);
    buffer_print(out, "ferrule_%s %" PRId64 "\n", name, value);
}

void metrics_write(struct exchange *exchange)
{
    struct server *server = exchange->server;
    struct buffer *out = &exchange->reply.body;
    frl_memory_info memory = FRL_SIZED(frl_memory_info);

    exchange->reply.status = MHD_HTTP_OK;
    exchange->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
    frl_device_get_memory(server->options.device, &memory);
    write_gauge(out, "queued_requests", "Requests that wait for a worker.", server->queue.length);
    write_gauge(out, "busy_workers", "Workers that have a request.", server->queue.running);
    write_gauge(out, "connections", "Open connections.", server->client_count);
    write_gauge(out, "buffered_bytes", "What large requests and unread replies hold.",
                (int64_t)budget_figures(server->budget).bytes);
    write_gauge(out, "host_memory_bytes", "What the models hold on the host.",
                (int64_t)memory.host_bytes);
    write_gauge(out, "device_memory_bytes", "What they hold on a GPU.",
                (int64_t)memory.device_bytes);
    MUTEX_SCOPE(&server->repository.lock);

    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        write_heading(out, family->name, family->type, family->help);
        if (family->write == write_requests)
            write_replies(out, family->name, "", &server->figures);
        for (size_t i = 0; i < server->repository.models.count && !out->has_failed; i++)
            family->write(out, family->name, server->repository.models.items[i]);
    }
}
