/* Keys of nodes and constants. */
#include "passes/tools/key.h"

void key_add_view(struct key *key, const struct view *view)
{
    KEY_ADD(key, view->dtype);
    KEY_ADD(key, view->shape.rank);
    key_add(key, view->shape.dims, (size_t)view->shape.rank * sizeof(int64_t));
    key_add(key, view->data, view_bytes(view));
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

void key_add_operation(struct key *key, const struct node *node)
{
    KEY_ADD(key, node->op);
    KEY_ADD(key, node->opset);
    KEY_ADD(key, node->output_count);
    KEY_ADD(key, node->input_count);
    KEY_ADD(key, node->attribute_count);
    for (size_t i = 0; i < node->attribute_count; i++)
        add_attribute(key, &node->attributes[i]);
}

frl_status first_with_key(struct region *scratch, struct map *map, const struct key *key,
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
