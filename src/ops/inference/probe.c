/* Shape rules take numbers, and not symbols. So a rule is asked three times, with other numbers in
 * the symbols' place: an output's size that stays is a number, one that follows a symbol is that
 * symbol, and any other is a new one. Small integer tensors, such as shapes, are followed likewise.
 */
#include "ops/inference/types.h"

enum {
    /* In the last, every symbol is 1, which shows up a Slice's clamp. That one may fail. */
    ROUNDS = 3,
    MOST_SYMBOLS = 32,
    MOST_OPERANDS = 64,
    /* A multiple of the strides and group counts that rules divide by. */
    SYMBOL_UNIT = 24,
    /* What a symbol is tied to, if not to a size: nothing, or the others that are tied so. */
    FREE = -1,
    COMMON = -2
};

struct probe {
    struct inference *inference;
    const struct node *node;
    bool computes; /* the elements of output 0 */
    size_t symbols[MOST_SYMBOLS];
    int64_t ties[MOST_SYMBOLS];
    int symbol_count;
    int round_count; /* that succeeded */
    bool lacks_memory;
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
    int64_t count = type->rank == UNRANKED || !dtype_is_real(type->dtype) ? -1 : 1;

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

/* Whether the node only moves elements, or does arithmetic that three rounds cannot mistake. */
static bool carries_elements(const struct probe *probe)
{
    static const char *const names[] = {"Shape", "Size", "Gather", "Concat",
                                        "Cast",  "Add",  "Sub",    "Mul"};
    const struct node *node = probe->node;
    bool carries = node->op->restride || node->op->flags & OP_RESHAPES;

    for (size_t i = 0; i < COUNT_OF(names); i++)
        carries |= node_is(node, names[i]);
    for (size_t i = 0; carries && i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        carries = !type || op_mask_has(node->op->shape_inputs, i) ||
                  (dtype_in(type->dtype, DTYPES_INDEX) && followed_count(type) >= 0);
    }
    return carries && node->output_count == 1;
}

/* Its position among the probe's; MOST_SYMBOLS if there is no room for it. */
static int symbol_index(struct probe *probe, size_t symbol)
{
    int index = 0;

    while (index < probe->symbol_count && probe->symbols[index] != symbol)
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
    return round == 0 ? SYMBOL_UNIT * (place + 2) : round == 1 ? SYMBOL_UNIT * (2 * place + 5) : 1;
}

static int64_t number_for(struct probe *probe, struct quantity quantity, int round)
{
    return quantity.symbol ? stand_in(probe, symbol_index(probe, quantity.symbol), round)
                           : quantity.number;
}

static bool fill_input(struct probe *probe, size_t index, int round)
{
    const struct value *value = probe->node->inputs[index];
    const struct value_type *type = input_type(probe, index);
    struct view *view = &probe->inputs[index];

    *view = value && value->constant ? value->constant->view : (struct view){0};
    if (!value || value->constant)
        return !value || view->data || !reads_elements(probe, index);
    *view = (struct view){type->dtype, {type->rank}, probe->input_elements[index]};
    for (int axis = 0; axis < type->rank; axis++)
        view->shape.dims[axis] = number_for(probe, type->dims[axis], round);
    if (!reads_elements(probe, index))
        return shape_check(&view->shape) == FRL_OK;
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
    const struct op_call call = {node->params,      node->opset, probe->inputs,
                                 node->input_count, outputs,     node->output_count};

    for (size_t i = 0; i < node->input_count; i++) {
        if (!fill_input(probe, i, round))
            return false;
    }
    for (size_t i = 0; i < op_output_slots(node); i++)
        outputs[i] = (struct view){0};
    if (!succeeds(probe, op_infer(node->op, &call)))
        return false;
    if (!probe->computes || !dtype_in(outputs->dtype, DTYPES_INDEX) ||
        shape_count(&outputs->shape) > MOST_FOLLOWED)
        return true;
    outputs->data = probe->output_elements[round];
    return succeeds(probe, op_run(node->op, &call));
}

/* Ties all symbols alike, and then frees each that need not be. */
static bool try_tie(struct probe *probe, int64_t tie)
{
    for (int i = 0; i < probe->symbol_count; i++)
        probe->ties[i] = tie;
    if (!ask(probe, 0))
        return false;
    for (int i = 0; i < probe->symbol_count; i++) {
        probe->ties[i] = FREE;
        if (!ask(probe, 0))
            probe->ties[i] = tie;
    }
    return ask(probe, 0);
}

/* A rule may need symbols to equal each other, or a size of another input. */
static bool find_ties(struct probe *probe)
{
    const size_t tried_inputs = 3;

    if (ask(probe, 0))
        return true;
    if (probe->symbol_count == 0 || try_tie(probe, COMMON))
        return probe->symbol_count > 0;
    for (size_t i = 0; i < probe->node->input_count && i < tried_inputs; i++) {
        const struct value_type *type = input_type(probe, i);

        for (int axis = 0; type && axis < type->rank; axis++) {
            if (!type->dims[axis].symbol && type->dims[axis].number > 1 &&
                try_tie(probe, type->dims[axis].number))
                return true;
        }
    }
    return try_tie(probe, 1);
}

/* Whether an input has this size so far from its last axis. */
static bool is_given_size(const struct probe *probe, int64_t size, int distance)
{
    for (size_t i = 0; i < probe->node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);
        const struct quantity *dim = type && distance > 0 && distance <= type->rank
                                         ? &type->dims[type->rank - distance]
                                         : NULL;

        if (dim && !dim->symbol && dim->number == size)
            return true;
    }
    return false;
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
            return (struct quantity){.symbol = probe->symbols[i]};
        tied_count += probe->ties[i] >= 0;
    }
    /* Several symbols may be tied to a size only because they must equal each other. */
    if (stays && (tied_count < 2 || is_given_size(probe, numbers[0], distance)))
        return (struct quantity){numbers[0]};
    return new_symbol(probe->inference);
}

/* Symbols as sizes to make are safe. As bounds, counts or axes they tell only the rank. */
static bool tells_sizes(struct probe *probe)
{
    const struct node *node = probe->node;
    const bool takes_sizes =
        node_is(node, "Reshape") || node_is(node, "Expand") || node_is(node, "ConstantOfShape");

    for (size_t i = 0; i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        for (int64_t j = 0; type && type->elements && op_mask_has(node->op->value_inputs, i) &&
                            j < followed_count(type);
             j++) {
            const size_t symbol = type->elements[j].symbol;

            if (symbol && (!takes_sizes || probe->ties[symbol_index(probe, symbol)] != FREE))
                return false;
        }
    }
    return probe->symbol_count == 0 || probe->round_count > 1;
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
    }
}

static frl_status read_elements(const struct probe *probe, struct value_type *type)
{
    const int64_t count = followed_count(type);
    int64_t numbers[ROUNDS] = {0};

    if (!probe->outputs[0]->data || count < 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(probe->inference->scratch, type->elements, count));
    for (int64_t i = 0; i < count; i++) {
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
        const int64_t count =
            type && !type->elements && !probe->node->inputs[i]->constant && reads_elements(probe, i)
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
    probe->computes = carries_elements(probe);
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
    for (size_t turn = 0; turn < COUNT_OF(ranks) && probe->round_count == 0; turn++) {
        for (size_t i = 0; i < node->input_count; i++) {
            for (int axis = 0; unranked >> i & 1 && axis < ranks[turn]; axis++)
                input_type(probe, i)->dims[axis] = new_symbol(probe->inference);
            if (unranked >> i & 1)
                input_type(probe, i)->rank = ranks[turn];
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
    for (size_t i = 0; i < node->input_count; i++) {
        const struct value_type *type = input_type(probe, i);

        if (type && (type->dtype == FRL_UNDEFINED || !kind_is_dense(type->kind)))
            return FRL_OK;
        unranked |= (uint64_t)(type && type->rank == UNRANKED) << i;
    }
    FRL_TRY(unranked ? probe_unranked(probe, unranked) : probe_ranked(probe));
    FRL_CHECK(!probe->lacks_memory, FRL_OUT_OF_MEMORY, "memory ran out while shapes were inferred");
    for (size_t i = 0;
         (node->op->restride || node->op->flags & OP_RESHAPES) && i < node->output_count; i++)
        inference->types[node->outputs[i]->id].dtype = input_type(probe, 0)->dtype;
    return FRL_OK;
}
