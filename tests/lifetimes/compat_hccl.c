/* The drop-in for HCCL: failed allocations and thread starts, exit and fork. */
#include <hccl/hccl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/compat_sweep.h"
#include "support/models.h"

enum {
    RANKS = 4,
    /* Enough numbers to be read from the peer's memory. */
    COUNT = 1 << 15
};

static HcclComm comms[RANKS];

static bool gather_on_four_ranks(void)
{
    static const uint64_t counts[RANKS] = {1, 0, 1, 1}, places[RANKS] = {2, 0, 1, 0};
    static int32_t devices[RANKS] = {0, 1, 2, 3}, gathered[RANKS][3];
    aclrtStream streams[RANKS];

    memset(gathered, -1, sizeof gathered);
    STEP(!aclInit(NULL) && !HcclCommInitAll(RANKS, devices, comms));
    for (int rank = 0; rank < RANKS; rank++) {
        STEP(!aclrtSetDevice(rank) && !aclrtCreateStream(&streams[rank]));
        STEP(!HcclAllGatherV(&devices[rank], counts[rank], gathered[rank], counts, places,
                             HCCL_DATA_TYPE_INT32, comms[rank], streams[rank]));
    }
    for (int rank = 0; rank < RANKS; rank++) {
        STEP(!aclrtSynchronizeStream(streams[rank]));
        CHECK(gathered[rank][0] == 3 && gathered[rank][1] == 2 && gathered[rank][2] == 0);
    }
    return true;
}

static bool finish(bool has_succeeded)
{
    for (int rank = 0; rank < RANKS; rank++)
        CHECK(!comms[rank] || HcclCommDestroy(comms[rank]) == HCCL_SUCCESS);
    memset(comms, 0, sizeof comms);
    CHECK(aclFinalize() == ACL_SUCCESS);
    return has_succeeded;
}

static bool attempt_gather(void)
{
    return finish(gather_on_four_ranks());
}

static void all_gather_v_leaks_nothing_when_memory_or_threads_run_out(void)
{
    setenv("FERRULE_ACL_DEVICES", "cpu,cpu,cpu,cpu", 1);
    sweep(attempt_gather, FAULT_ALLOCATION);
    sweep(attempt_gather, FAULT_THREAD_START);
}

/* The folder's name is the server's, so that tests that run at once do not meet. */
static void write_table(void)
{
    FILE *file = fopen("table.json", "w");
    char folder[256];

    CHECK(file && getcwd(folder, sizeof folder));
    fprintf(file,
            "{\"server_list\": [{\"server_id\": \"%s\", \"device\": [{\"device_id\": 0, "
            "\"rank_id\": 0}, {\"device_id\": 1, \"rank_id\": 1}]}]}",
            folder);
    CHECK(fclose(file) == 0);
    setenv("FERRULE_ACL_DEVICES", "cpu,cpu", 1);
    if (HcclCommInitClusterInfo("table.json", 2, comms) == HCCL_E_NOT_SUPPORT)
        skip("rank tables need Jansson");
    aclGetRecentErrMsg();
}

/* For each rank, one to send on and one to receive on. */
static aclrtStream pair_streams[2][2];

static bool join_two_ranks(void)
{
    bool is_joining = true;

    STEP(!aclInit(NULL) && !HcclGroupStart());
    for (uint32_t rank = 0; rank < 2 && is_joining; rank++)
        is_joining = !aclrtSetDevice((int32_t)rank) && !aclrtCreateStream(&pair_streams[rank][0]) &&
                     !aclrtCreateStream(&pair_streams[rank][1]) &&
                     !HcclCommInitClusterInfo("table.json", rank, &comms[rank]);
    /* A rank that was asked for would wait for the other. */
    setenv("HCCL_CONNECT_TIMEOUT", is_joining ? "0" : "never", 1);
    return !HcclGroupEnd() && is_joining;
}

/* Finalizing drops the jobs that are queued. */
static atomic_bool is_exiting;

static bool swap_numbers(void)
{
    static int32_t sent[2][COUNT] = {{[COUNT - 1] = 1}, {[COUNT - 1] = 2}}, received[2][COUNT];
    bool is_queuing = !HcclGroupStart();

    received[0][COUNT - 1] = received[1][COUNT - 1] = 0;
    for (uint32_t rank = 0; rank < 2 && is_queuing; rank++)
        is_queuing = !HcclSend(sent[rank], COUNT, HCCL_DATA_TYPE_INT32, 1 - rank, comms[rank],
                               pair_streams[rank][0]) &&
                     !HcclRecv(received[rank], COUNT, HCCL_DATA_TYPE_INT32, 1 - rank, comms[rank],
                               pair_streams[rank][1]);
    STEP(!HcclGroupEnd() && is_queuing);
    for (int rank = 0; rank < 2; rank++) {
        STEP(!aclrtSynchronizeStream(pair_streams[rank][1]));
        CHECK(is_exiting || received[rank][COUNT - 1] == 2 - rank);
    }
    return true;
}

static bool attempt_groups(void)
{
    return finish(join_two_ranks() && swap_numbers());
}

static void tables_and_groups_leak_nothing_when_memory_or_threads_run_out(void)
{
    write_table();
    sweep(attempt_groups, FAULT_ALLOCATION);
    sweep(attempt_groups, FAULT_THREAD_START);
}

static atomic_int swaps;

static void *swap_until_it_fails(void *unused)
{
    while (swap_numbers())
        swaps++;
    return NULL;
}

static void finalize(void)
{
    is_exiting = true;
    CHECK(!HcclCommDestroy(comms[0]) && !aclFinalize());
}

static void exit_under_load(void)
{
    CHECK(join_two_ranks());
    atexit(finalize);
    pthread_detach(start_thread(swap_until_it_fails, NULL));
    AWAIT(swaps > getpid() % 16);
    exit(0);
}

static void exit_while_groups_send_and_receive(void)
{
    write_table();
    for (int i = 0; i < 25; i++)
        finish_child(start_child(exit_under_load));
}

static void end_the_inherited_group(void)
{
    CHECK(HcclGroupEnd() != HCCL_SUCCESS && strstr(aclGetRecentErrMsg(), "fork"));
    CHECK(HcclGroupEnd() == HCCL_E_PARA && !HcclCommDestroy(comms[0]));
}

static void a_child_cannot_end_its_parents_group_which_is_unharmed(void)
{
    int32_t sent = 7, received = 0;

    write_table();
    CHECK(join_two_ranks() && !HcclGroupStart());
    CHECK(!HcclRecv(&received, 1, HCCL_DATA_TYPE_INT32, 1, comms[0], pair_streams[0][0]) &&
          !HcclSend(&sent, 1, HCCL_DATA_TYPE_INT32, 0, comms[1], pair_streams[1][0]));
    finish_child(start_child(end_the_inherited_group));
    CHECK(!HcclGroupEnd() && !aclrtSynchronizeStream(pair_streams[0][0]) && received == 7);
    CHECK(finish(swap_numbers()));
}

RUN_CASES(CASE(all_gather_v_leaks_nothing_when_memory_or_threads_run_out),
          CASE(tables_and_groups_leak_nothing_when_memory_or_threads_run_out),
          CASE(exit_while_groups_send_and_receive),
          CASE(a_child_cannot_end_its_parents_group_which_is_unharmed))
