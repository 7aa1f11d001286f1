/* Calls that wait for the end of their group. */
#ifndef FRL_COMPAT_HCCL_GROUP_H
#define FRL_COMPAT_HCCL_GROUP_H

#include "compat/hccl/comm.h"

/* ---- pairs.c ---- */

/* A send or a receive that has been checked, and waits for the end of its group. */
struct transfer {
    struct hccl_comm *comm;
    aclrtStream stream;
    HcclSendRecvItem item;
    frl_tensor tensor;
    size_t position; /* in the group */
};

/* Sorts them, and queues them. */
HcclResult hccl_queue_transfers(struct transfer *transfers, size_t count);

/* What a thread has put off since HcclGroupStart. */
struct group {
    uint64_t depth;
    struct region region;
    LIST(struct joining) joinings;
    LIST(struct transfer) transfers;
};

struct group *hccl_group(void);

/* Releases the transfers from `first` on. */
void hccl_drop_transfers(struct group *group, size_t first);

#endif
