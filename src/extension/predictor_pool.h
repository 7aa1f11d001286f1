/* Running one model from any number of threads: a run borrows an idle predictor, or makes one. */
#ifndef FRL_EXTENSION_PREDICTOR_POOL_H
#define FRL_EXTENSION_PREDICTOR_POOL_H

#include "extension/extension.h"

/* All zeros is empty. It takes no lock, so a forked child can go on with it. Both searches start at
 * the front, and so a lone thread always meets the predictor that is warm. */
struct predictor_pool {
    _Atomic uint64_t idle[256];
};

static inline frl_status predictor_pool_take(struct predictor_pool *pool, frl_model model,
                                             frl_predictor *out)
{
    for (size_t i = 0; i < COUNT_OF(pool->idle); i++) {
        if (pool->idle[i] && (out->id = atomic_exchange(&pool->idle[i], 0)))
            return FRL_OK;
    }
    return frl_predictor_create(model, out);
}

static inline void predictor_pool_give(struct predictor_pool *pool, frl_predictor predictor)
{
    for (size_t i = 0; i < COUNT_OF(pool->idle) && predictor.id; i++)
        predictor.id = pool->idle[i] ? predictor.id : atomic_exchange(&pool->idle[i], predictor.id);
    frl_predictor_release(predictor);
}

static inline void predictor_pool_clear(struct predictor_pool *pool)
{
    for (size_t i = 0; i < COUNT_OF(pool->idle); i++)
        frl_predictor_release((frl_predictor){atomic_exchange(&pool->idle[i], 0)});
}

#endif
