/* The kernels that sum exponentials along lines. Each takes at most MOST_LINES. */
#ifndef FRL_BACKEND_CPU_REDUCE_SOFTMAX_H
#define FRL_BACKEND_CPU_REDUCE_SOFTMAX_H

#include "backend/cpu/reduce/lines.h"

struct softmax_kernels {
    void (*softmax)(struct lines lines, const float *input, float *output, bool logarithm);
    void (*softmax_of_doubles)(struct lines lines, const double *input, double *output,
                               bool logarithm);
    void (*log_sum_exp)(struct lines lines, const float *input, float *totals);
    void (*log_sum_exp_of_doubles)(struct lines lines, const double *input, double *totals);
};

ISA_TABLES(softmax_kernels)

#endif
