/* Figures, in Prometheus's text format. Labels hold the repository's names and never a client's, so
 * their number is bounded. */
#include <string.h>

#include "serve/metrics.h"
#include "serve/routes.h"
#include "serve/server.h"

static const double bounds[DURATION_BUCKETS] = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005,
                                                0.01,   0.025,   0.05,   0.1,   0.25,   0.5,
                                                1,      2.5,     5,      10};

static void histogram_add(struct histogram *histogram, int64_t nanoseconds)
{
    size_t bucket = 0;

    while (bucket < DURATION_BUCKETS && (double)nanoseconds * 1e-9 > bounds[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->nanoseconds += (uint64_t)nanoseconds;
}

static void tally_add(struct tally *tally, int64_t nanoseconds)
{
    tally->count++;
    tally->nanoseconds += (uint64_t)nanoseconds;
}

void metrics_count(const struct exchange *exchange, int64_t nanoseconds)
{
    const bool is_inference = route_has(exchange->route, ROUTE_INFERS) && exchange->version;
    const bool is_good = exchange->reply.status == HTTP_OK;
    struct figures *figures =
        is_inference ? &exchange->served->figures : &exchange->server->figures;

    figures->replies[exchange->reply.status - HTTP_OK]++;
    if (!is_inference)
        return;
    struct version_figures *own = &exchange->version->figures;

    atomic_store_explicit(&own->last_arrival, exchange->arrived, memory_order_relaxed);
    tally_add(is_good ? &own->successes : &own->failures, nanoseconds);
    if (!is_good)
        return;
    histogram_add(&figures->durations, nanoseconds);
    histogram_add(&own->waiting, exchange->nanoseconds.waiting);
    own->reading += (uint64_t)exchange->nanoseconds.reading;
    own->running += (uint64_t)exchange->nanoseconds.running;
    own->writing += (uint64_t)exchange->nanoseconds.writing;
}

void metrics_count_run(const struct exchange *first, int64_t rows, int64_t nanoseconds)
{
    struct version_figures *figures = &first->version->figures;

    tally_add(&figures->runs[min64(rows - 1, MOST_COUNTED_ROWS)], nanoseconds);
    figures->run_rows += (uint64_t)rows;
}

static void write_heading(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_print(out, "# HELP ferrule_%s %s\n# TYPE ferrule_%s %s\n", name, help, name, type);
}

/* What a sample is of. */
struct subject {
    struct buffer *out;
    const char *name; /* of its family */
    const char *model;
    const struct figures *figures;
    const struct version *version; /* the chosen one, or NULL; or each, if `is_of_version` */
    bool is_of_version;
};

/* Up to the end of the subject's labels. */
static struct buffer *begin_sample(const struct subject *subject, const char *suffix)
{
    struct buffer *out = subject->out;
    const char *model = subject->model;

    buffer_print(out, "ferrule_%s%s{model=\"", subject->name, suffix);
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
    if (subject->is_of_version)
        buffer_print(out, ",version=\"%s\"", subject->version->name);
    return out;
}

static void write_requests(const struct subject *subject)
{
    for (int i = 0; i < STATUS_COUNT; i++) {
        if (subject->figures->replies[i] > 0 || i == 0)
            buffer_print(begin_sample(subject, ""), ",code=\"%d\"} %" PRIu64 "\n", HTTP_OK + i,
                         subject->figures->replies[i]);
    }
}

static void write_bucket(const struct subject *subject, double bound, uint64_t count)
{
    buffer_print(begin_sample(subject, "_bucket"), ",le=\"%g\"} %" PRIu64 "\n", bound, count);
}

static void end_histogram(const struct subject *subject, uint64_t count, double sum)
{
    buffer_print(begin_sample(subject, "_bucket"), ",le=\"+Inf\"} %" PRIu64 "\n", count);
    buffer_print(begin_sample(subject, "_sum"), "} %.9f\n", sum);
    buffer_print(begin_sample(subject, "_count"), "} %" PRIu64 "\n", count);
}

static void write_durations(const struct subject *subject)
{
    const struct histogram *histogram =
        subject->is_of_version ? &subject->version->figures.waiting : &subject->figures->durations;
    uint64_t count = 0;

    for (size_t i = 0; i < DURATION_BUCKETS; i++)
        write_bucket(subject, bounds[i], count += histogram->counts[i]);
    end_histogram(subject, count + histogram->counts[DURATION_BUCKETS],
                  (double)histogram->nanoseconds * 1e-9);
}

static void write_batch_sizes(const struct subject *subject)
{
    const struct version_figures *figures = &subject->version->figures;
    uint64_t count = 0;

    for (int rows = 1; rows <= MOST_COUNTED_ROWS; rows++) {
        count += figures->runs[rows - 1].count;
        if ((rows & (rows - 1)) == 0)
            write_bucket(subject, rows, count);
    }
    end_histogram(subject, count + figures->runs[MOST_COUNTED_ROWS].count,
                  (double)figures->run_rows);
}

static void write_runs(const struct subject *subject)
{
    buffer_print(begin_sample(subject, ""), "} %" PRIu64 "\n", subject->figures->runs);
}

static void write_results(const struct subject *subject, uint64_t good, uint64_t failed)
{
    buffer_print(begin_sample(subject, ""), ",result=\"ok\"} %" PRIu64 "\n", good);
    buffer_print(begin_sample(subject, ""), ",result=\"failed\"} %" PRIu64 "\n", failed);
}

static void write_loads(const struct subject *subject)
{
    write_results(subject, subject->figures->loads, subject->figures->failed_loads);
}

static void write_version_requests(const struct subject *subject)
{
    const struct version_figures *figures = &subject->version->figures;

    write_results(subject, figures->successes.count, figures->failures.count);
}

static void write_version(const struct subject *subject)
{
    buffer_print(begin_sample(subject, ""), "} %s\n",
                 subject->version ? subject->version->name : "-1");
}

static const struct family {
    const char *name, *type, *help;
    void (*write)(const struct subject *subject);
    bool is_of_version;
} families[] = {
    {.name = "requests_total",
     .type = "counter",
     .help = "Replies to inferences; with no model, all other replies.",
     .write = write_requests},
    {.name = "request_duration_seconds",
     .type = "histogram",
     .help = "From a good request's last byte to its reply.",
     .write = write_durations},
    {.name = "runs_total",
     .type = "counter",
     .help = "Runs of the model. A batch is one.",
     .write = write_runs},
    {.name = "loads_total",
     .type = "counter",
     .help = "Attempts to load a version.",
     .write = write_loads},
    {.name = "model_version",
     .type = "gauge",
     .help = "The version for a request that names none, or -1.",
     .write = write_version},
    {.name = "version_requests_total",
     .type = "counter",
     .help = "Replies of a version that serves.",
     .write = write_version_requests,
     .is_of_version = true},
    {.name = "queue_duration_seconds",
     .type = "histogram",
     .help = "A good request's wait for its run.",
     .write = write_durations,
     .is_of_version = true},
    {.name = "batch_size",
     .type = "histogram",
     .help = "The rows of a run.",
     .write = write_batch_sizes,
     .is_of_version = true},
};

static void write_family(struct buffer *out, const struct family *family,
                         const struct served *served)
{
    const struct lineup *lineup = served->lineup;
    struct subject subject = {.out = out,
                              .name = family->name,
                              .model = served->name,
                              .figures = &served->figures,
                              .version = lineup_find(lineup, ""),
                              .is_of_version = family->is_of_version};

    if (!family->is_of_version)
        family->write(&subject);
    for (size_t i = 0; family->is_of_version && lineup && i < lineup->count; i++) {
        subject.version = lineup->items[i];
        family->write(&subject);
    }
}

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

    exchange->reply.status = HTTP_OK;
    exchange->reply.content_type = "text/plain; version=0.0.4; charset=utf-8";
    frl_device_get_memory(server->options.device, &memory);
    write_gauge(out, "queued_requests", "Requests that wait for a worker.", server->queue.length);
    write_gauge(out, "busy_workers", "Workers that have a request.", server->queue.running);
    write_gauge(out, "connections", "Open connections.", server->client_count);
    write_gauge(out, "sequences", "Sequences that have not ended.", server->sequences.count);
    write_gauge(out, "sequence_bytes", "What they hold.", server->sequences.bytes);
    write_gauge(out, "buffered_bytes", "What large requests and unread replies hold.",
                (int64_t)budget_figures(server->budget).bytes);
    write_gauge(out, "host_memory_bytes", "What the models hold on the host.",
                (int64_t)memory.host_bytes);
    write_gauge(out, "device_memory_bytes", "What they hold on a GPU.",
                (int64_t)memory.device_bytes);
    PTHREAD_LOCK_SCOPE(&server->repository.lock);

    for (const struct family *family = families; family < families + COUNT_OF(families); family++) {
        write_heading(out, family->name, family->type, family->help);
        if (family->write == write_requests)
            write_requests(&(struct subject){out, family->name, "", &server->figures});
        for (size_t i = 0; i < server->repository.models.count && !out->has_failed; i++)
            write_family(out, family, server->repository.models.items[i]);
    }
}
