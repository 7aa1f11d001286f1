/* Decision trees, in the one form that the three tree operators are read into. */
#ifndef FRL_OPS_ML_FOREST_H
#define FRL_OPS_ML_FOREST_H

#include "ops/ml/scorer.h"
#include "ops/ml/tree.h"

/* Numbered as in TreeEnsemble's attribute. */
enum branch_mode {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER
};

/* The params of a tree operator. */
struct forest {
    struct scorer scorer;
    int aggregate;
    struct real_list base; /* added to the scores; empty, or one for each */
    size_t tree_count, branch_count, leaf_count, vote_count;
    int32_t *roots; /* links */
    struct branch *branches;
    struct leaf *leaves;
    struct vote *votes;
    int64_t feature_count; /* the least that an input may have */
};

/* Allocates the arrays, whose lengths must fit a link, and sets their counts. */
frl_status forest_reserve(struct region *region, struct forest *forest, size_t trees,
                          size_t branches, size_t leaves, size_t votes);

/* Sets all of a branch but its links and its threshold or members. */
frl_status forest_set_test(struct forest *forest, struct branch *branch, enum branch_mode mode,
                           int64_t feature, bool true_if_missing);

frl_status forest_set_vote(struct forest *forest, size_t index, int64_t target, double weight);

/* For a forest whose links are all in range. Refuses cycles, and makes it ready for scorer_run. */
frl_status forest_finish(struct forest *forest);

frl_status forest_shape(const struct op_call *call);

/* A list of `count` integers. If it is `optional` and not there, `*out` is NULL. */
frl_status forest_column(const struct node *node, const char *name, size_t count, bool optional,
                         const int64_t **out);

#endif
