/* Workers that claim tasks from one counter, spin briefly when it is empty, and then sleep. */
#include "base/pool.h"

#include "base/float_state.h"
#include "base/sync.h"

enum {
    /* Bridges the gap between two kernels of a run, and costs little after the last. */
    SPIN_NANOSECONDS = 200000,
    SPINS_PER_CLOCK_READ = 64,
};

static const uint32_t stop_signal = UINT32_MAX;

struct worker {
    struct crew *crew;
    pthread_t thread;
    int index;
};

/* The threads of one process generation. A forked child discards the crew and starts its own. */
struct crew {
    /* Tasks not yet claimed, or stop_signal. The job below is read only after a claim, and cannot
     * change until that task is counted as finished: so a late worker holds up no one. */
    _Atomic uint32_t unclaimed;
    _Atomic uint32_t sleepers;
    pool_task task;
    const void *context;
    uint32_t count;
    char own_line[MEMORY_ALIGNMENT];
    _Atomic uint32_t unfinished;
    _Atomic bool caller_sleeps;
    _Atomic bool in_use;
    uint32_t generation;
    int worker_count;
    struct worker workers[];
};

struct pool {
    struct object object;
    int threads;
    struct turn starting;
    struct crew *crew;
    /* The generation for which `crew` is good. */
    _Atomic uint32_t started_generation;
};

static void work(struct crew *crew, int worker)
{
    uint32_t unclaimed = atomic_load_explicit(&crew->unclaimed, memory_order_relaxed);

    while (unclaimed != 0 && unclaimed != stop_signal) {
        if (!atomic_compare_exchange_weak(&crew->unclaimed, &unclaimed, unclaimed - 1))
            continue;
        crew->task(crew->context, crew->count - unclaimed, worker);
        if (atomic_fetch_sub(&crew->unfinished, 1) == 1 && crew->caller_sleeps)
            word_wake_all(&crew->unfinished);
        unclaimed = atomic_load_explicit(&crew->unclaimed, memory_order_relaxed);
    }
}

/* Tells whether `*word` became zero (or non-zero) within the spinning time. */
static bool spin_until(_Atomic uint32_t *word, bool zero)
{
    int64_t deadline = 0;

    for (;;) {
        for (int i = 0; i < SPINS_PER_CLOCK_READ; i++) {
            if ((atomic_load_explicit(word, memory_order_acquire) == 0) == zero)
                return true;
            cpu_relax();
        }
        int64_t now = clock_now();
        if (deadline == 0)
            deadline = now + SPIN_NANOSECONDS;
        if (now > deadline)
            return false;
    }
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    struct crew *crew = worker->crew;

    float_state_enter();
    while (crew->unclaimed != stop_signal) {
        work(crew, worker->index);
        if (spin_until(&crew->unclaimed, false))
            continue;
        crew->sleepers++;
        word_wait(&crew->unclaimed, 0, NO_DEADLINE);
        crew->sleepers--;
    }
    return NULL;
}

static void crew_dismiss(struct crew **address)
{
    struct crew *crew = FRL_MOVE(*address);

    if (crew && crew->generation == process_generation()) {
        crew->unclaimed = stop_signal;
        word_wake_all(&crew->unclaimed);
        for (int i = 0; i < crew->worker_count; i++)
            pthread_join(crew->workers[i].thread, NULL);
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
    TURN_SCOPE(&pool->starting);
    if (is_started(pool))
        return FRL_OK;
    crew_dismiss(&pool->crew);

    __attribute__((cleanup(crew_dismiss))) struct crew *crew =
        memory_zeroed(1, sizeof *crew + (size_t)pool->threads * sizeof(struct worker));
    if (!crew)
        return FRL_OUT_OF_MEMORY;
    crew->generation = process_generation();
    for (; crew->worker_count < pool->threads - 1; crew->worker_count++) {
        struct worker *worker = &crew->workers[crew->worker_count];

        worker->crew = crew;
        worker->index = crew->worker_count + 1;
        FRL_TRY(thread_start("ferrule-worker", worker_main, worker, &worker->thread));
    }
    pool->crew = FRL_MOVE(crew);
    pool->started_generation = process_generation();
    return FRL_OK;
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->threads : 1;
}

static void wait_for_workers(struct crew *crew)
{
    if (spin_until(&crew->unfinished, true))
        return;
    crew->caller_sleeps = true;
    for (uint32_t left = crew->unfinished; left != 0; left = crew->unfinished)
        word_wait(&crew->unfinished, left, NO_DEADLINE);
    crew->caller_sleeps = false;
}

static _Thread_local bool goes_alone;

bool pool_go_alone(bool alone)
{
    const bool previous = goes_alone;

    goes_alone = alone;
    return previous;
}

void pool_for(struct pool *pool, int64_t count, pool_task task, const void *context)
{
    bool shareable = count > 1 && count < stop_signal && pool && is_started(pool) && !goes_alone;
    struct crew *crew = shareable ? pool->crew : NULL;

    if (!crew || atomic_exchange_explicit(&crew->in_use, true, memory_order_acquire)) {
        for (int64_t index = 0; index < count; index++)
            task(context, index, 0);
        return;
    }
    crew->task = task;
    crew->context = context;
    crew->count = (uint32_t)count;
    atomic_store_explicit(&crew->unfinished, crew->count, memory_order_relaxed);
    crew->unclaimed = crew->count;
    if (crew->sleepers)
        word_wake_all(&crew->unclaimed);
    work(crew, 0);
    wait_for_workers(crew);
    atomic_store_explicit(&crew->in_use, false, memory_order_release);
}
