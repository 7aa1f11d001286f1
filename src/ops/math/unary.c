/* Mathematical functions of one number. */
#include <tgmath.h>

#include "ops/math/elementwise.h"
#include "ops/math/exponential.h"

#define FUNCTION_OP(name, op_name, expression) \
    FLOAT_FUNCTION(name, expression);          \
    const struct op op_##name = ELEMENTWISE_OP(op_name, 1, DTYPES_FLOAT, .loops = &name##_loops)

FUNCTION_OP(acos, "Acos", acos(x));
FUNCTION_OP(acosh, "Acosh", acosh(x));
FUNCTION_OP(asin, "Asin", asin(x));
FUNCTION_OP(asinh, "Asinh", asinh(x));
FUNCTION_OP(atan, "Atan", atan(x));
FUNCTION_OP(atanh, "Atanh", atanh(x));
FUNCTION_OP(ceil, "Ceil", ceil(x));
FUNCTION_OP(cos, "Cos", cos(x));
FUNCTION_OP(cosh, "Cosh", cosh(x));
FUNCTION_OP(exp, "Exp", exp(x));
FUNCTION_OP(expm1, "Expm1", expm1(x));
FUNCTION_OP(floor, "Floor", floor(x));
FUNCTION_OP(log, "Log", log(x));
FUNCTION_OP(log1p, "Log1p", log1p(x));
FUNCTION_OP(reciprocal, "Reciprocal", 1 / x);
FUNCTION_OP(round, "Round", rint(x));
FUNCTION_OP(sin, "Sin", sin(x));
FUNCTION_OP(sinh, "Sinh", sinh(x));
FUNCTION_OP(sqrt, "Sqrt", sqrt(x));
FUNCTION_OP(tan, "Tan", tan(x));
FUNCTION_OP(tanh, "Tanh", sizeof x == sizeof(double) ? tanh_of_double(x) : tanh(x));

/* Opsets before 13 allow integers. */
FLOAT_FUNCTION(erf, erf(x));
const struct op op_erf = ELEMENTWISE_OP("Erf", 1, DTYPES_NUMBER, .loops = &erf_loops);

FLOAT_LOOPS(abs, fabs(x))
BLOCK_LOOP(abs_integer, int64_t, uint64_t, x < 0 ? -(uint64_t)x : (uint64_t)x)
BLOCK_LOOP(abs_natural, uint64_t, uint64_t, x)
static const struct loops abs_loops = {FLOAT_LOOP_FIELDS(abs), .integer = abs_integer,
                                       .natural = abs_natural};
const struct op op_abs = ELEMENTWISE_OP("Abs", 1, DTYPES_NUMBER, .loops = &abs_loops);

FLOAT_LOOPS(neg, -x)
BLOCK_LOOP(neg_integer, uint64_t, uint64_t, -x)
static const struct loops neg_loops = {FLOAT_LOOP_FIELDS(neg), .integer = neg_integer};
const struct op op_neg =
    ELEMENTWISE_OP("Neg", 1, DTYPES_FLOAT | DTYPES_SIGNED, .loops = &neg_loops);

/* Rounding an integer to a double keeps its sign. */
FLOAT_FUNCTION(sign, isnan(x) ? x : (float)((x > 0) - (x < 0)));
const struct op op_sign = ELEMENTWISE_OP("Sign", 1, DTYPES_NUMBER, .loops = &sign_loops);
