/* The kernels for element-wise work, reductions and movement, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H

#include "backend/cuda/kernels/arrays/copy.h"
#include "backend/cuda/kernels/arrays/fold.h"
#include "backend/cuda/kernels/arrays/formula.h"
#include "backend/cuda/kernels/arrays/indexed.h"

/* clang-format off */
#define ARRAYS_KERNELS(ROW) \
    ROW(copy) ROW(copy_pieces) ROW(transpose) \
    ROW(formula_f32x8_2) ROW(formula_f32x8_4) ROW(formula_f32x4_2) ROW(formula_f32x4_4) \
    ROW(formula_f32x4_8) ROW(formula_f32x1_2) ROW(formula_f32x1_8) ROW(formula_f64x1_8) \
    ROW(formula_i64x1_4) ROW(formula_i64x1_8) \
    ROW(fold_f32x4) ROW(fold_f32x1) ROW(fold_f64x4) ROW(fold_f64x1) ROW(fold_i64x1) \
    ROW(moments_x4) ROW(moments_x2) ROW(moments_x1) ROW(lrn) \
    ROW(scan_f64) ROW(scan_i64) ROW(sort_runs) ROW(merge_runs) \
    ROW(gather) ROW(gather_blocks) ROW(scatter_targets) ROW(scatter_claim) ROW(scatter_last) \
    ROW(scatter_f64) ROW(scatter_i64) ROW(reverse_sequence) ROW(pad) \
    ROW(random_open) ROW(random_draw)
/* clang-format on */

#endif
