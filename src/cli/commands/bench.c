/* ferrule bench. */
#include <stdlib.h>

#include "cli/commands/commands.h"
#include "cli/commands/profile.h"
#include "cli/progress.h"

enum {
    FEWEST_RUNS = 10,
    MOST_RUNS = 1000000,
    WARM_UP_RUNS = 2,
    PROFILED_RUNS = 20
};

static const double default_seconds = 2;

struct timings {
    double load, first_run;
    double *runs;
    int64_t count;
};

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int measure(struct session *session, const struct arguments *arguments,
                   struct timings *timings)
{
    double start = seconds_now();

    TRY(session_open(arguments, session));
    timings->load = seconds_now() - start;
    TRY(session_fill_inputs(session, arguments, true));
    start = seconds_now();
    TRY(session_run(session, NULL));
    timings->first_run = seconds_now() - start;
    for (int i = 0; i < WARM_UP_RUNS; i++)
        TRY(session_run(session, NULL));
    for (double end = seconds_now() + default_seconds;
         timings->count < (arguments->runs ? arguments->runs : MOST_RUNS);) {
        start = seconds_now();
        if (!arguments->runs && start > end && timings->count >= FEWEST_RUNS)
            break;
        TRY(session_run(session, NULL));
        timings->runs[timings->count++] = seconds_now() - start;
    }
    qsort(timings->runs, (size_t)timings->count, sizeof(double), ascending);
    return 0;
}

static int report(struct session *session, const struct arguments *arguments,
                  const struct timings *timings)
{
    static const struct {
        const char *name;
        int percent;
    } points[] = {{"min", 0}, {"p50", 50}, {"p90", 90}, {"p99", 99}, {"max", 100}};
    frl_device_info device = FRL_SIZED(frl_device_info);
    bool json = arguments->json;

    TRY_FRL(frl_device_get_info(session->device, &device));
    printf(json ? "{\"device\":\"%s\",\"instruction_set\":\"%s\",\"threads\":%" PRId64
                  ",\"load_ms\":%.6g,\"first_run_ms\":%.6g,\"run_count\":%" PRId64
                : "device: %s (CPU kernels: %s, threads: %" PRId64
                  ")\nload: %.4g ms\nfirst run: %.4g ms\nlatency of %" PRId64 " runs, in ms:",
           device.name, device.instruction_set, device.threads, timings->load * 1e3,
           timings->first_run * 1e3, timings->count);
    for (size_t i = 0; i < sizeof points / sizeof *points; i++) {
        int64_t rank = (timings->count * points[i].percent + 99) / 100;

        printf(json ? ",\"%s_ms\":%.6g" : "  %s %.4g", points[i].name,
               timings->runs[rank ? rank - 1 : 0] * 1e3);
    }
    fputs(json ? "" : "\n", stdout);
    if (arguments->profile || arguments->trace || arguments->lists_steps || arguments->top)
        TRY(print_profile(session, arguments, min64(timings->count, PROFILED_RUNS)));
    fputs(json ? "}\n" : "", stdout);
    return 0;
}

int command_bench(const struct arguments *arguments)
{
    SESSION(session);
    struct timings timings = {
        .runs = calloc((size_t)(arguments->runs ? arguments->runs : MOST_RUNS), sizeof(double))};
    int status = timings.runs ? measure(&session, arguments, &timings) : fail("out of memory");

    if (status == 0)
        status = report(&session, arguments, &timings);
    free(timings.runs);
    return status;
}
