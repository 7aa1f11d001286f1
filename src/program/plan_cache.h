/* A segment's most recently used plans. Any thread may use it. */
#ifndef FRL_PROGRAM_PLAN_CACHE_H
#define FRL_PROGRAM_PLAN_CACHE_H

#include <string.h>

#include "base/handle.h"
#include "base/region.h"

/* All that the cache knows of a plan, which starts with this. */
struct cached_plan {
    struct object object;
    const int64_t *key;
    size_t key_length;
};

struct plan_cache;

static inline bool plan_has_key(const struct cached_plan *plan, const int64_t *words, size_t length)
{
    return plan->key_length == length && memcmp(plan->key, words, length * sizeof *words) == 0;
}

/* It must be cleared before its region is freed. */
frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out);
void plan_cache_clear(struct plan_cache *cache);

/* A reference, or NULL. */
struct cached_plan *plan_cache_find(struct plan_cache *cache, const int64_t *words, size_t length);

/* Returns the plan that made way, for the caller to drop outside the lock. */
struct cached_plan *plan_cache_insert(struct plan_cache *cache, struct cached_plan *plan);

#endif
