/* Finding operators, and binding nodes to them. */
#include "ops/table.h"

#include <string.h>

#include "ops/operators.h"

#define OP_ADDRESS(name) &op_##name,

static const struct op *const table[] = {OPERATORS(OP_ADDRESS)};

void op_table_visit(void (*visit)(const struct op *op, void *context), void *context)
{
    for (size_t i = 0; i < COUNT_OF(table); i++)
        visit(table[i], context);
}

const struct op *op_find(const char *domain, const char *name, int opset)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        const struct op *op = table[i];

        if (op->name[0] == name[0] && op->since <= opset && strcmp(op->name, name) == 0 &&
            strcmp(op->domain ? op->domain : "", domain) == 0)
            return op;
    }
    return NULL;
}

static frl_status check_count(size_t count, unsigned least, unsigned most, const char *what)
{
    FRL_CHECK(count >= least, FRL_BAD_MODEL, "it has %zu %s, and needs %u", count, what, least);
    FRL_CHECK(most == VARIADIC || count <= most, FRL_BAD_MODEL,
              "it has %zu %s, and takes at most %u", count, what, most);
    return FRL_OK;
}

static frl_status bind_inputs(struct module *module, struct node *node)
{
    const struct op *op = node->op;
    bool all_needed = op->max_inputs == VARIADIC && !(op->flags & OP_CONTROL);
    struct value **padded = NULL;

    while (node->input_count > 0 && !node->inputs[node->input_count - 1] &&
           !(op->flags & OP_CONTROL))
        node->input_count--;
    FRL_TRY(check_count(node->input_count, op->min_inputs, op->max_inputs, "inputs"));
    for (size_t i = 0; i < (all_needed ? node->input_count : op->min_inputs); i++)
        FRL_CHECK(node->inputs[i], FRL_BAD_MODEL, "its input %zu is left out", i);
    if (op->max_inputs == VARIADIC || node->input_count == op->max_inputs)
        return FRL_OK;
    FRL_TRY(REGION_NEW(&module->region, padded, op->max_inputs));
    memcpy(padded, node->inputs, node->input_count * sizeof(struct value *));
    node->inputs = padded;
    node->input_count = op->max_inputs;
    return FRL_OK;
}

frl_status op_bind(struct module *module, struct node *node)
{
    if (!node->op)
        node->op = op_find(node->domain, node->type, node->opset);
    FRL_CHECK(node->op, FRL_UNSUPPORTED, "the operator %s is not supported", node->type);
    FRL_TRY(bind_inputs(module, node));
    const struct op *special = node->op->specialize ? node->op->specialize(node) : NULL;
    const struct op *op = node->op = special ? special : node->op;

    FRL_TRY(check_count(node->output_count, op->min_outputs, op->max_outputs, "outputs"));
    if (op->params_size) {
        node->params = region_alloc(&module->region, 1, op->params_size);
        if (!node->params)
            return FRL_OUT_OF_MEMORY;
    }
    return op->parse ? op->parse(node, &module->region, node->params) : FRL_OK;
}
