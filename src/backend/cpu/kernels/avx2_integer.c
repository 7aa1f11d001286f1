/* The integer kernels for AVX2. */
#define KERNEL_TABLE integer_kernels_avx2
#define NEEDS_SPILLS true
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/avx2.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    /* In memory: the tile leaves no register for it. */
    static const uvec ones = {0x10001, 0x10001, 0x10001, 0x10001,
                              0x10001, 0x10001, 0x10001, 0x10001};
    vec result = *sum, pairs;

    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+x"(result), "=&x"(pairs)
            : "x"(inputs), "x"(weights), "m"(ones));
    *sum = result;
}

#include "backend/cpu/kernels/integer_table.h"
