/* The kernel of convolutions whose sums are short, or whose groups have few filters.
 *
 * A product's tile would spend much of its time between sums there: finding rows, and starting and
 * ending calls. This one walks along a run of pixels by itself, and finds every operand by two
 * tables that are made at planning. So it reads any layout, but cannot leave out padding. */
#ifndef FRL_BACKEND_CPU_CONV_SHALLOW_H
#define FRL_BACKEND_CPU_CONV_SHALLOW_H

#include "backend/cpu/lowerings.h"

/* Every height of a tile divides this. */
enum {
    SHALLOW_PIXELS = 24
};

/* output[x][column] = the sum over i of input[pixels[x] + taps[i]] * weights[i][column]. The
 * weights are a product's panel; any columns beyond the widest are in a second one behind it. */
struct shallow_run {
    const float *input, *weights;
    const int64_t *pixels, *taps;
    int64_t count, depth, columns;
    float *output;
    int64_t output_stride;
    struct epilogue epilogue;
};

/* Copies `count` pieces of `length` floats, which lie `stride` apart, to follow each other. */
typedef void (*piece_gatherer)(const float *input, int64_t stride, int64_t count, int64_t length,
                               float *output);

struct shallow_kernels {
    int64_t most_columns;
    void (*multiply)(const struct shallow_run *run);
    piece_gatherer gather;
};

ISA_TABLES(shallow_kernels)

#endif
