/* Einsum, spelled as views, sums and matrix products, from left to right.
 *
 * Ranks are not known yet. So an ellipsis is moved to the front, where it broadcasts as a product's
 * batch does, and axes are counted from the end. */
#include <string.h>

#include "base/text.h"
#include "ops/expansion.h"
#include "ops/reduce/einsum_views.h"
#include "ops/reduce/equation.h"

enum {
    NAME_CAPACITY = 24,
    AXES_CAPACITY = 4 * MAX_RANK
};

struct factor {
    const char *slot;         /* the name of its rearranged forms */
    char name[NAME_CAPACITY]; /* of its present form */
    struct term term;
    const struct constant *constant;
    bool is_checked; /* against its term */
};

static uint64_t labels_of(const struct term *term)
{
    uint64_t labels = 0;

    for (int i = 0; i < term->letters.count; i++)
        labels |= LABEL_BIT(term->letters.items[i]);
    return labels;
}

static int count_of(uint64_t labels)
{
    return __builtin_popcountll(labels);
}

/* Appends those of `labels` that `order` has, once each. They must fit. */
static void append(struct term *term, const struct term *order, uint64_t labels)
{
    for (int i = 0; i < order->letters.count; i++) {
        if (labels & ~labels_of(term) & LABEL_BIT(order->letters.items[i]))
            term->letters.items[term->letters.count++] = order->letters.items[i];
    }
}

static struct term no_letters(const struct term *a, const struct term *b)
{
    return (struct term){.ellipsis = a->ellipsis < 0 && b->ellipsis < 0 ? -1 : 0};
}

static bool terms_equal(const struct term *a, const struct term *b)
{
    return strcmp(term_format(a).text, term_format(b).text) == 0;
}

static struct factor input_factor(const struct node *node, size_t index, const char *slot)
{
    struct factor factor = {.slot = slot,
                            .term = ((const struct equation *)node->params)->inputs[index],
                            .constant = node->inputs[index]->constant};

    text_append(factor.name, sizeof factor.name, "$%zu", index);
    return factor;
}

/* After a line that has defined the factor's slot. */
static void move_to_slot(struct factor *factor, struct term term)
{
    *factor->name = 0;
    text_append(factor->name, sizeof factor->name, "%s", factor->slot);
    factor->term = term;
    factor->is_checked = true;
}

static void view_as(struct expansion *e, struct factor *factor, struct term term)
{
    expansion_add_private(e, &op_einsum_view, "%s = EinsumView %s equation='%s->%s'", factor->slot,
                          factor->name, term_format(&factor->term).text, term_format(&term).text);
    move_to_slot(factor, term);
}

static void arrange(struct expansion *e, struct factor *factor, struct term term)
{
    if (!terms_equal(&factor->term, &term))
        view_as(e, factor, term);
}

/* Where the `labels` of a term are, counted from the end. */
static void format_axes(const struct term *term, uint64_t labels, char *text)
{
    *text = 0;
    for (int i = 0; i < term->letters.count; i++) {
        if (labels & LABEL_BIT(term->letters.items[i]))
            text_append(text, AXES_CAPACITY, "%s%d", *text ? "," : "", i - term->letters.count);
    }
}

static struct term only(const struct term *term, uint64_t labels)
{
    struct term result = no_letters(term, term);

    append(&result, term, labels);
    return result;
}

static void sum_all_but(struct expansion *e, struct factor *factor, uint64_t kept)
{
    const struct term all = only(&factor->term, UINT64_MAX);
    char axes[AXES_CAPACITY];

    if (!(labels_of(&all) & ~kept))
        return;
    if (!factor->is_checked)
        view_as(e, factor, all);
    format_axes(&all, ~kept, axes);
    expansion_add(e, "%s = ReduceSum %s [%s] keepdims=0", factor->slot, factor->name, axes);
    move_to_slot(factor, only(&all, kept));
    factor->constant = NULL;
}

/* Defines `result` as the factor, checked against the other and broadcast to it. */
static void align(struct expansion *e, const char *result, const struct factor *factor,
                  const struct factor *other)
{
    expansion_add_private(e, &op_einsum_view, "%s = EinsumView %s %s equation='%s,%s->%s'", result,
                          factor->name, other->name, term_format(&factor->term).text,
                          term_format(&other->term).text, term_format(&factor->term).text);
}

/* Gives the factor the axes of `all`, with size 1 for those that it lacks. */
static void spread(struct expansion *e, struct factor *factor, const struct term *all)
{
    const uint64_t own = labels_of(&factor->term);
    struct term term = no_letters(&factor->term, &factor->term);
    char axes[AXES_CAPACITY];

    append(&term, all, own);
    view_as(e, factor, term);
    format_axes(all, ~own, axes);
    if (*axes)
        expansion_add(e, "%s = Unsqueeze %s [%s]", factor->slot, factor->name, axes);
}

static struct term multiply_elements(struct expansion *e, struct factor *left, struct factor *right)
{
    struct term all = no_letters(&left->term, &right->term);
    const bool right_is_larger = right->term.letters.count > left->term.letters.count;

    append(&all, right_is_larger ? &right->term : &left->term, UINT64_MAX);
    append(&all, right_is_larger ? &left->term : &right->term, UINT64_MAX);
    spread(e, left, &all);
    spread(e, right, &all);
    expansion_add(e, "product = Mul %s %s", left->name, right->name);
    return all;
}

/* A constant that is not broadcast along the depth needs nothing of the other factor's shape, and
 * so stays a constant, to be packed. */
static bool is_weights(const struct factor *factor, uint64_t depth)
{
    const struct shape *shape = factor->constant ? &factor->constant->view.shape : NULL;

    if (!shape || factor->is_checked || shape->rank != factor->term.letters.count)
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] == 1 && depth & LABEL_BIT(factor->term.letters.items[axis]))
            return false;
    }
    return true;
}

static void merge(struct expansion *e, const char *name, int count, int after)
{
    if (count != 1)
        expansion_add_private(e, &op_einsum_regroup, "%s = EinsumRegroup %s count=%d after=%d",
                              name, name, count, after);
}

static void unmerge(struct expansion *e, const char *like, int count, int after, int like_after)
{
    if (count != 1)
        expansion_add_private(e, &op_einsum_regroup,
                              "product = EinsumRegroup product %s count=%d after=%d like_after=%d",
                              like, count, after, like_after);
}

/* [batch, rows, depth] times [batch, depth, columns], each of which is a set of labels. */
static struct term multiply_matrices(struct expansion *e, struct factor *left, struct factor *right,
                                     uint64_t depth)
{
    const uint64_t shared = labels_of(&left->term) & labels_of(&right->term);
    const uint64_t batch = shared & ~depth, rows = labels_of(&left->term) & ~shared,
                   columns = labels_of(&right->term) & ~shared;
    const bool has_weights = is_weights(right, depth);
    /* Before a single matrix, the rows may stay as many axes. */
    const int row_axes = batch || right->term.ellipsis >= 0 ? count_of(rows) : 1;
    struct term a = only(&left->term, batch), b = no_letters(&right->term, &right->term),
                result = no_letters(&left->term, &right->term);

    append(&a, &left->term, rows);
    append(&a, &left->term, depth);
    append(&b, &a, shared);
    append(&b, &right->term, columns);
    append(&result, &a, batch | rows);
    append(&result, &b, columns);
    arrange(e, left, a);
    arrange(e, right, b);
    align(e, "a", left, right);
    if (has_weights)
        expansion_add(e, "b = Identity %s", right->name);
    else
        align(e, "b", right, left);
    merge(e, "a", count_of(depth), 0);
    merge(e, "a", row_axes, 1);
    merge(e, "b", count_of(columns), 0);
    merge(e, "b", count_of(depth), 1);
    expansion_add(e, "product = MatMul a b");
    unmerge(e, left->name, row_axes, 1, count_of(depth));
    unmerge(e, right->name, count_of(columns), 0, 0);
    return result;
}

/* Weights go on the right. Else the output's last axis does, so that it is contiguous. */
static bool should_swap(const struct factor *left, const struct factor *right,
                        const struct labels *output)
{
    if (!left->constant != !right->constant)
        return left->constant;
    return output->count > 0 && labels_of(&left->term) & ~labels_of(&right->term) &
                                    LABEL_BIT(output->items[output->count - 1]);
}

/* Replaces `left` with the product, summed over the labels that are not `kept`. */
static frl_status multiply(struct expansion *e, const struct equation *equation,
                           struct factor *left, struct factor *right, uint64_t kept)
{
    sum_all_but(e, left, kept | labels_of(&right->term));
    sum_all_but(e, right, kept | labels_of(&left->term));
    const uint64_t a = labels_of(&left->term), b = labels_of(&right->term), depth = a & b & ~kept;
    const bool swaps = should_swap(left, right, &equation->output.letters);

    FRL_CHECK(count_of((a | b) & kept) <= MAX_RANK, FRL_UNSUPPORTED,
              "a partial product has more than %d axes", MAX_RANK);
    /* Dot products alone would leave a matrix product nothing to reuse. */
    const struct term term =
        depth && a != b ? multiply_matrices(e, swaps ? right : left, swaps ? left : right, depth)
                        : multiply_elements(e, left, right);

    expansion_add(e, "%s = Identity product", left->slot);
    move_to_slot(left, term);
    left->constant = NULL;
    return FRL_OK;
}

static void finish(struct expansion *e, struct factor *result, const struct term *output)
{
    sum_all_but(e, result, labels_of(output));
    if (result->term.ellipsis >= 0 && output->ellipsis < 0) {
        const struct term term = only(&result->term, UINT64_MAX);

        view_as(e, result, term);
        merge(e, result->slot, -1, term.letters.count);
        expansion_add(e, "%s = ReduceSum %s [0] keepdims=0", result->slot, result->slot);
        result->term.ellipsis = -1;
    }
    struct term wanted = *output;

    wanted.ellipsis = result->term.ellipsis < 0 ? -1 : output->ellipsis;
    if (!result->is_checked || !terms_equal(&result->term, &wanted))
        view_as(e, result, wanted);
    expansion_add(e, "@0 = Identity %s", result->name);
}

static frl_status einsum_expand(const struct node *node, struct expansion *e)
{
    const struct equation *equation = node->params;
    size_t last_use[LABEL_COUNT] = {0};

    for (size_t i = 0; i < node->input_count; i++) {
        FRL_CHECK(node->inputs[i], FRL_BAD_MODEL, "input %zu is left out", i);
        for (uint64_t rest = labels_of(&equation->inputs[i]); rest; rest &= rest - 1)
            last_use[__builtin_ctzll(rest)] = i;
    }
    struct factor result = input_factor(node, 0, "left");

    for (size_t i = 1; i < node->input_count; i++) {
        struct factor next = input_factor(node, i, "right");
        uint64_t kept = labels_of(&equation->output);

        for (int label = 0; label < LABEL_COUNT; label++)
            kept |= last_use[label] > i ? LABEL_BIT(label) : 0;
        FRL_TRY(multiply(e, equation, &result, &next, kept));
    }
    finish(e, &result, &equation->output);
    return FRL_OK;
}

const struct op op_einsum = {
    .name = "Einsum",
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .params_size = sizeof(struct equation),
    .parse = equation_parse,
    .expand = einsum_expand,
};
