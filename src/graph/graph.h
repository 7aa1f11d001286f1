/* The graph: what a model file says, in a form that passes can rewrite. */
#ifndef FRL_GRAPH_GRAPH_H
#define FRL_GRAPH_GRAPH_H

#include "base/containers/region.h"
#include "graph/constant.h"

/* Made by a node, a constant, or an input of its graph. */
struct value {
    const char *name;
    size_t id; /* below its graph's value_count */
    struct node *producer;
    struct constant *constant;
    /* Set by graph_count_uses. `user` is the last node that reads it; NULL if it is an output. */
    size_t use_count;
    struct node *user;
    size_t counted_in;
    /* Set by a pass: the uses that follow move to this value. */
    struct value *replacement;
};

enum attribute_type {
    ATTRIBUTE_OTHER, /* one that no operator here reads */
    ATTRIBUTE_FLOATS,
    ATTRIBUTE_INTS,
    ATTRIBUTE_STRINGS,
    ATTRIBUTE_TENSOR,
    ATTRIBUTE_GRAPH,
    ATTRIBUTE_TYPE,
};

/* A scalar is a list of one. */
struct attribute {
    const char *name;
    enum attribute_type type;
    size_t count;
    union {
        const float *floats;
        const int64_t *ints;
        const frl_string *strings; /* each is terminated too */
        struct constant *tensor;
        struct graph *graph;
    };
};

struct node_list {
    struct node *first;
    struct node *last;
    size_t edits; /* insertions and removals since the uses were counted */
};

struct node {
    const char *name;
    const char *domain; /* "" for the standard's */
    const char *type;
    int opset;
    size_t id; /* below its module's node_count */
    /* NULL for an optional input that is left out. Once bound, the list is padded with NULL up to
     * the operator's max_inputs. It ends with the values that the node's subgraphs capture. */
    struct value **inputs;
    size_t input_count;
    struct value **outputs; /* never NULL */
    size_t output_count;
    struct attribute *attributes;
    size_t attribute_count;

    const struct op *op; /* set by op_bind, with the parsed attributes */
    void *params;
    /* For a fused node, the nodes that it stands for. They define its meaning, and run in its
     * place wherever a back end cannot run it whole. */
    struct node_list body;
    /* If a pass made it: the file's node that it comes from, which messages name in its place. */
    const struct node *origin;

    struct node *previous;
    struct node *next;
};

/* An input or output as the file declares it. */
struct port {
    const char *name;
    frl_tensor_kind kind;
    frl_dtype dtype; /* FRL_UNDEFINED if it is not declared */
    bool optional;
    bool ranked;
    bool is_advisory;   /* its sizes are only those that it was exported with */
    struct shape shape; /* -1 for a dimension that varies */
    const char *dim_names[MAX_RANK];
    frl_dtype key_dtype; /* of maps */
};

/* A subgraph is closed: what it reads from outside arrives as its last `capture_count` inputs,
 * which are the owning node's inputs from `first_capture` on. */
struct graph {
    struct module *module;
    struct node_list nodes; /* each after the producers of its inputs */
    LIST(struct value *) inputs;
    LIST(struct value *) outputs;
    LIST(struct port) input_ports; /* none for captures */
    LIST(struct port) output_ports;
    size_t capture_count;
    size_t first_capture;
    size_t value_count;
    size_t counts_taken; /* by graph_count_uses */
};

struct property {
    frl_string key, value;
};

/* What a file says of itself. No text is NULL. */
struct metadata {
    const char *producer, *graph_name, *domain, *description;
    const char *format; /* a constant */
    int64_t version;
    LIST(struct property) properties;
    const char *graph_description;
};

/* A model's graphs, and all that they point at. Reference-counted. */
struct module {
    struct object object;
    struct region region;
    struct graph *graph;
    struct constant *constants;
    LIST(struct port) defaults; /* the inputs for which the file has a value */
    LIST(struct source *) sources;
    LIST(const char *) paths; /* of those that are files; these stay */
    size_t graph_count;
    size_t node_count;
    uint64_t weight_bytes;
    struct metadata metadata;
    int opset;
    bool runs_node_by_node; /* with no segments, so that every value is a tensor of its own */
};

/* Nodes mostly lie in the order of their lists, which would else be walked one cache miss at a
 * time.
 */
static inline struct node *node_successor(const struct node *node)
{
    const uintptr_t distance = 2048, lines = 6;

    for (uintptr_t line = 0; line < lines; line++)
        __builtin_prefetch((void *)((uintptr_t)node + distance + line * MEMORY_ALIGNMENT));
    return node->next;
}

/* The body may remove `each`, but not its successor. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declarator */
#define NODE_LIST_FOR_EACH(each, list)                          \
    for (struct node *each = (list).first, *each##_next = NULL; \
         (each) && (each##_next = node_successor(each), true); (each) = each##_next)
/* NOLINTEND(bugprone-macro-parentheses) */

frl_status module_create(struct module **out);
frl_status module_add_graph(struct module *module, struct graph **out);

/* With no elements yet: the caller gives it a source or a recipe. */
frl_status module_add_constant(struct module *module, frl_dtype dtype, const struct shape *shape,
                               struct constant **out);

/* Resident in `tensor`, which is retained. */
frl_status module_add_tensor(struct module *module, struct tensor *tensor, struct constant **out);

/* NULL if it has none of that name. */
const struct port *module_find_default(const struct module *module, const char *name);

/* Keeps `source` readable until module_close_sources. Only the first few stay open. */
frl_status module_keep_source(struct module *module, struct source *source);

/* Fails if a file has changed since it was opened. */
frl_status module_check_sources(const struct module *module);

/* Constants that are not resident cannot be read after this. */
void module_close_sources(struct module *module);

frl_status graph_add_value(struct graph *graph, const char *name, struct value **out);

/* In no list yet, with NULL inputs and outputs. */
frl_status graph_new_node(struct graph *graph, const char *type, size_t input_count,
                          size_t output_count, struct node **out);

/* Makes `node` go by the name of `source`, in profiles and in messages. */
void node_name_after(struct node *node, const struct node *source);

/* Before `position`, or at the end if that is NULL. */
void node_list_insert(struct node_list *list, struct node *position, struct node *node);
void node_list_remove(struct node_list *list, struct node *node);

/* Applies pending replacements, and sets every value's use_count and user. */
void graph_count_uses(struct graph *graph);

/* Before the passes: appends the value of that name to the outputs, unless it is one. */
frl_status graph_expose(struct graph *graph, const char *name);

/* Orders the nodes so that producers come first, keeping the present order where it can. */
frl_status graph_sort(struct graph *graph);

/* Checks that each value is defined once, before its uses. A failure is a bug in a pass. */
frl_status graph_verify(const struct graph *graph);

/* For messages: node_format(node).text is `Conv "stem/conv1"`. */
struct node_text {
    char text[192];
};

struct node_text node_format(const struct node *node);

#endif
