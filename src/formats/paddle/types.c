/* Paddle's element types. */
#include <string.h>

#include "formats/paddle/program.h"

enum {
    TENSOR_TYPE = 1,
    TENSOR_DIMS = 2
};

static const struct {
    const char *short_name;
    int code;
    frl_dtype dtype;
} types[] = {{"0.t_bool", 0, FRL_BOOL},   {"0.t_i16", 1, FRL_INT16},
             {"0.t_i32", 2, FRL_INT32},   {"0.t_i64", 3, FRL_INT64},
             {"0.t_f16", 4, FRL_FLOAT16}, {"0.t_f32", 5, FRL_FLOAT32},
             {"0.t_f64", 6, FRL_FLOAT64}, {"0.t_ui8", 20, FRL_UINT8},
             {"0.t_i8", 21, FRL_INT8},    {"0.t_bf16", 22, FRL_BFLOAT16}};

static frl_dtype paddle_dtype_of_code(int64_t code)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (types[i].code == code)
            return types[i].dtype;
    }
    return FRL_UNDEFINED;
}

frl_dtype paddle_dtype_of_name(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (strcmp(name, types[i].short_name) == 0 ||
            strcmp(name, frl_dtype_name(types[i].dtype)) == 0)
            return types[i].dtype;
    }
    return FRL_UNDEFINED;
}

frl_dtype paddle_dtype_of(const struct paddle_attribute *attribute)
{
    if (attribute && attribute->text)
        return paddle_dtype_of_name(attribute->text);
    return attribute && attribute->ints.count ? paddle_dtype_of_code(attribute->ints.items[0])
                                              : FRL_UNDEFINED;
}

frl_status paddle_read_type(struct wire message, struct paddle_type *out)
{
    *out = (struct paddle_type){0};
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == TENSOR_TYPE)
            out->dtype = paddle_dtype_of_code(field.value);
        for (int64_t dim = 0; field.number == TENSOR_DIMS && wire_more(&field.body);) {
            FRL_TRY(wire_varint(&field.body, &dim));
            FRL_CHECK(out->shape.rank < MAX_RANK, FRL_UNSUPPORTED, "a tensor has more than %d axes",
                      MAX_RANK);
            out->shape.dims[out->shape.rank++] = max64(dim, -1);
        }
    }
    return FRL_OK;
}
