/* Quantized operators. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW)
/* clang-format on */

OP_FAMILY(quantize);
