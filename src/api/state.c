/* Tying outputs to inputs, and keeping their values between runs. */
#include <ferrule/state.h>

#include "api/hosting.h"
#include "api/predictor.h"
#include "api/tensor_handle.h"
#include "run/tensor_list.h"
#include "tensor/room.h"

void state_free(struct state *state)
{
    if (!state)
        return;
    for (size_t i = 0; i < state->tie_count; i++) {
        object_drop(state->ties[i].initial);
        object_drop(state->ties[i].value);
    }
    object_drop(state->program);
    memory_free(state);
}

static void exchange(struct tensor **a, struct tensor **b)
{
    struct tensor *kept = *a;

    *a = *b;
    *b = kept;
}

static int64_t length_of(const struct tie *tie)
{
    return tie->value->view.shape.dims[tie->axis];
}

static frl_status check_value(const struct tie *tie, const struct tensor *value)
{
    struct shape wanted = tie->axis < 0 ? value->view.shape : tie->initial->view.shape;

    if (tie->axis >= 0)
        wanted.dims[tie->axis] = value->view.shape.dims[tie->axis];
    FRL_CHECK(value->kind == FRL_KIND_DENSE && value->view.dtype == tie->initial->view.dtype &&
                  value->view.shape.rank == tie->initial->view.shape.rank &&
                  shape_equal(&wanted, &value->view.shape),
              FRL_INVALID_ARGUMENT, "%s does not fit the state, which began as %s",
              tensor_format(value).text, tensor_format(tie->initial).text);
    return FRL_OK;
}

/* Exchanges a reference for one to memory that nothing else can change, where the device reads it.
 * On the host a cache gets room. */
static frl_status make_own(const struct tie *tie, const struct device *device,
                           struct tensor **value)
{
    if (*value == tie->value || ((*value)->room_axis && (*value)->owner == tie->value->owner))
        return FRL_OK;
    if (!tensor_is_fresh(*value) || !space_equal((*value)->space, device_space(device))) {
        FRL_AUTO(tensor) *shared = FRL_MOVE(*value);

        FRL_TRY(tensor_clone(shared, device_space(device), value));
    }
    if (tie->axis < 0 || (*value)->space || shape_count(&(*value)->view.shape) == 0)
        return FRL_OK;
    FRL_AUTO(tensor) *whole = FRL_MOVE(*value);

    return tensor_with_length(whole, tie->axis, whole->view.shape.dims[tie->axis], value);
}

frl_status state_offer(const struct state *state, const struct device *device,
                       struct tensor **inputs, struct delivery *deliveries)
{
    for (const struct tie *tie = state->ties; tie < state->ties + state->tie_count; tie++) {
        bool moved = false;

        /* A run would find out that it needs room for a token, but only from a plan. */
        if (tie->value->room_axis)
            FRL_TRY(tensor_reserve(tie->value, length_of(tie) + 1, &moved));
        inputs[tie->input] = object_retain(tie->value);
        deliveries[tie->output] =
            (struct delivery){device->accelerator ? PLACE_ON_DEVICE : PLACE_ON_HOST,
                              .overwritten = tie->value->room_axis ? tie->value : NULL};
    }
    return FRL_OK;
}

frl_status state_check_results(const struct state *state, const struct program *program,
                               struct tensor **results)
{
    for (const struct tie *tie = state->ties; tie < state->ties + state->tie_count; tie++) {
        FRL_TRY(check_value(tie, results[tie->output]), "output \"%s\"",
                program->description->outputs.items[tie->output].name);
        FRL_TRY(make_own(tie, program->device, &results[tie->output]));
    }
    return FRL_OK;
}

void state_advance(struct state *state, struct program *program, struct tensor **results)
{
    LOCK_SCOPE(state);

    if (!state->program)
        state->program = object_retain(program);
    for (size_t i = 0; i < state->tie_count; i++)
        exchange(&state->ties[i].value, &results[state->ties[i].output]);
}

/* What each public call holds. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration */
#define STATE_SCOPE(handle, own)                                             \
    FRL_PINNED(predictor) *pinned_ = NULL;                                   \
    __attribute__((cleanup(predictor_vacate))) struct predictor *own = NULL; \
    FRL_TRY(handle_pin(&predictor_kind, (handle).id, &pinned_));             \
    FRL_TRY(predictor_occupy(pinned_, &(own)));                              \
    BUDGET_SCOPE((own)->model->device->budget)
/* NOLINTEND(bugprone-macro-parentheses) */

static frl_status create_state(const struct description *description, struct state **out)
{
    const size_t inputs = description->inputs.count, outputs = description->outputs.count;
    struct state *state = memory_zeroed(1, sizeof *state + inputs * sizeof(struct tie) +
                                               (inputs + outputs) * sizeof(size_t));

    if (!state)
        return FRL_OUT_OF_MEMORY;
    state->ties = (struct tie *)(state + 1);
    state->open_inputs = (size_t *)(state->ties + inputs);
    state->open_outputs = state->open_inputs + inputs;
    for (size_t i = 0; i < inputs + outputs; i++)
        state->open_inputs[i] = i < inputs ? i : i - inputs;
    *out = state;
    return FRL_OK;
}

static void remove_index(size_t *indices, size_t count, size_t index)
{
    for (size_t i = 0, kept = 0; i < count; i++) {
        if (indices[i] != index)
            indices[kept++] = indices[i];
    }
}

static frl_status check_ports(const struct predictor *predictor, const struct tie *tie,
                              const struct tensor *initial)
{
    const struct description *description = predictor->model->first_description;

    FRL_CHECK(
        tie->input < description->inputs.count && tie->output < description->outputs.count,
        FRL_INVALID_ARGUMENT,
        "output %zu cannot be tied to input %zu: the model has %zu output(s) and %zu input(s)",
        tie->output, tie->input, description->outputs.count, description->inputs.count);
    const struct port *input = &description->inputs.items[tie->input],
                      *output = &description->outputs.items[tie->output];

    for (size_t i = 0; predictor->state && i < predictor->state->tie_count; i++) {
        const struct tie *other = &predictor->state->ties[i];

        FRL_CHECK(other->input != tie->input && other->output != tie->output, FRL_INVALID_ARGUMENT,
                  "\"%s\" is tied already",
                  other->input == tie->input ? input->name : output->name);
    }
    FRL_CHECK(initial->kind == FRL_KIND_DENSE, FRL_INVALID_ARGUMENT,
              "state must be a tensor of numbers, not %s", tensor_format(initial).text);
    FRL_CHECK(!output->dtype || output->dtype == initial->view.dtype, FRL_INVALID_ARGUMENT,
              "output \"%s\" is %s, but the initial value of \"%s\" is %s", output->name,
              frl_dtype_name(output->dtype), input->name, frl_dtype_name(initial->view.dtype));
    return port_check_input(input, initial);
}

frl_status frl_predictor_tie(frl_predictor predictor, size_t output, size_t input,
                             frl_tensor initial)
{
    STATE_SCOPE(predictor, own);
    FRL_AUTO(tensor) *given = NULL;
    FRL_AUTO(tensor) *copy = NULL;
    const struct description *description = own->model->first_description;
    struct tie tie = {input, output, .axis = -1};

    FRL_TRY(handle_retain(&tensor_kind, initial.id, &given));
    FRL_TRY(check_ports(own, &tie, given));
    FRL_TRY(tensor_clone(given, device_space(own->model->device), &copy));
    for (int axis = copy->view.shape.rank; axis-- > 0;)
        tie.axis = copy->view.shape.dims[axis] == 0 ? axis : tie.axis;
    if (!own->state)
        FRL_TRY(create_state(description, &own->state));
    struct state *state = own->state;
    LOCK_SCOPE(state);

    tie.value = object_retain(copy);
    tie.initial = FRL_MOVE(copy);
    remove_index(state->open_inputs, description->inputs.count - state->tie_count, input);
    remove_index(state->open_outputs, description->outputs.count - state->tie_count, output);
    state->ties[state->tie_count++] = tie;
    own->tie_count = state->tie_count;
    return FRL_OK;
}

/* `values` are by tie, and get the old ones. */
static void exchange_all(struct state *state, struct tensor **values, struct program **program)
{
    LOCK_SCOPE(state);

    for (size_t i = 0; i < state->tie_count; i++)
        exchange(&state->ties[i].value, &values[i]);
    if (program)
        *program = FRL_MOVE(state->program);
}

frl_status frl_predictor_reset(frl_predictor predictor)
{
    STATE_SCOPE(predictor, own);
    FRL_AUTO(program) *program = NULL;
    TENSOR_LIST(values);

    if (!own->state)
        return FRL_OK;
    FRL_TRY(tensor_list_reserve(&values, own->tie_count));
    for (size_t i = 0; i < values.count; i++)
        values.items[i] = object_retain(own->state->ties[i].initial);
    exchange_all(own->state, values.items, &program);
    return FRL_OK;
}

frl_status frl_predictor_get_length(frl_predictor predictor, int64_t *out)
{
    STATE_SCOPE(predictor, own);
    int64_t shortest = INT64_MAX;

    FRL_REQUIRE(out);
    for (size_t i = 0; i < own->tie_count; i++) {
        if (own->state->ties[i].axis >= 0)
            shortest = min64(shortest, length_of(&own->state->ties[i]));
    }
    *out = shortest == INT64_MAX ? 0 : shortest;
    return FRL_OK;
}

static frl_status cut_back(const struct tie *tie, int64_t length, struct tensor **out)
{
    FRL_AUTO(tensor) *start = NULL;
    struct view view = tie->value->view;

    FRL_CHECK(tie->axis >= 0, FRL_INVALID_ARGUMENT, "it is not a cache, and cannot be cut back");
    FRL_CHECK(length >= 0 && length <= length_of(tie), FRL_INVALID_ARGUMENT,
              "it has %" PRId64 " entries, and cannot be cut back to %" PRId64, length_of(tie),
              length);
    if (tie->value->room_axis)
        return tensor_with_length(tie->value, tie->axis, length, out);
    view.shape.dims[tie->axis] = length;
    FRL_TRY(tensor_borrow(&view, &tie->value->layout, &tie->value->object, &start));
    start->space = tie->value->space;
    return tensor_clone(start, start->space, out);
}

frl_status frl_predictor_truncate(frl_predictor predictor, int64_t length)
{
    STATE_SCOPE(predictor, own);
    TENSOR_LIST(values);

    FRL_CHECK(own->tie_count > 0, FRL_INVALID_ARGUMENT, "the predictor has no state");
    FRL_TRY(tensor_list_reserve(&values, own->tie_count));
    for (size_t i = 0; i < values.count; i++)
        FRL_TRY(cut_back(&own->state->ties[i], length, &values.items[i]), "state \"%s\"",
                own->model->first_description->inputs.items[own->state->ties[i].input].name);
    exchange_all(own->state, values.items, NULL);
    return FRL_OK;
}

static frl_status find_tie(const struct predictor *predictor, size_t input, struct tie **out)
{
    for (size_t i = 0; i < predictor->tie_count; i++) {
        *out = &predictor->state->ties[i];
        if ((*out)->input == input)
            return FRL_OK;
    }
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "input %zu is not tied to an output", input);
}

frl_status frl_predictor_get_state(frl_predictor predictor, size_t input, frl_tensor *out)
{
    STATE_SCOPE(predictor, own);
    FRL_AUTO(tensor) *copy = NULL;
    struct tie *tie = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(find_tie(own, input, &tie));
    FRL_TRY(tensor_clone(tie->value, NULL, &copy));
    return handle_create(&tensor_kind, copy, &out->id);
}

static void replace_value(struct state *state, struct tie *tie, struct tensor **value)
{
    LOCK_SCOPE(state);

    exchange(&tie->value, value);
}

frl_status frl_predictor_set_state(frl_predictor predictor, size_t input, frl_tensor value)
{
    STATE_SCOPE(predictor, own);
    FRL_AUTO(tensor) *given = NULL;
    FRL_AUTO(tensor) *copy = NULL;
    struct tie *tie = NULL;

    FRL_TRY(find_tie(own, input, &tie));
    const struct port *port = &own->model->first_description->inputs.items[input];

    FRL_TRY(handle_retain(&tensor_kind, value.id, &given));
    FRL_TRY(check_value(tie, given), "input \"%s\"", port->name);
    FRL_TRY(port_check_input(port, given));
    FRL_TRY(tensor_clone(given, device_space(own->model->device), &copy));
    FRL_TRY(make_own(tie, own->model->device, &copy));
    replace_value(own->state, tie, &copy);
    return FRL_OK;
}

static uint64_t held_bytes(const struct tensor *tensor)
{
    if (tensor && tensor->room_axis)
        tensor = (const struct tensor *)tensor->owner;
    uint64_t bytes = tensor ? view_bytes(&tensor->view) : 0;
    const frl_string *strings =
        tensor && tensor->view.dtype == FRL_STRING ? tensor->view.data : NULL;

    for (int64_t i = 0; strings && i < shape_count(&tensor->view.shape); i++)
        bytes += strings[i].length;
    return bytes;
}

frl_status predictor_count_bytes(frl_predictor predictor, bool trims, uint64_t *out)
{
    STATE_SCOPE(predictor, own);

    own->owes_trim = own->owes_trim || trims;
    *out = trims ? 0 : own->workspace.arena_bytes + held_bytes(own->workspace.device_arena);
    for (size_t i = 0; own->state && i < own->state->tie_count; i++)
        *out += held_bytes(own->state->ties[i].value);
    return FRL_OK;
}
