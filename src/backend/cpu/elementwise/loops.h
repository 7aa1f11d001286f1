/* The vector loops of element-wise programs, beside the scalar functions of struct cpu_kernels.
 * They keep the contract of the portable loops. Where a table has none, one of those serves. */
#ifndef FRL_BACKEND_CPU_ELEMENTWISE_LOOPS_H
#define FRL_BACKEND_CPU_ELEMENTWISE_LOOPS_H

#include "backend/cpu/lowerings.h"
#include "ops/fused/pointwise.h"

enum {
    LOOP_DTYPES = FRL_BFLOAT16 + 1, /* the types that have loops of their own are below this */
    LARGEST_FRACTIONAL_EXPONENT = 3 /* in size; the error grows with it */
};

/* Of float32. A product is rounded before it is added, so that joining two operators changes no
 * bit. */
struct function_loops {
    block_loop by_code[POINTWISE_CODE_COUNT];
    block_loop affine;           /* x * alpha + beta */
    block_loop multiply_add;     /* x * y + z, clamped to alpha .. beta */
    block_loop fractional_power; /* pow(x, alpha), up to LARGEST_FRACTIONAL_EXPONENT */
    block_loop half_power;       /* pow(x, 0.5), which is not the root of -0 and -infinity */
};

/* Turns the first `pairs` pairs of `count` heads by the same angles. */
struct rotation {
    const float *input, *cosines, *sines;
    float *output;
    int64_t count, pairs;
    int64_t input_stride, output_stride;
    bool interleaved; /* else a pair's elements are `pairs` apart */
};

/* x > y is asked as y < x. */
struct typed_loops {
    block_loop by_type[LOOP_DTYPES][POINTWISE_BITWISE_NOT + 1];
    block_loop where[sizeof(int64_t) + 1]; /* by the size of an element */
    void (*rotate)(const struct rotation *rotation);
};

/* Rows of elements of 1, 2, 4 or 8 bytes. The distances are in bytes, and may be 0 or negative. */
struct patch {
    const char *source;
    int64_t rows, length;
    int64_t stride, step, size;
};

struct transfer_loops {
    block_loop casts[LOOP_DTYPES][LOOP_DTYPES]; /* from, to; as dtype_convert */
    /* Lays a patch out densely. It may write up to MEMORY_ALIGNMENT bytes too many. */
    void (*lay_out)(const struct patch *patch, char *destination);
};

ISA_TABLES(function_loops)
ISA_TABLES(typed_loops)
ISA_TABLES(transfer_loops)

#endif
