/* Making and moving tensors that have room. */
#include "tensor/room.h"

#include "base/sync.h"

frl_status tensor_with_length(struct tensor *tensor, int axis, int64_t length, struct tensor **out)
{
    struct view view = tensor->view;

    view.shape.dims[axis] = length;
    FRL_TRY(tensor_borrow(&view, &tensor->layout,
                          tensor->room_axis ? tensor->owner : &tensor->object, out));
    (*out)->room_axis = axis + 1;
    (*out)->plain = false;
    return FRL_OK;
}

/* Each capacity needs a plan of its own, so all take theirs from one ladder. Its steps are at most
 * a quarter of a long cache. */
static int64_t capacity_for(int64_t length)
{
    const int64_t least_step = 128;

    return round_up(length,
                    max64(least_step, INT64_C(1) << (63 - __builtin_clzll((uint64_t)length)) >> 2));
}

static void exchange(struct tensor *a, struct tensor *b)
{
    LOCK_SCOPE(a);
    struct object *owner = a->owner;

    a->owner = b->owner;
    a->view.data = b->view.data;
    a->layout = b->layout;
    b->owner = owner;
}

frl_status tensor_reserve(struct tensor *tensor, int64_t length, bool *moved)
{
    const int axis = tensor->room_axis - 1;
    struct shape shape = tensor->view.shape;

    if (length <= ((const struct tensor *)tensor->owner)->view.shape.dims[axis])
        return FRL_OK;
    FRL_AUTO(tensor) *whole = NULL;
    FRL_AUTO(tensor) *start = NULL;

    shape.dims[axis] = capacity_for(length);
    FRL_TRY(tensor_create(tensor->view.dtype, &shape, &whole));
    FRL_TRY(tensor_with_length(whole, axis, tensor->view.shape.dims[axis], &start));
    FRL_TRY(tensor_assign(start, tensor));
    exchange(tensor, start);
    *moved = true;
    return FRL_OK;
}
