/* Normalization, attention, losses and the rarer convolutions and pools. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(attention) \
    ROW(batch_normalization) \
    ROW(col2im) \
    ROW(conv_transpose) \
    ROW(deform_conv) \
    ROW(global_lp_pool) \
    ROW(flex_attention) \
    ROW(group_normalization) \
    ROW(grouped_matmul) \
    ROW(instance_normalization) \
    ROW(lp_normalization) \
    ROW(lp_pool) \
    ROW(lrn) \
    ROW(max_unpool) \
    ROW(mean_variance_normalization) \
    ROW(negative_log_likelihood_loss) \
    ROW(rms_normalization) \
    ROW(rotary_embedding) \
    ROW(softmax_cross_entropy_loss)
/* clang-format on */

OP_FAMILY(nn);
