/* Loading, warming and running a version. */
#include "serve/version.h"

#include <string.h>

#define ADVICE ", so requests would fail. Give it a new name or a new version folder"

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
    version->signature =
        (struct signature){ports, ports + info.input_count, info.input_count, info.output_count};
    version->platform = strcmp(info.format, "onnx") == 0 ? "onnx_onnxv1" : info.format;
    version->takes_batches = info.input_count > 0;
    for (size_t i = 0; i < info.input_count + info.output_count; i++) {
        ports[i].size = sizeof *ports;
        FRL_TRY(i < info.input_count
                    ? frl_model_get_input(version->model, i, &ports[i])
                    : frl_model_get_output(version->model, i - info.input_count, &ports[i]));
        if (ports[i].rank == 0 || (ports[i].rank > 0 && ports[i].shape[0] >= 0))
            version->takes_batches = false;
    }
    return FRL_OK;
}

static const frl_value_info *find(const frl_value_info *ports, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        if (strcmp(ports[i].name, name) == 0)
            return &ports[i];
    }
    return NULL;
}

/* The shape of the last request that was served; or the declared one, with 1 for what varies. */
static struct array likely_shape(const frl_value_info *port, struct version *previous)
{
    const frl_value_info *old =
        previous ? find(previous->signature.inputs, previous->signature.input_count, port->name)
                 : NULL;
    struct array shape = {0};

    if (old) {
        LOCK_SCOPE(previous);
        shape = previous->last_inputs[old - previous->signature.inputs];
    }
    for (int64_t axis = 0; axis < port->rank; axis++) {
        if (port->shape[axis] >= 0 || (size_t)axis >= shape.rank)
            shape.shape[axis] = port->shape[axis] >= 0 ? port->shape[axis] : 1;
    }
    shape.rank = port->rank >= 0 ? (size_t)port->rank : shape.rank;
    return shape;
}

static frl_status run_on_zeros(struct version *version, struct version *previous, double timeout)
{
    const struct signature *signature = &version->signature;
    const size_t count = signature->input_count + signature->output_count;
    const frl_run_options options = {sizeof options, .timeout_seconds = timeout};
    FRL_BUFFER(frl_tensor) *tensors = NULL;
    frl_status status = FRL_OK;

    FRL_TRY(MEMORY_NEW(tensors, count));
    for (size_t i = 0; status == FRL_OK && i < signature->input_count; i++) {
        const frl_value_info *port = &signature->inputs[i];
        const struct array shape = likely_shape(port, previous);

        status =
            frl_tensor_create((frl_device){0}, port->dtype, shape.shape, shape.rank, &tensors[i]);
    }
    if (status == FRL_OK)
        status = version_run(version, tensors, tensors + signature->input_count,
                             signature->output_count, &options);
    for (size_t i = 0; i < count; i++)
        frl_tensor_release(tensors[i]);
    return status;
}

/* Zeros may be no valid input, so only a failure of the machine's counts. */
static frl_status warm(struct version *version, struct version *previous, double timeout)
{
    const frl_status status = run_on_zeros(version, previous, timeout);

    version->runs_on_zeros = status == FRL_OK;
    return status == FRL_OUT_OF_MEMORY || status == FRL_DEVICE_UNAVAILABLE ? status : FRL_OK;
}

frl_status version_load(const struct serve_options *options, const char *path,
                        struct version *previous, struct version **out)
{
    const frl_model_options model_options = {sizeof model_options, .precision = options->precision};
    FRL_AUTO(version) *version = NULL;

    FRL_TRY(MEMORY_NEW(version, 1));
    object_init(&version->object, version_destroy);
    FRL_TRY(REGION_NEW(&version->region, version->idle, 2 * options->workers + 1));
    FRL_TRY(frl_model_load(options->device, path, &model_options, &version->model));
    FRL_TRY(describe(version));
    FRL_TRY(warm(version, previous, options->timeout), "%s: its first run", path);
    *out = FRL_MOVE(version);
    return FRL_OK;
}

static frl_status check_kept(const frl_value_info *needed, size_t needed_count,
                             const frl_value_info *present, size_t present_count, bool all)
{
    for (const frl_value_info *port = needed; port < needed + needed_count; port++) {
        const frl_value_info *other = find(present, present_count, port->name);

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

frl_status version_check_fits(struct version *previous, struct version *next, double timeout)
{
    const struct signature *old = &previous->signature, *new = &next->signature;
    /* Paddle's declared sizes bind no request. */
    const bool has_binding_shapes = strcmp(next->platform, "paddle") != 0;

    FRL_TRY(check_kept(old->inputs, old->input_count, new->inputs, new->input_count, true));
    FRL_TRY(check_kept(new->inputs, new->input_count, old->inputs, old->input_count, false));
    FRL_TRY(check_kept(old->outputs, old->output_count, new->outputs, new->output_count, true));
    for (const frl_value_info *port = old->inputs;
         has_binding_shapes && port < old->inputs + old->input_count; port++)
        FRL_CHECK(takes_all_shapes_of(find(new->inputs, new->input_count, port->name), port),
                  FRL_INVALID_ARGUMENT,
                  "its input \"%s\" takes fewer shapes than the serving version's" ADVICE,
                  port->name);
    if (!next->runs_on_zeros && run_on_zeros(previous, previous, timeout) == FRL_OK)
        FRL_TRY(run_on_zeros(next, previous, timeout),
                "it fails on zeros, which the serving version takes");
    return FRL_OK;
}

static void remember_shapes(struct version *version, const frl_tensor *inputs)
{
    struct array shape;

    for (size_t i = 0; i < version->signature.input_count; i++) {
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
        predictor, inputs, version->signature.input_count, outputs, output_count, options);

    if (status == FRL_OK)
        remember_shapes(version, inputs);
    LOCK_SCOPE(version);

    version->idle[version->idle_count++] = predictor;
    return status;
}
