/* A transport carries messages between each pair of ranks, in order, through buffers of its own. So
 * giving up never leaves it a caller's memory, which a peer can at most read. Only `sleep` waits;
 * one thread calls at a time, apart from `wake`. */
#ifndef FRL_COMM_TRANSPORT_H
#define FRL_COMM_TRANSPORT_H

#include <pthread.h>

#include <ferrule/comm.h>

enum {
    MOST_LOCAL_RANKS = 128,
    REASON_BYTES = 240,
    /* A message has this much room besides `payload_bytes`, and is aligned to 8. */
    ENVELOPE_BYTES = 32
};

#define BOUND_MPI_ADVICE \
    "the program has started MPI for one thread. Use MPI_Init_thread with MPI_THREAD_SERIALIZED"

struct transport;

struct transport_calls {
    const char *name;
    /* Room for the next message to a peer, or NULL for now. Two can be under way at least. */
    void *(*reserve)(struct transport *transport, int peer);
    void (*post)(struct transport *transport, int peer, size_t bytes);
    /* The oldest message from a peer, or NULL for now. It stays until it is consumed. */
    const void *(*peek)(struct transport *transport, int peer);
    void (*consume)(struct transport *transport, int peer);
    /* Until there may be a message or room, or for a tenth of a second at most. */
    void (*sleep)(struct transport *transport, int peer, bool for_room);
    void (*wake)(struct transport *transport);
    /* Whether `peer` is gone, unless that is -1; or any rank that never finished collective number
     * `collective`, unless that is 0. If so it writes why. What the rank posted before can still be
     * read. */
    bool (*is_in_vain)(struct transport *transport, int peer, uint64_t collective, char *reason);
    void (*finished)(struct transport *transport, uint64_t collective);
    /* Tells the others that this rank will say no more, and why. Only the first call counts. */
    void (*leave)(struct transport *transport, const char *reason);
    void (*destroy)(struct transport *transport, bool inherited);
    /* Optional: whether what was posted will arrive with no further call. */
    bool (*is_flushed)(struct transport *transport, int peer);
    /* Optional: copies from an address of the peer's. False if it cannot, or if the peer has left
     * by the end, and so may have freed the memory. */
    bool (*read)(struct transport *transport, int peer, const void *address, void *out,
                 size_t bytes);
};

struct transport {
    const struct transport_calls *calls;
    int rank, size;
    size_t payload_bytes; /* a multiple of 64, the same on all ranks */
    /* There are more ranks than cores, so spinning only keeps a peer waiting. The same on all. */
    bool is_crowded;
    /* Only `thread` may call, apart from `wake`, `leave` and `destroy`. */
    bool is_bound;
    pthread_t thread;
};

/* On failure `*out` may be set, and is then the caller's to destroy. */
frl_status local_join(const frl_comm_id *id, int rank, int size, const frl_comm_options *options,
                      struct transport **out);

/* The MPI plug-in's one exported function, frl_private_mpi_open. It needs nothing of the core. On
 * failure it gives NULL and writes why. */
typedef struct transport *(*mpi_open_function)(const char *version, double timeout_seconds,
                                               char *reason);

#endif
