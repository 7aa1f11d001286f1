/* Each device's compiled operators. A hash picks a set, in which the oldest makes way. */
#include <string.h>

#include "compat/acl/operators/invocation.h"

enum {
    SETS = 256,
    WAYS = 8,
    TYPE_WORDS = sizeof(struct operand_type) / sizeof(int64_t),
    SHORT_KEY_WORDS = 256
};

/* Under the lock of its address. */
struct operator_cache {
    struct object object;
    struct compiled_operator *sets[SETS][WAYS]; /* newest first */
};

struct key {
    const int64_t *words;
    size_t length;
    uint64_t hash;
};

static void cache_destroy(struct object *object)
{
    struct operator_cache *cache = (struct operator_cache *)object;

    for (size_t i = 0; i < (size_t)SETS * WAYS; i++)
        object_drop(cache->sets[i / WAYS][i % WAYS]);
    memory_free(cache);
}

static aclError cache_of(struct acl_device *device, struct operator_cache **out)
{
    struct operator_cache *none = NULL;

    if (!device->operators) {
        ACL_TRY_CORE(MEMORY_NEW(*out, 1));
        object_init(&(*out)->object, cache_destroy);
        if (!atomic_compare_exchange_strong(&device->operators, &none, *out))
            object_drop(*out);
    }
    *out = device->operators;
    return ACL_SUCCESS;
}

static struct compiled_operator *find(struct operator_cache *cache, struct key key)
{
    LOCK_SCOPE(cache);
    struct compiled_operator **set = cache->sets[key.hash % SETS];

    for (size_t way = 0; way < WAYS && set[way]; way++) {
        if (set[way]->hash == key.hash && set[way]->key_length == key.length &&
            memcmp(set[way]->key, key.words, key.length * sizeof *key.words) == 0)
            return object_retain(set[way]);
    }
    return NULL;
}

/* Returns the one that made way, for the caller to drop outside the lock. */
static struct compiled_operator *insert(struct operator_cache *cache,
                                        struct compiled_operator *compiled)
{
    LOCK_SCOPE(cache);
    struct compiled_operator **set = cache->sets[compiled->hash % SETS], *oldest = set[WAYS - 1];

    memmove(set + 1, set, (WAYS - 1) * sizeof *set);
    set[0] = object_retain(compiled);
    return oldest;
}

static void compiled_destroy(struct object *object)
{
    frl_model_release(((struct compiled_operator *)object)->model);
    memory_free(object);
}

static struct key write_key(const struct invocation *call, const struct settings *settings,
                            int64_t *words)
{
    int64_t *next = words;

    *next++ = (intptr_t)call->op;
    *next++ = (int64_t)(call->input_count * (MOST_RESULTS + 1) + call->output_count);
    for (size_t i = 0; i < call->input_count + call->output_count; i++, next += TYPE_WORDS)
        memcpy(next, &call->operands[i].type, sizeof call->operands[i].type);
    memcpy(next, settings->words, settings->length * sizeof *next);
    const size_t length = (size_t)(next - words) + settings->length;

    return (struct key){words, length, hash_bytes(words, length * sizeof *words)};
}

aclError invocation_match(struct invocation *call, const struct settings *settings,
                          struct acl_device *device)
{
    FRL_BUFFER(int64_t) *long_key = NULL;
    int64_t short_key[SHORT_KEY_WORDS];
    struct operator_cache *cache = NULL;
    const size_t length =
        2 + (call->input_count + call->output_count) * TYPE_WORDS + settings->length;

    if (length > SHORT_KEY_WORDS)
        ACL_TRY_CORE(MEMORY_NEW(long_key, length));
    const struct key key = write_key(call, settings, long_key ? long_key : short_key);

    ACL_TRY(cache_of(device, &cache));
    object_drop(call->compiled);
    call->compiled = find(cache, key);
    if (call->compiled)
        return ACL_SUCCESS;
    FRL_AUTO(compiled_operator) *compiled =
        memory_zeroed(1, sizeof *compiled + length * sizeof *key.words);

    ACL_TRY_CORE(compiled ? FRL_OK : FRL_OUT_OF_MEMORY);
    object_init(&compiled->object, compiled_destroy);
    compiled->hash = key.hash;
    compiled->key_length = length;
    memcpy(compiled->key, key.words, length * sizeof *key.words);
    ACL_TRY(invocation_compile(call, settings, device->core, compiled));
    object_drop(insert(cache, compiled));
    call->compiled = FRL_MOVE(compiled);
    return ACL_SUCCESS;
}
