/* Loading NVIDIA's libraries, and putting their errors into words. */
#include "backend/cuda/vendor.h"

#include <dlfcn.h>
#include <string.h>

/* The headers define many names as macros for their newest versions. */
#define SPELLED(name) #name
#define EXPANDED(name) SPELLED(name)
#define SYMBOL_ROW(name) {EXPANDED(name), offsetof(struct vendor, name)},

struct vendor vendor;

struct symbol {
    const char *name;
    size_t offset;
};

struct library {
    const char *file;
    const char *product;
    const struct symbol *symbols;
};

static const struct library driver = {"libcuda.so.1", "NVIDIA's driver",
                                      (const struct symbol[]){DRIVER_FUNCTIONS(SYMBOL_ROW){0}}};
static const struct library blas = {"libcublasLt.so." EXPANDED(CUBLAS_VER_MAJOR),
                                    "cuBLAS " EXPANDED(CUBLAS_VER_MAJOR),
                                    (const struct symbol[]){BLAS_FUNCTIONS(SYMBOL_ROW){0}}};
static const struct library dnn = {"libcudnn.so." EXPANDED(CUDNN_MAJOR),
                                   "cuDNN " EXPANDED(CUDNN_MAJOR),
                                   (const struct symbol[]){DNN_FUNCTIONS(SYMBOL_ROW){0}}};

/* It is never unloaded. */
static frl_status load(const struct library *library)
{
    void *handle = dlopen(library->file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    FRL_CHECK(handle, FRL_DEVICE_UNAVAILABLE,
              "%s was not found (%s). Install %s, or use --device cpu", library->file, dlerror(),
              library->product);
    gate_rearm(AFTER_LOADING);
    for (const struct symbol *symbol = library->symbols; symbol->name; symbol++) {
        void *address = dlsym(handle, symbol->name);

        FRL_CHECK(address, FRL_DEVICE_UNAVAILABLE, "%s is too old: it lacks %s. Update %s",
                  library->file, symbol->name, library->product);
        memcpy((char *)&vendor + symbol->offset, &address, sizeof address);
    }
    return FRL_OK;
}

frl_status vendor_load(void)
{
    enum {
        MAJOR = 1000
    };
    static bool loaded;
    int version = 0;

    if (loaded)
        return FRL_OK;
    FRL_TRY(load(&driver));
    DRIVER_TRY(cuDriverGetVersion, &version);
    FRL_CHECK(
        version / MAJOR >= CUDA_VERSION / MAJOR, FRL_DEVICE_UNAVAILABLE,
        "NVIDIA's driver supports CUDA %d.%d, but Ferrule was built for CUDA %d. Update the driver",
        version / MAJOR, version % MAJOR / 10, CUDA_VERSION / MAJOR);
    DRIVER_TRY(cuInit, 0);
    FRL_TRY(load(&blas));
    FRL_TRY(load(&dnn));
    loaded = true;
    return FRL_OK;
}

static frl_status failure(bool out_of_memory, const char *what, const char *reason)
{
    if (out_of_memory)
        return FRL_FAIL(FRL_OUT_OF_MEMORY,
                        "the GPU is out of memory (in %s). Use a smaller batch, or trim the device",
                        what);
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE, "%s failed: %s", what,
                    reason ? reason : "the library gives no reason");
}

frl_status driver_failure(CUresult result, const char *what)
{
    const char *reason = NULL;

    vendor.cuGetErrorString(result, &reason);
    return failure(result == CUDA_ERROR_OUT_OF_MEMORY, what, reason);
}

frl_status blas_failure(cublasStatus_t result, const char *what)
{
    return failure(result == CUBLAS_STATUS_ALLOC_FAILED, what,
                   vendor.cublasLtGetStatusString(result));
}

frl_status dnn_failure(cudnnStatus_t result, const char *what)
{
    return failure(result == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED, what,
                   vendor.cudnnGetErrorString(result));
}
