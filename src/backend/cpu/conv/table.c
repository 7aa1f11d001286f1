/* The claims on convolutions and pools. */
#include "backend/cpu/conv/plans.h"

const struct lowering_row cpu_conv_rows[] = {
    {"AveragePool", .plan = cpu_plan_pooling},
    {"Conv", .lower = cpu_lower_conv},
    {"ConvTranspose", .lower = cpu_lower_conv_transpose},
    {"FusedConv", .lower = cpu_lower_conv},
    {"GlobalAveragePool", .plan = cpu_plan_pooling},
    {"GlobalMaxPool", .plan = cpu_plan_pooling},
    {"MaxPool", .plan = cpu_plan_pooling},
    {"ReduceMean", .plan = cpu_plan_spatial_mean},
    {0},
};
