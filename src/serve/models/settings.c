/* What a config.pbtxt says of versions, batches and limits. binding.c reads what it says of inputs
 * and outputs. */
#include "serve/models/settings.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "serve/protocol/schema.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_BAD_MODEL, __VA_ARGS__)

enum {
    /* As Triton's, for dynamic_batching with no max_batch_size. */
    USUAL_BATCH_ROWS = 4,
    MOST_SECONDS = 10000000,
    MOST_COUNT = 1 << 30
};

static int64_t count_of(const json_t *object, const char *key)
{
    return min64(json_integer_value(json_object_get(object, key)), MOST_COUNT);
}

static void read_microseconds(const json_t *object, const char *key, double *seconds)
{
    const int64_t given = json_integer_value(json_object_get(object, key));

    if (given > 0)
        *seconds = (double)min64(given, MOST_SECONDS * INT64_C(1000000)) * 1e-6;
}

/* A folder of another back end's may hold an ONNX file too, which is then only a part of it. */
static frl_status check_backend(const json_t *tree, const char *key)
{
    const char *name = json_string_value(json_object_get(tree, key));

    REQUIRE(!name || !*name || strstr(name, "onnx") || strstr(name, "paddle") ||
                strcmp(name, "openvino") == 0,
            "its %s is \"%s\", and Ferrule runs ONNX and Paddle models", key, name);
    return FRL_OK;
}

static frl_status read_policy(struct settings *settings, const json_t *policy)
{
    const json_t *specific = json_object_get(policy, "specific");

    REQUIRE(json_object_size(policy) <= 1, "version_policy takes one of latest, all and specific");
    settings->versions = json_object_get(specific, "versions");
    REQUIRE(!specific || json_array_size(settings->versions) > 0,
            "version_policy.specific names no version");
    settings->version_count =
        specific || json_object_get(policy, "all")
            ? SIZE_MAX
            : (size_t)max64(count_of(json_object_get(policy, "latest"), "num_versions"), 1);
    return FRL_OK;
}

static void read_batching(struct settings *settings, const json_t *batching)
{
    const json_t *preferred = json_object_get(batching, "preferred_batch_size");
    const json_t *queue = json_object_get(batching, "default_queue_policy");
    struct limits *limits = &settings->limits;

    settings->most_rows = count_of(settings->tree, "max_batch_size");
    if (json_object_get(settings->tree, "max_batch_size"))
        limits->batch_rows = settings->most_rows;
    else if (batching && limits->batch_rows == 0)
        limits->batch_rows = USUAL_BATCH_ROWS;
    for (size_t i = 0; i < json_array_size(preferred); i++) {
        const int64_t rows = json_integer_value(json_array_get(preferred, i));

        limits->enough_rows = i == 0 ? rows : min64(limits->enough_rows, rows);
    }
    read_microseconds(batching, "max_queue_delay_microseconds", &limits->batch_wait);
    limits->most_waiting = count_of(queue, "max_queue_size");
    if (!json_token_is(json_text(json_object_get(queue, "timeout_action")), "DELAY"))
        read_microseconds(queue, "default_timeout_microseconds", &limits->queue_timeout);
}

const char *settings_parameter(const json_t *parameter)
{
    const char *text = json_string_value(json_object_get(parameter, "string_value"));

    return text || !parameter ? text : "";
}

static frl_status read_whole(const char *key, const char *text, int64_t least, int64_t most,
                             int64_t *out)
{
    char *end = NULL;

    *out = strtoll(text, &end, 10);
    REQUIRE(end != text && !*end && *out >= least && *out <= most,
            "the parameter %s takes a whole number from %" PRId64 " to %" PRId64 ", not \"%s\"",
            key, least, most, text);
    return FRL_OK;
}

/* `*is_known` is left as it is for one that is. */
static frl_status read_parameter(struct settings *settings, const char *key, const char *text,
                                 bool *is_known)
{
    struct limits *limits = &settings->limits;
    char *end = NULL;

    if (strcmp(key, "default_version") == 0)
        return read_whole(key, text, 0, INT64_MAX, &settings->default_version);
    if (strcmp(key, "memory_limit_mib") == 0)
        return read_whole(key, text, 1, MOST_COUNT, &limits->memory_mebibytes);
    if (strcmp(key, "max_sequences") == 0)
        return read_whole(key, text, 1, MOST_COUNT, &limits->most_sequences);
    if (strcmp(key, "timeout_seconds") != 0) {
        *is_known = strncmp(key, "pad:", strlen("pad:")) == 0 ||
                    strncmp(key, "trim:", strlen("trim:")) == 0;
        return FRL_OK;
    }
    limits->timeout = strtod(text, &end);
    REQUIRE(!*end && limits->timeout > 0 && limits->timeout <= MOST_SECONDS,
            "the parameter %s takes a number of seconds above 0, not \"%s\"", key, text);
    return FRL_OK;
}

/* Within json_build. */
static frl_status read_parameters(void *context)
{
    struct settings *settings = context;
    const char *key = NULL;
    const json_t *value = NULL;

    json_object_foreach (json_object_get(settings->tree, "parameters"), key, value) {
        bool is_known = true;
        char path[256];

        FRL_TRY(read_parameter(settings, key, settings_parameter(value), &is_known));
        snprintf(path, sizeof path, "parameters.%s", key);
        if (!is_known)
            json_object_set_new_nocheck((json_t *)settings->ignored, path, json_true());
    }
    return FRL_OK;
}

frl_status settings_parse(struct settings *settings, const char *text)
{
    json_t *tree = NULL, *ignored = NULL;

    FRL_TRY(text_format_read(model_config_schema, text, &settings->region, &tree, &ignored));
    settings->tree = tree;
    settings->ignored = ignored;
    FRL_TRY(check_backend(tree, "backend"));
    FRL_TRY(check_backend(tree, "platform"));
    FRL_TRY(read_policy(settings, json_object_get(tree, "version_policy")));
    read_batching(settings, json_object_get(tree, "dynamic_batching"));
    settings->sequences = json_object_get(tree, "sequence_batching");
    read_microseconds(settings->sequences, "max_sequence_idle_microseconds",
                      &settings->limits.sequence_idle);
    FRL_TRY(json_build(&settings->region, read_parameters, settings));
    REQUIRE(settings->default_version < 0 || settings_admit(settings, settings->default_version),
            "default_version is not among those of version_policy");
    return FRL_OK;
}

static void settings_destroy(struct object *object)
{
    region_free(&((struct settings *)object)->region);
    memory_free(object);
}

frl_status settings_load(const char *path, const struct limits *defaults, struct settings **out)
{
    FRL_AUTO(settings) *settings = NULL;
    char *text = NULL;
    REGION_SCOPE(source);

    FRL_TRY(MEMORY_NEW(settings, 1));
    *settings = (struct settings){.limits = *defaults, .version_count = 1, .default_version = -1};
    object_init(&settings->object, settings_destroy);
    if (path) {
        const char *slash = strrchr(path, '/');

        FRL_TRY(region_string(&settings->region, path, strlen(path), &settings->path));
        FRL_TRY(region_string(&settings->region, slash ? path : ".",
                              slash ? (size_t)(slash - path) : 1, &settings->folder));
        FRL_TRY(text_file_read(path, &source, &text));
        FRL_TRY(settings_parse(settings, text), "%s", path);
    }
    *out = FRL_MOVE(settings);
    return FRL_OK;
}

bool settings_admit(const struct settings *settings, int64_t version)
{
    for (size_t i = 0; i < json_array_size(settings->versions); i++) {
        if (json_integer_value(json_array_get(settings->versions, i)) == version)
            return true;
    }
    return !settings->versions;
}

frl_status settings_locate(const char *folder, const char *subfolder, const char *name, char *out)
{
    const size_t start = strlen(folder);

    REQUIRE(snprintf(out, PATH_MAX, "%s/%s%s/", folder, subfolder, name) < PATH_MAX &&
                *name != '/' && !strstr(out + start, "/../"),
            "the file \"%s\" must lie in the model's folder", name);
    out[strlen(out) - 1] = '\0';
    return FRL_OK;
}
