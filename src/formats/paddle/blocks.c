/* Control flow. A block reads and assigns the variables around it, while a subgraph is closed. So
 * a variable becomes an input of the subgraph when the block first names it, and an output if the
 * block ends with another value in it. */
#include "formats/paddle/blocks.h"

enum {
    DEEPEST_BLOCK = 32
};

typedef LIST(struct value *) value_list;

static frl_status bring_into(struct paddle_reader *reader, struct paddle_scope *scope,
                             struct paddle_variable *variable)
{
    if (variable->scope == scope)
        return FRL_OK;
    PADDLE_CHECK(scope->outer, "\"%s\" is used outside its block", variable->name);
    FRL_TRY(bring_into(reader, scope->outer, variable));
    struct paddle_use use = {variable, *variable};

    if (variable->value)
        FRL_TRY(graph_add_value(scope->graph, variable->name, &use.input));
    variable->value = use.input;
    variable->scope = scope;
    return LIST_PUSH(reader->scratch, scope->uses, use);
}

frl_status paddle_use(struct paddle_reader *reader, struct paddle_variable *variable)
{
    return bring_into(reader, reader->scope, variable);
}

frl_status paddle_assign(struct paddle_reader *reader, struct paddle_variable *variable,
                         struct value *value)
{
    FRL_TRY(paddle_use(reader, variable));
    variable->value = value;
    return FRL_OK;
}

frl_status paddle_enter(struct paddle_reader *reader, struct paddle_scope **out)
{
    FRL_TRY(REGION_NEW(reader->scratch, *out, 1));
    (*out)->outer = reader->scope;
    (*out)->depth = reader->scope ? reader->scope->depth + 1 : 0;
    FRL_CHECK((*out)->depth <= DEEPEST_BLOCK, FRL_UNSUPPORTED, "its blocks nest over %d deep",
              DEEPEST_BLOCK);
    reader->scope = *out;
    return module_add_graph(reader->module, &(*out)->graph);
}

void paddle_leave(struct paddle_reader *reader)
{
    struct paddle_scope *scope = reader->scope;

    for (size_t i = 0; i < scope->uses.count; i++) {
        struct paddle_use *use = &scope->uses.items[i];

        use->last = use->variable->value;
        use->before.offsets =
            use->variable->offsets == use->before.offsets ? use->before.offsets : NULL;
        *use->variable = use->before;
    }
    reader->scope = scope->outer;
}

static void resume(struct paddle_reader *reader, struct paddle_scope *scope)
{
    for (size_t i = 0; i < scope->uses.count; i++) {
        scope->uses.items[i].variable->value = scope->uses.items[i].last;
        scope->uses.items[i].variable->scope = scope;
    }
    reader->scope = scope;
}

/* What stands for a variable that nothing has assigned on this way through the program. */
static frl_status value_or_empty(struct paddle_reader *reader,
                                 const struct paddle_variable *variable, struct value **out)
{
    FRL_AUTO(tensor) *empty = NULL;

    *out = variable->value;
    if (*out)
        return FRL_OK;
    FRL_TRY(tensor_create(variable->type.dtype ? variable->type.dtype : FRL_FLOAT32,
                          &(struct shape){1, {0}}, &empty));
    FRL_TRY(graph_add_value(reader->scope->graph, variable->name, out));
    return module_add_tensor(reader->module, empty, &(*out)->constant);
}

static struct port port_of(const struct paddle_variable *variable)
{
    return (struct port){variable->name,
                         variable->type.is_array ? FRL_KIND_SEQUENCE : FRL_KIND_DENSE,
                         variable->type.dtype};
}

/* `value` may be NULL, for one that the block does not read. */
static frl_status add_input(struct paddle_reader *reader, struct graph *graph, struct port port,
                            struct value *value)
{
    if (!value)
        FRL_TRY(graph_add_value(graph, port.name, &value));
    FRL_TRY(LIST_PUSH(reader->kept, graph->inputs, value));
    return LIST_PUSH(reader->kept, graph->input_ports, port);
}

static frl_status add_output(struct paddle_reader *reader, struct paddle_variable *variable)
{
    struct graph *graph = reader->scope->graph;
    struct value *value = NULL;

    FRL_TRY(paddle_use(reader, variable));
    FRL_TRY(value_or_empty(reader, variable, &value));
    FRL_TRY(LIST_PUSH(reader->kept, graph->outputs, value));
    return LIST_PUSH(reader->kept, graph->output_ports, port_of(variable));
}

/* What a loop carries is no capture. */
static frl_status add_captures(struct paddle_reader *reader, const struct paddle_scope *scope,
                               bool is_loop, value_list *inputs)
{
    struct graph *graph = scope->graph;

    graph->first_capture = inputs->count;
    for (size_t i = 0; i < scope->uses.count; i++) {
        const struct paddle_use *use = &scope->uses.items[i];

        if (!use->input || (is_loop && use->last != use->input))
            continue;
        FRL_TRY(LIST_PUSH(reader->kept, graph->inputs, use->input));
        FRL_TRY(LIST_PUSH(reader->scratch, *inputs, use->before.value));
        graph->capture_count++;
    }
    return FRL_OK;
}

/* A Loop if it has no second scope, or else an If. With no results it would have no effect. */
static frl_status add_control(struct paddle_reader *reader, struct paddle_scope *first,
                              struct paddle_scope *second, value_list inputs,
                              paddle_variables results)
{
    struct node *node = NULL;

    if (results.count == 0)
        return FRL_OK;
    FRL_TRY(paddle_add_node(reader, second ? "If" : "Loop", inputs.count, results, &node));
    for (size_t i = 0; i < inputs.count; i++)
        node->inputs[i] = inputs.items[i];
    node->attribute_count = second ? 2 : 1;
    FRL_TRY(REGION_NEW(reader->kept, node->attributes, node->attribute_count));
    node->attributes[0] = (struct attribute){second ? "then_branch" : "body", ATTRIBUTE_GRAPH, 1,
                                             .graph = first->graph};
    if (second)
        node->attributes[1] =
            (struct attribute){"else_branch", ATTRIBUTE_GRAPH, 1, .graph = second->graph};
    return FRL_OK;
}

static frl_status push_condition(struct paddle_reader *reader, struct paddle_variable *condition,
                                 value_list *inputs)
{
    FRL_TRY(paddle_use(reader, condition));
    PADDLE_CHECK(condition->value, "nothing has made the condition \"%s\"", condition->name);
    return LIST_PUSH(reader->scratch, *inputs, condition->value);
}

frl_status paddle_add_loop(struct paddle_reader *reader, struct paddle_scope *body,
                           struct paddle_variable *condition)
{
    paddle_variables carried = {0};
    value_list inputs = {0};

    FRL_TRY(LIST_PUSH(reader->scratch, inputs, NULL));
    FRL_TRY(push_condition(reader, condition, &inputs));
    FRL_TRY(add_input(reader, body->graph, (struct port){"iteration", FRL_KIND_DENSE, FRL_INT64},
                      NULL));
    FRL_TRY(add_input(reader, body->graph, port_of(condition), NULL));
    for (size_t i = 0; i < body->uses.count; i++) {
        const struct paddle_use *use = &body->uses.items[i];
        struct value *start = NULL;

        if (use->last == use->input)
            continue;
        FRL_TRY(value_or_empty(reader, use->variable, &start));
        FRL_TRY(LIST_PUSH(reader->scratch, inputs, start));
        FRL_TRY(LIST_PUSH(reader->scratch, carried, use->variable));
        FRL_TRY(add_input(reader, body->graph, port_of(use->variable), use->input));
    }
    resume(reader, body);
    FRL_TRY(add_output(reader, condition));
    for (size_t i = 0; i < carried.count; i++)
        FRL_TRY(add_output(reader, carried.items[i]));
    paddle_leave(reader);
    FRL_TRY(add_captures(reader, body, true, &inputs));
    return add_control(reader, body, NULL, inputs, carried);
}

/* Each once. */
static frl_status list_assigned(struct paddle_reader *reader, struct paddle_scope *const *branches,
                                paddle_variables *out)
{
    struct map listed = {0};

    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < branches[side]->uses.count; i++) {
            struct paddle_use *use = &branches[side]->uses.items[i];

            if (use->last == use->input || map_get(&listed, &use->variable, sizeof(void *)))
                continue;
            FRL_TRY(map_put(reader->scratch, &listed, &use->variable, sizeof(void *), use));
            FRL_TRY(LIST_PUSH(reader->scratch, *out, use->variable));
        }
    }
    return FRL_OK;
}

frl_status paddle_add_choice(struct paddle_reader *reader, struct paddle_scope *const branches[2],
                             struct paddle_variable *condition)
{
    paddle_variables results = {0};
    value_list inputs = {0};

    FRL_TRY(push_condition(reader, condition, &inputs));
    FRL_TRY(list_assigned(reader, branches, &results));
    for (int side = 0; side < 2; side++) {
        resume(reader, branches[side]);
        for (size_t i = 0; i < results.count; i++)
            FRL_TRY(add_output(reader, results.items[i]));
        paddle_leave(reader);
        FRL_TRY(add_captures(reader, branches[side], false, &inputs));
    }
    return add_control(reader, branches[0], branches[1], inputs, results);
}
