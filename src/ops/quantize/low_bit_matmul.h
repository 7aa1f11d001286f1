/* MatMulNBits and MatMulBnb4: float activations [..., k] times weights of a few bits, which are
 * stored as n lines of k, in blocks that each have a scale. */
#ifndef FRL_OPS_QUANTIZE_LOW_BIT_MATMUL_H
#define FRL_OPS_QUANTIZE_LOW_BIT_MATMUL_H

#include "ops/quantize/codes.h"

enum nbits_input {
    NBITS_A,
    NBITS_CODES,  /* [n, blocks, block_size * bits / 8], low bits first */
    NBITS_SCALES, /* [n, blocks] */
    NBITS_ZEROS,  /* floats [n, blocks], or codes with each line padded to whole bytes */
    NBITS_GROUPS, /* [k]: the block whose scale each weight takes, in place of its own */
    NBITS_BIAS,
};

struct low_bit_params {
    int64_t n, k, block_size;
    int bits;
    /* Only MatMulBnb4 has these. Its blocks run on from line to line, and a byte's high half comes
     * first. With `transposed` the weights are stored as k lines of n. */
    const float *levels; /* what each of the 16 codes stands for */
    bool transposed;
    bool quantizes_inputs; /* its accuracy_level allows 8 bits */
};

/* The weights of a MatMulNBits that is valid, as a [k, n] matrix. It has that node's parameters,
 * and its inputs but for A. */
extern const struct op op_low_bit_weights;

#endif
