/* One run: from a mapping of Python values to a dict of tensors. */
#include "model.h"
#include "tensor.h"

#include <math.h>
#include <sys/syscall.h>

static PyObject *read_names(frl_model model, size_t count, char *ports)
{
    OWNED names = PyTuple_New((Py_ssize_t)count);

    for (size_t i = 0; names && i < count; i++) {
        frl_value_info value = FRL_SIZED(frl_value_info);
        bool refused =
            failed((ports ? frl_model_get_input : frl_model_get_output)(model, i, &value));
        PyObject *name = refused ? NULL : text_of(value.name);

        if (!name || PyTuple_SetItem(names, (Py_ssize_t)i, name) != 0)
            return NULL;
        if (ports) {
            ports[i * PORT_BYTES + PORT_DTYPE] = (char)value.dtype;
            ports[i * PORT_BYTES + PORT_KIND] = (char)value.kind;
            ports[i * PORT_BYTES + PORT_OPTIONAL] = (char)value.optional;
            ports[i * PORT_BYTES + PORT_KEY_DTYPE] = (char)value.key_dtype;
        }
    }
    return Py_XNewRef(names);
}

bool signature_read(frl_model model, struct signature *out)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    if (failed(frl_model_get_info(model, &info)))
        return false;
    out->ports = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)info.input_count * PORT_BYTES);
    out->inputs =
        out->ports ? read_names(model, info.input_count, PyBytes_AsString(out->ports)) : NULL;
    out->outputs = out->inputs ? read_names(model, info.output_count, NULL) : NULL;
    out->all_outputs = Py_XNewRef(out->outputs);
    return out->outputs != NULL;
}

struct signature signature_copy(const struct signature *signature)
{
    return (struct signature){Py_NewRef(signature->inputs), Py_NewRef(signature->outputs),
                              Py_NewRef(signature->ports), Py_NewRef(signature->all_outputs)};
}

void signature_clear(struct signature *signature)
{
    Py_CLEAR(signature->inputs);
    Py_CLEAR(signature->outputs);
    Py_CLEAR(signature->ports);
    Py_CLEAR(signature->all_outputs);
}

static PyObject *make_sequence(PyObject *value, frl_dtype dtype)
{
    OWNED items = PySequence_List(value);
    size_t count = items ? (size_t)PyList_Size(items) : 0;
    OWNED_BLOCK frl_tensor *handles = PyMem_Calloc(count, sizeof *handles);
    frl_tensor sequence = {0};

    if (!items || !handles)
        return items ? PyErr_NoMemory() : NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *item = as_tensor(PyList_GetItem(items, (Py_ssize_t)i), dtype);

        if (!item || PyList_SetItem(items, (Py_ssize_t)i, item) != 0)
            return NULL;
        handles[i] = handle_of(item);
    }
    return failed(frl_tensor_create_sequence(dtype, handles, count, &sequence))
               ? NULL
               : tensor_adopt(sequence);
}

/* A sequence, a map or an absent value is in a Tensor only here, where no user sees it. */
static PyObject *input_of(PyObject *value, const char *port)
{
    frl_tensor absent = {0};

    if (!value || value == Py_None)
        return failed(frl_tensor_create_absent(&absent)) ? NULL : tensor_adopt(absent);
    if (port[PORT_KEY_DTYPE])
        return maps_from_python(value, (frl_tensor_kind)port[PORT_KIND],
                                (frl_dtype)port[PORT_KEY_DTYPE], (frl_dtype)port[PORT_DTYPE]);
    return (port[PORT_KIND] == FRL_KIND_SEQUENCE ? make_sequence
                                                 : as_tensor)(value, (frl_dtype)port[PORT_DTYPE]);
}

static PyObject *refuse_name(const char *role, PyObject *name, PyObject *names)
{
    return raise_as(FRL_INVALID_ARGUMENT, "the model has no %s %R. It has %R", role, name, names);
}

static bool has_only_known_names(PyObject *feeds, PyObject *names)
{
    OWNED keys = PyDict_Keys(feeds);

    for (Py_ssize_t i = 0; keys && i < PyList_Size(keys) && !PyErr_Occurred(); i++) {
        if (PySequence_Contains(names, PyList_GetItem(keys, i)) == 0)
            refuse_name("input", PyList_GetItem(keys, i), names);
    }
    return !PyErr_Occurred();
}

/* Returns the tuple that keeps the handles alive. */
static PyObject *gather_inputs(const struct signature *signature, PyObject *given,
                               frl_tensor *handles)
{
    Py_ssize_t count = PyTuple_Size(signature->inputs), found = 0;
    OWNED feeds = PyDict_Check(given) ? Py_NewRef(given)
                                      : call_helper("as_feeds", "(OO)", given, signature->inputs);
    OWNED tensors = feeds ? PyTuple_New(count) : NULL;

    for (Py_ssize_t i = 0; tensors && i < count; i++) {
        const char *port = PyBytes_AsString(signature->ports) + i * PORT_BYTES;
        PyObject *name = PyTuple_GetItem(signature->inputs, i);
        OWNED value = Py_XNewRef(PyDict_GetItem(feeds, name));

        if (!value && !port[PORT_OPTIONAL])
            return has_only_known_names(feeds, signature->inputs)
                       ? raise_as(FRL_INVALID_ARGUMENT, "the input %R is missing", name)
                       : NULL;
        PyObject *tensor = input_of(value, port);
        if (!tensor || PyTuple_SetItem(tensors, i, tensor) != 0)
            return NULL;
        handles[i] = handle_of(tensor);
        found += value != NULL;
    }
    if (tensors && found != PyDict_Size(feeds) && !has_only_known_names(feeds, signature->inputs))
        return NULL;
    return Py_XNewRef(tensors);
}

/* Takes over the handle. */
static PyObject *output_of(frl_tensor handle)
{
    OWNED tensor = tensor_adopt(handle);
    frl_tensor_info info = tensor ? info_of(tensor) : (frl_tensor_info){0};

    if (info.key_dtype)
        return maps_to_python(handle, &info);
    if (info.kind != FRL_KIND_SEQUENCE)
        return Py_XNewRef(info.kind == FRL_KIND_ABSENT ? Py_None : tensor);
    OWNED items = PyList_New((Py_ssize_t)info.count);
    for (size_t i = 0; items && i < info.count; i++) {
        frl_tensor own = {0};
        PyObject *item = failed(frl_tensor_get_item(handle, i, &own)) ? NULL : tensor_adopt(own);

        if (!item || PyList_SetItem(items, (Py_ssize_t)i, item) != 0)
            return NULL;
    }
    return Py_XNewRef(items);
}

/* Takes over all the handles but those of `bound`, which may be NULL. */
static PyObject *gather_outputs(PyObject *names, const frl_tensor *handles, PyObject *bound)
{
    PyObject *results = PyErr_Occurred() ? NULL : PyDict_New();

    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
        PyObject *given = bound ? PyTuple_GetItem(bound, i) : Py_None;
        OWNED value = given != Py_None ? Py_NewRef(given) : results ? output_of(handles[i]) : NULL;

        if (!results)
            frl_tensor_release(value ? (frl_tensor){0} : handles[i]);
        else if (!value || PyDict_SetItem(results, PyTuple_GetItem(names, i), value) != 0)
            Py_CLEAR(results);
    }
    return results;
}

bool find_name(const char *role, PyObject *name, PyObject *names, size_t *out)
{
    const Py_ssize_t index = PySequence_Index(names, name);

    if (index < 0) {
        PyErr_Clear();
        return refuse_name(role, name, names);
    }
    *out = (size_t)index;
    return true;
}

/* Names mostly come in the model's order, so the place after the last one's is tried first. */
static bool find_outputs(PyObject *names, PyObject *all, size_t *indices)
{
    for (Py_ssize_t i = 0; i < PyTuple_Size(names); i++) {
        PyObject *name = PyTuple_GetItem(names, i);
        const Py_ssize_t next = i ? (Py_ssize_t)indices[i - 1] + 1 : 0;

        if (next < PyTuple_Size(all) && PyUnicode_Check(name) &&
            PyUnicode_Compare(name, PyTuple_GetItem(all, next)) == 0)
            indices[i] = (size_t)next;
        else if (!find_name("output", name, all, &indices[i]))
            return false;
    }
    return true;
}

/* Python runs signal handlers on the main thread alone, so no other takes the GIL to ask. */
bool was_interrupted(void *state)
{
    if (syscall(SYS_gettid) != getpid())
        return false;
    PyEval_RestoreThread(*(PyThreadState **)state);
    bool raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    return raised;
}

_Thread_local PyThreadState *waiting;

bool waiter_was_interrupted(void *unused)
{
    return was_interrupted(&waiting);
}

static bool read_timeout(PyObject *timeout, double *seconds)
{
    *seconds = timeout == Py_None ? 0 : PyFloat_AsDouble(timeout);
    /* To C, 0 means no limit. */
    if (timeout != Py_None && *seconds == 0)
        *seconds = nextafter(0, 1);
    return !PyErr_Occurred();
}

PyObject *run_with(frl_predictor predictor, const struct signature *signature, PyObject *arguments,
                   PyObject *keywords, uint64_t *version)
{
    PyObject *given = NULL, *wanted = Py_None, *timeout = Py_None, *into = NULL;
    struct watcher watcher = {.stop = Py_None, .steps = Py_None, .values = Py_None};
    unsigned long long profiler = 0;
    frl_run_options options = {sizeof options, .version = version, .profile_context = &watcher,
                               .should_stop = watcher_should_stop, .should_stop_context = &watcher};
    int outputs_on_device = false;

    if (!PyArg_ParseTupleAndKeywords(
            arguments, keywords, "O|O$OpO!OOOdK:run",
            KEYWORDS("inputs", "outputs", "timeout", "outputs_on_device", "_into", "_stop",
                     "_steps", "_values", "_tolerance", "_profiler"),
            &given, &wanted, &timeout, &outputs_on_device, &PyDict_Type, &into, &watcher.stop,
            &watcher.steps, &watcher.values, &options.check_tolerance, &profiler) ||
        !read_timeout(timeout, &options.timeout_seconds))
        return NULL;
    OWNED names = wanted == Py_None         ? Py_NewRef(signature->outputs)
                  : PyUnicode_Check(wanted) ? PyTuple_Pack(1, wanted)
                                            : PySequence_Tuple(wanted);
    if (!names)
        return NULL;
    size_t input_count = (size_t)PyTuple_Size(signature->inputs),
           count = (size_t)PyTuple_Size(names);
    OWNED_BLOCK frl_tensor *handles = PyMem_Calloc(input_count + count, sizeof *handles);
    OWNED_BLOCK size_t *indices = PyMem_Calloc(count, sizeof *indices);
    OWNED inputs = handles && indices ? gather_inputs(signature, given, handles) : PyErr_NoMemory();
    OWNED bound = inputs && into ? bind_destinations(into, names, handles + input_count) : NULL;

    if (!inputs || (into && !bound) ||
        (wanted != Py_None && !find_outputs(names, signature->all_outputs, indices)))
        return NULL;
    options.output_indices = wanted == Py_None ? NULL : indices;
    options.outputs_on_device = outputs_on_device;
    options.profile = watcher.steps == Py_None ? NULL : watcher_note_step;
    options.check = watcher.values == Py_None ? NULL : watcher_note_value;
    options.check_context = &watcher;
    options.profiler.id = profiler;
    watcher.state = PyEval_SaveThread();
    frl_status status = frl_predictor_run_with(predictor, handles, input_count,
                                               handles + input_count, count, &options);
    PyEval_RestoreThread(watcher.state);
    return failed(status) ? NULL : gather_outputs(names, handles + input_count, bound);
}
