/* The params of Cast, CastLike and BitCast. */
#ifndef FRL_OPS_MATH_CAST_H
#define FRL_OPS_MATH_CAST_H

#include "ops/op.h"

/* The signed 8-bit floats: all but float8_e8m0. */
enum cast_rounding {
    CAST_ROUND_UP,
    CAST_ROUND_DOWN,
    CAST_ROUND_NEAREST
};

struct cast_params {
    frl_dtype to;                /* FRL_UNDEFINED for CastLike */
    bool saturate;               /* only for 8-bit floats */
    enum cast_rounding rounding; /* only for float8_e8m0 */
};

/* What Cast and CastLike become where they make strings. */
extern const struct op op_cast_to_string;

#endif
