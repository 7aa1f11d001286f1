/* QuantizeLinear, DequantizeLinear and DynamicQuantizeLinear. */
#ifndef FRL_OPS_QUANTIZE_LINEAR_H
#define FRL_OPS_QUANTIZE_LINEAR_H

#include "ops/quantize/codes.h"

struct linear_params {
    int64_t axis;
    int64_t block_size;     /* 0 unless it is blocked */
    frl_dtype output_dtype; /* FRL_UNDEFINED to follow the inputs */
    frl_dtype precision;    /* of the division; FRL_UNDEFINED for the scale's */
    bool saturate;
};

/* The tensor as [outer, length, inner]. Element (o, l, i) has the scale and zero point at
 * o * outer_step + l / block_size * block_step + i * inner_step. */
struct linear_geometry {
    int64_t length, inner, block_size;
    int64_t outer_step, block_step, inner_step;
};

/* Checks the shapes of the three inputs against each other. */
frl_status linear_resolve(const struct linear_params *params, const struct view *inputs,
                          struct linear_geometry *out);

/* For uint8 codes that span a range which holds 0. */
struct affine affine_of_range(float low, float high);

/* DynamicQuantizeLinear's kernel: from float32 to uint8 `codes` that span the input's range. */
struct affine quantize_dynamically(const struct view *input, const struct view *codes,
                                   struct pool *pool);

#endif
