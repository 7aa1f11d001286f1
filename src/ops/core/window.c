/* The geometry of sliding windows. */
#include "ops/core/window.h"

/* Keeps every product of two window figures, or of one and a dimension, within 64 bits. */
enum {
    LARGEST_FIGURE = 1 << 20
};

static frl_status parse_figures(const struct node *node, const char *name, int64_t least,
                                struct int_list *out)
{
    FRL_TRY(attribute_ints(node, name, out));
    for (size_t i = 0; i < out->count; i++) {
        FRL_CHECK(out->items[i] >= least && out->items[i] <= LARGEST_FIGURE, FRL_BAD_MODEL,
                  "%s holds %" PRId64 ", which is out of range", name, out->items[i]);
    }
    return FRL_OK;
}

frl_status window_parse(const struct node *node, struct window_params *params)
{
    static const char *const paddings[] = {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID", "", NULL};

    FRL_TRY(parse_figures(node, "kernel_shape", 1, &params->kernel));
    FRL_TRY(parse_figures(node, "strides", 1, &params->strides));
    FRL_TRY(parse_figures(node, "dilations", 1, &params->dilations));
    FRL_TRY(parse_figures(node, "pads", 0, &params->pads));
    FRL_TRY(attribute_choice(node, "auto_pad", paddings, &params->auto_pad));
    if (params->auto_pad > PAD_VALID)
        params->auto_pad = PAD_EXPLICIT;
    FRL_TRY(attribute_bool(node, "as_paddle", &params->as_paddle));
    return attribute_bool(node, "ceil_mode", &params->ceil_mode);
}

static int64_t figure(struct int_list list, int index, int64_t otherwise)
{
    return list.count ? list.items[index] : otherwise;
}

static frl_status place_axis(const struct window_params *params, struct window_axis *axis)
{
    int64_t extent = (axis->kernel - 1) * axis->dilation + 1;

    if (params->auto_pad == PAD_SAME_UPPER || params->auto_pad == PAD_SAME_LOWER) {
        axis->output = ceil_div(axis->input, axis->stride);
        int64_t padding = max64((axis->output - 1) * axis->stride + extent - axis->input, 0);
        axis->pad_before = (padding + (params->auto_pad == PAD_SAME_LOWER)) / 2;
        axis->pad_after = padding - axis->pad_before;
        return FRL_OK;
    }
    if (params->auto_pad == PAD_VALID) {
        axis->pad_before = 0;
        axis->pad_after = 0;
    }
    int64_t padded = axis->input + axis->pad_before + axis->pad_after;
    int64_t travel = padded - extent + (params->ceil_mode ? axis->stride - 1 : 0);

    OP_CHECK(travel >= 0 || (params->as_paddle && travel > -axis->stride && axis->input > 0),
             "the window, of size %" PRId64 ", is larger than the padded input, of size %" PRId64,
             extent, padded);
    axis->output = travel / axis->stride + 1;
    /* A window that rounding up adds must start inside the input. */
    if (params->ceil_mode && !params->as_paddle &&
        (axis->output - 1) * axis->stride >= axis->input + axis->pad_before)
        axis->output--;
    return FRL_OK;
}

static frl_status check_rank(const struct shape *input)
{
    OP_CHECK(input->rank >= 3, "the input must be [batch,channels,size,...], not %s",
             shape_format(input).text);
    return FRL_OK;
}

frl_status window_resolve(const struct window_params *params, const struct shape *input,
                          const int64_t *kernel, struct window *out)
{
    FRL_TRY(check_rank(input));
    size_t rank = (size_t)input->rank - 2;

    OP_CHECK((params->kernel.count == rank || (kernel && !params->kernel.count)) &&
                 (params->strides.count == rank || !params->strides.count) &&
                 (params->dilations.count == rank || !params->dilations.count) &&
                 (params->pads.count == 2 * rank || !params->pads.count),
             "kernel_shape, strides, dilations or pads do not fit the input %s",
             shape_format(input).text);
    out->rank = (int)rank;
    for (int i = 0; i < out->rank; i++) {
        struct window_axis *axis = &out->axes[i];

        *axis = (struct window_axis){
            .input = input->dims[i + 2],
            .kernel = kernel ? kernel[i] : params->kernel.items[i],
            .stride = figure(params->strides, i, 1),
            .dilation = figure(params->dilations, i, 1),
            .pad_before = figure(params->pads, i, 0),
            .pad_after = figure(params->pads, i + out->rank, 0),
        };
        OP_CHECK(axis->kernel > 0 && axis->kernel == figure(params->kernel, i, axis->kernel),
                 "the weights' kernel is empty, or differs from kernel_shape");
        FRL_TRY(place_axis(params, axis));
    }
    return FRL_OK;
}

frl_status window_global(const struct shape *input, struct window *out)
{
    FRL_TRY(check_rank(input));
    out->rank = input->rank - 2;
    for (int i = 0; i < out->rank; i++) {
        int64_t size = input->dims[i + 2];

        out->axes[i] = (struct window_axis){
            .input = size, .output = 1, .kernel = size, .stride = 1, .dilation = 1};
    }
    return FRL_OK;
}

struct shape window_output_shape(const struct window *window, int64_t batch, int64_t channels)
{
    struct shape shape = {window->rank + 2, {batch, channels}};

    for (int i = 0; i < window->rank; i++)
        shape.dims[i + 2] = window->axes[i].output;
    return shape;
}

static void locate(struct tap_cursor *tap)
{
    tap->input_offset = 0;
    tap->kernel_offset = 0;
    for (int i = 0; i < tap->window->rank; i++) {
        const struct window_axis *axis = &tap->window->axes[i];

        tap->input_offset = tap->input_offset * axis->input + tap->position[i] * axis->stride -
                            axis->pad_before + tap->index[i] * axis->dilation;
        tap->kernel_offset = tap->kernel_offset * axis->kernel + tap->index[i];
    }
}

bool tap_first(struct tap_cursor *tap, const struct window *window, int64_t position)
{
    bool any = true;

    tap->window = window;
    for (int i = window->rank - 1; i >= 0; i--) {
        tap->position[i] = position % window->axes[i].output;
        position /= window->axes[i].output;
        tap->ranges[i] = window_taps(&window->axes[i], tap->position[i]);
        tap->index[i] = tap->ranges[i].first;
        any &= tap->ranges[i].first < tap->ranges[i].end;
    }
    if (any)
        locate(tap);
    return any;
}

bool tap_next(struct tap_cursor *tap)
{
    for (int i = tap->window->rank - 1; i >= 0; i--) {
        if (++tap->index[i] < tap->ranges[i].end) {
            locate(tap);
            return true;
        }
        tap->index[i] = tap->ranges[i].first;
    }
    return false;
}
