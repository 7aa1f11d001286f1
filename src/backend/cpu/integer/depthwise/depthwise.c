/* Depthwise convolution of bytes. The output is cut into tiles. For each chunk of channels, a
 * tile's input is widened into a patch in L1, padding and all, so that the sums meet no edges. */
#include "backend/cpu/integer/layer.h"

enum {
    WIDEST_PATCH = 32,
    /* Of a patch. Its sums take up to as many again. */
    PATCH_FLOATS = 5 << 10
};

/* Output `i` of a tile finds tap `t` at i * step + t * tap_step of the patch. That is the image's
 * own order, unless strides and dilations would leave most of it unread: then each tap is apart. */
struct patch_axis {
    struct window_axis window;
    int64_t outputs, tiles; /* of a tile, and of the axis */
    int64_t length, step, tap_step;
    bool keeps_taps_apart;
};

struct depthwise_args {
    const struct cpu_backend *cpu;
    struct layer_finish finish;
    struct patch_axis down, across;
    const int64_t *tap_offsets;
    int64_t chunk, chunks; /* its channels, and how many there are */
    int64_t units, tasks;  /* a unit is one chunk of one tile */
    /* After the finish's scratch memory, each thread has a patch, sums, and the patch's offsets. */
    int64_t patch_floats, sum_count, thread_bytes;
};

struct depthwise_job {
    const struct step_call *call;
    struct integer_epilogue epilogue;
    struct byte_codes codes;
};

/* Of the patch for the outputs from `first` on. */
static void find_offsets(const struct patch_axis *axis, int64_t first, int64_t bytes,
                         int64_t *offsets)
{
    const struct window_axis *window = &axis->window;

    for (int64_t i = 0; i < axis->length; i++) {
        const int64_t at = first * window->stride - window->pad_before +
                           (axis->keeps_taps_apart ? i % axis->tap_step * window->stride +
                                                         i / axis->tap_step * window->dilation
                                                   : i);

        offsets[i] = at >= 0 && at < window->input ? at * bytes : -1;
    }
}

/* `block` is the tile's first row. */
static void finish_rows(const struct depthwise_job *job, struct sum_block block, int64_t rows)
{
    const struct depthwise_args *args = job->call->args;
    const int64_t width = args->across.window.output;

    if (block.rows == width) {
        block.rows *= rows;
        rows = 1;
    }
    for (; rows > 0; rows--) {
        sum_kernels_of(&args->cpu->backend)->finish(&job->epilogue, &block);
        block.sums += block.rows * block.stride;
        block.at += width * job->epilogue.output_stride;
    }
}

static void activate_rows(const struct depthwise_job *job, const struct depthwise_window *window,
                          int64_t at)
{
    const struct depthwise_args *args = job->call->args;
    const int64_t channels = args->finish.layer->columns;

    for (int64_t y = 0; y < window->rows; y++) {
        float *row = (float *)job->epilogue.output + at + y * args->across.window.output * channels;

        args->cpu->kernels->unary(args->finish.activation, row, row, window->columns * channels);
    }
}

static void convolve_tile(const struct depthwise_job *job, int64_t tile, struct row_range chunks,
                          float *floats)
{
    const struct depthwise_args *args = job->call->args;
    const struct lowered_layer *layer = args->finish.layer;
    const struct sum_kernels *kernels = sum_kernels_of(&args->cpu->backend);
    const struct patch_axis *down = &args->down, *across = &args->across;
    const int64_t channels = layer->columns, row_bytes = across->window.input * channels;
    const int64_t band = tile / across->tiles, image = band / down->tiles;
    const int64_t y = band % down->tiles * down->outputs,
                  x = tile % across->tiles * across->outputs;
    const int64_t at = ((image * down->window.output + y) * across->window.output + x) * channels;
    const uint8_t *input =
        (const uint8_t *)job->call->inputs[layer->input] + image * down->window.input * row_bytes;
    uint32_t *sums = (uint32_t *)floats + args->patch_floats;
    int64_t *offsets = (int64_t *)(sums + args->sum_count);
    const struct depthwise_patch patch = {
        .floats = floats,
        .rows = down->length,
        .columns = across->length,
        .row_offsets = offsets,
        .column_offsets = offsets + down->length,
        .ahead = min64(down->outputs * down->window.stride, down->window.input) * row_bytes};
    struct depthwise_window window = {floats,
                                      .tap_offsets = args->tap_offsets,
                                      .taps = down->window.kernel * across->window.kernel,
                                      .rows = min64(down->outputs, down->window.output - y),
                                      .columns = min64(across->outputs, across->window.output - x),
                                      .row_step = down->step * across->length * args->chunk,
                                      .column_step = across->step * args->chunk,
                                      .sums = sums,
                                      .side = across->tap_step == 1 ? across->window.kernel : 0};

    find_offsets(down, y, row_bytes, offsets);
    find_offsets(across, x, channels, offsets + down->length);
    for (int64_t first = chunks.first * args->chunk; first < chunks.end * args->chunk;
         first += args->chunk) {
        const int64_t count = min64(args->chunk, channels - first);

        window.weights = layer->depthwise_weights + first * window.taps;
        kernels->fill_patch(&patch, input + first, count, job->codes);
        kernels->depthwise(&window);
        finish_rows(job,
                    (struct sum_block){.sums = sums,
                                       .stride = args->chunk,
                                       .rows = window.columns,
                                       .columns = count,
                                       .column = first,
                                       .at = at + first},
                    window.rows);
    }
    if (args->finish.activation.code != SCALAR_IDENTITY)
        activate_rows(job, &window, at);
}

static void depthwise_task(const void *context, int64_t task, int worker)
{
    const struct depthwise_job *job = context;
    const struct depthwise_args *args = job->call->args;
    /* An activation wants whole pixels. */
    const int64_t grain = args->finish.activation.code != SCALAR_IDENTITY ? args->chunks : 1;
    const int64_t end = grain * share_start(args->units / grain, args->tasks, task + 1);
    float *floats = (float *)((char *)job->call->scratch + args->finish.scratch_bytes +
                              worker * args->thread_bytes);

    for (int64_t unit = grain * share_start(args->units / grain, args->tasks, task); unit < end;) {
        const int64_t first = unit % args->chunks, count = min64(args->chunks - first, end - unit);

        convolve_tile(job, unit / args->chunks, (struct row_range){first, first + count}, floats);
        unit += count;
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

/* Even tiles, whose outputs are a multiple of `grain` and whose patches are about `most` long. */
static struct patch_axis cut_axis(struct window_axis window, int64_t most, int64_t grain)
{
    const int64_t reach = (window.kernel - 1) * window.dilation + 1;
    const int64_t fitting = max64((most - reach) / window.stride + 1, most / window.kernel);
    const int64_t tiles = ceil_div(window.output, round_up(max64(fitting, 1), grain));
    const int64_t outputs = round_up(ceil_div(window.output, tiles), grain);
    const int64_t span = (outputs - 1) * window.stride + reach;
    const bool apart = span > outputs * window.kernel;

    return (struct patch_axis){.window = window,
                               .outputs = outputs,
                               .tiles = ceil_div(window.output, outputs),
                               .length = apart ? outputs * window.kernel : span,
                               .step = apart ? 1 : window.stride,
                               .tap_step = apart ? outputs : window.dilation,
                               .keeps_taps_apart = apart};
}

static frl_status plan_patch(struct region *region, const struct window *window,
                             struct depthwise_args *args)
{
    const int64_t pixels = PATCH_FLOATS / args->chunk;
    const struct window_axis rows = window_axis_of(window, 2, 0);
    const struct patch_axis across = cut_axis(window_axis_of(window, 2, 1),
                                              rows.input > 1 ? WIDEST_PATCH : pixels, CHUNK_PIXELS);
    const struct patch_axis down = cut_axis(rows, pixels / across.length, 1);
    int64_t *offsets = NULL;

    FRL_TRY(REGION_NEW(region, offsets, rows.kernel * across.window.kernel));
    args->tap_offsets = offsets;
    for (int64_t y = 0; y < rows.kernel; y++) {
        for (int64_t x = 0; x < across.window.kernel; x++)
            *offsets++ = (y * down.tap_step * across.length + x * across.tap_step) * args->chunk;
    }
    args->down = down;
    args->across = across;
    args->patch_floats = down.length * across.length * args->chunk;
    args->sum_count = down.outputs * across.outputs * args->chunk;
    args->thread_bytes = round_up((args->patch_floats + args->sum_count) * WORD_BYTES +
                                      (down.length + across.length) * (int64_t)sizeof *offsets,
                                  MEMORY_ALIGNMENT);
    return FRL_OK;
}

frl_status integer_depthwise_plan(struct step_request *request)
{
    const double work_per_output = 50;
    const struct lowered_layer *layer = request->state;
    const struct shape *input = &request->call->inputs[layer->input].shape;
    struct depthwise_args args = {cpu_of(request->backend),
                                  .chunk = CHUNK_VECTORS * kernels_of(request->backend)->lanes};
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(request->call, &product, &(struct view){0}));
    FRL_TRY(layer_finish_plan(request, layer, &args.finish));
    FRL_TRY(step_use_as(request, (size_t)layer->input, layout_channels_last(input)));
    FRL_TRY(stacked_plan(request, &product.window, &args.finish));
    if (request->run)
        return FRL_OK;
    FRL_TRY(plan_patch(request->region, &product.window, &args));
    args.chunks = ceil_div(layer->columns, args.chunk);
    args.units = input->dims[0] * args.down.tiles * args.across.tiles * args.chunks;
    args.tasks =
        cpu_task_count(request->threads, args.units,
                       work_per_output * (double)shape_count(&request->call->outputs[0].shape));
    request->scratch_bytes =
        args.finish.scratch_bytes + (size_t)(request->threads * args.thread_bytes);
    return step_accept(request, "depthwise_int8", run_depthwise, &args, sizeof args);
}
