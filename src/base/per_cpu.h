/* What every run of every thread would otherwise write, kept once for each CPU. A thread can move
 * at any moment, so each place is still changed atomically; it is only rarely contended. */
#ifndef FRL_BASE_PER_CPU_H
#define FRL_BASE_PER_CPU_H

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    CPU_PLACES = 64,
    CPU_PLACE_BYTES = 64
};

static inline unsigned cpu_place(void)
{
    return (unsigned)sched_getcpu() % CPU_PLACES;
}

struct spread_count {
    struct {
        _Alignas(CPU_PLACE_BYTES) _Atomic int64_t part;
    } places[CPU_PLACES];
};

static inline void spread_count_add(struct spread_count *count, int64_t change)
{
    atomic_fetch_add_explicit(&count->places[cpu_place()].part, change, memory_order_relaxed);
}

/* Exact while nothing changes it. */
static inline int64_t spread_count_total(const struct spread_count *count)
{
    int64_t total = 0;

    for (int i = 0; i < CPU_PLACES; i++)
        total += count->places[i].part;
    return total;
}

#endif
