/* The kernels of shallow.h. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/conv/shallow.h"

/* A last panel of one vector would be bound by its loads, so it joins the one before. */
enum {
    MOST_VECTORS = TILE_VECTORS > 3 ? TILE_VECTORS : 3,
    MOST_SUMS = TILE_VECTORS > 2 ? 24 : 12
};

/* In these, `rows` and `vectors` are constants, so that the sums stay in registers. */
VECTOR_INLINE void add_products(const struct shallow_run *run, const int64_t *pixels,
                                vec sums[][MOST_VECTORS], int rows, int vectors)
{
    const int width = vectors < TILE_VECTORS ? vectors : TILE_VECTORS;
    const float *weights = run->weights, *second = weights + run->depth * width * LANES;
    const float *inputs[MAX_TILE_ROWS];
    const int64_t *tap = run->taps, *end = tap + run->depth;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        inputs[row] = run->input + pixels[row];
        /* Or the compiler adds the two offsets in the loop. */
        __asm__("" : "+r"(inputs[row]));
    }
    _Pragma("GCC unroll 2") for (; tap != end; tap++, weights += width * LANES)
    {
        vec columns[MOST_VECTORS];

        UNROLLED
        for (int v = 0; v < vectors; v++)
            columns[v] = vec_load(v < width ? weights + v * LANES : second);
        second += vectors > width ? LANES : 0;
        UNROLLED
        for (int row = 0; row < rows; row++) {
            const vec input = vec_repeat_word(inputs[row] + *tap);

            UNROLLED
            for (int v = 0; v < vectors; v++)
                vec_accumulate(&sums[row][v], input, columns[v]);
        }
    }
}

VECTOR_INLINE void bound(vec sums[][MOST_VECTORS], vec limit, bool is_low, int rows, int vectors)
{
    UNROLLED
    for (int row = 0; row < rows; row++) {
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[row][v] = is_low ? vec_max(limit, sums[row][v]) : vec_min(limit, sums[row][v]);
    }
}

/* Of the tile at `at` in the output, `count` rows are wanted, and `last` lanes of the last vector.
 */
VECTOR_INLINE void finish(const struct shallow_run *run, vec sums[][MOST_VECTORS], int64_t at,
                          int64_t count, int64_t last, int rows, int vectors)
{
    const struct epilogue *epilogue = &run->epilogue;
    const int64_t stride = run->output_stride;

    if (epilogue->residual) {
        UNROLLED
        for (int row = 0; row < rows; row++) {
            if (row >= count)
                break;
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[row][v] += vec_load_up_to(epilogue->residual + at + row * stride + v * LANES,
                                               v + 1 < vectors ? LANES : last);
        }
    }
    if (epilogue->low != -INFINITY)
        bound(sums, vec_set(epilogue->low), true, rows, vectors);
    if (epilogue->high != INFINITY)
        bound(sums, vec_set(epilogue->high), false, rows, vectors);
    float *output = run->output + at;

    UNROLLED
    for (int row = 0; row < rows; row++) {
        if (row >= count)
            break;
        output += row ? stride : 0;
        __asm__("" : "+r"(output));
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store_up_to(output + v * LANES, v + 1 < vectors ? LANES : last, sums[row][v]);
    }
}

/* There is a whole tile's time to fetch it. The pixel may be past the end. */
VECTOR_INLINE void prefetch_output(const struct shallow_run *run, int64_t x, int vectors)
{
    UNROLLED
    for (int column = (vectors - 1) * LANES; column >= 0; column -= LINE_FLOATS)
        __builtin_prefetch(
            (const void *)((uintptr_t)run->output +
                           (uintptr_t)(x * run->output_stride + column) * sizeof(float)));
}

VECTOR_INLINE void multiply_sized(const struct shallow_run *run, int vectors)
{
    const int rows = MOST_SUMS / vectors < MAX_TILE_ROWS ? MOST_SUMS / vectors : MAX_TILE_ROWS;
    const int64_t last = run->columns - (vectors - 1) * LANES;
    const float *bias = run->epilogue.bias;
    int64_t last_pixels[MAX_TILE_ROWS];
    vec starts[MOST_VECTORS];

    UNROLLED
    for (int v = 0; v < vectors; v++)
        starts[v] = bias ? vec_load_up_to(bias + v * LANES, run->columns - v * LANES) : vec_set(0);
    for (int64_t x = 0; x < run->count; x += rows) {
        const int64_t left = run->count - x;
        const int64_t *pixels = run->pixels + x;
        vec sums[MAX_TILE_ROWS][MOST_VECTORS];

        if (__builtin_expect(left < rows, 0)) {
            for (int row = 0; row < rows; row++)
                last_pixels[row] = pixels[min64(row, left - 1)];
            pixels = last_pixels;
        }
        UNROLLED
        for (int row = 0; row < rows; row++) {
            UNROLLED
            for (int v = 0; v < vectors; v++)
                sums[row][v] = starts[v];
        }
        UNROLLED
        for (int row = 0; row < rows; row++)
            prefetch_output(run, x + row, vectors);
        add_products(run, pixels, sums, rows, vectors);
        if (__builtin_expect(left >= rows && last == LANES, 1))
            finish(run, sums, x * run->output_stride, rows, LANES, rows, vectors);
        else
            finish(run, sums, x * run->output_stride, left, last, rows, vectors);
    }
}

#define MULTIPLY_VARIANT(vectors)                                 \
    static void multiply_##vectors(const struct shallow_run *run) \
    {                                                             \
        multiply_sized(run, vectors);                             \
    }
#define MULTIPLY_ENTRY(vectors) multiply_##vectors,
#if TILE_VECTORS > 3
#define EACH_WIDTH(ROW) ROW(1) ROW(2) ROW(3) ROW(4)
#else
#define EACH_WIDTH(ROW) ROW(1) ROW(2) ROW(3)
#endif

EACH_WIDTH(MULTIPLY_VARIANT)

static void multiply(const struct shallow_run *run)
{
    static void (*const variants[])(const struct shallow_run *) = {EACH_WIDTH(MULTIPLY_ENTRY)};

    variants[(uint64_t)(run->columns - 1) / LANES](run);
}

static void gather(const float *input, int64_t stride, int64_t count, int64_t length, float *output)
{
    if (stride == length) {
        memcpy(output, input, (size_t)(count * length) * sizeof *output);
        return;
    }
    for (int64_t i = 0; i < length; i += LANES) {
        for (int64_t x = 0; x < count; x++)
            vec_store_up_to(output + x * length + i, length - i,
                            vec_load_up_to(input + x * stride + i, length - i));
    }
}

const struct shallow_kernels ISA_NAME(shallow_kernels) = {MOST_VECTORS * LANES, multiply, gather};
