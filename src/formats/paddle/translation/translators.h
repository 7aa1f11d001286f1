/* The functions that the rows of table.c name. */
#ifndef FRL_FORMATS_PADDLE_TRANSLATION_TRANSLATORS_H
#define FRL_FORMATS_PADDLE_TRANSLATION_TRANSLATORS_H

#include "formats/paddle/translation/translation.h"

/* windows.c */
translate translate_conv, translate_conv_transpose, translate_pool, translate_interpolation,
    translate_pad, translate_pixel_shuffle;

/* layers.c */
translate translate_batch_norm, translate_group_norm, translate_layer_norm, translate_matmul,
    translate_mul, translate_linear, translate_embedding, translate_dropout, translate_softmax,
    translate_prelu;

/* arithmetic.c */
translate translate_plain, translate_with_alpha, translate_binary, translate_not_equal,
    translate_floor_divide, translate_remainder, translate_add_all, translate_scale, translate_clip,
    translate_power, translate_hard_sigmoid, translate_hard_swish, translate_swish, translate_gelu,
    translate_softplus, translate_cast, translate_reduce, translate_arg, translate_norm,
    translate_cumsum, translate_increment, translate_cosine, translate_bitwise;

/* movement.c */
translate translate_shape, translate_reshape, translate_flatten, translate_transpose,
    translate_squeeze, translate_unsqueeze, translate_slice, translate_concat, translate_stack,
    translate_split, translate_expand, translate_tile, translate_gather, translate_fill,
    translate_fill_batch, translate_range;

/* sequences.c */
translate translate_sequence_pool, translate_sequence_softmax, translate_sequence_reverse,
    translate_sequence_conv, translate_sequence_expand, translate_sequence_concat,
    translate_sequence_pad, translate_sequence_unpad, translate_sequence_mask, translate_lod_reset,
    translate_image_to_sequence, translate_ctc_align, translate_crf, translate_viterbi;

/* recurrent.c */
translate translate_gru, translate_lstm, translate_rnn;

/* detection.c */
translate translate_prior_box, translate_box_coder, translate_yolo_box, translate_multiclass_nms,
    translate_roi_align, translate_grid_sample;

/* indexing.c */
translate translate_top_k, translate_argsort, translate_one_hot, translate_meshgrid,
    translate_along_axis, translate_size, translate_nonzero, translate_masked_select,
    translate_scatter, translate_index_put, translate_set_value, translate_einsum, translate_roll,
    translate_flip, translate_triangle, translate_unstack, translate_array_write,
    translate_array_length, translate_array_join;

/* quantized.c */
translate translate_quantize, translate_dequantize, translate_dequantize_channels;

#endif
