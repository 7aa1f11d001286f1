/* From an operation's arguments to the core's. */
#include "compat/hccl/call.h"

#define LARGEST_COUNT UINT64_C(0x7FFFFFFFF)

void call_end(struct call *call)
{
    frl_tensor_release(call->send);
    frl_tensor_release(call->receive);
    handle_unpin(call->comm);
}

HcclResult call_type(HcclDataType type, frl_dtype *out)
{
    /* The 8-bit floats are only ever moved. */
    static const frl_dtype dtypes[] = {FRL_INT8,
                                       FRL_INT16,
                                       FRL_INT32,
                                       FRL_FLOAT16,
                                       FRL_FLOAT32,
                                       FRL_INT64,
                                       FRL_UINT64,
                                       FRL_UINT8,
                                       FRL_UINT16,
                                       FRL_UINT32,
                                       FRL_FLOAT64,
                                       FRL_BFLOAT16,
                                       [HCCL_DATA_TYPE_HIF8] = FRL_UINT8,
                                       FRL_UINT8,
                                       FRL_UINT8,
                                       FRL_UINT8};

    HCCL_CHECK(type < COUNT_OF(dtypes) && dtypes[type], HCCL_E_NOT_SUPPORT,
               "the data type %d is not supported", type);
    *out = dtypes[type];
    return HCCL_SUCCESS;
}

HcclResult call_begin(struct call *call, HcclComm comm, aclrtStream stream, HcclDataType type)
{
    HCCL_TRY(hccl_pin(comm, &call->comm));
    HCCL_REQUIRE(stream);
    HCCL_TRY(hccl_from_acl(frl_private_acl.find_stream(stream, &call->stream)));
    return call_type(type, &call->dtype);
}

HcclResult call_reduction(const struct call *call, HcclReduceOp op, frl_reduction *out)
{
    static const frl_reduction reductions[] = {FRL_REDUCE_SUM, FRL_REDUCE_PRODUCT, FRL_REDUCE_MAX,
                                               FRL_REDUCE_MIN};

    HCCL_CHECK(op < COUNT_OF(reductions), HCCL_E_NOT_SUPPORT, "there is no reduction %d", op);
    HCCL_CHECK(call->dtype != FRL_UINT8 && call->dtype != FRL_UINT16 && call->dtype != FRL_UINT32,
               HCCL_E_NOT_SUPPORT, "uint8, uint16, uint32 and the 8-bit floats cannot be reduced");
    *out = reductions[op];
    return HCCL_SUCCESS;
}

HcclResult call_rank(const struct call *call, uint32_t rank)
{
    HCCL_CHECK(rank < call->comm->size, HCCL_E_PARA,
               "there is no rank %" PRIu32 " among the %" PRIu32, rank, call->comm->size);
    return HCCL_SUCCESS;
}

HcclResult call_count(uint64_t count)
{
    HCCL_CHECK(count <= LARGEST_COUNT, HCCL_E_PARA,
               "a count or displacement of %" PRIu64 " is above the limit of %" PRIu64, count,
               LARGEST_COUNT);
    return HCCL_SUCCESS;
}

static HcclResult view(const struct call *call, const void *data, int64_t count, frl_tensor *out)
{
    if (count == 0)
        return hccl_from(frl_tensor_create(call->comm->device, call->dtype, &count, 1, out));
    HCCL_CHECK(data, HCCL_E_PTR, "a buffer is NULL");
    HCCL_CHECK((uintptr_t)data % frl_dtype_size(call->dtype) == 0, HCCL_E_PARA,
               "the buffer at %p is not aligned to its elements", data);
    return hccl_from_acl(frl_private_acl.view(data, call->dtype, &count, 1, out));
}

HcclResult call_buffer(const struct call *call, const void *data, uint64_t count, uint32_t blocks,
                       frl_tensor *out)
{
    HCCL_TRY(call_count(count));
    return view(call, data, (int64_t)(count * blocks), out);
}

HcclResult call_blocks(const struct call *call, const void *data, const uint64_t *counts,
                       const uint64_t *displacements, frl_tensor *out)
{
    int64_t extent = 0;

    HCCL_REQUIRE(counts);
    HCCL_REQUIRE(displacements);
    for (uint32_t rank = 0; rank < call->comm->size; rank++) {
        if (counts[rank] == 0)
            continue;
        HCCL_TRY(call_count(counts[rank]));
        HCCL_TRY(call_count(displacements[rank]));
        extent = max64(extent, (int64_t)(displacements[rank] + counts[rank]));
    }
    return view(call, data, extent, out);
}
