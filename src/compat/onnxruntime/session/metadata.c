/* What a model's file says of itself. It is a copy, so that it keeps no weights alive. */
#include <stdio.h>
#include <stdlib.h>

#include "compat/onnxruntime/session/session.h"

const struct handle_kind ort_metadata_kind = {.name = "OrtModelMetadata", .tag = TAG_ORT_METADATA};

static frl_status copy_metadata(frl_model model, struct settings *out)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    frl_string key, value;
    char version[24];

    FRL_TRY(frl_model_get_info(model, &info));
    snprintf(version, sizeof version, "%" PRId64, info.declared_version);
    const char *const notes[][2] = {{"ProducerName", info.producer},
                                    {"GraphName", info.graph_name},
                                    {"Domain", info.domain},
                                    {"Description", info.description},
                                    {"GraphDescription", info.graph_description},
                                    {"Version", version}};

    for (size_t i = 0; i < COUNT_OF(notes); i++)
        FRL_TRY(ort_settings_set(out, NOTES, notes[i][0], notes[i][1]));
    for (size_t i = 0; i < info.property_count; i++) {
        FRL_TRY(frl_model_get_property(model, i, &key, &value));
        FRL_TRY(ort_settings_put(out, ENTRIES, key, value));
    }
    return FRL_OK;
}

CALL(SessionGetModelMetadata, const OrtSession *session, OrtModelMetadata **out)
{
    FRL_AUTO(settings) *metadata = NULL;

    ORT_PIN(session, own, session);
    ORT_TRY(ort_settings_create(NULL, &metadata));
    ORT_TRY(copy_metadata(own->runner->model, metadata));
    return REPORT(ort_publish(&ort_metadata_kind, metadata, out));
}

#define NOTE_GETTER(note)                                                                   \
    CALL(ModelMetadataGet##note, const OrtModelMetadata *metadata, OrtAllocator *allocator, \
         char **out)                                                                        \
    {                                                                                       \
        ORT_PIN_AS(settings, metadata, own, metadata);                                      \
        return REPORT(ort_give_text(allocator, ort_settings_get(own, NOTES, #note), out));  \
    }

NOTE_GETTER(ProducerName)
NOTE_GETTER(GraphName)
NOTE_GETTER(Domain)
NOTE_GETTER(Description)
NOTE_GETTER(GraphDescription)

CALL(ModelMetadataGetVersion, const OrtModelMetadata *metadata, int64_t *out)
{
    ORT_PIN_AS(settings, metadata, own, metadata);
    ORT_REQUIRE(out);
    *out = strtoll(ort_settings_get(own, NOTES, "Version"), NULL, 10);
    return NULL;
}

/* A key that is not there gives NULL, and no error. */
CALL(ModelMetadataLookupCustomMetadataMap, const OrtModelMetadata *metadata,
     OrtAllocator *allocator, const char *key, char **out)
{
    ORT_PIN_AS(settings, metadata, own, metadata);
    ORT_REQUIRE(key);
    ORT_REQUIRE(out);
    const char *value = ort_settings_get(own, ENTRIES, key);

    *out = NULL;
    return value ? REPORT(ort_give_text(allocator, value, out)) : NULL;
}

CALL(ModelMetadataGetCustomMetadataMapKeys, const OrtModelMetadata *metadata,
     OrtAllocator *allocator, char ***out, int64_t *count)
{
    char **keys = NULL;

    ORT_PIN_AS(settings, metadata, own, metadata);
    ORT_REQUIRE(out);
    ORT_REQUIRE(count);
    const struct pairs *entries = &own->lists[ENTRIES];

    ORT_TRY(ort_allocate(allocator, entries->count, sizeof *keys, &keys));
    for (size_t i = 0; i < entries->count; i++) {
        OrtStatus *failure = REPORT(ort_give_text(allocator, entries->keys[i], &keys[i]));

        if (failure) {
            while (i > 0)
                allocator->Free(allocator, keys[--i]);
            allocator->Free(allocator, keys);
            return failure;
        }
    }
    *out = keys;
    *count = (int64_t)entries->count;
    return NULL;
}
