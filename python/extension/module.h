/* The extension module ferrule._core: the stable ABI of Python 3.11, over the public C interface.
 * This is what all of its files need. */
#ifndef FERRULE_PYTHON_MODULE_H
#define FERRULE_PYTHON_MODULE_H

#define Py_LIMITED_API 0x030B0000
#define PY_SSIZE_T_CLEAN
#include <Python.h>

/* From 3.13 the headers no longer choose the functions that 3.11 and 3.12 need for a "#" format.
 * Those stay in the stable ABI. */
#if PY_VERSION_HEX >= 0x030D0000
#define WITH_SIZES(name, older) extern __typeof__(name) name __asm__(#older)
WITH_SIZES(PyArg_Parse, _PyArg_Parse_SizeT);
WITH_SIZES(PyArg_ParseTuple, _PyArg_ParseTuple_SizeT);
WITH_SIZES(PyArg_ParseTupleAndKeywords, _PyArg_ParseTupleAndKeywords_SizeT);
WITH_SIZES(Py_BuildValue, _Py_BuildValue_SizeT);
WITH_SIZES(Py_VaBuildValue, _Py_VaBuildValue_SizeT);
WITH_SIZES(PyObject_CallFunction, _PyObject_CallFunction_SizeT);
WITH_SIZES(PyObject_CallMethod, _PyObject_CallMethod_SizeT);
#endif

/* From 3.12 these take no reference, which 3.11 needs. */
#undef Py_RETURN_NONE
#undef Py_RETURN_TRUE
#undef Py_RETURN_FALSE
#undef Py_RETURN_NOTIMPLEMENTED

#include <ferrule/ferrule.h>

enum {
    MOST_AXES = 12
};

static inline void drop_owned(PyObject **object)
{
    Py_XDECREF(*object);
}

static inline void free_owned(void *address)
{
    PyMem_Free(*(void **)address);
}

/* A new reference, or a block from PyMem, that ends with its scope. Python's habit of returning
 * early on every error then cannot leak. */
#define OWNED __attribute__((cleanup(drop_owned))) PyObject *
#define OWNED_BLOCK __attribute__((cleanup(free_owned)))

/* A table's row for a function of another signature than PyCFunction. */
#define METHOD(function) ((PyCFunction)(void (*)(void))(function))
#define KEYWORDS(...) ((char *[]){__VA_ARGS__, NULL})

/* Unless `status` is FRL_OK, raises its exception with the C message and returns true. */
bool failed(frl_status status);

/* Raises the exception of a status, with a message as for PyErr_Format. Returns NULL. */
PyObject *raise_as(frl_status status, const char *format, ...);

/* Calls a function of ferrule._arrays. `format` is Py_BuildValue's, and must give a tuple. */
PyObject *call_helper(const char *name, const char *format, ...);

/* Text from a model, whose bytes survive a round trip even if they are not UTF-8. */
PyObject *text_of(const char *text);
PyObject *text_of_string(frl_string text);

/* Memory that lasts as long as the list `keep`. */
void *kept_block(PyObject *keep, size_t bytes);

/* Sets an exception if there is no such type. */
frl_dtype dtype_named(const char *name);

/* frl_device_open, without the GIL, and with NVIDIA's libraries from pip if they are there. */
bool open_device(const char *name, const frl_device_options *options, frl_device *out);

/* Frees an object of one of this module's types. */
void free_instance(PyObject *self);

/* ---- comm.c ---- */

extern PyMethodDef comm_functions[], video_functions[], detector_functions[];

#endif
