/* Products of the types that have no tuned tile: float64, and integers of 32 and 64 bits. */
#ifndef FRL_BACKEND_CPU_PRODUCT_WIDE_H
#define FRL_BACKEND_CPU_PRODUCT_WIDE_H

#include "backend/cpu/lowerings.h"

enum wide_type {
    WIDE_FLOAT64,
    WIDE_INT32, /* or unsigned: sums wrap alike */
    WIDE_INT64,
    WIDE_TYPES
};

enum {
    WIDE_ROWS = 6,
    WIDE_VECTORS = 2
};

/* output[row][column] = the sum over i < depth of left[row][i] * right[i][column], for at most
 * WIDE_VECTORS vectors of columns. Strides are in elements. */
struct wide_block {
    const void *left, *right;
    void *output;
    int64_t rows, depth, columns;
    int64_t left_row_stride, left_depth_stride, right_depth_stride, right_column_stride;
    int64_t output_stride;
    bool resumes; /* the sums are added to the output */
    void *panel;  /* room for `depth` times WIDE_VECTORS vectors */
};

struct wide_kernels {
    void (*multiply[WIDE_TYPES])(const struct wide_block *block);
};

ISA_TABLES(wide_kernels)

frl_status cpu_plan_wide_product(struct step_request *request);

#endif
