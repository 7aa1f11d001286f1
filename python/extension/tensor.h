/* The Tensor type, and its conversions from and to Python objects. */
#ifndef FERRULE_PYTHON_TENSOR_H
#define FERRULE_PYTHON_TENSOR_H

#include "module.h"

struct tensor_object {
    PyObject head;
    frl_tensor tensor;
    frl_variable variable; /* 0 until an eager operation first needs it */
    bool persistable;
    PyObject *weak_references;
};

extern PyTypeObject *tensor_type;

/* Joins the tables of all the files that make up the type. */
PyType_Spec *tensor_complete_spec(void);

static inline bool is_tensor(PyObject *object)
{
    return Py_TYPE(object) == tensor_type;
}

static inline frl_tensor handle_of(PyObject *tensor)
{
    return ((struct tensor_object *)tensor)->tensor;
}

frl_tensor_info info_of(PyObject *tensor);

/* Each takes over the handle, also when it fails. */
PyObject *tensor_adopt(frl_tensor handle);
PyObject *tensor_adopt_variable(frl_variable handle);

/* Id 0, with an exception, if the tensor cannot take part in eager operations. */
frl_variable variable_of(PyObject *tensor);

/* A Tensor that shares the value's memory if it can. `dtype` is for a value with no type of its
 * own.
 */
PyObject *as_tensor(PyObject *value, frl_dtype dtype);

/* ---- buffers.c ---- */

/* Without an exception, NULL means that the object has no buffer which can be shared. */
PyObject *tensor_from_buffer(PyObject *exporter);
int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags);
void tensor_release_buffer(PyObject *self, Py_buffer *view);

PyObject *tensor_host_copy(PyObject *module, PyObject *source);

/* For the helpers in Python. */
extern PyMethodDef conversion_functions[];

/* ---- dlpack.c ---- */

PyObject *tensor_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused);
PyObject *tensor_from_capsule(PyObject *module, PyObject *capsule);

/* ---- maps.c ---- */

/* A dict, or a list of them. */
PyObject *maps_to_python(frl_tensor maps, const frl_tensor_info *info);

/* A Tensor, for a run's input. */
PyObject *maps_from_python(PyObject *value, frl_tensor_kind kind, frl_dtype key_dtype,
                           frl_dtype dtype);

#endif
