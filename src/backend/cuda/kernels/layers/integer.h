/* The arguments of the kernels for products of 8-bit codes. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_INTEGER_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_INTEGER_H

#include "backend/cuda/kernels/layers/window.h"

/* The left factor has a line of codes for each row, and the right for each column. A convolution's
 * rows are its output's pixels, its columns a group's filters, and its batch the groups. */
enum integer_role {
    INTEGER_LEFT,
    INTEGER_RIGHT,
    INTEGER_LEFT_ZERO,
    INTEGER_RIGHT_ZERO,
    INTEGER_LEFT_SCALE,
    INTEGER_RIGHT_SCALE,
    INTEGER_BIAS,
    INTEGER_LATE_BIAS,
    INTEGER_ADDEND,
    INTEGER_RESULT_SCALE,
    INTEGER_RESULT_ZERO,
    INTEGER_RESULT,
    INTEGER_ROLE_COUNT
};

enum {
    INTEGER_CHUNK = 16, /* codes that a thread loads at once */
    RANGE_BLOCKS = GPU_BLOCK
};

/* `data` is NULL if there is none. Steps are in elements. */
struct integer_operand {
    void *data;
    frl_dtype dtype;
    int64_t batch_steps[GPU_RANK];
    int64_t row_step, column_step;
};

/* As struct holding. */
struct gpu_holding {
    frl_dtype dtype;
    float scale, zero;
};

/* The sums are as in ops/quantize/integer_product.h, and what follows them as in FusedInteger. A
 * left line is `channels` contiguous codes for each tap of the window, which a matrix lacks. */
struct integer_arguments {
    struct integer_operand operands[INTEGER_ROLE_COUNT];
    int batch_rank;
    int64_t batch[GPU_RANK];
    int64_t rows, columns, depth, channels;
    struct gpu_window window;
    float alpha;
    struct scalar_function first_activation, second_activation;
    struct gpu_holding first, addend, second;
};

/* DynamicQuantizeMatMul's A. Each of `range_count` blocks finds the lowest and highest of a part.
 */
struct dynamic_codes_arguments {
    const void *values;
    frl_dtype dtype;
    int64_t count;
    int range_count;
    float *ranges, *scale;
    uint8_t *zero, *codes;
};

#endif
