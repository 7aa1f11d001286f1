/* The module, and its errors. */
#include "module.h"
#include "model.h"
#include "operations.h"
#include "tensor.h"

#include <errno.h>
#include <string.h>

/* That of the CUDA plug-in, if one was built. */
#ifndef CUBLAS_MAJOR
#define CUBLAS_MAJOR 0
#endif

static PyObject *error_types; /* by status */
static PyObject *missing_file_type;

static PyObject *error_type(frl_status status)
{
    return PyTuple_GetItem(error_types,
                           (Py_ssize_t)status < PyTuple_Size(error_types) ? status : 0);
}

bool failed(frl_status status)
{
    /* A signal handler's exception is the cause, and the status only its effect. */
    if (status != FRL_OK && !PyErr_Occurred())
        PyErr_SetString(status == FRL_IO_ERROR && frl_last_errno() == ENOENT ? missing_file_type
                                                                             : error_type(status),
                        frl_last_error());
    return status != FRL_OK;
}

PyObject *raise_as(frl_status status, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    PyErr_FormatV(error_type(status), format, arguments);
    va_end(arguments);
    return NULL;
}

PyObject *call_helper(const char *name, const char *format, ...)
{
    /* Imported on demand, and NumPy with it. */
    static PyObject *helpers;
    va_list values;

    va_start(values, format);
    OWNED arguments = Py_VaBuildValue(format, values);
    va_end(values);
    if (arguments && !helpers)
        helpers = PyImport_ImportModule("ferrule._arrays");
    OWNED function = arguments && helpers ? PyObject_GetAttrString(helpers, name) : NULL;
    return function ? PyObject_CallObject(function, arguments) : NULL;
}

void *kept_block(PyObject *keep, size_t bytes)
{
    OWNED block = PyBytes_FromStringAndSize(NULL, (Py_ssize_t)bytes);

    return block && PyList_Append(keep, block) == 0 ? PyBytes_AsString(block) : NULL;
}

PyObject *text_of_string(frl_string text)
{
    return PyUnicode_DecodeUTF8(text.length ? text.data : "", (Py_ssize_t)text.length,
                                "surrogateescape");
}

PyObject *text_of(const char *text)
{
    return text_of_string((frl_string){text, strlen(text)});
}

frl_dtype dtype_named(const char *name)
{
    for (frl_dtype dtype = FRL_FLOAT32; frl_dtype_size(dtype) > 0; dtype++) {
        if (strcmp(frl_dtype_name(dtype), name) == 0)
            return dtype;
    }
    raise_as(FRL_UNSUPPORTED, "tensors cannot hold the type %s", name);
    return FRL_UNDEFINED;
}

bool open_device(const char *name, const frl_device_options *options, frl_device *out)
{
    if (strcmp(name, "cpu") != 0) {
        OWNED libraries = PyImport_ImportModule("ferrule._nvidia");
        OWNED loaded = libraries ? PyObject_CallMethod(libraries, "prepare_gpu", NULL) : NULL;

        if (!loaded)
            return false;
    }
    PyThreadState *state = PyEval_SaveThread();
    frl_status status = frl_device_open(name, options, out);
    PyEval_RestoreThread(state);
    return !failed(status);
}

void free_instance(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);

    ((freefunc)PyType_GetSlot(Py_TYPE(self), Py_tp_free))(self);
    Py_DECREF(type);
}

PyObject *enter_context(PyObject *self, PyObject *unused)
{
    return Py_NewRef(self);
}

static PyObject *live_handles(PyObject *module, PyObject *unused)
{
    return PyLong_FromSize_t(frl_live_handles());
}

static PyMethodDef functions[] = {
    {"live_handles", live_handles, METH_NOARGS,
     "live_handles()\n--\n\nHow many objects of the C library are alive: for leak tests."},
    {"_from_capsule", tensor_from_capsule, METH_O},
    {"_pause_recording", pause_recording, METH_O},
    {0},
};

static struct PyModuleDef definition = {.m_base = PyModuleDef_HEAD_INIT,
                                        .m_name = "ferrule._core",
                                        .m_doc = "The C part of the package.",
                                        .m_size = -1,
                                        .m_methods = functions};

/* The reference is kept for the life of the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);

    return type && PyModule_AddType(module, (PyTypeObject *)type) == 0 ? (PyTypeObject *)type
                                                                       : NULL;
}

PyMODINIT_FUNC PyInit__core(void);

PyMODINIT_FUNC PyInit__core(void)
{
    OWNED errors = PyImport_ImportModule("ferrule._errors");
    OWNED module = errors ? PyModule_Create(&definition) : NULL;

    missing_file_type = module ? PyObject_GetAttrString(errors, "MissingFileError") : NULL;
    error_types = missing_file_type ? PyObject_GetAttrString(errors, "BY_STATUS") : NULL;
    tensor_type = error_types ? add_type(module, tensor_complete_spec()) : NULL;
    predictor_type = tensor_type ? add_type(module, &predictor_spec) : NULL;
    model_type = predictor_type ? add_type(module, &model_spec) : NULL;
    if (!model_type || PyModule_AddFunctions(module, video_functions) != 0 ||
        PyModule_AddFunctions(module, detector_functions) != 0 ||
        PyModule_AddFunctions(module, conversion_functions) != 0 ||
        PyModule_AddFunctions(module, binding_functions) != 0 ||
        PyModule_AddFunctions(module, inspection_functions) != 0 ||
        PyModule_AddFunctions(module, comm_functions) != 0 ||
        PyModule_AddFunctions(module, eager_functions) != 0 ||
        PyModule_AddIntConstant(module, "_cublas_major", CUBLAS_MAJOR) != 0 ||
        PyModule_AddStringConstant(module, "__version__", frl_version()) != 0)
        return NULL;
    return Py_NewRef(module);
}
