/* What the CPU back end's files share. Each lowers one kind of layer. */
#ifndef FRL_BACKEND_CPU_LOWERINGS_H
#define FRL_BACKEND_CPU_LOWERINGS_H

#include "backend/backend.h"
#include "backend/cpu/narrow_kernels.h"
#include "ops/fused/fused.h"

struct cpu_backend {
    struct backend backend;
    const struct cpu_kernels *kernels;
    const struct integer_kernels *integer;
    const struct bfloat16_kernels *bfloat16; /* NULL where float32 is faster */
};

static inline const struct cpu_backend *cpu_of(const struct backend *backend)
{
    return (const struct cpu_backend *)backend;
}

static inline const struct cpu_kernels *kernels_of(const struct backend *backend)
{
    return cpu_of(backend)->kernels;
}

static inline bool is_float32_call(const struct step_request *request)
{
    return request->call->inputs[0].dtype == FRL_FLOAT32;
}

/* Into how many tasks to cut `units` independent pieces, which together take `work` operations. */
int64_t cpu_task_count(int threads, int64_t units, double work);

/* The rows of its input that a window reads, padding and all. */
static inline struct row_range window_needs(const struct window_axis *down, struct row_range rows)
{
    return (struct row_range){rows.first * down->stride - down->pad_before,
                              (rows.end - 1) * down->stride - down->pad_before +
                                  (down->kernel - 1) * down->dilation + 1};
}

/* Asks for an input whose last axis is contiguous, which need not be row-major as a whole. */
frl_status cpu_use_rows(struct step_request *request, size_t index);

/* Whether the input lies so now, and that is not also row-major. */
static inline bool cpu_is_channels_last(const struct step_request *request, size_t index)
{
    const struct shape *shape = &request->call->inputs[index].shape;

    return shape->rank > 2 && shape->dims[1] > 1 && request->inputs[index].layout.strides[1] == 1 &&
           shape_span(shape, 2, shape->rank) > 1;
}

frl_status cpu_lower(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_plan_copy(struct step_request *request);
frl_status cpu_plan_concat(struct step_request *request);
frl_status cpu_plan_resize(struct step_request *request);
frl_status cpu_plan_spatial_mean(struct step_request *request);
frl_status cpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out);
frl_status cpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_depthwise(struct lowering *lowering, const struct node *node,
                               struct kernel *out);
frl_status cpu_lower_integer(struct lowering *lowering, const struct node *node,
                             struct kernel *out);
frl_status cpu_lower_recurrent(struct lowering *lowering, const struct node *node,
                               struct kernel *out);
frl_status cpu_plan_quantize(struct step_request *request);
frl_status cpu_plan_dequantize(struct step_request *request);
frl_status cpu_plan_dynamic_quantize(struct step_request *request);
frl_status cpu_plan_byte_pooling(struct step_request *request, const struct window *window);
frl_status cpu_plan_pooling(struct step_request *request);
frl_status cpu_plan_attention(struct step_request *request);
frl_status cpu_plan_softmax(struct step_request *request);
frl_status cpu_plan_layer_norm(struct step_request *request);
frl_status cpu_plan_pointwise(struct step_request *request);

#endif
