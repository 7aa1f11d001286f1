/* From an operation as the user asks for it to primitives: types, checks and compositions. */
#include <string.h>

#include "eager/tape.h"
#include "ops/arguments.h"
#include "ops/core/matmul.h"

static const struct shape *shape_of(const struct traced *value)
{
    return &value->tensor->view.shape;
}

frl_status eager_convert(struct formula_cache *formulas, frl_dtype dtype, struct traced *value)
{
    if (value->tensor->view.dtype == dtype)
        return FRL_OK;
    return tape_apply(formulas, &(struct settings){rule_for(FRL_OP_CAST), 0, 1, {dtype}}, value, 1,
                      value);
}

static frl_status reshape(struct formula_cache *formulas, const struct shape *shape,
                          struct traced *value)
{
    struct settings settings = {&rule_reshape, .count = shape->rank};

    if (shape_equal(shape, shape_of(value)))
        return FRL_OK;
    memcpy(settings.arguments, shape->dims, sizeof shape->dims);
    return tape_apply(formulas, &settings, value, 1, value);
}

static frl_status flatten(struct formula_cache *formulas, struct traced *value)
{
    return reshape(formulas, &(struct shape){1, {shape_count(shape_of(value))}}, value);
}

/* Replaces `left` with the result. */
static frl_status combine(struct formula_cache *formulas, frl_operation operation,
                          struct traced *left, const struct traced *right)
{
    return tape_apply(formulas, &(struct settings){rule_for(operation)},
                      (struct traced[]){*left, *right}, 2, left);
}

static frl_dtype common_type(frl_dtype a, frl_dtype b)
{
    bool a_real = dtype_class(a) == CLASS_FLOAT, b_real = dtype_class(b) == CLASS_FLOAT;

    if (a == b || b == FRL_BOOL || a_real != b_real)
        return b_real && !a_real ? b : a;
    if (a == FRL_BOOL)
        return b;
    if (dtype_class(a) != dtype_class(b))
        return a == FRL_UINT64 || b == FRL_UINT64 ? FRL_FLOAT64 : FRL_INT64;
    if (dtype_bits(a) == dtype_bits(b))
        return FRL_FLOAT32;
    return dtype_bits(a) > dtype_bits(b) ? a : b;
}

static frl_status promote(struct formula_cache *formulas, unsigned flags, struct traced *inputs,
                          size_t count)
{
    frl_dtype dtype = inputs[0].tensor->view.dtype;

    for (size_t i = 1; i < count; i++)
        dtype = common_type(dtype, inputs[i].tensor->view.dtype);
    if (flags & RULE_WANTS_FLOAT && !dtype_in(dtype, DTYPES_FLOAT))
        dtype = FRL_FLOAT32;
    if (flags & RULE_COUNTS && dtype == FRL_BOOL)
        dtype = FRL_INT64;
    for (size_t i = 0; i < count; i++)
        FRL_TRY(eager_convert(formulas, dtype, &inputs[i]));
    return FRL_OK;
}

/* The gradients want two matrices; and one matrix of many rows makes one product, not a batch. */
static frl_status matmul(struct formula_cache *formulas, struct traced *inputs)
{
    struct shape a = *shape_of(&inputs[0]), b = *shape_of(&inputs[1]);
    struct matmul_geometry geometry;

    FRL_TRY(matmul_resolve(&a, &b, &geometry));
    if (b.rank <= 2 || a.rank == 1)
        FRL_TRY(reshape(formulas, &(struct shape){2, {shape_span(&a, 0, a.rank - 1), geometry.k}},
                        &inputs[0]));
    if (b.rank == 1)
        FRL_TRY(reshape(formulas, &(struct shape){2, {geometry.k, 1}}, &inputs[1]));
    FRL_TRY(combine(formulas, FRL_OP_MATMUL, &inputs[0], &inputs[1]));
    return reshape(formulas, &geometry.output, &inputs[0]);
}

static frl_status reduce(struct formula_cache *formulas, frl_operation operation,
                         const struct settings *settings, struct traced *value)
{
    TRACED(divisor);
    const struct view input = value->tensor->view;
    double terms = 1;

    for (int i = 0, axis = 0; i < settings->count; i++) {
        FRL_TRY(shape_axis(settings->arguments[i], input.shape.rank, &axis));
        terms *= (double)input.shape.dims[axis];
    }
    OP_CHECK(terms > 0 || (operation != FRL_OP_MAX && operation != FRL_OP_MIN),
             "an empty axis has no %s element", operation == FRL_OP_MAX ? "largest" : "smallest");
    /* A sum can pass a narrow type's range though the answer does not. */
    if (operation == FRL_OP_MEAN && input.dtype != FRL_FLOAT64)
        FRL_TRY(eager_convert(formulas, FRL_FLOAT32, value));
    if (operation == FRL_OP_SUM && dtype_in(input.dtype, DTYPES_INTEGER) &&
        input.dtype != FRL_UINT64)
        FRL_TRY(eager_convert(formulas, FRL_INT64, value));
    FRL_TRY(tape_apply(formulas, settings, value, 1, value));
    if (operation != FRL_OP_MEAN)
        return FRL_OK;
    FRL_TRY(tensor_create(value->tensor->view.dtype, &(struct shape){0}, &divisor.tensor));
    element_set(value->tensor->view.dtype, divisor.tensor->view.data, 0, terms);
    FRL_TRY(combine(formulas, FRL_OP_DIVIDE, value, &divisor));
    return eager_convert(formulas, input.dtype, value);
}

static frl_status layer_norm(struct formula_cache *formulas, const struct settings *settings,
                             struct traced *inputs, size_t count)
{
    OP_CHECK(settings->epsilon >= 0, "epsilon is negative or NaN");
    FRL_TRY(tape_apply(formulas, settings, inputs, 1, inputs));
    for (size_t i = 1; i < count; i++) {
        OP_CHECK(shape_broadcasts_to(shape_of(&inputs[i]), shape_of(inputs)),
                 "the %s, %s, does not fit %s", i == 1 ? "scale" : "bias",
                 shape_format(shape_of(&inputs[i])).text, shape_format(shape_of(inputs)).text);
        FRL_TRY(combine(formulas, i == 1 ? FRL_OP_MULTIPLY : FRL_OP_ADD, inputs, &inputs[i]));
    }
    return FRL_OK;
}

/* Take and put, on flat tensors. */
static frl_status by_position(struct formula_cache *formulas, struct settings settings,
                              struct traced *inputs, size_t count)
{
    const struct view whole = inputs[0].tensor->view, positions = inputs[1].tensor->view;

    FRL_TRY(argument_check_dtype(&positions, DTYPES_INDEX, "the positions"));
    if (count == 3) {
        TRACED(values);

        FRL_TRY(eager_convert(formulas, whole.dtype, &inputs[2]));
        values.tensor = object_retain(inputs[1].tensor);
        FRL_TRY(combine(formulas, FRL_OP_ASSIGN, &values, &inputs[2]));
        traced_drop(&inputs[2]);
        inputs[2] = (struct traced){FRL_MOVE(values.tensor), FRL_MOVE(values.node)};
    }
    for (size_t i = 0; i < count; i++)
        FRL_TRY(flatten(formulas, &inputs[i]));
    settings.count = 1;
    settings.arguments[0] = shape_count(&whole.shape);
    FRL_TRY(tape_apply(formulas, &settings, inputs, count, inputs));
    return reshape(formulas, count == 3 ? &whole.shape : &positions.shape, inputs);
}

static frl_status check_simple(frl_operation operation, const struct settings *settings,
                               const struct traced *inputs)
{
    bool takes_one = operation == FRL_OP_ARGMAX || operation == FRL_OP_ARGMIN ||
                     operation == FRL_OP_SOFTMAX || operation == FRL_OP_CONCAT ||
                     operation == FRL_OP_CAST;

    OP_CHECK(!takes_one || settings->count == 1, "it takes one argument, not %d", settings->count);
    OP_CHECK(operation != FRL_OP_CAST || (dtype_is_valid(settings->arguments[0]) &&
                                          dtype_is_real((frl_dtype)settings->arguments[0])),
             "%" PRId64 " is not a type of real number", settings->arguments[0]);
    OP_CHECK(operation != FRL_OP_CROSS_ENTROPY || shape_of(inputs)->rank == 2,
             "the logits must be [rows, classes], not %s", shape_format(shape_of(inputs)).text);
    return FRL_OK;
}

/* Leaves the result in inputs[0]. */
static frl_status compose(struct formula_cache *formulas, frl_operation operation,
                          const struct settings *settings, struct traced *inputs, size_t count)
{
    if (settings->rule->flags & RULE_PROMOTES)
        FRL_TRY(promote(formulas, settings->rule->flags, inputs, count));
    switch (operation) {
    case FRL_OP_MATMUL:
        return matmul(formulas, inputs);
    case FRL_OP_SUM:
    case FRL_OP_MEAN:
    case FRL_OP_MAX:
    case FRL_OP_MIN:
        return reduce(formulas, operation, settings, inputs);
    case FRL_OP_LAYER_NORM:
        return layer_norm(formulas, settings, inputs, count);
    case FRL_OP_TAKE:
    case FRL_OP_PUT:
        return by_position(formulas, *settings, inputs, count);
    case FRL_OP_ASSIGN:
        FRL_TRY(eager_convert(formulas, inputs[0].tensor->view.dtype, &inputs[1]));
        return combine(formulas, operation, &inputs[0], &inputs[1]);
    default:
        FRL_TRY(check_simple(operation, settings, inputs));
        return tape_apply(formulas, settings, inputs, count, inputs);
    }
}

frl_status eager_apply(struct formula_cache *formulas, frl_operation operation,
                       const frl_apply_options *options, struct traced *inputs, size_t count)
{
    const struct rule *rule = rule_for(operation);
    const float epsilon = options->epsilon == 0 ? 1e-5F : options->epsilon;
    struct settings settings = {rule, operation == FRL_OP_LAYER_NORM ? epsilon : 0,
                                (int)options->argument_count};

    OP_CHECK(rule, "there is no operation %d", operation);
    OP_CHECK(count >= rule->least_inputs && (!rule->most_inputs || count <= rule->most_inputs),
             "%s does not take %zu inputs", rule->name, count);
    OP_CHECK(options->argument_count <= MOST_ARGUMENTS && (options->arguments || !settings.count),
             "%s: the arguments are NULL, or too many", rule->name);
    for (int i = 0; i < settings.count; i++)
        settings.arguments[i] = options->arguments[i];
    /* Their squares and counts would overflow half precision. */
    frl_dtype dtype = inputs->tensor->view.dtype;
    bool widens = dtype_in(dtype, DTYPES_HALF) &&
                  (operation == FRL_OP_LAYER_NORM || operation == FRL_OP_CROSS_ENTROPY);

    if (widens)
        FRL_TRY(eager_convert(formulas, FRL_FLOAT32, inputs));
    FRL_TRY(compose(formulas, operation, &settings, inputs, count), "%s", rule->name);
    return widens ? eager_convert(formulas, dtype, inputs) : FRL_OK;
}
