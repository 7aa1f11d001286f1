/* What the families of tuned kernels share. */
#include "backend/cpu/lowerings.h"

int64_t cpu_task_count(int threads, int64_t units, double work)
{
    /* Several tasks a thread even out a core that is slow; a task should take a microsecond, which
     * is what handing it over costs. */
    const int64_t tasks_per_thread = 4;
    const double least_work = 100e3;
    int64_t most = threads > 1 ? min64(units, threads * tasks_per_thread) : 1;
    int64_t count = work / least_work < (double)most ? (int64_t)(work / least_work) : most;

    return count > threads ? count - count % threads : max64(count, 1);
}

frl_status cpu_use_rows(struct step_request *request, size_t index)
{
    const struct shape *shape = &request->call->inputs[index].shape;

    FRL_TRY(request->use_input(request, index, NULL));
    if (shape->rank == 0 || shape->dims[shape->rank - 1] == 1 ||
        request->inputs[index].layout.strides[shape->rank - 1] == 1)
        return FRL_OK;
    return step_use_row_major(request, index);
}
