/* Looking at a tensor's elements. */
#include "serve/protocol.h"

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
