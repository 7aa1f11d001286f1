/* Between a tensor and the sequence of its parts: SplitToSequence and ConcatFromSequence. */
#include "ops/index/axis.h"
#include "ops/index/elements.h"
#include "ops/operators.h"
#include "tensor/walk.h"

struct parts_params {
    struct axis_params along;
    bool stacked; /* the parts do not have the axis */
};

static frl_status split_parse(const struct node *node, struct region *region, void *params)
{
    struct parts_params *parts = params;
    bool keeps_axis = true;

    FRL_TRY(attribute_bool(node, "keepdims", &keeps_axis));
    parts->stacked = !keeps_axis && !node->inputs[1];
    return axis_params_parse(node, region, params);
}

/* Copies `size` positions of the axis, from `start` on. */
static frl_status cut_part(const struct op_call *call, int axis, int64_t start, int64_t size,
                           struct tensor **out)
{
    const struct parts_params *parts = call->params;
    const struct view *input = &call->inputs[0];
    struct layout whole = layout_row_major(&input->shape);
    struct shape shape = input->shape;

    shape.dims[axis] = size;
    struct walk walk = walk_of_copy(&shape, NULL, &whole);

    if (parts->stacked) {
        shape.rank--;
        for (int i = axis; i < shape.rank; i++)
            shape.dims[i] = shape.dims[i + 1];
    }
    FRL_TRY(tensor_create(input->dtype, &shape, out));
    if (shape_count(&shape) > 0) {
        int64_t offset = start * whole.strides[axis] * index_element_size(input);

        walk_copy(&walk, frl_dtype_size(input->dtype), (*out)->view.data,
                  (const char *)input->data + offset, call->pool);
    }
    return tensor_own_strings(*out);
}

static frl_status split_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    const struct parts_params *parts = call->params;
    const struct view *input = &call->inputs[0];
    const struct view *sizes = &call->inputs[1];
    bool listed = inputs[1] && sizes->shape.rank > 0;
    int axis = 0;

    FRL_TRY(shape_axis(parts->along.axis, input->shape.rank, &axis));
    OP_CHECK(!inputs[1] || (dtype_in(sizes->dtype, DTYPES_INDEX) && sizes->shape.rank <= 1),
             "split must be an integer or a list of them, not %s", view_format(sizes).text);
    int64_t total = input->shape.dims[axis];
    int64_t each = inputs[1] && !listed ? index_read(sizes, 0) : 1;

    OP_CHECK(each > 0, "split is %" PRId64, each);
    int64_t count = listed ? sizes->shape.dims[0] : ceil_div(total, each);
    int64_t start = 0;

    FRL_TRY(tensor_create_sequence(input->dtype, (size_t)count, &outputs[0]));
    for (int64_t i = 0; i < count; i++) {
        int64_t size = listed ? index_read(sizes, i) : min64(each, total - start);

        OP_CHECK(size >= 0 && size <= total - start,
                 "a part of %" PRId64 " does not fit the %" PRId64 " that are left", size,
                 total - start);
        FRL_TRY(cut_part(call, axis, start, size, &outputs[0]->items[i]));
        start += size;
    }
    OP_CHECK(start == total, "the parts add up to %" PRId64 ", not %" PRId64, start, total);
    return FRL_OK;
}

const struct op op_split_to_sequence = {
    .name = "SplitToSequence",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct parts_params),
    .parse = split_parse,
    .evaluate = split_evaluate,
};

static frl_status join_parse(const struct node *node, struct region *region, void *params)
{
    struct parts_params *parts = params;

    FRL_TRY(attribute_bool(node, "new_axis", &parts->stacked));
    return op_concat.parse(node, region, params);
}

static frl_status join_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                struct tensor **outputs)
{
    FRL_BUFFER(struct view) *views = NULL;
    FRL_AUTO(tensor) *plain = NULL;
    const struct parts_params *parts = call->params;
    const struct tensor *sequence = inputs[0];
    struct op_call concat = *call;

    OP_CHECK(sequence->kind == FRL_KIND_SEQUENCE, "the input must be a sequence, not %s",
             tensor_format(sequence).text);
    OP_CHECK(sequence->item_count > 0, "the sequence is empty");
    FRL_TRY(MEMORY_NEW(views, sequence->item_count));
    FRL_TRY(tensor_create_sequence(sequence->view.dtype, sequence->item_count, &plain));
    for (size_t i = 0; i < sequence->item_count; i++) {
        FRL_TRY(tensor_make_plain(sequence->items[i], NULL, &plain->items[i]));
        views[i] = plain->items[i]->view;
        if (parts->stacked)
            FRL_TRY(index_insert_axis(&views[i].shape, parts->along.axis, 1));
    }
    concat.inputs = views;
    concat.input_count = sequence->item_count;
    return index_evaluate(&op_concat, concat, &outputs[0]);
}

const struct op op_concat_from_sequence = {
    .name = "ConcatFromSequence",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .params_size = sizeof(struct parts_params),
    .parse = join_parse,
    .evaluate = join_evaluate,
};
