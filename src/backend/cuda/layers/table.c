/* Which operators this family has. */
#include "backend/cuda/layers/layers.h"

static const struct lowering_row rows[] = {
    {"AveragePool", .plan = gpu_plan_pooling},
    {"Conv", .lower = gpu_lower_conv},
    {"ConvInteger", .lower = gpu_lower_integer},
    {"ConvTranspose", .lower = gpu_lower_conv_transpose},
    {"DFT", .plan = gpu_plan_fourier},
    {"@DynamicQuantizeMatMul", .lower = gpu_lower_integer},
    {"Einsum", .plan = gpu_plan_einsum},
    {"FusedConv", .lower = gpu_lower_conv},
    {"FusedInteger", .lower = gpu_lower_integer},
    {"GRU", .plan = gpu_plan_recurrent},
    {"Gemm", .plan = gpu_plan_gemm},
    {"GlobalAveragePool", .plan = gpu_plan_pooling},
    {"GlobalMaxPool", .plan = gpu_plan_pooling},
    {"GridSample", .plan = gpu_plan_grid_sample},
    {"LSTM", .plan = gpu_plan_recurrent},
    {"@LinearClassifier", .lower = gpu_lower_linear},
    {"@LinearRegressor", .lower = gpu_lower_linear},
    {"@MatMulBnb4", .plan = gpu_plan_low_bit},
    {"MatMulInteger", .lower = gpu_lower_integer},
    {"@MatMulIntegerToFloat", .lower = gpu_lower_integer},
    {"@MatMulNBits", .plan = gpu_plan_low_bit},
    {"MaxPool", .plan = gpu_plan_pooling},
    {"@Normalizer", .plan = gpu_plan_normalizer},
    {"@QGemm", .lower = gpu_lower_integer},
    {"@QLinearAdd", .plan = gpu_plan_qlinear_map},
    {"@QLinearAveragePool", .plan = gpu_plan_qlinear_average},
    {"@QLinearConcat", .plan = gpu_plan_qlinear_concat},
    {"QLinearConv", .lower = gpu_lower_integer},
    {"@QLinearGlobalAveragePool", .plan = gpu_plan_qlinear_average},
    {"@QLinearLeakyRelu", .plan = gpu_plan_qlinear_map},
    {"QLinearMatMul", .lower = gpu_lower_integer},
    {"@QLinearMul", .plan = gpu_plan_qlinear_map},
    {"@QLinearSigmoid", .plan = gpu_plan_qlinear_map},
    {"RNN", .plan = gpu_plan_recurrent},
    {"Resize", .plan = gpu_plan_resize},
    {"RoiAlign", .plan = gpu_plan_roi_align},
    {"STFT", .plan = gpu_plan_fourier},
    {"@Scaler", .lower = gpu_lower_scaler},
    {"@TreeEnsemble", .lower = gpu_lower_forest},
    {"@TreeEnsembleClassifier", .lower = gpu_lower_forest},
    {"@TreeEnsembleRegressor", .lower = gpu_lower_forest},
    {"Upsample", .plan = gpu_plan_resize},
};

frl_status gpu_lower_layers(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    return lower_by_table(rows, COUNT_OF(rows), lowering, node, out);
}
