/* Open addressing with linear probing, at most half full. */
#include "base/containers/map.h"

#include <string.h>

struct map_entry {
    const void *key;
    size_t length;
    uint64_t hash;
    void *value;
};

static uint64_t mix(uint64_t hash, uint64_t word)
{
    __uint128_t product = (__uint128_t)(hash ^ word) * 0x9E3779B97F4A7C15U;

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

uint64_t hash_bytes(const void *bytes, size_t length)
{
    const char *next = bytes;
    /* Seeded by an address, so that a file cannot bring names that are known to collide. */
    uint64_t hash = mix((uintptr_t)hash_bytes, length);
    uint64_t word = 0;

    for (; length >= sizeof word; length -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash, word);
    }
    word = 0;
    if (length)
        memcpy(&word, next, length);
    return mix(hash, word);
}

static struct map_entry *locate(const struct map *map, const struct map_entry *wanted)
{
    for (size_t i = wanted->hash;; i++) {
        struct map_entry *entry = &map->entries[i & (map->capacity - 1)];

        if (!entry->value || (entry->hash == wanted->hash && entry->length == wanted->length &&
                              (!entry->length || !memcmp(entry->key, wanted->key, entry->length))))
            return entry;
    }
}

void *map_get(const struct map *map, const void *key, size_t length)
{
    if (map->count == 0)
        return NULL;
    return locate(map, &(struct map_entry){key, length, hash_bytes(key, length), NULL})->value;
}

frl_status map_put(struct region *region, struct map *map, const void *key, size_t length,
                   void *value)
{
    if (2 * map->count >= map->capacity) {
        struct map grown = {.count = map->count, .capacity = map->count ? 2 * map->capacity : 16};

        FRL_TRY(REGION_NEW(region, grown.entries, grown.capacity));
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->entries[i].value)
                *locate(&grown, &map->entries[i]) = map->entries[i];
        }
        *map = grown;
    }
    struct map_entry wanted = {key, length, hash_bytes(key, length), value};
    struct map_entry *entry = locate(map, &wanted);
    map->count += !entry->value;
    *entry = wanted;
    return FRL_OK;
}
