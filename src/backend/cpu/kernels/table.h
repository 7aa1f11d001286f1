/* Every kernel, for the instruction set whose file includes this. */
#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/gemm.h"
#include "backend/cpu/kernels/normalize.h"
#include "backend/cpu/kernels/window.h"

const struct cpu_kernels KERNEL_TABLE = {
    .name = ISA_NAME,
    .lanes = LANES,
    .tile_rows = TILE_ROWS,
    .tile_columns = TILE_COLUMNS,
    .gemm_tile = gemm_tile,
    .pack_panel = pack_panel,
    .window_row = window_row,
    .softmax_row = softmax_row,
    .layer_norm_row = layer_norm_row,
    .unary = unary,
    .binary = binary,
};
