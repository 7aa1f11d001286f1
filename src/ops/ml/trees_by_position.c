/* TreeEnsemble, whose branches and leaves are separate lists that link by position. */
#include <math.h>
#include <stdlib.h>

#include "ops/ml/forest.h"

static frl_status make_link(int64_t index, bool to_leaf, size_t count, int32_t *out)
{
    FRL_CHECK(index >= 0 && (size_t)index < count, FRL_BAD_MODEL,
              "a tree links to %s %" PRId64 ", and there are %zu", to_leaf ? "leaf" : "node", index,
              count);
    *out = (int32_t)(to_leaf ? ~index : index);
    return FRL_OK;
}

static frl_status read_links(const struct node *node, struct forest *forest, size_t leaf_count)
{
    static const char *const names[2][2] = {{"nodes_falsenodeids", "nodes_falseleafs"},
                                            {"nodes_truenodeids", "nodes_trueleafs"}};
    size_t count = forest->branch_count;

    for (int side = 0; side < 2; side++) {
        const int64_t *indices = NULL;
        const int64_t *to_leaf = NULL;

        FRL_TRY(forest_column(node, names[side][0], count, false, &indices));
        FRL_TRY(forest_column(node, names[side][1], count, false, &to_leaf));
        for (size_t i = 0; i < count; i++) {
            FRL_TRY(make_link(indices[i], to_leaf[i], to_leaf[i] ? leaf_count : count,
                              &forest->branches[i].next[side]));
        }
    }
    return FRL_OK;
}

static int compare_reals(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;

    return (a > b) - (a < b);
}

/* Takes the first set from `rest`, in which NaN ends each. */
static frl_status take_members(struct region *region, struct real_list *rest, struct branch *branch)
{
    struct real_list *members = NULL;
    double *items = NULL;
    size_t count = 0;

    FRL_CHECK(rest->count > 0, FRL_BAD_MODEL, "\"membership_values\" has too few sets");
    while (count < rest->count && !isnan(rest->items[count]))
        count++;
    FRL_TRY(REGION_NEW(region, members, 1));
    FRL_TRY(REGION_NEW(region, items, count));
    memcpy(items, rest->items, count * sizeof *items);
    qsort(items, count, sizeof *items, compare_reals);
    *members = (struct real_list){items, count};
    branch->members = members;
    count += count < rest->count;
    *rest = (struct real_list){rest->items + count, rest->count - count};
    return FRL_OK;
}

static frl_status read_tests(const struct node *node, struct region *region, struct forest *forest,
                             const struct real_list *splits)
{
    REGION_SCOPE(scratch);
    struct real_list modes;
    struct real_list sets;
    const int64_t *features = NULL;
    const int64_t *missing = NULL;

    FRL_TRY(ml_reals(node, "nodes_modes", &scratch, &modes));
    FRL_TRY(ml_check_count("nodes_modes", modes.count, splits->count));
    FRL_TRY(ml_reals(node, "membership_values", &scratch, &sets));
    FRL_TRY(forest_column(node, "nodes_featureids", splits->count, false, &features));
    FRL_TRY(forest_column(node, "nodes_missing_value_tracks_true", splits->count, true, &missing));
    for (size_t i = 0; i < splits->count; i++) {
        struct branch *branch = &forest->branches[i];
        double mode = modes.items[i];

        FRL_CHECK(mode >= 0 && mode <= BRANCH_MEMBER, FRL_UNSUPPORTED,
                  "the node mode %g is not supported", mode);
        FRL_TRY(forest_set_test(forest, branch, (enum branch_mode)mode, features[i],
                                missing && missing[i]));
        branch->threshold = splits->items[i];
        if (branch->has_members)
            FRL_TRY(take_members(region, &sets, branch));
    }
    FRL_CHECK(sets.count == 0, FRL_BAD_MODEL, "\"membership_values\" has too many sets");
    return FRL_OK;
}

static frl_status read_code(const struct node *node, const char *name, int last, int *out)
{
    int64_t code = *out;

    FRL_TRY(attribute_int(node, name, &code));
    FRL_CHECK(code >= 0 && code <= last, FRL_UNSUPPORTED,
              "the attribute \"%s\" is %" PRId64 ", which is not supported", name, code);
    *out = (int)code;
    return FRL_OK;
}

static frl_status ensemble_parse(const struct node *node, struct region *region, void *params)
{
    REGION_SCOPE(scratch);
    struct forest *forest = params;
    struct int_list roots = {0};
    struct real_list splits;
    struct real_list weights;
    const int64_t *targets = NULL;

    forest->aggregate = AGGREGATE_SUM;
    FRL_TRY(read_code(node, "aggregate_function", AGGREGATE_MAX, &forest->aggregate));
    FRL_TRY(read_code(node, "post_transform", TRANSFORM_PROBIT, &forest->scorer.transform));
    FRL_TRY(scorer_parse_width(node, "n_targets", &forest->scorer));
    FRL_TRY(attribute_require(node, "tree_roots"));
    FRL_TRY(attribute_ints(node, "tree_roots", &roots));
    FRL_TRY(ml_reals(node, "nodes_splits", &scratch, &splits));
    FRL_TRY(ml_reals(node, "leaf_weights", &scratch, &weights));
    FRL_TRY(forest_column(node, "leaf_targetids", weights.count, false, &targets));
    FRL_TRY(
        forest_reserve(region, forest, roots.count, splits.count, weights.count, weights.count));
    for (size_t i = 0; i < roots.count; i++)
        FRL_TRY(make_link(roots.items[i], false, splits.count, &forest->roots[i]));
    for (size_t i = 0; i < weights.count; i++) {
        forest->leaves[i] = (struct leaf){(int32_t)i, 1};
        FRL_TRY(forest_set_vote(forest, i, targets[i], weights.items[i]));
    }
    FRL_TRY(read_links(node, forest, weights.count));
    FRL_TRY(read_tests(node, region, forest, &splits));
    return forest_finish(forest);
}

static frl_status ensemble_shape(const struct op_call *call)
{
    FRL_TRY(forest_shape(call));
    call->outputs[0].dtype = call->inputs[0].dtype;
    return FRL_OK;
}

const struct op op_tree_ensemble = {
    ML_UNARY("TreeEnsemble", 5), .dtypes = DTYPES_FLOAT,  .params_size = sizeof(struct forest),
    .parse = ensemble_parse,     .shape = ensemble_shape, .run = scorer_run,
};
