/* The Predictor type. A closed one keeps its stale handle, which the library refuses by itself. */
#include "model.h"

PyTypeObject *predictor_type;

static struct predictor_object *own(PyObject *self)
{
    return (struct predictor_object *)self;
}

PyObject *predictor_adopt(frl_predictor handle, const struct signature *signature)
{
    PyObject *self = PyType_GenericAlloc(predictor_type, 0);

    if (!self) {
        frl_predictor_release(handle);
        return NULL;
    }
    own(self)->handle = handle;
    own(self)->signature = signature_copy(signature);
    own(self)->whole = signature_copy(signature);
    return self;
}

static void predictor_dealloc(PyObject *self)
{
    frl_predictor_release(own(self)->handle);
    signature_clear(&own(self)->signature);
    signature_clear(&own(self)->whole);
    free_instance(self);
}

static PyObject *predictor_run(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    uint64_t version = 0;
    /* Converting an input runs Python code, which may tie an output. */
    struct signature signature = signature_copy(&own(self)->signature);
    PyObject *results = run_with(own(self)->handle, &signature, arguments, keywords, &version);

    signature_clear(&signature);
    if (results)
        own(self)->version = version;
    return results;
}

static PyObject *predictor_clone(PyObject *self, PyObject *unused)
{
    frl_predictor clone = {0};

    return failed(frl_predictor_clone(own(self)->handle, &clone))
               ? NULL
               : predictor_adopt(clone, &own(self)->whole);
}

static PyObject *predictor_cancel(PyObject *self, PyObject *unused)
{
    return failed(frl_predictor_cancel(own(self)->handle)) ? NULL : Py_NewRef(Py_None);
}

static PyObject *predictor_close(PyObject *self, PyObject *unused)
{
    frl_predictor_release(own(self)->handle);
    own(self)->is_closed = true;
    return Py_NewRef(Py_None);
}

static PyObject *get_closed(PyObject *self, void *unused)
{
    return PyBool_FromLong(own(self)->is_closed);
}

static PyObject *get_version(PyObject *self, void *unused)
{
    return own(self)->version ? PyLong_FromUnsignedLongLong(own(self)->version)
                              : Py_NewRef(Py_None);
}

static PyMethodDef methods[] = {
    {"run", METHOD(predictor_run), METH_VARARGS | METH_KEYWORDS,
     RUN_SIGNATURE "As Model.run, but for one thread at a time: another gets BusyError."},
    {"clone", predictor_clone, METH_NOARGS,
     "clone($self)\n--\n\nAnother predictor of the same model. It shares the weights, and has no "
     "state."},
    {"tie", METHOD(predictor_tie), METH_VARARGS | METH_KEYWORDS,
     "tie($self, output, input, initial)\n--\n\nMakes each run's output the next run's input. Runs "
     "then neither take nor give them. An initial value with an axis of length 0 makes a cache, "
     "which grows in place."},
    {"reset", predictor_reset, METH_NOARGS,
     "reset($self)\n--\n\nGives every state its initial value, and moves to the model's current "
     "version."},
    {"truncate", predictor_truncate, METH_O,
     "truncate($self, length, /)\n--\n\nCuts every cache back to its first entries."},
    {"get_state", predictor_get_state, METH_O,
     "get_state($self, input, /)\n--\n\nA copy of a tied input's value."},
    {"set_state", predictor_set_state, METH_VARARGS,
     "set_state($self, input, value, /)\n--\n\nReplaces a tied input's value with a copy of this "
     "one."},
    {"cancel", predictor_cancel, METH_NOARGS,
     "cancel($self)\n--\n\nMakes the run in flight raise CancelledError, even within a long CPU "
     "kernel."},
    {"close", predictor_close, METH_NOARGS,
     "close($self)\n--\n\nFrees it. A run in flight finishes."},
    {"__enter__", enter_context, METH_NOARGS, "__enter__($self)\n--\n\nReturns the predictor."},
    {"__exit__", predictor_close, METH_VARARGS, "__exit__($self, *exception)\n--\n\nCloses it."},
    {0},
};

static PyGetSetDef properties[] = {
    {"version", get_version, NULL, "The model's version that served the last run, or None."},
    {"length", predictor_get_length, NULL, "The length of its shortest cache, or 0."},
    {"closed", get_closed, NULL, "Whether close() has been called."},
    {0},
};

PyType_Spec predictor_spec = {
    .name = "ferrule.Predictor",
    .basicsize = sizeof(struct predictor_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){
        {Py_tp_doc, "The working memory of one run at a time, from Model.predictor(). It keeps its "
                    "model alive, and follows its reloads."},
        {Py_tp_dealloc, predictor_dealloc},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    }};
