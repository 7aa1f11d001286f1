/* Typed access to attributes. */
#include "graph/attribute.h"

#include <string.h>

const struct attribute *attribute_find(const struct node *node, const char *name)
{
    for (size_t i = 0; i < node->attribute_count; i++) {
        if (strcmp(node->attributes[i].name, name) == 0)
            return &node->attributes[i];
    }
    return NULL;
}

frl_status attribute_require(const struct node *node, const char *name)
{
    FRL_CHECK(attribute_find(node, name), FRL_BAD_MODEL, "the attribute \"%s\" is missing", name);
    return FRL_OK;
}

enum arity {
    SINGLE,
    MANY
};

/* Gives NULL if it is not there. */
static frl_status find_typed(const struct node *node, const char *name, enum attribute_type type,
                             enum arity arity, const struct attribute **out)
{
    static const char *const nouns[] = {
        [ATTRIBUTE_FLOATS] = "float",  [ATTRIBUTE_INTS] = "integer", [ATTRIBUTE_STRINGS] = "string",
        [ATTRIBUTE_TENSOR] = "tensor", [ATTRIBUTE_GRAPH] = "graph",
    };
    const struct attribute *found = attribute_find(node, name);

    FRL_CHECK(!found || (found->type == type && (arity == MANY || found->count == 1)),
              FRL_BAD_MODEL, "the attribute \"%s\" must be %s %s%s", name,
              arity == MANY ? "a list of" : "one", nouns[type], arity == MANY ? "s" : "");
    *out = found;
    return FRL_OK;
}

frl_status attribute_int(const struct node *node, const char *name, int64_t *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_INTS, SINGLE, &found));
    if (found)
        *out = found->ints[0];
    return FRL_OK;
}

frl_status attribute_bool(const struct node *node, const char *name, bool *out)
{
    int64_t value = *out;

    FRL_TRY(attribute_int(node, name, &value));
    *out = value != 0;
    return FRL_OK;
}

frl_status attribute_dtype(const struct node *node, const char *name, frl_dtype *out)
{
    int64_t value = *out;

    FRL_TRY(attribute_int(node, name, &value));
    FRL_CHECK(value == *out || dtype_is_valid(value), FRL_UNSUPPORTED,
              "the attribute \"%s\" names the unknown element type %" PRId64, name, value);
    *out = (frl_dtype)value;
    return FRL_OK;
}

frl_status attribute_float(const struct node *node, const char *name, float *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_FLOATS, SINGLE, &found));
    if (found)
        *out = found->floats[0];
    return FRL_OK;
}

frl_status attribute_string(const struct node *node, const char *name, const char **out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_STRINGS, SINGLE, &found));
    if (found)
        *out = found->strings[0].data;
    return FRL_OK;
}

frl_status attribute_ints(const struct node *node, const char *name, struct int_list *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_INTS, MANY, &found));
    if (found)
        *out = (struct int_list){found->ints, found->count};
    return FRL_OK;
}

frl_status attribute_floats(const struct node *node, const char *name, struct float_list *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_FLOATS, MANY, &found));
    if (found)
        *out = (struct float_list){found->floats, found->count};
    return FRL_OK;
}

frl_status attribute_strings(const struct node *node, const char *name, struct string_list *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_STRINGS, MANY, &found));
    if (found)
        *out = (struct string_list){found->strings, found->count};
    return FRL_OK;
}

frl_status attribute_graph(const struct node *node, const char *name, struct graph **out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_GRAPH, SINGLE, &found));
    if (found)
        *out = found->graph;
    return FRL_OK;
}

frl_status attribute_tensor(const struct node *node, const char *name, struct view *out)
{
    const struct attribute *found = NULL;

    FRL_TRY(find_typed(node, name, ATTRIBUTE_TENSOR, SINGLE, &found));
    if (found) {
        FRL_TRY(constant_make_resident(found->tensor));
        found->tensor->wanted_on_host = true;
        *out = found->tensor->view;
    }
    return FRL_OK;
}

frl_status attribute_choice(const struct node *node, const char *name, const char *const *choices,
                            int *out)
{
    const char *text = NULL;

    FRL_TRY(attribute_string(node, name, &text));
    if (!text)
        return FRL_OK;
    for (int i = 0; choices[i]; i++) {
        if (strcmp(choices[i], text) == 0) {
            *out = i;
            return FRL_OK;
        }
    }
    return FRL_FAIL(FRL_UNSUPPORTED, "the attribute \"%s\" is \"%s\", which is not supported", name,
                    text);
}
