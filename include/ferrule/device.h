/* Devices: where models run and tensors live. */
#ifndef FERRULE_DEVICE_H
#define FERRULE_DEVICE_H

#include <ferrule/library.h>

/* id 0 is the shared default CPU. */
typedef struct frl_device {
    uint64_t id;
} frl_device;

typedef enum frl_device_type {
    FRL_DEVICE_CPU = 0,
    FRL_DEVICE_CUDA = 1
} frl_device_type;

typedef struct frl_device_options {
    size_t size;
    /* CPU threads, the caller's included. 0: FERRULE_THREADS, or else what the affinity mask and
     * the cgroup quota allow. */
    int64_t threads;
    /* The most bytes that the device's models, plans, arenas and tensors may hold. A GPU applies it
     * to host and to GPU memory, each. 0: no limit. */
    uint64_t memory_limit;
} frl_device_options;

/* Opens "cpu", "cuda", "cuda:N", or "auto" (the first GPU if it is usable, else the CPU). Each call
 * makes a device of its own, with its own threads and limit. FRL_DEVICE_UNAVAILABLE names what is
 * missing. */
FRL_API frl_status frl_device_open(const char *name, const frl_device_options *options,
                                   frl_device *out);

/* Its models, tensors and streams keep it alive. */
FRL_API frl_status frl_device_release(frl_device device);

typedef struct frl_device_info {
    size_t size;
    frl_device_type type;
    int32_t ordinal;
    int64_t threads;
    char name[32];            /* "cpu", "cuda:0" */
    char instruction_set[32]; /* of the CPU kernels: as FERRULE_ISA names them */
    char description[256];    /* the hardware */
    char notice[512];         /* for "auto": what it chose and why; else empty */
} frl_device_info;

FRL_API frl_status frl_device_get_info(frl_device device, frl_device_info *out);

typedef struct frl_memory_info {
    size_t size;
    uint64_t limit; /* 0: no limit */
    uint64_t host_bytes;
    uint64_t host_peak_bytes;
    uint64_t device_bytes; /* GPU memory; 0 on a CPU */
    uint64_t device_peak_bytes;
} frl_memory_info;

FRL_API frl_status frl_device_get_memory(frl_device device, frl_memory_info *out);

/* Frees what can be rebuilt: cached plans, and the predictors' arenas; a busy one's when its run
 * ends. A load or a run does this by itself before it fails for lack of memory. */
FRL_API frl_status frl_device_trim(frl_device device);

#endif
