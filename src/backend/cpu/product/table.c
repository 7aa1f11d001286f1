/* The claims on matrix products. */
#include "backend/cpu/product/plans.h"
#include "backend/cpu/product/wide.h"

const struct lowering_row cpu_product_rows[] = {
    {.op = "FusedDense", .lower = cpu_lower_matmul},
    {.op = "GatherColumns", .lower = cpu_lower_columns},
    {.op = "MatMul", .lower = cpu_lower_matmul},
    {.op = "MatMul", .plan = cpu_plan_wide_product},
    {0},
};
