/* Every operator that a file can name, or a pass can make. Code knows an operator by the address of
 * its descriptor, as in node_is(node, &op_conv). */
#ifndef FRL_OPS_OPERATORS_H
#define FRL_OPS_OPERATORS_H

#include "ops/op.h"

/* ROW(name) stands for `const struct op op_name`. Where a later opset has changed an operator, the
 * newer descriptor comes first. */
/* clang-format off */
#define OPERATORS(ROW) \
    /* view/: operators that move no elements. */ \
    ROW(expand) ROW(flatten) ROW(identity) ROW(reshape) ROW(shape) ROW(size) ROW(slice) \
    ROW(split) ROW(squeeze) ROW(transpose) ROW(unsqueeze) \
    /* core/: products, convolution, pooling and control flow: the operators that back ends build on. */ \
    ROW(average_pool) ROW(conv) ROW(gemm) ROW(global_average_pool) ROW(global_max_pool) ROW(if) \
    ROW(layer_normalization) ROW(log_softmax) ROW(loop) ROW(matmul) ROW(max_pool) ROW(scan) \
    ROW(sequence_map) ROW(softmax) \
    /* math/: element-wise operators. */ \
    ROW(abs) ROW(acos) ROW(acosh) ROW(add) ROW(and) ROW(asin) ROW(asinh) ROW(atan) ROW(atanh) \
    ROW(bit_cast) ROW(bit_shift) ROW(bitwise_and) ROW(bitwise_not) ROW(bitwise_or) \
    ROW(bitwise_xor) ROW(cast) ROW(cast_like) ROW(ceil) ROW(celu) ROW(clip) ROW(clip_7) ROW(cos) \
    ROW(cosh) ROW(div) ROW(elu) ROW(equal) ROW(erf) ROW(exp) ROW(expm1) ROW(floor) ROW(geglu) \
    ROW(gelu) ROW(greater) ROW(greater_or_equal) ROW(hard_sigmoid) ROW(hard_swish) ROW(is_inf) \
    ROW(is_nan) ROW(leaky_relu) ROW(less) ROW(less_or_equal) ROW(log) ROW(log1p) ROW(max) \
    ROW(mean) ROW(min) ROW(mish) ROW(mod) ROW(mul) ROW(neg) ROW(not) ROW(or) ROW(pow) ROW(prelu) \
    ROW(reciprocal) ROW(relu) ROW(round) ROW(selu) ROW(shrink) ROW(sigmoid) ROW(sign) ROW(sin) \
    ROW(sinh) ROW(softplus) ROW(softsign) ROW(sqrt) ROW(sub) ROW(sum) ROW(swiglu) ROW(swish) \
    ROW(tan) ROW(tanh) ROW(thresholded_relu) ROW(where) ROW(xor) \
    /* reduce/: reductions, scans, sorting and linear algebra. */ \
    ROW(arg_max) ROW(arg_min) ROW(cum_prod) ROW(cum_sum) ROW(det) ROW(einsum) ROW(hardmax) \
    ROW(log_cum_sum_exp) ROW(reduce_l1) ROW(reduce_l2) ROW(reduce_log_sum) \
    ROW(reduce_log_sum_exp) ROW(reduce_max) ROW(reduce_mean) ROW(reduce_min) ROW(reduce_prod) \
    ROW(reduce_sum) ROW(reduce_sum_square) ROW(top_k) ROW(top_k_7) \
    /* index/: operators that gather, scatter, join, pad and generate elements. */ \
    ROW(bernoulli) ROW(center_crop_pad) ROW(compress) ROW(concat) ROW(constant_of_shape) \
    ROW(depth_to_space) ROW(eye_like) ROW(gather) ROW(gather_elements) ROW(gather_nd) \
    ROW(multinomial) ROW(nonzero) ROW(one_hot) ROW(pad) ROW(random_normal) \
    ROW(random_normal_like) ROW(random_uniform) ROW(random_uniform_like) ROW(range) \
    ROW(reverse_sequence) ROW(scatter) ROW(scatter_elements) ROW(scatter_nd) ROW(space_to_depth) \
    ROW(tensor_scatter) ROW(tile) ROW(trilu) ROW(unique) \
    /* sequence/: sequences and optional values. */ \
    ROW(concat_from_sequence) ROW(optional) ROW(optional_get_element) ROW(optional_has_element) \
    ROW(sequence_at) ROW(sequence_construct) ROW(sequence_empty) ROW(sequence_erase) \
    ROW(sequence_insert) ROW(sequence_length) ROW(split_to_sequence) \
    /* text/: operators on strings. */ \
    ROW(regex_full_match) ROW(string_concat) ROW(string_normalizer) ROW(string_split) \
    ROW(tfidf_vectorizer) ROW(tokenizer) \
    /* nn/: normalization, attention, losses and the rarer convolutions and pools. */ \
    ROW(attention) ROW(batch_normalization) ROW(col2im) ROW(conv_transpose) ROW(deform_conv) \
    ROW(flex_attention) ROW(global_lp_pool) ROW(group_normalization) ROW(grouped_matmul) \
    ROW(instance_normalization) ROW(lp_normalization) ROW(lp_pool) ROW(lrn) ROW(max_unpool) \
    ROW(mean_variance_normalization) ROW(negative_log_likelihood_loss) ROW(rms_normalization) \
    ROW(rotary_embedding) ROW(softmax_cross_entropy_loss) \
    /* image/: resampling, regions and boxes. */ \
    ROW(affine_grid) ROW(grid_sample) ROW(max_roi_pool) ROW(non_max_suppression) ROW(resize) \
    ROW(resize_10) ROW(roi_align) ROW(upsample) \
    /* quantize/: quantized tensors: the standard's operators, and those that ONNX Runtime's quantizer writes. */ \
    ROW(code_table) ROW(conv_integer) ROW(conv_integer_to_float) ROW(dequantize_linear) \
    ROW(dequantize_packed) ROW(dynamic_quantize_linear) ROW(dynamic_quantize_matmul) \
    ROW(gather_block_quantized) ROW(matmul_bnb4) ROW(matmul_integer) \
    ROW(matmul_integer_to_float) ROW(matmul_nbits) ROW(microsoft_dequantize_linear) \
    ROW(microsoft_quantize_linear) ROW(pack) ROW(qgemm) ROW(qlinear_add) \
    ROW(qlinear_average_pool) ROW(qlinear_concat) ROW(qlinear_conv) \
    ROW(qlinear_global_average_pool) ROW(qlinear_leaky_relu) ROW(qlinear_matmul) \
    ROW(qlinear_mul) ROW(qlinear_sigmoid) ROW(qlinear_softmax) ROW(qlinear_where) \
    ROW(quantize_linear) ROW(unpack) \
    /* recurrent/: operators that carry a state along a sequence. */ \
    ROW(causal_conv_with_state) ROW(dynamic_quantize_lstm) ROW(gru) ROW(linear_attention) \
    ROW(lstm) ROW(rnn) \
    /* signal/: Fourier transforms, their windows, and mel filters. */ \
    ROW(blackman_window) ROW(dft_20) ROW(dft) ROW(hamming_window_29) ROW(hamming_window) \
    ROW(hann_window) ROW(mel_weight_matrix) ROW(stft) \
    /* ml/: the ai.onnx.ml operators: trees, linear models, SVMs and the preparation of features. */ \
    ROW(array_feature_extractor) ROW(binarizer) ROW(cast_map) ROW(category_mapper) \
    ROW(dict_vectorizer) ROW(feature_vectorizer) ROW(imputer) ROW(label_encoder_2) \
    ROW(label_encoder) ROW(linear_classifier) ROW(linear_regressor) ROW(normalizer) \
    ROW(one_hot_encoder) ROW(scaler) ROW(svm_classifier) ROW(svm_regressor) ROW(tree_ensemble) \
    ROW(tree_ensemble_classifier) ROW(tree_ensemble_regressor) ROW(zip_map) \
    /* contrib/: the floating-point operators that ONNX Runtime's optimizers write. */ \
    ROW(contrib_attention) ROW(contrib_bias_gelu) ROW(contrib_embed_layer_normalization) \
    ROW(contrib_fast_gelu) ROW(contrib_fused_conv) ROW(contrib_fused_gemm) \
    ROW(contrib_fused_matmul) ROW(contrib_gelu) ROW(contrib_group_query_attention) \
    ROW(contrib_multi_head_attention) ROW(contrib_quantized_attention) \
    ROW(contrib_quantized_embed_layer_normalization) ROW(contrib_quick_gelu) \
    ROW(contrib_rotary_embedding) ROW(contrib_simplified_layer_normalization) \
    ROW(contrib_skip_layer_normalization) ROW(contrib_skip_simplified_layer_normalization) \
    /* fused/: the fusions that passes make. */ \
    ROW(fused_attention) ROW(fused_conv) ROW(fused_conv_transpose) ROW(fused_dense) \
    ROW(fused_group_norm) ROW(fused_integer) ROW(fused_layer_norm) ROW(fused_lookup) \
    ROW(fused_pointwise) ROW(gather_columns) ROW(scaled_sum) \
    /* training/: the operators of training. */ \
    ROW(adagrad) ROW(adam) ROW(dropout) ROW(momentum)
/* clang-format on */

#define OP_DECLARE(name) extern const struct op op_##name;
OPERATORS(OP_DECLARE)

#endif
