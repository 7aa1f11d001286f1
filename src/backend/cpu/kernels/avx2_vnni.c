/* The integer kernels for AVX2 with VNNI. */
#define KERNEL_TABLE integer_kernels_avx2_vnni
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/avx2.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    vec result = *sum;

    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(result) : "x"(inputs), "x"(weights));
    *sum = result;
}

#include "backend/cpu/kernels/integer_table.h"
