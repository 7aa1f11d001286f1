/* Every HCCL operation on four ranks, a thread and a device for each. */
#include "hccl_buffer.h"

constexpr uint32_t RANKS = 4;

/* Rank r gives r numbers, so rank 0 has no buffer. The blocks lie backwards, with a gap. */
static void all_gather_v(int32_t r, HcclComm comm, aclrtStream stream)
{
    const uint64_t counts[] = {0, 1, 2, 3}, places[] = {9, 6, 3, 0}, far[] = {0, 6, 3, 999},
                   huge[] = {0, 6, 3, UINT64_MAX}, overlapping[] = {0, 1, 1, 3};
    const uint64_t count = counts[r], none[RANKS] = {};
    const Buffer send(Numbers(count, r)), receive(Numbers(7, -1));
    void *const in = send.data, *const out = receive.data;

    /* One rank alone makes these, so none may take a turn. */
    if (r == 2) {
        CHECK(HcclAllGatherV(nullptr, count, out, counts, places, INT32, comm, stream) ==
              HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, nullptr, counts, places, INT32, comm, stream) ==
              HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, out, nullptr, places, INT32, comm, stream) == HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, out, counts, nullptr, INT32, comm, stream) == HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, out, counts, places, INT32, nullptr, stream) == HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, out, counts, places, INT32, comm, nullptr) == HCCL_E_PTR);
        CHECK(HcclAllGatherV(in, count, out, counts, places, INT32, stream, comm) == HCCL_E_PARA);
        CHECK(HcclAllGatherV(in, count, out, counts, places, INT32, comm, comm) == HCCL_E_PARA);
        CHECK(HcclAllGatherV(in, count, out, counts, places, HCCL_DATA_TYPE_INT128, comm, stream) ==
              HCCL_E_NOT_SUPPORT);
        CHECK(HcclAllGatherV(in, uint64_t(1) << 35, out, counts, places, INT32, comm, stream) ==
              HCCL_E_PARA);
        CHECK(HcclAllGatherV(in, count, out, counts, far, INT32, comm, stream) == HCCL_E_PARA);
        CHECK(HcclAllGatherV(in, count, out, counts, huge, INT32, comm, stream) == HCCL_E_PARA);
        CHECK(HcclAllGatherV(out, count, out, counts, places, INT32, comm, stream) == HCCL_E_PARA);
        CHECK(HcclAllGatherV(in, 1, out, counts, places, INT32, comm, stream) == HCCL_E_PARA);
        CHECK(holds(aclGetRecentErrMsg(), "rank 2 has a count of 1"));
        OK(HcclAllGatherV(nullptr, 0, nullptr, none, none, INT32, comm, stream));
    }
    /* These are found among the ranks, and nobody waits in vain. */
    CHECK(HcclAllGatherV(in, count, out, counts, r == 1 ? overlapping : places, INT32, comm,
                         stream) == (r == 1 ? HCCL_E_PARA : HCCL_SUCCESS));
    CHECK(r == 1 ? !aclrtSynchronizeStream(stream)
                 : aclrtSynchronizeStream(stream) && holds(aclGetRecentErrMsg(), "overlap"));
    OK(HcclAllGatherV(in, count, out, counts, places, r == 3 ? HCCL_DATA_TYPE_FP32 : INT32, comm,
                      stream));
    CHECK(aclrtSynchronizeStream(stream) == ACL_ERROR_INVALID_PARAM &&
          receive.begins(Numbers(7, -1), stream));

    OK(HcclAllGatherV(in, count, out, counts, places, INT32, comm, stream));
    CHECK(receive.begins({3, 3, 3, 2, 2, -1, 1}, stream));
}

static void other_collectives(int32_t r, HcclComm comm, aclrtStream stream)
{
    const Buffer send({10 * r, 10 * r + 1, 10 * r + 2, 10 * r + 3}), out(Numbers(8));
    const uint64_t ones[] = {1, 1, 1, 1}, twos[] = {2, 2, 2, 2}, rising[] = {0, 1, 2, 3},
                   falling[] = {6, 4, 2, 0};
    const uint64_t matrix[RANKS][RANKS] = {{0, 2}, {0, 1, 1}, {1}, {}};
    const Numbers by_matrix[] = {{20}, {0, 1, 10}, {11}, {}};

    CHECK(!HcclAllReduce(send.data, out.data, 2, INT32, HCCL_REDUCE_SUM, comm, stream) &&
          out.begins({60, 64}, stream));
    CHECK(!HcclAllReduce(out.data, out.data, 1, INT32, HCCL_REDUCE_PROD, comm, stream) &&
          out.begins({12960000}, stream));
    CHECK(!HcclReduce(send.data, out.data, 1, INT32, HCCL_REDUCE_MAX, 1, comm, stream) &&
          out.begins({r == 1 ? 30 : 12960000}, stream));
    CHECK(!HcclBroadcast(out.data, 1, INT32, 1, comm, stream) && out.begins({30}, stream));
    CHECK(!HcclAllGather(send.data, out.data, 1, INT32, comm, stream) &&
          out.begins({0, 10, 20, 30}, stream));
    CHECK(!HcclScatter(r == 2 ? send.data : nullptr, out.data, 1, INT32, 2, comm, stream) &&
          out.begins({20 + r}, stream));
    CHECK(!HcclReduceScatter(send.data, out.data, 1, INT32, HCCL_REDUCE_MIN, comm, stream) &&
          out.begins({r}, stream));
    CHECK(!HcclReduceScatterV(send.data, ones, rising, out.data, 1, INT32, HCCL_REDUCE_SUM, comm,
                              stream) &&
          out.begins({60 + 4 * r}, stream));
    CHECK(!HcclAlltoAll(send.data, 1, INT32, out.data, 1, INT32, comm, stream) &&
          out.begins({r, 10 + r, 20 + r, 30 + r}, stream));
    OK(HcclAlltoAllV(send.data, ones, rising, INT32, out.data, twos, falling, HCCL_DATA_TYPE_INT16,
                     comm, stream));
    CHECK(out.begins({30 + r, 20 + r, 10 + r, r}, stream));
    CHECK(!HcclAlltoAllVC(send.data, matrix, INT32, out.data, INT32, comm, stream) &&
          out.begins(by_matrix[r], stream));
    OK(HcclBarrier(comm, stream) ||
       HcclAllReduce(nullptr, nullptr, 0, INT32, HCCL_REDUCE_SUM, nullptr, nullptr));
    CHECK(HcclAllReduce(send.data, out.data, 1, HCCL_DATA_TYPE_UINT8, HCCL_REDUCE_SUM, comm,
                        stream) == HCCL_E_NOT_SUPPORT);
    CHECK(HcclBroadcast(out.data, 1, INT32, RANKS, comm, stream) == HCCL_E_PARA);
}

static void pairs(uint32_t rank, HcclComm comm, aclrtStream stream)
{
    const Buffer send({static_cast<int32_t>(rank)}), out(Numbers(RANKS, -1));
    std::vector<HcclSendRecvItem> items;

    CHECK(HcclSend(send.data, 1, INT32, rank, comm, stream) == HCCL_E_NOT_SUPPORT);
    OK(rank % 2 ? HcclRecv(out.data, 1, INT32, rank - 1, comm, stream)
                : HcclSend(send.data, 1, INT32, rank + 1, comm, stream));
    CHECK(out.begins({rank % 2 ? static_cast<int32_t>(rank) - 1 : -1}, stream));
    /* In the order given, all would wait to send. */
    for (uint32_t step = 1; step <= RANKS; step++)
        items.push_back({HCCL_SEND, send.data, 1, INT32, (rank + step) % RANKS});
    for (uint32_t peer = 0; peer < RANKS; peer++)
        items.push_back({HCCL_RECV, static_cast<int32_t *>(out.data) + peer, 1, INT32, peer});
    CHECK(!HcclBatchSendRecv(items.data(), 2 * RANKS, comm, stream) &&
          out.begins({0, 1, 2, 3}, stream));
}

static void run_rank(uint32_t rank, HcclComm comm)
{
    aclrtStream stream = nullptr;
    uint32_t own = 0, size = 0;
    HcclResult trouble = HCCL_SUCCESS;

    OK(aclrtCreateStream(&stream) || HcclGetRankId(comm, &own) || HcclGetRankSize(comm, &size));
    CHECK(own == rank && size == RANKS);
    all_gather_v(static_cast<int32_t>(rank), comm, stream);
    other_collectives(static_cast<int32_t>(rank), comm, stream);
    pairs(rank, comm, stream);
    OK(HcclBarrier(comm, stream) || aclrtSynchronizeStream(stream));
    /* The last rank leaves, and the others hear of it. */
    if (rank < RANKS - 1) {
        CHECK(HcclBarrier(comm, stream) == HCCL_SUCCESS &&
              aclrtSynchronizeStream(stream) != ACL_SUCCESS);
        CHECK(HcclGetCommAsyncError(comm, &trouble) == HCCL_SUCCESS && trouble == HCCL_E_REMOTE);
    }
    OK(HcclCommDestroy(comm));
    CHECK(HcclCommDestroy(comm) == HCCL_E_PARA && HcclBarrier(comm, stream) == HCCL_E_PARA);
}

int main()
{
    HcclRootInfo root = {};
    HcclComm comms[RANKS];
    HcclCommConfig config;
    int32_t devices[] = {3, 2, 1, 0}, missing[] = {0, 1, 7};
    char name[COMM_NAME_MAX_LENGTH];
    uint32_t count = 0;

    CHECK(aclInit(nullptr) == ACL_SUCCESS && aclrtGetDeviceCount(&count) == ACL_SUCCESS &&
          count == RANKS);
    CHECK(aclrtSetDevice(0) == ACL_SUCCESS &&
          HcclCommInitRootInfo(RANKS, &root, 0, comms) == HCCL_E_PARA);
    CHECK(HcclCommInitAll(3, missing, comms) == HCCL_E_PARA &&
          holds(aclGetRecentErrMsg(), "rank 2: there is no device 7"));
    OK(HcclGetRootInfo(&root));
    on_threads(RANKS, [&](unsigned rank) {
        OK(aclrtSetDevice(devices[rank]) || HcclCommInitRootInfo(RANKS, &root, rank, &comms[rank]));
        run_rank(rank, comms[rank]);
    });
    OK(HcclCommInitAll(RANKS, devices, comms));
    on_threads(RANKS, [&](unsigned rank) {
        OK(aclrtSetDevice(devices[rank]));
        run_rank(rank, comms[rank]);
    });
    HcclCommConfigInit(&config);
    std::strcpy(config.hcclCommName, "alone");
    OK(HcclGetRootInfo(&root) || HcclCommInitRootInfoConfig(1, &root, 0, &config, comms) ||
       aclFinalize());
    CHECK(HcclGetCommName(comms[0], name) == HCCL_SUCCESS && std::string(name) == "alone" &&
          HcclCommDestroy(comms[0]) == HCCL_SUCCESS);
    await_no_library_threads();
}
