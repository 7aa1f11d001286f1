/* The params of the random generators. */
#ifndef FRL_OPS_INDEX_RANDOM_H
#define FRL_OPS_INDEX_RANDOM_H

#include "ops/op.h"

struct random_params {
    frl_dtype dtype;    /* FRL_UNDEFINED for the input's */
    struct shape shape; /* where there is no input */
    bool seeded;
    float seed;
    float low, high, mean, scale;
    int64_t sample_size;
    /* All that the threads share: each call draws from a stream of its own. */
    _Atomic uint64_t *calls;
};

#endif
