/* Sending and receiving between two ranks, alone or in a group. */
#include <stdlib.h>

#include "compat/hccl/call.h"
#include "compat/hccl/group.h"

/* Into `call->send`, whichever way it goes. */
static HcclResult begin_item(struct call *call, const HcclSendRecvItem *item, HcclComm comm,
                             aclrtStream stream)
{
    HCCL_TRY(call_begin(call, comm, stream, item->dataType));
    HCCL_CHECK(item->sendRecvType == HCCL_SEND || item->sendRecvType == HCCL_RECV, HCCL_E_PARA,
               "an item neither sends nor receives");
    HCCL_TRY(call_rank(call, item->remoteRank));
    return call_buffer(call, item->buf, item->count, 1, &call->send);
}

static HcclResult queue_item(const struct hccl_comm *comm, const HcclSendRecvItem *item,
                             frl_tensor tensor, frl_stream stream)
{
    return hccl_from((item->sendRecvType == HCCL_SEND ? frl_comm_send : frl_comm_receive)(
        comm->core, tensor, (int32_t)item->remoteRank, stream));
}

static HcclResult put_off(const HcclSendRecvItem *item, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);
    struct group *group = hccl_group();

    HCCL_TRY(begin_item(&call, item, comm, stream));
    const struct transfer transfer = {.comm = call.comm,
                                      .stream = stream,
                                      .item = *item,
                                      .tensor = call.send,
                                      .position = group->transfers.count};

    if (item->count == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(hccl_from(LIST_PUSH(&group->region, group->transfers, transfer)));
    object_retain(call.comm);
    call.send.id = 0;
    return HCCL_SUCCESS;
}

static HcclResult send_or_receive(HcclSendRecvItem item, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    if (item.count == 0)
        return HCCL_SUCCESS;
    if (hccl_group()->depth > 0)
        return put_off(&item, comm, stream);
    HCCL_TRY(begin_item(&call, &item, comm, stream));
    HCCL_CHECK(item.remoteRank != call.comm->rank, HCCL_E_NOT_SUPPORT,
               "a rank can send to itself only in a group, or in HcclBatchSendRecv");
    return queue_item(call.comm, &item, call.send, call.stream);
}

HcclResult HcclSend(void *sendBuf, uint64_t count, HcclDataType dataType, uint32_t destRank,
                    HcclComm comm, aclrtStream stream)
{
    return send_or_receive((HcclSendRecvItem){.sendRecvType = HCCL_SEND,
                                              .buf = sendBuf,
                                              .count = count,
                                              .dataType = dataType,
                                              .remoteRank = destRank},
                           comm, stream);
}

HcclResult HcclRecv(void *recvBuf, uint64_t count, HcclDataType dataType, uint32_t srcRank,
                    HcclComm comm, aclrtStream stream)
{
    return send_or_receive((HcclSendRecvItem){.sendRecvType = HCCL_RECV,
                                              .buf = recvBuf,
                                              .count = count,
                                              .dataType = dataType,
                                              .remoteRank = srcRank},
                           comm, stream);
}

HcclResult HcclBatchSendRecv(HcclSendRecvItem *items, uint32_t itemNum, HcclComm comm,
                             aclrtStream stream)
{
    CALL_SCOPE(call);
    const size_t earlier = hccl_group()->transfers.count;
    HcclResult result = HCCL_SUCCESS;

    HCCL_TRY(call_begin(&call, comm, stream, HCCL_DATA_TYPE_UINT8));
    HCCL_REQUIRE(items);
    HcclGroupStart();
    for (uint32_t i = 0; i < itemNum && result == HCCL_SUCCESS; i++)
        result = put_off(&items[i], comm, stream);
    if (result != HCCL_SUCCESS)
        hccl_drop_transfers(hccl_group(), earlier);
    const HcclResult queued = HcclGroupEnd();

    return result != HCCL_SUCCESS ? result : queued;
}

/* Each transfer waits for its match, so all ranks take theirs in one order: by communicator, then
 * by peer, and within a pair those of the lower rank first. No wait can then be part of a cycle.
 * What a rank sends itself comes before what it receives from itself. */
static int compare_transfers(const void *first, const void *second)
{
    const struct transfer *both[] = {first, second};
    const int groups = memcmp(&both[0]->comm->id, &both[1]->comm->id, sizeof(frl_comm_id));
    uint64_t keys[2][4];

    for (int i = 0; i < 2; i++) {
        const struct transfer *transfer = both[i];
        const bool is_lower = transfer->comm->rank <= transfer->item.remoteRank;

        keys[i][0] = transfer->comm->serial;
        keys[i][1] = transfer->item.remoteRank;
        keys[i][2] = is_lower != (transfer->item.sendRecvType == HCCL_SEND);
        keys[i][3] = transfer->position;
    }
    for (size_t key = 0; groups == 0 && key < COUNT_OF(keys[0]); key++) {
        if (keys[0][key] != keys[1][key])
            return keys[0][key] < keys[1][key] ? -1 : 1;
    }
    return groups;
}

/* The transfers of one communicator, once they are sorted. */
struct run {
    const struct transfer *first, *end;
};

static struct run run_from(const struct transfer *first, const struct transfer *end)
{
    struct run run = {first, first};

    while (run.end < end && run.end->comm == first->comm)
        run.end++;
    return run;
}

static bool is_own(const struct transfer *transfer)
{
    return transfer->item.remoteRank == transfer->comm->rank;
}

/* What the rank sends itself. With `stream` NULL, it only checks that they pair up. */
static HcclResult copy_own(struct run run, const frl_stream *stream)
{
    const struct transfer *sends = run.first;
    size_t count = 0;

    while (sends < run.end && !is_own(sends))
        sends++;
    while (sends + count < run.end && is_own(sends + count))
        count++;
    for (size_t i = 0; 2 * i < count; i++) {
        const struct transfer *from = sends + i, *to = from + count / 2;

        HCCL_CHECK(count % 2 == 0 && from->item.sendRecvType == HCCL_SEND &&
                       to->item.sendRecvType == HCCL_RECV && from->item.count == to->item.count &&
                       from->item.dataType == to->item.dataType,
                   HCCL_E_PARA,
                   "what the rank sends to itself is not what it receives from itself");
        if (stream)
            HCCL_TRY(hccl_from(frl_stream_copy(*stream, from->tensor, to->tensor)));
    }
    return HCCL_SUCCESS;
}

static HcclResult make_wait(aclrtStream waiter, aclrtStream awaited)
{
    aclrtEvent event = NULL;

    HCCL_TRY(hccl_from_acl(aclrtCreateEvent(&event)));
    aclError error = aclrtRecordEvent(event, awaited);

    if (error == ACL_SUCCESS)
        error = aclrtStreamWaitEvent(waiter, event);
    aclrtDestroyEvent(event);
    return hccl_from_acl(error);
}

/* Two streams would lose the order, so the first carries all. It waits for the others before the
 * transfers, and they wait for it afterwards. */
static HcclResult tie_streams(struct run run, bool is_before)
{
    aclrtStream carrier = run.first->stream;

    for (const struct transfer *each = run.first + 1; each < run.end; each++) {
        if (each->stream != carrier && each->stream != each[-1].stream)
            HCCL_TRY(is_before ? make_wait(carrier, each->stream)
                               : make_wait(each->stream, carrier));
    }
    return HCCL_SUCCESS;
}

static HcclResult queue_run(struct run run)
{
    frl_stream stream;

    HCCL_TRY(hccl_from_acl(frl_private_acl.find_stream(run.first->stream, &stream)));
    HCCL_TRY(tie_streams(run, true));
    HCCL_TRY(copy_own(run, &stream));
    for (const struct transfer *each = run.first; each < run.end; each++) {
        if (!is_own(each))
            HCCL_TRY(queue_item(each->comm, &each->item, each->tensor, stream));
    }
    return tie_streams(run, false);
}

HcclResult hccl_queue_transfers(struct transfer *transfers, size_t count)
{
    const struct transfer *end = transfers + count;

    qsort(transfers, count, sizeof *transfers, compare_transfers);
    for (struct run run = run_from(transfers, end); run.first < end; run = run_from(run.end, end))
        HCCL_TRY(copy_own(run, NULL));
    for (struct run run = run_from(transfers, end); run.first < end; run = run_from(run.end, end))
        HCCL_TRY(queue_run(run));
    return HCCL_SUCCESS;
}
