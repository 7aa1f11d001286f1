/* Sliding windows over [batch, channel, spatial...] tensors: what convolutions and pools share. */
#ifndef FRL_OPS_CORE_WINDOW_H
#define FRL_OPS_CORE_WINDOW_H

#include "ops/op.h"

enum {
    MAX_SPATIAL = MAX_RANK - 2
};

enum auto_pad {
    PAD_EXPLICIT,
    PAD_SAME_UPPER,
    PAD_SAME_LOWER,
    PAD_VALID
};

/* The attributes. An empty list means its default. */
struct window_params {
    struct int_list kernel, strides, dilations, pads;
    int auto_pad;
    bool ceil_mode;
    /* Not ONNX's. A window may overhang a small input, and ceil mode never drops the last. */
    bool as_paddle;
};

struct window_axis {
    int64_t input, output;
    int64_t kernel, stride, dilation;
    int64_t pad_before, pad_after;
};

/* Output position o reads input positions o * stride - pad_before + (0 .. kernel - 1) * dilation.
 * In ceil mode the last window may reach beyond pad_after. */
struct window {
    int rank;
    struct window_axis axes[MAX_SPATIAL];
};

/* Every number in the result is in 0 .. 2^20, and only pads can be 0. */
frl_status window_parse(const struct node *node, struct window_params *params);

/* `kernel` has a size for each spatial axis of `input`; NULL takes the attribute's. */
frl_status window_resolve(const struct window_params *params, const struct shape *input,
                          const int64_t *kernel, struct window *out);

/* One window over all the spatial axes. */
frl_status window_global(const struct shape *input, struct window *out);

struct shape window_output_shape(const struct window *window, int64_t batch, int64_t channels);

/* Axis `index` of the window seen as one of rank `rank`, with axes of size 1 put in front. */
static inline struct window_axis window_axis_of(const struct window *window, int rank, int index)
{
    int own = index - (rank - window->rank);

    return own >= 0 ? window->axes[own] : (struct window_axis){1, 1, 1, 1, 1, 0, 0};
}

/* The taps first .. end - 1 of output position `position` fall inside the input. */
struct tap_range {
    int64_t first, end;
};

static inline struct tap_range window_taps(const struct window_axis *axis, int64_t position)
{
    int64_t origin = position * axis->stride - axis->pad_before;
    int64_t first = min64(origin < 0 ? ceil_div(-origin, axis->dilation) : 0, axis->kernel);
    int64_t reach = ceil_div(max64(axis->input - origin, 0), axis->dilation);

    return (struct tap_range){first, clamp64(reach, first, axis->kernel)};
}

/* Steps through the taps of one output position that fall inside the input, in row-major order:
 *     for (bool more = tap_first(&tap, window, position); more; more = tap_next(&tap)) */
struct tap_cursor {
    const struct window *window;
    int64_t position[MAX_SPATIAL];
    int64_t index[MAX_SPATIAL];
    struct tap_range ranges[MAX_SPATIAL];
    int64_t input_offset;  /* row-major within one channel */
    int64_t kernel_offset; /* row-major within the kernel */
};

/* `position` is row-major within one channel of the output. */
bool tap_first(struct tap_cursor *tap, const struct window *window, int64_t position);
bool tap_next(struct tap_cursor *tap);

#endif
