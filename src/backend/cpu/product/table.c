/* The claims on matrix products. */
#include "backend/cpu/product/plans.h"
#include "backend/cpu/product/wide.h"

const struct lowering_row cpu_product_rows[] = {
    {"FusedDense", .lower = cpu_lower_matmul},
    {"GatherColumns", .lower = cpu_lower_columns},
    {"MatMul", .lower = cpu_lower_matmul},
    {"MatMul", .plan = cpu_plan_wide_product},
    {0},
};
