/* The driver's memory, which is the host's. New blocks hold NaNs and freed ones zeros, so that
 * reading either shows. */
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>

#include "stand_in.h"

using stand_in::tally;

struct CUmemPoolHandle_st {
    std::set<int> devices; /* that may reach it */
};

namespace
{

constexpr CUresult failure = CUDA_ERROR_UNKNOWN;
constexpr size_t memory_bytes = size_t{8} << 30;
constexpr size_t alignment = 256;

struct block {
    size_t bytes;
    int device; /* -1 for page-locked host memory */
    CUmemoryPool pool;
    bool is_guarded;
};

std::mutex &lock = *new std::mutex;
std::map<CUdeviceptr, block> &blocks = *new std::map<CUdeviceptr, block>;
size_t guarded_count;

void *pointer(CUdeviceptr address)
{
    return reinterpret_cast<void *>(address);
}

const block *find(CUdeviceptr address)
{
    auto found = blocks.upper_bound(address);

    if (found == blocks.begin())
        return nullptr;
    --found;
    return address < found->first + found->second.bytes ? &found->second : nullptr;
}

void protect_all(int protection)
{
    for (auto each = blocks.begin(); guarded_count > 0 && each != blocks.end(); ++each) {
        if (each->second.is_guarded)
            mprotect(pointer(each->first), each->second.bytes, protection);
    }
}

CUresult allocate(CUdeviceptr *address, size_t bytes, int device, CUmemoryPool pool)
{
    const bool is_guarded = device >= 0 && stand_in::setting("guarded");
    void *data = MAP_FAILED;

    if (stand_in::is_forbidden())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (bytes <= memory_bytes && is_guarded)
        data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    else if (bytes <= memory_bytes && posix_memalign(&data, alignment, bytes) != 0)
        data = MAP_FAILED;
    if (data == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    memset(data, 0xFF, bytes);
    if (is_guarded)
        mprotect(data, bytes, PROT_NONE);
    const std::lock_guard<std::mutex> held(lock);

    *address = reinterpret_cast<CUdeviceptr>(data);
    blocks[*address] = {bytes, device, pool, is_guarded};
    guarded_count += is_guarded;
    tally("live");
    return CUDA_SUCCESS;
}

CUresult release(CUdeviceptr address)
{
    if (stand_in::is_forbidden())
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    const std::lock_guard<std::mutex> held(lock);
    const block freed = blocks.at(address);

    blocks.erase(address);
    guarded_count -= freed.is_guarded;
    if (freed.is_guarded) {
        munmap(pointer(address), freed.bytes);
    } else {
        explicit_bzero(pointer(address), freed.bytes);
        free(pointer(address));
    }
    tally("live", -1);
    return CUDA_SUCCESS;
}

} // namespace

void stand_in::on_device(const std::function<void()> &work)
{
    const std::lock_guard<std::mutex> held(lock);

    protect_all(PROT_READ | PROT_WRITE);
    work();
    protect_all(PROT_NONE);
}

bool stand_in::device_reaches(int device, const void *data)
{
    const std::lock_guard<std::mutex> held(lock);
    const block *found = find(reinterpret_cast<CUdeviceptr>(data));

    return found && (!found->pool || found->pool->devices.count(device));
}

/* clang-format off */
CUresult cuMemFree(CUdeviceptr address) { return release(address); }
CUresult cuMemFreeHost(void *data) { return release(reinterpret_cast<CUdeviceptr>(data)); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream) { return stand_in::setting("pools", 1) ? release(address) : CUDA_ERROR_NOT_SUPPORTED; }
CUresult cuMemPoolDestroy(CUmemoryPool pool) { tally("live", -1); delete pool; return CUDA_SUCCESS; }
CUresult cuMemPoolSetAttribute(CUmemoryPool, CUmemPool_attribute, void *) { MAY_REFUSE(failure); return CUDA_SUCCESS; }
/* clang-format on */

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes)
{
    MAY_REFUSE(failure);
    return allocate(address, bytes, stand_in::current_device(), nullptr);
}

CUresult cuMemHostAlloc(void **data, size_t bytes, unsigned)
{
    CUdeviceptr address = 0;

    MAY_REFUSE(failure);
    const CUresult result = allocate(&address, bytes, -1, nullptr);

    *data = pointer(address);
    return result;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream)
{
    MAY_REFUSE(failure);
    return allocate(address, bytes, stand_in::current_device(), pool);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    MAY_REFUSE(failure);
    if (!stand_in::setting("pools", 1))
        return CUDA_ERROR_NOT_SUPPORTED;
    tally("live");
    *pool = new CUmemPoolHandle_st{{properties->location.id}};
    return CUDA_SUCCESS;
}

CUresult cuMemPoolGetAccess(CUmemAccess_flags *flags, CUmemoryPool pool, CUmemLocation *location)
{
    const std::lock_guard<std::mutex> held(lock);

    *flags = pool->devices.count(location->id) ? CU_MEM_ACCESS_FLAGS_PROT_READWRITE
                                               : CU_MEM_ACCESS_FLAGS_PROT_NONE;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *access, size_t count)
{
    const std::lock_guard<std::mutex> held(lock);

    if (!stand_in::setting("peers", 1))
        return CUDA_ERROR_INVALID_DEVICE;
    for (size_t i = 0; i < count; i++) {
        if (access[i].flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
            pool->devices.insert(access[i].location.id);
    }
    return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    const std::lock_guard<std::mutex> held(lock);
    const block *found = find(address);

    if (!found || found->device < 0)
        return CUDA_ERROR_INVALID_VALUE;
    if (attribute == CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE)
        *static_cast<CUmemoryPool *>(value) = found->pool;
    else
        *static_cast<int *>(value) = found->device;
    return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream)
{
    MAY_REFUSE(failure);
    stand_in::submit(stream, [=] { memcpy(pointer(to), from, bytes); });
    return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream)
{
    MAY_REFUSE(failure);
    stand_in::submit(stream, [=] { memcpy(to, pointer(from), bytes); });
    return CUDA_SUCCESS;
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream)
{
    MAY_REFUSE(failure);
    stand_in::submit(stream, [=] { memset(pointer(to), value, bytes); });
    return CUDA_SUCCESS;
}
