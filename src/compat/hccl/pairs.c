/* Sending and receiving between two ranks. */
#include "compat/hccl/layer.h"

static HcclResult view_item(struct call *call, const HcclSendRecvItem *item, frl_tensor *out)
{
    HCCL_CHECK(item->sendRecvType == HCCL_SEND || item->sendRecvType == HCCL_RECV, HCCL_E_PARA,
               "an item neither sends nor receives");
    HCCL_TRY(call_rank(call, item->remoteRank));
    HCCL_TRY(call_type(item->dataType, &call->dtype));
    return call_buffer(call, item->buf, item->count, 1, out);
}

static HcclResult queue_item(const struct call *call, const HcclSendRecvItem *item,
                             frl_tensor tensor)
{
    return hccl_from((item->sendRecvType == HCCL_SEND ? frl_comm_send : frl_comm_receive)(
        call->comm->core, tensor, (int32_t)item->remoteRank, call->stream));
}

static HcclResult queue_alone(HcclSendRecvItem item, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    if (item.count == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, item.dataType));
    HCCL_CHECK(item.remoteRank != call.comm->rank, HCCL_E_NOT_SUPPORT,
               "a rank can send to itself only in HcclBatchSendRecv");
    HCCL_TRY(view_item(&call, &item, &call.send));
    return queue_item(&call, &item, call.send);
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream)
{
    return queue_alone((HcclSendRecvItem){HCCL_SEND, sendBuf, count, dataType, destRank}, comm,
                       stream);
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream)
{
    return queue_alone((HcclSendRecvItem){HCCL_RECV, recvBuf, count, dataType, srcRank}, comm,
                       stream);
}

struct batch {
    const HcclSendRecvItem *items;
    frl_tensor *tensors;
    uint32_t count;
};

/* The first item from `start` on that is of this kind, or else the batch's count. */
static uint32_t find_item(const struct batch *batch, uint32_t start, uint32_t peer,
                          HcclSendRecvType type)
{
    while (start < batch->count &&
           (batch->items[start].remoteRank != peer || batch->items[start].sendRecvType != type ||
            batch->items[start].count == 0))
        start++;
    return start;
}

/* With `stream` NULL, it only checks that they pair up. */
static HcclResult copy_own_items(const struct batch *batch, uint32_t rank, const frl_stream *stream)
{
    for (uint32_t from = 0, to = 0;; from++, to++) {
        from = find_item(batch, from, rank, HCCL_SEND);
        to = find_item(batch, to, rank, HCCL_RECV);
        if (from == batch->count && to == batch->count)
            return HCCL_SUCCESS;
        HCCL_CHECK(from < batch->count && to < batch->count &&
                       batch->items[from].count == batch->items[to].count &&
                       batch->items[from].dataType == batch->items[to].dataType,
                   HCCL_E_PARA,
                   "what the rank sends to itself is not what it receives from itself");
        if (stream)
            HCCL_TRY(hccl_from(frl_stream_copy(*stream, batch->tensors[from], batch->tensors[to])));
    }
}

/* Each transfer waits for its match. So all ranks take their peers in rising order, and in each
 * pair the lower rank sends first: no wait can then be part of a cycle. */
static HcclResult queue_batch(struct call *call, const struct batch *batch)
{
    const uint32_t rank = call->comm->rank;

    for (uint32_t i = 0; i < batch->count; i++)
        HCCL_TRY(view_item(call, &batch->items[i], &batch->tensors[i]));
    HCCL_TRY(copy_own_items(batch, rank, NULL));
    HCCL_TRY(copy_own_items(batch, rank, &call->stream));
    for (uint32_t step = 0; step < 2 * call->comm->size; step++) {
        const uint32_t peer = step / 2;
        const HcclSendRecvType type = (rank < peer) == (step % 2 == 0) ? HCCL_SEND : HCCL_RECV;

        for (uint32_t i = 0; peer != rank && (i = find_item(batch, i, peer, type)) < batch->count;
             i++)
            HCCL_TRY(queue_item(call, &batch->items[i], batch->tensors[i]));
    }
    return HCCL_SUCCESS;
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem *items, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream)
{
    CALL_SCOPE(call);
    FRL_BUFFER(frl_tensor) *tensors = NULL;

    HCCL_TRY(call_begin(&call, comm, stream, HCCL_DATA_TYPE_UINT8));
    HCCL_REQUIRE(items);
    HCCL_TRY(hccl_from(MEMORY_NEW(tensors, itemNum)));
    const HcclResult result = queue_batch(&call, &(struct batch){items, tensors, itemNum});

    for (uint32_t i = 0; i < itemNum; i++)
        frl_tensor_release(tensors[i]);
    return result;
}

static HcclResult refuse_group(void)
{
    return HCCL_FAIL(HCCL_E_NOT_SUPPORT,
                     "groups of calls are not supported. Use HcclBatchSendRecv");
}

HcclResult HcclGroupStart(void)
{
    return refuse_group();
}

HcclResult HcclGroupEnd(void)
{
    return refuse_group();
}
