/* NVIDIA's libraries, loaded on demand, and the gate that every call into them passes. */
#ifndef FRL_BACKEND_CUDA_VENDOR_H
#define FRL_BACKEND_CUDA_VENDOR_H

#include <cublasLt.h>
#include <cuda.h>
#include <cudnn.h>

#include "backend/plugin.h"

/* clang-format off */
#define DRIVER_FUNCTIONS(ROW) \
    ROW(cuInit) ROW(cuDriverGetVersion) ROW(cuGetErrorString) ROW(cuDeviceGet) ROW(cuDeviceGetCount) \
    ROW(cuDeviceGetName) ROW(cuDeviceGetAttribute) ROW(cuDeviceTotalMem) ROW(cuDeviceCanAccessPeer) \
    ROW(cuDevicePrimaryCtxRetain) ROW(cuCtxPushCurrent) ROW(cuCtxPopCurrent) ROW(cuCtxSynchronize) \
    ROW(cuModuleLoadData) ROW(cuModuleGetFunction) ROW(cuLaunchKernel) \
    ROW(cuStreamCreate) ROW(cuStreamDestroy) ROW(cuStreamSynchronize) ROW(cuStreamQuery) \
    ROW(cuThreadExchangeStreamCaptureMode) \
    ROW(cuStreamBeginCapture) ROW(cuStreamEndCapture) ROW(cuGraphInstantiateWithFlags) \
    ROW(cuGraphLaunch) ROW(cuGraphDestroy) ROW(cuGraphExecDestroy) \
    ROW(cuMemPoolCreate) ROW(cuMemPoolDestroy) ROW(cuMemPoolSetAttribute) \
    ROW(cuMemPoolGetAccess) ROW(cuMemPoolSetAccess) ROW(cuMemAlloc) ROW(cuMemFree) \
    ROW(cuMemAllocFromPoolAsync) ROW(cuMemFreeAsync) ROW(cuMemHostAlloc) ROW(cuMemFreeHost) \
    ROW(cuMemcpyHtoDAsync) ROW(cuMemcpyDtoHAsync) ROW(cuMemsetD8Async) ROW(cuPointerGetAttribute)

#define BLAS_FUNCTIONS(ROW) \
    ROW(cublasLtCreate) ROW(cublasLtGetStatusString) ROW(cublasLtMatmul) \
    ROW(cublasLtMatmulDescInit_internal) ROW(cublasLtMatmulDescSetAttribute) \
    ROW(cublasLtMatrixLayoutInit_internal) ROW(cublasLtMatrixLayoutSetAttribute) \
    ROW(cublasLtMatmulPreferenceInit_internal) ROW(cublasLtMatmulPreferenceSetAttribute) \
    ROW(cublasLtMatmulAlgoGetHeuristic)

#define DNN_FUNCTIONS(ROW) \
    ROW(cudnnCreate) ROW(cudnnDestroy) ROW(cudnnSetStream) ROW(cudnnGetErrorString) \
    ROW(cudnnGetVersion) ROW(cudnnBackendCreateDescriptor) ROW(cudnnBackendDestroyDescriptor) \
    ROW(cudnnBackendSetAttribute) ROW(cudnnBackendGetAttribute) ROW(cudnnBackendFinalize) \
    ROW(cudnnBackendExecute)
/* clang-format on */

#define VENDOR_FIELD(name) __typeof__(name) *name; /* NOLINT: a declarator */

/* Good once vendor_load has succeeded. */
extern struct vendor {
    DRIVER_FUNCTIONS(VENDOR_FIELD)
    BLAS_FUNCTIONS(VENDOR_FIELD)
    DNN_FUNCTIONS(VENDOR_FIELD)
} vendor;

/* The headers define many names as macros for their newest versions. */
#define SPELLED(name) #name
#define EXPANDED(name) SPELLED(name)

struct symbol {
    const char *name;
    void *place; /* of the function's address */
};

struct library {
    const char *file;
    const char *product;
    const struct symbol *symbols; /* ends with zeros */
};

/* Inside the gate, by one thread at a time. The error names what is missing. The second loads what
 * every GPU needs. Nothing is ever unloaded. */
frl_status library_load(const struct library *library);
frl_status vendor_load(void);

frl_status driver_failure(CUresult result, const char *what);
frl_status blas_failure(cublasStatus_t result, const char *what);
frl_status dnn_failure(cudnnStatus_t result, const char *what);

/* Each library's success is 0. */
#define VENDOR_TRY(type, failure, function, ...)     \
    do {                                             \
        type result_ = vendor.function(__VA_ARGS__); \
        if (result_ != 0)                            \
            return failure(result_, #function);      \
    } while (0)

#define DRIVER_TRY(...) VENDOR_TRY(CUresult, driver_failure, __VA_ARGS__)
#define BLAS_TRY(...) VENDOR_TRY(cublasStatus_t, blas_failure, __VA_ARGS__)
#define DNN_TRY(...) VENDOR_TRY(cudnnStatus_t, dnn_failure, __VA_ARGS__)

/* ---- gate.c ---- */

/* Fails once the process has begun to exit, and in a child of a process that has used CUDA. It
 * makes `context` current, unless that is NULL; a graph that another library is capturing then
 * forbids this thread nothing. Passes nest. */
frl_status gate_enter(CUcontext context);
void gate_leave(CUcontext context);

/* The same for clean-up, which is skipped, with no message, when the gate is shut. */
bool gate_try_enter(CUcontext context);

struct pass {
    CUcontext context;
    bool held;
};

static inline void pass_end(struct pass *pass)
{
    if (pass->held)
        gate_leave(pass->context);
}

/* Returns the failure, or holds the gate until the scope ends. */
#define GATE_SCOPE(gpu_context)                                                  \
    __attribute__((cleanup(pass_end))) struct pass pass_ = {gpu_context, false}; \
    FRL_TRY(gate_enter(pass_.context));                                          \
    pass_.held = true

/* The libraries build their statics lazily, and exit handlers run in reverse order. So after a call
 * that may have built some, this puts the handler that shuts the gate in front of their destructors
 * again. It does so a bounded number of times for each occasion. */
enum occasion {
    AFTER_LOADING,
    AFTER_OPENING,
    AFTER_BLAS_PLAN,
    AFTER_DNN_PLAN,
    AFTER_FIRST_RUN,
    AFTER_CAPTURE,
    AFTER_COLLECTIVE,
    OCCASION_COUNT
};

void gate_rearm(enum occasion occasion);

#endif
