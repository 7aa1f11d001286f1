/* Depthwise convolutions and pools in one and two dimensions, channels-last, a row at a time. */
#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/window_kernels.h"
#include "backend/cpu/product/gemm.h"
#include "backend/cpu/product/weighted.h"
#include "ops/core/pooling.h"
#include "ops/reduce/reduce.h"

enum {
    /* When rows are too few to share, channels are cut at multiples of this. */
    CHANNEL_GRAIN = 64
};

struct windowed_args {
    const struct cpu_kernels *kernels;
    const struct window_kernels *windows;
    struct window_row row; /* what all rows have in common */
    struct window_axis down;
    struct addends addends;
    struct scalar_function activation; /* what the kernel's clamp leaves to do */
    int64_t output_rows;               /* of all images */
    int64_t row_tasks, channel_tasks;
};

static void window_one_row(const struct step_call *call, struct window_row *row, int64_t index)
{
    const struct windowed_args *args = call->args;
    const struct window_axis *down = &args->down;
    int64_t image = floor_div(index, down->output), y = index - image * down->output;
    struct tap_range taps = window_taps(down, y);
    int64_t first_y = taps.first < taps.end
                          ? y * down->stride - down->pad_before + taps.first * down->dilation
                          : 0;
    int64_t output_length = row->across.output * row->channels;

    row->input = (const float *)call->inputs[0] +
                 (image * down->input + first_y) * row->across.input * row->channels;
    row->weights = args->row.weights
                       ? args->row.weights + taps.first * row->across.kernel * row->channels
                       : NULL;
    row->output = (float *)call->outputs[0] + index * output_length;
    row->rows = taps.end - taps.first;
    row->divisor = row->kind == WINDOW_AVERAGE ? pooling_divisor(down, y, row->count_padding) : 1;
    row->epilogue.bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL;
    if (args->addends.residual)
        row->epilogue.residual =
            (const float *)call->inputs[FUSED_RESIDUAL] + index * output_length;
    args->windows->window_row(row);
    if (args->activation.code != SCALAR_IDENTITY)
        args->kernels->unary(args->activation, row->output, row->output, output_length);
}

static void windowed_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct windowed_args *args = call->args;
    struct window_row row = args->row;
    int64_t grains = ceil_div(row.channels, CHANNEL_GRAIN);
    int64_t row_task = task / args->channel_tasks;
    int64_t channel_task = task % args->channel_tasks;
    int64_t end = share_start(args->output_rows, args->row_tasks, row_task + 1);

    row.first_channel = share_start(grains, args->channel_tasks, channel_task) * CHANNEL_GRAIN;
    row.end_channel = min64(
        share_start(grains, args->channel_tasks, channel_task + 1) * CHANNEL_GRAIN, row.channels);
    for (int64_t index = share_start(args->output_rows, args->row_tasks, row_task); index < end;
         index++)
        window_one_row(call, &row, index);
}

static frl_status run_windowed(const struct step_call *call)
{
    const struct windowed_args *args = call->args;

    pool_for(call->pool, args->row_tasks * args->channel_tasks, windowed_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct windowed_args *args = call->args;
    struct window_row row = args->row;

    row.end_channel = row.channels;
    for (int64_t y = rows.first; y < rows.end; y++)
        window_one_row(call, &row, image * args->down.output + y);
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return window_needs(&((const struct windowed_args *)args)->down, rows);
}

static void schedule(const struct step_request *request, const struct window *window,
                     struct windowed_args *args)
{
    /* These loops are bound by loads, so a tap costs as much as this many of a product's
     * operations. */
    const double work_per_tap = 6;
    const struct shape *input = &request->call->inputs[0].shape;
    struct window_row *row = &args->row;

    args->kernels = kernels_of(request->backend);
    args->windows = window_kernels_of(request->backend);
    args->down = window_axis_of(window, 2, 0);
    row->across = window->axes[window->rank - 1];
    row->channels = input->dims[1];
    row->row_stride = args->down.dilation * row->across.input * row->channels;
    args->output_rows = input->dims[0] * args->down.output;

    /* An activation after the kernel takes whole rows. */
    int64_t grains =
        args->activation.code == SCALAR_IDENTITY ? ceil_div(row->channels, CHANNEL_GRAIN) : 1;
    double work = work_per_tap * (double)(args->output_rows * row->across.output * row->channels) *
                  (double)(args->down.kernel * row->across.kernel);
    int64_t tasks = cpu_task_count(request->threads, args->output_rows * grains, work);

    args->row_tasks = min64(tasks, args->output_rows);
    args->channel_tasks = tasks / args->row_tasks;
}

static frl_status use_image(struct step_request *request)
{
    request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    return step_use_as(request, 0, layout_channels_last(&request->call->inputs[0].shape));
}

static frl_status plan_windowed(struct step_request *request, const struct window *window,
                                struct windowed_args *args)
{
    schedule(request, window, args);
    request->bands = (struct step_bands){run_band, band_needs,
                                         INPUT_BIT(FUSED_INPUT) | INPUT_BIT(FUSED_RESIDUAL)};
    return use_image(request);
}

static frl_status run_two_pools(const struct step_call *call)
{
    const struct windowed_args *args = call->args;

    FRL_TRY(run_windowed(
        &(struct step_call){&args[0], call->inputs, &call->scratch, .pool = call->pool}));
    return run_windowed(
        &(struct step_call){&args[1], &call->scratch, call->outputs, .pool = call->pool});
}

static struct window_axis single_taps(int64_t length)
{
    return (struct window_axis){
        .input = length, .output = length, .kernel = 1, .stride = 1, .dilation = 1};
}

/* A pool over all of a large image has too few outputs to share. So each row is pooled, and then
 * the rows' results; the shape alone decides that, so the threads change no bit. */
static frl_status plan_pool(struct step_request *request, const struct window *window,
                            struct window_row row)
{
    const struct shape *input = &request->call->inputs[0].shape;
    struct windowed_args args[] = {{.row = row}, {.row = row}};
    struct window rows = *window, columns = *window;

    if (!window_covers_large_image(window)) {
        FRL_TRY(plan_windowed(request, window, args));
        return step_accept(request, "pool", run_windowed, args, sizeof *args);
    }
    rows.axes[0] = single_taps(window->axes[0].input);
    columns.axes[1] = single_taps(1);
    schedule(request, &rows, &args[0]);
    schedule(request, &columns, &args[1]);
    request->scratch_bytes = (size_t)(args[0].output_rows * input->dims[1]) * sizeof(float);
    FRL_TRY(use_image(request));
    return step_accept(request, "pool", run_two_pools, args, sizeof args);
}

frl_status cpu_plan_pooling(struct step_request *request)
{
    const struct pooling_params *params = request->node->params;
    struct window window;

    FRL_TRY(pooling_window(params, &request->call->inputs[0].shape, &window));
    if (window.rank > 2 || request->call->output_count > 1)
        return FRL_OK;
    if (!is_float32_call(request))
        return cpu_plan_byte_pooling(request, &window);
    return plan_pool(request, &window,
                     (struct window_row){.kind = params->average ? WINDOW_AVERAGE : WINDOW_MAXIMUM,
                                         .count_padding = params->count_padding});
}

/* A mean over all of an image is a global pool. */
frl_status cpu_plan_spatial_mean(struct step_request *request)
{
    const struct view *inputs = request->call->inputs;
    struct window window;
    uint32_t axes = 0;

    FRL_TRY(reduce_axes(request->node->params, &inputs[0], &inputs[1], &axes));
    if (!is_float32_call(request) || !cpu_is_channels_last(request, 0) || inputs->shape.rank > 4 ||
        axes != (1U << inputs->shape.rank) - 4)
        return FRL_OK;
    FRL_TRY(window_global(&inputs->shape, &window));
    return plan_pool(request, &window, (struct window_row){.kind = WINDOW_AVERAGE});
}
