/* Timing the steps of a profiled run. */
#include "base/sync.h"
#include "run/run.h"

void stopwatch_start(const struct run *run, struct stopwatch *watch)
{
    if (!run->profile)
        return;
    *watch = (struct stopwatch){-clock_now(), {.most_tasks = 1}};
    pool_keep_tally(&watch->shared);
}

void stopwatch_stop(const struct run *run, struct stopwatch *watch)
{
    if (!run->profile)
        return;
    watch->nanoseconds += clock_now();
    pool_keep_tally(NULL);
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
    };
    BUDGET_SCOPE(NULL);
    HALT_SCOPE(NULL);
    HOST_FLOAT_STATE_SCOPE(run->host_float_state);

    run->profile(run->profile_context, &report);
}
