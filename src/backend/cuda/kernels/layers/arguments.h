/* The kernels for layers. Each has its arguments in the header that is named after its file. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_ARGUMENTS_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_ARGUMENTS_H

#include "backend/cuda/kernels/arguments.h"

/* clang-format off */
#define LAYERS_KERNELS(ROW) \
    ROW(pad_channels) ROW(resize) ROW(window_f32) ROW(window_f16) ROW(window_bf16) \
    ROW(byte_pool) ROW(indexed_pool) ROW(global_pool) \
    ROW(direct_conv_f32) ROW(direct_conv_f16) ROW(direct_conv_bf16) \
    ROW(unfold_f32) ROW(unfold_f16) ROW(unfold_bf16) \
    ROW(transposed_conv_f32) ROW(transposed_conv_f16) ROW(transposed_conv_bf16) \
    ROW(recurrent_start) ROW(recurrent_step_f32) ROW(recurrent_step_f16) \
    ROW(recurrent_step_bf16) ROW(regroup) \
    ROW(integer_product_32) ROW(integer_product_64) \
    ROW(integer_direct) ROW(factor_range) ROW(factor_codes) \
    ROW(low_bit_rows_f32) ROW(low_bit_rows_f16) ROW(low_bit_rows_bf16) \
    ROW(low_bit_decode_f32) ROW(low_bit_decode_f16) ROW(low_bit_decode_bf16) \
    ROW(fourier_pass) \
    ROW(grid_sample) ROW(roi_align) \
    ROW(score_rows) ROW(label_rows) ROW(scale_features) ROW(normalize_features) \
    ROW(qlinear_map) ROW(qlinear_average)
/* clang-format on */

#endif
