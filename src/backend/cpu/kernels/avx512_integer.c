/* The integer kernels for AVX-512. */
#define KERNEL_TABLE integer_kernels_avx512
#define PAIRED_TABLE integer_kernels_avx512_paired
#define NEEDS_SPILLS true
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/avx512.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    vec result = *sum, pairs;

    __asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(result), "=&v"(pairs)
            : "v"(inputs), "v"(weights), "v"(_mm512_set1_epi16(1)));
    *sum = result;
}

#include "backend/cpu/kernels/integer_table.h"
