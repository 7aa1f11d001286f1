/* Moving and masking a vector's lanes, whatever their type. It follows kernels/isa/current.h. */
#ifndef FRL_BACKEND_CPU_REDUCE_LANES_H
#define FRL_BACKEND_CPU_REDUCE_LANES_H

#include "backend/cpu/kernels/isa/vector.h"

/* Exchanges each run of `words` 32-bit words, a power of two below LANES, with its neighbour. */
VECTOR_INLINE ivec swap_words(ivec x, int words)
{
    return words == 1   ? SWAPPED(x, 1)
           : words == 2 ? SWAPPED(x, 2)
           : words == 4 ? SWAPPED(x, 4 % LANES)
                        : SWAPPED(x, 8 % LANES);
}

VECTOR_INLINE bool any_word(ivec x)
{
    UNROLLED
    for (int words = LANES / 2; words > 0; words /= 2)
        x |= swap_words(x, words);
    return x[0] != 0;
}

/* A mask of a vector's last bytes, in whole words. */
VECTOR_INLINE ivec last_bytes(int64_t count)
{
    static const int32_t offsets[] = {0, 4, 8, 12, 16, 20, 24, 28, 32, 36, 40, 44, 48, 52, 56, 60};
    ivec offset;

    memcpy(&offset, offsets, sizeof offset);
    return offset >= (int32_t)((int64_t)sizeof offset - count);
}

#endif
