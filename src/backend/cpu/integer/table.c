/* The claims on operators on 8-bit codes. */
#include "backend/cpu/integer/plans.h"

const struct lowering_row cpu_integer_rows[] = {
    {.op = "CodeTable", .plan = cpu_plan_code_table},
    {.op = "ConvInteger", .lower = cpu_lower_integer},
    {.op = "ConvIntegerToFloat", .lower = cpu_lower_integer},
    {.op = "DequantizeLinear", .plan = cpu_plan_dequantize},
    {.op = "DynamicQuantizeLinear", .plan = cpu_plan_dynamic_quantize},
    {.op = "FusedInteger", .lower = cpu_lower_integer},
    {.op = "MatMulInteger", .lower = cpu_lower_integer},
    {.op = "MatMulIntegerToFloat", .is_foreign = true, .lower = cpu_lower_integer},
    {.op = "QGemm", .is_foreign = true, .lower = cpu_lower_integer},
    {.op = "QLinearAdd", .is_foreign = true, .plan = cpu_plan_code_arithmetic},
    {.op = "QLinearConv", .lower = cpu_lower_integer},
    {.op = "QLinearMatMul", .lower = cpu_lower_integer},
    {.op = "QLinearMul", .is_foreign = true, .plan = cpu_plan_code_arithmetic},
    {.op = "QuantizeLinear", .plan = cpu_plan_quantize},
    {0},
};
