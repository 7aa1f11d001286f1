/* What the families of tuned kernels share. */
#include "backend/cpu/lowerings.h"

int64_t cpu_task_count(int threads, int64_t units, double work)
{
    /* Several tasks a thread even out a core that is slow; a task should take a microsecond, which
     * is what handing it over costs. A run can stop between two, so none takes very long. */
    const int64_t tasks_per_thread = 4;
    const double least_work = 100e3, most_work = 2e9;
    const int64_t fewest = work / most_work < (double)units ? (int64_t)(work / most_work) : units;
    int64_t most = max64(fewest, threads > 1 ? min64(units, threads * tasks_per_thread) : 1);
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

frl_status cpu_use_pixels(struct step_request *request, size_t index, int64_t *pitch)
{
    const struct shape *shape = &request->call->inputs[index].shape;
    const struct operand *own = &request->inputs[index];
    const int64_t *strides = own->layout.strides;
    bool fits = own->stored == FRL_FLOAT32 && strides[1] == 1;
    int64_t expected = *pitch = max64(strides[shape->rank - 1], shape->dims[1]);

    for (int axis = shape->rank - 1; axis >= 0; axis -= axis == 2 ? 2 : 1) {
        fits &= shape->dims[axis] == 1 || strides[axis] == expected;
        expected *= fits ? shape->dims[axis] : 1;
    }
    if (fits)
        return step_use_as(request, index, own->layout);
    *pitch = shape->dims[1];
    return step_use_as(request, index, layout_channels_last(shape));
}
