/* Dense and grouped convolution, channels-last: a product whose rows are found tap by tap. */
#include "backend/cpu/conv/conv.h"
#include "backend/cpu/conv/plans.h"
#include "base/threads/load_pool.h"

/* The output rows whose input a band rounds to bfloat16 at a time. */
enum {
    NARROWED_ROWS = 8
};

struct conv_args {
    struct window_rows rows;
    const float *packed; /* NULL if the weights come at run time, and are packed behind the rows */
    struct addends addends;
    const float *zeros;
    size_t row_bytes; /* of the scratch memory; the input in bfloat16 follows */
    struct narrowing narrowing;
    size_t band_bytes; /* each thread's share of that, in bands */
};

static frl_status pack_conv(const struct backend *backend, const struct weight_form *form,
                            const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(float) *reordered = NULL;
    const struct cpu_kernels *kernels = kernels_of(backend);
    const int64_t groups = form->details[0];
    const bool narrows = form->details[1];
    struct shape shape = {3,
                          {weight->shape.dims[0], weight->shape.dims[1],
                           shape_span(&weight->shape, 2, weight->shape.rank)}};
    struct layout channels_last = layout_channels_last(&shape);
    struct walk walk = walk_of_copy(&shape, &channels_last, NULL);
    int64_t depth = shape.dims[1] * shape.dims[2] / (1 + narrows);
    int64_t filters = shape.dims[0] / groups;
    int64_t group_floats = packed_floats(kernels, depth, filters);

    FRL_TRY(MEMORY_NEW(reordered, shape_count(&shape)));
    FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {groups, group_floats}}, out));
    walk_copy(&walk, sizeof(float), reordered, weight->data, load_pool(view_bytes(weight)));
    if (narrows)
        FRL_TRY(narrow_weights(backend, &reordered, shape_count(&shape)));
    for (int64_t group = 0; group < groups; group++) {
        gemm_pack(kernels,
                  &(struct matrix){.data = reordered + group * filters * depth,
                                   .depth = depth,
                                   .columns = filters,
                                   .depth_stride = 1,
                                   .column_stride = depth},
                  (float *)(*out)->view.data + group * group_floats);
    }
    return FRL_OK;
}

static struct gemm_job job_of(const struct step_call *call)
{
    const struct conv_args *args = call->args;
    struct gemm_job job = {
        .plan = &args->rows.plan,
        .input = call->inputs[FUSED_INPUT],
        .zeros = args->zeros,
        .packed = args->packed,
        .bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
        .residual = args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL,
        .output = call->outputs[0],
    };

    window_rows_bind(&job, call->scratch);
    return job;
}

/* One panel of weights that come at run time, as [filter][tap][channel]. */
static void pack_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct conv_args *args = call->args;
    const struct gemm_plan *plan = &args->rows.plan;
    const int64_t group = task / plan->panels, first = task % plan->panels * plan->tile.columns;
    const int64_t depth = plan->taps * plan->depth;
    const float *weights = call->inputs[FUSED_WEIGHTS];

    plan->kernels->pack_panel(
        &(struct matrix){.data = weights + (group * plan->columns + first) * depth,
                         .depth = depth,
                         .columns = min64(plan->tile.columns, plan->columns - first),
                         .depth_stride = 1,
                         .column_stride = depth},
        (float *)((char *)call->scratch + args->row_bytes) +
            group * packed_floats(plan->kernels, depth, plan->columns) + first * depth);
}

static frl_status run_conv(const struct step_call *call)
{
    const struct conv_args *args = call->args;
    struct gemm_job job = job_of(call);

    if (!args->packed) {
        pool_for(call->pool, job.plan->groups * job.plan->panels, pack_task, call);
        job.packed = (const float *)((char *)call->scratch + args->row_bytes);
    }
    job.input = narrowing_run(&args->narrowing, job.input, (char *)call->scratch + args->row_bytes,
                              call->pool);
    gemm_run(&job, call->pool);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const struct window_axis *axes = ((const struct conv_args *)call->args)->rows.axes;
    const struct gemm_job job = job_of(call);

    gemm_run_rows(&job, (image * axes[1].output + rows.first) * axes[2].output,
                  (image * axes[1].output + rows.end) * axes[2].output, worker);
}

static void run_narrow_band(const struct step_call *call, int64_t image, struct row_range rows,
                            int worker)
{
    const struct conv_args *args = call->args;
    const struct window_axis *down = &args->rows.axes[1], *across = &args->rows.axes[2];
    const int64_t row_words = across->input * args->rows.pixel_words;
    void *words = (char *)call->scratch + args->row_bytes + (size_t)worker * args->band_bytes;
    struct gemm_job job = job_of(call);

    for (int64_t y = rows.first; y < rows.end; y += NARROWED_ROWS) {
        const struct row_range part = {y, min64(y + NARROWED_ROWS, rows.end)},
                               needed = window_needs(down, part);
        const int64_t first = image * down->input + max64(needed.first, 0),
                      count = image * down->input + min64(needed.end, down->input) - first;

        if (count > 0)
            args->narrowing.kernels->narrow((const float *)call->inputs[FUSED_INPUT] +
                                                2 * first * row_words,
                                            words, 2 * count * row_words);
        /* Where the whole input would begin. */
        job.input =
            (const float *)((uintptr_t)words - (uintptr_t)(first * row_words) * sizeof(float));
        gemm_run_rows(&job, (image * down->output + part.first) * across->output,
                      (image * down->output + part.end) * across->output, worker);
    }
}

static void plan_narrowing(struct step_request *request, struct conv_args *args)
{
    const struct window_axis *down = &args->rows.axes[1];
    const struct row_range needed = window_needs(down, (struct row_range){0, NARROWED_ROWS});
    const int64_t words = min64(needed.end - needed.first, down->input) * args->rows.axes[2].input *
                          args->rows.pixel_words;

    args->narrowing =
        narrowing_plan(request, shape_count(&request->call->inputs[FUSED_INPUT].shape));
    args->band_bytes = (size_t)round_up(words, LINE_FLOATS) * sizeof(float);
    request->scratch_bytes =
        (size_t)max64((int64_t)request->scratch_bytes,
                      (int64_t)args->row_bytes + request->threads * (int64_t)args->band_bytes);
}

static struct row_range band_needs(const void *args, struct row_range rows)
{
    return window_needs(&((const struct conv_args *)args)->rows.axes[1], rows);
}

/* The share of the taps that are left when padding is skipped. A tile has several pixels of one
 * row, so along the last axis that takes a wide dilation. */
static double useful_share(const struct window *window)
{
    const double most_to_be_worthwhile = 0.8;
    double share = 1;

    for (int i = 0; i < window->rank; i++) {
        const struct window_axis *axis = &window->axes[i];
        const bool is_short = axis->output <= MAX_TILE_ROWS * axis->dilation;
        int64_t taps = 0;

        if (!is_short ||
            (i + 1 == window->rank && axis->dilation < MAX_TILE_ROWS && axis->output > 1))
            continue;
        for (int64_t position = 0; position < axis->output; position++)
            taps += window_taps(axis, position).end - window_taps(axis, position).first;
        share *= (double)taps / (double)(axis->output * axis->kernel);
    }
    return share < most_to_be_worthwhile ? share : 1;
}

static frl_status try_winograd(struct step_request *request, const struct window *window)
{
    /* The larger weights must buy a clear gain. */
    const double worthwhile = 0.8;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const int64_t filters = weights->dims[0], depth = shape_count(weights) / filters;
    const int64_t rows = shape_count(&request->call->outputs[0].shape) / filters;
    const double most =
        worthwhile * useful_share(window) * product_cost(request->backend, rows, depth, filters);
    const double squares = winograd_cost(request, window),
                 lines = winograd_line_cost(request, window);

    if (squares <= lines && squares < most)
        return cpu_plan_winograd(request, window);
    return lines < most ? cpu_plan_winograd_line(request, window) : FRL_OK;
}

static frl_status accept_fed_weights(struct step_request *request, const struct conv_args *args)
{
    const struct gemm_plan *plan = &args->rows.plan;
    const int64_t floats = packed_floats(plan->kernels, plan->taps * plan->depth, plan->columns);

    FRL_TRY(step_use_as(request, FUSED_WEIGHTS,
                        layout_channels_last(&request->call->inputs[FUSED_WEIGHTS].shape)));
    request->scratch_bytes += (size_t)(plan->groups * floats) * sizeof(float);
    return step_accept(request, "conv", run_conv, args, sizeof *args);
}

static frl_status plan_conv(struct step_request *request)
{
    const struct conv_params *params = request->node->params;
    const struct conv_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    const int64_t per_word = 1 + state->narrows;
    struct conv_args args = {
        .rows = {.plan = {.kernels = kernels_of(request->backend),
                          .groups = params->groups,
                          .rows = shape_count(output) / output->dims[1],
                          .columns = weights->dims[0] / params->groups,
                          .depth = weights->dims[1] / per_word,
                          .activation = activation_split(fused_activation(request->node)),
                          .narrow_tile = narrowing_tile(request, state->narrows)},
                 .pixel_words = input->dims[1] / per_word,
                 .group_words = weights->dims[1] / per_word,
                 .merges_taps = window_merges_taps(params, weights, weights->dims[1] / per_word)},
        .packed = state->packed,
    };
    struct window window;

    FRL_TRY(conv_window(params, input, weights, &window));
    if (state->packed && !state->narrows && params->groups == 1)
        FRL_TRY(try_winograd(request, &window));
    if (state->packed && !state->narrows && !request->run && useful_share(&window) == 1)
        FRL_TRY(cpu_plan_shallow_conv(request, &window));
    if (request->run)
        return FRL_OK;
    FRL_TRY(state->narrows || args.rows.merges_taps
                ? step_use_as(request, FUSED_INPUT, layout_channels_last(input))
                : cpu_use_pixels(request, FUSED_INPUT, &args.rows.pixel_words));
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(use_addends(request, &args.addends));
    window_rows_size(&args.rows, &window);
    args.rows.plan.skips_zeros = useful_share(&window) < 1;
    if (state->packed)
        FRL_TRY(gemm_try_crossing(request->backend, args.packed, state->derived[DERIVED_BALANCE],
                                  &args.rows.plan));
    request->scratch_bytes = args.row_bytes =
        window_rows_schedule(&args.rows, &window, request->threads);
    FRL_TRY(
        REGION_NEW(request->region, args.zeros, args.rows.is_pointwise ? 1 : args.rows.plan.depth));
    if (state->narrows)
        plan_narrowing(request, &args);
    if (!state->packed)
        return accept_fed_weights(request, &args);
    request->bands = (struct step_bands){state->narrows ? run_narrow_band : run_band, band_needs,
                                         INPUT_BIT(FUSED_INPUT) | INPUT_BIT(FUSED_RESIDUAL),
                                         (size_t)(shape_count(weights) / per_word) * sizeof(float)};
    return step_accept(request,
                       state->narrows           ? "conv_bf16"
                       : args.rows.plan.crossed ? "conv_crossed"
                       : args.rows.is_pointwise ? "conv_1x1"
                                                : "conv",
                       run_conv, &args, sizeof args);
}

static frl_status plan_fed_conv(struct step_request *request)
{
    static const struct conv_weights none;

    request->state = &none;
    return is_float32_call(request) && request->call->outputs[0].shape.rank <= 2 + MOST_AXES
               ? plan_conv(request)
               : FRL_OK;
}

frl_status cpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    const struct shape *shape = weights ? &weights->view.shape : NULL;
    int64_t groups = ((const struct conv_params *)node->params)->groups;

    out->plan = weights ? NULL : plan_fed_conv;
    if (!shape || shape->rank < 3 || shape->rank > 2 + MOST_AXES || shape->dims[0] % groups != 0)
        return FRL_OK;
    struct conv_weights *state = NULL;

    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->narrows = lowering_narrows(lowering, shape->dims[1]);
    FRL_TRY(claim_packed(lowering, node, &(struct weight_form){pack_conv, {groups, state->narrows}},
                         plan_conv, out));
    state->packed = out->state;
    out->state = state;
    for (int i = 0; i < (shape_span(shape, 2, shape->rank) > 1 ? DERIVED_COUNT : 1); i++)
        FRL_TRY(lowering->add_derived(lowering, &state->derived[i]));
    return FRL_OK;
}
