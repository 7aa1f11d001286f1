/* The values that calls return. */
#include <string.h>

#include "compat/paddle/arrays.h"

static const frl_dtype dtypes[] = {FRL_FLOAT32, FRL_INT32, FRL_INT64, FRL_UINT8, FRL_INT8};

frl_dtype pd_dtype_of(PD_DataType type)
{
    return (size_t)type < COUNT_OF(dtypes) ? dtypes[type] : FRL_UNDEFINED;
}

PD_DataType pd_type_of(frl_dtype dtype)
{
    PD_DataType type = COUNT_OF(dtypes) - 1;

    while (type != PD_DATA_UNK && dtypes[type] != dtype)
        type--;
    return type;
}

frl_status pd_copy_text(const char *text, char **out)
{
    FRL_TRY(MEMORY_NEW(*out, strlen(text) + 1));
    memcpy(*out, text, strlen(text) + 1);
    return FRL_OK;
}

frl_status pd_cstr_create(const char *text, size_t length, PD_Cstr **out)
{
    FRL_BUFFER(PD_Cstr) *result = NULL;

    FRL_TRY(MEMORY_NEW(result, 1));
    if (length > 0) {
        result->size = length + 1;
        FRL_TRY(MEMORY_NEW(result->data, result->size));
    }
    if (text && length > 0)
        memcpy(result->data, text, length);
    *out = FRL_MOVE(result);
    return FRL_OK;
}

#define FLAT_DESTROY(Type)                               \
    void Type##Destroy(Type *value) /* NOLINT: a type */ \
    {                                                    \
        memory_free(value ? value->data : NULL);         \
        memory_free(value);                              \
    }

#define NESTED_DESTROY(Type, items, destroy_item)         \
    void Type##Destroy(Type *value) /* NOLINT: a type */  \
    {                                                     \
        for (size_t i = 0; value && i < value->size; i++) \
            destroy_item(value->items[i]);                \
        memory_free(value ? value->items : NULL);         \
        memory_free(value);                               \
    }

FLAT_DESTROY(PD_OneDimArrayInt32)
FLAT_DESTROY(PD_OneDimArrayInt64)
FLAT_DESTROY(PD_OneDimArraySize)
FLAT_DESTROY(PD_Cstr)
NESTED_DESTROY(PD_OneDimArrayCstr, data, memory_free)
NESTED_DESTROY(PD_TwoDimArraySize, data, PD_OneDimArraySizeDestroy)
NESTED_DESTROY(PD_IOInfos, io_info, PD_IOInfoDestroy)

void PD_IOInfoDestroy(PD_IOInfo *value)
{
    if (!value)
        return;
    PD_CstrDestroy(value->name);
    PD_OneDimArrayInt64Destroy(value->shape);
    memory_free(value);
}
