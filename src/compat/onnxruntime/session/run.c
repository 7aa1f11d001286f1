/* Running a session. A run holds all that it uses, so the program may release any of it meanwhile.
 */
#include "compat/onnxruntime/session/run.h"

static void run_destroy(struct object *object)
{
    struct run *run = (struct run *)object;

    for (size_t i = 0; i < run->session->inputs.count + run->session->outputs.count; i++)
        object_drop(run->inputs[i]);
    object_drop(run->options);
    object_drop(run->session);
    memory_free(run);
}

frl_status ort_run_create(struct session *session, const OrtRunOptions *options, size_t most_wanted,
                          struct run **out)
{
    const size_t value_count = session->inputs.count + session->outputs.count;

    FRL_CHECK(most_wanted <= UINT32_MAX, FRL_INVALID_ARGUMENT, "%zu outputs are asked for",
              most_wanted);
    struct run *run = *out = memory_zeroed(1, sizeof *run + value_count * sizeof *run->inputs +
                                                  most_wanted * sizeof *run->wanted);

    if (!run)
        return FRL_OUT_OF_MEMORY;
    object_init(&run->object, run_destroy);
    run->session = object_retain(session);
    run->inputs = (struct value **)(run + 1);
    run->outputs = run->inputs + session->inputs.count;
    run->wanted = (struct wanted *)(run->inputs + value_count);
    return options ? handle_retain(&ort_run_options_kind, id_of(options), &run->options) : FRL_OK;
}

static frl_status hold(const OrtValue *value, struct value **place)
{
    FRL_CHECK(!*place, FRL_INVALID_ARGUMENT, "it is given twice");
    return handle_retain(&ort_value_kind, id_of(value), place);
}

frl_status ort_run_take(struct run *run, const struct operands *operands)
{
    size_t index = 0;

    FRL_CHECK(operands->input_count == 0 || (operands->input_names && operands->inputs),
              FRL_INVALID_ARGUMENT, "the inputs or their names are NULL");
    FRL_CHECK(operands->output_count == 0 || (operands->output_names && operands->outputs),
              FRL_INVALID_ARGUMENT, "the outputs or their names are NULL");
    for (size_t i = 0; i < operands->input_count; i++) {
        FRL_TRY(ort_find_input(run->session, operands->input_names[i], &index));
        FRL_TRY(hold(operands->inputs[i], &run->inputs[index]), "input \"%s\"",
                operands->input_names[i]);
    }
    for (size_t i = 0; i < operands->output_count; i++) {
        FRL_TRY(ort_find_output(run->session, operands->output_names[i], &index));
        if (operands->outputs[i])
            FRL_TRY(hold(operands->outputs[i], &run->outputs[index]), "output \"%s\"",
                    operands->output_names[i]);
        run->wanted[run->wanted_count++] = (struct wanted){index, operands->outputs[i] != NULL};
    }
    return FRL_OK;
}

/* What the core is given: the inputs, and behind them the outputs that are wanted. */
struct arguments {
    size_t input_count, output_count;
    frl_tensor *tensors; /* and then, in the same block, the arrays below */
    size_t *output_indices;
    bool *is_own;    /* for each tensor: it is released with the arguments */
    bool *is_wanted; /* for each of the session's outputs */
};

static void arguments_free(struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->input_count + arguments->output_count; i++) {
        if (arguments->is_own[i])
            frl_tensor_release(arguments->tensors[i]);
    }
    memory_free(arguments->tensors);
}

static frl_status arguments_reserve(size_t input_count, size_t output_count, struct arguments *out)
{
    const size_t count = input_count + output_count;

    out->tensors = memory_zeroed(count, sizeof(frl_tensor) + sizeof(size_t) + 2 * sizeof(bool));
    if (!out->tensors)
        return FRL_OUT_OF_MEMORY;
    out->output_indices = (size_t *)(out->tensors + count);
    out->is_own = (bool *)(out->output_indices + count);
    out->is_wanted = out->is_own + count;
    return FRL_OK;
}

/* ONNX Runtime does not check the shape of a scalar, and programs give it [1]. */
static frl_status pass(const struct value *value, const frl_value_info *port,
                       struct arguments *arguments, size_t place)
{
    const frl_tensor_info *info = &value->info;

    if (port->rank == 0 && info->rank > 0 && info->count == 1) {
        arguments->is_own[place] = true;
        return frl_tensor_wrap(info->dtype, NULL, 0, info->data, &arguments->tensors[place]);
    }
    arguments->tensors[place] = value->tensor;
    return FRL_OK;
}

static frl_status pass_inputs(const struct run *run, const struct runner *runner,
                              struct arguments *arguments)
{
    const struct session *session = run->session;

    for (size_t i = 0; i < runner->input_count; i++) {
        const size_t source = runner->sources[i];
        const frl_value_info *port = &session->inputs.items[source];
        const struct value *value = run->inputs[source];

        FRL_CHECK(value || port->optional || source >= session->plain_count, FRL_INVALID_ARGUMENT,
                  "the input \"%s\" is missing", port->name);
        arguments->input_count++;
        if (value)
            FRL_TRY(pass(value, port, arguments, i));
        else
            arguments->tensors[i] = session->absent;
    }
    return FRL_OK;
}

static frl_status pass_outputs(const struct run *run, struct arguments *arguments)
{
    FRL_CHECK(run->wanted_count > 0, FRL_INVALID_ARGUMENT, "at least one output must be asked for");
    for (size_t i = 0; i < run->wanted_count; i++) {
        const size_t index = run->wanted[i].index,
                     place = arguments->input_count + arguments->output_count;

        if (arguments->is_wanted[index])
            continue;
        arguments->is_wanted[index] = true;
        arguments->output_indices[arguments->output_count++] = index;
        if (run->outputs[index])
            FRL_TRY(
                pass(run->outputs[index], &run->session->outputs.items[index], arguments, place));
        else
            arguments->is_own[place] = true;
    }
    return FRL_OK;
}

static bool is_stopped(void *options)
{
    return options && ((struct settings *)options)->numbers[IS_STOPPED];
}

static frl_status predict(const struct run *run, struct runner *runner,
                          const struct arguments *arguments)
{
    const frl_run_options options = {sizeof options, .output_indices = arguments->output_indices,
                                     .should_stop = run->options ? is_stopped : NULL,
                                     .should_stop_context = run->options};
    frl_predictor predictor = {0};
    frl_status status = FRL_CANCELLED;

    if (!is_stopped(run->options)) {
        FRL_TRY(predictor_pool_take(&runner->pool, runner->model, &predictor));
        status = frl_predictor_run_with(predictor, arguments->tensors, arguments->input_count,
                                        arguments->tensors + arguments->input_count,
                                        arguments->output_count, &options);
        predictor_pool_give(&runner->pool, predictor);
    }
    /* Programs know a termination by these words. */
    FRL_CHECK(status != FRL_CANCELLED, status, "Exiting due to terminate flag being set to true.");
    return status;
}

frl_status ort_run_execute(struct run *run)
{
    FRL_AUTO(runner) *runner = NULL;
    __attribute__((cleanup(arguments_free))) struct arguments arguments = {0};

    FRL_TRY(ort_session_runner(run->session, run->inputs, &runner));
    FRL_TRY(arguments_reserve(runner->input_count, run->session->outputs.count, &arguments));
    FRL_TRY(pass_inputs(run, runner, &arguments));
    FRL_TRY(pass_outputs(run, &arguments));
    FRL_TRY(predict(run, runner, &arguments));
    for (size_t i = 0; i < arguments.output_count; i++) {
        const size_t index = arguments.output_indices[i];

        if (!run->outputs[index])
            FRL_TRY(ort_value_adopt(&arguments.tensors[arguments.input_count + i],
                                    &run->outputs[index]),
                    "output \"%s\"", run->session->outputs.items[index].name);
    }
    return FRL_OK;
}

frl_status ort_run_deliver(const struct run *run, OrtValue **outputs)
{
    frl_status status = FRL_OK;
    size_t done = 0;

    for (; done < run->wanted_count && status == FRL_OK; done++) {
        const struct wanted *wanted = &run->wanted[done];
        struct value *value = run->outputs[wanted->index];

        if (!wanted->is_given)
            status = value->object.slot ? ort_value_share(value, &outputs[done])
                                        : ort_publish(&ort_value_kind, value, &outputs[done]);
    }
    for (size_t i = 0; i < done && status != FRL_OK; i++) {
        if (!run->wanted[i].is_given)
            handle_release(&ort_value_kind, id_of(FRL_MOVE(outputs[i])));
    }
    return status;
}

CALL(Run, OrtSession *session, const OrtRunOptions *options, const char *const *input_names,
     const OrtValue *const *inputs, size_t input_count, const char *const *output_names,
     size_t output_count, OrtValue **outputs)
{
    FRL_AUTO(run) *run = NULL;

    ORT_PIN(session, own, session);
    ORT_TRY(ort_run_create(own, options, output_count, &run));
    ORT_TRY(ort_run_take(run, &(struct operands){input_names, inputs, input_count, output_names,
                                                 outputs, output_count}));
    ORT_TRY(ort_run_execute(run));
    return REPORT(ort_run_deliver(run, outputs));
}
