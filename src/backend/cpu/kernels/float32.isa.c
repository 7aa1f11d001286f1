/* The float32 kernels that several families use. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/kernels/elementwise.h"
#include "backend/cpu/kernels/float_tile.h"
#include "backend/cpu/kernels/pack.h"
#include "backend/cpu/kernels/vector_product.h"
#include "backend/cpu/kernels/winograd.h"

const struct cpu_kernels ISA_NAME(cpu_kernels) = {
    .lanes = LANES,
    .tile_vectors = TILE_VECTORS,
    .tile_rows = {TILE_ROWS},
    .gemm_tile = gemm_tile,
    .sum_row_slices = sum_row_slices,
    .pack_panel = pack_panel,
    .winograd_input = winograd_input,
    .winograd_output = winograd_output,
    .dot_rows = dot_rows,
    .unary = unary,
    .binary = binary,
};
