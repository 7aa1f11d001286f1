/* The extension module ferrule._core: the stable ABI of Python 3.11, over the public C interface.
 */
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

/* ---- module.c ---- */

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

/* ---- tensor.c ---- */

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

/* ---- operations.c ---- */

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

/* ---- methods.c, operators.c, gradients.c, indexing.c: the rest of Tensor ---- */

extern PyMethodDef eager_methods[], gradient_methods[], eager_functions[];
extern PyGetSetDef gradient_properties[];
extern PyType_Slot operator_slots[];

PyObject *tensor_reversed_axes(PyObject *self, void *unused);
PyObject *tensor_get_item(PyObject *self, PyObject *key);
int tensor_set_item(PyObject *self, PyObject *key, PyObject *value);

/* ---- maps.c ---- */

/* A dict, or a list of them. */
PyObject *maps_to_python(frl_tensor maps, const frl_tensor_info *info);

/* A Tensor, for a run's input. */
PyObject *maps_from_python(PyObject *value, frl_tensor_kind kind, frl_dtype key_dtype,
                           frl_dtype dtype);

/* ---- run.c ---- */

/* The bytes of signature.ports, for each input. */
enum {
    PORT_DTYPE,
    PORT_KIND,
    PORT_OPTIONAL,
    PORT_KEY_DTYPE,
    PORT_BYTES
};

/* What runs need of a model: tuples of names, and bytes that describe the inputs. */
struct signature {
    PyObject *inputs, *outputs;
    PyObject *ports;
    PyObject *all_outputs; /* the others leave out a predictor's state */
};

/* `role` is "input" or "output". */
bool find_name(const char *role, PyObject *name, PyObject *names, size_t *out);

bool signature_read(frl_model model, struct signature *out);
struct signature signature_copy(const struct signature *signature);
void signature_clear(struct signature *signature);

struct predictor_object {
    PyObject head;
    frl_predictor handle;
    struct signature signature, whole; /* of its runs, and of its model */
    uint64_t version;
    bool is_closed;
};

PyObject *predictor_tie(PyObject *self, PyObject *arguments, PyObject *keywords);
PyObject *predictor_reset(PyObject *self, PyObject *unused);
PyObject *predictor_truncate(PyObject *self, PyObject *argument);
PyObject *predictor_get_length(PyObject *self, void *unused);
PyObject *predictor_get_state(PyObject *self, PyObject *name);
PyObject *predictor_set_state(PyObject *self, PyObject *arguments);

#define RUN_SIGNATURE \
    "run($self, inputs, outputs=None, *, timeout=None, outputs_on_device=False)\n--\n\n"

PyObject *run_with(frl_predictor predictor, const struct signature *signature, PyObject *arguments,
                   PyObject *keywords, uint64_t *version);

/* For should_stop. `state` is the address of what PyEval_SaveThread gave. */
bool was_interrupted(void *state);

/* For a should_stop that outlives the call that sets it: keep the thread's state in `waiting`. */
extern _Thread_local PyThreadState *waiting;
bool waiter_was_interrupted(void *unused);

/* ---- bound.c ---- */

/* Puts in `handles` those of the outputs for which the dict `into` has a Tensor. Returns a tuple of
 * each output's Tensor or None, which keeps them alive. */
PyObject *bind_destinations(PyObject *into, PyObject *names, frl_tensor *handles);

/* The context of a run's callbacks. */
struct watcher {
    PyThreadState *state; /* what PyEval_SaveThread gave */
    PyObject *stop;       /* a callable that ends the run by answering true, or None */
    PyObject *steps;      /* a list that gets a tuple for each kernel, or None */
    PyObject *values;     /* the same for each value of a checked run */
    bool has_raised;
};

bool watcher_should_stop(void *watcher);
void watcher_note_step(void *watcher, const frl_profile_step *step);

extern PyMethodDef binding_functions[];

/* ---- comm.c, video.c ---- */

extern PyMethodDef comm_functions[], video_functions[], detector_functions[];

/* ---- inspection.c ---- */

void watcher_note_value(void *watcher, const frl_checked_value *value);

extern PyMethodDef inspection_functions[];

/* ---- describe.c ---- */

PyObject *describe_inputs(frl_model model);
PyObject *describe_outputs(frl_model model);
PyObject *describe_defaults(frl_model model);
PyObject *describe_metadata(frl_model model);

/* ---- model.c, predictor.c ---- */

extern PyType_Spec model_spec, predictor_spec;
extern PyTypeObject *model_type, *predictor_type;

frl_model model_handle_of(PyObject *model);

/* Takes over the handle, also when it fails. */
PyObject *predictor_adopt(frl_predictor handle, const struct signature *signature);

PyObject *enter_context(PyObject *self, PyObject *unused);

#endif
