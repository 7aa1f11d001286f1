/* The CPU's micro-kernels for 8-bit integers and for bfloat16. Their tiles have the sizes of the
 * float32 ones. The integer kernels give the same bits on every instruction set. */
#ifndef FRL_BACKEND_CPU_NARROW_KERNELS_H
#define FRL_BACKEND_CPU_NARROW_KERNELS_H

#include "backend/cpu/kernels.h"

enum {
    WORD_BYTES = 4,
    SIGN_BIT = 0x80
};

/* Without a dot-product instruction, x86 sums products in 16 bits: two at least, and at best those
 * of a whole run of words. A vector of weights with which such a sum could overflow is moved out of
 * its panel, in part or wholly, and multiplied apart. */
struct spills {
    const int32_t *starts; /* by vector of columns, and one more: ranges of the below */
    const struct spill_place {
        int32_t tap, word;
    } * places;
    const float *weights; /* a vector of words each */
};

/* A tile multiplies unsigned inputs by signed weights. Its `output` is the int32 sums, which wrap,
 * in whole vectors. It has no epilogue and no offset. */
struct integer_kernels {
    /* The tiles take this off each input byte before they multiply. */
    uint32_t input_shift;
    tile_kernel gemm_tile;
    uint32_t (*sum_inputs)(const struct gemm_tile *tile, int row);
    /* Only where sums are of 16 bits. A `run` is an even number of words; each tap starts one, and
     * its odd word is alone. The spills' `starts` are from the tile's first vector on. */
    void (*run_tile)(const struct gemm_tile *tile, int64_t run);
    void (*add_spills)(const struct gemm_tile *tile, const struct spills *spills);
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
