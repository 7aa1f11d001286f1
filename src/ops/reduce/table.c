/* Reductions, scans, sorting and linear algebra. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(arg_max) \
    ROW(arg_min) \
    ROW(cum_prod) \
    ROW(cum_sum) \
    ROW(det) \
    ROW(einsum) \
    ROW(hardmax) \
    ROW(log_cum_sum_exp) \
    ROW(reduce_l1) \
    ROW(reduce_l2) \
    ROW(reduce_log_sum) \
    ROW(reduce_log_sum_exp) \
    ROW(reduce_max) \
    ROW(reduce_mean) \
    ROW(reduce_min) \
    ROW(reduce_prod) \
    ROW(reduce_sum) \
    ROW(reduce_sum_square) \
    ROW(top_k) \
    ROW(top_k_7)
/* clang-format on */

OP_FAMILY(reduce);
