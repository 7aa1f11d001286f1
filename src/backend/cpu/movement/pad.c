/* Pad, as copies from an input in any layout. */
#include "ops/index/pad.h"

#include "backend/cpu/movement/layouts.h"
#include "backend/cpu/movement/parts.h"
#include "backend/cpu/movement/plans.h"

enum {
    /* Only borders that are many times as wide as the input take more. */
    MOST_STRETCHES = 8,
    MOST_PARTS = 256
};

/* A range of one axis of the output, along which the input's position moves by a fixed step. */
struct stretch {
    int64_t to, count, from, step;
};

struct axis_stretches {
    int count;
    struct stretch items[MOST_STRETCHES];
};

static struct stretch kept_stretch(const struct pad_amounts *amounts, const struct shape *input,
                                   int axis)
{
    return (struct stretch){max64(amounts->before[axis], 0), pad_kept_size(amounts, input, axis),
                            max64(-amounts->before[axis], 0), 1};
}

/* The longest that starts at `to`, and ends by `end`. */
static struct stretch next_stretch(int mode, struct stretch kept, int64_t to, int64_t end)
{
    const int64_t position = to - kept.to, size = kept.count;
    const int64_t source = pad_border_source(mode, position, size);
    struct stretch next = {to, size - source, kept.from + source, 1};

    if (size == 1 || (mode == PAD_EDGE && position >= size))
        next = (struct stretch){to, end - to, next.from, 0};
    else if (mode == PAD_EDGE && position < 0)
        next = (struct stretch){to, -position, next.from, 0};
    else if (mode == PAD_REFLECT && pad_border_source(mode, position + 1, size) < source)
        next = (struct stretch){to, source, next.from, -1};
    next.count = min64(next.count, end - to);
    return next;
}

/* False if they are too many. */
static bool list_stretches(int mode, struct stretch kept, int64_t end, struct axis_stretches *out)
{
    out->count = 0;
    for (int64_t to = 0; to < end; to += out->items[out->count++].count) {
        if (out->count == MOST_STRETCHES)
            return false;
        out->items[out->count] = next_stretch(mode, kept, to, end);
    }
    return true;
}

/* `box` has a stretch for each axis. */
static struct part *add_box(const struct step_request *request, const struct stretch *box,
                            const struct layout *source, struct parts *parts)
{
    const struct layout *output = &request->outputs[0].layout;
    struct shape shape = {request->call->outputs[0].shape.rank};
    struct layout stepped = {0};
    int64_t to = 0, from = 0;

    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = box[axis].count;
        stepped.strides[axis] = box[axis].step * source->strides[axis];
        to += box[axis].to * output->strides[axis];
        from += box[axis].from * source->strides[axis];
    }
    const struct walk walk = walk_of_copy(&shape, output, &stepped);
    struct part *part = parts_add(parts, &walk);

    part->to = to;
    part->from = from;
    return part;
}

/* A part for each choice of a stretch on every axis. */
static frl_status plan_repeating(struct step_request *request, int mode, const struct stretch *kept)
{
    const struct shape *output = &request->call->outputs[0].shape;
    struct axis_stretches axes[MAX_RANK];
    struct parts parts;
    int count = 1;

    for (int axis = 0; axis < output->rank; axis++) {
        if (!list_stretches(mode, kept[axis], output->dims[axis], &axes[axis]))
            return FRL_OK;
        count *= axes[axis].count;
        if (count > MOST_PARTS)
            return FRL_OK;
    }
    FRL_TRY(parts_start(request, (size_t)count, &parts));
    for (int i = 0; i < count; i++) {
        struct stretch box[MAX_RANK];

        for (int axis = 0, rest = i; axis < output->rank; rest /= axes[axis++].count)
            box[axis] = axes[axis].items[rest % axes[axis].count];
        add_box(request, box, &request->inputs[0].layout, &parts);
    }
    return parts_accept(request, "pad", &parts);
}

/* `*out` is NULL where the value is an input. */
static frl_status use_value(struct step_request *request, const void **out)
{
    const float value = ((const struct pad_params *)request->call->params)->value;
    const frl_dtype stored = request->outputs[0].stored;

    if (op_has_input(request->call, 2))
        return request->use_input(
            request, 2,
            &(struct operand){stored, layout_row_major(&request->call->inputs[2].shape)});
    void *element = region_alloc(request->region, 1, frl_dtype_size(stored));

    if (!element)
        return FRL_OUT_OF_MEMORY;
    if (value != 0)
        element_set(stored, element, 0, value);
    *out = element;
    return FRL_OK;
}

/* Each axis in turn loses a slab at either end, and the input is what remains. */
static frl_status plan_constant(struct step_request *request, const struct stretch *kept)
{
    const struct shape *output = &request->call->outputs[0].shape;
    struct stretch box[MAX_RANK];
    const void *value = NULL;
    int order[MAX_RANK];
    struct parts parts;
    size_t count = 1;

    for (int axis = 0; axis < output->rank; axis++) {
        box[axis] = (struct stretch){0, output->dims[axis]};
        count += kept[axis].count < output->dims[axis] ? 2 : 0;
    }
    input_axis_order(request, 0, order);
    FRL_TRY(use_value(request, &value));
    FRL_TRY(parts_start(request, count, &parts));
    for (int level = 0; level < output->rank; level++) {
        const int axis = order[level];
        const int64_t end = kept[axis].to + kept[axis].count;
        const struct stretch slabs[] = {{0, kept[axis].to}, {end, output->dims[axis] - end}};

        for (size_t i = 0; i < COUNT_OF(slabs); i++) {
            if (slabs[i].count == 0)
                continue;
            box[axis] = slabs[i];
            struct part *part = add_box(request, box, &(struct layout){0}, &parts);

            part->input = 2;
            part->constant = value;
        }
        box[axis] = kept[axis];
    }
    add_box(request, box, &request->inputs[0].layout, &parts);
    return parts_accept(request, "pad", &parts);
}

frl_status cpu_plan_pad(struct step_request *request)
{
    const int mode = ((const struct pad_params *)request->call->params)->mode;
    const struct shape *input = &request->call->inputs[0].shape;
    struct pad_amounts amounts;
    struct stretch kept[MAX_RANK] = {0};

    FRL_TRY(pad_resolve(request->call, &amounts));
    for (int axis = 0; axis < input->rank; axis++) {
        kept[axis] = kept_stretch(&amounts, input, axis);
        if (kept[axis].count <= 0)
            return FRL_OK;
    }
    FRL_TRY(follow_input_storage(request));
    follow_input_layout(request, 0);
    return mode == PAD_CONSTANT ? plan_constant(request, kept)
                                : plan_repeating(request, mode, kept);
}
