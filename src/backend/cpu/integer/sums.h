/* The kernels that finish an integer layer's sums, and that form a depthwise one's. They give the
 * same bits on every instruction set. */
#ifndef FRL_BACKEND_CPU_INTEGER_SUMS_H
#define FRL_BACKEND_CPU_INTEGER_SUMS_H

#include "backend/cpu/integer/codes.h"

enum element_kind {
    ELEMENTS_NONE,
    ELEMENTS_INT32,
    ELEMENTS_FLOAT,
    ELEMENTS_BYTES
};

/* What becomes of a sum, whose int32 arithmetic wraps:
 *     s = sum + offset                                                  an int32 output is this
 *     v = clamp(s * scale + bias), rounded if `rounds`
 *     v = clamp(v * own_factor + (residual - its zero) * its scale)     if there is a residual
 * A float32 output is v; a byte is v rounded, plus the output's zero. */
struct integer_epilogue {
    /* By column, through all groups. */
    const uint32_t *offsets;
    const float *scales, *biases;
    float low, high;
    bool rounds;

    enum element_kind residual_kind; /* not int32 */
    const void *residual;            /* laid out like the output */
    struct byte_codes residual_codes;
    float own_factor, sum_low, sum_high;

    enum element_kind output_kind;
    void *output;
    int64_t output_stride;
    int32_t output_zero;
};

struct sum_block {
    const uint32_t *sums; /* in whole vectors */
    int64_t stride, rows, columns;
    int64_t column, at; /* where it starts among the columns, and in the output */
};

enum {
    /* A depthwise layer takes this many vectors of channels, and pixels of a row, at a time. */
    CHUNK_VECTORS = 2,
    CHUNK_PIXELS = 4
};

/* Some pixels of an image as floats less their zero point: [rows][columns][a chunk of channels]. */
struct depthwise_patch {
    float *floats;
    int64_t rows, columns;
    /* Where each is in the image, in bytes; negative in the padding. */
    const int64_t *row_offsets, *column_offsets;
    int64_t ahead; /* from each to a pixel that is worth prefetching */
};

/* sums[y][x][channel] = the sum over the taps of weights[tap][channel] *
 * floats[y * row_step + x * column_step + tap_offsets[tap] + channel]. Both the patch and the sums
 * have room for rounding the columns up to CHUNK_PIXELS. */
struct depthwise_window {
    const float *floats, *weights;
    const int64_t *tap_offsets;
    int64_t taps, rows, columns, row_step, column_step;
    uint32_t *sums;
    int64_t side; /* optional: the taps come in rows of this many neighbouring pixels */
};

struct sum_kernels {
    void (*finish)(const struct integer_epilogue *epilogue, const struct sum_block *block);
    void (*fill_patch)(const struct depthwise_patch *patch, const uint8_t *image, int64_t channels,
                       struct byte_codes codes);
    void (*depthwise)(const struct depthwise_window *window);
};

ISA_TABLES(sum_kernels)

#endif
