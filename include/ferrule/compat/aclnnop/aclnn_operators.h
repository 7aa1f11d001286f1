/* aclnn on Ferrule: every operator. The vendor's header for each one includes this.
 *
 * aclnnNAMEGetWorkspaceSize checks the arguments, plans, and gives an executor and a size of 0.
 * aclnnNAME queues the executor. The meanings are PyTorch's, and cubeMathType is ignored. */
#ifndef FERRULE_COMPAT_ACLNNOP_ACLNN_OPERATORS_H
#define FERRULE_COMPAT_ACLNNOP_ACLNN_OPERATORS_H

#include "../aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

#define FERRULE_ACLNN(name, ...)                                                         \
    ACL_FUNC_VISIBILITY aclnnStatus aclnn##name##GetWorkspaceSize(                       \
        __VA_ARGS__, uint64_t *workspaceSize, aclOpExecutor **executor);                 \
    ACL_FUNC_VISIBILITY aclnnStatus aclnn##name(void *workspace, uint64_t workspaceSize, \
                                                aclOpExecutor *executor, aclrtStream stream)

#define FERRULE_ACLNN_SUM(name)                                                                   \
    FERRULE_ACLNN(name, const aclTensor *self, const aclTensor *other, const aclScalar *alpha,    \
                  aclTensor *out);                                                                \
    FERRULE_ACLNN(name##s, const aclTensor *self, const aclScalar *other, const aclScalar *alpha, \
                  aclTensor *out);                                                                \
    FERRULE_ACLNN(Inplace##name, const aclTensor *self, const aclTensor *other,                   \
                  const aclScalar *alpha);                                                        \
    FERRULE_ACLNN(Inplace##name##s, const aclTensor *self, const aclScalar *other,                \
                  const aclScalar *alpha)

#define FERRULE_ACLNN_BINARY(name)                                                         \
    FERRULE_ACLNN(name, const aclTensor *self, const aclTensor *other, aclTensor *out);    \
    FERRULE_ACLNN(name##s, const aclTensor *self, const aclScalar *other, aclTensor *out); \
    FERRULE_ACLNN(Inplace##name, aclTensor *self, const aclTensor *other);                 \
    FERRULE_ACLNN(Inplace##name##s, aclTensor *self, const aclScalar *other)

#define FERRULE_ACLNN_UNARY(name)                               \
    FERRULE_ACLNN(name, const aclTensor *self, aclTensor *out); \
    FERRULE_ACLNN(Inplace##name, aclTensor *self)

FERRULE_ACLNN_SUM(Add);
FERRULE_ACLNN_SUM(Sub);
FERRULE_ACLNN_BINARY(Mul);
FERRULE_ACLNN_BINARY(Div);
FERRULE_ACLNN_UNARY(Sigmoid);
FERRULE_ACLNN_UNARY(Tanh);
FERRULE_ACLNN_UNARY(Exp);
FERRULE_ACLNN_UNARY(Sqrt);
FERRULE_ACLNN(Relu, const aclTensor *self, const aclTensor *out);
FERRULE_ACLNN(InplaceRelu, aclTensor *self);
FERRULE_ACLNN(Silu, const aclTensor *self, aclTensor *out);
/* By the tanh formula. */
FERRULE_ACLNN(Gelu, const aclTensor *self, aclTensor *out);
FERRULE_ACLNN(Softmax, const aclTensor *self, int64_t dim, aclTensor *out);
FERRULE_ACLNN(Cast, const aclTensor *self, aclDataType dtype, aclTensor *out);
FERRULE_ACLNN(InplaceCopy, aclTensor *self, const aclTensor *src);
FERRULE_ACLNN(InplaceFillScalar, aclTensor *self, const aclScalar *value);
FERRULE_ACLNN(InplaceZero, aclTensor *self);

FERRULE_ACLNN(Matmul, const aclTensor *self, const aclTensor *mat2, aclTensor *out,
              int8_t cubeMathType);
FERRULE_ACLNN(Mm, const aclTensor *self, const aclTensor *mat2, aclTensor *out,
              int8_t cubeMathType);
FERRULE_ACLNN(BatchMatMul, const aclTensor *self, const aclTensor *mat2, aclTensor *out,
              int8_t cubeMathType);
FERRULE_ACLNN(Addmm, const aclTensor *self, const aclTensor *mat1, const aclTensor *mat2,
              const aclScalar *beta, const aclScalar *alpha, aclTensor *out, int8_t cubeMathType);
FERRULE_ACLNN(Gemm, const aclTensor *a, const aclTensor *b, const aclTensor *c, float alpha,
              float beta, int64_t transA, int64_t transB, aclTensor *out, int8_t cubeMathType);

FERRULE_ACLNN(ReduceSum, const aclTensor *self, const aclIntArray *dims, bool keepDims,
              aclDataType dtype, aclTensor *out);
FERRULE_ACLNN(Mean, const aclTensor *self, const aclIntArray *dims, bool keepDims,
              aclDataType dtype, aclTensor *out);
FERRULE_ACLNN(ArgMax, const aclTensor *self, int64_t dim, bool keepDims, aclTensor *out);
FERRULE_ACLNN(Topk, const aclTensor *self, int64_t k, int64_t dim, bool largest, bool sorted,
              aclTensor *values, aclTensor *indices);

FERRULE_ACLNN(Cat, const aclTensorList *tensors, int64_t dim, aclTensor *out);
FERRULE_ACLNN(Permute, const aclTensor *self, const aclIntArray *dims, aclTensor *out);
FERRULE_ACLNN(IndexSelect, const aclTensor *self, int64_t dim, const aclTensor *index,
              aclTensor *out);
FERRULE_ACLNN(Embedding, const aclTensor *weight, const aclTensor *indices, const aclTensor *out);

FERRULE_ACLNN(LayerNorm, const aclTensor *input, const aclIntArray *normalizedShape,
              const aclTensor *weight, const aclTensor *bias, double eps, aclTensor *out,
              aclTensor *mean, aclTensor *rstd);
FERRULE_ACLNN(RmsNorm, const aclTensor *x, const aclTensor *gamma, double eps, const aclTensor *out,
              const aclTensor *rstd);
FERRULE_ACLNN(BatchNorm, const aclTensor *input, const aclTensor *weight, const aclTensor *bias,
              aclTensor *runningMean, aclTensor *runningVar, bool training, double momentum,
              double eps, aclTensor *out, aclTensor *saveMean, aclTensor *saveInvstd);

FERRULE_ACLNN(Convolution, const aclTensor *input, const aclTensor *weight, const aclTensor *bias,
              const aclIntArray *stride, const aclIntArray *padding, const aclIntArray *dilation,
              bool transposed, const aclIntArray *outputPadding, int64_t groups, aclTensor *out,
              int8_t cubeMathType);
FERRULE_ACLNN(MaxPool, const aclTensor *self, const aclIntArray *kernelSize,
              const aclIntArray *strides, int64_t autoPad, const aclIntArray *pads,
              const aclIntArray *dilations, int64_t ceilMode, aclTensor *out);
FERRULE_ACLNN(AvgPool2d, const aclTensor *self, const aclIntArray *kernelSize,
              const aclIntArray *strides, const aclIntArray *paddings, bool ceilMode,
              bool countIncludePad, int64_t divisorOverride, int8_t cubeMathType, aclTensor *out);
FERRULE_ACLNN(AdaptiveAvgPool2d, const aclTensor *self, const aclIntArray *outputSize,
              aclTensor *out);

#undef FERRULE_ACLNN_UNARY
#undef FERRULE_ACLNN_BINARY
#undef FERRULE_ACLNN_SUM
#undef FERRULE_ACLNN

#ifdef __cplusplus
}
#endif

#endif
