/* Describing nodes and small constants as bytes, so that equal ones can be found in a map. */
#ifndef FRL_PASSES_TOOLS_KEY_H
#define FRL_PASSES_TOOLS_KEY_H

#include <string.h>

#include "base/containers/map.h"
#include "graph/graph.h"

/* Longer descriptions are of things that are rarely repeated. */
enum {
    LONGEST_KEY = 512
};

struct key {
    size_t length; /* above LONGEST_KEY once it has overflowed */
    char bytes[LONGEST_KEY];
};

/* An empty key. Its bytes are not cleared, which would take longer than most take to write. */
#define KEY(name)    \
    struct key name; \
    (name).length = 0

static inline void key_add(struct key *key, const void *bytes, size_t length)
{
    if (length > 0 && key->length + length <= LONGEST_KEY)
        memcpy(key->bytes + key->length, bytes, length);
    key->length += length;
}

#define KEY_ADD(key, field) key_add(key, &(field), sizeof(field))

/* With its elements, which it must have. */
void key_add_view(struct key *key, const struct view *view);

/* All of a node but its inputs. */
void key_add_operation(struct key *key, const struct node *node);

/* Gives the first thing that had this key, which may be `candidate`. */
frl_status first_with_key(struct region *scratch, struct map *map, const struct key *key,
                          void *candidate, void **out);

#endif
