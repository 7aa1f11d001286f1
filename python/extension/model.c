/* The Model type. A closed one keeps its stale handles, which the library refuses by itself. */
#include "model.h"
#include "extension/predictor_pool.h"
#include "tensor.h"

#include <string.h>

struct model_object {
    PyObject head;
    frl_device device;
    frl_model handle;
    struct signature signature;
    bool closed;
    struct predictor_pool pool;
};

static struct model_object *own(PyObject *self)
{
    return (struct model_object *)self;
}

PyTypeObject *model_type;

frl_model model_handle_of(PyObject *model)
{
    return own(model)->handle;
}

/* Loads the first version if there are `options`, and else the next. */
static bool load(struct model_object *self, PyObject *source, const frl_model_options *options)
{
    OWNED path = NULL;
    Py_buffer bytes = {0};
    frl_model model = self->handle;

    if (PyObject_CheckBuffer(source) ? PyObject_GetBuffer(source, &bytes, PyBUF_SIMPLE) != 0
                                     : !PyUnicode_FSConverter(source, &path))
        return false;
    const char *name = path ? PyBytes_AsString(path) : NULL;
    size_t size = (size_t)bytes.len;
    PyThreadState *state = PyEval_SaveThread();
    frl_status status =
        name ? (options ? frl_model_load(self->device, name, options, &model)
                        : frl_model_reload(model, name))
             : (options ? frl_model_load_memory(self->device, bytes.buf, size, options, &model)
                        : frl_model_reload_memory(model, bytes.buf, size));

    PyEval_RestoreThread(state);
    if (!path)
        PyBuffer_Release(&bytes);
    self->handle = model;
    return !failed(status);
}

static bool read_precision(const char *name, frl_precision *out)
{
    static const char *const names[] = {"fp32", "tf32", "fp16", "bf16"};

    for (*out = FRL_PRECISION_FP32; *out <= FRL_PRECISION_BF16; ++*out) {
        if (strcmp(name, names[*out]) == 0)
            return true;
    }
    return raise_as(FRL_INVALID_ARGUMENT, "precision is fp32, tf32, fp16 or bf16, not '%s'", name);
}

static int read_count(PyObject *value, void *out)
{
    *(int64_t *)out = value == Py_None ? 0 : PyLong_AsLongLong(value);
    if (!PyErr_Occurred() && *(int64_t *)out < 0)
        raise_as(FRL_INVALID_ARGUMENT, "threads and memory_limit cannot be negative");
    return !PyErr_Occurred();
}

/* Models that ask for nothing special share the default device, and so its threads. */
static bool choose_device(const char *name, const frl_device_options *options, frl_device *out)
{
    return (strcmp(name, "cpu") == 0 && !options->threads && !options->memory_limit) ||
           open_device(name, options, out);
}

/* The text lasts as long as the list `keep`. */
static const char *kept_name(PyObject *name, PyObject *keep)
{
    OWNED bytes = PyUnicode_AsEncodedString(name, "utf-8", "surrogateescape");
    char *text = NULL;

    return bytes && PyList_Append(keep, bytes) == 0 &&
                   PyBytes_AsStringAndSize(bytes, &text, NULL) == 0
               ? text
               : NULL;
}

static const char *kept_path(PyObject *path, PyObject *keep)
{
    OWNED bytes = NULL;

    return PyUnicode_FSConverter(path, &bytes) && PyList_Append(keep, bytes) == 0
               ? PyBytes_AsString(bytes)
               : NULL;
}

/* From one of them, or several, or NULL. */
static bool read_texts(PyObject *given, const char *(*convert)(PyObject *, PyObject *),
                       PyObject *keep, const char *const **out, size_t *count)
{
    if (!given)
        return true;
    OWNED items = PyUnicode_Check(given) || PyObject_HasAttrString(given, "__fspath__")
                      ? PyTuple_Pack(1, given)
                      : PySequence_Tuple(given);

    *count = items ? (size_t)PyTuple_Size(items) : 0;
    const char **texts = items ? kept_block(keep, *count * sizeof *texts) : NULL;

    for (size_t i = 0; texts && i < *count; i++) {
        texts[i] = convert(PyTuple_GetItem(items, (Py_ssize_t)i), keep);
        if (!texts[i])
            return false;
    }
    *out = texts;
    return texts != NULL;
}

static bool read_weights(PyObject *given, PyObject *keep, frl_model_options *options)
{
    OWNED copy = PyObject_CallFunctionObjArgs((PyObject *)&PyDict_Type, given, NULL);
    const size_t count = copy ? (size_t)PyDict_Size(copy) : 0;
    frl_weight *weights = copy ? kept_block(keep, count * sizeof *weights) : NULL;
    PyObject *name = NULL, *value = NULL;
    Py_ssize_t position = 0;

    for (size_t i = 0; weights && i < count && PyDict_Next(copy, &position, &name, &value); i++) {
        const char *text = kept_name(name, keep);
        OWNED tensor = text ? as_tensor(value, FRL_UNDEFINED) : NULL;

        if (!tensor || PyList_Append(keep, tensor) != 0)
            return false;
        weights[i] = (frl_weight){text, handle_of(tensor)};
    }
    options->weights = weights;
    options->weight_count = count;
    return weights != NULL;
}

static PyObject *model_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    frl_device_options device_options = FRL_SIZED(frl_device_options);
    frl_model_options options = FRL_SIZED(frl_model_options);
    const char *device = "cpu", *precision = "fp32";
    PyObject *source = NULL, *given_folder = Py_None, *overridable = NULL, *weights = Py_None;
    OWNED folder = NULL;
    OWNED keep = PyList_New(0);
    PyObject *values = NULL, *libraries = NULL;
    int infer_outputs = false, reference = false, validate = false, checkable = false;

    if (!keep ||
        !PyArg_ParseTupleAndKeywords(
            arguments, keywords, "O|sO&s$O&OOOpOOppp:Model",
            KEYWORDS("source", "device", "threads", "precision", "memory_limit", "data_folder",
                     "overridable", "weights", "infer_outputs", "inner_values",
                     "operator_libraries", "reference", "validate", "_checkable"),
            &source, &device, read_count, &device_options.threads, &precision, read_count,
            &device_options.memory_limit, &given_folder, &overridable, &weights, &infer_outputs,
            &values, &libraries, &reference, &validate, &checkable) ||
        !read_texts(overridable, kept_name, keep, &options.overridable,
                    &options.overridable_count) ||
        !read_texts(values, kept_name, keep, &options.inner_values, &options.inner_value_count) ||
        !read_texts(libraries, kept_path, keep, &options.operator_libraries,
                    &options.operator_library_count) ||
        (weights != Py_None && !read_weights(weights, keep, &options)) ||
        !read_precision(precision, &options.precision) ||
        (given_folder != Py_None && !PyUnicode_FSConverter(given_folder, &folder)))
        return NULL;
    OWNED self = PyType_GenericAlloc(type, 0);

    options.infer_outputs = infer_outputs;
    options.reference = reference;
    options.validate = validate;
    options.checkable = checkable;
    options.data_folder = folder ? PyBytes_AsString(folder) : NULL;
    return self && choose_device(device, &device_options, &own(self)->device) &&
                   load(own(self), source, &options) &&
                   signature_read(own(self)->handle, &own(self)->signature)
               ? Py_NewRef(self)
               : NULL;
}

static void release_all(struct model_object *self)
{
    self->closed = true;
    predictor_pool_clear(&self->pool);
    frl_model_release(self->handle);
    frl_device_release(self->device);
}

static void model_dealloc(PyObject *self)
{
    release_all(own(self));
    signature_clear(&own(self)->signature);
    free_instance(self);
}

static PyObject *model_close(PyObject *self, PyObject *unused)
{
    release_all(own(self));
    return Py_NewRef(Py_None);
}

static bool is_open(PyObject *self)
{
    return !own(self)->closed || raise_as(FRL_STALE_HANDLE, "the model is closed");
}

static PyObject *model_run(PyObject *object, PyObject *arguments, PyObject *keywords)
{
    struct model_object *self = own(object);
    frl_predictor predictor = {0};

    if (!is_open(object) || failed(predictor_pool_take(&self->pool, self->handle, &predictor)))
        return NULL;
    PyObject *results = run_with(predictor, &self->signature, arguments, keywords, NULL);

    if (self->closed)
        frl_predictor_release(predictor);
    else
        predictor_pool_give(&self->pool, predictor);
    return results;
}

static PyObject *model_reload(PyObject *self, PyObject *source)
{
    return is_open(self) && load(own(self), source, NULL) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *model_predictor(PyObject *self, PyObject *unused)
{
    frl_predictor predictor = {0};

    return is_open(self) && !failed(frl_predictor_create(own(self)->handle, &predictor))
               ? predictor_adopt(predictor, &own(self)->signature)
               : NULL;
}

static PyObject *model_trim(PyObject *self, PyObject *unused)
{
    return is_open(self) && !failed(frl_device_trim(own(self)->device)) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *get_closed(PyObject *self, void *unused)
{
    return PyBool_FromLong(own(self)->closed);
}

static PyObject *get_version(PyObject *self, void *unused)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    return is_open(self) && !failed(frl_model_get_info(own(self)->handle, &info))
               ? PyLong_FromUnsignedLongLong(info.version)
               : NULL;
}

static PyObject *get_device(PyObject *self, void *unused)
{
    frl_device_info info = FRL_SIZED(frl_device_info);

    return is_open(self) && !failed(frl_device_get_info(own(self)->device, &info))
               ? text_of(info.name)
               : NULL;
}

/* The closure says which description is wanted. */
static PyObject *get_description(PyObject *self, void *describe)
{
    frl_predictor keeper = {0};

    /* Describing runs Python code, during which another thread may close the model. */
    if (!is_open(self) || failed(frl_predictor_create(own(self)->handle, &keeper)))
        return NULL;
    PyObject *description = ((PyObject * (*)(frl_model)) describe)(own(self)->handle);
    frl_predictor_release(keeper);
    return description;
}

static PyMethodDef methods[] = {
    {"run", METHOD(model_run), METH_VARARGS | METH_KEYWORDS,
     RUN_SIGNATURE
     "Runs the current version, from any thread, and returns the outputs by name.\n\n"
     "`inputs` maps names to arrays, tensors or lists; a lone input needs no name. `outputs` "
     "names\n"
     "the ones to compute. `timeout` is in seconds. With `outputs_on_device`, results stay on the "
     "GPU."},
    {"reload", model_reload, METH_O,
     "reload($self, source, /)\n--\n\nMakes another file, or bytes, the current version.\n\n"
     "Runs in flight finish on the old one. If it raises, the old one serves on."},
    {"predictor", model_predictor, METH_NOARGS,
     "predictor($self)\n--\n\nA Predictor: for cancelling runs, and for knowing which version "
     "served."},
    {"trim", model_trim, METH_NOARGS,
     "trim($self)\n--\n\nFrees the device's cached plans and idle arenas."},
    {"close", model_close, METH_NOARGS,
     "close($self)\n--\n\nFrees the model, once its runs in flight and its predictors are done."},
    {"__enter__", enter_context, METH_NOARGS, "__enter__($self)\n--\n\nReturns the model."},
    {"__exit__", model_close, METH_VARARGS, "__exit__($self, *exception)\n--\n\nCloses it."},
    {0},
};

static PyGetSetDef properties[] = {
    {"inputs", get_description, NULL, "A ValueInfo for each input.", describe_inputs},
    {"outputs", get_description, NULL, "A ValueInfo for each output.", describe_outputs},
    {"defaults", get_description, NULL, "A ValueInfo for each input that the file has a value for.",
     describe_defaults},
    {"metadata", get_description, NULL, "What the file says of itself.", describe_metadata},
    {"version", get_version, NULL, "1 after the load, and one more after each reload."},
    {"device", get_device, NULL, "Where it runs: 'cpu' or 'cuda:N'."},
    {"closed", get_closed, NULL, "Whether close() has been called."},
    {0},
};

PyType_Spec model_spec = {
    .name = "ferrule.Model",
    .basicsize = sizeof(struct model_object),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots = (PyType_Slot[]){
        {Py_tp_doc,
         "Model(source, device='cpu', threads=None, precision='fp32', *, memory_limit=None, "
         "data_folder=None, overridable=(), weights=None, infer_outputs=False, inner_values=(), "
         "operator_libraries=(), reference=False, validate=False)\n--\n\n"
         "A network from a path or from bytes. It serves many threads at once.\n\n"
         "`device` is cpu, cuda, cuda:N or auto. `memory_limit` is in bytes. `data_folder` holds\n"
         "the external data of a model given as bytes. `overridable` names the defaults that runs\n"
         "may feed. `weights` maps names to arrays, which replace the file's. `infer_outputs`\n"
         "completes the types and shapes in `outputs`. `inner_values` names values of the file "
         "that\n"
         "become outputs too. `operator_libraries` are shared libraries with operators of your "
         "own.\n"
         "`reference` runs every node as written, on the slow reference kernels. `validate` raises "
         "at\n"
         "once what is sure to fail a run."},
        {Py_tp_new, model_new},
        {Py_tp_dealloc, model_dealloc},
        {Py_tp_methods, methods},
        {Py_tp_getset, properties},
        {0},
    }};
