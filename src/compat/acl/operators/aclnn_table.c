/* aclnn's operators. Each has its C parameters, its row, and what each parameter is to that. */
#include "compat/acl/operators/aclnn.h"
#include "compat/acl/operators/writer.h"

/* clang-format off */
#define UNWRAP(...) __VA_ARGS__

#define OPERATOR(Name, declarations, row, ...) \
    aclnnStatus aclnn##Name##GetWorkspaceSize(UNWRAP declarations, uint64_t *workspaceSize, \
                                              aclOpExecutor **executor) \
    { \
        static const struct single_operator op = {"aclnn" #Name, UNWRAP row}; \
        const struct parameter parameters[] = {__VA_ARGS__}; \
        return aclnn_prepare(&op, parameters, COUNT_OF(parameters), workspaceSize, executor); \
    } \
    aclnnStatus aclnn##Name(void *workspace, uint64_t workspaceSize, aclOpExecutor *executor, \
                            aclrtStream stream) \
    { \
        return aclnn_launch(executor, stream); \
    }

#define IN(name) {ROLE_INPUT, #name, name}
#define MAYBE_IN(name) {ROLE_INPUT, #name, name, true}
#define OUT(name) {ROLE_OUTPUT, #name, name}
#define MAYBE_OUT(name) {ROLE_OUTPUT, #name, name, true}
#define SCALAR(name) {ROLE_SCALAR, #name, name}
#define FACTOR(name) {ROLE_FACTOR, #name, name}
#define REAL_FACTOR(value) {ROLE_REAL_FACTOR, .real = (value)}
#define INT(name) {ROLE_INT, #name, .integer = (name)}
#define REAL(name) {ROLE_REAL, #name, .real = (name)}
#define ARRAY(name) {ROLE_INTS, #name, name}
#define MAYBE_ARRAY(name) {ROLE_INTS, #name, name, true}

typedef const aclTensor *tensor_in;
typedef aclTensor *tensor_out;
typedef const aclScalar *scalar_in;
typedef const aclIntArray *ints_in;

#define SUM_ROW(Name) ("x other ?alpha", "?alpha other = Mul other alpha; y = " #Name " x other")
#define SUM(Name) \
    OPERATOR(Name, (tensor_in self, tensor_in other, scalar_in alpha, tensor_out out), \
             SUM_ROW(Name), IN(self), IN(other), FACTOR(alpha), OUT(out)) \
    OPERATOR(Name##s, (tensor_in self, scalar_in other, scalar_in alpha, tensor_out out), \
             SUM_ROW(Name), IN(self), SCALAR(other), FACTOR(alpha), OUT(out)) \
    OPERATOR(Inplace##Name, (tensor_in self, tensor_in other, scalar_in alpha), \
             SUM_ROW(Name), IN(self), IN(other), FACTOR(alpha), OUT(self)) \
    OPERATOR(Inplace##Name##s, (tensor_in self, scalar_in other, scalar_in alpha), \
             SUM_ROW(Name), IN(self), SCALAR(other), FACTOR(alpha), OUT(self))

#define BINARY_ROW(Name, how) ("x other", "y = " #Name " x other", .flags = (how))
#define BINARY(Name, how) \
    OPERATOR(Name, (tensor_in self, tensor_in other, tensor_out out), \
             BINARY_ROW(Name, how), IN(self), IN(other), OUT(out)) \
    OPERATOR(Name##s, (tensor_in self, scalar_in other, tensor_out out), \
             BINARY_ROW(Name, how), IN(self), SCALAR(other), OUT(out)) \
    OPERATOR(Inplace##Name, (tensor_out self, tensor_in other), \
             BINARY_ROW(Name, how), IN(self), IN(other), OUT(self)) \
    OPERATOR(Inplace##Name##s, (tensor_out self, scalar_in other), \
             BINARY_ROW(Name, how), IN(self), SCALAR(other), OUT(self))

#define UNARY(Name, Output, how) \
    OPERATOR(Name, (tensor_in self, Output out), \
             ("x", "y = " #Name " x", .flags = (how)), IN(self), OUT(out)) \
    OPERATOR(Inplace##Name, (tensor_out self), \
             ("x", "y = " #Name " x", .flags = (how)), IN(self), OUT(self))

#define PRODUCT(Name, axes) \
    OPERATOR(Name, (tensor_in self, tensor_in mat2, tensor_out out, int8_t cubeMathType), \
             ("a b", .write = write_product, .rank = (axes)), IN(self), IN(mat2), OUT(out))

#define REDUCTION(Name, standard) \
    OPERATOR(Name, (tensor_in self, ints_in dims, bool keepDims, aclDataType dtype, tensor_out out), \
             ("x", standard, write_reduction, IN_OUTPUT_TYPE | IN_NAMED_TYPE | ALL_AXES_IF_NONE), \
             IN(self), ARRAY(dims), INT(keepDims), INT(dtype), OUT(out))

SUM(Add)
SUM(Sub)
BINARY(Mul, 0)
BINARY(Div, WANTS_FLOAT)
UNARY(Relu, tensor_in, 0)
UNARY(Sigmoid, tensor_out, WANTS_FLOAT)
UNARY(Tanh, tensor_out, WANTS_FLOAT)
UNARY(Exp, tensor_out, WANTS_FLOAT)
UNARY(Sqrt, tensor_out, WANTS_FLOAT)
PRODUCT(Matmul, 0)
PRODUCT(Mm, 2)
PRODUCT(BatchMatMul, 3)
REDUCTION(ReduceSum, "ReduceSum")
REDUCTION(Mean, "ReduceMean")

OPERATOR(Silu, (tensor_in self, tensor_out out),
         ("x", "gate = Sigmoid x; y = Mul x gate", .flags = WANTS_FLOAT), IN(self), OUT(out))
OPERATOR(Gelu, (tensor_in self, tensor_out out),
         ("x", "y = Gelu x approximate='tanh'", .flags = WANTS_FLOAT), IN(self), OUT(out))
OPERATOR(Softmax, (tensor_in self, int64_t dim, tensor_out out),
         ("x", .write = write_softmax, .flags = WANTS_FLOAT), IN(self), INT(dim), OUT(out))
OPERATOR(Cast, (tensor_in self, aclDataType dtype, tensor_out out),
         ("x", "y = Identity x", .flags = IN_NAMED_TYPE), IN(self), INT(dtype), OUT(out))
OPERATOR(InplaceCopy, (tensor_out self, tensor_in src),
         ("x", .write = write_fill, .flags = IN_OUTPUT_TYPE), IN(src), OUT(self))
OPERATOR(InplaceFillScalar, (tensor_out self, scalar_in value),
         ("x", .write = write_fill, .flags = IN_OUTPUT_TYPE), SCALAR(value), OUT(self))
OPERATOR(InplaceZero, (tensor_out self),
         ("x", .write = write_fill, .flags = IN_OUTPUT_TYPE), REAL_FACTOR(0), OUT(self))

OPERATOR(Addmm, (tensor_in self, tensor_in mat1, tensor_in mat2, scalar_in beta, scalar_in alpha,
                 tensor_out out, int8_t cubeMathType),
         ("c a b ?alpha ?beta", .write = write_product),
         IN(self), IN(mat1), IN(mat2), FACTOR(alpha), FACTOR(beta), OUT(out))
OPERATOR(Gemm, (tensor_in a, tensor_in b, tensor_in c, float alpha, float beta, int64_t transA,
                int64_t transB, tensor_out out, int8_t cubeMathType),
         ("a b ?c ?alpha ?beta", .write = write_product, .rank = 2),
         IN(a), IN(b), MAYBE_IN(c), REAL_FACTOR(alpha), REAL_FACTOR(beta), INT(transA), INT(transB),
         OUT(out))

OPERATOR(ArgMax, (tensor_in self, int64_t dim, bool keepDims, tensor_out out),
         ("x", "y = ArgMax x axis={dim} keepdims={keepDims}"),
         IN(self), INT(dim), INT(keepDims), OUT(out))
OPERATOR(Topk, (tensor_in self, int64_t k, int64_t dim, bool largest, bool sorted,
                tensor_out values, tensor_out indices),
         ("x", "y y1 = TopK x [{k}] axis={dim} largest={largest}", .more_outputs = 1),
         IN(self), INT(k), INT(dim), INT(largest), OUT(values), OUT(indices))

OPERATOR(Cat, (const aclTensorList *tensors, int64_t dim, tensor_out out),
         ("*x", "y = Concat x... axis={dim}"), {ROLE_INPUT_LIST, "tensors", tensors}, INT(dim), OUT(out))
OPERATOR(Permute, (tensor_in self, ints_in dims, tensor_out out),
         ("x", .write = write_transpose), IN(self), ARRAY(dims), OUT(out))
OPERATOR(IndexSelect, (tensor_in self, int64_t dim, tensor_in index, tensor_out out),
         ("x !index", "y = Gather x index axis={dim}"), IN(self), IN(index), INT(dim), OUT(out))
OPERATOR(Embedding, (tensor_in weight, tensor_in indices, tensor_in out),
         ("x !index", "y = Gather x index"), IN(weight), IN(indices), OUT(out))

OPERATOR(LayerNorm, (tensor_in input, ints_in normalizedShape, tensor_in weight, tensor_in bias,
                     double eps, tensor_out out, tensor_out mean, tensor_out rstd),
         ("x ?gamma ?beta", "inverse", write_layer_norm, WANTS_FLOAT, .more_outputs = 2),
         IN(input), MAYBE_IN(weight), MAYBE_IN(bias), ARRAY(normalizedShape), REAL(eps), OUT(out),
         MAYBE_OUT(mean), MAYBE_OUT(rstd))
OPERATOR(RmsNorm, (tensor_in x, tensor_in gamma, double eps, tensor_in out, tensor_in rstd),
         ("x gamma", .write = write_rms_norm, .flags = WANTS_FLOAT, .more_outputs = 1),
         IN(x), IN(gamma), REAL(eps), OUT(out), MAYBE_OUT(rstd))
OPERATOR(BatchNorm, (tensor_in input, tensor_in weight, tensor_in bias, tensor_out runningMean,
                     tensor_out runningVar, bool training, double momentum, double eps,
                     tensor_out out, tensor_out saveMean, tensor_out saveInvstd),
         ("x ?scale ?offset ?running_mean ?running_variance", .write = write_batch_norm,
          .flags = WANTS_FLOAT | WIDE_IN_TRAINING, .more_outputs = 4),
         IN(input), MAYBE_IN(weight), MAYBE_IN(bias), MAYBE_IN(runningMean), MAYBE_IN(runningVar),
         INT(training), REAL(momentum), REAL(eps), OUT(out),
         MAYBE_OUT(training ? saveMean : NULL), MAYBE_OUT(training ? saveInvstd : NULL),
         MAYBE_OUT(training ? runningMean : NULL), MAYBE_OUT(training ? runningVar : NULL))

OPERATOR(Convolution, (tensor_in input, tensor_in weight, tensor_in bias, ints_in stride,
                       ints_in padding, ints_in dilation, bool transposed, ints_in outputPadding,
                       int64_t groups, tensor_out out, int8_t cubeMathType),
         ("x filter ?bias", .write = write_convolution, .flags = WANTS_FLOAT),
         IN(input), IN(weight), MAYBE_IN(bias), ARRAY(stride), ARRAY(padding), ARRAY(dilation),
         INT(transposed), MAYBE_ARRAY(outputPadding), INT(groups), OUT(out))
OPERATOR(MaxPool, (tensor_in self, ints_in kernelSize, ints_in strides, int64_t autoPad,
                   ints_in pads, ints_in dilations, int64_t ceilMode, tensor_out out),
         ("x", .write = write_max_pool),
         IN(self), ARRAY(kernelSize), MAYBE_ARRAY(strides), INT(autoPad), MAYBE_ARRAY(pads),
         MAYBE_ARRAY(dilations), INT(ceilMode), OUT(out))
OPERATOR(AvgPool2d, (tensor_in self, ints_in kernelSize, ints_in strides, ints_in paddings,
                     bool ceilMode, bool countIncludePad, int64_t divisorOverride,
                     int8_t cubeMathType, tensor_out out),
         ("x", .write = write_average_pool, .flags = WANTS_FLOAT),
         IN(self), ARRAY(kernelSize), MAYBE_ARRAY(strides), MAYBE_ARRAY(paddings), INT(ceilMode),
         INT(countIncludePad), INT(divisorOverride), OUT(out))
OPERATOR(AdaptiveAvgPool2d, (tensor_in self, ints_in outputSize, tensor_out out),
         ("x", .write = write_adaptive_pool, .flags = WANTS_FLOAT),
         IN(self), ARRAY(outputSize), OUT(out))
/* clang-format on */
