/* Integer products, and convolutions that are not depthwise. The kernels take unsigned bytes in
 * whole words, channels-last; any other input is first copied into that form. */
#include <string.h>

#include "backend/cpu/integer/layer.h"
#include "backend/cpu/integer/unfold.h"

struct product_args {
    union {
        struct window_rows rows;
        struct unfolding unfolding; /* if the layer unfolds */
    };
    struct layer_finish finish;
    const struct backend *backend;
    bool copies_input;
    bool only_flips; /* the copy lies like the input */
    struct walk copy;
    int64_t copy_start, copy_tasks;
    /* The scratch memory has, in order: the rows' part, the finish's, a tap of padding, the copy.
     */
    size_t row_bytes, padding_bytes, copy_bytes;
};

struct flip_job {
    const struct product_args *args;
    const uint8_t *source;
    uint8_t *copy;
};

static void flip_task(const void *context, int64_t task, int worker)
{
    const struct flip_job *job = context;
    const int64_t bytes = (int64_t)job->args->copy_bytes, tasks = job->args->copy_tasks;
    const int64_t first = share_start(bytes, tasks, task);

    code_kernels_of(job->args->backend)
        ->flip_signs(job->source + first, job->copy + first,
                     share_start(bytes, tasks, task + 1) - first);
}

static void copy_input(const struct step_call *call, uint8_t zero, uint8_t *copy)
{
    const struct product_args *args = call->args;
    const bool is_signed = args->finish.is_signed;
    const uint8_t *input = call->inputs[args->finish.layer->input];

    if (!args->only_flips) {
        memset(copy, zero ^ (is_signed ? SIGN_BIT : 0), args->copy_bytes);
        walk_copy(&args->copy, 1, copy + args->copy_start, input, call->pool);
    }
    if (is_signed)
        pool_for(call->pool, args->copy_tasks, flip_task,
                 &(struct flip_job){args, args->only_flips ? input : copy, copy});
}

static frl_status run_product(const struct step_call *call)
{
    const struct product_args *args = call->args;
    const struct lowered_layer *layer = args->finish.layer;
    const uint8_t zero = layer_input_zero(&args->finish, call);
    char *lists = (char *)call->scratch + args->row_bytes;
    char *padding = lists + args->finish.scratch_bytes, *copy = padding + args->padding_bytes;
    struct integer_job job = {
        {.plan = &args->rows.plan,
         .input = args->copies_input ? (void *)copy : call->inputs[layer->input],
         .zeros = memset(padding, zero, args->padding_bytes),
         .packed = layer->matrix.weights->panels,
         .output = args->finish.epilogue.output_kind == ELEMENTS_FLOAT ? call->outputs[0] : NULL},
        layer->matrix,
        sum_kernels_of(args->backend),
        layer_finish_bind(&args->finish, call, lists),
    };

    window_rows_bind(&job.gemm, call->scratch);
    integer_add_zero_terms(&layer->matrix, zero, 0, layer->columns, (uint32_t *)lists);
    if (args->copies_input)
        copy_input(call, zero, (uint8_t *)copy);
    gemm_run(&job.gemm, call->pool);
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
    args->only_flips =
        shape_equal(&padded, input) && args->copy.shape.rank == 1 && walk_step(&args->copy, 1) == 1;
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

static frl_status plan_unfolding(struct step_request *request, const struct window *window,
                                 struct product_args *args)
{
    const size_t index = (size_t)args->finish.layer->input;
    const struct shape *input = &request->call->inputs[index].shape;

    FRL_TRY(request->use_input(request, index, NULL));
    FRL_TRY(unfolding_plan(request, input, window, &args->unfolding, &args->row_bytes));
    args->copies_input = true;
    args->copy = walk_of_copy(input, &args->unfolding.padded, &request->inputs[index].layout);
    args->copy_start = args->unfolding.padded.offset;
    args->copy_bytes = (size_t)args->unfolding.padded_bytes;
    return FRL_OK;
}

frl_status integer_product_plan(struct step_request *request)
{
    const struct lowered_layer *layer = request->state;
    struct product_args args = {
        .unfolding.rows = {.plan = {.kernels = kernels_of(request->backend),
                                    .groups = layer->groups,
                                    .rows = shape_count(&request->call->outputs[0].shape) /
                                            layer->columns,
                                    .columns = layer->columns / layer->groups,
                                    .depth = ceil_div(layer->channels, WORD_BYTES),
                                    .multiply_stack = integer_multiply_stack},
                           .merges_taps = layer->merges_taps},
        .backend = request->backend,
    };
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    FRL_TRY(layer_finish_plan(request, layer, &args.finish));
    args.rows.plan.activation.rest = args.finish.activation;
    if (layer->unfolds) {
        FRL_TRY(plan_unfolding(request, &product.window, &args));
    } else {
        FRL_TRY(plan_input(request, &args));
        args.row_bytes = window_rows_schedule(&args.rows, &product.window, request->threads);
    }
    args.copy_tasks =
        cpu_task_count(request->threads, (int64_t)args.copy_bytes, (double)args.copy_bytes);
    args.padding_bytes = (size_t)round_up(args.rows.plan.depth, LINE_FLOATS) * WORD_BYTES;
    request->scratch_bytes =
        args.row_bytes + args.finish.scratch_bytes + args.padding_bytes + args.copy_bytes;
    return step_accept(request, layer->is_conv ? "conv_int8" : "gemm_int8", run_product, &args,
                       sizeof args);
}
