/* Tensor's members for gradients. */
#include "operations.h"
#include "tensor.h"

static struct tensor_object *own(PyObject *self)
{
    return (struct tensor_object *)self;
}

static frl_variable_info variable_info(PyObject *self)
{
    frl_variable_info info = {sizeof info, .stop_gradient = true, .is_leaf = true};

    if (own(self)->variable.id != 0)
        frl_variable_get_info(own(self)->variable, &info);
    return info;
}

static PyObject *none_unless(bool failure)
{
    return failure ? NULL : Py_NewRef(Py_None);
}

/* -1, with an exception, for anything but a bool. */
static int read_flag(PyObject *value)
{
    if (!value || !PyBool_Check(value))
        PyErr_SetString(PyExc_TypeError, "this flag must be True or False");
    return value && PyBool_Check(value) ? value == Py_True : -1;
}

static PyObject *get_stop_gradient(PyObject *self, void *unused)
{
    return PyBool_FromLong(variable_info(self).stop_gradient);
}

static int set_stop_gradient(PyObject *self, PyObject *value, void *unused)
{
    int stop = read_flag(value);

    if (stop < 0 || stop == variable_info(self).stop_gradient)
        return stop < 0 ? -1 : 0;
    return variable_of(self).id &&
                   !failed(frl_variable_set_stop_gradient(own(self)->variable, stop))
               ? 0
               : -1;
}

static PyObject *get_persistable(PyObject *self, void *unused)
{
    return PyBool_FromLong(own(self)->persistable);
}

static int set_persistable(PyObject *self, PyObject *value, void *unused)
{
    if (read_flag(value) < 0)
        return -1;
    own(self)->persistable = value == Py_True;
    return 0;
}

static PyObject *get_is_leaf(PyObject *self, void *unused)
{
    return PyBool_FromLong(variable_info(self).is_leaf);
}

static PyObject *get_grad(PyObject *self, void *unused)
{
    frl_tensor gradient = {0};

    if (own(self)->variable.id && failed(frl_variable_get_grad(own(self)->variable, &gradient)))
        return NULL;
    return gradient.id ? tensor_adopt(gradient) : Py_NewRef(Py_None);
}

/* For `t.grad = None`, and for the assignment that ends `t.grad *= 0.5`. */
static int set_grad(PyObject *self, PyObject *value, void *unused)
{
    if (!value || value == Py_None)
        return own(self)->variable.id && failed(frl_variable_clear_grad(own(self)->variable, false))
                   ? -1
                   : 0;
    OWNED gradient = get_grad(self, NULL);
    OWNED source = gradient == Py_None
                       ? raise_as(FRL_INVALID_ARGUMENT, "there is no gradient to overwrite")
                   : gradient ? as_tensor(value, info_of(self).dtype)
                              : NULL;

    return source && !failed(frl_tensor_copy(handle_of(source), handle_of(gradient))) ? 0 : -1;
}

static PyObject *backward(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    PyObject *given = Py_None;
    int retain = false;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|Op:backward",
                                     KEYWORDS("grad_tensor", "retain_graph"), &given, &retain))
        return NULL;
    OWNED seed = given == Py_None ? Py_NewRef(given) : as_tensor(given, info_of(self).dtype);
    frl_variable variable = seed ? variable_of(self) : (frl_variable){0};

    if (variable.id == 0)
        return NULL;
    frl_tensor start = seed == Py_None ? (frl_tensor){0} : handle_of(seed);
    PyThreadState *state = PyEval_SaveThread();
    frl_status status = frl_variable_backward(variable, start, retain);
    PyEval_RestoreThread(state);
    return none_unless(failed(status));
}

static PyObject *clear_grad(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    int set_to_zero = true;

    return none_unless(!PyArg_ParseTupleAndKeywords(arguments, keywords, "|p:clear_grad",
                                                    KEYWORDS("set_to_zero"), &set_to_zero) ||
                       (own(self)->variable.id &&
                        failed(frl_variable_clear_grad(own(self)->variable, set_to_zero))));
}

static PyObject *retain_grads(PyObject *self, PyObject *unused)
{
    return none_unless(!variable_of(self).id ||
                       failed(frl_variable_retain_grad(own(self)->variable)));
}

/* What has no variable, such as strings or a GPU's tensor, is outside every graph already. */
static PyObject *detach(PyObject *self, PyObject *unused)
{
    frl_variable variable = {0};
    frl_status status = frl_variable_create(own(self)->tensor, &variable);

    if (status == FRL_UNSUPPORTED)
        return Py_NewRef(self);
    PyObject *alias = failed(status) ? NULL : tensor_adopt_variable(variable);
    if (alias)
        own(alias)->persistable = own(self)->persistable;
    return alias;
}

static PyObject *detach_in_place(PyObject *self, PyObject *unused)
{
    if (own(self)->variable.id && failed(frl_variable_detach(own(self)->variable)))
        return NULL;
    return Py_NewRef(self);
}

#define CLEARING "($self, set_to_zero=True)\n--\n\nFills the gradient with zeros, or else drops it."

PyMethodDef gradient_methods[] = {
    {"backward", METHOD(backward), METH_VARARGS | METH_KEYWORDS,
     "backward($self, grad_tensor=None, retain_graph=False)\n--\n\n"
     "Adds to the gradient of each leaf, starting from grad_tensor or from ones.\n\n"
     "It raises, and changes no gradient, if a value that it needs has been overwritten, or freed "
     "by\n"
     "an earlier pass without retain_graph."},
    {"clear_grad", METHOD(clear_grad), METH_VARARGS | METH_KEYWORDS, "clear_grad" CLEARING},
    {"clear_gradient", METHOD(clear_grad), METH_VARARGS | METH_KEYWORDS, "clear_gradient" CLEARING},
    {"retain_grads", retain_grads, METH_NOARGS,
     "retain_grads($self)\n--\n\nMakes backward keep this tensor's gradient, though it is no "
     "leaf."},
    {"detach", detach, METH_NOARGS,
     "detach($self)\n--\n\nA new tensor outside the graph that shares this one's memory."},
    {"detach_", detach_in_place, METH_NOARGS,
     "detach_($self)\n--\n\nCuts this tensor from the graph, drops its gradient, and returns it."},
    {0},
};

PyGetSetDef gradient_properties[] = {
    {"stop_gradient", get_stop_gradient, set_stop_gradient,
     "True if no gradient is computed for the tensor, or flows back through it."},
    {"persistable", get_persistable, set_persistable, "Marks what is kept across iterations."},
    {"is_leaf", get_is_leaf, NULL, "True if the user made the tensor, or stop_gradient is set."},
    {"grad", get_grad, set_grad,
     "The sum of the gradients so far, or None. Assigning overwrites or drops it."},
    {0},
};
