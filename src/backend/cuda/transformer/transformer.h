/* The GPU's lowerings of products, attention and layer norms. */
#ifndef FRL_BACKEND_CUDA_TRANSFORMER_TRANSFORMER_H
#define FRL_BACKEND_CUDA_TRANSFORMER_TRANSFORMER_H

#include "backend/cuda/lowerings.h"

frl_status gpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_plan_attention(struct step_request *request);
frl_status gpu_plan_append_cache(struct step_request *request);
frl_status gpu_plan_rotary(struct step_request *request);
frl_status gpu_plan_tensor_scatter(struct step_request *request);
frl_status gpu_plan_token_positions(struct step_request *request);
frl_status gpu_plan_layer_norm(struct step_request *request);

#endif
