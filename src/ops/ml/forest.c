/* Checking and evaluating decision trees. */
#include "ops/ml/forest.h"

#include <math.h>

enum {
    TYPICAL_DEPTH = 8
};

frl_status forest_column(const struct node *node, const char *name, size_t count, bool optional,
                         const int64_t **out)
{
    struct int_list list = {0};

    FRL_TRY(attribute_ints(node, name, &list));
    *out = list.count ? list.items : NULL;
    return optional && list.count == 0 ? FRL_OK : ml_check_count(name, list.count, count);
}

frl_status forest_reserve(struct region *region, struct forest *forest, size_t trees,
                          size_t branches, size_t leaves, size_t votes)
{
    FRL_CHECK(branches <= INT32_MAX && leaves <= INT32_MAX && votes <= INT32_MAX, FRL_UNSUPPORTED,
              "more than %d nodes or weights are not supported", INT32_MAX);
    forest->tree_count = trees;
    forest->branch_count = branches;
    forest->leaf_count = leaves;
    FRL_TRY(REGION_NEW(region, forest->roots, trees));
    FRL_TRY(REGION_NEW(region, forest->branches, branches));
    FRL_TRY(REGION_NEW(region, forest->leaves, leaves));
    return REGION_NEW(region, forest->votes, votes);
}

frl_status forest_set_test(struct forest *forest, struct branch *branch, enum branch_mode mode,
                           int64_t feature, bool true_if_missing)
{
    static const uint8_t true_outcomes[] = {
        [BRANCH_LEQ] = 1 << BELOW | 1 << EQUAL,
        [BRANCH_LT] = 1 << BELOW,
        [BRANCH_GTE] = 1 << ABOVE | 1 << EQUAL,
        [BRANCH_GT] = 1 << ABOVE,
        [BRANCH_EQ] = 1 << EQUAL,
        [BRANCH_NEQ] = 1 << BELOW | 1 << ABOVE | 1 << UNORDERED,
        [BRANCH_MEMBER] = 1 << EQUAL,
    };

    FRL_CHECK(feature >= 0 && feature <= INT32_MAX, FRL_BAD_MODEL,
              "feature %" PRId64 " is out of range", feature);
    branch->feature = (int32_t)feature;
    branch->true_outcomes = (uint8_t)(true_outcomes[mode] | true_if_missing << UNORDERED);
    branch->has_members = mode == BRANCH_MEMBER;
    forest->feature_count = max64(forest->feature_count, feature + 1);
    return FRL_OK;
}

frl_status forest_set_vote(struct forest *forest, size_t index, int64_t target, double weight)
{
    FRL_CHECK(target >= 0 && target < forest->scorer.width, FRL_BAD_MODEL,
              "a leaf names target or class %" PRId64 ", and there are %" PRId64, target,
              forest->scorer.width);
    forest->votes[index] = (struct vote){weight, target};
    return FRL_OK;
}

static enum outcome compare_members(const struct real_list *members, double value)
{
    size_t low = 0;
    size_t high = members->count;

    if (isnan(value))
        return UNORDERED;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (members->items[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low < members->count && members->items[low] == value ? EQUAL : BELOW;
}

static const struct leaf *find_leaf(const struct forest *forest, int32_t link,
                                    const double *features)
{
    while (link >= 0) {
        const struct branch *branch = &forest->branches[link];
        double value = features[branch->feature];
        int outcome = branch->has_members
                          ? (int)compare_members(branch->members, value)
                          : (value <= branch->threshold) | (value >= branch->threshold) << 1;

        link = branch->next[branch->true_outcomes >> outcome & 1];
    }
    return &forest->leaves[~link];
}

void forest_clear_scores(const struct forest *forest, double *scores, int64_t rows)
{
    const double none = forest_takes_extreme(forest) ? NAN : 0;

    for (int64_t i = 0; i < rows * forest->scorer.width; i++)
        scores[i] = none;
}

void forest_finish_scores(const struct forest *forest, double *scores, int64_t rows)
{
    const bool extreme = forest_takes_extreme(forest);
    const bool average = forest->aggregate == AGGREGATE_AVERAGE && forest->tree_count > 0;

    for (int64_t row = 0; row < rows; row++, scores += forest->scorer.width) {
        for (int64_t i = 0; i < forest->scorer.width; i++) {
            if (extreme && isnan(scores[i]))
                scores[i] = 0;
            if (average)
                scores[i] /= (double)forest->tree_count;
            if (forest->base.count)
                scores[i] += forest->base.items[i];
        }
    }
}

/* Tree by tree, so that each is fetched once for the whole block. */
static void forest_score(const void *params, const struct score_block *block)
{
    const struct forest *forest = params;

    forest_clear_scores(forest, block->scores, block->rows);
    for (size_t tree = 0; tree < forest->tree_count; tree++) {
        for (int64_t row = 0; row < block->rows; row++) {
            const double *features = block->features + row * block->feature_count;

            forest_cast_votes(forest, find_leaf(forest, forest->roots[tree], features), 1,
                              block->scores + row * forest->scorer.width, 0);
        }
    }
    forest_finish_scores(forest, block->scores, block->rows);
}

/* Takes away branches that nothing links to until none is left; those on a cycle never go. */
static frl_status check_no_cycle(const struct forest *forest)
{
    FRL_BUFFER(uint32_t) *parents = NULL;
    FRL_BUFFER(int32_t) *freed = NULL;
    size_t freed_count = 0;

    FRL_TRY(MEMORY_NEW(parents, forest->branch_count));
    FRL_TRY(MEMORY_NEW(freed, forest->branch_count));
    for (size_t i = 0; i < 2 * forest->branch_count; i++) {
        int32_t link = forest->branches[i / 2].next[i % 2];

        if (link >= 0)
            parents[link]++;
    }
    for (size_t i = 0; i < forest->branch_count; i++) {
        if (parents[i] == 0)
            freed[freed_count++] = (int32_t)i;
    }
    for (size_t i = 0; i < 2 * freed_count; i++) {
        int32_t link = forest->branches[freed[i / 2]].next[i % 2];

        if (link >= 0 && --parents[link] == 0)
            freed[freed_count++] = link;
    }
    FRL_CHECK(freed_count == forest->branch_count, FRL_BAD_MODEL, "a tree has a cycle");
    return FRL_OK;
}

frl_status forest_finish(struct forest *forest)
{
    /* Evaluation would take every value for a missing one. */
    for (size_t i = 0; i < forest->branch_count; i++) {
        FRL_CHECK(forest->branches[i].has_members || !isnan(forest->branches[i].threshold),
                  FRL_UNSUPPORTED, "a threshold of NaN is not supported");
    }
    forest->scorer.score = forest_score;
    forest->scorer.row_steps = (int64_t)forest->tree_count * TYPICAL_DEPTH;
    return check_no_cycle(forest);
}

frl_status forest_shape(const struct op_call *call)
{
    const struct forest *forest = call->params;

    OP_CHECK(ml_features(call->inputs) >= forest->feature_count,
             "the trees read feature %" PRId64 ", which the input, %s, does not have",
             forest->feature_count - 1, shape_format(&call->inputs[0].shape).text);
    return scorer_shape(call);
}
