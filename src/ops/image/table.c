/* Resampling, regions and boxes. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(legacy_resize) \
    ROW(resize) \
    ROW(upsample)
/* clang-format on */

OP_FAMILY(image);
