/* Paddle 3's programs. Jansson's getters give NULL or 0 for what is not there, so a damaged file
 * ends in one of the checks on names and values. */
#include "formats/paddle/program.h"

#ifndef FERRULE_JANSSON

frl_status paddle_read_json(const struct model_file *file, struct module *module)
{
    return FRL_FAIL(FRL_UNSUPPORTED, "this Ferrule cannot read Paddle 3's JSON. Install "
                                     "libjansson-dev, and build it again");
}

#else

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    LARGEST_PROGRAM = 256 << 20,
    WEIGHT_NAME_POSITION = 3
};

/* A value of the program: a tensor, or a list of them. */
struct operand {
    int64_t id;
    struct paddle_variable *items;
    size_t count;
};

struct block {
    struct paddle_reader *reader;
    struct map operands; /* id -> struct operand */
};

/* NOLINTBEGIN(bugprone-macro-parentheses): a name */
#define FOR_EACH(item, array)                                                              \
    for (const json_t *list_ = (array), *item = NULL, *once_ = list_; once_; once_ = NULL) \
        for (size_t index_ = 0; (item = json_array_get(list_, index_)); index_++)
/* NOLINTEND(bugprone-macro-parentheses) */

static const char *text_of(const json_t *value)
{
    return json_is_string(value) ? json_string_value(value) : "";
}

static const char *kind_of(const json_t *object)
{
    return text_of(json_object_get(object, "#"));
}

static frl_status keep(struct block *block, const char *text, const char **out)
{
    return region_string(block->reader->kept, text, strlen(text), out);
}

static frl_status read_type(const json_t *type, struct paddle_type *out)
{
    const json_t *data = json_object_get(type, "D");

    out->dtype = paddle_dtype_of_name(kind_of(json_array_get(data, 0)));
    FOR_EACH (dim, json_array_get(data, 1)) {
        FRL_CHECK(out->shape.rank < MAX_RANK, FRL_UNSUPPORTED, "a tensor has more than %d axes",
                  MAX_RANK);
        out->shape.dims[out->shape.rank++] = max64(json_integer_value(dim), -1);
    }
    return FRL_OK;
}

/* Collects the numbers of an attribute, however its kind wraps them. */
static frl_status read_numbers(struct region *region, const json_t *value,
                               struct paddle_attribute *out)
{
    const char *special = text_of(json_object_get(value, "VD"));

    if (*special)
        return paddle_add_real(region, out,
                               strcasestr(special, "nan") ? NAN
                               : *special == '-'          ? -INFINITY
                                                          : INFINITY);
    if (json_is_real(value))
        return paddle_add_real(region, out, json_real_value(value));
    if (json_is_integer(value) || json_is_boolean(value))
        return paddle_add_int(region, out, json_is_true(value) + json_integer_value(value));
    FOR_EACH (item, value)
        FRL_TRY(read_numbers(region, item, out));
    return json_is_object(value) ? read_numbers(region, json_object_get(value, "D"), out) : FRL_OK;
}

static frl_status read_attributes(struct block *block, const json_t *list, struct paddle_op *op)
{
    FOR_EACH (item, list) {
        const json_t *value = json_object_get(item, "AT"), *data = json_object_get(value, "D");
        struct paddle_attribute attribute = {0};

        FRL_TRY(keep(block, text_of(json_object_get(item, "N")), &attribute.name));
        FRL_TRY(json_is_string(data) ? keep(block, text_of(data), &attribute.text)
                                     : read_numbers(block->reader->kept, value, &attribute));
        FRL_TRY(LIST_PUSH(block->reader->kept, op->attributes, attribute));
    }
    return FRL_OK;
}

/* An operand that is left out is an empty list. */
static frl_status find_operand(const struct block *block, const json_t *use, struct operand *out)
{
    const int64_t id = json_integer_value(json_object_get(use, "%"));
    const struct operand *operand = map_get(&block->operands, &id, sizeof id);

    PADDLE_CHECK(operand || id == 0, "it reads the value %" PRId64 ", which nothing has made", id);
    *out = operand ? *operand : (struct operand){0};
    return FRL_OK;
}

static frl_status define(struct block *block, const json_t *result, struct paddle_variable *items,
                         size_t count)
{
    struct operand *operand = NULL;

    FRL_TRY(REGION_NEW(block->reader->scratch, operand, 1));
    *operand = (struct operand){json_integer_value(json_object_get(result, "%")), items, count};
    return map_put(block->reader->scratch, &block->operands, &operand->id, sizeof operand->id,
                   operand);
}

static size_t count_tensors(const json_t *result)
{
    const json_t *type = json_object_get(result, "TT");

    return strcmp(kind_of(type), "0.t_vec") == 0 ? json_array_size(json_object_get(type, "D")) : 1;
}

/* Defines the results, with no values yet, as one list of all their tensors. */
static frl_status declare(struct block *block, const json_t *results, struct operand *out)
{
    size_t total = 0;

    FOR_EACH (result, results)
        total += count_tensors(result);
    FRL_TRY(REGION_NEW(block->reader->kept, out->items, total));
    FOR_EACH (result, results) {
        const json_t *type = json_object_get(result, "TT");
        const bool is_list = strcmp(kind_of(type), "0.t_vec") == 0;
        char name[32];

        snprintf(name, sizeof name, "%%%lld", json_integer_value(json_object_get(result, "%")));
        FRL_TRY(define(block, result, out->items + out->count, count_tensors(result)));
        for (size_t i = 0; i < count_tensors(result); i++) {
            struct paddle_variable *variable = &out->items[out->count++];

            FRL_TRY(keep(block, name, &variable->name));
            FRL_TRY(read_type(is_list ? json_array_get(json_object_get(type, "D"), i) : type,
                              &variable->type));
        }
    }
    return FRL_OK;
}

static frl_status read_weight(struct block *block, const json_t *item)
{
    const json_t *result = json_object_get(item, "O");
    struct paddle_variable *weight = NULL;

    FRL_TRY(REGION_NEW(block->reader->kept, weight, 1));
    FRL_TRY(keep(block, text_of(json_array_get(json_object_get(item, "A"), WEIGHT_NAME_POSITION)),
                 &weight->name));
    FRL_TRY(read_type(json_object_get(result, "TT"), &weight->type));
    FRL_TRY(paddle_add_weight(block->reader, weight));
    return define(block, result, weight, 1);
}

/* `combine` makes a list of tensors, and `split` takes one apart. */
static frl_status regroup(struct block *block, const json_t *item, bool combines)
{
    const json_t *operands = json_object_get(item, "I"), *results = json_object_get(item, "O");
    struct operand whole = {0}, part;

    if (!combines) {
        FRL_TRY(find_operand(block, json_array_get(operands, 0), &whole));
        PADDLE_CHECK(whole.count == json_array_size(results),
                     "it splits a list into another length");
        for (size_t i = 0; i < whole.count; i++)
            FRL_TRY(define(block, json_array_get(results, i), &whole.items[i], 1));
        return FRL_OK;
    }
    FRL_TRY(REGION_NEW(block->reader->kept, whole.items, json_array_size(operands)));
    FOR_EACH (use, operands) {
        FRL_TRY(find_operand(block, use, &part));
        PADDLE_CHECK(part.count == 1, "it makes a list of what is no tensor");
        whole.items[whole.count++] = *part.items;
    }
    return define(block, json_array_get(results, 0), whole.items, whole.count);
}

static frl_status read_port(struct block *block, const json_t *item, const struct paddle_op *op,
                            bool is_input)
{
    const struct paddle_attribute *name = paddle_find_attribute(op, "name"),
                                  *column = paddle_find_attribute(op, "col");
    const int64_t position = column && column->ints.count ? column->ints.items[0] : 0;
    struct operand tensor = {0};

    FRL_TRY(is_input ? declare(block, json_object_get(item, "O"), &tensor)
                     : find_operand(block, json_array_get(json_object_get(item, "I"), 0), &tensor));
    PADDLE_CHECK(name && name->text && tensor.count == 1,
                 "an input or output is not one named tensor");
    if (!is_input)
        return paddle_add_output(
            block->reader, position,
            (struct paddle_variable){name->text, tensor.items->type, tensor.items->value});
    tensor.items->name = name->text;
    return paddle_add_input(block->reader, position, tensor.items);
}

static frl_status read_operator(struct block *block, const json_t *item, struct paddle_op *op)
{
    const json_t *operands = json_object_get(item, "I");
    struct operand results = {0}, operand;

    paddle_look_up(op);
    for (size_t i = 0; op->translation && i < json_array_size(operands); i++) {
        const frl_string name = paddle_slot_name(op->translation, i);
        struct paddle_slot slot = {0};

        FRL_TRY(find_operand(block, json_array_get(operands, i), &operand));
        FRL_TRY(region_string(block->reader->kept, name.data, name.length, &slot.name));
        slot.items = operand.items;
        slot.count = operand.count;
        FRL_TRY(slot.count ? LIST_PUSH(block->reader->kept, op->slots, slot) : FRL_OK);
    }
    FRL_TRY(declare(block, json_object_get(item, "O"), &results));
    return paddle_add_op(block->reader, op, results.items, results.count);
}

static frl_status read_item(struct block *block, const json_t *item)
{
    const char *kind = kind_of(item), *type = kind + (strncmp(kind, "1.", 2) == 0 ? 2 : 0);
    struct paddle_op *op = NULL;
    size_t length = strlen(type);

    if (strcmp(kind, "p") == 0)
        return read_weight(block, item);
    if (strcmp(kind, "0.combine") == 0 || strcmp(kind, "0.split") == 0)
        return regroup(block, item, strcmp(kind, "0.combine") == 0);
    if (strcmp(kind, "0.shadow_output") == 0)
        return FRL_OK;
    /* An operator in place gives its result too, and the program goes on with that. */
    length -= length > 0 && type[length - 1] == '_';
    FRL_TRY(REGION_NEW(block->reader->kept, op, 1));
    FRL_TRY(region_string(block->reader->kept, type, length, &op->type));
    op->is_json = true;
    FRL_TRY(read_attributes(block, json_object_get(item, "A"), op));
    if (strcmp(type, "data") == 0 || strcmp(type, "feed") == 0 || strcmp(type, "fetch") == 0)
        return read_port(block, item, op, strcmp(type, "fetch") != 0);
    return read_operator(block, item, op);
}

static frl_status parse(const struct source *source, json_t **out)
{
    FRL_BUFFER(char) *text = NULL;
    json_error_t error;

    FRL_CHECK(source->size <= LARGEST_PROGRAM, FRL_UNSUPPORTED, "its JSON is over %d MiB",
              LARGEST_PROGRAM >> 20);
    FRL_TRY(MEMORY_NEW(text, source->size + 1));
    FRL_TRY(source_read(source, 0, source->size, text));
    const size_t start = strspn(text, "\xEF\xBB\xBF");

    *out = json_loadb(text + start, source->size - start, 0, &error);
    PADDLE_CHECK(*out, "it is damaged or cut short: %s, at line %d, column %d", error.text,
                 error.line, error.column);
    PADDLE_CHECK(
        strcmp(text_of(json_object_get(json_object_get(*out, "base_code"), "magic")), "pir") == 0,
        "it is JSON, but not a Paddle program");
    return FRL_OK;
}

frl_status paddle_read_json(const struct model_file *file, struct module *module)
{
    __attribute__((cleanup(json_decrefp))) json_t *top = NULL;
    REGION_SCOPE(scratch);
    struct paddle_reader reader = {file, module, .scratch = &scratch};
    struct block block = {&reader};

    FRL_TRY(paddle_begin(&reader));
    FRL_TRY(parse(file->source, &top));
    const json_t *region =
        json_array_get(json_object_get(json_object_get(top, "program"), "regions"), 0);

    FOR_EACH (item, json_object_get(json_array_get(json_object_get(region, "blocks"), 0), "ops"))
        FRL_TRY(read_item(&block, item));
    return paddle_finish(&reader);
}

#endif
