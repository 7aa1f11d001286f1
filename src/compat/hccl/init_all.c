/* Making several ranks in one call. Each joins on a thread of its own, since joining waits for all.
 */
#include <stdio.h>

#include "compat/hccl/comm.h"

struct member {
    const struct joining *joining;
    _Atomic bool *given_up;
    pthread_t thread;
    HcclComm comm;
    HcclResult result; /* set only by the first to fail */
    char message[ERROR_CAPACITY];
};

static void *join_member(void *argument)
{
    struct member *member = argument;
    const HcclResult result = hccl_join(member->joining, member->given_up, &member->comm);

    if (result != HCCL_SUCCESS && !atomic_exchange(member->given_up, true)) {
        member->result = result;
        snprintf(member->message, sizeof member->message, "%s", frl_last_error());
    }
    return NULL;
}

static HcclResult join_members(struct member *members, size_t count, _Atomic bool *given_up)
{
    HcclResult result = HCCL_SUCCESS;
    size_t started = 0;

    while (started < count && result == HCCL_SUCCESS) {
        result = hccl_from(
            thread_start("ferrule-join", join_member, &members[started], &members[started].thread));
        started += result == HCCL_SUCCESS;
    }
    if (result != HCCL_SUCCESS)
        *given_up = true;
    for (size_t i = 0; i < started; i++) {
        pthread_join(members[i].thread, NULL);
        if (result == HCCL_SUCCESS && members[i].result != HCCL_SUCCESS)
            result = HCCL_FAIL(members[i].result, "rank %" PRIu32 ": %s", members[i].joining->rank,
                               members[i].message);
    }
    return result;
}

HcclResult hccl_join_all(const struct joining *joinings, size_t count)
{
    FRL_BUFFER(struct member) *members = NULL;
    _Atomic bool given_up = false;

    HCCL_TRY(hccl_from(MEMORY_NEW(members, count)));
    for (size_t i = 0; i < count; i++) {
        members[i].joining = &joinings[i];
        members[i].given_up = &given_up;
    }
    const HcclResult result = join_members(members, count, &given_up);

    for (size_t i = 0; i < count; i++) {
        if (result == HCCL_SUCCESS)
            *joinings[i].out = members[i].comm;
        else if (members[i].comm)
            HcclCommDestroy(members[i].comm);
    }
    return result;
}

HcclResult HcclCommInitAll(uint32_t ndev, int32_t *devices, HcclComm *comms)
{
    FRL_BUFFER(struct joining) *joinings = NULL;
    frl_comm_id id;

    HCCL_REQUIRE(devices);
    HCCL_REQUIRE(comms);
    HCCL_CHECK(ndev > 0 && ndev <= MOST_RANKS, HCCL_E_PARA,
               "there can be from 1 to %d ranks, and not %" PRIu32, MOST_RANKS, ndev);
    HCCL_TRY(hccl_from(frl_comm_create_id(&id)));
    HCCL_TRY(hccl_from(MEMORY_NEW(joinings, ndev)));
    for (uint32_t rank = 0; rank < ndev; rank++) {
        for (uint32_t other = 0; other < rank; other++)
            HCCL_CHECK(devices[other] != devices[rank], HCCL_E_PARA,
                       "the device %" PRId32 " is listed twice", devices[rank]);
        joinings[rank] =
            (struct joining){id, rank, ndev, .device = devices[rank], .out = &comms[rank]};
    }
    return hccl_join_all(joinings, ndev);
}
