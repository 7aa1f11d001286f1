/* Comparing and checking guards. */
#include "plan/guards.h"

#include "backend/backend.h"
#include "passes/tools/key.h"

static size_t view_count(const struct guard *guard)
{
    return guard->node->input_count + guard->node->output_count;
}

static bool same_data(const struct view *a, const struct view *b)
{
    return a->data == b->data ||
           (a->data && b->data && memcmp(a->data, b->data, view_bytes(a)) == 0);
}

static struct op_call call_on(const struct node *node, struct view *views)
{
    return (struct op_call){.params = node->params,
                            .opset = node->opset,
                            .inputs = views,
                            .input_count = node->input_count,
                            .outputs = views + node->input_count,
                            .output_count = node->output_count};
}

/* A slice can move unevenly and keep its shape. */
static int64_t offset_of(const struct guard *guard, struct view *views, int64_t growth)
{
    const struct node *node = guard->node;
    const struct op_call call = call_on(node, views);
    struct layout whole = guard->layouts[0], part;
    int64_t sum = 0;

    whole.offset = 0;
    grow_each(whole.strides, guard->layouts[1].strides, views->shape.rank, growth);

    for (size_t i = 0; node->op->restride && i < node->output_count; i++) {
        node->op->restride(&call, i, &whole, &part);
        sum += part.offset;
    }
    return sum;
}

void guard_finish(struct guard *guard)
{
    for (size_t i = 0; i < view_count(guard); i++) {
        const struct view *first = &guard->views[0][i], *later = &guard->views[1][i];

        if (first->data && shape_equal(&first->shape, &later->shape) && !same_data(first, later))
            guard->varying_data |= 1U << i;
    }
    for (int side = 0; side < 2; side++)
        guard->offsets[side] = offset_of(guard, (struct view *)(uintptr_t)guard->views[side], side);
}

bool guards_equal(const struct guard *a, const struct guard *b)
{
    const struct node *node = a->node;

    if (node->op != b->node->op || view_count(a) != view_count(b) || a->computes != b->computes)
        return false;
    for (size_t i = 0; i < 2 * view_count(a); i++) {
        const struct view *own = &a->views[i % 2][i / 2], *other = &b->views[i % 2][i / 2];

        if (own->dtype != other->dtype ||
            (i < 2 && !layout_equal(&own->shape, &a->layouts[i], &b->layouts[i])) ||
            !shape_equal(&own->shape, &other->shape) ||
            ((a->computes || op_mask_has(node->op->value_inputs, i / 2)) && !same_data(own, other)))
            return false;
    }
    KEY(own);
    KEY(other);

    key_add_operation(&own, node);
    key_add_operation(&other, b->node);
    /* A fused node has its parameters from a pass. */
    if (node->attribute_count == 0) {
        key_add(&own, node->params, node->op->params_size);
        key_add(&other, b->node->params, node->op->params_size);
    }
    return own.length <= LONGEST_KEY && own.length == other.length &&
           memcmp(own.bytes, other.bytes, own.length) == 0;
}

/* Room for a known value of any type that a guard may have. */
typedef int64_t elements[MOST_GUARDED_ELEMENTS];

static struct view predicted(const struct guard *guard, size_t index, int64_t growth,
                             elements place)
{
    const struct view *later = &guard->views[1][index];
    struct view view = guard->views[0][index];

    grow_each(view.shape.dims, later->shape.dims, view.shape.rank, growth);
    if (!(guard->varying_data >> index & 1))
        return view;
    for (int64_t i = 0; i < shape_count(&view.shape); i++)
        element_set_int(
            view.dtype, place, i,
            (int64_t)((uint64_t)element_get_int(view.dtype, view.data, i) * (uint64_t)(1 - growth) +
                      (uint64_t)element_get_int(view.dtype, later->data, i) * (uint64_t)growth));
    view.data = place;
    return view;
}

bool guard_holds(const struct guard *guard, int64_t growth)
{
    const struct node *node = guard->node;
    struct view views[MOST_GUARDED_OPERANDS];
    elements places[MOST_GUARDED_OPERANDS], expected;
    const struct op_call call = call_on(node, views);

    for (size_t i = 0; i < node->input_count; i++)
        views[i] = predicted(guard, i, growth, places[i]);
    memset(call.outputs, 0, op_output_slots(node) * sizeof *views);
    if (op_infer(node->op, &call) != FRL_OK)
        return false;
    for (size_t i = node->input_count; i < view_count(guard); i++) {
        const struct view wanted = predicted(guard, i, growth, expected);

        if (!shape_equal(&views[i].shape, &wanted.shape))
            return false;
        views[i].data = places[i];
    }
    if (!guard->computes)
        return offset_of(guard, views, growth) ==
               grown(guard->offsets[0], guard->offsets[1], growth);
    bool holds = op_run(node->op, &call) == FRL_OK;

    for (size_t i = node->input_count; holds && i < view_count(guard); i++) {
        const struct view wanted = predicted(guard, i, growth, expected);

        holds = same_data(&views[i], &wanted);
    }
    return holds;
}
