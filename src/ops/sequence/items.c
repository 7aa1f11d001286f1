/* Building and taking apart sequences. They share their items, which never change. */
#include <string.h>

#include "ops/arguments.h"

static frl_status check_sequence(const struct tensor *input)
{
    OP_CHECK(input->kind == FRL_KIND_SEQUENCE, "input 0 must be a sequence, not %s",
             tensor_format(input).text);
    return FRL_OK;
}

/* A position in 0 .. highest. A negative one counts from the sequence's end, and none (NULL) is the
 * highest. */
static frl_status read_position(const struct tensor *sequence, const struct tensor *input,
                                int64_t highest, size_t *out)
{
    int64_t count = (int64_t)sequence->item_count;
    int64_t position = highest;

    if (input) {
        OP_CHECK(tensor_is_dense(input) && dtype_in(input->view.dtype, DTYPES_INDEX),
                 "the position must be an integer, not %s", tensor_format(input).text);
        FRL_TRY(argument_int(&input->view, "the position", &position));
    }
    OP_CHECK(position >= -count && position <= highest,
             "position %" PRId64 " is out of range for a sequence of %" PRId64, position, count);
    *out = (size_t)(position < 0 ? position + count : position);
    return FRL_OK;
}

static void share_items(struct tensor **to, struct tensor *const *from, size_t count)
{
    for (size_t i = 0; i < count; i++)
        to[i] = object_retain(from[i]);
}

static frl_status empty_parse(const struct node *node, struct region *region, void *params)
{
    frl_dtype *dtype = params;

    *dtype = FRL_FLOAT32;
    return attribute_dtype(node, "dtype", dtype);
}

static frl_status empty_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    return tensor_create_sequence(*(const frl_dtype *)call->params, 0, &outputs[0]);
}

static frl_status construct_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                     struct tensor **outputs)
{
    FRL_TRY(tensor_create_sequence(call->inputs[0].dtype, call->input_count, &outputs[0]));
    share_items(outputs[0]->items, inputs, call->input_count);
    return FRL_OK;
}

static frl_status length_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                  struct tensor **outputs)
{
    FRL_TRY(check_sequence(inputs[0]));
    FRL_TRY(tensor_create(FRL_INT64, &(struct shape){0}, &outputs[0]));
    *(int64_t *)outputs[0]->view.data = (int64_t)inputs[0]->item_count;
    return FRL_OK;
}

static frl_status at_evaluate(const struct op_call *call, struct tensor *const *inputs,
                              struct tensor **outputs)
{
    const struct tensor *sequence = inputs[0];
    size_t position = 0;

    FRL_TRY(check_sequence(sequence));
    FRL_TRY(read_position(sequence, inputs[1], (int64_t)sequence->item_count - 1, &position));
    return tensor_make_plain(sequence->items[position], NULL, &outputs[0]);
}

/* The sequence itself, if nothing else can see it and it has room for `count` items; or else a copy
 * that has. So a loop that builds a sequence takes linear time. */
static frl_status make_changeable(struct tensor *sequence, size_t count, struct tensor **out)
{
    const size_t own = sequence->item_count;
    const bool is_full = (own & (own - 1)) == 0;

    if (sequence->object.references == 1 && (count <= own || !is_full)) {
        *out = object_retain(sequence);
        return FRL_OK;
    }
    FRL_TRY(tensor_create_sequence(sequence->view.dtype, count, out));
    share_items((*out)->items, sequence->items, own);
    (*out)->item_count = own;
    return FRL_OK;
}

static frl_status insert_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                  struct tensor **outputs)
{
    struct tensor *sequence = inputs[0], *item = inputs[1];
    const size_t count = sequence->item_count;
    size_t position = 0;

    FRL_TRY(check_sequence(sequence));
    OP_CHECK(tensor_is_dense(item) && item->view.dtype == sequence->view.dtype,
             "%s cannot be inserted into %s", tensor_format(item).text,
             tensor_format(sequence).text);
    FRL_TRY(read_position(sequence, inputs[2], (int64_t)count, &position));
    FRL_TRY(make_changeable(sequence, count + 1, &outputs[0]));
    struct tensor **place = outputs[0]->items + position;

    memmove(place + 1, place, (outputs[0]->item_count++ - position) * sizeof *place);
    *place = object_retain(item);
    return FRL_OK;
}

static frl_status erase_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    struct tensor *sequence = inputs[0];
    size_t position = 0;

    FRL_TRY(check_sequence(sequence));
    FRL_TRY(read_position(sequence, inputs[1], (int64_t)sequence->item_count - 1, &position));
    FRL_TRY(make_changeable(sequence, sequence->item_count, &outputs[0]));
    struct tensor **place = outputs[0]->items + position;

    object_drop(*place);
    memmove(place, place + 1, (--outputs[0]->item_count - position) * sizeof *place);
    return FRL_OK;
}

const struct op op_sequence_empty = {
    .name = "SequenceEmpty",
    .since = 11,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(frl_dtype),
    .parse = empty_parse,
    .evaluate = empty_evaluate,
};

const struct op op_sequence_construct = {
    .name = "SequenceConstruct",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = ~INPUT_BIT(0),
    .evaluate = construct_evaluate,
};

const struct op op_sequence_length = {
    .name = "SequenceLength",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = length_evaluate,
};

const struct op op_sequence_at = {
    .name = "SequenceAt",
    .since = 11,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = at_evaluate,
};

const struct op op_sequence_insert = {
    .name = "SequenceInsert",
    .since = 11,
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = insert_evaluate,
};

const struct op op_sequence_erase = {
    .name = "SequenceErase",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_ANY_KIND,
    .evaluate = erase_evaluate,
};
