/* Operators that carry a state along a sequence. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(causal_conv_with_state) \
    ROW(dynamic_quantize_lstm) \
    ROW(gru) \
    ROW(linear_attention) \
    ROW(lstm) \
    ROW(rnn)
/* clang-format on */

OP_FAMILY(recurrent);
