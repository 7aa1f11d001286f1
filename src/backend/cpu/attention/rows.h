/* The kernels of attention for one query and a block of keys. Vectors run along the features, and
 * keys and values are read as they are stored. */
#ifndef FRL_BACKEND_CPU_ATTENTION_ROWS_H
#define FRL_BACKEND_CPU_ATTENTION_ROWS_H

#include "backend/cpu/lowerings.h"

/* Keys or values. Those of a half type are whole vectors long. */
struct cache_rows {
    const char *data;
    frl_dtype stored;
    int64_t count, length, stride;
    /* For each row that it reads, a kernel prefetches so many bytes from here on. */
    uintptr_t ahead, ahead_step;
};

/* A query's softmax over the keys so far. The weights are exp(score - largest). */
struct partial_softmax {
    float largest, total; /* `largest` starts finite */
    float sums[];         /* of the values, each times its weight */
};

struct row_kernels {
    /* Each key's product with the query, times `scale`. It writes whole vectors. */
    void (*score)(const struct cache_rows *keys, const float *query, float scale, float *scores);
    /* Turns scores, in whole vectors, into weights. Returns what that does to earlier weights. */
    float (*soften)(float *scores, int64_t count, struct partial_softmax *softmax);
    /* sums = sums * factor + the sum of the rows, each times its weight */
    void (*weigh)(const struct cache_rows *values, const float *weights, float factor, float *sums);
};

ISA_TABLES(row_kernels)

#endif
