/* The thread pool: a parallel for in which the calling thread works too. */
#ifndef FRL_BASE_THREADS_POOL_H
#define FRL_BASE_THREADS_POOL_H

#include "base/object.h"

enum {
    POOL_MAX_THREADS = 1024
};

/* `worker` is below pool_threads and unique among the tasks that run at once: it picks scratch
 * memory. A task cannot fail, so it must not allocate. */
typedef void (*pool_task)(const void *context, int64_t index, int worker);

/* Reference-counted. It has no threads until pool_start; they end with the last reference. */
struct pool;

frl_status pool_create(int threads, struct pool **out);

/* Starts the workers unless this process has them already. */
frl_status pool_start(struct pool *pool);

/* The caller included. 1 for a NULL pool. */
int pool_threads(const struct pool *pool);

/* Runs task(context, 0 .. count - 1) and returns when all are done. The caller goes on alone if the
 * pool is NULL, not started, or in use. Each thread starts on an equal run of neighbouring tasks,
 * the same in every loop of that count. Once a halt is due (halt.h), the tasks that are left are
 * skipped, and so are later loops: what a loop gives must not serve as an address outside one. */
void pool_for(struct pool *pool, int64_t count, pool_task task, const void *context);

/* From the start of a thread's first task to the end of its last, and the sum of their times. */
struct pool_span {
    int64_t start, end, busy;
    int32_t thread; /* the system's id; 0 if it ran none */
    char apart[MEMORY_ALIGNMENT];
};

int32_t thread_id(void);

/* Of the loops that a thread has shared with others. */
struct pool_tally {
    int64_t most_tasks, nanoseconds;
    /* Optional: one for each thread of this pool. */
    struct pool_span *spans;
    const struct pool *pool;
};

/* Adds this thread's loops to `tally` from now on; or to none, if that is NULL. */
void pool_keep_tally(struct pool_tally *tally);

/* Makes this thread's loops go on alone, or not; returns the previous setting. */
bool pool_go_alone(bool alone);

static inline void pool_restore(const bool *previous)
{
    pool_go_alone(*previous);
}

#define POOL_ALONE_SCOPE(alone) \
    __attribute__((cleanup(pool_restore), unused)) const bool was_alone_ = pool_go_alone(alone)

#endif
