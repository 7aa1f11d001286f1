/* ConvTranspose: inputs x [batch, channels, ...], weights [channels, filters / groups, ...],
 * bias [filters]. */
#ifndef FRL_OPS_NN_CONV_TRANSPOSE_H
#define FRL_OPS_NN_CONV_TRANSPOSE_H

#include "ops/core/conv.h"
#include "ops/scalar_function.h"

struct conv_transpose_params {
    struct conv_params conv;
    struct int_list output_padding, output_shape;
};

/* FusedConvTranspose is to ConvTranspose what FusedConv is to Conv. It is made only for the CPU. */
struct fused_transposed_params {
    struct conv_transpose_params transpose;
    struct scalar_function activation;
};

frl_status conv_transpose_shape(const struct op_call *call);
double conv_transpose_flops(const struct op_call *call);

/* Gives the window of the convolution that this one transposes: each axis's `output` is the size of
 * x, and its `input` that of the result. `pad_after` is negative where the result reaches beyond
 * the last window. `kernel` is as for window_resolve. */
frl_status conv_transpose_window(const struct conv_transpose_params *params,
                                 const struct shape *input, const int64_t *kernel,
                                 struct window *out);

/* The shape of the result. */
struct shape conv_transpose_output(const struct window *window, int64_t batch, int64_t channels);

#endif
