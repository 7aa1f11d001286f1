/* From an integer layer's scales, zero points and stages to its kernels' epilogue. */
#include <math.h>

#include "backend/cpu/integer/layer.h"

static enum element_kind kind_of(frl_dtype dtype)
{
    return dtype == FRL_INT32     ? ELEMENTS_INT32
           : dtype == FRL_FLOAT32 ? ELEMENTS_FLOAT
                                  : ELEMENTS_BYTES;
}

/* The stage's clamp, in steps of its result's scale from its zero point. */
static struct split_activation stage_bounds(const struct integer_stage *stage)
{
    struct split_activation bounds = activation_split(stage->activation);
    const struct affine affine = stage->result.affine;
    const float lowest = (float)(stage->result.dtype == FRL_INT8 ? INT8_MIN : 0) - affine.zero;

    if (kind_of(stage->result.dtype) == ELEMENTS_BYTES) {
        bounds.low = fminf(fmaxf(bounds.low / affine.scale, lowest), lowest + UINT8_MAX);
        bounds.high = fminf(fmaxf(bounds.high / affine.scale, lowest), lowest + UINT8_MAX);
    }
    return bounds;
}

static void describe_epilogue(const struct step_request *request, struct layer_finish *finish)
{
    const struct lowered_layer *layer = finish->layer;
    const struct fused_integer_params *params = &layer->params;
    const bool has_residual = op_has_input(request->call, INTEGER_RESIDUAL);
    const struct integer_stage *last = has_residual ? &params->second : &params->first;
    const struct split_activation first_bounds = stage_bounds(&params->first);
    const struct split_activation last_bounds = stage_bounds(last);
    const float unit = last->result.affine.scale;

    finish->activation = last_bounds.rest;
    finish->epilogue = (struct integer_epilogue){
        .low = first_bounds.low,
        .high = first_bounds.high,
        .rounds = kind_of(params->first.result.dtype) == ELEMENTS_BYTES,
        .residual_kind = has_residual ? kind_of(params->residual.dtype) : ELEMENTS_NONE,
        .residual_codes = {params->residual.affine.scale / unit,
                           (int32_t)params->residual.affine.zero,
                           params->residual.dtype == FRL_INT8},
        .own_factor = params->first.result.affine.scale / unit,
        .sum_low = last_bounds.low,
        .sum_high = last_bounds.high,
        .output_kind = kind_of(last->result.dtype),
        .output_stride = layer->columns,
        .output_zero = (int32_t)last->result.affine.zero,
    };
}

frl_status layer_finish_plan(struct step_request *request, const struct lowered_layer *layer,
                             struct layer_finish *out)
{
    const size_t list_bytes = (size_t)round_up(layer->columns, LINE_FLOATS) * WORD_BYTES;

    *out = (struct layer_finish){.layer = layer,
                                 .is_signed = request->call->inputs[layer->input].dtype == FRL_INT8,
                                 .has_zero = op_has_input(request->call, (size_t)layer->input_zero),
                                 .list_bytes = list_bytes,
                                 .scratch_bytes = 3 * list_bytes};
    describe_epilogue(request, out);
    if (layer->is_conv)
        request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    FRL_TRY(request->use_input(request, (size_t)layer->input_zero, NULL));
    if (layer->input_scale >= 0)
        FRL_TRY(request->use_input(request, (size_t)layer->input_scale, NULL));
    if (layer->late_scale >= 0)
        FRL_TRY(request->use_input(request, (size_t)layer->late_scale, NULL));
    if (layer->late_bias >= 0) {
        out->late_bias_is_integer = request->call->inputs[layer->late_bias].dtype == FRL_INT32;
        FRL_TRY(step_use_row_major(request, (size_t)layer->late_bias));
    }
    return out->epilogue.residual_kind
               ? step_use_as(request, INTEGER_RESIDUAL, request->outputs[0].layout)
               : FRL_OK;
}

uint8_t layer_input_zero(const struct layer_finish *finish, const struct step_call *call)
{
    uint8_t zero = finish->has_zero ? *(const uint8_t *)call->inputs[finish->layer->input_zero] : 0;

    return zero ^ (finish->is_signed ? SIGN_BIT : 0);
}

static float scale_at(const struct step_call *call, int index)
{
    return index >= 0 && call->inputs[index] ? *(const float *)call->inputs[index] : 1;
}

struct integer_epilogue layer_finish_bind(const struct layer_finish *finish,
                                          const struct step_call *call, char *scratch)
{
    const struct lowered_layer *layer = finish->layer;
    const float unit = layer->params.first.result.affine.scale;
    const float row_scale = layer->params.layer.gemm.alpha * scale_at(call, layer->input_scale) *
                            scale_at(call, layer->late_scale);
    uint32_t *restrict offsets = (uint32_t *)scratch;
    float *restrict scales = (float *)(scratch + finish->list_bytes);
    float *restrict biases = (float *)(scratch + 2 * finish->list_bytes);
    struct integer_epilogue epilogue = finish->epilogue;

    for (int64_t c = 0; c < layer->columns; c++) {
        offsets[c] = layer->integer_biases[c];
        scales[c] = row_scale * layer->weight_scales[c] / unit;
        biases[c] = layer->biases[c] / unit;
    }
    for (int64_t c = 0; layer->late_bias >= 0 && c < layer->columns; c++) {
        if (finish->late_bias_is_integer)
            offsets[c] += ((const uint32_t *)call->inputs[layer->late_bias])[c];
        else
            biases[c] += ((const float *)call->inputs[layer->late_bias])[c] / unit;
    }
    epilogue.offsets = offsets;
    epilogue.scales = scales;
    epilogue.biases = biases;
    epilogue.output = call->outputs[0];
    epilogue.residual = epilogue.residual_kind ? call->inputs[INTEGER_RESIDUAL] : NULL;
    return epilogue;
}
