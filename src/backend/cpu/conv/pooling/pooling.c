/* Maximum, average and Lp pools of up to three axes. They are separable: the window's rows are
 * folded into one line, which has its padding, and then that is folded across.
 *
 * A row-major tensor is taken as so many images of one channel. */
#include "ops/core/pooling.h"

#include <math.h>

#include "backend/cpu/conv/phases.h"
#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/pooling/fold_taps.h"

enum {
    LINE_BUDGET = 3 << 10, /* floats, that stay in L1 beside the rows that pass through */
    /* Narrower images are not worth taking row-major. */
    FEWEST_COLUMNS = 16,
    FEWEST_CHANNELS = 4,
    /* Higher powers of ordinary numbers would leave float32's range. */
    HIGHEST_ORDER = 4
};

/* The outputs across that have one divisor, up to `end`. */
struct divisor_run {
    int64_t end;
    float divisor;
};

struct pooling_args {
    const struct fold_taps_kernels *kernels;
    enum tap_fold fold;
    int64_t order;
    bool count_padding;
    const struct divisor_run *divisors; /* of an average */
    struct window_axis axes[VOLUME_AXES];
    int64_t channels;
    /* With few channels, every position across is folded, and a stride is taken afterwards. */
    bool folds_densely;
    /* A unit is a tile of a row. */
    int64_t tile_pixels, tiles, units, tasks;
    /* Short rows go together, where their windows reach into no padding. */
    struct row_range inner_rows;
    int64_t most_rows, line_floats;
};

/* `count` output rows with the same taps, from row y of layer z of an image on. That is row `index`
 * of them all. */
struct pooled_rows {
    int64_t image, z, y, index, count;
};

struct lines {
    const float *data;
    struct repetition rows;
};

static int64_t reach_of(const struct window_axis *axis, int64_t outputs)
{
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

/* Returns the input position of the first tap inside. */
static int64_t taps_inside(const struct window_axis *axis, int64_t position, int64_t stride,
                           struct repetition *out)
{
    const int64_t origin = position * axis->stride - axis->pad_before;
    const struct tap_range taps = origin >= 0 && origin + reach_of(axis, 1) <= axis->input
                                      ? (struct tap_range){0, axis->kernel}
                                      : window_taps(axis, position);

    *out = (struct repetition){taps.end - taps.first, axis->dilation * stride};
    return out->count > 0 ? origin + taps.first * axis->dilation : 0;
}

/* Returns the lines that the outputs `columns` read: from `line` on, or the input's own. */
static struct lines fold_down(const struct step_call *call, struct pooled_rows row,
                              struct row_range columns, float *line)
{
    const struct pooling_args *args = call->args;
    const struct window_axis *axes = args->axes, *across = &axes[ACROSS];
    const int64_t channels = args->channels, row_floats = across->input * channels;
    const int64_t left = columns.first * across->stride - across->pad_before,
                  length = reach_of(across, columns.end - columns.first);
    const int64_t first = clamp64(-left, 0, length),
                  end = clamp64(across->input - left, first, length);
    const float identity = args->fold == TAPS_MAXIMUM ? -INFINITY : 0;
    struct tap_folding f = {args->fold,
                            args->order,
                            .runs = {row.count, axes[DOWN].stride * row_floats},
                            .length = (end - first) * channels,
                            .output = line + first * channels,
                            .output_stride = length * channels};
    const int64_t z = taps_inside(&axes[DEEP], row.z, axes[DOWN].input * row_floats, &f.layers),
                  y = taps_inside(&axes[DOWN], row.y, row_floats, &f.taps);

    f.input = (const float *)call->inputs[0] +
              ((row.image * axes[DEEP].input + z) * axes[DOWN].input + y) * row_floats +
              (first < end ? left + first : 0) * channels;
    if (f.layers.count * f.taps.count == 1 && end - first == length && args->fold != TAPS_POWERS)
        return (struct lines){f.input, f.runs};
    for (float *each = line; each < line + row.count * f.output_stride; each += f.output_stride) {
        for (int64_t i = 0; i < first * channels; i++)
            each[i] = identity;
        for (int64_t i = end * channels; i < f.output_stride; i++)
            each[i] = identity;
    }
    args->kernels->fold(&f);
    return (struct lines){line, {row.count, f.output_stride}};
}

static void fold_across(const struct pooling_args *args, struct lines lines, int64_t pixels,
                        float *spare, float *output)
{
    const struct window_axis *across = &args->axes[ACROSS];
    const int64_t channels = args->channels, step = across->stride * channels;
    struct tap_folding f = {args->fold == TAPS_MAXIMUM ? TAPS_MAXIMUM : TAPS_SUM,
                            .input = lines.data,
                            .runs = lines.rows,
                            .layers = {1},
                            .taps = {across->kernel, across->dilation * channels},
                            .length = (pixels - 1) * step + channels,
                            .output = across->stride == 1 ? output : spare};

    if (args->folds_densely) {
        f.output_stride = f.length;
        args->kernels->fold(&f);
        if (across->stride > 1)
            args->kernels->thin_out(spare, (struct repetition){f.runs.count, f.length}, step,
                                    output, pixels);
        return;
    }
    f.runs = (struct repetition){pixels, step};
    f.length = f.output_stride = channels;
    for (int64_t row = 0; row < lines.rows.count; row++) {
        f.input = lines.data + row * lines.rows.stride;
        f.output = output + row * pixels * channels;
        args->kernels->fold(&f);
    }
}

static void divide(const struct pooling_args *args, struct pooled_rows row,
                   struct row_range columns, float *output)
{
    const struct repetition rows = {row.count, (columns.end - columns.first) * args->channels};
    const float factor = (float)(pooling_divisor(&args->axes[DEEP], row.z, args->count_padding) *
                                 pooling_divisor(&args->axes[DOWN], row.y, args->count_padding));
    int64_t x = columns.first;

    for (const struct divisor_run *run = args->divisors; x < columns.end; run++) {
        const int64_t end = clamp64(run->end, x, columns.end);

        args->kernels->finish(output + (x - columns.first) * args->channels, rows,
                              (end - x) * args->channels, factor * run->divisor, 1);
        x = end;
    }
}

static void pool_tile(const struct step_call *call, struct pooled_rows row, int64_t tile,
                      int worker)
{
    const struct pooling_args *args = call->args;
    const int64_t width = args->axes[ACROSS].output, first = tile * args->tile_pixels,
                  pixels = min64(args->tile_pixels, width - first);
    const struct row_range columns = {first, first + pixels};
    float *line = (float *)call->scratch + worker * 2 * args->line_floats;
    float *output = (float *)call->outputs[0] + (row.index * width + first) * args->channels;

    fold_across(args, fold_down(call, row, columns, line), pixels, line + args->line_floats,
                output);
    if (args->divisors)
        divide(args, row, columns, output);
    if (args->order > 1)
        args->kernels->finish(output, (struct repetition){1}, row.count * pixels * args->channels,
                              1, args->order);
}

static void pool_units(const struct step_call *call, int64_t first, int64_t end, int worker)
{
    const struct pooling_args *args = call->args;
    const int64_t height = args->axes[DOWN].output, layers = args->axes[DEEP].output;
    const struct row_range inner = args->inner_rows;

    for (int64_t unit = first, count; unit < end; unit += count) {
        const int64_t index = floor_div(unit, args->tiles), layer = floor_div(index, height),
                      image = floor_div(layer, layers), y = index - layer * height;

        count = y < inner.first ? 1 : clamp64(inner.end - y, 1, min64(args->most_rows, end - unit));
        pool_tile(call,
                  (struct pooled_rows){.image = image,
                                       .z = layer - image * layers,
                                       .y = y,
                                       .index = index,
                                       .count = count},
                  unit - index * args->tiles, worker);
    }
}

static void pooling_task(const void *context, int64_t task, int worker)
{
    const struct pooling_args *args = ((const struct step_call *)context)->args;

    pool_units(context, share_start(args->units, args->tasks, task),
               share_start(args->units, args->tasks, task + 1), worker);
}

static frl_status run_pooling(const struct step_call *call)
{
    pool_for(call->pool, ((const struct pooling_args *)call->args)->tasks, pooling_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct pooling_args *args = call->args;
    const int64_t top = image * args->axes[DOWN].output;

    pool_units(call, (top + rows.first) * args->tiles, (top + rows.end) * args->tiles, worker);
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return window_needs(&((const struct pooling_args *)args)->axes[DOWN], rows);
}

/* A divisor changes only where a tap enters the input or leaves it. */
static frl_status list_divisors(struct region *region, struct pooling_args *args)
{
    const struct window_axis *across = &args->axes[ACROSS];
    struct divisor_run *run = NULL;

    FRL_TRY(REGION_NEW(region, run, min64(across->output, 2 * across->kernel + 1)));
    args->divisors = run;
    for (int64_t x = 0; x < across->output; x++) {
        const float divisor = (float)pooling_divisor(across, x, args->count_padding);

        run += x > 0 && divisor != run->divisor;
        *run = (struct divisor_run){x + 1, divisor};
    }
    return FRL_OK;
}

/* Tiles are as wide as a window at least, since their lines overlap by one. */
static void schedule(struct step_request *request, struct pooling_args *args)
{
    /* These loops are bound by loads, so a tap costs this many of a product's operations. */
    const double work_per_tap = 6, work_per_line = 1000;
    const struct window_axis *down = &args->axes[DOWN], *across = &args->axes[ACROSS];
    const int64_t outputs = shape_count(&request->call->outputs[0].shape);
    const int64_t widest =
        ceil_div(max64(LINE_BUDGET / args->channels, 4 * reach_of(across, 1)), across->stride);
    const int64_t taps =
        args->axes[DEEP].kernel * args->axes[DOWN].kernel * across->stride + across->kernel;

    args->folds_densely =
        across->stride == 1 ||
        (args->channels == 1 && across->stride <= kernels_of(request->backend)->lanes);
    args->tile_pixels = ceil_div(across->output, ceil_div(across->output, widest));
    args->tiles = ceil_div(across->output, args->tile_pixels);
    args->units = outputs / (across->output * args->channels) * args->tiles;
    request->hidden_work =
        work_per_tap * (double)outputs * (double)taps + work_per_line * (double)args->units;
    args->tasks = cpu_task_count(request->threads, args->units, request->hidden_work);
    const int64_t line = reach_of(across, args->tile_pixels) * args->channels;

    args->inner_rows = (struct row_range){
        steps_to_reach(0, -down->pad_before, down->stride),
        min64(steps_to_reach(down->input, reach_of(down, 1) - 1 - down->pad_before, down->stride),
              down->output)};
    args->most_rows = args->tiles > 1 ? 1 : clamp64(LINE_BUDGET / line, 1, down->output);
    args->line_floats = round_up(args->most_rows * line, LINE_FLOATS);
}

static frl_status plan_windows(struct step_request *request, const struct window *window,
                               struct pooling_args *args)
{
    const struct shape *input = &request->call->inputs[0].shape;
    const bool is_planar =
        input->dims[1] > 1 && request->inputs[0].layout.strides[1] != 1 &&
        (input->dims[input->rank - 1] >= FEWEST_COLUMNS || input->dims[1] < FEWEST_CHANNELS);

    args->kernels = fold_taps_kernels_of(request->backend);
    args->channels = is_planar ? 1 : input->dims[1];
    for (int i = 0; i < VOLUME_AXES; i++)
        args->axes[i] = window_axis_of(window, VOLUME_AXES, i);
    if (args->fold == TAPS_SUM)
        FRL_TRY(list_divisors(request->region, args));
    schedule(request, args);
    request->scratch_bytes = (size_t)(request->threads * 2 * args->line_floats) * sizeof(float);
    if (!is_planar) {
        request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
        request->bands = (struct step_bands){run_band, band_needs, INPUT_BIT(0)};
    }
    FRL_TRY(
        step_use_as(request, 0, is_planar ? layout_row_major(input) : layout_channels_last(input)));
    return step_accept(request, "pool", run_pooling, args, sizeof *args);
}

/* A window that is nearly all padding would take a huge line, and is left to the portable kernel.
 */
static bool is_modest(const struct window *window)
{
    const int64_t spare = 64;

    for (int i = 0; i < window->rank; i++) {
        if (reach_of(&window->axes[i], window->axes[i].output) > 4 * window->axes[i].input + spare)
            return false;
    }
    return window->rank <= VOLUME_AXES;
}

frl_status cpu_plan_pooling(struct step_request *request)
{
    const struct pooling_params *params = request->node->params;
    struct window window;

    FRL_TRY(pooling_window(params, &request->call->inputs[0].shape, &window));
    if (!is_float32_call(request))
        return window.rank <= 2 && request->call->output_count == 1
                   ? cpu_plan_byte_pooling(request, &window)
                   : FRL_OK;
    if (!is_modest(&window) || params->order > HIGHEST_ORDER)
        return FRL_OK;
    if (request->call->output_count > 1)
        return cpu_plan_pooling_with_indices(request, &window);
    return plan_windows(request, &window,
                        &(struct pooling_args){.fold = params->order     ? TAPS_POWERS
                                                       : params->average ? TAPS_SUM
                                                                         : TAPS_MAXIMUM,
                                               .order = params->order,
                                               .count_padding = params->count_padding});
}
