/* The two shapes of a tensor of attention heads. */
#include "ops/nn/heads.h"

frl_status heads_resolve(const struct shape *shape, int64_t count, const char *what,
                         struct heads *out)
{
    const int64_t *dims = shape->dims;

    OP_CHECK(shape->rank == 3 || shape->rank == 4, "%s must have rank 3 or 4, not the shape %s",
             what, shape_format(shape).text);
    OP_CHECK(count != 0 || shape->rank == 4, "%s has rank 3, so the number of heads must be given",
             what);
    OP_CHECK(shape->rank == 4 ? !count || count == dims[1]
                              : count > 0 && count <= MAX_ELEMENTS && dims[2] % count == 0,
             "%s, %s, does not hold %" PRId64 " heads", what, shape_format(shape).text, count);
    if (shape->rank == 4)
        *out =
            (struct heads){.batch = dims[0], .count = dims[1], .length = dims[2], .size = dims[3]};
    else
        *out = (struct heads){.batch = dims[0],
                              .count = count,
                              .length = dims[1],
                              .size = dims[2] / count,
                              .packed = true};
    return FRL_OK;
}

struct shape heads_shape(const struct heads *heads)
{
    if (heads->packed)
        return (struct shape){3, {heads->batch, heads->length, heads->count * heads->size}};
    return (struct shape){4, {heads->batch, heads->count, heads->length, heads->size}};
}
