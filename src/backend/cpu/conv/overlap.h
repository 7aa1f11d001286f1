/* The last step of a transposed convolution: adding up what neighbouring pixels give an output. */
#ifndef FRL_BACKEND_CPU_CONV_OVERLAP_H
#define FRL_BACKEND_CPU_CONV_OVERLAP_H

#include "backend/cpu/lowerings.h"

/* Output j < count is the sum over i < taps of the `filters` floats at shares[source * columns +
 * column + i * column_step], for each source = origin + j + i * dilation in 0 .. width - 1. */
struct overlap {
    const float *shares;
    int64_t width, columns;
    int64_t origin, dilation, taps;
    int64_t column, column_step;
    float *output;
    int64_t count, filters, output_stride;
    struct epilogue epilogue;
};

struct overlap_kernels {
    void (*add)(const struct overlap *overlap);
};

ISA_TABLES(overlap_kernels)

#endif
