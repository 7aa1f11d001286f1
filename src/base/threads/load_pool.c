/* Each thread's pool for loading. */
#include "base/threads/load_pool.h"

/* Less takes no longer than waking a thread. */
enum {
    LEAST_SHARED_BYTES = 256 << 10
};

static _Thread_local struct pool *current_pool;

struct pool *load_pool(size_t bytes)
{
    return bytes >= LEAST_SHARED_BYTES ? current_pool : NULL;
}

struct pool *load_pool_enter(struct pool *pool)
{
    struct pool *previous = current_pool;

    current_pool = pool;
    return previous;
}
