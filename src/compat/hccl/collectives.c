/* The operations in which all ranks take part. One with a count of 0 does nothing, on every rank.
 */
#include "compat/hccl/call.h"

static HcclResult check_apart(const void *send, const void *receive)
{
    HCCL_CHECK(!send || send != receive, HCCL_E_PARA, "`sendBuf` and `recvBuf` must differ");
    return HCCL_SUCCESS;
}

static HcclResult check_own_count(const struct call *call, const uint64_t *counts, uint64_t count)
{
    HCCL_CHECK(counts[call->comm->rank] == count, HCCL_E_PARA,
               "rank %" PRIu32 " has a count of %" PRIu64
               ", but its entry among the counts is %" PRIu64,
               call->comm->rank, count, counts[call->comm->rank]);
    return HCCL_SUCCESS;
}

HcclResult HcclBarrier(HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    HCCL_TRY(call_begin(&call, comm, stream, HCCL_DATA_TYPE_UINT8));
    return hccl_from(frl_comm_barrier(call.comm->core, call.stream));
}

HcclResult HcclAllReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                         HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);
    frl_reduction reduction;

    if (count == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_reduction(&call, op, &reduction));
    HCCL_TRY(call_buffer(&call, sendBuf, count, 1, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, count, 1, &call.receive));
    return hccl_from(
        frl_comm_all_reduce(call.comm->core, call.send, call.receive, reduction, call.stream));
}

HcclResult HcclReduce(void *sendBuf, void *recvBuf, uint64_t count, HcclDataType dataType,
                      HcclReduceOp op, uint32_t root, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);
    frl_reduction reduction;

    if (count == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_reduction(&call, op, &reduction));
    HCCL_TRY(call_rank(&call, root));
    HCCL_REQUIRE(recvBuf);
    HCCL_TRY(call_buffer(&call, sendBuf, count, 1, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, count, root == call.comm->rank, &call.receive));
    return hccl_from(frl_comm_reduce(call.comm->core, call.send, call.receive, reduction,
                                     (int32_t)root, call.stream));
}

HcclResult HcclBroadcast(void *buf, uint64_t count, HcclDataType dataType, uint32_t root,
                         HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    if (count == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_rank(&call, root));
    HCCL_TRY(call_buffer(&call, buf, count, 1, &call.send));
    return hccl_from(frl_comm_broadcast(call.comm->core, call.send, (int32_t)root, call.stream));
}

HcclResult HcclScatter(void *sendBuf, void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                       uint32_t root, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    if (recvCount == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_rank(&call, root));
    HCCL_TRY(call_buffer(&call, sendBuf, recvCount, root == call.comm->rank ? call.comm->size : 0,
                         &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, recvCount, 1, &call.receive));
    return hccl_from(
        frl_comm_scatter(call.comm->core, call.send, call.receive, (int32_t)root, call.stream));
}

HcclResult HcclAllGather(void *sendBuf, void *recvBuf, uint64_t sendCount, HcclDataType dataType,
                         HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    if (sendCount == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_buffer(&call, sendBuf, sendCount, 1, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, sendCount, call.comm->size, &call.receive));
    return hccl_from(frl_comm_all_gather(call.comm->core, call.send, call.receive, call.stream));
}

static bool are_all_zero(const struct call *call, const uint64_t *counts)
{
    for (uint32_t rank = 0; rank < call->comm->size; rank++) {
        if (counts[rank] > 0)
            return false;
    }
    return true;
}

HcclResult HcclAllGatherV(void *sendBuf, uint64_t sendCount, void *recvBuf, const void *recvCounts,
                          const void *recvDispls, HcclDataType dataType, HcclComm comm,
                          aclrtStream stream)
{
    CALL_SCOPE(call);

    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_blocks(&call, recvBuf, recvCounts, recvDispls, &call.receive));
    HCCL_TRY(call_buffer(&call, sendBuf, sendCount, 1, &call.send));
    HCCL_TRY(check_own_count(&call, recvCounts, sendCount));
    if (are_all_zero(&call, recvCounts))
        return HCCL_SUCCESS;
    HCCL_TRY(check_apart(sendBuf, recvBuf));
    return hccl_from(frl_comm_all_gather_v(call.comm->core, call.send, call.receive, recvCounts,
                                           recvDispls, call.stream));
}

HcclResult HcclReduceScatter(void *sendBuf, void *recvBuf, uint64_t recvCount,
                             HcclDataType dataType, HcclReduceOp op, HcclComm comm,
                             aclrtStream stream)
{
    CALL_SCOPE(call);
    frl_reduction reduction;

    if (recvCount == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_reduction(&call, op, &reduction));
    HCCL_TRY(call_buffer(&call, sendBuf, recvCount, call.comm->size, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, recvCount, 1, &call.receive));
    return hccl_from(
        frl_comm_reduce_scatter(call.comm->core, call.send, call.receive, reduction, call.stream));
}

HcclResult HcclReduceScatterV(void *sendBuf, const void *sendCounts, const void *sendDispls,
                              void *recvBuf, uint64_t recvCount, HcclDataType dataType,
                              HcclReduceOp op, HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);
    frl_reduction reduction;

    HCCL_TRY(call_begin(&call, comm, stream, dataType));
    HCCL_TRY(call_reduction(&call, op, &reduction));
    HCCL_TRY(call_blocks(&call, sendBuf, sendCounts, sendDispls, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, recvCount, 1, &call.receive));
    HCCL_TRY(check_own_count(&call, sendCounts, recvCount));
    if (are_all_zero(&call, sendCounts))
        return HCCL_SUCCESS;
    HCCL_TRY(check_apart(sendBuf, recvBuf));
    return hccl_from(frl_comm_reduce_scatter_v(call.comm->core, call.send, sendCounts, sendDispls,
                                               call.receive, reduction, call.stream));
}

HcclResult HcclAlltoAll(const void *sendBuf, uint64_t sendCount, HcclDataType sendType,
                        const void *recvBuf, uint64_t recvCount, HcclDataType recvType,
                        HcclComm comm, aclrtStream stream)
{
    CALL_SCOPE(call);

    HCCL_CHECK(sendCount == recvCount && sendType == recvType, HCCL_E_PARA,
               "the two sides must have one count and one type");
    if (sendCount == 0)
        return HCCL_SUCCESS;
    HCCL_TRY(call_begin(&call, comm, stream, sendType));
    HCCL_TRY(call_buffer(&call, sendBuf, sendCount, call.comm->size, &call.send));
    HCCL_TRY(call_buffer(&call, recvBuf, recvCount, call.comm->size, &call.receive));
    HCCL_TRY(check_apart(sendBuf, recvBuf));
    return hccl_from(frl_comm_all_to_all(call.comm->core, call.send, call.receive, call.stream));
}

/* One side of an uneven exchange. It goes as bytes, since the two sides' types may differ. */
struct side {
    const void *data;
    HcclDataType type;
    uint64_t counts[MOST_RANKS], displacements[MOST_RANKS];
};

static HcclResult view_as_bytes(const struct call *call, struct side *side, frl_tensor *out)
{
    frl_dtype dtype;

    HCCL_TRY(call_type(side->type, &dtype));
    for (uint32_t rank = 0; rank < call->comm->size; rank++) {
        HCCL_TRY(call_count(side->counts[rank]));
        HCCL_TRY(call_count(side->counts[rank] ? side->displacements[rank] : 0));
        side->counts[rank] *= frl_dtype_size(dtype);
        side->displacements[rank] *= frl_dtype_size(dtype);
    }
    return call_blocks(call, side->data, side->counts, side->displacements, out);
}

static HcclResult exchange(struct call *call, struct side *send, struct side *receive)
{
    HCCL_TRY(view_as_bytes(call, send, &call->send));
    HCCL_TRY(view_as_bytes(call, receive, &call->receive));
    HCCL_TRY(check_apart(send->data, receive->data));
    return hccl_from(frl_comm_all_to_all_v(call->comm->core, call->send, send->counts,
                                           send->displacements, call->receive, receive->counts,
                                           receive->displacements, call->stream));
}

HcclResult HcclAlltoAllV(const void *sendBuf, const void *sendCounts, const void *sdispls,
                         HcclDataType sendType, const void *recvBuf, const void *recvCounts,
                         const void *rdispls, HcclDataType recvType, HcclComm comm,
                         aclrtStream stream)
{
    CALL_SCOPE(call);
    struct side send = {sendBuf, sendType}, receive = {recvBuf, recvType};

    HCCL_TRY(call_begin(&call, comm, stream, HCCL_DATA_TYPE_UINT8));
    HCCL_CHECK(sendCounts && sdispls && recvCounts && rdispls, HCCL_E_PTR,
               "an array of counts or displacements is NULL");
    const size_t bytes = call.comm->size * sizeof(uint64_t);

    memcpy(send.counts, sendCounts, bytes);
    memcpy(send.displacements, sdispls, bytes);
    memcpy(receive.counts, recvCounts, bytes);
    memcpy(receive.displacements, rdispls, bytes);
    return exchange(&call, &send, &receive);
}

HcclResult HcclAlltoAllVC(const void *sendBuf, const void *sendCountMatrix, HcclDataType sendType,
                          const void *recvBuf, HcclDataType recvType, HcclComm comm,
                          aclrtStream stream)
{
    CALL_SCOPE(call);
    struct side send = {sendBuf, sendType}, receive = {recvBuf, recvType};
    const uint64_t *matrix = sendCountMatrix;

    HCCL_TRY(call_begin(&call, comm, stream, HCCL_DATA_TYPE_UINT8));
    HCCL_REQUIRE(sendCountMatrix);
    HCCL_CHECK(sendType == recvType, HCCL_E_PARA, "the two sides must have one type");
    for (uint32_t peer = 0, size = call.comm->size; peer < size; peer++) {
        send.counts[peer] = matrix[call.comm->rank * size + peer];
        receive.counts[peer] = matrix[peer * size + call.comm->rank];
        send.displacements[peer] = peer ? send.displacements[peer - 1] + send.counts[peer - 1] : 0;
        receive.displacements[peer] =
            peer ? receive.displacements[peer - 1] + receive.counts[peer - 1] : 0;
    }
    return exchange(&call, &send, &receive);
}
