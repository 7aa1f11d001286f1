/* Between floats and the bytes of quantized tensors. */
#ifndef FRL_BACKEND_CPU_KERNELS_CODES_H
#define FRL_BACKEND_CPU_KERNELS_CODES_H

#include "backend/cpu/kernels/isa/vector.h"
#include "backend/cpu/narrow_kernels.h"

VECTOR_INLINE uvec load_bytes_up_to(const uint8_t *data, int64_t available)
{
    if (__builtin_expect(available >= LANES, 1))
        return vec_load_bytes(data);
    uint8_t copy[LANES] = {0};

    memcpy(copy, data, (size_t)available);
    return vec_load_bytes(copy);
}

VECTOR_INLINE void store_bytes_up_to(uint8_t *data, int64_t available, uvec value)
{
    uint8_t copy[LANES];

    if (__builtin_expect(available >= LANES, 1)) {
        vec_store_bytes(data, value);
        return;
    }
    vec_store_bytes(copy, value);
    memcpy(data, copy, (size_t)available);
}

VECTOR_INLINE vec decode(struct byte_codes codes, uvec bytes)
{
    const uint32_t flip = codes.is_signed ? SIGN_BIT : 0;

    return __builtin_convertvector((ivec)((bytes ^ flip) - (flip + (uint32_t)codes.zero)), vec) *
           codes.scale;
}

/* The low bytes are the codes of `steps`, which must be in range. */
VECTOR_INLINE uvec encode(vec steps, int32_t zero)
{
    return (uvec)(steps + rounder) + (uint32_t)zero;
}

/* NaN gives `low`. */
VECTOR_INLINE vec saturate(vec value, float low, float high)
{
    return vec_min(vec_max(value, vec_set(low)), vec_set(high));
}

static void quantize(struct byte_codes codes, const float *input, uint8_t *output, int64_t count)
{
    const float low = (float)((codes.is_signed ? INT8_MIN : 0) - codes.zero);

    for (int64_t i = 0; i < count; i += LANES) {
        vec steps = vec_load_up_to(input + i, count - i) / codes.scale;

        store_bytes_up_to(output + i, count - i,
                          encode(saturate(steps, low, low + UINT8_MAX), codes.zero));
    }
}

static void dequantize(struct byte_codes codes, const uint8_t *input, float *output, int64_t count)
{
    for (int64_t i = 0; i < count; i += LANES)
        vec_store_up_to(output + i, count - i,
                        decode(codes, load_bytes_up_to(input + i, count - i)));
}

static struct float_range range(const float *input, int64_t count)
{
    enum {
        PARTS = 4 /* so that the comparisons overlap */
    };
    vec lows[PARTS] = {0}, highs[PARTS] = {0};

    for (int64_t first = 0; first < count; first += PARTS * LANES) {
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            int64_t i = first + part * LANES;
            vec x = i < count ? vec_load_up_to(input + i, count - i) : vec_set(0);

            lows[part] = vec_min(x, lows[part]);
            highs[part] = vec_max(x, highs[part]);
        }
    }
    return (struct float_range){
        -vec_reduce(-vec_min(vec_min(lows[0], lows[1]), vec_min(lows[2], lows[3])), true),
        vec_reduce(vec_max(vec_max(highs[0], highs[1]), vec_max(highs[2], highs[3])), true)};
}

#endif
