/* Reading the lines of an expansion into nodes. */
#include "ops/expansion.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ops/operators.h"
#include "ops/table.h"

enum {
    LONGEST_LINE = 384,
    MOST_WORDS = 24,
    /* How many producers back to look for a value's type. */
    MOST_STEPS_BACK = 16,
};

struct binding {
    const char *name;
    struct value *value; /* NULL for a number */
    float number;
};

struct expansion {
    struct graph *graph;
    struct node *node;
    const struct node *model; /* whose attributes * stands for */
    struct region *scratch;
    LIST(struct binding) bindings;
    frl_status status;
};

static struct region *kept(const struct expansion *e)
{
    return &e->graph->module->region;
}

static frl_status look_up(const struct expansion *e, const char *name, struct binding *out)
{
    size_t index = e->bindings.count;

    while (index > 0 && strcmp(e->bindings.items[index - 1].name, name) != 0)
        index--;
    FRL_CHECK(index > 0, FRL_INTERNAL, "its expansion does not define \"%s\"", name);
    *out = e->bindings.items[index - 1];
    return FRL_OK;
}

static bool is_literal(const char *word)
{
    return *word == '[' || *word == '-' || (*word >= '0' && *word <= '9');
}

static frl_status read_ints(struct expansion *e, char *word, struct int_list *out)
{
    int64_t *items = NULL;
    size_t count = 1;

    for (const char *at = word; *at; at++)
        count += *at == ',';
    FRL_TRY(REGION_NEW(kept(e), items, count));
    for (size_t i = 0; i < count; i++)
        items[i] = strtoll(word + (*word == '[' || *word == ','), &word, 10);
    *out = (struct int_list){items, count};
    return FRL_OK;
}

/* Profiles name a node that has no name by its output. */
static frl_status new_value(struct expansion *e, struct value **out)
{
    return graph_add_value(e->graph, e->node->outputs[0]->name, out);
}

static frl_status new_constant(struct expansion *e, frl_dtype dtype, const struct view *view,
                               struct value **out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(tensor_create(dtype, &view->shape, &tensor));
    dtype_convert(dtype, tensor->view.data, view->dtype, view->data, shape_count(&view->shape));
    FRL_TRY(new_value(e, out));
    return module_add_tensor(e->graph->module, tensor, &(*out)->constant);
}

static frl_status join_graph(struct expansion *e, struct node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        node->outputs[i]->producer = node;
    node_list_insert(&e->graph->nodes, e->node, node);
    FRL_TRY(op_bind(e->graph->module, node));
    /* The passes have gone by this place, and would not expand it. */
    return node->op->expand ? node_expand(e->graph, node) : FRL_OK;
}

static frl_status place(struct expansion *e, struct node *node)
{
    node_name_after(node, e->node);
    node->opset = NEWEST_OPSET;
    return join_graph(e, node);
}

static bool has_one_type(const struct node *node)
{
    return NODE_IS_ANY(node, &op_matmul, &op_gemm, &op_conv, &op_add, &op_mul, &op_concat,
                       &op_layer_normalization);
}

/* FRL_UNDEFINED unless a constant nearby gives it away. */
static frl_dtype evident_dtype(const struct value *value)
{
    for (int step = 0; step < MOST_STEPS_BACK && value->producer; step++) {
        const struct node *node = value->producer;
        const struct value *second = node->input_count > 1 ? node->inputs[1] : NULL;

        if (has_one_type(node) && value == node->outputs[0] && node->input_count > 0)
            value = second && second->constant ? second : node->inputs[0];
        else if (node->op->restride || (node->op->flags & OP_RESHAPES))
            value = node->inputs[0];
    }
    return value->constant ? value->constant->view.dtype : FRL_UNDEFINED;
}

/* A plain constant where possible: the passes do not see through CastLike. */
static frl_status number_like(struct expansion *e, float number, struct value *like,
                              struct value **out)
{
    struct view scalar = {FRL_FLOAT32, {0}, &number};
    frl_dtype dtype = evident_dtype(like);
    struct node *cast = NULL;

    if (dtype_in(dtype, DTYPES_FLOAT))
        return new_constant(e, dtype, &scalar, out);
    FRL_TRY(graph_new_node(e->graph, "CastLike", 2, 1, &cast));
    FRL_TRY(new_constant(e, FRL_FLOAT32, &scalar, &cast->inputs[0]));
    FRL_TRY(new_value(e, out));
    cast->inputs[1] = like;
    cast->outputs[0] = *out;
    return place(e, cast);
}

static frl_status read_value(struct expansion *e, char *word, struct value **out)
{
    struct binding binding;
    struct int_list ints;

    if (*word == '$') {
        size_t index = strtoul(word + 1, NULL, 10);

        *out = index < e->node->input_count ? e->node->inputs[index] : NULL;
        return FRL_OK;
    }
    if (is_literal(word)) {
        FRL_TRY(read_ints(e, word, &ints));
        struct view view = {FRL_INT64, {*word == '[', {(int64_t)ints.count}}, (void *)ints.items};
        return new_constant(e, FRL_INT64, &view, out);
    }
    FRL_TRY(look_up(e, word, &binding));
    *out = binding.value;
    return FRL_OK;
}

static frl_status read_input(struct expansion *e, char *word, struct value **out)
{
    char *tilde = strchr(word, '~');
    struct value *like = NULL;
    struct binding binding;

    if (!tilde)
        return read_value(e, word, out);
    *tilde = 0;
    FRL_TRY(look_up(e, word, &binding));
    FRL_TRY(read_value(e, tilde + 1, &like));
    FRL_CHECK(like, FRL_INTERNAL, "its expansion takes a type from nothing");
    return number_like(e, binding.number, like, out);
}

static frl_status read_texts(struct expansion *e, char *word, struct attribute *out)
{
    const char *separators = *word == '{' ? "," : "";
    frl_string *texts = NULL;
    size_t count = 1;

    word[strlen(word) - 1] = 0;
    for (const char *at = word; *at; at++)
        count += *at == *separators;
    FRL_TRY(REGION_NEW(kept(e), texts, count));
    for (size_t i = 0; i < count; i++) {
        texts[i] = (frl_string){word + 1, strcspn(word + 1, separators)};
        word += 1 + texts[i].length;
        *word = 0;
    }
    *out = (struct attribute){"", ATTRIBUTE_STRINGS, count, .strings = texts};
    return FRL_OK;
}

/* Leaves `*out` alone if `word` refers to an attribute that the old node lacks. */
static frl_status read_setting(struct expansion *e, char *word, struct attribute *out)
{
    if (*word == '$') {
        const struct attribute *given = attribute_find(e->node, word + 1);

        *out = given ? *given : *out;
    } else if (is_literal(word)) {
        struct int_list ints;

        FRL_TRY(read_ints(e, word, &ints));
        *out = (struct attribute){"", ATTRIBUTE_INTS, ints.count, .ints = ints.items};
    } else if (*word == '\'' || *word == '{') {
        FRL_TRY(read_texts(e, word, out));
    } else {
        struct binding binding;
        float *number = NULL;

        FRL_TRY(look_up(e, word, &binding));
        FRL_TRY(REGION_NEW(kept(e), number, 1));
        *number = binding.number;
        *out = (struct attribute){"", ATTRIBUTE_FLOATS, 1, .floats = number};
    }
    return FRL_OK;
}

static frl_status read_all_named(struct expansion *e, const char *name, struct node *node)
{
    for (size_t i = 0; i < e->bindings.count; i++) {
        if (strcmp(e->bindings.items[i].name, name) == 0)
            node->inputs[node->input_count++] = e->bindings.items[i].value;
    }
    return FRL_OK;
}

static frl_status read_argument(struct expansion *e, char *word, struct node *node)
{
    char *equals = strchr(word, '='), *dots = strstr(word, "...");
    struct attribute attribute = {0};

    if (*word == '*') {
        for (size_t i = 0; i < e->model->attribute_count; i++) {
            if (e->model->attributes[i].type != ATTRIBUTE_GRAPH)
                node->attributes[node->attribute_count++] = e->model->attributes[i];
        }
        return FRL_OK;
    }
    if (!equals && dots) {
        *dots = 0;
        return read_all_named(e, word, node);
    }
    if (!equals)
        return read_input(e, word, &node->inputs[node->input_count++]);
    *equals = 0;
    FRL_TRY(read_setting(e, equals + 1, &attribute));
    FRL_CHECK(attribute.type != ATTRIBUTE_GRAPH, FRL_BAD_MODEL, "its attribute \"%s\" is a graph",
              attribute.name);
    if (attribute.name) {
        attribute.name = word;
        node->attributes[node->attribute_count++] = attribute;
    }
    return FRL_OK;
}

static frl_status define(struct expansion *e, const char *word, struct value **out)
{
    size_t index = *word == '@' ? strtoul(word + 1, NULL, 10) : SIZE_MAX;

    if (index < e->node->output_count)
        *out = e->node->outputs[index];
    else
        FRL_TRY(new_value(e, out));
    return LIST_PUSH(e->scratch, e->bindings, (struct binding){word, *out, 0});
}

/* The node's type and its attributes' names point into `line`. */
static frl_status read_line(struct expansion *e, const struct op *op, char *line)
{
    char *words[MOST_WORDS];
    const bool takes_many = strstr(line, "...") != NULL;
    char *rest = NULL;
    size_t count = 0, results = 0;
    struct node *node = NULL;

    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        FRL_CHECK(count < MOST_WORDS, FRL_INTERNAL, "a line of its expansion has too many words");
        results = strcmp(word, "=") == 0 ? count : results;
        words[count++] = word;
    }
    FRL_CHECK(results > 0 && results + 1 < count, FRL_INTERNAL, "its expansion is malformed");
    const bool gives_all = strcmp(words[0], "@...") == 0;

    FRL_TRY(graph_new_node(e->graph, words[results + 1],
                           count + (takes_many ? e->bindings.count : 0),
                           gives_all ? e->node->output_count : results, &node));
    FRL_TRY(REGION_NEW(kept(e), node->attributes, count + e->model->attribute_count));
    node->op = op;
    node->input_count = 0;
    for (size_t i = results + 2; i < count; i++)
        FRL_TRY(read_argument(e, words[i], node));
    for (size_t i = 0; i < node->output_count; i++) {
        if (gives_all)
            node->outputs[i] = e->node->outputs[i];
        else
            FRL_TRY(define(e, words[i], &node->outputs[i]));
    }
    return place(e, node);
}

FRL_PRINTF(3, 0)
static frl_status add(struct expansion *e, const struct op *op, const char *format,
                      va_list arguments)
{
    char text[LONGEST_LINE];
    const char *line = NULL;
    int length = vsnprintf(text, sizeof text, format, arguments);

    FRL_CHECK(length > 0 && length < LONGEST_LINE, FRL_INTERNAL,
              "a line of its expansion is too long");
    FRL_TRY(region_string(kept(e), text, (size_t)length, &line));
    return read_line(e, op, (char *)line);
}

void expansion_add(struct expansion *expansion, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (expansion->status == FRL_OK)
        expansion->status = add(expansion, NULL, format, arguments);
    va_end(arguments);
}

void expansion_add_private(struct expansion *expansion, const struct op *op, const char *format,
                           ...)
{
    va_list arguments;

    va_start(arguments, format);
    if (expansion->status == FRL_OK)
        expansion->status = add(expansion, op, format, arguments);
    va_end(arguments);
}

void expansion_add_like(struct expansion *expansion, const struct node *model, const char *format,
                        ...)
{
    va_list arguments;

    va_start(arguments, format);
    expansion->model = model;
    if (expansion->status == FRL_OK)
        expansion->status = add(expansion, NULL, format, arguments);
    expansion->model = expansion->node;
    va_end(arguments);
}

/* A subgraph's value, as one of the expansion's graph. */
static struct value *adopt(const struct expansion *e, struct value *value)
{
    if (!value || value->replacement)
        return value ? value->replacement : NULL;
    value->id = e->graph->value_count++;
    value->counted_in = 0;
    return value;
}

static frl_status inline_graph(struct expansion *e, struct graph *subgraph, const char *name)
{
    struct binding binding;

    FRL_CHECK(subgraph->inputs.count - subgraph->capture_count == 1 && subgraph->outputs.count == 1,
              FRL_BAD_MODEL, "its subgraph must take one input and give one output");
    FRL_TRY(look_up(e, name, &binding));
    graph_count_uses(subgraph);
    subgraph->inputs.items[0]->replacement = binding.value;
    for (size_t i = 0; i < subgraph->capture_count; i++)
        subgraph->inputs.items[1 + i]->replacement = e->node->inputs[subgraph->first_capture + i];
    NODE_LIST_FOR_EACH (node, subgraph->nodes) {
        node_list_remove(&subgraph->nodes, node);
        for (size_t i = 0; i < node->input_count; i++)
            node->inputs[i] = adopt(e, node->inputs[i]);
        for (size_t i = 0; i < node->output_count; i++)
            adopt(e, node->outputs[i]);
        FRL_TRY(join_graph(e, node), "%s", node_format(node).text);
    }
    return LIST_PUSH(e->scratch, e->bindings,
                     (struct binding){name, adopt(e, subgraph->outputs.items[0]), 0});
}

void expansion_inline(struct expansion *expansion, struct graph *subgraph, const char *value)
{
    if (expansion->status == FRL_OK)
        expansion->status = inline_graph(expansion, subgraph, value);
}

void expansion_stop(struct expansion *expansion, frl_status status)
{
    if (expansion->status == FRL_OK)
        expansion->status = status;
}

void expansion_name_number(struct expansion *expansion, const char *name, float number)
{
    if (expansion->status == FRL_OK)
        expansion->status = LIST_PUSH(expansion->scratch, expansion->bindings,
                                      (struct binding){name, NULL, number});
}

void expansion_name_value(struct expansion *expansion, const char *name, struct value *value)
{
    if (expansion->status == FRL_OK)
        expansion->status =
            LIST_PUSH(expansion->scratch, expansion->bindings, (struct binding){name, value, 0});
}

void expansion_name_constant(struct expansion *expansion, const char *name, frl_dtype dtype,
                             const struct view *view)
{
    struct value *value = NULL;

    if (expansion->status == FRL_OK)
        expansion->status = new_constant(expansion, dtype, view, &value);
    expansion_name_value(expansion, name, value);
}

/* Whether anything reads the old node's output. Those that are read must be defined. */
static bool expansion_needs(const struct expansion *expansion, size_t output)
{
    const struct node *node = expansion->node;

    return output < node->output_count && node->outputs[output]->use_count > 0;
}

frl_status node_expand(struct graph *graph, struct node *node)
{
    REGION_SCOPE(scratch);
    struct expansion expansion = {.graph = graph, .node = node, .model = node, .scratch = &scratch};

    FRL_TRY(node->op->expand(node, &expansion));
    FRL_TRY(expansion.status);
    for (size_t i = 0; i < node->output_count; i++) {
        FRL_CHECK(node->outputs[i]->producer != node || !expansion_needs(&expansion, i),
                  FRL_UNSUPPORTED, "its output %zu, \"%s\", is not supported", i,
                  node->outputs[i]->name);
    }
    node_list_remove(&graph->nodes, node);
    return FRL_OK;
}
