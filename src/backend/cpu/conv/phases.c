/* Dealing a convolution's taps to the phases of its output. */
#include "backend/cpu/conv/phases.h"

#include "ops/nn/conv_transpose.h"
#include "ops/operators.h"

bool node_is_transposed(const struct node *node)
{
    return node_is(node, &op_conv_transpose) || node_is(node, &op_fused_conv_transpose);
}

struct scalar_function conv_activation(const struct node *node)
{
    return node_is(node, &op_fused_conv_transpose)
               ? ((const struct fused_transposed_params *)node->params)->activation
               : fused_activation(node);
}

static frl_status plain_axis(struct region *region, struct window_axis axis,
                             struct phased_axis *out)
{
    struct phase *phase = NULL;

    FRL_TRY(REGION_NEW(region, phase, 1));
    *phase = (struct phase){
        .first = 0, .count = axis.output, .origin = -axis.pad_before, .taps = axis.kernel};
    *out = (struct phased_axis){.input = axis.input,
                                .output = axis.output,
                                .kernel = axis.kernel,
                                .step = 1,
                                .stride = axis.stride,
                                .dilation = axis.dilation,
                                .tap_step = 1,
                                .phases = phase,
                                .phase_count = 1,
                                .most_taps = axis.kernel,
                                .reach = (axis.kernel - 1) * axis.dilation,
                                .lead = -axis.pad_before};
    return FRL_OK;
}

/* `axis` is of the convolution that this one undoes. Taps a period apart land in the same phase,
 * and the last of them reads the first input. */
static frl_status transposed_axis(struct region *region, struct window_axis axis,
                                  struct phased_axis *out)
{
    const int64_t common = greatest_divisor(axis.stride, axis.dilation),
                  period = axis.stride / common, reach = (axis.kernel - 1) * axis.dilation;
    struct phase *phases = NULL;

    *out = (struct phased_axis){.input = axis.output,
                                .output = axis.input,
                                .kernel = axis.kernel,
                                .step = axis.stride,
                                .stride = 1,
                                .dilation = axis.dilation / common,
                                .tap_step = -period,
                                .phase_count = min64(axis.stride, axis.input),
                                .most_taps = ceil_div(axis.kernel, period),
                                .reach = reach,
                                .lead = axis.pad_before - reach};
    FRL_TRY(REGION_NEW(region, phases, out->phase_count));
    for (int64_t p = 0; p < out->phase_count; p++)
        phases[p] = (struct phase){p, ceil_div(axis.input - p, axis.stride)};
    for (int64_t tap = max64(axis.kernel - period, 0); tap < axis.kernel; tap++) {
        const int64_t lands = tap * axis.dilation - axis.pad_before,
                      p = (lands % axis.stride + axis.stride) % axis.stride;

        if (p < out->phase_count)
            phases[p] = (struct phase){.first = p,
                                       .count = phases[p].count,
                                       .origin = (p - lands) / axis.stride,
                                       .first_tap = tap,
                                       .taps = tap / period + 1};
    }
    out->phases = phases;
    return FRL_OK;
}

frl_status phased_window(const struct step_request *request, struct phased_axis *axes)
{
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    const bool is_transposed = node_is_transposed(request->node);
    struct window window;

    FRL_TRY(is_transposed
                ? conv_transpose_window(request->node->params, input, weights->dims + 2, &window)
                : conv_window(request->node->params, input, weights, &window));
    for (int i = 0; i < VOLUME_AXES; i++) {
        FRL_TRY((is_transposed ? transposed_axis : plain_axis)(
            request->region, window_axis_of(&window, VOLUME_AXES, i), &axes[i]));
    }
    return FRL_OK;
}

static int64_t round_down_div(int64_t a, int64_t b)
{
    return a < 0 ? -ceil_div(-a, b) : floor_div(a, b);
}

struct row_range phased_needs(const struct phased_axis *axis, struct row_range outputs)
{
    const int64_t first = outputs.first * axis->stride + axis->lead,
                  last = (outputs.end - 1) * axis->stride + axis->lead + axis->reach;

    return (struct row_range){-round_down_div(-first, axis->step),
                              round_down_div(last, axis->step) + 1};
}

frl_status use_pixels(struct step_request *request, int64_t *image_stride, int64_t *strides)
{
    const struct shape *shape = &request->call->inputs[0].shape;
    const struct layout *layout = &request->inputs[0].layout;

    if (shape->dims[1] == 1 || layout->strides[1] == 1)
        FRL_TRY(request->use_input(request, 0, NULL));
    if (shape->dims[1] > 1 && layout->strides[1] != 1)
        FRL_TRY(step_use_as(request, 0, layout_channels_last(shape)));
    *image_stride = layout->strides[0];
    for (int i = 0, axis = shape->rank - VOLUME_AXES; i < VOLUME_AXES; i++, axis++)
        strides[i] = axis >= 2 ? layout->strides[axis] : 0;
    return FRL_OK;
}
