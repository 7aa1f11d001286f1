/* Support vector machines in float32, the type of their vectors. A few rows at a time meet all the
 * vectors. */
#include "ops/ml/svm.h"

#include <math.h>

#include "backend/cpu/classical/plans.h"
#include "backend/cpu/classical/scores.h"

enum {
    LARGEST_DEGREE = 16
};

struct svm_args {
    const struct backend *backend;
    const struct svm *svm;
    const float *panels;
    frl_dtype dtype;
    struct score_outputs outputs;
    int64_t rows, tasks;
    /* A thread's scratch holds svm_emit's doubles, a block's likenesses, a group's sums, and the
     * block's features. */
    int64_t work_size, stride;
    size_t thread_bytes;
};

static void raise_to(float *values, int64_t count, int degree)
{
    for (int64_t first = 0; first < count; first += PANEL_VECTORS) {
        float bases[PANEL_VECTORS];

        memcpy(bases, values + first, sizeof bases);
        for (int power = 1; power < degree; power++) {
            for (int i = 0; i < PANEL_VECTORS; i++)
                values[first + i] *= bases[i];
        }
    }
}

static void find_likenesses(const struct svm_args *args, const float *input, int64_t rows,
                            float *values)
{
    const struct svm *svm = args->svm;
    const bool is_radial = svm->kernel == SVM_RADIAL, is_linear = svm->kernel == SVM_LINEAR;
    const float factor = is_radial ? -svm->gamma : svm->gamma;

    score_kernels_of(args->backend)
        ->compare(&(struct comparison){.input = input,
                                       .panels = args->panels,
                                       .output = values,
                                       .rows = rows,
                                       .features = svm->features,
                                       .vectors = args->stride,
                                       .by_distance = is_radial,
                                       .factor = is_linear ? 1 : factor,
                                       .offset = is_radial || is_linear ? 0 : svm->offset});
    if (svm->kernel == SVM_POLYNOMIAL)
        raise_to(values, rows * args->stride, (int)svm->degree);
    else if (!is_linear)
        kernels_of(args->backend)
            ->unary((struct scalar_function){is_radial ? SCALAR_EXP : SCALAR_TANH}, values, values,
                    rows * args->stride);
}

static void sum_groups(const struct svm_args *args, const float *likenesses, float *sums,
                       double *work)
{
    const struct svm *svm = args->svm;

    for (int64_t group = 0; group < svm->groups; group++) {
        const int64_t first = svm->group_starts[group];
        const struct strided_rows coefficients = {.data = svm->coefficients + first,
                                                  .count = svm->coefficient_rows,
                                                  .length = svm->group_starts[group + 1] - first,
                                                  .stride = svm->vector_count};

        kernels_of(args->backend)->dot_rows(&coefficients, likenesses + first, sums);
        for (int64_t i = 0; i < coefficients.count; i++)
            work[group * coefficients.count + i] = sums[i];
    }
}

static void svm_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct svm_args *args = call->args;
    const struct score_outputs outputs = placed_score_outputs(args->outputs, call);
    const int64_t end = share_start(args->rows, args->tasks, task + 1);
    double *work = (double *)((char *)call->scratch + (size_t)worker * args->thread_bytes);
    float *likenesses = (float *)(work + args->work_size);
    float *sums = likenesses + COMPARED_ROWS * args->stride;
    float *features = sums + args->svm->coefficient_rows;
    const int64_t row_bytes = args->svm->features * (int64_t)frl_dtype_size(args->dtype);

    for (int64_t first = share_start(args->rows, args->tasks, task); first < end;
         first += COMPARED_ROWS) {
        const int64_t rows = min64(end - first, COMPARED_ROWS);

        dtype_convert(FRL_FLOAT32, features, args->dtype,
                      (const char *)call->inputs[0] + first * row_bytes,
                      rows * args->svm->features);
        find_likenesses(args, features, rows, likenesses);
        for (int64_t row = 0; row < rows; row++) {
            sum_groups(args, likenesses + row * args->stride, sums, work);
            svm_emit(args->svm, &outputs, first + row, work);
        }
    }
}

static frl_status run_svm(const struct step_call *call)
{
    pool_for(call->pool, ((const struct svm_args *)call->args)->tasks, svm_task, call);
    return FRL_OK;
}

static frl_status plan_svm(struct step_request *request)
{
    const struct svm *svm = request->node->params;
    struct svm_args args = {.backend = request->backend,
                            .svm = svm,
                            .panels = request->state,
                            .dtype = request->call->inputs[0].dtype,
                            .outputs = score_outputs_of(request->call),
                            .rows = request->call->outputs[0].shape.dims[0]};

    /* A difference takes as long as a product. */
    request->hidden_work = svm_flops(request->call);
    args.tasks = cpu_task_count(request->threads, ceil_div(args.rows, COMPARED_ROWS),
                                2 * request->hidden_work);
    args.work_size = round_up(svm_work_size(svm), MEMORY_ALIGNMENT / sizeof(double));
    args.stride = round_up(svm->vector_count, PANEL_VECTORS);
    const int64_t floats = COMPARED_ROWS * (args.stride + svm->features) + svm->coefficient_rows;

    args.thread_bytes = (size_t)args.work_size * sizeof(double) +
                        (size_t)round_up(floats * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
    request->scratch_bytes = (size_t)request->threads * args.thread_bytes;
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "svm", run_svm, &args, sizeof args);
}

frl_status cpu_lower_svm(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct svm *svm = node->params;
    float *panels = NULL;

    if (svm->kernel == SVM_POLYNOMIAL &&
        !(svm->degree >= 1 && svm->degree <= LARGEST_DEGREE && svm->degree == floorf(svm->degree)))
        return FRL_OK;
    FRL_TRY(REGION_NEW(lowering->region, panels,
                       round_up(svm->vector_count, PANEL_VECTORS) * svm->features));
    for (int64_t vector = 0; vector < svm->vector_count; vector++) {
        const int64_t lane = vector % PANEL_VECTORS;

        for (int64_t i = 0; i < svm->features; i++)
            panels[(vector - lane) * svm->features + i * PANEL_VECTORS + lane] =
                svm->vectors[vector * svm->features + i];
    }
    out->state = panels;
    out->plan = plan_svm;
    return FRL_OK;
}
