/* Dividing each line by its own size: LpNormalization, and the Normalizer of ai.onnx.ml. */
#include <math.h>

#include "backend/cpu/reduce/norm.h"
#include "backend/cpu/reduce/plans.h"
#include "backend/cpu/reduce/totals.h"
#include "ops/ml/rescale.h"
#include "ops/nn/norms.h"

struct unit_length_args {
    struct line_step step;
    const struct norm_kernels *kernels;
    total_kernel total; /* in double, where no square overflows or vanishes */
    enum total_code code;
};

/* Normalizer's maximum skips NaN. */
static double maximum_of_numbers(const float *line, int64_t length, int64_t step)
{
    float maximum = -INFINITY;

    for (int64_t i = 0; i < length; i++)
        maximum = line[i * step] > maximum ? line[i * step] : maximum;
    return maximum;
}

/* A line of size 0 stays as it is. */
static void divide_block(const void *context, const struct line_block *block)
{
    const struct step_call *call = context;
    const struct unit_length_args *args = call->args;
    const float *input = (const float *)call->inputs[0] + block->offset;
    double factors[MOST_LINES];

    args->total(args->code, block->lines, input, factors);
    for (int64_t i = 0; i < block->lines.count; i++) {
        double size = args->code == TOTAL_SQUARES ? sqrt(factors[i]) : factors[i];

        if (args->code == TOTAL_MAXIMUM && isnan(size))
            size = maximum_of_numbers(input + line_start(block->lines, i), block->lines.length,
                                      block->lines.step);
        factors[i] = size == 0 ? 1 : 1 / size;
    }
    args->kernels->multiply(block->lines, input, factors,
                            (float *)call->outputs[0] + block->offset);
}

static frl_status plan_unit_length(struct step_request *request, int64_t named_axis,
                                   enum total_code code)
{
    const double work_per_element = 20;
    struct unit_length_args args = {{.visit = divide_block},
                                    norm_kernels_of(request->backend),
                                    total_kernels_of(request->backend)->wide_float32,
                                    code};
    int axis = 0;

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(shape_axis(named_axis, request->call->inputs[0].shape.rank, &axis));
    FRL_TRY(cpu_use_lines(request, 1U << axis, work_per_element, &args.step.grid));
    return step_accept(request, "unit_length", cpu_run_lines, &args, sizeof args);
}

frl_status cpu_plan_lp_norm(struct step_request *request)
{
    const struct lp_norm_params *params = request->node->params;

    return plan_unit_length(request, params->axis,
                            params->order == 1 ? TOTAL_MAGNITUDES : TOTAL_SQUARES);
}

frl_status cpu_plan_normalizer(struct step_request *request)
{
    static const enum total_code codes[] = {
        [NORM_MAX] = TOTAL_MAXIMUM, [NORM_L1] = TOTAL_MAGNITUDES, [NORM_L2] = TOTAL_SQUARES};

    return plan_unit_length(request, -1, codes[*(const int *)request->node->params]);
}
