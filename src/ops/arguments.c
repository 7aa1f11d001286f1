/* Reading small inputs as arguments. */
#include "ops/arguments.h"

static frl_status check_length(size_t count, const char *what)
{
    OP_CHECK(count <= 2 * (size_t)MAX_RANK, "%s has %zu entries, too many for the highest rank, %d",
             what, count, MAX_RANK);
    return FRL_OK;
}

frl_status argument_ints(const struct view *input, const char *what, struct small_ints *out)
{
    *out = (struct small_ints){0};
    if (input->dtype == FRL_UNDEFINED)
        return FRL_OK;
    OP_CHECK(dtype_in(input->dtype, DTYPES_INDEX) && input->shape.rank <= 1,
             "%s must be a list of integers, not %s", what, view_format(input).text);
    FRL_TRY(check_length((size_t)shape_count(&input->shape), what));
    out->count = (int)shape_count(&input->shape);
    dtype_convert(FRL_INT64, out->items, input->dtype, input->data, out->count);
    return FRL_OK;
}

frl_status argument_ints_or(struct int_list attribute, const struct view *input, const char *what,
                            struct small_ints *out)
{
    if (!attribute.items)
        return argument_ints(input, what, out);
    FRL_TRY(check_length(attribute.count, what));
    *out = (struct small_ints){.count = (int)attribute.count};
    dtype_convert(FRL_INT64, out->items, FRL_INT64, attribute.items, out->count);
    return FRL_OK;
}

static frl_status check_scalar(const struct view *input, const char *what)
{
    OP_CHECK(dtype_is_real(input->dtype) && shape_count(&input->shape) == 1,
             "%s must be one number, not %s", what, view_format(input).text);
    return FRL_OK;
}

frl_status argument_int(const struct view *input, const char *what, int64_t *out)
{
    if (input->dtype == FRL_UNDEFINED)
        return FRL_OK;
    FRL_TRY(check_scalar(input, what));
    *out = element_get_int(input->dtype, input->data, 0);
    return FRL_OK;
}

frl_status argument_real(const struct view *input, const char *what, double *out)
{
    if (input->dtype == FRL_UNDEFINED)
        return FRL_OK;
    FRL_TRY(check_scalar(input, what));
    *out = element_get(input->dtype, input->data, 0);
    return FRL_OK;
}

frl_status argument_axes(const struct small_ints *axes, int rank, uint32_t *out)
{
    *out = 0;
    for (int i = 0; i < axes->count; i++) {
        int axis = 0;

        FRL_TRY(shape_axis(axes->items[i], rank, &axis));
        OP_CHECK(!(*out >> axis & 1), "axis %d is named twice", axis);
        *out |= 1U << axis;
    }
    return FRL_OK;
}

frl_status argument_check_dtype(const struct view *input, uint64_t dtypes, const char *what)
{
    FRL_CHECK(dtype_in(input->dtype, dtypes), FRL_UNSUPPORTED, "%s of type %s is not supported",
              what, frl_dtype_name(input->dtype));
    return FRL_OK;
}

frl_status op_shape_like_input(const struct op_call *call)
{
    call->outputs[0].dtype = call->inputs[0].dtype;
    call->outputs[0].shape = call->inputs[0].shape;
    return FRL_OK;
}
