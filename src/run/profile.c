/* Timing the steps of a profiled run. */
#include <string.h>

#include "run/profiler.h"
#include "run/run.h"

void stopwatch_start(const struct run *run, struct stopwatch *watch)
{
    if (!run->timing)
        return;
    const struct pool *pool = run->program->device->pool;

    if (run->timing->spans)
        memset(run->timing->spans, 0, (size_t)pool_threads(pool) * sizeof(struct pool_span));
    *watch = (struct stopwatch){clock_now(),
                                .shared = {.most_tasks = 1, .spans = run->timing->spans, pool}};
    pool_keep_tally(&watch->shared);
}

void stopwatch_stop(const struct run *run, struct stopwatch *watch)
{
    if (!run->timing)
        return;
    watch->nanoseconds = clock_now() - watch->start;
    pool_keep_tally(NULL);
}

struct stopwatch stopwatch_share(const struct stopwatch *whole, double before, double share)
{
    struct stopwatch part = *whole;

    part.start += (int64_t)(before * (double)whole->nanoseconds);
    part.nanoseconds = (int64_t)(share * (double)whole->nanoseconds);
    part.shared.nanoseconds = (int64_t)(share * (double)whole->shared.nanoseconds);
    return part;
}

/* The members of a group take turns on each thread, so each is shown the part of a thread's span
 * that falls in its share. */
static void record(const struct run *run, const frl_profile_step *step,
                   const struct stopwatch *watch)
{
    const int threads = pool_threads(run->program->device->pool);
    const int64_t end = watch->start + watch->nanoseconds;
    struct pool_span *shown = run->timing->spans + threads;

    shown[0] = (struct pool_span){watch->start, end, .thread = thread_id()};
    for (int i = 1; i < threads; i++) {
        const struct pool_span *span = &run->timing->spans[i];

        shown[i] = (struct pool_span){max64(span->start, watch->start), min64(span->end, end)};
        if (shown[i].end <= shown[i].start)
            continue;
        shown[i].thread = span->thread;
        shown[i].busy = (int64_t)((double)span->busy * (double)(shown[i].end - shown[i].start) /
                                  (double)(span->end - span->start));
    }
    profiler_record(run->timing->profiler, step, shown, threads);
}

void run_report(const struct run *run, const struct step *step, const struct stopwatch *watch)
{
    const bool on_cpu = step->device_type == FRL_DEVICE_CPU;
    struct shape_text shape = shape_format(&step->shape);
    frl_profile_step report = {
        .size = sizeof report,
        .node = *step->node->name ? step->node->name : step->node->outputs[0]->name,
        .op = step->op_name,
        .kernel = step->kernel_name,
        .shape = shape.text,
        .device_type = step->device_type,
        .seconds = (double)watch->nanoseconds * 1e-9,
        .flops = step->flops,
        .pieces = watch->shared.most_tasks,
        .serial_seconds =
            on_cpu ? (double)(watch->nanoseconds - watch->shared.nanoseconds) * 1e-9 : 0,
        .calls = 1,
    };
    BUDGET_SCOPE(NULL);
    HALT_SCOPE(NULL);
    HOST_FLOAT_STATE_SCOPE(run->host_float_state);

    if (run->timing->profiler)
        record(run, &report, watch);
    if (run->timing->profile)
        run->timing->profile(run->timing->context, &report);
}
