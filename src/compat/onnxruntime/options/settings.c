/* Numbers and lists of text under a handle, and OrtKeyValuePairs, which is just that. */
#include <string.h>

#include "compat/onnxruntime/options/settings.h"

const struct handle_kind ort_pairs_kind = {.name = "OrtKeyValuePairs", .tag = TAG_ORT_PAIRS};

frl_status ort_copy_text(frl_string text, char **out)
{
    FRL_TRY(MEMORY_NEW(*out, text.length < SIZE_MAX ? text.length + 1 : SIZE_MAX));
    if (text.data)
        memcpy(*out, text.data, text.length);
    return FRL_OK;
}

static void settings_destroy(struct object *object)
{
    struct settings *settings = (struct settings *)object;

    for (struct pairs *pairs = settings->lists; pairs < settings->lists + LIST_COUNT; pairs++) {
        for (size_t i = 0; i < pairs->count; i++) {
            memory_free(pairs->keys[i]);
            memory_free(pairs->values[i]);
        }
        memory_free(pairs->keys);
        memory_free(pairs->values);
    }
    object_drop(settings->replacements);
    memory_free(settings);
}

frl_status ort_settings_create(struct settings *source, struct settings **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, settings_destroy);
    (*out)->numbers[SEVERITY] = -1; /* that of the environment */
    if (!source)
        return FRL_OK;
    for (int i = 0; i < NUMBER_COUNT; i++)
        (*out)->numbers[i] = source->numbers[i];
    MUTEX_SCOPE(&source->mutex);
    (*out)->replacements = object_retain(source->replacements);
    for (enum list list = 0; list < LIST_COUNT; list++) {
        const struct pairs *pairs = &source->lists[list];

        for (size_t i = 0; i < pairs->count; i++)
            FRL_TRY(ort_settings_set(*out, list, pairs->keys[i], pairs->values[i]));
    }
    return FRL_OK;
}

frl_status ort_settings_publish(const struct handle_kind *kind, struct settings *source, void *out)
{
    FRL_AUTO(settings) *settings = NULL;

    FRL_TRY(ort_settings_create(source, &settings));
    return ort_publish(kind, settings, out);
}

/* The count, if it is not there. */
static size_t find(const struct pairs *pairs, const char *key)
{
    size_t index = 0;

    while (index < pairs->count && strcmp(pairs->keys[index], key) != 0)
        index++;
    return index;
}

static frl_status lengthen(char ***array, size_t count)
{
    FRL_BUFFER(char *) *other = NULL;

    FRL_TRY(MEMORY_NEW(other, count + 1));
    char **longer = other;

    if (count > 0)
        memcpy(longer, *array, count * sizeof *longer);
    other = *array;
    *array = longer;
    return FRL_OK;
}

frl_status ort_settings_put(struct settings *settings, enum list list, frl_string key,
                            frl_string value)
{
    FRL_BUFFER(char) *own_key = NULL;
    FRL_BUFFER(char) *own_value = NULL;
    struct pairs *pairs = &settings->lists[list];

    FRL_TRY(ort_copy_text(key, &own_key));
    FRL_TRY(ort_copy_text(value, &own_value));
    MUTEX_SCOPE(&settings->mutex);
    const size_t index = find(pairs, own_key);

    if (index == pairs->count) {
        FRL_TRY(lengthen(&pairs->keys, pairs->count));
        FRL_TRY(lengthen(&pairs->values, pairs->count));
        pairs->keys[index] = FRL_MOVE(own_key);
    }
    char *previous = pairs->values[index];

    pairs->values[index] = own_value;
    own_value = previous;
    pairs->count += index == pairs->count;
    return FRL_OK;
}

frl_status ort_settings_set(struct settings *settings, enum list list, const char *key,
                            const char *value)
{
    FRL_CHECK(key && value, FRL_INVALID_ARGUMENT, "a %s is NULL", key ? "value" : "key");
    return ort_settings_put(settings, list, string_of(key), string_of(value));
}

const char *ort_settings_get(struct settings *settings, enum list list, const char *key)
{
    MUTEX_SCOPE(&settings->mutex);
    const struct pairs *pairs = &settings->lists[list];
    const size_t index = key ? find(pairs, key) : pairs->count;

    return index < pairs->count ? pairs->values[index] : NULL;
}

/* These have no status. What is not a list of pairs reads as an empty one. */

SLOT(void, CreateKeyValuePairs, OrtKeyValuePairs **out)
{
    if (ort_settings_publish(&ort_pairs_kind, NULL, out) != FRL_OK && out)
        *out = NULL;
}

SLOT(void, AddKeyValuePair, OrtKeyValuePairs *pairs, const char *key, const char *value)
{
    FRL_PINNED(settings) *own = NULL;

    if (handle_pin(&ort_pairs_kind, id_of(pairs), &own) == FRL_OK && key && *key)
        ort_settings_set(own, ENTRIES, key, value);
}

SLOT(const char *, GetKeyValue, const OrtKeyValuePairs *pairs, const char *key)
{
    FRL_PINNED(settings) *own = NULL;

    return handle_pin(&ort_pairs_kind, id_of(pairs), &own) == FRL_OK
               ? ort_settings_get(own, ENTRIES, key)
               : NULL;
}

SLOT(void, GetKeyValuePairs, const OrtKeyValuePairs *pairs, const char *const **keys,
     const char *const **values, size_t *count)
{
    FRL_PINNED(settings) *own = NULL;
    struct pairs entries = {0};

    if (handle_pin(&ort_pairs_kind, id_of(pairs), &own) == FRL_OK) {
        MUTEX_SCOPE(&own->mutex);
        entries = own->lists[ENTRIES];
    }
    if (keys && values && count) {
        *keys = (const char *const *)entries.keys;
        *values = (const char *const *)entries.values;
        *count = entries.count;
    }
}

SLOT(void, RemoveKeyValuePair, OrtKeyValuePairs *pairs, const char *key)
{
    FRL_PINNED(settings) *own = NULL;

    if (!key || handle_pin(&ort_pairs_kind, id_of(pairs), &own) != FRL_OK)
        return;
    MUTEX_SCOPE(&own->mutex);
    struct pairs *entries = &own->lists[ENTRIES];
    const size_t index = find(entries, key);

    if (index == entries->count)
        return;
    FRL_BUFFER(char) *old_key = entries->keys[index];
    FRL_BUFFER(char) *old_value = entries->values[index];
    const size_t behind = --entries->count - index;

    memmove(entries->keys + index, entries->keys + index + 1, behind * sizeof old_key);
    memmove(entries->values + index, entries->values + index + 1, behind * sizeof old_value);
}
