/* The operators that aclop knows by name. Their meanings are TensorFlow's. */
#include <string.h>

#include "compat/acl/operators/writer.h"

static const struct single_operator operators[] = {
    {"Add", "x1 x2", "y = Add x1 x2"},
    {"Sub", "x1 x2", "y = Sub x1 x2"},
    {"Mul", "x1 x2", "y = Mul x1 x2"},
    {"RealDiv", "x1 x2", "y = Div x1 x2"},
    {"Pow", "x1 x2", "y = Pow x1 x2"},
    {"MatMul", "a b ?c", .write = write_product, .rank = 2},
    {"MatMulV2", "a b ?c ?!offset_w", .write = write_product, .rank = 2},
    {"BatchMatMul", "a b", .write = write_product},
    {"GEMM", "a b c alpha beta", .write = write_product, .rank = 2},
    {"Relu", "x", "y = Relu x"},
    {"Sigmoid", "x", "y = Sigmoid x", .flags = WANTS_FLOAT},
    {"Tanh", "x", "y = Tanh x", .flags = WANTS_FLOAT},
    {"Exp", "x", .write = write_exp, .flags = WANTS_FLOAT},
    {"Sqrt", "x", "y = Sqrt x", .flags = WANTS_FLOAT},
    {"Gelu", "x", "y = Gelu x approximate='tanh'", .flags = WANTS_FLOAT},
    {"Identity", "x", "y = Identity x"},
    {"LeakyRelu", "x", "y = LeakyRelu x alpha={negative_slope=0e0}", .flags = WANTS_FLOAT},
    {"Cast", "x", "y = Identity x", .flags = IN_NAMED_TYPE},
    {"SoftmaxV2", "x", .write = write_softmax, .flags = WANTS_FLOAT},
    {"Conv2D", "x filter ?bias ?!offset_w", .write = write_conv2d, .flags = WANTS_FLOAT, .rank = 4},
    {"BiasAdd", "x bias", .write = write_bias_add},
    {"MaxPoolV3", "x", "MaxPool", write_pool_v2, .rank = 4},
    {"AvgPoolV2", "x", "AveragePool", write_pool_v2, WANTS_FLOAT, .rank = 4},
    {"BNInfer", "x scale offset running_mean running_variance", .write = write_batch_norm,
     .flags = WANTS_FLOAT},
    {"LayerNorm", "x gamma beta", "variance", write_layer_norm, WANTS_FLOAT, .more_outputs = 2},
    {"ReduceSum", "x =axes", "ReduceSum", write_reduction},
    {"ReduceMean", "x =axes", "ReduceMean", write_reduction},
    {"ArgMaxV2", "x =dimension", "y = ArgMax x axis={dimension} keepdims=0"},
    {"Transpose", "x =perm", .write = write_transpose},
    {"Reshape", "x =shape", "#axis; y = Reshape x {[shape} allowzero=1"},
    {"GatherV2", "x !indices =axis", "#batch_dims; y = Gather x indices axis={axis}"},
    {"Slice", "x =offsets =size", .write = write_slice},
    {"ConcatD", "*x", "y = Concat x... axis={concat_dim}"},
    {"TopK", "x =k", "y y1 = TopK x [{k}] axis={dim=-1} largest={largest=1}", .more_outputs = 1},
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
