/* Joining and splitting strings: StringConcat and StringSplit. */
#include <string.h>

#include "base/text.h"
#include "ops/op.h"
#include "tensor/walk.h"

static frl_status join_pair(struct region *region, frl_string left, frl_string right,
                            frl_string *out)
{
    char *joined = NULL;

    if (left.length == 0 || right.length == 0) {
        *out = left.length ? left : right;
        return FRL_OK;
    }
    FRL_TRY(REGION_NEW(region, joined, left.length + right.length));
    memcpy(joined, left.data, left.length);
    memcpy(joined + left.length, right.data, right.length);
    *out = (frl_string){joined, left.length + right.length};
    return FRL_OK;
}

static frl_status concat_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                  struct tensor **outputs)
{
    REGION_SCOPE(region);
    const frl_string *left = call->inputs[0].data;
    const frl_string *right = call->inputs[1].data;
    struct shape shape;

    FRL_TRY(shape_broadcast(&call->inputs[0].shape, &call->inputs[1].shape, &shape));
    FRL_TRY(tensor_create(FRL_STRING, &shape, &outputs[0]));
    if (shape_count(&shape) == 0)
        return FRL_OK;
    frl_string *next = outputs[0]->view.data;
    struct walk walk = walk_start(&shape);

    walk_add(&walk, &shape, NULL);
    walk_add(&walk, &call->inputs[0].shape, NULL);
    walk_add(&walk, &call->inputs[1].shape, NULL);
    walk_simplify(&walk);
    for (int64_t row = 0; row < walk_rows(&walk); row++) {
        int64_t at[WALK_MAX_OPERANDS] = {0};

        walk_offsets(&walk, row, at);
        for (int64_t i = 0; i < walk_length(&walk); i++) {
            FRL_TRY(join_pair(&region, left[at[1] + i * walk_step(&walk, 1)],
                              right[at[2] + i * walk_step(&walk, 2)], next++));
        }
    }
    return tensor_own_strings(outputs[0]);
}

const struct op op_string_concat = {
    .name = "StringConcat",
    .since = 20,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_STRING),
    .same_type = INPUT_BIT(1),
    .evaluate = concat_evaluate,
};

struct split_params {
    frl_string delimiter; /* empty for runs of white space */
    int64_t most_splits;  /* negative for no limit */
};

static frl_status split_parse(const struct node *node, struct region *region, void *params)
{
    struct split_params *split = params;

    FRL_TRY(attribute_string(node, "delimiter", &split->delimiter.data));
    if (split->delimiter.data) /* It may hold a zero byte. */
        split->delimiter = attribute_find(node, "delimiter")->strings[0];
    split->most_splits = -1;
    return attribute_int(node, "maxsplit", &split->most_splits);
}

/* The bytes of the white-space character at `position`, or 0 if there is none. The characters are
 * those of Python's str.split, which the standard's reference uses. */
static size_t space_length(frl_string text, size_t position)
{
    static const uint16_t spaces[][2] = {
        {0x09, 0x0D},     {0x1C, 0x20},     {0x85, 0x85},     {0xA0, 0xA0},     {0x1680, 0x1680},
        {0x2000, 0x200A}, {0x2028, 0x2029}, {0x202F, 0x202F}, {0x205F, 0x205F}, {0x3000, 0x3000}};
    uint32_t character = 0;
    size_t length = utf8_decode(text.data + position, text.length - position, &character);

    for (size_t i = 0; i < COUNT_OF(spaces) && character >= spaces[i][0]; i++) {
        if (character <= spaces[i][1])
            return length;
    }
    return 0;
}

/* This and split_at_delimiter return the number of pieces, and store them unless `pieces` is NULL.
 */
static int64_t split_at_spaces(const struct split_params *split, frl_string text,
                               frl_string *pieces)
{
    int64_t count = 0;
    size_t start = 0;
    bool inside = false;

    for (size_t position = 0; position < text.length;) {
        size_t space = space_length(text, position);

        if (space) {
            /* Past the limit, the last piece goes on through white space. */
            inside = inside && split->most_splits == count - 1;
            position += space;
            continue;
        }
        if (!inside) {
            inside = true;
            start = position;
            count++;
        }
        position++;
        if (pieces)
            pieces[count - 1] = (frl_string){text.data + start, position - start};
    }
    return count;
}

static int64_t split_at_delimiter(const struct split_params *split, frl_string text,
                                  frl_string *pieces)
{
    for (int64_t count = 0;; count++) {
        const char *found =
            text.length && count != split->most_splits
                ? memmem(text.data, text.length, split->delimiter.data, split->delimiter.length)
                : NULL;
        size_t length = found ? (size_t)(found - text.data) : text.length;

        if (pieces)
            pieces[count] = (frl_string){text.data, length};
        if (!found)
            return count + 1;
        text.data += length + split->delimiter.length;
        text.length -= length + split->delimiter.length;
    }
}

static int64_t split_string(const struct split_params *split, frl_string text, frl_string *pieces)
{
    return split->delimiter.length ? split_at_delimiter(split, text, pieces)
                                   : split_at_spaces(split, text, pieces);
}

static frl_status split_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                 struct tensor **outputs)
{
    FRL_AUTO(tensor) *counts = NULL;
    const frl_string *strings = call->inputs[0].data;
    struct shape shape = call->inputs[0].shape;
    int64_t total = shape_count(&shape);
    int64_t width = 0;

    FRL_TRY(tensor_create(FRL_INT64, &shape, &counts));
    for (int64_t i = 0; i < total; i++) {
        int64_t count = split_string(call->params, strings[i], NULL);

        ((int64_t *)counts->view.data)[i] = count;
        width = max64(width, count);
    }
    FRL_TRY(shape_append(&shape, width));
    FRL_TRY(tensor_create(FRL_STRING, &shape, &outputs[0]));
    for (int64_t i = 0; i < total; i++)
        split_string(call->params, strings[i], (frl_string *)outputs[0]->view.data + i * width);
    if (call->output_count > 1)
        outputs[1] = FRL_MOVE(counts);
    return tensor_own_strings(outputs[0]);
}

const struct op op_string_split = {
    .name = "StringSplit",
    .since = 20,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 2,
    .dtypes = DTYPE_BIT(FRL_STRING),
    .params_size = sizeof(struct split_params),
    .parse = split_parse,
    .evaluate = split_evaluate,
};
