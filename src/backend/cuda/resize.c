/* Resize on the GPU, along up to two axes. The taps are worked out once, on the host. */
#include "ops/image/resize.h"
#include "backend/cuda/lowerings.h"

static frl_status run_resize(const struct step_call *call)
{
    struct resize_arguments arguments = *(const struct resize_arguments *)call->args;

    arguments.walk.data[0] = call->outputs[0];
    arguments.walk.data[1] = call->inputs[0];
    return step_launch(call, KERNEL_resize, arguments.walk.count, &arguments);
}

static frl_status fill_taps(const struct resize_params *params, const struct resize_axis *axis,
                            int64_t stride, struct resize_tap *taps)
{
    FRL_BUFFER(int64_t) *indices = NULL;
    FRL_BUFFER(double) *weights = NULL;
    int64_t count = axis->output * resize_tap_count(params, axis);

    FRL_TRY(MEMORY_NEW(indices, count));
    FRL_TRY(MEMORY_NEW(weights, count));
    resize_taps(params, axis, indices, weights);
    for (int64_t i = 0; i < count; i++)
        taps[i] = (struct resize_tap){indices[i] * stride, (float)weights[i]};
    return FRL_OK;
}

/* `resampled` names two axes, or -1 for none: that one has a single tap, which changes nothing. */
static frl_status upload_taps(struct step_request *request, const struct resize_axis *axes,
                              const int *resampled, struct resize_arguments *arguments)
{
    FRL_BUFFER(struct resize_tap) *taps = NULL;
    FRL_AUTO(tensor) *table = NULL;
    const struct resize_params *params = request->call->params;
    int64_t starts[3] = {0};

    for (int i = 0; i < 2; i++) {
        const struct resize_axis *axis = resampled[i] >= 0 ? &axes[resampled[i]] : NULL;

        arguments->tap_counts[i] = axis ? (int)resize_tap_count(params, axis) : 1;
        starts[i + 1] = starts[i] + (axis ? axis->output : 1) * arguments->tap_counts[i];
    }
    FRL_TRY(MEMORY_NEW(taps, starts[2]));
    for (int i = 0; i < 2; i++) {
        taps[starts[i]].weight = 1;
        if (resampled[i] >= 0)
            FRL_TRY(fill_taps(params, &axes[resampled[i]],
                              request->inputs[0].layout.strides[resampled[i]], taps + starts[i]));
    }
    FRL_TRY(upload_as(request->backend,
                      &(struct view){FRL_UINT8, {2, {starts[2], sizeof *taps}}, taps}, FRL_UINT8,
                      &table));
    for (int i = 0; i < 2; i++)
        arguments->taps[i] = (const struct resize_tap *)table->view.data + starts[i];
    request->keep = &FRL_MOVE(table)->object;
    return FRL_OK;
}

frl_status gpu_plan_resize(struct step_request *request)
{
    const struct resize_params *params = request->call->params;
    const struct shape *input = &request->call->inputs[0].shape;
    const struct shape *output = &request->call->outputs[0].shape;
    struct resize_arguments arguments = {
        .walk = {.count = shape_count(output), .rank = output->rank}, .axes = {-1, -1}};
    struct resize_axis axes[MAX_RANK];
    int resampled[2] = {-1, -1};
    int count = 0;

    if (!is_float_call(request) || params->transform == RESIZE_CROP)
        return FRL_OK;
    FRL_TRY(resize_resolve(request->call, axes));
    FRL_TRY(request->use_input(request, 0, NULL));
    const struct operand *source = &request->inputs[0];
    bool channels_last = input->rank > 2 && input->dims[1] > 1 && source->layout.strides[1] == 1;

    request->outputs[0] = (struct operand){.stored = source->stored,
                                           .layout = channels_last ? layout_channels_last(output)
                                                                   : layout_row_major(output)};
    /* The walk goes through the output in the order of its memory. */
    for (int level = 0; level < output->rank; level++) {
        int axis = channels_last && level > 0 ? level % (output->rank - 1) + 1 : level;

        arguments.walk.dims[level] = output->dims[axis];
        if (resize_is_identity(&axes[axis])) {
            arguments.walk.strides[1][level] = source->layout.strides[axis];
            continue;
        }
        if (count == 2 || resize_tap_count(params, &axes[axis]) > INT16_MAX)
            return FRL_OK;
        resampled[count] = axis;
        arguments.axes[count++] = level;
    }
    arguments.walk.dtypes[0] = arguments.walk.dtypes[1] = source->stored;
    FRL_TRY(upload_taps(request, axes, resampled, &arguments));
    return step_accept(request, "resize", run_resize, &arguments, sizeof arguments);
}
