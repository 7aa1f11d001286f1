/* The claims on element-wise operators. */
#include "backend/cpu/elementwise/plans.h"

const struct lowering_row cpu_elementwise_rows[] = {
    {"RotaryEmbedding", .plan = cpu_plan_rotary},
    {"*", cpu_lower_pointwise, .storages = DTYPES_HALF},
    {0},
};
