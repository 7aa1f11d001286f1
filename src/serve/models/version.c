/* Loading and running a version. */
#include "serve/models/version.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "extension/models.h"

static void version_destroy(struct object *object)
{
    struct version *version = (struct version *)object;

    predictor_pool_clear(&version->predictors);
    for (size_t i = 0; i < version->ties.count; i++)
        frl_tensor_release(version->ties.items[i].initial);
    frl_model_release(version->model);
    object_drop(version->settings);
    object_drop(version->fallback);
    region_free(&version->region);
    memory_free(version);
}

static frl_status describe_ports(struct version *version, size_t count,
                                 __typeof__(frl_model_get_input) *get, struct ports *out)
{
    FRL_TRY(REGION_NEW(&version->region, out->items, count));
    for (; out->count < count; out->count++) {
        struct port *port = &out->items[out->count];

        *port = (struct port){FRL_SIZED(frl_value_info), out->count};
        FRL_TRY(get(version->model, out->count, &port->info));
    }
    return ports_index(out, &version->region);
}

static frl_status describe(struct version *version)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    FRL_TRY(frl_model_get_info(version->model, &info));
    version->platform = strcmp(info.format, "onnx") == 0 ? "onnx_onnxv1" : info.format;
    FRL_TRY(REGION_NEW(&version->region, version->last_inputs, info.input_count));
    FRL_TRY(describe_ports(version, info.input_count, frl_model_get_input, &version->own.inputs));
    return describe_ports(version, info.output_count, frl_model_get_output, &version->own.outputs);
}

static bool is_optional(const json_t *listed, const char *name)
{
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *entry = json_array_get(listed, i);

        if (json_is_true(json_object_get(entry, "optional")) &&
            (!name || json_token_is(json_text(json_object_get(entry, "name")), name)))
            return true;
    }
    return false;
}

static void release_model(const frl_model *model)
{
    frl_model_release(*model);
}

/* An input for which the file has a value becomes one that requests may give, if it is listed as
 * optional. */
static frl_status find_overridable(const json_t *listed, const char *path, struct region *region,
                                   frl_model_options *out)
{
    __attribute__((cleanup(release_model))) frl_model outline = {0};
    frl_model_info info = FRL_SIZED(frl_model_info);
    const char **names = NULL;

    if (!is_optional(listed, NULL))
        return FRL_OK;
    FRL_TRY(frl_model_load((frl_device){0}, path,
                           &(frl_model_options){sizeof *out, .describe_only = true}, &outline));
    FRL_TRY(frl_model_get_info(outline, &info));
    FRL_TRY(REGION_NEW(region, names, info.default_count));
    out->overridable = names;
    for (size_t i = 0; i < info.default_count; i++) {
        frl_value_info value = FRL_SIZED(frl_value_info);

        FRL_TRY(frl_model_get_default(outline, i, &value));
        if (is_optional(listed, value.name))
            FRL_TRY(region_string(region, value.name, strlen(value.name),
                                  &names[out->overridable_count++]));
    }
    return FRL_OK;
}

static frl_status load_model(const struct loading *loading, const char *path, frl_model *out)
{
    frl_model_options options = *loading->options;
    const uint64_t limit = (uint64_t)loading->settings->limits.memory_mebibytes << 20;
    frl_device part = {0};
    REGION_SCOPE(names);

    FRL_TRY(find_overridable(json_object_get(loading->settings->tree, "input"), path, &names,
                             &options));
    if (limit == 0)
        return frl_model_load(loading->device, path, &options, out);
    FRL_TRY(device_open_part(loading->device, limit, &part));
    const frl_status status = frl_model_load(part, path, &options, out);

    frl_device_release(part);
    return status;
}

frl_status version_load(const struct loading *loading, const char *path, struct version **out)
{
    FRL_AUTO(version) *version = NULL;

    FRL_TRY(MEMORY_NEW(version, 1));
    object_init(&version->object, version_destroy);
    version->settings = object_retain(loading->settings);
    FRL_TRY(load_model(loading, path, &version->model));
    FRL_TRY(describe(version));
    FRL_TRY(version_bind(version), "%s does not fit %s", path,
            version->settings->path ? version->settings->path : "the server");
    *out = FRL_MOVE(version);
    return FRL_OK;
}

frl_status version_begin_sequence(const struct version *version, frl_predictor *out)
{
    frl_predictor predictor = {0};
    frl_status status = frl_predictor_create(version->model, &predictor);

    for (size_t i = 0; status == FRL_OK && i < version->ties.count; i++) {
        const struct state_tie *tie = &version->ties.items[i];

        status = frl_predictor_tie(predictor, tie->output, tie->input, tie->initial);
    }
    if (status == FRL_OK)
        *out = predictor;
    else
        frl_predictor_release(predictor);
    return status;
}

frl_status version_check_state(const struct version *version, frl_predictor predictor)
{
    for (size_t i = 0; i < version->ties.count; i++) {
        const frl_value_info *port = &version->own.inputs.items[version->ties.items[i].input].info;
        SCOPED_TENSOR state = {0};
        struct array array;

        FRL_CHECK(strcmp(version->platform, "paddle") == 0 ||
                      frl_predictor_get_state(predictor, version->ties.items[i].input, &state) !=
                          FRL_OK ||
                      array_of_tensor(state, &array) != FRL_OK ||
                      shape_check_fits(port, &array) == FRL_OK,
                  FRL_BAD_MODEL, "the state that it gives does not fit its input \"%s\": %s",
                  port->name, frl_last_error());
    }
    return FRL_OK;
}

static frl_status make_control(const struct control *control, const struct sequence_mark *mark,
                               bool has_batch, struct region *region, frl_tensor *out)
{
    static const int64_t ones[MOST_AXES] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    const frl_value_info *port = &control->port->info;
    const size_t rank = port->rank >= 0 ? (size_t)port->rank : 1U + has_batch;
    SCOPED_TENSOR wide = {0};
    frl_string *text = NULL;
    char *end = NULL;

    if (control->kind == CONTROL_ID && port->dtype == FRL_STRING) {
        FRL_TRY(REGION_NEW(region, text, 1));
        *text = (frl_string){mark->id, strlen(mark->id)};
        return frl_tensor_wrap(FRL_STRING, ones, rank, text, out);
    }
    errno = 0;
    uint64_t id = strtoull(mark->id, &end, 10);
    double value = control->values[control->kind == CONTROL_START ? mark->starts
                                   : control->kind == CONTROL_END ? mark->ends
                                                                  : true];

    FRL_CHECK(control->kind != CONTROL_ID || (!*end && errno == 0), FRL_INVALID_ARGUMENT,
              "this model's \"sequence_id\" must be a number");
    FRL_TRY(control->kind == CONTROL_ID ? frl_tensor_wrap(FRL_UINT64, ones, rank, &id, &wide)
                                        : frl_tensor_wrap(FRL_FLOAT64, ones, rank, &value, &wide));
    return frl_tensor_convert(wide, port->dtype, out);
}

/* As the model takes them. Those that are made here are also put in `made`. */
static frl_status arrange_inputs(const struct version *version, struct job *job, frl_tensor *made,
                                 frl_tensor *out)
{
    const struct ports *ports = &version->signature.inputs;
    struct array array;

    for (size_t i = 0; i < ports->count; i++) {
        const struct port *port = &ports->items[i];

        out[port->index] = job->inputs[i];
        if (port->reshape)
            FRL_TRY(array_of_tensor(job->inputs[i], &array));
        if (!port->reshape || array.dtype == FRL_UNDEFINED)
            continue;
        FRL_TRY(shape_translate(&port->info, port->reshape, &array), "input \"%s\"",
                port->info.name);
        FRL_TRY(array_to_tensor(&array, &made[port->index]));
        out[port->index] = made[port->index];
    }
    for (size_t i = 0; i < version->controls.count; i++) {
        const struct control *control = &version->controls.items[i];

        FRL_TRY(make_control(control, job->mark, version->signature.most_rows > 0, &job->region,
                             &made[control->port->index]));
        out[control->port->index] = made[control->port->index];
    }
    return FRL_OK;
}

static const struct port *wanted_port(const struct version *version, const struct job *job,
                                      size_t place)
{
    return &version->signature.outputs.items[job->wanted ? job->wanted[place].index : place];
}

static const struct state_tie *tie_of(const struct version *version, const struct port *output)
{
    for (size_t i = 0; i < version->ties.count; i++) {
        if (version->ties.items[i].output == output->index)
            return &version->ties.items[i];
    }
    return NULL;
}

/* `results` holds those that are not state, and has room after them for those that are. */
static frl_status arrange_outputs(const struct version *version, struct job *job,
                                  frl_tensor *results, size_t result_count)
{
    frl_tensor *states = results + result_count;

    for (size_t i = 0; i < job->output_count; i++) {
        const struct port *port = wanted_port(version, job, i);
        const struct state_tie *tie = tie_of(version, port);
        struct array *array = &job->outputs[i];

        if (tie)
            FRL_TRY(frl_predictor_get_state(job->predictor, tie->input, states));
        const frl_status status = array_of_tensor(tie ? *states++ : *results++, array);

        /* One that the protocol cannot carry harms only a request that wants it. */
        if (job->wanted)
            FRL_TRY(status, "output \"%s\"", port->info.name);
        FRL_CHECK(!port->reshape || !array->dtype ||
                      shape_translate(port->reshape, &port->info, array) == FRL_OK,
                  FRL_BAD_MODEL, "output \"%s\": %s", port->info.name, frl_last_error());
    }
    return FRL_OK;
}

static void remember_shapes(struct version *version, const frl_tensor *inputs)
{
    struct array shape;

    for (size_t i = 0; i < version->signature.inputs.count; i++) {
        if (array_of_tensor(inputs[i], &shape) != FRL_OK)
            continue;
        LOCK_SCOPE(version);

        version->last_inputs[i] = shape;
    }
}

frl_status version_run(struct version *version, struct job *job)
{
    const size_t input_count = version->own.inputs.count - version->ties.count;
    frl_run_options options = job->options;
    frl_predictor predictor = job->predictor;
    frl_tensor *inputs = NULL;
    size_t *indices = NULL, result_count = 0;

    FRL_TRY(REGION_NEW(&job->region, job->tensors, input_count + job->output_count));
    job->tensor_count = input_count + job->output_count;
    FRL_TRY(REGION_NEW(&job->region, inputs, input_count));
    FRL_TRY(REGION_NEW(&job->region, indices, job->output_count));
    FRL_TRY(REGION_NEW(&job->region, job->outputs, job->output_count));
    FRL_TRY(arrange_inputs(version, job, job->tensors, inputs));
    for (size_t i = 0; i < job->output_count; i++) {
        if (!tie_of(version, wanted_port(version, job, i)))
            indices[result_count++] = wanted_port(version, job, i)->index;
    }
    options.size = sizeof options;
    options.output_indices = indices;
    if (!job->predictor.id)
        FRL_TRY(predictor_pool_take(&version->predictors, version->model, &predictor));
    const int64_t start = clock_now();
    frl_status status = frl_predictor_run_with(predictor, inputs, input_count,
                                               job->tensors + input_count, result_count, &options);

    if (!job->predictor.id)
        predictor_pool_give(&version->predictors, predictor);
    if (status == FRL_INVALID_ARGUMENT && job->predictor.id)
        FRL_TRY(version_check_state(version, predictor));
    FRL_TRY(status);
    job->has_run = true;
    atomic_store_explicit(&version->last_run_nanoseconds, clock_now() - start,
                          memory_order_relaxed);
    remember_shapes(version, job->inputs);
    status = arrange_outputs(version, job, job->tensors + input_count, result_count);
    if (status != FRL_BAD_MODEL && !version->has_passed)
        version->has_passed = true;
    return status;
}

void job_free(struct job *job)
{
    for (size_t i = 0; i < job->tensor_count; i++) {
        if (job->tensors[i].id)
            frl_tensor_release(job->tensors[i]);
    }
    region_free(&job->region);
}

/* A run says FRL_INVALID_ARGUMENT of an index out of range and of a broken graph alike. The blame
 * is the model's if it has passed no run at all, on inputs of the shapes that it declares. */
bool version_is_at_fault(const struct version *version, frl_status status, const frl_tensor *inputs)
{
    const struct ports *ports = &version->signature.inputs;
    struct saved_error error;
    struct array array;
    bool fits = true;

    if (status == FRL_UNSUPPORTED || status == FRL_BAD_MODEL)
        return inputs || !version->has_passed;
    if (status != FRL_INVALID_ARGUMENT || version->has_passed || !inputs)
        return false;
    error_save(&error);
    for (size_t i = 0; fits && i < ports->count; i++)
        fits = array_of_tensor(inputs[i], &array) == FRL_OK &&
               (!array.dtype || shape_check_fits(&ports->items[i].info, &array) == FRL_OK);
    error_restore(&error, status);
    return fits;
}
