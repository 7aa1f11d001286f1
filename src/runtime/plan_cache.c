/* Keys, and a list of plans in the order of their last use. */
#include "runtime/plan_cache.h"

#include <string.h>

#include "base/sync.h"

enum {
    SHORT_KEY_WORDS = 128
};

/* Under the lock of its own address. */
struct plan_cache {
    size_t capacity;
    size_t count;
    struct plan *plans[];
};

frl_status plan_cache_create(struct region *region, size_t capacity, struct plan_cache **out)
{
    *out = region_alloc(region, 1, sizeof **out + capacity * sizeof(struct plan *));
    if (!*out)
        return FRL_OUT_OF_MEMORY;
    (*out)->capacity = capacity;
    return FRL_OK;
}

static struct plan *take_oldest(struct plan_cache *cache)
{
    LOCK_SCOPE(cache);

    return cache->count ? cache->plans[--cache->count] : NULL;
}

void plan_cache_clear(struct plan_cache *cache)
{
    for (size_t i = 0; i < cache->capacity; i++)
        object_drop(take_oldest(cache));
}

static void put_first(struct plan_cache *cache, size_t vacated, struct plan *plan)
{
    for (size_t i = vacated; i > 0; i--)
        cache->plans[i] = cache->plans[i - 1];
    cache->plans[0] = plan;
}

static bool has_key(const struct plan *plan, const int64_t *words, size_t length)
{
    return plan->key_length == length && memcmp(plan->key, words, length * sizeof *words) == 0;
}

static size_t position_of(const struct plan_cache *cache, const int64_t *words, size_t length)
{
    size_t i = 0;

    while (i < cache->count && !has_key(cache->plans[i], words, length))
        i++;
    return i;
}

static struct plan *find(struct plan_cache *cache, const struct plan_key *key)
{
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, key->words, key->length);

    if (position == cache->count)
        return NULL;
    put_first(cache, position, cache->plans[position]);
    return object_retain(cache->plans[0]);
}

/* Returns the plan that made way, for the caller to drop outside the lock. */
static struct plan *insert(struct plan_cache *cache, struct plan *plan)
{
    LOCK_SCOPE(cache);
    size_t position = position_of(cache, plan->key, plan->key_length);

    if (position == cache->capacity)
        position--;
    struct plan *evicted = position < cache->count ? cache->plans[position] : NULL;
    cache->count += !evicted;
    put_first(cache, position, object_retain(plan));
    return evicted;
}

static size_t value_words(const struct stage_input *input, const struct tensor *tensor)
{
    return input->keyed ? (size_t)ceil_div((int64_t)view_bytes(&tensor->view), sizeof(int64_t)) : 0;
}

static void write_key(const struct plan_key *key, int64_t *next)
{
    const struct stage *stage = key->stage;

    for (size_t i = 0; i < stage->inputs.count; i++) {
        const struct view *view = &key->inputs[i]->view;
        size_t words = value_words(&stage->inputs.items[i], key->inputs[i]);

        *next++ =
            (int64_t)view->dtype << 16 | view->shape.rank << 8 | (key->inputs[i]->space != NULL);
        for (int axis = 0; axis < view->shape.rank; axis++)
            *next++ = view->shape.dims[axis];
        if (words > 0) {
            next[words - 1] = 0;
            memcpy(next, view->data, view_bytes(view));
            next += words;
        }
    }
    for (size_t i = 0; i < stage->outputs.count; i++)
        *next++ = (int64_t)key->wishes[i].overwritten << 8 | key->wishes[i].placement;
}

frl_status plan_cache_get(const struct program *program, const struct stage *stage,
                          struct tensor *const *inputs, const struct output_wish *wishes,
                          struct plan **out)
{
    FRL_BUFFER(int64_t) *long_key = NULL;
    int64_t short_key[SHORT_KEY_WORDS];
    struct plan_key key = {stage, inputs, wishes, short_key, stage->outputs.count};

    for (size_t i = 0; i < stage->inputs.count; i++)
        key.length += 1 + (size_t)inputs[i]->view.shape.rank +
                      value_words(&stage->inputs.items[i], inputs[i]);
    if (key.length > SHORT_KEY_WORDS) {
        FRL_TRY(MEMORY_NEW(long_key, key.length));
        key.words = long_key;
    }
    write_key(&key, long_key ? long_key : short_key);
    if (*out && (*out)->version == program->version && (*out)->stage == stage &&
        has_key(*out, key.words, key.length))
        return FRL_OK;
    object_drop(*out);
    *out = find(stage->plans, &key);
    if (*out)
        return FRL_OK;
    FRL_TRY(plan_create(program, &key, out));
    object_drop(insert(stage->plans, *out));
    return FRL_OK;
}
