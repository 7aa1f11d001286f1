/* What a back-end plug-in and the core hand each other. A plug-in links no core, so that several
 * copies of the library can share a process; it is only used with the core that it was built with.
 */
#ifndef FRL_BACKEND_PLUGIN_H
#define FRL_BACKEND_PLUGIN_H

#include "backend/backend.h"
#include "base/fault.h"
#include "base/sync.h"

/* Raised whenever a private header that plug-ins include changes a layout or a meaning. */
enum {
    PLUGIN_REVISION = 5
};

/* The core's functions that have state. */
/* clang-format off */
#define CORE_SERVICES(ROW) \
    ROW(error_record) ROW(error_prefix) ROW(memory_alloc) ROW(memory_zeroed) ROW(memory_free) \
    ROW(budget_open) ROW(budget_close) ROW(budget_charge) ROW(budget_refund) ROW(fault_fires) \
    ROW(process_generation) ROW(mutex_lock) ROW(mutex_unlock) ROW(pool_for) ROW(pool_threads) \
    ROW(thread_start) ROW(tensor_create_in)
/* clang-format on */

#define CORE_SERVICE_FIELD(name) __typeof__(name) *name; /* NOLINT: a declarator */

struct core_services {
    int revision;
    const char *version;
    CORE_SERVICES(CORE_SERVICE_FIELD)
};

/* The plug-in's one exported function, frl_private_cuda_open. Failing is silent only for a revision
 * or a version that is not its own, which gives FRL_UNSUPPORTED. */
typedef frl_status (*plugin_open_function)(const struct core_services *core, int ordinal,
                                           uint64_t memory_limit, const struct backend **out);

#endif
