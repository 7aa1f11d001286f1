/* A thread looks at its halt once for each tick of the coarse clock. */
#include "base/threads/halt.h"

#include <time.h>

static _Thread_local struct {
    struct halt_heeder heeder;
    long last_tick;
} own;

bool halt_is_due(void)
{
    const struct halt_heeder heeder = own.heeder;
    struct timespec now;

    if (!heeder.halt)
        return false;
    if (atomic_load_explicit(&heeder.halt->has_come, memory_order_relaxed))
        return true;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    if (now.tv_nsec == own.last_tick)
        return false;
    own.last_tick = now.tv_nsec;
    if (!heeder.halt->is_due(heeder.halt->context, heeder.is_owner))
        return false;
    heeder.halt->has_come = true;
    return true;
}

struct halt *halt_current(void)
{
    return own.heeder.halt;
}

struct halt_heeder halt_heed(struct halt_heeder heeder)
{
    const struct halt_heeder previous = own.heeder;

    own.heeder = heeder;
    return previous;
}
