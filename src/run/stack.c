/* A stack is a tensor whose first axis doubles when it is full. */
#include "run/stack.h"

#include <string.h>

frl_status stack_deliveries(const struct graph *body, size_t carried_count, struct delivery **out)
{
    FRL_TRY(MEMORY_NEW(*out, body->outputs.count));
    for (size_t i = 0; i < body->outputs.count; i++)
        (*out)[i].placement = i < carried_count ? PLACE_WHERE_MADE : PLACE_ON_HOST;
    return FRL_OK;
}

static bool has_rows_like(const struct view *stack, const struct view *item)
{
    return stack->dtype == item->dtype && stack->shape.rank == item->shape.rank + 1 &&
           memcmp(stack->shape.dims + 1, item->shape.dims,
                  (size_t)item->shape.rank * sizeof(int64_t)) == 0;
}

static frl_status grow(struct tensor **stack, int64_t rows, const struct view *item)
{
    FRL_AUTO(tensor) *grown = NULL;
    struct shape shape = {1, {rows}};

    for (int axis = 0; axis < item->shape.rank; axis++)
        FRL_TRY(shape_append(&shape, item->shape.dims[axis]));
    FRL_TRY(tensor_create_passing(item->dtype, &shape, &grown));
    if (*stack)
        memcpy(grown->view.data, (*stack)->view.data, view_bytes(&(*stack)->view));
    object_drop(*stack);
    *stack = FRL_MOVE(grown);
    return FRL_OK;
}

frl_status stack_append(struct tensor **stack, int64_t iteration, int64_t expected_count,
                        const struct tensor *item, struct region *characters)
{
    size_t bytes = view_bytes(&item->view);

    FRL_CHECK(tensor_is_dense(item), FRL_UNSUPPORTED, "%s cannot be stacked",
              tensor_format(item).text);
    OP_CHECK(!*stack || has_rows_like(&(*stack)->view, &item->view),
             "iteration %" PRId64 " gave %s, unlike those before it", iteration,
             view_format(&item->view).text);
    if (!*stack || iteration == (*stack)->view.shape.dims[0])
        FRL_TRY(grow(stack, max64(2 * iteration, expected_count), &item->view));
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
