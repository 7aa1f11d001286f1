/* The integer kernels for AVX-512 that sum four products in 16 bits: five operations for six. */
#define KERNEL_TABLE integer_kernels_avx512_paired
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

VECTOR_INLINE void accumulate_two(vec *sum, const vec *inputs, const vec *weights)
{
    static const uvec ones = {0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                              0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
                              0x10001, 0x10001, 0x10001, 0x10001};
    vec result = *sum, first, second;

    __asm__("vpmaddubsw %5, %3, %1\n\tvpmaddubsw %6, %4, %2\n\tvpaddw %2, %1, %1\n\t"
            "vpmaddwd %7, %1, %1\n\tvpaddd %1, %0, %0"
            : "+v"(result), "=&v"(first), "=&v"(second)
            : "v"(inputs[0]), "v"(inputs[1]), "v"(weights[0]), "v"(weights[1]), "m"(ones));
    *sum = result;
}

#define tile_accumulate_two accumulate_two
#include "backend/cpu/kernels/integer_table.h"
