/* The claims on reductions and norms. */
#include "backend/cpu/reduce/plans.h"

const struct lowering_row cpu_reduce_rows[] = {
    {"FusedLayerNorm", .plan = cpu_plan_layer_norm},
    {"Softmax", .plan = cpu_plan_softmax},
    {0},
};
