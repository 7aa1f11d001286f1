/* Turning drafts into a plan: buffers share the arena by lifetime. */
#include <string.h>

#include "base/sanitizer.h"
#include "plan/bands.h"
#include "plan/planner.h"

/* GPU libraries want their operands aligned to 256 bytes. */
enum {
    HOST_GRAIN = MEMORY_ALIGNMENT,
    DEVICE_GRAIN = 256
};

/* In floating-point operations: a step with less is not cut into pieces; and a plan with less in
 * such steps ends before a sleeping thread has woken. */
static const double least_shared_step = 200e3, least_shared_plan = 4e6;

struct gap {
    size_t offset;
    size_t bytes;
};

/* Replays the run's allocations: the best-fitting gap, or else the end. That is near the optimum
 * for networks, whose live buffers are few, and takes linear time for them. */
struct arena_model {
    LIST(struct gap) gaps; /* by offset, and never adjacent */
    size_t size;
};

static size_t footprint(const struct planned_buffer *buffer)
{
    int64_t red_zone = FRL_ASAN;

    return (size_t)round_up(max64((int64_t)buffer->bytes + red_zone, 1),
                            buffer->on_device ? DEVICE_GRAIN : HOST_GRAIN);
}

static void remove_gap(struct arena_model *arena, struct gap *gap)
{
    arena->gaps.count--;
    memmove(gap, gap + 1, (size_t)(arena->gaps.items + arena->gaps.count - gap) * sizeof *gap);
}

static frl_status arena_take(struct arena_model *arena, struct planned_buffer *buffer)
{
    struct gap *best = NULL;
    size_t bytes = footprint(buffer);

    for (size_t i = 0; i < arena->gaps.count; i++) {
        struct gap *gap = &arena->gaps.items[i];
        bool can_grow = !best && gap->offset + gap->bytes == arena->size;

        if (can_grow || (gap->bytes >= bytes && (!best || gap->bytes < best->bytes)))
            best = gap;
    }
    buffer->offset = best ? best->offset : arena->size;
    if (best && best->bytes > bytes)
        *best = (struct gap){best->offset + bytes, best->bytes - bytes};
    else if (best)
        remove_gap(arena, best);
    arena->size = (size_t)max64((int64_t)arena->size, (int64_t)(buffer->offset + bytes));
    FRL_CHECK(arena->size <= MAX_ELEMENTS, FRL_OUT_OF_MEMORY,
              "the run needs more than a terabyte of memory");
    return FRL_OK;
}

static frl_status arena_give(struct region *region, struct arena_model *arena,
                             const struct planned_buffer *buffer)
{
    struct gap freed = {buffer->offset, footprint(buffer)};

    FRL_TRY(LIST_PUSH(region, arena->gaps, freed));
    struct gap *gap = &arena->gaps.items[arena->gaps.count - 1];
    for (; gap > arena->gaps.items && gap[-1].offset > freed.offset; gap--)
        gap[0] = gap[-1];
    *gap = freed;
    if (gap + 1 < arena->gaps.items + arena->gaps.count &&
        gap->offset + gap->bytes == gap[1].offset) {
        gap->bytes += gap[1].bytes;
        remove_gap(arena, gap + 1);
    }
    if (gap > arena->gaps.items && gap[-1].offset + gap[-1].bytes == gap->offset) {
        gap[-1].bytes += gap->bytes;
        remove_gap(arena, gap);
    }
    return FRL_OK;
}

void planner_prune(struct planner *planner)
{
    struct draft **drafts = planner->drafts.items;
    size_t count = 0;

    for (size_t index = planner->drafts.count; index-- > 0;) {
        const struct draft *draft = drafts[index];
        bool live = false;

        for (size_t i = draft->step.input_count; i < draft->step.address_count; i++)
            live |= draft->forms[i] && draft->forms[i]->buffer->needed;
        for (size_t i = 0; live && i < draft->step.address_count; i++) {
            if (draft->forms[i])
                draft->forms[i]->buffer->needed = true;
        }
        drafts[index] = live ? drafts[index] : NULL;
    }
    for (size_t index = 0; index < planner->drafts.count; index++) {
        struct draft *draft = drafts[index];

        for (size_t i = 0; draft && i < draft->step.address_count; i++) {
            if (draft->forms[i])
                draft->forms[i]->buffer->last_step = count;
        }
        if (draft)
            drafts[count++] = draft;
    }
    planner->drafts.count = count;
}

static struct address address_of(const struct form *form)
{
    const struct planned_buffer *buffer = form->buffer;
    int64_t start = form->operand.layout.offset * (int64_t)frl_dtype_size(form->operand.stored);

    return (struct address){buffer->base, buffer->offset + (uintptr_t)start, buffer->offset,
                            buffer->bytes};
}

/* An output of step `index` takes the place of the input that it updates, if that ends there. */
static bool takes_over(struct planned_buffer *buffer, size_t index)
{
    struct planned_buffer *updated = buffer->updates;

    if (!updated || updated->base != buffer->base || updated->last_step != index ||
        updated->bytes != buffer->bytes)
        return false;
    buffer->offset = updated->offset;
    updated->last_step = SIZE_MAX;
    return true;
}

static frl_status describe_outputs(struct planner *planner, const struct draft *draft,
                                   struct step *step)
{
    struct step_output *outputs = NULL;

    FRL_TRY(REGION_NEW(&planner->plan->region, outputs, step->node->output_count));
    for (size_t i = 0; i < step->node->output_count; i++) {
        const struct form *form = draft->forms[step->input_count + i];

        outputs[i] = (struct step_output){form->view, form->operand, form->buffer->on_device};
    }
    step->outputs = outputs;
    return FRL_OK;
}

static frl_status place_step(struct planner *planner, size_t index, struct arena_model *arenas,
                             struct step *step)
{
    const struct draft *draft = planner->drafts.items[index];
    struct address *addresses = NULL;

    FRL_TRY(REGION_NEW(&planner->plan->region, addresses, draft->step.address_count));
    *step = draft->step;
    step->addresses = addresses;
    for (size_t i = 0; i < step->address_count; i++) {
        if (!draft->forms[i])
            continue;
        struct planned_buffer *buffer = draft->forms[i]->buffer;
        if (i >= step->input_count && buffer_in_arena(buffer) && !takes_over(buffer, index))
            FRL_TRY(arena_take(&arenas[buffer->on_device], buffer));
        addresses[i] = address_of(draft->forms[i]);
    }
    return planner->program->options.checkable && !step->is_copy
               ? describe_outputs(planner, draft, step)
               : FRL_OK;
}

/* Gives back what steps first .. last, which run together, are the last to use. */
static frl_status free_buffers(struct planner *planner, size_t first, size_t last,
                               struct arena_model *arenas)
{
    for (size_t index = first; index <= last; index++) {
        const struct draft *draft = planner->drafts.items[index];

        for (size_t i = 0; i < draft->step.address_count; i++) {
            struct planned_buffer *buffer = draft->forms[i] ? draft->forms[i]->buffer : NULL;

            if (!buffer || !buffer_in_arena(buffer) || buffer->last_step > last)
                continue;
            buffer->last_step = SIZE_MAX; /* It may be named twice. */
            FRL_TRY(arena_give(planner->scratch, &arenas[buffer->on_device], buffer));
        }
    }
    return FRL_OK;
}

static bool is_replayable(const struct draft *draft)
{
    for (size_t i = 0; i < draft->step.address_count; i++) {
        const struct planned_buffer *buffer = draft->forms[i] ? draft->forms[i]->buffer : NULL;

        if (buffer && (!buffer->on_device || (buffer->base >= BASE_FIRST_INPUT && !buffer->steady)))
            return false;
    }
    return true;
}

static double work_to_share(const struct draft *draft)
{
    return draft->step.device_type == FRL_DEVICE_CPU && draft->work >= least_shared_step
               ? draft->work
               : 0;
}

frl_status planner_finish(struct planner *planner)
{
    struct plan *plan = planner->plan;
    struct arena_model arenas[2] = {0};
    size_t replay_first = 0;
    double shared_work = 0;

    planner_prune(planner);
    FRL_TRY(planner_group_bands(planner));
    FRL_TRY(REGION_NEW(&plan->region, plan->steps, planner->drafts.count));
    for (size_t index = 0, first = 0, last = 0; index < planner->drafts.count; index++) {
        const struct draft *draft = planner->drafts.items[index];

        if (index == 0 || index > last) {
            first = index;
            last = index + (draft->step.group ? (size_t)draft->step.group->count - 1 : 0);
        }
        FRL_TRY(place_step(planner, index, arenas, &plan->steps[plan->step_count++]));
        if (index == last)
            FRL_TRY(free_buffers(planner, first, last, arenas));
        plan->most_addresses =
            (size_t)max64((int64_t)plan->most_addresses, (int64_t)draft->step.address_count);
        shared_work += work_to_share(draft);
        plan->uses_device |= draft->step.device_type != FRL_DEVICE_CPU;
        if (!is_replayable(draft)) {
            replay_first = plan->step_count;
        } else if (plan->step_count - replay_first > plan->replay_end - plan->replay_first) {
            plan->replay_first = replay_first;
            plan->replay_end = plan->step_count;
        }
    }
    plan->has_large_step = shared_work > 0;
    plan->wants_threads = shared_work >= least_shared_plan;
    plan->host_bytes = arenas[false].size;
    plan->device_bytes = arenas[true].size;
    return FRL_OK;
}
