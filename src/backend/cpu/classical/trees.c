/* Tree ensembles. Several walks go in step, so that their loads overlap: of neighbouring rows in
 * one tree, or where rows are too few, of one row in neighbouring trees. */
#include "backend/cpu/classical/flat_forest.h"
#include "backend/cpu/classical/plans.h"

enum {
    /* A block of rows goes through one tree after another. Its keys are to stay in L1. */
    BLOCK_KEYS = 2048,
    MOST_BLOCK_ROWS = 128,
    /* Fewer rows share the trees among threads, in parts whose votes are counted apart. */
    FEWEST_SHARED_ROWS = 2 * WALKS,
    PART_TREES = 128
};

struct trees_args {
    const struct forest *forest;
    const struct flat_forest *flat;
    struct view input;
    struct score_outputs outputs;
    int64_t rows, block_rows, parts, tasks;
    /* Scratch holds the scores of each part, if there are several; then each thread's own. */
    int64_t shared_words, key_words, thread_words;
};

/* For WALKS rows side by side, or as many as there are. */
static void make_keys(const struct trees_args *args, const void *data, int64_t first, int64_t rows,
                      uint64_t *keys)
{
    const int64_t features = ml_features(&args->input), slot_count = args->flat->slot_count;
    const frl_dtype dtype = args->input.dtype;

    memset(keys, 0, WALKS * sizeof *keys);
    for (int64_t i = 1; i < slot_count; i++) {
        const struct key_slot slot = args->flat->slots[i];

        for (int64_t row = 0; row < rows; row++) {
            const int64_t at = (first + row) * features + slot.feature;
            const double value =
                dtype == FRL_FLOAT32 ? ((const float *)data)[at] : element_get(dtype, data, at);

            keys[i * WALKS + row] = isnan(value) ? slot.missing : key_of(value);
        }
    }
}

/* From the roots `tree + j * tree_step`, with the keys `keys + j * row_step`, to the leaves. */
static inline __attribute__((always_inline)) void
walk_together(const struct flat_node *nodes, int64_t tree, int64_t tree_step, const uint64_t *keys,
              int64_t row_step, const struct flat_node **at)
{
    uint32_t goes_on = 1;

#pragma GCC unroll 16
    for (int64_t j = 0; j < WALKS; j++)
        at[j] = nodes + tree + j * tree_step;
    while (goes_on) {
        goes_on = 0;
#pragma GCC unroll 16
        for (int64_t j = 0; j < WALKS; j++) {
            at[j] =
                nodes + (at[j]->next + (keys[at[j]->key_offset + j * row_step] > at[j]->threshold));
            goes_on |= at[j]->key_offset;
        }
    }
}

/* Leaf j votes on the scores from `j * stride` on. */
static inline __attribute__((always_inline)) void vote(const struct trees_args *args,
                                                       const struct flat_node *const *leaves,
                                                       int count, double *scores, int64_t stride)
{
    struct leaf listed[WALKS];

    if (args->flat->has_votes_inline) {
#pragma GCC unroll 16
        for (int j = 0; j < count; j++)
            scores[j * stride + leaves[j]->vote.target] += leaves[j]->vote.weight;
        return;
    }
#pragma GCC unroll 16
    for (int j = 0; j < count; j++)
        listed[j] = leaves[j]->leaf;
    forest_cast_votes(args->forest, listed, count, scores, stride);
}

static __attribute__((noinline)) void walk_rows_together(const struct trees_args *args,
                                                         const uint64_t *keys, int64_t tree,
                                                         double *scores)
{
    const struct flat_node *leaves[WALKS];

    walk_together(args->flat->nodes, tree, 0, keys, 1, leaves);
    vote(args, leaves, WALKS, scores, args->forest->scorer.width);
}

static void walk_one_row(const struct trees_args *args, const uint64_t *keys, int64_t tree,
                         int64_t end, double *scores)
{
    const struct flat_node *nodes = args->flat->nodes;
    const struct flat_node *leaves[WALKS];

    for (; tree + WALKS <= end; tree += WALKS) {
        walk_together(nodes, tree, 1, keys, 0, leaves);
        vote(args, leaves, WALKS, scores, 0);
    }
    for (; tree < end; tree++) {
        const struct flat_node *at = &nodes[tree];

        while (at->key_offset)
            at = &nodes[at->next + (keys[at->key_offset] > at->threshold)];
        vote(args, &at, 1, scores, 0);
    }
}

/* Either way, a row gets its votes in the order of the trees. */
static void score_part(const struct trees_args *args, const uint64_t *keys, int64_t rows,
                       int64_t part, double *scores)
{
    const int64_t trees = (int64_t)args->forest->tree_count, width = args->forest->scorer.width;
    const int64_t first = part * PART_TREES;
    const int64_t end = part + 1 < args->parts ? first + PART_TREES : trees;
    const int64_t whole = rows - rows % WALKS, slots = args->flat->slot_count;

    forest_clear_scores(args->forest, scores, rows);
    for (int64_t tree = first; whole > 0 && tree < end; tree++) {
        for (int64_t row = 0; row < whole; row += WALKS)
            walk_rows_together(args, keys + row * slots, tree, scores + row * width);
    }
    for (int64_t row = whole; row < rows; row++)
        walk_one_row(args, keys + whole * slots + (row - whole), first, end, scores + row * width);
}

static uint64_t *keys_of_block(const struct step_call *call, int64_t first, int64_t rows,
                               int worker)
{
    const struct trees_args *args = call->args;
    uint64_t *keys = (uint64_t *)call->scratch + args->shared_words + worker * args->thread_words;

    for (int64_t row = 0; row < rows; row += WALKS)
        make_keys(args, call->inputs[0], first + row, min64(rows - row, WALKS),
                  keys + row * args->flat->slot_count);
    return keys;
}

static void emit(const struct step_call *call, int64_t first, int64_t rows, double *scores)
{
    const struct trees_args *args = call->args;
    const struct score_outputs outputs = placed_score_outputs(args->outputs, call);

    forest_finish_scores(args->forest, scores, rows);
    scorer_emit(&args->forest->scorer, &outputs, first, rows, scores);
}

static void rows_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct trees_args *args = call->args;
    const int64_t groups = ceil_div(args->rows, WALKS);
    const int64_t end = min64(share_start(groups, args->tasks, task + 1) * WALKS, args->rows);

    for (int64_t first = share_start(groups, args->tasks, task) * WALKS; first < end;
         first += args->block_rows) {
        const int64_t rows = min64(end - first, args->block_rows);
        uint64_t *keys = keys_of_block(call, first, rows, worker);
        double *scores = (double *)(keys + args->key_words);

        score_part(args, keys, rows, 0, scores);
        emit(call, first, rows, scores);
    }
}

static void parts_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct trees_args *args = call->args;
    const uint64_t *keys = keys_of_block(call, 0, args->rows, worker);
    const int64_t count = args->rows * args->forest->scorer.width;
    /* Not in place, where the parts of two threads would share a cache line. */
    double *scores = (double *)(keys + args->key_words);

    for (int64_t part = share_start(args->parts, args->tasks, task);
         part < share_start(args->parts, args->tasks, task + 1); part++) {
        score_part(args, keys, args->rows, part, scores);
        memcpy((double *)call->scratch + part * count, scores, (size_t)count * sizeof *scores);
    }
}

static frl_status run_trees(const struct step_call *call)
{
    const struct trees_args *args = call->args;
    const int64_t count = args->rows * args->forest->scorer.width;
    double *scores = call->scratch;

    pool_for(call->pool, args->tasks, args->parts > 1 ? parts_task : rows_task, call);
    for (int64_t part = 1; part < args->parts; part++) {
        for (int64_t i = 0; i < count; i++)
            scores[i] = forest_aggregate(args->forest, scores[i], scores[part * count + i]);
    }
    if (args->parts > 1)
        emit(call, 0, args->rows, scores);
    return FRL_OK;
}

static frl_status plan_trees(struct step_request *request)
{
    const double work_per_step = 60;
    const int64_t line_words = MEMORY_ALIGNMENT / sizeof(uint64_t);
    const struct forest *forest = request->node->params;
    struct trees_args args = {.forest = forest,
                              .flat = request->state,
                              .input = request->call->inputs[0],
                              .outputs = score_outputs_of(request->call),
                              .rows = request->call->outputs[0].shape.dims[0]};
    const int64_t groups = ceil_div(args.rows, WALKS), slots = args.flat->slot_count;

    request->hidden_work = work_per_step * (double)args.rows * (double)forest->scorer.row_steps;
    args.parts = args.rows < FEWEST_SHARED_ROWS
                     ? max64(ceil_div((int64_t)forest->tree_count, PART_TREES), 1)
                     : 1;
    args.block_rows = WALKS * clamp64(BLOCK_KEYS / (WALKS * slots), FEWEST_SHARED_ROWS / WALKS,
                                      MOST_BLOCK_ROWS / WALKS);
    args.block_rows = min64(args.block_rows, groups * WALKS);
    /* Each block fetches the whole forest, so no more are made than the threads need. */
    const int64_t blocks = max64(args.rows / args.block_rows, min64(request->threads, groups));

    args.tasks = cpu_task_count(request->threads, args.parts > 1 ? args.parts : blocks,
                                request->hidden_work);
    args.shared_words =
        args.parts > 1 ? round_up(args.parts * args.rows * forest->scorer.width, line_words) : 0;
    args.key_words = args.block_rows * slots;
    args.thread_words = args.key_words + args.block_rows * scorer_output_width(&forest->scorer);
    request->scratch_bytes =
        (size_t)(args.shared_words + request->threads * args.thread_words) * sizeof(uint64_t);
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "trees", run_trees, &args, sizeof args);
}

frl_status cpu_lower_trees(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    struct flat_forest *flat = NULL;

    FRL_TRY(REGION_NEW(lowering->region, flat, 1));
    FRL_TRY(flatten_forest(node->params, lowering->region, flat));
    out->state = flat;
    out->plan = flat->nodes ? plan_trees : NULL;
    return FRL_OK;
}
