/* A list of plans in the order of their last use. */
#include "program/plan_cache.h"

#include "base/sync.h"

/* Under the lock of its own address. */
struct plan_cache {
    size_t capacity;
    size_t count;
    struct cached_plan *plans[];
};

frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out)
{
    *out = region_alloc(region, 1, sizeof **out + capacity * sizeof(struct cached_plan *));
    if (!*out)
        return FRL_OUT_OF_MEMORY;
    (*out)->capacity = capacity;
    return FRL_OK;
}

static struct cached_plan *take_oldest(struct plan_cache *cache)
{
    LOCK_SCOPE(cache);

    return cache->count ? cache->plans[--cache->count] : NULL;
}

void plan_cache_clear(struct plan_cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++)
        object_drop(take_oldest(cache));
}

static void put_first(struct plan_cache *cache, size_t vacated, struct cached_plan *plan)
{
    for (size_t i = vacated; i > 0; i--)
        cache->plans[i] = cache->plans[i - 1];
    cache->plans[0] = plan;
}

static size_t position_of(const struct plan_cache *cache, const int64_t *words, size_t length)
{
    size_t i = 0;

    while (i < cache->count && !plan_has_key(cache->plans[i], words, length))
        i++;
    return i;
}

struct cached_plan *plan_cache_find(struct plan_cache *cache, const int64_t *words, size_t length)
{
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, words, length);

    if (position == cache->count)
        return NULL;
    put_first(cache, position, cache->plans[position]);
    return object_retain(cache->plans[0]);
}

struct cached_plan *plan_cache_insert(struct plan_cache *cache, struct cached_plan *plan)
{
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, plan->key, plan->key_length);

    if (position == cache->capacity)
        position--;
    struct cached_plan *evicted = position < cache->count ? cache->plans[position] : NULL;
    cache->count += !evicted;
    put_first(cache, position, object_retain(plan));
    return evicted;
}
