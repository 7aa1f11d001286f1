/* ferrule batch: starting the ranks, or finding them started by mpirun. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/commands/batch.h"
#include "cli/commands/commands.h"
#include "cli/pictures.h"
#include "cli/vision/picture_job.h"

/* A rank may take any time over its rows, and one that dies is noticed without a limit. */
static const frl_comm_options patient = {sizeof patient, .timeout_seconds = FRL_FOREVER};

static int work_in(const struct arguments *arguments, frl_comm comm, int64_t threads)
{
    frl_comm_info info = FRL_SIZED(frl_comm_info);

    frl_comm_get_info(comm, &info);
    int status = batch_work(arguments, &(struct rank){comm, info.rank, info.rank_count, threads});

    frl_comm_release(comm);
    return status;
}

/* Local ranks share out the cores, unless they are told how many each. */
static int threads_of_each(const struct arguments *arguments, int64_t *out)
{
    frl_device_info info = FRL_SIZED(frl_device_info);

    *out = arguments->threads;
    if (*out || getenv("FERRULE_THREADS"))
        return 0;
    TRY_FRL(frl_device_get_info((frl_device){0}, &info));
    *out = info.threads > arguments->ranks ? info.threads / arguments->ranks : 1;
    return 0;
}

struct children {
    pid_t processes[MOST_RANKS];
    int count;
    bool have_joined;
};

/* A rank that ends before it has joined cannot tell the group, which would wait for minutes. */
static bool has_lost_child(void *argument)
{
    const struct children *children = argument;
    siginfo_t ended = {0};

    for (int i = 0; !children->have_joined && i < children->count && !ended.si_pid; i++)
        waitid(P_PID, (id_t)children->processes[i], &ended, WEXITED | WNOHANG | WNOWAIT);
    return ended.si_pid != 0;
}

static int run_local_rank(const struct arguments *arguments, const frl_comm_id *id, int32_t rank,
                          int64_t threads, struct children *children)
{
    frl_comm_options options = patient;
    frl_comm comm = {0};

    options.should_stop = rank == 0 ? has_lost_child : NULL;
    options.should_stop_context = children;
    const frl_status status = frl_comm_join(id, rank, (int32_t)arguments->ranks, &options, &comm);

    if (status == FRL_CANCELLED)
        return fail("a rank has ended before all had joined");
    TRY_FRL(status);
    children->have_joined = true;
    return work_in(arguments, comm, threads);
}

/* This process is rank 0, and its children end with it. */
static int run_local_ranks(const struct arguments *arguments)
{
    const pid_t parent = getpid();
    struct children children = {0};
    int64_t threads = 0;
    int status = 0;
    frl_comm_id id;

    TRY(threads_of_each(arguments, &threads));
    TRY_FRL(frl_comm_create_id(&id));
    while (status == 0 && children.count + 1 < arguments->ranks) {
        const int32_t rank = children.count + 1;
        const pid_t child = fork();

        if (child == 0) {
            prctl(PR_SET_PDEATHSIG, SIGKILL);
            exit(getppid() == parent ? run_local_rank(arguments, &id, rank, threads, &children)
                                     : 1);
        }
        if (child < 0)
            status = fail("cannot start rank %d: %s", rank, strerror(errno));
        else
            children.processes[children.count++] = child;
    }
    if (status == 0)
        status = run_local_rank(arguments, &id, 0, threads, &children);
    for (int i = 0; i < children.count; i++) {
        if (status != 0)
            kill(children.processes[i], SIGKILL);
        waitpid(children.processes[i], NULL, 0);
    }
    return status;
}

int command_batch(const struct arguments *arguments)
{
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    frl_comm comm = {0};
    const bool has_pictures = wants_picture_job(arguments, false);

    if (!has_pictures && has_picture_options(arguments))
        return misuse("--labels, --top and the preprocessing are for pictures, and -i names none");
    if (!has_pictures && !arguments->output)
        return misuse("batch needs a folder for its results: -o DIR");
    TRY_FRL(frl_comm_join_world(&patient, &comm));
    frl_comm_get_info(comm, &info);
    if (has_pictures) {
        frl_comm_release(comm);
        return arguments->ranks > 1 || info.rank_count > 1
                   ? misuse("pictures go through one process, which uses every core. Leave out "
                            "--ranks or mpirun")
                   : run_picture_job(arguments, false);
    }
    if (arguments->ranks <= 1)
        return work_in(arguments, comm, arguments->threads);
    frl_comm_release(comm);
    if (strcmp(info.transport, "local") != 0)
        return misuse("--ranks starts local ranks, but mpirun has started them already. Use one or "
                      "the other");
    return run_local_ranks(arguments);
}
