/* Winograd's F(4, r) along one axis, for kernels of any length, dilation and rank. It takes half of
 * the multiplications, or fewer.
 *
 * A tile is four outputs, a dilation apart. A long kernel is cut into chunks that begin four taps
 * apart, so chunk c of one tile reads the same transformed inputs as chunk 0 of the c-th after it.
 * Each point of the transform is then an ordinary convolution over tiles, whose kernel has the
 * chunks along this axis and the taps along the others. The points are its groups. */
#include <math.h>

#include "backend/cpu/conv/conv.h"
#include "backend/cpu/conv/winograd/mix.h"

enum {
    TILE = 4,
    /* The tiles whose products a thread holds at a time. */
    BLOCK_ROWS = 96
};

/* How one axis is cut. */
struct line {
    int axis, points;
    int64_t chunks, tiles;
    struct window window; /* of the convolution over tiles */
    int64_t pixels, rows; /* of its input and its output */
};

struct line_args {
    struct window_rows rows;
    const struct mix_kernels *kernels;
    struct line line;
    struct window_axis along;
    int64_t inner_inputs, inner_outputs; /* the pixels from one place on the axis to the next */
    struct mix_matrix spread, gather;
    const float *weights, *zeros;
    struct addends addends;
    struct split_activation activation;
    int64_t input_tasks, output_tasks;
    int64_t blocks;       /* 0 if the threads share one block of all the rows */
    size_t table_bytes;   /* of the scratch memory; the transformed input follows */
    int64_t block_floats; /* and then the products */
};

static struct line line_along(const struct window *window, int64_t images, int axis)
{
    const struct window_axis *along = &window->axes[axis];
    const int64_t chunks = ceil_div(along->kernel - 1, TILE);
    const int64_t last_taps = along->kernel - TILE * (chunks - 1);
    struct line line = {.axis = axis,
                        .points = TILE - 1 + (int)(chunks > 1 ? max64(last_taps, TILE) : last_taps),
                        .chunks = chunks,
                        .tiles = ceil_div(along->output, TILE * along->dilation) * along->dilation,
                        .window = *window,
                        .pixels = images,
                        .rows = images};

    line.window.axes[axis] =
        (struct window_axis){.input = line.tiles + (chunks - 1) * along->dilation,
                             .output = line.tiles,
                             .kernel = chunks,
                             .stride = 1,
                             .dilation = along->dilation};
    for (int i = 0; i < window->rank; i++) {
        line.pixels *= line.window.axes[i].input;
        line.rows *= line.window.axes[i].output;
    }
    return line;
}

static int64_t taps_between(const struct window *window, int first, int end)
{
    int64_t taps = 1;

    for (int i = first; i < end; i++)
        taps *= window->axes[i].kernel;
    return taps;
}

static double choose_line(const struct step_request *request, const struct window *window,
                          struct line *out)
{
    /* Measured: a value's transform, with its way through the outer cache. */
    const double per_transform = 16;
    const int64_t *input = request->call->inputs[FUSED_INPUT].shape.dims;
    const int64_t filters = request->call->outputs[0].shape.dims[1];
    double least = INFINITY;

    for (int axis = 0; axis < window->rank; axis++) {
        if (window->axes[axis].kernel < 3 || window->axes[axis].stride != 1)
            continue;
        const struct line line = line_along(window, input[0], axis);
        const int64_t taps = taps_between(&line.window, 0, window->rank);
        /* A tap costs as much again as this many channels. */
        const int64_t depth = taps * (input[1] + 2);
        const double cost =
            line.points * (product_cost(request->backend, line.rows, depth, filters) +
                           per_transform * ((double)line.pixels * (double)input[1] +
                                            (double)line.rows * (double)filters));

        if (cost <= least) {
            least = cost;
            *out = line;
        }
    }
    return least;
}

double winograd_line_cost(const struct step_request *request, const struct window *window)
{
    return choose_line(request, window, &(struct line){0});
}

/* Toom and Cook's three matrices. The last point is infinity, and the others are those that round
 * least. Point p's input is the polynomial whose roots are the other finite points. */
static void make_matrices(int points, struct line_args *args, struct mix_matrix *weigh)
{
    static const double choices[][MOST_MIXED - 1] = {{0, 0.625, -0.625, 1.5, -1.5},
                                                     {0.25, -0.25, 0.875, -0.875, 1.75, -1.75},
                                                     {0, 0.5, -0.5, 1, -1, 2, -2}};
    const double *places = choices[points - FEWEST_MIXED];
    const int finite = points - 1, taps = points - (TILE - 1);

    for (int p = 0; p < points; p++) {
        double polynomial[MOST_MIXED] = {1}, value = 1, power = 1;

        for (int q = 0; q < finite; q++) {
            for (int j = finite; q != p && j >= 0; j--)
                polynomial[j] = (j > 0 ? polynomial[j - 1] : 0) - places[q] * polynomial[j];
            value *= p == q || p == finite ? 1 : places[p] - places[q];
        }
        for (int j = 0; j < points; j++) {
            args->spread.factors[p][j] = (float)polynomial[j];
            if (j < taps)
                weigh->factors[p][j] = (float)(p < finite ? power / value : j + 1 == taps);
            if (j < TILE)
                args->gather.factors[j][p] = (float)(p < finite ? power : j + 1 == TILE);
            power *= p < finite ? places[p] : 1;
        }
    }
}

/* A pixel of the convolution over tiles, as a place in the real one. */
struct place {
    int64_t outer, position, inner;
};

static struct place place_of(int64_t pixel, int64_t tiles, int64_t inner, int64_t dilation)
{
    const int64_t line = floor_div(pixel, inner), outer = floor_div(line, tiles);
    const int64_t tile = line - outer * tiles, run = floor_div(tile, dilation);

    return (struct place){outer, tile + run * (TILE - 1) * dilation, pixel - line * inner};
}

static float *transformed_of(const struct step_call *call)
{
    return (float *)((char *)call->scratch + ((const struct line_args *)call->args)->table_bytes);
}

static float *products_of(const struct step_call *call, int worker)
{
    const struct line_args *args = call->args;

    return transformed_of(call) + args->line.points * args->rows.group_words +
           worker * args->block_floats;
}

static void input_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct line_args *args = call->args;
    const struct window_axis *along = &args->along;
    const int64_t channels = args->rows.pixel_words, inner = args->inner_inputs;
    const int64_t end = share_start(args->line.pixels, args->input_tasks, task + 1);
    struct mix mix = {&args->spread, .input_count = args->line.points,
                      .output_count = args->line.points, .output_stride = args->rows.group_words,
                      .length = channels};

    for (int64_t pixel = share_start(args->line.pixels, args->input_tasks, task); pixel < end;
         pixel++) {
        const struct place place =
            place_of(pixel, args->line.window.axes[args->line.axis].input, inner, along->dilation);

        for (int j = 0; j < mix.input_count; j++) {
            const int64_t x = place.position + j * along->dilation - along->pad_before;

            mix.inputs[j] =
                x < 0 || x >= along->input
                    ? args->zeros
                    : (const float *)call->inputs[FUSED_INPUT] +
                          ((place.outer * along->input + x) * inner + place.inner) * channels;
        }
        mix.output = transformed_of(call) + pixel * channels;
        args->kernels->mix(&mix);
    }
}

static void transform_outputs(const struct step_call *call, const float *products, int64_t first,
                              int64_t end)
{
    const struct line_args *args = call->args;
    const struct gemm_plan *plan = &args->rows.plan;
    const struct window_axis *along = &args->along;
    const int64_t filters = plan->columns, inner = args->inner_outputs;
    struct epilogue epilogue = {args->addends.bias ? call->inputs[FUSED_BIAS] : NULL, NULL,
                                args->activation.low, args->activation.high};
    struct mix mix = {&args->gather, .input_count = args->line.points,
                      .output_stride = along->dilation * inner * filters, .length = filters,
                      .epilogue = &epilogue};

    for (int64_t row = first; row < end; row++, products += plan->output_stride) {
        const struct place place = place_of(row, args->line.tiles, inner, along->dilation);
        const int64_t at =
            ((place.outer * along->output + place.position) * inner + place.inner) * filters;

        if (place.position >= along->output)
            continue;
        for (int j = 0; j < mix.input_count; j++)
            mix.inputs[j] = products + j * filters;
        mix.output_count =
            (int)min64(TILE, ceil_div(along->output - place.position, along->dilation));
        mix.output = (float *)call->outputs[0] + at;
        if (args->addends.residual)
            epilogue.residual = (const float *)call->inputs[FUSED_RESIDUAL] + at;
        args->kernels->mix(&mix);
        gemm_activate(plan->kernels, args->activation.rest, mix.output, mix.output_count, filters,
                      mix.output_stride);
    }
}

static struct gemm_job job_of(const struct step_call *call, float *output)
{
    const struct line_args *args = call->args;
    struct gemm_job job = {&args->rows.plan, transformed_of(call), args->zeros,
                           .packed = args->weights, .output = output};

    window_rows_bind(&job, call->scratch);
    return job;
}

static void block_task(const void *context, int64_t block, int worker)
{
    const struct step_call *call = context;
    const struct line_args *args = call->args;
    const int64_t first = share_start(args->line.rows, args->blocks, block),
                  end = share_start(args->line.rows, args->blocks, block + 1);
    float *products = products_of(call, worker);
    /* Where the products of all the rows would begin. */
    const struct gemm_job job =
        job_of(call, (float *)((uintptr_t)products -
                               (uintptr_t)(first * args->rows.plan.output_stride) * sizeof(float)));

    gemm_run_rows(&job, first, end, worker);
    transform_outputs(call, products, first, end);
}

static void output_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct line_args *args = call->args;
    const int64_t first = share_start(args->line.rows, args->output_tasks, task);

    transform_outputs(call, products_of(call, 0) + first * args->rows.plan.output_stride, first,
                      share_start(args->line.rows, args->output_tasks, task + 1));
}

static frl_status run_line(const struct step_call *call)
{
    const struct line_args *args = call->args;
    const struct gemm_job job = job_of(call, products_of(call, 0));

    pool_for(call->pool, args->input_tasks, input_task, call);
    if (args->blocks > 0) {
        pool_for(call->pool, args->blocks, block_task, call);
        return FRL_OK;
    }
    gemm_run(&job, call->pool);
    pool_for(call->pool, args->output_tasks, output_task, call);
    return FRL_OK;
}

/* One panel, whose taps are `length` floats each. A tap that the chunk lacks has no factor. */
static void transform_panel(const struct line_args *args, const struct mix_matrix *weigh,
                            const float *taps, int64_t length, struct mix mix)
{
    const struct line *line = &args->line;
    const int64_t inner = taps_between(&line->window, line->axis + 1, line->window.rank);
    const int64_t kernel = args->along.kernel;
    struct mix_matrix matrix;

    mix.matrix = &matrix;
    for (int64_t tap = 0; tap < args->rows.plan.taps; tap++, mix.output += length) {
        const int64_t outer = tap / inner / line->chunks, chunk = tap / inner % line->chunks;
        const int64_t count = chunk + 1 < line->chunks ? TILE : kernel - chunk * TILE;

        for (int j = 0; j < FEWEST_MIXED; j++) {
            const int64_t own = chunk * TILE + min64(j, count - 1);

            mix.inputs[j] = taps + ((outer * kernel + own) * inner + tap % inner) * length;
            for (int p = 0; p < line->points; p++)
                matrix.factors[p][j] = j < count ? weigh->factors[p][j] : 0;
        }
        args->kernels->mix(&mix);
    }
}

static frl_status derive_weights(const float *packed, struct derived_weight *place,
                                 const struct mix_matrix *weigh, const struct line_args *args)
{
    const struct gemm_plan *plan = &args->rows.plan;
    const int64_t width = tile_for(plan->kernels, plan->columns).columns;
    const int64_t own_taps = plan->taps / args->line.chunks * args->along.kernel;
    const int64_t floats = packed_floats(plan->kernels, plan->taps * plan->depth, plan->columns);
    struct tensor *tensor = NULL;

    FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {plan->groups, floats}}, &tensor));
    for (int64_t first = 0; first < plan->columns; first += width) {
        const int64_t length =
            packed_floats(plan->kernels, plan->depth, min64(width, plan->columns - first));
        float *output = (float *)tensor->view.data + first * plan->taps * plan->depth;

        transform_panel(args, weigh, packed + first * own_taps * plan->depth, length,
                        (struct mix){.input_count = FEWEST_MIXED,
                                     .output_count = args->line.points,
                                     .output = output,
                                     .output_stride = floats,
                                     .length = length});
    }
    derived_weight_fill(place, tensor);
    return FRL_OK;
}

/* Returns the scratch bytes. */
static size_t schedule(struct line_args *args, int threads)
{
    const double work_per_value = 20;
    const struct line *line = &args->line;
    const struct gemm_plan *plan = &args->rows.plan;

    args->table_bytes = window_rows_schedule(&args->rows, &line->window, threads);
    args->input_tasks = cpu_task_count(
        threads, line->pixels, work_per_value * line->points * (double)args->rows.group_words);
    args->output_tasks = cpu_task_count(
        threads, line->rows, work_per_value * (double)line->rows * (double)plan->output_stride);
    if (line->rows >= (int64_t)threads * BLOCK_ROWS)
        args->blocks = line->rows / ((int64_t)threads * BLOCK_ROWS) * threads;
    args->block_floats = ceil_div(line->rows, max64(args->blocks, 1)) * plan->output_stride;
    return args->table_bytes +
           sizeof(float) * (size_t)(line->points * args->rows.group_words +
                                    (args->blocks ? threads : 1) * args->block_floats);
}

/* An odd number of cache lines, so that what lies this far apart falls into different sets. */
static int64_t odd_lines(int64_t floats)
{
    return round_up(floats, 2 * LINE_FLOATS) + LINE_FLOATS;
}

frl_status cpu_plan_winograd_line(struct step_request *request, const struct window *window)
{
    const struct conv_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    const int64_t channels = input->dims[1], filters = output->dims[1];
    struct line_args args = {.kernels = mix_kernels_of(request->backend),
                             .activation = activation_split(fused_activation(request->node))};
    struct gemm_plan *plan = &args.rows.plan;
    const struct line *line = &args.line;
    struct mix_matrix weigh = {0};

    choose_line(request, window, &args.line);
    struct derived_weight *const *places = state->derived + DERIVED_LINES + line->axis;

    args.along = window->axes[line->axis];
    args.inner_inputs = shape_span(input, 3 + line->axis, input->rank);
    args.inner_outputs = shape_span(output, 3 + line->axis, output->rank);
    args.rows = (struct window_rows){
        gemm_plain(kernels_of(request->backend), line->rows, channels, filters), channels,
        odd_lines(line->pixels * channels)};
    plan->groups = line->points;
    plan->output_stride = odd_lines(line->points * filters);
    window_rows_size(&args.rows, &line->window);
    if (!can_derive(*places,
                    line->points * packed_floats(plan->kernels, plan->taps * channels, filters)))
        return FRL_OK;
    make_matrices(line->points, &args, &weigh);
    if (!(*places)->tensor)
        FRL_TRY(derive_weights(state->packed, *places, &weigh, &args));
    args.weights = (*places)->tensor->view.data;
    FRL_TRY(gemm_try_crossing(request->backend, args.weights, places[MOST_AXES], plan));
    request->scratch_bytes = schedule(&args, request->threads);
    FRL_TRY(REGION_NEW(request->region, args.zeros, channels));
    FRL_TRY(step_use_as(request, FUSED_INPUT, layout_channels_last(input)));
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(use_addends(request, &args.addends));
    return step_accept(request, "winograd_line", run_line, &args, sizeof args);
}
