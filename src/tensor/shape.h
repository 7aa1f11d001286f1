/* Shapes, and views: a type and a shape over row-major memory that someone else owns. */
#ifndef FRL_TENSOR_SHAPE_H
#define FRL_TENSOR_SHAPE_H

#include "base/arithmetic.h"
#include "base/status.h"
#include "tensor/dtype.h"

enum {
    MAX_RANK = 12
};

/* The bound on the product of a checked shape's non-zero dimensions. It leaves room to multiply by
 * an element's size, and to add a few dimensions, without overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 40)

struct shape {
    int rank;
    int64_t dims[MAX_RANK];
};

/* Row-major elements that someone else owns. */
struct view {
    frl_dtype dtype; /* FRL_UNDEFINED for an optional input that is not there */
    struct shape shape;
    void *data;
};

/* No negative dimension, and within MAX_ELEMENTS. Every shape that a kernel sees has passed this.
 */
frl_status shape_check(const struct shape *shape);

/* Copies and checks. */
frl_status shape_from_dims(const int64_t *dims, size_t rank, struct shape *out);

/* Adds a last dimension, unless that would pass MAX_RANK. */
frl_status shape_append(struct shape *shape, int64_t dim);

/* The product of dims[first .. end - 1]. */
static inline int64_t shape_span(const struct shape *shape, int first, int end)
{
    int64_t count = 1;

    for (int axis = first; axis < end; axis++)
        count *= shape->dims[axis];
    return count;
}

static inline int64_t shape_count(const struct shape *shape)
{
    return shape_span(shape, 0, shape->rank);
}

static inline size_t view_bytes(const struct view *view)
{
    return (size_t)shape_count(&view->shape) * frl_dtype_size(view->dtype);
}

bool shape_equal(const struct shape *a, const struct shape *b);

/* NumPy's rule. `out` may be `a`. */
frl_status shape_broadcast(const struct shape *a, const struct shape *b, struct shape *out);

/* Whether `from` broadcasts to `to` without growing it. */
bool shape_broadcasts_to(const struct shape *from, const struct shape *to);

/* Turns an axis in -rank .. rank - 1 into 0 .. rank - 1. */
frl_status shape_axis(int64_t axis, int rank, int *out);

struct shape_text {
    char text[24 * (MAX_RANK + 1)];
};

/* For messages: shape_format(&shape).text is "[1,3,224,224]", and view_format puts the type first.
 */
struct shape_text shape_format(const struct shape *shape);
struct shape_text view_format(const struct view *view);

#endif
