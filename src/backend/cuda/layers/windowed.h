/* What the lowerings of convolutions and pools share. */
#ifndef FRL_BACKEND_CUDA_LAYERS_WINDOWED_H
#define FRL_BACKEND_CUDA_LAYERS_WINDOWED_H

#include "backend/cuda/kernels/layers/window.h"
#include "backend/cuda/layers/layers.h"

/* For a window of up to GPU_SPATIAL axes. */
frl_status gpu_window_from(const struct window *window, struct gpu_window *out);

/* A convolution's weights: the packed ones, if the kernel has those as its state. Or else this asks
 * for them in `order`, and for the bias, and leaves both addresses NULL. */
frl_status use_conv_weights(struct step_request *request, enum weight_order order,
                            struct gpu_weights *out);

static inline const void *conv_weights_in(const struct step_call *call,
                                          const struct gpu_weights *weights)
{
    return weights->weights ? weights->weights : call->inputs[FUSED_WEIGHTS];
}

static inline const void *conv_bias_in(const struct step_call *call,
                                       const struct gpu_weights *weights)
{
    return weights->weights ? weights->bias : call->inputs[FUSED_BIAS];
}

/* One launch of a kernel that takes struct window_arguments. */
struct window_step {
    struct window_arguments arguments;
    enum gpu_kernel kernel;
    struct gpu_weights weights; /* of a pool, only `stored` is set */
    bool has_weights, has_residual;
};

/* For a step that has its kernel and weights: fills in the sizes, and makes the input, the residual
 * and the output channels-last. A thread makes a pack of channels if `packable` of them allow. */
frl_status window_step_prepare(struct step_request *request, const struct window *window,
                               int64_t packable, struct window_step *step);
frl_status window_step_launch(const struct step_call *call, const struct window_step *step,
                              const void *input);
frl_status window_step_accept(struct step_request *request, const char *name,
                              const struct window_step *step);

/* Convolutions by our own kernels: those of one filter for each channel, and those of any shape. */
frl_status gpu_plan_depthwise(struct step_request *request, const struct window *window);
frl_status gpu_plan_own_conv(struct step_request *request, const struct window *window);

#endif
