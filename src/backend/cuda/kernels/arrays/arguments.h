/* The kernels for element-wise work, reductions and movement, and their arguments. */
#ifndef FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_ARRAYS_ARGUMENTS_H

#include "backend/cuda/kernels/arrays/copy.h"
#include "backend/cuda/kernels/arrays/formula.h"

/* clang-format off */
#define ARRAYS_KERNELS(ROW) \
    ROW(copy) ROW(copy_pieces) ROW(transpose) \
    ROW(formula_f32x8_2) ROW(formula_f32x8_4) ROW(formula_f32x4_2) ROW(formula_f32x4_4) \
    ROW(formula_f32x4_8) ROW(formula_f32x1_2) ROW(formula_f32x1_8) ROW(formula_f64x1_8) \
    ROW(formula_i64x1_4) ROW(formula_i64x1_8) \
    ROW(gather) ROW(reduce) ROW(softmax)
/* clang-format on */

/* Rows of `units` pieces of `size` bytes. A bad index is reported through `report`. */
struct gather_arguments {
    const void *data, *indices;
    void *output;
    struct fault_report report;
    frl_dtype index_dtype;
    int size;
    int64_t count, index_count, length, units;
};

/* The input is [outer, length, inner], and a warp takes one line along `length`. */
enum line_code {
    LINE_SUM,
    LINE_MEAN,
    LINE_LARGEST,
    LINE_SMALLEST,
    LINE_SOFTMAX,
    LINE_LOG_SOFTMAX
};

struct line_arguments {
    const void *input;
    void *output;
    frl_dtype dtype;
    enum line_code code;
    int64_t lines, length, inner;
};

#endif
