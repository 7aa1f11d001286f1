/* The integer kernels for any CPU. */
#define KERNEL_TABLE integer_kernels_portable
#define INPUT_SHIFT 0

#include "backend/cpu/kernels/isa/portable.h"

VECTOR_INLINE void tile_accumulate(vec *sum, vec inputs, vec weights)
{
    typedef int16_t halves __attribute__((vector_size(sizeof(vec))));
    typedef uint16_t unsigned_halves __attribute__((vector_size(sizeof(vec))));
    /* One product fits 16 bits. */
    ivec even =
        (ivec)(((halves)inputs & UINT8_MAX) * ((halves)((unsigned_halves)weights << 8) >> 8));
    ivec odd = (ivec)((halves)((unsigned_halves)inputs >> 8) * ((halves)weights >> 8));

    *sum = (vec)((uvec)*sum + (uvec)(((ivec)((uvec)even << 16) >> 16) + (even >> 16) +
                                     ((ivec)((uvec)odd << 16) >> 16) + (odd >> 16)));
}

#include "backend/cpu/kernels/integer_table.h"
