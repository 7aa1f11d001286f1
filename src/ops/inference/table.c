/* The types that no shape rule tells. */
#include <string.h>

#include "ops/inference/types.h"
#include "ops/math/cast.h"
#include "ops/ml/ml.h"
#include "ops/operators.h"
#include "ops/sequence/optional.h"

/* A shape is spelled with a character for each axis: a digit; ? for one that varies; and r for the
 * rank of input 0. * stands for that input's axes, and ~ for as many that vary. */
static const struct row {
    const struct op *op;
    size_t output;
    frl_tensor_kind kind;
    frl_dtype dtype;       /* FRL_UNDEFINED for that of input 0 */
    const char *shape;     /* NULL if not even the rank is known */
    const char *only_with; /* an attribute. A later row overrides an earlier. */
} rows[] = {
    {.op = &op_cast_map, .dtype = FRL_FLOAT32},
    {.op = &op_cast_to_string, .dtype = FRL_STRING, .shape = "*"},
    {.op = &op_compress, .shape = "?"},
    {.op = &op_compress, .shape = "*", .only_with = "axis"},
    {.op = &op_concat_from_sequence},
    {.op = &op_dict_vectorizer},
    {.op = &op_given_or_default, .shape = "*"},
    {.op = &op_non_max_suppression, .dtype = FRL_INT64, .shape = "?3"},
    {.op = &op_nonzero, .dtype = FRL_INT64, .shape = "r?"},
    {.op = &op_optional_has_element, .dtype = FRL_BOOL, .shape = ""},
    {.op = &op_sequence_at},
    {.op = &op_sequence_construct, .kind = FRL_KIND_SEQUENCE},
    {.op = &op_sequence_empty, .kind = FRL_KIND_SEQUENCE, .dtype = FRL_FLOAT32},
    {.op = &op_sequence_erase, .kind = FRL_KIND_SEQUENCE},
    {.op = &op_sequence_insert, .kind = FRL_KIND_SEQUENCE},
    {.op = &op_sequence_length, .dtype = FRL_INT64, .shape = ""},
    {.op = &op_split_to_sequence, .kind = FRL_KIND_SEQUENCE},
    {.op = &op_string_concat},
    {.op = &op_string_normalizer, .shape = "~"},
    {.op = &op_string_split, .shape = "*?"},
    {.op = &op_string_split, .output = 1, .dtype = FRL_INT64, .shape = "*"},
    {.op = &op_tokenizer, .shape = "*?"},
    {.op = &op_unique, .shape = "?"},
    {.op = &op_unique, .shape = "*", .only_with = "axis"},
    {.op = &op_unique, .output = 1, .dtype = FRL_INT64, .shape = "?"},
    {.op = &op_unique, .output = 2, .dtype = FRL_INT64, .shape = "?"},
    {.op = &op_unique, .output = 3, .dtype = FRL_INT64, .shape = "?"},
    {.op = &op_zip_map, .kind = FRL_KIND_MAP_SEQUENCE, .dtype = FRL_FLOAT32},
};

static void spell_shape(struct inference *inference, const char *shape,
                        const struct value_type *input, struct value_type *out)
{
    if (!shape || (strpbrk(shape, "*~r") &&
                   (input->rank == UNRANKED || input->rank + (int)strlen(shape) - 1 > MAX_RANK)))
        return;
    for (out->rank = 0; *shape; shape++) {
        for (int axis = 0; strchr("*~", *shape) && axis < input->rank; axis++)
            out->dims[out->rank++] = *shape == '*' ? input->dims[axis] : new_symbol(inference);
        if (!strchr("*~", *shape))
            out->dims[out->rank++] =
                *shape == '?' ? new_symbol(inference)
                              : (struct quantity){*shape == 'r' ? input->rank : *shape - '0'};
    }
}

/* The node is bound, so its attributes are valid. */
static void apply_attributes(struct inference *inference, const struct node *node,
                             struct value_type *out)
{
    const char *target = "";
    struct view labels;
    int64_t axis = MAX_RANK;

    if (attribute_int(node, "axis", &axis) == FRL_OK && out->rank > 0 && axis >= -out->rank &&
        axis < out->rank)
        out->dims[index_wrap(axis, out->rank)] = new_symbol(inference);
    if (node_is(node, &op_sequence_empty))
        attribute_dtype(node, "dtype", &out->dtype);
    if (node_is(node, &op_zip_map) && ml_list(node, "classlabels_", &labels) == FRL_OK)
        out->key_dtype = labels.dtype;
    if (node_is(node, &op_cast_map) && attribute_string(node, "cast_to", &target) == FRL_OK)
        out->dtype = strcmp(target, "TO_STRING") == 0  ? FRL_STRING
                     : strcmp(target, "TO_INT64") == 0 ? FRL_INT64
                                                       : out->dtype;
}

/* Whatever its input, it gives the sizes that it names. */
static void type_reshape(struct inference *inference, const struct node *node,
                         struct value_type *out)
{
    const struct value_type *sizes = &inference->types[node->inputs[1]->id];

    if (sizes->rank != 1 || sizes->dims[0].symbol || sizes->dims[0].number > MAX_RANK ||
        sizes->dtype != FRL_INT64)
        return;
    out->rank = (int)sizes->dims[0].number;
    for (int axis = 0; axis < out->rank; axis++) {
        const struct quantity size = sizes->data
                                         ? (struct quantity){((const int64_t *)sizes->data)[axis]}
                                     : sizes->elements ? sizes->elements[axis]
                                                       : (struct quantity){0};

        out->dims[axis] = size.number > 0 || size.name ? size : new_symbol(inference);
    }
}

/* An operator that moves elements keeps their type. So does a standard one that computes on floats
 * and has requirements that stand-ins can miss, unless it quantizes. */
static void type_unanswered(struct inference *inference, const struct node *node, frl_dtype dtype)
{
    const struct op *op = node->op;
    const bool moves = op->restride || op->flags & OP_RESHAPES;
    const bool quantizes =
        NODE_IS_ANY(node, &op_quantize_linear, &op_dynamic_quantize_linear, &op_dequantize_linear);

    if (!moves && (op->domain || !dtype_in(dtype, DTYPES_FLOAT) || quantizes))
        return;
    for (size_t i = 0; i < (moves ? node->output_count : 1); i++) {
        struct value_type *out = &inference->types[node->outputs[i]->id];

        out->dtype = out->dtype ? out->dtype : dtype;
        if (out->rank == UNRANKED && node_is(node, &op_reshape))
            type_reshape(inference, node, out);
    }
}

void type_by_table(struct inference *inference, const struct node *node)
{
    const struct value_type input = node->input_count > 0 && node->inputs[0]
                                        ? inference->types[node->inputs[0]->id]
                                        : (struct value_type){.rank = UNRANKED};

    if (node->op->shape) {
        type_unanswered(inference, node, input.dtype);
        return;
    }
    if (node_is(node, &op_optional) || node_is(node, &op_optional_get_element)) {
        inference->types[node->outputs[0]->id] = input;
        inference->types[node->outputs[0]->id].optional = node_is(node, &op_optional);
    }
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        if (!node_is(node, row->op) || row->output >= node->output_count ||
            (row->only_with && !attribute_find(node, row->only_with)))
            continue;
        struct value_type *out = &inference->types[node->outputs[row->output]->id];

        *out =
            (struct value_type){row->kind, row->dtype ? row->dtype : input.dtype, .rank = UNRANKED};
        spell_shape(inference, row->shape, &input, out);
        apply_attributes(inference, node, out);
    }
}
