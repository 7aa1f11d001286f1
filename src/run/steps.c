/* Running a plan's steps in a predictor's workspace. */
#include "base/sanitizer.h"
#include "plan/bands.h"
#include "run/check.h"

/* A record of fewer steps than this saves nothing. */
enum {
    SHORTEST_REPLAY = 3
};

struct execution {
    const struct run *run;
    const struct plan *plan;
    int64_t growth;
    uintptr_t *bases;
    void **pointers; /* of the step at hand */
    struct halt halt;
};

void workspace_clear(struct workspace *workspace, const struct device *device)
{
    if (workspace->queue)
        device->accelerator->queues->destroy(workspace->queue);
    for (size_t i = 0; i < RECENT_PLANS; i++)
        object_drop(workspace->plans[i]);
    object_drop(workspace->device_arena);
    memory_free(workspace->arena);
    loans_clear(&workspace->loans);
    recycler_free(workspace->recycler);
    *workspace = (struct workspace){0};
}

/* An arena that must grow is likely to again, as a decoder's does at each token. So it grows by
 * half at least, while that leaves half of the budget free. */
static size_t grown_size(size_t old_bytes, size_t bytes, const struct budget *budget)
{
    const size_t roomy = old_bytes + old_bytes / 2;
    const struct budget_figures figures = budget_figures(budget);

    return roomy > bytes && (!figures.limit || figures.bytes + roomy <= figures.limit / 2) ? roomy
                                                                                           : bytes;
}

/* An arena that is too small goes first, so that the two never count together. */
static frl_status reserve_host(struct workspace *workspace, const struct budget *budget,
                               size_t bytes)
{
    enum {
        ALIGNED_BLOCK = 1024
    };

    if (bytes <= workspace->arena_bytes)
        return FRL_OK;
    memory_free(FRL_MOVE(workspace->arena));
    bytes =
        (size_t)round_up((int64_t)grown_size(workspace->arena_bytes, bytes, budget), ALIGNED_BLOCK);
    workspace->arena_bytes = 0;
    workspace->arena = memory_alloc(bytes);
    if (!workspace->arena)
        return FRL_OUT_OF_MEMORY;
    workspace->arena_bytes = bytes;
    return FRL_OK;
}

static frl_status reserve_device(struct workspace *workspace, const struct backend *backend,
                                 size_t bytes)
{
    if (!workspace->queue)
        FRL_TRY(backend->queues->create(backend, &workspace->queue));
    const size_t old_bytes =
        workspace->device_arena ? view_bytes(&workspace->device_arena->view) : 0;

    if (workspace->device_arena && bytes <= old_bytes)
        return FRL_OK;
    object_drop(FRL_MOVE(workspace->device_arena));
    bytes = grown_size(old_bytes, bytes, backend->budget);
    return tensor_create_in(backend->space, FRL_UINT8, &(struct shape){1, {(int64_t)bytes}},
                            &workspace->device_arena);
}

/* Under AddressSanitizer a step can reach only its own buffers. */
static void expose_buffers(const struct execution *execution, const struct step *step, bool exposed)
{
    for (size_t i = 0; FRL_ASAN && i < step->address_count; i++) {
        const struct address *address = &step->addresses[i];
        char *buffer = execution->run->workspace->arena + address->buffer_offset;

        if (address->base == BASE_HOST_ARENA && exposed)
            UNPOISON(buffer, address->buffer_bytes);
        if (address->base == BASE_HOST_ARENA && !exposed)
            POISON(buffer, address->buffer_bytes);
    }
}

static inline struct step_call call_of(const struct execution *execution, const struct step *step,
                                       void **pointers)
{
    const struct run *run = execution->run;

    for (size_t i = 0; i < step->address_count; i++)
        pointers[i] =
            (void *)(execution->bases[step->addresses[i].base] + step->addresses[i].offset);
    return (struct step_call){
        .args = step->args,
        .inputs = pointers,
        .outputs = pointers + step->input_count,
        .scratch = pointers[step->address_count - 1],
        .pool = execution->plan->wants_threads ? run->program->device->pool : NULL,
        .queue = run->workspace->queue,
        .later_args = (step->later ? step->later : step)->args,
        .growth = execution->growth,
    };
}

static frl_status run_step(const struct execution *execution, const struct step *step)
{
    struct step_call call = call_of(execution, step, execution->pointers);

    expose_buffers(execution, step, true);
    frl_status status = step->run(&call);
    expose_buffers(execution, step, false);
    FRL_TRY(status, "%s", node_format(step->node).text);
    return FRL_OK;
}

static frl_status show_to_checker(const struct execution *execution, const struct step *step,
                                  void *const *outputs)
{
    if (!execution->run->checker)
        return FRL_OK;
    /* Once a halt has come, the step has left its outputs half written. */
    FRL_TRY(run_outcome(execution->run, &execution->halt, FRL_OK));
    expose_buffers(execution, step, true);
    const frl_status status = checker_see_step(execution->run->checker, step, outputs);

    expose_buffers(execution, step, false);
    return status;
}

static bool is_watched(const struct run *run)
{
    return run->timing || run->checker;
}

__attribute__((noinline)) static frl_status watch_step(const struct execution *execution,
                                                       const struct step *step)
{
    const struct run *run = execution->run;
    struct stopwatch watch;

    stopwatch_start(run, &watch);
    frl_status status = run_step(execution, step);
    if (status == FRL_OK && step->device_type != FRL_DEVICE_CPU)
        status = run->program->device->accelerator->queues->wait(run->workspace->queue);
    stopwatch_stop(run, &watch);
    struct step shown = *step;

    if (step->later) {
        grow_each(shown.shape.dims, step->later->shape.dims, shown.shape.rank, execution->growth);
        shown.flops += (step->later->flops - step->flops) * (double)execution->growth;
    }
    FRL_TRY(status);
    if (run->timing)
        run_report(run, &shown, &watch);
    return show_to_checker(execution, step, execution->pointers + step->input_count);
}

__attribute__((noinline)) static frl_status run_group(const struct execution *execution,
                                                      const struct step *steps)
{
    const struct run *run = execution->run;
    const int count = steps->group->count;
    void *pointers[MOST_BAND_MEMBERS][MOST_BAND_ADDRESSES];
    struct step_call calls[MOST_BAND_MEMBERS] = {0};
    double shares[MOST_BAND_MEMBERS], before = 0;
    struct stopwatch whole = {0};

    for (int i = 0; i < count; i++) {
        calls[i] = call_of(execution, &steps[i], pointers[i]);
        expose_buffers(execution, &steps[i], true);
    }
    stopwatch_start(run, &whole);
    bands_run(steps->group, calls, run->timing ? shares : NULL);
    stopwatch_stop(run, &whole);
    for (int i = 0; i < count; i++) {
        expose_buffers(execution, &steps[i], false);
        if (!run->timing)
            continue;
        const struct stopwatch part = stopwatch_share(&whole, before, shares[i]);

        run_report(run, &steps[i], &part);
        before += shares[i];
    }
    /* Only the last writes a whole tensor. */
    return show_to_checker(execution, &steps[count - 1], calls[count - 1].outputs);
}

static frl_status run_steps(const struct execution *execution, size_t first, size_t end)
{
    const struct step *steps = execution->plan->steps;

    for (size_t i = first; i < end; i += steps[i].group ? (size_t)steps[i].group->count : 1) {
        FRL_TRY(run_outcome(execution->run, &execution->halt, run_check(execution->run)));
        if (steps[i].group)
            FRL_TRY(run_group(execution, &steps[i]));
        else if (is_watched(execution->run))
            FRL_TRY(watch_step(execution, &steps[i]));
        else
            FRL_TRY(run_step(execution, &steps[i]));
    }
    return FRL_OK;
}

static frl_status launch_replayable(void *context)
{
    const struct execution *execution = context;

    return run_steps(execution, execution->plan->replay_first, execution->plan->replay_end);
}

static uint64_t hash_addresses(const struct execution *execution)
{
    const struct plan *plan = execution->plan;
    uint64_t hash = execution->bases[BASE_DEVICE_ARENA];

    for (size_t i = 0; i < plan->steady_bases.count; i++) {
        hash *= 0x9E3779B97F4A7C15U;
        hash = (hash ^ hash >> 32) + execution->bases[plan->steady_bases.items[i]];
    }
    return hash;
}

static frl_status queue_steps(struct execution *execution, const struct queue_calls *queues)
{
    const struct plan *plan = execution->plan;
    const struct workspace *workspace = execution->run->workspace;

    if (is_watched(execution->run) || plan->replay_end - plan->replay_first < SHORTEST_REPLAY)
        return run_steps(execution, 0, plan->step_count);
    FRL_TRY(run_steps(execution, 0, plan->replay_first));
    FRL_TRY(queues->replay(workspace->queue, plan->serial, hash_addresses(execution),
                           launch_replayable, execution));
    return run_steps(execution, plan->replay_end, plan->step_count);
}

static frl_status run_on_device(struct execution *execution)
{
    const struct backend *backend = execution->run->program->device->accelerator;
    struct workspace *workspace = execution->run->workspace;

    FRL_TRY(reserve_device(workspace, backend, execution->plan->device_bytes));
    execution->bases[BASE_DEVICE_ARENA] = (uintptr_t)workspace->device_arena->view.data;
    FRL_TRY(backend->queues->begin(workspace->queue));
    frl_status status = queue_steps(execution, backend->queues);
    /* Also after a failure: nothing may be left running on the caller's memory. */
    FRL_TRY(backend->queues->end(workspace->queue));
    return status;
}

frl_status run_plan(const struct run *run, const struct plan *plan, int64_t growth,
                    struct tensor *const *operands)
{
    struct workspace *workspace = run->workspace;
    size_t table_bytes = (plan->base_count + plan->most_addresses) * sizeof(void *);

    if (plan->wants_threads)
        FRL_TRY(pool_start(run->program->device->pool));
    FRL_TRY(reserve_host(workspace, run->program->device->budget, plan->host_bytes + table_bytes));
    POISON(workspace->arena, workspace->arena_bytes);
    UNPOISON(workspace->arena + plan->host_bytes, table_bytes);

    /* The two tables follow the buffers in the arena. */
    uintptr_t *bases = (uintptr_t *)(workspace->arena + plan->host_bytes);
    struct execution execution = {.run = run,
                                  .plan = plan,
                                  .growth = growth,
                                  .bases = bases,
                                  .pointers = (void **)(bases + plan->base_count),
                                  .halt = run_halt(run)};

    bases[BASE_ABSOLUTE] = 0;
    bases[BASE_HOST_ARENA] = (uintptr_t)workspace->arena;
    for (size_t i = 0; i < plan->base_count - BASE_FIRST_INPUT; i++)
        bases[BASE_FIRST_INPUT + i] = operands[i] ? (uintptr_t)operands[i]->view.data : 0;
    HALT_SCOPE(&execution.halt);

    return run_outcome(run, &execution.halt,
                       plan->uses_device ? run_on_device(&execution)
                                         : run_steps(&execution, 0, plan->step_count));
}
