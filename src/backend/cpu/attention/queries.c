/* Attention for a few queries, as in a decoder's step. It waits for memory, so all the queries that
 * share a key head go through each block of its keys while that is in L1. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/attention/head.h"

enum {
    ROW_BLOCK_KEYS = 32
};

/* A block of keys and values, as query number `reader` of `reader_count` reads it. */
struct block {
    struct key_range range;
    struct cache_rows keys, values;
    int64_t reader, reader_count;
};

int64_t block_floats(const struct attention_args *args)
{
    return ROW_BLOCK_KEYS * (args->problem.depth + args->problem.value_depth);
}

/* Rows that the kernels cannot read as they lie are copied to `place`. */
static struct cache_rows rows_of(const struct attention_args *args, struct cache cache,
                                 struct key_range range, float *place)
{
    const int64_t size = stored_size(cache.stored);

    cache.data += range.first * cache.row_stride * size;
    cache.count = range.end - range.first;
    if (cache.step != 1 ||
        (cache.stored != FRL_FLOAT32 && cache.length % args->kernels->lanes != 0))
        cache = cache_as_floats(args, cache, place);
    struct cache_rows rows = {.data = cache.data,
                              .stored = cache.stored,
                              .count = cache.count,
                              .length = cache.length,
                              .stride = cache.row_stride};

    if (cache.data != (char *)place && cache.row_stride == cache.length) {
        rows.ahead_step = (uintptr_t)(cache.length * size);
        rows.ahead = (uintptr_t)cache.data + ROW_BLOCK_KEYS * rows.ahead_step;
    }
    return rows;
}

/* Each query prefetches its share of the next block. */
static struct cache_rows part_of(const struct block *block, struct cache_rows rows,
                                 struct key_range range)
{
    rows.data += (range.first - block->range.first) * rows.stride * stored_size(rows.stored);
    rows.count = range.end - range.first;
    rows.ahead_step = (uintptr_t)ceil_div((int64_t)rows.ahead_step, block->reader_count);
    rows.ahead += (uintptr_t)block->reader * ROW_BLOCK_KEYS * rows.ahead_step;
    return rows;
}

/* In the standard's operator a hidden key's score and value are dropped, since they may be NaN. */
static void attend_block(const struct head *head, int64_t query, const struct block *block,
                         struct key_range range, struct partial_softmax *softmax)
{
    const struct attention_args *args = head->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t count = range.end - range.first;
    const bool has_biases = !has_no_biases(head, query, range);
    const bool drops_hidden = has_biases && problem->is_standard;
    const struct cache_rows keys = part_of(block, block->keys, range);
    float scores[ROW_BLOCK_KEYS], biases[ROW_BLOCK_KEYS];

    args->rows->score(&keys, head->query + query * args->strides[ATTENTION_QUERY].token,
                      problem->scale / (problem->softcap > 0 ? problem->softcap : 1), scores);
    if (problem->softcap > 0) {
        args->kernels->unary((struct scalar_function){SCALAR_TANH}, scores, scores, count);
        scale_floats(args->kernels, scores, problem->softcap, count);
    }
    if (has_biases)
        write_biases(head, query, range, biases);
    for (int64_t i = 0; has_biases && i < count; i++)
        scores[i] = (drops_hidden && biases[i] == -INFINITY ? 0 : scores[i]) + biases[i];
    float factor = args->rows->soften(scores, count, softmax);

    for (int64_t first = 0, end; first < count; first = end + 1) {
        for (end = drops_hidden ? first : count; end < count && biases[end] != -INFINITY;)
            end++;
        if (end == first)
            continue;
        const struct cache_rows values = part_of(
            block, block->values, (struct key_range){range.first + first, range.first + end});

        args->rows->weigh(&values, scores + first, factor, softmax->sums);
        factor = 1;
    }
}

static struct key_range common_keys(struct key_range a, struct key_range b)
{
    return (struct key_range){max64(a.first, b.first), min64(a.end, b.end)};
}

void attend_piece(const struct query_group *group, struct key_range piece, float *partials)
{
    const struct head *first = group->first;
    const struct attention_args *args = first->args;
    const int64_t count = group->heads * group->queries, size = partial_floats(args);
    struct key_range all = {INT64_MAX, 0};

    memset(partials, 0, (size_t)(count * size) * sizeof *partials);
    for (int64_t i = 0; i < count; i++) {
        ((struct partial_softmax *)(partials + i * size))->largest = -FLT_MAX;
        all = (struct key_range){min64(all.first, group->visible[i].first),
                                 max64(all.end, group->visible[i].end)};
    }
    piece = common_keys(piece, all);
    for (int64_t key = piece.first; key < piece.end; key += ROW_BLOCK_KEYS) {
        const struct key_range range = {key, min64(key + ROW_BLOCK_KEYS, piece.end)};
        struct block block = {.range = range,
                              .keys = rows_of(args, first->keys, range, first->scratch),
                              .values =
                                  rows_of(args, first->values, range,
                                          first->scratch + ROW_BLOCK_KEYS * args->problem.depth),
                              .reader_count = count};
        struct head head = *first;

        for (int64_t i = 0; i < group->heads; i++, head_advance(&head)) {
            for (int64_t query = 0; query < group->queries; query++, block.reader++) {
                const struct key_range own = common_keys(range, group->visible[block.reader]);

                if (own.first < own.end)
                    attend_block(&head, group->first_query + query, &block, own,
                                 (struct partial_softmax *)(partials + block.reader * size));
            }
        }
    }
}

void join_pieces(const struct attention_args *args, const float *partials, int64_t count,
                 int64_t stride, float *restrict output)
{
    const struct attention_problem *problem = &args->problem;
    const size_t bytes = (size_t)problem->value_depth * sizeof *output;
    float largest = -FLT_MAX, total = 0;

    for (int64_t i = 0; i < count; i++)
        largest =
            fmaxf(largest, ((const struct partial_softmax *)(partials + i * stride))->largest);
    memset(output, 0, bytes);
    for (int64_t i = 0; i < count; i++) {
        const struct partial_softmax *piece =
            (const struct partial_softmax *)(partials + i * stride);
        const float factor = piece->largest == largest ? 1 : expf(piece->largest - largest);

        total += piece->total * factor;
        args->rows->weigh(
            &(struct cache_rows){(const char *)piece->sums, FRL_FLOAT32, 1, problem->value_depth},
            &factor, 1, output);
    }
    if ((problem->is_standard && total == 0) || (problem->zero_nan && !(total > 0)))
        memset(output, 0, bytes);
    else
        scale_floats(args->kernels, output, 1 / total, problem->value_depth);
}

void attend_query(const struct head *head, int64_t query)
{
    const struct key_range visible = visible_keys(head, query);
    float *partial = head->scratch + block_floats(head->args);

    attend_piece(
        &(struct query_group){
            .first = head, .heads = 1, .first_query = query, .queries = 1, .visible = &visible},
        visible, partial);
    join_pieces(head->args, partial, 1, 0, head->output + query * head->args->problem.output.token);
}
