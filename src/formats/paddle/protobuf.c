/* ProgramDesc. Block 0 is the main graph, and the others belong to its control flow. */
#include <string.h>

#include "formats/paddle/blocks.h"
#include "formats/paddle/offsets.h"
#include "formats/paddle/protobuf_values.h"
#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/table.h"
#include "formats/paddle/translation/types.h"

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
    TYPE_ARRAY = 4,
    DENSE_TENSOR = 1,
    DENSE_LEVELS = 2,
    KIND_DENSE = 7,
    KIND_ARRAY = 13
};
enum {
    OP_INPUT = 1,
    OP_OUTPUT = 2,
    OP_TYPE = 3,
    OP_ATTRIBUTE = 4,
    SLOT_NAME = 1,
    SLOT_ARGUMENT = 2
};
enum {
    ATTRIBUTE_NAME = 1,
    ATTRIBUTE_VARIABLE = 17,
    ATTRIBUTE_VARIABLES = 18
};

/* A block's message loses its file when it is read, so that none is read twice. */
typedef LIST(struct wire) message_list;

struct block {
    struct paddle_reader *reader;
    message_list *messages; /* of all blocks */
    const struct block *outer;
    struct map variables; /* name -> struct paddle_variable */
};

struct arguments {
    const char *slot;
    paddle_variables variables;
};

typedef LIST(struct arguments) argument_list;

static frl_status read_block(struct block *block, int64_t index);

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

static frl_status declare(struct block *block, const char *name, struct paddle_variable **out)
{
    FRL_TRY(paddle_new_variable(block->reader, name, out));
    return map_put(block->reader->scratch, &block->variables, (*out)->name, strlen(name), *out);
}

static frl_status read_variable(struct block *block, struct wire message)
{
    struct paddle_reader *reader = block->reader;
    struct wire_field persists, type, kind, tensor, levels;
    struct paddle_variable *variable = NULL;
    struct node *empty = NULL;
    const char *name = NULL;

    FRL_TRY(read_name(message, VARIABLE_NAME, reader->scratch, &name));
    FRL_TRY(declare(block, name, &variable));
    FRL_TRY(find_field(message, VARIABLE_PERSISTS, &persists));
    FRL_TRY(find_field(message, VARIABLE_TYPE, &type));
    FRL_TRY(find_field(type.body, TYPE_KIND, &kind));
    FRL_TRY(find_field(type.body, kind.value == KIND_ARRAY ? TYPE_ARRAY : TYPE_DENSE, &tensor));
    FRL_TRY(find_field(tensor.body, DENSE_LEVELS, &levels));
    FRL_TRY(find_field(tensor.body, DENSE_TENSOR, &tensor));
    FRL_TRY(paddle_read_type(tensor.body, &variable->type), "\"%s\"", name);
    variable->levels = (int)clamp64(levels.value, 0, MAX_RANK);
    variable->type.is_array = kind.value == KIND_ARRAY;
    if (variable->type.is_array)
        return paddle_add_node(reader, "SequenceEmpty", 0, (paddle_variables){&variable, 1},
                               &empty);
    return persists.value && kind.value == KIND_DENSE && !block->outer
               ? paddle_add_weight(reader, variable)
               : FRL_OK;
}

/* The variables that the message's fields `first` and `last` name. */
static frl_status read_arguments(struct block *block, struct wire message, uint64_t first,
                                 uint64_t last, paddle_variables *out)
{
    for (struct wire_field field; wire_more(&message);) {
        struct paddle_variable *variable = NULL;
        const char *name = NULL;

        FRL_TRY(wire_field(&message, &field));
        if (field.number != first && field.number != last)
            continue;
        FRL_TRY(wire_name(field.body, block->reader->scratch, &name));
        for (const struct block *holder = block; holder && !variable; holder = holder->outer)
            variable = map_get(&holder->variables, name, strlen(name));
        /* Some exporters drop the declarations of what only training reads. */
        if (!variable)
            FRL_TRY(declare(block, name, &variable));
        FRL_TRY(LIST_PUSH(block->reader->scratch, *out, variable));
    }
    return FRL_OK;
}

static frl_status read_slot(struct block *block, struct wire message, argument_list *out)
{
    struct arguments arguments = {0};

    FRL_TRY(read_name(message, SLOT_NAME, block->reader->kept, &arguments.slot));
    FRL_TRY(read_arguments(block, message, SLOT_ARGUMENT, SLOT_ARGUMENT, &arguments.variables));
    return LIST_PUSH(block->reader->scratch, *out, arguments);
}

static paddle_variables find_slot(argument_list list, const char *name)
{
    for (size_t i = 0; i < list.count; i++) {
        if (strcmp(list.items[i].slot, name) == 0)
            return list.items[i].variables;
    }
    return (paddle_variables){0};
}

/* One that names variables becomes a slot. */
static frl_status read_attribute(struct block *block, struct wire message, struct paddle_op *op)
{
    struct region *region = block->reader->kept;
    struct paddle_attribute attribute = {0};
    paddle_variables arguments = {0};

    FRL_TRY(read_name(message, ATTRIBUTE_NAME, region, &attribute.name));
    /* Stack traces and the like, which are most of some files. */
    if (strncmp(attribute.name, "op_", strlen("op_")) == 0)
        return FRL_OK;
    FRL_TRY(read_arguments(block, message, ATTRIBUTE_VARIABLE, ATTRIBUTE_VARIABLES, &arguments));
    if (arguments.count > 0)
        return paddle_add_slot(block->reader, op, attribute.name, arguments);
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        FRL_TRY(paddle_read_value(region, &field, &attribute));
    }
    return LIST_PUSH(region, op->attributes, attribute);
}

static int64_t number_of(const struct paddle_op *op, const char *name, int64_t otherwise)
{
    const struct paddle_attribute *attribute = paddle_find_attribute(op, name);

    return attribute && attribute->ints.count ? attribute->ints.items[0] : otherwise;
}

static frl_status read_inner_block(struct block *block, const struct paddle_op *op,
                                   struct paddle_scope **out)
{
    struct block inner = {block->reader, block->messages, block};

    FRL_TRY(paddle_enter(block->reader, out));
    FRL_TRY(read_block(&inner, number_of(op, "sub_block", -1)));
    paddle_leave(block->reader);
    return FRL_OK;
}

/* A branch that gives `result` the value of `source`; or one that does nothing, if that is NULL. */
static frl_status make_branch(struct paddle_reader *reader, struct paddle_variable *result,
                              struct paddle_variable *source, struct paddle_scope **out)
{
    FRL_TRY(paddle_enter(reader, out));
    FRL_TRY(source ? paddle_use(reader, source) : FRL_OK);
    FRL_TRY(source && source->value ? paddle_assign(reader, result, source->value) : FRL_OK);
    paddle_leave(reader);
    return FRL_OK;
}

/* An `if` is a conditional block for each side, and a `select_input` for each result. */
static frl_status read_control(struct block *block, const struct paddle_op *op,
                               argument_list inputs, argument_list outputs)
{
    struct paddle_reader *reader = block->reader;
    const paddle_variables condition = find_slot(inputs, op->translation->slots),
                           choices = find_slot(inputs, "X"), result = find_slot(outputs, "Out");
    struct paddle_scope *scopes[2] = {0};

    PADDLE_CHECK(condition.count == 1, "%s must have one condition", op->type);
    if (strcmp(op->type, "while") == 0) {
        FRL_TRY(read_inner_block(block, op, scopes));
        return paddle_add_loop(reader, scopes[0], condition.items[0]);
    }
    if (strcmp(op->type, "select_input") == 0) {
        FRL_CHECK(choices.count == 2 && result.count == 1, FRL_UNSUPPORTED,
                  "select_input is supported only as a choice of one in two");
        for (int side = 0; side < 2; side++)
            FRL_TRY(make_branch(reader, result.items[0], choices.items[!side], &scopes[side]));
    } else {
        FRL_CHECK(number_of(op, "is_scalar_condition", 0), FRL_UNSUPPORTED,
                  "%s is supported only with is_scalar_condition", op->type);
        FRL_TRY(read_inner_block(block, op, &scopes[0]));
        FRL_TRY(make_branch(reader, NULL, NULL, &scopes[1]));
    }
    return paddle_add_choice(reader, scopes, condition.items[0]);
}

static frl_status push_all(struct paddle_reader *reader, paddle_variables more,
                           paddle_variables *out)
{
    for (size_t i = 0; i < more.count; i++)
        FRL_TRY(LIST_PUSH(reader->scratch, *out, more.items[i]));
    return FRL_OK;
}

/* The results proper come first, and those that the table names keep their places even if they are
 * left out. Of what serves training, nothing replaces an earlier value or leaves its block. */
static frl_status list_results(struct paddle_reader *reader, const struct paddle_op *op,
                               argument_list outputs, paddle_variables *out)
{
    const char *named = op->translation ? op->translation->results : NULL;
    const char *const proper = named ? named : "Out Output Y", *rest = proper;

    for (frl_string word; (word = next_word(&rest)).length && *word.data > '@';) {
        const size_t before = out->count;
        struct paddle_variable *unused = NULL;

        for (size_t i = 0; i < outputs.count; i++) {
            if (is_named(outputs.items[i].slot, word))
                FRL_TRY(push_all(reader, outputs.items[i].variables, out));
        }
        if (named && out->count == before) {
            FRL_TRY(paddle_new_variable(reader, "", &unused));
            FRL_TRY(LIST_PUSH(reader->scratch, *out, unused));
        }
    }
    PADDLE_CHECK(out->count > 0 || !op->translation, "%s has no result", op->type);
    for (size_t i = 0; i < outputs.count; i++) {
        const paddle_variables extras = outputs.items[i].variables;

        for (size_t j = 0; j < extras.count && !has_word(proper, outputs.items[i].slot); j++) {
            if (!extras.items[j]->value && extras.items[j]->scope == reader->scope)
                FRL_TRY(LIST_PUSH(reader->scratch, *out, extras.items[j]));
        }
    }
    return FRL_OK;
}

/* Early versions declare a path of tags as float32, and so also the copy of it that they fetch. */
static void correct_type(const struct paddle_op *op, struct paddle_type *result)
{
    const struct paddle_slot *input = slot_of(&(struct translator){op}, "X");

    if (strcmp(op->type, "crf_decoding") == 0)
        result->dtype = FRL_INT64;
    if (strcmp(op->type, "scale") == 0 && input)
        result->dtype = input->items->type.dtype;
}

static frl_status add_op(struct paddle_reader *reader, struct paddle_op *op, argument_list inputs,
                         argument_list outputs)
{
    paddle_variables results = {0};

    for (size_t i = 0; i < inputs.count; i++)
        FRL_TRY(paddle_add_slot(reader, op, inputs.items[i].slot, inputs.items[i].variables));
    if (strcmp(op->type, "fetch") == 0) {
        PADDLE_CHECK(op->slots.count == 1, "it fetches what nothing has made");
        return paddle_add_output(reader, number_of(op, "col", 0), op->slots.items[0].items[0]);
    }
    FRL_TRY(list_results(reader, op, outputs, &results));
    if (strcmp(op->type, "feed") == 0 && results.count == 1)
        return paddle_add_input(reader, number_of(op, "col", 0), results.items[0]);
    if (!op->translation)
        return paddle_add_op(reader, op, results);
    correct_type(op, &results.items[0]->type);
    /* An array is changed where it is. */
    if (has_word(op->translation->slots, "Out"))
        FRL_TRY(paddle_add_slot(reader, op, "Out", find_slot(outputs, "Out")));
    return paddle_add_sequence_op(reader, op, results);
}

static frl_status read_op(struct block *block, struct wire message)
{
    argument_list inputs = {0}, outputs = {0};
    struct paddle_op *op = NULL;

    FRL_TRY(REGION_NEW(block->reader->kept, op, 1));
    FRL_TRY(read_name(message, OP_TYPE, block->reader->kept, &op->type));
    paddle_look_up(op);
    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        if (field.number == OP_ATTRIBUTE)
            FRL_TRY(read_attribute(block, field.body, op));
        if (field.number == OP_INPUT || field.number == OP_OUTPUT)
            FRL_TRY(read_slot(block, field.body, field.number == OP_INPUT ? &inputs : &outputs));
    }
    if (op->translation && !op->translation->function)
        return read_control(block, op, inputs, outputs);
    return add_op(block->reader, op, inputs, outputs);
}

static frl_status read_block(struct block *block, int64_t index)
{
    PADDLE_CHECK((uint64_t)index < block->messages->count && block->messages->items[index].file,
                 "it lacks block %" PRId64 ", or uses it twice", index);
    const struct wire whole = block->messages->items[index];

    block->messages->items[index].file = NULL;
    for (uint64_t number = BLOCK_VARIABLE; number <= BLOCK_OP; number++) {
        struct wire message = whole;

        for (struct wire_field field; wire_more(&message);) {
            FRL_TRY(wire_field(&message, &field));
            if (field.number == number)
                FRL_TRY((number == BLOCK_OP ? read_op : read_variable)(block, field.body));
        }
    }
    return FRL_OK;
}

frl_status paddle_read_protobuf(const struct model_file *file, struct module *module)
{
    REGION_SCOPE(scratch);
    struct paddle_reader reader = {file, module, .scratch = &scratch};
    message_list messages = {0};
    struct block block = {&reader, &messages};
    struct wire program = {.end = file->source->size};

    FRL_TRY(paddle_begin(&reader));
    FRL_TRY(REGION_NEW(&scratch, program.file, 1));
    program.file->source = file->source;
    for (struct wire_field field; wire_more(&program);) {
        FRL_TRY(wire_field(&program, &field));
        if (field.number == PROGRAM_BLOCK)
            FRL_TRY(LIST_PUSH(&scratch, messages, field.body));
    }
    FRL_TRY(read_block(&block, 0));
    return paddle_finish(&reader);
}
