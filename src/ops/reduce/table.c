/* Reductions, scans, sorting and linear algebra. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(reduce_l1) \
    ROW(reduce_l2) \
    ROW(reduce_log_sum) \
    ROW(reduce_log_sum_exp) \
    ROW(reduce_max) \
    ROW(reduce_mean) \
    ROW(reduce_min) \
    ROW(reduce_prod) \
    ROW(reduce_sum) \
    ROW(reduce_sum_square)
/* clang-format on */

OP_FAMILY(reduce);
