/* The gathers' kernels, for data in any layout. They check the indices, which are row-major, and
 * need an output that is not empty. */
#ifndef FRL_OPS_INDEX_GATHER_H
#define FRL_OPS_INDEX_GATHER_H

#include "ops/index/addresses.h"

/* Gather's data as tables, from each of which every index takes a row. Strides are in bytes. */
struct gather {
    int64_t tables, table_stride;
    int64_t rows, row_stride;
    int64_t row_bytes;
};

frl_status gather_rows(const struct gather *gather, const void *data, const struct view *indices,
                       void *output, struct pool *pool);

/* GatherElements and GatherND. Each slice must be contiguous. */
frl_status gather_slices(const struct addresses *addresses, const struct view *data,
                         const struct view *indices, void *output, struct pool *pool);

/* Stands in for Gather where the indices are a constant of one element, and makes it a view. */
extern const struct op op_gather_of_one;

#endif
