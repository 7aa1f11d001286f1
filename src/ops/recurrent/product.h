/* Rows times transposed weights, for the type `real`. The weights are read as they lie: a streaming
 * model takes one step a call, which would never repay packing them. */
#ifndef FRL_OPS_RECURRENT_PRODUCT_H
#define FRL_OPS_RECURRENT_PRODUCT_H

#include <string.h>

#include "base/arithmetic.h"
#include "base/threads/pool.h"

typedef real lanes __attribute__((vector_size(16)));

enum {
    LANE_COUNT = sizeof(lanes) / sizeof(real),
    /* The sums and their operands fit 16 registers. */
    TILE_ROWS = 2,
    TILE_COLUMNS = 4,
    TASK_COLUMNS = 8 * TILE_COLUMNS,
    /* Multiplications. Fewer take about as long as handing them to other threads does. */
    SHARED_PRODUCT = 1 << 17
};

/* sums[m, n] += rows[m, k] times weights[n, k] transposed. */
struct product {
    int64_t m, n, k;
    const real *rows;
    const real *weights;
    real *sums;
    int64_t sum_stride;
};

static inline lanes lanes_load(const real *data)
{
    lanes result;

    memcpy(&result, data, sizeof result);
    return result;
}

/* Every sum is taken in the same order, whatever the size of its tile. */
static inline __attribute__((always_inline)) void
multiply_tile(const struct product *product, int64_t row, int64_t column, int height, int width)
{
    int64_t k = product->k;
    int64_t whole = k - k % LANE_COUNT;
    const real *rows = product->rows + row * k;
    const real *weights = product->weights + column * k;
    lanes partial[TILE_ROWS * TILE_COLUMNS] = {0};

    for (int64_t i = 0; i < whole; i += LANE_COUNT) {
#pragma GCC unroll 8
        for (int cell = 0; cell < height * width; cell++)
            partial[cell] += lanes_load(rows + cell % height * k + i) *
                             lanes_load(weights + cell / height * k + i);
    }
#pragma GCC unroll 8
    for (int cell = 0; cell < height * width; cell++) {
        real sum = 0;

#pragma GCC unroll 4
        for (int lane = 0; lane < LANE_COUNT; lane++)
            sum += partial[cell][lane];
        for (int64_t i = whole; i < k; i++)
            sum += rows[cell % height * k + i] * weights[cell / height * k + i];
        product->sums[(row + cell % height) * product->sum_stride + column + cell / height] += sum;
    }
}

static void multiply_columns(const void *context, int64_t task, int worker)
{
    const struct product *product = context;
    int64_t column = task * TASK_COLUMNS;
    int64_t end = min64(column + TASK_COLUMNS, product->n);

    for (; column + TILE_COLUMNS <= end; column += TILE_COLUMNS) {
        int64_t row = 0;

        for (; row + TILE_ROWS <= product->m; row += TILE_ROWS)
            multiply_tile(product, row, column, TILE_ROWS, TILE_COLUMNS);
        for (; row < product->m; row++)
            multiply_tile(product, row, column, 1, TILE_COLUMNS);
    }
    for (; column < end; column++) {
        for (int64_t row = 0; row < product->m; row++)
            multiply_tile(product, row, column, 1, 1);
    }
}

static void multiply(struct pool *pool, const struct product *product)
{
    bool shared = product->m * product->n * product->k >= SHARED_PRODUCT;

    pool_for(shared ? pool : NULL, ceil_div(product->n, TASK_COLUMNS), multiply_columns, product);
}

#endif
