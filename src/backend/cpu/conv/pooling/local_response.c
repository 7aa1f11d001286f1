/* LRN: a pool of squares along the channels, whether those lie innermost or as planes. */
#include <string.h>

#include "backend/cpu/conv/plans.h"
#include "backend/cpu/conv/pooling/fold_taps.h"
#include "ops/nn/norms.h"

enum {
    PIECE_FLOATS = 2 << 10 /* go through both passes while in L1 */
};

struct response_args {
    const struct fold_taps_kernels *kernels;
    struct response_scaling scaling;
    int64_t channels, before, after;
    /* A unit is a piece of the `size` pixels of a plane; or, channels-last, of all images. */
    bool is_planar;
    int64_t size, piece, pieces, units, tasks;
    int64_t thread_floats;
};

/* Each returns the first element that it has folded. */
static int64_t fold_planes(const struct step_call *call, int64_t plane, int64_t pixel,
                           int64_t count)
{
    const struct response_args *args = call->args;
    const int64_t channel = plane % args->channels, before = min64(args->before, channel),
                  after = min64(args->after, args->channels - 1 - channel);
    const int64_t at = plane * args->size + pixel;

    args->kernels->fold(&(struct tap_folding){
        TAPS_POWERS, 2, (const float *)call->inputs[0] + at - before * args->size, .runs = {1},
        .layers = {1}, .taps = {before + 1 + after, args->size}, count,
        (float *)call->outputs[0] + at});
    return at;
}

static int64_t fold_pixels(const struct step_call *call, int64_t pixel, int64_t count,
                           float *padded)
{
    const struct response_args *args = call->args;
    const int64_t channels = args->channels, pitch = args->before + channels + args->after;

    for (int64_t i = 0; i < count; i++)
        memcpy(padded + i * pitch + args->before,
               (const float *)call->inputs[0] + (pixel + i) * channels,
               (size_t)channels * sizeof(float));
    args->kernels->fold(
        &(struct tap_folding){TAPS_POWERS, 2, padded, .runs = {count, pitch}, .layers = {1},
                              .taps = {args->before + 1 + args->after, 1}, channels,
                              (float *)call->outputs[0] + pixel * channels, channels});
    return pixel * channels;
}

static void response_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct response_args *args = call->args;
    const int64_t end = share_start(args->units, args->tasks, task + 1);
    float *padded = args->is_planar ? NULL : (float *)call->scratch + worker * args->thread_floats;
    struct response_scaling scaling = args->scaling;

    if (padded)
        memset(padded, 0, (size_t)args->thread_floats * sizeof *padded);
    for (int64_t unit = share_start(args->units, args->tasks, task); unit < end; unit++) {
        const int64_t pixel = unit % args->pieces * args->piece,
                      count = min64(args->piece, args->size - pixel);
        const int64_t at = padded ? fold_pixels(call, pixel, count, padded)
                                  : fold_planes(call, unit / args->pieces, pixel, count);

        scaling.input = (const float *)call->inputs[0] + at;
        scaling.output = (float *)call->outputs[0] + at;
        scaling.count = padded ? count * args->channels : count;
        args->kernels->scale_response(&scaling);
    }
}

static frl_status run_response(const struct step_call *call)
{
    pool_for(call->pool, ((const struct response_args *)call->args)->tasks, response_task, call);
    return FRL_OK;
}

frl_status cpu_plan_local_response(struct step_request *request)
{
    const double work_per_element = 40;
    const struct lrn_params *lrn = request->node->params;
    const struct shape *shape = &request->call->inputs[0].shape;
    const int64_t channels = shape->dims[1], plane = shape_span(shape, 2, shape->rank);
    struct response_args args = {.kernels = fold_taps_kernels_of(request->backend),
                                 .scaling = {.bias = lrn->bias,
                                             .gain = (float)(lrn->alpha / (double)lrn->size),
                                             .exponent = lrn->beta},
                                 .channels = channels,
                                 .before = min64((lrn->size - 1) / 2, channels - 1),
                                 .after = min64(lrn->size / 2, channels - 1),
                                 .is_planar = plane > 1 && !cpu_is_channels_last(request, 0)};

    if (!is_float32_call(request))
        return FRL_OK;
    args.size = args.is_planar ? plane : shape->dims[0] * plane;
    args.piece = args.is_planar ? PIECE_FLOATS : ceil_div(PIECE_FLOATS, channels);
    args.pieces = ceil_div(args.size, args.piece);
    args.units = args.pieces * (args.is_planar ? shape->dims[0] * channels : 1);
    args.tasks =
        cpu_task_count(request->threads, args.units, work_per_element * (double)shape_count(shape));
    if (!args.is_planar) {
        args.thread_floats =
            round_up(args.piece * (args.before + channels + args.after), LINE_FLOATS);
        request->scratch_bytes = (size_t)(request->threads * args.thread_floats) * sizeof(float);
        request->outputs[0].layout = layout_channels_last(shape);
    }
    FRL_TRY(step_use_as(request, 0, request->outputs[0].layout));
    return step_accept(request, "local_response", run_response, &args, sizeof args);
}
