/* Building the graph. */
#include "formats/paddle/program.h"

#include <stdlib.h>
#include <string.h>

#include "formats/paddle/blocks.h"
#include "formats/paddle/offsets.h"
#include "formats/paddle/translation/types.h"
#include "formats/paddle/weights.h"
#include "ops/table.h"

frl_status paddle_begin(struct paddle_reader *reader)
{
    struct paddle_scope *outermost = NULL;

    reader->kept = &reader->module->region;
    reader->module->metadata.format = "paddle";
    reader->module->metadata.producer = "PaddlePaddle";
    FRL_TRY(paddle_enter(reader, &outermost));
    reader->module->graph = outermost->graph;
    return FRL_OK;
}

frl_status paddle_new_variable(struct paddle_reader *reader, const char *name,
                               struct paddle_variable **out)
{
    FRL_TRY(REGION_NEW(reader->scratch, *out, 1));
    (*out)->scope = reader->scope;
    return region_string(reader->kept, name, strlen(name), &(*out)->name);
}

frl_status paddle_add_slot(struct paddle_reader *reader, struct paddle_op *op, const char *name,
                           paddle_variables arguments)
{
    struct paddle_variable *items = NULL;

    if (arguments.count == 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(reader->kept, items, arguments.count));
    for (size_t i = 0; i < arguments.count; i++) {
        FRL_TRY(paddle_use(reader, arguments.items[i]));
        items[i] = *arguments.items[i];
        /* An unsupported operator may have made it in a block of its own. */
        if (!items[i].value && !op->translation)
            return FRL_OK;
        PADDLE_CHECK(items[i].value, "%s reads \"%s\", which nothing has made", op->type,
                     items[i].name);
    }
    return LIST_PUSH(reader->kept, op->slots, (struct paddle_slot){name, items, arguments.count});
}

static frl_status check_outermost(const struct paddle_reader *reader, const char *name)
{
    PADDLE_CHECK(!reader->scope->outer, "\"%s\" is an input, output or weight of an inner block",
                 name);
    return FRL_OK;
}

frl_status paddle_add_input(struct paddle_reader *reader, int64_t column,
                            struct paddle_variable *variable)
{
    FRL_TRY(check_outermost(reader, variable->name));
    FRL_CHECK(variable->type.dtype && !variable->type.is_array, FRL_UNSUPPORTED,
              "the input \"%s\" is no tensor of numbers", variable->name);
    FRL_TRY(paddle_new_offsets(reader, variable, &variable->offsets));
    FRL_TRY(graph_add_value(reader->module->graph, variable->name, &variable->value));
    const struct paddle_port port = {column, reader->inputs.count, *variable};

    return LIST_PUSH(reader->scratch, reader->inputs, port);
}

frl_status paddle_add_output(struct paddle_reader *reader, int64_t column,
                             struct paddle_variable variable)
{
    const struct paddle_port port = {column, reader->outputs.count, variable};

    FRL_TRY(check_outermost(reader, variable.name));
    return LIST_PUSH(reader->scratch, reader->outputs, port);
}

frl_status paddle_add_weight(struct paddle_reader *reader, struct paddle_variable *variable)
{
    FRL_TRY(check_outermost(reader, variable->name));
    FRL_TRY(graph_add_value(reader->module->graph, variable->name, &variable->value));
    return LIST_PUSH(reader->scratch, reader->weights, *variable);
}

/* The numbers of an operator that only makes a constant; NULL for any other. */
static const struct paddle_attribute *constant_numbers(const struct paddle_op *op)
{
    static const char *const names[] = {"values",       "fp32_values",  "fp64_values",
                                        "int32_values", "int64_values", "bool_values",
                                        "str_value",    "value"};
    const bool lists =
        strcmp(op->type, "assign_value") == 0 || strcmp(op->type, "full_int_array") == 0;

    if (!lists && strcmp(op->type, op->is_json ? "full" : "fill_constant") != 0)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(names) && (lists || op->slots.count == 0); i++) {
        const struct paddle_attribute *numbers = paddle_find_attribute(op, names[i]);

        if (numbers && (numbers->ints.count > 0 || i + 1 == COUNT_OF(names)))
            return numbers;
    }
    return NULL;
}

/* Those are made here, since what were attributes in the older form come this way in the newer. */
static frl_status fold(struct paddle_reader *reader, const struct paddle_op *op,
                       struct constant **out)
{
    const struct paddle_attribute *numbers = constant_numbers(op),
                                  *dims = paddle_find_attribute(op, "shape");
    const frl_dtype dtype = paddle_dtype_of(paddle_find_attribute(op, "dtype"));
    const bool is_real = dtype_in(dtype, DTYPES_FLOAT);
    FRL_AUTO(tensor) *tensor = NULL;

    if (!numbers || !dtype)
        return FRL_OK;
    struct shape shape = {1, {(int64_t)numbers->ints.count}};

    if (dims)
        FRL_TRY(shape_from_dims(dims->ints.items, dims->ints.count, &shape), "%s", op->type);
    const size_t count = (size_t)shape_count(&shape);

    if (numbers->ints.count != count && (numbers->ints.count != 1 || count > SMALL_CONSTANT))
        return FRL_OK;
    FRL_TRY(tensor_create(dtype, &shape, &tensor));
    for (size_t i = 0; i < count; i++)
        dtype_convert(dtype, (char *)tensor->view.data + i * frl_dtype_size(dtype),
                      is_real ? FRL_FLOAT64 : FRL_INT64,
                      is_real ? (const void *)&numbers->reals.items[i % numbers->ints.count]
                              : &numbers->ints.items[i % numbers->ints.count],
                      1);
    return module_add_tensor(reader->module, tensor, out);
}

static frl_status renew(struct paddle_reader *reader, struct paddle_variable *variable)
{
    FRL_TRY(paddle_use(reader, variable));
    return graph_add_value(reader->scope->graph, variable->name, &variable->value);
}

frl_status paddle_add_node(struct paddle_reader *reader, const char *type, size_t input_count,
                           paddle_variables results, struct node **out)
{
    struct graph *graph = reader->scope->graph;

    FRL_TRY(graph_new_node(graph, type, input_count, results.count, out));
    (*out)->opset = NEWEST_OPSET;
    for (size_t i = 0; i < results.count; i++) {
        FRL_TRY(renew(reader, results.items[i]));
        (*out)->outputs[i] = results.items[i]->value;
        (*out)->outputs[i]->producer = *out;
    }
    node_list_insert(&graph->nodes, NULL, *out);
    return FRL_OK;
}

frl_status paddle_add_op(struct paddle_reader *reader, struct paddle_op *op,
                         paddle_variables results)
{
    struct paddle_variable nameless = {"", .scope = reader->scope}, *only = &nameless;
    struct constant *constant = NULL;
    struct node *node = NULL;
    size_t input_count = 0;

    results = results.count ? results : (paddle_variables){&only, 1};
    op->result = results.items[0]->type;
    FRL_TRY(results.count == 1 ? fold(reader, op, &constant) : FRL_OK);
    if (constant) {
        FRL_TRY(renew(reader, results.items[0]));
        results.items[0]->value->constant = constant;
        return FRL_OK;
    }
    for (size_t i = 0; i < op->slots.count; i++)
        input_count += op->slots.items[i].count;
    FRL_TRY(paddle_add_node(reader, op->type, input_count, results, &node));
    node->domain = "paddle";
    node->op = op->translation ? &op->op : NULL;
    node->input_count = 0;
    for (size_t i = 0; i < op->slots.count; i++) {
        for (size_t j = 0; j < op->slots.items[i].count; j++)
            node->inputs[node->input_count++] = op->slots.items[i].items[j].value;
    }
    return FRL_OK;
}

static int by_column(const void *left, const void *right)
{
    const struct paddle_port *a = left, *b = right;

    if (a->column != b->column)
        return a->column < b->column ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

static struct port port_of(const struct paddle_port *port)
{
    const struct paddle_type *type = &port->variable.type;

    /* Old files declare an output of any shape with no axes. */
    return (struct port){port->variable.name,
                         type->is_array ? FRL_KIND_SEQUENCE : FRL_KIND_DENSE,
                         type->dtype,
                         .optional = port->is_optional,
                         .ranked = type->shape.rank > 0 && !type->is_array,
                         .is_advisory = true,
                         .shape = type->shape,
                         .dim_names = {[0 ... MAX_RANK - 1] = ""}};
}

frl_status paddle_finish(struct paddle_reader *reader)
{
    struct graph *graph = reader->module->graph;
    struct map names = {0};

    PADDLE_CHECK(reader->outputs.count > 0, "it fetches no output: it is truncated, or a program "
                                            "for training. Export it for inference");
    qsort(reader->outputs.items, reader->outputs.count, sizeof(struct paddle_port), by_column);
    if (reader->inputs.count > 0)
        qsort(reader->inputs.items, reader->inputs.count, sizeof(struct paddle_port), by_column);
    FRL_TRY(paddle_finish_offsets(reader));
    for (size_t i = 0; i < reader->inputs.count; i++) {
        struct paddle_variable *input = &reader->inputs.items[i].variable;

        PADDLE_CHECK(!map_get(&names, input->name, strlen(input->name)), "it feeds \"%s\" twice",
                     input->name);
        FRL_TRY(map_put(reader->scratch, &names, input->name, strlen(input->name), input));
        FRL_TRY(LIST_PUSH(reader->kept, graph->inputs, input->value));
        FRL_TRY(LIST_PUSH(reader->kept, graph->input_ports, port_of(&reader->inputs.items[i])));
    }
    for (size_t i = 0; i < reader->outputs.count; i++) {
        const struct paddle_port *output = &reader->outputs.items[i];

        FRL_TRY(LIST_PUSH(reader->kept, graph->outputs, output->variable.value));
        FRL_TRY(LIST_PUSH(reader->kept, graph->output_ports, port_of(output)));
    }
    return paddle_bind_weights(reader);
}
