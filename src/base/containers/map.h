/* A hash map from byte strings to pointers, inside a region. */
#ifndef FRL_BASE_CONTAINERS_MAP_H
#define FRL_BASE_CONTAINERS_MAP_H

#include "base/containers/region.h"

/* All zeros is an empty map. */
struct map {
    struct map_entry *entries;
    size_t count;
    size_t capacity;
};

uint64_t hash_bytes(const void *bytes, size_t length);

/* NULL if the key is not there. */
void *map_get(const struct map *map, const void *key, size_t length);

/* Adds or replaces. The key is not copied, and `value` must not be NULL. */
frl_status map_put(struct region *region, struct map *map, const void *key, size_t length,
                   void *value);

#endif
