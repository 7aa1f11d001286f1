/* Convolutions with small groups, plain or transposed, of up to three axes: their tiles and tasks.
 */
#include <string.h>

#include "backend/cpu/conv/descent.h"
#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/run_time_weights.h"

enum {
    /* Where the input is read in place, wide chunks save calls and stream better, until their
     * weights are as many as these. */
    CHUNK_WEIGHTS = 16 << 10,
    FEWEST_CHUNK_FILTERS = 64,
    WIDEST_TILE = 56,
    RING_BYTES = 24 << 10,
    TALLEST_PART = 32,
    /* Beyond this, pixels a dilation apart are too few for a strip, and share too few cache sets.
     */
    LONGEST_PERIOD = 4,
    /* A line of the ring has the pixels that a stride skips too. */
    LONGEST_STRIDE = 64
};

struct depthwise_args {
    struct descent_plan plan;
    struct phased_axis axes[VOLUME_AXES];
    struct step_weights weights;
    struct addends addends;
    bool is_spaced;
    int64_t image_stride;
    /* For one step along each axis, in floats. */
    int64_t input_strides[VOLUME_AXES], output_strides[VOLUME_AXES], tap_strides[VOLUME_AXES];
    /* A unit is a chunk of the filters of a tile of a part of a layer's rows. */
    int64_t parts, tiles, tile_columns, chunks, chunk, units, tasks;
};

/* ---- Weights ---- */

static struct grouping grouping_of(const struct weight_form *form, const struct shape *weights)
{
    return weights_grouping(weights, form->details[0], form->details[1]);
}

/* See struct depthwise_row. */
static int64_t rotations_of(const struct cpu_kernels *kernels, const struct grouping *g)
{
    return g->depth == g->filters && kernels->lanes % g->depth == 0 ? g->depth : 1;
}

static int64_t packed_size(const struct cpu_kernels *kernels, const struct weight_form *form,
                           const struct shape *weights)
{
    const struct grouping g = grouping_of(form, weights);

    return round_up(g.groups * g.filters, kernels->lanes) * g.taps * g.depth;
}

/* As [vector][tap][channel of the group, or rotation][lane]. */
static void pack_vectors(const struct cpu_kernels *kernels, const struct weight_form *form,
                         const struct view *weights, float *packed, float *workspace)
{
    const struct grouping g = grouping_of(form, &weights->shape);
    const int64_t lanes = kernels->lanes;
    const bool has_rotations = rotations_of(kernels, &g) > 1;
    const int64_t filters = g.groups * g.filters;
    /* See descent_is_plain. */
    const int64_t overlap = (has_rotations || g.depth * g.filters == 1) && filters > lanes
                                ? round_up(filters, lanes) - filters
                                : 0;

    memset(packed, 0, (size_t)packed_size(kernels, form, &weights->shape) * sizeof *packed);
    for (int64_t slot = 0; slot < filters + overlap; slot++) {
        const int64_t filter = slot < (filters & -lanes) ? slot : slot - overlap;
        const int64_t rank = filter % g.filters;
        const float *source = (const float *)weights->data + filter / g.filters * g.group_stride +
                              rank * g.filter_stride;
        float *vector = packed + slot / lanes * lanes * g.taps * g.depth;

        for (int64_t i = 0; i < g.depth; i++) {
            /* By rotations, the filter's sum comes to the lane of the channel. */
            const int64_t place =
                has_rotations ? (rank - i + g.depth) % g.depth * lanes + slot % lanes - rank + i
                              : i * lanes + slot % lanes;

            for (int64_t tap = 0; tap < g.taps; tap++)
                vector[tap * g.depth * lanes + place] = source[i * g.depth_stride + tap];
        }
    }
}

static const struct packer packer = {packed_size, pack_vectors};

static frl_status pack_constant(const struct backend *backend, const struct weight_form *form,
                                const struct view *weights, struct tensor **out)
{
    return packer_make(&packer, backend, form, weights, out);
}

static struct weight_form form_of(const struct node *node)
{
    return (struct weight_form){
        pack_constant,
        {((const struct conv_params *)node->params)->groups, node_is_transposed(node)}};
}

/* ---- Running ---- */

/* Narrows a descent to the outputs from `first` on, before `end`, that share a dense axis. */
static struct descent along(const struct depthwise_args *args, struct descent descent, int index,
                            int64_t first, int64_t end)
{
    const struct phased_axis *axis = &args->axes[index];
    const int64_t j = floor_div(first, axis->step);
    const struct phase *phase = &axis->phases[first - j * axis->step];
    const int64_t origin = phase->origin + j * axis->stride;

    descent.stretches[index] =
        (struct stretch){ceil_div(end - first, axis->step * args->plan.axes[index].period),
                         phase->taps,
                         {steps_to_reach(0, origin, axis->dilation),
                          steps_to_reach(axis->input, origin, axis->dilation)}};
    descent.input_at += origin * args->input_strides[index];
    descent.weights_at += phase->first_tap * args->tap_strides[index];
    descent.output_at += first * args->output_strides[index];
    return descent;
}

/* Makes the taps across spaced ones, and ends the descent where one enters or leaves the input. */
static void space_taps(const struct phased_axis *axis, int64_t x, struct descent *descent)
{
    struct stretch *across = &descent->stretches[ACROSS];
    const int64_t origin = axis->phases[x % axis->step].origin + x / axis->step * axis->stride;
    const int64_t first = min64(across->inside.first, across->taps),
                  end = min64(across->inside.end, across->taps);
    int64_t count = across->count;

    if (first > 0)
        count =
            min64(count, steps_to_reach(0, origin + (first - 1) * axis->dilation, axis->stride));
    if (end > 0)
        count = min64(
            count, steps_to_reach(axis->input, origin + (end - 1) * axis->dilation, axis->stride));
    descent->stretches[SPACED] = (struct stretch){1, across->taps, {first, end}};
    *across = (struct stretch){count, 1, {0, (count - 1) * axis->stride + 1}};
}

/* The outputs of `columns` that share a dense axis with the first. */
static void run_columns(const struct depthwise_args *args, const struct descent *rows,
                        struct row_range columns, struct row_range chunks)
{
    const int64_t step = args->axes[ACROSS].step * args->plan.axes[ACROSS].period;

    for (int64_t x = columns.first; x < columns.end;) {
        struct descent descent = along(args, *rows, ACROSS, x, columns.end);

        if (args->is_spaced)
            space_taps(&args->axes[ACROSS], x, &descent);
        for (int64_t chunk = chunks.first; chunk < chunks.end; chunk++) {
            descent.filters = (struct row_range){
                chunk * args->chunk, chunk + 1 < args->chunks ? (chunk + 1) * args->chunk
                                                              : args->output_strides[ACROSS]};
            descend(&args->plan, &descent);
        }
        x += descent.stretches[ACROSS].count * step;
    }
}

/* The end of the outputs in `range` that each begin a dense axis. */
static int64_t starts_end(const struct depthwise_args *args, int index, struct row_range range)
{
    return min64(range.end, range.first + args->axes[index].step * args->plan.axes[index].period);
}

/* Some rows of a layer, counted through all images. */
static void run_tile(const struct step_call *call, int64_t layer, struct row_range rows,
                     int64_t tile, struct row_range chunks, int worker)
{
    const struct depthwise_args *args = call->args;
    const int64_t layers = args->axes[DEEP].output, image = floor_div(layer, layers),
                  z = layer - image * layers;
    const struct row_range columns = {
        tile * args->tile_columns,
        min64((tile + 1) * args->tile_columns, args->axes[ACROSS].output)};
    struct descent whole = {.input = call->inputs[FUSED_INPUT],
                            .weights = step_weights_of(&args->weights, call),
                            .bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
                            .residual =
                                args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL,
                            .output = call->outputs[0],
                            .scratch = (float *)call->scratch + args->weights.scratch_floats +
                                       worker * args->plan.thread_floats,
                            .input_at = image * args->image_stride,
                            .output_at = image * layers * args->output_strides[DEEP],
                            .stretches[SPACED] = {1, 1, {0, 1}}};

    whole = along(args, whole, DEEP, z, z + 1);
    whole.stretches[DEEP].inside.end =
        min64(whole.stretches[DEEP].inside.end, whole.stretches[DEEP].taps);
    for (int64_t y = rows.first; y < starts_end(args, DOWN, rows); y++) {
        const struct descent descent = along(args, whole, DOWN, y, rows.end);

        for (int64_t x = columns.first; x < starts_end(args, ACROSS, columns); x++)
            run_columns(args, &descent, (struct row_range){x, columns.end}, chunks);
    }
}

static void depthwise_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct depthwise_args *args = call->args;
    const int64_t height = args->axes[DOWN].output;
    const int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task), count; unit < end;
         unit += count) {
        const int64_t chunk = unit % args->chunks, tile = unit / args->chunks,
                      part = tile / args->tiles % args->parts;
        const struct row_range rows = {share_start(height, args->parts, part),
                                       share_start(height, args->parts, part + 1)};

        count = min64(args->chunks - chunk, end - unit);
        run_tile(call, tile / args->tiles / args->parts, rows, tile % args->tiles,
                 (struct row_range){chunk, chunk + count}, worker);
    }
}

static frl_status run_depthwise(const struct step_call *call)
{
    const struct depthwise_args *args = call->args;

    step_weights_prepare(&args->weights, call);
    pool_for(call->pool, args->tasks, depthwise_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct depthwise_args *args = call->args;

    for (int64_t tile = 0; tile < args->tiles; tile++)
        run_tile(call, image, rows, tile, (struct row_range){0, args->chunks}, worker);
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return phased_needs(&((const struct depthwise_args *)args)->axes[DOWN], rows);
}

/* ---- Planning ---- */

static void describe_layer(const struct step_request *request, struct grouping grouping,
                           struct depthwise_args *args)
{
    struct descent_plan *plan = &args->plan;
    const int64_t rotations = rotations_of(kernels_of(request->backend), &grouping);
    int64_t output_stride = grouping.groups * grouping.filters;

    *plan = (struct descent_plan){.kernels = depthwise_kernels_of(request->backend),
                                  .common = kernels_of(request->backend),
                                  .groups = grouping.groups * rotations,
                                  .depth = grouping.depth / rotations,
                                  .filters = grouping.filters / rotations,
                                  .rotations = rotations,
                                  .activation = activation_split(conv_activation(request->node))};
    plan->vector_weights = grouping.depth * plan->common->lanes;
    for (int i = ACROSS; i >= DEEP; i--) {
        const struct phased_axis *axis = &args->axes[i];
        const int64_t common = greatest_divisor(axis->stride, axis->dilation),
                      period = axis->dilation / common;

        args->output_strides[i] = output_stride;
        args->tap_strides[i] = plan->vector_weights;
        plan->axes[i] = (struct dense_axis){
            .period = period,
            .advance = axis->stride / common,
            .input_stride = args->input_strides[i] * axis->dilation,
            .output_stride = output_stride * min64(axis->step * period, axis->output),
            .tap_stride = plan->vector_weights * axis->tap_step};
        output_stride *= axis->output;
        plan->vector_weights *= axis->kernel;
    }
    args->is_spaced = plan->axes[ACROSS].period > LONGEST_PERIOD;
    if (args->is_spaced) {
        plan->axes[SPACED] = plan->axes[ACROSS];
        plan->axes[ACROSS] =
            (struct dense_axis){1, args->axes[ACROSS].stride, args->input_strides[ACROSS],
                                args->output_strides[ACROSS] * args->axes[ACROSS].step};
    }
}

/* The last chunk takes in a remainder of less than a vector. */
static void cut_into_chunks(struct depthwise_args *args, int64_t sharers)
{
    const int64_t filters = args->output_strides[ACROSS], lanes = args->plan.common->lanes;
    const int64_t most = ceil_div(filters, FEWEST_CHUNK_FILTERS),
                  fewest = ceil_div(filters * args->plan.vector_weights, lanes * CHUNK_WEIGHTS);
    const int64_t count =
        descent_is_plain(&args->plan) ? min64(round_up(fewest, sharers), most) : most;

    args->chunk = round_up(ceil_div(filters, count), 2 * LINE_FLOATS);
    args->chunks = ceil_div(max64(filters - lanes + 1, 1), args->chunk);
}

/* The widest tile whose ring stays in L1, and is made of whole strips. */
static void cut_into_tiles(struct depthwise_args *args)
{
    const struct phased_axis *axes = args->axes;
    int64_t taps[DESCENT_AXES] = {axes[DEEP].most_taps, axes[DOWN].most_taps, 1, 1};
    const int64_t step = axes[ACROSS].step * args->plan.axes[ACROSS].period;
    const int64_t width = ceil_div(axes[ACROSS].output, step);
    const int64_t strip =
        width % WIDE_STRIP != 0 && width % NARROW_STRIP == 0 ? NARROW_STRIP : WIDE_STRIP;

    taps[args->is_spaced ? SPACED : ACROSS] = axes[ACROSS].most_taps;
    for (int64_t most = WIDEST_TILE;; most -= strip) {
        const int64_t pixels =
            min64(round_up(ceil_div(width, ceil_div(width, most)), strip), width);

        args->tile_columns = pixels * step;
        descent_reserve(&args->plan, taps, pixels, args->chunk + MOST_LANES);
        if (descent_is_plain(&args->plan) || most <= 2 * WIDE_STRIP ||
            args->plan.sums_at * (int64_t)sizeof(float) <= RING_BYTES)
            break;
    }
    args->tiles = ceil_div(axes[ACROSS].output, args->tile_columns);
}

/* Threads share rows where they can, as they do in the layers around. */
static void schedule(const struct step_request *request, struct depthwise_args *args)
{
    const int64_t fewest_rows = 7;
    const double work_per_product = 2;
    const struct phased_axis *down = &args->axes[DOWN];
    const int64_t layers = request->call->outputs[0].shape.dims[0] * args->axes[DEEP].output;
    const int64_t rows = ceil_div(down->output, down->step * args->plan.axes[DOWN].period);
    const int64_t sharers = ceil_div(request->threads, layers);

    args->parts =
        min64(round_up(ceil_div(rows, TALLEST_PART), sharers), max64(rows / fewest_rows, 1));
    cut_into_chunks(args, ceil_div(sharers, args->parts));
    cut_into_tiles(args);
    args->units = layers * args->parts * args->tiles * args->chunks;
    args->tasks = cpu_task_count(request->threads, args->units,
                                 work_per_product * request->node->op->flops(request->call));
}

static frl_status plan_depthwise(struct step_request *request)
{
    const struct weight_form form = form_of(request->node);
    const struct grouping grouping =
        grouping_of(&form, &request->call->inputs[FUSED_WEIGHTS].shape);
    struct depthwise_args args = {0};

    FRL_TRY(phased_window(request, args.axes));
    request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    FRL_TRY(use_pixels(request, &args.image_stride, args.input_strides));
    FRL_TRY(use_addends(request, &args.addends));
    FRL_TRY(step_weights_plan(request, &packer, &form, &args.weights));
    describe_layer(request, grouping, &args);
    schedule(request, &args);
    request->scratch_bytes += (size_t)(request->threads * args.plan.thread_floats) * sizeof(float);
    if (args.weights.packed)
        request->bands = (struct step_bands){run_band, band_needs,
                                             INPUT_BIT(FUSED_INPUT) | INPUT_BIT(FUSED_RESIDUAL)};
    return step_accept(request,
                       node_is_transposed(request->node) ? "conv_transpose_depthwise"
                       : grouping.depth == 1             ? "depthwise"
                                                         : "conv_small_groups",
                       run_depthwise, &args, sizeof args);
}

/* Larger groups fill the product tile's vectors. */
static bool has_small_groups(const struct backend *backend, const struct node *node,
                             const struct shape *weights)
{
    const struct weight_form form = form_of(node);
    const int lanes = kernels_of(backend)->lanes;
    const struct int_list strides = ((const struct conv_params *)node->params)->window.strides;

    if (!weights_have_groups(weights, form.details[0]) || form.details[0] == 1 ||
        (strides.count > 0 && strides.items[strides.count - 1] > LONGEST_STRIDE))
        return false;
    const struct grouping grouping = grouping_of(&form, weights);

    return grouping.depth == 1 || (grouping.depth <= lanes && grouping.filters <= lanes);
}

static frl_status plan_with_run_time_weights(struct step_request *request)
{
    return is_float32_call(request) && has_small_groups(request->backend, request->node,
                                                        &request->call->inputs[FUSED_WEIGHTS].shape)
               ? plan_depthwise(request)
               : FRL_OK;
}

frl_status cpu_lower_small_groups(struct lowering *lowering, const struct node *node,
                                  struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    const struct weight_form form = form_of(node);

    if (!node->inputs[FUSED_WEIGHTS]->constant)
        out->plan = plan_with_run_time_weights;
    if (!weights || !has_small_groups(lowering->backend, node, &weights->view.shape))
        return FRL_OK;
    return claim_packed(lowering, node, &form, plan_depthwise, out);
}
