/* MatMul and Gemm. */
#ifndef FRL_OPS_CORE_MATMUL_H
#define FRL_OPS_CORE_MATMUL_H

#include "ops/op.h"

/* NumPy's matmul: [batch..., m, k] times [batch..., k, n], where batches broadcast and a vector
 * stands for a single row on the left, or a single column on the right. */
struct matmul_geometry {
    int64_t m, n, k;
    struct shape batch;
    struct shape output;
};

frl_status matmul_resolve(const struct shape *a, const struct shape *b,
                          struct matmul_geometry *out);

/* The simplified walk over the batch. Its operands are the row-major output, a and b, and each of
 * its rows is one product. NULL layouts are row-major. */
struct walk matmul_batches(const struct matmul_geometry *geometry, const struct shape *a,
                           const struct layout *a_layout, const struct shape *b,
                           const struct layout *b_layout);

frl_status matmul_shape(const struct op_call *call);
double matmul_flops(const struct op_call *call);

/* From this opset on, Gemm's A may have any rank, and transA swaps its last two axes. */
enum {
    GEMM_ANY_RANK_SINCE = 29
};

struct gemm_params {
    float alpha, beta;
    bool transpose_a, transpose_b;
};

frl_status gemm_parse(const struct node *node, struct region *region, void *params);

#endif
