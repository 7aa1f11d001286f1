/* Computing constants, and adding nodes that may turn out to be constant. */
#include "passes/tools/fold.h"
#include "base/threads/load_pool.h"

enum {
    /* A result this much larger than its inputs is better made at run time than kept. */
    MOST_GROWTH = 1 << 20,
    /* A recipe that runs more nodes is computed and kept: recipes that share parts repeat them. */
    MOST_COST = 16,
};

static frl_status compute(const struct node *node, struct tensor **tensors)
{
    size_t bytes = 0;

    for (size_t i = 0; i < node->input_count; i++) {
        if (!node->inputs[i])
            continue;
        FRL_TRY(constant_read(node->inputs[i]->constant, &tensors[i]));
        bytes += view_bytes(&tensors[i]->view);
    }
    return op_apply(node, tensors, tensors + node->input_count, load_pool(bytes));
}

static frl_status compute_output(const struct node *node, size_t index, struct tensor **out)
{
    FRL_BUFFER(struct tensor *) *tensors = NULL;
    size_t count = node->input_count + node->output_count;

    FRL_TRY(MEMORY_NEW(tensors, count));
    frl_status status = compute(node, tensors);
    if (status == FRL_OK)
        *out = FRL_MOVE(tensors[node->input_count + index]);
    for (size_t i = 0; i < count; i++)
        object_drop(tensors[i]);
    return status;
}

static frl_status derive(const struct constant *constant, struct tensor **out)
{
    const struct node *node = constant->recipe;
    size_t index = 0;

    while (index + 1 < node->output_count && node->outputs[index]->constant != constant)
        index++;
    FRL_TRY(compute_output(node, index, out), "%s", node_format(node).text);
    return FRL_OK;
}

static bool is_foldable(const struct node *node)
{
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !node->inputs[i]->constant)
            return false;
    }
    return node->op->shape && !node->op->expand && !(node->op->flags & OP_RANDOM) &&
           node->output_count <= MOST_COST;
}

frl_status make_constants(struct module *module, const struct node *node,
                          const struct view *outputs, int cost)
{
    for (size_t i = 0; i < node->output_count; i++) {
        struct constant **constant = &node->outputs[i]->constant;

        FRL_TRY(module_add_constant(module, outputs[i].dtype, &outputs[i].shape, constant));
        (*constant)->derive = derive;
        (*constant)->recipe = node;
        (*constant)->cost = cost;
        if (shape_count(&outputs[i].shape) <= SMALL_CONSTANT || cost > MOST_COST)
            FRL_TRY(constant_make_resident(*constant));
    }
    return FRL_OK;
}

frl_status fold_node(struct module *module, const struct node *node, bool *folded)
{
    FRL_BUFFER(struct view) *views = NULL;
    int64_t growth = 0;
    int64_t cost = 1;

    *folded = false;
    if (!is_foldable(node))
        return FRL_OK;
    FRL_TRY(MEMORY_NEW(views, node->input_count + op_output_slots(node)));
    for (size_t i = 0; i < node->input_count; i++) {
        struct constant *input = node->inputs[i] ? node->inputs[i]->constant : NULL;

        if (!input)
            continue;
        if (op_mask_has(node->op->value_inputs, i))
            FRL_TRY(constant_make_resident(input));
        views[i] = input->view;
        growth -= shape_count(&input->view.shape);
        cost += input->cost;
    }
    struct op_call call = {.params = node->params,
                           .opset = node->opset,
                           .inputs = views,
                           .input_count = node->input_count,
                           .outputs = views + node->input_count,
                           .output_count = node->output_count};
    frl_status status = op_infer(node->op, &call);

    for (size_t i = 0; status == FRL_OK && i < node->output_count; i++)
        growth += shape_count(&call.outputs[i].shape);
    if (status == FRL_OK && growth <= MOST_GROWTH) {
        status = make_constants(module, node, call.outputs, (int)min64(cost, MOST_COST + 1));
        *folded = status == FRL_OK;
    }
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i]->constant = *folded ? node->outputs[i]->constant : NULL;
        node->outputs[i]->producer = *folded ? NULL : node->outputs[i]->producer;
    }
    /* A node that is wrong may be in a branch that no run takes, so its error waits for one. */
    return status == FRL_INVALID_ARGUMENT || status == FRL_UNSUPPORTED ? FRL_OK : status;
}

frl_status add_constant_as(struct graph *graph, frl_dtype dtype, const struct view *view,
                           struct value **out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(tensor_create(dtype, &view->shape, &tensor));
    dtype_convert(dtype, tensor->view.data, view->dtype, view->data, shape_count(&view->shape));
    FRL_TRY(graph_add_value(graph, "a folded constant", out));
    return module_add_tensor(graph->module, tensor, &(*out)->constant);
}

static frl_status set_axis(struct region *region, struct node *node, int64_t axis)
{
    int64_t *value = NULL;

    FRL_TRY(REGION_NEW(region, value, 1));
    FRL_TRY(REGION_NEW(region, node->attributes, 1));
    *value = axis;
    node->attributes[0] =
        (struct attribute){.name = "axis", .type = ATTRIBUTE_INTS, .count = 1, .ints = value};
    node->attribute_count = 1;
    return FRL_OK;
}

frl_status add_node(struct graph *graph, struct node *position, const struct node_recipe *recipe,
                    struct value **out)
{
    struct node *node = NULL;
    bool folded = false;

    FRL_TRY(graph_new_node_of(graph, recipe->op, recipe->input_count,
                              recipe->outputs ? recipe->output_count : 1, &node));
    node_name_after(node, position);
    for (size_t i = 0; i < recipe->input_count; i++)
        node->inputs[i] = recipe->inputs[i];
    if (!recipe->outputs)
        FRL_TRY(graph_add_value(graph, position->outputs[0]->name, &node->outputs[0]));
    for (size_t i = 0; i < node->output_count; i++) {
        node->outputs[i] = recipe->outputs ? recipe->outputs[i] : node->outputs[i];
        node->outputs[i]->producer = node;
    }
    if (recipe->like) {
        node->attributes = recipe->like->attributes;
        node->attribute_count = recipe->like->attribute_count;
    }
    if (recipe->axis)
        FRL_TRY(set_axis(&graph->module->region, node, *recipe->axis));
    FRL_TRY(op_bind(graph->module, node));
    FRL_TRY(fold_node(graph->module, node, &folded));
    if (!folded)
        node_list_insert(&graph->nodes, position, node);
    *out = node->outputs[0];
    return FRL_OK;
}
