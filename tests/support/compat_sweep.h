/* Failing each allocation or thread start of a drop-in's calls in turn. */
#ifndef TESTS_SUPPORT_COMPAT_SWEEP_H
#define TESTS_SUPPORT_COMPAT_SWEEP_H

#include "support/harness.h"

#define STEP(succeeds)    \
    do {                  \
        if (!(succeeds))  \
            return false; \
    } while (0)

/* `attempt` cleans up after itself, and may fail only if a fault has fired. */
static inline void sweep(bool (*attempt)(void), enum fault_kind kind)
{
    int64_t failures = 0;
    bool has_fired = true;

    for (int64_t step = 0; has_fired; step++) {
        probe_arm(kind, step / 2, step % 2);
        const bool has_succeeded = attempt();

        has_fired = probe_disarm();
        CHECK(has_succeeded || has_fired);
        failures += !has_succeeded;
        AWAIT(probe_live_blocks() == 0);
        CHECK(probe_live_handles() == 0);
    }
    CHECK(failures > 0);
}

#endif
