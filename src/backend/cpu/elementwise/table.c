/* The claims on element-wise operators. */
#include "backend/cpu/elementwise/plans.h"

const struct lowering_row cpu_elementwise_rows[] = {
    {.op = "RotaryEmbedding", .plan = cpu_plan_rotary},
    {.op = "*", .lower = cpu_lower_pointwise, .storages = DTYPES_HALF},
    {0},
};
