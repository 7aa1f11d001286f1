/* Eager operations: one at a time, on the default CPU device, with reverse-mode gradients. */
#ifndef FERRULE_EAGER_H
#define FERRULE_EAGER_H

#include <ferrule/tensor.h>

/* A tensor, and its place in the record of operations that a backward pass goes through. */
typedef struct frl_variable {
    uint64_t id;
} frl_variable;

/* Shares the memory of `value`, a host tensor of real numbers. It starts with stop_gradient set. */
FRL_API frl_status frl_variable_create(frl_tensor value, frl_variable *out);

/* The record keeps what a backward pass still needs of it. */
FRL_API frl_status frl_variable_release(frl_variable variable);

/* A tensor that shares the variable's memory. */
FRL_API frl_status frl_variable_get_tensor(frl_variable variable, frl_tensor *out);

/* Inputs broadcast as in NumPy. Of two types, a float beats an integer, and else the wider wins;
 * integers become float32 where the result is no integer. In brackets: the arguments. */
typedef enum frl_operation {
    FRL_OP_ADD = 0,
    FRL_OP_SUBTRACT = 1,
    FRL_OP_MULTIPLY = 2,
    FRL_OP_DIVIDE = 3,
    FRL_OP_POWER = 4,
    FRL_OP_MATMUL = 5,
    FRL_OP_LESS = 6,
    FRL_OP_LESS_EQUAL = 7,
    FRL_OP_EQUAL = 8,
    FRL_OP_NOT_EQUAL = 9,
    FRL_OP_ASSIGN = 10, /* the second input, in the shape and type of the first */
    FRL_OP_NEGATE = 11,
    FRL_OP_ABS = 12,
    FRL_OP_SQRT = 13,
    FRL_OP_EXP = 14,
    FRL_OP_LOG = 15,
    FRL_OP_TANH = 16,
    FRL_OP_SIGMOID = 17,
    FRL_OP_RELU = 18,
    FRL_OP_GELU = 19,
    FRL_OP_SUM = 20,           /* [axes], which stay with size 1 */
    FRL_OP_MEAN = 21,          /* likewise */
    FRL_OP_MAX = 22,           /* likewise; ties share the gradient */
    FRL_OP_ARGMAX = 23,        /* [axis], which stays with size 1 */
    FRL_OP_SOFTMAX = 24,       /* [axis] */
    FRL_OP_LAYER_NORM = 25,    /* along the last axis; then optionally a scale, and a bias */
    FRL_OP_CROSS_ENTROPY = 26, /* the mean loss of logits [n, classes] for integer labels [n] */
    FRL_OP_CAST = 27,          /* [frl_dtype]; always a copy */
    FRL_OP_CONCAT = 28,        /* [axis] */
    FRL_OP_TAKE = 29,          /* the elements at the second input's row-major positions */
    FRL_OP_PUT = 30,           /* a copy with the third input at those positions */
    /* These three give views, which share their input's memory; a reshape only where it can. */
    FRL_OP_RESHAPE = 31,   /* [shape], with at most one -1 */
    FRL_OP_TRANSPOSE = 32, /* [the order of the axes] */
    FRL_OP_SLICE = 33,     /* [first, step and count for each axis] */
    FRL_OP_MIN = 34,       /* as FRL_OP_MAX */
    FRL_OP_ARGMIN = 35     /* as FRL_OP_ARGMAX */
} frl_operation;

typedef struct frl_apply_options {
    size_t size;
    const int64_t *arguments;
    size_t argument_count;
    float epsilon; /* of layer normalization. 0: 1e-5 */
    bool no_grad;  /* records nothing */
} frl_apply_options;

/* The operation is recorded if its result is a float and an input does not have stop_gradient set.
 * With a NULL `out` the result overwrites the first input. An update that would be recorded is
 * refused if that input is a leaf that wants a gradient, is a view, or has views. */
FRL_API frl_status frl_variable_apply(frl_operation operation, const frl_variable *inputs,
                                      size_t count, const frl_apply_options *options,
                                      frl_variable *out);

typedef struct frl_variable_info {
    size_t size;
    bool stop_gradient;
    bool is_leaf; /* no recorded operation made it, or it has stop_gradient set */
} frl_variable_info;

FRL_API frl_status frl_variable_get_info(frl_variable variable, frl_variable_info *out);

/* Only a float can have a gradient. It also holds for the operations that are recorded already. */
FRL_API frl_status frl_variable_set_stop_gradient(frl_variable variable, bool stop_gradient);

/* Cuts the variable from the record: it keeps its data, gets stop_gradient, and has no gradient. */
FRL_API frl_status frl_variable_detach(frl_variable variable);

/* Makes backward passes keep this variable's gradient, though it is no leaf. */
FRL_API frl_status frl_variable_retain_grad(frl_variable variable);

/* Adds to the gradient of each leaf behind `variable`, starting from `seed`, or from ones if its id
 * is 0. Unless `retain_graph`, it frees the values that were kept for it. If one of those has been
 * freed, or overwritten by any means, it fails and changes no gradient. */
FRL_API frl_status frl_variable_backward(frl_variable variable, frl_tensor seed, bool retain_graph);

/* A tensor that shares the gradient's memory; id 0 if there is no gradient. */
FRL_API frl_status frl_variable_get_grad(frl_variable variable, frl_tensor *out);

/* Fills the gradient with zeros, or else drops it. */
FRL_API frl_status frl_variable_clear_grad(frl_variable variable, bool set_to_zero);

#endif
