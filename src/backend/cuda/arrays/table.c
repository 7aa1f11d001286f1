/* Which operators this family has. */
#include "backend/cuda/arrays/arrays.h"

static const struct lowering_row rows[] = {
    {"@DequantizeLinear", .plan = gpu_plan_dequantize},
    {"@QuantizeLinear", .plan = gpu_plan_quantize},
    {"BatchNormalization", .plan = gpu_plan_batch_norm},
    {"Cast", .plan = gpu_plan_cast},
    {"CastLike", .plan = gpu_plan_cast},
    {"Clip", .plan = gpu_plan_clip},
    {"Concat", .plan = gpu_plan_concat},
    {"DequantizeLinear", .plan = gpu_plan_dequantize},
    {"FusedPointwise", .plan = gpu_plan_pointwise},
    {"Gather", .lower = gpu_lower_gather},
    {"LogSoftmax", .plan = gpu_plan_softmax},
    {"QuantizeLinear", .plan = gpu_plan_quantize},
    {"ReduceMax", .plan = gpu_plan_reduce},
    {"ReduceMean", .plan = gpu_plan_reduce},
    {"ReduceMin", .plan = gpu_plan_reduce},
    {"ReduceSum", .plan = gpu_plan_reduce},
    {"Softmax", .plan = gpu_plan_softmax},
    {"Where", .plan = gpu_plan_where},
};

frl_status gpu_lower_arrays(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    FRL_TRY(lower_by_table(rows, COUNT_OF(rows), lowering, node, out));
    return out->plan ? FRL_OK : gpu_lower_function(lowering, node, out);
}
