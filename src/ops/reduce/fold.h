/* Folds: how reductions and scans combine elements. They work in double or in 64-bit integers. */
#ifndef FRL_OPS_REDUCE_FOLD_H
#define FRL_OPS_REDUCE_FOLD_H

#include "ops/reduce/reduce.h"

enum {
    /* How many elements are converted to the working type at a time. */
    FOLD_BLOCK = 256
};

union accumulator {
    double real;
    int64_t integer;
    uint64_t natural;
};

struct fold_loops {
    /* Combines `total` with all values. */
    void (*across)(union accumulator *total, const union accumulator *values, int64_t count);
    /* Sets next[i] from previous[i] and values[i], for rising i. The two may overlap. */
    void (*along)(union accumulator *next, const union accumulator *previous,
                  const union accumulator *values, int64_t count);
};

struct fold {
    frl_dtype dtype;   /* of the tensors */
    frl_dtype working; /* float64, int64 or uint64 */
    union accumulator identity;
    struct fold_loops loops;
};

/* The part of a reduction before its final division, root or logarithm. */
struct fold fold_for(enum reduce_kind kind, frl_dtype dtype);

/* Convert `count` elements, at most FOLD_BLOCK, from and to a tensor's data at `offset`. */
void fold_load(const struct fold *fold, union accumulator *values, const void *data, int64_t offset,
               int64_t count);
void fold_store(const struct fold *fold, const union accumulator *values, void *data,
                int64_t offset, int64_t count);

#endif
