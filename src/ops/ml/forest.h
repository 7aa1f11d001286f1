/* Decision trees, in the one form that the three tree operators are read into. */
#ifndef FRL_OPS_ML_FOREST_H
#define FRL_OPS_ML_FOREST_H

#include "ops/ml/scorer.h"

/* These two are numbered as in TreeEnsemble's attributes. */
enum branch_mode {
    BRANCH_LEQ,
    BRANCH_LT,
    BRANCH_GTE,
    BRANCH_GT,
    BRANCH_EQ,
    BRANCH_NEQ,
    BRANCH_MEMBER
};

enum aggregate {
    AGGREGATE_AVERAGE,
    AGGREGATE_SUM,
    AGGREGATE_MIN,
    AGGREGATE_MAX
};

/* A link is a branch's index, or the complement (~) of a leaf's. */
struct branch {
    union {
        double threshold;
        const struct real_list *members; /* in order, without NaN */
    };
    int32_t next[2]; /* links: if false, if true */
    int32_t feature;
    uint8_t true_outcomes; /* a bit for each result of the comparison that counts as true */
    bool has_members;
};

struct vote {
    double weight;
    int64_t target;
};

struct leaf {
    int32_t first_vote, vote_count;
};

/* The params of a tree operator. */
struct forest {
    struct scorer scorer;
    int aggregate;
    struct real_list base; /* added to the scores; empty, or one for each */
    size_t tree_count, branch_count;
    int32_t *roots; /* links */
    struct branch *branches;
    struct leaf *leaves;
    struct vote *votes;
    int64_t feature_count; /* the least that an input may have */
};

/* Allocates the arrays, whose lengths must fit a link, and sets the two counts. */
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
