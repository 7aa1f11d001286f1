/* Quantized tensors: the standard's operators, and those that ONNX Runtime's quantizer writes. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(code_table) \
    ROW(conv_integer) \
    ROW(conv_integer_to_float) \
    ROW(dequantize_linear) \
    ROW(dequantize_packed) \
    ROW(dynamic_quantize_linear) \
    ROW(dynamic_quantize_matmul) \
    ROW(gather_block_quantized) \
    ROW(matmul_bnb4) \
    ROW(matmul_integer) \
    ROW(matmul_integer_to_float) \
    ROW(matmul_nbits) \
    ROW(microsoft_dequantize_linear) \
    ROW(microsoft_quantize_linear) \
    ROW(pack) \
    ROW(qgemm) \
    ROW(qlinear_add) \
    ROW(qlinear_average_pool) \
    ROW(qlinear_concat) \
    ROW(qlinear_conv) \
    ROW(qlinear_global_average_pool) \
    ROW(qlinear_leaky_relu) \
    ROW(qlinear_matmul) \
    ROW(qlinear_mul) \
    ROW(qlinear_sigmoid) \
    ROW(qlinear_softmax) \
    ROW(qlinear_where) \
    ROW(quantize_linear) \
    ROW(unpack)
/* clang-format on */

OP_FAMILY(quantize);
