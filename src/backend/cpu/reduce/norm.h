/* The float32 kernels of norms: measuring lines, and rescaling them. */
#ifndef FRL_BACKEND_CPU_REDUCE_NORM_H
#define FRL_BACKEND_CPU_REDUCE_NORM_H

#include "backend/cpu/reduce/lines.h"

/* Those of pieces add up. In double, a variance from them keeps its digits under a large mean. */
struct moments {
    double sum, squares;
};

/* An operand whose rows are `stride` apart. A row is contiguous, or `repeats` its first element. */
struct spread {
    const float *data;
    int64_t stride;
    bool repeats;
};

/* output = (input - mean) * factor * scale + bias, for rows that follow each other. It may be in
 * place. */
struct rescaling {
    const float *input;
    float *output;
    int64_t rows, columns;
    struct spread mean;
    const float *factors; /* spread like the means */
    struct spread scale, bias;
};

/* Those that take lines take at most MOST_LINES. */
struct norm_kernels {
    /* The lines are to be pieces. If they are `uncentered`, the sums are left at 0. */
    void (*measure)(struct lines lines, const float *input, bool uncentered, struct moments *out);
    void (*rescale)(const struct rescaling *rescaling);
    /* Each line times its factor, rounded once. */
    void (*multiply)(struct lines lines, const float *input, const double *factors, float *output);
};

ISA_TABLES(norm_kernels)

#endif
