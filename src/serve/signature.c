/* A model's inputs and outputs, as the protocol names them. */
#include <string.h>

#include "serve/protocol.h"

const char *datatype_name(frl_dtype dtype)
{
    static const char *const names[] = {
        [FRL_BOOL] = "BOOL",     [FRL_UINT8] = "UINT8",   [FRL_UINT16] = "UINT16",
        [FRL_UINT32] = "UINT32", [FRL_UINT64] = "UINT64", [FRL_INT8] = "INT8",
        [FRL_INT16] = "INT16",   [FRL_INT32] = "INT32",   [FRL_INT64] = "INT64",
        [FRL_FLOAT16] = "FP16",  [FRL_FLOAT32] = "FP32",  [FRL_FLOAT64] = "FP64",
        [FRL_BFLOAT16] = "BF16", [FRL_STRING] = "BYTES"};

    return (size_t)dtype < COUNT_OF(names) ? names[dtype] : NULL;
}

const char *port_datatype(const frl_value_info *port)
{
    return port->kind == FRL_KIND_SEQUENCE || port->key_dtype ? NULL : datatype_name(port->dtype);
}

frl_status ports_index(const frl_value_info *items, size_t count, struct region *region,
                       struct ports *out)
{
    *out = (struct ports){items, count};
    /* Backwards, so that the first of a name is found. */
    for (size_t i = count; i-- > 0;)
        FRL_TRY(map_put(region, &out->by_name, items[i].name, strlen(items[i].name),
                        (void *)&items[i]));
    return FRL_OK;
}

const frl_value_info *ports_find(const struct ports *ports, const char *name, size_t length)
{
    return map_get(&ports->by_name, name, length);
}
