/* The table of element types, and element access. */
#include "tensor/dtype.h"

#include <math.h>
#include <string.h>

#include "tensor/minifloat.h"

static const struct {
    const char *name;
    uint8_t bits;
    uint8_t class;
} dtypes[DTYPE_COUNT] = {
    [FRL_UNDEFINED] = {.name = "undefined", .class = CLASS_NONE},
    [FRL_FLOAT32] = {.name = "float32", .bits = 32, .class = CLASS_FLOAT},
    [FRL_UINT8] = {.name = "uint8", .bits = 8, .class = CLASS_UNSIGNED},
    [FRL_INT8] = {.name = "int8", .bits = 8, .class = CLASS_SIGNED},
    [FRL_UINT16] = {.name = "uint16", .bits = 16, .class = CLASS_UNSIGNED},
    [FRL_INT16] = {.name = "int16", .bits = 16, .class = CLASS_SIGNED},
    [FRL_INT32] = {.name = "int32", .bits = 32, .class = CLASS_SIGNED},
    [FRL_INT64] = {.name = "int64", .bits = 64, .class = CLASS_SIGNED},
    [FRL_STRING] = {.name = "string", .bits = 8 * sizeof(frl_string), .class = CLASS_OTHER},
    [FRL_BOOL] = {.name = "bool", .bits = 8, .class = CLASS_BOOL},
    [FRL_FLOAT16] = {.name = "float16", .bits = 16, .class = CLASS_FLOAT},
    [FRL_FLOAT64] = {.name = "float64", .bits = 64, .class = CLASS_FLOAT},
    [FRL_UINT32] = {.name = "uint32", .bits = 32, .class = CLASS_UNSIGNED},
    [FRL_UINT64] = {.name = "uint64", .bits = 64, .class = CLASS_UNSIGNED},
    [FRL_COMPLEX64] = {.name = "complex64", .bits = 64, .class = CLASS_OTHER},
    [FRL_COMPLEX128] = {.name = "complex128", .bits = 128, .class = CLASS_OTHER},
    [FRL_BFLOAT16] = {.name = "bfloat16", .bits = 16, .class = CLASS_FLOAT},
    [FRL_FLOAT8_E4M3FN] = {.name = "float8_e4m3fn", .bits = 8, .class = CLASS_FLOAT},
    [FRL_FLOAT8_E4M3FNUZ] = {.name = "float8_e4m3fnuz", .bits = 8, .class = CLASS_FLOAT},
    [FRL_FLOAT8_E5M2] = {.name = "float8_e5m2", .bits = 8, .class = CLASS_FLOAT},
    [FRL_FLOAT8_E5M2FNUZ] = {.name = "float8_e5m2fnuz", .bits = 8, .class = CLASS_FLOAT},
    [FRL_UINT4] = {.name = "uint4", .bits = 4, .class = CLASS_UNSIGNED},
    [FRL_INT4] = {.name = "int4", .bits = 4, .class = CLASS_SIGNED},
    [FRL_FLOAT4_E2M1] = {.name = "float4_e2m1fn", .bits = 4, .class = CLASS_FLOAT},
    [FRL_FLOAT8_E8M0] = {.name = "float8_e8m0fnu", .bits = 8, .class = CLASS_FLOAT},
    [FRL_UINT2] = {.name = "uint2", .bits = 2, .class = CLASS_UNSIGNED},
    [FRL_INT2] = {.name = "int2", .bits = 2, .class = CLASS_SIGNED},
    [FRL_FLOAT6_E2M3] = {.name = "float6_e2m3fn", .bits = 6, .class = CLASS_FLOAT},
    [FRL_FLOAT6_E3M2] = {.name = "float6_e3m2fn", .bits = 6, .class = CLASS_FLOAT},
};

static size_t row(frl_dtype dtype)
{
    return dtype_is_valid(dtype) ? dtype : FRL_UNDEFINED;
}

const char *frl_dtype_name(frl_dtype dtype)
{
    return dtypes[row(dtype)].name;
}

const char *frl_tensor_kind_name(frl_tensor_kind kind)
{
    static const char *const names[] = {
        [FRL_KIND_DENSE] = "dense",       [FRL_KIND_STRING] = "string",
        [FRL_KIND_SEQUENCE] = "sequence", [FRL_KIND_ABSENT] = "absent",
        [FRL_KIND_MAP] = "map",           [FRL_KIND_MAP_SEQUENCE] = "map_sequence"};

    return (unsigned)kind < sizeof names / sizeof *names ? names[kind] : "undefined";
}

size_t frl_dtype_size(frl_dtype dtype)
{
    return (dtypes[row(dtype)].bits + 7U) / 8;
}

enum dtype_class dtype_class(frl_dtype dtype)
{
    return dtypes[row(dtype)].class;
}

int dtype_bits(frl_dtype dtype)
{
    return dtypes[row(dtype)].bits;
}

bool dtype_is_real(frl_dtype dtype)
{
    return dtype_class(dtype) != CLASS_NONE && dtype_class(dtype) != CLASS_OTHER;
}

static uint64_t load_bits(frl_dtype dtype, const void *data, int64_t index)
{
    switch (frl_dtype_size(dtype)) {
    case 8:
        return ((const uint64_t *)data)[index];
    case 4:
        return ((const uint32_t *)data)[index];
    case 2:
        return ((const uint16_t *)data)[index];
    default:
        return ((const uint8_t *)data)[index] & ((1U << dtype_bits(dtype)) - 1);
    }
}

static void store_bits(frl_dtype dtype, void *data, int64_t index, uint64_t bits)
{
    switch (frl_dtype_size(dtype)) {
    case 8:
        ((uint64_t *)data)[index] = bits;
        break;
    case 4:
        ((uint32_t *)data)[index] = (uint32_t)bits;
        break;
    case 2:
        ((uint16_t *)data)[index] = (uint16_t)bits;
        break;
    default:
        ((uint8_t *)data)[index] = (uint8_t)(bits & ((1U << dtype_bits(dtype)) - 1));
    }
}

/* The bits of the integer type's value that is nearest to `value` truncated. */
static uint64_t saturate(frl_dtype dtype, double value)
{
    bool is_signed = dtype_class(dtype) == CLASS_SIGNED;
    int magnitude_bits = dtype_bits(dtype) - is_signed;
    uint64_t highest = UINT64_MAX >> (64 - magnitude_bits);
    double limit = ldexp(1, magnitude_bits);

    if (isnan(value))
        return 0;
    if (value >= limit)
        return highest;
    if (!is_signed)
        return value < 0 ? 0 : (uint64_t)value;
    return value <= -limit ? ~highest : (uint64_t)(int64_t)value;
}

static int64_t load_integer(frl_dtype dtype, const void *data, int64_t index)
{
    uint64_t bits = load_bits(dtype, data, index);
    int unused = 64 - dtype_bits(dtype);

    if (dtype == FRL_BOOL)
        return bits != 0;
    return dtype_class(dtype) == CLASS_SIGNED ? (int64_t)(bits << unused) >> unused : (int64_t)bits;
}

double element_get(frl_dtype dtype, const void *data, int64_t index)
{
    if (dtype == FRL_FLOAT32)
        return ((const float *)data)[index];
    if (dtype == FRL_FLOAT64)
        return ((const double *)data)[index];
    if (dtype == FRL_UINT64)
        return (double)load_bits(dtype, data, index);
    if (dtype_class(dtype) == CLASS_FLOAT)
        return minifloat_decode(dtype, (uint32_t)load_bits(dtype, data, index));
    return (double)load_integer(dtype, data, index);
}

int64_t element_get_int(frl_dtype dtype, const void *data, int64_t index)
{
    if (dtype_class(dtype) == CLASS_FLOAT)
        return (int64_t)saturate(FRL_INT64, element_get(dtype, data, index));
    return load_integer(dtype, data, index);
}

void element_set(frl_dtype dtype, void *data, int64_t index, double value)
{
    if (dtype == FRL_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (dtype == FRL_FLOAT64)
        ((double *)data)[index] = value;
    else if (dtype == FRL_BOOL)
        store_bits(dtype, data, index, value != 0);
    else if (dtype_class(dtype) == CLASS_FLOAT)
        store_bits(dtype, data, index, minifloat_encode(dtype, value, false));
    else
        store_bits(dtype, data, index, saturate(dtype, value));
}

void element_set_int(frl_dtype dtype, void *data, int64_t index, int64_t value)
{
    if (dtype == FRL_FLOAT32)
        ((float *)data)[index] = (float)value;
    else if (dtype_class(dtype) == CLASS_FLOAT || dtype == FRL_BOOL)
        element_set(dtype, data, index, (double)value);
    else
        store_bits(dtype, data, index, (uint64_t)value);
}

#define CONVERT_PAIR(from_dtype, from_type, to_dtype, to_type, conversion)                     \
    if (from == (from_dtype) && to == (to_dtype)) {                                            \
        for (int64_t i = 0; i < count; i++)                                                    \
            ((to_type *)destination)[i] = (to_type)conversion(((const from_type *)source)[i]); \
        return true;                                                                           \
    }

static bool convert_common_pair(frl_dtype to, void *destination, frl_dtype from, const void *source,
                                int64_t count)
{
    CONVERT_PAIR(FRL_FLOAT16, uint16_t, FRL_FLOAT32, float, float16_to_float)
    CONVERT_PAIR(FRL_BFLOAT16, uint16_t, FRL_FLOAT32, float, bfloat16_to_float)
    CONVERT_PAIR(FRL_FLOAT32, float, FRL_FLOAT16, uint16_t, float16_from_float)
    CONVERT_PAIR(FRL_FLOAT32, float, FRL_BFLOAT16, uint16_t, bfloat16_from_float)
    CONVERT_PAIR(FRL_FLOAT32, float, FRL_FLOAT64, double, +)
    CONVERT_PAIR(FRL_FLOAT64, double, FRL_FLOAT32, float, +)
    CONVERT_PAIR(FRL_UINT8, uint8_t, FRL_FLOAT32, float, +)
    CONVERT_PAIR(FRL_INT8, int8_t, FRL_FLOAT32, float, +)
    CONVERT_PAIR(FRL_INT32, int32_t, FRL_FLOAT32, float, +)
    CONVERT_PAIR(FRL_INT64, int64_t, FRL_FLOAT32, float, +)
    CONVERT_PAIR(FRL_BOOL, uint8_t, FRL_FLOAT32, float, !!)
    CONVERT_PAIR(FRL_INT32, int32_t, FRL_INT64, int64_t, +)
    CONVERT_PAIR(FRL_INT64, int64_t, FRL_INT32, int32_t, +)
    CONVERT_PAIR(FRL_INT64, int64_t, FRL_BOOL, uint8_t, !!)
    return false;
}

void dtype_convert(frl_dtype to, void *destination, frl_dtype from, const void *source,
                   int64_t count)
{
    if (count == 0 || convert_common_pair(to, destination, from, source, count))
        return;
    if (from == to) {
        memcpy(destination, source, (size_t)count * frl_dtype_size(to));
        return;
    }
    bool as_real = dtype_class(from) == CLASS_FLOAT || dtype_class(to) == CLASS_FLOAT;
    for (int64_t i = 0; i < count; i++) {
        if (as_real)
            element_set(to, destination, i, element_get(from, source, i));
        else
            element_set_int(to, destination, i, load_integer(from, source, i));
    }
}
