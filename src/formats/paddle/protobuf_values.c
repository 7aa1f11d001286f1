/* The numbers and the text of a ProgramDesc's attributes. */
#include "formats/paddle/protobuf_values.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>

enum attribute_field {
    FIELD_INT = 3,
    FIELD_FLOAT,
    FIELD_STRING,
    FIELD_INTS,
    FIELD_FLOATS,
    FIELD_BOOL = 10,
    FIELD_BOOLS,
    FIELD_BLOCK,
    FIELD_LONG,
    FIELD_LONGS = 15,
    FIELD_DOUBLES,
    FIELD_DOUBLE = 19,
    FIELD_SCALAR,
    FIELD_SCALARS
};

enum {
    SCALAR_BOOL = 2,
    SCALAR_LONG,
    SCALAR_DOUBLE
};

static frl_status read_numbers(struct region *region, struct wire body, size_t real_bytes,
                               struct paddle_attribute *out)
{
    while (wire_more(&body)) {
        union {
            int64_t whole;
            float single;
            double real;
        } number = {0};

        FRL_TRY(real_bytes ? wire_bytes(&body, real_bytes, &number)
                           : wire_varint(&body, &number.whole));
        FRL_TRY(real_bytes
                    ? paddle_add_real(region, out,
                                      real_bytes == sizeof(float) ? number.single : number.real)
                    : paddle_add_int(region, out, number.whole));
    }
    return FRL_OK;
}

static frl_status read_scalar(struct region *region, struct wire message,
                              struct paddle_attribute *out)
{
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number >= SCALAR_BOOL && field.number <= SCALAR_DOUBLE)
            return read_numbers(region, field.body,
                                field.number == SCALAR_DOUBLE ? sizeof(double) : 0, out);
    }
    return FRL_OK;
}

/* fill_constant's `value` is a float32, so its exact number is in `str_value`. */
static frl_status read_exact_value(struct region *region, struct paddle_attribute *attribute)
{
    char *end = NULL;
    const int64_t whole = strtoll(attribute->text, &end, 10);

    if (!*end)
        return *attribute->text ? paddle_add_int(region, attribute, whole) : FRL_OK;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    const double real = plain ? strtod_l(attribute->text, &end, plain) : 0;

    if (plain)
        freelocale(plain);
    return *end ? FRL_OK : paddle_add_real(region, attribute, real);
}

frl_status paddle_read_value(struct region *region, const struct wire_field *field,
                             struct paddle_attribute *out)
{
    switch (field->number) {
    case FIELD_INT:
    case FIELD_INTS:
    case FIELD_BOOL:
    case FIELD_BOOLS:
    case FIELD_BLOCK:
    case FIELD_LONG:
    case FIELD_LONGS:
        return read_numbers(region, field->body, 0, out);
    case FIELD_FLOAT:
    case FIELD_FLOATS:
        return read_numbers(region, field->body, sizeof(float), out);
    case FIELD_DOUBLE:
    case FIELD_DOUBLES:
        return read_numbers(region, field->body, sizeof(double), out);
    case FIELD_SCALAR:
    case FIELD_SCALARS:
        return read_scalar(region, field->body, out);
    case FIELD_STRING:
        FRL_TRY(wire_name(field->body, region, &out->text));
        return strcmp(out->name, "str_value") == 0 ? read_exact_value(region, out) : FRL_OK;
    default:
        return FRL_OK;
    }
}
