/* A transposed convolution is, for each phase of its output, an ordinary one with some of the taps.
 */
#ifndef FRL_BACKEND_CPU_CONV_PHASES_H
#define FRL_BACKEND_CPU_CONV_PHASES_H

#include "backend/cpu/lowerings.h"

/* Missing axes have size 1. */
enum {
    DEEP,
    DOWN,
    ACROSS,
    VOLUME_AXES
};

/* For j < count and i < taps, output first + j * step adds the input at origin + j * stride +
 * i * dilation, if there is one, times weight first_tap + i * tap_step. */
struct phase {
    int64_t first, count;
    int64_t origin;
    int64_t first_tap, taps;
};

/* One axis of a convolution, plain or transposed. Output o belongs to phase o % step. */
struct phased_axis {
    int64_t input, output, kernel;
    int64_t step, stride, dilation, tap_step;
    const struct phase *phases;
    int64_t phase_count, most_taps;
    int64_t reach, lead; /* of all phases: see phased_needs */
};

static inline int64_t greatest_divisor(int64_t a, int64_t b)
{
    return b ? greatest_divisor(b, a % b) : a;
}

/* The least j >= 0 for which first + j * step >= position. */
static inline int64_t steps_to_reach(int64_t position, int64_t first, int64_t step)
{
    return step == 1 ? max64(position - first, 0) : ceil_div(max64(position - first, 0), step);
}

/* Resolves the window of a Conv or a ConvTranspose, fused or not, into VOLUME_AXES axes. */
frl_status phased_window(const struct step_request *request, struct phased_axis *axes);

/* The inputs that some outputs read, padding and all. */
struct row_range phased_needs(const struct phased_axis *axis, struct row_range outputs);

bool node_is_transposed(const struct node *node);

/* As fused_activation, for a transposed convolution too. */
struct scalar_function conv_activation(const struct node *node);

/* Asks for input 0 with its channels adjacent, and gives its strides: of an image, and then of
 * VOLUME_AXES axes. */
frl_status use_pixels(struct step_request *request, int64_t *image_stride, int64_t *strides);

#endif
