/* Collectives: operations that all ranks of a group call together.
 *
 * Rules for every operation:
 *  - Tensors are contiguous, and are taken as flat lists. Counts and displacements are in elements,
 *    and have one entry for each rank; NULL displacements put the blocks one after another.
 *    Elements outside the blocks are left untouched.
 *  - A tensor that the rank has no use for may have id 0.
 *  - Sending and receiving may share memory only if the rank's own block then needs no copy.
 *  - The ranks first compare their calls. If those differ, all get FRL_INVALID_ARGUMENT, which says
 *    who differs. A rank with bad arguments gets its own error without waiting for the others'
 *    call, and they get FRL_PEER_FAILED. Either way nothing is written, and it stays usable.
 *  - A rank that has left or died gives FRL_PEER_FAILED. That, a timeout and a cancellation break
 *    the communicator, and its peers' in turn: release it, and join anew.
 *  - A `stream` of id 0 blocks. Another queues the operation, which keeps its tensors alive and
 *    reports at the stream's wait. A blocking call while another is under way gives FRL_BUSY.
 *  - Reductions go in the order of the ranks, so their bits repeat, and are the same on every rank.
 *    float16 and bfloat16 are combined in float32, and rounded once. On a GPU the order is NCCL's.
 */
#ifndef FERRULE_COMM_H
#define FERRULE_COMM_H

#include <ferrule/stream.h>

typedef struct frl_comm {
    uint64_t id;
} frl_comm;

/* Names a group on one machine. Carry it to the ranks as plain bytes. */
typedef struct frl_comm_id {
    char bytes[64];
} frl_comm_id;

typedef enum frl_reduction {
    FRL_REDUCE_SUM = 0, /* integers wrap, here and in a product */
    FRL_REDUCE_PRODUCT = 1,
    FRL_REDUCE_MIN = 2, /* NaN wins, here and in a maximum */
    FRL_REDUCE_MAX = 3
} frl_reduction;

typedef struct frl_comm_options {
    size_t size;
    /* Where the tensors will be. A GPU's go through NCCL, and each rank needs a GPU of its own. */
    frl_device device;
    double join_timeout_seconds; /* 0: 120; or FRL_FOREVER */
    double timeout_seconds; /* for a peer that lives but stays silent. 0: 1800; or FRL_FOREVER */
    /* Asked about ten times a second while a call waits, on its thread. True gives FRL_CANCELLED.
     */
    bool (*should_stop)(void *context);
    void *should_stop_context;
} frl_comm_options;

/* A new random name. It holds nothing, so there is nothing to release. */
FRL_API frl_status frl_comm_create_id(frl_comm_id *out);

/* Returns when all the ranks, up to 128, have joined. They are threads or processes of one user,
 * on one machine and in one network namespace. FRL_TIMEOUT names those that are missing. */
FRL_API frl_status frl_comm_join(const frl_comm_id *id, int32_t rank, int32_t rank_count,
                                 const frl_comm_options *options, frl_comm *out);

/* Under mpirun, joins all of its processes through MPI; each must make these calls in one order.
 * Started alone, the group is this one rank. As one of several that MPI cannot reach, as under
 * another MPI's launcher, it gives FRL_DEVICE_UNAVAILABLE. If Ferrule started MPI, it finalizes it
 * at exit. If the program did, below MPI_THREAD_SERIALIZED, streams and other threads get
 * FRL_UNSUPPORTED. */
FRL_API frl_status frl_comm_join_world(const frl_comm_options *options, frl_comm *out);

/* Never waits for peers. Operations under way or queued give FRL_STALE_HANDLE. */
FRL_API frl_status frl_comm_release(frl_comm comm);

typedef struct frl_comm_info {
    size_t size;
    int32_t rank;
    int32_t rank_count;
    const char *transport; /* "local" or "mpi"; a constant */
    frl_status broken;     /* FRL_OK, or what broke it */
} frl_comm_info;

FRL_API frl_status frl_comm_get_info(frl_comm comm, frl_comm_info *out);

/* Takes this rank's turn in a collective that it cannot make: the others get FRL_PEER_FAILED with
 * `reason`, and do not wait in vain. */
FRL_API frl_status frl_comm_refuse(frl_comm comm, const char *reason);

/* Ends when all ranks have called it. */
FRL_API frl_status frl_comm_barrier(frl_comm comm, frl_stream stream);

/* Read on the root, and written everywhere else. */
FRL_API frl_status frl_comm_broadcast(frl_comm comm, frl_tensor tensor, int32_t root,
                                      frl_stream stream);

/* Rank i receives block i of the root's `send`. */
FRL_API frl_status frl_comm_scatter(frl_comm comm, frl_tensor send, frl_tensor receive,
                                    int32_t root, frl_stream stream);

/* Rank i's `send` becomes block i of everyone's `receive`. */
FRL_API frl_status frl_comm_all_gather(frl_comm comm, frl_tensor send, frl_tensor receive,
                                       frl_stream stream);

/* The ranks must agree on `counts`. Blocks that are written must not overlap. */
FRL_API frl_status frl_comm_all_gather_v(frl_comm comm, frl_tensor send, frl_tensor receive,
                                         const uint64_t *counts, const uint64_t *displacements,
                                         frl_stream stream);

/* Everyone receives the reduction of everyone's `send`. */
FRL_API frl_status frl_comm_all_reduce(frl_comm comm, frl_tensor send, frl_tensor receive,
                                       frl_reduction reduction, frl_stream stream);

/* Only the root receives. */
FRL_API frl_status frl_comm_reduce(frl_comm comm, frl_tensor send, frl_tensor receive,
                                   frl_reduction reduction, int32_t root, frl_stream stream);

/* Rank i receives the reduction of everyone's block i. */
FRL_API frl_status frl_comm_reduce_scatter(frl_comm comm, frl_tensor send, frl_tensor receive,
                                           frl_reduction reduction, frl_stream stream);
FRL_API frl_status frl_comm_reduce_scatter_v(frl_comm comm, frl_tensor send, const uint64_t *counts,
                                             const uint64_t *displacements, frl_tensor receive,
                                             frl_reduction reduction, frl_stream stream);

/* Block j of rank i becomes block i of rank j. */
FRL_API frl_status frl_comm_all_to_all(frl_comm comm, frl_tensor send, frl_tensor receive,
                                       frl_stream stream);
FRL_API frl_status frl_comm_all_to_all_v(frl_comm comm, frl_tensor send,
                                         const uint64_t *send_counts,
                                         const uint64_t *send_displacements, frl_tensor receive,
                                         const uint64_t *receive_counts,
                                         const uint64_t *receive_displacements, frl_stream stream);

/* These involve only the ranks that they name, and return when those have made the matching call.
 */
FRL_API frl_status frl_comm_send(frl_comm comm, frl_tensor tensor, int32_t destination,
                                 frl_stream stream);
FRL_API frl_status frl_comm_receive(frl_comm comm, frl_tensor tensor, int32_t source,
                                    frl_stream stream);

/* Both at once, as a ring needs. If the two ranks are one, that must make this call too. */
FRL_API frl_status frl_comm_send_receive(frl_comm comm, frl_tensor send, int32_t destination,
                                         frl_tensor receive, int32_t source, frl_stream stream);

#endif
