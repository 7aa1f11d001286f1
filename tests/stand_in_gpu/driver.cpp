/* The driver. Device memory is the heap's, and work is done as soon as it is queued. */
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "stand_in.h"

struct CUgraph_st {
    std::vector<std::function<void()>> nodes;
};

struct CUgraphExec_st : CUgraph_st {
};

struct CUstream_st {
    CUgraph recording = nullptr;
};

namespace
{

constexpr size_t memory_bytes = size_t{8} << 30;
constexpr size_t alignment = 256;

/* Never destroyed, since the plug-in may be called during exit. */
std::mutex &blocks_lock = *new std::mutex;
std::map<CUdeviceptr, size_t> &blocks = *new std::map<CUdeviceptr, size_t>;
std::mutex &device_lock = *new std::mutex;
long graph_launches, other_launches;

bool is_recording(CUstream stream)
{
    return stream && stream != CU_STREAM_LEGACY && stream->recording;
}

template <typename Handle> CUresult give_token(Handle *out)
{
    static char token;

    *out = reinterpret_cast<Handle>(&token);
    return CUDA_SUCCESS;
}

} // namespace

void stand_in::submit(CUstream stream, std::function<void()> work)
{
    if (is_recording(stream))
        return stream->recording->nodes.push_back(std::move(work));
    const std::lock_guard<std::mutex> held(device_lock);

    other_launches++;
    work();
}

/* For tests: how many graphs, and how much other work, the process has queued. */
extern "C" void stand_in_count_launches(long *graphs, long *others)
{
    const std::lock_guard<std::mutex> held(device_lock);

    *graphs = graph_launches;
    *others = other_launches;
}

/* clang-format off */
CUresult cuInit(unsigned) { return CUDA_SUCCESS; }
CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; return CUDA_SUCCESS; }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { *device = ordinal; return CUDA_SUCCESS; }
CUresult cuDeviceGetCount(int *count) { *count = 1; return CUDA_SUCCESS; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) { *bytes = memory_bytes; return CUDA_SUCCESS; }
CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice) { return give_token(context); }
CUresult cuCtxPushCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxPopCurrent(CUcontext *context) { return give_token(context); }
CUresult cuModuleLoadData(CUmodule *module, const void *) { return give_token(module); }
CUresult cuStreamCreate(CUstream *stream, unsigned) { *stream = new CUstream_st; return CUDA_SUCCESS; }
CUresult cuStreamDestroy(CUstream stream) { delete stream; return CUDA_SUCCESS; }
CUresult cuStreamQuery(CUstream) { return CUDA_SUCCESS; }
CUresult cuGraphDestroy(CUgraph graph) { delete graph; return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec graph) { delete graph; return CUDA_SUCCESS; }
CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *) { return give_token(pool); }
CUresult cuMemPoolDestroy(CUmemoryPool) { return CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) { return CUDA_SUCCESS; }
CUresult cuMemFreeHost(void *data) { free(data); return CUDA_SUCCESS; }
/* clang-format on */

CUresult cuGetErrorString(CUresult, const char **text)
{
    *text = "the stand-in driver refuses that";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice)
{
    strncpy(name, "stand-in GPU", static_cast<size_t>(length));
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice)
{
    static const std::map<CUdevice_attribute, int> &known = *new std::map<CUdevice_attribute, int>{
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0},
    };
    const auto found = known.find(attribute);

    if (found == known.end())
        return CUDA_ERROR_NOT_SUPPORTED;
    *value = found->second;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule, const char *name)
{
    *function =
        reinterpret_cast<CUfunction>(const_cast<stand_in::kernel *>(stand_in::find_kernel(name)));
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid, unsigned, unsigned, unsigned threads,
                        unsigned, unsigned, unsigned, CUstream stream, void **parameters, void **)
{
    const auto &kernel = *reinterpret_cast<const stand_in::kernel *>(function);
    const auto *bytes = static_cast<const char *>(parameters[0]);

    stand_in::submit(stream, [&kernel, grid, threads,
                              arguments = std::vector<char>(bytes, bytes + kernel.argument_bytes)] {
        stand_in::run_grid(kernel, grid, threads, arguments.data());
    });
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return is_recording(stream) ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
{
    stream->recording = new CUgraph_st;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    *graph = stream->recording;
    stream->recording = nullptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long)
{
    *executable = new CUgraphExec_st{*graph};
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream)
{
    const std::lock_guard<std::mutex> held(device_lock);

    graph_launches++;
    for (const auto &node : graph->nodes)
        node();
    return CUDA_SUCCESS;
}

/* New memory holds NaNs, so that reading what nothing wrote shows. */
CUresult cuMemHostAlloc(void **data, size_t bytes, unsigned)
{
    if (bytes > memory_bytes || posix_memalign(data, alignment, bytes) != 0)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(*data, 0xFF, bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool, CUstream)
{
    void *data = nullptr;

    if (cuMemHostAlloc(&data, bytes, 0) != CUDA_SUCCESS)
        return CUDA_ERROR_OUT_OF_MEMORY;
    const std::lock_guard<std::mutex> held(blocks_lock);

    *address = reinterpret_cast<CUdeviceptr>(data);
    blocks[*address] = bytes;
    return CUDA_SUCCESS;
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream)
{
    const std::lock_guard<std::mutex> held(blocks_lock);

    blocks.erase(address);
    return cuMemFreeHost(reinterpret_cast<void *>(address));
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute, CUdeviceptr address)
{
    const std::lock_guard<std::mutex> held(blocks_lock);
    auto block = blocks.upper_bound(address);

    if (block == blocks.begin())
        return CUDA_ERROR_INVALID_VALUE;
    --block;
    if (address >= block->first + block->second)
        return CUDA_ERROR_INVALID_VALUE;
    *static_cast<int *>(value) = 0;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    stand_in::submit(stream, [=] { memcpy(reinterpret_cast<void *>(to), from, bytes); });
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    stand_in::submit(stream, [=] { memcpy(to, reinterpret_cast<void *>(from), bytes); });
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    stand_in::submit(stream, [=] { memset(reinterpret_cast<void *>(to), value, bytes); });
    return CUDA_SUCCESS;
}
