/* A small matrix times a few runs of floats: each of Winograd's transforms along one axis. */
#ifndef FRL_BACKEND_CPU_CONV_WINOGRAD_MIX_H
#define FRL_BACKEND_CPU_CONV_WINOGRAD_MIX_H

#include "backend/cpu/lowerings.h"

enum {
    FEWEST_MIXED = 6,
    MOST_MIXED = 8
};

struct mix_matrix {
    float factors[MOST_MIXED][MOST_MIXED];
};

/* output[i * output_stride + x] = the sum over j of factors[i][j] * inputs[j][x], for each x below
 * `length`. The bias goes by x. */
struct mix {
    const struct mix_matrix *matrix;
    const float *inputs[MOST_MIXED];
    int input_count; /* at least FEWEST_MIXED */
    int output_count;
    float *output;
    int64_t output_stride, length;
    const struct epilogue *epilogue; /* optional */
};

struct mix_kernels {
    void (*mix)(const struct mix *mix);
};

ISA_TABLES(mix_kernels)

#endif
