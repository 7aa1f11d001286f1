/* The kernels of depthwise convolutions and pools. */
#ifndef FRL_BACKEND_CPU_CONV_WINDOW_KERNELS_H
#define FRL_BACKEND_CPU_CONV_WINDOW_KERNELS_H

#include "backend/cpu/lowerings.h"

enum window_kind {
    WINDOW_WEIGHTED,
    WINDOW_MAXIMUM,
    WINDOW_AVERAGE
};

/* One output row of a depthwise convolution or a pool, channels-last. */
struct window_row {
    enum window_kind kind;
    const float *input;   /* the first of the `rows` input rows that the window covers */
    const float *weights; /* [rows][kernel][channels], from that row on */
    float *output;
    int64_t rows, row_stride;
    int64_t channels;
    int64_t first_channel, end_channel;
    struct window_axis across;
    int64_t divisor; /* of an average, to be multiplied by the factor across */
    bool count_padding;
    struct epilogue epilogue;
};

struct window_kernels {
    void (*window_row)(const struct window_row *row);
};

ISA_TABLES(window_kernels)

#endif
