/* The threads that may help this one to read and pack a model's weights. */
#ifndef FRL_BASE_THREADS_LOAD_POOL_H
#define FRL_BASE_THREADS_LOAD_POOL_H

#include "base/threads/pool.h"

/* For work on `bytes`. NULL outside a load, and if that is too little to share. */
struct pool *load_pool(size_t bytes);

/* Returns the previous one. */
struct pool *load_pool_enter(struct pool *pool);

static inline void load_pool_leave(struct pool **previous)
{
    load_pool_enter(*previous);
}

#define LOAD_POOL_SCOPE(helpers)                                                 \
    __attribute__((cleanup(load_pool_leave), unused)) struct pool *outer_pool_ = \
        load_pool_enter(helpers)

#endif
