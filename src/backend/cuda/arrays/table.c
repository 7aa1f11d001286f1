/* Which operators this family has. */
#include "backend/cuda/arrays/arrays.h"

static const struct lowering_row rows[] = {
    {"@DequantizeLinear", .plan = gpu_plan_dequantize},
    {"@QuantizeLinear", .plan = gpu_plan_quantize},
    {"ArgMax", .plan = gpu_plan_arg_extreme},
    {"ArgMin", .plan = gpu_plan_arg_extreme},
    {"BatchNormalization", .plan = gpu_plan_batch_norm},
    {"Cast", .plan = gpu_plan_cast},
    {"CastLike", .plan = gpu_plan_cast},
    {"Clip", .plan = gpu_plan_clip},
    {"Concat", .plan = gpu_plan_concat},
    {"CumProd", .plan = gpu_plan_cumulative},
    {"CumSum", .plan = gpu_plan_cumulative},
    {"DequantizeLinear", .plan = gpu_plan_dequantize},
    {"DynamicQuantizeLinear", .plan = gpu_plan_dynamic_quantize},
    {"FusedPointwise", .plan = gpu_plan_pointwise},
    {"Gather", .lower = gpu_lower_gather},
    {"GroupNormalization", .plan = gpu_plan_group_norm},
    {"Hardmax", .plan = gpu_plan_hardmax},
    {"InstanceNormalization", .plan = gpu_plan_group_norm},
    {"LRN", .plan = gpu_plan_lrn},
    {"LayerNormalization", .plan = gpu_plan_general_layer_norm},
    {"LogCumSumExp", .plan = gpu_plan_cumulative},
    {"LogSoftmax", .plan = gpu_plan_softmax},
    {"LpNormalization", .plan = gpu_plan_lp_norm},
    {"MeanVarianceNormalization", .plan = gpu_plan_mean_variance_norm},
    {"QuantizeLinear", .plan = gpu_plan_quantize},
    {"ReduceL1", .plan = gpu_plan_reduce},
    {"ReduceL2", .plan = gpu_plan_reduce},
    {"ReduceLogSum", .plan = gpu_plan_reduce},
    {"ReduceLogSumExp", .plan = gpu_plan_reduce},
    {"ReduceMax", .plan = gpu_plan_reduce},
    {"ReduceMean", .plan = gpu_plan_reduce},
    {"ReduceMin", .plan = gpu_plan_reduce},
    {"ReduceProd", .plan = gpu_plan_reduce},
    {"ReduceSum", .plan = gpu_plan_reduce},
    {"ReduceSumSquare", .plan = gpu_plan_reduce},
    {"Softmax", .plan = gpu_plan_softmax},
    {"TopK", .plan = gpu_plan_top_k},
    {"Where", .plan = gpu_plan_where},
};

frl_status gpu_lower_arrays(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    FRL_TRY(lower_by_table(rows, COUNT_OF(rows), lowering, node, out));
    return out->plan ? FRL_OK : gpu_lower_function(lowering, node, out);
}
