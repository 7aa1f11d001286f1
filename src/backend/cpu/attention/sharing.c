/* Sharing attention among the threads: many queries by heads and panels, and a few by key heads and
 * pieces of their keys. */
#include "backend/cpu/attention/head.h"
#include "backend/cpu/movement/convert.h"
#include "base/threads/halt.h"

enum {
    /* With fewer key heads than this, their keys are cut into pieces too. */
    AMPLE_HEADS = 32,
    PIECE_KEYS = 128
};

struct job {
    const struct step_call *call;
    const struct attention_args *args;
    int64_t units, tasks;
    int64_t thread_floats;
    int64_t pieces; /* of a key head */
    float *partials;
};

struct cache cache_as_floats(const struct attention_args *args, struct cache cache, float *place)
{
    const int64_t size = stored_size(cache.stored);

    if (cache.stored == FRL_FLOAT32 && cache.count > 0)
        copy_matrix((struct matrix){.data = (const float *)cache.data,
                                    .depth = cache.count,
                                    .columns = cache.length,
                                    .depth_stride = cache.row_stride,
                                    .column_stride = cache.step},
                    place, cache.length);
    for (int64_t i = 0; cache.stored != FRL_FLOAT32 && i < cache.count; i++)
        convert_kernels_of(args->backend)
            ->widen(cache.stored, (const uint16_t *)(cache.data + i * cache.row_stride * size),
                    place + i * cache.length, cache.length);
    return (struct cache){.data = (const char *)place,
                          .stored = FRL_FLOAT32,
                          .count = cache.count,
                          .length = cache.length,
                          .row_stride = cache.length,
                          .step = 1};
}

static void locate_head(const struct job *job, int64_t index, struct head *head)
{
    const struct step_call *call = job->call;
    const struct attention_problem *problem = &job->args->problem;
    const struct head_strides *strides = job->args->strides;
    const int64_t image = index / problem->heads, own = index % problem->heads;
    const int64_t count =
        problem->has_counts ? ((const int64_t *)call->inputs[ATTENTION_KEY_COUNTS])[image] : 0;
    const int64_t keys = problem->has_counts ? min64(count, problem->visible) : problem->visible;

    head->query = (const float *)call->inputs[ATTENTION_QUERY] +
                  image * strides[ATTENTION_QUERY].image + own * strides[ATTENTION_QUERY].head;
    for (int i = ATTENTION_KEY; i <= ATTENTION_VALUE; i++) {
        const char *data = problem->has_presents ? call->outputs[i] : call->inputs[i];
        const frl_dtype stored = job->args->stored[i];

        *(i == ATTENTION_KEY ? &head->keys : &head->values) = (struct cache){
            .data = data + (image * strides[i].image + own / problem->group * strides[i].head) *
                               stored_size(stored),
            .stored = stored,
            .count = keys,
            .length = i == ATTENTION_KEY ? problem->depth : problem->value_depth,
            .row_stride = strides[i].token,
            .step = strides[i].feature};
    }
    head->mask = call->inputs[ATTENTION_MASK];
    if (head->mask)
        head->mask += (image * strides[ATTENTION_MASK].image + own * strides[ATTENTION_MASK].head) *
                      (int64_t)frl_dtype_size(job->args->stored[ATTENTION_MASK]);
    head->output =
        (float *)call->outputs[0] + image * problem->output.image + own * problem->output.head;
    head->first_position = problem->has_counts ? count - problem->queries : problem->past;
}

/* Points `cache` at a dense copy in `place`, which is made unless it holds `*held` already. */
static void make_dense(const struct attention_args *args, struct cache *cache, struct cache *held,
                       float *place)
{
    const struct cache given = *cache;

    if (given.data == held->data && given.count == held->count)
        cache->count = 0;
    *cache = cache_as_floats(args, *cache, place);
    cache->count = given.count;
    *held = given;
}

static int64_t copy_floats(const struct attention_args *args)
{
    const struct attention_problem *problem = &args->problem;

    return args->copies_heads
               ? problem->keys * round_up(problem->depth + problem->value_depth, LINE_FLOATS)
               : 0;
}

static void panels_task(const void *context, int64_t task, int worker)
{
    const struct job *job = context;
    const struct attention_args *args = job->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t first = share_start(job->units, job->tasks, task),
                  end = share_start(job->units, job->tasks, task + 1);
    const int64_t panels = ceil_div(problem->queries, args->panel_queries);
    float *copies = (float *)job->call->scratch + worker * job->thread_floats;
    struct head head = {args, .scratch = copies + copy_floats(args)};
    struct cache held_keys = {0}, held_values = {0};

    for (int64_t unit = first; unit < end && !halt_is_due(); unit++) {
        const int64_t query = unit % panels * args->panel_queries;

        if (unit == first || query == 0) {
            locate_head(job, unit / panels, &head);
            if (args->copies_heads) {
                make_dense(args, &head.keys, &held_keys, copies);
                make_dense(args, &head.values, &held_values,
                           copies + problem->keys * problem->depth);
            }
        }
        attend_panel(&head, query, min64(args->panel_queries, problem->queries - query));
    }
}

/* The queries that share a key head. */
static int64_t group_size(const struct attention_problem *problem)
{
    return problem->group * problem->queries;
}

static int64_t key_heads(const struct attention_problem *problem)
{
    return problem->images * problem->heads / problem->group;
}

/* `partials` are those of the key head, as [piece][query]. */
static void join_group(const struct job *job, struct head head, const float *partials)
{
    const struct attention_problem *problem = &job->args->problem;
    const int64_t size = partial_floats(job->args);

    for (int64_t i = 0; i < problem->group; i++, head_advance(&head)) {
        for (int64_t query = 0; query < problem->queries; query++, partials += size)
            join_pieces(job->args, partials, job->pieces, group_size(problem) * size,
                        head.output + query * problem->output.token);
    }
}

static void pieces_task(const void *context, int64_t task, int worker)
{
    const struct job *job = context;
    const struct attention_problem *problem = &job->args->problem;
    const int64_t first = share_start(job->units, job->tasks, task),
                  end = share_start(job->units, job->tasks, task + 1);
    const int64_t piece_floats = group_size(problem) * partial_floats(job->args);
    struct head head = {job->args,
                        .scratch = (float *)job->call->scratch + worker * job->thread_floats};
    struct key_range *visible = (struct key_range *)(head.scratch + block_floats(job->args));
    const struct query_group group = {
        .first = &head, .heads = problem->group, .queries = problem->queries, .visible = visible};

    for (int64_t unit = first; unit < end && !halt_is_due(); unit++) {
        const int64_t piece = unit % job->pieces;
        float *partials = job->pieces > 1 ? job->partials + unit * piece_floats
                                          : (float *)(visible + group_size(problem));

        if (unit == first || piece == 0) {
            locate_head(job, unit / job->pieces * problem->group, &head);
            struct head each = head;

            for (int64_t i = 0; i < problem->group; i++, head_advance(&each)) {
                for (int64_t query = 0; query < problem->queries; query++)
                    visible[i * problem->queries + query] = visible_keys(&each, query);
            }
        }
        attend_piece(&group,
                     (struct key_range){piece * PIECE_KEYS,
                                        job->pieces > 1 ? (piece + 1) * PIECE_KEYS : INT64_MAX},
                     partials);
        if (job->pieces == 1)
            join_group(job, head, partials);
    }
}

static int64_t thread_floats(const struct attention_args *args)
{
    const int64_t range_floats = sizeof(struct key_range) / sizeof(float);
    const int64_t rows = args->panel_queries > 1 ? 1 : group_size(&args->problem);
    const int64_t by_rows = block_floats(args) + rows * (range_floats + partial_floats(args));

    return copy_floats(args) +
           round_up(args->panel_queries > 1 ? max64(panel_floats(args), by_rows) : by_rows,
                    LINE_FLOATS);
}

static bool has_pieces(const struct attention_args *args)
{
    return args->panel_queries == 1 && key_heads(&args->problem) < AMPLE_HEADS;
}

size_t attention_scratch_bytes(const struct attention_args *args)
{
    const struct attention_problem *problem = &args->problem;
    const int64_t for_each_piece =
        has_pieces(args) ? key_heads(problem) * group_size(problem) * partial_floats(args) : 0;

    return (size_t)(args->threads * thread_floats(args) + for_each_piece +
                    problem->keys * ceil_div(for_each_piece, PIECE_KEYS)) *
           sizeof(float);
}

static int64_t most_keys(const struct step_call *call, const struct attention_problem *problem)
{
    int64_t most = problem->has_counts ? 1 : problem->keys;

    for (int64_t i = 0; problem->has_counts && i < problem->images; i++)
        most = max64(most, ((const int64_t *)call->inputs[ATTENTION_KEY_COUNTS])[i]);
    return most;
}

void attention_share(const struct step_call *call, const struct attention_args *args)
{
    const struct attention_problem *problem = &args->problem;
    const int64_t heads = problem->images * problem->heads, keys = most_keys(call, problem);
    const double work = 4 * (double)(heads * problem->queries) *
                        (double)(keys * (problem->depth + problem->value_depth));
    struct job job = {call, args, .thread_floats = thread_floats(args)};

    if (args->panel_queries > 1) {
        job.units = heads * ceil_div(problem->queries, args->panel_queries);
        /* Threads that share a head each copy it, so there is more than one task for a thread only
         * where heads are as many. */
        job.tasks =
            cpu_task_count(args->threads, min64(max64(heads, args->threads), job.units), work);
        pool_for(call->pool, job.tasks, panels_task, &job);
        return;
    }
    job.pieces = has_pieces(args) ? max64(ceil_div(keys, PIECE_KEYS), 1) : 1;
    job.units = key_heads(problem) * job.pieces;
    job.partials = (float *)call->scratch + args->threads * job.thread_floats;
    /* A query waits for memory, as long as a tile of them computes. */
    job.tasks =
        min64(cpu_task_count(args->threads, job.units, work * MAX_TILE_ROWS), args->threads);
    pool_for(call->pool, job.tasks, pieces_task, &job);
    for (int64_t i = 0; job.pieces > 1 && i < key_heads(problem); i++) {
        struct head head = {args};

        locate_head(&job, i * problem->group, &head);
        join_group(&job, head,
                   job.partials + i * job.pieces * group_size(problem) * partial_floats(args));
    }
}
