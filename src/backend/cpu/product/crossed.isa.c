/* The kernels of crossed products. Of each four terms, the first two are crossed. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/product/crossed.h"

enum {
    ROWS = TILE_VECTORS > 2 ? 8 : 4, /* by the registers: a crossed step needs eight of its own */
    GROUP = 4,
    PARTS = 4 /* of a sum, so that its additions overlap */
};

/* Of a power of two, exactly. */
VECTOR_INLINE vec reciprocal(vec size)
{
    return (vec)((254U << 23) - (uvec)size);
}

static void weigh_rows(struct weight_column weights, int64_t depth, float *sums)
{
    vec squares = vec_set(0x1p-100F);

    for (int64_t i = 0; i < depth; i++) {
        const vec row = vec_load_as(weights.stored, weights.data, i * weights.stride);

        squares = vec_fma(row, row, squares);
    }
    const vec units = vec_set((float)depth / LANES) / squares;

    for (int64_t i = 0; i < depth; i++) {
        const vec row = vec_load_as(weights.stored, weights.data, i * weights.stride);

        sums[i] += vec_reduce(row * row * units, false);
    }
}

VECTOR_INLINE vec balanced(struct weight_column weights, const float *row_sizes, int64_t i)
{
    return vec_load_as(weights.stored, weights.data, i * weights.stride) *
           reciprocal(vec_set(row_sizes[i]));
}

/* A column that ignores many inputs may be far smaller than the row, and drown in its rounding. */
static bool size_columns(struct weight_column weights, int64_t depth, const float *row_sizes,
                         float *column_sizes)
{
    const float negligible = 0x1p-7F, most_negligible = 0.125F;
    vec squares = {0};
    ivec used = {0}, ignored = {0};
    bool is_fit = true;

    for (int64_t i = 0; i < depth; i++) {
        const vec row = balanced(weights, row_sizes, i);

        squares = vec_fma(row, row, squares);
        used |= (ivec)vec_abs(row);
    }
    squares /= (float)depth;
    const vec least = vec_sqrt(squares) * negligible;

    for (int64_t i = 0; i < depth; i++)
        ignored -= vec_abs(balanced(weights, row_sizes, i)) < least;
    for (int lane = 0; lane < LANES; lane++) {
        is_fit &= !used[lane] || (can_be_sized(squares[lane]) &&
                                  (float)ignored[lane] <= most_negligible * (float)depth);
        column_sizes[lane] =
            can_be_sized(squares[lane]) ? size_of(squares[lane]) : (float)!!used[lane];
    }
    return is_fit;
}

/* Returns the sum of the squares, lane by lane. */
VECTOR_INLINE vec gather_tap(const float *input, const float *sizes, int64_t depth, float *output)
{
    vec squares[PARTS] = {0};
    int64_t i = 0;

    for (; i + PARTS * LANES <= depth; i += PARTS * LANES) {
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            const vec x = vec_load(input + i + part * LANES) * vec_load(sizes + i + part * LANES);

            vec_store(output + i + part * LANES, x);
            squares[part] = vec_fma(x, x, squares[part]);
        }
    }
    for (; i < depth; i += LANES) {
        const vec x = vec_load_up_to(input + i, depth - i) * vec_load_up_to(sizes + i, depth - i);

        vec_store_up_to(output + i, depth - i, x);
        squares[0] = vec_fma(x, x, squares[0]);
    }
    return (squares[0] + squares[1]) + (squares[2] + squares[3]);
}

static bool is_all_zeros(const struct crossed_row *row, int64_t length)
{
    vec largest = {0};

    for (int64_t i = 0; i < length; i += LANES)
        largest = vec_max(largest, vec_abs(vec_load(row->values + i)));
    return vec_reduce(largest, true) == 0;
}

/* On entry the row's scale is its mean square. Tells whether it must be summed plainly. */
VECTOR_INLINE bool scale_row(struct crossed_row *row, int64_t length)
{
    typedef uint64_t pairs __attribute__((vector_size(sizeof(vec))));
    static const int32_t firsts[] = {-1, 0, 0, 0, -1, 0, 0, 0, -1, 0, 0, 0, -1, 0, 0, 0};
    const float mean_square = row->scale;
    vec terms[2] = {0};

    row->plain_rows = 0;
    if (!can_be_sized(mean_square)) {
        row->scale = (float)(mean_square != 0 || !is_all_zeros(row, length));
        row->cross_terms = 0;
        return row->scale != 0;
    }
    row->scale = size_of(mean_square);
    const vec factor = reciprocal(vec_set(row->scale));

    for (int64_t i = 0; i < length; i += LANES) {
        const vec x = vec_load(row->values + i) * factor;
        const vec sum = vec_fma(x, (vec)((pairs)x >> 32), terms[0]);

        vec_store(row->values + i, x);
        terms[0] = terms[1];
        terms[1] = sum;
    }
    row->cross_terms = vec_reduce(
        (vec)((ivec)(terms[0] + terms[1]) & (ivec)vec_load((const float *)firsts)), false);
    return false;
}

static void scale_rows(const struct crossed_source *arguments, struct crossed_row *rows)
{
    /* A row's second pass waits, so that its sum is ready and its values are still in L1. */
    const int64_t lag = 2, ahead = 4;
    const struct crossed_source source = *arguments;
    const int64_t depth = source.taps * source.depth, length = (depth + LANES - 1) & -LANES;
    const float share = 1 / (float)depth;

    for (int64_t row = 0; row < source.count + lag; row++) {
        vec squares = {0};

        if (row >= lag && scale_row(&rows[row - lag], length))
            rows[(row - lag) & -ROWS].plain_rows |= 1U << ((row - lag) & (ROWS - 1));
        if (row >= source.count)
            continue;
        vec_store(rows[row].values + length - LANES, vec_set(0));
        for (int64_t tap = 0; tap < source.taps; tap++) {
            const float *const *entry = source.table + tap * source.count + row;

            for (int64_t i = 0; row + ahead < source.count && i < source.depth; i += LINE_FLOATS)
                __builtin_prefetch(entry[ahead] + source.offset + i);
            squares += gather_tap(*entry + source.offset, source.sizes + tap * source.depth,
                                  source.depth, rows[row].values + tap * source.depth);
        }
        rows[row].scale = vec_reduce(squares, false) * share;
    }
    memset(rows + source.count, 0, (size_t)(-source.count & (ROWS - 1)) * sizeof *rows);
}

/* The balanced weights of a strip, in L1. */
struct panel {
    vec weights[CROSSED_DEPTH * CROSSED_VECTORS];
    vec starts[CROSSED_VECTORS], sizes[CROSSED_VECTORS], bias[CROSSED_VECTORS];
    const vec *end;
    uintptr_t ahead, ahead_step; /* for each group */
};

VECTOR_INLINE void fill_group(const struct weight_column *columns, const float *row_sizes,
                              int64_t first, int64_t count, const vec *factors, vec *starts,
                              vec *output, int vectors, frl_dtype stored)
{
    vec group[GROUP][CROSSED_VECTORS];

    UNROLLED
    for (int j = 0; j < GROUP * vectors; j++) {
        const int i = j / vectors, v = j % vectors;

        /* Powers of two divide by their exponents. */
        output[j] = group[i][v] =
            i < count ? vec_load_as(stored, columns[v].data, (first + i) * columns[v].stride) *
                            (vec)((uvec)factors[v] - (uvec)vec_set(row_sizes[first + i]))
                      : vec_set(0);
    }
    UNROLLED
    for (int v = 0; v < vectors; v++)
        starts[v] = vec_fma(-group[0][v], group[1][v], starts[v]);
}

VECTOR_INLINE void fill_panel(const struct crossed_strip *strip, struct panel *panel, int vectors,
                              frl_dtype stored)
{
    const struct weight_column columns[] = {strip->weights[0], strip->weights[vectors - 1]};
    const int64_t depth = strip->depth;
    const float *row_sizes = strip->row_sizes, *bias = strip->epilogue.bias;
    vec factors[CROSSED_VECTORS], starts[CROSSED_VECTORS] = {0}, *output = panel->weights;

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        const vec sizes = panel->sizes[v] = vec_load(strip->column_sizes + v * LANES);

        panel->bias[v] =
            bias ? vec_load_up_to(bias + v * LANES, strip->column_count - v * LANES) : vec_set(0);
        factors[v] = (vec)((uvec)reciprocal(vec_if_less(vec_set(0), sizes, sizes, vec_set(1))) +
                           (uvec)vec_set(1));
    }
    for (int64_t first = 0; first < depth; first += GROUP, output += GROUP * vectors) {
        if (depth - first >= GROUP)
            fill_group(columns, row_sizes, first, GROUP, factors, starts, output, vectors, stored);
        else
            fill_group(columns, row_sizes, first, depth - first, factors, starts, output, vectors,
                       stored);
    }
    panel->end = output;
    UNROLLED
    for (int v = 0; v < vectors; v++)
        panel->starts[v] = starts[v];
}

VECTOR_INLINE void plain_step(vec sums[][CROSSED_VECTORS], const float *inputs, const vec *weights,
                              int vectors)
{
    const vec columns[] = {weights[0], weights[vectors - 1]};

    UNROLLED
    for (size_t row = 0; row < ROWS; row++) {
        const vec input = vec_set(inputs[row * (sizeof(struct crossed_row) / sizeof(float))]);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_accumulate(&sums[row][v], input, columns[v]);
    }
}

VECTOR_INLINE void crossed_step(vec sums[][CROSSED_VECTORS], const float *inputs,
                                const vec *weights, int vectors)
{
    const vec firsts[] = {weights[0], weights[vectors - 1]},
              seconds[] = {weights[vectors], weights[2 * vectors - 1]};

    UNROLLED
    for (size_t row = 0; row < ROWS; row++) {
        const float *pair = inputs + row * (sizeof(struct crossed_row) / sizeof(float));
        const vec first = vec_set(pair[0]), second = vec_set(pair[1]);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_accumulate(&sums[row][v], first + seconds[v], second + firsts[v]);
    }
}

#ifdef FOR_AVX2
/* The loop of sum_tile takes all sixteen registers, and compilers would spill some. */
/* clang-format off */
#define WEIGHTS(index, to) "vmovaps " #index "*32(%[weights]), %%ymm" #to "\n"
#define INPUT(row, i, to) "vbroadcastss " #row "*%c[stride]+" #i "*4(%[inputs]), %%ymm" #to "\n"
#define CROSSED_ROW(row, left, right) INPUT(row, 0, 14) INPUT(row, 1, 15)       \
    "vaddps %%ymm10, %%ymm14, %%ymm12\n vaddps %%ymm8, %%ymm15, %%ymm13\n"      \
    "vfmadd231ps %%ymm12, %%ymm13, %" #left "\n"                                \
    "vaddps %%ymm11, %%ymm14, %%ymm14\n vaddps %%ymm9, %%ymm15, %%ymm15\n"      \
    "vfmadd231ps %%ymm14, %%ymm15, %" #right "\n"
#define PLAIN_ROW(row, i, left, right) INPUT(row, i, 15)                        \
    "vfmadd231ps %%ymm8, %%ymm15, %" #left "\n vfmadd231ps %%ymm9, %%ymm15, %" #right "\n"
#define PLAIN_STEP(i) WEIGHTS((2 * (i)), 8) WEIGHTS((2 * (i) + 1), 9)           \
    PLAIN_ROW(0, i, 0, 1) PLAIN_ROW(1, i, 2, 3) PLAIN_ROW(2, i, 4, 5) PLAIN_ROW(3, i, 6, 7)

VECTOR_INLINE void sum_crossed_groups(vec sums[][CROSSED_VECTORS], const float *inputs,
                                      struct panel *panel)
{
    const vec *weights = panel->weights;

    __asm__(".p2align 6\n 1: prefetcht1 (%[ahead])\n"
            WEIGHTS(0, 8) WEIGHTS(1, 9) WEIGHTS(2, 10) WEIGHTS(3, 11)
            CROSSED_ROW(0, 0, 1) CROSSED_ROW(1, 2, 3) CROSSED_ROW(2, 4, 5) CROSSED_ROW(3, 6, 7)
            PLAIN_STEP(2) PLAIN_STEP(3)
            "add $16, %[inputs]\n add $256, %[weights]\n add %[step], %[ahead]\n"
            "cmp %[end], %[weights]\n jb 1b"
            : "+x"(sums[0][0]), "+x"(sums[0][1]), "+x"(sums[1][0]), "+x"(sums[1][1]),
              "+x"(sums[2][0]), "+x"(sums[2][1]), "+x"(sums[3][0]), "+x"(sums[3][1]),
              [inputs] "+&r"(inputs), [weights] "+&r"(weights), [ahead] "+&r"(panel->ahead)
            : [end] "r"(panel->end), [step] "r"(panel->ahead_step),
              [stride] "i"(sizeof(struct crossed_row))
            : "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15", "memory", "cc");
}
/* clang-format on */
#endif

VECTOR_INLINE void sum_tile(const struct crossed_row *rows, struct panel *panel,
                            vec sums[][CROSSED_VECTORS], bool crosses, int vectors)
{
    const float *inputs = rows->values;
    uintptr_t ahead = panel->ahead;

    UNROLLED
    for (int j = 0; j < ROWS * vectors; j++)
        sums[j / vectors][j % vectors] =
            crosses ? panel->starts[j % vectors] - rows[j / vectors].cross_terms : vec_set(0);
#ifdef FOR_AVX2
    if (crosses && vectors == 2) {
        sum_crossed_groups(sums, inputs, panel);
        return;
    }
#endif
    for (const vec *weights = panel->weights; weights < panel->end; weights += GROUP * vectors) {
        __builtin_prefetch((const void *)ahead, 0, 2);
        if (crosses)
            crossed_step(sums, inputs, weights, vectors);
        UNROLLED
        for (int i = crosses ? 2 : 0; i < GROUP; i++)
            plain_step(sums, inputs + i, weights + i * vectors, vectors);
        inputs += GROUP;
        ahead += panel->ahead_step;
    }
    panel->ahead = ahead;
}

/* At the edges, and where some are plain: for the rows that have a bit in `wanted`. */
VECTOR_INLINE void multiply_some(const struct crossed_strip *strip, struct panel *panel,
                                 int64_t first, unsigned wanted, bool crosses, int vectors)
{
    const struct epilogue *epilogue = &strip->epilogue;
    vec sums[ROWS][CROSSED_VECTORS], kept[ROWS][CROSSED_VECTORS];

    if (!wanted)
        return;
    sum_tile(strip->rows + first, panel, sums, crosses, vectors);
    UNROLLED
    for (int j = 0; j < ROWS * vectors; j++)
        kept[j / vectors][j % vectors] = sums[j / vectors][j % vectors];
    for (int row = 0; row < ROWS; row++) {
        for (int v = 0; wanted >> row & 1 && v < vectors; v++) {
            const int64_t at = (first + row) * strip->output_stride + v * LANES;
            const int64_t lanes = strip->column_count - v * LANES;
            vec value = vec_fma(kept[row][v], panel->sizes[v] * strip->rows[first + row].scale,
                                strip->resumes ? vec_load_up_to(strip->output + at, lanes)
                                               : panel->bias[v]);

            if (epilogue->residual)
                value += vec_load_up_to(epilogue->residual + at, lanes);
            vec_store_up_to(strip->output + at, lanes,
                            vec_clamp(value, epilogue->low, epilogue->high));
        }
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a statement */
#define EACH_SUM(statement)                \
    UNROLLED                               \
    for (int row = 0; row < ROWS; row++) { \
        UNROLLED                           \
        for (int v = 0; v < vectors; v++)  \
            statement;                     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

VECTOR_INLINE void multiply_whole(const struct crossed_strip *strip, struct panel *panel,
                                  int64_t first, bool clamps, int vectors)
{
    const struct crossed_row *rows = strip->rows + first;
    const int64_t stride = strip->output_stride;
    const float *residual = strip->epilogue.residual;
    float *output = strip->output + first * stride;
    vec sums[ROWS][CROSSED_VECTORS];

    EACH_SUM(if (v * LANES % LINE_FLOATS == 0)
                 __builtin_prefetch(output + row * stride + v * LANES))
    if (residual) {
        residual += first * stride;
        EACH_SUM(if (v * LANES % LINE_FLOATS == 0)
                     __builtin_prefetch(residual + row * stride + v * LANES))
    }
    sum_tile(rows, panel, sums, true, vectors);
    const float *addends = strip->resumes ? output : (const float *)panel->bias;
    const int64_t addend_stride = strip->resumes ? stride : 0;

    EACH_SUM(sums[row][v] = vec_fma(sums[row][v], panel->sizes[v] * rows[row].scale,
                                    vec_load(addends + row * addend_stride + v * LANES)))
    if (residual)
        EACH_SUM(sums[row][v] += vec_load(residual + row * stride + v * LANES))
    if (clamps)
        EACH_SUM(sums[row][v] = vec_clamp(sums[row][v], strip->epilogue.low, strip->epilogue.high))
    EACH_SUM(vec_store(output + row * stride + v * LANES, sums[row][v]))
}

VECTOR_INLINE void multiply_strip(const struct crossed_strip *strip, int vectors)
{
    const int64_t count = strip->row_count, tiles = (count + ROWS - 1) / ROWS;
    const int64_t whole = !strip->is_plain && strip->column_count == vectors * LANES ? count : 0;
    const bool clamps = strip->epilogue.low != -INFINITY || strip->epilogue.high != INFINITY;
    const frl_dtype stored = strip->weights->stored;
    struct panel panel;

    panel.ahead = (uintptr_t)strip->next;
    panel.ahead_step = (uintptr_t)min64(
        ceil_div(GROUP * vectors * LANES * stored_size(stored), tiles), MEMORY_ALIGNMENT);
    FOR_STORAGE(stored, fill_panel, strip, &panel, vectors);
    for (int64_t first = 0; first < count; first += ROWS) {
        if (__builtin_expect(first + ROWS <= whole && !strip->rows[first].plain_rows, 1)) {
            multiply_whole(strip, &panel, first, clamps, vectors);
            continue;
        }
        const unsigned present = (1U << min64(ROWS, count - first)) - 1;
        const unsigned plain = strip->is_plain ? present : strip->rows[first].plain_rows;

        multiply_some(strip, &panel, first, present & ~plain, true, vectors);
        multiply_some(strip, &panel, first, plain, false, vectors);
    }
}

static void multiply(const struct crossed_strip *strip)
{
    if (strip->column_count > LANES)
        multiply_strip(strip, 2);
    else
        multiply_strip(strip, 1);
}

const struct crossed_kernels ISA_NAME(crossed_kernels) = {ROWS, weigh_rows, size_columns,
                                                          scale_rows, multiply};
