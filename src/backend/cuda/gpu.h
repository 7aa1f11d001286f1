/* The CUDA back end: its devices, their queues, and launching kernels. */
#ifndef FRL_BACKEND_CUDA_GPU_H
#define FRL_BACKEND_CUDA_GPU_H

#include "backend/cuda/kernels/arguments.h"
#include "backend/cuda/vendor.h"

#define GPU_KERNEL_NUMBER(name) KERNEL_##name,

enum gpu_kernel {
    GPU_KERNELS(GPU_KERNEL_NUMBER) KERNEL_COUNT
};

enum {
    MOST_CARDS = 64
};

/* What a process needs once for each GPU. It is never torn down: the context is the one that other
 * libraries in the process use too, and making it again takes seconds. */
struct card {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction kernels[KERNEL_COUNT];
    cublasLtHandle_t blas;
    struct mutex planning; /* for `dnn` */
    cudnnHandle_t dnn;
    char description[160];
    bool has_pools;
    bool ready;
};

/* One opened device. */
struct gpu {
    struct space space;
    struct backend backend;
    struct card *card;
    struct budget *budget;
    CUmemoryPool memory; /* NULL if the card has no pools */
    CUstream stream;     /* for the space's own calls */
    bool records_graphs;
};

enum {
    MOST_RECORDINGS = 32
};

struct recording {
    uint64_t key, addresses;
    CUgraphExec graph;
    bool warm; /* it has run whole once, so whatever its steps make lazily exists */
    bool failed;
};

struct queue {
    const struct gpu *gpu;
    CUstream stream;
    cudnnHandle_t dnn;                            /* made when first needed */
    struct index_fault *fault;                    /* likewise */
    bool replayed;                                /* in this run */
    struct recording recordings[MOST_RECORDINGS]; /* the most recently used first */
};

extern const struct queue_calls gpu_queue_calls;
extern const struct device_link_calls gpu_link_calls;

frl_status gpu_open(int ordinal, uint64_t memory_limit, const struct backend **out);

/* Sets the space's functions. */
void gpu_space_init(struct space *space);

static inline struct gpu *gpu_of(const struct backend *backend)
{
    return (struct gpu *)backend->space;
}

/* Inside the gate. */
frl_status gpu_launch(const struct gpu *gpu, CUstream stream, enum gpu_kernel kernel,
                      int64_t threads, const void *arguments);
frl_status gpu_transfer(CUstream stream, enum transfer_direction direction, void *destination,
                        const void *source, size_t bytes);

static inline frl_status step_launch(const struct step_call *call, enum gpu_kernel kernel,
                                     int64_t threads, const void *arguments)
{
    return gpu_launch(call->queue->gpu, call->queue->stream, kernel, threads, arguments);
}

/* The kernel for `dtype`, of three that begin with the one for float32. */
static inline enum gpu_kernel kernel_for(enum gpu_kernel float32_kernel, frl_dtype dtype)
{
    return float32_kernel + (dtype == FRL_FLOAT16 ? 1U : dtype == FRL_BFLOAT16 ? 2U : 0U);
}

/* With no data or types yet. */
struct gpu_walk gpu_walk_from(const struct walk *walk);

/* `arguments` has its walk, types and addresses; this widens its elements as far as they allow. */
frl_status gpu_copy(const struct gpu *gpu, CUstream stream, struct copy_arguments arguments);

#endif
