/* Stride arithmetic. */
#include "tensor/layout.h"

#include <stdlib.h>

struct layout layout_row_major(const struct shape *shape)
{
    struct layout layout = {0};
    int64_t stride = 1;

    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        layout.strides[axis] = stride;
        stride *= shape->dims[axis];
    }
    return layout;
}

struct layout layout_in_order(const struct shape *shape, const int *order)
{
    struct layout layout = {0};
    int64_t stride = 1;

    for (int level = shape->rank - 1; level >= 0; level--) {
        layout.strides[order[level]] = stride;
        stride *= shape->dims[order[level]];
    }
    return layout;
}

struct layout layout_channels_last(const struct shape *shape)
{
    int order[MAX_RANK] = {0};

    for (int level = 1; level < shape->rank; level++)
        order[level] = level + 1 < shape->rank ? level + 1 : 1;
    return layout_in_order(shape, order);
}

struct layout layout_like(const struct shape *shape, const struct layout *model)
{
    int order[MAX_RANK] = {0};

    /* A stable insertion sort by falling stride, in which repeated and unit axes keep their place.
     */
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t stride = shape->dims[axis] > 1 ? llabs(model->strides[axis]) : 0;
        int place = axis;

        order[axis] = axis;
        for (int level = axis - 1; stride != 0 && level >= 0; level--) {
            int other = order[level];

            if (shape->dims[other] <= 1 || model->strides[other] == 0)
                continue;
            if (llabs(model->strides[other]) >= stride)
                break;
            order[place] = other;
            order[level] = axis;
            place = level;
        }
    }
    return layout_in_order(shape, order);
}

bool layout_equal(const struct shape *shape, const struct layout *a, const struct layout *b)
{
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] > 1 && a->strides[axis] != b->strides[axis])
            return shape_count(shape) == 0;
    }
    return true;
}

bool layout_merges(const struct shape *shape, const struct layout *layout, int first, int end,
                   int64_t *stride)
{
    int64_t count = 1;

    *stride = 1;
    for (int axis = end - 1; axis >= first; axis--) {
        if (shape->dims[axis] <= 1)
            continue;
        if (count == 1)
            *stride = layout->strides[axis];
        else if (layout->strides[axis] != *stride * count)
            return false;
        count *= shape->dims[axis];
    }
    return true;
}

bool layout_is_row_major(const struct shape *shape, const struct layout *layout)
{
    int64_t stride = 0;

    return (layout_merges(shape, layout, 0, shape->rank, &stride) && stride == 1) ||
           shape_count(shape) == 0;
}

bool layout_reshape(const struct shape *from, const struct layout *layout, const struct shape *to,
                    struct layout *out)
{
    struct layout result = layout_row_major(to);
    int from_axis = 0;
    int to_axis = 0;

    result.offset = layout->offset;
    /* Pairs up the shortest runs of axes that hold equally many elements. */
    while (shape_count(from) > 0 && from_axis < from->rank && to_axis < to->rank) {
        int from_first = from_axis;
        int to_first = to_axis;
        int64_t from_count = from->dims[from_axis++];
        int64_t to_count = to->dims[to_axis++];
        int64_t stride = 0;

        while (from_count != to_count) {
            if (from_count < to_count)
                from_count *= from->dims[from_axis++];
            else
                to_count *= to->dims[to_axis++];
        }
        if (!layout_merges(from, layout, from_first, from_axis, &stride))
            return false;
        for (int axis = to_axis - 1; axis >= to_first; axis--) {
            result.strides[axis] = stride;
            stride *= to->dims[axis];
        }
    }
    *out = result;
    return true;
}

struct layout layout_broadcast(const struct shape *from, const struct layout *layout,
                               const struct shape *to)
{
    struct layout result = {.offset = layout->offset};

    for (int axis = 0; axis < from->rank; axis++) {
        if (from->dims[axis] != 1)
            result.strides[to->rank - from->rank + axis] = layout->strides[axis];
    }
    return result;
}
