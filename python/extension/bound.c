/* What ferrule.onnxruntime needs beyond a plain run: the caller's memory, a stop and a profile. */
#include "model.h"
#include "tensor.h"

PyObject *bind_destinations(PyObject *into, PyObject *names, frl_tensor *handles)
{
    OWNED bound = PyTuple_New(PyTuple_Size(names));

    for (Py_ssize_t i = 0; bound && i < PyTuple_Size(names); i++) {
        PyObject *given = PyDict_GetItem(into, PyTuple_GetItem(names, i));
        const bool is_live = given && is_tensor(given);

        if (is_live)
            handles[i] = handle_of(given);
        PyTuple_SetItem(bound, i, Py_NewRef(is_live ? given : Py_None));
    }
    return Py_XNewRef(bound);
}

bool watcher_should_stop(void *context)
{
    struct watcher *watcher = context;

    if (watcher->has_raised || was_interrupted(&watcher->state))
        return true;
    if (watcher->stop == Py_None)
        return false;
    PyEval_RestoreThread(watcher->state);
    PyObject *answer = PyObject_CallNoArgs(watcher->stop);
    const int stops = answer ? PyObject_IsTrue(answer) : -1;

    Py_XDECREF(answer);
    watcher->has_raised = stops < 0;
    PyEval_SaveThread();
    return stops != 0;
}

void watcher_note_step(void *context, const frl_profile_step *step)
{
    struct watcher *watcher = context;

    if (watcher->has_raised)
        return;
    PyEval_RestoreThread(watcher->state);
    PyObject *row = Py_BuildValue("(NNssd)", text_of(step->node), text_of(step->op), step->kernel,
                                  step->shape, step->seconds);

    watcher->has_raised = !row || PyList_Append(watcher->steps, row) != 0;
    Py_XDECREF(row);
    PyEval_SaveThread();
}

/* A handle that is never released, for tensors in that device's memory. */
static PyObject *open_memory(PyObject *module, PyObject *arguments)
{
    const char *name = NULL;
    frl_device device = {0};

    if (!PyArg_ParseTuple(arguments, "s", &name) ||
        !open_device(name, &(frl_device_options){sizeof(frl_device_options), 1}, &device))
        return NULL;
    return PyLong_FromUnsignedLongLong(device.id);
}

/* Borrows the memory. The shape is the bytes of 64-bit integers. */
static PyObject *at_address(PyObject *module, PyObject *arguments)
{
    unsigned long long device = 0;
    const char *name = NULL;
    const int64_t *shape = NULL;
    Py_ssize_t length = 0;
    PyObject *address = NULL;
    frl_tensor tensor = {0};

    if (!PyArg_ParseTuple(arguments, "Ksy#O!", &device, &name, &shape, &length, &PyLong_Type,
                          &address))
        return NULL;
    const frl_import_options options = {sizeof options, .device = {device}};
    void *data = PyLong_AsVoidPtr(address);
    const frl_dtype dtype = PyErr_Occurred() ? FRL_UNDEFINED : dtype_named(name);

    if (dtype == FRL_STRING)
        return raise_as(FRL_INVALID_ARGUMENT, "strings cannot be given by their address");
    return !dtype || failed(frl_tensor_import(dtype, shape, (size_t)length / sizeof *shape, data,
                                              &options, &tensor))
               ? NULL
               : tensor_adopt(tensor);
}

static PyObject *address_of(PyObject *module, PyObject *arguments)
{
    PyObject *tensor = NULL;

    return PyArg_ParseTuple(arguments, "O!", tensor_type, &tensor)
               ? PyLong_FromVoidPtr(info_of(tensor).data)
               : NULL;
}

static PyObject *copy(PyObject *module, PyObject *arguments)
{
    PyObject *source = NULL, *destination = NULL;

    if (!PyArg_ParseTuple(arguments, "O!O!", tensor_type, &source, tensor_type, &destination))
        return NULL;
    PyThreadState *state = PyEval_SaveThread();
    frl_status status = frl_tensor_copy(handle_of(source), handle_of(destination));
    PyEval_RestoreThread(state);
    return failed(status) ? NULL : Py_NewRef(Py_None);
}

PyMethodDef binding_functions[] = {
    {"_open_memory", open_memory, METH_VARARGS},
    {"_at_address", at_address, METH_VARARGS},
    {"_address", address_of, METH_VARARGS},
    {"_copy", copy, METH_VARARGS},
    {0},
};
