/* Questions that patterns ask of nodes and values. */
#include <math.h>

#include "passes/rewrite.h"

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

struct node *sole_producer(const struct value *value, const char *type)
{
    return value->use_count == 1 && node_is(value->producer, type) ? value->producer : NULL;
}

struct node *sole_user(const struct value *value, const char *type)
{
    return value->use_count == 1 && node_is(value->user, type) ? value->user : NULL;
}

struct value *other_input(const struct node *node, const struct value *value)
{
    return node->inputs[node->inputs[0] == value];
}

struct node *bias_add_of(const struct node *matmul)
{
    const struct view *weights = &matmul->inputs[1]->constant->view;
    struct node *add = sole_user(matmul->outputs[0], "Add");
    const struct value *bias = add ? other_input(add, matmul->outputs[0]) : NULL;

    if (!is_weight(bias, 1) || bias->constant->view.dtype != weights->dtype)
        return NULL;
    return bias->constant->view.shape.dims[0] == weights->shape.dims[1] ? add : NULL;
}

static const struct scalar_operator {
    const char *type;
    struct scalar_function defaults;
} scalar_operators[] = {
    {"Add", {.code = SCALAR_ADD}},
    {"Sum", {.code = SCALAR_ADD}},
    {"Sub", {.code = SCALAR_SUB}},
    {"Mul", {.code = SCALAR_MUL}},
    {"Div", {.code = SCALAR_DIV}},
    {"Min", {.code = SCALAR_MIN}},
    {"Max", {.code = SCALAR_MAX}},
    {"PRelu", {.code = SCALAR_PRELU}},
    {"Relu", {.code = SCALAR_RELU}},
    {"Clip", {SCALAR_CLIP, -INFINITY, INFINITY}},
    {"LeakyRelu", {SCALAR_LEAKY_RELU, 0.01F, 0}},
    {"HardSigmoid", {SCALAR_HARD_SIGMOID, 0.2F, 0.5F}},
    {"HardSwish", {SCALAR_HARD_SWISH, 1.0F / 6, 0.5F}},
    {"Sigmoid", {.code = SCALAR_SIGMOID}},
    {"Swish", {SCALAR_SWISH, 1, 0}},
    {"Gelu", {.code = SCALAR_GELU}},
    {"Tanh", {.code = SCALAR_TANH}},
    {"Erf", {.code = SCALAR_ERF}},
    {"Exp", {.code = SCALAR_EXP}},
    {"Sqrt", {.code = SCALAR_SQRT}},
    {"Reciprocal", {.code = SCALAR_RECIPROCAL}},
    {"Abs", {.code = SCALAR_ABS}},
    {"Neg", {.code = SCALAR_NEG}},
    {"Pow", {.code = SCALAR_SQUARE}},
};

static bool read_clip(const struct node *node, struct scalar_function *function)
{
    if (node->opset < 11) {
        return attribute_float(node, "min", &function->alpha) == FRL_OK &&
               attribute_float(node, "max", &function->beta) == FRL_OK;
    }
    return (!node->inputs[1] || is_scalar(node->inputs[1], &function->alpha)) &&
           (!node->inputs[2] || is_scalar(node->inputs[2], &function->beta)) &&
           !isnan(function->alpha) && !isnan(function->beta);
}

static bool read_arguments(const struct node *node, struct scalar_function *function)
{
    const char *approximation = "none";
    float exponent = 0;

    switch (function->code) {
    case SCALAR_CLIP:
        return read_clip(node, function);
    case SCALAR_SQUARE:
        if (!is_scalar(node->inputs[1], &exponent))
            return false;
        function->code = exponent == 3 ? SCALAR_CUBE : SCALAR_SQUARE;
        return exponent == 2 || exponent == 3;
    case SCALAR_GELU:
        if (attribute_string(node, "approximate", &approximation) != FRL_OK)
            return false;
        function->code = *approximation == 't' ? SCALAR_GELU_TANH : SCALAR_GELU;
        return true;
    case SCALAR_LEAKY_RELU:
    case SCALAR_HARD_SIGMOID:
    case SCALAR_SWISH:
        return attribute_float(node, "alpha", &function->alpha) == FRL_OK &&
               attribute_float(node, "beta", &function->beta) == FRL_OK;
    default:
        return function->code < SCALAR_FIRST_BINARY || node->input_count == 2;
    }
}

bool as_scalar_function(const struct node *node, struct scalar_function *function,
                        struct value **operands)
{
    if (node_is(node, "FusedPointwise")) {
        const struct pointwise_program *program = node->params;

        *function = program->instructions[0].function;
        operands[0] = node->inputs[program->instructions[0].left];
        operands[1] = node->inputs[program->instructions[0].right];
        return program->count == 1;
    }
    for (size_t i = 0; i < COUNT_OF(scalar_operators); i++) {
        if (!node_is(node, scalar_operators[i].type))
            continue;
        *function = scalar_operators[i].defaults;
        if (!read_arguments(node, function))
            return false;
        operands[0] = node->inputs[0];
        operands[1] = node->inputs[function->code >= SCALAR_FIRST_BINARY];
        return true;
    }
    return false;
}
