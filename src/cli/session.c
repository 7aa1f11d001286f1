/* Opening the device and the model that the arguments name. */
#include <stdlib.h>

#include "cli/session.h"

int session_open_device(const struct arguments *arguments, struct session *session)
{
    const frl_device_options options = {sizeof options, arguments->threads,
                                        (uint64_t)arguments->memory_limit << 20};

    if (arguments->memory_limit >= 1 << 24)
        notice("--memory-limit is in MiB, so %" PRId64 " limits nothing", arguments->memory_limit);
    TRY_FRL(frl_device_open(arguments->device, &options, &session->device));
    return 0;
}

static int make_tensor_slots(struct session *session)
{
    session->inputs =
        calloc(session->info.input_count + session->info.output_count, sizeof(frl_tensor));
    if (!session->inputs)
        return fail("out of memory");
    session->outputs = session->inputs + session->info.input_count;
    return 0;
}

int session_add_predictor(struct session *session, frl_model model)
{
    TRY_FRL(frl_predictor_create(model, &session->predictor));
    return make_tensor_slots(session);
}

frl_model_options model_options_of(const struct arguments *arguments)
{
    return (frl_model_options){.size = sizeof(frl_model_options),
                               .precision = (frl_precision)arguments->precision,
                               .reference = arguments->reference,
                               .inner_values = arguments->values.items,
                               .inner_value_count = arguments->values.count,
                               .operator_libraries = arguments->operator_libraries.items,
                               .operator_library_count = arguments->operator_libraries.count,
                               .checkable = arguments->is_checked};
}

static int load(const struct arguments *arguments, const frl_model_options *options,
                struct session *session)
{
    TRY_FRL(frl_model_load(session->device, arguments->model, options, &session->model));
    session->info.size = sizeof session->info;
    TRY_FRL(frl_model_get_info(session->model, &session->info));
    return 0;
}

int session_open(const struct arguments *arguments, struct session *session)
{
    const frl_model_options options = model_options_of(arguments);

    TRY(session_open_device(arguments, session));
    TRY(load(arguments, &options, session));
    return session_add_predictor(session, session->model);
}

int session_describe(const struct arguments *arguments, bool validates, struct session *session)
{
    frl_model_options options = model_options_of(arguments);

    options.precision = FRL_PRECISION_FP32;
    options.describe_only = true;
    options.validate = validates;
    TRY(load(arguments, &options, session));
    return make_tensor_slots(session);
}

void session_close(struct session *session)
{
    for (size_t i = 0;
         session->inputs && i < session->info.input_count + session->info.output_count; i++)
        frl_tensor_release(session->inputs[i]);
    free(session->inputs);
    frl_predictor_release(session->predictor);
    frl_model_release(session->model);
    frl_device_release(session->device);
}

frl_status session_try(struct session *session, const frl_run_options *options)
{
    for (size_t i = 0; i < session->info.output_count; i++) {
        frl_tensor_release(session->outputs[i]);
        session->outputs[i].id = 0;
    }
    return frl_predictor_run_with(session->predictor, session->inputs, session->info.input_count,
                                  session->outputs, session->info.output_count, options);
}

int session_run(struct session *session, const frl_run_options *options)
{
    TRY_FRL(session_try(session, options));
    return 0;
}

frl_value_info session_input(const struct session *session, size_t index)
{
    frl_value_info info = FRL_SIZED(frl_value_info);

    frl_model_get_input(session->model, index, &info);
    return info;
}

frl_value_info session_output(const struct session *session, size_t index)
{
    frl_value_info info = FRL_SIZED(frl_value_info);

    frl_model_get_output(session->model, index, &info);
    return info;
}
