/* What started this process, by the variables that launchers set. */
#include <stdlib.h>
#include <string.h>

#include "comm/comm.h"

enum {
    SERVES_MPI = 1,
    /* The count is shared with other launchers, or is of one machine, and may be missing. */
    KNOWN_BY_RANK = 2
};

/* The inner ones first: mpirun may run under srun, and inherits its variables. */
static const struct {
    const char *name;
    const char *rank, *count; /* the variables */
    int flags;
} launchers[] = {{.name = "Open MPI's mpirun",
                  .rank = "OMPI_COMM_WORLD_RANK",
                  .count = "OMPI_COMM_WORLD_SIZE",
                  .flags = SERVES_MPI},
                 {.name = "a PMI launcher, such as MPICH's,",
                  .rank = "PMI_RANK",
                  .count = "PMI_SIZE",
                  .flags = SERVES_MPI},
                 {.name = "MPICH's mpiexec",
                  .rank = "PMI_ID",
                  .count = "MPI_LOCALNRANKS",
                  .flags = SERVES_MPI | KNOWN_BY_RANK},
                 {.name = "MVAPICH's mpirun_rsh",
                  .rank = "MV2_COMM_WORLD_RANK",
                  .count = "MV2_COMM_WORLD_SIZE",
                  .flags = SERVES_MPI},
                 {.name = "a PMIx launcher",
                  .rank = "PMIX_RANK",
                  .count = "SLURM_STEP_NUM_TASKS",
                  .flags = SERVES_MPI | KNOWN_BY_RANK},
                 {.name = "Cray's PALS",
                  .rank = "PALS_RANKID",
                  .count = "PALS_LOCAL_SIZE",
                  .flags = SERVES_MPI | KNOWN_BY_RANK},
                 {.name = "torchrun, or its like,", .rank = "RANK", .count = "WORLD_SIZE"},
                 {.name = "Flux", .rank = "FLUX_TASK_RANK", .count = "FLUX_JOB_SIZE"},
                 /* Not SLURM_NTASKS: a batch script has that too, and is one process. */
                 {.name = "Slurm's srun", .rank = "SLURM_PROCID", .count = "SLURM_STEP_NUM_TASKS"}};

static int64_t number_in(const char *variable)
{
    const char *text = getenv(variable);

    return text && *text ? clamp64(strtoll(text, NULL, 10), 0, INT32_MAX) : -1;
}

struct launch launch_find(void)
{
    const char *choice = getenv("FERRULE_LAUNCHER");

    for (size_t i = 0; i < COUNT_OF(launchers) && !(choice && strcmp(choice, "none") == 0); i++) {
        const int64_t rank = number_in(launchers[i].rank), count = number_in(launchers[i].count);

        if (launchers[i].flags & KNOWN_BY_RANK ? rank >= 0 : count > 0)
            return (struct launch){launchers[i].name, max64(count, rank + 1),
                                   launchers[i].flags & SERVES_MPI};
    }
    return (struct launch){.least_count = 1};
}

frl_status launch_check(struct launch launch, int group_size)
{
    FRL_CHECK(
        group_size > 1 || launch.least_count == 1, FRL_DEVICE_UNAVAILABLE,
        "%s started this process as one of %" PRId64 " or more, but %s. Use the mpirun of the "
        "MPI that Ferrule was built with, or set FERRULE_LAUNCHER=none for each to work alone",
        launch.name, launch.least_count,
        launch.serves_mpi ? "Ferrule's MPI does not find the others"
                          : "gives MPI no way to the others");
    return FRL_OK;
}
