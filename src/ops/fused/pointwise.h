/* Element-wise operators as lists of instructions. FusedPointwise's params are such a program, and
 * a back end can spell a single node as one. Like a graph, a program has no types or shapes until
 * it is planned. */
#ifndef FRL_OPS_FUSED_POINTWISE_H
#define FRL_OPS_FUSED_POINTWISE_H

#include "ops/math/elementwise.h"
#include "ops/scalar_function.h"
#include "tensor/walk.h"

enum {
    POINTWISE_MAX_INPUTS = 24,
    POINTWISE_MAX_INSTRUCTIONS = 64,
    POINTWISE_REGISTERS = POINTWISE_MAX_INPUTS + POINTWISE_MAX_INSTRUCTIONS,
    /* The programs that passes make for an accelerator are shorter, and have only scalar codes. */
    SCALAR_PROGRAM_INPUTS = WALK_MAX_OPERANDS - 1,
    SCALAR_PROGRAM_INSTRUCTIONS = 16
};

/* These continue enum scalar_code. Those without a comment are the operators of their names. */
enum pointwise_code {
    POINTWISE_OTHER = SCALAR_CODE_COUNT, /* known by its portable loops alone */
    POINTWISE_NUMBER,                    /* alpha, as a scalar of x's type */
    POINTWISE_BY_CHANNEL,                /* the input x, in y's type and along its axis 1 */
    POINTWISE_CAST,                      /* to the type `to`, or without that to y's */
    POINTWISE_WHERE,
    POINTWISE_POW,
    POINTWISE_LESS,
    POINTWISE_LESS_OR_EQUAL,
    POINTWISE_GREATER,
    POINTWISE_GREATER_OR_EQUAL,
    POINTWISE_EQUAL,
    POINTWISE_IS_NAN,
    POINTWISE_IS_INF,
    POINTWISE_AND,
    POINTWISE_OR,
    POINTWISE_XOR,
    POINTWISE_NOT,
    POINTWISE_SHIFT_LEFT, /* BitShift */
    POINTWISE_SHIFT_RIGHT,
    POINTWISE_BITWISE_AND,
    POINTWISE_BITWISE_OR,
    POINTWISE_BITWISE_XOR,
    POINTWISE_BITWISE_NOT,
    POINTWISE_FLOOR,
    POINTWISE_CEIL,
    POINTWISE_ROUND,
    POINTWISE_SIGN,
    POINTWISE_LOG,
    POINTWISE_LOG1P,
    POINTWISE_EXPM1,
    POINTWISE_SIN,
    POINTWISE_COS,
    POINTWISE_TAN,
    POINTWISE_ASIN,
    POINTWISE_ACOS,
    POINTWISE_ATAN,
    POINTWISE_SINH,
    POINTWISE_COSH,
    POINTWISE_ASINH,
    POINTWISE_ACOSH,
    POINTWISE_ATANH,
    POINTWISE_ELU,
    POINTWISE_CELU,
    POINTWISE_SELU,
    POINTWISE_SOFTPLUS,
    POINTWISE_SOFTSIGN,
    POINTWISE_MISH,
    POINTWISE_SHRINK,
    POINTWISE_THRESHOLDED_RELU,
    POINTWISE_CODE_COUNT
};

/* What an operator asks of y's shape, beside that it broadcasts with x's. */
enum pointwise_fit {
    FIT_ANY,
    FIT_WITHIN,    /* the result has x's shape */
    FIT_SAME,      /* so has y */
    FIT_ONE_NUMBER /* y has one element, and its rank does not count */
};

/* Registers below POINTWISE_MAX_INPUTS are the inputs. Instruction i writes the register
 * POINTWISE_MAX_INPUTS + i, and the last one's is the result. */
struct pointwise_instruction {
    int code; /* a scalar_code or a pointwise_code */
    float alpha, beta;
    uint8_t operands[ELEMENTWISE_MAX_INPUTS]; /* x, y, z; x again in place of those that it lacks */
    enum pointwise_fit fit;
    frl_dtype to;
    uint64_t dtypes;           /* that x may have; 0 for any */
    const struct loops *loops; /* optional */
};

struct pointwise_program {
    int input_count, count;
    struct pointwise_instruction *instructions;
};

/* An element-wise operator's function, without operands. False for any other node. */
bool pointwise_describe(const struct node *node, struct pointwise_instruction *out);

/* The most instructions that a node takes; 0 if it cannot be spelled. */
int pointwise_length(const struct node *node);

/* Spells such a node, whose inputs are in `registers`, and returns the register of its result. The
 * program must have room. */
int pointwise_append(struct pointwise_program *program, const struct node *node,
                     const int *registers);

/* Gives each of POINTWISE_REGISTERS views that is in use its type and shape. False if the operators
 * would refuse the inputs. */
bool pointwise_infer(const struct pointwise_program *program, const struct view *inputs,
                     struct view *registers);

#endif
