/* Transposed convolution in one and two dimensions, channels-last. One product gives what each
 * input pixel adds to each of its taps, and then each output row gathers its share. Where windows
 * do not overlap, as in plain upsampling, both go an input row at a time and stay in cache. */
#include "ops/nn/conv_transpose.h"

#include "backend/cpu/conv/plans.h"
#include "backend/cpu/product/gemm.h"
#include "backend/cpu/product/weighted.h"

/* The axes are those of the convolution that this one undoes: their `input` is the result's size.
 */
struct transposed_args {
    struct gemm_plan plan;
    const float *packed;
    bool has_bias;
    struct window_axis down, across;
    int64_t filters, output_rows, tasks;
    size_t table_bytes;
    int64_t thread_floats; /* the shares of one input row; 0 unless it goes by rows */
};

/* As [channel][tap][filter]. */
static frl_status pack_transposed(const struct backend *backend, const struct weight_form *form,
                                  const struct view *weight, struct tensor **out)
{
    FRL_AUTO(tensor) *reordered = NULL;
    const struct shape *shape = &weight->shape;
    struct layout filters_last = layout_channels_last(shape);
    struct walk walk = walk_of_copy(shape, &filters_last, NULL);

    FRL_TRY(tensor_create(FRL_FLOAT32,
                          &(struct shape){2, {shape->dims[0], shape_span(shape, 1, shape->rank)}},
                          &reordered));
    walk_copy(&walk, sizeof(float), reordered->view.data, weight->data, NULL);
    return cpu_pack_matrix(backend, form, &reordered->view, out);
}

/* Adds one row of taps of one input row. */
static void add_taps(const struct transposed_args *args, const float *restrict shares,
                     float *restrict row)
{
    const struct window_axis *across = &args->across;
    const int64_t filters = args->filters;

    for (int64_t x = 0, origin = -across->pad_before; x < across->output;
         x++, origin += across->stride) {
        for (int64_t tap = 0, at = origin; tap < across->kernel; tap++, at += across->dilation) {
            const float *share = shares + x * args->plan.columns + tap * filters;

            for (int64_t filter = 0; at >= 0 && at < across->input && filter < filters; filter++)
                row[at * filters + filter] += share[filter];
        }
    }
}

static void gather_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct transposed_args *args = call->args;
    const struct window_axis *down = &args->down;
    const float *bias = args->has_bias ? call->inputs[FUSED_BIAS] : NULL;
    const float *shares = (const float *)((const char *)call->scratch + args->table_bytes);
    int64_t end = share_start(args->output_rows, args->tasks, task + 1);

    for (int64_t index = share_start(args->output_rows, args->tasks, task); index < end; index++) {
        float *row = (float *)call->outputs[0] + index * args->across.input * args->filters;

        for (int64_t x = 0; x < args->across.input; x++) {
            for (int64_t filter = 0; filter < args->filters; filter++)
                row[x * args->filters + filter] = bias ? bias[filter] : 0;
        }
        for (int64_t tap = 0; tap < down->kernel; tap++) {
            int64_t reach = index % down->input + down->pad_before - tap * down->dilation;
            int64_t source = index / down->input * down->output + reach / down->stride;

            if (reach >= 0 && reach % down->stride == 0 && reach / down->stride < down->output)
                add_taps(args,
                         shares + source * args->across.output * args->plan.columns +
                             tap * args->across.kernel * args->filters,
                         row);
        }
    }
}

/* Deals one row of taps of one input row, when each output pixel has exactly one. */
static void deal_taps(const struct transposed_args *args, const float *restrict shares,
                      const float *restrict bias, float *restrict row)
{
    const int64_t filters = args->filters, taps = args->across.kernel, columns = args->plan.columns;

    for (int64_t tap = 0; tap < taps; tap++, shares += filters, row += filters) {
        for (int64_t x = 0; filters == 1 && x < args->across.output; x++)
            row[x * taps] = shares[x * columns] + (bias ? *bias : 0);
        for (int64_t x = 0; filters > 1 && x < args->across.output; x++) {
            for (int64_t filter = 0; filter < filters; filter++)
                row[x * taps * filters + filter] =
                    shares[x * columns + filter] + (bias ? bias[filter] : 0);
        }
    }
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    const int64_t stride = ((const struct transposed_args *)args)->down.stride;

    return (struct row_range){floor_div(rows.first, stride), ceil_div(rows.end, stride)};
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct transposed_args *args = call->args;
    const struct window_axis *down = &args->down;
    const struct row_range sources = band_needs(args, rows);
    const int64_t width = args->across.output, depth = args->plan.depth,
                  columns = args->plan.columns;
    float *shares = (float *)call->scratch + worker * args->thread_floats;

    for (int64_t source = sources.first, y = rows.first; source < sources.end; source++) {
        gemm_small(args->plan.kernels,
                   &(struct small_product){(const float *)call->inputs[FUSED_INPUT] +
                                               (image * down->output + source) * width * depth,
                                           depth, args->packed, shares, columns, width, depth,
                                           columns});
        for (; y < min64(rows.end, (source + 1) * down->stride); y++)
            deal_taps(args,
                      shares + (y - source * down->stride) * args->across.kernel * args->filters,
                      args->has_bias ? call->inputs[FUSED_BIAS] : NULL,
                      (float *)call->outputs[0] +
                          (image * down->input + y) * args->across.input * args->filters);
    }
}

static void row_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct window_axis *down = &((const struct transposed_args *)call->args)->down;
    const int64_t first = task % down->output * down->stride;

    run_band(call, task / down->output, (struct row_range){first, first + down->stride}, worker);
}

static frl_status run_by_rows(const struct step_call *call)
{
    const struct transposed_args *args = call->args;

    pool_for(call->pool, args->output_rows / args->down.stride, row_task, call);
    return FRL_OK;
}

static bool is_tiled(const struct window_axis *axis)
{
    return axis->kernel == axis->stride && axis->dilation == 1 && axis->pad_before == 0 &&
           axis->input == axis->output * axis->stride;
}

static frl_status run_transposed(const struct step_call *call)
{
    const struct transposed_args *args = call->args;
    struct gemm_job job = {.plan = &args->plan,
                           .input = call->inputs[FUSED_INPUT],
                           .packed = args->packed,
                           .output = (float *)((char *)call->scratch + args->table_bytes),
                           .tables = call->scratch};

    if (args->plan.rows > 0)
        gemm_run(&job, call->pool);
    pool_for(call->pool, args->tasks, gather_task, call);
    return FRL_OK;
}

static frl_status plan_transposed(struct step_request *request)
{
    const double work_per_share = 8;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    struct transposed_args args = {
        .plan = gemm_plain(kernels_of(request->backend), shape_count(input) / input->dims[1],
                           input->dims[1], shape_span(weights, 1, weights->rank)),
        .packed = request->state,
        .has_bias = op_has_input(request->call, FUSED_BIAS),
        .filters = weights->dims[1],
    };
    struct shape shares = {2, {args.plan.rows, args.plan.columns}};
    struct window window;

    FRL_TRY(shape_check(&shares));
    FRL_TRY(conv_transpose_window(request->node->params, input, weights->dims + 2, &window));
    args.down = window_axis_of(&window, 2, 0);
    args.across = window_axis_of(&window, 2, 1);
    args.output_rows = input->dims[0] * args.down.input;
    args.tasks = cpu_task_count(request->threads, args.output_rows,
                                work_per_share * (double)shape_count(&shares));
    args.table_bytes = args.plan.rows > 0 ? gemm_schedule(&args.plan, request->threads) : 0;
    request->scratch_bytes =
        args.table_bytes + (size_t)max64(shape_count(&shares), 1) * sizeof(float);
    request->outputs[0].layout = layout_channels_last(&request->call->outputs[0].shape);
    FRL_TRY(step_use_as(request, FUSED_INPUT, layout_channels_last(input)));
    FRL_TRY(step_use_row_major(request, FUSED_BIAS));
    const size_t weight_bytes = (size_t)shape_count(weights) * sizeof(float), cached = 192 << 10;

    if (window.rank != 2 || !is_tiled(&args.down) || !is_tiled(&args.across) ||
        weight_bytes > cached)
        return step_accept(request, "conv_transpose", run_transposed, &args, sizeof args);
    args.thread_floats = round_up(args.across.output * args.plan.columns, LINE_FLOATS);
    request->scratch_bytes = (size_t)(request->threads * args.thread_floats) * sizeof(float);
    request->bands = (struct step_bands){run_band, band_needs, INPUT_BIT(FUSED_INPUT),
                                         weight_bytes + (size_t)args.thread_floats * sizeof(float)};
    return step_accept(request, "conv_transpose_rows", run_by_rows, &args, sizeof args);
}

frl_status cpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out)
{
    const struct constant *weights = float32_weights(node);

    if (!weights || weights->view.shape.rank < 3 || weights->view.shape.rank > 4 ||
        ((const struct conv_transpose_params *)node->params)->conv.groups != 1)
        return FRL_OK;
    return claim_packed(lowering, node, &(struct weight_form){.pack = pack_transposed},
                        plan_transposed, out);
}
