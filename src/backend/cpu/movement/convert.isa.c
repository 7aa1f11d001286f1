/* Converting arrays between float32 and the half types. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/movement/convert.h"

VECTOR_INLINE vec load_half(frl_dtype half, const uint16_t *data)
{
    return half == FRL_FLOAT16 ? vec_load_float16(data) : vec_load_bfloat16(data);
}

VECTOR_INLINE void store_half(frl_dtype half, uint16_t *data, vec value)
{
    if (half == FRL_FLOAT16)
        vec_store_float16(data, value);
    else
        vec_store_bfloat16(data, value);
}

static void widen(frl_dtype half, const uint16_t *input, float *output, int64_t count)
{
    uint16_t last[LANES] = {0};

    for (; count >= LANES; count -= LANES, input += LANES, output += LANES)
        vec_store(output, load_half(half, input));
    if (count == 0)
        return;
    memcpy(last, input, (size_t)count * sizeof *input);
    vec_store_up_to(output, count, load_half(half, last));
}

static void narrow(frl_dtype half, const float *input, uint16_t *output, int64_t count)
{
    uint16_t last[LANES];

    for (; count >= LANES; count -= LANES, input += LANES, output += LANES)
        store_half(half, output, vec_load(input));
    if (count == 0)
        return;
    store_half(half, last, vec_load_up_to(input, count));
    memcpy(output, last, (size_t)count * sizeof *output);
}

const struct convert_kernels ISA_NAME(convert_kernels) = {widen, narrow};
