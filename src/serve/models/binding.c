/* What clients see of a model: its inputs and outputs as the settings list and reshape them, less
 * those that the server feeds in a sequence. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "serve/models/version.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_BAD_MODEL, __VA_ARGS__)

/* For each of the model's own inputs and outputs. */
enum role {
    OPEN,
    TIED,
    CONTROLLED,
    SHOWN
};

struct binding {
    struct version *version;
    enum role *inputs, *outputs;
};

static frl_status check_type(const json_t *entry, const frl_value_info *port)
{
    const char *given = json_string_value(json_object_get(entry, "data_type"));
    const char *own = port->dtype == FRL_STRING ? "STRING" : datatype_name(port->dtype);

    REQUIRE(!given || !own || strcmp(given + strlen("TYPE_"), own) == 0,
            "its data_type is %s, and the model's is TYPE_%s", given, own);
    return FRL_OK;
}

static frl_status claim(const struct ports *ports, enum role *roles, const json_t *name,
                        const char *kind, enum role role, struct port **out)
{
    FRL_TRY(ports_require(ports, json_text(name), kind, out));
    enum role *own = &roles[*out - ports->items];

    /* A state may be shown as an output too. */
    REQUIRE(*own == OPEN || (*own == TIED && role == SHOWN && *kind == 'o'),
            "the %s \"%s\" is named twice", kind, (*out)->info.name);
    *own = role;
    return FRL_OK;
}

/* As in Triton, a size that varies begins as 1 unless an initial state says otherwise. */
static frl_status make_initial(struct version *version, const json_t *state,
                               const frl_value_info *port, frl_tensor *out)
{
    const json_t *initial = json_array_get(json_object_get(state, "initial_state"), 0);
    const json_t *dims = json_object_get(initial ? initial : state, "dims");
    const char *file = json_string_value(json_object_get(initial, "data_file"));
    frl_value_info shape = *port;
    char path[PATH_MAX];
    struct sample sample = {.path = file ? path : NULL, .copies = 1};

    FRL_TRY(check_type(state, port));
    if (dims)
        FRL_TRY(sample_shape(dims, version->settings->most_rows > 0, &version->region, &shape));
    FRL_TRY(sample_fit(&shape, NULL, 1, &sample.array));
    FRL_TRY(shape_check_fits(port, &sample.array));
    if (file)
        FRL_TRY(settings_locate(version->settings->folder, "initial_state/", file, path));
    return sample_make(&sample, &version->region, out);
}

static frl_status bind_state(struct binding *binding, const json_t *state)
{
    struct version *version = binding->version;
    struct port *input = NULL, *output = NULL;

    FRL_TRY(claim(&version->own.inputs, binding->inputs, json_object_get(state, "input_name"),
                  "input", TIED, &input));
    FRL_TRY(claim(&version->own.outputs, binding->outputs, json_object_get(state, "output_name"),
                  "output", TIED, &output));
    FRL_TRY(LIST_PUSH(&version->region, version->ties,
                      (struct state_tie){output->index, input->index}));
    FRL_TRY(make_initial(version, state, &input->info,
                         &version->ties.items[version->ties.count - 1].initial),
            "the state \"%s\"", input->info.name);
    return FRL_OK;
}

static frl_status bind_control(struct binding *binding, const json_t *entry)
{
    static const char *const kinds[] = {[CONTROL_START] = "CONTROL_SEQUENCE_START",
                                        [CONTROL_READY] = "CONTROL_SEQUENCE_READY",
                                        [CONTROL_END] = "CONTROL_SEQUENCE_END",
                                        [CONTROL_ID] = "CONTROL_SEQUENCE_CORRID"};
    static const char *const pairs[] = {"int32_false_true", "fp32_false_true", "bool_false_true"};
    const json_t *given = json_array_get(json_object_get(entry, "control"), 0);
    struct version *version = binding->version;
    struct control control = {.values = {0, 1}};
    struct port *port = NULL;

    FRL_TRY(claim(&version->own.inputs, binding->inputs, json_object_get(entry, "name"), "input",
                  CONTROLLED, &port));
    REQUIRE(given, "the control input \"%s\" has no control", port->info.name);
    control.port = port;
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (json_token_is(json_text(json_object_get(given, "kind")), kinds[i]))
            control.kind = (enum control_kind)i;
    }
    for (size_t i = 0; i < COUNT_OF(pairs) * 2; i++) {
        const json_t *value = json_array_get(json_object_get(given, pairs[i / 2]), i % 2);

        if (value)
            control.values[i % 2] = json_is_true(value) ? 1 : json_number_value(value);
    }
    return LIST_PUSH(&version->region, version->controls, control);
}

static frl_status bind_sequences(struct binding *binding)
{
    const json_t *states = json_object_get(binding->version->settings->sequences, "state");
    const json_t *controls =
        json_object_get(binding->version->settings->sequences, "control_input");
    struct ports *inputs = &binding->version->own.inputs;

    for (size_t i = 0; i < json_array_size(states); i++)
        FRL_TRY(bind_state(binding, json_array_get(states, i)));
    for (size_t i = 0; i < json_array_size(controls); i++)
        FRL_TRY(bind_control(binding, json_array_get(controls, i)));
    /* A run's array has no place for a state. */
    for (size_t i = 0, place = 0; i < inputs->count; i++)
        inputs->items[i].index = binding->inputs[i] == TIED ? SIZE_MAX : place++;
    return FRL_OK;
}

static frl_status check_declared(const frl_value_info *listed, const frl_value_info *own)
{
    struct array like = {.rank = (size_t)max64(own->rank, 0)}, array;

    for (size_t axis = 0; axis < like.rank; axis++)
        like.shape[axis] = max64(own->shape[axis], 1);
    FRL_TRY(sample_fit(listed, &like, 1, &array));
    FRL_TRY(shape_check_fits(own, &array), "its dims, after any batch axis, are not the model's");
    return FRL_OK;
}

static frl_status read_listing(struct version *version, struct port *port, bool is_input)
{
    const json_t *dims = json_object_get(port->listing, "dims");
    const json_t *reshape = json_object_get(port->listing, "reshape");
    const char *labels = json_string_value(json_object_get(port->listing, "label_filename"));
    const int64_t rows = version->settings->most_rows > 0 ? -1 : 0;
    const frl_value_info own = port->info;
    frl_value_info *seen = &port->info;
    char path[PATH_MAX];

    FRL_TRY(check_type(port->listing, &own));
    if (dims || reshape)
        FRL_TRY(sample_shape(dims, rows, &version->region, &port->info));
    /* Triton's dims cannot be empty, so a scalar is listed as [1]. */
    if (reshape || (own.rank == 0 && port->info.rank == 1 && port->info.shape[0] == 1)) {
        FRL_TRY(REGION_NEW(&version->region, seen, 1));
        FRL_TRY(sample_shape(json_object_get(reshape, "shape"), rows, &version->region, seen));
        port->reshape = seen;
    }
    /* Neither an output's declared sizes nor a Paddle model's bind anything. */
    if (is_input && strcmp(version->platform, "paddle") != 0)
        FRL_TRY(check_declared(seen, &own));
    if (!labels || !*labels)
        return FRL_OK;
    FRL_TRY(settings_locate(version->settings->folder, "", labels, path));
    return text_file_read_lines(path, &version->region, &port->labels);
}

/* Those that are listed come first. The model needs all of its inputs, but if any output is listed
 * the rest are hidden. */
static frl_status bind_ports(struct version *version, const struct ports *own, enum role *roles,
                             const char *kind, struct ports *out)
{
    const json_t *listed = json_object_get(version->settings->tree, kind);
    const bool is_input = own == &version->own.inputs;
    struct port *source = NULL;

    FRL_TRY(REGION_NEW(&version->region, out->items, own->count));
    for (size_t i = 0; i < json_array_size(listed); i++) {
        const json_t *entry = json_array_get(listed, i);

        FRL_TRY(claim(own, roles, json_object_get(entry, "name"), kind, SHOWN, &source));
        struct port *port = &out->items[out->count++];

        *port = (struct port){source->info, source->index, entry};
        FRL_TRY(read_listing(version, port, is_input), "%s \"%s\"", kind, port->info.name);
    }
    for (size_t i = 0; i < own->count && (is_input || json_array_size(listed) == 0); i++) {
        if (roles[i] == OPEN)
            out->items[out->count++] = own->items[i];
    }
    return ports_index(out, &version->region);
}

/* `text` is a JSON value, which is also a scalar's data. */
static frl_status read_filler(struct port *port, const char *text, struct region *region)
{
    SCOPED_TENSOR tensor = {0};
    struct array array = {port->info.dtype, .count = 1};
    char *ended = NULL;

    REQUIRE(port_datatype(&port->info), "the protocol cannot carry its type");
    FRL_TRY(REGION_NEW(region, ended, strlen(text) + 2));
    *stpcpy(ended, text) = '}';
    FRL_TRY(tensor_from_json(&array, (frl_string){ended, strlen(ended)}, region, &tensor));
    FRL_TRY(array_of_tensor(tensor, &array));
    return region_string(region, array.data, frl_dtype_size(array.dtype),
                         (const char **)&port->filler);
}

/* As "axis=1 value=0", where both may be left out. */
static frl_status read_padding(struct port *port, const char *text, bool is_input,
                               struct region *region)
{
    const frl_dtype dtype = port->info.dtype;
    char *rest = (char *)text + strspn(text, " ");

    port->length_axis = strncmp(rest, "axis=", strlen("axis=")) == 0
                            ? strtoul(rest + strlen("axis="), &rest, 10)
                            : 1;
    rest += strspn(rest, " ,");
    const bool has_value = is_input && strncmp(rest, "value=", strlen("value=")) == 0;

    REQUIRE(has_value || !*rest, "it takes %s, not \"%s\"",
            is_input ? "\"axis=N value=X\"" : "\"axis=N\"", text);
    REQUIRE(port->length_axis > 0 && port->length_axis < MOST_AXES &&
                (port->info.rank < 0 || (port->length_axis < (size_t)port->info.rank &&
                                         port->info.shape[port->length_axis] < 0)),
            "its axis must be one that varies, after the batch's");
    return !is_input ? FRL_OK
                     : read_filler(port,
                                   has_value             ? rest + strlen("value=")
                                   : dtype == FRL_STRING ? "\"\""
                                   : dtype == FRL_BOOL   ? "false"
                                                         : "0",
                                   region);
}

static frl_status bind_padding(struct version *version)
{
    const char *key = NULL;
    const json_t *value = NULL;
    struct port *port = NULL;

    json_object_foreach (json_object_get(version->settings->tree, "parameters"), key, value) {
        const bool is_input = strncmp(key, "pad:", strlen("pad:")) == 0;

        if (!is_input && strncmp(key, "trim:", strlen("trim:")) != 0)
            continue;
        const char *name = strchr(key, ':') + 1;

        FRL_TRY(ports_require(is_input ? &version->signature.inputs : &version->signature.outputs,
                              (frl_string){name, strlen(name)}, is_input ? "input" : "output",
                              &port),
                "the parameter %s", key);
        FRL_TRY(read_padding(port, settings_parameter(value), is_input, &version->region),
                "the parameter %s", key);
        version->takes_padding = version->takes_padding || is_input;
    }
    return FRL_OK;
}

static bool all_vary_in_rows(const struct ports *ports)
{
    for (size_t i = 0; i < ports->count; i++) {
        const frl_value_info *port = &ports->items[i].info;

        if (port->rank == 0 || (port->rank > 0 && port->shape[0] >= 0))
            return false;
    }
    return ports->count > 0;
}

frl_status version_bind(struct version *version)
{
    const struct settings *settings = version->settings;
    struct signature *signature = &version->signature;
    struct binding binding = {version};
    REGION_SCOPE(roles);

    FRL_TRY(REGION_NEW(&roles, binding.inputs, version->own.inputs.count));
    FRL_TRY(REGION_NEW(&roles, binding.outputs, version->own.outputs.count));
    FRL_TRY(bind_sequences(&binding));
    FRL_TRY(bind_ports(version, &version->own.inputs, binding.inputs, "input", &signature->inputs));
    FRL_TRY(
        bind_ports(version, &version->own.outputs, binding.outputs, "output", &signature->outputs));
    signature->most_rows = settings->sequences ? settings->most_rows > 0 : settings->most_rows;
    version->takes_batches = settings->limits.batch_rows > 1 && !settings->sequences &&
                             all_vary_in_rows(&signature->inputs) &&
                             (settings->most_rows == 0 || all_vary_in_rows(&version->own.inputs) ||
                              strcmp(version->platform, "paddle") == 0) &&
                             all_vary_in_rows(&signature->outputs);
    for (size_t i = 0; i < signature->inputs.count; i++) {
        const frl_dtype dtype = signature->inputs.items[i].info.dtype;

        version->checks_elements |= dtype == FRL_STRING || dtype == FRL_BOOL;
    }
    return bind_padding(version);
}
