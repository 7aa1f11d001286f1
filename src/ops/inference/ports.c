/* From the ports of a graph's inputs, through its nodes, to those of its outputs. */
#include <string.h>

#include "base/map.h"
#include "ops/core/control.h"
#include "ops/inference/inference.h"
#include "ops/inference/types.h"

/* The first symbols are those of the inputs' axes. Axes of one name share one. */
struct names {
    struct map symbols; /* name -> struct quantity */
    LIST(const char *) of_symbols;
};

static struct value_type type_of_port(struct inference *inference, const struct port *port)
{
    struct value_type type = {port->kind, port->dtype, port->key_dtype, port->optional,
                              port->ranked ? port->shape.rank : UNRANKED};

    for (int axis = 0; axis < type.rank; axis++)
        type.dims[axis] = port->shape.dims[axis] >= 0 && !port->is_advisory
                              ? (struct quantity){port->shape.dims[axis]}
                              : new_symbol(inference);
    return type;
}

static frl_status type_input(struct inference *inference, const struct port *port,
                             struct names *names, struct value_type *out)
{
    *out = type_of_port(inference, port);
    for (int axis = 0; axis < out->rank; axis++) {
        const char *name = port->dim_names[axis];

        if (!out->dims[axis].symbol)
            continue;
        const struct quantity *known = map_get(&names->symbols, name, strlen(name));

        FRL_TRY(LIST_PUSH(inference->scratch, names->of_symbols, name));
        if (known)
            out->dims[axis] = *known;
        else if (*name)
            FRL_TRY(
                map_put(inference->scratch, &names->symbols, name, strlen(name), &out->dims[axis]));
    }
    return FRL_OK;
}

static void type_constants(struct inference *inference, struct value *const *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct view *view =
            values[i] && values[i]->constant ? &values[i]->constant->view : NULL;

        if (!view)
            continue;
        struct value_type *type = &inference->types[values[i]->id];

        *type = (struct value_type){.dtype = view->dtype, .rank = view->shape.rank};
        for (int axis = 0; axis < type->rank; axis++)
            type->dims[axis].number = view->shape.dims[axis];
    }
}

/* From what the subgraphs declare. Only an If's shapes are kept, as far as its branches agree. */
static void type_control(struct inference *inference, const struct node *node)
{
    const struct control_params *control = node->params;
    const size_t first = node_is(node, "Loop");

    for (size_t i = 0; i < node->output_count && first + i < control->graphs[0]->output_ports.count;
         i++) {
        struct value_type *out = &inference->types[node->outputs[i]->id];
        const struct graph *second = control->graphs[1];
        const struct port *other =
            second && i < second->output_ports.count ? &second->output_ports.items[i] : NULL;

        *out = type_of_port(inference, &control->graphs[0]->output_ports.items[first + i]);
        if (node_is(node, "SequenceMap"))
            out->kind = FRL_KIND_SEQUENCE;
        if (!other || !other->ranked || other->shape.rank != out->rank)
            out->rank = UNRANKED;
        for (int axis = 0; axis < out->rank; axis++) {
            if (other->shape.dims[axis] != out->dims[axis].number)
                out->dims[axis] = new_symbol(inference);
        }
    }
}

/* Where the file and the inference disagree, as in ONNX Runtime, neither holds. */
static void merge_shape(const struct value_type *type, const struct names *names, struct port *port)
{
    if (port->ranked && port->shape.rank != type->rank) {
        port->ranked = false;
        port->shape.rank = 0;
        return;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        const struct quantity dim = type->dims[axis];
        int64_t *size = &port->shape.dims[axis];
        const char **name = &port->dim_names[axis];

        if (!port->ranked || (!dim.symbol && *size < 0)) {
            *size = dim.symbol ? -1 : dim.number;
            *name = "";
        } else if (!dim.symbol && *size != dim.number) {
            *size = -1;
        }
        if (*size < 0 && !**name && dim.symbol && dim.symbol <= names->of_symbols.count)
            *name = names->of_symbols.items[dim.symbol - 1];
    }
    port->ranked = true;
    port->shape.rank = type->rank;
}

static void merge(const struct value_type *type, const struct names *names, struct port *port)
{
    if (port->dtype == FRL_UNDEFINED && type->dtype != FRL_UNDEFINED) {
        port->dtype = type->dtype;
        port->key_dtype = type->key_dtype;
        port->optional |= type->optional;
        port->kind = !kind_is_dense(type->kind)  ? type->kind
                     : type->dtype == FRL_STRING ? FRL_KIND_STRING
                                                 : FRL_KIND_DENSE;
    }
    if (type->rank != UNRANKED && kind_is_dense(type->kind) && kind_is_dense(port->kind) &&
        !port->is_advisory)
        merge_shape(type, names, port);
}

static bool declares_everything(const struct graph *graph)
{
    bool is_complete = true;

    for (size_t i = 0; i < graph->output_ports.count; i++) {
        const struct port *port = &graph->output_ports.items[i];

        is_complete &= port->dtype != FRL_UNDEFINED && (port->ranked || !kind_is_dense(port->kind));
        for (int axis = 0; axis < port->shape.rank; axis++)
            is_complete &= port->shape.dims[axis] >= 0;
    }
    return is_complete;
}

frl_status graph_infer_outputs(struct graph *graph)
{
    REGION_SCOPE(scratch);
    struct inference inference = {&scratch};
    struct names names = {0};

    if (declares_everything(graph))
        return FRL_OK;
    FRL_TRY(REGION_NEW(&scratch, inference.types, graph->value_count));
    for (size_t i = 0; i < graph->input_ports.count; i++)
        FRL_TRY(type_input(&inference, &graph->input_ports.items[i], &names,
                           &inference.types[graph->inputs.items[i]->id]));
    NODE_LIST_FOR_EACH (node, graph->nodes) {
        type_constants(&inference, node->inputs, node->input_count);
        for (size_t i = 0; i < node->output_count; i++)
            inference.types[node->outputs[i]->id].rank = UNRANKED;
        if (node->op->flags & OP_CONTROL)
            type_control(&inference, node);
        else if (node->op->shape)
            FRL_TRY(probe_node(&inference, node));
        else
            type_evaluated(&inference, node);
    }
    type_constants(&inference, graph->outputs.items, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        merge(&inference.types[graph->outputs.items[i]->id], &names, &graph->output_ports.items[i]);
    return FRL_OK;
}
