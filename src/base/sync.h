/* Locks, sleeping, threads and the clock, all of which stay usable after fork. */
#ifndef FRL_BASE_SYNC_H
#define FRL_BASE_SYNC_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/status.h"

/* Striped locks, for short sections: an object borrows one of a fixed set, chosen by address, so
 * that fork can take them all. Two objects may share one. So under a lock never take another, drop
 * a reference, block, call out, or allocate on a device's budget. */
pthread_mutex_t *lock_acquire(const void *address);

static inline void lock_release(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a declaration */
#define LOCK_SCOPE(address) \
    __attribute__((cleanup(lock_release), unused)) pthread_mutex_t *lock_ = lock_acquire(address)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Starts at 1, and is higher in each forked child than in its parent. What was marked with an
 * earlier generation belongs to threads that this process does not have. */
uint32_t process_generation(void);

#define NO_DEADLINE INT64_MAX

/* Monotonic nanoseconds. */
int64_t clock_now(void);

/* The moment `seconds` from now, and never earlier; NO_DEADLINE if that is as far off as
 * FRL_FOREVER. */
int64_t deadline_after(double seconds);

static inline frl_status check_timeout(double seconds)
{
    FRL_CHECK(!__builtin_isnan(seconds), FRL_INVALID_ARGUMENT, "the timeout is not a number");
    return FRL_OK;
}

/* Sleeps while `*word == expected`, and may return early. False once the deadline has passed. */
bool word_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline);
void word_wake_all(_Atomic uint32_t *word);

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

/* A mutex that may be held for long. In a forked child it is free, whoever held it. All zeros is
 * free. */
struct mutex {
    _Atomic uint32_t state; /* twice the holder's generation, plus 1 if another waits */
};

struct mutex *mutex_lock(struct mutex *mutex);
void mutex_unlock(struct mutex **mutex);

#define MUTEX_SCOPE(mutex_address) \
    __attribute__((cleanup(mutex_unlock), unused)) struct mutex *mutex_ = mutex_lock(mutex_address)

/* Starts a thread that leaves asynchronous signals to the host's threads. */
frl_status thread_start(const char *name, void *(*body)(void *), void *argument, pthread_t *out);

#endif
