/* The operators that aclop knows by name. Their meanings are TensorFlow's. */
#include <string.h>

#include "compat/acl/operators/writer.h"

static const struct single_operator operators[] = {
    {.name = "Add", .inputs = "x1 x2", .lines = "y = Add x1 x2"},
    {.name = "Sub", .inputs = "x1 x2", .lines = "y = Sub x1 x2"},
    {.name = "Mul", .inputs = "x1 x2", .lines = "y = Mul x1 x2"},
    {.name = "RealDiv", .inputs = "x1 x2", .lines = "y = Div x1 x2"},
    {.name = "Pow", .inputs = "x1 x2", .lines = "y = Pow x1 x2"},
    {.name = "MatMul", .inputs = "a b ?c", .write = write_product, .rank = 2},
    {.name = "MatMulV2", .inputs = "a b ?c ?!offset_w", .write = write_product, .rank = 2},
    {.name = "BatchMatMul", .inputs = "a b", .write = write_product},
    {.name = "GEMM", .inputs = "a b c alpha beta", .write = write_product, .rank = 2},
    {.name = "Relu", .inputs = "x", .lines = "y = Relu x"},
    {.name = "Sigmoid", .inputs = "x", .lines = "y = Sigmoid x", .flags = WANTS_FLOAT},
    {.name = "Tanh", .inputs = "x", .lines = "y = Tanh x", .flags = WANTS_FLOAT},
    {.name = "Exp", .inputs = "x", .write = write_exp, .flags = WANTS_FLOAT},
    {.name = "Sqrt", .inputs = "x", .lines = "y = Sqrt x", .flags = WANTS_FLOAT},
    {.name = "Gelu", .inputs = "x", .lines = "y = Gelu x approximate='tanh'", .flags = WANTS_FLOAT},
    {.name = "Identity", .inputs = "x", .lines = "y = Identity x"},
    {.name = "LeakyRelu",
     .inputs = "x",
     .lines = "y = LeakyRelu x alpha={negative_slope=0e0}",
     .flags = WANTS_FLOAT},
    {.name = "Cast", .inputs = "x", .lines = "y = Identity x", .flags = IN_NAMED_TYPE},
    {.name = "SoftmaxV2", .inputs = "x", .write = write_softmax, .flags = WANTS_FLOAT},
    {.name = "Conv2D",
     .inputs = "x filter ?bias ?!offset_w",
     .write = write_conv2d,
     .flags = WANTS_FLOAT,
     .rank = 4},
    {.name = "BiasAdd", .inputs = "x bias", .write = write_bias_add},
    {.name = "MaxPoolV3", .inputs = "x", .lines = "MaxPool", .write = write_pool_v2, .rank = 4},
    {.name = "AvgPoolV2",
     .inputs = "x",
     .lines = "AveragePool",
     .write = write_pool_v2,
     .flags = WANTS_FLOAT,
     .rank = 4},
    {.name = "BNInfer",
     .inputs = "x scale offset running_mean running_variance",
     .write = write_batch_norm,
     .flags = WANTS_FLOAT},
    {.name = "LayerNorm",
     .inputs = "x gamma beta",
     .lines = "variance",
     .write = write_layer_norm,
     .flags = WANTS_FLOAT,
     .more_outputs = 2},
    {.name = "ReduceSum", .inputs = "x =axes", .lines = "ReduceSum", .write = write_reduction},
    {.name = "ReduceMean", .inputs = "x =axes", .lines = "ReduceMean", .write = write_reduction},
    {.name = "ArgMaxV2",
     .inputs = "x =dimension",
     .lines = "y = ArgMax x axis={dimension} keepdims=0"},
    {.name = "Transpose", .inputs = "x =perm", .write = write_transpose},
    {.name = "Reshape", .inputs = "x =shape", .lines = "#axis; y = Reshape x {[shape} allowzero=1"},
    {.name = "GatherV2",
     .inputs = "x !indices =axis",
     .lines = "#batch_dims; y = Gather x indices axis={axis}"},
    {.name = "Slice", .inputs = "x =offsets =size", .write = write_slice},
    {.name = "ConcatD", .inputs = "*x", .lines = "y = Concat x... axis={concat_dim}"},
    {.name = "TopK",
     .inputs = "x =k",
     .lines = "y y1 = TopK x [{k}] axis={dim=-1} largest={largest=1}",
     .more_outputs = 1},
};

/* A final D says that an input has become an attribute, which every row allows. ArgMaxD also drops
 * its version. */
aclError aclop_find(const char *type, const struct single_operator **out)
{
    ACL_CHECK(type, ACL_ERROR_INVALID_PARAM, "the operator's type is NULL");
    const char *wanted = strcmp(type, "ArgMaxD") == 0 ? "ArgMaxV2" : type;

    for (*out = operators; *out < operators + COUNT_OF(operators); ++*out) {
        const char *name = (*out)->name, *rest = wanted;

        for (; *name && *name == *rest; name++)
            rest++;
        if (!*name && (!*rest || (strcmp(rest, "D") == 0 && strchr((*out)->inputs, '='))))
            return ACL_SUCCESS;
    }
    return ACL_FAIL(ACL_ERROR_OP_NOT_FOUND,
                    "there is no operator \"%.100s\". Only built-in ones run here, and no kernel "
                    "that was compiled for Ascend",
                    type);
}
