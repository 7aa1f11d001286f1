/* The claims on recurrent layers. */
#include "backend/cpu/recurrent/plans.h"

const struct lowering_row cpu_recurrent_rows[] = {
    {"GRU", .lower = cpu_lower_recurrent},
    {"LSTM", .lower = cpu_lower_recurrent},
    {0},
};
