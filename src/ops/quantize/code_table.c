/* CodeTable(codes, table): each byte's entry of the table. Only passes make it, of an element-wise
 * function between two quantized tensors. The table is [1..., 256], and its leading axes are those
 * that the function's constants broadcast the codes to. */
#include "ops/quantize/qlinear.h"

static frl_status table_shape(const struct op_call *call)
{
    struct shape ones = call->inputs[1].shape;

    ones.rank--;
    call->outputs[0].dtype = call->inputs[1].dtype;
    return shape_broadcast(&call->inputs[0].shape, &ones, &call->outputs[0].shape);
}

static frl_status table_run(const struct op_call *call)
{
    const uint8_t *codes = call->inputs[0].data, *table = call->inputs[1].data;
    uint8_t *output = call->outputs[0].data;

    for (int64_t i = 0, count = shape_count(&call->inputs[0].shape); i < count; i++)
        output[i] = table[codes[i]];
    return FRL_OK;
}

const struct op op_code_table = {
    .name = "CodeTable",
    .domain = FUSED_DOMAIN,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_BYTE,
    .shape = table_shape,
    .run = table_run,
};
