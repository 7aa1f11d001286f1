/* The Model and Predictor types, and their runs. */
#ifndef FERRULE_PYTHON_MODEL_H
#define FERRULE_PYTHON_MODEL_H

#include "module.h"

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

/* ---- inspection.c ---- */

void watcher_note_value(void *watcher, const frl_checked_value *value);

extern PyMethodDef inspection_functions[];

/* ---- describe.c ---- */

PyObject *describe_inputs(frl_model model);
PyObject *describe_outputs(frl_model model);
PyObject *describe_defaults(frl_model model);
PyObject *describe_metadata(frl_model model);

extern PyType_Spec model_spec, predictor_spec;
extern PyTypeObject *model_type, *predictor_type;

frl_model model_handle_of(PyObject *model);

/* Takes over the handle, also when it fails. */
PyObject *predictor_adopt(frl_predictor handle, const struct signature *signature);

PyObject *enter_context(PyObject *self, PyObject *unused);

#endif
