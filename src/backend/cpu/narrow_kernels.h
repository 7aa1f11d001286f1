/* The CPU's micro-kernels for 8-bit integers and for bfloat16. Their tiles have the sizes of the
 * float32 ones. The integer kernels give the same bits on every instruction set. */
#ifndef FRL_BACKEND_CPU_NARROW_KERNELS_H
#define FRL_BACKEND_CPU_NARROW_KERNELS_H

#include "backend/cpu/kernels.h"

enum {
    WORD_BYTES = 4,
    SIGN_BIT = 0x80
};

/* Bytes that stand for (code - zero) * scale. */
struct byte_codes {
    float scale;
    int32_t zero;
    bool is_signed;
};

/* Without a dot-product instruction, x86 sums two products in 16 bits, and saturates. So a vector
 * of weights with which that could happen is halved, and its other half is multiplied apart. */
struct spills {
    const int32_t *starts; /* by group and vector of columns, and one more: ranges of the below */
    const struct spill_place {
        int32_t tap, word;
    } * places;
    const float *weights; /* a vector of words each */
};

enum element_kind {
    ELEMENTS_NONE,
    ELEMENTS_INT32,
    ELEMENTS_FLOAT,
    ELEMENTS_BYTES
};

/* What becomes of a sum of unsigned inputs times signed weights, whose int32 arithmetic wraps:
 *     s = sum + offset - weight_zero * (the sum of the inputs)          an int32 output is this
 *     v = clamp(s * scale + bias), rounded if `rounds`
 *     v = clamp(v * own_factor + (residual - its zero) * its scale)     if there is a residual
 * A float32 output is v; a byte is v rounded, plus the output's zero. */
struct integer_epilogue {
    /* By column, through all groups. */
    const uint32_t *offsets;
    const uint32_t *weight_zeros; /* or NULL */
    const float *scales, *biases;
    int64_t group_columns;
    struct spills spills; /* optional */
    float low, high;
    bool rounds;

    enum element_kind residual_kind; /* not int32 */
    const void *residual;            /* laid out like the output */
    struct byte_codes residual_codes;
    float own_factor, sum_low, sum_high;

    enum element_kind output_kind;
    void *output;
    int32_t output_zero;
};

struct float_range {
    float low, high;
};

struct integer_kernels {
    bool needs_spills;
    /* Optional: faster kernels that add words 2i and 2i + 1 of a tap in 16 bits, and so spill more.
     */
    const struct integer_kernels *paired;
    /* The tiles take this off each input byte before they multiply. */
    uint32_t input_shift;
    tile_kernel gemm_tile;
    /* Only the epilogue, without weight zeros or spills. The sums are whole numbers in float32, at
     * `panel`, and lie like the output. Any tile may have MAX_TILE_ROWS rows. */
    tile_kernel finish_tile;
    /* As QuantizeLinear and DequantizeLinear. */
    void (*quantize)(struct byte_codes codes, const float *input, uint8_t *output, int64_t count);
    void (*dequantize)(struct byte_codes codes, const uint8_t *input, float *output, int64_t count);
    /* It holds 0, and passes over NaN. */
    struct float_range (*range)(const float *input, int64_t count);
};

struct bfloat16_kernels {
    tile_kernel gemm_tile;
    /* Rounds to nearest even; a denormal becomes 0. */
    void (*narrow)(const float *input, uint16_t *output, int64_t count);
};

/* Each exists only in a build for its architecture. */
extern const struct integer_kernels integer_kernels_portable, integer_kernels_avx2,
    integer_kernels_avx2_vnni, integer_kernels_avx512, integer_kernels_avx512_paired,
    integer_kernels_avx512_vnni, integer_kernels_neon, integer_kernels_neon_dotprod;
extern const struct bfloat16_kernels bfloat16_kernels_portable, bfloat16_kernels_avx512;

#endif
