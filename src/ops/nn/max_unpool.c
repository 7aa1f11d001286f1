/* MaxUnpool. */
#include <string.h>

#include "ops/arguments.h"
#include "ops/nn/conv_transpose.h"

static frl_status max_unpool_parse(const struct node *node, struct region *region, void *params)
{
    struct conv_transpose_params *transpose = params;

    FRL_TRY(attribute_require(node, "kernel_shape"));
    return window_parse(node, &transpose->conv.window);
}

static frl_status max_unpool_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    const struct view *indices = &call->inputs[1];
    struct view *output = &call->outputs[0];
    struct small_ints dims;
    struct window window;

    OP_CHECK(indices->dtype == FRL_INT64 && shape_equal(&indices->shape, input),
             "the indices must be int64 %s, not %s", shape_format(input).text,
             view_format(indices).text);
    output->dtype = call->inputs[0].dtype;
    if (!op_has_input(call, 2)) {
        FRL_TRY(conv_transpose_window(call->params, input, NULL, &window));
        output->shape = conv_transpose_output(&window, input->dims[0], input->dims[1]);
        return FRL_OK;
    }
    FRL_TRY(argument_ints(&call->inputs[2], "output_shape", &dims));
    OP_CHECK(dims.count == input->rank, "output_shape has %d entries, but the input has rank %d",
             dims.count, input->rank);
    FRL_TRY(shape_from_dims(dims.items, (size_t)dims.count, &output->shape));
    OP_CHECK(shape_count(&output->shape) > 0 || shape_count(input) == 0,
             "output_shape, %s, has no room for the input", shape_format(&output->shape).text);
    return FRL_OK;
}

static frl_status max_unpool_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    const int64_t *indices = call->inputs[1].data;
    size_t size = frl_dtype_size(input->dtype);
    size_t count = (size_t)shape_count(&input->shape);
    int64_t limit = shape_count(&output->shape);

    memset(output->data, 0, view_bytes(output));
    for (size_t i = 0; i < count; i++) {
        OP_CHECK(indices[i] >= 0 && indices[i] < limit,
                 "index %" PRId64 " is out of range for the output %s", indices[i],
                 shape_format(&output->shape).text);
        memcpy((char *)output->data + (size_t)indices[i] * size,
               (const char *)input->data + i * size, size);
    }
    return FRL_OK;
}

const struct op op_max_unpool = {
    .name = "MaxUnpool",
    .since = 9,
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .value_inputs = INPUT_BIT(2),
    .params_size = sizeof(struct conv_transpose_params),
    .parse = max_unpool_parse,
    .shape = max_unpool_shape,
    .run = max_unpool_run,
};
