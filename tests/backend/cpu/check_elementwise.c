/* The scalar functions. The tolerance is the one that kernels/math.h states. */
#include <float.h>

#include "checker.h"

static const double tolerance = 3e-7;

static double clamp(double x, double low, double high)
{
    return x < low ? low : x > high ? high : x;
}

static double exact_unary(struct scalar_function f, double x)
{
    double hard = clamp(f.alpha * x + f.beta, 0, 1);
    const double results[] = {
        [SCALAR_IDENTITY] = x,
        [SCALAR_RELU] = clamp(x, 0, INFINITY),
        [SCALAR_CLIP] = clamp(x, f.alpha, f.beta),
        [SCALAR_LEAKY_RELU] = x < 0 ? f.alpha * x : x,
        [SCALAR_HARD_SIGMOID] = hard,
        [SCALAR_HARD_SWISH] = x * hard,
        [SCALAR_SIGMOID] = 1 / (1 + exp(-x)),
        [SCALAR_SWISH] = x / (1 + exp(-f.alpha * x)),
        [SCALAR_GELU] = x * erfc(-x / M_SQRT2) / 2,
        [SCALAR_GELU_TANH] = x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x))) / 2,
        [SCALAR_TANH] = tanh(x),
        [SCALAR_ERF] = erf(x),
        [SCALAR_EXP] = exp(x),
        [SCALAR_SQRT] = sqrt(x),
        [SCALAR_RECIPROCAL] = 1 / x,
        [SCALAR_ABS] = fabs(x),
        [SCALAR_NEG] = -x,
        [SCALAR_SQUARE] = x * x,
        [SCALAR_CUBE] = x * x * x,
    };

    _Static_assert(COUNT_OF(results) == SCALAR_FIRST_BINARY, "a function has no reference");
    return results[f.code];
}

static double exact_binary(enum scalar_code code, double x, double y)
{
    double nan_of_either = isnan(x) || isnan(y) ? NAN : 0;
    const double results[] = {
        [SCALAR_ADD] = x + y,
        [SCALAR_SUB] = x - y,
        [SCALAR_MUL] = x * y,
        [SCALAR_DIV] = x / y,
        [SCALAR_MIN] = fmin(x, y) + nan_of_either,
        [SCALAR_MAX] = fmax(x, y) + nan_of_either,
        [SCALAR_PRELU] = x < 0 ? x * y : x,
    };

    _Static_assert(COUNT_OF(results) == SCALAR_CODE_COUNT, "a function has no reference");
    return results[code];
}

static float *draw_operands(int64_t count, bool typical)
{
    static const float edges[] = {0, -0.0F, NAN, INFINITY, 88.7F, -104, 1e30F, -1e30F};
    static const float ranges[] = {0.01F, 1, 4, 10, 90};
    float *data = guarded(count);
    float range = typical ? 4 : ranges[draw(0, COUNT_OF(ranges) - 1)];

    for (int64_t i = 0; i < count; i++)
        data[i] = typical || draw(0, 20) ? data[i] * range : edges[draw(0, COUNT_OF(edges) - 1)];
    return data;
}

static void expect_rounded(float actual, double exact)
{
    expect(actual, fabs(exact) > FLT_MAX ? exact * INFINITY : exact,
           tolerance * fmax(fabs(exact), 1));
}

CHECK(unary)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    int64_t count = typical ? 1024 : draw(1, 300);
    struct scalar_function function = {
        typical ? SCALAR_GELU : (enum scalar_code)draw(0, SCALAR_FIRST_BINARY - 1), 0.25F, 0.5F};
    const float *input = draw_operands(count, typical);
    float *output = guarded(count);

    MEASURE((double)count, kernels->unary(function, input, output, count));
    for (int64_t i = 0; i < count; i++)
        expect_rounded(output[i], exact_unary(function, input[i]));
}

CHECK(binary)
{
    const struct cpu_kernels *kernels = cpu->kernels;
    int64_t count = typical ? 1024 : draw(1, 70);
    enum scalar_code code =
        typical ? SCALAR_ADD : (enum scalar_code)draw(SCALAR_FIRST_BINARY, SCALAR_CODE_COUNT - 1);
    struct stream_of_floats sides[2];
    float *output = guarded(count);

    for (int i = 0; i < 2; i++) {
        sides[i].repeats = !typical && draw(0, 2) == 0;
        sides[i].data = draw_operands(sides[i].repeats ? 1 : count, typical);
    }
    MEASURE((double)count, kernels->binary(code, sides[0], sides[1], output, count));
    for (int64_t i = 0; i < count; i++)
        expect_rounded(output[i], exact_binary(code, sides[0].data[sides[0].repeats ? 0 : i],
                                               sides[1].data[sides[1].repeats ? 0 : i]));
}
