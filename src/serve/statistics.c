/* Triton's statistics of each version. */
#include <string.h>
#include <time.h>

#include "serve/routes.h"
#include "serve/server.h"

static void write_duration(struct buffer *out, const char *before, const char *name, uint64_t count,
                           uint64_t nanoseconds)
{
    buffer_print(out, "%s\"%s\":{\"count\":%" PRIu64 ",\"ns\":%" PRIu64 "}", before, name, count,
                 nanoseconds);
}

static void write_tally(struct buffer *out, const char *name, const struct tally *tally)
{
    write_duration(out, ",", name, tally->count, tally->nanoseconds);
}

/* In milliseconds since 1970; 0 stays. */
static int64_t wall_time_of(int64_t moment)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return moment ? now.tv_sec * 1000 + (now.tv_nsec - (clock_now() - moment)) / 1000000 : 0;
}

static void write_version(struct buffer *out, const char *name, const struct version *version)
{
    const struct version_figures *figures = &version->figures;
    const uint64_t successes = figures->successes.count;
    uint64_t runs = figures->runs[MOST_COUNTED_ROWS].count;

    buffer_add_field(out, "{\"name\":", name);
    buffer_add_field(out, ",\"version\":", version->name);
    write_duration(out, ",\"inference_stats\":{", "success", successes,
                   figures->successes.nanoseconds);
    write_tally(out, "fail", &figures->failures);
    write_duration(out, ",", "queue", successes, figures->waiting.nanoseconds);
    write_duration(out, ",", "compute_input", successes, figures->reading);
    write_duration(out, ",", "compute_infer", successes, figures->running);
    write_duration(out, ",", "compute_output", successes, figures->writing);
    /* Triton's analyzer needs these, though there is no cache. */
    write_duration(out, ",", "cache_hit", 0, 0);
    write_duration(out, ",", "cache_miss", 0, 0);
    BUFFER_ADD(out, "},\"batch_stats\":[");
    for (size_t i = 0, listed = 0; i < MOST_COUNTED_ROWS; i++) {
        if (figures->runs[i].count == 0)
            continue;
        runs += figures->runs[i].count;
        buffer_print(out, "%s{\"batch_size\":%zu", listed++ ? "," : "", i + 1);
        write_tally(out, "compute_infer", &figures->runs[i]);
        BUFFER_ADD(out, "}");
    }
    buffer_print(out,
                 "],\"last_inference\":%" PRId64 ",\"inference_count\":%" PRIu64
                 ",\"execution_count\":%" PRIu64 "}",
                 wall_time_of(figures->last_arrival), figures->answered_rows, runs);
}

/* Of the exchange's model, or with none of all. */
void describe_statistics(struct exchange *exchange)
{
    struct repository *repository = &exchange->server->repository;
    struct buffer *out = &exchange->reply.body;
    size_t listed = 0;
    PTHREAD_LOCK_SCOPE(&repository->lock);

    exchange->reply.status = HTTP_OK;
    BUFFER_ADD(out, "{\"model_stats\":[");
    for (size_t i = 0; i < repository->models.count; i++) {
        const struct served *served = repository->models.items[i];

        if (!served->lineup || (exchange->served && exchange->served != served))
            continue;
        for (size_t j = served->lineup->count; j-- > 0;) {
            const struct version *version = served->lineup->items[j];

            if (*exchange->version_name && strcmp(exchange->version_name, version->name) != 0)
                continue;
            buffer_add(out, ",", listed++ > 0);
            write_version(out, served->name, version);
        }
    }
    BUFFER_ADD(out, "]}");
}
