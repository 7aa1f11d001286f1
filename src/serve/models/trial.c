/* The runs that a version must pass before it takes traffic. Without warm-up samples the inputs are
 * made up, and may be none that the model accepts. So a failure then counts only beside an elder
 * that does better. */
#include <limits.h>
#include <math.h>
#include <string.h>

#include "serve/models/version.h"

#define ADVICE ", so requests would fail. Give it a new name or a new version folder"

enum {
    /* All other updates wait for a run on made-up inputs, which may have no end. */
    TRIAL_SECONDS = 2,
    /* To replace a version, one has that and so many times the other's time. */
    TRIAL_SLOWDOWN = 10,
    WARM_UP_SECONDS = 120,
    /* For sizes that no request has shown, where 1 was too small. */
    LARGER_GUESS = 64
};

struct trial {
    struct version *version;
    struct region region;
    frl_tensor *inputs;
    frl_predictor predictor;
};

static void trial_free(struct trial *trial)
{
    for (size_t i = 0; trial->inputs && i < trial->version->signature.inputs.count; i++)
        frl_tensor_release(trial->inputs[i]);
    frl_predictor_release(trial->predictor);
    region_free(&trial->region);
}

#define SCOPED_TRIAL __attribute__((cleanup(trial_free))) struct trial

static bool is_set(void *flag)
{
    return *(_Atomic bool *)flag;
}

/* One that `starts` begins a sequence anew. */
static frl_status run(const struct loading *loading, struct trial *trial, bool starts,
                      double seconds)
{
    struct version *version = trial->version;

    if (version->ties.count > 0 && starts)
        FRL_TRY(trial->predictor.id ? frl_predictor_reset(trial->predictor)
                                    : version_begin_sequence(version, &trial->predictor));
    SCOPED_JOB job = {.inputs = trial->inputs,
                      .output_count = version->signature.outputs.count,
                      .mark = &(struct sequence_mark){"1", .starts = starts},
                      .predictor = trial->predictor,
                      .options = {.timeout_seconds = fmax(seconds, 1e-9),
                                  .should_stop = is_set,
                                  .should_stop_context = loading->is_cancelled}};
    const frl_status status = version_run(version, &job);

    FRL_CHECK(!*loading->is_cancelled, FRL_CANCELLED, "it was cancelled");
    FRL_TRY(status);
    const frl_status fit = version_check_state(version, trial->predictor);

    version->has_passed = version->has_passed && fit == FRL_OK;
    return fit;
}

static const struct port *namesake(const struct ports *ports, const struct port *port)
{
    return ports_find(ports, port->info.name, strlen(port->info.name));
}

/* That of the last request that the elder served. With none it has no axes. */
static struct array last_shape(struct version *elder, const struct port *port)
{
    const struct port *old = elder ? namesake(&elder->signature.inputs, port) : NULL;

    if (!old)
        return (struct array){0};
    LOCK_SCOPE(elder);

    return elder->last_inputs[old - elder->signature.inputs.items];
}

static frl_status run_on_guess(const struct loading *loading, struct version *version,
                               enum filling_kind kind, double seconds)
{
    const struct signature *signature = &version->signature;
    SCOPED_TRIAL trial = {version};

    FRL_TRY(REGION_NEW(&trial.region, trial.inputs, signature->inputs.count));
    for (size_t i = 0; i < signature->inputs.count; i++) {
        const struct port *port = &signature->inputs.items[i];
        const struct array like = last_shape(loading->elder, port);
        struct sample sample = {.kind = kind};

        if (port->info.optional) {
            FRL_TRY(frl_tensor_create_absent(&trial.inputs[i]));
            continue;
        }
        FRL_TRY(sample_fit(&port->info, &like, kind == ZEROS ? 1 : LARGER_GUESS, &sample.array));
        FRL_TRY(sample_make(&sample, &trial.region, &trial.inputs[i]));
    }
    seconds = fmin(seconds, loading->settings->limits.timeout);
    FRL_TRY(run(loading, &trial, true, seconds));
    return version->ties.count > 0 ? run(loading, &trial, false, seconds) : FRL_OK;
}

static frl_status make_warm_input(struct trial *trial, const struct port *port, const json_t *given,
                                  int64_t rows, frl_tensor *out)
{
    const char *file = json_string_value(json_object_get(given, "input_data_file"));
    frl_value_info shape = port->info;
    char path[PATH_MAX];
    struct sample sample = {.kind =
                                json_is_true(json_object_get(given, "random_data")) ? NOISE : ZEROS,
                            .path = file ? path : NULL,
                            .copies = max64(rows, 1)};

    FRL_CHECK(given || port->info.optional, FRL_BAD_MODEL, "it is missing");
    if (!given)
        return frl_tensor_create_absent(out);
    FRL_TRY(sample_shape(json_object_get(given, "dims"), rows, &trial->region, &shape));
    FRL_TRY(sample_fit(&shape, NULL, 1, &sample.array));
    if (file)
        FRL_TRY(settings_locate(trial->version->settings->folder, "warmup/", file, path));
    return sample_make(&sample, &trial->region, out);
}

static frl_status run_on_sample(const struct loading *loading, struct version *version,
                                const json_t *sample, int64_t deadline)
{
    const struct signature *signature = &version->signature;
    const int64_t rows = signature->most_rows == 0
                             ? 0
                             : clamp64(json_integer_value(json_object_get(sample, "batch_size")), 1,
                                       signature->most_rows);
    SCOPED_TRIAL trial = {version};

    FRL_TRY(REGION_NEW(&trial.region, trial.inputs, signature->inputs.count));
    for (size_t i = 0; i < signature->inputs.count; i++) {
        const struct port *port = &signature->inputs.items[i];
        const json_t *given = json_object_get(json_object_get(sample, "inputs"), port->info.name);

        FRL_TRY(make_warm_input(&trial, port, given, rows, &trial.inputs[i]), "input \"%s\"",
                port->info.name);
    }
    FRL_TRY(run(loading, &trial, true, (double)(deadline - clock_now()) * 1e-9));
    /* Repeats only warm it, and stop when half of the time is gone. */
    for (int64_t left = json_integer_value(json_object_get(sample, "count"));
         left > 1 && deadline_after(WARM_UP_SECONDS / 2.0) < deadline; left--)
        FRL_TRY(run(loading, &trial, true, (double)(deadline - clock_now()) * 1e-9));
    return FRL_OK;
}

/* These say nothing of the inputs. */
static bool is_beside_the_model(frl_status status)
{
    return status == FRL_OUT_OF_MEMORY || status == FRL_DEVICE_UNAVAILABLE ||
           status == FRL_CANCELLED;
}

static bool may_fit_alone(const struct loading *loading)
{
    const struct refusal refusal = memory_take_refusal();

    return refusal.limit == 0 ||
           (refusal.bytes <= refusal.limit &&
            refusal.limit != (uint64_t)loading->settings->limits.memory_mebibytes << 20);
}

frl_status trial_begin(const struct loading *loading, struct version *version)
{
    const json_t *samples = json_object_get(version->settings->tree, "model_warmup");
    const int64_t deadline = deadline_after(WARM_UP_SECONDS);
    struct loading afresh = *loading;

    for (size_t i = 0; i < json_array_size(samples); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(samples, i), "name"));

        FRL_TRY(run_on_sample(loading, version, json_array_get(samples, i), deadline),
                "its warm-up sample \"%s\"", name ? name : "");
    }
    if (json_array_size(samples) > 0)
        return FRL_OK;
    afresh.elder = NULL;
    version->first_run = run_on_guess(loading, version, ZEROS, TRIAL_SECONDS);
    /* One large request must not keep an update out for memory that the elder will give back. */
    if (version->first_run == FRL_OUT_OF_MEMORY && loading->elder && may_fit_alone(loading))
        version->first_run = run_on_guess(&afresh, version, ZEROS, TRIAL_SECONDS);
    FRL_TRY(is_beside_the_model(version->first_run) ? version->first_run : FRL_OK, "its first run");
    return FRL_OK;
}

static frl_status check_kept(const struct ports *needed, const struct ports *present, bool all)
{
    for (size_t i = 0; i < needed->count; i++) {
        const struct port *port = &needed->items[i], *other = namesake(present, port);

        FRL_CHECK((other && other->info.dtype == port->info.dtype) || (!all && port->info.optional),
                  FRL_INVALID_ARGUMENT, "it differs from the serving version in \"%s\"" ADVICE,
                  port->info.name);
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

static frl_status check_inputs(const struct version *elder, const struct version *next)
{
    const struct ports *old = &elder->own.inputs, *new = &next->own.inputs;
    /* Paddle's declared sizes bind no request. */
    const bool has_binding_shapes = strcmp(next->platform, "paddle") != 0;

    FRL_TRY(check_kept(old, new, true));
    FRL_TRY(check_kept(new, old, false));
    for (size_t i = 0; has_binding_shapes && i < old->count; i++) {
        const struct port *port = &old->items[i];

        FRL_CHECK(takes_all_shapes_of(&namesake(new, port)->info, &port->info),
                  FRL_INVALID_ARGUMENT,
                  "its input \"%s\" takes fewer shapes than the serving version's" ADVICE,
                  port->info.name);
    }
    return FRL_OK;
}

frl_status trial_check_ports(const struct version *elder, const struct version *next)
{
    FRL_TRY(check_inputs(elder, next));
    return check_kept(&elder->own.outputs, &next->own.outputs, true);
}

/* With other inputs than the elder's, zeros may suit only one of the two, and it gets both guesses.
 * The elder has twice its last run's time more. Two versions that both run out of time are alike.
 */
frl_status trial_compare(const struct loading *loading, struct version *next)
{
    struct version *elder = loading->elder;
    const bool has_same_inputs = elder && check_inputs(elder, next) == FRL_OK;
    frl_status status = next->first_run;
    bool elder_passes = false;

    for (enum filling_kind kind = ZEROS; elder && kind <= ONES; kind++) {
        const int64_t start = clock_now();
        const frl_status old = run_on_guess(
            loading, elder, kind, TRIAL_SECONDS + 2 * (double)elder->last_run_nanoseconds * 1e-9);
        const double seconds = (double)(clock_now() - start) * 1e-9;

        if (is_beside_the_model(old) && (kind == ZEROS || old != FRL_OUT_OF_MEMORY))
            return old;
        if (old == FRL_TIMEOUT && status == FRL_TIMEOUT)
            return FRL_OK;
        elder_passes |= old == FRL_OK || old == FRL_TIMEOUT;
        status = run_on_guess(loading, next, kind, TRIAL_SECONDS + TRIAL_SLOWDOWN * seconds);
        if (status == FRL_OK || status == FRL_CANCELLED)
            return status;
        FRL_TRY(elder_passes && has_same_inputs ? status : FRL_OK,
                "it fails on %s, which version %s takes", kind == ZEROS ? "zeros" : "ones",
                elder->name);
    }
    if (elder_passes || (elder && elder->has_passed && version_is_at_fault(next, status, NULL)))
        FRL_TRY(status,
                "it fails on zeros and on ones, where version %s runs. If it needs other inputs, "
                "give it model_warmup samples",
                elder->name);
    return FRL_OK;
}
