/* The loops of element-wise programs. */
#include <float.h>
#include <string.h>

#include "backend/cpu/elementwise/loops.h"
#include "checker.h"

/* The one that elementwise/elementary.h states. */
static const double tolerance = 5e-7;

static const float alpha = 0.75F, beta = 1.25F;

static double exact_function(int code, double x)
{
    const double softplus = fmax(x, 0) + log1p(exp(-fabs(x))), elu = x < 0 ? alpha * expm1(x) : x;
    const double results[POINTWISE_CODE_COUNT] = {
        [POINTWISE_FLOOR] = floor(x),
        [POINTWISE_CEIL] = ceil(x),
        [POINTWISE_ROUND] = rint(x),
        [POINTWISE_SIGN] = isnan(x) ? x : (x > 0) - (x < 0),
        [POINTWISE_LOG] = log(x),
        [POINTWISE_LOG1P] = log1p(x),
        [POINTWISE_EXPM1] = expm1(x),
        [POINTWISE_SIN] = sin(x),
        [POINTWISE_COS] = cos(x),
        [POINTWISE_TAN] = tan(x),
        [POINTWISE_ASIN] = asin(x),
        [POINTWISE_ACOS] = acos(x),
        [POINTWISE_ATAN] = atan(x),
        [POINTWISE_SINH] = sinh(x),
        [POINTWISE_COSH] = cosh(x),
        [POINTWISE_ASINH] = asinh(x),
        [POINTWISE_ACOSH] = acosh(x),
        [POINTWISE_ATANH] = atanh(x),
        [POINTWISE_ELU] = elu,
        [POINTWISE_CELU] = x > 0 ? x : alpha * expm1(x / alpha),
        [POINTWISE_SELU] = beta * elu,
        [POINTWISE_SOFTPLUS] = softplus,
        [POINTWISE_SOFTSIGN] = x / (1 + fabs(x)),
        [POINTWISE_MISH] = x * tanh(softplus),
        [POINTWISE_SHRINK] = x < -alpha ? x + beta : (x > alpha ? x - beta : 0),
        [POINTWISE_THRESHOLDED_RELU] = x > alpha ? x : 0,
    };

    return results[code];
}

static double draw_edge(void)
{
    static const double edges[] = {0,   1,     0.5,    2.5,    NAN,    INFINITY, 89.3,  104,
                                   128, 255.5, 0x1p23, 0x1p31, 0x1p63, FLT_MAX,  1e-40, 65520};

    return edges[draw(0, COUNT_OF(edges) - 1)] * (draw(0, 1) ? 1 : -1);
}

/* Integers are either small, so that some are equal, or of any size. */
static void *draw_elements(frl_dtype dtype, int64_t count, bool typical)
{
    static const double ranges[] = {1e-6, 0.01, 1, 1, 4, 90, 1e4, 1e6, 1e12};
    const double range = typical ? 4 : ranges[draw(0, COUNT_OF(ranges) - 1)];
    const float *fractions = guarded(count);
    void *data = guarded_bytes(count * (int64_t)frl_dtype_size(dtype));

    for (int64_t i = 0; i < count; i++) {
        if (dtype_class(dtype) == CLASS_FLOAT)
            element_set(dtype, data, i, typical || draw(0, 9) ? fractions[i] * range : draw_edge());
        else
            element_set_int(dtype == FRL_BOOL ? FRL_UINT8 : dtype, data, i,
                            (int64_t)((uint64_t)draw(-2, 2) << (range > 1 ? draw(0, 63) : 0)));
    }
    return data;
}

static void expect_same(frl_dtype dtype, const void *actual, const void *expected, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        expect(element_get(dtype, actual, i), element_get(dtype, expected, i), 0);
        expect(element_get_int(dtype, actual, i) == element_get_int(dtype, expected, i), 1, 0);
    }
}

static void expect_near(float actual, double exact)
{
    /* Below this, exp has flushed its result. */
    const double least = 1e-35;

    expect(actual, fabs(exact) > FLT_MAX ? exact * INFINITY : exact,
           tolerance * fabs(exact) + least);
}

CHECK(elementary)
{
    const int code = typical ? POINTWISE_SIN : (int)draw(POINTWISE_FLOOR, POINTWISE_CODE_COUNT - 1);
    const int64_t count = typical ? 512 : draw(1, 150);
    const float *input = draw_elements(FRL_FLOAT32, count, typical);
    float *output = guarded(count);
    struct block block = {output, {input, input, input}, count, alpha, beta};

    MEASURE((double)count, function_loops_of(&cpu->backend)->by_code[code](&block));
    for (int64_t i = 0; i < count; i++)
        expect_near(output[i], exact_function(code, input[i]));
}

CHECK(fractional_powers)
{
    const int64_t count = typical ? 512 : draw(1, 150);
    const float *input = draw_elements(FRL_FLOAT32, count, typical);
    const float exponent = *guarded(1) * LARGEST_FRACTIONAL_EXPONENT;
    float *output = guarded(count);
    struct block block = {output, {input, input, input}, count, exponent};

    MEASURE((double)count, function_loops_of(&cpu->backend)->fractional_power(&block));
    for (int64_t i = 0; exponent != floorf(exponent) && i < count; i++)
        expect_near(output[i], pow((double)input[i], (double)exponent));
}

CHECK(multiply_add)
{
    const struct function_loops *loops = function_loops_of(&cpu->backend);
    const int64_t count = typical ? 512 : draw(1, 70);
    const float *x = draw_elements(FRL_FLOAT32, count, typical), *y = guarded(count),
                *z = guarded(count);
    const float bound = draw(0, 1) ? beta : INFINITY;
    float *sums = guarded(count), *lines = guarded(count), *roots = guarded(count);

    MEASURE((double)count,
            loops->multiply_add(&(struct block){sums, {x, y, z}, count, -bound, bound}));
    loops->affine(&(struct block){lines, {x, x, x}, count, alpha, beta});
    loops->half_power(&(struct block){roots, {x, x, x}, count});
    for (int64_t i = 0; i < count; i++) {
        const float sum = x[i] * y[i] + z[i];

        expect(sums[i], sum < -bound ? -bound : (sum > bound ? bound : sum), 0);
        expect(lines[i], x[i] * alpha + beta, 0);
        expect(roots[i], (float)pow(x[i], 0.5), 0);
    }
}

CHECK(typed_loops)
{
    static const char *const operators[POINTWISE_BITWISE_NOT + 1] = {
        [SCALAR_ADD] = "Add",
        [SCALAR_SUB] = "Sub",
        [SCALAR_MUL] = "Mul",
        [SCALAR_DIV] = "Div",
        [SCALAR_MIN] = "Min",
        [SCALAR_MAX] = "Max",
        [SCALAR_NEG] = "Neg",
        [SCALAR_ABS] = "Abs",
        [SCALAR_RELU] = "Relu",
        [SCALAR_SQRT] = "Sqrt",
        [SCALAR_TANH] = "Tanh",
        [POINTWISE_LESS] = "Less",
        [POINTWISE_LESS_OR_EQUAL] = "LessOrEqual",
        [POINTWISE_EQUAL] = "Equal",
        [POINTWISE_IS_NAN] = "IsNaN",
        [POINTWISE_IS_INF] = "IsInf",
        [POINTWISE_AND] = "And",
        [POINTWISE_OR] = "Or",
        [POINTWISE_XOR] = "Xor",
        [POINTWISE_NOT] = "Not",
        [POINTWISE_BITWISE_AND] = "BitwiseAnd",
        [POINTWISE_BITWISE_OR] = "BitwiseOr",
        [POINTWISE_BITWISE_XOR] = "BitwiseXor",
        [POINTWISE_BITWISE_NOT] = "BitwiseNot",
    };
    const struct typed_loops *loops = typed_loops_of(&cpu->backend);
    const int64_t count = typical ? 512 : draw(1, 200), opset = 21;
    frl_dtype dtype = FRL_INT32;
    int64_t code = SCALAR_ADD;

    while (!typical && !(loops->by_type[dtype = (frl_dtype)draw(0, LOOP_DTYPES - 1)]
                                       [code = draw(0, COUNT_OF(operators) - 1)] &&
                         operators[code]))
        continue;
    const struct elementwise_variant *variant = op_find("", operators[code], (int)opset)->variant;
    const struct elementwise_params params = {variant->loops, NAN, INFINITY};
    const frl_dtype result = variant->loops->predicate ? FRL_BOOL : dtype;
    const struct view x = {dtype, {1, {count}}, draw_elements(dtype, count, typical)},
                      y = {dtype, {1, {count}}, draw_elements(dtype, count, typical)},
                      exact = {result, {1, {count}}, draw_elements(result, count, true)};
    struct block block = {
        draw_elements(result, count, true), {x.data, y.data}, count, NAN, INFINITY};

    MEASURE((double)count, loops->by_type[dtype][code](&block));
    expect(elementwise_apply(&params, &x, &y, &exact, NULL) != FRL_OK, block.divided_by_zero, 0);
    for (int64_t i = 0; block.divided_by_zero && i < count; i++) {
        if (element_get_int(dtype, y.data, i) == 0)
            element_set_int(result, block.output, i, 0);
    }
    expect_same(result, block.output, exact.data, count);
}

CHECK(shifts)
{
    const frl_dtype dtype = draw(0, 1) ? FRL_INT32 : FRL_UINT32;
    const int code = (int)draw(POINTWISE_SHIFT_LEFT, POINTWISE_SHIFT_RIGHT);
    const int64_t count = typical ? 512 : draw(1, 200);
    const void *x = draw_elements(dtype, count, false);
    int32_t *y = draw_elements(FRL_INT32, count, true);
    uint32_t *output = draw_elements(FRL_UINT32, count, true);

    for (int64_t i = 0; i < count; i++)
        y[i] = (int32_t)draw(-2, 34);
    MEASURE((double)count, typed_loops_of(&cpu->backend)
                               ->by_type[dtype][code](&(struct block){output, {x, y}, count}));
    for (int64_t i = 0; i < count; i++) {
        const int64_t wide = element_get_int(dtype, x, i), distance = y[i] < 0 ? 63 : y[i];

        expect(output[i],
               code == POINTWISE_SHIFT_LEFT ? (uint32_t)((uint64_t)wide << distance)
                                            : (uint32_t)(wide >> distance),
               0);
    }
}

CHECK(choices)
{
    const int64_t count = typical ? 512 : draw(1, 200), size = typical ? 4 : 1 << draw(0, 3);
    const uint8_t *conditions = draw_elements(FRL_BOOL, count, typical);
    const char *y = draw_elements(FRL_UINT8, count * size, typical),
               *z = draw_elements(FRL_UINT8, count * size, typical);
    char *output = guarded_bytes(count * size);

    MEASURE((double)count, typed_loops_of(&cpu->backend)
                               ->where[size](&(struct block){output, {conditions, y, z}, count}));
    for (int64_t i = 0; i < count * size; i++)
        expect(output[i], (conditions[i / size] ? y : z)[i], 0);
}

CHECK(casts)
{
    const struct transfer_loops *loops = transfer_loops_of(&cpu->backend);
    const int64_t count = typical ? 512 : draw(1, 200);
    frl_dtype from = FRL_UINT8, to = FRL_FLOAT32;

    while (!typical && !loops->casts[from = (frl_dtype)draw(0, LOOP_DTYPES - 1)]
                                    [to = (frl_dtype)draw(0, LOOP_DTYPES - 1)])
        continue;
    const void *input = draw_elements(from, count, typical);
    void *output = draw_elements(to, count, true), *exact = draw_elements(to, count, true);

    MEASURE((double)count, loops->casts[from][to](&(struct block){output, {input, input}, count}));
    dtype_convert(to, exact, from, input, count);
    expect_same(to, output, exact, count);
}

CHECK(patches)
{
    const int64_t size = typical ? 4 : 1 << draw(0, 3);
    struct patch patch = {NULL,
                          typical ? 16 : draw(1, 12),
                          typical ? 32 : draw(1, 70),
                          draw(0, 80) * size,
                          typical ? size : draw(-1, 2) * size,
                          size};
    const int64_t reach = (patch.length - 1) * patch.step, bytes = patch.rows * patch.length * size;
    const int64_t extent = (patch.rows - 1) * patch.stride + max64(reach, -reach) + size;
    char *output = guarded_bytes(bytes + MEMORY_ALIGNMENT);

    patch.source = (const char *)draw_elements(FRL_UINT8, extent, typical) - min64(reach, 0);
    MEASURE((double)bytes, transfer_loops_of(&cpu->backend)->lay_out(&patch, output));
    for (int64_t i = 0; i < patch.rows * patch.length; i++) {
        const char *element =
            patch.source + i / patch.length * patch.stride + i % patch.length * patch.step;

        expect(memcmp(output + i * size, element, (size_t)size), 0, 0);
    }
}

CHECK(rotation)
{
    const int64_t count = typical ? 12 : draw(1, 4), pairs = typical ? 32 : draw(1, 70);
    const int64_t stride = 2 * pairs + (typical ? 0 : draw(0, 3));
    const struct rotation rotation = {guarded((count - 1) * stride + 2 * pairs),
                                      guarded(pairs),
                                      guarded(pairs),
                                      guarded(count * 2 * pairs),
                                      count,
                                      pairs,
                                      stride,
                                      2 * pairs,
                                      !typical && draw(0, 1)};

    MEASURE((double)(count * 2 * pairs), typed_loops_of(&cpu->backend)->rotate(&rotation));
    for (int64_t i = 0; i < count * pairs; i++) {
        const int64_t pair = i % pairs, first = rotation.interleaved ? 2 * pair : pair;
        const int64_t second = first + (rotation.interleaved ? 1 : pairs);
        const float *input = rotation.input + i / pairs * stride;
        const float *output = rotation.output + i / pairs * 2 * pairs;
        const double cosine = rotation.cosines[pair], sine = rotation.sines[pair];

        expect(output[first], input[first] * cosine - input[second] * sine, tolerance);
        expect(output[second], input[first] * sine + input[second] * cosine, tolerance);
    }
}
