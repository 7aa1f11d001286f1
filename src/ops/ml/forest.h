/* Decision trees, in the one form that the three tree operators are read into. */
#ifndef FRL_OPS_ML_FOREST_H
#define FRL_OPS_ML_FOREST_H

#include <math.h>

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

/* Of comparing a feature with a threshold. Bit 0 says "at most", and bit 1 "at least". */
enum outcome {
    UNORDERED,
    BELOW,
    ABOVE,
    EQUAL
};

/* A link is a branch's index, or the complement (~) of a leaf's. */
struct branch {
    union {
        double threshold;
        const struct real_list *members; /* in order, without NaN */
    };
    int32_t next[2]; /* links: if false, if true */
    int32_t feature;
    uint8_t true_outcomes; /* a bit for each outcome that counts as true */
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
    size_t tree_count, branch_count, leaf_count;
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

/* Scores, of `rows` by the scorer's width, are cleared, voted on and finished. Until then NaN
 * stands for no vote in an extreme: fmin and fmax ignore it. */
void forest_clear_scores(const struct forest *forest, double *scores, int64_t rows);
void forest_finish_scores(const struct forest *forest, double *scores, int64_t rows);

static inline bool forest_takes_extreme(const struct forest *forest)
{
    return forest->aggregate == AGGREGATE_MIN || forest->aggregate == AGGREGATE_MAX;
}

static inline double forest_aggregate(const struct forest *forest, double score, double weight)
{
    if (!forest_takes_extreme(forest))
        return score + weight;
    return forest->aggregate == AGGREGATE_MIN ? fmin(score, weight) : fmax(score, weight);
}

/* Leaf i votes on the scores from `i * stride` on. */
static inline void forest_cast_votes(const struct forest *forest, const struct leaf *leaves,
                                     int count, double *scores, int64_t stride)
{
    const bool sums = !forest_takes_extreme(forest);

    for (int i = 0; i < count; i++, scores += stride) {
        const struct vote *vote = forest->votes + leaves[i].first_vote;
        const struct vote *end = vote + leaves[i].vote_count;

        /* A loop of its own, with no call in it. */
        for (; sums && vote < end; vote++)
            scores[vote->target] += vote->weight;
        for (; vote < end; vote++)
            scores[vote->target] = forest_aggregate(forest, scores[vote->target], vote->weight);
    }
}

/* A list of `count` integers. If it is `optional` and not there, `*out` is NULL. */
frl_status forest_column(const struct node *node, const char *name, size_t count, bool optional,
                         const int64_t **out);

#endif
