/* Paddle 3's programs. Jansson's getters give NULL or 0 for what is not there, so a damaged file
 * ends in one of the checks on names and values. */
#include "formats/paddle/blocks.h"
#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/table.h"
#include "formats/paddle/translation/types.h"

#ifndef FERRULE_JANSSON

frl_status paddle_read_json(const struct model_file *file, struct module *module)
{
    return FRL_FAIL(FRL_UNSUPPORTED, "this Ferrule cannot read Paddle 3's JSON. Install "
                                     "libjansson-dev, and build it again");
}

#else

#include <errno.h>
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
    paddle_variables variables;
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

    out->is_array = strstr(kind_of(type), "array") != NULL;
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
static frl_status find_operand(const struct block *block, const json_t *use, paddle_variables *out)
{
    const int64_t id = json_integer_value(json_object_get(use, "%"));
    const struct operand *operand = map_get(&block->operands, &id, sizeof id);

    PADDLE_CHECK(operand || id == 0, "it reads the value %" PRId64 ", which nothing has made", id);
    *out = operand ? operand->variables : (paddle_variables){0};
    return FRL_OK;
}

/* Each of the item's operands, which must be one tensor or array, as a copy of its variable. */
static frl_status copy_operands(struct block *block, const json_t *item, paddle_variables *out)
{
    FOR_EACH (use, json_object_get(item, "I")) {
        struct paddle_variable *copy = NULL;
        paddle_variables operand;

        FRL_TRY(find_operand(block, use, &operand));
        PADDLE_CHECK(operand.count == 1, "an operand of %s is no tensor", kind_of(item));
        FRL_TRY(paddle_use(block->reader, operand.items[0]));
        FRL_TRY(REGION_NEW(block->reader->scratch, copy, 1));
        *copy = *operand.items[0];
        FRL_TRY(LIST_PUSH(block->reader->scratch, *out, copy));
    }
    return FRL_OK;
}

/* A block's arguments have their ids under another key than results. */
static json_int_t id_of(const json_t *result)
{
    const json_t *id = json_object_get(result, "%");

    return json_integer_value(id ? id : json_object_get(result, "#"));
}

static frl_status define(struct block *block, const json_t *result, paddle_variables variables)
{
    struct operand *operand = NULL;

    FRL_TRY(REGION_NEW(block->reader->scratch, operand, 1));
    *operand = (struct operand){id_of(result), variables};
    return map_put(block->reader->scratch, &block->operands, &operand->id, sizeof operand->id,
                   operand);
}

/* Defines a result, with no value yet, and adds its tensors to `all`. */
static frl_status declare(struct block *block, const json_t *result, paddle_variables *all)
{
    const json_t *type = json_object_get(result, "TT"), *items = json_object_get(type, "D");
    const bool is_list = strcmp(kind_of(type), "0.t_vec") == 0;
    paddle_variables own = {0};
    char name[32];

    snprintf(name, sizeof name, "%%%lld", id_of(result));
    for (size_t i = 0; i < (is_list ? json_array_size(items) : 1); i++) {
        struct paddle_variable *variable = NULL;

        FRL_TRY(paddle_new_variable(block->reader, name, &variable));
        FRL_TRY(read_type(is_list ? json_array_get(items, i) : type, &variable->type));
        FRL_TRY(LIST_PUSH(block->reader->scratch, own, variable));
        FRL_TRY(LIST_PUSH(block->reader->scratch, *all, variable));
    }
    return define(block, result, own);
}

static frl_status declare_all(struct block *block, const json_t *results, paddle_variables *out)
{
    FOR_EACH (result, results)
        FRL_TRY(declare(block, result, out));
    return FRL_OK;
}

static frl_status read_weight(struct block *block, const json_t *item)
{
    const json_t *persists = json_array_get(json_object_get(item, "OA"), 0);
    paddle_variables weight = {0};

    FRL_TRY(declare(block, json_object_get(item, "O"), &weight));
    PADDLE_CHECK(weight.count == 1, "a weight is not one tensor");
    FRL_TRY(keep(block, text_of(json_array_get(json_object_get(item, "A"), WEIGHT_NAME_POSITION)),
                 &weight.items[0]->name));
    /* One that does not persist, such as a recurrent layer's state of dropout, is not saved. */
    return json_is_integer(persists) && json_integer_value(persists) == 0
               ? FRL_OK
               : paddle_add_weight(block->reader, weight.items[0]);
}

/* `combine` makes a list of tensors, and `split` takes one apart. */
static frl_status regroup(struct block *block, const json_t *item, bool combines)
{
    const json_t *results = json_object_get(item, "O");
    paddle_variables whole = {0};

    if (combines) {
        FRL_TRY(copy_operands(block, item, &whole));
        return define(block, json_array_get(results, 0), whole);
    }
    FRL_TRY(find_operand(block, json_array_get(json_object_get(item, "I"), 0), &whole));
    PADDLE_CHECK(whole.count == json_array_size(results), "it splits a list into another length");
    for (size_t i = 0; i < whole.count; i++)
        FRL_TRY(define(block, json_array_get(results, i), (paddle_variables){whole.items + i, 1}));
    return FRL_OK;
}

static frl_status read_port(struct block *block, const json_t *item, const struct paddle_op *op,
                            bool is_input)
{
    const struct paddle_attribute *name = paddle_find_attribute(op, "name"),
                                  *column = paddle_find_attribute(op, "col");
    const int64_t position = column && column->ints.count ? column->ints.items[0] : 0;
    paddle_variables tensor = {0};

    FRL_TRY(is_input ? declare_all(block, json_object_get(item, "O"), &tensor)
                     : copy_operands(block, item, &tensor));
    PADDLE_CHECK(name && name->text && tensor.count == 1 && (is_input || tensor.items[0]->value),
                 "an input or output is not one named tensor");
    tensor.items[0]->name = name->text;
    return is_input ? paddle_add_input(block->reader, position, tensor.items[0])
                    : paddle_add_output(block->reader, position, *tensor.items[0]);
}

/* The operand that an operator assigns to, which the program may go on with; or -1. */
static int assigned_operand(const char *kind)
{
    if (has_word("1.array_write_ 1.set_value_ 1.set_value_with_tensor_ 1.increment_ "
                 "1.assign_value_ 1.index_put_",
                 kind))
        return 0;
    return strcmp(kind, "1.assign_out_") == 0 ? 1 : -1;
}

static frl_status read_operator(struct block *block, const json_t *item, struct paddle_op *op)
{
    const json_t *operands = json_object_get(item, "I"), *made = json_object_get(item, "O");
    paddle_variables results = {0}, operand, assigned = {0};

    for (size_t i = 0; op->translation && i < json_array_size(operands); i++) {
        const frl_string word = paddle_slot_name(op->translation, i);
        const char *name = NULL;

        FRL_TRY(find_operand(block, json_array_get(operands, i), &operand));
        FRL_TRY(region_string(block->reader->kept, word.data, word.length, &name));
        FRL_TRY(*name ? paddle_add_slot(block->reader, op, name, operand) : FRL_OK);
        assigned = (int)i == assigned_operand(kind_of(item)) ? operand : assigned;
    }
    FRL_TRY(declare_all(block, made, &results));
    FRL_TRY(paddle_add_op(block->reader, op, results));
    if (assigned.count != 1 || results.count == 0)
        return FRL_OK;
    FRL_TRY(paddle_assign(block->reader, assigned.items[0], results.items[0]->value));
    return define(block, json_array_get(made, 0), assigned);
}

static frl_status read_item(struct block *block, const json_t *item);

static const json_t *block_of(const json_t *owner, size_t region)
{
    return json_array_get(
        json_object_get(json_array_get(json_object_get(owner, "regions"), region), "blocks"), 0);
}

/* What the block yields is assigned to `targets`. */
static frl_status read_inner_block(struct block *block, const json_t *inner,
                                   paddle_variables targets, struct paddle_scope **out)
{
    paddle_variables yielded = {0};

    FRL_TRY(paddle_enter(block->reader, out));
    FOR_EACH (item, json_object_get(inner, "ops"))
        FRL_TRY(strcmp(kind_of(item), "2.yield") == 0 ? copy_operands(block, item, &yielded)
                                                      : read_item(block, item));
    PADDLE_CHECK(yielded.count == targets.count, "a block yields %zu values, and must yield %zu",
                 yielded.count, targets.count);
    for (size_t i = 0; i < targets.count; i++) {
        PADDLE_CHECK(yielded.items[i]->value, "a block yields what nothing has made");
        FRL_TRY(paddle_assign(block->reader, targets.items[i], yielded.items[i]->value));
    }
    paddle_leave(block->reader);
    return FRL_OK;
}

static frl_status read_if(struct block *block, const json_t *item)
{
    paddle_variables condition = {0}, results = {0};
    struct paddle_scope *branches[2];

    FRL_TRY(copy_operands(block, item, &condition));
    PADDLE_CHECK(condition.count == 1, "if must have one condition");
    FRL_TRY(declare_all(block, json_object_get(item, "O"), &results));
    for (size_t side = 0; side < 2; side++)
        FRL_TRY(read_inner_block(block, block_of(item, side), results, &branches[side]));
    return paddle_add_choice(block->reader, branches, condition.items[0]);
}

/* An operand after the condition, the body's argument and the result are one variable. */
static frl_status read_while(struct block *block, const json_t *item)
{
    const json_t *arguments = json_object_get(block_of(item, 0), "args"),
                 *results = json_object_get(item, "O");
    paddle_variables state = {0};
    struct paddle_scope *body = NULL;

    FRL_TRY(copy_operands(block, item, &state));
    PADDLE_CHECK(
        state.count == json_array_size(arguments) + 1 &&
            state.count == json_array_size(results) + 1,
        "while must have a condition, and an argument and a result for each other operand");
    for (size_t i = 1; i < state.count; i++) {
        FRL_TRY(define(block, json_array_get(arguments, i - 1),
                       (paddle_variables){state.items + i, 1}));
        FRL_TRY(
            define(block, json_array_get(results, i - 1), (paddle_variables){state.items + i, 1}));
    }
    FRL_TRY(read_inner_block(block, block_of(item, 0), state, &body));
    return paddle_add_loop(block->reader, body, state.items[0]);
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
    paddle_look_up(op);
    if (op->translation && !op->translation->function)
        return strcmp(op->type, "while") == 0 ? read_while(block, item) : read_if(block, item);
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

    errno = 0;
    *out = json_loadb(text + start, source->size - start, 0, &error);
    FRL_CHECK(*out || errno != ENOMEM, FRL_OUT_OF_MEMORY, "out of memory while reading its JSON");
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
    FOR_EACH (item, json_object_get(block_of(json_object_get(top, "program"), 0), "ops"))
        FRL_TRY(read_item(&block, item));
    return paddle_finish(&reader);
}

#endif
