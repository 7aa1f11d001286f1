/* Where the indices of the Elements and ND forms of Gather and Scatter point: input 1 as offsets
 * into input 0. */
#ifndef FRL_OPS_INDEX_ADDRESSES_H
#define FRL_OPS_INDEX_ADDRESSES_H

#include "ops/index/axis.h"
#include "tensor/walk.h"

enum {
    /* How many offsets a kernel keeps on its stack. */
    ADDRESS_BATCH = 256
};

struct address_params {
    struct axis_params along; /* of the Elements forms */
    bool tuples;              /* whether it is an ND form */
    int64_t batch_dims;
};

struct addresses {
    struct shape data;
    /* The slices together: a gather's output, and a scatter's updates. */
    struct shape selected;
    int64_t count; /* of slices */
    int64_t slice; /* the elements in each */
    /* A slice has `depth` indices, for the axes from `axis` on. */
    int axis, depth;
    struct layout layout;
    /* Over the slices. Operand 1 is the part of the offset that a slice's own position gives. */
    struct walk walk;
};

/* Checks the shapes. The call's params must begin with a struct address_params. `layout` is that of
 * input 0, or NULL for row-major. */
frl_status addresses_resolve(const struct op_call *call, const struct layout *layout,
                             struct addresses *out);

/* The offsets, in elements, of `count` slices from `first` on. Checks their indices. */
frl_status addresses_read(const struct addresses *addresses, const struct view *indices,
                          int64_t first, int64_t count, int64_t *offsets);

#endif
