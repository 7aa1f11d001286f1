/* A 2-D, channels-last convolution as a cuDNN execution plan. */
#ifndef FRL_BACKEND_CUDA_DNN_GRAPH_H
#define FRL_BACKEND_CUDA_DNN_GRAPH_H

#include "backend/cuda/gpu.h"
#include "ops/core/window.h"

/* relu(convolution + residual + bias), of which the last three are optional. */
struct dnn_problem {
    frl_dtype stored;
    bool allows_tf32;
    struct shape input, weights, output; /* of rank 4 */
    struct window_axis axes[2];
    bool has_residual, has_bias, has_relu;
};

enum dnn_operand {
    DNN_INPUT,
    DNN_WEIGHTS,
    DNN_OUTPUT,
    DNN_BIAS,
    DNN_RESIDUAL,
    DNN_OPERAND_COUNT
};

enum {
    MOST_DESCRIPTORS = 32
};

/* Reference-counted. */
struct dnn_plan {
    struct object object;
    CUcontext context;
    struct mutex running; /* cuDNN's plans are not thread-safe */
    cudnnBackendDescriptor_t execution;
    int64_t workspace_bytes;
    /* All that it was made from, and itself. */
    cudnnBackendDescriptor_t descriptors[MOST_DESCRIPTORS];
    int descriptor_count;
};

/* Takes the first engine of cuDNN's heuristic that needs no compiling and keeps the precision.
 * `*out` stays NULL if there is none. */
frl_status dnn_plan_create(struct card *card, const struct dnn_problem *problem,
                           struct dnn_plan **out);

/* `operands` is by enum dnn_operand, with NULL for those that the problem lacks. */
frl_status dnn_plan_run(struct dnn_plan *plan, struct queue *queue, void *const *operands,
                        void *workspace);

#endif
