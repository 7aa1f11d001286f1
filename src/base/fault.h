/* Fault injection: every allocation, file read and thread start asks here whether to fail. */
#ifndef FRL_BASE_FAULT_H
#define FRL_BASE_FAULT_H

#include <stdbool.h>
#include <stdint.h>

enum fault_kind {
    FAULT_NONE,
    FAULT_ALLOCATION,
    FAULT_FILE_READ,
    FAULT_THREAD_START,
    FAULT_DEVICE_ALLOCATION,
    FAULT_LIBRARY_CALL, /* into FFmpeg */
};

/* Lets `skip` operations of `kind` pass, then fails one, or all from there on if `persistent`. */
void fault_arm(enum fault_kind kind, int64_t skip, bool persistent);

/* Stops injecting, and tells whether a fault fired. */
bool fault_disarm(void);

bool fault_fires(enum fault_kind kind);

#endif
