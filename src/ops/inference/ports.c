/* From the ports of a graph's inputs, through its nodes, to those of its outputs. */
#include <string.h>

#include "base/containers/map.h"
#include "ops/core/control.h"
#include "ops/inference/inference.h"
#include "ops/inference/types.h"
#include "ops/operators.h"

/* What the file calls axes. Those of one name have one symbol. */
struct names {
    struct map symbols; /* name -> struct quantity */
    LIST(const char *) texts;
};

struct walker {
    struct inference inference;
    struct names names;
};

static frl_status read_axis(struct walker *walker, const struct port *port, int axis,
                            struct quantity *out)
{
    struct region *scratch = walker->inference.scratch;
    const char *name = port->dim_names[axis];
    struct quantity *named = map_get(&walker->names.symbols, name, strlen(name));

    if (port->shape.dims[axis] >= 0 && !port->is_advisory) {
        *out = (struct quantity){port->shape.dims[axis]};
        return FRL_OK;
    }
    *out = named ? *named : new_symbol(&walker->inference);
    if (named || !*name)
        return FRL_OK;
    FRL_TRY(LIST_PUSH(scratch, walker->names.texts, name));
    FRL_TRY(REGION_NEW(scratch, named, 1));
    out->name = (uint32_t)walker->names.texts.count;
    *named = *out;
    return map_put(scratch, &walker->names.symbols, name, strlen(name), named);
}

static frl_status read_port(struct walker *walker, const struct port *port, struct value_type *out)
{
    *out = (struct value_type){.kind = port->kind,
                               .dtype = port->dtype,
                               .key_dtype = port->key_dtype,
                               .optional = port->optional,
                               .rank = port->ranked ? port->shape.rank : UNRANKED};
    for (int axis = 0; axis < out->rank; axis++)
        FRL_TRY(read_axis(walker, port, axis, &out->dims[axis]));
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

        *type =
            (struct value_type){.dtype = view->dtype, .rank = view->shape.rank, .data = view->data};
        for (int axis = 0; axis < type->rank; axis++)
            type->dims[axis].number = view->shape.dims[axis];
    }
}

static frl_status type_graph(struct walker *walker, const struct graph *graph,
                             struct value *const *captured, struct value_type **out);

/* Keeps of `type` what also holds for `other`. */
static void unite(struct inference *inference, const struct value_type *other,
                  struct value_type *type)
{
    type->rank = other->rank == type->rank ? type->rank : UNRANKED;
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis].number != other->dims[axis].number ||
            type->dims[axis].symbol != other->dims[axis].symbol)
            type->dims[axis] = new_symbol(inference);
    }
}

/* Adds the axis along which the iterations' results are stacked. */
static void stack(struct inference *inference, int64_t axis, struct value_type *type)
{
    if (type->rank == UNRANKED || type->rank == MAX_RANK || axis < -type->rank - 1 ||
        axis > type->rank) {
        type->rank = UNRANKED;
        return;
    }
    struct quantity *place = &type->dims[axis < 0 ? axis + type->rank + 1 : axis];

    memmove(place + 1, place, (size_t)(type->dims + type->rank++ - place) * sizeof *place);
    *place = new_symbol(inference);
}

static frl_status type_control(struct walker *walker, const struct node *node)
{
    const struct control_params *control = node->params;
    const bool is_loop = node_is(node, &op_loop),
               is_scan = node_is(node, &op_scan) && node->opset >= SCAN_UNBATCHED_SINCE;
    struct value_type *results[MAX_SUBGRAPHS] = {NULL};

    for (size_t i = 0; i < MAX_SUBGRAPHS && control->graphs[i]; i++)
        FRL_TRY(type_graph(walker, control->graphs[i],
                           node->inputs + control->graphs[i]->first_capture, &results[i]));
    for (size_t i = 0; results[0] && i < node->output_count; i++) {
        struct value_type *out = &walker->inference.types[node->outputs[i]->id];

        *out = results[0][is_loop + i];
        out->data = out->elements = NULL;
        if (results[1])
            unite(&walker->inference, &results[1][i], out);
        else if ((is_loop || is_scan) && i >= control->carried_count)
            stack(&walker->inference,
                  is_scan ? control->stacked[i - control->carried_count].axis : 0, out);
        else if (!is_scan)
            out->rank = UNRANKED;
        if (node_is(node, &op_sequence_map))
            out->kind = FRL_KIND_SEQUENCE;
    }
    return FRL_OK;
}

/* An input whose type is not known counts as left out. */
static frl_status check_dtypes(const struct inference *inference, const struct node *node)
{
    FRL_BUFFER(struct view) *inputs = NULL;

    FRL_TRY(MEMORY_NEW(inputs, node->input_count));
    for (size_t i = 0; i < node->input_count; i++)
        inputs[i].dtype =
            node->inputs[i] ? inference->types[node->inputs[i]->id].dtype : FRL_UNDEFINED;
    return op_check_dtypes(node->op,
                           &(struct op_call){.inputs = inputs, .input_count = node->input_count});
}

/* A fused node is taken as the nodes that it stands for. */
static frl_status type_nodes(struct walker *walker, const struct node_list *nodes)
{
    struct inference *inference = &walker->inference;

    NODE_LIST_FOR_EACH (node, *nodes) {
        type_constants(inference, node->inputs, node->input_count);
        for (size_t i = 0; i < node->output_count; i++)
            inference->types[node->outputs[i]->id] = (struct value_type){.rank = UNRANKED};
        if (node->op->flags & OP_CONTROL) {
            inference->is_past_control = true;
            FRL_TRY(type_control(walker, node), "%s", node_format(node).text);
        } else if (node->body.first && !node->op->expand) {
            FRL_TRY(type_nodes(walker, &node->body));
        } else {
            if (inference->validates)
                FRL_TRY(check_dtypes(inference, node), "%s", node_format(node).text);
            if (node->op->shape)
                FRL_TRY(probe_node(inference, node), "%s", node_format(node).text);
            type_by_table(inference, node);
        }
    }
    return FRL_OK;
}

static frl_status type_values(struct walker *walker, const struct graph *graph,
                              struct value_type *outputs)
{
    struct value_type *types = walker->inference.types;
    const size_t own_inputs = graph->inputs.count - graph->capture_count;

    for (size_t i = 0; i < own_inputs && i < graph->input_ports.count; i++)
        FRL_TRY(
            read_port(walker, &graph->input_ports.items[i], &types[graph->inputs.items[i]->id]));
    FRL_TRY(type_nodes(walker, &graph->nodes));
    type_constants(&walker->inference, graph->outputs.items, graph->outputs.count);
    for (size_t i = 0; i < graph->outputs.count; i++)
        outputs[i] = types[graph->outputs.items[i]->id];
    return FRL_OK;
}

/* Gives the types of its outputs. What a subgraph declares of those fills the gaps. */
static frl_status type_graph(struct walker *walker, const struct graph *graph,
                             struct value *const *captured, struct value_type **out)
{
    FRL_BUFFER(struct value_type) *types = NULL;
    struct value_type *outer = walker->inference.types;

    FRL_TRY(MEMORY_NEW(types, graph->value_count));
    FRL_TRY(REGION_NEW(walker->inference.scratch, *out, graph->outputs.count));
    for (size_t i = 0; captured && i < graph->capture_count; i++)
        types[graph->inputs.items[graph->inputs.count - graph->capture_count + i]->id] =
            outer[captured[i]->id];
    walker->inference.types = types;
    const frl_status status = type_values(walker, graph, *out);

    walker->inference.types = outer;
    FRL_TRY(status);
    for (size_t i = 0; captured && i < graph->outputs.count && i < graph->output_ports.count; i++) {
        struct value_type declared, *type = &(*out)[i];

        FRL_TRY(read_port(walker, &graph->output_ports.items[i], &declared));
        if (type->dtype == FRL_UNDEFINED ||
            (type->rank == UNRANKED && declared.dtype == type->dtype))
            *type = declared;
        for (int axis = 0; declared.rank == type->rank && axis < type->rank; axis++) {
            if (type->dims[axis].symbol && !type->dims[axis].name &&
                (!declared.dims[axis].symbol || declared.dims[axis].name))
                type->dims[axis] = declared.dims[axis];
        }
    }
    return FRL_OK;
}

static bool contradicts(const struct value_type *type, const struct port *port)
{
    bool differs = port->ranked && port->shape.rank != type->rank;

    for (int axis = 0; port->ranked && !differs && axis < type->rank; axis++)
        differs = !type->dims[axis].symbol && port->shape.dims[axis] >= 0 &&
                  port->shape.dims[axis] != type->dims[axis].number;
    return differs;
}

/* It only fills gaps: a shape that the file has wrong stays as it is. */
static void merge_shape(const struct value_type *type, const struct names *names, struct port *port)
{
    if (contradicts(type, port))
        return;
    for (int axis = 0; axis < type->rank; axis++) {
        const struct quantity dim = type->dims[axis];
        int64_t *size = &port->shape.dims[axis];
        const char **name = &port->dim_names[axis];

        if (!port->ranked || (!dim.symbol && *size < 0)) {
            *size = dim.symbol ? -1 : dim.number;
            *name = "";
        }
        if (*size < 0 && !**name && dim.name)
            *name = names->texts.items[dim.name - 1];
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
    struct walker walker = {{&scratch}};
    struct value_type *outputs = NULL;

    if (declares_everything(graph))
        return FRL_OK;
    FRL_TRY(type_graph(&walker, graph, NULL, &outputs));
    for (size_t i = 0; i < graph->outputs.count; i++)
        merge(&outputs[i], &walker.names, &graph->output_ports.items[i]);
    return FRL_OK;
}

frl_status graph_validate(const struct graph *graph)
{
    REGION_SCOPE(scratch);
    struct walker walker = {{&scratch, .validates = true}};
    struct value_type *outputs = NULL;

    return type_graph(&walker, graph, NULL, &outputs);
}
