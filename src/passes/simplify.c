/* One sweep that removes identities, folds constants and merges twins; then dead nodes go. */
#include <string.h>

#include "base/map.h"
#include "passes/rewrite.h"

/* Longer descriptions are of things that are rarely repeated. */
enum {
    LONGEST_KEY = 512
};

struct key {
    size_t length; /* above LONGEST_KEY once it has overflowed */
    char bytes[LONGEST_KEY];
};

struct simplifier {
    struct graph *graph;
    struct region *scratch;
    struct map constants; /* key -> value */
    struct map nodes;     /* key -> node */
};

static void key_add(struct key *key, const void *bytes, size_t length)
{
    if (length > 0 && key->length + length <= LONGEST_KEY)
        memcpy(key->bytes + key->length, bytes, length);
    key->length += length;
}

#define KEY_ADD(key, field) key_add(key, &(field), sizeof(field))

/* Gives the first thing that had this key, which may be `candidate`. */
static frl_status first_with_key(struct region *scratch, struct map *map, const struct key *key,
                                 void *candidate, void **out)
{
    const char *copy = NULL;

    *out = key->length <= LONGEST_KEY ? map_get(map, key->bytes, key->length) : candidate;
    if (*out)
        return FRL_OK;
    *out = candidate;
    FRL_TRY(region_string(scratch, key->bytes, key->length, &copy));
    return map_put(scratch, map, copy, key->length, candidate);
}

/* Equal small constants become one value, so that the nodes which read them can be twins. */
static frl_status canonicalize(struct simplifier *simplifier, struct value **value)
{
    struct key key = {0};
    void *first = NULL;

    while (*value && (*value)->replacement)
        *value = (*value)->replacement;
    const struct view *view = *value && (*value)->constant ? &(*value)->constant->view : NULL;
    if (!view || !view->data)
        return FRL_OK;
    KEY_ADD(&key, view->dtype);
    KEY_ADD(&key, view->shape.rank);
    key_add(&key, view->shape.dims, (size_t)view->shape.rank * sizeof(int64_t));
    key_add(&key, view->data, view_bytes(view));
    FRL_TRY(first_with_key(simplifier->scratch, &simplifier->constants, &key, *value, &first));
    *value = first;
    return FRL_OK;
}

static void add_attribute(struct key *key, const struct attribute *attribute)
{
    key_add(key, attribute->name, strlen(attribute->name) + 1);
    KEY_ADD(key, attribute->type);
    KEY_ADD(key, attribute->count);
    if (attribute->type == ATTRIBUTE_INTS)
        key_add(key, attribute->ints, attribute->count * sizeof(int64_t));
    else if (attribute->type == ATTRIBUTE_FLOATS)
        key_add(key, attribute->floats, attribute->count * sizeof(float));
    else
        KEY_ADD(key, attribute->tensor); /* any other kind is equal only to itself */
}

static frl_status find_twin(struct simplifier *simplifier, struct node *node, void **out)
{
    struct key key = {0};

    KEY_ADD(&key, node->op);
    KEY_ADD(&key, node->opset);
    KEY_ADD(&key, node->output_count);
    KEY_ADD(&key, node->input_count);
    key_add(&key, node->inputs, node->input_count * sizeof(struct value *));
    for (size_t i = 0; i < node->attribute_count; i++)
        add_attribute(&key, &node->attributes[i]);
    return first_with_key(simplifier->scratch, &simplifier->nodes, &key, node, out);
}

static bool is_identity(const struct node *node, bool optimize)
{
    return node_is(node, "Identity") ||
           (optimize && node_is(node, "Dropout") && node->output_count == 1 &&
            (node->input_count < 3 || !node->inputs[2]));
}

static frl_status simplify_node(struct simplifier *simplifier, struct node *node, bool optimize,
                                bool *gone)
{
    void *twin = NULL;

    for (size_t i = 0; i < node->input_count; i++)
        FRL_TRY(canonicalize(simplifier, &node->inputs[i]));
    *gone = is_identity(node, optimize);
    if (*gone)
        node->outputs[0]->replacement = node->inputs[0];
    if (*gone || !optimize || (node->op->flags & OP_RANDOM))
        return FRL_OK;
    FRL_TRY(find_twin(simplifier, node, &twin));
    *gone = twin != node;
    for (size_t i = 0; *gone && i < node->output_count; i++)
        node->outputs[i]->replacement = ((struct node *)twin)->outputs[i];
    return *gone ? FRL_OK : fold_node(simplifier->graph->module, node, gone);
}

static void remove_dead_nodes(struct graph *graph)
{
    graph_count_uses(graph);
    for (struct node *node = graph->nodes.last, *previous = NULL; node; node = previous) {
        size_t uses = 0;

        previous = node->previous;
        for (size_t i = 0; i < node->output_count; i++)
            uses += node->outputs[i]->use_count;
        if (uses > 0)
            continue;
        for (size_t i = 0; i < node->input_count; i++) {
            if (node->inputs[i])
                node->inputs[i]->use_count--;
        }
        node_list_remove(&graph->nodes, node);
    }
}

frl_status simplify(struct graph *graph, bool optimize)
{
    REGION_SCOPE(scratch);
    struct simplifier simplifier = {.graph = graph, .scratch = &scratch};

    NODE_LIST_FOR_EACH (node, graph->nodes) {
        bool gone = false;

        FRL_TRY(simplify_node(&simplifier, node, optimize, &gone), "%s", node_format(node).text);
        if (gone)
            node_list_remove(&graph->nodes, node);
    }
    remove_dead_nodes(graph);
    return FRL_OK;
}
