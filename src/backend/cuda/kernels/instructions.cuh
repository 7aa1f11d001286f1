/* All that the kernels need of the GPU beyond plain CUDA C++. The tests have a header of this name
 * for the CPU, so no other may hold assembly. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>

#include <type_traits>

/* From compute capability 9.0 on, a kernel starts while the one before it still runs, and waits
 * here for that to end. This hides the time that a launch takes. */
__device__ inline void follow_previous_kernel()
{
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/* Defines a kernel, whose body calls its arguments `a`. A third argument is how many of its blocks
 * must fit a multiprocessor's registers. */
#define KERNEL(name, type, ...)                                            \
    __device__ __forceinline__ void name##_body(const type &a);            \
    extern "C" __global__ void __launch_bounds__(GPU_BLOCK, ##__VA_ARGS__) \
        name(const __grid_constant__ type a)                               \
    {                                                                      \
        follow_previous_kernel();                                          \
        name##_body(a);                                                    \
    }                                                                      \
    __device__ __forceinline__ void name##_body(const type &a)

/* As many bytes as the launch asked for. */
__device__ inline void *shared_memory()
{
    extern __shared__ uint4 dynamic_words[];

    return dynamic_words;
}

__device__ inline float fast_exp2(float x)
{
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

/* Starts to copy 16 bytes, or to write zeros if they are not `present`. */
__device__ inline void copy_ahead(void *shared, const void *global, bool present)
{
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                     (uint32_t)__cvta_generic_to_shared(shared)),
                 "l"(global), "r"(present ? 16 : 0)
                 : "memory");
}

/* Closes a batch of this thread's copies. */
__device__ inline void commit_copies()
{
    asm volatile("cp.async.commit_group;" ::: "memory");
}

/* Waits for all but the newest PENDING batches. */
template <int PENDING> __device__ inline void await_copies()
{
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

/* A warp adds a 16 by 8 product, whose depth is eight words, on the tensor cores. Of the sums a
 * lane holds the columns 2 * (lane % 4) and the next, in the rows lane / 4 and 8 further down. Of
 * the depth it holds the words lane % 4 and 4 further on: `left` for those two rows, the first word
 * of each and then the second; and `right` for the column lane / 4. A float counts as TF32. */
template <typename T>
__device__ inline void multiply_add(float (&sums)[4], const uint32_t (&left)[4], uint32_t right_low,
                                    uint32_t right_high)
{
#define MMA(depth, type)                                              \
    asm("mma.sync.aligned.m16n8k" depth ".row.col.f32." type "." type \
        ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"  \
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])  \
        : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "r"(right_low), "r"(right_high))
    if constexpr (std::is_same_v<T, float>)
        MMA("8", "tf32");
    else if constexpr (std::is_same_v<T, __half>)
        MMA("16", "f16");
    else
        MMA("16", "bf16");
#undef MMA
}

/* Four matrices of eight rows of four words, from shared memory; each lane names one of the rows.
 */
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
