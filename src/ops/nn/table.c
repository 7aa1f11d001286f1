/* Normalization, attention, losses and the rarer convolutions and pools. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW)
/* clang-format on */

OP_FAMILY(nn);
