/* The product of 8-bit matrices, which every integer MatMul, Gemm and Conv comes down to:
 *     sums = (A - a_zero) (B - b_zero), in int32, which wraps and never saturates.
 * An int32 bias is added to the sums. An int32 output is that. Any other is that times
 * alpha * a_scale * b_scale: a float one plus a float bias, an 8-bit one quantized. */
#ifndef FRL_OPS_QUANTIZE_INTEGER_PRODUCT_H
#define FRL_OPS_QUANTIZE_INTEGER_PRODUCT_H

#include "ops/core/window.h"
#include "ops/quantize/codes.h"

/* A's zero point and scale may vary by row, B's by column, and the bias by both. */
enum product_role {
    ROLE_A,
    ROLE_B,
    ROLE_A_ZERO,
    ROLE_B_ZERO,
    ROLE_A_SCALE,
    ROLE_B_SCALE,
    ROLE_BIAS,
    ROLE_COUNT
};

/* Steps are in elements, and 0 where the operand is broadcast. */
struct product_operand {
    struct view view; /* of type FRL_UNDEFINED if there is none */
    int64_t batch_steps[MAX_RANK];
    int64_t row_step, column_step;
};

/* The output is row-major [batch..., m, n]. */
struct integer_product {
    struct shape batch;
    int64_t m, n, k;
    struct product_operand operands[ROLE_COUNT];
    /* With a rank above 0, B's rows are the channels of an image. They stand for the matrix that
     * has a row for each tap of each channel and a column for each window, with b_zero for padding.
     */
    struct window window;
    float alpha;
    const struct view *output_affine; /* the scale and zero point of an 8-bit output */
};

frl_status product_run(const struct integer_product *product, const struct view *output,
                       struct pool *pool);

#endif
