/* The GPU's lowerings of element-wise work, reductions and movement. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_ARRAYS_H
#define FRL_BACKEND_CUDA_ARRAYS_ARRAYS_H

#include "backend/cuda/lowerings.h"

frl_status gpu_lower_function(struct lowering *lowering, const struct node *node,
                              struct kernel *out);
frl_status gpu_lower_gather(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_random(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_plan_addressed_gather(struct step_request *request);
frl_status gpu_plan_arg_extreme(struct step_request *request);
frl_status gpu_plan_batch_norm(struct step_request *request);
frl_status gpu_plan_blocks(struct step_request *request);
frl_status gpu_plan_cast(struct step_request *request);
frl_status gpu_plan_center_crop_pad(struct step_request *request);
frl_status gpu_plan_clip(struct step_request *request);
frl_status gpu_plan_concat(struct step_request *request);
frl_status gpu_plan_constant_of_shape(struct step_request *request);
frl_status gpu_plan_cumulative(struct step_request *request);
frl_status gpu_plan_dequantize(struct step_request *request);
frl_status gpu_plan_dropout(struct step_request *request);
frl_status gpu_plan_dynamic_quantize(struct step_request *request);
frl_status gpu_plan_eye_like(struct step_request *request);
frl_status gpu_plan_gather_blocks(struct step_request *request);
frl_status gpu_plan_general_layer_norm(struct step_request *request);
frl_status gpu_plan_group_norm(struct step_request *request);
frl_status gpu_plan_hardmax(struct step_request *request);
frl_status gpu_plan_lp_norm(struct step_request *request);
frl_status gpu_plan_lrn(struct step_request *request);
frl_status gpu_plan_mean_variance_norm(struct step_request *request);
frl_status gpu_plan_one_hot(struct step_request *request);
frl_status gpu_plan_pad(struct step_request *request);
frl_status gpu_plan_pointwise(struct step_request *request);
frl_status gpu_plan_quantize(struct step_request *request);
frl_status gpu_plan_range(struct step_request *request);
frl_status gpu_plan_reduce(struct step_request *request);
frl_status gpu_plan_reverse_sequence(struct step_request *request);
frl_status gpu_plan_scatter(struct step_request *request);
frl_status gpu_plan_score_mask(struct step_request *request);
frl_status gpu_plan_softmax(struct step_request *request);
frl_status gpu_plan_split_bias(struct step_request *request);
frl_status gpu_plan_tile(struct step_request *request);
frl_status gpu_plan_top_k(struct step_request *request);
frl_status gpu_plan_trilu(struct step_request *request);
frl_status gpu_plan_where(struct step_request *request);

#endif
