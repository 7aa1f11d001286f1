/* A call to run: checking the caller's tensors, running now or on a stream, handing over results.
 */
#include "api/formula_models.h"
#include "api/predictor.h"
#include "api/stream.h"
#include "api/tensor_handle.h"
#include "base/sized.h"
#include "base/threads/float_state.h"
#include "run/check.h"
#include "run/profiler.h"
#include "run/tensor_list.h"

/* What a run needs of its caller. A queued one has copies of the arrays. */
struct request {
    struct predictor *predictor;
    struct model *model; /* the predictor's own, if it is queued */
    frl_run_options options;
    struct profiler *profiler; /* or NULL */
    uint32_t cancellations_before;
    int64_t deadline;
    /* The inputs, and then the outputs: NULL where a new tensor is wanted, until the run sets it.
     */
    struct tensor **tensors;
    size_t input_count;
    size_t output_count;
    size_t tie_count; /* that the counts allow for */
    /* Of a run that is not queued: the caller's outputs, and the list that `tensors` are. */
    frl_tensor *handles;
    struct tensor_list *list;
};

static size_t model_output(const struct request *request, size_t index)
{
    return request->options.output_indices ? request->options.output_indices[index] : index;
}

static frl_status check_counts(const struct request *request)
{
    const struct description *description = request->model->first_description;
    const size_t inputs = description->inputs.count - request->tie_count,
                 outputs = description->outputs.count - request->tie_count;
    const char *beside = request->tie_count ? " beside its state" : "";

    FRL_CHECK(request->input_count == inputs, FRL_INVALID_ARGUMENT,
              "the model takes %zu input(s)%s, but %zu were given", inputs, beside,
              request->input_count);
    FRL_CHECK(request->output_count == outputs ||
                  (request->options.output_indices && request->output_count < outputs),
              FRL_INVALID_ARGUMENT, "the model gives %zu output(s)%s, but %zu were asked for",
              outputs, beside, request->output_count);
    for (size_t i = 0; i < request->output_count; i++) {
        FRL_CHECK(model_output(request, i) < description->outputs.count, FRL_INVALID_ARGUMENT,
                  "there is no output %zu: the model has %zu", model_output(request, i),
                  description->outputs.count);
    }
    return FRL_OK;
}

static frl_status check_space(const struct device *device, const struct tensor *tensor)
{
    FRL_CHECK(!tensor->space || space_equal(tensor->space, device_space(device)),
              FRL_INVALID_ARGUMENT, "it is on cuda:%d, but the model is on %s",
              tensor->space->ordinal, device->info.name);
    return FRL_OK;
}

/* Checks output `index`, and says whether a segment may write it while the inputs are still read.
 */
static frl_status plan_delivery(const struct request *request, const struct address_range *ranges,
                                size_t index, struct delivery *out)
{
    const struct device *device = request->model->device;
    struct tensor *destination = request->tensors[request->input_count + index];
    bool on_device = destination ? destination->space != NULL
                                 : request->options.outputs_on_device && device->accelerator;

    FRL_CHECK(out->placement == PLACE_NOWHERE, FRL_INVALID_ARGUMENT, "it is asked for twice%s",
              request->tie_count ? ", or is tied to an input" : "");
    out->placement = on_device ? PLACE_ON_DEVICE : PLACE_ON_HOST;
    if (!destination)
        return FRL_OK;
    FRL_TRY(check_space(device, destination));
    FRL_TRY(tensor_check_writable(destination, destination));
    bool direct = destination->plain && destination->kind == FRL_KIND_DENSE;
    for (size_t i = 0; direct && i < request->input_count + index; i++) {
        const struct tensor *other = request->tensors[i];

        if (!ranges_meet(ranges[request->input_count + index], ranges[i]))
            continue;
        direct = !out->overwritten && i < request->input_count && other->plain &&
                 other->view.data == destination->view.data &&
                 other->view.dtype == destination->view.dtype &&
                 shape_equal(&other->view.shape, &destination->view.shape);
        out->overwritten = direct ? other : NULL;
    }
    out->destination = direct ? destination : NULL;
    return FRL_OK;
}

/* Each live output is compared with every other operand, of which a decoder has over a hundred. */
static frl_status plan_deliveries(const struct request *request,
                                  const struct description *description, struct delivery *out)
{
    FRL_BUFFER(struct address_range) *many_ranges = NULL;
    struct address_range few_ranges[SHORT_LIST];
    const size_t count = request->input_count + request->output_count;

    if (count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(many_ranges, count));
    struct address_range *ranges = many_ranges ? many_ranges : few_ranges;

    for (size_t i = 0; i < count; i++) {
        const struct tensor *tensor = request->tensors[i];

        ranges[i] = tensor && tensor_is_dense(tensor) ? tensor_address_range(tensor)
                                                      : (struct address_range){0};
    }
    for (size_t i = 0; i < request->output_count; i++) {
        size_t index = model_output(request, i);

        FRL_TRY(plan_delivery(request, ranges, i, &out[index]), "output \"%s\"",
                description->outputs.items[index].name);
    }
    return FRL_OK;
}

static frl_status detach(const struct device *device, const struct delivery *delivery,
                         struct tensor **result)
{
    struct space *space = delivery->placement == PLACE_ON_DEVICE ? device_space(device) : NULL;

    if (*result == delivery->destination ||
        (tensor_is_fresh(*result) && space_equal((*result)->space, space)))
        return FRL_OK;
    FRL_AUTO(tensor) *shared = FRL_MOVE(*result);
    return tensor_clone(shared, space, result);
}

/* Every result is detached from the inputs first, as writing an output may change an input. */
static frl_status hand_over(const struct request *request, const struct program *program,
                            const struct delivery *deliveries, struct tensor **results)
{
    struct tensor **outputs = request->tensors + request->input_count;

    for (size_t i = 0; i < request->output_count; i++)
        FRL_TRY(detach(program->device, &deliveries[model_output(request, i)],
                       &results[model_output(request, i)]));
    for (size_t i = 0; i < request->output_count; i++) {
        size_t index = model_output(request, i);

        if (!outputs[i]) {
            outputs[i] = FRL_MOVE(results[index]);
        } else if (outputs[i] != results[index]) {
            FRL_TRY(tensor_check_writable(outputs[i], results[index]), "output \"%s\"",
                    program->description->outputs.items[index].name);
            FRL_TRY(tensor_assign(outputs[i], results[index]));
        }
    }
    return FRL_OK;
}

/* Makes all of the new handles, or none. */
static frl_status make_handles(struct tensor_list *list, frl_tensor *outputs, size_t count)
{
    struct tensor **tensors = list->items + list->count - count;
    frl_status status = FRL_OK;

    for (size_t i = 0; i < count; i++) {
        if (outputs[i].id != 0)
            tensor_list_clear(list, list->count - count + i);
        else if (status == FRL_OK)
            status = handle_create(&tensor_kind, tensors[i], &outputs[i].id);
    }
    for (size_t i = 0; i < count && status != FRL_OK; i++) {
        if (tensors[i]) {
            handle_release(&tensor_kind, outputs[i].id);
            outputs[i].id = 0;
        }
    }
    return status;
}

/* All of the model's inputs: the caller's, and the state's. */
static frl_status gather_inputs(const struct request *request, const struct program *program,
                                const struct state *state, struct delivery *deliveries,
                                struct tensor_list *out)
{
    FRL_TRY(tensor_list_reserve(out, program->description->inputs.count));
    for (size_t i = 0; i < request->input_count; i++)
        out->items[state->open_inputs[i]] = object_retain(request->tensors[i]);
    return state_offer(state, program->device, out->items, deliveries);
}

/* `state` may be NULL. It advances last, when nothing can fail any more. */
static frl_status serve(const struct request *request, struct program *program,
                        struct workspace *workspace, struct state *state)
{
    BUDGET_SCOPE(program->device->budget);
    if (state && !workspace->recycler)
        FRL_TRY(recycler_create(&workspace->recycler));
    RECYCLER_SCOPE(workspace->recycler);
    FLOAT_STATE_SCOPE;
    POOL_ALONE_SCOPE(request->options.single_threaded);
    TENSOR_LIST(results);
    TENSOR_LIST(all_inputs);
    FRL_BUFFER(struct delivery) *many_deliveries = NULL;
    struct delivery few_deliveries[SHORT_LIST];
    const struct description *description = program->description;
    struct stop_poll poll = {request->options.should_stop, request->options.should_stop_context};
    struct timing timing = {request->options.profile, request->options.profile_context,
                            request->profiler};
    FRL_BUFFER(struct pool_span) *spans = NULL;
    struct run run = {
        .program = program,
        .workspace = workspace,
        .cancellations = &request->predictor->cancellations,
        .cancellations_before = request->cancellations_before,
        .deadline = request->deadline,
        .timing = timing.profile || timing.profiler ? &timing : NULL,
        .poll = poll.should_stop ? &poll : NULL,
        .host_float_state = &host_float_state_,
    };

    if (timing.profiler)
        FRL_TRY(MEMORY_NEW(spans, 2 * pool_threads(program->device->pool)));
    timing.spans = spans;
    FRL_TRY(tensor_list_reserve(&results, description->outputs.count));
    if (results.count > SHORT_LIST)
        FRL_TRY(MEMORY_NEW(many_deliveries, results.count));
    struct delivery *deliveries = many_deliveries ? many_deliveries : few_deliveries;

    for (size_t i = 0; i < results.count; i++)
        deliveries[i] = (struct delivery){PLACE_NOWHERE};
    if (state)
        FRL_TRY(gather_inputs(request, program, state, deliveries, &all_inputs));
    struct tensor **inputs = state ? all_inputs.items : request->tensors;

    for (size_t i = 0; i < description->inputs.count; i++) {
        FRL_TRY(port_check_input(&description->inputs.items[i], inputs[i]));
        FRL_TRY(check_space(program->device, inputs[i]), "input \"%s\"",
                description->inputs.items[i].name);
    }
    FRL_TRY(plan_deliveries(request, description, deliveries));
    FRL_TRY(run_check(&run));
    FRL_TRY(request->options.check
                ? run_checked(&run, &request->options, inputs, deliveries, results.items)
                : run_partition(&run, program->partition, inputs, 0, deliveries, results.items));
    if (state)
        FRL_TRY(state_check_results(state, program, results.items));
    FRL_TRY(hand_over(request, program, deliveries, results.items));
    if (request->handles)
        FRL_TRY(make_handles(request->list, request->handles, request->output_count));
    if (state)
        state_advance(state, program, results.items);
    return FRL_OK;
}

static frl_status serve_apart(const struct request *request, struct program *program)
{
    struct workspace workspace = {0};
    const frl_status status = serve(request, program, &workspace, NULL);

    workspace_clear(&workspace, program->device);
    return status;
}

static frl_status execute(struct request *request)
{
    __attribute__((cleanup(predictor_vacate))) struct predictor *occupied = NULL;

    FRL_TRY(predictor_occupy(request->predictor, &occupied));
    FRL_CHECK(request->tie_count == occupied->tie_count, FRL_INVALID_ARGUMENT,
              "an output was tied after the run was asked for");
    struct state *state = occupied->state;
    struct program *kept = state ? state->program : NULL;
    struct program *program = kept ? kept : model_unpark(request->model);

    if (state && !request->options.output_indices)
        request->options.output_indices = state->open_outputs;
    if (request->options.version)
        *request->options.version = program->version;
    /* A workspace holds one device's memory. */
    const bool fits = program->device == occupied->model->device;
    frl_status status =
        fits ? serve(request, program, &occupied->workspace, state) : serve_apart(request, program);

    if (!kept)
        model_park(request->model, program);
    return status;
}

struct run_job {
    struct job job;
    struct request request;
    size_t *output_indices;
    struct tensor *tensors[];
};

static frl_status run_job_execute(struct job *job, frl_status pending)
{
    return pending == FRL_OK ? execute(&((struct run_job *)job)->request) : FRL_OK;
}

static void run_job_destroy(struct object *object)
{
    struct run_job *job = (struct run_job *)object;

    for (size_t i = 0; i < job->request.input_count + job->request.output_count; i++)
        object_drop(job->tensors[i]);
    object_drop(job->request.predictor);
    object_drop(job->request.profiler);
    memory_free(job->output_indices);
    memory_free(job);
}

static frl_status enqueue(const struct request *request)
{
    size_t count = request->input_count + request->output_count;
    FRL_AUTO(run_job) *job = memory_zeroed(1, sizeof *job + count * sizeof(struct tensor *));

    if (!job)
        return FRL_OUT_OF_MEMORY;
    job_init(&job->job, run_job_execute, run_job_destroy);
    job->request = *request;
    job->request.tensors = job->tensors;
    object_retain(request->predictor);
    object_retain(request->profiler);
    for (size_t i = 0; i < count; i++) {
        FRL_CHECK(request->tensors[i], FRL_INVALID_ARGUMENT,
                  "output %zu of a queued run must be a live tensor", i - request->input_count);
        job->tensors[i] = object_retain(request->tensors[i]);
    }
    if (request->options.output_indices)
        FRL_TRY(MEMORY_NEW(job->output_indices, request->output_count));
    for (size_t i = 0; job->output_indices && i < request->output_count; i++)
        job->output_indices[i] = model_output(request, i);
    job->request.options.output_indices = job->output_indices;
    return stream_submit(request->options.stream, &FRL_MOVE(job)->job);
}

struct pins {
    size_t count;
    struct tensor *tensors[SHORT_LIST];
};

static void unpin_all(struct pins *pins)
{
    for (size_t i = 0; i < pins->count; i++)
        handle_unpin(pins->tensors[i]);
}

/* A pin takes half the atomic operations of a reference. */
static frl_status hold(frl_tensor handle, struct pins *pins, struct tensor_list *list, size_t index)
{
    if (index >= SHORT_LIST)
        return handle_retain(&tensor_kind, handle.id, &list->items[index]);
    FRL_TRY(handle_pin(&tensor_kind, handle.id, &pins->tensors[pins->count]));
    tensor_list_lend(list, index, pins->tensors[pins->count++]);
    return FRL_OK;
}

/* A NULL `model` is the predictor's own. */
static frl_status take_request(frl_predictor predictor, struct model *model,
                               const frl_tensor *inputs, size_t input_count, frl_tensor *outputs,
                               size_t output_count, const frl_run_options *options)
{
    FRL_PINNED(predictor) *own = NULL;
    FRL_AUTO(profiler) *profiler = NULL;
    __attribute__((cleanup(unpin_all))) struct pins pins;
    pins.count = 0;
    TENSOR_LIST(tensors);
    struct request request = {
        .input_count = input_count, .output_count = output_count, .deadline = NO_DEADLINE};

    FRL_CHECK((inputs || !input_count) && (outputs || !output_count), FRL_INVALID_ARGUMENT,
              "`inputs` or `outputs` is NULL");
    if (options)
        FRL_TRY(sized_read(options, &request.options, sizeof request.options));
    FRL_TRY(check_timeout(request.options.timeout_seconds));
    if (request.options.timeout_seconds != 0)
        request.deadline = deadline_after(request.options.timeout_seconds);
    FRL_TRY(handle_pin(&predictor_kind, predictor.id, &own));
    if (request.options.profiler.id)
        FRL_TRY(handle_retain(&profiler_kind, request.options.profiler.id, &profiler));
    request.profiler = profiler;
    request.predictor = own;
    request.model = model ? model : own->model;
    request.cancellations_before = own->cancellations;
    request.tie_count = own->tie_count;
    FRL_TRY(check_counts(&request));
    FRL_TRY(tensor_list_reserve(&tensors, input_count + output_count));
    request.tensors = tensors.items;
    for (size_t i = 0; i < input_count; i++)
        FRL_TRY(hold(inputs[i], &pins, &tensors, i), "input %zu", i);
    for (size_t i = 0; i < output_count; i++) {
        if (outputs[i].id != 0)
            FRL_TRY(hold(outputs[i], &pins, &tensors, input_count + i), "output %zu", i);
    }
    if (request.options.stream.id != 0)
        return enqueue(&request);
    request.handles = outputs;
    request.list = &tensors;
    return execute(&request);
}

frl_status frl_predictor_run(frl_predictor predictor, const frl_tensor *inputs, size_t input_count,
                             frl_tensor *outputs, size_t output_count)
{
    return take_request(predictor, NULL, inputs, input_count, outputs, output_count, NULL);
}

frl_status frl_predictor_run_with(frl_predictor predictor, const frl_tensor *inputs,
                                  size_t input_count, frl_tensor *outputs, size_t output_count,
                                  const frl_run_options *options)
{
    return take_request(predictor, NULL, inputs, input_count, outputs, output_count, options);
}

frl_status predictor_run_model(frl_predictor predictor, frl_model model, const frl_tensor *inputs,
                               size_t input_count, frl_tensor *outputs, size_t output_count)
{
    FRL_PINNED(model) *own = NULL;

    FRL_TRY(handle_pin(&model_kind, model.id, &own));
    return take_request(predictor, own, inputs, input_count, outputs, output_count, NULL);
}
