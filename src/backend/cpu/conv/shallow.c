/* Convolutions whose groups have so few weights that they stay in cache: first layers, the
 * expansions of light networks, and groups of a few vectors.
 *
 * A block is some whole rows of the output, or a part of one. If the layer has padding, what a
 * group reads for a block is first copied, with its zeros, to a staging buffer that stays in L1. */
#include "backend/cpu/conv/shallow.h"

#include <string.h>

#include "backend/cpu/conv/conv.h"
#include "backend/cpu/conv/phases.h"

enum {
    MOST_WEIGHTS = 16 << 10, /* of a group */
    MOST_DEPTH = 448,        /* a longer sum would round more than a product's slices do */
    FEWEST_PIXELS = 2 * SHALLOW_PIXELS,
    BLOCK_PIXELS = 14 * SHALLOW_PIXELS,
    STAGING_FLOATS = 6 << 10,
    /* A run's inputs and outputs stay in L1 until all panels and the activation have had them. */
    RUN_FLOATS = 6 << 10,
    /* More planes than this would share too few cache sets. */
    MOST_PLANES = 4
};

/* In floats. */
struct pixel_strides {
    int64_t channel, axes[VOLUME_AXES];
};

struct shallow_args {
    const struct shallow_kernels *kernels;
    const struct cpu_kernels *common;
    const float *packed;
    struct addends addends;
    struct split_activation activation;
    struct window_axis axes[VOLUME_AXES];
    int64_t groups, channels, filters, depth; /* the last three of a group */
    int64_t panel_columns, image_stride;
    struct pixel_strides input, staging;
    int64_t staging_floats;       /* 0 if the input is read where it lies */
    const int64_t *pixels, *taps; /* of a block */
    int64_t block_rows, block_columns, run_pixels;
    /* A unit is one group of a block. */
    int64_t parts, tiles, units, tasks;
};

struct block {
    int64_t image, z;
    struct row_range rows, columns, groups;
};

static int64_t span(struct row_range range)
{
    return range.end - range.first;
}

static int64_t reach_of(const struct window_axis *axis, int64_t outputs)
{
    return span(window_needs(axis, (struct row_range){0, outputs}));
}

/* ---- Running ---- */

/* Some pixels of a line of the input, or of the padding if that is NULL. */
static void stage_line(const struct shallow_args *args, const float *line, struct row_range columns,
                       float *staging)
{
    const int64_t floats = args->staging.axes[ACROSS], count = span(columns);
    const int64_t first = line ? clamp64(-columns.first, 0, count) : count,
                  end = clamp64(args->axes[ACROSS].input - columns.first, first, count);

    for (int64_t channel = 0; channel < args->channels; channel += floats) {
        float *plane = staging + channel * args->staging.channel;

        memset(plane, 0, (size_t)(first * floats) * sizeof *plane);
        if (first < end)
            args->kernels->gather(line + channel * args->input.channel +
                                      (columns.first + first) * args->input.axes[ACROSS],
                                  args->input.axes[ACROSS], end - first, floats,
                                  plane + first * floats);
        memset(plane + end * floats, 0, (size_t)((count - end) * floats) * sizeof *plane);
    }
}

/* Returns where the block's first window starts. */
static const float *find_block(const struct shallow_args *args, const float *image,
                               const struct block *block, float *staging)
{
    const struct window_axis *axes = args->axes;
    const int64_t *strides = args->input.axes;
    const struct row_range layers = window_needs(&axes[DEEP],
                                                 (struct row_range){block->z, block->z + 1}),
                           rows = window_needs(&axes[DOWN], block->rows),
                           columns = window_needs(&axes[ACROSS], block->columns);

    if (args->staging_floats == 0)
        return image + layers.first * strides[DEEP] + rows.first * strides[DOWN] +
               columns.first * strides[ACROSS];
    for (int64_t z = layers.first; z < layers.end; z++) {
        for (int64_t y = rows.first; y < rows.end; y++) {
            const bool is_inside = z >= 0 && z < axes[DEEP].input && y >= 0 && y < axes[DOWN].input;

            stage_line(args, is_inside ? image + z * strides[DEEP] + y * strides[DOWN] : NULL,
                       columns,
                       staging + (z - layers.first) * args->staging.axes[DEEP] +
                           (y - rows.first) * args->staging.axes[DOWN]);
        }
    }
    return staging;
}

/* Takes a run through the panels of a group. Its first pixel is `at` in the output. */
static void multiply_panels(const struct step_call *call, struct shallow_run *run, int64_t group,
                            int64_t at)
{
    const struct shallow_args *args = call->args;
    const float *bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL;
    const float *residual = args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL;
    const float *panels =
        args->packed + group * packed_floats(args->common, args->depth, args->filters);

    for (int64_t done = 0; done < args->filters; done += run->columns) {
        const int64_t left = args->filters - done, filter = group * args->filters + done;
        const bool joins =
            args->panel_columns == args->common->tile_vectors * args->common->lanes &&
            left <= args->kernels->most_columns;

        run->columns = joins ? left : min64(left, args->panel_columns);
        run->weights = panels + done * args->depth;
        run->output = (float *)call->outputs[0] + at + filter;
        run->epilogue.bias = bias ? bias + filter : NULL;
        run->epilogue.residual = residual ? residual + at + filter : NULL;
        args->kernels->multiply(run);
    }
}

static void run_block(const struct step_call *call, const struct block *block, int worker)
{
    const struct shallow_args *args = call->args;
    const struct window_axis *axes = args->axes;
    const int64_t stride = args->groups * args->filters,
                  count = span(block->rows) * span(block->columns);
    const int64_t line = (block->image * axes[DEEP].output + block->z) * axes[DOWN].output +
                         block->rows.first,
                  first = line * axes[ACROSS].output + block->columns.first;
    const float *image =
        (const float *)call->inputs[FUSED_INPUT] + block->image * args->image_stride;
    float *staging =
        args->staging_floats ? (float *)call->scratch + worker * args->staging_floats : NULL;
    struct shallow_run run = {
        .taps = args->taps,
        .depth = args->depth,
        .output_stride = stride,
        .epilogue = {.low = args->activation.low, .high = args->activation.high}};

    for (int64_t group = block->groups.first; group < block->groups.end; group++) {
        run.input =
            find_block(args, image + group * args->channels * args->input.channel, block, staging);
        for (int64_t x = 0; x < count; x += run.count) {
            const int64_t at = (first + x) * stride;

            run.pixels = args->pixels + x;
            run.count = min64(args->run_pixels, count - x);
            multiply_panels(call, &run, group, at);
            if (group + 1 == block->groups.end)
                gemm_activate(args->common, args->activation.rest,
                              (float *)call->outputs[0] + at + block->groups.first * args->filters,
                              run.count, span(block->groups) * args->filters, stride);
        }
    }
}

static struct row_range tile_columns(const struct shallow_args *args, int64_t tile)
{
    return (struct row_range){tile * args->block_columns,
                              min64((tile + 1) * args->block_columns, args->axes[ACROSS].output)};
}

static void shallow_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct shallow_args *args = call->args;
    const int64_t height = args->axes[DOWN].output, layers = args->axes[DEEP].output;
    const int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task), count; unit < end;
         unit += count) {
        const int64_t group = unit % args->groups, tile = unit / args->groups,
                      part = tile / args->tiles % args->parts,
                      layer = tile / args->tiles / args->parts;

        count = min64(args->groups - group, end - unit);
        run_block(call,
                  &(struct block){.image = layer / layers,
                                  .z = layer % layers,
                                  .rows = {share_start(height, args->parts, part),
                                           share_start(height, args->parts, part + 1)},
                                  .columns = tile_columns(args, tile % args->tiles),
                                  .groups = {group, group + count}},
                  worker);
    }
}

static frl_status run_shallow(const struct step_call *call)
{
    pool_for(call->pool, ((const struct shallow_args *)call->args)->tasks, shallow_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct shallow_args *args = call->args;

    for (int64_t y = rows.first; y < rows.end; y += args->block_rows) {
        for (int64_t tile = 0; tile < args->tiles; tile++)
            run_block(call,
                      &(struct block){.image = image,
                                      .rows = {y, min64(y + args->block_rows, rows.end)},
                                      .columns = tile_columns(args, tile),
                                      .groups = {0, args->groups}},
                      worker);
    }
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return window_needs(&((const struct shallow_args *)args)->axes[DOWN], rows);
}

/* ---- Planning ---- */

/* In double, since a window may be vast. */
static double staging_size(const struct shallow_args *args, int64_t rows, int64_t columns)
{
    return (double)args->channels * (double)reach_of(&args->axes[DEEP], 1) *
           (double)reach_of(&args->axes[DOWN], rows) *
           (double)reach_of(&args->axes[ACROSS], columns);
}

/* The largest blocks that fit the staging buffer. False if even the smallest are far too large. */
static bool cut_into_blocks(struct shallow_args *args, bool is_staged)
{
    const int64_t height = args->axes[DOWN].output, width = args->axes[ACROSS].output;
    int64_t columns = min64(width, BLOCK_PIXELS), rows = min64(BLOCK_PIXELS / columns, height);

    while (is_staged && rows * columns > FEWEST_PIXELS &&
           staging_size(args, rows, columns) > STAGING_FLOATS) {
        if (rows > 1)
            rows--;
        else
            columns = round_up(columns - SHALLOW_PIXELS, SHALLOW_PIXELS);
    }
    args->block_rows = rows;
    args->block_columns = columns;
    args->tiles = ceil_div(width, columns);
    args->run_pixels =
        round_up(ceil_div(RUN_FLOATS, args->filters + args->channels), SHALLOW_PIXELS);
    return !is_staged || staging_size(args, rows, columns) <= 4 * STAGING_FLOATS;
}

/* A picture's few planes are read as they lie. */
static frl_status use_image(struct step_request *request, struct shallow_args *args)
{
    const struct shape *shape = &request->call->inputs[FUSED_INPUT].shape;
    const struct layout *layout = &request->inputs[FUSED_INPUT].layout;

    args->input.channel = 1;
    if (args->channels > MOST_PLANES || layout->strides[shape->rank - 1] != 1)
        return use_pixels(request, &args->image_stride, args->input.axes);
    FRL_TRY(request->use_input(request, FUSED_INPUT, NULL));
    args->image_stride = layout->strides[0];
    args->input.channel = layout->strides[1];
    for (int i = 0, axis = shape->rank - VOLUME_AXES; i < VOLUME_AXES; i++, axis++)
        args->input.axes[i] = axis >= 2 ? layout->strides[axis] : 0;
    return FRL_OK;
}

/* The staging buffer has planes if the input has. */
static void lay_out_staging(struct shallow_args *args)
{
    const int64_t outputs[] = {1, args->block_rows, args->block_columns};
    const bool has_planes = args->input.channel != 1;
    int64_t floats = has_planes ? 1 : args->channels;

    for (int i = ACROSS; i >= DEEP; i--) {
        args->staging.axes[i] = floats;
        floats *= reach_of(&args->axes[i], outputs[i]);
    }
    args->staging.channel = has_planes ? floats : 1;
    args->staging_floats = round_up(has_planes ? floats * args->channels : floats, LINE_FLOATS);
}

static frl_status make_tables(struct region *region, struct shallow_args *args)
{
    const struct pixel_strides *strides = args->staging_floats ? &args->staging : &args->input;
    const struct window_axis *axes = args->axes;
    int64_t *pixel = NULL, *tap = NULL;

    FRL_TRY(REGION_NEW(region, pixel, args->block_rows * args->block_columns));
    FRL_TRY(REGION_NEW(region, tap, args->depth));
    args->pixels = pixel;
    args->taps = tap;
    for (int64_t y = 0; y < args->block_rows; y++) {
        for (int64_t x = 0; x < args->block_columns; x++)
            *pixel++ = y * axes[DOWN].stride * strides->axes[DOWN] +
                       x * axes[ACROSS].stride * strides->axes[ACROSS];
    }
    for (int64_t position = 0; position < args->depth / args->channels; position++) {
        int64_t at = 0;

        for (int64_t i = ACROSS, rest = position; i >= DEEP; rest /= axes[i--].kernel)
            at += rest % axes[i].kernel * axes[i].dilation * strides->axes[i];
        for (int64_t channel = 0; channel < args->channels; channel++)
            *tap++ = at + channel * strides->channel;
    }
    return FRL_OK;
}

/* Threads share rows where they can, as they do in the layers around. */
static void schedule(const struct step_request *request, struct shallow_args *args)
{
    const int64_t height = args->axes[DOWN].output;
    const int64_t layers = request->call->outputs[0].shape.dims[0] * args->axes[DEEP].output;
    const int64_t sharers = ceil_div(request->threads, layers * args->groups);

    args->parts = min64(round_up(ceil_div(height, args->block_rows), sharers), height);
    args->units = layers * args->parts * args->tiles * args->groups;
    args->tasks =
        cpu_task_count(request->threads, args->units, request->node->op->flops(request->call));
}

frl_status cpu_plan_shallow_conv(struct step_request *request, const struct window *window)
{
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const int64_t groups = ((const struct conv_params *)request->node->params)->groups;
    struct shallow_args args = {shallow_kernels_of(request->backend),
                                kernels_of(request->backend),
                                ((const struct conv_weights *)request->state)->packed,
                                .activation = activation_split(fused_activation(request->node)),
                                .groups = groups,
                                .channels = weights->dims[1],
                                .filters = weights->dims[0] / groups,
                                .depth = shape_span(weights, 1, weights->rank)};
    bool is_staged = false;

    for (int i = 0; i < VOLUME_AXES; i++) {
        const struct window_axis *axis = &args.axes[i];

        args.axes[i] = window_axis_of(window, VOLUME_AXES, i);
        is_staged |= axis->pad_before > 0 || reach_of(axis, axis->output) > axis->input;
    }
    if (args.depth > MOST_DEPTH || args.depth * args.filters > MOST_WEIGHTS ||
        args.axes[DOWN].output * args.axes[ACROSS].output < FEWEST_PIXELS ||
        shape_count(&request->call->inputs[FUSED_INPUT].shape) == 0 ||
        !cut_into_blocks(&args, is_staged))
        return FRL_OK;
    args.panel_columns = tile_for(args.common, args.filters).columns;
    request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    FRL_TRY(use_image(request, &args));
    FRL_TRY(use_addends(request, &args.addends));
    if (is_staged)
        lay_out_staging(&args);
    FRL_TRY(make_tables(request->region, &args));
    schedule(request, &args);
    request->scratch_bytes = (size_t)(request->threads * args.staging_floats) * sizeof(float);
    request->bands = (struct step_bands){run_band, band_needs,
                                         INPUT_BIT(FUSED_INPUT) | INPUT_BIT(FUSED_RESIDUAL),
                                         (size_t)shape_count(weights) * sizeof(float)};
    return step_accept(request, "conv_shallow", run_shallow, &args, sizeof args);
}
