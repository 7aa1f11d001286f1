/* Collectives between GPUs, through NCCL. It is loaded when a communicator first needs it, and is
 * used in its nonblocking mode, so that the caller can give up. */
#include "backend/collective.h"
#include "backend/cuda/gpu.h"

#if __has_include(<nccl.h>)
#include <dlfcn.h>
#include <nccl.h>
#include <string.h>

/* clang-format off */
#define NCCL_FUNCTIONS(ROW) \
    ROW(ncclGetUniqueId) ROW(ncclCommInitRankConfig) ROW(ncclCommAbort) ROW(ncclCommGetAsyncError) \
    ROW(ncclGetErrorString) ROW(ncclGetLastError) ROW(ncclGroupStart) ROW(ncclGroupEnd) \
    ROW(ncclSend) ROW(ncclRecv) ROW(ncclAllReduce) ROW(ncclReduce)
/* clang-format on */

static struct {
    NCCL_FUNCTIONS(VENDOR_FIELD)
} nccl;

_Static_assert(sizeof(ncclUniqueId) == DEVICE_LINK_ID_BYTES, "the ranks pass it on as bytes");

struct device_link {
    const struct gpu *gpu;
    ncclComm_t comm;
    CUstream stream;
};

#define NCCL_LOAD(name) \
    complete &= (nccl.name = (__typeof__(nccl.name))dlsym(library, #name)) != NULL;

static frl_status load(void)
{
    static struct turn loading;
    static bool loaded;
    bool complete = true;

    TURN_SCOPE(&loading);
    if (loaded)
        return FRL_OK;
    void *library = dlopen("libnccl.so.2", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);

    FRL_CHECK(library, FRL_DEVICE_UNAVAILABLE,
              "libnccl.so.2 was not found (%s). Install NCCL, or join on the CPU", dlerror());
    gate_rearm(AFTER_LOADING);
    NCCL_FUNCTIONS(NCCL_LOAD)
    FRL_CHECK(complete, FRL_DEVICE_UNAVAILABLE,
              "libnccl.so.2 is too old. Install NCCL 2.14 or later");
    loaded = true;
    return FRL_OK;
}

static frl_status check(ncclResult_t result, const char *what)
{
    FRL_CHECK(result == ncclSuccess || result == ncclInProgress, FRL_DEVICE_UNAVAILABLE,
              "NCCL failed in %s: %s. %s", what, nccl.ncclGetErrorString(result),
              nccl.ncclGetLastError(NULL));
    return FRL_OK;
}

static frl_status create_id(const struct backend *backend, char *id)
{
    ncclUniqueId unique;

    GATE_SCOPE(gpu_of(backend)->card->context);
    FRL_TRY(load());
    FRL_TRY(check(nccl.ncclGetUniqueId(&unique), "making an id"));
    memcpy(id, &unique, sizeof unique);
    return FRL_OK;
}

static void close_link(struct device_link *link)
{
    if (gate_try_enter(link->gpu->card->context)) {
        if (link->comm)
            nccl.ncclCommAbort(link->comm);
        if (link->stream) {
            vendor.cuStreamSynchronize(link->stream);
            vendor.cuStreamDestroy(link->stream);
        }
        gate_leave(link->gpu->card->context);
    }
    memory_free(link);
}

static frl_status join(const struct backend *backend, const char *id, int rank, int size,
                       struct device_link **out)
{
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    ncclUniqueId unique;

    GATE_SCOPE(gpu_of(backend)->card->context);
    FRL_TRY(load());
    FRL_TRY(MEMORY_NEW(*out, 1));
    (*out)->gpu = gpu_of(backend);
    DRIVER_TRY(cuStreamCreate, &(*out)->stream, CU_STREAM_NON_BLOCKING);
    memcpy(&unique, id, sizeof unique);
    config.blocking = 0;
    return check(nccl.ncclCommInitRankConfig(&(*out)->comm, size, unique, rank, &config),
                 "joining");
}

static ncclResult_t add_calls(struct device_link *link, const struct collective *c,
                              ncclDataType_t type)
{
    static const ncclRedOp_t reductions[] = {[FRL_REDUCE_SUM] = ncclSum,
                                             [FRL_REDUCE_PRODUCT] = ncclProd,
                                             [FRL_REDUCE_MIN] = ncclMin,
                                             [FRL_REDUCE_MAX] = ncclMax};
    const struct traffic *own = &c->traffic[c->rank];
    const size_t element = frl_dtype_size(c->dtype);
    ncclResult_t result = ncclSuccess;

    if (c->kind == COLLECTIVE_ALL_REDUCE)
        return nccl.ncclAllReduce(own->out.data, own->in.data, own->out.bytes / element, type,
                                  reductions[c->reduction], link->comm, link->stream);
    for (int peer = 0; peer < c->size && (result == ncclSuccess || result == ncclInProgress);
         peer++) {
        const struct span out = c->traffic[peer].out, in = c->traffic[peer].in;

        if (collective_reduces(c->kind)) {
            if (out.bytes > 0)
                result = nccl.ncclReduce(out.data, own->in.data, out.bytes / element, type,
                                         reductions[c->reduction], peer, link->comm, link->stream);
        } else if (peer != c->rank || out.data != in.data) {
            if (out.bytes > 0)
                result =
                    nccl.ncclSend(out.data, out.bytes, ncclUint8, peer, link->comm, link->stream);
            if (in.bytes > 0 && (result == ncclSuccess || result == ncclInProgress))
                result =
                    nccl.ncclRecv(in.data, in.bytes, ncclUint8, peer, link->comm, link->stream);
        }
    }
    return result;
}

static frl_status start(struct device_link *link, const struct collective *c)
{
    static const struct {
        frl_dtype own;
        ncclDataType_t type;
    } types[] = {{FRL_INT8, ncclInt8},       {FRL_UINT8, ncclUint8},
                 {FRL_INT32, ncclInt32},     {FRL_UINT32, ncclUint32},
                 {FRL_INT64, ncclInt64},     {FRL_UINT64, ncclUint64},
                 {FRL_FLOAT16, ncclFloat16}, {FRL_BFLOAT16, ncclBfloat16},
                 {FRL_FLOAT32, ncclFloat32}, {FRL_FLOAT64, ncclFloat64}};
    size_t index = 0;

    while (collective_reduces(c->kind) && types[index].own != c->dtype)
        FRL_CHECK(++index < COUNT_OF(types), FRL_UNSUPPORTED, "NCCL cannot reduce %s",
                  frl_dtype_name(c->dtype));
    GATE_SCOPE(link->gpu->card->context);
    FRL_TRY(check(nccl.ncclGroupStart(), "starting a group"));
    const ncclResult_t added = add_calls(link, c, types[index].type), ended = nccl.ncclGroupEnd();

    gate_rearm(AFTER_COLLECTIVE);
    FRL_TRY(check(added, "an operation"));
    return check(ended, "an operation");
}

static frl_status poll_link(struct device_link *link, bool *done)
{
    ncclResult_t state = ncclSuccess;

    GATE_SCOPE(link->gpu->card->context);
    FRL_TRY(check(nccl.ncclCommGetAsyncError(link->comm, &state), "a query"));
    FRL_TRY(check(state, "the background"));
    const CUresult result =
        state == ncclInProgress ? CUDA_ERROR_NOT_READY : vendor.cuStreamQuery(link->stream);

    *done = result == CUDA_SUCCESS;
    return *done || result == CUDA_ERROR_NOT_READY ? FRL_OK
                                                   : driver_failure(result, "a collective");
}

const struct device_link_calls gpu_link_calls = {create_id, join, start, poll_link, close_link};

#else

static frl_status create_id(const struct backend *backend, char *id)
{
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE,
                    "Ferrule was built without NCCL. Install libnccl-dev, and build it again");
}

static frl_status join(const struct backend *backend, const char *id, int rank, int size,
                       struct device_link **out)
{
    return create_id(backend, NULL);
}

const struct device_link_calls gpu_link_calls = {create_id, join};

#endif
