/* A model's inputs and outputs, as the protocol names them. */
#include <string.h>

#include "serve/protocol/signature.h"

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

frl_status ports_index(struct ports *ports, struct region *region)
{
    ports->by_name = (struct map){0};
    /* Backwards, so that the first of a name is found. */
    for (struct port *port = ports->items + ports->count; port > ports->items;) {
        port--;
        FRL_TRY(map_put(region, &ports->by_name, port->info.name, strlen(port->info.name), port));
    }
    return FRL_OK;
}

struct port *ports_find(const struct ports *ports, const char *name, size_t length)
{
    return map_get(&ports->by_name, length ? name : "", length);
}

frl_status ports_require(const struct ports *ports, frl_string name, const char *kind,
                         struct port **out)
{
    *out = ports_find(ports, name.data, name.length);
    if (*out)
        return FRL_OK;
    char names[512] = "";

    for (size_t i = 0; i < ports->count; i++)
        text_append(names, sizeof names, "%s\"%s\"", i ? ", " : "", ports->items[i].info.name);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "the model has no %s \"%.*s\". It has %s", kind,
                    (int)min64((int64_t)name.length, 200), name.length ? name.data : "", names);
}

static void append_shape(char *text, size_t capacity, const int64_t *shape, size_t rank)
{
    for (size_t axis = 0; axis < rank; axis++)
        text_append(text, capacity, "%s%" PRId64, axis ? "," : "", shape[axis]);
}

frl_status shape_check_fits(const frl_value_info *wanted, const struct array *array)
{
    bool fits = wanted->rank == (int64_t)array->rank;

    for (size_t axis = 0; fits && axis < array->rank; axis++)
        fits = wanted->shape[axis] < 0 || wanted->shape[axis] == array->shape[axis];
    if (fits || wanted->rank < 0)
        return FRL_OK;
    char expected[256] = "", got[256] = "";

    append_shape(expected, sizeof expected, wanted->shape, (size_t)wanted->rank);
    append_shape(got, sizeof got, array->shape, array->rank);
    return FRL_FAIL(FRL_INVALID_ARGUMENT, "expected the shape [%s], got [%s]", expected, got);
}

frl_status shape_translate(const frl_value_info *from, const frl_value_info *to,
                           struct array *array)
{
    struct array result = {array->dtype, .count = 1, .data = array->data};
    int64_t source = 0;

    FRL_TRY(shape_check_fits(from, array));
    for (int64_t axis = 0; axis < to->rank; axis++) {
        while (to->shape[axis] < 0 && source < from->rank && from->shape[source] >= 0)
            source++;
        const bool carries_over = to->shape[axis] < 0 && source < from->rank;

        FRL_TRY(array_add_axis(&result, carries_over ? array->shape[source++] : to->shape[axis]));
    }
    FRL_CHECK(result.count == array->count, FRL_INVALID_ARGUMENT,
              "its reshape has %zu elements, and its dims have %zu", result.count, array->count);
    *array = result;
    return FRL_OK;
}
