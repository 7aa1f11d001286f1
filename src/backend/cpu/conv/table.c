/* The claims on convolutions and pools. */
#include "backend/cpu/conv/plans.h"

const struct lowering_row cpu_conv_rows[] = {
    {"AveragePool", .plan = cpu_plan_pooling},
    {"Conv", .lower = cpu_lower_small_groups},
    {"Conv", .lower = cpu_lower_conv},
    {"ConvTranspose", .lower = cpu_lower_small_groups},
    {"ConvTranspose", .lower = cpu_lower_conv_transpose},
    {"FusedConv", .lower = cpu_lower_small_groups},
    {"FusedConv", .lower = cpu_lower_conv},
    {"FusedConvTranspose", .lower = cpu_lower_small_groups},
    {"FusedConvTranspose", .lower = cpu_lower_conv_transpose},
    {"GlobalLpPool", .plan = cpu_plan_pooling},
    {"LpPool", .plan = cpu_plan_pooling},
    {"LRN", .plan = cpu_plan_local_response},
    {"MaxPool", .plan = cpu_plan_pooling},
    {0},
};
