/* Layouts: where a shape's elements lie in memory. */
#ifndef FRL_TENSOR_LAYOUT_H
#define FRL_TENSOR_LAYOUT_H

#include "tensor/shape.h"

/* In elements. The stride of a dimension of size 1 means nothing. */
struct layout {
    int64_t offset;
    int64_t strides[MAX_RANK];
};

struct layout layout_row_major(const struct shape *shape);

/* Dense, with the axes nested as `order` lists them, outermost first. */
struct layout layout_in_order(const struct shape *shape, const int *order);

/* Dense, with axis 1 innermost. Row-major below rank 3. */
struct layout layout_channels_last(const struct shape *shape);

/* Dense, with the axes nested as in `model`, a layout of the same shape. */
struct layout layout_like(const struct shape *shape, const struct layout *model);

/* Whether the strides agree where they matter. Offsets are not compared. */
bool layout_equal(const struct shape *shape, const struct layout *a, const struct layout *b);
bool layout_is_row_major(const struct shape *shape, const struct layout *layout);

/* The layout that gives the same elements the shape `to`, if there is one without copying. */
bool layout_reshape(const struct shape *from, const struct layout *layout, const struct shape *to,
                    struct layout *out);

/* The layout that repeats the elements to fill the shape `to`. */
struct layout layout_broadcast(const struct shape *from, const struct layout *layout,
                               const struct shape *to);

/* Whether axes first .. end - 1 can be stepped through as one, and by what stride. */
bool layout_merges(const struct shape *shape, const struct layout *layout, int first, int end,
                   int64_t *stride);

#endif
