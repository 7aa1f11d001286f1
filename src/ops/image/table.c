/* Resampling, regions and boxes. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(affine_grid) \
    ROW(grid_sample) \
    ROW(legacy_resize) \
    ROW(max_roi_pool) \
    ROW(non_max_suppression) \
    ROW(resize) \
    ROW(roi_align) \
    ROW(upsample)
/* clang-format on */

OP_FAMILY(image);
