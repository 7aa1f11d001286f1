/* Rounding weights and inputs to bfloat16. */
#include "backend/cpu/product/narrowing.h"

frl_status narrow_weights(const struct backend *backend, float **block, int64_t count)
{
    float *words = NULL;

    FRL_TRY(MEMORY_NEW(words, count / 2));
    cpu_of(backend)->bfloat16->narrow(*block, (uint16_t *)words, count);
    memory_free(*block);
    *block = words;
    return FRL_OK;
}

struct narrowing narrowing_plan(struct step_request *request, int64_t count)
{
    const double work_per_element = 8;
    const struct bfloat16_kernels *kernels = cpu_of(request->backend)->bfloat16;

    request->scratch_bytes += (size_t)count * sizeof(uint16_t);
    return (struct narrowing){
        kernels, count, cpu_task_count(request->threads, count, work_per_element * (double)count)};
}

struct narrowing_job {
    const struct narrowing *narrowing;
    const float *input;
    uint16_t *output;
};

static void narrow_task(const void *context, int64_t task, int worker)
{
    const struct narrowing_job *job = context;
    const struct narrowing *narrowing = job->narrowing;
    int64_t first = share_start(narrowing->count, narrowing->tasks, task);

    narrowing->kernels->narrow(job->input + first, job->output + first,
                               share_start(narrowing->count, narrowing->tasks, task + 1) - first);
}

const float *narrowing_run(const struct narrowing *narrowing, const float *input, void *scratch,
                           struct pool *pool)
{
    if (!narrowing->kernels)
        return input;
    pool_for(pool, narrowing->tasks, narrow_task,
             &(struct narrowing_job){narrowing, input, scratch});
    return scratch;
}
