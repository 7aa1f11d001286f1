/* Conversions between float32 and the half types, which are exact. */
#include "backend/cpu/movement/convert.h"
#include "checker.h"

CHECK(half_conversions)
{
    const struct convert_kernels *kernels = convert_kernels_of(&cpu->backend);
    const frl_dtype half = draw(0, 1) ? FRL_FLOAT16 : FRL_BFLOAT16;
    const int64_t count = typical ? 1024 : draw(1, 70);
    float *input = guarded(count), *back = guarded(count);
    uint16_t *narrow = guarded_bytes(count * 2);

    for (int64_t i = 0; i < count; i++)
        input[i] = draw(0, 30)  ? ldexpf(input[i], (int)draw(-26, 18))
                   : draw(0, 1) ? NAN
                                : -INFINITY;
    MEASURE((double)count, kernels->narrow(half, input, narrow, count));
    kernels->widen(half, narrow, back, count);
    for (int64_t i = 0; i < count; i++) {
        uint16_t rounded = 0;

        element_set(half, &rounded, 0, input[i]);
        expect(element_get(half, narrow, i), element_get(half, &rounded, 0), 0);
        expect(back[i], element_get(half, &rounded, 0), 0);
    }
}
