/* Opening a GPU. */
#include "backend/cuda/gpu.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backend/cuda/lowerings.h"

enum {
    OLDEST_ARCHITECTURE = 8
};

/* Freed memory up to this much stays with the device, so that outputs cost no system call. */
static const uint64_t idle_bytes_kept = 128 << 20;

extern const char gpu_kernel_image[];

static frl_status describe_card(int ordinal, struct card *card)
{
    char name[96] = "";
    size_t bytes = 0;
    int major = 0, minor = 0, pools = 0;

    DRIVER_TRY(cuDeviceGet, &card->device, ordinal);
    const CUdevice device = card->device;

    DRIVER_TRY(cuDeviceGetName, name, sizeof name, device);
    DRIVER_TRY(cuDeviceTotalMem, &bytes, device);
    DRIVER_TRY(cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    DRIVER_TRY(cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    DRIVER_TRY(cuDeviceGetAttribute, &pools, CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED, device);
    card->has_pools = pools;
    FRL_CHECK(major >= OLDEST_ARCHITECTURE, FRL_DEVICE_UNAVAILABLE,
              "the %s has compute capability %d.%d, and Ferrule needs %d.0 or later", name, major,
              minor, OLDEST_ARCHITECTURE);
    snprintf(card->description, sizeof card->description,
             "%s, %zu GiB, compute capability %d.%d, cuDNN %zu", name, bytes >> 30, major, minor,
             vendor.cudnnGetVersion());
    return FRL_OK;
}

/* After a failure, the next call goes on where this one stopped. */
static frl_status start_card(int ordinal, struct card *card)
{
#define GPU_KERNEL_NAME(name) #name,
    static const char *const names[] = {GPU_KERNELS(GPU_KERNEL_NAME)};

    FRL_TRY(describe_card(ordinal, card));
    if (!card->context)
        DRIVER_TRY(cuDevicePrimaryCtxRetain, &card->context, card->device);
    GATE_SCOPE(card->context);
    if (!card->module)
        DRIVER_TRY(cuModuleLoadData, &card->module, gpu_kernel_image);
    for (size_t i = 0; i < KERNEL_COUNT; i++)
        DRIVER_TRY(cuModuleGetFunction, &card->kernels[i], card->module, names[i]);
    if (!card->blas)
        BLAS_TRY(cublasLtCreate, &card->blas);
    DNN_TRY(cudnnCreate, &card->dnn);
    card->ready = true;
    return FRL_OK;
}

static frl_status find_card(int ordinal, struct card **out)
{
    static struct card cards[MOST_CARDS];
    static struct mutex starting;
    int count = 0;

    GATE_SCOPE(NULL);
    MUTEX_SCOPE(&starting);
    FRL_TRY(vendor_load());
    DRIVER_TRY(cuDeviceGetCount, &count);
    FRL_CHECK(ordinal < count && ordinal < MOST_CARDS, FRL_DEVICE_UNAVAILABLE,
              "there is no such GPU: the driver sees %d", count);
    *out = &cards[ordinal];
    if (cards[ordinal].ready)
        return FRL_OK;
    frl_status status = start_card(ordinal, *out);
    gate_rearm(AFTER_OPENING);
    return status;
}

static void gpu_destroy(struct object *object)
{
    struct gpu *gpu = (struct gpu *)object;

    if (gpu->stream && gate_try_enter(gpu->card->context)) {
        vendor.cuStreamDestroy(gpu->stream);
        if (gpu->memory)
            vendor.cuMemPoolDestroy(gpu->memory);
        gate_leave(gpu->card->context);
    }
    budget_close(gpu->budget);
    memory_free(gpu);
}

static frl_status create_memory(struct gpu *gpu)
{
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, gpu->space.ordinal}};

    GATE_SCOPE(gpu->card->context);
    DRIVER_TRY(cuStreamCreate, &gpu->stream, CU_STREAM_NON_BLOCKING);
    const CUresult result = gpu->card->has_pools ? vendor.cuMemPoolCreate(&gpu->memory, &properties)
                                                 : CUDA_ERROR_NOT_SUPPORTED;

    if (result != CUDA_SUCCESS) {
        gpu->memory = NULL;
        return result == CUDA_ERROR_NOT_SUPPORTED ? FRL_OK
                                                  : driver_failure(result, "cuMemPoolCreate");
    }
    DRIVER_TRY(cuMemPoolSetAttribute, gpu->memory, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD,
               (void *)&idle_bytes_kept);
    return FRL_OK;
}

static frl_status choose_recording(bool *out)
{
    const char *setting = getenv("FERRULE_CUDA_GRAPHS");

    *out = !setting || !*setting || strcmp(setting, "1") == 0;
    FRL_CHECK(*out || strcmp(setting, "0") == 0, FRL_INVALID_ARGUMENT,
              "FERRULE_CUDA_GRAPHS is \"%s\". Set it to 0 or 1", setting);
    return FRL_OK;
}

frl_status gpu_open(int ordinal, uint64_t memory_limit, const struct backend **out)
{
    FRL_AUTO(gpu) *gpu = NULL;

    FRL_TRY(MEMORY_NEW(gpu, 1));
    object_init(&gpu->space.object, gpu_destroy);
    gpu_space_init(&gpu->space);
    gpu->space.ordinal = ordinal;
    FRL_TRY(choose_recording(&gpu->records_graphs));
    FRL_TRY(find_card(ordinal, &gpu->card));
    FRL_TRY(budget_open(memory_limit, &gpu->budget));
    FRL_TRY(create_memory(gpu));
    gpu->backend = (struct backend){
        .type = FRL_DEVICE_CUDA,
        .description = gpu->card->description,
        .precisions = 1U << FRL_PRECISION_FP32 | 1U << FRL_PRECISION_TF32 |
                      1U << FRL_PRECISION_FP16 | 1U << FRL_PRECISION_BF16,
        .tables = gpu_tables,
        .storages = DTYPES_HALF | DTYPE_BIT(FRL_FLOAT32),
        .plan_copy = gpu_plan_copy,
        .space = &gpu->space,
        .budget = gpu->budget,
        .queues = &gpu_queue_calls,
        .links = &gpu_link_calls,
    };
    *out = &FRL_MOVE(gpu)->backend;
    return FRL_OK;
}

frl_status gpu_launch(const struct gpu *gpu, CUstream stream, enum gpu_kernel kernel,
                      int64_t threads, const void *arguments)
{
    int64_t blocks = ceil_div(threads, GPU_BLOCK);

    FRL_CHECK(blocks <= INT32_MAX, FRL_UNSUPPORTED,
              "%" PRId64 " elements are too many for one GPU kernel", threads);
    if (blocks > 0)
        DRIVER_TRY(cuLaunchKernel, gpu->card->kernels[kernel], (unsigned)blocks, 1, 1, GPU_BLOCK, 1,
                   1, 0, stream, (void **)&arguments, NULL);
    return FRL_OK;
}
