/* Communicators, and the ways to join one. */
#ifndef FRL_COMPAT_HCCL_COMM_H
#define FRL_COMPAT_HCCL_COMM_H

#include "compat/hccl/results.h"

enum {
    MOST_RANKS = 128
};

struct hccl_comm {
    struct object object;
    frl_comm core;
    frl_device device;
    uint32_t rank, size;
    /* All ranks put their communicators in one order by these: the group's, and then this one's. */
    frl_comm_id id;
    uint64_t serial;
    char name[COMM_NAME_MAX_LENGTH];
};

struct joining {
    frl_comm_id id;
    uint32_t rank, size;
    uint32_t servers; /* above 1, the ranks meet through MPI */
    int32_t device;
    char name[COMM_NAME_MAX_LENGTH]; /* optional */
    HcclComm *out;
};

/* `given_up` is optional, and ends the wait for the others. */
HcclResult hccl_join(const struct joining *joining, _Atomic bool *given_up, HcclComm *out);
HcclResult hccl_pin(HcclComm handle, struct hccl_comm **out);

/* ---- rank_table.c ---- */

/* Sets the size, the servers and the id, which all who give the same table and name share. */
HcclResult hccl_read_table(const char *path, struct joining *joining);

/* ---- init_all.c ---- */

/* Joins all at once. If one fails, none is left and nothing is written. */
HcclResult hccl_join_all(const struct joining *joinings, size_t count);

#endif
