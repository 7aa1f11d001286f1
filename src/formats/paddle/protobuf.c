/* ProgramDesc. Only block 0 is read: the others belong to control flow, which is not supported. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "formats/paddle/program.h"

enum {
    PROGRAM_BLOCK = 1,
    BLOCK_VARIABLE = 3,
    BLOCK_OP = 4
};
enum {
    VARIABLE_NAME = 1,
    VARIABLE_TYPE = 2,
    VARIABLE_PERSISTS = 3
};
enum {
    TYPE_KIND = 1,
    TYPE_DENSE = 3,
    DENSE_TENSOR = 1,
    KIND_DENSE = 7
};
enum {
    OP_INPUT = 1,
    OP_OUTPUT = 2,
    OP_TYPE = 3,
    OP_ATTRIBUTE = 4,
    SLOT_NAME = 1,
    SLOT_ARGUMENT = 2
};

enum attribute_field {
    FIELD_NAME = 1,
    FIELD_INT = 3,
    FIELD_FLOAT,
    FIELD_STRING,
    FIELD_INTS,
    FIELD_FLOATS,
    FIELD_BOOL = 10,
    FIELD_BOOLS,
    FIELD_LONG = 13,
    FIELD_LONGS = 15,
    FIELD_DOUBLES,
    FIELD_VARIABLE,
    FIELD_VARIABLES,
    FIELD_DOUBLE,
    FIELD_SCALAR,
    FIELD_SCALARS
};

enum {
    SCALAR_BOOL = 2,
    SCALAR_LONG,
    SCALAR_DOUBLE
};

struct block {
    struct paddle_reader *reader;
    struct map variables; /* name -> struct paddle_variable, with its newest value */
};

typedef LIST(struct paddle_variable *) variable_list;

/* The first field of that number; with no file if there is none. */
static frl_status find_field(struct wire message, uint64_t number, struct wire_field *out)
{
    while (wire_more(&message)) {
        FRL_TRY(wire_field(&message, out));
        if (out->number == number)
            return FRL_OK;
    }
    *out = (struct wire_field){0};
    return FRL_OK;
}

static frl_status read_name(struct wire message, uint64_t number, struct region *region,
                            const char **out)
{
    struct wire_field field;

    FRL_TRY(find_field(message, number, &field));
    PADDLE_CHECK(field.body.file, "it is damaged: something in it has no name");
    return wire_name(field.body, region, out);
}

static frl_status read_variable(struct block *block, struct wire message)
{
    struct paddle_reader *reader = block->reader;
    struct wire_field persists, type, kind, tensor;
    struct paddle_variable *variable = NULL;

    FRL_TRY(REGION_NEW(reader->scratch, variable, 1));
    FRL_TRY(read_name(message, VARIABLE_NAME, reader->kept, &variable->name));
    FRL_TRY(find_field(message, VARIABLE_PERSISTS, &persists));
    FRL_TRY(find_field(message, VARIABLE_TYPE, &type));
    FRL_TRY(find_field(type.body, TYPE_KIND, &kind));
    FRL_TRY(find_field(type.body, TYPE_DENSE, &tensor));
    FRL_TRY(find_field(tensor.body, DENSE_TENSOR, &tensor));
    FRL_TRY(paddle_read_type(tensor.body, &variable->type), "\"%s\"", variable->name);
    if (persists.value && kind.value == KIND_DENSE)
        FRL_TRY(paddle_add_weight(reader, variable));
    return map_put(reader->scratch, &block->variables, variable->name, strlen(variable->name),
                   variable);
}

/* The variables that the message's fields `first` and `last` name. */
static frl_status read_arguments(struct block *block, struct wire message, uint64_t first,
                                 uint64_t last, variable_list *out)
{
    for (struct wire_field field; wire_more(&message);) {
        const char *name = NULL;

        FRL_TRY(wire_field(&message, &field));
        if (field.number != first && field.number != last)
            continue;
        FRL_TRY(wire_name(field.body, block->reader->scratch, &name));
        struct paddle_variable *variable = map_get(&block->variables, name, strlen(name));

        /* Some exporters drop the declarations of what only training reads. */
        if (!variable) {
            FRL_TRY(REGION_NEW(block->reader->scratch, variable, 1));
            FRL_TRY(wire_name(field.body, block->reader->kept, &variable->name));
            FRL_TRY(
                map_put(block->reader->scratch, &block->variables, name, strlen(name), variable));
        }
        FRL_TRY(LIST_PUSH(block->reader->scratch, *out, variable));
    }
    return FRL_OK;
}

static frl_status add_slot(struct block *block, struct paddle_op *op, const char *name,
                           variable_list arguments)
{
    struct paddle_variable *items = NULL;

    if (arguments.count == 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(block->reader->kept, items, arguments.count));
    for (size_t i = 0; i < arguments.count; i++) {
        items[i] = *arguments.items[i];
        /* An unsupported operator may have made it in a block of its own. */
        if (!items[i].value && !op->translation)
            return FRL_OK;
        PADDLE_CHECK(items[i].value, "%s reads \"%s\", which nothing has made", op->type,
                     items[i].name);
    }
    return LIST_PUSH(block->reader->kept, op->slots,
                     (struct paddle_slot){name, items, arguments.count});
}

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

static frl_status read_value(struct region *region, const struct wire_field *field,
                             struct paddle_attribute *out)
{
    switch (field->number) {
    case FIELD_INT:
    case FIELD_INTS:
    case FIELD_BOOL:
    case FIELD_BOOLS:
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

/* One that names variables becomes a slot. */
static frl_status read_attribute(struct block *block, struct wire message, struct paddle_op *op)
{
    struct region *region = block->reader->kept;
    struct paddle_attribute attribute = {0};
    variable_list arguments = {0};

    FRL_TRY(read_name(message, FIELD_NAME, region, &attribute.name));
    /* Stack traces and the like, which are most of some files. */
    if (strncmp(attribute.name, "op_", strlen("op_")) == 0)
        return FRL_OK;
    FRL_TRY(read_arguments(block, message, FIELD_VARIABLE, FIELD_VARIABLES, &arguments));
    if (arguments.count > 0)
        return add_slot(block, op, attribute.name, arguments);
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(read_value(region, &field, &attribute));
    }
    return LIST_PUSH(region, op->attributes, attribute);
}

/* The result proper comes first. Of what serves training, nothing replaces an earlier value. */
static frl_status add_op(struct block *block, struct paddle_op *op, variable_list results,
                         variable_list extras)
{
    struct paddle_reader *reader = block->reader;
    const struct paddle_attribute *column = paddle_find_attribute(op, "col");
    const int64_t position = column && column->ints.count ? column->ints.items[0] : 0;
    struct paddle_variable *made = NULL;

    if (strcmp(op->type, "feed") == 0 && results.count == 1)
        return paddle_add_input(reader, position, results.items[0]);
    if (strcmp(op->type, "fetch") == 0) {
        PADDLE_CHECK(op->slots.count == 1, "it fetches what nothing has made");
        return paddle_add_output(reader, position, op->slots.items[0].items[0]);
    }
    PADDLE_CHECK(results.count > 0 || !op->translation, "%s has no result", op->type);
    for (size_t i = 0; i < extras.count; i++)
        FRL_TRY(extras.items[i]->value ? FRL_OK
                                       : LIST_PUSH(reader->scratch, results, extras.items[i]));
    FRL_TRY(REGION_NEW(reader->scratch, made, results.count));
    for (size_t i = 0; i < results.count; i++)
        made[i] = *results.items[i];
    FRL_TRY(paddle_add_op(reader, op, made, results.count));
    for (size_t i = 0; i < results.count; i++)
        results.items[i]->value = made[i].value;
    return FRL_OK;
}

static frl_status read_op(struct block *block, struct wire message)
{
    variable_list results = {0}, extras = {0};
    struct paddle_op *op = NULL;

    FRL_TRY(REGION_NEW(block->reader->kept, op, 1));
    FRL_TRY(read_name(message, OP_TYPE, block->reader->kept, &op->type));
    paddle_look_up(op);
    for (struct wire_field field; wire_more(&message);) {
        variable_list arguments = {0};
        const char *slot = NULL;

        FRL_TRY(wire_field(&message, &field));
        if (field.number == OP_ATTRIBUTE)
            FRL_TRY(read_attribute(block, field.body, op));
        if (field.number != OP_INPUT && field.number != OP_OUTPUT)
            continue;
        FRL_TRY(read_name(field.body, SLOT_NAME, block->reader->kept, &slot));
        const bool is_result =
            strcmp(slot, "Out") == 0 || strcmp(slot, "Output") == 0 || strcmp(slot, "Y") == 0;

        FRL_TRY(read_arguments(block, field.body, SLOT_ARGUMENT, SLOT_ARGUMENT,
                               field.number == OP_INPUT ? &arguments
                               : is_result              ? &results
                                                        : &extras));
        FRL_TRY(add_slot(block, op, slot, arguments));
    }
    return add_op(block, op, results, extras);
}

frl_status paddle_read_protobuf(const struct model_file *file, struct module *module)
{
    REGION_SCOPE(scratch);
    struct paddle_reader reader = {file, module, .scratch = &scratch};
    struct block block = {&reader};
    struct wire program = {.end = file->source->size};
    struct wire_field first;

    FRL_TRY(paddle_begin(&reader));
    FRL_TRY(REGION_NEW(&scratch, program.file, 1));
    program.file->source = file->source;
    FRL_TRY(find_field(program, PROGRAM_BLOCK, &first));
    for (uint64_t number = BLOCK_VARIABLE; number <= BLOCK_OP; number++) {
        struct wire message = first.body;

        for (struct wire_field field; wire_more(&message);) {
            FRL_TRY(wire_field(&message, &field));
            if (field.number == number)
                FRL_TRY((number == BLOCK_OP ? read_op : read_variable)(&block, field.body));
        }
    }
    return paddle_finish(&reader);
}
