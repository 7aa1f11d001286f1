/* Dense and grouped convolution, channels-last: a product whose rows are found tap by tap. */
#include <string.h>

#include "backend/cpu/conv.h"

enum {
    MOST_AXES = 3,
    /* With fewer channels a tap is too short to keep the kernel busy. The input is then copied with
     * its padding, so that a whole row of the window can be one tap. */
    FEW_CHANNELS = 16,
};

struct conv_args {
    struct gemm_plan plan; /* first, for find_conv_rows */
    const float *packed;
    struct addends addends;
    /* Depth, height and width; missing ones have size 1. */
    struct window_axis axes[MOST_AXES];
    int64_t channels, group_channels;
    /* Behind the tables in the scratch memory: zeros for the taps in the padding, or the padded
     * copy. */
    size_t table_bytes, extra_bytes;
    bool pads_input;
    struct walk padding_walk;
    int64_t padding_offset;
};

static frl_status pack_conv(const struct backend *backend, const struct weight_form *form,
                            const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(float) *reordered = NULL;
    const struct cpu_kernels *kernels = kernels_of(backend);
    int64_t groups = form->details[0];
    struct shape shape = {3,
                          {weight->shape.dims[0], weight->shape.dims[1],
                           shape_span(&weight->shape, 2, weight->shape.rank)}};
    struct layout channels_last = layout_channels_last(&shape);
    struct walk walk = walk_of_copy(&shape, &channels_last, NULL);
    int64_t depth = shape.dims[1] * shape.dims[2];
    int64_t filters = shape.dims[0] / groups;
    int64_t group_floats = packed_floats(kernels, depth, filters);

    FRL_TRY(MEMORY_NEW(reordered, shape_count(&shape)));
    FRL_TRY(tensor_create(FRL_FLOAT32, &(struct shape){2, {groups, group_floats}}, out));
    walk_copy(&walk, sizeof(float), reordered, weight->data, NULL);
    for (int64_t group = 0; group < groups; group++) {
        gemm_pack(kernels,
                  &(struct matrix){reordered + group * filters * depth, depth, filters, 1, depth},
                  (float *)(*out)->view.data + group * group_floats);
    }
    return FRL_OK;
}

static bool is_inside(int64_t position, const struct window_axis *axis)
{
    return (uint64_t)position < (uint64_t)axis->input;
}

/* Writes one pixel's taps, `count` apart. `position` is its image, and then its place on each axis.
 */
static void find_taps(const struct gemm_job *job, int64_t group, const int64_t *position, int count,
                      const float **table)
{
    const struct conv_args *args = (const struct conv_args *)job->plan;
    const struct window_axis *deep = &args->axes[0];
    const struct window_axis *down = &args->axes[1];
    const struct window_axis *across = &args->axes[2];
    const float *input = job->input + group * args->group_channels;

    for (int64_t i = 0, z = position[1] * deep->stride - deep->pad_before; i < deep->kernel;
         i++, z += deep->dilation) {
        for (int64_t j = 0, y = position[2] * down->stride - down->pad_before; j < down->kernel;
             j++, y += down->dilation) {
            bool row_inside = is_inside(z, deep) && is_inside(y, down);
            int64_t row = row_inside
                              ? ((position[0] * deep->input + z) * down->input + y) * across->input
                              : 0;
            int64_t x = position[3] * across->stride - across->pad_before;

            for (int64_t k = 0; k < across->kernel; k++, x += across->dilation, table += count)
                *table = row_inside && is_inside(x, across) ? input + (row + x) * args->channels
                                                            : job->zeros;
        }
    }
}

static void find_conv_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                           const float **table)
{
    const struct conv_args *args = (const struct conv_args *)job->plan;
    const struct window_axis *axes = args->axes, *across = &axes[MOST_AXES - 1];
    int64_t position[MOST_AXES + 1];

    for (int axis = MOST_AXES; axis > 0; axis--) {
        position[axis] = first % axes[axis - 1].output;
        first /= axes[axis - 1].output;
    }
    position[0] = first;
    /* Along a row of the image, a window that stays inside has its neighbour's taps, moved over. */
    const int64_t step = across->stride * args->channels;
    const int64_t reach = (across->kernel - 1) * across->dilation;

    for (int row = 0; row < count; row++) {
        int64_t x = position[MOST_AXES] * across->stride - across->pad_before;

        if (row > 0 && position[MOST_AXES] > 0 && x >= across->stride &&
            x + reach < across->input) {
            for (int64_t at = row; at < job->plan->taps * count; at += count)
                table[at] =
                    table[at - 1] + (table[at - 1] == job->zeros && !args->pads_input ? 0 : step);
        } else {
            find_taps(job, group, position, count, table + row);
        }
        for (int axis = MOST_AXES; ++position[axis] == (axis ? axes[axis - 1].output : 0); axis--)
            position[axis] = 0;
    }
}

/* For a window of one pixel that visits every pixel. */
static void find_pointwise_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                                const float **table)
{
    const struct conv_args *args = (const struct conv_args *)job->plan;

    for (int row = 0; row < count; row++)
        table[row] = job->input + (first + row) * args->channels + group * args->group_channels;
}

static frl_status run_conv(const struct step_call *call)
{
    const struct conv_args *args = call->args;
    float *extra = memset((char *)call->scratch + args->table_bytes, 0, args->extra_bytes);
    struct gemm_job job = {
        .plan = &args->plan,
        .input = args->pads_input ? extra : call->inputs[FUSED_INPUT],
        .zeros = extra,
        .packed = args->packed,
        .bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
        .residual = args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL,
        .output = call->outputs[0],
        .tables = call->scratch,
    };

    if (args->pads_input)
        walk_copy(&args->padding_walk, sizeof(float), extra + args->padding_offset,
                  call->inputs[FUSED_INPUT], call->pool);
    gemm_run(&job, call->pool);
    return FRL_OK;
}

/* The copy also brings the input, in whatever layout, to channels-last. */
static frl_status plan_padded_copy(struct step_request *request, struct conv_args *args)
{
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    struct window_axis *axes = args->axes + MOST_AXES - (input->rank - 2);
    struct shape padded = *input;

    for (int i = 0; i < input->rank - 2; i++)
        padded.dims[i + 2] += axes[i].pad_before + axes[i].pad_after;
    FRL_TRY(shape_check(&padded));
    struct layout layout = layout_channels_last(&padded);
    for (int i = 0; i < input->rank - 2; i++) {
        args->padding_offset += axes[i].pad_before * layout.strides[i + 2];
        axes[i].input = padded.dims[i + 2];
        axes[i].pad_before = 0;
    }
    FRL_TRY(request->use_input(request, FUSED_INPUT, NULL));
    args->pads_input = true;
    args->padding_walk = walk_of_copy(input, &layout, &request->inputs[FUSED_INPUT].layout);
    args->extra_bytes = (size_t)shape_count(&padded) * sizeof(float);

    struct window_axis *across = &args->axes[MOST_AXES - 1];
    args->plan.taps /= across->kernel;
    args->plan.depth *= across->kernel;
    across->kernel = 1;
    return FRL_OK;
}

static frl_status plan_conv(struct step_request *request)
{
    const struct conv_params *params = request->node->params;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    struct conv_args args = {
        .plan = {.kernels = kernels_of(request->backend),
                 .groups = params->groups,
                 .rows = shape_count(output) / output->dims[1],
                 .columns = weights->dims[0] / params->groups,
                 .taps = shape_span(weights, 2, weights->rank),
                 .depth = weights->dims[1],
                 .activation = activation_split(fused_activation(request->node))},
        .packed = ((const struct conv_weights *)request->state)->packed,
        .channels = input->dims[1],
        .group_channels = weights->dims[1],
        .extra_bytes = (size_t)weights->dims[1] * sizeof(float),
    };
    bool pointwise = args.plan.taps == 1;
    struct window window;

    FRL_TRY(conv_window(params, input, weights, &window));
    FRL_TRY(cpu_plan_winograd(request, &window));
    if (request->run)
        return FRL_OK;
    for (int i = 0; i < MOST_AXES; i++) {
        args.axes[i] = window_axis_of(&window, MOST_AXES, i);
        pointwise &= args.axes[i].stride == 1 && args.axes[i].input == args.axes[i].output;
    }
    const struct window_axis *across = &args.axes[MOST_AXES - 1];
    args.plan.find_rows = pointwise ? find_pointwise_rows : find_conv_rows;
    if (params->groups == 1 && args.channels < FEW_CHANNELS && across->kernel > 1 &&
        across->dilation == 1)
        FRL_TRY(plan_padded_copy(request, &args));
    else
        FRL_TRY(step_use_as(request, FUSED_INPUT, layout_channels_last(input)));
    request->outputs[0].layout = layout_channels_last(output);
    FRL_TRY(use_addends(request, &args.addends));
    args.table_bytes = gemm_schedule(&args.plan, request->threads);
    request->scratch_bytes = args.table_bytes + args.extra_bytes;
    return step_accept(request, pointwise ? "conv_1x1" : "conv", run_conv, &args, sizeof args);
}

frl_status cpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    const struct shape *shape = weights ? &weights->view.shape : NULL;
    int64_t groups = ((const struct conv_params *)node->params)->groups;

    if (!shape || shape->rank < 3 || shape->rank > 2 + MOST_AXES || shape->dims[0] % groups != 0)
        return FRL_OK;
    if (shape->rank <= 4 && groups > 1 && shape->dims[0] == groups && shape->dims[1] == 1)
        return cpu_lower_depthwise(lowering, node, out);
    struct conv_weights *state = NULL;

    FRL_TRY(
        claim_packed(lowering, node, &(struct weight_form){pack_conv, {groups}}, plan_conv, out));
    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->packed = out->state;
    out->state = state;
    FRL_TRY(lowering->add_derived(lowering, &state->winograd[0]));
    return lowering->add_derived(lowering, &state->winograd[1]);
}
