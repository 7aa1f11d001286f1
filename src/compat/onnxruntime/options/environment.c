/* Environments, which hold a logger and shared threads, and what the library tells of itself. */
#include <stdio.h>

#include "compat/onnxruntime/options/environment.h"

const struct handle_kind ort_environment_kind = {.name = "OrtEnv", .tag = TAG_ORT_ENVIRONMENT};

static void environment_destroy(struct object *object)
{
    struct environment *environment = (struct environment *)object;

    frl_device_release(environment->device);
    memory_free(environment->name);
    memory_free(environment);
}

static frl_status create(const OrtEnvCreationOptions *options, OrtEnv **out)
{
    FRL_AUTO(environment) *environment = NULL;
    FRL_PINNED(settings) *threading = NULL;

    FRL_TRY(MEMORY_NEW(environment, 1));
    object_init(&environment->object, environment_destroy);
    environment->severity = options->logging_severity_level;
    environment->logger = options->custom_logging_function;
    environment->logger_context = options->custom_logging_param;
    FRL_TRY(ort_copy_text(string_of(options->log_id ? options->log_id : ""), &environment->name));
    if (options->threading_options) {
        FRL_TRY(
            handle_pin(&ort_threading_options_kind, id_of(options->threading_options), &threading));
        FRL_TRY(ort_open_device(threading, &environment->device));
    }
    return ort_publish(&ort_environment_kind, environment, out);
}

CALL(CreateEnvWithOptions, const OrtEnvCreationOptions *options, OrtEnv **out)
{
    ORT_REQUIRE(options);
    return REPORT(create(options, out));
}

CALL(CreateEnv, OrtLoggingLevel level, const char *name, OrtEnv **out)
{
    return REPORT(create(&(OrtEnvCreationOptions){0, (int32_t)level, name}, out));
}

CALL(CreateEnvWithCustomLogger, OrtLoggingFunction logger, void *context, OrtLoggingLevel level,
     const char *name, OrtEnv **out)
{
    return REPORT(create(&(OrtEnvCreationOptions){0, (int32_t)level, name, logger, context}, out));
}

CALL(CreateEnvWithGlobalThreadPools, OrtLoggingLevel level, const char *name,
     const OrtThreadingOptions *threading, OrtEnv **out)
{
    return REPORT(
        create(&(OrtEnvCreationOptions){0, (int32_t)level, name, NULL, NULL, threading}, out));
}

CALL(CreateEnvWithCustomLoggerAndGlobalThreadPools, OrtLoggingFunction logger, void *context,
     OrtLoggingLevel level, const char *name, const OrtThreadingOptions *threading, OrtEnv **out)
{
    return REPORT(
        create(&(OrtEnvCreationOptions){0, (int32_t)level, name, logger, context, threading}, out));
}

CALL(UpdateEnvWithCustomLogLevel, OrtEnv *environment, OrtLoggingLevel level)
{
    ORT_PIN(environment, own, environment);
    own->severity = (int)level;
    return NULL;
}

void ort_warn(const struct environment *environment, const struct settings *options,
              const char *message)
{
    const int own = options->numbers[SEVERITY];

    if ((own < 0 ? environment->severity : own) > ORT_LOGGING_LEVEL_WARNING)
        return;
    if (environment->logger)
        environment->logger(environment->logger_context, ORT_LOGGING_LEVEL_WARNING, "ferrule",
                            environment->name, "", message);
    else
        fprintf(stderr, "ferrule: %s\n", message);
}

SLOT(const char *, GetBuildInfoString, void)
{
    return "ORT Build Info: Ferrule " FERRULE_VERSION ", in the place of ONNX Runtime " ORT_VERSION;
}

/* Bindings such as C#'s read these tables at their start, and fail on a NULL. */

SLOT(const OrtModelEditorApi *, GetModelEditorApi, void)
{
    return ort_side_tables.editor;
}

SLOT(const OrtCompileApi *, GetCompileApi, void)
{
    return ort_side_tables.compiler;
}

SLOT(const OrtInteropApi *, GetInteropApi, void)
{
    return ort_side_tables.interop;
}
