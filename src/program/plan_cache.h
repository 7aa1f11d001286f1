/* A segment's most recently used plans. Any thread may use it. */
#ifndef FRL_PROGRAM_PLAN_CACHE_H
#define FRL_PROGRAM_PLAN_CACHE_H

#include <string.h>

#include "base/containers/region.h"
#include "base/handle.h"

/* All that the cache knows of a plan, which starts with this. */
struct cached_plan {
    struct object object;
    const int64_t *key;
    size_t key_length;
    /* Of a plan for many lengths: the key for a growth of 1; the first word in which that differs;
     * and the growths that it has room for. */
    const int64_t *later_key;
    size_t clock;
    int64_t least_growth, most_growth;
};

struct plan_cache;

static inline bool plan_has_key(const struct cached_plan *plan, const int64_t *words, size_t length)
{
    return plan->key_length == length && memcmp(plan->key, words, length * sizeof *words) == 0;
}

/* Whether it is the plan's key, or that at some growth. */
static inline bool plan_fits_key(const struct cached_plan *plan, const int64_t *words,
                                 size_t length, int64_t *growth)
{
    *growth = 0;
    if (!plan->later_key || plan->key_length != length)
        return plan_has_key(plan, words, length);
    if (__builtin_sub_overflow(words[plan->clock], plan->key[plan->clock], growth) ||
        *growth < plan->least_growth || *growth > plan->most_growth)
        return false;
    int64_t others = 0;

    for (size_t i = 0; i < length; i++)
        others |= words[i] ^ (plan->key[i] + (plan->later_key[i] != plan->key[i] ? *growth : 0));
    return !others;
}

/* It must be cleared before its region is freed. */
frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out);
void plan_cache_clear(struct plan_cache *cache);

/* Each gives a reference, or NULL: to the plan that was last found or added; and to one that fits.
 */
struct cached_plan *plan_cache_newest(struct plan_cache *cache);
struct cached_plan *plan_cache_find(struct plan_cache *cache, const int64_t *words, size_t length);

/* Returns the plan that made way, for the caller to drop outside the lock. */
struct cached_plan *plan_cache_insert(struct plan_cache *cache, struct cached_plan *plan);

#endif
