/* Products in bfloat16. Weights are rounded when they are packed, and a layer's input before its
 * product. Sums, and all that lies between the layers, stay float32. */
#ifndef FRL_BACKEND_CPU_PRODUCT_NARROWING_H
#define FRL_BACKEND_CPU_PRODUCT_NARROWING_H

#include "backend/cpu/product/gemm.h"

/* Whether a layer with this many inputs to each tap goes in bfloat16. A word holds two; and with
 * few, as an image has, there is little time to gain and much precision to lose. */
static inline bool lowering_narrows(const struct lowering *lowering, int64_t depth)
{
    const int64_t fewest = 16;

    return lowering->precision == FRL_PRECISION_BF16 && cpu_of(lowering->backend)->bfloat16 &&
           depth % 2 == 0 && depth >= fewest;
}

/* Replaces a block of an even `count` of floats with one of half as many words. */
frl_status narrow_weights(const struct backend *backend, float **block, int64_t count);

/* All zeros leaves the input as it is. */
struct narrowing {
    const struct bfloat16_kernels *kernels;
    int64_t count, tasks;
};

/* For a plan, before it is scheduled. */
static inline tile_kernel narrowing_tile(const struct step_request *request, bool narrows)
{
    return narrows ? cpu_of(request->backend)->bfloat16->gemm_tile : NULL;
}

/* For a dense input of `count` elements. It adds to the scratch memory. */
struct narrowing narrowing_plan(struct step_request *request, int64_t count);

/* Returns the words that the product is to read. */
const float *narrowing_run(const struct narrowing *narrowing, const float *input, void *scratch,
                           struct pool *pool);

#endif
