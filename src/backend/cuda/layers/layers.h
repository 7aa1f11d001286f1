/* The GPU's lowerings of layers, and what they share. */
#ifndef FRL_BACKEND_CUDA_LAYERS_LAYERS_H
#define FRL_BACKEND_CUDA_LAYERS_LAYERS_H

#include "backend/cuda/lowerings.h"

frl_status gpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out);
frl_status gpu_lower_integer(struct lowering *lowering, const struct node *node,
                             struct kernel *out);
frl_status gpu_lower_forest(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_linear(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_scaler(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_plan_pooling(struct step_request *request);
frl_status gpu_plan_resize(struct step_request *request);
frl_status gpu_plan_einsum(struct step_request *request);
frl_status gpu_plan_gemm(struct step_request *request);
frl_status gpu_plan_recurrent(struct step_request *request);
frl_status gpu_plan_low_bit(struct step_request *request);
frl_status gpu_plan_fourier(struct step_request *request);
frl_status gpu_plan_grid_sample(struct step_request *request);
frl_status gpu_plan_roi_align(struct step_request *request);
frl_status gpu_plan_normalizer(struct step_request *request);
frl_status gpu_plan_qlinear_average(struct step_request *request);
frl_status gpu_plan_qlinear_concat(struct step_request *request);
frl_status gpu_plan_qlinear_map(struct step_request *request);

enum {
    SCRATCH_ALIGNMENT = 256
};

/* Adds a part to the step's scratch memory, and returns its offset. A product's workspace comes
 * first, so this follows blas_choose. */
static inline int64_t scratch_part(struct step_request *request, int64_t count, frl_dtype dtype)
{
    int64_t offset = round_up((int64_t)request->scratch_bytes, SCRATCH_ALIGNMENT);

    request->scratch_bytes = (size_t)offset + (size_t)count * frl_dtype_size(dtype);
    return offset;
}

static inline void *scratch_at(const struct step_call *call, int64_t offset)
{
    return (char *)call->scratch + offset;
}

/* Of an aligned address after any number of steps, whose sizes in elements are ORed together. */
static inline int64_t alignment_after(int64_t steps, frl_dtype dtype)
{
    int64_t bytes = steps * (int64_t)frl_dtype_size(dtype) | OPERAND_ALIGNMENT;

    return bytes & -bytes;
}

/* Asks for an optional input row-major, in whichever type it is stored. */
static inline frl_status use_dense(struct step_request *request, size_t index)
{
    if (!op_has_input(request->call, index))
        return FRL_OK;
    FRL_TRY(request->use_input(request, index, NULL));
    return use_stored(request, index, request->inputs[index].stored,
                      layout_row_major(&request->call->inputs[index].shape));
}

#endif
