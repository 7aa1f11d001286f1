/* A decision tree's nodes, the way through them, and how the leaves' votes add up. */
#ifndef FRL_OPS_ML_TREE_H
#define FRL_OPS_ML_TREE_H

#include "ops/ml/real_list.h"

/* Numbered as in TreeEnsemble's attribute. */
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

/* Of comparing a feature with a threshold. Bit 0 says "at most", and bit 1 "at least". */
enum outcome {
    UNORDERED,
    BELOW,
    ABOVE,
    EQUAL
};

ANY_DEVICE enum outcome compare_members(const struct real_list *members, double value)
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

/* The link that a feature's value takes. */
ANY_DEVICE int32_t branch_follow(const struct branch *branch, double value)
{
    int outcome = branch->has_members
                      ? (int)compare_members(branch->members, value)
                      : (value <= branch->threshold) | (value >= branch->threshold) << 1;

    return branch->next[branch->true_outcomes >> outcome & 1];
}

/* A score before any vote. For an extreme it is NaN, which fmin and fmax ignore. */
ANY_DEVICE double aggregate_start(int aggregate)
{
    return aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX ? NAN : 0;
}

ANY_DEVICE double aggregate_add(int aggregate, double score, double weight)
{
    if (aggregate == AGGREGATE_MIN)
        return fmin(score, weight);
    return aggregate == AGGREGATE_MAX ? fmax(score, weight) : score + weight;
}

ANY_DEVICE double aggregate_finish(int aggregate, double score, size_t tree_count)
{
    if (aggregate == AGGREGATE_MIN || aggregate == AGGREGATE_MAX)
        return isnan(score) ? 0 : score;
    return aggregate == AGGREGATE_AVERAGE && tree_count > 0 ? score / (double)tree_count : score;
}

#endif
