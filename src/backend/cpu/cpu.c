/* Choosing the instruction set, and which operators have tuned kernels. */
#include "backend/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>

#include "backend/cpu/lowerings.h"
#include "base/text.h"

static const struct lowering_row tuned[] = {
    {"AveragePool", NULL, cpu_plan_pooling},
    {"Conv", cpu_lower_conv, NULL},
    {"FusedAttention", NULL, cpu_plan_attention},
    {"FusedConv", cpu_lower_conv, NULL},
    {"FusedDense", cpu_lower_matmul, NULL},
    {"FusedLayerNorm", NULL, cpu_plan_layer_norm},
    {"FusedPointwise", NULL, cpu_plan_pointwise},
    {"GlobalAveragePool", NULL, cpu_plan_pooling},
    {"GlobalMaxPool", NULL, cpu_plan_pooling},
    {"MatMul", cpu_lower_matmul, NULL},
    {"Concat", NULL, cpu_plan_concat},
    {"ConvTranspose", cpu_lower_conv_transpose, NULL},
    {"ReduceMean", NULL, cpu_plan_spatial_mean},
    {"Resize", NULL, cpu_plan_resize},
    {"MaxPool", NULL, cpu_plan_pooling},
    {"Softmax", NULL, cpu_plan_softmax},
};

static frl_status lower(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    return lower_by_table(tuned, COUNT_OF(tuned), lowering, node, out);
}

int64_t cpu_task_count(int threads, int64_t units, double work)
{
    /* Several tasks a thread even out a core that is slow to wake; a task should take microseconds.
     */
    const int64_t tasks_per_thread = 8;
    const double least_work = 200e3;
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

#define CPU_BACKEND(isa)                         \
    {                                            \
        {.type = FRL_DEVICE_CPU,                 \
         .description = #isa,                    \
         .precisions = 1U << FRL_PRECISION_FP32, \
         .lower = lower,                         \
         .plan_copy = cpu_plan_copy},            \
            &cpu_kernels_##isa                   \
    }

/* Each needs all that the one before it does. */
static const struct cpu_backend backends[] = {
    CPU_BACKEND(portable),
#if defined(__x86_64__)
    CPU_BACKEND(avx2),
    CPU_BACKEND(avx512),
#endif
};

static size_t usable_backends(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
        return __builtin_cpu_supports("avx512f") ? 3 : 2;
#endif
    return 1;
}

const struct cpu_kernels *cpu_kernels_usable(size_t index)
{
    return index < usable_backends() ? backends[index].kernels : NULL;
}

frl_status cpu_backend_select(const struct backend **out)
{
    const char *wanted = getenv("FERRULE_ISA");
    size_t count = usable_backends();
    char names[64] = "";

    for (size_t i = 0; i < count; i++) {
        *out = &backends[i].backend;
        if (wanted && *wanted ? strcmp(wanted, (*out)->description) == 0 : i + 1 == count)
            return FRL_OK;
        text_append(names, sizeof names, "%s%s", i ? ", " : "", (*out)->description);
    }
    return FRL_FAIL(FRL_DEVICE_UNAVAILABLE, "FERRULE_ISA is \"%s\", but this CPU runs only: %s",
                    wanted, names);
}
