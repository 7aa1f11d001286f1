/* The claims on operators that move or resample elements. */
#include "backend/cpu/movement/plans.h"

const struct lowering_row cpu_movement_rows[] = {
    {"Concat", .plan = cpu_plan_concat},
    {"Resize", .plan = cpu_plan_resize},
    {0},
};
