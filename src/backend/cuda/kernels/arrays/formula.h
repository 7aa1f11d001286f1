/* The arguments of the element-wise kernels. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_FORMULA_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_FORMULA_H

#include "backend/cuda/kernels/arrays/operands.h"

/* These go on from enum scalar_code. Each is its operator's function of x, y, alpha and beta. */
enum element_code {
    /* clang-format off */
    ELEMENT_ACOS = SCALAR_CODE_COUNT, ELEMENT_ACOSH, ELEMENT_ASIN, ELEMENT_ASINH, ELEMENT_ATAN,
    ELEMENT_ATANH, ELEMENT_COS, ELEMENT_COSH, ELEMENT_SIN, ELEMENT_SINH, ELEMENT_TAN,
    ELEMENT_CEIL, ELEMENT_FLOOR, ELEMENT_ROUND, ELEMENT_SIGN,
    ELEMENT_EXPM1, ELEMENT_LOG, ELEMENT_LOG1P, ELEMENT_POW, ELEMENT_MOD, ELEMENT_FMOD,
    ELEMENT_CELU, ELEMENT_ELU, ELEMENT_HARD_SWISH, ELEMENT_MISH, ELEMENT_SELU, ELEMENT_SHRINK,
    ELEMENT_SOFTPLUS, ELEMENT_SOFTSIGN, ELEMENT_THRESHOLDED_RELU,
    ELEMENT_EQUAL, ELEMENT_LESS, ELEMENT_LESS_OR_EQUAL, ELEMENT_GREATER, ELEMENT_GREATER_OR_EQUAL,
    ELEMENT_IS_INF, ELEMENT_IS_NAN, ELEMENT_NOT,
    ELEMENT_BITWISE_NOT, ELEMENT_BITWISE_AND, ELEMENT_BITWISE_OR, ELEMENT_BITWISE_XOR,
    ELEMENT_SHIFT_LEFT, ELEMENT_SHIFT_RIGHT,
    /* clang-format on */
    ELEMENT_ADD_ZERO_POINT, /* rint(x) + y, and -infinity for NaN */
    ELEMENT_WHERE,          /* condition ? x : y */
};

/* Registers count from 1, and start as the operands of their numbers. Two more sources are: */
enum {
    FROM_PREVIOUS = 0, /* the result of the instruction before */
    FROM_ALPHA = -1
};

enum {
    FORMULA_REGISTERS = 8
};

struct element_instruction {
    int code; /* an enum scalar_code or element_code */
    int left, right;
    int kept_in;   /* a register for the result, or 0 */
    int condition; /* a register */
    double alpha;
    float beta;
};

/* Operand 0 gets the last result. An input of type FRL_UNDEFINED reads as its own offset. */
struct formula_arguments {
    struct gpu_operands operands;
    struct gpu_nest nest;
    struct gpu_packing packing;
    int last_width; /* the elements of the last pack */
    int input_count;
    int count;
    struct element_instruction instructions[GPU_INSTRUCTIONS];
};

#endif
