/* Choosing the loops for a program's instructions, given their types. */
#include "backend/cpu/elementwise/terms.h"

#include <math.h>

enum {
    /* No instruction makes more. */
    MOST_TERMS_EACH = 12,
    LARGEST_EXPONENT = 8,
    FUNCTION_COST = 6,
    PORTABLE_COST = 30
};

struct builder {
    struct terms *terms;
    const struct function_loops *functions;
    const struct typed_loops *typed;
    const struct transfer_loops *transfers;
    struct view views[POINTWISE_REGISTERS];
    struct term *values[POINTWISE_REGISTERS]; /* an input's is made when it is first read */
    int readers[POINTWISE_REGISTERS];
};

static struct term *add_term(struct builder *builder, struct term term)
{
    struct term *added = &builder->terms->items[builder->terms->count++];

    *added = term;
    return added;
}

static struct term *add_input(struct builder *builder, int index, const struct shape *shape)
{
    const struct step_request *request = builder->terms->request;
    const struct shape *output = &request->call->outputs[0].shape;
    const struct operand *input = &request->inputs[index];
    const struct view *typed = &request->typed->inputs[index];
    struct term leaf = {.dtype = input->stored,
                        .cost = 1,
                        .place = {IN_INPUT, (uintptr_t)index},
                        .layout = layout_broadcast(shape, &input->layout, output)};

    for (int axis = 0; axis < output->rank; axis++)
        leaf.span |= (uint32_t)(leaf.layout.strides[axis] != 0) << axis;
    if (input->stored == typed->dtype && layout_is_row_major(&typed->shape, &input->layout))
        leaf.data = typed->data;
    leaf.is_known = leaf.data != NULL;
    return add_term(builder, leaf);
}

static frl_status add_number(struct builder *builder, frl_dtype dtype, float number,
                             struct term **out)
{
    double *room = NULL;

    FRL_TRY(REGION_NEW(builder->terms->request->region, room, 1));
    element_set(dtype, room, 0, number);
    *out = add_term(builder, (struct term){dtype, .is_known = true,
                                           .place = {IN_PLAN, (uintptr_t)room}, .data = room});
    return FRL_OK;
}

static struct term *value_of(struct builder *builder, int index)
{
    if (!builder->values[index])
        builder->values[index] = add_input(builder, index, &builder->views[index].shape);
    return builder->values[index];
}

static struct term *add_operation(struct builder *builder, frl_dtype dtype,
                                  struct operation operation, struct term *x, struct term *y,
                                  struct term *z)
{
    return add_term(builder, (struct term){.dtype = dtype,
                                           .span = x->span | y->span | z->span,
                                           .is_known = x->is_known && y->is_known && z->is_known,
                                           .cost = 1,
                                           .operation = operation,
                                           .operands = {x, y, z}});
}

static struct operation loop_with(block_loop loop, float alpha, float beta)
{
    return (struct operation){RUN_LOOP, loop, {.alpha = alpha, .beta = beta}};
}

static struct term *add_unary(struct builder *builder, struct operation operation, struct term *x)
{
    return add_operation(builder, x->dtype, operation, x, x, x);
}

static struct term *add_cast(struct builder *builder, struct term *x, frl_dtype to)
{
    const block_loop loop = builder->transfers->casts[x->dtype][to];
    const struct operation cast = {loop ? RUN_LOOP : RUN_CONVERSION, loop, .from = x->dtype,
                                   .to = to};

    return add_operation(builder, to, cast, x, x, x);
}

/* A pair of types without a loop may have one each to and from a type that loses nothing. */
static struct term *converted(struct builder *builder, struct term *x, frl_dtype to)
{
    const uint64_t within_float32 = DTYPES_HALF | DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_UINT8) |
                                    DTYPE_BIT(FRL_INT8) | DTYPE_BIT(FRL_INT16);
    const block_loop *from = builder->transfers->casts[x->dtype];
    const bool stays_whole = !dtype_in(x->dtype, DTYPES_FLOAT) && !dtype_in(to, DTYPES_FLOAT);
    const bool fits_float32 =
        dtype_in(x->dtype, within_float32) || (to == FRL_FLOAT16 && x->dtype != FRL_FLOAT64);
    const frl_dtype between = fits_float32 && !stays_whole ? FRL_FLOAT32 : FRL_INT64;

    if (x->dtype == to)
        return x;
    if (!from[to] && from[between] && (between == FRL_FLOAT32 || !dtype_in(x->dtype, DTYPES_FLOAT)))
        x = add_cast(builder, x, between);
    return add_cast(builder, x, to);
}

static struct term *computed(struct builder *builder, struct term *x)
{
    return converted(builder, x, dtype_computed(x->dtype));
}

static struct term *add_costly(struct builder *builder, struct operation operation, struct term *x)
{
    struct term *term = add_unary(builder, operation, computed(builder, x));

    term->cost = FUNCTION_COST;
    return term;
}

static bool is_number(const struct term *term, double *out)
{
    if (!term->data || term->span)
        return false;
    *out = element_get(term->dtype, term->data, 0);
    return !isnan(*out);
}

/* Whether nothing is lost by making the term part of its reader, whose other operand is given. */
static bool can_absorb(const struct term *term, const struct term *other)
{
    return term->has_one_reader && (other->span & ~term->span) == 0;
}

static bool is_product(const struct term *term)
{
    return term->operation.kind == RUN_BINARY && term->operation.function.code == SCALAR_MUL;
}

/* x + y, of float32, as one loop with the product that x is; or NULL. */
static struct term *add_to_product(struct builder *builder, struct term *x, struct term *y)
{
    if (!is_product(x) || !can_absorb(x, y))
        return NULL;
    return add_operation(builder, FRL_FLOAT32,
                         loop_with(builder->functions->multiply_add, -INFINITY, INFINITY),
                         x->operands[0], x->operands[1], computed(builder, y));
}

static struct term *add_clamp(struct builder *builder, struct term *x, float low, float high)
{
    const struct scalar_function *own = &x->operation.function;

    if (x->operation.loop != builder->functions->multiply_add || !x->has_one_reader ||
        own->alpha != -INFINITY || own->beta != INFINITY)
        return add_unary(builder, (struct operation){RUN_UNARY, NULL, {SCALAR_CLIP, low, high}}, x);
    return add_operation(builder, FRL_FLOAT32, loop_with(x->operation.loop, low, high),
                         x->operands[0], x->operands[1], x->operands[2]);
}

/* x * factor + shift. A shift of -0 changes nothing, not even the sign of a zero. */
static struct term *add_affine(struct builder *builder, struct term *x, float factor, float shift)
{
    const block_loop affine = builder->functions->affine;
    const struct scalar_function *own = &x->operation.function;

    if (factor == 1 && x->operation.loop == affine && x->has_one_reader && own->beta == 0 &&
        signbit(own->beta))
        return add_unary(builder, loop_with(affine, own->alpha, shift), x->operands[0]);
    return add_unary(builder, loop_with(affine, factor, shift), computed(builder, x));
}

/* Arithmetic on float32 and a number, which then needs no strip; or NULL. */
static struct term *add_with_number(struct builder *builder, int code, struct term *x,
                                    const struct term *y, bool is_swapped)
{
    double known = 0;
    int exponent = 0;

    if (!is_number(y, &known))
        return NULL;
    const float number = (float)known;

    if (code == SCALAR_ADD || code == SCALAR_SUB)
        return add_affine(builder, x, code == SCALAR_SUB && is_swapped ? -1 : 1,
                          code == SCALAR_SUB && !is_swapped ? -number : number);
    if (code == SCALAR_MUL)
        return add_affine(builder, x, number, -0.0F);
    /* Only a power of two has an exact reciprocal. */
    if (code == SCALAR_DIV && !is_swapped && frexpf(number, &exponent) == 0.5F &&
        isnormal(1 / number))
        return add_affine(builder, x, 1 / number, -0.0F);
    return NULL;
}

static struct term *add_scalar_function(struct builder *builder, struct scalar_function function,
                                        struct term *x, struct term *y)
{
    const int code = (int)function.code;
    struct term *result = NULL;

    if (code == SCALAR_RELU || code == SCALAR_CLIP)
        return add_clamp(builder, computed(builder, x), code == SCALAR_CLIP ? function.alpha : 0,
                         code == SCALAR_CLIP ? function.beta : INFINITY);
    if (code >= SCALAR_SIGMOID && code <= SCALAR_RECIPROCAL)
        return add_costly(builder, (struct operation){RUN_UNARY, NULL, function}, x);
    if (code < SCALAR_FIRST_BINARY)
        return add_unary(builder, (struct operation){RUN_UNARY, NULL, function},
                         computed(builder, x));
    for (int side = 0; side < 2 && !result; side++) {
        result = add_with_number(builder, code, side ? y : x, side ? x : y, side);
        if (!result && code == SCALAR_ADD)
            result = add_to_product(builder, side ? y : x, side ? x : y);
    }
    if (result)
        return result;
    x = computed(builder, x);
    return add_operation(builder, FRL_FLOAT32, (struct operation){RUN_BINARY, NULL, function}, x,
                         computed(builder, y), x);
}

/* Without a portable loop; or NULL. A narrow integer that has no loop takes int32's. */
static struct term *add_tuned(struct builder *builder, const struct pointwise_instruction *function,
                              frl_dtype result, struct term *x, struct term *y)
{
    const bool swaps =
        function->code == POINTWISE_GREATER || function->code == POINTWISE_GREATER_OR_EQUAL;
    const int code = function->code - (swaps ? POINTWISE_GREATER - POINTWISE_LESS : 0);
    frl_dtype dtype = dtype_computed(x->dtype);

    if (dtype == FRL_FLOAT32 && code < SCALAR_CODE_COUNT)
        return add_scalar_function(
            builder,
            (struct scalar_function){(enum scalar_code)code, function->alpha, function->beta}, x,
            y);
    if (code >= (int)COUNT_OF(builder->typed->by_type[0]))
        return dtype != FRL_FLOAT32 ? NULL
                                    : add_costly(builder,
                                                 loop_with(builder->functions->by_code[code],
                                                           function->alpha, function->beta),
                                                 x);
    if (!builder->typed->by_type[dtype][code] && dtype_in(dtype, DTYPES_INTEGER) &&
        dtype_bits(dtype) < 32)
        dtype = FRL_INT32;
    const block_loop loop = builder->typed->by_type[dtype][code];

    if (!loop)
        return NULL;
    struct term *left = converted(builder, x, dtype),
                *right = y == x ? left : converted(builder, y, dtype);
    struct term *term = add_operation(builder, result == FRL_BOOL ? FRL_BOOL : dtype,
                                      loop_with(loop, function->alpha, function->beta),
                                      swaps ? right : left, swaps ? left : right, left);

    builder->terms->may_divide_by_zero |= code == SCALAR_DIV && dtype == FRL_INT32;
    return converted(builder, term, result);
}

static struct term *add_portable(struct builder *builder,
                                 const struct pointwise_instruction *function, frl_dtype result,
                                 struct term *x, struct term *y)
{
    frl_dtype working = FRL_UNDEFINED;
    const block_loop loop =
        elementwise_pick_loop(function->loops, DTYPE_BIT(x->dtype) | DTYPE_BIT(y->dtype), &working);
    struct term *left = converted(builder, x, working);
    struct term *right = y == x ? left : converted(builder, y, working);
    struct term *term =
        add_operation(builder, function->loops->predicate ? FRL_BOOL : working,
                      loop_with(loop, function->alpha, function->beta), left, right, left);

    term->cost = working == FRL_BOOL ? 1 : PORTABLE_COST;
    builder->terms->request->hidden_work +=
        term->cost * (double)shape_count(&builder->terms->request->call->outputs[0].shape);
    builder->terms->may_divide_by_zero |= dtype_in(working, DTYPES_INTEGER);
    return converted(builder, term, result);
}

/* By squaring, for an exponent of 1 or more; or NULL if the type has no product. */
static struct term *add_whole_power(struct builder *builder, struct term *x, int exponent)
{
    static const struct pointwise_instruction multiply = {SCALAR_MUL};
    struct term *power = exponent == 1 ? x : add_whole_power(builder, x, exponent / 2);

    if (power && exponent > 1)
        power = add_tuned(builder, &multiply, x->dtype, power, power);
    return power && exponent > 1 && exponent % 2 ? add_tuned(builder, &multiply, x->dtype, power, x)
                                                 : power;
}

/* A power whose exponent is known and simple; or NULL. */
static struct term *add_power(struct builder *builder, struct term *x, const struct term *y)
{
    const struct operation reciprocal = {RUN_UNARY, NULL, {SCALAR_RECIPROCAL}};
    const bool is_single = dtype_computed(x->dtype) == FRL_FLOAT32;
    double exponent = 0;

    /* An integer's power of a real exponent saturates, where products would wrap. */
    if (!is_number(y, &exponent) || exponent == 0 || fabs(exponent) > LARGEST_EXPONENT ||
        (!dtype_in(x->dtype, DTYPES_FLOAT) && dtype_in(y->dtype, DTYPES_FLOAT)))
        return NULL;
    if (is_single && fabs(exponent) == 0.5)
        x = add_unary(builder, loop_with(builder->functions->half_power, 0, 0),
                      computed(builder, x));
    else if (exponent == floor(exponent) && (exponent > 0 || is_single))
        x = add_whole_power(builder, computed(builder, x), (int)fabs(exponent));
    else if (is_single && fabs(exponent) < LARGEST_FRACTIONAL_EXPONENT && y->dtype != FRL_FLOAT64)
        return add_costly(builder,
                          loop_with(builder->functions->fractional_power, (float)exponent, 0), x);
    else
        return NULL;
    return x && exponent < 0 ? add_unary(builder, reciprocal, x) : x;
}

static struct term *add_choice(struct builder *builder, struct term *condition, struct term *y,
                               struct term *z)
{
    y = computed(builder, y);
    return add_operation(builder, y->dtype,
                         loop_with(builder->typed->where[frl_dtype_size(y->dtype)], 0, 0),
                         condition, y, computed(builder, z));
}

static struct term *add_instruction(struct builder *builder,
                                    const struct pointwise_instruction *instruction,
                                    const struct view *view)
{
    const frl_dtype result = dtype_computed(view->dtype);

    if (instruction->code == POINTWISE_BY_CHANNEL)
        return converted(builder, add_input(builder, instruction->operands[0], &view->shape),
                         result);
    struct term *x = value_of(builder, instruction->operands[0]);

    if (instruction->code == SCALAR_IDENTITY)
        return x;
    if (instruction->code == POINTWISE_CAST)
        return converted(builder, x, view->dtype);
    struct term *y = value_of(builder, instruction->operands[1]);

    if (instruction->code == POINTWISE_WHERE)
        return add_choice(builder, x, y, value_of(builder, instruction->operands[2]));
    struct term *term = instruction->code == POINTWISE_POW
                            ? add_power(builder, x, y)
                            : add_tuned(builder, instruction, result, x, y);

    return term || !instruction->loops ? term : add_portable(builder, instruction, result, x, y);
}

static bool has_plain_types(const struct builder *builder, const struct pointwise_program *program)
{
    uint64_t present = 0;

    for (int i = 0; i < program->input_count; i++)
        present |= DTYPE_BIT(builder->views[i].dtype);
    for (int i = 0; i < program->count; i++)
        present |= DTYPE_BIT(builder->views[POINTWISE_MAX_INPUTS + i].dtype);
    return !(present & ~(DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL) | DTYPE_BIT(FRL_UNDEFINED)));
}

static void count_readers(struct builder *builder, const struct pointwise_program *program)
{
    for (int i = 0; i < POINTWISE_REGISTERS; i++) {
        builder->values[i] = NULL;
        builder->readers[i] = 0;
    }
    for (int i = 0; i < program->count; i++) {
        const uint8_t *operands = program->instructions[i].operands;

        for (int k = 0; k < ELEMENTWISE_MAX_INPUTS; k++)
            builder->readers[operands[k]] += k == 0 || operands[k] != operands[0];
    }
}

/* `*result` is NULL if some instruction cannot be run. */
static frl_status add_program(struct builder *builder, const struct pointwise_program *program,
                              struct term **result)
{
    for (int i = 0; i < program->count; i++) {
        const struct pointwise_instruction *instruction = &program->instructions[i];
        const int index = POINTWISE_MAX_INPUTS + i;
        const struct term *first_new = &builder->terms->items[builder->terms->count];

        *result = NULL;
        if (builder->terms->count + MOST_TERMS_EACH >= MOST_SLOTS)
            return FRL_OK;
        if (instruction->code == POINTWISE_NUMBER)
            FRL_TRY(add_number(builder, dtype_computed(builder->views[index].dtype),
                               instruction->alpha, result));
        else
            *result = add_instruction(builder, instruction, &builder->views[index]);
        if (!*result)
            return FRL_OK;
        (*result)->has_one_reader = *result >= first_new && builder->readers[index] == 1;
        builder->values[index] = *result;
    }
    return FRL_OK;
}

frl_status terms_from_program(struct step_request *request, const struct pointwise_program *program,
                              struct terms *out)
{
    struct builder builder;
    struct term *result = NULL;

    out->request = request;
    out->count = 0;
    out->may_divide_by_zero = false;
    builder.terms = out;
    builder.functions = function_loops_of(request->backend);
    builder.typed = typed_loops_of(request->backend);
    builder.transfers = transfer_loops_of(request->backend);
    if (!pointwise_infer(program, request->typed->inputs, builder.views) ||
        !has_plain_types(&builder, program))
        return FRL_OK;
    count_readers(&builder, program);
    FRL_TRY(add_program(&builder, program, &result));
    if (result && !result->operands[0])
        result = add_cast(&builder, result, result->dtype);
    out->count = result ? (int)(result - out->items) + 1 : 0;
    return FRL_OK;
}
