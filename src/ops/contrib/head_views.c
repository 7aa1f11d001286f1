/* The private operators that take attention's inputs apart and put its heads together. */
#include <string.h>

#include "ops/contrib/contrib.h"
#include "ops/nn/heads.h"

struct split_params {
    int64_t heads;
    bool may_be_split;
};

static frl_status split_heads_parse(const struct node *node, struct region *region, void *params)
{
    struct split_params *split = params;

    FRL_TRY(attribute_int(node, "heads", &split->heads));
    return attribute_bool(node, "may_be_split", &split->may_be_split);
}

static frl_status split_heads_shape(const struct op_call *call)
{
    const struct split_params *split = call->params;
    const struct view *input = &call->inputs[0];
    struct heads heads;

    OP_CHECK(input->shape.rank == 3 || split->may_be_split,
             "expected [batch,length,hidden], got %s", shape_format(&input->shape).text);
    FRL_TRY(heads_resolve(&input->shape, split->heads, "the input", &heads));
    heads.packed = false;
    call->outputs[0] = (struct view){input->dtype, heads_shape(&heads), NULL};
    return FRL_OK;
}

static void split_heads_restride(const struct op_call *call, size_t index,
                                 const struct layout *input, struct layout *output)
{
    *output = *input;
    if (call->inputs[0].shape.rank == 4)
        return;
    output->strides[1] = input->strides[2] * call->outputs[0].shape.dims[3];
    output->strides[2] = input->strides[1];
    output->strides[3] = input->strides[2];
}

const struct op op_split_heads = {
    .name = "SplitHeads",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .params_size = sizeof(struct split_params),
    .parse = split_heads_parse,
    .shape = split_heads_shape,
    .restride = split_heads_restride,
};

/* Reshape's -1 cannot tell the width of an empty tensor. */
static frl_status join_heads_shape(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;

    OP_CHECK(input->rank == 4, "the heads must have rank 4, not the shape %s",
             shape_format(input).text);
    struct shape joined = {3, {input->dims[0], input->dims[1], shape_span(input, 2, input->rank)}};

    call->outputs[0] = (struct view){call->inputs[0].dtype, joined, NULL};
    return FRL_OK;
}

const struct op op_join_heads = {
    .name = "JoinHeads",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RESHAPES,
    .shape = join_heads_shape,
};

/* Heads times their size, in either form. */
static int64_t hidden_size(const struct shape *shape)
{
    return shape->rank == 3 ? shape->dims[2] : shape->dims[1] * shape->dims[3];
}

static frl_status split_bias_shape(const struct op_call *call)
{
    const struct view *bias = &call->inputs[0];
    struct shape whole = {.rank = 1};

    for (size_t i = 0; i < call->output_count; i++) {
        const struct shape *part = &call->inputs[i + 1].shape;

        OP_CHECK(part->rank == 3 || part->rank == 4,
                 "input %zu must have rank 3 or 4, not the shape %s", i, shape_format(part).text);
        call->outputs[i] =
            (struct view){bias->dtype, {1, {part->rank == 3 ? hidden_size(part) : 1}}, NULL};
        whole.dims[0] += hidden_size(part);
    }
    OP_CHECK(shape_equal(&bias->shape, &whole), "the bias must be %s, not %s",
             shape_format(&whole).text, shape_format(&bias->shape).text);
    return FRL_OK;
}

static frl_status split_bias_run(const struct op_call *call)
{
    const char *bias = call->inputs[0].data;

    for (size_t i = 0; i < call->output_count; i++) {
        const struct shape *part = &call->inputs[i + 1].shape;
        const struct view *output = &call->outputs[i];

        if (part->rank == 4)
            memset(output->data, 0, view_bytes(output));
        else if (view_bytes(output) > 0)
            memcpy(output->data, bias, view_bytes(output));
        bias += (size_t)hidden_size(part) * frl_dtype_size(output->dtype);
    }
    return FRL_OK;
}

const struct op op_split_bias = {
    .name = "SplitBias",
    .min_inputs = 4,
    .max_inputs = 4,
    .min_outputs = 3,
    .max_outputs = 3,
    .dtypes = DTYPES_FLOAT,
    .shape_inputs = INPUT_BIT(1) | INPUT_BIT(2) | INPUT_BIT(3),
    .shape = split_bias_shape,
    .run = split_bias_run,
};
