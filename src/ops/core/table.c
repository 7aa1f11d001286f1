/* Products, convolution, pooling and control flow: the operators that back ends build on. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(average_pool) \
    ROW(conv) \
    ROW(gemm) \
    ROW(global_average_pool) \
    ROW(global_max_pool) \
    ROW(if) \
    ROW(layer_normalization) \
    ROW(log_softmax) \
    ROW(loop) \
    ROW(mat_mul) \
    ROW(max_pool) \
    ROW(scan) \
    ROW(sequence_map) \
    ROW(softmax)
/* clang-format on */

OP_FAMILY(core);
