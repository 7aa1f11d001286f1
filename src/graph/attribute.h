/* Reading a node's attributes. Each getter leaves `*out` alone if the attribute is not there, so
 * set the default first. One of the wrong type gives FRL_BAD_MODEL. */
#ifndef FRL_GRAPH_ATTRIBUTE_H
#define FRL_GRAPH_ATTRIBUTE_H

#include "graph/graph.h"

struct int_list {
    const int64_t *items;
    size_t count;
};

struct float_list {
    const float *items;
    size_t count;
};

struct string_list {
    const frl_string *items;
    size_t count;
};

/* NULL if it is not there. */
const struct attribute *attribute_find(const struct node *node, const char *name);

/* Fails if it is not there. */
frl_status attribute_require(const struct node *node, const char *name);

frl_status attribute_int(const struct node *node, const char *name, int64_t *out);
frl_status attribute_bool(const struct node *node, const char *name, bool *out);
frl_status attribute_float(const struct node *node, const char *name, float *out);
frl_status attribute_string(const struct node *node, const char *name, const char **out);
frl_status attribute_dtype(const struct node *node, const char *name, frl_dtype *out);
frl_status attribute_ints(const struct node *node, const char *name, struct int_list *out);
frl_status attribute_floats(const struct node *node, const char *name, struct float_list *out);
frl_status attribute_strings(const struct node *node, const char *name, struct string_list *out);
frl_status attribute_graph(const struct node *node, const char *name, struct graph **out);

/* The elements stay resident for the model's life. */
frl_status attribute_tensor(const struct node *node, const char *name, struct view *out);

/* A string that must be one of the NULL-terminated `choices`; gives its position. */
frl_status attribute_choice(const struct node *node, const char *name, const char *const *choices,
                            int *out);

#endif
