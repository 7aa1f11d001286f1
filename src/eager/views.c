/* The rules that only select and move elements. */
#include <string.h>

#include "eager/rule.h"
#include "ops/op.h"

frl_status view_of(struct tensor *source, const struct shape *shape, struct layout layout,
                   struct tensor **out)
{
    struct view view = {source->view.dtype, *shape, source->view.data};
    /* The memory's own owner, so that views of views make no chain. */
    bool is_view = source->storage == STORAGE_BORROWED && source->owner && !source->release;

    if (shape_count(shape) > 0)
        view.data = (char *)view.data + layout.offset * (int64_t)frl_dtype_size(view.dtype);
    layout.offset = 0;
    FRL_TRY(tensor_borrow(&view, &layout, is_view ? source->owner : &source->object, out));
    (*out)->read_only = source->read_only;
    return FRL_OK;
}

frl_status view_broadcast(struct tensor *source, const struct shape *shape, struct tensor **out)
{
    OP_CHECK(shape_broadcasts_to(&source->view.shape, shape), "%s does not broadcast to %s",
             shape_format(&source->view.shape).text, shape_format(shape).text);
    return view_of(source, shape, layout_broadcast(&source->view.shape, &source->layout, shape),
                   out);
}

frl_status view_reshaped(struct tensor *source, const struct shape *shape, struct tensor **out)
{
    FRL_AUTO(tensor) *copy = NULL;
    struct layout layout;

    if (shape_count(shape) > 0 &&
        layout_reshape(&source->view.shape, &source->layout, shape, &layout))
        return view_of(source, shape, layout, out);
    FRL_TRY(tensor_clone(source, NULL, &copy));
    return view_of(copy, shape, layout_row_major(shape), out);
}

frl_status view_permuted(struct tensor *source, const int *order, struct tensor **out)
{
    struct shape shape = source->view.shape;
    struct layout layout = {0};

    for (int axis = 0; axis < shape.rank; axis++) {
        shape.dims[axis] = source->view.shape.dims[order[axis]];
        layout.strides[axis] = source->layout.strides[order[axis]];
    }
    return view_of(source, &shape, layout, out);
}

static frl_status reshape(const struct rule_call *call, struct tensor **out)
{
    const struct shape *old = &call->inputs[0].type.shape;
    struct shape asked = {0};
    int open_axis = -1;

    for (int axis = 0; axis < call->settings->count; axis++) {
        FRL_TRY(shape_append(&asked, call->settings->arguments[axis]));
        open_axis = asked.dims[axis] == -1 ? axis : open_axis;
    }
    struct shape shape = asked;
    if (open_axis >= 0)
        shape.dims[open_axis] = 1;
    FRL_TRY(shape_check(&shape));
    if (open_axis >= 0 && shape_count(&shape) > 0)
        shape.dims[open_axis] = shape_count(old) / shape_count(&shape);
    OP_CHECK(shape_count(&shape) == shape_count(old), "%s cannot become %s", shape_format(old).text,
             shape_format(&asked).text);
    return view_reshaped(call->inputs[0].tensor, &shape, out);
}

static frl_status reshape_back(const struct rule_call *call, struct tensor **out)
{
    return view_reshaped(call->gradient, &call->inputs[0].type.shape, out);
}

const struct rule rule_reshape = {
    .name = "reshape", .least_inputs = 1, .most_inputs = 1, .compute = reshape, reshape_back};

static frl_status read_order(const struct rule_call *call, int *order, int *inverse)
{
    int rank = call->inputs[0].type.shape.rank;
    unsigned seen = 0;

    OP_CHECK(call->settings->count == rank, "the order has %d axes, but the tensor has %d",
             call->settings->count, rank);
    for (int axis = 0; axis < rank; axis++) {
        FRL_TRY(shape_axis(call->settings->arguments[axis], rank, &order[axis]));
        OP_CHECK(!(seen >> order[axis] & 1), "axis %d is repeated", order[axis]);
        seen |= 1U << order[axis];
        inverse[order[axis]] = axis;
    }
    return FRL_OK;
}

static frl_status transpose(const struct rule_call *call, struct tensor **out)
{
    int order[MAX_RANK], inverse[MAX_RANK];

    FRL_TRY(read_order(call, order, inverse));
    return call->gradient ? view_permuted(call->gradient, inverse, out)
                          : view_permuted(call->inputs[0].tensor, order, out);
}

const struct rule rule_transpose = {
    .name = "transpose", .least_inputs = 1, .most_inputs = 1, .compute = transpose, transpose};

static frl_status slice_of(struct tensor *source, const struct settings *settings,
                           struct tensor **out)
{
    struct shape shape = source->view.shape;
    struct layout layout = source->layout;

    OP_CHECK(settings->count == 3 * shape.rank, "it takes three numbers for each axis");
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t *range = settings->arguments + 3 * axis;
        int64_t first = range[0], step = range[2] > 1 ? range[1] : 1, count = range[2];
        int64_t size = shape.dims[axis];

        OP_CHECK(count == 0 || (count > 0 && first >= 0 && first < size && step != 0 &&
                                count - 1 <= (step > 0 ? size - 1 - first : -first) / step),
                 "the range on axis %d leaves its %" PRId64 " elements", axis, size);
        layout.offset += count ? first * layout.strides[axis] : 0;
        layout.strides[axis] *= step;
        shape.dims[axis] = count;
    }
    return view_of(source, &shape, layout, out);
}

static frl_status slice(const struct rule_call *call, struct tensor **out)
{
    return slice_of(call->inputs[0].tensor, call->settings, out);
}

static frl_status slice_back(const struct rule_call *call, struct tensor **out)
{
    FRL_AUTO(tensor) *part = NULL;
    const struct view *type = &call->inputs[0].type;

    FRL_TRY(tensor_create(type->dtype, &type->shape, out));
    memset((*out)->view.data, 0, view_bytes(type));
    FRL_TRY(slice_of(*out, call->settings, &part));
    return tensor_assign(part, call->gradient);
}

const struct rule rule_slice = {
    .name = "slice", .least_inputs = 1, .most_inputs = 1, .compute = slice, slice_back};

/* Gives out[i] input i's place in `whole`; or without `out`, copies the inputs there. */
static frl_status visit_parts(const struct rule_call *call, struct tensor *whole,
                              struct tensor **out)
{
    struct layout layout = whole->layout;
    int axis = 0;

    FRL_TRY(shape_axis(call->settings->arguments[0], whole->view.shape.rank, &axis));
    for (size_t i = 0; i < call->count; i++) {
        FRL_AUTO(tensor) *part = NULL;
        const struct shape *shape = &call->inputs[i].type.shape;

        FRL_TRY(view_of(whole, shape, layout, out ? &out[i] : &part));
        if (part)
            FRL_TRY(tensor_assign(part, call->inputs[i].tensor));
        layout.offset += shape->dims[axis] * layout.strides[axis];
    }
    return FRL_OK;
}

static frl_status concat(const struct rule_call *call, struct tensor **out)
{
    struct view joined = call->inputs[0].type;
    int axis = 0;

    FRL_TRY(shape_axis(call->settings->arguments[0], joined.shape.rank, &axis));
    for (size_t i = 1; i < call->count; i++) {
        const struct shape *shape = &call->inputs[i].type.shape;
        struct shape others = *shape;

        others.dims[axis] = joined.shape.dims[axis];
        OP_CHECK(shape_equal(&others, &joined.shape), "%s and %s cannot be joined along axis %d",
                 shape_format(&call->inputs[0].type.shape).text, shape_format(shape).text, axis);
        joined.shape.dims[axis] += shape->dims[axis];
        FRL_TRY(shape_check(&joined.shape));
    }
    FRL_TRY(tensor_create(joined.dtype, &joined.shape, out));
    return visit_parts(call, *out, NULL);
}

static frl_status concat_back(const struct rule_call *call, struct tensor **out)
{
    return visit_parts(call, call->gradient, out);
}

const struct rule rule_concat = {
    .name = "concat", .least_inputs = 1, .flags = RULE_PROMOTES, .compute = concat, concat_back};

static frl_status assign(const struct rule_call *call, struct tensor **out)
{
    FRL_AUTO(tensor) *spread = NULL;

    FRL_TRY(view_broadcast(call->inputs[1].tensor, &call->inputs[0].type.shape, &spread));
    return tensor_clone(spread, NULL, out);
}

const struct rule rule_assign = {.name = "assign",
                                 .least_inputs = 2,
                                 .most_inputs = 2,
                                 .gradients = {NULL, ""},
                                 .compute = assign};
