/* DLPack capsules, versioned and old. The C interface speaks the versioned form, so the old one is
 * wrapped in each direction. A wrapper's deleter may run on any thread, and so uses plain malloc.
 */
#include "tensor.h"

#include <stdio.h>
#include <stdlib.h>

#include "extension/extension.h"

static const char versioned_name[] = "dltensor_versioned", old_name[] = "dltensor";

static void delete_wrapper_of_old(struct DLManagedTensorVersioned *wrapper)
{
    struct DLManagedTensor *old = wrapper->manager;

    if (old->deleter)
        old->deleter(old);
    free(wrapper);
}

static void delete_wrapper_of_versioned(struct DLManagedTensor *wrapper)
{
    struct DLManagedTensorVersioned *versioned = wrapper->manager;

    versioned->deleter(versioned);
    free(wrapper);
}

/* A consumer renames the capsule. One that still has its name was never consumed. */
static void capsule_destroy(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, versioned_name)) {
        struct DLManagedTensorVersioned *managed = PyCapsule_GetPointer(capsule, versioned_name);

        managed->deleter(managed);
    } else if (PyCapsule_IsValid(capsule, old_name)) {
        delete_wrapper_of_versioned(PyCapsule_GetPointer(capsule, old_name));
    }
}

static PyObject *capsule_of(PyObject *tensor, bool versioned, bool copied, bool on_any_stream)
{
    struct DLManagedTensorVersioned *managed = NULL;

    if (!versioned && info_of(tensor).read_only)
        return PyErr_Format(PyExc_BufferError,
                            "a read-only tensor needs DLPack 1.0: give max_version");
    if (frl_tensor_to_dlpack(handle_of(tensor), &managed) != FRL_OK)
        return PyErr_Format(PyExc_BufferError, "%s", frl_last_error());
    managed->flags |= copied ? DL_COPIED : 0;
    ((struct dlpack_export *)managed)->on_any_stream = on_any_stream;
    struct DLManagedTensor *old = versioned ? NULL : malloc(sizeof *old);

    if (old)
        *old = (struct DLManagedTensor){managed->tensor, managed, delete_wrapper_of_versioned};
    PyObject *capsule = versioned ? PyCapsule_New(managed, versioned_name, capsule_destroy)
                        : old     ? PyCapsule_New(old, old_name, capsule_destroy)
                                  : PyErr_NoMemory();
    if (!capsule) {
        managed->deleter(managed);
        free(old);
    }
    return capsule;
}

static int device_type_of(const frl_tensor_info *info)
{
    return info->device_type == FRL_DEVICE_CPU ? DL_CPU : DL_CUDA;
}

PyObject *tensor_dlpack_device(PyObject *self, PyObject *unused)
{
    frl_tensor_info info = info_of(self);

    return Py_BuildValue("(ii)", device_type_of(&info), info.device_ordinal);
}

/* Another stream may be gone by the time of the deleter, which therefore waits for all. */
static bool is_default_stream(PyObject *stream)
{
    enum {
        LEGACY_STREAM = 1
    };
    int overflow = 0;

    return stream == Py_None ||
           (PyLong_Check(stream) && PyLong_AsLongAndOverflow(stream, &overflow) == LEGACY_STREAM);
}

PyObject *tensor_dlpack(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    frl_tensor_info info = info_of(self);
    int major = 0, minor = 0, type = device_type_of(&info), ordinal = info.device_ordinal;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|$OOOO:__dlpack__",
                                     KEYWORDS("stream", "max_version", "dl_device", "copy"),
                                     &stream, &version, &device, &copy) ||
        (version != Py_None && !PyArg_Parse(version, "(ii)", &major, &minor)) ||
        (device != Py_None && !PyArg_Parse(device, "(ii)", &type, &ordinal)))
        return NULL;
    if (type == device_type_of(&info) && ordinal == info.device_ordinal && copy != Py_True)
        return capsule_of(self, major >= DL_MAJOR, false, !is_default_stream(stream));
    if (type != DL_CPU || copy == Py_False)
        return PyErr_Format(PyExc_BufferError, "that takes a copy, which can only go to the CPU");
    OWNED on_host = tensor_host_copy(NULL, self);
    return on_host ? capsule_of(on_host, major >= DL_MAJOR, true, false) : NULL;
}

static bool import_managed(struct DLManagedTensorVersioned *managed, frl_tensor *out)
{
    frl_device device = {0};
    char name[32];

    if (managed->major == DL_MAJOR && managed->tensor.device_type == DL_CUDA) {
        snprintf(name, sizeof name, "cuda:%d", managed->tensor.device_id);
        if (!open_device(name, &(frl_device_options){sizeof(frl_device_options), 1}, &device))
            return false;
    }
    /* A GPU's import waits for the producer's stream. */
    PyThreadState *state = PyEval_SaveThread();
    frl_status status = frl_tensor_from_dlpack(device, managed, out);

    frl_device_release(device);
    PyEval_RestoreThread(state);
    return !failed(status);
}

PyObject *tensor_from_capsule(PyObject *module, PyObject *capsule)
{
    bool versioned = PyCapsule_IsValid(capsule, versioned_name);
    const char *name = versioned ? versioned_name : old_name;
    struct DLManagedTensorVersioned *wrapper = NULL;
    frl_tensor tensor = {0};

    if (!PyCapsule_IsValid(capsule, name))
        return raise_as(FRL_INVALID_ARGUMENT,
                        "%R is no DLPack capsule, or one that has been consumed", capsule);
    void *managed = PyCapsule_GetPointer(capsule, name);
    if (!versioned) {
        wrapper = malloc(sizeof *wrapper);
        if (!wrapper)
            return PyErr_NoMemory();
        *wrapper = (struct DLManagedTensorVersioned){
            .major = DL_MAJOR,
            .manager = managed,
            .deleter = delete_wrapper_of_old,
            .tensor = ((struct DLManagedTensor *)managed)->tensor};
    }
    /* Claimed before the GIL is let go. */
    PyCapsule_SetName(capsule, versioned ? "used_dltensor_versioned" : "used_dltensor");
    if (import_managed(versioned ? managed : wrapper, &tensor))
        return tensor_adopt(tensor);
    PyCapsule_SetName(capsule, name);
    free(wrapper);
    return NULL;
}
