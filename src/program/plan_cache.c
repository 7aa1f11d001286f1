/* A list of plans in the order of their last use. */
#include "program/plan_cache.h"

#include "base/containers/map.h"
#include "base/sync.h"

/* A search goes by the hashes, and so fetches no plan but the one that it finds, and those that are
 * for many lengths. */
struct entry {
    uint64_t hash;
    struct cached_plan *plan;
    bool grows;
};

/* Under the lock of its own address. */
struct plan_cache {
    size_t capacity;
    size_t count;
    struct entry entries[];
};

frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out)
{
    *out = region_alloc(region, 1, sizeof **out + capacity * sizeof(struct entry));
    if (!*out)
        return FRL_OUT_OF_MEMORY;
    (*out)->capacity = capacity;
    return FRL_OK;
}

static struct cached_plan *take_oldest(struct plan_cache *cache)
{
    LOCK_SCOPE(cache);

    return cache->count ? cache->entries[--cache->count].plan : NULL;
}

void plan_cache_clear(struct plan_cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++)
        object_drop(take_oldest(cache));
}

static void put_first(struct plan_cache *cache, size_t vacated, struct entry entry)
{
    memmove(cache->entries + 1, cache->entries, vacated * sizeof entry);
    cache->entries[0] = entry;
}

static size_t position_of(const struct plan_cache *cache, uint64_t hash, const int64_t *words,
                          size_t length)
{
    size_t i = 0;

    while (i < cache->count &&
           (cache->entries[i].hash != hash || !plan_has_key(cache->entries[i].plan, words, length)))
        i++;
    return i;
}

struct cached_plan *plan_cache_newest(struct plan_cache *cache)
{
    LOCK_SCOPE(cache);

    return cache->count ? object_retain(cache->entries[0].plan) : NULL;
}

struct cached_plan *plan_cache_find(struct plan_cache *cache, const int64_t *words, size_t length)
{
    const uint64_t hash = hash_bytes(words, length * sizeof *words);
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, hash, words, length);
    int64_t growth = 0;

    for (size_t i = 0; position == cache->count && i < cache->count; i++) {
        if (cache->entries[i].grows &&
            plan_fits_key(cache->entries[i].plan, words, length, &growth))
            position = i;
    }
    if (position == cache->count)
        return NULL;
    put_first(cache, position, cache->entries[position]);
    return object_retain(cache->entries[0].plan);
}

struct cached_plan *plan_cache_insert(struct plan_cache *cache, struct cached_plan *plan)
{
    const uint64_t hash = hash_bytes(plan->key, plan->key_length * sizeof *plan->key);
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, hash, plan->key, plan->key_length);

    if (position == cache->capacity)
        position--;
    struct cached_plan *evicted = position < cache->count ? cache->entries[position].plan : NULL;
    cache->count += !evicted;
    put_first(cache, position, (struct entry){hash, object_retain(plan), plan->later_key != NULL});
    return evicted;
}
