/* The MPI transport, a plug-in. It uses only MPI's nonblocking messages, on buffers of its own, so
 * that nothing here waits for a peer but MPI_Init and MPI_Finalize. A rank's last message is its
 * farewell.
 *
 * MPI keeps a buffer until the peer has answered, which may be after the communicator's release. So
 * this memory is the C library's, and is freed by a later call once MPI is done with it. */
#include <mpi.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <ferrule/library.h>

#include "base/arithmetic.h"
#include "comm/transport.h"

enum {
    /* Before each message: whether it is a farewell. */
    FRAME_BYTES = 8,
    /* The buffers of a peer: two to send from, one for the farewell, and two to receive into. */
    FAREWELL = 2,
    FIRST_INBOX,
    BUFFER_COUNT = FIRST_INBOX + 2,
    LARGEST_PIECE = 512 << 10,
    SMALLEST_PIECE = 8 << 10,
    TOTAL_BYTES = 32 << 20,
    TAG_COUNT = 32767,
    /* Most waits end sooner, and are spared a look at each rank. */
    CHECKS_PER_SWEEP = 16
};

struct farewell {
    uint64_t finished; /* the number of the rank's last collective */
    char reason[REASON_BYTES];
};

struct peer {
    char *buffers[BUFFER_COUNT];
    MPI_Request requests[BUFFER_COUNT];
    unsigned posted, consumed;
    bool has_left;
    struct farewell farewell;
};

struct group {
    struct transport transport;
    struct group *next;
    int tag, naps;
    unsigned checks;
    struct farewell farewell; /* its own, so far */
    bool has_left, is_released;
    char failure[REASON_BYTES]; /* MPI's own, once it has failed */
    struct peer peers[];
};

/* All calls into MPI are serialized: its host may have started it for no more than that. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static MPI_Comm world = MPI_COMM_NULL;
static MPI_Request duplicating = MPI_REQUEST_NULL;
static struct group *groups;
static _Atomic pid_t home, starter;
static bool is_bound; /* the host has started MPI for its main thread alone */
static int joins;

static void unlock_mpi(const bool *unused)
{
    pthread_mutex_unlock(&mutex);
}

/* Takes the mutex for its scope. `usable` tells whether MPI is still there, and for this thread. */
#define MPI_SCOPE __attribute__((cleanup(unlock_mpi), unused)) const bool usable = lock_mpi()

static bool lock_mpi(void)
{
    int finalized = 0, is_allowed = 1;

    pthread_mutex_lock(&mutex);
    MPI_Finalized(&finalized);
    if (!finalized && is_bound)
        MPI_Is_thread_main(&is_allowed);
    return !finalized && is_allowed;
}

static void nap(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

static bool succeeded(int code, char *reason)
{
    char text[MPI_MAX_ERROR_STRING] = "";

    if (code != MPI_SUCCESS && !*reason) {
        MPI_Error_string(code, text, &(int){0});
        snprintf(reason, REASON_BYTES, "MPI failed: %.200s", text);
    }
    return code == MPI_SUCCESS;
}

static bool is_complete(struct group *group, MPI_Request *request)
{
    int complete = 0;

    return succeeded(MPI_Test(request, &complete, MPI_STATUS_IGNORE), group->failure) && complete;
}

static void start_send(struct group *group, int rank, int buffer, size_t bytes)
{
    struct peer *peer = &group->peers[rank];

    *peer->buffers[buffer] = (char)(buffer == FAREWELL);
    succeeded(MPI_Isend(peer->buffers[buffer], (int)(FRAME_BYTES + bytes), MPI_BYTE, rank,
                        group->tag, world, &peer->requests[buffer]),
              group->failure);
}

static void start_receive(struct group *group, int rank, unsigned buffer)
{
    struct peer *peer = &group->peers[rank];

    succeeded(MPI_Irecv(peer->buffers[buffer],
                        (int)(FRAME_BYTES + ENVELOPE_BYTES + group->transport.payload_bytes),
                        MPI_BYTE, rank, group->tag, world, &peer->requests[buffer]),
              group->failure);
}

/* The message `ahead` places after the oldest, if it has come and is no farewell. */
static const char *look(struct group *group, int rank, unsigned ahead)
{
    struct peer *peer = &group->peers[rank];
    const unsigned buffer = FIRST_INBOX + (peer->consumed + ahead) % 2;

    if (*group->failure || !is_complete(group, &peer->requests[buffer]))
        return NULL;
    if (!*peer->buffers[buffer])
        return peer->buffers[buffer] + FRAME_BYTES;
    peer->has_left = true;
    memcpy(&peer->farewell, peer->buffers[buffer] + FRAME_BYTES, sizeof peer->farewell);
    return NULL;
}

static void pass_over(struct group *group, int rank)
{
    start_receive(group, rank, FIRST_INBOX + group->peers[rank].consumed++ % 2);
}

static void *reserve(struct transport *transport, int rank)
{
    MPI_SCOPE;
    struct group *group = (struct group *)transport;
    struct peer *peer = &group->peers[rank];

    return usable && !*group->failure && is_complete(group, &peer->requests[peer->posted % 2])
               ? peer->buffers[peer->posted % 2] + FRAME_BYTES
               : NULL;
}

static void post(struct transport *transport, int rank, size_t bytes)
{
    MPI_SCOPE;
    struct group *group = (struct group *)transport;

    group->naps = 0;
    if (usable && !group->has_left)
        start_send(group, rank, (int)(group->peers[rank].posted++ % 2), bytes);
}

static const void *peek(struct transport *transport, int rank)
{
    MPI_SCOPE;

    return usable ? look((struct group *)transport, rank, 0) : NULL;
}

static void consume(struct transport *transport, int rank)
{
    MPI_SCOPE;

    ((struct group *)transport)->naps = 0;
    if (usable)
        pass_over((struct group *)transport, rank);
}

/* MPI moves its messages only while it is called, so naps start short. */
static void sleep_for(struct transport *transport, int rank, bool for_room)
{
    struct group *group = (struct group *)transport;

    group->naps += group->naps < 200;
    nap(group->naps * 5000L);
}

static void wake(struct transport *transport)
{
}

static bool is_gone(struct group *group, int rank)
{
    if (look(group, rank, 0))
        look(group, rank, 1);
    return group->peers[rank].has_left;
}

static bool is_in_vain(struct transport *transport, int rank, uint64_t collective, char *reason)
{
    MPI_SCOPE;
    struct group *group = (struct group *)transport;
    const char *cause = !usable           ? "MPI has been finalized"
                        : *group->failure ? group->failure
                                          : NULL;
    const bool sweeps = ++group->checks % CHECKS_PER_SWEEP == 0;

    if (!cause && rank >= 0 && is_gone(group, rank))
        cause = group->peers[rank].farewell.reason;
    for (int other = 0; !cause && sweeps && other < transport->size; other++) {
        const struct farewell *farewell = &group->peers[other].farewell;

        if (other != transport->rank && is_gone(group, other) && farewell->finished < collective)
            cause = farewell->reason;
    }
    if (cause)
        snprintf(reason, REASON_BYTES, "%s", cause);
    return cause;
}

/* A large message leaves only while its sender calls MPI, so a peer could otherwise be left waiting
 * for as long as this rank computes. */
static bool is_flushed(struct transport *transport, int rank)
{
    MPI_SCOPE;
    struct group *group = (struct group *)transport;

    return usable && is_complete(group, &group->peers[rank].requests[0]) &&
           is_complete(group, &group->peers[rank].requests[1]);
}

static void finished(struct transport *transport, uint64_t collective)
{
    MPI_SCOPE;

    ((struct group *)transport)->farewell.finished = collective;
}

static void keep_reason(struct group *group, const char *reason)
{
    if (!*group->farewell.reason)
        snprintf(group->farewell.reason, REASON_BYTES, "%s", reason);
}

static void say_farewell(struct group *group)
{
    for (int rank = 0; !group->has_left && rank < group->transport.size; rank++) {
        if (rank == group->transport.rank)
            continue;
        memcpy(group->peers[rank].buffers[FAREWELL] + FRAME_BYTES, &group->farewell,
               sizeof group->farewell);
        start_send(group, rank, FAREWELL, sizeof group->farewell);
    }
    group->has_left = true;
}

static void leave(struct transport *transport, const char *reason)
{
    MPI_SCOPE;

    keep_reason((struct group *)transport, reason);
    if (usable)
        say_farewell((struct group *)transport);
}

/* Of a group that has left: discards what comes, and tells whether MPI is done with its buffers. */
static bool drain(struct group *group)
{
    bool done = true;

    for (int rank = 0; rank < group->transport.size && !*group->failure; rank++) {
        struct peer *peer = &group->peers[rank];

        while (rank != group->transport.rank && look(group, rank, 0))
            pass_over(group, rank);
        for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
            if (buffer >= FIRST_INBOX && peer->has_left &&
                peer->requests[buffer] != MPI_REQUEST_NULL) {
                MPI_Cancel(&peer->requests[buffer]);
                MPI_Wait(&peer->requests[buffer], MPI_STATUS_IGNORE);
            }
            done &= is_complete(group, &peer->requests[buffer]);
        }
    }
    return done && !*group->failure;
}

static void free_group(struct group *group)
{
    for (int rank = 0; rank < group->transport.size; rank++)
        free(group->peers[rank].buffers[0]);
    free(group);
}

static void free_released(void)
{
    for (struct group **link = &groups; *link;) {
        struct group *group = *link;

        /* A thread that may not call MPI has left that undone. */
        if (group->is_released)
            say_farewell(group);
        if (group->is_released && drain(group)) {
            *link = group->next;
            free_group(group);
        } else {
            link = &group->next;
        }
    }
}

static void destroy(struct transport *transport, bool inherited)
{
    if (inherited)
        return;
    MPI_SCOPE;

    ((struct group *)transport)->is_released = true;
    if (usable)
        free_released();
}

static const struct transport_calls calls = {.name = "mpi",
                                             .reserve = reserve,
                                             .post = post,
                                             .peek = peek,
                                             .consume = consume,
                                             .sleep = sleep_for,
                                             .wake = wake,
                                             .is_in_vain = is_in_vain,
                                             .finished = finished,
                                             .leave = leave,
                                             .destroy = destroy,
                                             .is_flushed = is_flushed};

/* Finalizing waits for all ranks. A process that fails skips it, and mpirun then ends the others.
 */
static void finalize(int status, void *unused)
{
    if (status != 0 || getpid() != starter)
        return;
    MPI_SCOPE;
    char reason[REASON_BYTES];

    for (struct group *group = groups; usable && group; group = group->next) {
        snprintf(reason, sizeof reason, "rank %d has exited", group->transport.rank);
        keep_reason(group, reason);
        say_farewell(group);
    }
    for (struct group *group = groups; usable && group; group = group->next) {
        while (!drain(group) && !*group->failure)
            nap(1000000);
    }
    if (usable)
        MPI_Finalize();
}

static const char *start_mpi(double timeout_seconds, char *reason)
{
    int started = 0, level = 0, is_main = 0, complete = 0;

    MPI_Initialized(&started);
    if (!started) {
        if (!succeeded(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level), reason))
            return reason;
        starter = getpid();
        on_exit(finalize, NULL);
    }
    MPI_Query_thread(&level);
    MPI_Is_thread_main(&is_main);
    is_bound = level < MPI_THREAD_SERIALIZED;
    if (is_bound && !is_main)
        return "this thread cannot join: " BOUND_MPI_ADVICE;
    if (world == MPI_COMM_NULL &&
        !succeeded(MPI_Comm_idup(MPI_COMM_WORLD, &world, &duplicating), reason))
        return reason;
    for (double start = MPI_Wtime();
         succeeded(MPI_Test(&duplicating, &complete, MPI_STATUS_IGNORE), reason); nap(100000)) {
        if (complete)
            return succeeded(MPI_Comm_set_errhandler(world, MPI_ERRORS_RETURN), reason) ? NULL
                                                                                        : reason;
        if (MPI_Wtime() - start > timeout_seconds)
            return "not all ranks joined in time";
    }
    return reason;
}

static struct group *create_group(void)
{
    int own = 0, size = 0;

    MPI_Comm_rank(world, &own);
    MPI_Comm_size(world, &size);
    const size_t piece =
        (size_t)clamp64(TOTAL_BYTES / 4 / size, SMALLEST_PIECE, LARGEST_PIECE) / 64 * 64;
    struct group *group = calloc(1, sizeof *group + (size_t)size * sizeof *group->peers);

    if (!group)
        return NULL;
    group->transport = (struct transport){&calls,
                                          own,
                                          size,
                                          piece,
                                          .is_crowded = true,
                                          .is_bound = is_bound,
                                          .thread = pthread_self()};
    for (int rank = 0; rank < size; rank++) {
        char *memory = malloc(BUFFER_COUNT * (piece + 64));

        if (!memory) {
            free_group(group);
            return NULL;
        }
        for (size_t buffer = 0; buffer < BUFFER_COUNT; buffer++) {
            group->peers[rank].buffers[buffer] = memory + buffer * (piece + 64);
            group->peers[rank].requests[buffer] = MPI_REQUEST_NULL;
        }
    }
    return group;
}

FRL_API struct transport *frl_private_mpi_open(const char *version, double timeout_seconds,
                                               char *reason);

struct transport *frl_private_mpi_open(const char *version, double timeout_seconds, char *reason)
{
    char failure[REASON_BYTES] = "";
    const char *refusal = strcmp(version, FERRULE_VERSION) != 0
                              ? "its plug-in was built with another version of Ferrule"
                          : home && home != getpid() ? "it does not survive fork"
                                                     : NULL;

    if (refusal) {
        snprintf(reason, REASON_BYTES, "%s", refusal);
        return NULL;
    }
    /* Before the mutex is taken, since a child would wait for that for ever. */
    home = getpid();
    MPI_SCOPE;
    int finalized = 0;

    MPI_Finalized(&finalized);
    refusal = finalized ? "it has been finalized" : start_mpi(timeout_seconds, failure);
    struct group *group = refusal ? NULL : create_group();

    if (!group) {
        snprintf(reason, REASON_BYTES, "%s", refusal ? refusal : "out of memory");
        return NULL;
    }
    free_released();
    group->tag = joins++ % TAG_COUNT;
    group->next = groups;
    groups = group;
    for (int rank = 0; rank < group->transport.size; rank++) {
        for (unsigned buffer = FIRST_INBOX; rank != group->transport.rank && buffer < BUFFER_COUNT;
             buffer++)
            start_receive(group, rank, buffer);
    }
    return &group->transport;
}
