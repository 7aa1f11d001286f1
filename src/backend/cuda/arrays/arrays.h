/* The GPU's lowerings of element-wise work, reductions and movement. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_ARRAYS_H
#define FRL_BACKEND_CUDA_ARRAYS_ARRAYS_H

#include "backend/cuda/lowerings.h"

frl_status gpu_lower_function(struct lowering *lowering, const struct node *node,
                              struct kernel *out);
frl_status gpu_lower_gather(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_plan_arg_extreme(struct step_request *request);
frl_status gpu_plan_batch_norm(struct step_request *request);
frl_status gpu_plan_cast(struct step_request *request);
frl_status gpu_plan_clip(struct step_request *request);
frl_status gpu_plan_concat(struct step_request *request);
frl_status gpu_plan_cumulative(struct step_request *request);
frl_status gpu_plan_dequantize(struct step_request *request);
frl_status gpu_plan_dynamic_quantize(struct step_request *request);
frl_status gpu_plan_general_layer_norm(struct step_request *request);
frl_status gpu_plan_group_norm(struct step_request *request);
frl_status gpu_plan_hardmax(struct step_request *request);
frl_status gpu_plan_lp_norm(struct step_request *request);
frl_status gpu_plan_lrn(struct step_request *request);
frl_status gpu_plan_mean_variance_norm(struct step_request *request);
frl_status gpu_plan_pointwise(struct step_request *request);
frl_status gpu_plan_quantize(struct step_request *request);
frl_status gpu_plan_reduce(struct step_request *request);
frl_status gpu_plan_softmax(struct step_request *request);
frl_status gpu_plan_top_k(struct step_request *request);
frl_status gpu_plan_where(struct step_request *request);

#endif
