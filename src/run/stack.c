/* A stack is a tensor whose first axis doubles when it is full. */
#include "run/stack.h"

#include <string.h>

#include "ops/op.h"

static frl_status make_room(struct tensor **stack, int64_t iteration, const struct view *item)
{
    FRL_AUTO(tensor) *grown = NULL;
    struct shape shape = {1, {*stack ? (*stack)->view.shape.dims[0] : 1}};

    for (int axis = 0; axis < item->shape.rank; axis++)
        FRL_TRY(shape_append(&shape, item->shape.dims[axis]));
    OP_CHECK(!*stack || ((*stack)->view.dtype == item->dtype &&
                         shape_equal(&(*stack)->view.shape, &shape)),
             "iteration %" PRId64 " gave %s, unlike those before it", iteration,
             view_format(item).text);
    if (*stack && iteration < shape.dims[0])
        return FRL_OK;
    shape.dims[0] *= 2;
    FRL_TRY(tensor_create(item->dtype, &shape, &grown));
    if (*stack)
        memcpy(grown->view.data, (*stack)->view.data, view_bytes(&(*stack)->view));
    object_drop(*stack);
    *stack = FRL_MOVE(grown);
    return FRL_OK;
}

frl_status stack_append(struct tensor **stack, int64_t iteration, const struct tensor *item,
                        struct region *characters)
{
    size_t bytes = view_bytes(&item->view);

    FRL_CHECK(tensor_is_dense(item), FRL_UNSUPPORTED, "%s cannot be stacked",
              tensor_format(item).text);
    FRL_TRY(make_room(stack, iteration, &item->view));
    if (bytes == 0)
        return FRL_OK;
    void *row = (char *)(*stack)->view.data + (size_t)iteration * bytes;

    memcpy(row, item->view.data, bytes);
    for (size_t i = 0; item->kind == FRL_KIND_STRING && i < bytes / sizeof(frl_string); i++) {
        frl_string *string = (frl_string *)row + i;

        FRL_TRY(region_string(characters, string->data, string->length, &string->data));
    }
    return FRL_OK;
}

frl_status stack_finish(struct tensor **stack, int64_t iterations, const struct port *port)
{
    struct shape shape = {1, {0}};

    if (*stack) {
        (*stack)->view.shape.dims[0] = iterations;
        return tensor_own_strings(*stack);
    }
    for (int axis = 0; axis < port->shape.rank; axis++)
        FRL_TRY(shape_append(&shape, max64(port->shape.dims[axis], 0)));
    return tensor_create(port->dtype ? port->dtype : FRL_FLOAT32, &shape, stack);
}
