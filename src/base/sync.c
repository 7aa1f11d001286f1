/* Striped locks, futexes and the fork handlers. */
#include "base/sync.h"

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/fault.h"
#include "base/handle.h"

enum {
    LOCK_BITS = 5,
    LOCK_COUNT = 1 << LOCK_BITS,
    NANOSECONDS = 1000000000
};

static struct {
    _Alignas(64) pthread_mutex_t mutex;
} locks[LOCK_COUNT] = {[0 ... LOCK_COUNT - 1] = {PTHREAD_MUTEX_INITIALIZER}};

static _Atomic uint32_t generation = 1;

pthread_mutex_t *lock_acquire(const void *address)
{
    size_t index = (uintptr_t)address * 0x9E3779B97F4A7C15U >> (64 - LOCK_BITS);

    pthread_mutex_lock(&locks[index].mutex);
    return &locks[index].mutex;
}

static void take_every_lock(void)
{
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_lock(&locks[i].mutex);
}

static void release_every_lock(void)
{
    for (size_t i = 0; i < LOCK_COUNT; i++)
        pthread_mutex_unlock(&locks[i].mutex);
}

static void start_child(void)
{
    generation++;
    handle_forget_other_threads();
    descriptors_close_inherited();
    release_every_lock();
}

/* Before the host's constructors, which may use the library. The host's own fork handlers then run
 * outside ours, and may call it too. */
__attribute__((constructor(101))) static void register_fork_handlers(void)
{
    pthread_atfork(take_every_lock, release_every_lock, start_child);
}

uint32_t process_generation(void)
{
    return atomic_load_explicit(&generation, memory_order_relaxed);
}

int64_t clock_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * NANOSECONDS + now.tv_nsec;
}

int64_t deadline_after(double seconds)
{
    const double thirty_years = 1e9;

    if (seconds >= thirty_years)
        return NO_DEADLINE;
    return clock_now() + (seconds > 0 ? (int64_t)(seconds * NANOSECONDS) : 0);
}

bool word_wait(_Atomic uint32_t *word, uint32_t expected, int64_t deadline)
{
    struct timespec until = {deadline / NANOSECONDS, deadline % NANOSECONDS};

    syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, expected,
            deadline == NO_DEADLINE ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    return deadline == NO_DEADLINE || clock_now() < deadline;
}

void word_wake_all(_Atomic uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

struct mutex *mutex_lock(struct mutex *mutex)
{
    for (;;) {
        uint32_t state = mutex->state;
        const uint32_t ours = process_generation() << 1;

        if (state >> 1 != ours >> 1) {
            if (atomic_compare_exchange_weak(&mutex->state, &state, ours))
                return mutex;
        } else if (atomic_compare_exchange_weak(&mutex->state, &state, ours | 1)) {
            word_wait(&mutex->state, ours | 1, NO_DEADLINE);
        }
    }
}

void mutex_unlock(struct mutex **mutex)
{
    if (atomic_exchange(&(*mutex)->state, 0) & 1)
        word_wake_all(&(*mutex)->state);
}

frl_status thread_start(const char *name, void *(*body)(void *), void *argument, pthread_t *out)
{
    static const int synchronous[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked;
    sigset_t previous;

    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof synchronous / sizeof *synchronous; i++)
        sigdelset(&blocked, synchronous[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &previous);
    int code = fault_fires(FAULT_THREAD_START) ? EAGAIN : pthread_create(out, NULL, body, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (code != 0)
        return error_from_errno(code, "a thread could not be started");
    pthread_setname_np(*out, name);
    return FRL_OK;
}
