/* Depthwise convolution from bytes to bytes on a dot-product instruction. A word stacks one
 * channel's bytes of up to four rows of the window, so one instruction sums a column of taps. It
 * gives the bits of depthwise.c. */
#ifndef FRL_BACKEND_CPU_INTEGER_DEPTHWISE_STACKED_H
#define FRL_BACKEND_CPU_INTEGER_DEPTHWISE_STACKED_H

#include "backend/cpu/narrow_kernels.h"

enum {
    STACKED_CHANNELS = 64,
    STACKED_PIXELS = 4,
    STACKED_PIXEL_BYTES = STACKED_CHANNELS * WORD_BYTES,
    MOST_STACKED_ROWS = 16
};

/* Where a channel of a chunk lies among its words. */
static inline int64_t stacked_place(int64_t channel)
{
    return channel % 16 / 4 * 16 + channel / 16 * 4 + channel % 4;
}

/* A chunk's share of the epilogue's lists, by place. */
struct stacked_lists {
    uint32_t offsets[STACKED_CHANNELS];
    float scales[STACKED_CHANNELS], biases[STACKED_CHANNELS];
};

/* Some pixels of an output row, for a chunk of channels. They read `length` pixels of each row of
 * the window, of which first_inside .. end_inside - 1 are no padding. */
struct stacked_run {
    const uint8_t *const *rows; /* from first_inside; NULL in the padding, and up to a whole word */
    int64_t height, length, first_inside, end_inside;
    int64_t channels, pixel_bytes;
    uint8_t zero, flip;    /* the input's code for 0, and the bits that make its codes unsigned */
    void *words;           /* aligned scratch memory: [word of rows][pixel][place] */
    const int8_t *weights; /* [tap][place][row]; a tap is a column of a word of rows */
    const int64_t *tap_offsets; /* in pixels of `words` */
    int64_t taps, stride, outputs;
    const struct stacked_lists *lists;
    float low, high;
    int32_t output_zero;
    uint8_t *output;
};

void stacked_depthwise_avx512(const struct stacked_run *run);

#endif
