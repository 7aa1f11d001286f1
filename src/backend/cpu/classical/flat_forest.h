/* Decision trees in which every step is the same: one comparison of integers, and no branch.
 *
 * A feature becomes a key, which sorts as its value does. A missing value gets the least key or the
 * greatest, so a feature whose tests disagree on that has two slots. A test of membership is a
 * binary search of such comparisons. A leaf leads to itself, so walks can go in step.
 */
#ifndef FRL_BACKEND_CPU_CLASSICAL_FLAT_FOREST_H
#define FRL_BACKEND_CPU_CLASSICAL_FLAT_FOREST_H

#include <math.h>
#include <string.h>

#include "ops/ml/forest.h"

enum {
    /* So many walks go together, and the keys of so many rows lie side by side. */
    WALKS = 8
};

/* It leads to the node `next + (keys[key_offset] > threshold)`. */
struct flat_node {
    union {
        uint64_t threshold;
        struct leaf leaf;
        struct {
            float weight;
            int32_t target;
        } vote;
    };
    uint32_t key_offset; /* WALKS times its slot. A leaf has slot 0, whose key is 0 */
    uint32_t next;
};

struct key_slot {
    int64_t feature;
    uint64_t missing; /* the key of NaN */
};

struct flat_forest {
    struct flat_node *nodes; /* the roots come first */
    struct key_slot *slots;
    int64_t slot_count;
    /* Each leaf adds one weight, which is a float32: so it holds that `vote`, and not a `leaf`. */
    bool has_votes_inline;
};

/* For a number. The two zeros have one key. */
static inline uint64_t key_of(double value)
{
    const uint64_t sign = UINT64_C(1) << 63;
    uint64_t bits = 0;

    value += 0.0;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | sign);
}

/* Leaves `out->nodes` NULL if the forest is too large for it. */
frl_status flatten_forest(const struct forest *forest, struct region *region,
                          struct flat_forest *out);

#endif
