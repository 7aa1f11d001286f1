/* One head of attention, as a thread sees it. Many queries go in panels (panels.c), and a few one
 * by one (queries.c). */
#ifndef FRL_BACKEND_CPU_ATTENTION_HEAD_H
#define FRL_BACKEND_CPU_ATTENTION_HEAD_H

#include "backend/cpu/attention/tile.h"
#include "ops/fused/attention.h"
#include "tensor/copy_block.h"

enum {
    /* Their scores stay in L1, beside their values. */
    BLOCK_KEYS = 96
};

struct attention_args {
    const struct cpu_kernels *kernels;
    const struct attention_kernels *tiles;
    struct attention_problem problem;
    struct head_strides strides[FUSED_ATTENTION_INPUTS];
    struct present_copy *copies;
    int copy_count;
    frl_dtype mask_dtype;
    int64_t panel_queries; /* 1 if they go one by one */
    int64_t panels, tasks; /* of one head; and runs of the panels of all heads */
    /* Of a thread's scratch memory: a dense copy of the keys and values, if that pays; and all. */
    int64_t copy_floats, thread_floats;
};

struct head {
    const struct attention_args *args;
    const float *query;
    /* Their rows are keys, and their columns features, which follow each other. */
    struct matrix keys, values;
    const char *mask;
    float *output;
    int64_t first_position;
    float *scratch;
};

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
    const int64_t position = head->first_position + query, count = head->keys.depth;
    const int64_t first = clamp64(position - problem->before, 0, count);

    return (struct key_range){first, clamp64(position + problem->after + 1, first, count)};
}

/* Those without the last ones that its mask hides, such as a sentence's padding. */
struct key_range visible_keys(const struct head *head, int64_t query);

/* Whether nothing is added to a query's scores for these keys. */
bool has_no_biases(const struct head *head, int64_t query, struct key_range keys);

/* What is added to them: minus infinity hides a key. */
void write_biases(const struct head *head, int64_t query, struct key_range keys, float *biases);

/* The scratch floats that each of the two needs. */
int64_t panel_floats(const struct attention_args *args);
int64_t query_floats(const struct attention_args *args);

void attend_panel(const struct head *head, int64_t first, int64_t count);
void attend_query(const struct head *head, int64_t query);

#endif
