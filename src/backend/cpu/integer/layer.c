/* Planning and running an integer layer. The kernels take unsigned bytes in whole words,
 * channels-last; any other input is first copied into that form. */
#include "backend/cpu/integer/layer.h"

#include <math.h>
#include <string.h>

#include "backend/cpu/window_rows.h"

struct layer_args {
    struct window_rows rows;
    const struct lowered_layer *layer;
    struct integer_epilogue epilogue; /* without its addresses */
    uint32_t input_shift;
    bool is_signed, has_zero, copies_input;
    struct walk copy;
    int64_t copy_offset;
    /* The scratch memory's parts, in order: tables, three lists by column, a tap of padding, and
     * the copy. */
    size_t table_bytes, list_bytes, padding_bytes, copy_bytes;
};

/* The lists by column follow the input's zero point and scale, which may change with each run. */
static void fill_lists(const struct layer_args *args, uint32_t zero, float scale, char *scratch,
                       struct integer_epilogue *epilogue)
{
    const struct lowered_layer *layer = args->layer;
    const struct gemm_plan *plan = &args->rows.plan;
    const uint32_t depth =
        (uint32_t)(plan->taps * (layer->is_depthwise ? 1 : plan->depth * WORD_BYTES));
    const float unit = layer->params.first.result.affine.scale;
    const float row_scale = layer->params.layer.gemm.alpha * scale;
    uint32_t *restrict offsets = (uint32_t *)scratch;
    float *restrict scales = (float *)(scratch + args->list_bytes);
    float *restrict biases = (float *)(scratch + 2 * args->list_bytes);

    for (int64_t c = 0; c < layer->columns; c++) {
        offsets[c] =
            layer->integer_biases[c] + (args->input_shift - zero) * layer->weights->column_sums[c];
        scales[c] = row_scale * layer->weight_scales[c] / unit;
        biases[c] = layer->biases[c] / unit;
    }
    for (int64_t c = 0; layer->weight_zeros && c < layer->columns; c++)
        offsets[c] += depth * zero * layer->weight_zeros[c];
    epilogue->offsets = offsets;
    epilogue->scales = scales;
    epilogue->biases = biases;
}

static void copy_input(const struct step_call *call, uint8_t raw_zero, uint8_t *restrict copy)
{
    const struct layer_args *args = call->args;
    const size_t bytes = args->copy_bytes;

    memset(copy, raw_zero, bytes);
    walk_copy(&args->copy, 1, copy + args->copy_offset, call->inputs[args->layer->input],
              call->pool);
    for (size_t i = 0; args->is_signed && i < bytes; i++)
        copy[i] ^= SIGN_BIT;
}

static frl_status run_layer(const struct step_call *call)
{
    const struct layer_args *args = call->args;
    const struct lowered_layer *layer = args->layer;
    const uint8_t raw_zero = args->has_zero ? *(const uint8_t *)call->inputs[layer->input_zero] : 0;
    const uint8_t zero = raw_zero ^ (args->is_signed ? SIGN_BIT : 0);
    char *lists = (char *)call->scratch + args->table_bytes;
    char *padding = lists + 3 * args->list_bytes, *copy = padding + args->padding_bytes;
    struct integer_epilogue epilogue = args->epilogue;
    struct gemm_job job = {
        .plan = &args->rows.plan,
        .input = args->copies_input ? (void *)copy : call->inputs[layer->input],
        .zeros = memset(padding, zero, args->padding_bytes),
        .packed = layer->weights->panels,
        .output = epilogue.output_kind == ELEMENTS_FLOAT ? call->outputs[0] : NULL,
        .integer = &epilogue,
        .tables = call->scratch,
    };

    fill_lists(args, zero,
               layer->input_scale < 0 ? 1 : *(const float *)call->inputs[layer->input_scale], lists,
               &epilogue);
    epilogue.output = call->outputs[0];
    epilogue.residual = epilogue.residual_kind ? call->inputs[INTEGER_RESIDUAL] : NULL;
    if (args->copies_input)
        copy_input(call, raw_zero, (uint8_t *)copy);
    gemm_run(&job, call->pool);
    return FRL_OK;
}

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
    const float lowest = (stage->result.dtype == FRL_INT8 ? INT8_MIN : 0) - affine.zero;

    if (kind_of(stage->result.dtype) == ELEMENTS_BYTES) {
        bounds.low = fminf(fmaxf(bounds.low / affine.scale, lowest), lowest + UINT8_MAX);
        bounds.high = fminf(fmaxf(bounds.high / affine.scale, lowest), lowest + UINT8_MAX);
    }
    return bounds;
}

static frl_status plan_epilogue(struct step_request *request, struct layer_args *args)
{
    const struct lowered_layer *layer = args->layer;
    const struct fused_integer_params *params = &layer->params;
    const bool has_residual = op_has_input(request->call, INTEGER_RESIDUAL);
    const struct integer_stage *last = has_residual ? &params->second : &params->first;
    const struct split_activation first_bounds = stage_bounds(&params->first);
    const struct split_activation last_bounds = stage_bounds(last);
    const float unit = last->result.affine.scale;

    args->rows.plan.activation = last_bounds;
    args->epilogue = (struct integer_epilogue){
        .weight_zeros = layer->weight_zeros,
        .group_columns = args->rows.plan.columns,
        .spills = layer->weights->spills,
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
        .output_zero = (int32_t)last->result.affine.zero,
    };
    return has_residual ? step_use_as(request, INTEGER_RESIDUAL, request->outputs[0].layout)
                        : FRL_OK;
}

/* `input` and `source` are as [image, channel, spatial...]. The copy has the groups as an axis. */
static frl_status plan_copy(struct layer_args *args, const struct shape *input,
                            const struct layout *source)
{
    const int64_t groups = args->rows.plan.groups;
    const int64_t pixel_bytes = args->rows.pixel_words * WORD_BYTES;

    args->copy_offset = args->layer->pads_input ? window_rows_pad(&args->rows) * pixel_bytes : 0;
    const struct shape padded =
        window_rows_input(&args->rows, input->rank, input->dims[0], pixel_bytes);

    FRL_TRY(shape_check(&padded));
    struct shape shape = *input;
    struct layout from = *source, to = layout_channels_last(&padded);
    const int last = shape.rank++;

    shape.dims[1] /= groups;
    shape.dims[last] = groups;
    from.strides[last] = from.strides[1] * shape.dims[1];
    to.strides[last] = args->rows.group_words * WORD_BYTES;
    args->copy = walk_of_copy(&shape, &to, &from);
    args->copy_bytes = (size_t)shape_count(&padded);
    return FRL_OK;
}

static frl_status plan_input(struct step_request *request, struct layer_args *args)
{
    const struct lowered_layer *layer = args->layer;
    const size_t index = (size_t)layer->input;
    const struct shape *input = &request->call->inputs[index].shape;
    const int64_t channels = layer->is_depthwise ? layer->columns : layer->channels;

    args->is_signed = request->call->inputs[index].dtype == FRL_INT8;
    args->copies_input = args->is_signed || layer->pads_input || channels % WORD_BYTES != 0;
    args->rows.group_words = ceil_div(channels, WORD_BYTES);
    args->rows.pixel_words = args->rows.group_words * args->rows.plan.groups;
    if (!layer->is_conv) {
        struct shape matrix = {2, {args->rows.plan.rows, channels}};

        FRL_TRY(step_use_row_major(request, index));
        return args->copies_input
                   ? plan_copy(args, &matrix, &(struct layout){.strides = {channels, 1}})
                   : FRL_OK;
    }
    if (!args->copies_input)
        return step_use_as(request, index, layout_channels_last(input));
    FRL_TRY(request->use_input(request, index, NULL));
    return plan_copy(args, input, &request->inputs[index].layout);
}

frl_status integer_layer_plan(struct step_request *request)
{
    const struct lowered_layer *layer = request->state;
    const struct integer_kernels *kernels = cpu_of(request->backend)->integer;
    const struct shape *output = &request->call->outputs[0].shape;
    const int64_t groups = layer->is_depthwise ? 1 : layer->groups;
    struct layer_args args = {
        .rows.plan = {.kernels = kernels_of(request->backend),
                      .groups = groups,
                      .rows = shape_count(output) / layer->columns,
                      .columns = layer->columns / groups,
                      .depth = ceil_div(layer->channels, WORD_BYTES),
                      .narrow_tile =
                          layer->is_depthwise ? kernels->depthwise_tile : kernels->gemm_tile,
                      .whole_depth = true},
        .layer = layer,
        .input_shift = kernels->input_shift,
        .has_zero = op_has_input(request->call, (size_t)layer->input_zero),
        .list_bytes = (size_t)round_up(layer->columns, LINE_FLOATS) * WORD_BYTES,
    };
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    window_rows_start(&args.rows, &product.window);
    FRL_TRY(plan_input(request, &args));
    FRL_TRY(request->use_input(request, (size_t)layer->input_zero, NULL));
    if (layer->input_scale >= 0)
        FRL_TRY(request->use_input(request, (size_t)layer->input_scale, NULL));
    if (layer->is_conv)
        request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(plan_epilogue(request, &args));
    args.table_bytes = gemm_schedule(&args.rows.plan, request->threads);
    args.padding_bytes = (size_t)round_up(args.rows.group_words, LINE_FLOATS) * WORD_BYTES;
    request->scratch_bytes =
        args.table_bytes + 3 * args.list_bytes + args.padding_bytes + args.copy_bytes;
    return step_accept(request,
                       layer->is_depthwise ? "depthwise_int8"
                       : layer->is_conv    ? "conv_int8"
                                           : "gemm_int8",
                       run_layer, &args, sizeof args);
}
