/* The exported forms of the library's counters and fault injection. */
#include "support/probe.h"

#include "base/handle.h"

int64_t probe_live_blocks(void)
{
    return memory_live_blocks();
}

int64_t probe_live_handles(void)
{
    return handle_live_count();
}

void probe_arm(enum fault_kind kind, int64_t skip, bool persistent)
{
    fault_arm(kind, skip, persistent);
}

bool probe_disarm(void)
{
    return fault_disarm();
}
