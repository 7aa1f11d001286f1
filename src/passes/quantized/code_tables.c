/* A function of one byte is a table. The portable kernels fill it, so it gives their very codes. */
#include "ops/fused/pointwise.h"
#include "ops/quantize/qlinear.h"
#include "passes/quantized/quantized.h"

enum {
    /* Nodes, each counted as often as it is read. */
    MOST_VISITS = 48,
    MOST_OPERANDS = 3
};

struct function {
    struct value *source; /* the bytes that it depends on */
    int rank;             /* the highest of its constants */
    int visits;
};

/* It looks through a table that was found before, so that a function may read its own parts. */
static bool take_source(struct function *function, struct value *codes)
{
    const struct node *earlier = codes->producer;

    if (node_is(earlier, &op_code_table)) {
        function->rank =
            (int)max64(function->rank, earlier->inputs[1]->constant->view.shape.rank - 1);
        codes = earlier->inputs[0];
    }
    if (function->source && function->source != codes)
        return false;
    function->source = codes;
    return true;
}

static bool take_value(struct function *function, const struct value *value)
{
    const struct node *node = value->producer;

    if (value->constant) {
        function->rank = (int)max64(function->rank, value->constant->view.shape.rank);
        return shape_count(&value->constant->view.shape) == 1;
    }
    if (!node || ++function->visits > MOST_VISITS)
        return false;
    if (plain_dequantizer(value))
        return take_source(function, node->inputs[0]);
    if (!node->op->run || node->op->shape_inputs || node->input_count > MOST_OPERANDS ||
        node->output_count > 1 || pointwise_length(node) == 0)
        return false;
    for (size_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !take_value(function, node->inputs[i]))
            return false;
    }
    return true;
}

static frl_status every_byte(frl_dtype dtype, struct tensor **out)
{
    FRL_TRY(tensor_create(dtype, &(struct shape){1, {CODE_COUNT}}, out));
    for (int i = 0; i < CODE_COUNT; i++)
        ((uint8_t *)(*out)->view.data)[i] = (uint8_t)i;
    return FRL_OK;
}

/* The results of `node` for each byte of the source. */
static frl_status evaluate(const struct node *node, const struct value *source, struct tensor **out)
{
    struct tensor *operands[MOST_OPERANDS] = {NULL};
    frl_status status = FRL_OK;

    for (size_t i = 0; status == FRL_OK && i < node->input_count; i++) {
        const struct value *input = node->inputs[i];

        /* A DequantizeLinear has the type in its zero point, and a table takes either. */
        if (input == source && i == 0)
            status =
                every_byte(node->inputs[node->input_count - 1]->constant->view.dtype, operands);
        else if (input)
            status = input->constant ? constant_read(input->constant, &operands[i])
                                     : evaluate(input->producer, source, &operands[i]);
    }
    if (status == FRL_OK)
        status = op_apply(node, operands, out, NULL);
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        object_drop(operands[i]);
    return status;
}

frl_status find_code_table(struct graph *graph, struct node *quantizer)
{
    FRL_AUTO(tensor) *entries = NULL;
    struct function function = {0};
    struct value *table = NULL;

    if (undoes_dequantizer(quantizer, quantizer->inputs[0]->producer))
        return replace_node(graph, quantizer,
                            (struct node_recipe){.op = &op_identity,
                                                 .inputs = quantizer->inputs[0]->producer->inputs,
                                                 .input_count = 1});
    if (!take_value(&function, quantizer->inputs[0]) || !function.source ||
        function.source->constant || function.rank == MAX_RANK)
        return FRL_OK;
    const frl_status status = evaluate(quantizer, function.source, &entries);

    /* A node that is wrong reports that when it is planned. */
    if (status != FRL_OK)
        return status == FRL_INVALID_ARGUMENT || status == FRL_UNSUPPORTED ? FRL_OK : status;
    struct view view = {entries->view.dtype, {function.rank + 1}, entries->view.data};

    for (int axis = 0; axis <= function.rank; axis++)
        view.shape.dims[axis] = axis < function.rank ? 1 : CODE_COUNT;
    FRL_TRY(add_constant(graph, &view, &table));
    return replace_node(graph, quantizer,
                        (struct node_recipe){.op = &op_code_table,
                                             .inputs = (struct value *[]){function.source, table},
                                             .input_count = 2});
}
