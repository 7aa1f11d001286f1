/* Devices: a thread pool, a memory budget, and the back ends that lower models for them. */
#ifndef FRL_PROGRAM_DEVICE_H
#define FRL_PROGRAM_DEVICE_H

#include "backend/backend.h"
#include "base/handle.h"

/* Reference-counted and immutable. */
struct device {
    struct object object;
    struct budget *budget;
    struct pool *pool;
    const struct backend *cpu;
    const struct backend *accelerator; /* or NULL */
    frl_device_info info;
    struct device *whole; /* a reference, if this is a part of that one with a limit of its own */
};

static inline struct space *device_space(const struct device *device)
{
    return device->accelerator ? device->accelerator->space : NULL;
}

#endif
