/* DeformConv is a convolution of one tap over the result of the private DeformConvWindows, which
 * has the same inputs and gives every output position's window as its channels. */
#ifndef FRL_OPS_NN_DEFORM_CONV_H
#define FRL_OPS_NN_DEFORM_CONV_H

#include "ops/core/conv.h"

enum {
    DEFORM_INPUT,
    DEFORM_WEIGHTS,
    DEFORM_OFFSETS,
    DEFORM_BIAS,
    DEFORM_MASK
};

struct deformed_windows {
    struct window window;
    int64_t kernel_size;
    /* The input's channels in each group of the convolution, and in each group of offsets. */
    int64_t group_depth, offset_depth;
};

frl_status deformed_windows_resolve(const struct op_call *call, struct deformed_windows *out);

/* Where one tap of an input channel goes. The order is group, tap, channel. */
static inline int64_t deformed_channel(const struct deformed_windows *windows, int64_t channel,
                                       int64_t tap)
{
    const int64_t depth = windows->group_depth;

    return (channel / depth * windows->kernel_size + tap) * depth + channel % depth;
}

#endif
