/* The entry point, and the core's functions that have state, as calls through its table. Those that
 * have none are linked in. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "backend/cuda/gpu.h"

static const struct core_services *_Atomic core;

FRL_API frl_status frl_private_cuda_open(const struct core_services *services, int ordinal,
                                         uint64_t memory_limit, const struct backend **out);

frl_status frl_private_cuda_open(const struct core_services *services, int ordinal,
                                 uint64_t memory_limit, const struct backend **out)
{
    const struct core_services *first = NULL;

    if (services->revision != PLUGIN_REVISION || strcmp(services->version, FERRULE_VERSION) != 0)
        return FRL_UNSUPPORTED;
    if (!atomic_compare_exchange_strong(&core, &first, services) && first != services) {
        services->error_record("another copy of Ferrule in this process uses the same CUDA "
                               "plug-in. Give each copy its own");
        return FRL_DEVICE_UNAVAILABLE;
    }
    return gpu_open(ordinal, memory_limit, out);
}

#define FORWARD_MESSAGE(name)                                  \
    void name(const char *format, ...)                         \
    {                                                          \
        char message[ERROR_CAPACITY];                          \
        va_list arguments;                                     \
        va_start(arguments, format);                           \
        vsnprintf(message, sizeof message, format, arguments); \
        va_end(arguments);                                     \
        core->name("%s", message);                             \
    }

FORWARD_MESSAGE(error_record)
FORWARD_MESSAGE(error_prefix)

/* clang-format off */
void *memory_alloc(size_t bytes) { return core->memory_alloc(bytes); }
void *memory_zeroed(size_t count, size_t size) { return core->memory_zeroed(count, size); }
void memory_free(void *block) { core->memory_free(block); }
frl_status budget_open(uint64_t limit, struct budget **out) { return core->budget_open(limit, out); }
void budget_close(struct budget *budget) { core->budget_close(budget); }
frl_status budget_charge(struct budget *budget, size_t bytes) { return core->budget_charge(budget, bytes); }
void budget_refund(struct budget *budget, size_t bytes) { core->budget_refund(budget, bytes); }
bool fault_fires(enum fault_kind kind) { return core->fault_fires(kind); }
uint32_t process_generation(void) { return core->process_generation(); }
struct mutex *mutex_lock(struct mutex *mutex) { return core->mutex_lock(mutex); }
void mutex_unlock(struct mutex **mutex) { core->mutex_unlock(mutex); }
int pool_threads(const struct pool *pool) { return core->pool_threads(pool); }
/* clang-format on */

void pool_for(struct pool *pool, int64_t count, pool_task task, const void *context)
{
    core->pool_for(pool, count, task, context);
}

frl_status thread_start(const char *name, void *(*body)(void *), void *argument, pthread_t *out)
{
    return core->thread_start(name, body, argument, out);
}

frl_status tensor_create_in(struct space *space, frl_dtype dtype, const struct shape *shape,
                            struct tensor **out)
{
    return core->tensor_create_in(space, dtype, shape, out);
}
