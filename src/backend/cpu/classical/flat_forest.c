/* Flattening decision trees. Each comparison owns a pair of nodes, which are copies of the two that
 * it leads to. So a subtree with several parents is still there only once. */
#include "backend/cpu/classical/flat_forest.h"

#include "base/containers/map.h"

/* A branch as rising bounds on a key. Region i holds the keys above bound i - 1, up to bound i. */
struct test {
    uint32_t key_offset;
    uint32_t first_node; /* of the pairs of its bounds */
    int64_t bounds;
};

struct flattener {
    const struct forest *forest;
    struct flat_forest *flat;
    struct test *tests; /* by branch */
};

static bool holds(const struct branch *branch, enum outcome outcome)
{
    return branch->true_outcomes >> outcome & 1;
}

/* Else it is one of equality or membership, with a bound for NaN and two for each member. */
static bool is_threshold(const struct branch *branch)
{
    return holds(branch, BELOW) != holds(branch, ABOVE);
}

static uint64_t bound_of(const struct branch *branch, int64_t index)
{
    if (is_threshold(branch))
        return key_of(branch->threshold) - (holds(branch, EQUAL) != holds(branch, BELOW));
    if (index == 0)
        return 0;
    return key_of(branch->has_members ? branch->members->items[(index - 1) / 2]
                                      : branch->threshold) -
           (uint64_t)(index % 2);
}

static int32_t link_of(const struct branch *branch, int64_t region)
{
    if (is_threshold(branch))
        return branch->next[holds(branch, region ? ABOVE : BELOW)];
    return branch->next[holds(branch, region == 0 ? UNORDERED : region % 2 ? BELOW : EQUAL)];
}

/* The comparison that starts a search of the regions `first` to `last`. */
static struct flat_node comparison(const struct flattener *flattener, int32_t link, int64_t first,
                                   int64_t last)
{
    const struct test *test = &flattener->tests[link];
    const int64_t middle = (first + last) / 2;

    return (struct flat_node){{bound_of(&flattener->forest->branches[link], middle)},
                              test->key_offset,
                              test->first_node + 2 * (uint32_t)middle};
}

static void place_link(const struct flattener *flattener, uint32_t place, int32_t link)
{
    struct flat_node *node = &flattener->flat->nodes[place];

    if (link >= 0) {
        *node = comparison(flattener, link, 0, flattener->tests[link].bounds);
        return;
    }
    *node = (struct flat_node){.leaf = flattener->forest->leaves[~link], .next = place};
    if (flattener->flat->has_votes_inline) {
        const struct vote *vote = &flattener->forest->votes[node->leaf.first_vote];

        node->vote.weight = (float)vote->weight;
        node->vote.target = (int32_t)vote->target;
    }
}

static bool has_single_votes(const struct forest *forest)
{
    for (size_t i = 0; i < forest->leaf_count; i++) {
        const struct leaf *leaf = &forest->leaves[i];

        if (leaf->vote_count != 1 ||
            forest->votes[leaf->first_vote].weight != (float)forest->votes[leaf->first_vote].weight)
            return false;
    }
    return !forest_takes_extreme(forest);
}

static void place_search(const struct flattener *flattener, int32_t link, int64_t first,
                         int64_t last)
{
    const int64_t middle = (first + last) / 2;
    const int64_t halves[2][2] = {{first, middle}, {middle + 1, last}};

    for (uint32_t side = 0; side < 2; side++) {
        const uint32_t place = comparison(flattener, link, first, last).next + side;
        const int64_t *half = halves[side];

        if (half[0] == half[1]) {
            place_link(flattener, place, link_of(&flattener->forest->branches[link], half[0]));
        } else {
            flattener->flat->nodes[place] = comparison(flattener, link, half[0], half[1]);
            place_search(flattener, link, half[0], half[1]);
        }
    }
}

/* `slots` has room for one more than there are branches. */
static frl_status assign_slots(const struct flattener *flattener, struct region *scratch,
                               struct key_slot *slots)
{
    int64_t *count = &flattener->flat->slot_count;
    struct map known = {0};

    *count = 1;
    for (size_t i = 0; i < flattener->forest->branch_count; i++) {
        const struct branch *branch = &flattener->forest->branches[i];
        const bool is_greatest =
            is_threshold(branch) && holds(branch, UNORDERED) == holds(branch, ABOVE);
        const struct key_slot wanted = {branch->feature, is_greatest ? UINT64_MAX : 0};
        struct key_slot *slot = map_get(&known, &wanted, sizeof wanted);

        if (!slot) {
            slot = &slots[(*count)++];
            *slot = wanted;
            FRL_TRY(map_put(scratch, &known, slot, sizeof *slot, slot));
        }
        flattener->tests[i].key_offset = (uint32_t)(WALKS * (slot - slots));
    }
    return FRL_OK;
}

frl_status flatten_forest(const struct forest *forest, struct region *region,
                          struct flat_forest *out)
{
    REGION_SCOPE(scratch);
    struct flattener flattener = {forest, out};
    struct key_slot *slots = NULL;
    int64_t nodes = round_up((int64_t)forest->tree_count, 2);

    FRL_TRY(REGION_NEW(&scratch, flattener.tests, forest->branch_count));
    for (size_t i = 0; i < forest->branch_count; i++) {
        const struct branch *branch = &forest->branches[i];
        const int64_t members = branch->has_members ? (int64_t)branch->members->count : 1;

        flattener.tests[i] = (struct test){.first_node = (uint32_t)nodes,
                                           .bounds = is_threshold(branch) ? 1 : 1 + 2 * members};
        nodes += 2 * flattener.tests[i].bounds;
    }
    if (nodes > UINT32_MAX / WALKS)
        return FRL_OK;
    FRL_TRY(REGION_NEW(&scratch, slots, forest->branch_count + 1));
    FRL_TRY(assign_slots(&flattener, &scratch, slots));
    FRL_TRY(REGION_NEW(region, out->slots, out->slot_count));
    memcpy(out->slots, slots, (size_t)out->slot_count * sizeof *slots);
    FRL_TRY(REGION_NEW(region, out->nodes, nodes));
    out->has_votes_inline = has_single_votes(forest);
    for (size_t i = 0; i < forest->tree_count; i++)
        place_link(&flattener, (uint32_t)i, forest->roots[i]);
    for (size_t i = 0; i < forest->branch_count; i++)
        place_search(&flattener, (int32_t)i, 0, flattener.tests[i].bounds);
    return FRL_OK;
}
