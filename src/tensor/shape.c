/* Checking, combining and printing shapes. */
#include "tensor/shape.h"

#include "base/text.h"

frl_status shape_check(const struct shape *shape)
{
    int64_t count = 1;

    for (int axis = 0; axis < shape->rank; axis++) {
        FRL_CHECK(shape->dims[axis] >= 0, FRL_INVALID_ARGUMENT,
                  "the shape %s has a negative dimension", shape_format(shape).text);
        bool overflows = __builtin_mul_overflow(count, max64(shape->dims[axis], 1), &count);
        FRL_CHECK(!overflows && count <= MAX_ELEMENTS, FRL_INVALID_ARGUMENT,
                  "the shape %s is too large: the limit is 2^40 elements",
                  shape_format(shape).text);
    }
    return FRL_OK;
}

frl_status shape_from_dims(const int64_t *dims, size_t rank, struct shape *out)
{
    FRL_CHECK(rank <= MAX_RANK, FRL_UNSUPPORTED, "rank %zu is above the limit of %d", rank,
              MAX_RANK);
    *out = (struct shape){.rank = (int)rank};
    for (size_t axis = 0; axis < rank; axis++)
        out->dims[axis] = dims[axis];
    return shape_check(out);
}

frl_status shape_append(struct shape *shape, int64_t dim)
{
    FRL_CHECK(shape->rank < MAX_RANK, FRL_UNSUPPORTED, "the rank is above the limit of %d",
              MAX_RANK);
    shape->dims[shape->rank++] = dim;
    return FRL_OK;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
    if (a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++) {
        if (a->dims[axis] != b->dims[axis])
            return false;
    }
    return true;
}

static int64_t dim_from_end(const struct shape *shape, int distance)
{
    return distance <= shape->rank ? shape->dims[shape->rank - distance] : 1;
}

frl_status shape_broadcast(const struct shape *a, const struct shape *b, struct shape *out)
{
    struct shape result = {.rank = a->rank > b->rank ? a->rank : b->rank};

    for (int distance = 1; distance <= result.rank; distance++) {
        int64_t left = dim_from_end(a, distance);
        int64_t right = dim_from_end(b, distance);

        FRL_CHECK(left == right || left == 1 || right == 1, FRL_INVALID_ARGUMENT,
                  "the shapes %s and %s do not broadcast", shape_format(a).text,
                  shape_format(b).text);
        result.dims[result.rank - distance] = left == 1 ? right : left;
    }
    *out = result;
    return FRL_OK;
}

bool shape_broadcasts_to(const struct shape *from, const struct shape *to)
{
    for (int distance = 1; distance <= from->rank; distance++) {
        int64_t dim = dim_from_end(from, distance);

        if (dim != 1 && dim != dim_from_end(to, distance))
            return false;
    }
    return from->rank <= to->rank;
}

frl_status shape_axis(int64_t axis, int rank, int *out)
{
    FRL_CHECK(axis >= -rank && axis < rank, FRL_INVALID_ARGUMENT,
              "axis %" PRId64 " is out of range for rank %d", axis, rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return FRL_OK;
}

struct shape_text shape_format(const struct shape *shape)
{
    struct shape_text result = {"["};

    for (int axis = 0; axis < shape->rank; axis++)
        text_append(result.text, sizeof result.text, "%s%" PRId64, axis ? "," : "",
                    shape->dims[axis]);
    text_append(result.text, sizeof result.text, "]");
    return result;
}

struct shape_text view_format(const struct view *view)
{
    struct shape_text result = {""};

    text_append(result.text, sizeof result.text, "%s %s", frl_dtype_name(view->dtype),
                shape_format(&view->shape).text);
    return result;
}
