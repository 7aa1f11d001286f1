/* The GPU's memory. All work on it has ended by the time its owner lets it go, so a block can be
 * freed, and used again, with no regard to streams. */
#include <time.h>

#include "backend/cuda/gpu.h"

/* Inside the gate. */
static void give_memory(const struct gpu *gpu, CUdeviceptr address)
{
    if (gpu->memory) {
        vendor.cuMemFreeAsync(address, gpu->stream);
        vendor.cuStreamSynchronize(gpu->stream);
    } else {
        vendor.cuMemFree(address);
    }
}

static frl_status take_memory(const struct gpu *gpu, size_t bytes, bool staging, void **out)
{
    CUdeviceptr address = 0;

    GATE_SCOPE(gpu->card->context);
    if (fault_fires(FAULT_DEVICE_ALLOCATION))
        return driver_failure(CUDA_ERROR_OUT_OF_MEMORY, "an injected fault");
    if (staging) {
        DRIVER_TRY(cuMemHostAlloc, out, bytes, CU_MEMHOSTALLOC_PORTABLE);
        return FRL_OK;
    }
    CUresult result =
        gpu->memory ? vendor.cuMemAllocFromPoolAsync(&address, bytes, gpu->memory, gpu->stream)
                    : vendor.cuMemAlloc(&address, bytes);
    /* After a failure too: the pool then gives back what it gathered in the attempt. */
    CUresult waited = vendor.cuStreamSynchronize(gpu->stream);

    if (!result && waited)
        give_memory(gpu, address);
    if (result || waited)
        return driver_failure(result ? result : waited, "an allocation");
    *out = (void *)address;
    return FRL_OK;
}

static frl_status space_allocate(struct space *space, size_t bytes, bool staging, void **out)
{
    struct gpu *gpu = (struct gpu *)space;

    FRL_TRY(budget_charge(gpu->budget, staging ? 0 : bytes), "GPU memory");
    frl_status status = take_memory(gpu, bytes ? bytes : 1, staging, out);
    if (status != FRL_OK)
        budget_refund(gpu->budget, staging ? 0 : bytes);
    FRL_TRY(status, "allocating %zu bytes", bytes);
    return FRL_OK;
}

static void space_free(struct space *space, void *data, size_t bytes, bool staging)
{
    struct gpu *gpu = (struct gpu *)space;

    budget_refund(gpu->budget, staging ? 0 : bytes);
    if (!gate_try_enter(gpu->card->context))
        return;
    if (staging)
        vendor.cuMemFreeHost(data);
    else
        give_memory(gpu, (CUdeviceptr)data);
    gate_leave(gpu->card->context);
}

static frl_status space_clear(struct space *space, void *data, size_t bytes)
{
    const struct gpu *gpu = (struct gpu *)space;

    GATE_SCOPE(gpu->card->context);
    DRIVER_TRY(cuMemsetD8Async, (CUdeviceptr)data, 0, bytes, gpu->stream);
    DRIVER_TRY(cuStreamSynchronize, gpu->stream);
    return FRL_OK;
}

frl_status gpu_transfer(CUstream stream, enum transfer_direction direction, void *destination,
                        const void *source, size_t bytes)
{
    if (direction == HOST_TO_DEVICE)
        DRIVER_TRY(cuMemcpyHtoDAsync, (CUdeviceptr)destination, source, bytes, stream);
    else
        DRIVER_TRY(cuMemcpyDtoHAsync, destination, (CUdeviceptr)source, bytes, stream);
    return FRL_OK;
}

static frl_status space_transfer(struct space *space, enum transfer_direction direction,
                                 void *destination, const void *source, size_t bytes)
{
    const struct gpu *gpu = (struct gpu *)space;

    GATE_SCOPE(gpu->card->context);
    FRL_TRY(gpu_transfer(gpu->stream, direction, destination, source, bytes));
    DRIVER_TRY(cuStreamSynchronize, gpu->stream);
    return FRL_OK;
}

static frl_status space_copy(struct space *space, const struct walk *walk, size_t element_size,
                             void *destination, const void *source)
{
    const struct gpu *gpu = (struct gpu *)space;
    struct copy_arguments arguments = {gpu_walk_from(walk), (int)element_size};

    arguments.walk.data[0] = destination;
    arguments.walk.data[1] = (void *)source;
    GATE_SCOPE(gpu->card->context);
    FRL_TRY(gpu_copy(gpu, gpu->stream, arguments));
    DRIVER_TRY(cuStreamSynchronize, gpu->stream);
    return FRL_OK;
}

/* A host address would fault in a kernel, and that would break the context for the whole process.
 */
static frl_status space_adopt(struct space *space, const void *data)
{
    const struct gpu *gpu = (struct gpu *)space;
    int ordinal = -1;

    GATE_SCOPE(gpu->card->context);
    vendor.cuPointerGetAttribute(&ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)data);
    FRL_CHECK(ordinal == space->ordinal, FRL_INVALID_ARGUMENT,
              "the address %p is not in the memory of cuda:%d", data, space->ordinal);
    DRIVER_TRY(cuStreamSynchronize, CU_STREAM_LEGACY);
    return FRL_OK;
}

/* The driver refuses a wait that takes in a stream whose graph is being captured. A capture is soon
 * over, unless it is this thread's. */
static void space_reclaim(struct space *space, bool from_any_stream)
{
    enum {
        PATIENCE_MILLISECONDS = 1000
    };
    CUcontext context = ((struct gpu *)space)->card->context;

    if (!gate_try_enter(context))
        return;
    for (int waited = 0; waited < PATIENCE_MILLISECONDS; waited++) {
        const CUresult result = from_any_stream ? vendor.cuCtxSynchronize()
                                                : vendor.cuStreamSynchronize(CU_STREAM_LEGACY);

        if (result != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED &&
            result != CUDA_ERROR_STREAM_CAPTURE_IMPLICIT)
            break;
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    }
    gate_leave(context);
}

void gpu_space_init(struct space *space)
{
    space->type = FRL_DEVICE_CUDA;
    space->allocate = space_allocate;
    space->free = space_free;
    space->clear = space_clear;
    space->transfer = space_transfer;
    space->copy = space_copy;
    space->adopt = space_adopt;
    space->reclaim = space_reclaim;
}
