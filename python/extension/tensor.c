/* The Tensor type: its life, and what it tells about itself. */
#include "tensor.h"
#include "operations.h"

#include <string.h>
#include <structmember.h>

PyTypeObject *tensor_type;

frl_tensor_info info_of(PyObject *tensor)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    /* It cannot fail: the object holds its handle until it is freed. */
    frl_tensor_get_info(handle_of(tensor), &info);
    return info;
}

PyObject *tensor_adopt(frl_tensor handle)
{
    PyObject *self = PyType_GenericAlloc(tensor_type, 0);

    if (self)
        ((struct tensor_object *)self)->tensor = handle;
    else
        frl_tensor_release(handle);
    return self;
}

PyObject *tensor_adopt_variable(frl_variable handle)
{
    frl_tensor tensor = {0};
    PyObject *self = failed(frl_variable_get_tensor(handle, &tensor)) ? NULL : tensor_adopt(tensor);

    if (self)
        ((struct tensor_object *)self)->variable = handle;
    else
        frl_variable_release(handle);
    return self;
}

frl_variable variable_of(PyObject *tensor)
{
    struct tensor_object *self = (struct tensor_object *)tensor;

    if (self->variable.id == 0)
        failed(frl_variable_create(self->tensor, &self->variable));
    return self->variable;
}

PyObject *as_tensor(PyObject *value, frl_dtype dtype)
{
    if (is_tensor(value))
        return Py_NewRef(value);
    PyObject *shared = dtype == FRL_STRING ? NULL : tensor_from_buffer(value);

    if (shared || PyErr_Occurred())
        return shared;
    OWNED adapted = call_helper("adapt", "(Oz)", value, dtype ? frl_dtype_name(dtype) : NULL);
    if (adapted && !is_tensor(adapted))
        return raise_as(FRL_INTERNAL, "a value was adapted to %R", Py_TYPE(adapted));
    return Py_XNewRef(adapted);
}

static PyObject *tensor_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    return call_helper("construct", "(OO)", arguments, keywords ? keywords : Py_None);
}

static void tensor_dealloc(PyObject *object)
{
    struct tensor_object *self = (struct tensor_object *)object;

    if (self->weak_references)
        PyObject_ClearWeakRefs(object);
    frl_variable_release(self->variable);
    frl_tensor_release(self->tensor);
    free_instance(object);
}

static PyObject *get_shape(PyObject *self, void *unused)
{
    frl_tensor_info info = info_of(self);
    OWNED shape = PyTuple_New((Py_ssize_t)info.rank);

    for (size_t axis = 0; shape && axis < info.rank; axis++) {
        PyObject *size = PyLong_FromLongLong(info.shape[axis]);

        if (!size || PyTuple_SetItem(shape, (Py_ssize_t)axis, size) != 0)
            return NULL;
    }
    return Py_XNewRef(shape);
}

static PyObject *get_ndim(PyObject *self, void *unused)
{
    return PyLong_FromSize_t(info_of(self).rank);
}

static PyObject *get_size(PyObject *self, void *unused)
{
    return PyLong_FromSize_t(info_of(self).count);
}

static PyObject *get_dtype(PyObject *self, void *unused)
{
    return call_helper("numpy_dtype", "(s)", frl_dtype_name(info_of(self).dtype));
}

static PyObject *get_device(PyObject *self, void *unused)
{
    frl_tensor_info info = info_of(self);

    return PyUnicode_FromFormat(info.device_type == FRL_DEVICE_CPU ? "cpu" : "cuda:%d",
                                info.device_ordinal);
}

/* Above an array's, so that `array * tensor` comes here and is recorded. */
static PyObject *get_priority(PyObject *self, void *unused)
{
    return PyLong_FromLong(100);
}

static PyObject *tensor_numpy(PyObject *self, PyObject *unused)
{
    return call_helper("to_numpy", "(Os)", self, frl_dtype_name(info_of(self).dtype));
}

static PyObject *tensor_array(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *dtype = Py_None, *copy = Py_None;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OO:__array__",
                                     KEYWORDS("dtype", "copy"), &dtype, &copy))
        return NULL;
    return call_helper("to_array", "(OOO)", self, dtype, copy);
}

static PyObject *ask_numpy(PyObject *self, const char *method)
{
    OWNED array = tensor_numpy(self, NULL);

    return array ? PyObject_CallMethod(array, method, NULL) : NULL;
}

static PyObject *tensor_item(PyObject *self, PyObject *unused)
{
    if (info_of(self).count != 1)
        return raise_as(FRL_INVALID_ARGUMENT, "a tensor of %zu elements is not one value",
                        info_of(self).count);
    return ask_numpy(self, "item");
}

static PyObject *tensor_tolist(PyObject *self, PyObject *unused)
{
    return ask_numpy(self, "tolist");
}

static PyObject *tensor_float(PyObject *self)
{
    OWNED item = tensor_item(self, NULL);

    return item ? PyNumber_Float(item) : NULL;
}

static PyObject *tensor_int(PyObject *self)
{
    OWNED item = tensor_item(self, NULL);

    return item ? PyNumber_Long(item) : NULL;
}

static PyObject *tensor_index(PyObject *self)
{
    OWNED item =
        info_of(self).rank == 0 && info_of(self).dtype != FRL_BOOL
            ? tensor_item(self, NULL)
            : PyErr_Format(PyExc_TypeError, "only an integer tensor of rank 0 is an index");

    return item ? PyNumber_Index(item) : NULL;
}

static PyObject *tensor_format(PyObject *self, PyObject *specification)
{
    bool plain = PyUnicode_Check(specification) && PyUnicode_GetLength(specification) == 0;
    OWNED value = plain ? PyObject_Repr(self) : tensor_item(self, NULL);

    return value ? PyObject_Format(value, specification) : NULL;
}

static int tensor_bool(PyObject *self)
{
    OWNED item = tensor_item(self, NULL);

    return item ? PyObject_IsTrue(item) : -1;
}

static PyObject *tensor_repr(PyObject *self)
{
    return call_helper("describe", "(O)", self);
}

static PyObject *tensor_reduce(PyObject *self, PyObject *unused)
{
    return call_helper("pickled", "(O)", self);
}

static Py_ssize_t tensor_length(PyObject *self)
{
    frl_tensor_info info = info_of(self);

    if (info.rank == 0)
        PyErr_SetString(PyExc_TypeError, "a tensor of rank 0 has no length");
    return info.rank ? info.shape[0] : -1;
}

static PyObject *tensor_iterate(PyObject *self)
{
    return tensor_length(self) < 0 ? NULL : call_helper("rows", "(O)", self);
}

static Py_hash_t tensor_hash(PyObject *self)
{
    return (Py_hash_t)((uintptr_t)self / sizeof(PyObject));
}

static PyMethodDef own_methods[] = {
    {"numpy", tensor_numpy, METH_NOARGS,
     "numpy($self)\n--\n\nAn array over the same memory. Strings, and a GPU's data, are copied."},
    {"item", tensor_item, METH_NOARGS, "item($self)\n--\n\nThe only element, as a Python value."},
    {"tolist", tensor_tolist, METH_NOARGS, "tolist($self)\n--\n\nThe elements, as nested lists."},
    {"__array__", METHOD(tensor_array), METH_VARARGS | METH_KEYWORDS,
     "__array__($self, dtype=None, copy=None)\n--\n\nFor numpy.asarray."},
    {"__dlpack__", METHOD(tensor_dlpack), METH_VARARGS | METH_KEYWORDS,
     "__dlpack__($self, *, stream=None, max_version=None, dl_device=None, copy=None)\n--\n\n"
     "A capsule that shares the memory, which is complete, and so may be read on any stream."},
    {"__dlpack_device__", tensor_dlpack_device, METH_NOARGS,
     "__dlpack_device__($self)\n--\n\nDLPack's device type, and the ordinal."},
    {"__format__", tensor_format, METH_O,
     "__format__($self, specification, /)\n--\n\nOne element formats as a number."},
    {"__reduce__", tensor_reduce, METH_NOARGS,
     "__reduce__($self)\n--\n\nA pickle keeps the values and the flags, but no gradient."},
    {0},
};

static PyGetSetDef own_properties[] = {
    {"shape", get_shape, NULL, "The size of each axis."},
    {"ndim", get_ndim, NULL, "The number of axes."},
    {"size", get_size, NULL, "The number of elements."},
    {"dtype", get_dtype, NULL, "The element type, as NumPy names it."},
    {"device", get_device, NULL, "Where the memory is: 'cpu' or 'cuda:N'."},
    {"T", tensor_reversed_axes, NULL, "A view with the axes reversed."},
    {"__array_priority__", get_priority, NULL, "Makes an array leave arithmetic to the tensor."},
    {0},
};

static PyMemberDef members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(struct tensor_object, weak_references), READONLY},
    {0},
};

/* Appends the rows of a table that ends with zeros to another, which has room. */
#define APPEND_ROWS(table, rows, key)                       \
    for (size_t to = 0, from = 0; (rows)[from].key; to++) { \
        if (!(table)[to].key)                               \
            (table)[to] = (rows)[from++];                   \
    }

PyType_Spec *tensor_complete_spec(void)
{
    enum {
        ROOM = 96
    };
    static PyMethodDef methods[ROOM];
    static PyGetSetDef properties[ROOM];
    static PyType_Slot slots[ROOM] = {
        {Py_tp_doc, "Tensor(data, dtype=None, stop_gradient=True, *, copy=False)\n--\n\n"
                    "An array that can record operations for their gradients. See ferrule.tensor."},
        {Py_tp_new, tensor_new},
        {Py_tp_dealloc, tensor_dealloc},
        {Py_tp_repr, tensor_repr},
        {Py_tp_hash, tensor_hash},
        {Py_tp_iter, tensor_iterate},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {Py_tp_members, members},
        {Py_nb_float, tensor_float},
        {Py_nb_int, tensor_int},
        {Py_nb_index, tensor_index},
        {Py_nb_bool, tensor_bool},
        {Py_mp_length, tensor_length},
        {Py_mp_subscript, tensor_get_item},
        {Py_mp_ass_subscript, tensor_set_item},
        {Py_bf_getbuffer, tensor_get_buffer},
        {Py_bf_releasebuffer, tensor_release_buffer},
    };
    static PyType_Spec spec = {.name = "ferrule.Tensor",
                               .basicsize = sizeof(struct tensor_object),
                               .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
                               .slots = slots};

    if (methods[0].ml_name)
        return &spec;
    APPEND_ROWS(methods, own_methods, ml_name)
    APPEND_ROWS(methods, eager_methods, ml_name)
    APPEND_ROWS(methods, gradient_methods, ml_name)
    APPEND_ROWS(properties, own_properties, name)
    APPEND_ROWS(properties, gradient_properties, name)
    APPEND_ROWS(slots, operator_slots, slot)
    return &spec;
}
