/* The public functions of variables. */
#include <string.h>

#include "api/tensor_handle.h"
#include "base/sized.h"
#include "eager/tape.h"
#include "ops/op.h"

struct variable {
    struct object object;
    struct formula_cache *formulas;
    struct tensor *tensor;
    /* A variable and its views each hold a reference, so its count tells whether there are any. */
    struct object *family;

    /* Under the lock of the variable's address. */
    struct tape_node *node;
    bool wants_gradient;
};

static const struct handle_kind variable_kind = {.name = "variable", .tag = TAG_VARIABLE};

static void variable_destroy(struct object *object)
{
    struct variable *variable = (struct variable *)object;

    object_drop(variable->node);
    object_drop(variable->tensor);
    object_drop(variable->family);
    object_drop(variable->formulas);
    memory_free(variable);
}

/* A NULL family starts one. */
static frl_status publish(const struct traced *value, struct object *family, frl_variable *out)
{
    FRL_AUTO(variable) *variable = NULL;

    FRL_TRY(MEMORY_NEW(variable, 1));
    object_init(&variable->object, variable_destroy);
    variable->tensor = object_retain(value->tensor);
    variable->node = object_retain(value->node);
    variable->wants_gradient = value->node != NULL;
    variable->family = object_retain(family);
    if (!family) {
        FRL_TRY(MEMORY_NEW(variable->family, 1));
        object_init(variable->family, object_free);
    }
    FRL_TRY(formula_cache_retain(&variable->formulas));
    return handle_create(&variable_kind, variable, &out->id);
}

static frl_status pin_numbers(frl_tensor handle, struct tensor **out)
{
    FRL_TRY(handle_pin(&tensor_kind, handle.id, out));
    FRL_CHECK((*out)->kind == FRL_KIND_DENSE && dtype_is_real((*out)->view.dtype) && !(*out)->space,
              FRL_UNSUPPORTED, "eager operations take real numbers on the host, not %s%s",
              tensor_format(*out).text, (*out)->space ? " on a GPU" : "");
    return FRL_OK;
}

frl_status frl_variable_create(frl_tensor value, frl_variable *out)
{
    FRL_PINNED(tensor) *tensor = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(pin_numbers(value, &tensor));
    return publish(&(struct traced){tensor}, NULL, out);
}

frl_status frl_variable_release(frl_variable variable)
{
    return handle_release(&variable_kind, variable.id);
}

/* An object has one handle in its life, so each caller gets a view. */
static frl_status share_tensor(struct tensor *tensor, frl_tensor *out)
{
    FRL_AUTO(tensor) *alias = NULL;

    FRL_TRY(view_of(tensor, &tensor->view.shape, tensor->layout, &alias));
    return handle_create(&tensor_kind, alias, &out->id);
}

frl_status frl_variable_get_tensor(frl_variable variable, frl_tensor *out)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    return share_tensor(own->tensor, out);
}

/* A reference to the node, or NULL; with `only_if_wanted`, NULL under stop_gradient too. */
static struct tape_node *node_of(struct variable *variable, bool only_if_wanted)
{
    LOCK_SCOPE(variable);

    return variable->wants_gradient || !only_if_wanted ? object_retain(variable->node) : NULL;
}

/* Takes over `node`. Returns the previous one, for the caller to drop outside the lock. */
static struct tape_node *set_node(struct variable *variable, struct tape_node *node, bool wanted)
{
    LOCK_SCOPE(variable);
    struct tape_node *previous = variable->node;

    variable->node = node;
    variable->wants_gradient = wanted;
    return previous;
}

struct operands {
    struct traced *items;
    size_t count;
    bool recorded;
};

static void operands_drop(struct operands *operands)
{
    for (size_t i = 0; i < operands->count; i++)
        traced_drop(&operands->items[i]);
    memory_free(operands->items);
}

static frl_status gather(const frl_variable *inputs, size_t count, bool no_grad,
                         struct operands *out)
{
    FRL_TRY(MEMORY_NEW(out->items, count));
    for (; out->count < count; out->count++) {
        FRL_PINNED(variable) *input = NULL;

        FRL_TRY(handle_pin(&variable_kind, inputs[out->count].id, &input), "input %zu", out->count);
        out->items[out->count] =
            (struct traced){object_retain(input->tensor), no_grad ? NULL : node_of(input, true)};
        out->recorded |= out->items[out->count].node != NULL;
    }
    return FRL_OK;
}

/* The record must keep what the update is about to overwrite. */
static frl_status prepare_update(const struct variable *target, struct operands *operands)
{
    const struct tape_node *node = operands->items[0].node;

    OP_CHECK(!node || node->count > 0,
             "a leaf that wants a gradient can be updated in place only under no_grad");
    OP_CHECK(target->family->references == 1,
             "an update in place cannot be recorded for a view, or for a tensor that has one. Use "
             "no_grad, or update a copy");
    for (size_t i = 0; i < operands->count; i++) {
        if (!tensor_overlaps(operands->items[i].tensor, target->tensor))
            continue;
        FRL_AUTO(tensor) *shared = FRL_MOVE(operands->items[i].tensor);
        FRL_TRY(tensor_clone(shared, NULL, &operands->items[i].tensor));
    }
    return FRL_OK;
}

static frl_status update(struct variable *target, bool recorded, struct traced *result)
{
    frl_dtype dtype = target->tensor->view.dtype;

    if ((dtype_class(result->tensor->view.dtype) == CLASS_FLOAT) ==
        (dtype_class(dtype) == CLASS_FLOAT))
        FRL_TRY(eager_convert(target->formulas, dtype, result));
    FRL_TRY(tensor_check_writable(target->tensor, result->tensor));
    FRL_TRY(tensor_assign(target->tensor, result->tensor));
    FRL_AUTO(tape_node) *before = node_of(target, false);
    bool was_made = before && before->count > 0;

    if (recorded && was_made && result->node)
        result->node->keeps_gradient = before->keeps_gradient;
    /* A node behind stop_gradient would describe the old value, should that be cleared again. */
    if (recorded || (was_made && before->stopped))
        object_drop(set_node(target, object_retain(result->node), result->node != NULL));
    return FRL_OK;
}

frl_status frl_variable_apply(frl_operation operation, const frl_variable *inputs, size_t count,
                              const frl_apply_options *options, frl_variable *out)
{
    __attribute__((cleanup(operands_drop))) struct operands operands = {0};
    FRL_PINNED(variable) *first = NULL;
    frl_apply_options own;

    OP_CHECK(inputs && count > 0, "an operation needs an input");
    FRL_TRY(sized_read(options, &own, sizeof own));
    FRL_TRY(handle_pin(&variable_kind, inputs[0].id, &first));
    FRL_TRY(gather(inputs, count, own.no_grad, &operands));
    if (!out && operands.recorded)
        FRL_TRY(prepare_update(first, &operands));
    FRL_TRY(eager_apply(first->formulas, operation, &own, operands.items, count));
    if (!out)
        return update(first, operands.recorded, operands.items);
    return publish(operands.items,
                   tensor_overlaps(operands.items->tensor, first->tensor) ? first->family : NULL,
                   out);
}

frl_status frl_variable_get_info(frl_variable variable, frl_variable_info *out)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    FRL_AUTO(tape_node) *node = node_of(own, true);
    frl_variable_info info = {.stop_gradient = !node, .is_leaf = !node || node->count == 0};
    return sized_write(&info, sizeof info, out);
}

frl_status frl_variable_set_stop_gradient(frl_variable variable, bool stop_gradient)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    OP_CHECK(stop_gradient || dtype_in(own->tensor->view.dtype, DTYPES_FLOAT),
             "only floats have gradients, and this is %s", tensor_format(own->tensor).text);
    struct tape_node *node = node_of(own, false);
    if (!node && !stop_gradient)
        FRL_TRY(tape_leaf(&node));
    if (node)
        node->stopped = stop_gradient;
    object_drop(set_node(own, node, !stop_gradient));
    return FRL_OK;
}

frl_status frl_variable_detach(frl_variable variable)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    object_drop(set_node(own, NULL, false));
    return FRL_OK;
}

static frl_status wanted_node(frl_variable handle, struct variable **own, struct tape_node **out)
{
    FRL_TRY(handle_pin(&variable_kind, handle.id, own));
    *out = node_of(*own, true);
    OP_CHECK(*out,
             "the tensor has stop_gradient set: nothing that it was made from wants a gradient, "
             "or it was made under no_grad");
    return FRL_OK;
}

frl_status frl_variable_retain_grad(frl_variable variable)
{
    FRL_PINNED(variable) *own = NULL;
    FRL_AUTO(tape_node) *node = NULL;

    FRL_TRY(wanted_node(variable, &own, &node));
    node->keeps_gradient = true;
    return FRL_OK;
}

frl_status frl_variable_backward(frl_variable variable, frl_tensor seed, bool retain_graph)
{
    FRL_PINNED(variable) *own = NULL;
    FRL_PINNED(tensor) *given = NULL;
    FRL_AUTO(tape_node) *node = NULL;
    FRL_AUTO(tensor) *shaped = NULL;
    TRACED(start);

    FRL_TRY(wanted_node(variable, &own, &node));
    const struct view *type = &own->tensor->view;
    if (seed.id == 0) {
        FRL_TRY(tensor_create(type->dtype, &(struct shape){0}, &start.tensor));
        element_set(type->dtype, start.tensor->view.data, 0, 1);
        FRL_TRY(view_broadcast(start.tensor, &type->shape, &shaped));
    } else {
        FRL_TRY(pin_numbers(seed, &given));
        OP_CHECK(shape_count(&given->view.shape) == shape_count(&type->shape),
                 "the gradient to start from is %s, but the tensor is %s",
                 tensor_format(given).text, view_format(type).text);
        start.tensor = object_retain(given);
        FRL_TRY(eager_convert(own->formulas, type->dtype, &start));
        FRL_TRY(view_reshaped(start.tensor, &type->shape, &shaped));
    }
    return tape_backward(own->formulas, node, shaped, retain_graph);
}

frl_status frl_variable_get_grad(frl_variable variable, frl_tensor *out)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    FRL_AUTO(tape_node) *node = node_of(own, false);
    FRL_AUTO(tensor) *gradient = node ? tape_gradient(node) : NULL;
    out->id = 0;
    return gradient ? share_tensor(gradient, out) : FRL_OK;
}

frl_status frl_variable_clear_grad(frl_variable variable, bool set_to_zero)
{
    FRL_PINNED(variable) *own = NULL;

    FRL_TRY(handle_pin(&variable_kind, variable.id, &own));
    FRL_AUTO(tape_node) *node = node_of(own, false);
    if (!node)
        return FRL_OK;
    MUTEX_SCOPE(&node->accumulating);
    FRL_AUTO(tensor) *gradient = tape_gradient(node);
    if (gradient && set_to_zero)
        memset(gradient->view.data, 0, view_bytes(&gradient->view));
    else
        tape_set_gradient(node, NULL);
    return FRL_OK;
}
