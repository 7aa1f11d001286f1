/* 3 by 3 convolutions by Winograd's F(m, 3), which takes 2.25 (m = 2) or 4 (m = 4) times fewer
 * multiplications. A block of squares is transformed, multiplied position by position, and
 * transformed back, in one thread's cache. Where the threads outnumber the blocks, each of them
 * would fetch all the weights for a few squares; they then share each of the three phases. */
#include <math.h>
#include <string.h>

#include "backend/cpu/conv/conv.h"

enum {
    TAPS = 9,
    /* Weights up to this size stay in L2 beside a small block. Larger ones are streamed for each
     * block, which then needs more squares to pay for that. */
    CACHED_WEIGHT_BYTES = 640 << 10,
    FEW_SQUARES = 24,
    MANY_SQUARES = 48
};

struct winograd_args {
    const struct cpu_kernels *kernels;
    const float *weights; /* as [panel][position][channel][filter] */
    struct addends addends;
    struct split_activation activation;
    struct window_axis down, across;
    int m;
    int64_t channels, filters, panel_columns;
    int64_t pitch; /* of the input's pixels */
    int64_t squares, squares_down, squares_across;
    int64_t blocks, panels, panel_tasks;
    int64_t phase_tasks; /* 0 unless the phases are shared */
    const float *zeros;
    /* Of the scratch memory, in floats: from one position to the next, and each block's. */
    int64_t input_stride, product_stride, block_floats;
};

static int64_t positions_of(int m)
{
    return (m + 2) * (m + 2);
}

struct corner {
    int64_t image, y, x;
};

static struct corner corner_of(const struct winograd_args *args, int64_t square)
{
    int64_t row = square / args->squares_across;

    return (struct corner){row / args->squares_down, row % args->squares_down * args->m,
                           square % args->squares_across * args->m};
}

static void transform_input(const struct step_call *call, int64_t index, float *output)
{
    const struct winograd_args *args = call->args;
    const struct corner corner = corner_of(args, index);
    const int64_t height = args->down.input, width = args->across.input;
    struct winograd_input square = {
        .m = args->m, .output = output, .stride = args->input_stride, .channels = args->channels};
    const float **pixel = square.pixels;

    for (int64_t i = 0, y = corner.y - args->down.pad_before; i < args->m + 2; i++, y++) {
        for (int64_t j = 0, x = corner.x - args->across.pad_before; j < args->m + 2; j++, x++) {
            *pixel++ = y < 0 || y >= height || x < 0 || x >= width
                           ? args->zeros
                           : (const float *)call->inputs[FUSED_INPUT] +
                                 ((corner.image * height + y) * width + x) * args->pitch;
        }
    }
    args->kernels->winograd_input(&square);
}

static void transform_output(const struct step_call *call, int64_t index, int64_t first_filter,
                             const float *products)
{
    const struct winograd_args *args = call->args;
    const struct corner corner = corner_of(args, index);
    const int64_t height = args->down.output, width = args->across.output;
    int64_t at =
        ((corner.image * height + corner.y) * width + corner.x) * args->filters + first_filter;
    struct winograd_output square = {
        .m = args->m,
        .rows = (int)min64(args->m, height - corner.y),
        .columns = (int)min64(args->m, width - corner.x),
        .products = products,
        .output = (float *)call->outputs[0] + at,
        .stride = args->product_stride,
        .channels = min64(args->panel_columns, args->filters - first_filter),
        .pixel_stride = args->filters,
        .row_stride = width * args->filters,
        .epilogue = {.low = args->activation.low, .high = args->activation.high},
    };

    if (args->addends.bias)
        square.epilogue.bias = (const float *)call->inputs[FUSED_BIAS] + first_filter;
    if (args->addends.residual)
        square.epilogue.residual = (const float *)call->inputs[FUSED_RESIDUAL] + at;
    args->kernels->winograd_output(&square);
}

/* Once all of a task's panels are written, so that the runs are long. */
static void activate(const struct step_call *call, int64_t index, int64_t first_panel,
                     int64_t end_panel)
{
    const struct winograd_args *args = call->args;
    const struct corner corner = corner_of(args, index);
    const int64_t height = args->down.output, width = args->across.output;
    const int64_t first = first_panel * args->panel_columns,
                  end = min64(end_panel * args->panel_columns, args->filters);

    for (int64_t y = corner.y; y < min64(corner.y + args->m, height); y++) {
        gemm_activate(args->kernels, args->activation.rest,
                      (float *)call->outputs[0] +
                          ((corner.image * height + y) * width + corner.x) * args->filters + first,
                      min64(args->m, width - corner.x), end - first, args->filters);
    }
}

static const float *weights_at(const struct winograd_args *args, int64_t panel, int64_t position)
{
    const int64_t first = panel * args->panel_columns;

    return args->weights + first * positions_of(args->m) * args->channels +
           position * packed_floats(args->kernels, args->channels,
                                    min64(args->panel_columns, args->filters - first));
}

static void block_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct winograd_args *args = call->args;
    const int64_t positions = positions_of(args->m);
    int64_t first = share_start(args->squares, args->blocks, task / args->panel_tasks);
    int64_t count = share_start(args->squares, args->blocks, task / args->panel_tasks + 1) - first;
    int64_t first_panel = share_start(args->panels, args->panel_tasks, task % args->panel_tasks);
    int64_t end_panel = share_start(args->panels, args->panel_tasks, task % args->panel_tasks + 1);
    float *inputs = (float *)call->scratch + worker * args->block_floats;
    float *products = inputs + positions * args->input_stride;

    for (int64_t i = 0; i < count; i++)
        transform_input(call, first + i, inputs + i * args->channels);
    for (int64_t panel = first_panel; panel < end_panel; panel++) {
        int64_t first_filter = panel * args->panel_columns;
        struct small_product product = {
            .input_stride = args->channels,
            .next = weights_at(args, panel, 0),
            .output_stride = args->panel_columns,
            .rows = count,
            .depth = args->channels,
            .columns = min64(args->panel_columns, args->filters - first_filter),
        };

        for (int64_t position = 0; position < positions; position++) {
            product.input = inputs + position * args->input_stride;
            product.output = products + position * args->product_stride;
            product.packed = product.next;
            product.next += packed_floats(args->kernels, product.depth, product.columns);
            gemm_small(args->kernels, &product);
        }
        for (int64_t i = 0; i < count; i++)
            transform_output(call, first + i, first_filter, products + i * args->panel_columns);
    }
    for (int64_t i = 0; args->activation.rest.code != SCALAR_IDENTITY && i < count; i++)
        activate(call, first + i, first_panel, end_panel);
}

/* In the shared phases the scratch memory is one block of all the squares, whose products lie as
 * [position][panel][square][filter]. */
static float *products_at(const struct step_call *call, int64_t panel, int64_t square)
{
    const struct winograd_args *args = call->args;

    return (float *)call->scratch + positions_of(args->m) * args->input_stride +
           (panel * args->squares + square) * args->panel_columns;
}

static void input_phase(const void *context, int64_t square, int worker)
{
    const struct step_call *call = context;
    const struct winograd_args *args = call->args;

    transform_input(call, square, (float *)call->scratch + square * args->channels);
}

static void product_phase(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct winograd_args *args = call->args;
    const int64_t units = positions_of(args->m) * args->panels;
    const int64_t end = share_start(units, args->phase_tasks, task + 1);

    for (int64_t unit = share_start(units, args->phase_tasks, task); unit < end; unit++) {
        const int64_t position = unit / args->panels, panel = unit % args->panels;
        const struct small_product product = {
            .input = (const float *)call->scratch + position * args->input_stride,
            .input_stride = args->channels,
            .packed = weights_at(args, panel, position),
            .next = unit + 1 < end
                        ? weights_at(args, (unit + 1) % args->panels, (unit + 1) / args->panels)
                        : NULL,
            .output = products_at(call, panel, 0) + position * args->product_stride,
            .output_stride = args->panel_columns,
            .rows = args->squares,
            .depth = args->channels,
            .columns = min64(args->panel_columns, args->filters - panel * args->panel_columns),
        };

        gemm_small(args->kernels, &product);
    }
}

static void output_phase(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct winograd_args *args = call->args;
    const int64_t square = task / args->panels, panel = task % args->panels;

    transform_output(call, square, panel * args->panel_columns, products_at(call, panel, square));
    activate(call, square, panel, panel + 1);
}

static frl_status run_winograd(const struct step_call *call)
{
    const struct winograd_args *args = call->args;

    if (args->phase_tasks == 0) {
        pool_for(call->pool, args->blocks * args->panel_tasks, block_task, call);
        return FRL_OK;
    }
    pool_for(call->pool, args->squares, input_phase, call);
    pool_for(call->pool, args->phase_tasks, product_phase, call);
    pool_for(call->pool, args->squares * args->panels, output_phase, call);
    return FRL_OK;
}

/* What tap 0, 1 or 2 of a line of weights gives to a point: its power there, over the product of
 * that point's distances to the others. */
static float tap_factor(int m, int64_t point, int64_t tap)
{
    const double points[] = {0, m == 2 ? 1 : WINOGRAD_NEAR, m == 2 ? -1 : -WINOGRAD_NEAR,
                             WINOGRAD_FAR, -WINOGRAD_FAR};

    if (point == m + 1)
        return tap == 2 ? 1.0F : 0.0F;
    double factor = tap == 0 ? 1 : tap == 1 ? points[point] : points[point] * points[point];
    for (int other = 0; other <= m; other++)
        factor /= other == point ? 1 : points[point] - points[other];
    /* For m = 2 the kernel negates point 0's polynomial. */
    return (float)(m == 2 && point == 0 ? -factor : factor);
}

/* One panel, whose taps are `length` floats each: a multiple of 4. */
static void transform_weights(int m, const float *restrict taps, int64_t length,
                              float *restrict output)
{
    for (int64_t position = 0; position < positions_of(m); position++, output += length) {
        memset(output, 0, (size_t)length * sizeof *output);
        for (int64_t tap = 0; tap < TAPS; tap++) {
            float factor = tap_factor(m, position / (m + 2), tap / 3) *
                           tap_factor(m, position % (m + 2), tap % 3);

            for (int64_t i = 0; factor != 0 && i < length; i += 4) {
                for (int lane = 0; lane < 4; lane++)
                    output[i + lane] += factor * taps[tap * length + i + lane];
            }
        }
    }
}

static frl_status derive_weights(const struct conv_weights *weights, struct winograd_args *args)
{
    struct derived_weight *place = weights->derived[DERIVED_SQUARES + (args->m == 4)];
    const int64_t positions = positions_of(args->m);
    struct tensor *tensor = place->tensor;

    if (tensor) {
        args->weights = tensor->view.data;
        return FRL_OK;
    }
    FRL_TRY(tensor_create(
        FRL_FLOAT32,
        &(struct shape){2,
                        {positions, packed_floats(args->kernels, args->channels, args->filters)}},
        &tensor));
    for (int64_t first = 0; first < args->filters; first += args->panel_columns) {
        int64_t columns = min64(args->panel_columns, args->filters - first);

        transform_weights(args->m, (const float *)weights->packed + first * TAPS * args->channels,
                          packed_floats(args->kernels, args->channels, columns),
                          (float *)tensor->view.data + first * positions * args->channels);
    }
    args->weights = derived_weight_fill(place, tensor);
    return FRL_OK;
}

static double cost_of(const struct step_request *request, const struct window *window, int m)
{
    /* Measured: a value's transform, with its store and its load. */
    const double per_transform = 24;
    const int64_t *input = request->call->inputs[FUSED_INPUT].shape.dims;
    const int64_t filters = request->call->outputs[0].shape.dims[1];
    const int64_t squares =
        input[0] * ceil_div(window->axes[0].output, m) * ceil_div(window->axes[1].output, m);

    return (double)positions_of(m) *
           (product_cost(request->backend, squares, input[1], filters) +
            per_transform * (double)squares * (double)(input[1] + filters));
}

/* The larger weights must buy a clear gain. */
static int best_m(const struct step_request *request, const struct window *window)
{
    const double worthwhile = 0.8;

    return cost_of(request, window, 4) < worthwhile * cost_of(request, window, 2) ? 4 : 2;
}

/* By what one thread must fetch, in floats: a value that passes between cores counts twice. */
static bool should_share_phases(const struct winograd_args *args, int threads)
{
    const double per_transform = 1.5, per_exchange = 2, per_meeting = 4000;
    const double positions = (double)positions_of(args->m), squares = (double)args->squares;
    const double channels = (double)args->channels, filters = (double)args->filters;
    const double weights = positions * channels * filters;
    const double transforms = per_transform * positions * squares * channels;
    const double exchanges = per_exchange * positions * squares * (channels + filters);

    return (weights + transforms + exchanges) / threads + 2 * per_meeting <
           weights / (double)args->panel_tasks + transforms / (double)args->blocks;
}

/* Returns the scratch bytes. */
static size_t schedule(struct winograd_args *args, int64_t images, int threads)
{
    const int64_t positions = positions_of(args->m);
    const int64_t weight_bytes =
        positions * args->channels * args->filters * (int64_t)sizeof(float);
    int64_t block = weight_bytes <= CACHED_WEIGHT_BYTES ? FEW_SQUARES : MANY_SQUARES;

    args->squares_down = ceil_div(args->down.output, args->m);
    args->squares_across = ceil_div(args->across.output, args->m);
    args->squares = images * args->squares_down * args->squares_across;
    args->panel_columns = tile_for(args->kernels, args->filters).columns;
    args->panels = ceil_div(args->filters, args->panel_columns);
    args->blocks = max64((args->squares + block / 2) / block, 1);
    /* Threads that share a block each transform its input, so blocks are shared only if too few. */
    args->panel_tasks = min64(ceil_div(threads, args->blocks), args->panels);
    args->blocks =
        min64(round_up(args->blocks, ceil_div(threads, args->panel_tasks)), args->squares);
    if (args->blocks <= threads && should_share_phases(args, threads))
        args->phase_tasks = min64(threads, positions * args->panels);
    block = args->phase_tasks ? args->squares : ceil_div(args->squares, args->blocks);
    const int64_t columns = args->panel_columns * (args->phase_tasks ? args->panels : 1);

    /* An odd number of cache lines, so that the positions fall into different sets. */
    args->input_stride = round_up(block * args->channels, 2 * LINE_FLOATS) + LINE_FLOATS;
    args->product_stride = round_up(block * columns, 2 * LINE_FLOATS) + LINE_FLOATS;
    args->block_floats = positions * (args->input_stride + args->product_stride);
    return (size_t)((args->phase_tasks ? 1 : threads) * args->block_floats) * sizeof(float);
}

static bool is_plain_3(const struct window_axis *axis)
{
    return axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1;
}

double winograd_cost(const struct step_request *request, const struct window *window)
{
    return window->rank == 2 && is_plain_3(&window->axes[0]) && is_plain_3(&window->axes[1])
               ? cost_of(request, window, best_m(request, window))
               : INFINITY;
}

frl_status cpu_plan_winograd(struct step_request *request, const struct window *window)
{
    const struct conv_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    struct winograd_args args = {
        .kernels = kernels_of(request->backend),
        .activation = activation_split(fused_activation(request->node)),
        .down = window->axes[0],
        .across = window->axes[1],
        .channels = input->dims[1],
        .filters = output->dims[1],
        .m = best_m(request, window),
    };

    if (!can_derive(state->derived[DERIVED_SQUARES + (args.m == 4)],
                    positions_of(args.m) *
                        packed_floats(args.kernels, args.channels, args.filters)))
        return FRL_OK;
    request->scratch_bytes = schedule(&args, input->dims[0], request->threads);
    FRL_TRY(REGION_NEW(request->region, args.zeros, args.channels));
    FRL_TRY(derive_weights(state, &args));
    FRL_TRY(cpu_use_pixels(request, FUSED_INPUT, &args.pitch));
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(use_addends(request, &args.addends));
    return step_accept(request, args.m == 4 ? "winograd_4x4" : "winograd_2x2", run_winograd, &args,
                       sizeof args);
}
