/* Each thread has a lane: an equal run of a loop's tasks, counted in a cache line of its own. So a
 * thread meets the same part of the data from loop to loop, and starting or ending a loop costs one
 * line for each thread, with none that all of them write. Whoever runs out takes from the others.
 */
#include "base/threads/pool.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/arithmetic.h"
#include "base/sync.h"
#include "base/threads/float_state.h"
#include "base/threads/halt.h"

enum {
    /* Two of these bridge the gap between two loops of a run, and cost little after the last. */
    SPIN_NANOSECONDS = 100000,
    /* While a loop lasts the next is likely to follow, and waking takes as long as many a loop. */
    MOST_SPINS_IN_A_LOOP = 20,
    /* A longer wait may be for a thread that needs this very core. */
    YIELD_AFTER_NANOSECONDS = 20000,
    SPINS_PER_CLOCK_READ = 64,
    /* The lanes that a worker helps, so that the search does not grow with the threads. */
    MOST_NEIGHBOURS = 15,
    /* Cores fetch cache lines in pairs. */
    SEPARATION = 2 * MEMORY_ALIGNMENT
};

/* A lane's state: the tasks not yet claimed, and above them those not yet finished. */
static const uint64_t unclaimed_mask = UINT32_MAX, one_unfinished = UINT64_C(1) << 32,
                      stop_signal = UINT64_C(1) << 63;

struct lane {
    char apart[SEPARATION];
    _Atomic uint64_t state;
    _Atomic uint32_t sleeps;
    struct crew *crew;
    pthread_t thread;
};

struct loop {
    pool_task task;
    const void *context;
    int64_t count, lane_count;
    struct halt *halt;
};

/* The threads of one process generation. A forked child discards the crew and starts its own. */
struct crew {
    uint32_t generation;
    int worker_count;
    _Atomic uint32_t caller_sleeps;
    char before_loop[SEPARATION];
    /* It is read only after a claim, and cannot change until that task is counted as finished: so a
     * late worker holds up no one. */
    struct loop loop;
    char after_loop[SEPARATION];
    _Atomic bool in_use;
    struct lane lanes[]; /* the caller's, and then the workers' */
};

struct pool {
    struct object object;
    int threads;
    struct mutex starting;
    struct crew *crew;
    /* The generation for which `crew` is good. */
    _Atomic uint32_t started_generation;
};

static _Thread_local struct {
    bool goes_alone;
    struct pool_tally *tally;
} caller;

static void wake(_Atomic uint32_t *sleeps)
{
    if (*sleeps && atomic_exchange(sleeps, 0))
        word_wake_all(sleeps);
}

/* Runs what is left in a lane. Returns the number of lanes that are worth helping after that. */
static int64_t drain(struct crew *crew, int64_t index, int worker)
{
    struct lane *lane = &crew->lanes[index];
    uint64_t state = atomic_load_explicit(&lane->state, memory_order_relaxed);
    int64_t lanes_to_help = 0;

    while (state & unclaimed_mask) {
        if (!atomic_compare_exchange_weak(&lane->state, &state, state - 1))
            continue;
        const struct loop loop = crew->loop;
        const int64_t end = share_start(loop.count, loop.lane_count, index + 1);

        if (worker > 0)
            halt_heed((struct halt_heeder){loop.halt});
        if (!halt_is_due())
            loop.task(loop.context, end - (int64_t)(state & unclaimed_mask), worker);
        lanes_to_help = loop.count > loop.lane_count ? loop.lane_count : 0;
        state = atomic_fetch_sub(&lane->state, one_unfinished) - one_unfinished;
        if (state == 0)
            wake(&crew->caller_sleeps);
    }
    return lanes_to_help;
}

/* Tells whether the lane's bits in `mask` became zero (or non-zero) within the spinning time. */
static bool spin_until(struct lane *lane, uint64_t mask, bool zero)
{
    for (int64_t start = 0;;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
            if (!(atomic_load_explicit(&lane->state, memory_order_acquire) & mask) == zero)
                return true;
            cpu_relax();
        }
        const int64_t now = clock_now();

        start = start ? start : now;
        if (now - start > SPIN_NANOSECONDS)
            return false;
        if (now - start > YIELD_AFTER_NANOSECONDS)
            sched_yield();
    }
}

/* Whoever changes the lane so afterwards calls wake(sleeps). */
static void await(struct crew *crew, struct lane *lane, uint64_t mask, bool zero,
                  _Atomic uint32_t *sleeps)
{
    for (int spins = 0; spins < MOST_SPINS_IN_A_LOOP; spins++) {
        /* A spin that began within a loop may end just after it, so another follows. */
        const bool is_last =
            spins > 0 && !atomic_load_explicit(&crew->in_use, memory_order_relaxed);

        if (spin_until(lane, mask, zero))
            return;
        if (is_last)
            break;
    }
    for (*sleeps = 1; !(lane->state & mask) != zero; *sleeps = 1)
        word_wait(sleeps, 1, NO_DEADLINE);
    *sleeps = 0;
}

static void *worker_main(void *argument)
{
    struct lane *own = argument;
    struct crew *crew = own->crew;
    const int worker = (int)(own - crew->lanes);

    float_state_enter();
    while (own->state != stop_signal) {
        __builtin_prefetch(&crew->loop);
        const int64_t lanes = drain(crew, worker, worker);

        for (int64_t step = 1; step < min64(lanes, MOST_NEIGHBOURS + 1); step++)
            drain(crew, worker + step - (worker + step < lanes ? 0 : lanes), worker);
        await(crew, own, unclaimed_mask | stop_signal, false, &own->sleeps);
    }
    return NULL;
}

static void crew_dismiss(struct crew **address)
{
    struct crew *crew = FRL_MOVE(*address);

    if (crew && crew->generation == process_generation()) {
        for (int i = 1; i <= crew->worker_count; i++) {
            crew->lanes[i].state = stop_signal;
            wake(&crew->lanes[i].sleeps);
        }
        for (int i = 1; i <= crew->worker_count; i++)
            pthread_join(crew->lanes[i].thread, NULL);
    }
    memory_free(crew);
}

static void pool_destroy(struct object *object)
{
    crew_dismiss(&((struct pool *)object)->crew);
    memory_free(object);
}

frl_status pool_create(int threads, struct pool **out)
{
    FRL_TRY(MEMORY_NEW(*out, 1));
    object_init(&(*out)->object, pool_destroy);
    (*out)->threads = threads;
    return FRL_OK;
}

static bool is_started(const struct pool *pool)
{
    return atomic_load_explicit(&pool->started_generation, memory_order_acquire) ==
           process_generation();
}

frl_status pool_start(struct pool *pool)
{
    if (pool->threads == 1 || is_started(pool))
        return FRL_OK;
    MUTEX_SCOPE(&pool->starting);
    if (is_started(pool))
        return FRL_OK;
    crew_dismiss(&pool->crew);

    __attribute__((cleanup(crew_dismiss))) struct crew *crew =
        memory_zeroed(1, sizeof *crew + (size_t)pool->threads * sizeof(struct lane) + SEPARATION);
    if (!crew)
        return FRL_OUT_OF_MEMORY;
    crew->generation = process_generation();
    for (; crew->worker_count < pool->threads - 1; crew->worker_count++) {
        struct lane *lane = &crew->lanes[crew->worker_count + 1];

        lane->crew = crew;
        FRL_TRY(thread_start("ferrule-worker", worker_main, lane, &lane->thread));
    }
    pool->crew = FRL_MOVE(crew);
    pool->started_generation = process_generation();
    return FRL_OK;
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->threads : 1;
}

bool pool_go_alone(bool alone)
{
    const bool previous = caller.goes_alone;

    caller.goes_alone = alone;
    return previous;
}

void pool_keep_tally(struct pool_tally *tally)
{
    caller.tally = tally;
}

static void share(struct crew *crew, struct loop loop)
{
    crew->loop = loop;
    for (int64_t i = 0, first = 0, end; i < loop.lane_count; i++, first = end) {
        end = share_start(loop.count, loop.lane_count, i + 1);
        atomic_store_explicit(&crew->lanes[i].state, (uint64_t)(end - first) * (one_unfinished + 1),
                              memory_order_release);
    }
    /* One fence for all the stores, so that their cache misses overlap. */
    atomic_thread_fence(memory_order_seq_cst);
    for (int64_t i = 1; i < loop.lane_count; i++)
        wake(&crew->lanes[i].sleeps);
    for (int64_t i = 0; i < loop.lane_count; i++)
        drain(crew, i, 0);
    /* The halt's callback has forked, and the workers' tasks are lost to this process. */
    if (loop.halt && crew->generation != process_generation()) {
        loop.halt->has_come = true;
        return;
    }
    for (int64_t i = 0; i < loop.lane_count; i++)
        await(crew, &crew->lanes[i], UINT64_MAX, true, &crew->caller_sleeps);
}

/* It looks before it writes, since clones that find the pool busy ask again at every loop. */
static bool take(struct crew *crew)
{
    return !atomic_load_explicit(&crew->in_use, memory_order_relaxed) &&
           !atomic_exchange_explicit(&crew->in_use, true, memory_order_acquire);
}

int32_t thread_id(void)
{
    return (int32_t)syscall(SYS_gettid);
}

struct timed_loop {
    pool_task task;
    const void *context;
    struct pool_span *spans;
};

static void time_task(const void *context, int64_t index, int worker)
{
    const struct timed_loop *loop = context;
    struct pool_span *span = &loop->spans[worker];
    const int64_t start = clock_now();

    loop->task(loop->context, index, worker);
    if (!span->thread)
        *span = (struct pool_span){start, .thread = thread_id()};
    span->end = clock_now();
    span->busy += span->end - start;
}

void pool_for(struct pool *pool, int64_t count, pool_task task, const void *context)
{
    if (count < 2 || count > INT32_MAX || !pool || !is_started(pool) || caller.goes_alone ||
        !take(pool->crew)) {
        for (int64_t index = 0; index < count && !halt_is_due(); index++)
            task(context, index, 0);
        return;
    }
    struct pool_tally *tally = caller.tally;
    const int64_t start = tally ? clock_now() : 0;
    const struct timed_loop timed = {task, context,
                                     tally && tally->pool == pool ? tally->spans : NULL};

    share(pool->crew, (struct loop){.task = timed.spans ? time_task : task,
                                    .context = timed.spans ? &timed : context,
                                    .count = count,
                                    .lane_count = min64(count, pool->threads),
                                    .halt = halt_current()});
    atomic_store_explicit(&pool->crew->in_use, false, memory_order_release);
    if (tally) {
        tally->most_tasks = max64(tally->most_tasks, count);
        tally->nanoseconds += clock_now() - start;
    }
}
