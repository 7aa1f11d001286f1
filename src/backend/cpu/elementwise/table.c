/* The claims on element-wise operators. */
#include "backend/cpu/elementwise/plans.h"

const struct lowering_row cpu_elementwise_rows[] = {
    {"FusedPointwise", .plan = cpu_plan_pointwise},
    {0},
};
