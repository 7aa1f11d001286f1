/* For ferrule.check and ferrule.profile: their rows as tuples, and a profiler by its id. */
#include "model.h"
#include "tensor.h"

static PyObject *comparison_of(const frl_comparison *c)
{
    return Py_BuildValue("(NddKKKddKK)", PyBool_FromLong(c->differs), c->error, c->tolerance,
                         (unsigned long long)c->count, (unsigned long long)c->differing_count,
                         (unsigned long long)c->worst_index, c->worst_actual, c->worst_expected,
                         (unsigned long long)c->nan_count, (unsigned long long)c->infinity_count);
}

void watcher_note_value(void *context, const frl_checked_value *value)
{
    struct watcher *watcher = context;

    if (watcher->has_raised)
        return;
    PyEval_RestoreThread(watcher->state);
    PyObject *row = Py_BuildValue("(NNNsNsN)", text_of(value->name), text_of(value->node),
                                  text_of(value->op), value->shape, text_of(value->step),
                                  value->kernel, comparison_of(value->comparison));

    watcher->has_raised = !row || PyList_Append(watcher->values, row) != 0;
    Py_XDECREF(row);
    PyEval_SaveThread();
}

static PyObject *compare(PyObject *module, PyObject *arguments)
{
    frl_comparison comparison = FRL_SIZED(frl_comparison);
    PyObject *actual = NULL, *expected = NULL;
    double tolerance = 0;

    if (!PyArg_ParseTuple(arguments, "O!O!d", tensor_type, &actual, tensor_type, &expected,
                          &tolerance))
        return NULL;
    return failed(
               frl_tensor_compare(handle_of(actual), handle_of(expected), tolerance, &comparison))
               ? NULL
               : comparison_of(&comparison);
}

static PyObject *profiler_create(PyObject *module, PyObject *unused)
{
    frl_profiler profiler = {0};

    return failed(frl_profiler_create(&profiler)) ? NULL : PyLong_FromUnsignedLongLong(profiler.id);
}

static PyObject *profiler_release(PyObject *module, PyObject *arguments)
{
    unsigned long long id = 0;

    return PyArg_ParseTuple(arguments, "K", &id) &&
                   !failed(frl_profiler_release((frl_profiler){id}))
               ? Py_NewRef(Py_None)
               : NULL;
}

static void add_total(void *list, const frl_profile_step *total)
{
    OWNED row =
        PyErr_Occurred()
            ? NULL
            : Py_BuildValue("(NNsssdddLK)", text_of(total->node), text_of(total->op), total->kernel,
                            total->shape, total->device_type == FRL_DEVICE_CPU ? "cpu" : "cuda",
                            total->seconds, total->serial_seconds, total->flops,
                            (long long)total->pieces, (unsigned long long)total->calls);

    if (row)
        PyList_Append(list, row);
}

static PyObject *profiler_totals(PyObject *module, PyObject *arguments)
{
    unsigned long long id = 0;
    int grouping = 0;
    OWNED list = PyArg_ParseTuple(arguments, "Ki", &id, &grouping) ? PyList_New(0) : NULL;

    return list &&
                   !failed(frl_profiler_totals((frl_profiler){id}, (frl_profile_grouping)grouping,
                                               add_total, list)) &&
                   !PyErr_Occurred()
               ? Py_NewRef(list)
               : NULL;
}

static PyObject *profiler_save(PyObject *module, PyObject *arguments)
{
    unsigned long long id = 0;
    OWNED path = NULL;

    if (!PyArg_ParseTuple(arguments, "KO&", &id, PyUnicode_FSConverter, &path))
        return NULL;
    const char *name = PyBytes_AsString(path);
    PyThreadState *state = PyEval_SaveThread();
    const frl_status status = frl_profiler_save_trace((frl_profiler){id}, name);

    PyEval_RestoreThread(state);
    return failed(status) ? NULL : Py_NewRef(Py_None);
}

PyMethodDef inspection_functions[] = {
    {"_compare", compare, METH_VARARGS},
    {"_profiler_create", profiler_create, METH_NOARGS},
    {"_profiler_release", profiler_release, METH_VARARGS},
    {"_profiler_totals", profiler_totals, METH_VARARGS},
    {"_profiler_save", profiler_save, METH_VARARGS},
    {0},
};
