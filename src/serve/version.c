/* Loading, warming and running a version. */
#include "serve/version.h"

#include <math.h>
#include <string.h>

#define ADVICE ", so requests would fail. Give it a new name or a new version folder"

enum {
    /* All other updates wait for a run on zeros, which may have no end. */
    TRIAL_SECONDS = 2,
    /* To replace a version, one has that and so many times the other's time. */
    TRIAL_SLOWDOWN = 10
};

static void version_destroy(struct object *object)
{
    struct version *version = (struct version *)object;

    while (version->idle_count > 0)
        frl_predictor_release(version->idle[--version->idle_count]);
    frl_model_release(version->model);
    region_free(&version->region);
    memory_free(version);
}

static frl_status describe(struct version *version)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    frl_value_info *ports = NULL;

    FRL_TRY(frl_model_get_info(version->model, &info));
    FRL_TRY(REGION_NEW(&version->region, ports, info.input_count + info.output_count));
    FRL_TRY(REGION_NEW(&version->region, version->last_inputs, info.input_count));
    version->platform = strcmp(info.format, "onnx") == 0 ? "onnx_onnxv1" : info.format;
    version->takes_batches = info.input_count > 0;
    for (size_t i = 0; i < info.input_count + info.output_count; i++) {
        ports[i].size = sizeof *ports;
        FRL_TRY(i < info.input_count
                    ? frl_model_get_input(version->model, i, &ports[i])
                    : frl_model_get_output(version->model, i - info.input_count, &ports[i]));
        if (ports[i].rank == 0 || (ports[i].rank > 0 && ports[i].shape[0] >= 0))
            version->takes_batches = false;
        if (i < info.input_count && (ports[i].dtype == FRL_STRING || ports[i].dtype == FRL_BOOL))
            version->checks_elements = true;
    }
    FRL_TRY(ports_index(ports, info.input_count, &version->region, &version->signature.inputs));
    return ports_index(ports + info.input_count, info.output_count, &version->region,
                       &version->signature.outputs);
}

static const frl_value_info *namesake(const struct ports *ports, const frl_value_info *port)
{
    return ports_find(ports, port->name, strlen(port->name));
}

/* The shape of the last request that was served; or the declared one, with 1 for what varies. */
static struct array likely_shape(const frl_value_info *port, struct version *previous)
{
    const frl_value_info *old = previous ? namesake(&previous->signature.inputs, port) : NULL;
    struct array shape = {0};

    if (old) {
        LOCK_SCOPE(previous);
        shape = previous->last_inputs[old - previous->signature.inputs.items];
    }
    for (int64_t axis = 0; axis < port->rank; axis++) {
        if (port->shape[axis] >= 0 || (size_t)axis >= shape.rank)
            shape.shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : 1;
    }
    shape.rank = port->rank >= 0 ? (size_t)port->rank : shape.rank;
    return shape;
}

static bool is_set(void *flag)
{
    return *(_Atomic bool *)flag;
}

static frl_status run_on_zeros(const struct loading *loading, struct version *version,
                               double seconds)
{
    const struct signature *signature = &version->signature;
    const size_t count = signature->inputs.count + signature->outputs.count;
    const frl_run_options options = {
        sizeof options, .timeout_seconds = fmin(seconds, loading->options->timeout),
        .should_stop = is_set, .should_stop_context = loading->is_cancelled};
    FRL_BUFFER(frl_tensor) *tensors = NULL;
    frl_status status = FRL_OK;

    FRL_TRY(MEMORY_NEW(tensors, count));
    for (size_t i = 0; status == FRL_OK && i < signature->inputs.count; i++) {
        const frl_value_info *port = &signature->inputs.items[i];
        const struct array shape = likely_shape(port, loading->previous);

        status =
            frl_tensor_create((frl_device){0}, port->dtype, shape.shape, shape.rank, &tensors[i]);
    }
    if (status == FRL_OK)
        status = version_run(version, tensors, tensors + signature->inputs.count,
                             signature->outputs.count, &options);
    for (size_t i = 0; i < count; i++)
        frl_tensor_release(tensors[i]);
    return status;
}

/* Zeros may be no valid input, so only these count against a load. */
static bool is_beside_the_model(frl_status status)
{
    return status == FRL_OUT_OF_MEMORY || status == FRL_DEVICE_UNAVAILABLE ||
           status == FRL_CANCELLED;
}

static frl_status warm(const struct loading *loading, struct version *version)
{
    const struct loading afresh = {loading->options, NULL, loading->is_cancelled};

    version->first_run = run_on_zeros(loading, version, TRIAL_SECONDS);
    /* One large request must not keep an update out. */
    if (version->first_run == FRL_OUT_OF_MEMORY && loading->previous)
        version->first_run = run_on_zeros(&afresh, version, TRIAL_SECONDS);
    FRL_CHECK(!*loading->is_cancelled, FRL_CANCELLED, "it was cancelled");
    return is_beside_the_model(version->first_run) ? version->first_run : FRL_OK;
}

frl_status version_load(const struct loading *loading, const char *path, struct version **out)
{
    const struct serve_options *options = loading->options;
    const frl_model_options model_options = {sizeof model_options, .precision = options->precision};
    FRL_AUTO(version) *version = NULL;

    FRL_TRY(MEMORY_NEW(version, 1));
    object_init(&version->object, version_destroy);
    FRL_TRY(REGION_NEW(&version->region, version->idle, 2 * options->workers + 1));
    FRL_TRY(frl_model_load(options->device, path, &model_options, &version->model));
    FRL_TRY(describe(version));
    FRL_TRY(warm(loading, version), "%s: its first run", path);
    *out = FRL_MOVE(version);
    return FRL_OK;
}

static frl_status check_kept(const struct ports *needed, const struct ports *present, bool all)
{
    for (size_t i = 0; i < needed->count; i++) {
        const frl_value_info *port = &needed->items[i], *other = namesake(present, port);

        FRL_CHECK((other && other->dtype == port->dtype) || (!all && port->optional),
                  FRL_INVALID_ARGUMENT, "it differs from the serving version in \"%s\"" ADVICE,
                  port->name);
    }
    return FRL_OK;
}

static bool takes_all_shapes_of(const frl_value_info *port, const frl_value_info *old)
{
    for (int64_t axis = 0; port->rank == old->rank && axis < port->rank; axis++) {
        if (port->shape[axis] >= 0 && port->shape[axis] != old->shape[axis])
            return false;
    }
    return port->rank < 0 || port->rank == old->rank;
}

/* Two versions that both run out of time are alike. */
static frl_status check_runs_alike(const struct loading *loading, struct version *next)
{
    const int64_t start = clock_now();
    const frl_status old = run_on_zeros(loading, loading->previous, TRIAL_SECONDS);
    const double seconds = (double)(clock_now() - start) * 1e-9;

    if (is_beside_the_model(old))
        return old;
    if (old != FRL_OK && (old != FRL_TIMEOUT || next->first_run == FRL_TIMEOUT))
        return FRL_OK;
    FRL_TRY(run_on_zeros(loading, next, TRIAL_SECONDS + TRIAL_SLOWDOWN * seconds),
            "it fails on zeros, which the serving version takes");
    return FRL_OK;
}

frl_status version_check_fits(const struct loading *loading, struct version *next)
{
    const struct signature *old = &loading->previous->signature, *new = &next->signature;
    /* Paddle's declared sizes bind no request. */
    const bool has_binding_shapes = strcmp(next->platform, "paddle") != 0;

    FRL_TRY(check_kept(&old->inputs, &new->inputs, true));
    FRL_TRY(check_kept(&new->inputs, &old->inputs, false));
    FRL_TRY(check_kept(&old->outputs, &new->outputs, true));
    for (size_t i = 0; has_binding_shapes && i < old->inputs.count; i++) {
        const frl_value_info *port = &old->inputs.items[i];

        FRL_CHECK(takes_all_shapes_of(namesake(&new->inputs, port), port), FRL_INVALID_ARGUMENT,
                  "its input \"%s\" takes fewer shapes than the serving version's" ADVICE,
                  port->name);
    }
    return next->first_run == FRL_OK ? FRL_OK : check_runs_alike(loading, next);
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

frl_status version_run(struct version *version, const frl_tensor *inputs, frl_tensor *outputs,
                       size_t output_count, const frl_run_options *options)
{
    frl_predictor predictor = {0};

    {
        LOCK_SCOPE(version);
        if (version->idle_count > 0)
            predictor = version->idle[--version->idle_count];
    }
    if (!predictor.id)
        FRL_TRY(frl_predictor_create(version->model, &predictor));
    const frl_status status = frl_predictor_run_with(
        predictor, inputs, version->signature.inputs.count, outputs, output_count, options);

    if (status == FRL_OK)
        remember_shapes(version, inputs);
    LOCK_SCOPE(version);

    version->idle[version->idle_count++] = predictor;
    return status;
}
