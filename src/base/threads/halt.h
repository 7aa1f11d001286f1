/* Stopping a long kernel before its end. Its outputs are then worthless, and whoever set the halt
 * reports the failure. */
#ifndef FRL_BASE_THREADS_HALT_H
#define FRL_BASE_THREADS_HALT_H

#include <stdatomic.h>
#include <stdbool.h>

struct halt {
    /* Asked every few milliseconds by each thread that works for the owner, and by the owner. */
    bool (*is_due)(const void *context, bool is_owner);
    const void *context;
    _Atomic bool has_come;
};

/* Whether this thread should leave what it is computing. It takes a few nanoseconds, and once it
 * is true it stays so. pool_for asks before each task, so only a long task need ask. */
bool halt_is_due(void);

/* What a thread heeds: a halt, or NULL. */
struct halt_heeder {
    struct halt *halt;
    bool is_owner;
};

struct halt *halt_current(void);

/* Returns the previous setting. */
struct halt_heeder halt_heed(struct halt_heeder heeder);

static inline void halt_restore(const struct halt_heeder *previous)
{
    halt_heed(*previous);
}

#define HALT_SCOPE(own)                                                                   \
    __attribute__((cleanup(halt_restore), unused)) const struct halt_heeder outer_halt_ = \
        halt_heed((struct halt_heeder){own, true})

#endif
