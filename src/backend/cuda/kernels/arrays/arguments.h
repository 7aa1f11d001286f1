/* The kernels for element-wise work, reductions and movement, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H

#include "backend/cuda/kernels/arguments.h"

/* clang-format off */
#define ARRAYS_KERNELS(ROW) \
    ROW(copy) ROW(pointwise) ROW(exact) ROW(gather) ROW(reduce) ROW(softmax)
/* clang-format on */

/* Moves `size` bytes an element, or converts between floats if the types differ. */
struct copy_arguments {
    struct gpu_walk walk;
    int size;
};

struct gpu_instruction {
    struct scalar_function function;
    int left, right;
};

/* Registers as in struct pointwise_program. */
struct pointwise_arguments {
    struct gpu_walk walk;
    int count;
    struct gpu_instruction instructions[GPU_INSTRUCTIONS];
};

/* Operators on any types, computed in int64 or in double. */
enum exact_code {
    EXACT_CAST,
    EXACT_WHERE,
    EXACT_NOT,
    EXACT_IS_NAN,
    EXACT_EQUAL,
    EXACT_LESS,
    EXACT_LESS_OR_EQUAL,
    EXACT_GREATER,
    EXACT_GREATER_OR_EQUAL,
    EXACT_AND,
    EXACT_OR,
    EXACT_XOR,
    EXACT_ADD,
    EXACT_SUB,
    EXACT_MUL,
    EXACT_POW,
};

struct exact_arguments {
    struct gpu_walk walk;
    enum exact_code code;
    bool real;
};

/* Rows of `units` pieces of `size` bytes. A bad index is reported through `report`. */
struct gather_arguments {
    const void *data, *indices;
    void *output;
    struct fault_report report;
    frl_dtype index_dtype;
    int size;
    int64_t count, index_count, length, units;
};

/* The input is [outer, length, inner], and a warp takes one line along `length`. */
enum line_code {
    LINE_SUM,
    LINE_MEAN,
    LINE_LARGEST,
    LINE_SMALLEST,
    LINE_SOFTMAX,
    LINE_LOG_SOFTMAX
};

struct line_arguments {
    const void *input;
    void *output;
    frl_dtype dtype;
    enum line_code code;
    int64_t lines, length, inner;
};

#endif
