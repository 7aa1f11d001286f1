/* Normalization, attention, losses and the rarer convolutions and pools. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(batch_normalization) \
    ROW(conv_transpose)
/* clang-format on */

OP_FAMILY(nn);
