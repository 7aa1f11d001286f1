/* The CPU's micro-kernels for 8-bit integers and for bfloat16. Their tiles have the sizes of the
 * float32 ones. The integer kernels give the same bits on every instruction set. */
#ifndef FRL_BACKEND_CPU_NARROW_KERNELS_H
#define FRL_BACKEND_CPU_NARROW_KERNELS_H

#include "backend/cpu/kernels.h"

enum {
    WORD_BYTES = 4,
    SIGN_BIT = 0x80,
    MOST_TAP_WORDS = UINT16_MAX /* of an integer tile */
};

/* Without a dot-product instruction, x86 sums products in 16 bits: those of a run of words, for
 * which the weights are so ordered that no sum can overflow. A tap has long runs, then pairs, and
 * then single words. Of a word that could overflow by itself, half is spilled: moved out of its
 * panel, and multiplied apart. */
struct panel_runs {
    int64_t length; /* of the long ones */
    const struct tap_runs {
        uint16_t long_runs, pairs;
    } * counts;
    const uint16_t *order; /* [tap][i]: the word of the inputs that the panel's word i is for */
    int64_t spill_count;
    const struct spill_place {
        int32_t tap;
        uint16_t word;
    } * places;
    const float *spills; /* each is as wide as a whole panel */
    int64_t spill_stride;
};

struct stacked_run;
struct dot_product;

/* A tile multiplies unsigned inputs by signed weights. Its `output` is the int32 sums, which wrap,
 * in whole vectors. It has no epilogue and no offset; with one tap, it may have any number of rows.
 */
struct integer_kernels {
    /* The tiles take this off each input byte before they multiply. */
    uint32_t input_shift;
    bool needs_runs;
    void (*multiply)(const struct gemm_tile *tile, const struct panel_runs *runs);
    uint32_t (*sum_inputs)(const struct gemm_tile *tile, int row);
    void (*multiply_codes)(const struct dot_product *product);
    void (*stacked_depthwise)(const struct stacked_run *run); /* optional */
};

struct bfloat16_kernels {
    tile_kernel gemm_tile;
    /* Rounds to nearest even; a denormal becomes 0. */
    void (*narrow)(const float *input, uint16_t *output, int64_t count);
};

/* Each exists only in a build for its architecture. */
extern const struct integer_kernels integer_kernels_portable, integer_kernels_avx2,
    integer_kernels_avx2_vnni, integer_kernels_avx512, integer_kernels_avx512_vnni,
    integer_kernels_neon, integer_kernels_neon_dotprod;
extern const struct bfloat16_kernels bfloat16_kernels_portable, bfloat16_kernels_avx512;

#endif
