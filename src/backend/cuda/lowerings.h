/* What the CUDA back end's lowerings share. */
#ifndef FRL_BACKEND_CUDA_LOWERINGS_H
#define FRL_BACKEND_CUDA_LOWERINGS_H

#include "backend/cuda/gpu.h"
#include "ops/core/window.h"
#include "ops/fused/fused.h"

#define GPU_FLOATS (DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF)

extern const struct lowering_row *const gpu_tables[];
frl_status gpu_plan_copy(struct step_request *request);

/* The type in which products read and write a value of type `dtype`. Other kernels follow their
 * inputs, so what no product touches, such as a mask, stays in float32. */
static inline frl_dtype working_dtype(frl_precision precision, frl_dtype dtype)
{
    if (dtype == FRL_FLOAT32 && precision == FRL_PRECISION_FP16)
        return FRL_FLOAT16;
    return dtype == FRL_FLOAT32 && precision == FRL_PRECISION_BF16 ? FRL_BFLOAT16 : dtype;
}

static inline bool is_float_call(const struct step_request *request)
{
    return dtype_in(request->call->inputs[0].dtype, GPU_FLOATS);
}

/* Stores output 0 in half precision if an input of its type is. */
void follow_inputs(struct step_request *request);

/* The power of two, up to 256, by which the operand's address is known to divide. */
static inline int64_t operand_alignment(const struct operand *operand)
{
    int64_t bytes = operand->layout.offset * (int64_t)frl_dtype_size(operand->stored) | 256;

    return bytes & -bytes;
}

/* Asks for an optional input, stored as `stored`, in `layout`, and aligned to 16 bytes. */
frl_status use_stored(struct step_request *request, size_t index, frl_dtype stored,
                      struct layout layout);

/* A new tensor on the GPU with the view's elements as `stored`. */
frl_status upload_as(const struct backend *backend, const struct view *view, frl_dtype stored,
                     struct tensor **out);

/* How a weight is laid out. It is always seen as [rows, channels, taps]. */
enum weight_order {
    WEIGHT_AS_IS,
    WEIGHT_TRANSPOSED,    /* [rest, rows] */
    WEIGHT_CHANNELS_LAST, /* [rows, taps, channels], the channels padded with zeros */
};

/* The state of a kernel with packed weights. */
struct gpu_weights {
    frl_dtype stored;
    const void *weights;
    const void *bias; /* or NULL */
    int64_t channels; /* padded */
    struct scalar_function activation;
};

/* Whether the node's weights are a constant that the GPU can take, and its bias, if any, too. */
bool has_gpu_weights(const struct node *node);

/* Claims a plain or fused product or convolution. */
frl_status claim_weighted(struct lowering *lowering, const struct node *node,
                          enum weight_order order, int64_t channels,
                          frl_status (*plan)(struct step_request *), struct kernel *out);

frl_status pack_weight(struct lowering *lowering, const struct constant *constant,
                       enum weight_order order, int64_t channels, const void **out);

/* No other back end can take over packed weights. So this runs where a library has no kernel. */
static inline frl_status run_plain_product(const struct step_call *call, const void *input,
                                           struct plain_product_arguments arguments)
{
    arguments.input = input;
    arguments.output = call->outputs[0];
    return step_launch(call, KERNEL_plain_product, arguments.count, &arguments);
}

frl_status narrow_axis(const struct window_axis *axis, struct gpu_window_axis *out);

/* Finishes a product in place, with whatever the library that computed it could not do. */
frl_status run_epilogue(const struct step_call *call, frl_dtype stored,
                        struct epilogue_arguments arguments);

frl_status gpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_conv(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_conv_transpose(struct lowering *lowering, const struct node *node,
                                    struct kernel *out);
frl_status gpu_lower_gather(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status gpu_lower_exact(struct lowering *lowering, const struct node *node, struct kernel *out);

/* The input is [rows, depth] at `row_stride`, and the output has its layout. */
frl_status gpu_plan_dense_rows(struct step_request *request, int64_t rows, int64_t depth,
                               int64_t row_stride);

frl_status gpu_plan_depthwise(struct step_request *request);
frl_status gpu_plan_pooling(struct step_request *request);
frl_status gpu_plan_pointwise(struct step_request *request);
frl_status gpu_plan_concat(struct step_request *request);
frl_status gpu_plan_resize(struct step_request *request);
frl_status gpu_plan_softmax(struct step_request *request);
frl_status gpu_plan_reduce(struct step_request *request);
frl_status gpu_plan_layer_norm(struct step_request *request);
frl_status gpu_plan_attention(struct step_request *request);

#endif
