/* Element-wise kernels. */
#pragma once

#include "backend/cuda/kernels/scalar_function.cuh"

template <int OPERANDS> __device__ inline void run_program(const pointwise_arguments &a)
{
    float registers[GPU_OPERANDS - 1 + GPU_INSTRUCTIONS];
    int64_t offsets[OPERANDS];
    float result = 0;

    locate(a.walk, thread_index(), offsets);
#pragma unroll
    for (int operand = 1; operand < OPERANDS; operand++) {
        if (operand < a.walk.operand_count)
            registers[operand - 1] =
                load_float(a.walk.dtypes[operand], a.walk.data[operand], offsets[operand]);
    }
    for (int i = 0; i < a.count; i++) {
        const gpu_instruction &instruction = a.instructions[i];

        result =
            apply(instruction.function, registers[instruction.left], registers[instruction.right]);
        registers[GPU_OPERANDS - 1 + i] = result;
    }
    store_float(a.walk.dtypes[0], a.walk.data[0], offsets[0], result);
}

KERNEL(pointwise, pointwise_arguments)
{
    if (thread_index() >= a.walk.count)
        return;
    if (a.walk.operand_count <= 3)
        run_program<3>(a);
    else
        run_program<GPU_OPERANDS>(a);
}

template <typename T, int N> __device__ inline void finish_pack(const epilogue_arguments &a)
{
    int64_t index = thread_index() * N;
    int64_t row = index;
    float values[N];

    if (index >= a.count)
        return;
    load_pack<T>(a.data, index, values);
    add_pack<T>(a.bias, split_off(row, a.columns), values);
    add_pack<T>(a.residual, index, values);
#pragma unroll
    for (int i = 0; i < N; i++)
        values[i] = apply(a.activation, values[i]);
    store_pack<T>(a.data, index, values);
}

template <typename T> __device__ inline void epilogue(const epilogue_arguments &a)
{
    a.packed ? finish_pack<T, GPU_PACK>(a) : finish_pack<T, 1>(a);
}

FLOAT_KERNELS(epilogue, epilogue_arguments)

template <typename Wide>
__device__ inline Wide load_wide(frl_dtype dtype, const void *data, int64_t index)
{
    /* clang-format off */
    switch (dtype) {
    case FRL_BOOL:  return ((const uint8_t *)data)[index] != 0;
    case FRL_UINT8: return ((const uint8_t *)data)[index];
    case FRL_INT8:  return ((const int8_t *)data)[index];
    case FRL_INT32: return ((const int32_t *)data)[index];
    case FRL_INT64: return (Wide)((const int64_t *)data)[index];
    default:        return (Wide)load_float(dtype, data, index);
    }
    /* clang-format on */
}

/* As on the CPU: a real number saturates, with NaN as 0, and an integer wraps. */
__device__ inline int64_t narrowed(double value, double low, double high)
{
    return isnan(value) ? 0 : (int64_t)fmin(fmax(value, low), high);
}

__device__ inline int64_t narrowed(int64_t value, double low, double high)
{
    return value;
}

template <typename Wide>
__device__ inline void store_wide(frl_dtype dtype, void *data, int64_t index, Wide value)
{
    if (dtype == FRL_BOOL)
        ((uint8_t *)data)[index] = value != 0;
    else if (dtype == FRL_UINT8)
        ((uint8_t *)data)[index] = (uint8_t)narrowed(value, 0, UINT8_MAX);
    else if (dtype == FRL_INT8)
        ((int8_t *)data)[index] = (int8_t)narrowed(value, INT8_MIN, INT8_MAX);
    else if (dtype == FRL_INT32)
        ((int32_t *)data)[index] = (int32_t)narrowed(value, INT32_MIN, INT32_MAX);
    else if (dtype == FRL_INT64)
        ((int64_t *)data)[index] = narrowed(value, -0x1p63, 0x1p63);
    else
        store_float(dtype, data, index, (float)value);
}

template <typename Wide>
__device__ inline Wide exact_result(exact_code code, Wide x, Wide y, Wide z)
{
    /* clang-format off */
    switch (code) {
    case EXACT_WHERE:            return x != 0 ? y : z;
    case EXACT_NOT:              return x == 0;
    case EXACT_IS_NAN:           return x != x;
    case EXACT_EQUAL:            return x == y;
    case EXACT_LESS:             return x < y;
    case EXACT_LESS_OR_EQUAL:    return x <= y;
    case EXACT_GREATER:          return x > y;
    case EXACT_GREATER_OR_EQUAL: return x >= y;
    case EXACT_AND:              return x != 0 && y != 0;
    case EXACT_OR:               return x != 0 || y != 0;
    case EXACT_XOR:              return (x != 0) != (y != 0);
    case EXACT_ADD:              return x + y;
    case EXACT_SUB:              return x - y;
    case EXACT_MUL:              return x * y;
    case EXACT_POW:              return (Wide)powf((float)x, (float)y);
    default:                     return x;
    }
    /* clang-format on */
}

template <typename Wide> __device__ inline void run_exact(const exact_arguments &a)
{
    int64_t offsets[4];
    Wide operands[4] = {};

    locate(a.walk, thread_index(), offsets);
#pragma unroll
    for (int i = 1; i < 4; i++) {
        if (i < a.walk.operand_count)
            operands[i] = load_wide<Wide>(a.walk.dtypes[i], a.walk.data[i], offsets[i]);
    }
    store_wide(a.walk.dtypes[0], a.walk.data[0], offsets[0],
               exact_result(a.code, operands[1], operands[2], operands[3]));
}

KERNEL(exact, exact_arguments)
{
    if (thread_index() < a.walk.count)
        a.real ? run_exact<double>(a) : run_exact<int64_t>(a);
}
