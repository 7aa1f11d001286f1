/* What these kernels need of the GPU beyond instructions.cuh. The tests have a header of this name
 * for the CPU. */
#pragma once

#include <stdint.h>

/* Adds the products of four pairs of signed bytes. The sum wraps. */
__device__ inline uint32_t add_byte_products(uint32_t left, uint32_t right, uint32_t sum)
{
    return (uint32_t)__dp4a((int)left, (int)right, (int)sum);
}
