/* Communicators: whatever happens to one rank, the others are told, and nothing leaks. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "support/fault_sweep.h"
#include "support/models.h"
#include "support/process.h"

enum {
    RANKS = 3,
    /* Of one rank's block: several pieces. */
    BLOCK = 40000,
    OPERATION_COUNT = 12
};

#define COMM_OPTIONS(...) (&(frl_comm_options){.size = sizeof(frl_comm_options), __VA_ARGS__})

static const frl_stream now;
static frl_comm_id group;

/* With ones to send. */
struct member {
    int rank, size;
    frl_comm comm;
    frl_stream stream;
    frl_tensor small[2], large[2];
    int operation;
    frl_status status;
};

static frl_tensor filled(frl_device device, int64_t count, float value)
{
    frl_tensor host = {0}, tensor = {0};
    float *data = NULL;

    CHECK_OK(frl_tensor_create((frl_device){0}, FRL_FLOAT32, &count, 1, &host));
    CHECK_OK(frl_tensor_create(device, FRL_FLOAT32, &count, 1, &tensor));
    CHECK_OK(frl_tensor_data(host, (void **)&data));
    for (int64_t i = 0; i < count; i++)
        data[i] = value;
    CHECK_OK(frl_tensor_copy(host, tensor));
    CHECK_OK(frl_tensor_release(host));
    return tensor;
}

static struct member join_on(frl_device device, int rank, int size)
{
    struct member member = {rank, size};

    CHECK_OK(frl_comm_join(&group, rank, size, COMM_OPTIONS(.device = device), &member.comm));
    CHECK_OK(frl_stream_create(device, &member.stream));
    for (int i = 0; i < 2; i++) {
        member.small[i] = filled(device, BLOCK, i == 0 ? 1.0F : 0.0F);
        member.large[i] = filled(device, BLOCK * size, i == 0 ? 1.0F : 0.0F);
    }
    return member;
}

static void part(struct member *member)
{
    frl_comm_release(member->comm);
    CHECK_OK(frl_stream_release(member->stream));
    for (int i = 0; i < 2; i++) {
        CHECK_OK(frl_tensor_release(member->small[i]));
        CHECK_OK(frl_tensor_release(member->large[i]));
    }
}

static frl_status operate(const struct member *m, int operation, frl_stream stream)
{
    static const uint64_t counts[RANKS] = {BLOCK, BLOCK, BLOCK};
    const frl_tensor *small = m->small, *large = m->large;

    switch (operation) {
    case 0:
        return frl_comm_all_gather_v(m->comm, small[0], large[1], counts, NULL, stream);
    case 1:
        return frl_comm_all_gather(m->comm, small[0], large[1], stream);
    case 2:
        return frl_comm_all_to_all(m->comm, large[0], large[1], stream);
    case 3:
        return frl_comm_all_to_all_v(m->comm, large[0], counts, NULL, large[1], counts, NULL,
                                     stream);
    case 4:
        return frl_comm_all_reduce(m->comm, large[0], large[1], FRL_REDUCE_MAX, stream);
    case 5:
        return frl_comm_reduce(m->comm, large[0], large[1], FRL_REDUCE_MAX, 0, stream);
    case 6:
        return frl_comm_reduce_scatter(m->comm, large[0], small[1], FRL_REDUCE_MIN, stream);
    case 7:
        return frl_comm_reduce_scatter_v(m->comm, large[0], counts, NULL, small[1],
                                         FRL_REDUCE_PRODUCT, stream);
    case 8:
        return frl_comm_scatter(m->comm, large[0], small[1], 0, stream);
    case 9:
        return frl_comm_broadcast(m->comm, small[0], 0, stream);
    case 10:
        return frl_comm_barrier(m->comm, stream);
    default:
        return frl_comm_send_receive(m->comm, small[0], (m->rank + 1) % m->size, small[1],
                                     (m->rank + m->size - 1) % m->size, stream);
    }
}

static void check_result(const struct member *member, int operation)
{
    CHECK(holds_only(operation == 9 || operation == 10 ? member->small[0]
                     : operation <= 5                  ? member->large[1]
                                                       : member->small[1],
                     1));
}

static void *join_in_thread(void *argument)
{
    struct member *member = argument;

    *member = join_on((frl_device){0}, member->rank, member->size);
    return NULL;
}

static void join_all(struct member *members, int size)
{
    pthread_t threads[RANKS];

    CHECK_OK(frl_comm_create_id(&group));
    for (int rank = 0; rank < size; rank++) {
        members[rank] = (struct member){rank, size};
        threads[rank] = start_thread(join_in_thread, &members[rank]);
    }
    for (int rank = 0; rank < size; rank++)
        join_thread(threads[rank]);
}

static void *operate_in_thread(void *argument)
{
    struct member *member = argument;

    member->status = operate(member, member->operation, now);
    return NULL;
}

/* On a GPU this is NCCL. */
static void a_lone_rank_runs_every_collective_on_its_device(void)
{
    frl_device device = open_device();

    for (int operation = 0; operation < OPERATION_COUNT - 1; operation++) {
        CHECK_OK(frl_comm_create_id(&group));
        struct member member = join_on(device, 0, 1);

        CHECK_OK(operate(&member, operation, operation % 2 ? member.stream : now));
        CHECK_OK(frl_stream_wait(member.stream, FRL_FOREVER));
        check_result(&member, operation);
        part(&member);
    }
    CHECK_OK(frl_device_release(device));
}

static void one_thread_drives_all_ranks_through_their_streams(void)
{
    struct member members[RANKS];

    join_all(members, RANKS);
    for (int rank = 0; rank < RANKS; rank++) {
        for (int operation = 0; operation < OPERATION_COUNT; operation++)
            CHECK_OK(operate(&members[rank], operation, members[rank].stream));
        if (rank == 0)
            CHECK_FAILS(frl_comm_barrier(members[0].comm, now), FRL_BUSY, "under way");
    }
    for (int rank = 0; rank < RANKS; rank++) {
        CHECK_OK(frl_stream_wait(members[rank].stream, FRL_FOREVER));
        CHECK(holds_only(members[rank].large[1], 1) && holds_only(members[rank].small[1], 1));
    }
    CHECK_FAILS(frl_comm_broadcast(members[1].comm, members[1].small[0], 7, members[1].stream),
                FRL_INVALID_ARGUMENT, "not among the 3");
    for (int rank = 0; rank < RANKS; rank += 2)
        CHECK_OK(operate(&members[rank], 9, members[rank].stream));
    for (int rank = 0; rank < RANKS; rank += 2)
        CHECK_FAILS(frl_stream_wait(members[rank].stream, FRL_FOREVER), FRL_PEER_FAILED,
                    "rank 1 could not");
    for (int rank = 0; rank < RANKS; rank++)
        part(&members[rank]);
}

/* Rank 0 queues, and so allocates. Rank 1 blocks, which allocates nothing. */
static frl_status attempt_operation(void *context)
{
    struct member *members = context;
    pthread_t peer = start_thread(operate_in_thread, &members[1]);
    frl_status status = operate(&members[0], members[1].operation, members[0].stream);

    if (status == FRL_OK)
        status = frl_stream_wait(members[0].stream, FRL_FOREVER);
    join_thread(peer);
    CHECK(members[1].status == (status == FRL_OK ? FRL_OK : FRL_PEER_FAILED));
    return status;
}

static void finish_operation(void *context)
{
    struct member *members = context;

    check_result(&members[0], members[1].operation);
}

static void a_failed_allocation_leaks_nothing_and_strands_no_peer(void)
{
    struct member members[2];

    for (int operation = 0; operation < OPERATION_COUNT; operation++) {
        join_all(members, 2);
        members[1].operation = operation;
        CHECK(sweep_faults(&(struct fault_trial){.attempt = attempt_operation,
                                                 .finish = finish_operation,
                                                 .context = members},
                           FAULT_ALLOCATION) > 0);
        part(&members[0]);
        part(&members[1]);
    }
}

static frl_status attempt_join(void *comm)
{
    return frl_comm_join(&group, 0, 1, NULL, comm);
}

static void finish_join(void *comm)
{
    CHECK_OK(frl_comm_release(*(frl_comm *)comm));
}

static void a_failed_join_leaves_nothing(void)
{
    const int descriptors = folder_entries("/proc/self/fd");
    frl_comm comm = {0};

    CHECK_OK(frl_comm_create_id(&group));
    CHECK(
        sweep_faults(
            &(struct fault_trial){.attempt = attempt_join, .finish = finish_join, .context = &comm},
            FAULT_ALLOCATION) > 3);
    CHECK_FAILS(frl_comm_join(&group, 1, 4, COMM_OPTIONS(.join_timeout_seconds = 0.05), &comm),
                FRL_TIMEOUT, "rank 0, 2, 3");
    CHECK_FAILS(frl_comm_join(&(frl_comm_id){"mine"}, 0, 1, NULL, &comm), FRL_INVALID_ARGUMENT,
                "id");
    CHECK_FAILS(frl_comm_join(&group, 2, 2, NULL, &comm), FRL_INVALID_ARGUMENT, "no rank 2");
    CHECK(folder_entries("/proc/self/fd") == descriptors);
}

static void *join_in_vain(void *argument)
{
    struct member *member = argument;

    member->status = frl_comm_join(&group, member->rank, member->size, NULL, &member->comm);
    CHECK(member->status != FRL_OK &&
          strstr(frl_last_error(), member->operation ? "expects" : "two have joined as rank 1"));
    return NULL;
}

static void ranks_that_do_not_fit_together_all_learn_it_at_once(void)
{
    for (int sizes_differ = 0; sizes_differ < 2; sizes_differ++) {
        struct member first = {1, 3, .operation = sizes_differ},
                      second = {1, 3 + sizes_differ, .operation = sizes_differ};

        CHECK_OK(frl_comm_create_id(&group));
        pthread_t thread = start_thread(join_in_vain, &first);

        join_in_vain(&second);
        join_thread(thread);
    }
}

static void a_release_wakes_its_own_call_and_waits_for_no_one(void)
{
    struct member members[RANKS];

    join_all(members, RANKS);
    pthread_t waiter = start_thread(operate_in_thread, &members[0]);

    CHECK_OK(operate(&members[1], 0, members[1].stream));
    sleep_seconds(0.05);
    CHECK_OK(frl_comm_release(members[0].comm));
    join_thread(waiter);
    CHECK(members[0].status == FRL_STALE_HANDLE);
    CHECK_FAILS(frl_stream_wait(members[1].stream, FRL_FOREVER), FRL_PEER_FAILED, "rank 0");
    CHECK_FAILS(operate(&members[2], 0, now), FRL_PEER_FAILED, "rank 0");
    for (int rank = 0; rank < RANKS; rank++)
        part(&members[rank]);
}

static void *wait_too_briefly(void *unused)
{
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    frl_comm comm = {0};

    CHECK_OK(frl_comm_join(&group, 0, 2, COMM_OPTIONS(.timeout_seconds = 0.05), &comm));
    CHECK_FAILS(frl_comm_barrier(comm, now), FRL_TIMEOUT, "rank 1 was silent");
    CHECK_OK(frl_comm_get_info(comm, &info));
    CHECK(info.broken == FRL_TIMEOUT);
    CHECK_OK(frl_comm_release(comm));
    return NULL;
}

static void a_silent_peer_times_out_and_later_learns_why(void)
{
    CHECK_OK(frl_comm_create_id(&group));
    pthread_t thread = start_thread(wait_too_briefly, NULL);
    struct member member = join_on((frl_device){0}, 1, 2);

    join_thread(thread);
    /* The barrier is still there to be met. */
    CHECK_OK(frl_comm_barrier(member.comm, now));
    CHECK_FAILS(frl_comm_barrier(member.comm, now), FRL_PEER_FAILED,
                "rank 0 gave up: rank 1 was silent");
    part(&member);
}

static atomic_int reads, reads_allowed = INT32_MAX;
static struct gate *before_reading;
static time_t read_seconds;
static _Thread_local time_t seconds_ahead;

/* A slow read only puts its thread's clock forward, by more than any load could. */
#if __has_attribute(disable_sanitizer_instrumentation)
__attribute__((disable_sanitizer_instrumentation))
#endif
FRL_API int
clock_gettime(clockid_t id, struct timespec *out)
{
    const long result = syscall(SYS_clock_gettime, id, out);

    out->tv_sec += seconds_ahead;
    return (int)result;
}

/* Ranks read one another's memory only if each has a core. TSan calls this before it is ready. */
#if __has_attribute(disable_sanitizer_instrumentation)
__attribute__((disable_sanitizer_instrumentation))
#endif
FRL_API long
sysconf(int name)
{
    const long value = __sysconf(name);

    return name == _SC_NPROCESSORS_ONLN && value < RANKS ? RANKS : value;
}

/* It too stands in for the C library's, so that a test can refuse a read or hold it back. */
FRL_API ssize_t process_vm_readv(pid_t process, const struct iovec *here, unsigned long here_count,
                                 const struct iovec *there, unsigned long there_count,
                                 unsigned long flags)
{
    if (before_reading)
        gate_pass(before_reading);
    seconds_ahead += read_seconds;
    if (reads++ < reads_allowed)
        return syscall(SYS_process_vm_readv, process, here, here_count, there, there_count, flags);
    errno = EPERM;
    return -1;
}

static void the_rings_take_over_wherever_the_kernel_refuses_a_read(void)
{
    const int pairs = RANKS * (RANKS - 1);
    struct member members[RANKS];

    for (int trial = 0; trial < 2 * OPERATION_COUNT; trial++) {
        const int operation = trial / 2;

        reads = 0;
        reads_allowed = trial % 2 * 3;
        join_all(members, RANKS);
        for (int turn = 0; turn < 2 * RANKS; turn++)
            CHECK_OK(operate(&members[turn / 2], operation, members[turn / 2].stream));
        for (int rank = 0; rank < RANKS; rank++)
            CHECK_OK(frl_stream_wait(members[rank].stream, FRL_FOREVER));
        for (int rank = 0; rank < RANKS; rank++) {
            if (rank == 0 || operation != 5)
                check_result(&members[rank], operation);
            part(&members[rank]);
        }
        /* Each rank tries each peer at first, and not again once it has been refused. */
        CHECK(operation > 3 || (reads >= pairs && reads <= pairs + reads_allowed));
    }
}

static void reads_are_given_up_where_they_are_the_slower_way(void)
{
    struct member members[2];

    read_seconds = 1000;
    join_all(members, 2);
    for (int turn = 0; turn < 2 * 40; turn++)
        CHECK_OK(operate(&members[turn % 2], 0, members[turn % 2].stream));
    for (int rank = 0; rank < 2; rank++) {
        CHECK_OK(frl_stream_wait(members[rank].stream, FRL_FOREVER));
        check_result(&members[rank], 0);
        part(&members[rank]);
    }
    CHECK(reads > 0 && reads < 20);
}

static void what_is_read_after_the_sender_has_left_is_no_answer(void)
{
    struct gate gate = {0};
    struct member members[2];
    float *sent = NULL;

    join_all(members, 2);
    before_reading = &gate;
    members[0].operation = 9;
    const pthread_t root = start_thread(operate_in_thread, &members[0]);

    CHECK_OK(operate(&members[1], 9, members[1].stream));
    AWAIT(gate.arrivals);
    CHECK_OK(frl_comm_release(members[0].comm));
    join_thread(root);
    CHECK(members[0].status == FRL_STALE_HANDLE);
    CHECK_OK(frl_tensor_data(members[0].small[0], (void **)&sent));
    sent[0] = -1;
    gate.open = true;
    CHECK_FAILS(frl_stream_wait(members[1].stream, FRL_FOREVER), FRL_PEER_FAILED, "rank 0 gave up");
    part(&members[0]);
    part(&members[1]);
}

static frl_comm inherited;
static useconds_t fuse;
static int lifeline[2];

static void *kill_later(void *unused)
{
    usleep(fuse);
    kill(getpid(), SIGKILL);
    return NULL;
}

static void use_inherited(void)
{
    CHECK_FAILS(frl_comm_barrier(inherited, now), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_OK(frl_comm_release(inherited));
}

static void operate_until_it_fails(int rank)
{
    struct member member = join_on((frl_device){0}, rank, RANKS);
    frl_status status = FRL_OK;

    if (rank == 1) {
        inherited = member.comm;
        finish_child(start_child(use_inherited));
    }
    /* A child that lives on must not make its dead parent seem alive. */
    if (rank == 2 && fork() == 0) {
        close(lifeline[1]);
        _exit((int)read(lifeline[0], &(char){0}, 1));
    }
    for (int turn = 0; status == FRL_OK; turn++) {
        status = operate(&member, turn % OPERATION_COUNT, now);
        if (rank == 2 && turn == 0)
            start_thread(kill_later, NULL);
    }
    CHECK_FAILS(status, FRL_PEER_FAILED, "rank 2 has died");
    part(&member);
}

static void be_rank_1(void)
{
    operate_until_it_fails(1);
}

static void *be_rank_0(void *unused)
{
    operate_until_it_fails(0);
    return NULL;
}

static void be_rank_2(void)
{
    operate_until_it_fails(2);
}

static void a_rank_killed_at_any_point_is_named(void)
{
    uint64_t seed = 1;

    CHECK(pipe(lifeline) == 0);
    for (int trial = 0; trial < 12; trial++) {
        fuse = (useconds_t)random_below(&seed, 20000);
        CHECK_OK(frl_comm_create_id(&group));
        const pid_t survivor = start_child(be_rank_1), victim = start_child(be_rank_2);
        const pthread_t own = start_thread(be_rank_0, NULL);

        CHECK(waitpid(victim, NULL, 0) == victim);
        join_thread(own);
        finish_child(survivor);
    }
}

static void join_as_another_user(void)
{
    frl_comm comm = {0};

    CHECK(setuid(65534) == 0);
    CHECK(frl_comm_join(&group, 1, 2, COMM_OPTIONS(.join_timeout_seconds = 0.3), &comm) != FRL_OK);
}

static void only_the_same_user_can_join(void)
{
    frl_comm comm = {0};

    if (geteuid() != 0)
        skip("only root can be two users");
    CHECK_OK(frl_comm_create_id(&group));
    const pid_t child = start_child(join_as_another_user);

    CHECK(frl_comm_join(&group, 0, 2, COMM_OPTIONS(.join_timeout_seconds = 0.3), &comm) != FRL_OK);
    finish_child(child);
}

RUN_CASES(CASE(a_lone_rank_runs_every_collective_on_its_device),
          CASE(one_thread_drives_all_ranks_through_their_streams),
          CASE(a_failed_allocation_leaks_nothing_and_strands_no_peer),
          CASE(a_failed_join_leaves_nothing),
          CASE(ranks_that_do_not_fit_together_all_learn_it_at_once),
          CASE(a_release_wakes_its_own_call_and_waits_for_no_one),
          CASE(a_silent_peer_times_out_and_later_learns_why),
          CASE(the_rings_take_over_wherever_the_kernel_refuses_a_read),
          CASE(reads_are_given_up_where_they_are_the_slower_way),
          CASE(what_is_read_after_the_sender_has_left_is_no_answer),
          CASE(a_rank_killed_at_any_point_is_named), CASE(only_the_same_user_can_join))
