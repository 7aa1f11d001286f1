/* DynamicQuantizeLSTM: an LSTM whose weights are bytes. X is quantized as a whole, and each
 * sequence's state anew for each step, so that both products are of integers. */
#include "ops/operators.h"
#include "ops/quantize/linear.h"
#include "ops/recurrent/layer.h"

static frl_status quantized_parse(const struct node *node, struct region *region, void *params)
{
    FRL_TRY(op_lstm.parse(node, region, params));
    ((struct layer_params *)params)->is_quantized = true;
    return FRL_OK;
}

/* `pair` is their scale and their zero point. */
static frl_status check_weights(const struct view *weights, const struct view *pair,
                                const char *name)
{
    const int64_t *dims = weights->shape.dims;

    FRL_TRY(argument_check_dtype(weights, DTYPES_BYTE, name));
    OP_CHECK(weights->shape.rank == 3, "%s must have rank 3, not the shape %s", name,
             shape_format(&weights->shape).text);
    OP_CHECK(pair[0].dtype == FRL_FLOAT32 && pair[1].dtype == weights->dtype,
             "%s needs a float32 scale, and a zero point of its own type", name);
    for (int i = 0; i < 2; i++) {
        OP_CHECK(shape_equal(&pair[i].shape, &(struct shape){1, {dims[0]}}) ||
                     shape_equal(&pair[i].shape, &(struct shape){2, {dims[0], dims[2]}}),
                 "the %s of %s, %s, must have an element for each direction or each column",
                 i ? "zero point" : "scale", name, shape_format(&pair[i].shape).text);
    }
    return FRL_OK;
}

/* The call of the float layer, whose weights have no memory yet. */
static struct op_call float_call(const struct op_call *call, struct view *inputs)
{
    struct op_call plain = *call;

    for (int i = 0; i < LAYER_W_SCALE; i++) {
        const int64_t *dims = call->inputs[i].shape.dims;

        inputs[i] = i == LAYER_W || i == LAYER_R
                        ? (struct view){FRL_FLOAT32, {3, {dims[0], dims[2], dims[1]}}, NULL}
                        : call->inputs[i];
    }
    plain.inputs = inputs;
    plain.input_count = LAYER_W_SCALE;
    return plain;
}

static frl_status quantized_shape(const struct op_call *call)
{
    struct view inputs[LAYER_W_SCALE];

    FRL_TRY(check_weights(&call->inputs[LAYER_W], &call->inputs[LAYER_W_SCALE], "W"));
    FRL_TRY(check_weights(&call->inputs[LAYER_R], &call->inputs[LAYER_R_SCALE], "R"));
    const struct op_call plain = float_call(call, inputs);

    return op_infer(&op_lstm, &plain);
}

double layer_column_value(const struct view *list, int64_t direction, int64_t column)
{
    return element_get(list->dtype, list->data,
                       list->shape.rank == 2 ? direction * list->shape.dims[1] + column
                                             : direction);
}

static frl_status decode_weights(struct region *region, const struct view *codes,
                                 const struct view *pair, struct view *out)
{
    const int64_t depth = codes->shape.dims[1], width = codes->shape.dims[2];
    float *floats = NULL;

    FRL_TRY(REGION_NEW(region, floats, shape_count(&codes->shape)));
    out->data = floats;
    for (int64_t row = 0; depth > 0 && row < codes->shape.dims[0] * width; row++) {
        const int64_t direction = row / width, column = row % width;
        const double scale = layer_column_value(&pair[0], direction, column);
        const double zero = layer_column_value(&pair[1], direction, column);

        for (int64_t i = 0, at = direction * depth * width + column; i < depth; i++, at += width)
            *floats++ = (float)((element_get(codes->dtype, codes->data, at) - zero) * scale);
    }
    return FRL_OK;
}

static frl_status quantized_run(const struct op_call *call)
{
    REGION_SCOPE(region);
    const struct view *given = call->inputs;
    const int64_t count = shape_count(&given[LAYER_X].shape);
    struct view inputs[LAYER_W_SCALE];
    const struct op_call plain = float_call(call, inputs);
    float *x = NULL;

    FRL_TRY(decode_weights(&region, &given[LAYER_W], &given[LAYER_W_SCALE], &inputs[LAYER_W]));
    FRL_TRY(decode_weights(&region, &given[LAYER_R], &given[LAYER_R_SCALE], &inputs[LAYER_R]));
    FRL_TRY(REGION_NEW(&region, x, count));
    round_dynamically(given[LAYER_X].data, count, x);
    inputs[LAYER_X].data = x;
    return op_lstm.run(&plain);
}

static double quantized_flops(const struct op_call *call)
{
    return op_lstm.flops(call);
}

const struct op op_dynamic_quantize_lstm = {
    .name = "DynamicQuantizeLSTM",
    .domain = MICROSOFT_DOMAIN,
    .min_inputs = 3,
    .max_inputs = LAYER_R_ZERO + 1,
    .min_outputs = 1,
    .max_outputs = LAYER_FINAL_C + 1,
    .dtypes = DTYPE_BIT(FRL_FLOAT32),
    .flags = OP_QUANTIZES,
    .params_size = sizeof(struct layer_params),
    .parse = quantized_parse,
    .shape = quantized_shape,
    .run = quantized_run,
    .flops = quantized_flops,
    .variant = &layer_lstm_cell,
};
