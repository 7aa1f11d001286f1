/* Tensors as plain arrays, and their elements. */
#include "serve/protocol/array.h"
#include "serve/protocol/signature.h"

frl_status array_of_tensor(frl_tensor tensor, struct array *out)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);

    FRL_TRY(frl_tensor_get_info(tensor, &info));
    *out = (struct array){0};
    if (info.kind == FRL_KIND_ABSENT)
        return FRL_OK;
    FRL_CHECK(info.kind != FRL_KIND_SEQUENCE && !info.key_dtype && datatype_name(info.dtype),
              FRL_INVALID_ARGUMENT, "the protocol cannot carry a %s of %s. Ask for other outputs",
              info.kind == FRL_KIND_DENSE ? "tensor" : frl_tensor_kind_name(info.kind),
              frl_dtype_name(info.dtype));
    *out = (struct array){info.dtype, info.rank, .count = info.count, .data = info.data};
    for (size_t axis = 0; axis < info.rank; axis++)
        out->shape[axis] = info.shape[axis];
    return FRL_OK;
}

frl_status array_to_tensor(const struct array *array, frl_tensor *out)
{
    return frl_tensor_import(array->dtype, array->shape, array->rank, (void *)array->data,
                             &(frl_import_options){sizeof(frl_import_options), .read_only = true},
                             out);
}

frl_status array_add_axis(struct array *array, int64_t size)
{
    FRL_CHECK(array->rank < MOST_AXES, FRL_INVALID_ARGUMENT, "it has more than %d axes", MOST_AXES);
    FRL_CHECK(size >= 0, FRL_INVALID_ARGUMENT, "its shape must be whole numbers, 0 or more");
    FRL_CHECK(!__builtin_mul_overflow(array->count, size, &array->count), FRL_INVALID_ARGUMENT,
              "its shape is too large");
    array->shape[array->rank++] = size;
    return FRL_OK;
}

size_t array_binary_size(const struct array *array)
{
    const frl_string *strings = array->data;
    size_t size = 0;

    if (array->dtype != FRL_STRING)
        return array->count * frl_dtype_size(array->dtype);
    for (size_t i = 0; i < array->count; i++)
        size += sizeof(uint32_t) + strings[i].length;
    return size;
}

void array_write_binary(const struct array *array, struct buffer *out)
{
    const frl_string *strings = array->data;

    if (array->dtype != FRL_STRING)
        buffer_add(out, array->data, array_binary_size(array));
    for (size_t i = 0; array->dtype == FRL_STRING && i < array->count; i++) {
        buffer_add(out, &(uint32_t){(uint32_t)strings[i].length}, sizeof(uint32_t));
        buffer_add(out, strings[i].data, strings[i].length);
    }
}

#define ELEMENT(type) (((const type *)array->data)[index])

struct number array_number(const struct array *array, int64_t index)
{
    switch (array->dtype) {
    case FRL_FLOAT16:
        return (struct number){NUMBER_REAL, .real = float16_to_float(ELEMENT(uint16_t))};
    case FRL_BFLOAT16:
        return (struct number){NUMBER_REAL, .real = bfloat16_to_float(ELEMENT(uint16_t))};
    case FRL_FLOAT32:
        return (struct number){NUMBER_REAL, .real = ELEMENT(float)};
    case FRL_FLOAT64:
        return (struct number){NUMBER_REAL, .real = ELEMENT(double)};
    case FRL_INT8:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(int8_t)};
    case FRL_INT16:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(int16_t)};
    case FRL_INT32:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(int32_t)};
    case FRL_INT64:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(int64_t)};
    case FRL_UINT16:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(uint16_t)};
    case FRL_UINT32:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(uint32_t)};
    case FRL_UINT64:
        return (struct number){NUMBER_UNSIGNED, .natural = ELEMENT(uint64_t)};
    default:
        return (struct number){NUMBER_SIGNED, .integer = ELEMENT(uint8_t)};
    }
}
