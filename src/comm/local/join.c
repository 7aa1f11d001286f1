/* Meeting. Whoever comes first makes the memory, and hands it to the others through an abstract
 * socket, which has no file and ends with the meeting. Both ends check that the other is the same
 * user. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/sync.h"
#include "base/text.h"
#include "comm/local/local.h"

/* An id is this and 32 hexadecimal digits. The HCCL layer writes its own for a rank table. */
#define ID_PREFIX "ferrule-group-"

enum {
    RANDOM_BYTES = 16,
    ID_LENGTH = sizeof ID_PREFIX - 1 + 2 * RANDOM_BYTES,
    POLL_MILLISECONDS = 2,
    STOP_NANOSECONDS = 50000000
};

frl_status frl_comm_create_id(frl_comm_id *out)
{
    unsigned char random[RANDOM_BYTES];

    FRL_REQUIRE(out);
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return error_from_errno(errno, "no random bytes could be had for an id");
    *out = (frl_comm_id){ID_PREFIX};
    for (size_t i = 0; i < sizeof random; i++)
        text_append(out->bytes, sizeof out->bytes, "%02x", random[i]);
    return FRL_OK;
}

struct meeting {
    struct local *local;
    const frl_comm_options *options;
    struct sockaddr_un address;
    int64_t deadline, asked;
    struct private_descriptor socket, memory;
    bool is_host;
};

static const socklen_t address_length = offsetof(struct sockaddr_un, sun_path) + 1 + ID_LENGTH;

static void meeting_end(struct meeting *meeting)
{
    descriptor_close(&meeting->socket);
    descriptor_close(&meeting->memory);
}

/* Waits a moment, or until the socket has something. */
static frl_status pause_for(struct meeting *meeting, int socket)
{
    const frl_comm_options *options = meeting->options;
    const int64_t now = clock_now();

    FRL_CHECK(now < meeting->deadline, FRL_TIMEOUT, "the group did not gather within %g seconds",
              options->join_timeout_seconds);
    if (options->should_stop && now - meeting->asked > STOP_NANOSECONDS) {
        meeting->asked = now;
        FRL_CHECK(!options->should_stop(options->should_stop_context), FRL_CANCELLED,
                  "it was cancelled");
    }
    poll(&(struct pollfd){socket, POLLIN}, 1, POLL_MILLISECONDS);
    return FRL_OK;
}

static bool is_same_user(int socket)
{
    struct ucred peer;

    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0 &&
           peer.uid == geteuid();
}

/* One byte, with one descriptor. */
struct parcel {
    char byte;
    struct iovec data;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr message;
};

static struct cmsghdr *parcel_start(struct parcel *parcel)
{
    *parcel = (struct parcel){.data = {&parcel->byte, 1},
                              .message = {.msg_iov = &parcel->data,
                                          .msg_iovlen = 1,
                                          .msg_control = parcel->control,
                                          .msg_controllen = sizeof parcel->control}};
    return CMSG_FIRSTHDR(&parcel->message);
}

/* Whether the call may do better later: the other end is not ready, or has gone. */
static bool is_passing(int code)
{
    return code == EAGAIN || code == EINTR || code == ECONNREFUSED || code == ECONNABORTED ||
           code == ECONNRESET || code == EPIPE;
}

static frl_status check_errno(const char *what)
{
    return is_passing(errno) ? FRL_OK : error_from_errno(errno, "cannot %s", what);
}

static frl_status hand_out_memory(const struct meeting *meeting)
{
    /* Not without end, so that a stream of guests cannot put the deadline off. */
    for (int count = 0; count < MOST_LOCAL_RANKS; count++) {
        const int guest = accept4(meeting->socket.number, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        struct parcel parcel;
        struct cmsghdr *header = parcel_start(&parcel);

        if (guest < 0)
            return check_errno("accept another rank");
        *header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &meeting->memory.number, sizeof(int));
        const frl_status status =
            is_same_user(guest) && sendmsg(guest, &parcel.message, MSG_NOSIGNAL) < 0
                ? check_errno("pass the group's memory on")
                : FRL_OK;

        close(guest);
        FRL_TRY(status);
    }
    return FRL_OK;
}

/* Leaves the memory closed if the host has gone meanwhile. */
static frl_status fetch_memory(struct meeting *meeting)
{
    const int socket = meeting->socket.number;
    struct parcel parcel;
    int memory = -1;

    FRL_CHECK(is_same_user(socket), FRL_INVALID_ARGUMENT, "the group belongs to another user");
    const struct cmsghdr *header = parcel_start(&parcel);
    ssize_t count = 0;

    while ((count = recvmsg(socket, &parcel.message, MSG_CMSG_CLOEXEC)) < 0 &&
           (errno == EAGAIN || errno == EINTR))
        FRL_TRY(pause_for(meeting, socket));
    if (count <= 0)
        return count < 0 ? check_errno("receive the group's memory") : FRL_OK;
    /* The kernel drops a descriptor that the process has no room for. */
    if (parcel.message.msg_controllen == 0 || header->cmsg_type != SCM_RIGHTS)
        return error_from_errno(EMFILE, "cannot receive the group's memory");
    memcpy(&memory, CMSG_DATA(header), sizeof memory);
    return DESCRIPTOR_OPEN(&meeting->memory, memory, "the group's memory");
}

static frl_status find_group(struct meeting *meeting)
{
    const struct sockaddr *address = (const struct sockaddr *)&meeting->address;

    for (;; descriptor_close(&meeting->socket)) {
        FRL_TRY(DESCRIPTOR_OPEN(&meeting->socket,
                                socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0),
                                "a socket"));
        meeting->is_host = bind(meeting->socket.number, address, address_length) == 0;
        if (meeting->is_host)
            return DESCRIPTOR_OPEN(&meeting->memory, memfd_create("ferrule-group", MFD_CLOEXEC),
                                   "shared memory");
        if (errno != EADDRINUSE)
            return error_from_errno(errno, "cannot bind a local socket");
        FRL_TRY(connect(meeting->socket.number, address, address_length) == 0
                    ? fetch_memory(meeting)
                    : check_errno("connect to a local socket"));
        if (meeting->memory.is_open)
            return FRL_OK;
        FRL_TRY(pause_for(meeting, -1));
    }
}

static frl_status map_memory(struct meeting *meeting, size_t bytes)
{
    const int memory = meeting->memory.number;
    struct local *local = meeting->local;
    struct stat file;

    if ((meeting->is_host && ftruncate(memory, (off_t)bytes) != 0) || fstat(memory, &file) != 0)
        return error_from_errno(errno, "cannot size the group's memory");
    void *mapped = mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);

    if (mapped == MAP_FAILED)
        return error_from_errno(errno, "cannot map the group's memory");
    local->group = mapped;
    local->mapped_bytes = (size_t)file.st_size;
    madvise(mapped, local->mapped_bytes, MADV_DONTFORK);
    if (!meeting->is_host)
        return FRL_OK;
    snprintf(local->group->version, sizeof local->group->version, "%s", FERRULE_VERSION);
    local->group->size = local->transport.size;
    local->group->first_rank = local->transport.rank;
    local->group->is_crowded = local->transport.size > sysconf(_SC_NPROCESSORS_ONLN);
    return listen(meeting->socket.number, MOST_LOCAL_RANKS) == 0
               ? FRL_OK
               : error_from_errno(errno, "cannot listen on a local socket");
}

static frl_status take_place(struct meeting *meeting)
{
    struct local *local = meeting->local;
    struct shared_group *group = local->group;
    const int rank = local->transport.rank;
    struct flock place = {.l_type = F_WRLCK, .l_start = rank, .l_len = 1};
    char path[64];

    FRL_CHECK(strncmp(group->version, FERRULE_VERSION, sizeof group->version) == 0,
              FRL_INVALID_ARGUMENT, "rank %d runs Ferrule %s, but rank %d runs %.31s", rank,
              FERRULE_VERSION, group->first_rank, group->version);
    FRL_CHECK(group->size == local->transport.size, FRL_INVALID_ARGUMENT,
              "rank %d expects %d ranks, but rank %d expects %d", rank, local->transport.size,
              group->first_rank, group->size);
    /* Opened anew, since a lock belongs to an opening, and the one that was passed round is
     * everyone's. */
    snprintf(path, sizeof path, "/proc/self/fd/%d", meeting->memory.number);
    FRL_TRY(DESCRIPTOR_OPEN(&local->lock, open(path, O_RDWR | O_CLOEXEC),
                            "the group's memory through /proc"));
    FRL_CHECK(group->ranks[rank].presence == RANK_ABSENT &&
                  fcntl(local->lock.number, F_OFD_SETLK, &place) == 0,
              FRL_INVALID_ARGUMENT, "two have joined as rank %d", rank);
    if (getrandom(&local->token, sizeof local->token, 0) != (ssize_t)sizeof local->token)
        return error_from_errno(errno, "no random bytes could be had");
    group->ranks[rank].process = getpid();
    group->ranks[rank].token = local->token;
    group->ranks[rank].token_address = &local->token;
    group->ranks[rank].presence = RANK_PRESENT;
    local->is_present = true;
    return FRL_OK;
}

/* Writes the ranks that have not come, and tells whether there are any. */
static bool list_absent(const struct local *local, char *text, size_t capacity)
{
    *text = '\0';
    for (int rank = 0; rank < local->transport.size; rank++) {
        if (local->group->ranks[rank].presence == RANK_ABSENT)
            text_append(text, capacity, "%s%d", *text ? ", " : "", rank);
    }
    return *text;
}

static frl_status await_others(struct meeting *meeting)
{
    struct local *local = meeting->local;
    char absent[REASON_BYTES / 2], reason[REASON_BYTES];

    while (list_absent(local, absent, sizeof absent)) {
        FRL_CHECK(local->group->vetoed != 1, FRL_PEER_FAILED, "%.*s", REASON_BYTES - 1,
                  local->group->veto);
        FRL_CHECK(!local_calls.is_in_vain(&local->transport, -1, 1, reason), FRL_PEER_FAILED, "%s",
                  reason);
        if (meeting->is_host)
            FRL_TRY(hand_out_memory(meeting));
        FRL_TRY(pause_for(meeting, meeting->is_host ? meeting->socket.number : -1),
                "waiting for rank %s", absent);
    }
    return FRL_OK;
}

frl_status local_join(const frl_comm_id *id, int rank, int size, const frl_comm_options *options,
                      struct transport **out)
{
    __attribute__((cleanup(meeting_end))) struct meeting meeting = {
        .options = options,
        .address = {AF_UNIX},
        .deadline = deadline_after(options->join_timeout_seconds),
        .asked = clock_now()};
    size_t rings_offset = 0;

    FRL_CHECK(strncmp(id->bytes, ID_PREFIX, strlen(ID_PREFIX)) == 0, FRL_INVALID_ARGUMENT,
              "the id is not one that frl_comm_create_id made");
    memcpy(meeting.address.sun_path + 1, id->bytes, ID_LENGTH);
    struct local *local = meeting.local =
        memory_zeroed(1, sizeof *local + (size_t)size * sizeof *local->cursors);

    if (!local)
        return FRL_OUT_OF_MEMORY;
    local->transport = (struct transport){&local_calls, rank, size};
    *out = &local->transport;
    FRL_TRY(find_group(&meeting));
    FRL_TRY(map_memory(&meeting, local_lay_out(local, &rings_offset)));
    local->transport.is_crowded = local->group->is_crowded;
    local->rings = (char *)local->group + rings_offset;
    frl_status status = take_place(&meeting);

    /* 2 while the text is being written. */
    if (status != FRL_OK &&
        atomic_compare_exchange_strong(&local->group->vetoed, &(uint32_t){0}, 2)) {
        snprintf(local->group->veto, REASON_BYTES, "%s", frl_last_error());
        local->group->vetoed = 1;
    }
    if (status == FRL_OK)
        status = await_others(&meeting);
    if (status != FRL_OK)
        local_calls.leave(&local->transport, frl_last_error());
    return status;
}
