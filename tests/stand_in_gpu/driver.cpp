/* The driver's devices, streams and graphs. Work is done as soon as it is queued, but on another
 * library's streams, where it waits until someone waits for it. */
#include <cstring>
#include <mutex>
#include <utility>
#include <vector>

#include "stand_in.h"

using stand_in::setting;
using stand_in::tally;

struct CUgraph_st {
    std::vector<std::function<void()>> nodes;
};

struct CUgraphExec_st : CUgraph_st {
};

struct CUstream_st {
    CUgraph recording = nullptr;
    bool is_foreign = false;
    std::vector<std::function<void()>> waiting;
};

struct CUctx_st {
};

namespace
{

constexpr CUresult failure = CUDA_ERROR_UNKNOWN;

CUctx_st contexts[8];
CUstream_st &legacy = *new CUstream_st{nullptr, true};
CUstream_st &side = *new CUstream_st{nullptr, true};
std::mutex &foreign_lock = *new std::mutex;

/* Plain, since thread_local objects with destructors are gone before the handlers of exit run. */
thread_local CUcontext current[16];
thread_local int depth;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
thread_local bool is_capturing;

CUstream_st &own(CUstream stream)
{
    return stream && stream != CU_STREAM_LEGACY ? *stream : legacy;
}

void finish(CUstream_st &stream)
{
    const std::lock_guard<std::mutex> held(foreign_lock);

    for (const auto &work : std::exchange(stream.waiting, {}))
        stand_in::on_device(work);
}

template <typename Object> CUresult give(Object **out, Object *object)
{
    tally("live");
    *out = object;
    return CUDA_SUCCESS;
}

template <typename Object> CUresult take_back(Object *object)
{
    tally("live", -1);
    delete object;
    return CUDA_SUCCESS;
}

} // namespace

int stand_in::current_device()
{
    return depth ? static_cast<int>(current[depth - 1] - contexts) : -1;
}

bool stand_in::is_forbidden()
{
    return (is_capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) ||
           (capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL && setting("capturing"));
}

void stand_in::submit(CUstream stream, std::function<void()> work)
{
    if (own(stream).recording)
        return stream->recording->nodes.push_back(std::move(work));
    if (!own(stream).is_foreign)
        return on_device(work);
    const std::lock_guard<std::mutex> held(foreign_lock);

    own(stream).waiting.push_back(std::move(work));
}

/* For tests: a stream of another library, beside the default one. */
extern "C" CUstream stand_in_side_stream()
{
    return &side;
}

/* clang-format off */
CUresult cuInit(unsigned) { MAY_REFUSE(failure); tally("starts"); return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { *version = static_cast<int>(setting("driver", CUDA_VERSION)); return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { MAY_REFUSE(failure); *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { MAY_REFUSE(failure); *count = static_cast<int>(setting("gpus", 1)); return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { MAY_REFUSE(failure); *bytes = size_t{8} << 30; return CUDA_SUCCESS; }
CUresult cuDeviceCanAccessPeer(int *can, CUdevice, CUdevice) { *can = static_cast<int>(setting("peers", 1)); return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { MAY_REFUSE(failure); *context = &contexts[device]; return CUDA_SUCCESS; }
CUresult cuCtxPushCurrent(CUcontext context) { current[depth++] = context; return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { *context = current[--depth]; return CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) { std::swap(*mode, capture_mode); return CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream stream) { return take_back(stream); }
CUresult cuStreamQuery(CUstream) { MAY_REFUSE(failure); return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { return take_back(graph); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return take_back(graph); }
/* clang-format on */

CUresult cuGetErrorString(CUresult, const char **text)
{
    *text = "the stand-in driver refuses that";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice)
{
    MAY_REFUSE(failure);
    strncpy(name, "stand-in GPU", static_cast<size_t>(length));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice)
{
    MAY_REFUSE(failure);
    if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
        *value = static_cast<int>(setting("major", 9));
    else if (attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)
        *value = 0;
    else if (attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)
        *value = static_cast<int>(setting("pools", 1));
    else
        return CUDA_ERROR_NOT_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *)
{
    static char token;

    MAY_REFUSE(failure);
    *module = reinterpret_cast<CUmodule>(&token);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name)
{
    MAY_REFUSE(failure);
    *function =
        reinterpret_cast<CUfunction>(const_cast<stand_in::kernel *>(stand_in::find_kernel(name)));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void **parameters, void **)
{
    const auto &kernel = *reinterpret_cast<const stand_in::kernel *>(function);
    const auto *bytes = static_cast<const char *>(parameters[0]);

    MAY_REFUSE(failure);
    stand_in::submit(stream, [&kernel, grid, threads,
                              arguments = std::vector<char>(bytes, bytes + kernel.argument_bytes)] {
        stand_in::run_grid(kernel, grid, threads, arguments.data());
    });
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned)
{
    MAY_REFUSE(failure);
    return depth ? give(stream, new CUstream_st) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    MAY_REFUSE(failure);
    if (own(stream).recording || stand_in::is_forbidden())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (own(stream).is_foreign)
        finish(own(stream));
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize()
{
    MAY_REFUSE(failure);
    tally("waits for all");
    finish(legacy);
    finish(side);
    return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
{
    MAY_REFUSE(failure);
    tally("captures");
    is_capturing = true;
    return give(&stream->recording, new CUgraph_st);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    const auto code = static_cast<CUresult>(stand_in::refusal(__func__, failure));

    is_capturing = false;
    *graph = std::exchange(stream->recording, nullptr);
    if (code != CUDA_SUCCESS)
        take_back(std::exchange(*graph, nullptr));
    return code;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long)
{
    MAY_REFUSE(failure);
    return give(executable, new CUgraphExec_st{*graph});
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream)
{
    MAY_REFUSE(failure);
    tally("replays");
    for (const auto &node : graph->nodes)
        stand_in::on_device(node);
    return CUDA_SUCCESS;
}
