/* All that the kernels need of the GPU beyond plain CUDA C++. The tests have a header of this name
 * for the CPU, so no other may hold assembly. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#include <type_traits>

#define KERNEL(name, type) \
    extern "C" __global__ void __launch_bounds__(GPU_BLOCK) name(const __grid_constant__ type a)

template <typename T>
__device__ inline void multiply_add(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                                    uint32_t right_high)
{
#define MMA(type)                                                                          \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                    \
                 ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"              \
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])              \
                 : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), \
                   "r"(right_high))
    if constexpr (std::is_same_v<T, __half>)
        MMA("f16");
    else
        MMA("bf16");
#undef MMA
}

/* Four 8 by 8 matrices; each lane names one of their rows. */
template <bool TRANSPOSED> __device__ inline void load_matrices(const void *row, uint32_t (&out)[4])
{
#define LDMATRIX(modifier)                                                                   \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier ".shared.b16 {%0,%1,%2,%3}, [%4];" \
                 : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])                    \
                 : "r"((uint32_t)__cvta_generic_to_shared(row))                              \
                 : "memory")
    if constexpr (TRANSPOSED)
        LDMATRIX(".trans");
    else
        LDMATRIX("");
#undef LDMATRIX
}
