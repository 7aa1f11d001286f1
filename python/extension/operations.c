/* Calling an eager operation on Python's values. */
#include "operations.h"
#include "extension/extension.h"
#include "tensor.h"

#include <string.h>

/* On fewer elements, getting the GIL back can take longer than the operation. */
enum {
    FEW_ELEMENTS = 1 << 12
};

static _Thread_local long pauses; /* the no_grad blocks that this thread is in */

PyObject *pause_recording(PyObject *module, PyObject *change)
{
    long amount = PyLong_AsLong(change);

    if (PyErr_Occurred())
        return NULL;
    if (amount < -1 || amount > 1 || pauses + amount < 0)
        return raise_as(FRL_INVALID_ARGUMENT,
                        "no_grad was left by a thread that had not entered it");
    pauses += amount;
    return PyLong_FromLong(pauses);
}

bool is_recorded(PyObject *operand)
{
    frl_variable_info info = FRL_SIZED(frl_variable_info);
    frl_variable variable =
        is_tensor(operand) ? ((struct tensor_object *)operand)->variable : (frl_variable){0};

    return !pauses && variable.id && frl_variable_get_info(variable, &info) == FRL_OK &&
           !info.stop_gradient;
}

static bool holds_integer(frl_dtype dtype, long long value)
{
    bool is_unsigned = *frl_dtype_name(dtype) == 'u';
    int bits = (int)frl_dtype_size(dtype) * 8 - !is_unsigned;

    return dtype != FRL_BOOL && (value >= 0 || !is_unsigned) &&
           (bits >= 63 || (value < 1LL << bits && value >= -(1LL << bits)));
}

/* A Python number takes the type of the tensor beside it, if that can hold it. */
static PyObject *scalar_like(PyObject *number, frl_dtype like, bool must_fit)
{
    bool like_real = dtype_in(like, DTYPES_ANY_FLOAT);
    bool real = like_real || PyFloat_Check(number);
    double as_real = real ? PyFloat_AsDouble(number) : 0;
    long long whole = real ? 0 : PyLong_AsLongLong(number);
    frl_dtype dtype = like_real                    ? like
                      : real                       ? FRL_FLOAT32
                      : holds_integer(like, whole) ? like
                                                   : FRL_INT64;
    frl_tensor wide = {0}, narrow = {0};

    if (must_fit && !real && dtype != like && like != FRL_BOOL)
        return raise_as(FRL_INVALID_ARGUMENT, "%lld does not fit %s", whole, frl_dtype_name(like));
    if (PyErr_Occurred() || failed(frl_tensor_wrap(real ? FRL_FLOAT64 : FRL_INT64, NULL, 0,
                                                   real ? (void *)&as_real : &whole, &wide)))
        return NULL;
    bool refused = failed(frl_tensor_convert(wide, dtype, &narrow));
    frl_tensor_release(wide);
    return refused ? NULL : tensor_adopt(narrow);
}

static PyObject *operand_tensors(const struct operation *operation, PyObject *const *operands,
                                 size_t count)
{
    OWNED tensors = PyTuple_New((Py_ssize_t)count);
    frl_dtype like = FRL_UNDEFINED;

    for (size_t i = count; i-- > 0;)
        like = is_tensor(operands[i]) ? info_of(operands[i]).dtype : like;
    /* A list beside float64 keeps its digits, unless it is one of labels. */
    frl_dtype of_lists = like == FRL_FLOAT64 && operation->code != FRL_OP_CROSS_ENTROPY ? like : 0;
    for (size_t i = 0; tensors && i < count; i++) {
        bool is_number = PyFloat_Check(operands[i]) || PyLong_Check(operands[i]);
        PyObject *tensor = is_number && like ? scalar_like(operands[i], like, operation->in_place)
                                             : as_tensor(operands[i], of_lists);

        if (!tensor || PyTuple_SetItem(tensors, (Py_ssize_t)i, tensor) != 0)
            return NULL;
    }
    return Py_XNewRef(tensors);
}

PyObject *apply(const struct operation *operation, PyObject *const *operands, size_t count)
{
    OWNED tensors = operand_tensors(operation, operands, count);
    OWNED_BLOCK frl_variable *variables = tensors ? PyMem_Calloc(count, sizeof *variables) : NULL;
    frl_apply_options options = {.size = sizeof options,
                                 .arguments = operation->arguments,
                                 .argument_count = operation->count,
                                 .epsilon = operation->epsilon,
                                 .no_grad = pauses > 0};
    frl_variable result = {0};
    size_t elements = 0;

    if (!variables)
        return tensors ? PyErr_NoMemory() : NULL;
    for (size_t i = 0; i < count; i++) {
        PyObject *tensor = PyTuple_GetItem(tensors, (Py_ssize_t)i);

        variables[i] = variable_of(tensor);
        if (variables[i].id == 0)
            return NULL;
        elements += info_of(tensor).count;
    }
    PyThreadState *state = elements > FEW_ELEMENTS ? PyEval_SaveThread() : NULL;
    frl_status status = frl_variable_apply(operation->code, variables, count, &options,
                                           operation->in_place ? NULL : &result);
    if (state)
        PyEval_RestoreThread(state);
    if (failed(status))
        return NULL;
    return operation->in_place ? Py_NewRef(operands[0]) : tensor_adopt_variable(result);
}

PyObject *apply_reshape(PyObject *tensor, const int64_t *shape, size_t rank)
{
    struct operation reshape = {FRL_OP_RESHAPE, .count = rank};

    memcpy(reshape.arguments, shape, rank * sizeof *shape);
    return apply(&reshape, &tensor, 1);
}
