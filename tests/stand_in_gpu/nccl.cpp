/* NCCL in its nonblocking mode, for threads as ranks and for reductions of float32. A transfer goes
 * straight from one rank's tensor to another's, as between the GPUs of one process. */
#if __has_include(<nccl.h>)
#include <nccl.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "stand_in.h"

using stand_in::tally;

namespace
{

struct part {
    ncclComm_t comm;
    const void *from;
    void *to;
    size_t bytes;
    ncclRedOp_t reduction = ncclSum;
};

/* A meeting is of two ranks, by sender and receiver, or of all. Each rank queues its parts. */
using meeting = std::map<int, std::deque<part>>;
constexpr std::pair<int, int> everyone{-1, -1};

struct group {
    int joined = 0, finalized = 0;
    std::map<std::pair<int, int>, meeting> meetings;
};

std::mutex &lock = *new std::mutex;
std::map<long, std::weak_ptr<group>> &groups = *new std::map<long, std::weak_ptr<group>>;

} // namespace

struct ncclComm {
    std::shared_ptr<group> shared;
    int size, rank, device;
    int open_parts = 0;
    bool is_finalized = false, has_faulted = false;

    ncclResult_t state() const
    {
        if (has_faulted)
            return ncclUnhandledCudaError;
        return shared->joined < size || open_parts > 0 || (is_finalized && shared->finalized < size)
                   ? ncclInProgress
                   : ncclSuccess;
    }
};

namespace
{

float combine(ncclRedOp_t reduction, float a, float b)
{
    if (reduction == ncclSum || reduction == ncclProd)
        return reduction == ncclSum ? a + b : a * b;
    return reduction == ncclMin ? std::min(a, b) : std::max(a, b);
}

/* The first part is a sender's. */
void carry_out(const std::vector<part> &parts)
{
    std::vector<float> values(parts[0].bytes / sizeof(float) + 1);

    for (const part &each : parts) {
        each.comm->open_parts--;
        for (const part &other : parts) {
            for (const void *data : {other.from, static_cast<const void *>(other.to)})
                each.comm->has_faulted |= data && stand_in::setting("peers", 1) &&
                                          !stand_in::device_reaches(each.comm->device, data);
        }
    }
    stand_in::on_device([&] {
        memcpy(values.data(), parts[0].from, parts[0].bytes);
        for (auto each = parts.begin() + 1; each != parts.end() && each->from; ++each) {
            for (size_t i = 0; i < each->bytes / sizeof(float); i++)
                values[i] =
                    combine(each->reduction, values[i], static_cast<const float *>(each->from)[i]);
        }
        for (const part &each : parts) {
            if (each.to)
                memcpy(each.to, values.data(), each.bytes);
        }
    });
}

ncclResult_t take_part(std::pair<int, int> ranks, int role, const part &own)
{
    const std::lock_guard<std::mutex> held(lock);
    meeting &met = own.comm->shared->meetings[ranks];
    std::vector<part> parts;

    own.comm->open_parts++;
    met[role].push_back(own);
    for (const auto &[other, queue] : met) {
        if (!queue.empty())
            parts.push_back(queue.front());
    }
    if (static_cast<int>(parts.size()) < (ranks == everyone ? own.comm->size : 2))
        return ncclInProgress;
    for (auto &[other, queue] : met)
        queue.pop_front();
    carry_out(parts);
    return ncclSuccess;
}

ncclResult_t end(ncclComm_t comm, const char *way)
{
    const std::lock_guard<std::mutex> held(lock);

    tally(way);
    tally("live", -1);
    if (comm->open_parts > 0)
        comm->shared->meetings.clear();
    delete comm;
    return ncclSuccess;
}

ncclResult_t state_of(ncclComm_t comm)
{
    const std::lock_guard<std::mutex> held(lock);

    return comm->state();
}

} // namespace

/* clang-format off */
const char *ncclGetErrorString(ncclResult_t) { return "the stand-in NCCL refuses that"; }
const char *ncclGetLastError(ncclComm_t) { return ""; }
ncclResult_t ncclGroupStart() { return ncclSuccess; }
ncclResult_t ncclGroupEnd() { MAY_REFUSE(ncclInternalError); return ncclInProgress; }
ncclResult_t ncclCommAbort(ncclComm_t comm) { return end(comm, "aborts"); }
ncclResult_t ncclCommDestroy(ncclComm_t comm) { return end(comm, comm->is_finalized && state_of(comm) == ncclSuccess ? "orderly ends" : "hasty ends"); }
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *state) { *state = state_of(comm); return ncclSuccess; }
/* clang-format on */

ncclResult_t ncclGetUniqueId(ncclUniqueId *id)
{
    static long next;
    const std::lock_guard<std::mutex> held(lock);

    *id = {};
    memcpy(id, &++next, sizeof next);
    return ncclSuccess;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int size, ncclUniqueId id, int rank,
                                    ncclConfig_t *)
{
    long key = 0;

    MAY_REFUSE(ncclInternalError);
    const std::lock_guard<std::mutex> held(lock);

    memcpy(&key, &id, sizeof key);
    auto shared = groups[key].lock();
    if (!shared)
        groups[key] = shared = std::make_shared<group>();
    shared->joined++;
    tally("live");
    *comm = new ncclComm{shared, size, rank, stand_in::current_device()};
    return ncclInProgress;
}

ncclResult_t ncclCommFinalize(ncclComm_t comm)
{
    MAY_REFUSE(ncclInternalError);
    const std::lock_guard<std::mutex> held(lock);

    comm->is_finalized = true;
    comm->shared->finalized++;
    return ncclInProgress;
}

ncclResult_t ncclSend(const void *from, size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t)
{
    return take_part({comm->rank, peer}, 0, {comm, from, nullptr, bytes});
}

ncclResult_t ncclRecv(void *to, size_t bytes, ncclDataType_t, int peer, ncclComm_t comm,
                      cudaStream_t)
{
    return take_part({peer, comm->rank}, 1, {comm, nullptr, to, bytes});
}

ncclResult_t ncclAllReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                           ncclRedOp_t reduction, ncclComm_t comm, cudaStream_t)
{
    if (type != ncclFloat32)
        return ncclInvalidArgument;
    return take_part(everyone, comm->rank, {comm, from, to, count * sizeof(float), reduction});
}

ncclResult_t ncclReduce(const void *from, void *to, size_t count, ncclDataType_t type,
                        ncclRedOp_t reduction, int root, ncclComm_t comm, cudaStream_t stream)
{
    return ncclAllReduce(from, root == comm->rank ? to : nullptr, count, type, reduction, comm,
                         stream);
}

#endif
