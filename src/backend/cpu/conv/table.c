/* The claims on convolutions and pools. */
#include "backend/cpu/conv/plans.h"

const struct lowering_row cpu_conv_rows[] = {
    {.op = "AveragePool", .plan = cpu_plan_pooling},
    {.op = "Conv", .lower = cpu_lower_small_groups},
    {.op = "Conv", .lower = cpu_lower_conv},
    {.op = "ConvTranspose", .lower = cpu_lower_small_groups},
    {.op = "ConvTranspose", .lower = cpu_lower_conv_transpose},
    {.op = "FusedConv", .lower = cpu_lower_small_groups},
    {.op = "FusedConv", .lower = cpu_lower_conv},
    {.op = "FusedConvTranspose", .lower = cpu_lower_small_groups},
    {.op = "FusedConvTranspose", .lower = cpu_lower_conv_transpose},
    {.op = "GlobalLpPool", .plan = cpu_plan_pooling},
    {.op = "LpPool", .plan = cpu_plan_pooling},
    {.op = "LRN", .plan = cpu_plan_local_response},
    {.op = "MaxPool", .plan = cpu_plan_pooling},
    {0},
};
