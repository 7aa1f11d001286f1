/* Integer products, and convolutions that are not depthwise. The kernels take unsigned bytes in
 * whole words, channels-last; any other input is first copied into that form. */
#include <string.h>

#include "backend/cpu/conv/window_rows.h"
#include "backend/cpu/integer/layer.h"

struct product_args {
    struct window_rows rows;
    struct layer_finish finish;
    uint32_t input_shift;
    bool copies_input;
    struct walk copy;
    /* The scratch memory has, in order: the rows' part, the finish's, a tap of padding, the copy.
     */
    size_t row_bytes, padding_bytes, copy_bytes;
};

/* The terms of (input - its zero) * (weight - its zero) that are the same for every row. */
static void add_zero_terms(const struct product_args *args, uint32_t zero,
                           uint32_t *restrict offsets)
{
    const struct lowered_layer *layer = args->finish.layer;
    const uint32_t depth = (uint32_t)(args->rows.plan.taps * args->rows.plan.depth * WORD_BYTES);

    for (int64_t c = 0; c < layer->columns; c++)
        offsets[c] += (args->input_shift - zero) * layer->weights->column_sums[c];
    for (int64_t c = 0; layer->weight_zeros && c < layer->columns; c++)
        offsets[c] += depth * zero * layer->weight_zeros[c];
}

static void copy_input(const struct step_call *call, uint8_t zero, uint8_t *restrict copy)
{
    const struct product_args *args = call->args;
    const uint8_t flip = args->finish.is_signed ? SIGN_BIT : 0;
    const size_t bytes = args->copy_bytes;

    memset(copy, zero ^ flip, bytes);
    walk_copy(&args->copy, 1, copy, call->inputs[args->finish.layer->input], call->pool);
    for (size_t i = 0; flip && i < bytes; i++)
        copy[i] ^= SIGN_BIT;
}

static frl_status run_product(const struct step_call *call)
{
    const struct product_args *args = call->args;
    const struct lowered_layer *layer = args->finish.layer;
    const uint8_t zero = layer_input_zero(&args->finish, call);
    char *lists = (char *)call->scratch + args->row_bytes;
    char *padding = lists + args->finish.scratch_bytes, *copy = padding + args->padding_bytes;
    struct integer_epilogue epilogue = layer_finish_bind(&args->finish, call, lists);
    struct gemm_job job = {
        .plan = &args->rows.plan,
        .input = args->copies_input ? (void *)copy : call->inputs[layer->input],
        .zeros = memset(padding, zero, args->padding_bytes),
        .packed = layer->weights->panels,
        .output = epilogue.output_kind == ELEMENTS_FLOAT ? call->outputs[0] : NULL,
        .integer = &epilogue,
    };

    window_rows_bind(&job, call->scratch);
    add_zero_terms(args, zero, (uint32_t *)lists);
    epilogue.weight_zeros = layer->weight_zeros;
    epilogue.group_columns = args->rows.plan.columns;
    epilogue.spills = layer->weights->spills;
    if (args->copies_input)
        copy_input(call, zero, (uint8_t *)copy);
    gemm_run(&job, call->pool);
    return FRL_OK;
}

/* `input` and `source` are as [image, channel, spatial...]. The copy has the groups as an axis. */
static frl_status plan_copy(struct product_args *args, const struct shape *input,
                            const struct layout *source)
{
    const int64_t groups = args->rows.plan.groups;
    const int64_t pixel_bytes = args->rows.pixel_words * WORD_BYTES;

    struct shape padded = *input;

    padded.dims[1] = pixel_bytes;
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

static frl_status plan_input(struct step_request *request, struct product_args *args)
{
    const struct lowered_layer *layer = args->finish.layer;
    const size_t index = (size_t)layer->input;
    const struct shape *input = &request->call->inputs[index].shape;
    const int64_t channels = layer->channels;

    args->copies_input = args->finish.is_signed || channels % WORD_BYTES != 0;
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

frl_status integer_product_plan(struct step_request *request)
{
    const struct lowered_layer *layer = request->state;
    const struct integer_kernels *kernels = cpu_of(request->backend)->integer;
    struct product_args args = {
        .rows = {.plan = {.kernels = kernels_of(request->backend),
                          .groups = layer->groups,
                          .rows = shape_count(&request->call->outputs[0].shape) / layer->columns,
                          .columns = layer->columns / layer->groups,
                          .depth = ceil_div(layer->channels, WORD_BYTES),
                          .narrow_tile = layer->weights->tile,
                          .whole_depth = true},
                 .merges_taps = layer->merges_taps},
        .input_shift = kernels->input_shift,
    };
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    FRL_TRY(layer_finish_plan(request, &args.finish));
    FRL_TRY(plan_input(request, &args));
    args.rows.plan.activation.rest = args.finish.activation;
    args.row_bytes = window_rows_schedule(&args.rows, &product.window, request->threads);
    args.padding_bytes = (size_t)round_up(args.rows.plan.depth, LINE_FLOATS) * WORD_BYTES;
    request->scratch_bytes =
        args.row_bytes + args.finish.scratch_bytes + args.padding_bytes + args.copy_bytes;
    return step_accept(request, layer->is_conv ? "conv_int8" : "gemm_int8", run_product, &args,
                       sizeof args);
}
