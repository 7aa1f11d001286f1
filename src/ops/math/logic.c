/* Comparisons, tests, and operations on truth values and bits. */
#include <math.h>
#include <string.h>

#include "ops/math/cast.h"
#include "ops/math/elementwise.h"

#define COMPARISON_LOOPS(name, relation)                    \
    BLOCK_LOOP(name##_single, float, uint8_t, x relation y) \
    BLOCK_LOOP(name##_real, double, uint8_t, x relation y)  \
    BLOCK_LOOP(name##_integer, int64_t, uint8_t, x relation y)

#define ORDER_OP(name, op_name, relation)                                                         \
    COMPARISON_LOOPS(name, relation)                                                              \
    BLOCK_LOOP(name##_natural, uint64_t, uint8_t, x relation y)                                   \
    static const struct loops name##_loops = {FLOAT_LOOP_FIELDS(name), .integer = name##_integer, \
                                              .natural = name##_natural, .predicate = true};      \
    const struct op op_##name = ELEMENTWISE_OP(op_name, 2, DTYPES_NUMBER, .loops = &name##_loops)

ORDER_OP(less, "Less", <);
ORDER_OP(less_or_equal, "LessOrEqual", <=);
ORDER_OP(greater, "Greater", >);
ORDER_OP(greater_or_equal, "GreaterOrEqual", >=);

static bool same_text(frl_string x, frl_string y)
{
    return x.length == y.length && (x.length == 0 || memcmp(x.data, y.data, x.length) == 0);
}

COMPARISON_LOOPS(equal, ==)
BLOCK_LOOP(equal_logical, uint8_t, uint8_t, !x == !y)
BLOCK_LOOP(equal_text, frl_string, uint8_t, same_text(x, y))
static const struct loops equal_loops = {FLOAT_LOOP_FIELDS(equal), .integer = equal_integer,
                                         .logical = equal_logical, .text = equal_text,
                                         .predicate = true};
const struct op op_equal = ELEMENTWISE_OP(
    "Equal", 2, DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_STRING), .loops = &equal_loops);

#define TEST_OP(name, op_name, expression, ...)                                            \
    BLOCK_LOOP(name##_single, float, uint8_t, expression)                                  \
    BLOCK_LOOP(name##_real, double, uint8_t, expression)                                   \
    static const struct loops name##_loops = {FLOAT_LOOP_FIELDS(name), .predicate = true}; \
    const struct op op_##name = ELEMENTWISE_OP(op_name, 1, DTYPES_FLOAT | DTYPES_FLOAT8,   \
                                               .loops = &name##_loops, __VA_ARGS__)

/* alpha and beta become the two values to look for. NaN equals nothing. */
static frl_status is_inf_choose(const struct node *node, struct elementwise_params *params)
{
    bool negative = true, positive = true;

    FRL_TRY(attribute_bool(node, "detect_negative", &negative));
    FRL_TRY(attribute_bool(node, "detect_positive", &positive));
    params->alpha = negative ? -INFINITY : NAN;
    params->beta = positive ? INFINITY : NAN;
    return FRL_OK;
}

TEST_OP(is_inf, "IsInf", x == alpha || x == beta, .choose = is_inf_choose);
TEST_OP(is_nan, "IsNaN", isnan(x) != 0, .choose = NULL);

/* A caller's true can be any byte but 0. */
#define LOGICAL_OP(name, op_name, inputs, expression)                     \
    BLOCK_LOOP(name##_logical, uint8_t, uint8_t, expression)              \
    static const struct loops name##_loops = {.logical = name##_logical}; \
    const struct op op_##name =                                           \
        ELEMENTWISE_OP(op_name, inputs, DTYPE_BIT(FRL_BOOL), .loops = &name##_loops)

LOGICAL_OP(not, "Not", 1, !x);
LOGICAL_OP(and, "And", 2, (x != 0) & (y != 0));
LOGICAL_OP(or, "Or", 2, (x | y) != 0);
LOGICAL_OP(xor, "Xor", 2, !x != !y);

#define BITWISE_OP(name, op_name, inputs, expression)                     \
    BLOCK_LOOP(name##_integer, uint64_t, uint64_t, expression)            \
    static const struct loops name##_loops = {.integer = name##_integer}; \
    const struct op op_##name =                                           \
        ELEMENTWISE_OP(op_name, inputs, DTYPES_INTEGER, .loops = &name##_loops)

BITWISE_OP(bitwise_not, "BitwiseNot", 1, ~x);
BITWISE_OP(bitwise_and, "BitwiseAnd", 2, (x & y));
BITWISE_OP(bitwise_or, "BitwiseOr", 2, x | y);
BITWISE_OP(bitwise_xor, "BitwiseXor", 2, x ^ y);

/* A negative distance is as one that is too long: only the sign's fill is left. Narrow types need
 * no limit of their own, as they were extended to 64 bits. */
BLOCK_LOOP(shift_left, uint64_t, uint64_t, y < 64 ? x << y : 0)
BLOCK_LOOP(shift_right_integer, int64_t, int64_t, x >> ((uint64_t)y < 64 ? y : 63))
BLOCK_LOOP(shift_right_natural, uint64_t, uint64_t, y < 64 ? x >> y : 0)

static frl_status bit_shift_choose(const struct node *node, struct elementwise_params *params)
{
    static const char *const directions[] = {"LEFT", "RIGHT", NULL};
    static const struct loops loops[] = {
        {.integer = shift_left},
        {.integer = shift_right_integer, .natural = shift_right_natural},
    };
    int direction = 0;

    FRL_TRY(attribute_require(node, "direction"));
    FRL_TRY(attribute_choice(node, "direction", directions, &direction));
    params->loops = &loops[direction];
    return FRL_OK;
}

const struct op op_bit_shift =
    ELEMENTWISE_OP("BitShift", 2, DTYPES_INTEGER, .choose = bit_shift_choose);
