/* The GPU's lowerings of image layers. */
#ifndef FRL_BACKEND_CUDA_LAYERS_LAYERS_H
#define FRL_BACKEND_CUDA_LAYERS_LAYERS_H

#include "backend/cuda/lowerings.h"

frl_status gpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out);
frl_status gpu_plan_depthwise(struct step_request *request);
frl_status gpu_plan_pooling(struct step_request *request);
frl_status gpu_plan_resize(struct step_request *request);

#endif
