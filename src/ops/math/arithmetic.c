/* Arithmetic on two or more broadcast tensors. Integers wrap around. */
#include <float.h>
#include <string.h>
#include <tgmath.h>

#include "ops/math/elementwise.h"
#include "ops/operators.h"

/* The widest vector that every target has. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

/* These fold whole weight tensors at load, and compilers do not vectorize a plain loop at -O2. */
#define BASIC_LOOPS(name, expression)                                      \
    static void name##_single(struct block *block)                         \
    {                                                                      \
        float *results = block->output;                                    \
        const float *xs = block->inputs[0], *ys = block->inputs[1];        \
        int64_t i = 0, count = block->count;                               \
                                                                           \
        for (; i + 4 <= count; i += 4) {                                   \
            quad x = *(const quad *)(xs + i), y = *(const quad *)(ys + i); \
                                                                           \
            *(quad *)(results + i) = (expression);                         \
        }                                                                  \
        for (; i < count; i++) {                                           \
            float x = xs[i], y = ys[i];                                    \
                                                                           \
            results[i] = (expression);                                     \
        }                                                                  \
    }                                                                      \
    BLOCK_LOOP(name##_real, double, double, expression)

#define WRAPPING_LOOPS(name, expression)                       \
    BASIC_LOOPS(name, expression)                              \
    BLOCK_LOOP(name##_integer, uint64_t, uint64_t, expression) \
    static const struct loops name##_loops = {FLOAT_LOOP_FIELDS(name), .integer = name##_integer}

#define NUMBER_LOOPS(name)                                                                        \
    static const struct loops name##_loops = {FLOAT_LOOP_FIELDS(name), .integer = name##_integer, \
                                              .natural = name##_natural}

WRAPPING_LOOPS(add, x + y);
WRAPPING_LOOPS(sub, x - y);
WRAPPING_LOOPS(mul, (x * y));

static uint64_t zero_divisor(struct block *block)
{
    block->divided_by_zero = true;
    return 0;
}

/* Dividing the lowest integer by -1 would trap, here and in the remainders. */
static uint64_t quotient(int64_t x, int64_t y)
{
    return y == -1 ? -(uint64_t)x : (uint64_t)(x / y);
}

BASIC_LOOPS(div, x / y)
BLOCK_LOOP(div_integer, int64_t, uint64_t, y ? quotient(x, y) : zero_divisor(block))
BLOCK_LOOP(div_natural, uint64_t, uint64_t, y ? x / y : zero_divisor(block))
NUMBER_LOOPS(div);

const struct op op_add = ELEMENTWISE_OP("Add", 2, DTYPES_NUMBER, .loops = &add_loops);
const struct op op_sub = ELEMENTWISE_OP("Sub", 2, DTYPES_NUMBER, .loops = &sub_loops);
const struct op op_mul = ELEMENTWISE_OP("Mul", 2, DTYPES_NUMBER, .loops = &mul_loops);
const struct op op_div = ELEMENTWISE_OP("Div", 2, DTYPES_NUMBER, .loops = &div_loops);

static uint64_t integer_remainder(int64_t x, int64_t y, bool floored)
{
    int64_t rest = y == -1 ? 0 : x % y;

    return (uint64_t)(floored && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest);
}

/* As fmod, which is slow. Up to this quotient, doubles hold every step of it exactly. */
static double remainder_of_floats(float x, float y)
{
    const double largest_quotient = 0x1p28, ratio = (double)x / y;

    if (fabs(ratio) < largest_quotient && isfinite(y))
        return copysign(x - (double)(int32_t)ratio * y, x);
    return fmod(x, y);
}

/* Gives a truncated remainder the sign of y. */
static double floored(double rest, double y)
{
    if (rest == 0)
        return copysign(0.0, y);
    return (rest < 0) != (y < 0) ? rest + y : rest;
}

BLOCK_LOOP(floored_single, float, float, floored(remainder_of_floats(x, y), y))
BLOCK_LOOP(floored_real, double, double, floored(fmod(x, y), y))
BLOCK_LOOP(truncated_single, float, float, remainder_of_floats(x, y))
BLOCK_LOOP(truncated_real, double, double, fmod(x, y))
BLOCK_LOOP(floored_integer, int64_t, uint64_t,
           y ? integer_remainder(x, y, true) : zero_divisor(block))
BLOCK_LOOP(truncated_integer, int64_t, uint64_t,
           y ? integer_remainder(x, y, false) : zero_divisor(block))
BLOCK_LOOP(mod_natural, uint64_t, uint64_t, y ? x % y : zero_divisor(block))

static frl_status mod_choose(const struct node *node, struct elementwise_params *params)
{
    static const struct loops loops[] = {
        {FLOAT_LOOP_FIELDS(floored), .integer = floored_integer, .natural = mod_natural},
        {FLOAT_LOOP_FIELDS(truncated), .integer = truncated_integer, .natural = mod_natural},
    };
    int64_t truncates = 0;

    FRL_TRY(attribute_int(node, "fmod", &truncates));
    FRL_CHECK(truncates == 0 || truncates == 1, FRL_BAD_MODEL,
              "the attribute \"fmod\" is %" PRId64 ", not 0 or 1", truncates);
    params->loops = &loops[truncates];
    return FRL_OK;
}

const struct op op_mod = ELEMENTWISE_OP("Mod", 2, DTYPES_NUMBER, .choose = mod_choose);

static uint64_t natural_power(uint64_t base, uint64_t exponent)
{
    uint64_t power = 1;

    for (; exponent; exponent >>= 1, base *= base) {
        if (exponent & 1)
            power *= base;
    }
    return power;
}

/* A negative exponent gives the fraction, truncated. */
static uint64_t integer_power(struct block *block, int64_t base, int64_t exponent)
{
    if (exponent >= 0 || base == 1 || base == -1)
        return natural_power((uint64_t)base, (uint64_t)exponent);
    return base ? 0 : zero_divisor(block);
}

FLOAT_LOOPS(pow, y == 2 ? x * x : pow(x, y))
BLOCK_LOOP(pow_integer, int64_t, uint64_t, integer_power(block, x, y))
BLOCK_LOOP(pow_natural, uint64_t, uint64_t, natural_power(x, y))
NUMBER_LOOPS(pow);

static frl_status pow_shape(const struct op_call *call)
{
    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_NUMBER, "an exponent"));
    return elementwise_shape(call);
}

const struct op op_pow = {
    ELEMENTWISE_FIELDS("Pow", 2, 2, DTYPES_FLOAT | DTYPES_INDEX, .loops = &pow_loops),
    .shape = pow_shape,
    .run = elementwise_run,
};

FLOAT_LOOPS(min, x < y || isnan(x) ? x : y)
BLOCK_LOOP(min_integer, int64_t, int64_t, min64(x, y))
BLOCK_LOOP(min_natural, uint64_t, uint64_t, x < y ? x : y)
NUMBER_LOOPS(min);

FLOAT_LOOPS(max, x > y || isnan(x) ? x : y)
BLOCK_LOOP(max_integer, int64_t, int64_t, max64(x, y))
BLOCK_LOOP(max_natural, uint64_t, uint64_t, x > y ? x : y)
NUMBER_LOOPS(max);

static void copy_input(const struct op_call *call)
{
    memcpy(call->outputs[0].data, call->inputs[0].data, view_bytes(&call->outputs[0]));
}

static frl_status variadic_run(const struct op_call *call)
{
    if (call->input_count > 1)
        return elementwise_run(call);
    copy_input(call);
    return FRL_OK;
}

static frl_status mean_run(const struct op_call *call)
{
    const struct view *output = &call->outputs[0];
    float count = (float)call->input_count;

    FRL_TRY(variadic_run(call));
    return elementwise_apply(&(struct elementwise_params){.loops = &div_loops}, output,
                             &(struct view){.dtype = FRL_FLOAT32, .data = &count}, output,
                             call->pool);
}

#define VARIADIC_OP(op_name, types, function, ...)                             \
    {                                                                          \
        ELEMENTWISE_FIELDS(op_name, 1, VARIADIC, types, .loops = &(function)), \
            .same_type = ~0U, .shape = elementwise_shape, __VA_ARGS__          \
    }

const struct op op_min = VARIADIC_OP("Min", DTYPES_NUMBER, min_loops, .run = variadic_run);
const struct op op_max = VARIADIC_OP("Max", DTYPES_NUMBER, max_loops, .run = variadic_run);
/* Partial sums are kept in the output, where half precision could overflow. */
const struct op op_sum =
    VARIADIC_OP("Sum", DTYPES_FLOAT, add_loops, .run = variadic_run, .flags = OP_WIDENS_HALF);
const struct op op_mean =
    VARIADIC_OP("Mean", DTYPES_FLOAT, add_loops, .run = mean_run, .flags = OP_WIDENS_HALF);

/* Clip is Max with its lower bound, then Min with its upper one. Either may be left out. */
static frl_status clip_between(const struct op_call *call, const struct view *bounds)
{
    static const struct elementwise_params steps[] = {{.loops = &max_loops}, {.loops = &min_loops}};
    const struct view *output = &call->outputs[0];
    const struct view *source = &call->inputs[0];

    for (size_t i = 0; i < COUNT_OF(steps); i++) {
        struct view scalar = {.dtype = bounds[i].dtype, .data = bounds[i].data};

        if (scalar.dtype == FRL_UNDEFINED)
            continue;
        FRL_TRY(elementwise_apply(&steps[i], source, &scalar, output, call->pool));
        source = output;
    }
    if (source != output)
        copy_input(call);
    return FRL_OK;
}

static frl_status clip_7_run(const struct op_call *call)
{
    struct elementwise_params params = *(const struct elementwise_params *)call->params;
    const struct view bounds[] = {{.dtype = FRL_FLOAT32, .data = &params.alpha},
                                  {.dtype = FRL_FLOAT32, .data = &params.beta}};

    return clip_between(call, bounds);
}

const struct op op_clip_7 = {
    ELEMENTWISE_FIELDS("Clip", 1, 1, DTYPES_FLOAT, .alpha = {"min", -FLT_MAX},
                       .beta = {"max", FLT_MAX}),
    .shape = op_shape_like_input,
    .run = clip_7_run,
    .version_of = &op_clip,
};

static frl_status clip_shape(const struct op_call *call)
{
    for (size_t i = 1; i < call->input_count; i++) {
        OP_CHECK(!op_has_input(call, i) || shape_count(&call->inputs[i].shape) == 1,
                 "%s must be one number, not %s", i == 1 ? "min" : "max",
                 view_format(&call->inputs[i]).text);
    }
    return op_shape_like_input(call);
}

static frl_status clip_run(const struct op_call *call)
{
    return clip_between(call, &call->inputs[1]);
}

const struct op op_clip = {
    .name = "Clip",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = ~0U,
    .shape = clip_shape,
    .run = clip_run,
};
