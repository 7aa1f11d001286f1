/* The functions under ferrule.comm, which keeps the handles as integers. */
#include "model.h"
#include "tensor.h"

#include <string.h>

static PyObject *create_id(PyObject *module, PyObject *unused)
{
    frl_comm_id id;

    return failed(frl_comm_create_id(&id)) ? NULL
                                           : PyBytes_FromStringAndSize(id.bytes, sizeof id.bytes);
}

static PyObject *join(PyObject *module, PyObject *arguments)
{
    frl_comm_options options = {sizeof options, .should_stop = waiter_was_interrupted};
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    const char *bytes = NULL, *device = NULL;
    Py_ssize_t length = 0;
    frl_comm_id id = {0};
    frl_comm comm = {0};
    int rank = 0, size = 0;

    if (!PyArg_ParseTuple(arguments, "z#iisdd:join", &bytes, &length, &rank, &size, &device,
                          &options.join_timeout_seconds, &options.timeout_seconds))
        return NULL;
    if (bytes && length != sizeof id)
        return raise_as(FRL_INVALID_ARGUMENT, "an id has %zu bytes, not %zd", sizeof id, length);
    if (bytes)
        memcpy(&id, bytes, sizeof id);
    if (!open_device(device, NULL, &options.device))
        return NULL;
    PyThreadState *state = waiting = PyEval_SaveThread();
    frl_status status = bytes ? frl_comm_join(&id, rank, size, &options, &comm)
                              : frl_comm_join_world(&options, &comm);

    if (status == FRL_OK)
        status = frl_comm_get_info(comm, &info);
    PyEval_RestoreThread(state);
    PyObject *result = failed(status) ? NULL
                                      : Py_BuildValue("KKiis", comm.id, options.device.id,
                                                      info.rank, info.rank_count, info.transport);

    if (!result) {
        frl_comm_release(comm);
        frl_device_release(options.device);
    }
    return result;
}

static PyObject *release(PyObject *module, PyObject *arguments)
{
    unsigned long long comm = 0, device = 0;

    if (!PyArg_ParseTuple(arguments, "KK", &comm, &device))
        return NULL;
    frl_comm_release((frl_comm){comm});
    frl_device_release((frl_device){device});
    return Py_NewRef(Py_None);
}

static PyObject *refuse(PyObject *module, PyObject *arguments)
{
    unsigned long long comm = 0;
    const char *reason = NULL;

    if (!PyArg_ParseTuple(arguments, "Ky", &comm, &reason))
        return NULL;
    PyThreadState *state = waiting = PyEval_SaveThread();
    frl_comm_refuse((frl_comm){comm}, reason);
    PyEval_RestoreThread(state);
    return PyErr_Occurred() ? NULL : Py_NewRef(Py_None);
}

static PyObject *zeros(PyObject *module, PyObject *arguments)
{
    unsigned long long device = 0;
    const char *name = NULL, *shape = NULL;
    Py_ssize_t length = 0;
    int64_t dims[MOST_AXES];
    frl_tensor tensor = {0};

    if (!PyArg_ParseTuple(arguments, "Ksy#", &device, &name, &shape, &length))
        return NULL;
    const frl_dtype dtype = dtype_named(name);

    if (!dtype)
        return NULL;
    if ((size_t)length > sizeof dims)
        return raise_as(FRL_UNSUPPORTED, "a tensor has at most %d axes", MOST_AXES);
    memcpy(dims, shape, (size_t)length);
    return failed(frl_tensor_create((frl_device){device}, dtype, dims,
                                    (size_t)length / sizeof *dims, &tensor))
               ? NULL
               : tensor_adopt(tensor);
}

struct call {
    frl_comm comm;
    const char *name;
    frl_tensor send, receive;
    int reduction, root, source;
    const uint64_t *lists[4]; /* the counts and displacements to send, and those to receive */
};

static frl_status dispatch(const struct call *c)
{
    const frl_stream now = {0};
    const frl_reduction reduction = (frl_reduction)c->reduction;

#define IF_NAMED(operation, ...)          \
    if (strcmp(c->name, #operation) == 0) \
    return frl_comm_##operation(c->comm, __VA_ARGS__)

    IF_NAMED(all_reduce, c->send, c->receive, reduction, now);
    IF_NAMED(all_gather, c->send, c->receive, now);
    IF_NAMED(all_gather_v, c->send, c->receive, c->lists[2], c->lists[3], now);
    IF_NAMED(all_to_all, c->send, c->receive, now);
    IF_NAMED(all_to_all_v, c->send, c->lists[0], c->lists[1], c->receive, c->lists[2], c->lists[3],
             now);
    IF_NAMED(broadcast, c->receive, c->root, now);
    IF_NAMED(reduce, c->send, c->receive, reduction, c->root, now);
    IF_NAMED(reduce_scatter, c->send, c->receive, reduction, now);
    IF_NAMED(reduce_scatter_v, c->send, c->lists[0], c->lists[1], c->receive, reduction, now);
    IF_NAMED(scatter, c->send, c->receive, c->root, now);
    IF_NAMED(send, c->send, c->root, now);
    IF_NAMED(receive, c->receive, c->source, now);
    IF_NAMED(send_receive, c->send, c->root, c->receive, c->source, now);
    return frl_comm_barrier(c->comm, now);
}

static int read_tensor(PyObject *object, void *out)
{
    if (object != Py_None && !is_tensor(object))
        return PyErr_Format(PyExc_TypeError, "a Tensor or None is needed") != NULL;
    *(frl_tensor *)out = object == Py_None ? (frl_tensor){0} : handle_of(object);
    return true;
}

static PyObject *call(PyObject *module, PyObject *arguments)
{
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    unsigned long long comm = 0;
    Py_ssize_t lengths[4] = {0};
    struct call c = {0};

    if (!PyArg_ParseTuple(arguments, "KsO&O&iii|z#z#z#z#", &comm, &c.name, read_tensor, &c.send,
                          read_tensor, &c.receive, &c.reduction, &c.root, &c.source, &c.lists[0],
                          &lengths[0], &c.lists[1], &lengths[1], &c.lists[2], &lengths[2],
                          &c.lists[3], &lengths[3]))
        return NULL;
    c.comm.id = comm;
    if (failed(frl_comm_get_info(c.comm, &info)))
        return NULL;
    for (int i = 0; i < 4; i++) {
        if (c.lists[i] && (size_t)lengths[i] != (size_t)info.rank_count * sizeof(uint64_t))
            return raise_as(FRL_INVALID_ARGUMENT, "a list must have an entry for each rank");
    }
    PyThreadState *state = waiting = PyEval_SaveThread();
    frl_status status = dispatch(&c);

    PyEval_RestoreThread(state);
    return failed(status) ? NULL : Py_NewRef(Py_None);
}

PyMethodDef comm_functions[] = {{"_comm_create_id", create_id, METH_NOARGS},
                                {"_comm_join", join, METH_VARARGS},
                                {"_comm_release", release, METH_VARARGS},
                                {"_comm_refuse", refuse, METH_VARARGS},
                                {"_comm_call", call, METH_VARARGS},
                                {"_zeros", zeros, METH_VARARGS},
                                {0}};
