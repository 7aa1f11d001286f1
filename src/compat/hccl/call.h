/* Checking an operation's arguments. */
#ifndef FRL_COMPAT_HCCL_CALL_H
#define FRL_COMPAT_HCCL_CALL_H

#include "compat/hccl/comm.h"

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
