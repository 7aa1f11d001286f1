/* The vector layer for AArch64. An 8 by 12 tile fills 24 of the 32 registers. */
#define LANES 4
#define TILE_VECTORS 3
#define TILE_ROWS 8, 8, 8

#include <arm_neon.h>

#include "backend/cpu/kernels/isa/vector.h"

VECTOR_INLINE vec vec_load_first(const float *data, int count)
{
    return (vec){data[0], count > 1 ? data[1] : 0, count > 2 ? data[2] : 0, 0};
}

VECTOR_INLINE void vec_store_first(float *data, int count, vec value)
{
    data[0] = value[0];
    if (count > 1)
        data[1] = value[1];
    if (count > 2)
        data[2] = value[2];
}

VECTOR_INLINE vec vec_fma(vec a, vec b, vec c)
{
    return vfmaq_f32(c, a, b);
}

VECTOR_INLINE vec vec_if_less(vec a, vec b, vec then, vec otherwise)
{
    return vbslq_f32(vcltq_f32(a, b), then, otherwise);
}

/* Not fmin and fmax, which treat NaN otherwise. */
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
    return vsqrtq_f32(value);
}

VECTOR_INLINE uvec vec_load_bytes(const uint8_t *data)
{
    uint32_t word;

    memcpy(&word, data, sizeof word);
    return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(word))));
}

VECTOR_INLINE void vec_store_bytes(uint8_t *data, uvec value)
{
    uint16x4_t halves = vmovn_u32(value);
    uint8x8_t bytes = vmovn_u16(vcombine_u16(halves, halves));

    memcpy(data, &bytes, LANES);
}

VECTOR_INLINE vec vec_load_float16(const uint16_t *data)
{
    return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(data)));
}

VECTOR_INLINE void vec_store_float16(uint16_t *data, vec value)
{
    vst1_u16(data, vreinterpret_u16_f16(vcvt_f16_f32(value)));
}
