/* Element types. */
#include "compat/acl/base/types.h"

/* Types of fewer than 8 bits have no counterpart: AscendCL packs them, and Ferrule does not. */
static const struct type {
    aclDataType own;
    frl_dtype core;
} types[] = {
    {ACL_FLOAT, FRL_FLOAT32},
    {ACL_FLOAT16, FRL_FLOAT16},
    {ACL_INT8, FRL_INT8},
    {ACL_INT32, FRL_INT32},
    {ACL_UINT8, FRL_UINT8},
    {ACL_INT16, FRL_INT16},
    {ACL_UINT16, FRL_UINT16},
    {ACL_UINT32, FRL_UINT32},
    {ACL_INT64, FRL_INT64},
    {ACL_UINT64, FRL_UINT64},
    {ACL_DOUBLE, FRL_FLOAT64},
    {ACL_BOOL, FRL_BOOL},
    {ACL_COMPLEX64, FRL_COMPLEX64},
    {ACL_COMPLEX128, FRL_COMPLEX128},
    {ACL_BF16, FRL_BFLOAT16},
    {ACL_FLOAT8_E5M2, FRL_FLOAT8_E5M2},
    {ACL_FLOAT8_E4M3FN, FRL_FLOAT8_E4M3FN},
    {ACL_FLOAT8_E8M0, FRL_FLOAT8_E8M0},
};

aclDataType acl_type_of(frl_dtype dtype)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].core == dtype)
            return types[i].own;
    }
    return ACL_DT_UNDEFINED;
}

frl_dtype acl_dtype_of(aclDataType type)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].own == type)
            return types[i].core;
    }
    return FRL_UNDEFINED;
}

aclFormat acl_format_of(const int64_t *dims, size_t rank)
{
    if (rank != 4)
        return ACL_FORMAT_ND;
    return (dims[3] == 1 || dims[3] == 3) && dims[1] != 1 && dims[1] != 3 ? ACL_FORMAT_NHWC
                                                                          : ACL_FORMAT_NCHW;
}

size_t aclDataTypeSize(aclDataType dataType)
{
    if (acl_dtype_of(dataType))
        return frl_dtype_size(acl_dtype_of(dataType));
    if (dataType == ACL_COMPLEX32)
        return 2 * sizeof(aclFloat16);
    return dataType == ACL_INT4 || dataType == ACL_UINT1 ||
           (dataType >= ACL_HIFLOAT8 && dataType <= ACL_FLOAT4_E1M2);
}

float aclFloat16ToFloat(aclFloat16 value)
{
    return float16_to_float(value);
}

aclFloat16 aclFloatToFloat16(float value)
{
    return float16_from_float(value);
}
