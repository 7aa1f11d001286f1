/* The options of sessions, runs and shared threads, as far as they are read again. */
#include <stdio.h>
#include <string.h>

#include "compat/onnxruntime/options/settings.h"
#include "compat/onnxruntime/values/value.h"

const struct handle_kind ort_session_options_kind = {.name = "OrtSessionOptions",
                                                     .tag = TAG_ORT_SESSION_OPTIONS};
const struct handle_kind ort_run_options_kind = {.name = "OrtRunOptions",
                                                 .tag = TAG_ORT_RUN_OPTIONS};
const struct handle_kind ort_threading_options_kind = {.name = "OrtThreadingOptions",
                                                       .tag = TAG_ORT_THREADING_OPTIONS};
/* What tunes ONNX Runtime's own workings, and so need hold nothing. */
const struct handle_kind ort_token_kind = {.name = "OrtArenaCfg or OrtPrepackedWeightsContainer",
                                           .tag = TAG_ORT_TOKEN};

/* In these, what follows the fixed arguments is the slot's parameters. */
#define CREATOR(name, kind, ...)                                            \
    CALL(name, __VA_ARGS__)                                                 \
    {                                                                       \
        return REPORT(ort_settings_publish(&ort_##kind##_kind, NULL, out)); \
    }

#define SETTER(name, kind, number, expression, ...) \
    CALL(name, __VA_ARGS__)                         \
    {                                               \
        ORT_PIN_AS(settings, kind, own, options);   \
        own->numbers[number] = (int)(expression);   \
        return NULL;                                \
    }

#define GETTER(name, kind, expression, ...)       \
    CALL(name, __VA_ARGS__)                       \
    {                                             \
        ORT_PIN_AS(settings, kind, own, options); \
        ORT_REQUIRE(out);                         \
        *out = (__typeof__(*out))(expression);    \
        return NULL;                              \
    }

#define TEXT_SETTER(name, kind, list, key, ...)                 \
    CALL(name, __VA_ARGS__)                                     \
    {                                                           \
        ORT_PIN_AS(settings, kind, own, options);               \
        return REPORT(ort_settings_set(own, list, key, value)); \
    }

/* clang-format off */
CREATOR(CreateSessionOptions, session_options, OrtSessionOptions **out)
SETTER(SetIntraOpNumThreads, session_options, THREADS, max64(count, 0), OrtSessionOptions *options, int count)
SETTER(DisablePerSessionThreads, session_options, SHARES_THREADS, true, OrtSessionOptions *options)
SETTER(SetSessionLogSeverityLevel, session_options, SEVERITY, level, OrtSessionOptions *options, int level)
SETTER(SetSessionExecutionMode, session_options, EXECUTION_MODE, mode, OrtSessionOptions *options, ExecutionMode mode)
SETTER(EnableMemPattern, session_options, HAS_NO_PATTERN, false, OrtSessionOptions *options)
SETTER(DisableMemPattern, session_options, HAS_NO_PATTERN, true, OrtSessionOptions *options)
SETTER(EnableProfiling, session_options, IS_PROFILED, true, OrtSessionOptions *options, const char *prefix)
SETTER(DisableProfiling, session_options, IS_PROFILED, false, OrtSessionOptions *options)
SETTER(SessionOptionsSetLoadCancellationFlag, session_options, IS_STOPPED, cancel, OrtSessionOptions *options, bool cancel)
GETTER(GetSessionExecutionMode, session_options, own->numbers[EXECUTION_MODE], const OrtSessionOptions *options, ExecutionMode *out)
GETTER(GetMemPatternEnabled, session_options, !own->numbers[HAS_NO_PATTERN], const OrtSessionOptions *options, int *out)
GETTER(HasSessionConfigEntry, session_options, ort_settings_get(own, ENTRIES, key) != NULL, const OrtSessionOptions *options, const char *key, int *out)
TEXT_SETTER(AddSessionConfigEntry, session_options, ENTRIES, key, OrtSessionOptions *options, const char *key, const char *value)
TEXT_SETTER(SetOptimizedModelFilePath, session_options, NOTES, "optimized", OrtSessionOptions *options, const char *value)

CREATOR(CreateRunOptions, run_options, OrtRunOptions **out)
SETTER(RunOptionsSetTerminate, run_options, IS_STOPPED, true, OrtRunOptions *options)
SETTER(RunOptionsUnsetTerminate, run_options, IS_STOPPED, false, OrtRunOptions *options)
SETTER(RunOptionsSetRunLogSeverityLevel, run_options, SEVERITY, level, OrtRunOptions *options, int level)
SETTER(RunOptionsSetRunLogVerbosityLevel, run_options, VERBOSITY, level, OrtRunOptions *options, int level)
GETTER(RunOptionsGetRunLogSeverityLevel, run_options, own->numbers[SEVERITY], const OrtRunOptions *options, int *out)
GETTER(RunOptionsGetRunLogVerbosityLevel, run_options, own->numbers[VERBOSITY], const OrtRunOptions *options, int *out)
GETTER(RunOptionsGetRunTag, run_options, ort_settings_get(own, NOTES, "tag") ?: "", const OrtRunOptions *options, const char **out)
TEXT_SETTER(RunOptionsSetRunTag, run_options, NOTES, "tag", OrtRunOptions *options, const char *value)
TEXT_SETTER(AddRunConfigEntry, run_options, ENTRIES, key, OrtRunOptions *options, const char *key, const char *value)

CREATOR(CreateThreadingOptions, threading_options, OrtThreadingOptions **out)
SETTER(SetGlobalIntraOpNumThreads, threading_options, THREADS, max64(count, 0), OrtThreadingOptions *options, int count)

CREATOR(CreatePrepackedWeightsContainer, token, OrtPrepackedWeightsContainer **out)
CREATOR(CreateArenaCfg, token, size_t limit, int strategy, int first_chunk, int dead_bytes, OrtArenaCfg **out)
CREATOR(CreateArenaCfgV2, token, const char *const *keys, const size_t *values, size_t count, OrtArenaCfg **out)
/* clang-format on */

CALL(CloneSessionOptions, const OrtSessionOptions *options, OrtSessionOptions **out)
{
    ORT_PIN_AS(settings, session_options, own, options);
    return REPORT(ort_settings_publish(&ort_session_options_kind, own, out));
}

CALL(GetSessionOptionsConfigEntries, const OrtSessionOptions *options, OrtKeyValuePairs **out)
{
    ORT_PIN_AS(settings, session_options, own, options);
    return REPORT(ort_settings_publish(&ort_pairs_kind, own, out));
}

CALL(GetSessionConfigEntry, const OrtSessionOptions *options, const char *key, char *out,
     size_t *size)
{
    ORT_PIN_AS(settings, session_options, own, options);
    ORT_REQUIRE(key);
    ORT_REQUIRE(size);
    const char *value = ort_settings_get(own, ENTRIES, key);
    const size_t capacity = *size;

    ORT_CHECK(value, "there is no entry \"%s\"", key);
    *size = strlen(value) + 1;
    ORT_CHECK(!out || *size <= capacity, "the entry \"%s\" needs %zu bytes, and the buffer has %zu",
              key, *size, capacity);
    if (out)
        memcpy(out, value, *size);
    return NULL;
}

CALL(AddFreeDimensionOverrideByName, OrtSessionOptions *options, const char *name, int64_t size)
{
    char digits[24];

    ORT_PIN_AS(settings, session_options, own, options);
    snprintf(digits, sizeof digits, "%" PRId64, size);
    return REPORT(ort_settings_set(own, DIMENSIONS, name, digits));
}

static void replacement_destroy(struct object *object)
{
    struct replacement *replacement = (struct replacement *)object;

    object_drop(replacement->value);
    object_drop(replacement->next);
    memory_free(replacement);
}

static frl_status replace(struct settings *options, const char *name, const OrtValue *value)
{
    FRL_PINNED(value) *own = NULL;

    FRL_REQUIRE(name);
    FRL_TRY(ort_tensor_pin(value, &own));
    MUTEX_SCOPE(&options->mutex);
    for (const struct replacement *other = options->replacements; other; other = other->next)
        FRL_CHECK(strcmp(other->name, name) != 0, FRL_INVALID_ARGUMENT,
                  "the initializer \"%s\" has been added already", name);
    struct replacement *replacement = memory_zeroed(1, sizeof *replacement + strlen(name) + 1);

    if (!replacement)
        return FRL_OUT_OF_MEMORY;
    object_init(&replacement->object, replacement_destroy);
    memcpy(replacement->name, name, strlen(name) + 1);
    replacement->value = object_retain(own);
    replacement->next = options->replacements;
    options->replacements = replacement;
    return FRL_OK;
}

CALL(AddInitializer, OrtSessionOptions *options, const char *name, const OrtValue *value)
{
    ORT_PIN_AS(settings, session_options, own, options);
    return REPORT(replace(own, name, value));
}

CALL(AddExternalInitializers, OrtSessionOptions *options, const char *const *names,
     const OrtValue *const *values, size_t count)
{
    ORT_PIN_AS(settings, session_options, own, options);
    ORT_CHECK(count == 0 || (names && values), "`names` or `values` is NULL");
    for (size_t i = 0; i < count; i++)
        ORT_TRY(replace(own, names[i], values[i]));
    return NULL;
}

SLOT(const char *, GetRunConfigEntry, const OrtRunOptions *options, const char *key)
{
    FRL_PINNED(settings) *own = NULL;

    return handle_pin(&ort_run_options_kind, id_of(options), &own) == FRL_OK
               ? ort_settings_get(own, ENTRIES, key)
               : NULL;
}
