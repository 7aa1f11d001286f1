/* Changing the element type. */
#include "ops/math/cast.h"

#include <math.h>
#include <string.h>

#include "ops/math/number_text.h"
#include "tensor/minifloat.h"

enum {
    /* Less than this is not worth waking a thread for. */
    TASK_ELEMENTS = 32 << 10
};

static frl_status cast_like_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const roundings[] = {"up", "down", "nearest", NULL};
    struct cast_params *cast = params;
    int rounding = CAST_ROUND_UP;

    FRL_TRY(attribute_choice(node, "round_mode", roundings, &rounding));
    cast->rounding = (enum cast_rounding)rounding;
    cast->saturate = true;
    return attribute_bool(node, "saturate", &cast->saturate);
}

static frl_status cast_parse(const struct node *node, struct region *region, void *params)
{
    struct cast_params *cast = params;

    FRL_TRY(attribute_dtype(node, "to", &cast->to));
    FRL_CHECK(cast->to != FRL_UNDEFINED, FRL_BAD_MODEL, "the attribute \"to\" names no type");
    return cast_like_parse(node, region, params);
}

static frl_status cast_shape(const struct op_call *call)
{
    const struct cast_params *cast = call->params;
    frl_dtype from = call->inputs[0].dtype;
    frl_dtype to = op_has_input(call, 1) ? call->inputs[1].dtype : cast->to;

    FRL_CHECK(from == to || (dtype_is_real(to) && (dtype_is_real(from) || from == FRL_STRING)),
              FRL_UNSUPPORTED, "casting %s to %s is not supported", frl_dtype_name(from),
              frl_dtype_name(to));
    call->outputs[0] = (struct view){to, call->inputs[0].shape, NULL};
    return FRL_OK;
}

/* The encoder rounds to nearest, so the other modes move to their power of two first. */
static double round_to_power(double value, enum cast_rounding rounding)
{
    int exponent = 0;

    if (rounding == CAST_ROUND_NEAREST || !isfinite(value) || value == 0)
        return value;
    bool rises = frexp(fabs(value), &exponent) > 0.5 && rounding == CAST_ROUND_UP;
    return ldexp(1, exponent - 1 + rises);
}

static void store_real(const struct op_call *call, int64_t index, double value)
{
    const struct cast_params *cast = call->params;
    const struct view *output = &call->outputs[0];

    if (output->dtype == FRL_FLOAT8_E8M0) {
        value = round_to_power(value, cast->rounding);
    } else if (!dtype_in(output->dtype, DTYPES_FLOAT8)) {
        element_set(output->dtype, output->data, index, value);
        return;
    }
    ((uint8_t *)output->data)[index] =
        (uint8_t)minifloat_encode(output->dtype, value, cast->saturate);
}

static void cast_task(const void *context, int64_t task, int worker)
{
    const struct op_call *call = context;
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    int64_t first = task * TASK_ELEMENTS;
    int64_t count = min64(TASK_ELEMENTS, shape_count(&input->shape) - first);

    if (input->dtype != output->dtype &&
        dtype_in(output->dtype, DTYPES_FLOAT8 | DTYPE_BIT(FRL_FLOAT8_E8M0))) {
        for (int64_t i = first; i < first + count; i++)
            store_real(call, i, element_get(input->dtype, input->data, i));
        return;
    }
    dtype_convert(output->dtype,
                  (char *)output->data + (size_t)first * frl_dtype_size(output->dtype),
                  input->dtype,
                  (const char *)input->data + (size_t)first * frl_dtype_size(input->dtype), count);
}

static frl_status cast_strings(const struct op_call *call)
{
    const frl_string *strings = call->inputs[0].data;
    const struct view *output = &call->outputs[0];

    for (int64_t i = 0, count = shape_count(&output->shape); i < count; i++) {
        struct parsed_number number;

        FRL_TRY(number_from_text(strings[i], &number), "element %" PRId64, i);
        if (number.is_integer && dtype_class(output->dtype) != CLASS_FLOAT)
            element_set_int(output->dtype, output->data, i, number.integer);
        else
            store_real(call, i, number.real);
    }
    return FRL_OK;
}

static frl_status cast_run(const struct op_call *call)
{
    if (call->inputs[0].dtype == FRL_STRING && call->outputs[0].dtype != FRL_STRING)
        return cast_strings(call);
    pool_for(call->pool, ceil_div(shape_count(&call->inputs[0].shape), TASK_ELEMENTS), cast_task,
             call);
    return FRL_OK;
}

/* Strings need memory for their characters, which no plan has. */
static frl_status to_strings_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                      struct tensor **outputs)
{
    REGION_SCOPE(characters);
    const struct view *input = &call->inputs[0];

    if (input->dtype == FRL_STRING) {
        outputs[0] = object_retain(inputs[0]);
        return FRL_OK;
    }
    FRL_CHECK(dtype_is_real(input->dtype), FRL_UNSUPPORTED, "casting %s to string is not supported",
              frl_dtype_name(input->dtype));
    FRL_TRY(tensor_create(FRL_STRING, &input->shape, &outputs[0]));
    for (int64_t i = 0, count = shape_count(&input->shape); i < count; i++)
        FRL_TRY(number_to_text(input, i, EIGHT_DIGITS, &characters,
                               (frl_string *)outputs[0]->view.data + i));
    return tensor_own_strings(outputs[0]);
}

const struct op op_cast_to_string = {
    .name = "CastToString",
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .evaluate = to_strings_evaluate,
};

static const struct op *cast_specialize(const struct node *node)
{
    const struct constant *like = node->input_count > 1 ? node->inputs[1]->constant : NULL;
    frl_dtype to = like ? like->view.dtype : FRL_UNDEFINED;

    if (node->input_count == 1 && attribute_dtype(node, "to", &to) != FRL_OK)
        return NULL;
    return to == FRL_STRING ? &op_cast_to_string : NULL;
}

static frl_status bit_cast_shape(const struct op_call *call)
{
    const struct cast_params *cast = call->params;
    frl_dtype from = call->inputs[0].dtype;

    OP_CHECK(from != FRL_STRING && cast->to != FRL_STRING &&
                 dtype_bits(from) == dtype_bits(cast->to),
             "the bits of %s cannot be read as %s", frl_dtype_name(from), frl_dtype_name(cast->to));
    call->outputs[0] = (struct view){cast->to, call->inputs[0].shape, NULL};
    return FRL_OK;
}

static frl_status bit_cast_run(const struct op_call *call)
{
    memcpy(call->outputs[0].data, call->inputs[0].data, view_bytes(&call->inputs[0]));
    return FRL_OK;
}

#define CAST_OP(op_name, inputs, ...)                                                        \
    {                                                                                        \
        .name = (op_name), .min_inputs = (inputs), .max_inputs = (inputs), .min_outputs = 1, \
        .max_outputs = 1, .params_size = sizeof(struct cast_params), __VA_ARGS__             \
    }

const struct op op_cast = CAST_OP("Cast", 1, .parse = cast_parse, .shape = cast_shape,
                                  .run = cast_run, .specialize = cast_specialize);
const struct op op_cast_like =
    CAST_OP("CastLike", 2, .shape_inputs = INPUT_BIT(1), .parse = cast_like_parse,
            .shape = cast_shape, .run = cast_run, .specialize = cast_specialize);
const struct op op_bit_cast =
    CAST_OP("BitCast", 1, .parse = cast_parse, .shape = bit_cast_shape, .run = bit_cast_run);
