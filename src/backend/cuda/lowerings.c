/* Which operators have GPU kernels, and how their operands and weights get their forms. */
#include "backend/cuda/lowerings.h"

static const struct lowering_row rows[] = {
    {.op = "AveragePool", .plan = gpu_plan_pooling},
    {.op = "Concat", .plan = gpu_plan_concat},
    {.op = "Conv", .lower = gpu_lower_conv},
    {.op = "ConvTranspose", .lower = gpu_lower_conv_transpose},
    {.op = "FusedAttention", .plan = gpu_plan_attention},
    {.op = "FusedConv", .lower = gpu_lower_conv},
    {.op = "FusedDense", .lower = gpu_lower_matmul},
    {.op = "FusedLayerNorm", .plan = gpu_plan_layer_norm},
    {.op = "FusedPointwise", .plan = gpu_plan_pointwise},
    {.op = "Gather", .lower = gpu_lower_gather},
    {.op = "GlobalAveragePool", .plan = gpu_plan_pooling},
    {.op = "GlobalMaxPool", .plan = gpu_plan_pooling},
    {.op = "LogSoftmax", .plan = gpu_plan_softmax},
    {.op = "MatMul", .lower = gpu_lower_matmul},
    {.op = "MaxPool", .plan = gpu_plan_pooling},
    {.op = "ReduceMax", .plan = gpu_plan_reduce},
    {.op = "ReduceMean", .plan = gpu_plan_reduce},
    {.op = "ReduceMin", .plan = gpu_plan_reduce},
    {.op = "ReduceSum", .plan = gpu_plan_reduce},
    {.op = "Resize", .plan = gpu_plan_resize},
    {.op = "Softmax", .plan = gpu_plan_softmax},
    {.op = "Upsample", .plan = gpu_plan_resize},
    {.op = "*", .lower = gpu_lower_exact},
    {0},
};

const struct lowering_row *const gpu_tables[] = {rows, NULL};

void follow_inputs(struct step_request *request)
{
    for (size_t i = 0; i < request->call->input_count; i++) {
        if (request->call->inputs[i].dtype == request->call->outputs[0].dtype &&
            dtype_in(request->inputs[i].stored, DTYPES_HALF))
            request->outputs[0].stored = request->inputs[i].stored;
    }
}

frl_status use_stored(struct step_request *request, size_t index, frl_dtype stored,
                      struct layout layout)
{
    if (!op_has_input(request->call, index))
        return FRL_OK;
    return request->use_input(
        request, index, &(struct operand){.stored = stored, .layout = layout, .aligned = true});
}

frl_status upload_as(const struct backend *backend, const struct view *view, frl_dtype stored,
                     struct tensor **out)
{
    FRL_BUFFER(char) *converted = NULL;
    int64_t count = shape_count(&view->shape);

    if (stored != view->dtype) {
        FRL_TRY(MEMORY_NEW(converted, (size_t)count * frl_dtype_size(stored)));
        dtype_convert(stored, converted, view->dtype, view->data, count);
    }
    FRL_TRY(tensor_create_in(backend->space, stored, &view->shape, out));
    return backend->space->transfer(backend->space, HOST_TO_DEVICE, (*out)->view.data,
                                    converted ? converted : view->data, view_bytes(&(*out)->view));
}

enum {
    FORM_DTYPE,
    FORM_ORDER,
    FORM_CHANNELS
};

static frl_status pack(const struct backend *backend, const struct weight_form *form,
                       const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(char) *reordered = NULL;
    frl_dtype stored = (frl_dtype)form->details[FORM_DTYPE];
    const int64_t *dims = weight->shape.dims;
    size_t size = frl_dtype_size(weight->dtype);

    if (form->details[FORM_ORDER] == WEIGHT_AS_IS)
        return upload_as(backend, weight, stored, out);
    struct shape shape = {3, {dims[0], dims[1], shape_span(&weight->shape, 2, weight->shape.rank)}};
    struct shape padded = {3,
                           {dims[0], max64(form->details[FORM_CHANNELS], dims[1]), shape.dims[2]}};
    struct layout layout = form->details[FORM_ORDER] == WEIGHT_TRANSPOSED
                               ? layout_in_order(&padded, (const int[]){1, 2, 0})
                               : layout_channels_last(&padded);
    struct walk walk = walk_of_copy(&shape, &layout, NULL);

    FRL_TRY(MEMORY_NEW(reordered, (size_t)shape_count(&padded) * size));
    walk_copy(&walk, size, reordered, weight->data, NULL);
    return upload_as(backend, &(struct view){weight->dtype, padded, reordered}, stored, out);
}

frl_status pack_weight(struct lowering *lowering, const struct constant *constant,
                       enum weight_order order, int64_t channels, const void **out)
{
    struct weight_form form = {
        pack, {working_dtype(lowering->precision, constant->view.dtype), order, channels}};

    return lowering->pack(lowering, constant, &form, out);
}

static const struct value *bias_of(const struct node *node)
{
    return node->input_count > FUSED_BIAS ? node->inputs[FUSED_BIAS] : NULL;
}

bool has_gpu_weights(const struct node *node)
{
    const struct constant *weights = node->inputs[FUSED_WEIGHTS]->constant;
    const struct value *bias = bias_of(node);

    return weights && dtype_in(weights->view.dtype, GPU_FLOATS) &&
           shape_count(&weights->view.shape) > 0 &&
           (!bias || (bias->constant && bias->constant->view.dtype == weights->view.dtype));
}

frl_status claim_weighted(struct lowering *lowering, const struct node *node,
                          enum weight_order order, int64_t channels,
                          frl_status (*plan)(struct step_request *), struct kernel *out)
{
    const struct constant *weights = node->inputs[FUSED_WEIGHTS]->constant;
    struct gpu_weights *state = NULL;

    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->stored = working_dtype(lowering->precision, weights->view.dtype);
    state->channels = channels;
    state->activation = fused_activation(node);
    FRL_TRY(pack_weight(lowering, weights, order, channels, &state->weights));
    if (bias_of(node))
        FRL_TRY(pack_weight(lowering, bias_of(node)->constant, WEIGHT_AS_IS, 0, &state->bias));
    *out = (struct kernel){plan, state, INPUT_BIT(FUSED_WEIGHTS) | INPUT_BIT(FUSED_BIAS)};
    return FRL_OK;
}
