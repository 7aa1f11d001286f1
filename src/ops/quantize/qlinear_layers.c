/* The QLinear pools and softmax, which run the float operator's kernel on a dequantized copy. */
#include "ops/operators.h"
#include "ops/quantize/qlinear.h"
#include "tensor/walk.h"

/* The float operator takes its defaults from this one's variant. */
static frl_status pool_parse(const struct node *node, struct region *region, void *params)
{
    struct qlinear_layer_params *layer = params;

    layer->float_op = &op_average_pool;
    FRL_TRY(attribute_bool(node, "channels_last", &layer->channels_last));
    return op_average_pool.parse(node, region, &layer->pooling);
}

static frl_status softmax_parse(const struct node *node, struct region *region, void *params)
{
    struct qlinear_layer_params *layer = params;
    int64_t opset = 0;

    FRL_TRY(attribute_require(node, "opset"));
    FRL_TRY(attribute_int(node, "opset", &opset));
    layer->float_op = &op_softmax;
    layer->softmax = (struct softmax_params){.axis = -1, .flattens = opset < 13};
    return attribute_int(node, "axis", &layer->softmax.axis);
}

static struct shape move_axis(const struct shape *shape, int from, int to)
{
    struct shape moved = *shape;

    for (int axis = 0, next = 0; axis < shape->rank; axis++) {
        next += axis != to && next == from;
        moved.dims[axis] = shape->dims[axis == to ? from : next++];
    }
    return moved;
}

/* The float operator's call, with the channels first, and with shapes but no memory. */
struct float_call {
    struct op_call call;
    struct view input, output;
};

static frl_status prepare(const struct op_call *call, struct float_call *out)
{
    const struct qlinear_layer_params *layer = call->params;
    const struct shape *shape = &call->inputs[0].shape;
    bool moves = layer->channels_last && shape->rank > 2;

    *out = (struct float_call){
        .call = {.params = layer,
                 .opset = call->opset,
                 .inputs = &out->input,
                 .input_count = 1,
                 .outputs = &out->output,
                 .output_count = 1,
                 .pool = call->pool},
        .input = {FRL_FLOAT32, moves ? move_axis(shape, shape->rank - 1, 1) : *shape},
    };
    return op_infer(layer->float_op, &out->call);
}

static frl_status layer_shape(const struct op_call *call)
{
    const struct qlinear_layer_params *layer = call->params;
    struct float_call inner;

    FRL_TRY(qlinear_unary_shape(call));
    FRL_TRY(prepare(call, &inner));
    const struct shape *shape = &inner.output.shape;

    call->outputs[0].shape = layer->channels_last ? move_axis(shape, 1, shape->rank - 1) : *shape;
    return FRL_OK;
}

/* Copies a float view's elements to or from the channels-last order. */
static frl_status reorder(struct region *region, struct view *view, bool to_last, struct pool *pool)
{
    struct layout last = layout_channels_last(&view->shape);
    struct walk walk = walk_of_copy(&view->shape, to_last ? &last : NULL, to_last ? NULL : &last);
    float *copy = NULL;

    FRL_TRY(REGION_NEW(region, copy, shape_count(&view->shape)));
    if (shape_count(&view->shape) > 0)
        walk_copy(&walk, sizeof *copy, copy, view->data, pool);
    view->data = copy;
    return FRL_OK;
}

static frl_status layer_run(const struct op_call *call)
{
    REGION_SCOPE(region);
    const struct qlinear_layer_params *layer = call->params;
    int64_t input_count = shape_count(&call->inputs[0].shape);
    int64_t output_count = shape_count(&call->outputs[0].shape);
    struct float_call inner;
    float *values = NULL;

    FRL_TRY(prepare(call, &inner));
    FRL_TRY(REGION_NEW(&region, values, input_count + output_count));
    inner.input.data = values;
    inner.output.data = values + input_count;
    affine_decode(affine_read(call->inputs + 1), call->inputs, 0, 1, input_count, values);
    if (layer->channels_last)
        FRL_TRY(reorder(&region, &inner.input, false, call->pool));
    FRL_TRY(op_run(layer->float_op, &inner.call));
    if (layer->channels_last)
        FRL_TRY(reorder(&region, &inner.output, true, call->pool));
    affine_encode(affine_read(call->inputs + 3), call->outputs, 0, output_count, inner.output.data);
    return FRL_OK;
}

#define LAYER_OP(op_name, parse_function, ...)                                         \
    {                                                                                  \
        QLINEAR_OP(op_name, 2, 5), .params_size = sizeof(struct qlinear_layer_params), \
                                   .parse = (parse_function), .shape = layer_shape,    \
                                   .run = layer_run, __VA_ARGS__                       \
    }

const struct op op_qlinear_average_pool = LAYER_OP(
    "QLinearAveragePool", pool_parse, .variant = &(const struct pooling_params){.average = true});
const struct op op_qlinear_global_average_pool =
    LAYER_OP("QLinearGlobalAveragePool", pool_parse,
             .variant = &(const struct pooling_params){.global = true, .average = true});
const struct op op_qlinear_softmax = LAYER_OP("QLinearSoftmax", softmax_parse, .variant = NULL);
