/* Takes the place of the plug-in's header of this name. */
#pragma once

#include <cstdint>

inline uint32_t add_byte_products(uint32_t left, uint32_t right, uint32_t sum)
{
    for (int shift = 0; shift < 32; shift += 8)
        sum += static_cast<int8_t>(left >> shift) * static_cast<int8_t>(right >> shift);
    return sum;
}
