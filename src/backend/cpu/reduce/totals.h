/* The kernels that fold each line into one number. */
#ifndef FRL_BACKEND_CPU_REDUCE_TOTALS_H
#define FRL_BACKEND_CPU_REDUCE_TOTALS_H

#include "backend/cpu/reduce/lines.h"

/* A NaN wins both extremes, and integers wrap. */
enum total_code {
    TOTAL_SUM,
    TOTAL_MAXIMUM,
    TOTAL_MINIMUM,
    TOTAL_MAGNITUDES,
    TOTAL_SQUARES,
    TOTAL_PRODUCT
};

/* At most MOST_LINES lines. */
typedef void (*total_kernel)(enum total_code code, struct lines lines, const void *input,
                             void *totals);

/* Named for the type that they read. The wide ones work in, and write, the type of 64 bits. */
struct total_kernels {
    total_kernel float32; /* without TOTAL_PRODUCT */
    total_kernel wide_float32, float64, wide_int32, int64;
};

ISA_TABLES(total_kernels)

#endif
