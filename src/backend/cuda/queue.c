/* A predictor's CUDA stream, and the graphs that it has recorded. */
#include <string.h>

#include "backend/cuda/gpu.h"

static void queue_destroy(struct queue *queue)
{
    CUcontext context = queue->gpu->card->context;

    if (gate_try_enter(context)) {
        for (size_t i = 0; i < MOST_RECORDINGS; i++) {
            if (queue->recordings[i].graph)
                vendor.cuGraphExecDestroy(queue->recordings[i].graph);
        }
        if (queue->dnn)
            vendor.cudnnDestroy(queue->dnn);
        if (queue->stream)
            vendor.cuStreamDestroy(queue->stream);
        if (queue->fault)
            vendor.cuMemFreeHost(queue->fault);
        gate_leave(context);
    }
    memory_free(queue);
}

static frl_status queue_start(struct queue *queue)
{
    GATE_SCOPE(queue->gpu->card->context);
    DRIVER_TRY(cuStreamCreate, &queue->stream, CU_STREAM_NON_BLOCKING);
    return FRL_OK;
}

static frl_status queue_create(const struct backend *backend, struct queue **out)
{
    struct queue *queue = NULL;

    FRL_TRY(MEMORY_NEW(queue, 1));
    queue->gpu = gpu_of(backend);
    frl_status status = queue_start(queue);
    if (status == FRL_OK)
        *out = queue;
    else
        queue_destroy(queue);
    return status;
}

static frl_status queue_begin(struct queue *queue)
{
    FRL_TRY(gate_enter(queue->gpu->card->context));
    queue->replayed = false;
    return FRL_OK;
}

static frl_status queue_wait(struct queue *queue)
{
    DRIVER_TRY(cuStreamSynchronize, queue->stream);
    if (!queue->fault || !queue->fault->raised)
        return FRL_OK;
    queue->fault->raised = 0;
    return FRL_FAIL(FRL_INVALID_ARGUMENT,
                    "Gather: index %" PRId64 " is out of range for a dimension of %" PRId64,
                    queue->fault->index, queue->fault->length);
}

static frl_status queue_end(struct queue *queue)
{
    frl_status status = queue_wait(queue);

    if (!queue->replayed)
        gate_rearm(AFTER_FIRST_RUN);
    gate_leave(queue->gpu->card->context);
    return status;
}

/* An upload need not wait. The host's arena is not page-locked, so the driver has read it when an
 * upload returns; and a caller's page-locked input does not change during the run. */
static frl_status queue_transfer(struct queue *queue, enum transfer_direction direction,
                                 void *destination, const void *source, size_t bytes)
{
    FRL_TRY(gpu_transfer(queue->stream, direction, destination, source, bytes));
    return direction == DEVICE_TO_HOST ? queue_wait(queue) : FRL_OK;
}

/* Brings the key's recording to the front, in place of the oldest if it is new. Tells which. */
static bool find_recording(struct queue *queue, uint64_t key, uint64_t addresses)
{
    struct recording *recordings = queue->recordings;
    size_t position = 0;

    while (position + 1 < MOST_RECORDINGS && recordings[position].key != key)
        position++;
    struct recording found = recordings[position];
    bool known = found.key == key && found.addresses == addresses;

    if (!known && found.graph)
        vendor.cuGraphExecDestroy(found.graph);
    memmove(recordings + 1, recordings, position * sizeof found);
    recordings[0] = known ? found : (struct recording){.key = key, .addresses = addresses};
    return known;
}

/* A capture can be refused, or spoilt by what another library does meanwhile. That is no error: the
 * recording then has no graph. A call that a replay would miss must spoil it, and the gate's mode
 * would let such a call pass. */
static frl_status record(struct queue *queue, struct recording *recording,
                         frl_status (*launch)(void *), void *context)
{
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
    CUgraph graph = NULL;

    recording->failed = vendor.cuStreamBeginCapture(queue->stream, mode) != CUDA_SUCCESS;
    if (recording->failed)
        return FRL_OK;
    vendor.cuThreadExchangeStreamCaptureMode(&mode);
    frl_status status = launch(context);
    vendor.cuThreadExchangeStreamCaptureMode(&mode);
    if (vendor.cuStreamEndCapture(queue->stream, &graph) == CUDA_SUCCESS && status == FRL_OK &&
        vendor.cuGraphInstantiateWithFlags(&recording->graph, graph, 0) != CUDA_SUCCESS)
        recording->graph = NULL;
    if (graph)
        vendor.cuGraphDestroy(graph);
    gate_rearm(AFTER_CAPTURE);
    if (status == FRL_CANCELLED || status == FRL_TIMEOUT)
        return status;
    recording->failed = !recording->graph;
    return FRL_OK;
}

/* A plan is recorded the second time, so a shape that never comes again pays nothing for it. */
static frl_status queue_replay(struct queue *queue, uint64_t key, uint64_t addresses,
                               frl_status (*launch)(void *), void *context)
{
    struct recording *recording = &queue->recordings[0];

    if (find_recording(queue, key, addresses) && recording->warm && !recording->graph &&
        !recording->failed && queue->gpu->records_graphs)
        FRL_TRY(record(queue, recording, launch, context));
    if (!recording->graph) {
        FRL_TRY(launch(context));
        recording->warm = true;
        return FRL_OK;
    }
    queue->replayed = true;
    DRIVER_TRY(cuGraphLaunch, recording->graph, queue->stream);
    return FRL_OK;
}

const struct queue_calls gpu_queue_calls = {
    .create = queue_create,
    .destroy = queue_destroy,
    .begin = queue_begin,
    .wait = queue_wait,
    .end = queue_end,
    .transfer = queue_transfer,
    .replay = queue_replay,
};
