/* The claims on operators on 8-bit codes. */
#include "backend/cpu/integer/plans.h"

const struct lowering_row cpu_integer_rows[] = {
    {"CodeTable", .plan = cpu_plan_code_table},
    {"ConvInteger", .lower = cpu_lower_integer},
    {"ConvIntegerToFloat", .lower = cpu_lower_integer},
    {"DequantizeLinear", .plan = cpu_plan_dequantize},
    {"DynamicQuantizeLinear", .plan = cpu_plan_dynamic_quantize},
    {"FusedInteger", .lower = cpu_lower_integer},
    {"MatMulInteger", .lower = cpu_lower_integer},
    {"@MatMulIntegerToFloat", .lower = cpu_lower_integer},
    {"@QGemm", .lower = cpu_lower_integer},
    {"@QLinearAdd", .plan = cpu_plan_code_arithmetic},
    {"QLinearConv", .lower = cpu_lower_integer},
    {"QLinearMatMul", .lower = cpu_lower_integer},
    {"@QLinearMul", .plan = cpu_plan_code_arithmetic},
    {"QuantizeLinear", .plan = cpu_plan_quantize},
    {0},
};
