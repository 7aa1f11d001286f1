/* What the HCCL layer's files share. */
#ifndef FRL_COMPAT_HCCL_LAYER_H
#define FRL_COMPAT_HCCL_LAYER_H

#include <hccl/hccl.h>

#include "compat/acl/services.h"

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

#define HCCL_FAIL(code, ...) (error_record(__VA_ARGS__), frl_private_acl.note(0), (code))

#define HCCL_CHECK(condition, code, ...)         \
    do {                                         \
        if (!(condition))                        \
            return HCCL_FAIL(code, __VA_ARGS__); \
    } while (0)

#define HCCL_TRY(call)                         \
    do {                                       \
        const HcclResult try_result_ = (call); \
        if (try_result_ != HCCL_SUCCESS)       \
            return try_result_;                \
    } while (0)

#define HCCL_REQUIRE(pointer) HCCL_CHECK((pointer) != NULL, HCCL_E_PTR, "`%s` is NULL", #pointer)

/* ---- results.c ---- */

/* The nearest result. The first notes a failure for aclGetRecentErrMsg. */
HcclResult hccl_from(frl_status status);
HcclResult hccl_from_acl(aclError error);

/* ---- comm.c ---- */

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

/* ---- group.c ---- */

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

/* ---- call.c ---- */

/* An operation's arguments, as the core takes them. All go with its scope. */
struct call {
    struct hccl_comm *comm;
    frl_stream stream;
    frl_dtype dtype;
    frl_tensor send, receive;
};

void call_end(struct call *call);

#define CALL_SCOPE(name) __attribute__((cleanup(call_end))) struct call name = {0}

HcclResult call_begin(struct call *call, HcclComm comm, aclrtStream stream, HcclDataType type);

/* Each of these checks an argument, and takes no turn among the ranks if it is bad. */
HcclResult call_type(HcclDataType type, frl_dtype *out);
HcclResult call_reduction(const struct call *call, HcclReduceOp op, frl_reduction *out);
HcclResult call_rank(const struct call *call, uint32_t rank);
HcclResult call_count(uint64_t count);

/* A tensor of `blocks` times `count` elements. */
HcclResult call_buffer(const struct call *call, const void *data, uint64_t count, uint32_t blocks,
                       frl_tensor *out);

/* A tensor that reaches to the end of the furthest block. */
HcclResult call_blocks(const struct call *call, const void *data, const uint64_t *counts,
                       const uint64_t *displacements, frl_tensor *out);

#endif
