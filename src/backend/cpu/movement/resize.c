/* Planning Resize: its layout, its lines and their taps. */
#include "backend/cpu/movement/resize.h"

#include "backend/cpu/movement/layouts.h"
#include "backend/cpu/movement/plans.h"
#include "ops/image/resize.h"
#include "ops/operators.h"

enum {
    /* A pixel of so many elements is worth a line's overhead. */
    LONG_PIXEL = 64,
    /* One of fewer leaves lanes idle. */
    SHORT_PIXEL = 8,
    MOST_KEPT_LINES = 64,
    MOST_BLENDED_LINES = 1 << 20
};

static void resize_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct resize_args *args = call->args;

    resize_lines(call, share_start(args->lines, args->tasks, task),
                 share_start(args->lines, args->tasks, task + 1), worker);
}

static frl_status run_resize(const struct step_call *call)
{
    pool_for(call->pool, ((const struct resize_args *)call->args)->tasks, resize_task, call);
    return FRL_OK;
}

static void run_band(const struct step_call *call, int64_t image, struct row_range rows, int worker)
{
    const int64_t top = image * ((const struct resize_args *)call->args)->outer[1].output;

    resize_lines(call, top + rows.first, top + rows.end, worker);
}

/* A position's taps are in order, and move on with it. */
static struct row_range band_needs(const void *args, struct row_range rows)
{
    const struct taps *down = &((const struct resize_args *)args)->outer[1].taps;

    if (down->count == 0)
        return rows;
    return (struct row_range){down->offsets[rows.first],
                              down->offsets[(down->count - 1) * down->stride + rows.end - 1] + 1};
}

/* The offsets are positions times `stride`. */
static frl_status list_taps(struct step_request *request, const struct resize_axis *axis,
                            int64_t stride, struct taps *out)
{
    const struct resize_params *params = request->call->params;
    FRL_BUFFER(int64_t) *positions = NULL;
    FRL_BUFFER(double) *weights = NULL;

    if (resize_is_identity(axis))
        return FRL_OK;
    *out = (struct taps){resize_tap_count(params, axis), round_up(axis->output, TAP_GRAIN)};
    FRL_TRY(MEMORY_NEW(positions, out->count * axis->output));
    FRL_TRY(MEMORY_NEW(weights, out->count * axis->output));
    FRL_TRY(REGION_NEW(request->region, out->offsets, out->count * out->stride));
    FRL_TRY(REGION_NEW(request->region, out->weights, out->count * out->stride));
    resize_taps(params, axis, positions, weights);
    for (int64_t point = 0, i = 0; point < axis->output; point++) {
        for (int64_t tap = 0; tap < out->count; tap++, i++) {
            out->offsets[tap * out->stride + point] = (int32_t)(positions[i] * stride);
            out->weights[tap * out->stride + point] = (float)weights[i] + 0.0F;
        }
    }
    return FRL_OK;
}

static frl_status list_outer_axis(struct step_request *request, const struct resize_axis *axis,
                                  int64_t stride, struct outer_axis *out)
{
    const struct taps *taps = &out->taps;

    *out = (struct outer_axis){axis->output, stride};
    FRL_TRY(list_taps(request, axis, 1, &out->taps));
    FRL_TRY(REGION_NEW(request->region, out->places, taps->count * taps->stride));
    for (int64_t i = 0; i < taps->count * taps->stride; i++)
        out->places[i] = (int32_t)(taps->offsets[i] % taps->count);
    return FRL_OK;
}

/* If the layout has to change sooner or later, it does so where the image is smaller. */
static void choose_order(const struct step_request *request, int *order)
{
    const struct shape *input = &request->call->inputs[0].shape;
    const struct node *user = request->node->outputs[0]->user;
    const bool grows = shape_count(&request->call->outputs[0].shape) > shape_count(input);
    const bool feeds_conv =
        input->rank > 2 && (node_is(user, &op_conv) || node_is(user, &op_fused_conv));

    input_axis_order(request, 0, order);
    for (int level = 0; grows && makes_graph_output(request) && level < input->rank; level++)
        order[level] = level;
    for (int level = 0; grows && feeds_conv && level < input->rank; level++)
        order[level] = level == 0 ? 0 : level + 1 < input->rank ? level + 1 : 1;
}

/* Sets how many axes are outside the lines, and a line's sizes. Returns the axis along the lines,
 * or NULL if each is one pixel. */
static const struct resize_axis *cut_into_lines(const struct resize_axis *axes, const int *order,
                                                int rank, struct resize_args *args)
{
    int level = rank - 1, changing = 0;

    for (int axis = 0; axis < rank; axis++)
        changing += !resize_is_identity(&axes[axis]);
    args->width = args->channels = 1;
    for (; level >= 0 && resize_is_identity(&axes[order[level]]); level--)
        args->channels *= axes[order[level]].input;
    args->input_length = args->channels;
    args->outer_count = level + 1;
    if (changing == 0 || (changing == 1 && args->channels >= LONG_PIXEL))
        return NULL;
    args->outer_count = level;
    args->width = axes[order[level]].output;
    args->input_length *= axes[order[level]].input;
    return &axes[order[level]];
}

/* Lines must be contiguous. */
static frl_status use_lines(struct step_request *request, const int *order,
                            const struct resize_args *args)
{
    const struct shape *shape = &request->call->inputs[0].shape;
    const struct operand dense = {args->dtype, layout_in_order(shape, order)};
    bool fits = request->inputs[0].stored == args->dtype;

    for (int level = args->outer_count; level < shape->rank; level++) {
        const int axis = order[level];

        fits &= shape->dims[axis] == 1 ||
                request->inputs[0].layout.strides[axis] == dense.layout.strides[axis];
    }
    request->outputs[0] =
        (struct operand){args->dtype, layout_in_order(&request->call->outputs[0].shape, order)};
    return request->use_input(request, 0, fits ? NULL : &dense);
}

/* Chooses the cheaper order of the two passes, and returns its operations for an output line. */
static double choose_passes(const struct step_request *request, struct resize_args *args)
{
    const int64_t input_lines = shape_count(&request->call->inputs[0].shape) / args->input_length;
    const double length = (double)(args->width * args->channels);
    const double resampling =
        (double)(args->width * max64(args->channels, SHORT_PIXEL) * args->along.count);
    const double blend_first = (double)(args->input_length * args->blended) + resampling;
    const double blend_last =
        resampling * (double)input_lines / (double)args->lines + length * (double)args->blended;

    args->keeps_lines = !args->is_nearest && args->along.count > 0 &&
                        args->blended <= MOST_KEPT_LINES && blend_last < blend_first &&
                        (length + TAP_GRAIN) * (double)args->blended < INT32_MAX;
    return length + (args->keeps_lines ? blend_last : blend_first);
}

static void offer_bands(struct step_request *request, const int *order,
                        const struct resize_args *args)
{
    if (request->call->outputs[0].shape.rank == 4 && args->outer_count == 2 && order[0] == 0 &&
        order[1] == 2 && args->outer[0].taps.count == 0)
        request->bands = (struct step_bands){run_band, band_needs, INPUT_BIT(0)};
}

frl_status cpu_plan_resize(struct step_request *request)
{
    const double work_per_tap = 8;
    const uint64_t blendable = DTYPE_BIT(FRL_FLOAT32) | DTYPE_BIT(FRL_UINT8) | DTYPE_BIT(FRL_INT8);
    const struct resize_params *params = request->call->params;
    const struct view *input = &request->call->inputs[0];
    struct resize_args args = {sampling_kernels_of(request->backend), input->dtype, .blended = 1,
                               .is_nearest = params->mode == RESIZE_NEAREST, .lines = 1};
    struct resize_axis axes[MAX_RANK];
    int order[MAX_RANK];

    if (params->transform == RESIZE_CROP || !(args.is_nearest || dtype_in(args.dtype, blendable)))
        return FRL_OK;
    FRL_TRY(resize_resolve(request->call, axes));
    choose_order(request, order);
    const struct resize_axis *along = cut_into_lines(axes, order, input->shape.rank, &args);

    FRL_TRY(use_lines(request, order, &args));
    if (!taps_can_reach(request, 0, 0) || shape_count(&input->shape) > INT32_MAX)
        return FRL_OK;
    /* A pixel that is only picked is one element. */
    if (along)
        FRL_TRY(list_taps(request, along, args.is_nearest ? 1 : args.channels, &args.along));
    for (int level = 0; level < args.outer_count; level++) {
        struct outer_axis *outer = &args.outer[level];

        FRL_TRY(list_outer_axis(request, &axes[order[level]],
                                request->inputs[0].layout.strides[order[level]], outer));
        args.lines *= outer->output;
        args.blended *= max64(outer->taps.count, 1);
        if (args.blended > MOST_BLENDED_LINES)
            return FRL_OK;
    }
    const double line_work = work_per_tap * choose_passes(request, &args);

    args.tasks = cpu_task_count(request->threads, args.lines, line_work * (double)args.lines);
    args.worker_bytes = resize_worker_bytes(&args);
    request->scratch_bytes = (size_t)request->threads * args.worker_bytes;
    offer_bands(request, order, &args);
    return step_accept(request, "resize", run_resize, &args, sizeof args);
}
