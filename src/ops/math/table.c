/* Element-wise operators. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(abs) \
    ROW(acos) \
    ROW(acosh) \
    ROW(add) \
    ROW(and) \
    ROW(asin) \
    ROW(asinh) \
    ROW(atan) \
    ROW(atanh) \
    ROW(bit_cast) \
    ROW(bit_shift) \
    ROW(bitwise_and) \
    ROW(bitwise_not) \
    ROW(bitwise_or) \
    ROW(bitwise_xor) \
    ROW(cast) \
    ROW(cast_like) \
    ROW(ceil) \
    ROW(celu) \
    ROW(clip) \
    ROW(clip_7) \
    ROW(cos) \
    ROW(cosh) \
    ROW(div) \
    ROW(elu) \
    ROW(equal) \
    ROW(erf) \
    ROW(exp) \
    ROW(expm1) \
    ROW(floor) \
    ROW(geglu) \
    ROW(gelu) \
    ROW(greater) \
    ROW(greater_or_equal) \
    ROW(hard_sigmoid) \
    ROW(hard_swish) \
    ROW(is_inf) \
    ROW(is_nan) \
    ROW(leaky_relu) \
    ROW(less) \
    ROW(less_or_equal) \
    ROW(log) \
    ROW(log1p) \
    ROW(max) \
    ROW(mean) \
    ROW(min) \
    ROW(mish) \
    ROW(mod) \
    ROW(mul) \
    ROW(neg) \
    ROW(not) \
    ROW(or) \
    ROW(pow) \
    ROW(prelu) \
    ROW(reciprocal) \
    ROW(relu) \
    ROW(round) \
    ROW(selu) \
    ROW(shrink) \
    ROW(sigmoid) \
    ROW(sign) \
    ROW(sin) \
    ROW(sinh) \
    ROW(softplus) \
    ROW(softsign) \
    ROW(sqrt) \
    ROW(sub) \
    ROW(sum) \
    ROW(swiglu) \
    ROW(swish) \
    ROW(tan) \
    ROW(tanh) \
    ROW(thresholded_relu) \
    ROW(where) \
    ROW(xor)
/* clang-format on */

OP_FAMILY(math);
