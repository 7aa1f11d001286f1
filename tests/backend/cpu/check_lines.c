/* The kernels that work along lines: totals, softmax, norms and ranking. */
#include "backend/cpu/reduce/bytes.h"
#include "backend/cpu/reduce/norm.h"
#include "backend/cpu/reduce/softmax.h"
#include "backend/cpu/reduce/totals.h"
#include "checker.h"

static struct lines draw_lines(bool typical)
{
    const int64_t count = typical ? 64 : draw(1, draw(0, 1) ? 5 : 70);
    const int64_t length = typical ? 256 : draw(1, draw(0, 1) ? 20 : 150);

    return (struct lines){count, length, draw(0, 1) ? 1 : count + draw(1, 3)};
}

static int64_t place(struct lines lines, int64_t line, int64_t i)
{
    return line_start(lines, line) + i * lines.step;
}

static int64_t extent(struct lines lines)
{
    return place(lines, lines.count - 1, lines.length - 1) + 1;
}

/* Whole numbers up to `most` in size, so that many are equal; and among floats, a few that are not
 * finite. */
static void *draw_elements(frl_dtype dtype, struct lines lines, int64_t most)
{
    static const double odd[] = {NAN, INFINITY, -INFINITY, -0.0};
    void *data = guarded_bytes(extent(lines) * (int64_t)frl_dtype_size(dtype));

    for (int64_t i = 0; i < extent(lines); i++) {
        const bool is_odd = dtype_in(dtype, DTYPES_FLOAT) && draw(0, 2 * lines.length) == 0;

        element_set(dtype, data, i, is_odd ? odd[draw(0, 3)] : (double)draw(-most, most));
    }
    return data;
}

static double add_term(enum total_code code, double total, double x)
{
    if (code == TOTAL_MAXIMUM || code == TOTAL_MINIMUM)
        return isnan(x) || (code == TOTAL_MAXIMUM ? x > total : x < total) ? x : total;
    if (code == TOTAL_PRODUCT)
        return total * x;
    return total + (code == TOTAL_SUM ? x : code == TOTAL_SQUARES ? x * x : fabs(x));
}

CHECK(line_totals)
{
    static const double identities[] = {
        [TOTAL_MAXIMUM] = -INFINITY, [TOTAL_MINIMUM] = INFINITY, [TOTAL_PRODUCT] = 1};
    const struct total_kernels *kernels = total_kernels_of(&cpu->backend);
    const struct {
        total_kernel run;
        frl_dtype input, working;
    } variants[] = {{kernels->float32, FRL_FLOAT32, FRL_FLOAT32},
                    {kernels->wide_float32, FRL_FLOAT32, FRL_FLOAT64},
                    {kernels->float64, FRL_FLOAT64, FRL_FLOAT64},
                    {kernels->wide_int32, FRL_INT32, FRL_INT64},
                    {kernels->int64, FRL_INT64, FRL_INT64}},
      *variant = &variants[typical ? 0 : draw(0, COUNT_OF(variants) - 1)];
    const enum total_code code =
        (enum total_code)draw(0, variant == variants ? TOTAL_SQUARES : TOTAL_PRODUCT);
    const struct lines lines = draw_lines(typical);
    void *input = draw_elements(variant->input, lines, code == TOTAL_PRODUCT ? 1 : 100);
    void *totals = guarded_bytes(lines.count * (int64_t)frl_dtype_size(variant->working));

    for (int64_t i = 0; code == TOTAL_PRODUCT && i < extent(lines); i++) {
        if (element_get(variant->input, input, i) == 0)
            element_set(variant->input, input, i, draw(0, 7) ? 1 : 2);
    }
    MEASURE((double)(lines.count * lines.length), variant->run(code, lines, input, totals));
    for (int64_t line = 0; line < lines.count; line++) {
        double total = identities[code];

        for (int64_t i = 0; i < lines.length; i++)
            total =
                add_term(code, total, element_get(variant->input, input, place(lines, line, i)));
        expect(element_get(variant->working, totals, line), total, 0);
    }
}

CHECK(byte_extremes)
{
    const struct byte_kernels *kernels = byte_kernels_of(&cpu->backend);
    const frl_dtype dtype = draw(0, 1) ? FRL_UINT8 : FRL_INT8;
    const enum total_code code = draw(0, 1) ? TOTAL_MAXIMUM : TOTAL_MINIMUM;
    const struct lines lines = draw_lines(typical);
    const void *input = draw_elements(dtype, lines, draw(1, 260));
    void *totals = guarded_bytes(lines.count);

    MEASURE((double)(lines.count * lines.length),
            (dtype == FRL_INT8 ? kernels->int8 : kernels->uint8)(code, lines, input, totals));
    for (int64_t line = 0; line < lines.count; line++) {
        double total = element_get(dtype, input, place(lines, line, 0));

        for (int64_t i = 1; i < lines.length; i++)
            total = add_term(code, total, element_get(dtype, input, place(lines, line, i)));
        expect(element_get(dtype, totals, line), total, 0);
    }
}

CHECK(softmax_of_doubles)
{
    const struct lines lines = draw_lines(typical);
    const bool logarithm = draw(0, 1);
    const double *input = draw_elements(FRL_FLOAT64, lines, draw(1, 300));
    double *output = guarded_bytes(extent(lines) * (int64_t)sizeof *output);
    double *totals = guarded_bytes(lines.count * (int64_t)sizeof *totals);

    softmax_kernels_of(&cpu->backend)->log_sum_exp_of_doubles(lines, input, totals);
    MEASURE((double)(lines.count * lines.length),
            softmax_kernels_of(&cpu->backend)->softmax_of_doubles(lines, input, output, logarithm));
    for (int64_t line = 0; line < lines.count; line++) {
        double sum = 0;

        for (int64_t i = 0; i < lines.length; i++)
            sum += exp(input[place(lines, line, i)]);
        expect(totals[line], log(sum), 1e-12);
        for (int64_t i = 0; i < lines.length; i++) {
            const double share = isinf(sum) ? NAN : exp(input[place(lines, line, i)]) / sum;

            expect(output[place(lines, line, i)], logarithm ? log(share) : share,
                   logarithm ? 1e-12 : 1e-14 * share);
        }
    }
}

CHECK(softmax_lines)
{
    const struct softmax_kernels *kernels = softmax_kernels_of(&cpu->backend);
    const struct lines lines = draw_lines(typical);
    const bool logarithm = draw(0, 1);
    const float *input = draw_elements(FRL_FLOAT32, lines, draw(1, 20));
    float *output = guarded(extent(lines)), *totals = guarded(lines.count);

    MEASURE((double)(lines.count * lines.length),
            kernels->softmax(lines, input, output, logarithm));
    kernels->log_sum_exp(lines, input, totals);
    for (int64_t line = 0; line < lines.count; line++) {
        double sum = 0;

        for (int64_t i = 0; i < lines.length; i++)
            sum += exp((double)input[place(lines, line, i)]);
        expect(totals[line], log(sum), 3e-6);
        for (int64_t i = 0; i < lines.length; i++) {
            const double share = isinf(sum) ? NAN : exp((double)input[place(lines, line, i)]) / sum;

            expect(output[place(lines, line, i)], logarithm ? log(share) : share,
                   logarithm ? 1e-5 : 1e-5 * share);
        }
    }
}

CHECK(measure_lines)
{
    const struct norm_kernels *kernels = norm_kernels_of(&cpu->backend);
    const struct lines lines = draw_lines(typical);
    const bool uncentered = !typical && draw(0, 1);
    /* Far from zero, squares in float32 would leave the variance no digits. */
    const float offset = draw(0, 1) ? 3000 : 0;
    const double length = (double)lines.length;
    float *input = guarded(extent(lines));
    struct moments *moments = guarded_bytes(lines.count * (int64_t)sizeof *moments);

    for (int64_t i = 0; i < extent(lines); i++)
        input[i] += offset;
    MEASURE((double)lines.count * length, kernels->measure(lines, input, uncentered, moments));
    for (int64_t line = 0; line < lines.count; line++) {
        double mean = 0, variance = 0;

        for (int64_t i = 0; !uncentered && i < lines.length; i++)
            mean += input[place(lines, line, i)] / length;
        for (int64_t i = 0; i < lines.length; i++)
            variance += pow(input[place(lines, line, i)] - mean, 2) / length;
        expect(moments[line].sum / length, mean, 3e-7);
        expect(moments[line].squares / length - pow(moments[line].sum / length, 2), variance,
               1e-6 * variance + 1e-8);
    }
}

static struct spread draw_spread(int64_t rows, int64_t columns, int64_t *floats)
{
    const bool repeats = draw(0, 1);
    const int64_t width = repeats ? 1 : columns, stride = draw(0, 1) * width;

    *floats = (rows - 1) * stride + width;
    return (struct spread){guarded(*floats), stride, repeats};
}

static double spread_at(struct spread spread, int64_t row, int64_t column)
{
    return spread.data[row * spread.stride + (spread.repeats ? 0 : column)];
}

CHECK(rescale)
{
    const int64_t rows = typical ? 16 : draw(1, 5), columns = typical ? 256 : draw(1, 70);
    struct rescaling all = {guarded(rows * columns), guarded(rows * columns), rows, columns};
    int64_t floats = 0;

    all.scale = draw_spread(rows, columns, &floats);
    all.bias = draw_spread(rows, columns, &floats);
    all.mean = draw_spread(rows, columns, &floats);
    all.factors = guarded(floats);
    const struct spread factor = {all.factors, all.mean.stride, all.mean.repeats};

    MEASURE((double)(rows * columns), norm_kernels_of(&cpu->backend)->rescale(&all));
    for (int64_t at = 0; at < rows * columns; at++) {
        const int64_t row = at / columns, i = at % columns;

        expect(all.output[at],
               (all.input[at] - spread_at(all.mean, row, i)) * spread_at(factor, row, i) *
                       spread_at(all.scale, row, i) +
                   spread_at(all.bias, row, i),
               5e-7);
    }
}

CHECK(multiply_lines)
{
    const struct lines lines = draw_lines(typical);
    const float *input = guarded(extent(lines));
    float *output = guarded(extent(lines));
    double *factors = guarded_bytes(lines.count * (int64_t)sizeof *factors);

    for (int64_t line = 0; line < lines.count; line++)
        factors[line] = 1 / (double)draw(1, 1000);
    MEASURE((double)(lines.count * lines.length),
            norm_kernels_of(&cpu->backend)->multiply(lines, input, factors, output));
    for (int64_t i = 0; i < lines.count * lines.length; i++) {
        const int64_t line = i / lines.length, at = place(lines, line, i % lines.length);

        expect(output[at], (float)(input[at] * factors[line]), 0);
    }
}

/* Whether a is better than b, where a NaN is the best. */
static bool beats(double a, double b, bool largest)
{
    return !isnan(b) && (isnan(a) || (largest ? a > b : a < b));
}

static const struct key_kernel *draw_key_kernel(const struct cpu_backend *cpu, bool typical,
                                                frl_dtype *dtype)
{
    static const frl_dtype dtypes[] = {FRL_FLOAT32, FRL_FLOAT64, FRL_INT32,
                                       FRL_INT64,   FRL_UINT32,  FRL_UINT64};
    const struct key_kernels *kernels = key_kernels_of(&cpu->backend);

    *dtype = dtypes[typical ? 0 : draw(0, COUNT_OF(dtypes) - 1)];
    return frl_dtype_size(*dtype) == sizeof(int32_t) ? &kernels->of_32_bits : &kernels->of_64_bits;
}

CHECK(find_best)
{
    frl_dtype dtype = FRL_UNDEFINED;
    const struct key_kernel *kernel = draw_key_kernel(cpu, typical, &dtype);

    if (!typical && draw(0, 3) == 0) {
        kernel = &byte_kernels_of(&cpu->backend)->keys;
        dtype = draw(0, 1) ? FRL_UINT8 : FRL_INT8;
    }
    const bool largest = draw(0, 1), last = draw(0, 1);
    const struct key_order order = key_order_for(dtype, largest, true);
    const struct lines lines = draw_lines(typical);
    const void *input = draw_elements(dtype, lines, draw(0, draw(0, 3) ? 40 : 260));
    int64_t *positions = guarded_bytes(lines.count * (int64_t)sizeof *positions);

    MEASURE((double)(lines.count * lines.length),
            kernel->find_best(&order, lines, input, last, positions));
    for (int64_t line = 0; line < lines.count; line++) {
        int64_t best = 0;

        for (int64_t i = 1; i < lines.length; i++) {
            const double next = element_get(dtype, input, place(lines, line, i));
            const double held = element_get(dtype, input, place(lines, line, best));

            best = (last ? !beats(held, next, largest) : beats(next, held, largest)) ? i : best;
        }
        expect((double)positions[line], (double)best, 0);
    }
}

CHECK(find_few)
{
    frl_dtype dtype = FRL_UNDEFINED;
    const struct key_kernel *kernel = draw_key_kernel(cpu, typical, &dtype);
    const bool largest = draw(0, 1);
    const struct key_order order = key_order_for(dtype, largest, true);
    const int64_t count = draw(1, 40);
    const struct lines lines = {count, draw(1, SHORT_LINE), draw(0, 1) ? 1 : count + 1};
    const int64_t k = draw(1, min64(lines.length, FEW_BEST));
    const void *input = draw_elements(dtype, lines, draw(0, 9));
    int64_t *positions = guarded_bytes(count * k * (int64_t)sizeof *positions);

    MEASURE((double)(count * lines.length), kernel->find_few(&order, lines, input, k, positions));
    for (int64_t at = 0; at < count * k; at++) {
        const double own = element_get(dtype, input, place(lines, at / k, positions[at]));
        int64_t ahead = 0;

        for (int64_t i = 0; i < lines.length; i++) {
            const double other = element_get(dtype, input, place(lines, at / k, i));

            ahead += i < positions[at] ? !beats(own, other, largest) : beats(other, own, largest);
        }
        expect((double)ahead, (double)(at % k), 0);
    }
}

CHECK(sift)
{
    frl_dtype dtype = FRL_UNDEFINED;
    const struct key_kernel *kernel = draw_key_kernel(cpu, typical, &dtype);
    const bool largest = draw(0, 1);
    const struct key_order order = key_order_for(dtype, largest, true);
    const struct lines line = {1, draw(1, 150), draw(1, 2)};
    const int64_t room = draw(1, line.length);
    const void *input = draw_elements(dtype, line, 40);
    struct candidate *found = guarded_bytes((room + SIFTED_TOGETHER) * (int64_t)sizeof *found);
    struct sifting all = {input, 0, line.length, line.step, .found = found, .room = room};
    struct sifting some = all;
    int64_t count = 0;

    kernel->sift(&order, &all);
    expect(all.count >= room && all.count == all.position, true, 0);
    const struct candidate bar = found[draw(0, room - 1)];

    some.bar = bar.key;
    some.has_bar = true;
    MEASURE((double)line.length, (all = some, kernel->sift(&order, &all)));
    expect(all.count >= room || all.position == line.length, true, 0);
    for (int64_t i = 0; i < all.position; i++) {
        if (beats(element_get(dtype, input, i * line.step),
                  element_get(dtype, input, bar.position * line.step), largest))
            expect((double)found[count++].position, (double)i, 0);
    }
    expect((double)all.count, (double)count, 0);
}
