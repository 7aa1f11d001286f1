/* HCCL from rank tables, and groups of calls.
 *   hccl_cluster rank TABLE RANK      is one process of the table; with "mpi", mpirun's own rank
 *   hccl_cluster groups TABLE         drives the table's four ranks from one thread
 *   hccl_cluster refused (TABLE RANK RESULT WORDS)... */
#include <algorithm>
#include <numeric>
#include <random>

#include "hccl_buffer.h"

/* Over a megabyte from each rank, in the blocks of an uneven gather. */
static void gather(uint32_t rank, uint32_t size, HcclComm comm, aclrtStream stream)
{
    std::vector<uint64_t> counts, places;
    Numbers all;

    for (uint32_t peer = 0; peer < size; peer++) {
        places.push_back(all.size());
        counts.push_back(peer == 1 ? 5 : 600000 + peer);
        all.resize(all.size() + counts[peer]);
    }
    std::iota(all.begin(), all.end(), 0);
    const Buffer send(Numbers(&all[places[rank]], &all[places[rank]] + counts[rank])),
        out(Numbers(all.size()));

    OK(HcclAllGatherV(send.data, counts[rank], out.data, counts.data(), places.data(), INT32, comm,
                      stream));
    CHECK(out.begins(all, stream));
}

static uint32_t number_in(const std::string &word)
{
    return static_cast<uint32_t>(std::stoul(word));
}

static void be_one_rank(const char *table, const std::string &word)
{
    const uint32_t rank = number_in(word == "mpi" ? std::getenv("OMPI_COMM_WORLD_RANK") : word);
    HcclComm comm = nullptr;
    aclrtStream stream = nullptr;
    uint32_t own = 0, size = 0;

    OK(aclrtCreateStream(&stream));
    /* A table may be joined again. */
    for (int round = 0; round < 2; round++) {
        OK(HcclCommInitClusterInfo(table, rank, &comm) || HcclGetRankId(comm, &own) ||
           HcclGetRankSize(comm, &size));
        CHECK(own == rank);
        gather(rank, size, comm, stream);
        const Buffer send({static_cast<int32_t>(rank)}), out({-1});
        const uint32_t before = (rank + size - 1) % size;

        OK(HcclGroupStart() || HcclSend(send.data, 1, INT32, (rank + 1) % size, comm, stream) ||
           HcclRecv(out.data, 1, INT32, before, comm, stream) || HcclGroupEnd());
        CHECK(out.begins({static_cast<int32_t>(before)}, stream) && !HcclCommDestroy(comm));
    }
    std::printf("rank %u of %u is done\n", rank, size);
}

constexpr uint32_t RANKS = 4, COMMS = 2, REPEATS = 2;

struct Rank {
    HcclComm comms[COMMS];
    aclrtStream streams[2];
};

static void join_in_one_group(const char *table, Rank *ranks)
{
    HcclRootInfo root;
    HcclCommConfig config;
    char name[COMM_NAME_MAX_LENGTH];

    HcclCommConfigInit(&config);
    std::strcpy(config.hcclCommName, "tabled");
    OK(HcclGetRootInfo(&root) || HcclGroupStart());
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        Rank &own = ranks[rank];

        OK(aclrtSetDevice(static_cast<int32_t>(rank)) || aclrtCreateStream(&own.streams[0]) ||
           aclrtCreateStream(&own.streams[1]));
        OK(HcclCommInitClusterInfoConfig(table, rank, &config, &own.comms[0]) ||
           HcclCommInitRootInfo(RANKS, &root, rank, &own.comms[1]));
    }
    OK(HcclGroupEnd() || HcclGetCommName(ranks[RANKS - 1].comms[0], name));
    CHECK(std::string(name) == "tabled");
}

/* Every rank sends two numbers to each, itself too, on each communicator. Each makes its calls in
 * an order of its own, and on either stream. */
static void trade_in_any_order(const Rank *ranks, std::mt19937 &random)
{
    constexpr uint32_t COUNT = RANKS * COMMS * REPEATS;
    int32_t sent[RANKS][COUNT], received[RANKS][COUNT] = {};

    OK(HcclGroupStart());
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        std::vector<uint32_t> calls(2 * COUNT), made(2 * RANKS * COMMS);

        std::iota(sent[rank], sent[rank] + COUNT, 100 * rank);
        std::iota(calls.begin(), calls.end(), 0);
        std::shuffle(calls.begin(), calls.end(), random);
        OK(HcclGroupStart());
        for (const uint32_t call : calls) {
            const uint32_t kind = call / REPEATS, route = kind / 2,
                           place = route * REPEATS + made[kind]++;

            OK((kind % 2 ? HcclSend : HcclRecv)(
                &(kind % 2 ? sent : received)[rank][place], 1, INT32, route / COMMS,
                ranks[rank].comms[route % COMMS], ranks[rank].streams[random() % 2]));
        }
        OK(HcclGroupEnd());
    }
    OK(HcclGroupEnd());
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        OK(aclrtSynchronizeStream(ranks[rank].streams[0]) ||
           aclrtSynchronizeStream(ranks[rank].streams[1]));
        for (uint32_t place = 0, each = COMMS * REPEATS; place < COUNT; place++)
            CHECK(received[rank][place] == sent[place / each][rank * each + place % each]);
    }
}

static void a_refused_call_is_no_part_of_its_group(const Rank *ranks)
{
    const Rank &own = ranks[0], &peer = ranks[1];
    int32_t sent = 7, received = 0, answer = 0;
    HcclSendRecvItem items[] = {{HCCL_SEND, &received, 1, INT32, 1},
                                {HCCL_SEND, &sent, 1, INT32, RANKS}};

    CHECK(HcclGroupEnd() == HCCL_E_PARA && holds(aclGetRecentErrMsg(), "HcclGroupStart"));
    OK(HcclGroupStart() || HcclSend(&sent, 1, INT32, 0, own.comms[0], own.streams[0]));
    CHECK(HcclGroupEnd() == HCCL_E_PARA && holds(aclGetRecentErrMsg(), "sends to itself"));
    OK(HcclGroupStart());
    CHECK(HcclSend(nullptr, 1, INT32, 1, own.comms[0], own.streams[0]) == HCCL_E_PTR &&
          HcclBatchSendRecv(items, 2, own.comms[0], own.streams[0]) == HCCL_E_PARA);
    OK(HcclSend(&sent, 1, INT32, 1, own.comms[0], own.streams[0]) || HcclGroupEnd());
    OK(HcclRecv(&received, 1, INT32, 0, peer.comms[0], peer.streams[0]) ||
       aclrtSynchronizeStream(peer.streams[0]) || aclrtSynchronizeStream(own.streams[0]));
    CHECK(received == 7);
    /* A partner that keeps to neither a group nor its order gets an error, and no hang. */
    OK(HcclSend(&sent, 1, INT32, 0, peer.comms[0], peer.streams[0]) || HcclGroupStart() ||
       HcclRecv(&received, 1, INT32, 1, own.comms[0], own.streams[0]) ||
       HcclSend(&sent, 1, INT32, 1, own.comms[0], own.streams[0]) || HcclGroupEnd() ||
       HcclRecv(&answer, 1, INT32, 0, peer.comms[0], peer.streams[0]));
    CHECK(aclrtSynchronizeStream(own.streams[0]) && aclrtSynchronizeStream(peer.streams[0]));
}

static void drive_all_ranks(const char *table)
{
    std::mt19937 random(1); // NOLINT(cert-msc32-c,cert-msc51-cpp): to be repeatable
    Rank ranks[RANKS];
    int32_t totals[RANKS] = {1, 2, 3, 4};

    join_in_one_group(table, ranks);
    for (int round = 0; round < 20; round++)
        trade_in_any_order(ranks, random);
    a_refused_call_is_no_part_of_its_group(ranks);
    OK(HcclGroupStart());
    for (uint32_t call = 0; call < 2 * RANKS; call++)
        OK(HcclAllReduce(&totals[call / 2], &totals[call / 2], 1, INT32, HCCL_REDUCE_SUM,
                         ranks[call / 2].comms[0], ranks[call / 2].streams[0]));
    OK(HcclGroupEnd() || HcclGroupStart());
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        CHECK(!aclrtSynchronizeStream(ranks[rank].streams[0]) && totals[rank] == 40);
        OK(HcclCommDestroy(ranks[rank].comms[0]) || HcclCommDestroy(ranks[rank].comms[1]));
    }
    OK(HcclGroupEnd());
}

static void be_refused(char **words)
{
    for (; *words; words += 4) {
        HcclComm comm = nullptr;
        const int result = HcclCommInitClusterInfo(words[0], number_in(words[1]), &comm);
        const char *message = aclGetRecentErrMsg();

        if (result != std::stoi(words[2]) || !holds(message, words[3]) || comm)
            std::fprintf(stderr, "%s gave %d: %s\n", words[0], result, message ? message : "");
    }
}

int main(int, char **argv)
{
    const std::string mode = argv[1];

    OK(aclInit(nullptr) || aclrtSetDevice(0));
    if (mode == "rank")
        be_one_rank(argv[2], argv[3]);
    else if (mode == "groups")
        drive_all_ranks(argv[2]);
    else
        be_refused(argv + 2);
    OK(aclFinalize());
}
