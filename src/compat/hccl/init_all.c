/* Making all ranks in one call. Each joins on a thread of its own, since joining waits for all. */
#include <stdio.h>

#include "compat/hccl/layer.h"

struct member {
    struct joining joining;
    pthread_t thread;
    HcclComm comm;
    HcclResult result; /* set only by the first to fail */
    char message[ERROR_CAPACITY];
};

static void *join_member(void *argument)
{
    struct member *member = argument;
    const HcclResult result = hccl_join(&member->joining, &member->comm);

    if (result != HCCL_SUCCESS && !atomic_exchange(member->joining.given_up, true)) {
        member->result = result;
        snprintf(member->message, sizeof member->message, "%s", frl_last_error());
    }
    return NULL;
}

static HcclResult join_all(struct member *members, uint32_t count, _Atomic bool *given_up)
{
    HcclResult result = HCCL_SUCCESS;
    uint32_t started = 0;

    while (started < count && result == HCCL_SUCCESS) {
        result = hccl_from(
            thread_start("ferrule-join", join_member, &members[started], &members[started].thread));
        started += result == HCCL_SUCCESS;
    }
    if (result != HCCL_SUCCESS)
        *given_up = true;
    for (uint32_t rank = 0; rank < started; rank++) {
        pthread_join(members[rank].thread, NULL);
        if (result == HCCL_SUCCESS && members[rank].result != HCCL_SUCCESS)
            result = HCCL_FAIL(members[rank].result, "rank %" PRIu32 ": %s", rank,
                               members[rank].message);
    }
    return result;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
    FRL_BUFFER(struct member) *members = NULL;
    _Atomic bool given_up = false;
    HcclRootInfo root;

    HCCL_REQUIRE(devices);
    HCCL_REQUIRE(comms);
    HCCL_CHECK(ndev > 0 && ndev <= MOST_RANKS, HCCL_E_PARA,
               "there can be from 1 to %d ranks, and not %" PRIu32, MOST_RANKS, ndev);
    HCCL_TRY(HcclGetRootInfo(&root));
    HCCL_TRY(hccl_from(MEMORY_NEW(members, ndev)));
    for (uint32_t rank = 0; rank < ndev; rank++) {
        for (uint32_t other = 0; other < rank; other++)
            HCCL_CHECK(devices[other] != devices[rank], HCCL_E_PARA,
                       "the device %" PRId32 " is listed twice", devices[rank]);
        members[rank].joining =
            (struct joining){&root, rank, ndev, devices[rank], .given_up = &given_up};
    }
    const HcclResult result = join_all(members, ndev, &given_up);

    for (uint32_t rank = 0; rank < ndev; rank++) {
        if (result == HCCL_SUCCESS)
            comms[rank] = members[rank].comm;
        else if (members[rank].comm)
            HcclCommDestroy(members[rank].comm);
    }
    return result;
}
