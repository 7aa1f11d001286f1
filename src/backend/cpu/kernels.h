/* The CPU's float32 micro-kernels, one table for each instruction set.
 *
 * None reads or writes past what it is given, or needs its data aligned. An output's bits depend on
 * its own inputs alone, not on where a tile or a vector begins: so any split among threads gives
 * the same result.
 */
#ifndef FRL_BACKEND_CPU_KERNELS_H
#define FRL_BACKEND_CPU_KERNELS_H

#include "ops/core/window.h"
#include "ops/scalar_function.h"

enum {
    MAX_TILE_ROWS = 8,
    MAX_TILE_VECTORS = 4,
    MAX_TILE_COLUMNS = 64,
    MOST_ROW_SLICES = 4,
    MAX_WINOGRAD_SIDE = 6,
    LINE_FLOATS = MEMORY_ALIGNMENT / sizeof(float) /* in a cache line */
};

/* Of a float that is stored as float16, as bfloat16, or else as float32. */
static inline int64_t stored_size(frl_dtype stored)
{
    return dtype_in(stored, DTYPES_HALF) ? sizeof(uint16_t) : sizeof(float);
}

/* What becomes of a sum: clamp(sum + residual, low, high). Sums start from their bias. */
struct epilogue {
    const float *bias;     /* by column or channel; or NULL */
    const float *residual; /* laid out like the output; or NULL */
    float low, high;
};

/* output[row][column] = the sum over tap and i of rows[tap * row_count + row][offset + i] *
 * panel[tap][i][column]. A convolution has a tap for each position of its window, so it needs no
 * copy of its input; a plain product has one.
 *
 * The rows and the panel are made of words of 4 bytes: a float32, or in the narrow kernels two
 * bfloat16 or four bytes, whose products are summed. */
struct gemm_tile {
    const float *const *rows;
    const float *panel;
    float *output;
    int64_t output_stride;
    int64_t taps, offset, depth;
    int row_count;    /* 1 .. the tile_rows of its vectors */
    int column_count; /* 1 .. tile_vectors * lanes */
    bool resumes;     /* the sums are added to the output, and have no bias */
    bool is_warm;     /* the output is in cache, and not worth prefetching */
    struct epilogue epilogue;
    /* While it works, the tile prefetches `prefetch_step` bytes from here for each i. */
    const char *prefetch;
    int64_t prefetch_step;
};

typedef void (*tile_kernel)(const struct gemm_tile *tile);

/* sums[column] = bias[column] + the sum over i of input[i] * weights[i][column], to the bit as in a
 * tile. The weights are a panel's, and the sums are written in whole vectors. */
struct row_slice {
    const float *input;
    const void *weights;
    const float *bias; /* or NULL */
    float *sums;
    int64_t depth;
    frl_dtype stored; /* of the weights, alike in all slices; none for float32 */
};

/* Element (i, column) is at i * depth_stride + column * column_stride. */
struct matrix {
    const float *data;
    int64_t depth, columns;
    int64_t depth_stride, column_stride;
};

/* Winograd's F(m, 3), for m = 2 or 4, computes m by m pixels from a square of side m + 2. Its
 * points are 0, infinity, and plus and minus: 1 for m = 2; these two for m = 4, which round about
 * three times less than the textbook's 1 and 2. */
#define WINOGRAD_NEAR 0.75F
#define WINOGRAD_FAR 1.5F

/* Transforms one square of pixels, row-major. Position p's channels go to output + p * stride. */
struct winograd_input {
    int m;
    const float *pixels[MAX_WINOGRAD_SIDE * MAX_WINOGRAD_SIDE];
    float *output;
    int64_t stride, channels;
};

/* Transforms the products back, and writes the `rows` by `columns` pixels that the image has. */
struct winograd_output {
    int m, rows, columns;
    const float *products; /* position p's are at p * stride */
    float *output;
    int64_t stride, channels;
    int64_t pixel_stride, row_stride;
    struct epilogue epilogue;
};

/* `count` rows of `length` elements, which are read where they lie. */
struct strided_rows {
    const float *data;
    int64_t count, length, stride;
};

/* A stream of elements, or with `repeats` one element. */
struct stream_of_floats {
    const float *data;
    bool repeats;
};

struct cpu_kernels {
    int lanes;
    /* The widest tile; and for each width, from one vector on, the most rows that fit registers. */
    int tile_vectors;
    int tile_rows[MAX_TILE_VECTORS];
    tile_kernel gemm_tile;
    void (*sum_row_slices)(const struct row_slice *slices, int count, int columns);
    /* Packs one tile's columns as [depth][columns rounded up to lanes], padded with zeros. */
    void (*pack_panel)(const struct matrix *source, float *panel);
    void (*winograd_input)(const struct winograd_input *square);
    void (*winograd_output)(const struct winograd_output *square);
    /* Each row's product with a vector. */
    void (*dot_rows)(const struct strided_rows *rows, const float *vector, float *products);
    /* Both may be in place. */
    void (*unary)(struct scalar_function function, const float *input, float *output,
                  int64_t count);
    void (*binary)(enum scalar_code code, struct stream_of_floats left,
                   struct stream_of_floats right, float *output, int64_t count);
};

/* Each exists only in a build for its architecture. */
extern const struct cpu_kernels cpu_kernels_portable, cpu_kernels_avx2, cpu_kernels_avx512,
    cpu_kernels_neon;

#endif
