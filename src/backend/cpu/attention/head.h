/* One head of attention, as a thread sees it. Many queries go in panels (panels.c), and a few one
 * by one (queries.c). */
#ifndef FRL_BACKEND_CPU_ATTENTION_HEAD_H
#define FRL_BACKEND_CPU_ATTENTION_HEAD_H

#include "backend/cpu/attention/rows.h"
#include "backend/cpu/attention/tile.h"
#include "backend/cpu/movement/append.h"
#include "ops/fused/attention.h"
#include "tensor/copy_block.h"

enum {
    /* Their scores stay in L1, beside their values. */
    BLOCK_KEYS = 96
};

struct attention_args {
    const struct backend *backend;
    const struct cpu_kernels *kernels;
    const struct attention_kernels *tiles;
    const struct row_kernels *rows;
    struct attention_problem problem;
    struct head_strides strides[FUSED_ATTENTION_INPUTS];
    frl_dtype stored[FUSED_ATTENTION_INPUTS];
    struct append *appends; /* of the present key and value; or NULL */
    int threads;
    int64_t panel_queries; /* 1 if they go one by one */
    bool copies_heads;     /* panels read a dense copy of a head's keys and values */
};

/* A head's keys or values. The features of a half type follow each other. */
struct cache {
    const char *data;
    frl_dtype stored;
    int64_t count, length;
    int64_t row_stride, step;
};

/* Copies it to `place`, and returns that. */
struct cache cache_as_floats(const struct attention_args *args, struct cache cache, float *place);

struct head {
    const struct attention_args *args;
    const float *query;
    struct cache keys, values; /* for a panel, rows of float32 */
    const char *mask;
    float *output;
    int64_t first_position;
    float *scratch;
};

/* To the next that has the same keys. */
static inline void head_advance(struct head *head)
{
    const struct attention_args *args = head->args;

    head->query += args->strides[ATTENTION_QUERY].head;
    head->output += args->problem.output.head;
    if (head->mask)
        head->mask += args->strides[ATTENTION_MASK].head *
                      (args->stored[ATTENTION_MASK] == FRL_BOOL ? 1 : (int64_t)sizeof(float));
}

/* Into rows that lie `stride` apart. */
static inline void copy_matrix(struct matrix source, float *rows, int64_t stride)
{
    const int64_t size = sizeof(float);
    const struct copy_block block = {{1},
                                     {source.depth, stride * size, source.depth_stride * size},
                                     {source.columns, size, source.column_stride * size},
                                     size};

    copier_for (&block)(&block, (char *)rows, (const char *)source.data);
}

static inline void scale_floats(const struct cpu_kernels *kernels, float *data, float factor,
                                int64_t count)
{
    kernels->binary(SCALAR_MUL, (struct stream_of_floats){data},
                    (struct stream_of_floats){&factor, true}, data, count);
}

static inline bool are_finite(const float *data, int64_t count)
{
    int others = 0;

    for (int64_t i = 0; i < count; i++)
        others |= !(__builtin_fabsf(data[i]) < __builtin_inff());
    return !others;
}

/* Keys first .. end - 1. */
struct key_range {
    int64_t first, end;
};

/* Those that a query's window and causality leave it. */
static inline struct key_range window_of(const struct head *head, int64_t query)
{
    const struct attention_problem *problem = &head->args->problem;
    const int64_t position = head->first_position + query, count = head->keys.count;
    const int64_t first = clamp64(position - problem->before, 0, count);

    return (struct key_range){first, clamp64(position + problem->after + 1, first, count)};
}

/* Those without the last ones that its mask hides, such as a sentence's padding. */
struct key_range visible_keys(const struct head *head, int64_t query);

/* Whether nothing is added to a query's scores for these keys. */
bool has_no_biases(const struct head *head, int64_t query, struct key_range keys);

/* What is added to them: minus infinity hides a key. */
void write_biases(const struct head *head, int64_t query, struct key_range keys, float *biases);

/* A head's scratch floats: for a panel; and for a block of keys that go one query at a time. */
int64_t panel_floats(const struct attention_args *args);
int64_t block_floats(const struct attention_args *args);

/* Of a struct partial_softmax. */
static inline int64_t partial_floats(const struct attention_args *args)
{
    return (int64_t)(sizeof(struct partial_softmax) / sizeof(float)) + args->problem.value_depth;
}

void attend_panel(const struct head *head, int64_t first, int64_t count);

/* The same queries of several heads that share their keys. */
struct query_group {
    const struct head *first;
    int64_t heads, first_query, queries;
    const struct key_range *visible; /* [head][query] */
};

/* Writes each query's partial softmax over some of the keys, as [head][query]. */
void attend_piece(const struct query_group *group, struct key_range piece, float *partials);

/* One query's result, from `count` of those that lie `stride` floats apart. */
void join_pieces(const struct attention_args *args, const float *partials, int64_t count,
                 int64_t stride, float *output);

/* Both, for one query. */
void attend_query(const struct head *head, int64_t query);

/* It grows evenly with the keys. */
size_t attention_scratch_bytes(const struct attention_args *args);

void attention_share(const struct step_call *call, const struct attention_args *args);

#endif
