/* FusedLookup is the product of a one-hot matrix and a table [rows, n] of finite numbers: each
 * index takes a row, or zeros if there is no such row. */
#ifndef FRL_OPS_FUSED_LOOKUP_H
#define FRL_OPS_FUSED_LOOKUP_H

#include "ops/op.h"

enum {
    LOOKUP_INDICES,
    LOOKUP_TABLE,
    LOOKUP_INPUT_COUNT
};

struct fused_lookup_params {
    int64_t first; /* the index of row 0 */
    bool wraps;    /* a negative index counts from the end */
    /* Of the range that the indices are compared with, which their last axis is broadcast to. With
     * OneHot, which adds an axis, the rank is 0. */
    frl_dtype range_dtype;
    int range_rank;
    int64_t one_hot_axis; /* must be the last */
};

#endif
