/* Sessions: loading a model, and loading it again when a run first overrides a default. */
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "compat/onnxruntime/session/session.h"

const struct handle_kind ort_session_kind = {.name = "OrtSession", .tag = TAG_ORT_SESSION};

static void runner_destroy(struct object *object)
{
    struct runner *runner = (struct runner *)object;

    predictor_pool_clear(&runner->pool);
    frl_model_release(runner->model);
    memory_free(runner->sources);
    memory_free(runner);
}

static frl_status load(const struct session *session, frl_model_options options,
                       struct runner **out)
{
    options.size = sizeof options;
    options.data_folder = session->data_folder;
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, runner_destroy);
    return frl_model_load_parts(session->device, &session->source, &options, &(*out)->model);
}

static frl_status find_sources(const struct session *session, struct runner *runner)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    frl_value_info port = FRL_SIZED(frl_value_info);

    FRL_TRY(frl_model_get_info(runner->model, &info));
    FRL_TRY(MEMORY_NEW(runner->sources, info.input_count));
    runner->input_count = info.input_count;
    for (size_t i = 0; i < info.input_count; i++) {
        FRL_TRY(frl_model_get_input(runner->model, i, &port));
        FRL_TRY(ort_find_input(session, port.name, &runner->sources[i]));
    }
    return FRL_OK;
}

static bool takes(const struct session *session, const struct runner *runner, size_t input)
{
    for (size_t i = session->plain_count; i < runner->input_count; i++) {
        if (runner->sources[i] == input)
            return true;
    }
    return false;
}

static bool takes_all(const struct session *session, const struct runner *runner,
                      struct value *const *inputs)
{
    for (size_t i = session->plain_count; i < session->inputs.count; i++) {
        if (inputs[i] && !takes(session, runner, i))
            return false;
    }
    return true;
}

/* A default is folded and packed like any weight. So runs that override none keep the first model,
 * and the others share a second one, which takes all that have been overridden so far. */
frl_status ort_session_runner(struct session *session, struct value *const *inputs,
                              struct runner **out)
{
    FRL_BUFFER(const char *) *names = NULL;
    FRL_AUTO(runner) *wider = NULL;
    size_t count = 0;

    if (takes_all(session, session->runner, inputs)) {
        *out = object_retain(session->runner);
        return FRL_OK;
    }
    MUTEX_SCOPE(&session->overriding_mutex);
    struct runner *latest = session->overriding ? session->overriding : session->runner;

    if (!takes_all(session, latest, inputs)) {
        FRL_CHECK(session->source.size > 0, FRL_UNSUPPORTED,
                  "a run cannot override a default where the options have replaced initializers");
        FRL_TRY(MEMORY_NEW(names, session->inputs.count));
        for (size_t i = session->plain_count; i < session->inputs.count; i++) {
            if (inputs[i] || takes(session, latest, i))
                names[count++] = session->inputs.items[i].name;
        }
        FRL_TRY(load(session, (frl_model_options){.overridable = names, .overridable_count = count},
                     &wider),
                "loading the model again, for an override");
        FRL_TRY(find_sources(session, wider));
        latest = wider;
        wider = session->overriding;
        session->overriding = latest;
    }
    *out = object_retain(latest);
    return FRL_OK;
}

static void session_destroy(struct object *object)
{
    struct session *session = (struct session *)object;

    for (size_t i = 0; i < MOST_LANES; i++)
        ort_lane_close(&session->lanes[i]);
    object_drop(session->overriding);
    object_drop(session->runner);
    frl_tensor_release(session->absent);
    frl_device_release(session->own_device);
    object_drop(session->options);
    object_drop(session->environment);
    region_free(&session->region);
    memory_free(session);
}

/* The working folder may change, and the program's bytes may go. */
static frl_status keep_source(struct session *session)
{
    frl_model_parts *source = &session->source;
    const char **place = source->graph_path ? &source->graph_path : &session->data_folder;
    char folder[PATH_MAX], path[2 * PATH_MAX];
    const char *bytes = NULL;
    FRL_AUTO(replacement) *replacements = FRL_MOVE(session->options->replacements);

    if (session->inputs.count == session->plain_count || replacements) {
        *source = (frl_model_parts){0};
        return FRL_OK;
    }
    if (source->graph) {
        FRL_TRY(region_string(&session->region, source->graph, source->graph_size, &bytes));
        source->graph = bytes;
    }
    const bool is_relative = **place != '/' && getcwd(folder, sizeof folder);

    snprintf(path, sizeof path, "%s%s%s", is_relative ? folder : "", is_relative ? "/" : "",
             *place);
    return region_string(&session->region, path, strlen(path), place);
}

static frl_status load_first(struct session *session)
{
    REGION_SCOPE(region);
    LIST(frl_weight) weights = {0};

    for (const struct replacement *item = session->options->replacements; item; item = item->next)
        FRL_TRY(LIST_PUSH(&region, weights, (frl_weight){item->name, item->value->tensor}));
    const frl_model_options options = {
        .infer_outputs = true, .weights = weights.items, .weight_count = weights.count};

    FRL_TRY(load(session, options, &session->runner));
    FRL_TRY(ort_survey_ports(session));
    return find_sources(session, session->runner);
}

static frl_status prepare(struct session *session, const OrtEnv *environment,
                          const OrtSessionOptions *options)
{
    FRL_PINNED(settings) *given = NULL;

    FRL_TRY(handle_retain(&ort_environment_kind, id_of(environment), &session->environment));
    if (options)
        FRL_TRY(handle_pin(&ort_session_options_kind, id_of(options), &given));
    FRL_TRY(ort_settings_create(given, &session->options));
    if (session->options->numbers[SHARES_THREADS] && !session->options->numbers[GPU]) {
        session->device = session->environment->device;
    } else {
        FRL_TRY(ort_open_device(session->options, &session->own_device));
        session->device = session->own_device;
    }
    const char *folder = ort_settings_get(session->options, ENTRIES,
                                          "session.model_external_initializers_file_folder_path");

    session->data_folder = folder ? folder : ".";
    return frl_tensor_create_absent(&session->absent);
}

/* Programs tell a file that is no model from a model that is wrong. */
static OrtErrorCode load_code(const struct session *session, frl_status status)
{
    const frl_model_options options = {sizeof options, .data_folder = session->data_folder,
                                       .describe_only = true};
    struct saved_error error;
    frl_model model = {0};

    if (status != FRL_BAD_MODEL)
        return ort_code_of(status);
    error_save(&error);
    status = frl_model_load_parts(session->device, &session->source, &options, &model);
    frl_model_release(model);
    error_restore(&error, FRL_BAD_MODEL);
    return status == FRL_BAD_MODEL ? ORT_INVALID_PROTOBUF : ORT_INVALID_GRAPH;
}

static void warn_of_files(const struct session *session)
{
    const char *optimized = ort_settings_get(session->options, NOTES, "optimized");

    if (optimized && *optimized)
        ort_warn(session->environment, session->options,
                 "no optimized model is written: Ferrule optimizes at each load");
    if (session->options->numbers[IS_PROFILED])
        ort_warn(session->environment, session->options,
                 "no profile is written. Use `ferrule bench --profile`");
}

static OrtStatus *create(const char *function, const OrtEnv *environment, frl_model_parts source,
                         const OrtSessionOptions *options, OrtSession **out)
{
    FRL_BUFFER(char) *translated = NULL;
    FRL_AUTO(session) *session = NULL;

    if (!source.graph_path && !source.graph)
        return ort_report(function, FRL_FAIL(FRL_INVALID_ARGUMENT, "the model is NULL"));
    if (MEMORY_NEW(session, 1) != FRL_OK)
        return ort_report(function, FRL_OUT_OF_MEMORY);
    object_init(&session->object, session_destroy);
    session->source = source;
    session->source.size = sizeof source;
    frl_status status = prepare(session, environment, options);

    if (status != FRL_OK)
        return ort_report(function, status);
    if (session->options->numbers[IS_STOPPED]) {
        error_record("the load was cancelled");
        return ort_status_of(function, ORT_MODEL_LOAD_CANCELED);
    }
    status = ort_translate_if_flat(&session->source, &translated);
    if (status != FRL_OK || (status = load_first(session)) != FRL_OK)
        return ort_status_of(function, load_code(session, status));
    if ((status = keep_source(session)) != FRL_OK)
        return ort_report(function, status);
    warn_of_files(session);
    return ort_report(function, ort_publish(&ort_session_kind, session, out));
}

CALL(CreateSession, const OrtEnv *environment, const char *path, const OrtSessionOptions *options,
     OrtSession **out)
{
    return create(__func__, environment, (frl_model_parts){.graph_path = path}, options, out);
}

CALL(CreateSessionFromArray, const OrtEnv *environment, const void *data, size_t size,
     const OrtSessionOptions *options, OrtSession **out)
{
    return create(__func__, environment, (frl_model_parts){.graph = data, .graph_size = size},
                  options, out);
}

CALL(CreateSessionWithPrepackedWeightsContainer, const OrtEnv *environment, const char *path,
     const OrtSessionOptions *options, OrtPrepackedWeightsContainer *container, OrtSession **out)
{
    return create(__func__, environment, (frl_model_parts){.graph_path = path}, options, out);
}

CALL(CreateSessionFromArrayWithPrepackedWeightsContainer, const OrtEnv *environment,
     const void *data, size_t size, const OrtSessionOptions *options,
     OrtPrepackedWeightsContainer *container, OrtSession **out)
{
    return create(__func__, environment, (frl_model_parts){.graph = data, .graph_size = size},
                  options, out);
}

CALL(SessionGetProfilingStartTimeNs, const OrtSession *session, uint64_t *out)
{
    ORT_PIN(session, own, session);
    ORT_REQUIRE(out);
    *out = 0;
    return NULL;
}

/* An empty name means that no profile was written. */
CALL(SessionEndProfiling, OrtSession *session, OrtAllocator *allocator, char **out)
{
    ORT_PIN(session, own, session);
    return REPORT(ort_give_text(allocator, "", out));
}
