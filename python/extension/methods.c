/* Tensor's eager methods, and the functions that take several tensors. */
#include "operations.h"
#include "tensor.h"

#include <float.h>

#define UNARY(name, code)                                   \
    static PyObject *name(PyObject *self, PyObject *unused) \
    {                                                       \
        return apply(&(struct operation){code}, &self, 1);  \
    }
#define WITH_OPERAND(name, code, in_place)                                                   \
    static PyObject *name(PyObject *self, PyObject *operand)                                 \
    {                                                                                        \
        return apply(&(struct operation){code, in_place}, (PyObject *[]){self, operand}, 2); \
    }
#define REDUCTION(name, code)                                                      \
    static PyObject *name(PyObject *self, PyObject *arguments, PyObject *keywords) \
    {                                                                              \
        return reduce(code, self, arguments, keywords);                            \
    }

UNARY(tensor_abs, FRL_OP_ABS)
UNARY(tensor_sqrt, FRL_OP_SQRT)
UNARY(tensor_exp, FRL_OP_EXP)
UNARY(tensor_log, FRL_OP_LOG)
UNARY(tensor_tanh, FRL_OP_TANH)
UNARY(tensor_sigmoid, FRL_OP_SIGMOID)
UNARY(tensor_relu, FRL_OP_RELU)
UNARY(tensor_gelu, FRL_OP_GELU)
WITH_OPERAND(tensor_pow, FRL_OP_POWER, false)
WITH_OPERAND(tensor_matmul, FRL_OP_MATMUL, false)
WITH_OPERAND(tensor_cross_entropy, FRL_OP_CROSS_ENTROPY, false)
WITH_OPERAND(tensor_add_, FRL_OP_ADD, true)
WITH_OPERAND(tensor_subtract_, FRL_OP_SUBTRACT, true)
WITH_OPERAND(tensor_multiply_, FRL_OP_MULTIPLY, true)
WITH_OPERAND(tensor_divide_, FRL_OP_DIVIDE, true)
WITH_OPERAND(tensor_copy_, FRL_OP_ASSIGN, true)

static PyObject *tensor_zero_(PyObject *self, PyObject *unused)
{
    return tensor_copy_(self, Py_False);
}

/* An integer, or a sequence of them, as the operation's arguments. */
static bool read_integers(PyObject *given, struct operation *operation)
{
    OWNED items = PySequence_Check(given) ? PySequence_Tuple(given) : PyTuple_Pack(1, given);

    if (items && PyTuple_Size(items) > MOST_AXES)
        raise_as(FRL_UNSUPPORTED, "a tensor has at most %d axes", MOST_AXES);
    for (Py_ssize_t i = 0; !PyErr_Occurred() && i < PyTuple_Size(items); i++)
        operation->arguments[operation->count++] = PyLong_AsLongLong(PyTuple_GetItem(items, i));
    return !PyErr_Occurred();
}

/* For f(1, 2) and f([1, 2]) alike. */
static bool read_spread_integers(PyObject *arguments, struct operation *operation)
{
    return read_integers(PyTuple_Size(arguments) == 1 ? PyTuple_GetItem(arguments, 0) : arguments,
                         operation);
}

static PyObject *reduce(frl_operation code, PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct operation operation = {code};
    PyObject *axes = Py_None, *none = NULL;
    int keep = false;
    frl_tensor_info info = info_of(self);
    int64_t shape[MOST_AXES];
    size_t rank = 0;

    /* The last three are what numpy.sum and its like pass. */
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|Op$pO!O!",
                                     KEYWORDS("axis", "keepdim", "keepdims", "dtype", "out"), &axes,
                                     &keep, &keep, Py_TYPE(Py_None), &none, Py_TYPE(Py_None),
                                     &none) ||
        (axes != Py_None && !read_integers(axes, &operation)))
        return NULL;
    for (; axes == Py_None && operation.count < info.rank; operation.count++)
        operation.arguments[operation.count] = (int64_t)operation.count;
    bool flat = (code == FRL_OP_ARGMAX || code == FRL_OP_ARGMIN) && axes == Py_None;
    OWNED input = flat ? apply_reshape(self, (int64_t[]){-1}, 1) : Py_NewRef(self);
    OWNED result =
        input ? apply(flat ? &(struct operation){code, .count = 1} : &operation, &input, 1) : NULL;

    for (size_t axis = 0; axis < info.rank; axis++) {
        bool reduced = false;

        for (size_t i = 0; i < operation.count; i++)
            reduced |= operation.arguments[i] == (int64_t)axis ||
                       operation.arguments[i] == (int64_t)(axis - info.rank);
        if (!reduced || keep)
            shape[rank++] = reduced ? 1 : info.shape[axis];
    }
    return result ? apply_reshape(result, shape, rank) : NULL;
}

REDUCTION(tensor_sum, FRL_OP_SUM)
REDUCTION(tensor_mean, FRL_OP_MEAN)
REDUCTION(tensor_max, FRL_OP_MAX)
REDUCTION(tensor_min, FRL_OP_MIN)
REDUCTION(tensor_argmax, FRL_OP_ARGMAX)
REDUCTION(tensor_argmin, FRL_OP_ARGMIN)

static PyObject *tensor_softmax(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct operation operation = {FRL_OP_SOFTMAX, .count = 1, .arguments = {-1}};

    return PyArg_ParseTupleAndKeywords(arguments, keywords, "|l:softmax", KEYWORDS("axis"),
                                       operation.arguments)
               ? apply(&operation, &self, 1)
               : NULL;
}

static PyObject *tensor_layer_norm(PyObject *self, PyObject *arguments, PyObject *keywords)
{
    struct operation operation = {FRL_OP_LAYER_NORM, .epsilon = 1e-5F};
    PyObject *weight = Py_None, *bias = Py_None;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "|OOf:layer_norm",
                                     KEYWORDS("weight", "bias", "epsilon"), &weight, &bias,
                                     &operation.epsilon))
        return NULL;
    /* To C, 0 means the default. */
    operation.epsilon = operation.epsilon == 0 ? FLT_MIN : operation.epsilon;
    /* True is a scale of 1. */
    return apply(&operation, (PyObject *[]){self, weight == Py_None ? Py_True : weight, bias},
                 bias != Py_None     ? 3
                 : weight != Py_None ? 2
                                     : 1);
}

static PyObject *tensor_reshape(PyObject *self, PyObject *arguments)
{
    struct operation operation = {FRL_OP_RESHAPE};

    return read_spread_integers(arguments, &operation) ? apply(&operation, &self, 1) : NULL;
}

PyObject *tensor_reversed_axes(PyObject *self, void *unused)
{
    struct operation operation = {FRL_OP_TRANSPOSE, .count = info_of(self).rank};

    for (size_t axis = 0; axis < operation.count; axis++)
        operation.arguments[axis] = -1 - (int64_t)axis;
    return apply(&operation, &self, 1);
}

static PyObject *tensor_transpose(PyObject *self, PyObject *arguments)
{
    struct operation operation = {FRL_OP_TRANSPOSE};

    if (PyTuple_Size(arguments) == 0)
        return tensor_reversed_axes(self, NULL);
    return read_spread_integers(arguments, &operation) ? apply(&operation, &self, 1) : NULL;
}

static PyObject *cast(PyObject *self, frl_dtype dtype)
{
    return dtype
               ? apply(&(struct operation){FRL_OP_CAST, .count = 1, .arguments = {dtype}}, &self, 1)
               : NULL;
}

static PyObject *tensor_astype(PyObject *self, PyObject *dtype)
{
    OWNED name = call_helper("dtype_name", "(O)", dtype);
    const char *text = name ? PyUnicode_AsUTF8AndSize(name, NULL) : NULL;

    return text ? cast(self, dtype_named(text)) : NULL;
}

static PyObject *tensor_clone(PyObject *self, PyObject *unused)
{
    return cast(self, info_of(self).dtype);
}

#define NO_ARGUMENTS(name, text)                                        \
    {                                                                   \
#name, tensor_##name, METH_NOARGS, #name "($self)\n--\n\n" text \
    }
#define ONE_ARGUMENT(name, parameter, text)                                          \
    {                                                                                \
#name, tensor_##name, METH_O, #name "($self, " parameter ", /)\n--\n\n" text \
    }
#define WITH_KEYWORDS(name, parameters, text)                       \
    {                                                               \
#name, METHOD(tensor_##name), METH_VARARGS | METH_KEYWORDS, \
            #name "($self, " parameters ")\n--\n\n" text            \
    }
#define OVER_AXES "axis=None, keepdim=False"

PyMethodDef eager_methods[] = {
    NO_ARGUMENTS(abs, "The magnitude of each element."),
    NO_ARGUMENTS(sqrt, "The square root of each element."),
    NO_ARGUMENTS(exp, "e to the power of each element."),
    NO_ARGUMENTS(log, "The natural logarithm of each element."),
    NO_ARGUMENTS(tanh, "The hyperbolic tangent of each element."),
    NO_ARGUMENTS(sigmoid, "1 / (1 + exp(-x)) of each element."),
    NO_ARGUMENTS(relu, "max(x, 0) of each element."),
    NO_ARGUMENTS(gelu, "The exact GELU of each element."),
    NO_ARGUMENTS(clone, "A contiguous copy, through which gradients flow."),
    NO_ARGUMENTS(zero_, "Fills the tensor with zeros, and returns it."),
    ONE_ARGUMENT(pow, "exponent", "The same as `**`."),
    ONE_ARGUMENT(matmul, "other", "The same as `@`."),
    ONE_ARGUMENT(cross_entropy, "labels", "The mean loss of logits [n, classes] for labels [n]."),
    ONE_ARGUMENT(astype, "dtype", "A copy in another type."),
    ONE_ARGUMENT(add_, "other", "The same as `+=`; returns the tensor."),
    ONE_ARGUMENT(subtract_, "other", "The same as `-=`; returns the tensor."),
    ONE_ARGUMENT(multiply_, "other", "The same as `*=`; returns the tensor."),
    ONE_ARGUMENT(divide_, "other", "The same as `/=`; returns the tensor."),
    ONE_ARGUMENT(copy_, "other", "Overwrites the tensor with a value that broadcasts; returns it."),
    WITH_KEYWORDS(sum, OVER_AXES, "The sum over one axis, several, or all."),
    WITH_KEYWORDS(mean, OVER_AXES, "The mean over one axis, several, or all."),
    WITH_KEYWORDS(max, OVER_AXES,
                  "The largest over one axis, several, or all. Ties share the gradient."),
    WITH_KEYWORDS(argmax, OVER_AXES,
                  "The place of the largest along an axis, or in the flat tensor."),
    WITH_KEYWORDS(min, OVER_AXES,
                  "The smallest over one axis, several, or all. Ties share the gradient."),
    WITH_KEYWORDS(argmin, OVER_AXES,
                  "The place of the smallest along an axis, or in the flat tensor."),
    WITH_KEYWORDS(softmax, "axis=-1", "Probabilities along an axis."),
    WITH_KEYWORDS(layer_norm, "weight=None, bias=None, epsilon=1e-05",
                  "Normalizes along the last axis."),
    {"reshape", tensor_reshape, METH_VARARGS,
     "reshape($self, *shape)\n--\n\nA view if there is one, or else a copy. One size may be -1."},
    {"transpose", tensor_transpose, METH_VARARGS,
     "transpose($self, *order)\n--\n\nA view with the axes in that order; by default, reversed."},
    {0},
};

static PyObject *concat(PyObject *module, PyObject *arguments, PyObject *keywords)
{
    struct operation operation = {FRL_OP_CONCAT, .count = 1};
    PyObject *given = NULL;

    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|l:concat", KEYWORDS("tensors", "axis"),
                                     &given, operation.arguments))
        return NULL;
    OWNED parts = PySequence_Tuple(given);
    size_t count = parts ? (size_t)PyTuple_Size(parts) : 0;
    OWNED_BLOCK PyObject **items = PyMem_Calloc(count, sizeof(PyObject *));

    if (!parts || !items)
        return parts ? PyErr_NoMemory() : NULL;
    for (size_t i = 0; i < count; i++)
        items[i] = PyTuple_GetItem(parts, (Py_ssize_t)i);
    return apply(&operation, items, count);
}

PyMethodDef eager_functions[] = {
    {"concat", METHOD(concat), METH_VARARGS | METH_KEYWORDS,
     "concat(tensors, axis=0)\n--\n\nJoins tensors along an axis that they have."},
    {0},
};
