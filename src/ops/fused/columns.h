/* GatherColumns: for each index, that column of a matrix. It stands for an embedding whose table is
 * the transpose of a product's weights, so that the two can share one packed form. */
#ifndef FRL_OPS_FUSED_COLUMNS_H
#define FRL_OPS_FUSED_COLUMNS_H

#include "ops/op.h"

enum {
    COLUMNS_MATRIX,
    COLUMNS_INDICES
};

struct columns_params {
    bool zeros_outside; /* else an index out of range is an error */
};

frl_status columns_check(const struct columns_params *params, const struct view *indices,
                         int64_t columns);

/* A negative index counts from the end. -1 if it is out of range. */
static inline int64_t column_named(frl_dtype dtype, const void *indices, int64_t which,
                                   int64_t columns)
{
    const int64_t index = element_get_int(dtype, indices, which);

    return index < -columns || index >= columns ? -1 : index < 0 ? index + columns : index;
}

#endif
