/* The Predictor's methods on its state. */
#include "model.h"
#include "tensor.h"

static PyObject *without(PyObject *sequence, Py_ssize_t first, Py_ssize_t count)
{
    OWNED before = PySequence_GetSlice(sequence, 0, first);
    OWNED after = before ? PySequence_GetSlice(sequence, first + count, PY_SSIZE_T_MAX) : NULL;

    return after ? PySequence_Concat(before, after) : NULL;
}

/* A value for an input, in the type that the model declares for that. */
static PyObject *value_for(const struct signature *whole, size_t input, PyObject *value)
{
    return as_tensor(value,
                     (frl_dtype)PyBytes_AsString(whole->ports)[input * PORT_BYTES + PORT_DTYPE]);
}

PyObject *predictor_tie(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct predictor_object *own = (struct predictor_object *)self;
    PyObject *output = NULL, *input = NULL, *initial = NULL;
    size_t from = 0, to = 0;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "UUO:tie",
                                     KEYWORDS("output", "input", "initial"), &output, &input,
                                     &initial) ||
        !find_name("output", output, own->whole.outputs, &from) ||
        !find_name("input", input, own->whole.inputs, &to))
        return NULL;
    OWNED tensor = value_for(&own->whole, to, initial);

    if (!tensor)
        return NULL;
    /* One that is tied already is not found, and the library refuses it. */
    const Py_ssize_t place = PySequence_Index(own->signature.inputs, input);
    const Py_ssize_t output_place =
        place < 0 ? -1 : PySequence_Index(own->signature.outputs, output);

    PyErr_Clear();
    OWNED inputs = without(own->signature.inputs, place, 1);
    OWNED ports = inputs ? without(own->signature.ports, place * PORT_BYTES, PORT_BYTES) : NULL;
    OWNED outputs = ports ? without(own->signature.outputs, output_place, 1) : NULL;

    if (!outputs || failed(frl_predictor_tie(own->handle, from, to, handle_of(tensor))))
        return NULL;
    signature_clear(&own->signature);
    own->signature =
        signature_copy(&(struct signature){inputs, outputs, ports, own->whole.outputs});
    return Py_NewRef(Py_None);
}

PyObject *predictor_reset(PyObject *self, PyObject *unused)
{
    const frl_predictor handle = ((struct predictor_object *)self)->handle;
    PyThreadState *thread = PyEval_SaveThread();
    /* It may free an old version's weights. */
    const frl_status status = frl_predictor_reset(handle);

    PyEval_RestoreThread(thread);
    return failed(status) ? NULL : Py_NewRef(Py_None);
}

PyObject *predictor_truncate(PyObject *self, PyObject *argument)
{
    const long long length = PyLong_AsLongLong(argument);

    return PyErr_Occurred() ||
                   failed(frl_predictor_truncate(((struct predictor_object *)self)->handle, length))
               ? NULL
               : Py_NewRef(Py_None);
}

PyObject *predictor_get_length(PyObject *self, void *unused)
{
    int64_t length = 0;

    return failed(frl_predictor_get_length(((struct predictor_object *)self)->handle, &length))
               ? NULL
               : PyLong_FromLongLong(length);
}

static bool find_state(const struct predictor_object *own, PyObject *name, size_t *out)
{
    if (!find_name("input", name, own->whole.inputs, out))
        return false;
    if (PySequence_Contains(own->signature.inputs, name) > 0)
        raise_as(FRL_INVALID_ARGUMENT, "the input %R is not tied to an output", name);
    return !PyErr_Occurred();
}

PyObject *predictor_get_state(PyObject *self, PyObject *name)
{
    const struct predictor_object *own = (struct predictor_object *)self;
    frl_tensor value = {0};
    size_t input = 0;

    return !find_state(own, name, &input) ||
                   failed(frl_predictor_get_state(own->handle, input, &value))
               ? NULL
               : tensor_adopt(value);
}

PyObject *predictor_set_state(PyObject *self, PyObject *arguments)
{
    const struct predictor_object *own = (struct predictor_object *)self;
    PyObject *name = NULL, *value = NULL;
    size_t input = 0;

    if (!PyArg_ParseTuple(arguments, "UO:set_state", &name, &value) ||
        !find_state(own, name, &input))
        return NULL;
    OWNED tensor = value_for(&own->whole, input, value);

    return !tensor || failed(frl_predictor_set_state(own->handle, input, handle_of(tensor)))
               ? NULL
               : Py_NewRef(Py_None);
}
