/* Shape rules take numbers, and not symbols. So a rule is asked three times, with other numbers in
 * the symbols' place: an output's size that stays is a number, one that follows a symbol is that
 * symbol, and any other is a new one. Small integer tensors, such as shapes, are followed likewise.
 */
#include <stdio.h>
#include <string.h>

#include "ops/inference/types.h"
#include "ops/operators.h"

enum {
    /* In the last, every symbol is 1, which shows up a Slice's clamp. That one may fail. */
    ROUNDS = 3,
    MOST_SYMBOLS = 32,
    MOST_OPERANDS = 64,
    /* Stand-ins are multiples of a unit: as large a one as will do, to pass any window and stride.
     */
    SMALLEST_UNIT = 24,
    UNIT_FACTOR = 16,
    LARGEST_UNIT = SMALLEST_UNIT * UNIT_FACTOR * UNIT_FACTOR,
    /* What a symbol is tied to, if not to a size: nothing, or the others that are tied so. */
    FREE = -1,
    COMMON = -2
};

struct probe {
    struct inference *inference;
    const struct node *node;
    bool computes; /* the elements of output 0 */
    int64_t unit;
    struct quantity symbols[MOST_SYMBOLS];
    int64_t ties[MOST_SYMBOLS];
    int symbol_count;
    int round_count; /* that succeeded */
    bool lacks_memory, has_passed;
    frl_status refusal; /* the gravest of the rule's, whose words follow */
    char words[ERROR_CAPACITY / 4];
    struct view inputs[MOST_OPERANDS];
    int64_t input_elements[MOST_OPERANDS][MOST_FOLLOWED];
    struct view outputs[ROUNDS][MOST_OPERANDS];
    int64_t output_elements[ROUNDS][MOST_FOLLOWED];
};

static struct value_type *input_type(const struct probe *probe, size_t index)
{
    const struct value *value = probe->node->inputs[index];

    return value ? &probe->inference->types[value->id] : NULL;
}

/* -1 unless it is fixed, and at most MOST_FOLLOWED. */
static int64_t followed_count(const struct value_type *type)
{
    int64_t count = 1;

    if (type->rank == UNRANKED || !dtype_is_real(type->dtype))
        return -1;
    for (int axis = 0; axis < type->rank; axis++) {
        count *= min64(type->dims[axis].number, MOST_FOLLOWED + 1);
        if (type->dims[axis].symbol || count > MOST_FOLLOWED)
            return -1;
    }
    return count;
}

static bool reads_elements(const struct probe *probe, size_t index)
{
    const struct op *op = probe->node->op;

    return op_mask_has(op->value_inputs, index) ||
           (probe->computes && !op_mask_has(op->shape_inputs, index));
}

/* Whether the node has all that it reads; or only moves symbols, or does arithmetic on them that
 * three rounds cannot mistake. */
static bool can_compute(const struct probe *probe)
{
    const struct node *node = probe->node;
    bool carries = node->op->restride || node->op->flags & OP_RESHAPES;
    bool has_data = carries || (node->op->run && !(node->op->flags & OP_RANDOM));

    carries |= NODE_IS_ANY(node, &op_gather, &op_concat, &op_cast, &op_add, &op_sub, &op_mul);
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        if (!type || op_mask_has(node->op->shape_inputs, i))
            continue;
        has_data &= type->data != NULL;
        carries &= dtype_in(type->dtype, DTYPES_INDEX) && followed_count(type) >= 0;
    }
    return (carries || has_data) && node->output_count == 1;
}

/* Its position among the probe's; MOST_SYMBOLS if there is no room for it. */
static int symbol_index(struct probe *probe, struct quantity symbol)
{
    int index = 0;

    while (index < probe->symbol_count && probe->symbols[index].symbol != symbol.symbol)
        index++;
    if (index == probe->symbol_count && index < MOST_SYMBOLS) {
        probe->symbols[probe->symbol_count++] = symbol;
        probe->ties[index] = FREE;
    }
    return index;
}

static int64_t stand_in(const struct probe *probe, int index, int round)
{
    const int64_t tie = index < MOST_SYMBOLS ? probe->ties[index] : -1,
                  place = tie == COMMON ? probe->symbol_count : index;

    if (tie >= 0 || index == MOST_SYMBOLS)
        return tie;
    return round == 0 ? probe->unit * (place + 2) : round == 1 ? probe->unit * (2 * place + 5) : 1;
}

static int64_t number_for(struct probe *probe, struct quantity quantity, int round)
{
    return quantity.symbol ? stand_in(probe, symbol_index(probe, quantity), round)
                           : quantity.number;
}

static bool fill_input(struct probe *probe, size_t index, int round)
{
    const struct value_type *type = input_type(probe, index);
    struct view *view = &probe->inputs[index];

    *view = (struct view){0};
    if (!type)
        return true;
    *view = (struct view){type->dtype, {type->rank}, (void *)type->data};
    for (int axis = 0; axis < type->rank; axis++)
        view->shape.dims[axis] = number_for(probe, type->dims[axis], round);
    if (type->data || !reads_elements(probe, index))
        return shape_check(&view->shape) == FRL_OK;
    view->data = probe->input_elements[index];
    for (int64_t i = 0; type->elements && i < followed_count(type); i++)
        element_set_int(view->dtype, view->data, i, number_for(probe, type->elements[i], round));
    return type->elements != NULL;
}

static bool succeeds(struct probe *probe, frl_status status)
{
    probe->lacks_memory |= status == FRL_OUT_OF_MEMORY;
    return status == FRL_OK;
}

static bool ask(struct probe *probe, int round)
{
    const struct node *node = probe->node;
    struct view *outputs = probe->outputs[round];
    const struct op_call call = {.params = node->params,
                                 .opset = node->opset,
                                 .inputs = probe->inputs,
                                 .input_count = node->input_count,
                                 .outputs = outputs,
                                 .output_count = node->output_count};

    for (size_t i = 0; i < node->input_count; i++) {
        if (!fill_input(probe, i, round))
            return false;
    }
    for (size_t i = 0; i < op_output_slots(node); i++)
        outputs[i] = (struct view){0};
    const frl_status status = op_infer(node->op, &call);

    probe->has_passed |= status == FRL_OK;
    if (status != FRL_OK && probe->refusal != FRL_UNSUPPORTED) {
        probe->refusal = status;
        snprintf(probe->words, sizeof probe->words, "%s", frl_last_error());
    }
    if (!succeeds(probe, status))
        return false;
    if (!probe->computes || !dtype_is_real(outputs->dtype) ||
        shape_count(&outputs->shape) > MOST_FOLLOWED)
        return true;
    outputs->data = probe->output_elements[round];
    return succeeds(probe, op_run(node->op, &call));
}

/* Given ties that suit the rule, frees each symbol that need not be tied. */
static bool loosen_ties(struct probe *probe)
{
    if (!ask(probe, 0))
        return false;
    for (int i = 0; i < probe->symbol_count; i++) {
        const int64_t tie = probe->ties[i];

        probe->ties[i] = FREE;
        if (tie != FREE && !ask(probe, 0))
            probe->ties[i] = tie;
    }
    return ask(probe, 0);
}

static void tie_all(struct probe *probe, int64_t tie)
{
    for (int i = 0; i < probe->symbol_count; i++)
        probe->ties[i] = tie;
}

/* The size above 1 that an input has so far from its last axis; or 0. */
static int64_t given_size(const struct probe *probe, int distance)
{
    for (size_t i = 0; i < probe->node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);
        const struct quantity *dim = type && distance > 0 && distance <= type->rank
                                         ? &type->dims[type->rank - distance]
                                         : NULL;

        if (dim && !dim->symbol && dim->number > 1)
            return dim->number;
    }
    return 0;
}

/* As broadcasting would have them. */
static void tie_aligned(struct probe *probe)
{
    tie_all(probe, COMMON);
    for (size_t i = 0; i < probe->node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        for (int axis = 0; type && axis < type->rank; axis++) {
            const int64_t size = type->dims[axis].symbol ? given_size(probe, type->rank - axis) : 0;

            if (size > 0)
                probe->ties[symbol_index(probe, type->dims[axis])] = size;
        }
    }
}

/* A rule may need symbols to equal each other, or a size of another input. */
static bool find_ties(struct probe *probe)
{
    const size_t tried_inputs = 3;

    if (probe->symbol_count == 0)
        return ask(probe, 0);
    for (probe->unit = LARGEST_UNIT; probe->unit >= SMALLEST_UNIT; probe->unit /= UNIT_FACTOR) {
        if (ask(probe, 1) && ask(probe, 0))
            return true;
    }
    probe->unit = SMALLEST_UNIT;
    tie_all(probe, COMMON);
    if (loosen_ties(probe))
        return true;
    tie_aligned(probe);
    if (loosen_ties(probe))
        return true;
    for (size_t i = 0; i < probe->node->input_count && i < tried_inputs; i++) {
        const struct value_type *type = input_type(probe, i);

        for (int axis = 0; type && axis < type->rank; axis++) {
            tie_all(probe, type->dims[axis].number);
            if (type->dims[axis].number > 1 && loosen_ties(probe))
                return true;
        }
    }
    tie_all(probe, 1);
    return loosen_ties(probe);
}

/* `distance` is that of an axis from the end, or 0 for an element. */
static struct quantity explain(const struct probe *probe, const int64_t *numbers, int distance)
{
    bool stays = true;
    int tied_count = 0;

    for (int round = 1; round < probe->round_count; round++)
        stays &= numbers[round] == numbers[0];
    for (int i = 0; i < probe->symbol_count; i++) {
        bool follows = probe->ties[i] == FREE;

        for (int round = 0; round < probe->round_count; round++)
            follows &= numbers[round] == stand_in(probe, i, round);
        if (follows)
            return probe->symbols[i];
        tied_count += probe->ties[i] >= 0;
    }
    /* Several symbols may be tied to a size only because they must equal each other. */
    if (stays && (tied_count < 2 || (numbers[0] > 1 && given_size(probe, distance) == numbers[0])))
        return (struct quantity){numbers[0]};
    return new_symbol(probe->inference);
}

/* Symbols as sizes to make are safe. As bounds, counts or axes they tell only the rank. */
static bool tells_sizes(struct probe *probe)
{
    const struct node *node = probe->node;
    const bool takes_sizes = NODE_IS_ANY(node, &op_reshape, &op_expand, &op_constant_of_shape);

    for (size_t i = 0; i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        for (int64_t j = 0; type && type->elements && op_mask_has(node->op->value_inputs, i) &&
                            j < followed_count(type);
             j++) {
            const struct quantity element = type->elements[j];

            if (element.symbol &&
                (!takes_sizes || probe->ties[symbol_index(probe, element)] != FREE))
                return false;
        }
    }
    /* A ratio of sizes may not show in three rounds. */
    return probe->symbol_count == 0 ||
           (probe->round_count > 1 && !attribute_find(node, "keep_aspect_ratio_policy"));
}

/* The first axis whose size is computed, and so has no name even where it equals one that has. */
static int first_computed_axis(const struct node *node)
{
    if (node_is(node, &op_resize) || node_is(node, &op_upsample))
        return 0;
    const bool has_window =
        NODE_IS_ANY(node, &op_conv, &op_conv_transpose, &op_conv_integer, &op_qlinear_conv,
                    &op_causal_conv_with_state, &op_max_pool, &op_average_pool, &op_lp_pool,
                    &op_global_max_pool, &op_global_average_pool, &op_global_lp_pool,
                    &op_max_roi_pool, &op_qlinear_average_pool, &op_qlinear_global_average_pool);

    return has_window ? 2 : MAX_RANK;
}

static void read_output(struct probe *probe, size_t index, bool has_sizes, struct value_type *type)
{
    const struct view *first = &probe->outputs[0][index];
    int64_t numbers[ROUNDS] = {0};

    *type = (struct value_type){.dtype = first->dtype, .rank = first->shape.rank};
    for (int round = 1; round < probe->round_count; round++)
        type->rank = probe->outputs[round][index].shape.rank == type->rank ? type->rank : UNRANKED;
    for (int axis = 0; axis < type->rank; axis++) {
        for (int round = 0; round < probe->round_count; round++)
            numbers[round] = probe->outputs[round][index].shape.dims[axis];
        type->dims[axis] =
            has_sizes ? explain(probe, numbers, type->rank - axis) : new_symbol(probe->inference);
        if (type->dims[axis].name && axis >= first_computed_axis(probe->node))
            type->dims[axis].name = 0;
    }
}

static frl_status read_elements(const struct probe *probe, struct value_type *type)
{
    const int64_t count = followed_count(type);
    const size_t bytes = (size_t)count * frl_dtype_size(type->dtype);
    int64_t numbers[ROUNDS] = {0};
    bool stays = true;
    char *data = NULL;

    if (!probe->outputs[0]->data || count < 0)
        return FRL_OK;
    for (int round = 1; round < probe->round_count; round++)
        stays &= memcmp(probe->output_elements[round], probe->output_elements[0], bytes) == 0;
    if (stays && (probe->symbol_count == 0 || dtype_in(type->dtype, DTYPES_INDEX))) {
        FRL_TRY(REGION_NEW(probe->inference->scratch, data, bytes));
        type->data = memcpy(data, probe->output_elements[0], bytes);
    } else if (dtype_in(type->dtype, DTYPES_INDEX)) {
        FRL_TRY(REGION_NEW(probe->inference->scratch, type->elements, count));
    }
    for (int64_t i = 0; type->elements && i < count; i++) {
        for (int round = 0; round < probe->round_count; round++)
            numbers[round] = element_get_int(type->dtype, probe->output_elements[round], i);
        type->elements[i] = explain(probe, numbers, 0);
    }
    return FRL_OK;
}

/* Gives symbols to the elements that will be read and are not known. */
static frl_status name_elements(struct probe *probe)
{
    for (size_t i = 0; i < probe->node->input_count; i++) {
        struct value_type *type = input_type(probe, i);
        const int64_t count = type && !type->elements && !type->data && reads_elements(probe, i)
                                  ? followed_count(type)
                                  : -1;

        if (count >= 0)
            FRL_TRY(REGION_NEW(probe->inference->scratch, type->elements, count));
        for (int64_t j = 0; j < count; j++)
            type->elements[j] = new_symbol(probe->inference);
    }
    return FRL_OK;
}

static frl_status probe_ranked(struct probe *probe)
{
    const struct node *node = probe->node;

    probe->symbol_count = probe->round_count = 0;
    probe->computes = can_compute(probe);
    FRL_TRY(name_elements(probe));
    /* Meets every symbol, though an input may not suit. */
    for (size_t i = 0; i < node->input_count; i++)
        fill_input(probe, i, ROUNDS - 1);
    if (probe->symbol_count == MOST_SYMBOLS || !find_ties(probe))
        return FRL_OK;
    for (probe->round_count = 1;
         probe->symbol_count > 0 && probe->round_count < ROUNDS && ask(probe, probe->round_count);)
        probe->round_count++;
    const bool has_sizes = tells_sizes(probe);

    for (size_t i = 0; i < node->output_count; i++)
        read_output(probe, i, has_sizes, &probe->inference->types[node->outputs[i]->id]);
    return has_sizes ? read_elements(probe, &probe->inference->types[node->outputs[0]->id])
                     : FRL_OK;
}

/* Lends the inputs of unknown rank one rank after another, for the outputs' element types alone. */
static frl_status probe_unranked(struct probe *probe, uint64_t unranked)
{
    static const int ranks[] = {2, 4, 3, 1, 0, 5};
    const struct node *node = probe->node;

    probe->round_count = 0;
    for (size_t attempt = 0; attempt < COUNT_OF(ranks) && probe->round_count == 0; attempt++) {
        for (size_t i = 0; i < node->input_count; i++) {
            for (int axis = 0; unranked >> i & 1 && axis < ranks[attempt]; axis++)
                input_type(probe, i)->dims[axis] = new_symbol(probe->inference);
            if (unranked >> i & 1)
                input_type(probe, i)->rank = ranks[attempt];
        }
        FRL_TRY(probe_ranked(probe));
        for (size_t i = 0; i < node->input_count; i++) {
            if (unranked >> i & 1)
                *input_type(probe, i) =
                    (struct value_type){.dtype = input_type(probe, i)->dtype, .rank = UNRANKED};
        }
    }
    for (size_t i = 0; i < node->output_count; i++) {
        struct value_type *type = &probe->inference->types[node->outputs[i]->id];

        *type = (struct value_type){.dtype = type->dtype, .rank = UNRANKED};
    }
    return FRL_OK;
}

frl_status probe_node(struct inference *inference, const struct node *node)
{
    uint64_t unranked = 0;

    if (node->input_count > MOST_OPERANDS || op_output_slots(node) > MOST_OPERANDS)
        return FRL_OK;
    if (!inference->probe)
        FRL_TRY(REGION_NEW(inference->scratch, inference->probe, 1));
    struct probe *probe = inference->probe;

    probe->inference = inference;
    probe->node = node;
    probe->has_passed = false;
    probe->refusal = FRL_OK;
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        if (type && (type->dtype == FRL_UNDEFINED || !kind_is_dense(type->kind)))
            return FRL_OK;
        unranked |= (uint64_t)(type && type->rank == UNRANKED) << i;
    }
    /* An expansion's own operators rely on the ranks that the nodes before them give. */
    if (unranked && !op_find(node->domain, node->type, node->opset))
        return FRL_OK;
    FRL_TRY(unranked ? probe_unranked(probe, unranked) : probe_ranked(probe));
    FRL_CHECK(!probe->lacks_memory, FRL_OUT_OF_MEMORY, "memory ran out while shapes were inferred");
    const bool is_certain = probe->refusal == FRL_UNSUPPORTED ||
                            (probe->refusal != FRL_OK && !unranked && probe->symbol_count == 0 &&
                             !inference->is_past_control);

    FRL_CHECK(!inference->validates || probe->has_passed || !is_certain, probe->refusal, "%s",
              probe->words);
    return FRL_OK;
}
