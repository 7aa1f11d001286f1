/* The claims on reductions and norms. */
#include "backend/cpu/reduce/plans.h"

const struct lowering_row cpu_reduce_rows[] = {
    {"ArgMax", .plan = cpu_plan_arg_extreme},
    {"ArgMin", .plan = cpu_plan_arg_extreme},
    {"CumProd", .plan = cpu_plan_running_total},
    {"CumSum", .plan = cpu_plan_running_total},
    {"FusedGroupNorm", .plan = cpu_plan_fused_norm},
    {"FusedLayerNorm", .plan = cpu_plan_fused_norm},
    {"GlobalAveragePool", .plan = cpu_plan_global_average},
    {"LogSoftmax", .plan = cpu_plan_softmax},
    {"LpNormalization", .plan = cpu_plan_lp_norm},
    {"MeanVarianceNormalization", .plan = cpu_plan_mean_variance},
    {"@Normalizer", .plan = cpu_plan_normalizer},
    {"ReduceL1", .plan = cpu_plan_reduction},
    {"ReduceL2", .plan = cpu_plan_reduction},
    {"ReduceLogSum", .plan = cpu_plan_reduction},
    {"ReduceLogSumExp", .plan = cpu_plan_reduction},
    {"ReduceMax", .plan = cpu_plan_reduction},
    {"ReduceMean", .plan = cpu_plan_reduction},
    {"ReduceMin", .plan = cpu_plan_reduction},
    {"ReduceProd", .plan = cpu_plan_reduction},
    {"ReduceSum", .plan = cpu_plan_reduction},
    {"ReduceSumSquare", .plan = cpu_plan_reduction},
    {"Softmax", .plan = cpu_plan_softmax},
    {"TopK", .plan = cpu_plan_top_k},
    {0},
};
