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

/* For uint8 codes that span a range which holds 0. */
struct affine affine_of_range(float low, float high);

/* DynamicQuantizeLinear's kernel: from float32 to uint8 `codes` that span the input's range. */
struct affine quantize_dynamically(const struct view *input, const struct view *codes,
                                   struct pool *pool);

/* What that and then DequantizeLinear would give. */
void round_dynamically(const float *values, int64_t count, float *out);

#endif
