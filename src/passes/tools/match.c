/* Questions that patterns ask of nodes and values. */
#include <math.h>

#include "ops/fused/pointwise.h"
#include "passes/tools/fusion.h"
#include "passes/tools/match.h"

bool is_scalar(const struct value *value, float *out)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    /* Not float64: fused nodes keep their numbers as float32. */
    if (!view || !dtype_in(view->dtype, DTYPES_HALF | DTYPE_BIT(FRL_FLOAT32)) ||
        view->shape.rank > 1 || shape_count(&view->shape) != 1)
        return false;
    *out = (float)element_get(view->dtype, view->data, 0);
    return true;
}

/* A few roundings of float32: a constant that differs by more is another function. */
bool coefficient_is(const struct product_terms *terms, double expected)
{
    return fabs(terms->coefficient - expected) <= (5e-7 + terms->rounding) * fabs(expected);
}

bool is_scalar_near(const struct value *value, double expected)
{
    float number = 0;

    return is_scalar(value, &number) &&
           coefficient_is(&(struct product_terms){.coefficient = number}, expected);
}

bool is_weight(const struct value *value, int rank)
{
    const struct view *view = value && value->constant ? &value->constant->view : NULL;

    return view && dtype_in(view->dtype, DTYPES_FLOAT) && view->shape.rank == rank &&
           shape_count(&view->shape) > 0;
}

struct node *sole_producer(const struct value *value, const struct op *op)
{
    return value->use_count == 1 && node_is(value->producer, op) ? value->producer : NULL;
}

struct node *sole_user(const struct value *value, const struct op *op)
{
    return value->use_count == 1 && node_is(value->user, op) ? value->user : NULL;
}

struct value *other_input(const struct node *node, const struct value *value)
{
    return node->inputs[node->inputs[0] == value];
}

struct node *bias_add_of(const struct node *matmul)
{
    const struct view *weights = &matmul->inputs[1]->constant->view;
    struct node *add = sole_user(matmul->outputs[0], &op_add);
    const struct value *bias = add ? other_input(add, matmul->outputs[0]) : NULL;
    const frl_dtype sums = dtype_in(weights->dtype, DTYPES_FLOAT) ? weights->dtype : FRL_FLOAT32;

    if (!is_weight(bias, 1) || bias->constant->view.dtype != sums)
        return NULL;
    return bias->constant->view.shape.dims[0] == weights->shape.dims[1] ? add : NULL;
}

static bool read_clip(const struct node *node, struct scalar_function *function)
{
    *function = (struct scalar_function){SCALAR_CLIP, -INFINITY, INFINITY};
    if (node->opset < 11) {
        return attribute_float(node, "min", &function->alpha) == FRL_OK &&
               attribute_float(node, "max", &function->beta) == FRL_OK;
    }
    return (!node->inputs[1] || is_scalar(node->inputs[1], &function->alpha)) &&
           (!node->inputs[2] || is_scalar(node->inputs[2], &function->beta)) &&
           !isnan(function->alpha) && !isnan(function->beta);
}

static bool read_power(const struct node *node, struct scalar_function *function)
{
    float exponent = 0;

    if (!is_scalar(node->inputs[1], &exponent))
        return false;
    *function = (struct scalar_function){exponent == 3 ? SCALAR_CUBE : SCALAR_SQUARE};
    return exponent == 2 || exponent == 3;
}

bool as_scalar_function(const struct node *node, struct scalar_function *function,
                        struct value **operands)
{
    struct pointwise_instruction instruction;

    if (node_is(node, &op_clip) || node_is(node, &op_pow)) {
        operands[0] = operands[1] = node->inputs[0];
        return node_is(node, &op_clip) ? read_clip(node, function) : read_power(node, function);
    }
    if (node_is(node, &op_fused_pointwise) && pointwise_length(node) == 1) {
        instruction = ((const struct pointwise_program *)node->params)->instructions[0];
    } else {
        if (!pointwise_describe(node, &instruction) || node_is(node, &op_mean))
            return false;
        instruction.operands[1] = instruction.code >= SCALAR_FIRST_BINARY;
        if (node->input_count != 1U + instruction.operands[1])
            return false;
    }
    if (instruction.code >= SCALAR_CODE_COUNT)
        return false;
    *function = (struct scalar_function){(enum scalar_code)instruction.code, instruction.alpha,
                                         instruction.beta};
    operands[0] = node->inputs[instruction.operands[0]];
    operands[1] = node->inputs[instruction.operands[1]];
    return operands[0] && operands[1];
}
