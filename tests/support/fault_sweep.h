/* Fails each allocation, file read and thread start of an operation in turn. Any part that uses the
 * core's allocator, files and threads is covered by describing its operation as a trial. */
#ifndef TESTS_SUPPORT_FAULT_SWEEP_H
#define TESTS_SUPPORT_FAULT_SWEEP_H

#include "support/probe.h"

struct fault_trial {
    /* Optional: makes what the operation needs. No fault is injected here. */
    void (*prepare)(void *context);
    /* The operation. After a failure it is called again, with no fault, and must then succeed. */
    frl_status (*attempt)(void *context);
    /* Optional: checks what a failure left behind. */
    void (*after_failure)(void *context);
    /* Checks the result, and releases it with all that `prepare` made. */
    void (*finish)(void *context);
    void *context;
};

/* Fails operation N of `kind`, once and then for good, for each N until none fires. Each fault must
 * give a fitting status and a message, and leak nothing. Returns the number of places that failed.
 */
int64_t sweep_faults(const struct fault_trial *trial, enum fault_kind kind);

#endif
