/* Depthwise convolution of bytes, on the float32 kernel: its sums are small enough to be exact. */
#include <math.h>

#include "backend/cpu/conv/window_kernels.h"
#include "backend/cpu/integer/layer.h"

enum {
    /* Output rows whose input is widened at once. */
    BAND_ROWS = 4
};

struct depthwise_args {
    const struct cpu_backend *cpu;
    struct layer_finish finish;
    struct window_axis down, across;
    int64_t bands, tasks; /* bands of one image */
    int64_t units;
    /* Of the scratch memory, after the finish's: each thread has a row of sums, and then inputs. */
    int64_t sum_floats, thread_floats;
};

struct depthwise_job {
    const struct step_call *call;
    struct integer_epilogue epilogue;
    struct byte_codes codes;
};

static void finish_row(const struct depthwise_job *job, const float *sums, int64_t at)
{
    const struct depthwise_args *args = job->call->args;
    const int64_t channels = args->finish.layer->columns, width = args->across.output;
    const int widest = args->cpu->kernels->tile_vectors * args->cpu->kernels->lanes;
    struct gemm_tile tile = {.output_stride = channels, .integer = &job->epilogue};

    for (int64_t x = 0; x < width; x += MAX_TILE_ROWS) {
        tile.row_count = (int)min64(MAX_TILE_ROWS, width - x);
        for (tile.column = 0; tile.column < channels; tile.column += widest) {
            tile.column_count = (int)min64(widest, channels - tile.column);
            tile.panel = sums + x * channels + tile.column;
            tile.at = at + x * channels + tile.column;
            args->cpu->integer->finish_tile(&tile);
        }
    }
    if (args->finish.activation.code != SCALAR_IDENTITY) {
        float *row = (float *)job->epilogue.output + at;

        args->cpu->kernels->unary(args->finish.activation, row, row, width * channels);
    }
}

static void convolve_band(const struct depthwise_job *job, int64_t image, struct row_range rows,
                          float *sums)
{
    const struct depthwise_args *args = job->call->args;
    const struct lowered_layer *layer = args->finish.layer;
    const struct window_axis *down = &args->down;
    const struct row_range needed = window_needs(down, rows);
    const int64_t channels = layer->columns, length = args->across.input * channels;
    const int64_t first = clamp64(needed.first, 0, down->input);
    float *inputs = sums + args->sum_floats;

    args->cpu->integer->dequantize(
        job->codes,
        (const uint8_t *)job->call->inputs[layer->input] + (image * down->input + first) * length,
        inputs, (clamp64(needed.end, first, down->input) - first) * length);
    for (int64_t y = rows.first; y < rows.end; y++) {
        const struct tap_range taps = window_taps(down, y);
        const int64_t top = y * down->stride - down->pad_before + taps.first * down->dilation;

        window_kernels_of(&args->cpu->backend)
            ->window_row(&(struct window_row){
                .kind = WINDOW_WEIGHTED,
                .input = inputs + (taps.first < taps.end ? top - first : 0) * length,
                .weights = layer->depthwise_weights + taps.first * args->across.kernel * channels,
                .output = sums,
                .rows = taps.end - taps.first,
                .row_stride = down->dilation * length,
                .channels = channels,
                .end_channel = channels,
                .across = args->across,
                .epilogue = {.low = -INFINITY, .high = INFINITY}});
        finish_row(job, sums, (image * down->output + y) * args->across.output * channels);
    }
}

static void depthwise_task(const void *context, int64_t task, int worker)
{
    const struct depthwise_job *job = context;
    const struct depthwise_args *args = job->call->args;
    const int64_t end = share_start(args->units, args->tasks, task + 1);
    float *scratch = (float *)((char *)job->call->scratch + args->finish.scratch_bytes) +
                     worker * args->thread_floats;

    for (int64_t unit = share_start(args->units, args->tasks, task); unit < end; unit++) {
        int64_t first = unit % args->bands * BAND_ROWS;

        convolve_band(job, unit / args->bands,
                      (struct row_range){first, min64(first + BAND_ROWS, args->down.output)},
                      scratch);
    }
}

static frl_status run_depthwise(const struct step_call *call)
{
    const struct depthwise_args *args = call->args;
    const bool is_signed = args->finish.is_signed;
    struct depthwise_job job = {
        call,
        layer_finish_bind(&args->finish, call, call->scratch),
        {1, layer_input_zero(&args->finish, call) - (is_signed ? SIGN_BIT : 0), is_signed}};

    pool_for(call->pool, args->tasks, depthwise_task, &job);
    return FRL_OK;
}

frl_status integer_depthwise_plan(struct step_request *request)
{
    const double work_per_output = 100;
    const struct lowered_layer *layer = request->state;
    const struct shape *input = &request->call->inputs[layer->input].shape;
    struct depthwise_args args = {cpu_of(request->backend)};
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    FRL_TRY(layer_finish_plan(request, &args.finish));
    FRL_TRY(step_use_as(request, (size_t)layer->input, layout_channels_last(input)));
    args.down = window_axis_of(&product.window, 2, 0);
    args.across = window_axis_of(&product.window, 2, 1);
    args.bands = ceil_div(args.down.output, BAND_ROWS);
    args.units = input->dims[0] * args.bands;
    args.tasks =
        cpu_task_count(request->threads, args.units,
                       work_per_output * (double)shape_count(&request->call->outputs[0].shape));
    const struct row_range needed = window_needs(&args.down, (struct row_range){0, BAND_ROWS});

    args.sum_floats = round_up(args.across.output * layer->columns, LINE_FLOATS);
    args.thread_floats =
        args.sum_floats + round_up(min64(needed.end - needed.first, args.down.input) *
                                       args.across.input * layer->columns,
                                   LINE_FLOATS);
    request->scratch_bytes =
        args.finish.scratch_bytes + (size_t)(request->threads * args.thread_floats) * sizeof(float);
    return step_accept(request, "depthwise_int8", run_depthwise, &args, sizeof args);
}
