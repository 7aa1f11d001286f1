/* The thread pool. */
#include <unistd.h>

#include "base/sync.h"

#include "base/threads/pool.h"
#include "support/unit.h"

enum {
    THREADS = 4,
    MOST_TASKS = 50
};

struct tally {
    int visits[MOST_TASKS];
    atomic_int busy[THREADS];
    atomic_int clashes;
    atomic_int arrivals;
};

static void count_visit(const void *context, int64_t index, int worker)
{
    struct tally *tally = (struct tally *)context;

    tally->clashes += tally->busy[worker]++;
    tally->visits[index]++;
    tally->busy[worker]--;
}

/* Returns NULL if each task ran once, and no two at once had one worker number. */
static void *call_many_times(void *pool)
{
    for (int round = 0; round < 2000; round++) {
        struct tally tally = {0};

        pool_for(pool, round % MOST_TASKS, count_visit, &tally);
        for (int i = 0; i < MOST_TASKS; i++) {
            if (tally.visits[i] != (i < round % MOST_TASKS) || tally.clashes)
                return pool;
        }
    }
    return NULL;
}

static void each_task_runs_once_though_callers_compete(void **state)
{
    FRL_AUTO(pool) *pool = NULL;
    pthread_t rival;
    void *failure = NULL;

    assert_true(pool_create(THREADS, &pool) == FRL_OK && pool_start(pool) == FRL_OK);
    assert_int_equal(pthread_create(&rival, NULL, call_many_times, pool), 0);
    assert_null(call_many_times(pool));
    assert_int_equal(pthread_join(rival, &failure), 0);
    assert_null(failure);
}

static void meet_the_others(const void *context, int64_t index, int worker)
{
    struct tally *tally = (struct tally *)context;

    tally->visits[worker]++;
    for (tally->arrivals++; tally->arrivals < THREADS;)
        usleep(100);
}

static void sleeping_workers_wake_and_all_take_part(void **state)
{
    FRL_AUTO(pool) *pool = NULL;
    struct tally tally = {0};

    alarm(60);
    assert_true(pool_create(THREADS, &pool) == FRL_OK && pool_start(pool) == FRL_OK);
    usleep(50000);
    pool_for(pool, THREADS, meet_the_others, &tally);
    for (int worker = 0; worker < THREADS; worker++)
        assert_int_equal(tally.visits[worker], 1);
}

/* The first task waits for all the others, some of which were meant for its own thread. */
static void hold_up_the_first(const void *context, int64_t index, int worker)
{
    struct tally *tally = (struct tally *)context;

    for (tally->arrivals++; index == 0 && tally->arrivals < MOST_TASKS;)
        usleep(100);
    tally->visits[index]++;
}

static void others_take_over_from_a_thread_that_is_held_up(void **state)
{
    FRL_AUTO(pool) *pool = NULL;
    struct tally tally = {0};
    struct pool_tally shared = {0};

    alarm(60);
    assert_true(pool_create(THREADS, &pool) == FRL_OK && pool_start(pool) == FRL_OK);
    pool_keep_tally(&shared);
    pool_for(pool, MOST_TASKS, hold_up_the_first, &tally);
    pool_keep_tally(NULL);
    for (int i = 0; i < MOST_TASKS; i++)
        assert_int_equal(tally.visits[i], 1);
    assert_int_equal(shared.most_tasks, MOST_TASKS);
}

RUN_TESTS(TEST(each_task_runs_once_though_callers_compete),
          TEST(sleeping_workers_wake_and_all_take_part),
          TEST(others_take_over_from_a_thread_that_is_held_up))
