/* The element-wise functions that back ends have vector forms of. This header is also CUDA C++. */
#ifndef FRL_OPS_FUSED_SCALAR_FUNCTION_H
#define FRL_OPS_FUSED_SCALAR_FUNCTION_H

/* Of x, and for the binary ones y. A NaN in x or y gives a NaN. */
enum scalar_code {
    SCALAR_IDENTITY,
    SCALAR_RELU,
    SCALAR_CLIP,         /* min(max(x, alpha), beta) */
    SCALAR_LEAKY_RELU,   /* x < 0 ? alpha * x : x */
    SCALAR_HARD_SIGMOID, /* min(max(alpha * x + beta, 0), 1) */
    SCALAR_HARD_SWISH,   /* x * min(max(alpha * x + beta, 0), 1) */
    SCALAR_SIGMOID,
    SCALAR_SWISH, /* x * sigmoid(alpha * x) */
    SCALAR_GELU,
    SCALAR_GELU_TANH,
    SCALAR_TANH,
    SCALAR_ERF,
    SCALAR_EXP,
    SCALAR_SQRT,
    SCALAR_RECIPROCAL,
    SCALAR_ABS,
    SCALAR_NEG,
    SCALAR_SQUARE,
    SCALAR_CUBE,

    SCALAR_ADD,
    SCALAR_SUB,
    SCALAR_MUL,
    SCALAR_DIV,
    SCALAR_MIN,
    SCALAR_MAX,
    SCALAR_PRELU, /* x < 0 ? y * x : x */
    SCALAR_CODE_COUNT,
    SCALAR_FIRST_BINARY = SCALAR_ADD,
};

struct scalar_function {
    enum scalar_code code;
    float alpha, beta;
};

#endif
