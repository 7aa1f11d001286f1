/* Paddle's element types. */
#include "formats/paddle/translation/types.h"

#include <string.h>

enum {
    TENSOR_TYPE = 1,
    TENSOR_DIMS = 2
};

static const struct {
    const char *short_name;
    int code;
    frl_dtype dtype;
} types[] = {{.short_name = "0.t_bool", .dtype = FRL_BOOL},
             {.short_name = "0.t_i16", .code = 1, .dtype = FRL_INT16},
             {.short_name = "0.t_i32", .code = 2, .dtype = FRL_INT32},
             {.short_name = "0.t_i64", .code = 3, .dtype = FRL_INT64},
             {.short_name = "0.t_f16", .code = 4, .dtype = FRL_FLOAT16},
             {.short_name = "0.t_f32", .code = 5, .dtype = FRL_FLOAT32},
             {.short_name = "0.t_f64", .code = 6, .dtype = FRL_FLOAT64},
             {.short_name = "0.t_ui8", .code = 20, .dtype = FRL_UINT8},
             {.short_name = "0.t_i8", .code = 21, .dtype = FRL_INT8},
             {.short_name = "0.t_bf16", .code = 22, .dtype = FRL_BFLOAT16}};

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
