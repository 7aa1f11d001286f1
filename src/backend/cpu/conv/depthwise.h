/* The kernels of convolutions whose groups are too small for the product tile.
 *
 * Vectors run along the output's channels. A strip of pixels is summed in registers, from a list of
 * lines of the input, and each pixel that is loaded serves all the taps of a burst. Where
 * a vector's outputs need just the same channels of the input, lines are read where they lie. Else
 * they are first spread into a ring that stays in L1: with their padding, and with a plane for each
 * channel of a group, in which every lane finds its own group's. */
#ifndef FRL_BACKEND_CPU_CONV_DEPTHWISE_H
#define FRL_BACKEND_CPU_CONV_DEPTHWISE_H

#include "backend/cpu/lowerings.h"

enum {
    MOST_LANES = 16,
    /* Images are mostly a multiple of one of these wide. */
    NARROW_STRIP = 7,
    WIDE_STRIP = 8,
    LONGEST_BURST = 7,
    LONGEST_BURST_STRIDE = 2
};

/* In floats: where a line's first pixel and the weights of its first tap are. */
struct burst {
    int64_t input, weights;
};

/* Output pixel x is the sum, over the bursts and their taps, of pixel x * stride + tap times the
 * tap's weights. Strides are in floats. */
struct depthwise_row {
    const float *input, *weights;
    const struct burst *bursts, *end_burst;
    int64_t pixel_stride, tap_stride;
    int64_t pixels; /* at least a strip */
    /* The pixels at each end that are padding, and are not read: at most half of a burst. */
    int64_t before, after;
    /* At least a vector of them. The last vector overlaps the one before. */
    int64_t channels;
    int64_t vector_weights; /* how far apart the vectors' weights are */
    /* With several rotations the bursts are summed again, with each next vector of weights, and
     * each pass ends by rotating the sums: in groups of `rotations` lanes, each takes the sum of
     * the next. So every output meets every channel of its group. */
    int64_t rotations;
    const float *bias; /* or NULL */
    float low, high;
    float *output;
    int64_t output_stride;
};

typedef void (*depthwise_kernel)(const struct depthwise_row *row);

/* Fills one vector of each of a line's `count` pixels, `line_stride` apart, in `depth` planes. The
 * pixels first .. end - 1 come from `input`, and the others are zero. A lane of plane i takes
 * channel sources[lane] + i, of the `available` ones; sources rise, from 0. */
struct spreading {
    const float *input;
    int64_t pixel_stride, available;
    int64_t first, end, count;
    int32_t sources[MOST_LANES];
    float *line;
    int64_t line_stride, depth, plane_floats;
};

/* Moves `count` of the sums of each pixel, which are whole vectors, to the output. */
struct sums_aside {
    float *sums;
    int64_t pixels, count, sum_stride;
    float *output;
    int64_t output_stride;
};

struct depthwise_kernels {
    /* By a burst's taps and stride, each less one, and whether the strips are wide; or NULL. */
    depthwise_kernel sum[LONGEST_BURST][LONGEST_BURST_STRIDE][2];
    void (*spread)(const struct spreading *spreading);
    /* Adds a residual, laid out like the output, to the sums where they are, and clamps them. */
    void (*add_residual)(const struct sums_aside *aside, const struct epilogue *epilogue);
    void (*put_back)(const struct sums_aside *aside);
};

ISA_TABLES(depthwise_kernels)

#endif
