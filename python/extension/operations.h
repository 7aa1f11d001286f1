/* Eager operations on Tensors. */
#ifndef FERRULE_PYTHON_OPERATIONS_H
#define FERRULE_PYTHON_OPERATIONS_H

#include "module.h"

struct operation {
    frl_operation code;
    bool in_place; /* the result is then the first operand */
    float epsilon;
    size_t count;
    int64_t arguments[3 * MOST_AXES];
};

/* An operand is a Tensor, a Python number, or whatever as_tensor takes. */
PyObject *apply(const struct operation *operation, PyObject *const *operands, size_t count);
PyObject *apply_reshape(PyObject *tensor, const int64_t *shape, size_t rank);

/* Whether the operand is a Tensor whose operations are being recorded. */
bool is_recorded(PyObject *operand);

PyObject *pause_recording(PyObject *module, PyObject *change);

/* ---- methods.c ---- */

extern PyMethodDef eager_methods[], gradient_methods[], eager_functions[];
extern PyGetSetDef gradient_properties[];
extern PyType_Slot operator_slots[];

PyObject *tensor_reversed_axes(PyObject *self, void *unused);
PyObject *tensor_get_item(PyObject *self, PyObject *key);
int tensor_set_item(PyObject *self, PyObject *key, PyObject *value);

#endif
