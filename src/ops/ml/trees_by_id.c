/* TreeEnsembleClassifier and TreeEnsembleRegressor, which have one list of branches and leaves, and
 * name each by the ids of its tree and of itself. */
#include "base/containers/map.h"
#include "ops/ml/forest.h"

/* The attributes that hold the leaves' weights. */
struct vote_names {
    const char *trees, *nodes, *targets, *weights;
};

struct named_node {
    int64_t key[2]; /* tree, node */
    enum branch_mode mode;
    int32_t link;
    bool has_parent;
};

struct tree_reader {
    const struct node *node;
    struct forest *forest;
    struct region *scratch;
    struct named_node *nodes;
    size_t count, branch_count, leaf_count;
    struct map by_key;
};

static frl_status classify(struct tree_reader *reader, const char *mode, struct named_node *named)
{
    static const char *const modes[] = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                        "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};

    if (strcmp(mode, "LEAF") == 0) {
        named->link = ~(int32_t)reader->leaf_count++;
        return FRL_OK;
    }
    for (size_t i = 0; i < COUNT_OF(modes); i++) {
        if (strcmp(mode, modes[i]) == 0) {
            named->mode = (enum branch_mode)i;
            named->link = (int32_t)reader->branch_count++;
            return FRL_OK;
        }
    }
    return FRL_FAIL(FRL_UNSUPPORTED, "the node mode \"%s\" is not supported", mode);
}

static frl_status name_nodes(struct tree_reader *reader)
{
    struct string_list modes = {0};
    const int64_t *trees = NULL;
    const int64_t *ids = NULL;

    FRL_TRY(attribute_strings(reader->node, "nodes_modes", &modes));
    FRL_TRY(forest_column(reader->node, "nodes_treeids", modes.count, false, &trees));
    FRL_TRY(forest_column(reader->node, "nodes_nodeids", modes.count, false, &ids));
    FRL_TRY(REGION_NEW(reader->scratch, reader->nodes, modes.count));
    reader->count = modes.count;
    for (size_t i = 0; i < modes.count; i++) {
        struct named_node *named = &reader->nodes[i];

        *named = (struct named_node){.key = {trees[i], ids[i]}};
        FRL_TRY(classify(reader, modes.items[i].data, named));
        FRL_TRY(map_put(reader->scratch, &reader->by_key, named->key, sizeof named->key, named));
        FRL_CHECK(reader->by_key.count == i + 1, FRL_BAD_MODEL,
                  "tree %" PRId64 " has node %" PRId64 " twice", trees[i], ids[i]);
    }
    return FRL_OK;
}

static frl_status find_node(const struct tree_reader *reader, int64_t tree, int64_t id,
                            struct named_node **out)
{
    const int64_t key[] = {tree, id};

    *out = map_get(&reader->by_key, key, sizeof key);
    FRL_CHECK(*out, FRL_BAD_MODEL, "tree %" PRId64 " has no node %" PRId64, tree, id);
    return FRL_OK;
}

static frl_status read_branches(const struct tree_reader *reader)
{
    const struct node *node = reader->node;
    struct real_list thresholds;
    const int64_t *features = NULL;
    const int64_t *missing = NULL;
    const int64_t *children[2] = {0};

    FRL_TRY(ml_reals(node, "nodes_values", reader->scratch, &thresholds));
    FRL_TRY(ml_check_count("nodes_values", thresholds.count, reader->count));
    FRL_TRY(forest_column(node, "nodes_featureids", reader->count, false, &features));
    FRL_TRY(forest_column(node, "nodes_missing_value_tracks_true", reader->count, true, &missing));
    FRL_TRY(forest_column(node, "nodes_falsenodeids", reader->count, false, &children[0]));
    FRL_TRY(forest_column(node, "nodes_truenodeids", reader->count, false, &children[1]));
    for (size_t i = 0; i < reader->count; i++) {
        const struct named_node *named = &reader->nodes[i];

        if (named->link < 0)
            continue;
        struct branch *branch = &reader->forest->branches[named->link];

        FRL_TRY(forest_set_test(reader->forest, branch, named->mode, features[i],
                                missing && missing[i]));
        branch->threshold = thresholds.items[i];
        for (int side = 0; side < 2; side++) {
            struct named_node *child = NULL;

            FRL_TRY(find_node(reader, named->key[0], children[side][i], &child));
            branch->next[side] = child->link;
            child->has_parent = true;
        }
    }
    return FRL_OK;
}

/* A tree's root is the first of its nodes that has no parent. Any other such node is never reached.
 */
static frl_status find_roots(const struct tree_reader *reader)
{
    struct map rooted = {0};

    for (size_t i = 0; i < reader->count; i++) {
        struct named_node *named = &reader->nodes[i];

        if (named->has_parent || map_get(&rooted, named->key, sizeof named->key[0]))
            continue;
        reader->forest->roots[rooted.count] = named->link;
        FRL_TRY(map_put(reader->scratch, &rooted, named->key, sizeof named->key[0], named));
    }
    reader->forest->tree_count = rooted.count;
    return FRL_OK;
}

/* Groups the weights by leaf. Those of branches, which some exporters write, count for nothing. */
static frl_status read_votes(const struct tree_reader *reader, const struct vote_names *names,
                             const struct real_list *weights)
{
    struct leaf *leaves = reader->forest->leaves;
    const int64_t *trees = NULL;
    const int64_t *ids = NULL;
    const int64_t *targets = NULL;
    int32_t *links = NULL;
    int32_t end = 0;

    FRL_TRY(forest_column(reader->node, names->trees, weights->count, false, &trees));
    FRL_TRY(forest_column(reader->node, names->nodes, weights->count, false, &ids));
    FRL_TRY(forest_column(reader->node, names->targets, weights->count, false, &targets));
    FRL_TRY(REGION_NEW(reader->scratch, links, weights->count));
    for (size_t i = 0; i < weights->count; i++) {
        struct named_node *named = NULL;

        FRL_TRY(find_node(reader, trees[i], ids[i], &named));
        links[i] = named->link;
        if (links[i] < 0)
            leaves[~links[i]].vote_count++;
    }
    for (size_t i = 0; i < reader->leaf_count; i++) {
        end += leaves[i].vote_count;
        leaves[i].first_vote = end;
    }
    for (size_t i = weights->count; i-- > 0;) {
        if (links[i] < 0) {
            FRL_TRY(forest_set_vote(reader->forest, (size_t)--leaves[~links[i]].first_vote,
                                    targets[i], weights->items[i]));
        }
    }
    return FRL_OK;
}

/* Needs the scorer's width. `*vote_count` includes unused votes, which are all zeros. */
static frl_status read_trees(const struct node *node, struct region *region,
                             const struct vote_names *names, struct forest *forest,
                             size_t *vote_count)
{
    REGION_SCOPE(scratch);
    struct tree_reader reader = {node, forest, &scratch};
    struct real_list weights;

    FRL_TRY(scorer_parse_transform(node, &forest->scorer));
    FRL_TRY(ml_reals(node, "base_values", region, &forest->base));
    FRL_TRY(ml_reals(node, names->weights, &scratch, &weights));
    FRL_TRY(name_nodes(&reader));
    FRL_TRY(forest_reserve(region, forest, reader.count, reader.branch_count, reader.leaf_count,
                           weights.count));
    FRL_TRY(read_branches(&reader));
    FRL_TRY(find_roots(&reader));
    FRL_TRY(read_votes(&reader, names, &weights));
    *vote_count = weights.count;
    return forest_finish(forest);
}

static frl_status check_base(const struct forest *forest)
{
    if (forest->base.count == 0)
        return FRL_OK;
    return ml_check_count("base_values", forest->base.count, (size_t)forest->scorer.width);
}

/* For two classes, exporters write only the second's score, and file it under class 0. The standard
 * is silent on it. As in ONNX Runtime, an untransformed score is a probability if no weight is
 * negative. */
static void detect_single_score(struct forest *forest, size_t vote_count)
{
    int transform = forest->scorer.transform;
    bool probability = transform == TRANSFORM_NONE;

    for (size_t i = 0; i < vote_count; i++) {
        if (forest->votes[i].target != 0)
            return;
        probability &= forest->votes[i].weight >= 0;
    }
    forest->scorer.width = 1;
    forest->scorer.first =
        probability || transform == TRANSFORM_PROBIT ? FIRST_REMAINDER : FIRST_NEGATED;
    if (forest->base.count == 2)
        forest->base.count = 1;
}

static frl_status classifier_parse(const struct node *node, struct region *region, void *params)
{
    static const struct vote_names names = {.trees = "class_treeids",
                                            .nodes = "class_nodeids",
                                            .targets = "class_ids",
                                            .weights = "class_weights"};
    struct forest *forest = params;
    size_t vote_count = 0;

    forest->aggregate = AGGREGATE_SUM;
    FRL_TRY(scorer_parse_labels(node, &forest->scorer));
    FRL_TRY(read_trees(node, region, &names, forest, &vote_count));
    if (forest->scorer.width == 2)
        detect_single_score(forest, vote_count);
    return check_base(forest);
}

static frl_status regressor_parse(const struct node *node, struct region *region, void *params)
{
    static const struct vote_names names = {.trees = "target_treeids",
                                            .nodes = "target_nodeids",
                                            .targets = "target_ids",
                                            .weights = "target_weights"};
    static const char *const aggregates[] = {"AVERAGE", "SUM", "MIN", "MAX", NULL};
    struct forest *forest = params;
    size_t vote_count = 0;

    forest->aggregate = AGGREGATE_SUM;
    FRL_TRY(attribute_choice(node, "aggregate_function", aggregates, &forest->aggregate));
    FRL_TRY(scorer_parse_width(node, "n_targets", &forest->scorer));
    FRL_TRY(read_trees(node, region, &names, forest, &vote_count));
    return check_base(forest);
}

const struct op op_tree_ensemble_classifier = {
    ML_CLASSIFIER("TreeEnsembleClassifier"),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct forest),
    .parse = classifier_parse,
    .shape = forest_shape,
    .run = scorer_run,
};

const struct op op_tree_ensemble_regressor = {
    ML_UNARY("TreeEnsembleRegressor", 1),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct forest),
    .parse = regressor_parse,
    .shape = forest_shape,
    .run = scorer_run,
};
