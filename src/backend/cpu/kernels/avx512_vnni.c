/* The integer kernels for AVX-512 with VNNI. */
#define KERNEL_TABLE integer_kernels_avx512_vnni
#define INPUT_SHIFT 0
#define STACKED_DEPTHWISE stacked_depthwise_avx512

#include "backend/cpu/kernels/isa/avx512.h"

#include "backend/cpu/integer/depthwise/stacked.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    vec result = *sum;

    __asm__("vpdpbusd %2, %1, %0" : "+v"(result) : "v"(inputs), "v"(weights));
    *sum = result;
}

#include "backend/cpu/kernels/integer_table.h"
