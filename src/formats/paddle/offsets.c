/* Following sequences' offsets through the graph. A variable names the one that holds its offsets.
 * Any feed may have some, but they join the graph only if something needs them. */
#include "formats/paddle/offsets.h"

#include <stdio.h>
#include <string.h>

#include "formats/paddle/blocks.h"
#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/table.h"

static const char suffix[] = "@lod";

/* The other operators hand on the offsets of their first input. */
static const char dropping[] =
    "transpose transpose2 shape size stack unstack unbind gather gather_nd index_select meshgrid "
    "where_index masked_select einsum range fill_constant fill_constant_batch_size_like prior_box "
    "box_coder yolo_box roi_align multiclass_nms3 sequence_pool sequence_pad sequence_mask "
    "write_to_array read_from_array lod_array_length tensor_array_to_tensor";
/* These drop them if they work along the rows, */
static const char axial[] = "concat split slice strided_slice reduce_mean reduce_sum reduce_max "
                            "reduce_min reduce_prod reduce_any reduce_all arg_max arg_min p_norm";
/* and these if a row of the result is not one of the input. */
static const char reshaping[] = "reshape reshape2 flatten flatten2 flatten_contiguous_range "
                                "squeeze squeeze2 unsqueeze unsqueeze2";

static bool works_along_rows(const struct paddle_op *op, int rank)
{
    const struct translator t = {op};
    const struct paddle_attribute *axes = attribute_of(&t, "axes dim axis", false),
                                  *whole = attribute_of(&t, "reduce_all flatten asvector", false);

    for (size_t i = 0; axes && i < axes->ints.count; i++) {
        if (axes->ints.items[i] == 0 || axes->ints.items[i] == -rank)
            return true;
    }
    return !axes || (whole && whole->ints.items[0]);
}

/* Negative if it is not declared. */
static double row_size(const struct shape *shape)
{
    double size = shape->rank > 0 ? 1 : -1;

    for (int axis = 1; axis < shape->rank && size >= 0; axis++)
        size *= (double)shape->dims[axis];
    return size;
}

static bool changes_rows(const struct shape *input, const struct shape *result)
{
    return row_size(input) >= 0 && row_size(result) >= 0 && row_size(input) != row_size(result);
}

static const struct paddle_variable *first_input(const struct paddle_op *op)
{
    const frl_string name = paddle_slot_name(op->translation, 0);

    for (size_t i = 0; i < op->slots.count; i++) {
        if (is_named(op->slots.items[i].name, name))
            return op->slots.items[i].items;
    }
    return NULL;
}

static struct paddle_variable *inherited_offsets(const struct paddle_op *op)
{
    const struct paddle_variable *input = first_input(op);

    if (!input || has_word(dropping, op->type) ||
        (has_word(axial, op->type) && works_along_rows(op, input->type.shape.rank)) ||
        (has_word(reshaping, op->type) && changes_rows(&input->type.shape, &op->result.shape)))
        return NULL;
    return input->offsets;
}

static frl_status name_offsets(struct paddle_reader *reader, const char *owner, const char **out)
{
    char *name = NULL;

    FRL_TRY(REGION_NEW(reader->kept, name, strlen(owner) + sizeof suffix));
    snprintf(name, strlen(owner) + sizeof suffix, "%s%s", owner, suffix);
    *out = name;
    return FRL_OK;
}

frl_status paddle_new_offsets(struct paddle_reader *reader, const struct paddle_variable *owner,
                              struct paddle_variable **out)
{
    FRL_TRY(REGION_NEW(reader->scratch, *out, 1));
    **out = (struct paddle_variable){
        .type = {FRL_INT64, {1, {-1}}}, .scope = reader->scope, .levels = owner->levels};
    return name_offsets(reader, owner->name, &(*out)->name);
}

/* Only a feed's can lack a value. paddle_finish_offsets gives that its node. */
static frl_status require(struct paddle_reader *reader, struct paddle_variable *offsets)
{
    offsets->levels += offsets->levels == 0;
    if (!offsets->value)
        FRL_TRY(graph_add_value(reader->module->graph, offsets->name, &offsets->value));
    return paddle_use(reader, offsets);
}

/* It takes a padded batch with lengths, or else relies on offsets. */
static bool lacks_lengths(const struct paddle_op *op)
{
    return has_word(op->translation->slots, "?Length") &&
           !slot_of(&(struct translator){op}, "Length");
}

/* `word` is as "X@lod". An optional one is taken only if the file says that there are offsets. */
static frl_status add_offsets_slot(struct paddle_reader *reader, struct paddle_op *op,
                                   frl_string word)
{
    const bool is_optional = *word.data == '?';
    const char *name = NULL, *owner = NULL;
    paddle_variables lists = {0};

    FRL_TRY(region_string(reader->kept, word.data + is_optional, word.length - is_optional, &name));
    FRL_TRY(region_string(reader->scratch, name, strlen(name) - strlen(suffix), &owner));
    const struct paddle_slot *slot = slot_of(&(struct translator){op}, owner);

    for (size_t i = 0; slot && i < slot->count; i++) {
        struct paddle_variable *offsets = slot->items[i].offsets;

        if (is_optional && !(offsets && (offsets->levels || lacks_lengths(op))))
            return FRL_OK;
        FRL_CHECK(offsets, FRL_UNSUPPORTED,
                  "%s takes sequences, but \"%s\" has no offsets. Only one level of them is "
                  "supported",
                  op->type, slot->items[i].name);
        FRL_TRY(require(reader, offsets));
        FRL_TRY(LIST_PUSH(reader->scratch, lists, offsets));
    }
    return paddle_add_slot(reader, op, name, lists);
}

frl_status paddle_add_sequence_op(struct paddle_reader *reader, struct paddle_op *op,
                                  paddle_variables results)
{
    const char *slots = op->translation->slots, *made = op->translation->results;
    const size_t count = results.count;

    op->result = results.items[0]->type;
    struct paddle_variable *offsets = inherited_offsets(op);

    for (frl_string word; (word = next_word(&slots)).length;) {
        if (memchr(word.data, *suffix, word.length))
            FRL_TRY(add_offsets_slot(reader, op, word));
    }
    if (made &&
        (has_word(made, "@lod") || (has_word(made, "?@lod") && offsets && offsets->levels))) {
        FRL_TRY(paddle_new_offsets(reader, results.items[0], &offsets));
        FRL_TRY(LIST_PUSH(reader->scratch, results, offsets));
        offsets->levels = 1;
    }
    FRL_TRY(paddle_add_op(reader, op, results));
    for (size_t i = 0; i < count; i++)
        results.items[i]->offsets = offsets;
    return FRL_OK;
}

/* The check comes first in the graph, so that it cuts no segment in two. */
static frl_status add_input(struct paddle_reader *reader, const struct paddle_variable *feed)
{
    struct paddle_variable given = *feed->offsets;
    struct graph *graph = reader->module->graph;
    struct node *check = NULL;

    FRL_TRY(graph_new_node(graph, op_check_offsets.name, 2, 1, &check));
    FRL_TRY(graph_add_value(graph, given.name, &given.value));
    check->name = given.name;
    check->domain = op_check_offsets.domain;
    check->op = &op_check_offsets;
    check->inputs[0] = feed->value;
    check->inputs[1] = given.value;
    check->outputs[0] = feed->offsets->value;
    check->outputs[0]->producer = check;
    node_list_insert(&graph->nodes, graph->nodes.first, check);
    return LIST_PUSH(reader->scratch, reader->inputs,
                     (struct paddle_port){.variable = given, .is_optional = true});
}

frl_status paddle_finish_offsets(struct paddle_reader *reader)
{
    for (size_t i = 0, count = reader->outputs.count; i < count; i++) {
        const struct paddle_variable *fetch = &reader->outputs.items[i].variable;

        if (!fetch->offsets || !fetch->offsets->levels)
            continue;
        FRL_TRY(require(reader, fetch->offsets));
        struct paddle_port port = {.variable = *fetch->offsets};

        FRL_TRY(name_offsets(reader, fetch->name, &port.variable.name));
        FRL_TRY(LIST_PUSH(reader->scratch, reader->outputs, port));
    }
    for (size_t i = 0, count = reader->inputs.count; i < count; i++) {
        const struct paddle_variable feed = reader->inputs.items[i].variable;

        if (feed.offsets->value)
            FRL_TRY(add_input(reader, &feed));
    }
    return FRL_OK;
}
