/* Where the indices of the Elements and ND forms of Gather and Scatter point: input 1 as offsets
 * into input 0. */
#ifndef FRL_OPS_INDEX_ADDRESSES_H
#define FRL_OPS_INDEX_ADDRESSES_H

#include "ops/index/axis.h"
#include "ops/index/elements.h"
#include "tensor/walk.h"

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

/* Names the first index that is out of range. */
frl_status addresses_check(const struct addresses *addresses, const struct view *indices);

/* Slices whose own positions give evenly spaced offsets. */
struct address_run {
    int64_t end;
    int64_t start, step;
};

/* The longest run from slice `first` on that ends by `end`. */
struct address_run addresses_run(const struct addresses *addresses, int64_t first, int64_t end);

/* Gets a slice's number, and its offset in bytes. */
typedef void (*slice_visitor)(const void *context, int64_t slice, int64_t offset);

static inline __attribute__((always_inline)) bool visit_slices(const struct addresses *addresses,
                                                               struct view indices, int depth,
                                                               int64_t element_size, int64_t first,
                                                               int64_t end, slice_visitor visit,
                                                               const void *context)
{
    int64_t sizes[MAX_RANK], strides[MAX_RANK];

    for (int level = 0; level < depth; level++) {
        sizes[level] = addresses->data.dims[addresses->axis + level];
        strides[level] = addresses->layout.strides[addresses->axis + level] * element_size;
    }
    while (first < end) {
        const struct address_run run = addresses_run(addresses, first, end);
        const int64_t step = run.step * element_size;

        for (int64_t start = run.start * element_size; first < run.end; first++, start += step) {
            int64_t offset = start;

            for (int level = 0; level < depth; level++) {
                int64_t index = index_read(&indices, first * depth + level);

                if (__builtin_expect((uint64_t)index >= (uint64_t)sizes[level], 0)) {
                    if (index >= 0 || index < -sizes[level])
                        return false;
                    index += sizes[level];
                }
                offset += index * strides[level];
            }
            visit(context, first, offset);
        }
    }
    return true;
}

/* Visits slices first .. end - 1. Stops, and returns false, at an index that is out of range. The
 * usual form has a loop of its own: the shorter that is, the more cache misses overlap. */
static inline __attribute__((always_inline)) bool
addresses_visit(const struct addresses *addresses, const struct view *indices, int64_t element_size,
                int64_t first, int64_t end, slice_visitor visit, const void *context)
{
    if (addresses->depth == 1 && indices->dtype == FRL_INT64)
        return visit_slices(addresses, (struct view){FRL_INT64, .data = indices->data}, 1,
                            element_size, first, end, visit, context);
    return visit_slices(addresses, *indices, addresses->depth, element_size, first, end, visit,
                        context);
}

/* Where slices go between a list of them and the data. */
struct slice_mover {
    char *to;
    const char *from;
    int64_t bytes; /* of each */
};

#endif
