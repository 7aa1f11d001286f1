/* The process-wide fault countdown. */
#include "base/fault.h"

#include <stdatomic.h>

static _Atomic int armed_kind;
static _Atomic int64_t countdown;
static _Atomic bool keeps_failing;

void fault_arm(enum fault_kind kind, int64_t skip, bool persistent)
{
    countdown = skip;
    keeps_failing = persistent;
    armed_kind = (int)kind;
}

bool fault_disarm(void)
{
    armed_kind = FAULT_NONE;
    return countdown < 0;
}

bool fault_fires(enum fault_kind kind)
{
    if (atomic_load_explicit(&armed_kind, memory_order_relaxed) != (int)kind)
        return false;
    int64_t before = atomic_fetch_sub(&countdown, 1);
    return before == 0 || (before < 0 && keeps_failing);
}
