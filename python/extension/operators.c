/* Tensor's arithmetic and comparison operators. */
#include "operations.h"
#include "tensor.h"

/* Whether it is worth converting. Anything else gets its own chance at the operator. */
static bool is_operand(PyObject *value)
{
    return is_tensor(value) || PyFloat_Check(value) || PyLong_Check(value) || PyList_Check(value) ||
           PyTuple_Check(value) || PyObject_HasAttrString(value, "__array__") ||
           PyObject_HasAttrString(value, "__dlpack__");
}

static PyObject *binary(frl_operation code, bool in_place, PyObject *left, PyObject *right)
{
    if (!is_operand(left) || !is_operand(right))
        return Py_NewRef(Py_NotImplemented);
    return apply(&(struct operation){code, in_place}, (PyObject *[]){left, right}, 2);
}

#define BINARY(name, code, in_place)                       \
    static PyObject *name(PyObject *left, PyObject *right) \
    {                                                      \
        return binary(code, in_place, left, right);        \
    }

BINARY(add, FRL_OP_ADD, false)
BINARY(subtract, FRL_OP_SUBTRACT, false)
BINARY(multiply, FRL_OP_MULTIPLY, false)
BINARY(divide, FRL_OP_DIVIDE, false)
BINARY(matmul, FRL_OP_MATMUL, false)
BINARY(add_in_place, FRL_OP_ADD, true)
BINARY(subtract_in_place, FRL_OP_SUBTRACT, true)
BINARY(multiply_in_place, FRL_OP_MULTIPLY, true)
BINARY(divide_in_place, FRL_OP_DIVIDE, true)

static PyObject *power(PyObject *base, PyObject *exponent, PyObject *modulus)
{
    return modulus == Py_None ? binary(FRL_OP_POWER, false, base, exponent)
                              : Py_NewRef(Py_NotImplemented);
}

static PyObject *power_in_place(PyObject *base, PyObject *exponent, PyObject *modulus)
{
    return binary(FRL_OP_POWER, true, base, exponent);
}

static PyObject *negative(PyObject *self)
{
    return apply(&(struct operation){FRL_OP_NEGATE}, &self, 1);
}

static PyObject *absolute(PyObject *self)
{
    return apply(&(struct operation){FRL_OP_ABS}, &self, 1);
}

static PyObject *compare(PyObject *left, PyObject *right, int relation)
{
    static const frl_operation codes[] = {
        [Py_LT] = FRL_OP_LESS, [Py_LE] = FRL_OP_LESS_EQUAL, [Py_EQ] = FRL_OP_EQUAL,
        [Py_GT] = FRL_OP_LESS, [Py_GE] = FRL_OP_LESS_EQUAL, [Py_NE] = FRL_OP_NOT_EQUAL};
    bool swapped = relation == Py_GT || relation == Py_GE;

    return binary(codes[relation], false, swapped ? right : left, swapped ? left : right);
}

PyType_Slot operator_slots[] = {
    {Py_nb_add, add},
    {Py_nb_subtract, subtract},
    {Py_nb_multiply, multiply},
    {Py_nb_true_divide, divide},
    {Py_nb_matrix_multiply, matmul},
    {Py_nb_power, power},
    {Py_nb_inplace_add, add_in_place},
    {Py_nb_inplace_subtract, subtract_in_place},
    {Py_nb_inplace_multiply, multiply_in_place},
    {Py_nb_inplace_true_divide, divide_in_place},
    {Py_nb_inplace_power, power_in_place},
    {Py_nb_negative, negative},
    {Py_nb_absolute, absolute},
    {Py_tp_richcompare, compare},
    {0},
};
