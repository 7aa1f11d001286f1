/* The vector layer for any CPU, in the compiler's generic vectors. */
#define LANES 4
#define TILE_VECTORS 2
#define TILE_ROWS 6, 6

#include "backend/cpu/kernels/isa/vector.h"
#include "tensor/minifloat.h"

VECTOR_INLINE vec vec_load_first(const float *data, int count)
{
    vec result = {0};

    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        result[lane] = lane < count ? data[lane] : 0;
    return result;
}

VECTOR_INLINE void vec_store_first(float *data, int count, vec value)
{
    UNROLLED
    for (int lane = 0; lane < LANES; lane++) {
        if (lane < count)
            data[lane] = value[lane];
    }
}

VECTOR_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return a * b + c;
}

VECTOR_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise)
{
    ivec chosen = a < b;

    return (vec)((chosen & (ivec)then) | (~chosen & (ivec)otherwise));
}

VECTOR_INLINE vec vec_min(vec a, vec b)
{
    return vec_if_less(a, b, a, b);
}

VECTOR_INLINE vec vec_max(vec a, vec b)
{
    return vec_if_less(b, a, a, b);
}

VECTOR_INLINE vec vec_sqrt(vec value)
{
    for (int lane = 0; lane < LANES; lane++)
        value[lane] = __builtin_sqrtf(value[lane]);
    return value;
}

VECTOR_INLINE uvec vec_load_bytes(const uint8_t *data)
{
    return (uvec){data[0], data[1], data[2], data[3]};
}

VECTOR_INLINE void vec_store_bytes(uint8_t *data, uvec value)
{
    UNROLLED
    for (int lane = 0; lane < LANES; lane++)
        data[lane] = (uint8_t)value[lane];
}

VECTOR_INLINE vec vec_load_float16(const uint16_t *data)
{
    return (vec){float16_to_float(data[0]), float16_to_float(data[1]), float16_to_float(data[2]),
                 float16_to_float(data[3])};
}

VECTOR_INLINE void vec_store_float16(uint16_t *data, vec value)
{
    for (int lane = 0; lane < LANES; lane++)
        data[lane] = float16_from_float(value[lane]);
}
