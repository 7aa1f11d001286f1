/* Products of one vector and a matrix: of packed weights, or of rows that are used too briefly to
 * be worth packing. */
#include "backend/cpu/kernels/isa/vector.h"

/* Sums that are formed side by side, so that their additions overlap. */
enum {
    PRODUCT_SUMS = 4
};

VECTOR_INLINE void slice_step(const struct row_slice *slice, int64_t i, vec *sums, int vectors,
                              frl_dtype stored)
{
    /* In bytes. The hardware's own prefetching stops at every page. */
    const uintptr_t ahead = 1024;
    const int64_t size = LANES * stored_size(stored);
    const char *weights = (const char *)slice->weights + i * vectors * size;
    const vec input = vec_repeat_word(slice->input + i);

    UNROLLED
    for (int v = 0; v < vectors; v++) {
        if (v * size % MEMORY_ALIGNMENT == 0)
            __builtin_prefetch((const void *)((uintptr_t)(weights + v * size) + ahead));
        vec_accumulate(&sums[v], input, vec_load_as(stored, weights, v * LANES));
    }
}

VECTOR_INLINE void sum_sized_slices(const struct row_slice *given, int count, int vectors,
                                    int columns, frl_dtype stored)
{
    struct row_slice slices[MOST_ROW_SLICES];
    vec sums[MOST_ROW_SLICES][TILE_VECTORS];
    int64_t shortest = given[0].depth;

    UNROLLED
    for (int j = 0; j < count; j++) {
        slices[j] = given[j];
        shortest = min64(shortest, slices[j].depth);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            sums[j][v] = slices[j].bias
                             ? vec_load_up_to(slices[j].bias + v * LANES, columns - v * LANES)
                             : vec_set(0);
    }
    for (int64_t i = 0; i < shortest; i++) {
        UNROLLED
        for (int j = 0; j < count; j++)
            slice_step(&slices[j], i, sums[j], vectors, stored);
    }
    UNROLLED
    for (int j = 0; j < count; j++) {
        for (int64_t i = shortest; i < slices[j].depth; i++)
            slice_step(&slices[j], i, sums[j], vectors, stored);
        UNROLLED
        for (int v = 0; v < vectors; v++)
            vec_store(slices[j].sums + v * LANES, sums[j][v]);
    }
}

/* The loops turn both sizes into constants. */
static void sum_row_slices(const struct row_slice *slices, int count, int columns)
{
    UNROLLED
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        UNROLLED
        for (int some = 1; some <= MOST_ROW_SLICES; some++) {
            if (some == count && vectors == (columns + LANES - 1) / LANES)
                FOR_STORAGE(slices->stored, sum_sized_slices, slices, some, vectors, columns);
        }
    }
}

VECTOR_INLINE void dot_some_rows(const struct strided_rows *rows, int64_t first, int count,
                                 const float *vector, float *products)
{
    const float *data = rows->data + first * rows->stride;
    vec sums[PRODUCT_SUMS] = {0};

    for (int64_t i = 0, left = rows->length; left > 0; i += LANES, left -= LANES) {
        const vec factor = vec_load_up_to(vector + i, left);

        UNROLLED
        for (int j = 0; j < count; j++)
            sums[j] = vec_fma(vec_load_up_to(data + j * rows->stride + i, left), factor, sums[j]);
    }
    UNROLLED
    for (int j = 0; j < count; j++)
        products[first + j] = vec_reduce(sums[j], false);
}

static void dot_rows(const struct strided_rows *rows, const float *vector, float *products)
{
    int64_t row = 0;

    for (; row + PRODUCT_SUMS <= rows->count; row += PRODUCT_SUMS)
        dot_some_rows(rows, row, PRODUCT_SUMS, vector, products);
    for (; row < rows->count; row++)
        dot_some_rows(rows, row, 1, vector, products);
}
