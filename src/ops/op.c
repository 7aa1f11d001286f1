/* Calling an operator: the checks and conversions that every descriptor gets for free. */
#include "ops/op.h"

#include <string.h>

frl_status graph_new_node_of(struct graph *graph, const struct op *op, size_t input_count,
                             size_t output_count, struct node **out)
{
    FRL_TRY(graph_new_node(graph, op->name, input_count, output_count, out));
    (*out)->op = op;
    (*out)->domain = op->domain ? op->domain : "";
    (*out)->opset = NEWEST_OPSET;
    return FRL_OK;
}

size_t op_output_slots(const struct node *node)
{
    return node->op->max_outputs == VARIADIC ? node->output_count : node->op->max_outputs;
}

frl_status op_check_dtypes(const struct op *op, const struct op_call *call)
{
    if (!op_has_input(call, 0))
        return FRL_OK;
    frl_dtype first = call->inputs[0].dtype;

    FRL_CHECK(!op->dtypes || dtype_in(first, op->dtypes), FRL_UNSUPPORTED,
              "inputs of type %s are not supported", frl_dtype_name(first));
    for (size_t i = 1; op->same_type && i < call->input_count; i++) {
        OP_CHECK(!op_mask_has(op->same_type, i) || !op_has_input(call, i) ||
                     call->inputs[i].dtype == first,
                 "input %zu is %s, but input 0 is %s", i, frl_dtype_name(call->inputs[i].dtype),
                 frl_dtype_name(first));
    }
    return FRL_OK;
}

frl_status op_infer(const struct op *op, const struct op_call *call)
{
    FRL_TRY(op_check_dtypes(op, call));
    FRL_TRY(op->shape(call));
    for (size_t i = 0; i < call->output_count; i++) {
        FRL_CHECK(dtype_is_valid(call->outputs[i].dtype), FRL_INTERNAL, "output %zu has no type",
                  i);
        FRL_TRY(shape_check(&call->outputs[i].shape));
    }
    return FRL_OK;
}

static bool any_half(const struct view *views, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (dtype_in(views[i].dtype, DTYPES_HALF))
            return true;
    }
    return false;
}

/* Copies `slots` views, of which the first `count` get float32 memory in place of half precision.
 */
static frl_status widen(struct region *region, const struct view *views, size_t count, size_t slots,
                        struct view **out)
{
    FRL_TRY(REGION_NEW(region, *out, slots));
    for (size_t i = 0; i < count; i++) {
        float *wide = NULL;

        (*out)[i] = views[i];
        if (!dtype_in(views[i].dtype, DTYPES_HALF))
            continue;
        FRL_TRY(REGION_NEW(region, wide, shape_count(&views[i].shape)));
        (*out)[i] = (struct view){FRL_FLOAT32, views[i].shape, wide};
    }
    return FRL_OK;
}

static void convert_changed(const struct view *to, const struct view *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (to[i].dtype != from[i].dtype && to[i].data && from[i].data)
            dtype_convert(to[i].dtype, to[i].data, from[i].dtype, from[i].data,
                          shape_count(&to[i].shape));
    }
}

static frl_status run_widened(const struct op *op, const struct op_call *call)
{
    REGION_SCOPE(region);
    struct op_call wide = *call;
    struct view *inputs = NULL;
    size_t slots = op->max_outputs == VARIADIC ? call->output_count : op->max_outputs;

    FRL_TRY(widen(&region, call->inputs, call->input_count, call->input_count, &inputs));
    FRL_TRY(widen(&region, call->outputs, call->output_count, slots, &wide.outputs));
    wide.inputs = inputs;
    convert_changed(inputs, call->inputs, call->input_count);
    FRL_TRY(op->run(&wide));
    convert_changed(call->outputs, wide.outputs, call->output_count);
    return FRL_OK;
}

static void copy_selections(const struct op *op, const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct layout whole = layout_row_major(&input->shape);
    const size_t size = frl_dtype_size(input->dtype);
    struct layout selected = layout_row_major(&call->outputs[0].shape);

    for (size_t i = 0; i < call->output_count; i++) {
        const struct view *output = &call->outputs[i];

        if (op->restride)
            op->restride(call, i, &whole, &selected);
        if (shape_count(&output->shape) == 0)
            continue;
        struct walk walk = walk_of_copy(&output->shape, NULL, &selected);

        walk_copy(&walk, size, output->data,
                  (const char *)input->data + selected.offset * (int64_t)size, call->pool);
    }
}

frl_status op_run(const struct op *op, const struct op_call *call)
{
    bool has_elements = false;

    for (size_t i = 0; i < call->output_count; i++)
        has_elements |= shape_count(&call->outputs[i].shape) > 0;
    if (!has_elements)
        return FRL_OK;
    if (!op->run) {
        copy_selections(op, call);
        return FRL_OK;
    }
    if ((op->flags & OP_WIDENS_HALF) &&
        (any_half(call->inputs, call->input_count) || any_half(call->outputs, call->output_count)))
        return run_widened(op, call);
    return op->run(call);
}

frl_status op_apply(const struct node *node, struct tensor *const *inputs, struct tensor **outputs,
                    struct pool *pool)
{
    FRL_BUFFER(struct view) *views = NULL;
    const struct op *op = node->op;

    FRL_TRY(MEMORY_NEW(views, node->input_count + op_output_slots(node)));
    struct op_call call = {.params = node->params,
                           .opset = node->opset,
                           .inputs = views,
                           .input_count = node->input_count,
                           .outputs = views + node->input_count,
                           .output_count = node->output_count,
                           .pool = pool};
    for (size_t i = 0; i < node->input_count; i++) {
        if (!inputs[i])
            continue;
        OP_CHECK(tensor_is_dense(inputs[i]) || (op->flags & OP_ANY_KIND),
                 "input %zu must be a tensor, not %s", i, tensor_format(inputs[i]).text);
        views[i] = inputs[i]->view;
    }
    if (op->evaluate) {
        FRL_TRY(op_check_dtypes(op, &call));
        return op->evaluate(&call, inputs, outputs);
    }
    FRL_TRY(op_infer(op, &call));
    for (size_t i = 0; i < node->output_count; i++) {
        FRL_TRY(tensor_create(call.outputs[i].dtype, &call.outputs[i].shape, &outputs[i]));
        call.outputs[i].data = outputs[i]->view.data;
    }
    FRL_TRY(op_run(op, &call));
    for (size_t i = 0; i < node->output_count; i++)
        FRL_TRY(tensor_own_strings(outputs[i]));
    return FRL_OK;
}
