/* What a session tells of its inputs and outputs. */
#include <stdlib.h>
#include <string.h>

#include "compat/onnxruntime/session/session.h"

typedef frl_status describer(frl_model model, size_t index, frl_value_info *out);

static frl_status append(struct session *session, struct ports *ports, describer *describe,
                         size_t count)
{
    for (size_t i = 0; i < count; i++) {
        frl_value_info *port = &ports->items[ports->count++];

        port->size = sizeof *port;
        FRL_TRY(describe(session->runner->model, i, port));
        FRL_TRY(map_put(&session->region, &ports->by_name, port->name, strlen(port->name), port));
    }
    return FRL_OK;
}

frl_status ort_survey_ports(struct session *session)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    FRL_TRY(frl_model_get_info(session->runner->model, &info));
    session->plain_count = info.input_count;
    FRL_TRY(
        REGION_NEW(&session->region, session->inputs.items, info.input_count + info.default_count));
    FRL_TRY(REGION_NEW(&session->region, session->outputs.items, info.output_count));
    FRL_TRY(append(session, &session->inputs, frl_model_get_input, info.input_count));
    FRL_TRY(append(session, &session->inputs, frl_model_get_default, info.default_count));
    return append(session, &session->outputs, frl_model_get_output, info.output_count);
}

/* The core is asked only for its message, which lists the names that there are. */
static frl_status look_up(const struct session *session, bool is_input, const char *name,
                          size_t *out)
{
    const struct ports *ports = is_input ? &session->inputs : &session->outputs;

    FRL_CHECK(name, FRL_INVALID_ARGUMENT, "the name of an %s is NULL",
              is_input ? "input" : "output");
    const frl_value_info *port = map_get(&ports->by_name, name, strlen(name));

    if (!port)
        return (is_input ? frl_model_find_input : frl_model_find_output)(session->runner->model,
                                                                         name, out);
    *out = (size_t)(port - ports->items);
    return FRL_OK;
}

frl_status ort_find_input(const struct session *session, const char *name, size_t *out)
{
    return look_up(session, true, name, out);
}

frl_status ort_find_output(const struct session *session, const char *name, size_t *out)
{
    return look_up(session, false, name, out);
}

/* Those of one role, as the program counts them. */
struct listing {
    const char *role;
    const frl_value_info *items;
    size_t count;
};

static struct listing inputs_of(const struct session *session)
{
    return (struct listing){"input", session->inputs.items, session->plain_count};
}

static struct listing defaults_of(const struct session *session)
{
    return (struct listing){"overridable initializer", session->inputs.items + session->plain_count,
                            session->inputs.count - session->plain_count};
}

static struct listing outputs_of(const struct session *session)
{
    return (struct listing){"output", session->outputs.items, session->outputs.count};
}

static frl_status check_index(struct listing listing, size_t index)
{
    FRL_CHECK(index < listing.count, FRL_INVALID_ARGUMENT, "there is no %s %zu: the model has %zu",
              listing.role, index, listing.count);
    return FRL_OK;
}

/* With the sizes that the options give to named dimensions. */
static frl_status describe(const struct session *session, frl_value_info port, OrtTypeInfo **out)
{
    int64_t dims[MOST_AXES];
    const char *names[MOST_AXES];

    for (int64_t axis = 0; axis < min64(port.rank, MOST_AXES); axis++) {
        const char *size = ort_settings_get(session->options, DIMENSIONS, port.dim_names[axis]);
        const bool is_set = size && port.shape[axis] < 0;

        dims[axis] = is_set ? strtoll(size, NULL, 10) : port.shape[axis];
        names[axis] = is_set ? "" : port.dim_names[axis];
    }
    port.shape = dims;
    port.dim_names = names;
    return ort_type_publish(&port, out);
}

#define LISTING_CALLS(Role, listing_of)                                                            \
    CALL(SessionGet##Role##Count, const OrtSession *session, size_t *out)                          \
    {                                                                                              \
        ORT_PIN(session, own, session);                                                            \
        ORT_REQUIRE(out);                                                                          \
        *out = listing_of(own).count;                                                              \
        return NULL;                                                                               \
    }                                                                                              \
    CALL(SessionGet##Role##Name, const OrtSession *session, size_t index, OrtAllocator *allocator, \
         char **out)                                                                               \
    {                                                                                              \
        ORT_PIN(session, own, session);                                                            \
        ORT_TRY(check_index(listing_of(own), index));                                              \
        return REPORT(ort_give_text(allocator, listing_of(own).items[index].name, out));           \
    }                                                                                              \
    CALL(SessionGet##Role##TypeInfo, const OrtSession *session, size_t index, OrtTypeInfo **out)   \
    {                                                                                              \
        ORT_PIN(session, own, session);                                                            \
        ORT_TRY(check_index(listing_of(own), index));                                              \
        return REPORT(describe(own, listing_of(own).items[index], out));                           \
    }

LISTING_CALLS(Input, inputs_of)
LISTING_CALLS(Output, outputs_of)
LISTING_CALLS(OverridableInitializer, defaults_of)

/* All of them are given and taken on the host. */
#define PLACE_CALL(name, Place, listing_of, constant)                                  \
    CALL(name, const OrtSession *session, const Ort##Place **out, size_t count)        \
    {                                                                                  \
        ORT_PIN(session, own, session);                                                \
        const struct listing listing = listing_of(own);                                \
        ORT_CHECK(count == listing.count && (out || count == 0),                       \
                  "the model has %zu %s(s), and there is room for %zu", listing.count, \
                  listing.role, out ? count : 0);                                      \
        for (size_t i = 0; i < count; i++)                                             \
            out[i] = CONSTANT(constant);                                               \
        return NULL;                                                                   \
    }

PLACE_CALL(SessionGetMemoryInfoForInputs, MemoryInfo, inputs_of, CONSTANT_ARENA_MEMORY)
PLACE_CALL(SessionGetMemoryInfoForOutputs, MemoryInfo, outputs_of, CONSTANT_ARENA_MEMORY)
PLACE_CALL(SessionGetEpDeviceForInputs, EpDevice, inputs_of, CONSTANT_CPU)
PLACE_CALL(SessionGetEpDeviceForOutputs, EpDevice, outputs_of, CONSTANT_CPU)
