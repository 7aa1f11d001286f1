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
    const HcclRootInfo *root;
    uint32_t rank, size;
    int32_t device;
    const char *name;       /* optional */
    _Atomic bool *given_up; /* optional: ends the wait for the others */
};

HcclResult hccl_join(const struct joining *joining, HcclComm *out);
HcclResult hccl_pin(HcclComm handle, struct hccl_comm **out);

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
