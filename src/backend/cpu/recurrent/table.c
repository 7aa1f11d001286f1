/* The claims on recurrent layers. */
#include "backend/cpu/recurrent/plans.h"

const struct lowering_row cpu_recurrent_rows[] = {
    {.op = "DynamicQuantizeLSTM", .is_foreign = true, .lower = cpu_lower_recurrent},
    {.op = "GRU", .lower = cpu_lower_recurrent, .plan = cpu_plan_recurrent},
    {.op = "LSTM", .lower = cpu_lower_recurrent, .plan = cpu_plan_recurrent},
    {.op = "RNN", .lower = cpu_lower_recurrent, .plan = cpu_plan_recurrent},
    {0},
};
