/* The buffer protocol in both directions, and the conversions that ferrule._arrays builds on. */
#include "tensor.h"

#include <string.h>

static const char *const formats[] = {
    [FRL_FLOAT32] = "f",    [FRL_UINT8] = "B",       [FRL_INT8] = "b",   [FRL_UINT16] = "H",
    [FRL_INT16] = "h",      [FRL_INT32] = "i",       [FRL_INT64] = "l",  [FRL_BOOL] = "?",
    [FRL_FLOAT16] = "e",    [FRL_FLOAT64] = "d",     [FRL_UINT32] = "I", [FRL_UINT64] = "L",
    [FRL_COMPLEX64] = "Zf", [FRL_COMPLEX128] = "Zd",
};

enum {
    FORMAT_COUNT = sizeof formats / sizeof *formats
};

/* Takes the GIL, if Python is still there to take it from. */
static bool enter_python(PyGILState_STATE *state)
{
    if (!Py_IsInitialized())
        return false;
    *state = PyGILState_Ensure();
    return true;
}

/* Once the interpreter is finalizing, what it lent is left to the end of the process. */
static void return_buffer(void *buffer)
{
    PyGILState_STATE state;

    if (!enter_python(&state))
        return;
    PyBuffer_Release(buffer);
    PyMem_Free(buffer);
    PyGILState_Release(state);
}

static void return_object(void *object)
{
    PyGILState_STATE state;

    if (!enter_python(&state))
        return;
    Py_DECREF((PyObject *)object);
    PyGILState_Release(state);
}

static frl_dtype dtype_of_buffer(const Py_buffer *buffer)
{
    const char *format = buffer->format ? buffer->format : "B";

    format += *format && strchr("@=<^", *format);
    format = *format == 'q' && !format[1] ? "l" : *format == 'Q' && !format[1] ? "L" : format;
    for (frl_dtype dtype = FRL_FLOAT32; (size_t)dtype < FORMAT_COUNT; dtype++) {
        if (formats[dtype] && strcmp(formats[dtype], format) == 0)
            return frl_dtype_size(dtype) == (size_t)buffer->itemsize ? dtype : FRL_UNDEFINED;
    }
    return FRL_UNDEFINED;
}

PyObject *tensor_from_buffer(PyObject *exporter)
{
    int64_t shape[PyBUF_MAX_NDIM], strides[PyBUF_MAX_NDIM];
    frl_tensor tensor = {0};

    if (!PyObject_CheckBuffer(exporter))
        return NULL;
    Py_buffer *buffer = PyMem_Malloc(sizeof *buffer);
    if (!buffer)
        return PyErr_NoMemory();
    if (PyObject_GetBuffer(exporter, buffer, PyBUF_RECORDS_RO) != 0) {
        PyMem_Free(buffer);
        PyErr_Clear();
        return NULL;
    }
    frl_import_options options = {sizeof options, .strides = buffer->strides ? strides : NULL,
                                  .release = return_buffer, .release_context = buffer,
                                  .read_only = buffer->readonly};
    frl_dtype dtype = buffer->ndim <= PyBUF_MAX_NDIM ? dtype_of_buffer(buffer) : FRL_UNDEFINED;

    for (int axis = 0; dtype && axis < buffer->ndim; axis++) {
        Py_ssize_t stride = buffer->strides ? buffer->strides[axis] : 0;

        shape[axis] = buffer->shape[axis];
        strides[axis] = stride / buffer->itemsize;
        dtype = strides[axis] * buffer->itemsize == stride ? dtype : FRL_UNDEFINED;
    }
    if (dtype && !failed(frl_tensor_import(dtype, shape, (size_t)buffer->ndim, buffer->buf,
                                           &options, &tensor)))
        return tensor_adopt(tensor);
    return_buffer(buffer);
    return NULL;
}

static const char *why_not(const Py_buffer *view, int flags)
{
    bool row_major = (flags & PyBUF_STRIDES) != PyBUF_STRIDES ||
                     (flags & PyBUF_C_CONTIGUOUS) == PyBUF_C_CONTIGUOUS;

    if (view->readonly && flags & PyBUF_WRITABLE)
        return "the tensor is read-only";
    if ((row_major && !PyBuffer_IsContiguous(view, 'C')) ||
        ((flags & PyBUF_F_CONTIGUOUS) == PyBUF_F_CONTIGUOUS && !PyBuffer_IsContiguous(view, 'F')) ||
        ((flags & PyBUF_ANY_CONTIGUOUS) == PyBUF_ANY_CONTIGUOUS &&
         !PyBuffer_IsContiguous(view, 'A')))
        return "the tensor is not contiguous. Use clone()";
    return NULL;
}

int tensor_get_buffer(PyObject *self, Py_buffer *view, int flags)
{
    frl_tensor_info info = info_of(self);
    Py_ssize_t size = (Py_ssize_t)frl_dtype_size(info.dtype);
    const char *format = (size_t)info.dtype < FORMAT_COUNT ? formats[info.dtype] : NULL;
    Py_ssize_t *numbers = PyMem_Malloc(2 * info.rank * sizeof *numbers);

    *view = (Py_buffer){info.data,
                        .len = (Py_ssize_t)info.count * size,
                        .itemsize = size,
                        .readonly = info.read_only,
                        .ndim = (int)info.rank,
                        .internal = numbers};
    if (!numbers) {
        PyErr_NoMemory();
        return -1;
    }
    for (size_t axis = 0; axis < info.rank; axis++) {
        view->shape = numbers;
        view->strides = numbers + info.rank;
        view->shape[axis] = info.shape[axis];
        view->strides[axis] = info.strides[axis] * size;
    }
    const char *refusal = !format || info.device_type != FRL_DEVICE_CPU
                              ? "only plain numbers on the host have a buffer. Use numpy()"
                              : why_not(view, flags);
    if (refusal) {
        PyMem_Free(numbers);
        PyErr_SetString(PyExc_BufferError, refusal);
        return -1;
    }
    view->format = flags & PyBUF_FORMAT ? (char *)format : NULL;
    view->strides = (flags & PyBUF_STRIDES) == PyBUF_STRIDES ? view->strides : NULL;
    view->shape = flags & PyBUF_ND ? view->shape : NULL;
    view->ndim = flags & PyBUF_ND ? view->ndim : 1;
    view->obj = Py_NewRef(self);
    return 0;
}

void tensor_release_buffer(PyObject *self, Py_buffer *view)
{
    PyMem_Free(view->internal);
}

static PyObject *share_buffer(PyObject *module, PyObject *exporter)
{
    PyObject *tensor = tensor_from_buffer(exporter);

    return tensor || PyErr_Occurred() ? tensor : Py_NewRef(Py_None);
}

/* The same host memory as another type of the same size. */
static PyObject *reinterpret(PyObject *module, PyObject *arguments)
{
    PyObject *source = NULL;
    const char *name = NULL;
    frl_tensor alias = {0};

    if (!PyArg_ParseTuple(arguments, "O!s", tensor_type, &source, &name))
        return NULL;
    frl_tensor_info info = info_of(source);
    frl_dtype dtype = dtype_named(name);
    frl_import_options options = {sizeof options, .strides = info.strides, .release = return_object,
                                  .release_context = source, .read_only = info.read_only};

    if (!dtype)
        return NULL;
    if (info.kind != FRL_KIND_DENSE || info.device_type != FRL_DEVICE_CPU || dtype == FRL_STRING ||
        frl_dtype_size(dtype) != frl_dtype_size(info.dtype))
        return raise_as(FRL_INVALID_ARGUMENT, "this tensor's bits cannot be read as %s", name);
    if (failed(frl_tensor_import(dtype, info.shape, info.rank, info.data, &options, &alias)))
        return NULL;
    Py_INCREF(source);
    return tensor_adopt(alias);
}

static PyObject *new_like(const frl_tensor_info *info)
{
    frl_tensor tensor = {0};

    return failed(frl_tensor_create((frl_device){0}, info->dtype, info->shape, info->rank, &tensor))
               ? NULL
               : tensor_adopt(tensor);
}

PyObject *tensor_host_copy(PyObject *module, PyObject *source)
{
    if (!is_tensor(source))
        return PyErr_Format(PyExc_TypeError, "%R is not a Tensor", Py_TYPE(source));
    frl_tensor_info info = info_of(source);
    OWNED copy = new_like(&info);

    return !copy || failed(frl_tensor_copy(handle_of(source), handle_of(copy))) ? NULL
                                                                                : Py_NewRef(copy);
}

static bool read_string(PyObject *text, frl_string *out)
{
    Py_ssize_t length = 0;

    if (PyUnicode_Check(text))
        out->data = PyUnicode_AsUTF8AndSize(text, &length);
    else if (PyBytes_Check(text))
        PyBytes_AsStringAndSize(text, (char **)&out->data, &length);
    out->length = (size_t)length;
    return out->data != NULL;
}

/* From a tuple, and a shape as the bytes of 64-bit integers. Gives None if an
 * item is neither bytes nor valid text. */
static PyObject *from_strings(PyObject *module, PyObject *arguments)
{
    PyObject *texts = NULL;
    const int64_t *shape = NULL;
    Py_ssize_t length = 0;
    frl_tensor borrowed = {0};

    if (!PyArg_ParseTuple(arguments, "O!y#", &PyTuple_Type, &texts, &shape, &length))
        return NULL;
    const size_t rank = (size_t)length / sizeof *shape, count = (size_t)PyTuple_Size(texts);
    OWNED_BLOCK frl_string *strings = PyMem_Calloc(count, sizeof *strings);
    double wanted = 1;

    if (!strings)
        return PyErr_NoMemory();
    for (size_t axis = 0; axis < rank; axis++)
        wanted *= (double)shape[axis];
    if (wanted != (double)count)
        return raise_as(FRL_INVALID_ARGUMENT, "%zu strings do not fill the shape", count);
    for (size_t i = 0; i < count; i++) {
        if (!read_string(PyTuple_GetItem(texts, (Py_ssize_t)i), &strings[i])) {
            PyErr_Clear();
            return Py_NewRef(Py_None);
        }
    }
    if (failed(frl_tensor_wrap(FRL_STRING, shape, rank, strings, &borrowed)))
        return NULL;
    OWNED temporary = tensor_adopt(borrowed);
    return temporary ? tensor_host_copy(module, temporary) : NULL;
}

static PyObject *to_strings(PyObject *module, PyObject *source)
{
    if (!is_tensor(source) || info_of(source).kind != FRL_KIND_STRING)
        return PyErr_Format(PyExc_TypeError, "it is not a Tensor of strings");
    frl_tensor_info info = info_of(source);
    const frl_string *strings = info.data;
    OWNED list = PyList_New((Py_ssize_t)info.count);

    for (size_t i = 0; list && i < info.count; i++) {
        PyObject *text = text_of_string(strings[i]);

        if (!text || PyList_SetItem(list, (Py_ssize_t)i, text) != 0)
            return NULL;
    }
    return Py_XNewRef(list);
}

PyMethodDef conversion_functions[] = {
    {"_share_buffer", share_buffer, METH_O},  {"_reinterpret", reinterpret, METH_VARARGS},
    {"_host_copy", tensor_host_copy, METH_O}, {"_from_strings", from_strings, METH_VARARGS},
    {"_to_strings", to_strings, METH_O},      {0},
};
