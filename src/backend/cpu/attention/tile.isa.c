/* The kernels of tile.h. In the inlined ones, `rows` and `vectors` are constants. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/attention/tile.h"
#include "backend/cpu/kernels/math.h"

enum {
    TALL = 6,
    SHORT = 4,
    UNROLL = 4
};

#define EACH_SUM(expression)               \
    UNROLLED                               \
    for (int row = 0; row < rows; row++) { \
        UNROLLED                           \
        for (int v = 0; v < vectors; v++)  \
            (expression);                  \
    }

VECTOR_INLINE void add_terms(vec sums[][TILE_VECTORS], const float *const *lines, int64_t at,
                             const float *panel, int rows, int vectors)
{
    vec queries[TILE_VECTORS];

    /* One index for all the lines. The compiler would advance each by itself. */
    __asm__("" : "+r"(at));
    UNROLLED
    for (int v = 0; v < vectors; v++)
        queries[v] = vec_load(panel + v * LANES);
    UNROLLED
    for (int row = 0; row < rows; row++) {
        const vec element = vec_repeat_word(lines[row] + at);

        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_accumulate(&sums[row][v], element, queries[v]);
    }
}

VECTOR_INLINE void multiply_tile(const struct panel_product *product, int64_t first, int rows,
                                 int vectors)
{
    const int64_t step = product->matrix.depth_stride, stride = product->matrix.column_stride;
    const float *lines[TALL], *panel = product->panel;
    const int64_t width = (int64_t)vectors * LANES;
    const float *end = panel + product->matrix.depth * width;
    float *output = product->output + first * vectors * LANES;
    vec sums[TALL][TILE_VECTORS];
    int64_t at = 0;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        lines[row] = product->matrix.data + (first + row) * stride;
        __asm__("" : "+r"(lines[row]));
    }
    for (int64_t i = 0; product->next && i < rows * product->matrix.depth; i += LINE_FLOATS)
        __builtin_prefetch(product->next + first * product->matrix.depth + i, 0, 2);
    EACH_SUM(sums[row][v] = vec_set(0))
    for (; end - panel >= UNROLL * width; panel += UNROLL * width) {
        UNROLLED
        for (int i = 0; i < UNROLL; i++, at += step)
            add_terms(sums, lines, at, panel + i * width, rows, vectors);
    }
    for (; panel < end; panel += width, at += step)
        add_terms(sums, lines, at, panel, rows, vectors);
    if (product->factors)
        EACH_SUM(sums[row][v] = vec_fma(vec_load(output + (row * vectors + v) * LANES),
                                        vec_load(product->factors + v * LANES), sums[row][v]))
    EACH_SUM(vec_store(output + (row * vectors + v) * LANES, sums[row][v]))
}

/* Functions of their own, or the compiler would keep sums on the stack. */
#define TILE(rows, vectors)                                                                 \
    static void tile_##rows##_##vectors(const struct panel_product *product, int64_t first) \
    {                                                                                       \
        multiply_tile(product, first, rows, vectors);                                       \
    }
#define TILES(vectors) TILE(1, vectors) TILE(SHORT, vectors) TILE(TALL, vectors)
#define ENTRIES(vectors) {tile_1_##vectors, tile_SHORT_##vectors, tile_TALL_##vectors},
#if TILE_VECTORS == 2
#define EACH_WIDTH(DO) DO(1) DO(2)
#elif TILE_VECTORS == 3
#define EACH_WIDTH(DO) DO(1) DO(2) DO(3)
#else
#define EACH_WIDTH(DO) DO(1) DO(2) DO(3) DO(4)
#endif

EACH_WIDTH(TILES)

static void multiply(const struct panel_product *product)
{
    static void (*const tiles[][3])(const struct panel_product *, int64_t) = {EACH_WIDTH(ENTRIES)};
    static const int heights[] = {1, SHORT, TALL};

    for (int64_t first = 0, kind; first < product->matrix.columns; first += heights[kind]) {
        const int64_t left = product->matrix.columns - first;

        kind = (left >= SHORT) + (left >= TALL && left != 2 * (int64_t)SHORT);
        tiles[product->vectors - 1][kind](product, first);
    }
}

static void add_biases(const struct panel_softmax *softmax)
{
    const vec hidden = vec_set(softmax->drops_hidden ? -INFINITY : NAN);
    const float *biases = softmax->biases;
    float *scores = softmax->scores;

    for (int64_t i = 0, end = softmax->keys * softmax->vectors * LANES; i < end; i += LANES) {
        const vec bias = vec_load(biases + i);

        vec_store(scores + i, (vec)((ivec)vec_load(scores + i) & (bias != hidden)) + bias);
    }
}

static void apply_window(const struct panel_softmax *softmax)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const ivec lanes = (ivec)vec_load((const float *)numbers), hidden = (ivec)vec_set(-INFINITY);
    float *scores = softmax->scores;

    for (int32_t key = 0; key < softmax->keys; key++) {
        for (int32_t query = 0; query < softmax->vectors * LANES; query += LANES, scores += LANES) {
            const ivec distances = key - query - lanes;
            const ivec seen = (distances >= softmax->least) & (distances <= softmax->most);

            vec_store(scores, (vec)(((ivec)vec_load(scores) & seen) | (hidden & ~seen)));
        }
    }
}

/* The product with log2(e) rounds more for a lower score, whose weight is that much less. */
VECTOR_INLINE vec weigh(float *scores, int64_t stride, vec largest, vec total, int count)
{
    vec x[TOGETHER];

    EACH(count, x[j] = (vec_load(scores + j * stride) - largest) * (float)M_LOG2E);
    EACH(count, x[j] = vec_max(vec_set(-127), x[j]));
    exp2_together(x, count);
    EACH(count, vec_store(scores + j * stride, x[j]));
    EACH(count, total += x[j]);
    return total;
}

static void soften(const struct panel_softmax *arguments)
{
    const struct panel_softmax softmax = *arguments;
    const int64_t stride = (int64_t)softmax.vectors * LANES;
    const int64_t whole = softmax.keys - softmax.keys % TOGETHER;

    if (softmax.biases)
        add_biases(&softmax);
    if (softmax.has_window)
        apply_window(&softmax);
    for (int64_t lane = 0; lane < stride; lane += LANES) {
        float *scores = softmax.scores + lane;
        vec tops[TOGETHER], total = {0};

        EACH(TOGETHER, tops[j] = vec_load(softmax.largest + lane));
        vec_store(softmax.factors + lane, tops[0]);
        for (int64_t key = 0; key < whole; key += TOGETHER)
            EACH(TOGETHER, tops[j] = vec_max(vec_load(scores + (key + j) * stride), tops[j]));
        for (int64_t key = whole; key < softmax.keys; key++)
            tops[0] = vec_max(vec_load(scores + key * stride), tops[0]);
        EACH(TOGETHER, tops[0] = vec_max(tops[j], tops[0]));
        for (int64_t key = 0; key < whole; key += TOGETHER)
            total = weigh(scores + key * stride, stride, tops[0], total, TOGETHER);
        for (int64_t key = whole; key < softmax.keys; key++)
            total = weigh(scores + key * stride, stride, tops[0], total, 1);
        const vec factor = weigh(softmax.factors + lane, 0, tops[0], vec_set(0), 1);

        vec_store(softmax.totals + lane, vec_fma(vec_load(softmax.totals + lane), factor, total));
        vec_store(softmax.largest + lane, tops[0]);
    }
}

const struct attention_kernels ISA_NAME(attention_kernels) = {multiply, soften};
