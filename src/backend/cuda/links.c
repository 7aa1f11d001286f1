/* Collectives between GPUs, through NCCL. It is loaded when a communicator first needs it, and is
 * used in its nonblocking mode, so that the caller can give up. */
#include "backend/collective.h"
#include "backend/cuda/gpu.h"

#if __has_include(<nccl.h>)
#include <nccl.h>
#include <semaphore.h>
#include <string.h>
#include <time.h>

/* clang-format off */
#define NCCL_FUNCTIONS(ROW) \
    ROW(ncclGetUniqueId) ROW(ncclCommInitRankConfig) ROW(ncclCommFinalize) ROW(ncclCommDestroy) \
    ROW(ncclCommAbort) ROW(ncclCommGetAsyncError) ROW(ncclGetErrorString) ROW(ncclGetLastError) \
    ROW(ncclGroupStart) ROW(ncclGroupEnd) ROW(ncclSend) ROW(ncclRecv) ROW(ncclAllReduce) ROW(ncclReduce)
/* clang-format on */
#define SYMBOL_ROW(name) {#name, &nccl.name},

/* For the other ranks to end their last operation. It is less than the gate's patience at exit. */
enum {
    FAREWELL_MILLISECONDS = 5000
};

static struct {
    NCCL_FUNCTIONS(VENDOR_FIELD)
} nccl;

static const struct library library = {.file = "libnccl.so.2",
                                       .product = "NCCL 2.14 or later",
                                       .symbols =
                                           (const struct symbol[]){NCCL_FUNCTIONS(SYMBOL_ROW){0}}};

/* By ordinal, those on which this process has had a rank. */
static const struct card *_Atomic linked_cards[MOST_CARDS];

_Static_assert(sizeof(ncclUniqueId) == DEVICE_LINK_ID_BYTES, "the ranks pass it on as bytes");

struct device_link {
    const struct card *card;
    ncclComm_t comm;
    CUstream stream;
    bool is_idle; /* all that was begun has been seen to end well */
};

static frl_status load(void)
{
    static struct mutex loading;
    static bool loaded;

    MUTEX_SCOPE(&loading);
    if (!loaded)
        FRL_TRY(library_load(&library));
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

static bool finalize(ncclComm_t comm)
{
    ncclResult_t state = nccl.ncclCommFinalize(comm);

    for (int waited = 0; state == ncclInProgress && waited < FAREWELL_MILLISECONDS; waited++) {
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
        if (nccl.ncclCommGetAsyncError(comm, &state) != ncclSuccess)
            return false;
    }
    return state == ncclSuccess;
}

struct ending {
    struct device_link link;
    sem_t begun; /* the gate is held, so an exit waits; and the link has been read */
};

static void *end_link(void *argument)
{
    struct ending *ending = argument;
    const struct device_link link = ending->link;
    const bool entered = gate_try_enter(link.card->context);

    sem_post(&ending->begun);
    if (!entered)
        return NULL;
    if (link.is_idle && finalize(link.comm))
        nccl.ncclCommDestroy(link.comm);
    else if (link.comm)
        nccl.ncclCommAbort(link.comm);
    if (link.stream) {
        vendor.cuStreamSynchronize(link.stream);
        vendor.cuStreamDestroy(link.stream);
    }
    gate_leave(link.card->context);
    return NULL;
}

/* Other ranks may still use an idle link's buffers, and its orderly end waits for them: so a thread
 * sees to that. Work in flight touches the caller's memory, and must stop before this returns. */
static void close_link(struct device_link *link)
{
    struct ending ending = {*link};
    pthread_t thread;

    sem_init(&ending.begun, 0, 0);
    if (link->is_idle && thread_start("frl-nccl", end_link, &ending, &thread) == FRL_OK)
        pthread_detach(thread);
    else
        end_link(&ending);
    while (sem_wait(&ending.begun) != 0)
        continue;
    sem_destroy(&ending.begun);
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
    linked_cards[backend->space->ordinal] = (*out)->card = gpu_of(backend)->card;
    DRIVER_TRY(cuStreamCreate, &(*out)->stream, CU_STREAM_NON_BLOCKING);
    memcpy(&unique, id, sizeof unique);
    config.blocking = 0;
    return check(nccl.ncclCommInitRankConfig(&(*out)->comm, size, unique, rank, &config),
                 "joining");
}

/* Between ranks of one process, NCCL's kernels read and write each other's tensors. It enables peer
 * access for that, which does not reach memory from a pool. */
static frl_status open_to_peer(const struct card *owner, int ordinal, struct span span)
{
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, ordinal}};
    CUmemoryPool pool = NULL;
    int reaches = 0;

    if (span.bytes == 0 ||
        vendor.cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE,
                                     (CUdeviceptr)span.data) != CUDA_SUCCESS ||
        !pool)
        return FRL_OK;
    DRIVER_TRY(cuDeviceCanAccessPeer, &reaches, linked_cards[ordinal]->device, owner->device);
    if (!reaches)
        return FRL_OK;
    DRIVER_TRY(cuMemPoolGetAccess, &access.flags, pool, &access.location);
    if (access.flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE)
        return FRL_OK;
    access.flags = CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    DRIVER_TRY(cuMemPoolSetAccess, pool, &access, 1);
    return FRL_OK;
}

static frl_status open_to_peers(const struct card *owner, const struct collective *c)
{
    for (int ordinal = 0; ordinal < MOST_CARDS; ordinal++) {
        const struct card *other = linked_cards[ordinal];

        for (int peer = 0; other && other != owner && peer < c->size; peer++) {
            FRL_TRY(open_to_peer(owner, ordinal, c->traffic[peer].out));
            FRL_TRY(open_to_peer(owner, ordinal, c->traffic[peer].in));
        }
    }
    return FRL_OK;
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
    GATE_SCOPE(link->card->context);
    FRL_TRY(open_to_peers(link->card, c));
    link->is_idle = false;
    FRL_TRY(check(nccl.ncclGroupStart(), "starting a group"));
    const ncclResult_t added = add_calls(link, c, types[index].type), ended = nccl.ncclGroupEnd();

    gate_rearm(AFTER_COLLECTIVE);
    FRL_TRY(check(added, "an operation"));
    return check(ended, "an operation");
}

static frl_status poll_link(struct device_link *link, bool *done)
{
    ncclResult_t state = ncclSuccess;

    GATE_SCOPE(link->card->context);
    FRL_TRY(check(nccl.ncclCommGetAsyncError(link->comm, &state), "a query"));
    FRL_TRY(check(state, "the background"));
    const CUresult result =
        state == ncclInProgress ? CUDA_ERROR_NOT_READY : vendor.cuStreamQuery(link->stream);

    *done = link->is_idle = result == CUDA_SUCCESS;
    return *done || result == CUDA_ERROR_NOT_READY ? FRL_OK
                                                   : driver_failure(result, "a collective");
}

const struct device_link_calls gpu_link_calls = {
    .create_id = create_id, .join = join, .start = start, .poll = poll_link, .close = close_link};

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
