/* The claims on recurrent layers. */
#include "backend/cpu/recurrent/plans.h"

const struct lowering_row cpu_recurrent_rows[] = {
    {"@DynamicQuantizeLSTM", .lower = cpu_lower_recurrent},
    {"GRU", cpu_lower_recurrent, cpu_plan_recurrent},
    {"LSTM", cpu_lower_recurrent, cpu_plan_recurrent},
    {"RNN", cpu_lower_recurrent, cpu_plan_recurrent},
    {0},
};
