/* The loop over faults. */
#include "support/fault_sweep.h"

#include <stdio.h>

#include "support/harness.h"

/* Tells whether the fault fired. */
static bool try_fault(const struct fault_trial *trial, enum fault_kind kind, int64_t skip_count,
                      bool persistent)
{
    int64_t blocks = probe_live_blocks();
    int64_t handles = probe_live_handles();

    if (trial->prepare)
        trial->prepare(trial->context);
    probe_arm(kind, skip_count, persistent);
    frl_status status = trial->attempt(trial->context);
    bool fired = probe_disarm();

    if (fired) {
        if (kind == FAULT_FILE_READ)
            CHECK_FAILS(status, FRL_IO_ERROR, "cannot read");
        else
            CHECK_FAILS(status, FRL_OUT_OF_MEMORY,
                        kind == FAULT_THREAD_START ? "thread" : "memory");
        if (trial->after_failure)
            trial->after_failure(trial->context);
        status = trial->attempt(trial->context);
    }
    CHECK_OK(status);
    trial->finish(trial->context);
    CHECK(probe_live_handles() == handles);
    CHECK(probe_live_blocks() == blocks);
    return fired;
}

int64_t sweep_faults(const struct fault_trial *trial, enum fault_kind kind)
{
    int64_t places = 0;

    while (try_fault(trial, kind, places, false))
        try_fault(trial, kind, places++, true);
    return places;
}
