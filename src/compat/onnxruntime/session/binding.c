/* IO binding: operands that are named once, for many runs. One value may be bound as an input and
 * as an output, as a decoder's cache is. */
#include <string.h>

#include "compat/onnxruntime/session/run.h"

struct binding {
    struct object object;
    struct mutex mutex;
    /* It never runs itself. An output that is not given holds the last run's result. */
    struct run *bound;
};

const struct handle_kind ort_binding_kind = {.name = "OrtIoBinding", .tag = TAG_ORT_BINDING};

static void binding_destroy(struct object *object)
{
    object_drop(((struct binding *)object)->bound);
    memory_free(object);
}

CALL(CreateIoBinding, OrtSession *session, OrtIoBinding **out)
{
    FRL_AUTO(binding) *binding = NULL;

    ORT_PIN(session, own, session);
    ORT_TRY(MEMORY_NEW(binding, 1));
    object_init(&binding->object, binding_destroy);
    ORT_TRY(ort_run_create(own, NULL, own->outputs.count, &binding->bound));
    return REPORT(ort_publish(&ort_binding_kind, binding, out));
}

static void put(struct value **place, struct value *value)
{
    struct value *previous = *place;

    *place = object_retain(value);
    object_drop(previous);
}

CALL(BindInput, OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    size_t index = 0;

    ORT_PIN(binding, own, binding);
    ORT_PIN(value, input, value);
    ORT_TRY(ort_find_input(own->bound->session, name, &index));
    MUTEX_SCOPE(&own->mutex);
    put(&own->bound->inputs[index], input);
    return NULL;
}

/* An output that is bound again keeps its place in the order. */
static frl_status bind_output(struct binding *binding, const char *name, struct value *value)
{
    struct run *bound = binding->bound;
    size_t index = 0, place = 0;

    FRL_TRY(ort_find_output(bound->session, name, &index));
    MUTEX_SCOPE(&binding->mutex);
    while (place < bound->wanted_count && bound->wanted[place].index != index)
        place++;
    put(&bound->outputs[index], value);
    bound->wanted[place] = (struct wanted){index, value != NULL};
    bound->wanted_count += place == bound->wanted_count;
    return FRL_OK;
}

CALL(BindOutput, OrtIoBinding *binding, const char *name, const OrtValue *value)
{
    ORT_PIN(binding, own, binding);
    ORT_PIN(value, output, value);
    return REPORT(bind_output(own, name, output));
}

CALL(BindOutputToDevice, OrtIoBinding *binding, const char *name, const OrtMemoryInfo *memory)
{
    ORT_PIN(binding, own, binding);
    ORT_TRY(ort_host_memory(memory, &memory));
    return REPORT(bind_output(own, name, NULL));
}

static void clear(OrtIoBinding *binding, bool are_inputs)
{
    FRL_PINNED(binding) *own = NULL;

    if (handle_pin(&ort_binding_kind, id_of(binding), &own) != FRL_OK)
        return;
    MUTEX_SCOPE(&own->mutex);
    struct run *bound = own->bound;

    for (size_t i = 0; are_inputs && i < bound->session->inputs.count; i++)
        put(&bound->inputs[i], NULL);
    while (!are_inputs && bound->wanted_count > 0)
        put(&bound->outputs[bound->wanted[--bound->wanted_count].index], NULL);
}

SLOT(void, ClearBoundInputs, OrtIoBinding *binding)
{
    clear(binding, true);
}

SLOT(void, ClearBoundOutputs, OrtIoBinding *binding)
{
    clear(binding, false);
}

static void copy_operands(struct binding *binding, struct run *run)
{
    MUTEX_SCOPE(&binding->mutex);
    const struct run *bound = binding->bound;

    for (size_t i = 0; i < bound->session->inputs.count; i++)
        run->inputs[i] = object_retain(bound->inputs[i]);
    for (size_t i = 0; i < bound->wanted_count; i++) {
        const struct wanted wanted = run->wanted[run->wanted_count++] = bound->wanted[i];

        if (wanted.is_given)
            run->outputs[wanted.index] = object_retain(bound->outputs[wanted.index]);
    }
}

static void keep_results(struct binding *binding, const struct run *run)
{
    MUTEX_SCOPE(&binding->mutex);
    const struct run *bound = binding->bound;

    for (size_t i = 0; i < bound->wanted_count; i++) {
        const size_t index = bound->wanted[i].index;

        if (!bound->wanted[i].is_given)
            put(&bound->outputs[index], run->outputs[index]);
    }
}

CALL(RunWithBinding, OrtSession *session, const OrtRunOptions *options, const OrtIoBinding *binding)
{
    FRL_AUTO(run) *run = NULL;

    ORT_PIN(session, own, session);
    ORT_PIN(binding, own_binding, binding);
    ORT_CHECK(own_binding->bound->session == own, "the binding was made for another session");
    ORT_TRY(ort_run_create(own, options, own->outputs.count, &run));
    copy_operands(own_binding, run);
    ORT_TRY(ort_run_execute(run));
    keep_results(own_binding, run);
    return NULL;
}

static const char *wanted_name(const struct run *bound, size_t place)
{
    return bound->session->outputs.items[bound->wanted[place].index].name;
}

/* The names lie end to end, with no terminators. */
CALL(GetBoundOutputNames, const OrtIoBinding *binding, OrtAllocator *allocator, char **buffer,
     size_t **lengths, size_t *count)
{
    size_t total = 0;

    ORT_PIN(binding, own, binding);
    ORT_CHECK(buffer && lengths && count, "a place for a result is NULL");
    MUTEX_SCOPE(&own->mutex);
    const struct run *bound = own->bound;

    for (size_t i = 0; i < bound->wanted_count; i++)
        total += strlen(wanted_name(bound, i));
    ORT_TRY(ort_allocate(allocator, total, 1, buffer));
    OrtStatus *failure =
        REPORT(ort_allocate(allocator, bound->wanted_count, sizeof **lengths, lengths));

    if (failure) {
        allocator->Free(allocator, FRL_MOVE(*buffer));
        return failure;
    }
    for (size_t i = 0, offset = 0; i < bound->wanted_count; offset += (*lengths)[i++]) {
        (*lengths)[i] = strlen(wanted_name(bound, i));
        memcpy(*buffer + offset, wanted_name(bound, i), (*lengths)[i]);
    }
    *count = bound->wanted_count;
    return NULL;
}

/* An output that no run has made yet is a value with nothing in it. */
static frl_status share(struct value *value, OrtValue **out)
{
    FRL_AUTO(value) *nothing = NULL;
    frl_tensor absent = {0};

    if (value)
        return ort_value_share(value, out);
    FRL_TRY(frl_tensor_create_absent(&absent));
    FRL_TRY(ort_value_adopt(&absent, &nothing));
    return ort_publish(&ort_value_kind, nothing, out);
}

CALL(GetBoundOutputValues, const OrtIoBinding *binding, OrtAllocator *allocator, OrtValue ***out,
     size_t *count)
{
    OrtValue **values = NULL;

    ORT_PIN(binding, own, binding);
    ORT_CHECK(out && count, "a place for a result is NULL");
    MUTEX_SCOPE(&own->mutex);
    const struct run *bound = own->bound;

    ORT_TRY(ort_allocate(allocator, bound->wanted_count, sizeof *values, &values));
    for (size_t i = 0; i < bound->wanted_count; i++) {
        OrtStatus *failure = REPORT(share(bound->outputs[bound->wanted[i].index], &values[i]));

        if (failure) {
            while (i > 0)
                handle_release(&ort_value_kind, id_of(values[--i]));
            allocator->Free(allocator, values);
            return failure;
        }
    }
    *out = values;
    *count = bound->wanted_count;
    return NULL;
}
