/* The arithmetic that the stand-in libraries share. */
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "stand_in.h"

float stand_in::read(number type, const void *data, int64_t index)
{
    if (type == number::float32)
        return static_cast<const float *>(data)[index];
    return type == number::float16 ? float(static_cast<const __half *>(data)[index])
                                   : float(static_cast<const __nv_bfloat16 *>(data)[index]);
}

void stand_in::write(number type, void *data, int64_t index, float value)
{
    if (type == number::float32)
        static_cast<float *>(data)[index] = value;
    else if (type == number::float16)
        static_cast<__half *>(data)[index] = value;
    else
        static_cast<__nv_bfloat16 *>(data)[index] = value;
}

/* In several sums, which the compiler makes one vector. */
float stand_in::dot(const float *left, const float *right, int64_t count)
{
    constexpr int parts = 16;
    float sums[parts] = {};
    float sum = 0;
    int64_t i = 0;

    for (; i + parts <= count; i += parts) {
        for (int part = 0; part < parts; part++)
            sums[part] += left[i + part] * right[i + part];
    }
    for (; i < count; i++)
        sum += left[i] * right[i];
    for (const float part : sums)
        sum += part;
    return sum;
}
