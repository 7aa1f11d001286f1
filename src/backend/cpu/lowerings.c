/* Which operators have tuned kernels, and what those share. */
#include "backend/cpu/lowerings.h"

#include "ops/fused/attention.h"

static const struct lowering_row tuned[] = {
    {"Attention", NULL, cpu_plan_attention, ATTENTION_PASTS},
    {"AveragePool", NULL, cpu_plan_pooling},
    {"Concat", NULL, cpu_plan_concat},
    {"Conv", cpu_lower_conv, NULL},
    {"ConvInteger", cpu_lower_integer, NULL},
    {"ConvIntegerToFloat", cpu_lower_integer, NULL},
    {"ConvTranspose", cpu_lower_conv_transpose, NULL},
    {"DequantizeLinear", NULL, cpu_plan_dequantize},
    {"DynamicQuantizeLinear", NULL, cpu_plan_dynamic_quantize},
    {"FusedAttention", NULL, cpu_plan_attention},
    {"FusedConv", cpu_lower_conv, NULL},
    {"FusedDense", cpu_lower_matmul, NULL},
    {"FusedInteger", cpu_lower_integer, NULL},
    {"FusedLayerNorm", NULL, cpu_plan_layer_norm},
    {"FusedPointwise", NULL, cpu_plan_pointwise},
    {"GRU", cpu_lower_recurrent, NULL},
    {"GlobalAveragePool", NULL, cpu_plan_pooling},
    {"GlobalMaxPool", NULL, cpu_plan_pooling},
    {"LSTM", cpu_lower_recurrent, NULL},
    {"MatMul", cpu_lower_matmul, NULL},
    {"MatMulInteger", cpu_lower_integer, NULL},
    {"@MatMulIntegerToFloat", cpu_lower_integer, NULL},
    {"MaxPool", NULL, cpu_plan_pooling},
    {"@QGemm", cpu_lower_integer, NULL},
    {"QLinearConv", cpu_lower_integer, NULL},
    {"QLinearMatMul", cpu_lower_integer, NULL},
    {"QuantizeLinear", NULL, cpu_plan_quantize},
    {"ReduceMean", NULL, cpu_plan_spatial_mean},
    {"Resize", NULL, cpu_plan_resize},
    {"Softmax", NULL, cpu_plan_softmax},
};

frl_status cpu_lower(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    return lower_by_table(tuned, COUNT_OF(tuned), lowering, node, out);
}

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
