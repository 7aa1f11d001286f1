/* Loading NVIDIA's libraries, and putting their errors into words. */
#include "backend/cuda/vendor.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SYMBOL_ROW(name) {EXPANDED(name), &vendor.name},
#define DNN_PART(name) "libcudnn_" name ".so." EXPANDED(CUDNN_MAJOR)

/* The units of a CUDA version's two parts. */
enum {
    MAJOR = 1000,
    MINOR = 10
};

struct vendor vendor;

static const struct library driver = {.file = "libcuda.so.1",
                                      .product = "NVIDIA's driver",
                                      .symbols =
                                          (const struct symbol[]){DRIVER_FUNCTIONS(SYMBOL_ROW){0}}};
static const struct library blas = {.file = "libcublasLt.so." EXPANDED(CUBLAS_VER_MAJOR),
                                    .product = "cuBLAS " EXPANDED(CUBLAS_VER_MAJOR),
                                    .symbols =
                                        (const struct symbol[]){BLAS_FUNCTIONS(SYMBOL_ROW){0}}};
static const struct library dnn = {.file = "libcudnn.so." EXPANDED(CUDNN_MAJOR),
                                   .product = "cuDNN " EXPANDED(CUDNN_MAJOR),
                                   .symbols =
                                       (const struct symbol[]){DNN_FUNCTIONS(SYMBOL_ROW){0}}};

frl_status library_load(const struct library *library)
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
        memcpy(symbol->place, &address, sizeof address);
    }
    return FRL_OK;
}

/* As cuDNN would find it: in the process already, beside the main library, or on the loader's path.
 */
static frl_status load_dnn_part(const char *file)
{
    const int mode = RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE;
    Dl_info front = {0};
    const char *slash =
        dladdr((void *)vendor.cudnnGetVersion, &front) ? strrchr(front.dli_fname, '/') : NULL;
    char beside[PATH_MAX] = "";

    if (slash)
        snprintf(beside, sizeof beside, "%.*s/%s", (int)(slash - front.dli_fname), front.dli_fname,
                 file);
    FRL_CHECK(
        dlopen(file, mode | RTLD_NOLOAD) || dlopen(access(beside, F_OK) == 0 ? beside : file, mode),
        FRL_DEVICE_UNAVAILABLE, "%s lacks its part %s (%s). Install all of %s, or use --device cpu",
        dnn.file, file, dlerror(), dnn.product);
    gate_rearm(AFTER_LOADING);
    return FRL_OK;
}

/* cuDNN's main library only forwards. Its first call aborts the process if the first of these is
 * missing, and without the others it has no convolution. */
static frl_status load_dnn(void)
{
    static const char *const parts[] = {DNN_PART("graph"), DNN_PART("engines_precompiled"),
                                        DNN_PART("engines_runtime_compiled"),
                                        DNN_PART("heuristic")};

    FRL_TRY(library_load(&dnn));
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        FRL_TRY(load_dnn_part(parts[i]));
    return FRL_OK;
}

frl_status vendor_load(void)
{
    static bool loaded;
    int version = 0;

    if (loaded)
        return FRL_OK;
    FRL_TRY(library_load(&driver));
    DRIVER_TRY(cuDriverGetVersion, &version);
    FRL_CHECK(
        version / MAJOR >= CUDA_VERSION / MAJOR, FRL_DEVICE_UNAVAILABLE,
        "NVIDIA's driver supports CUDA %d.%d, but Ferrule was built for CUDA %d. Update the driver",
        version / MAJOR, version % MAJOR / MINOR, CUDA_VERSION / MAJOR);
    DRIVER_TRY(cuInit, 0);
    FRL_TRY(library_load(&blas));
    FRL_TRY(load_dnn());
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

    FRL_CHECK(result != CUDA_ERROR_UNSUPPORTED_PTX_VERSION &&
                  result != CUDA_ERROR_JIT_COMPILER_NOT_FOUND &&
                  result != CUDA_ERROR_NO_BINARY_FOR_GPU,
              FRL_DEVICE_UNAVAILABLE,
              "this build has no binary code for the GPU, and the driver cannot compile its PTX. "
              "Update the driver to one for CUDA %d.%d or later, or build Ferrule with the GPU in "
              "FERRULE_CUDA_ARCHITECTURES",
              CUDA_VERSION / MAJOR, CUDA_VERSION % MAJOR / MINOR);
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
