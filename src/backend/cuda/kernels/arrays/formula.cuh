/* The element-wise kernels: a thread runs a few instructions on N elements of type T. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/functions.cuh"

template <typename T, int N> __device__ __forceinline__ void assign(T (&to)[N], const T (&from)[N])
{
#pragma unroll
    for (int i = 0; i < N; i++)
        to[i] = from[i];
}

/* Every index is a constant, or the values would go to local memory. */
template <typename T, int N, int COUNT> struct register_file {
    T values[COUNT][N];

    __device__ __forceinline__ void read(int source, double alpha, T (&out)[N]) const
    {
        if (source == FROM_ALPHA) {
#pragma unroll
            for (int i = 0; i < N; i++)
                out[i] = (T)alpha;
        }
#pragma unroll
        for (int r = 0; r < COUNT; r++) {
#pragma unroll
            for (int i = 0; i < N; i++)
                out[i] = source == r + 1 ? values[r][i] : out[i];
        }
    }

    __device__ __forceinline__ void write(int target, const T (&results)[N])
    {
#pragma unroll
        for (int r = 0; r < COUNT; r++) {
#pragma unroll
            for (int i = 0; i < N; i++)
                values[r][i] = target == r + 1 ? results[i] : values[r][i];
        }
    }
};

/* The common functions are inlined, so that a pack's elements overlap. */
template <int N>
__device__ __forceinline__ void compute(const element_instruction &instruction, float (&x)[N],
                                        const float (&y)[N], const fault_report &)
{
    const float alpha = (float)instruction.alpha, beta = instruction.beta;

#define EACH(function, code)                                                                      \
    _Pragma("unroll") for (int i = 0; i < N; i++) x[i] = function(code, alpha, beta, x[i], y[i]); \
    break
#define INLINED(code) \
    case code:        \
        EACH(real_result, code)
    /* clang-format off */
    switch (instruction.code) {
    INLINED(SCALAR_IDENTITY); INLINED(SCALAR_RELU); INLINED(SCALAR_CLIP); INLINED(SCALAR_LEAKY_RELU);
    INLINED(SCALAR_HARD_SIGMOID); INLINED(SCALAR_HARD_SWISH); INLINED(SCALAR_SIGMOID);
    INLINED(SCALAR_SWISH); INLINED(SCALAR_GELU); INLINED(SCALAR_GELU_TANH); INLINED(SCALAR_TANH);
    INLINED(SCALAR_ERF); INLINED(SCALAR_EXP); INLINED(SCALAR_ABS); INLINED(SCALAR_NEG);
    INLINED(SCALAR_SQUARE); INLINED(SCALAR_CUBE); INLINED(SCALAR_ADD); INLINED(SCALAR_SUB);
    INLINED(SCALAR_MUL); INLINED(SCALAR_DIV); INLINED(SCALAR_MIN); INLINED(SCALAR_MAX);
    INLINED(SCALAR_PRELU); INLINED(ELEMENT_ADD_ZERO_POINT);
    default: EACH(rare_result, instruction.code);
    }
    /* clang-format on */
#undef INLINED
#undef EACH
}

__device__ inline void compute(const element_instruction &instruction, double (&x)[1],
                               const double (&y)[1], const fault_report &)
{
    x[0] = rare_result(instruction.code, (float)instruction.alpha, instruction.beta, x[0], y[0]);
}

__device__ inline void compute(const element_instruction &instruction, int64_t (&x)[1],
                               const int64_t (&y)[1], const fault_report &report)
{
    x[0] = integer_result(instruction.code, x[0], y[0], report);
}

template <typename T, int N, int COUNT>
__device__ __forceinline__ void interpret(const formula_arguments &a,
                                          register_file<T, N, COUNT> &registers, T (&x)[N])
{
#pragma unroll 1
    for (int at = 0; at < a.count; at++) {
        const element_instruction &instruction = a.instructions[at];
        T y[N];

        assign(y, x);
        if (instruction.right != FROM_PREVIOUS)
            registers.read(instruction.right, instruction.alpha, y);
        if (instruction.left != FROM_PREVIOUS)
            registers.read(instruction.left, instruction.alpha, x);
        if (instruction.code == ELEMENT_WHERE) {
            T conditions[N] = {};

            registers.read(instruction.condition, 0, conditions);
#pragma unroll
            for (int i = 0; i < N; i++)
                x[i] = conditions[i] != 0 ? x[i] : y[i];
        } else {
            compute(instruction, x, y, a.operands.report);
        }
        if (instruction.kept_in)
            registers.write(instruction.kept_in, x);
    }
}

template <typename T, int N, int COUNT, int OPERANDS>
__device__ __forceinline__ void load_inputs(const formula_arguments &a,
                                            const int64_t (&offsets)[OPERANDS], int width,
                                            register_file<T, N, COUNT> &registers)
{
    const unsigned whole = N > 1 && width == N ? a.packing.whole : 0;
    raw_pack<N> packs[OPERANDS] = {};

    if constexpr (N > 1) {
#pragma unroll
        for (int i = 1; i < OPERANDS; i++) {
            if (whole >> i & 1)
                packs[i].load(a.operands.dtypes[i], a.operands.data[i], offsets[i]);
        }
    }
#pragma unroll
    for (int i = 1; i < OPERANDS; i++) {
        if (whole >> i & 1) {
            if constexpr (N > 1)
                packs[i].unpack(a.operands.dtypes[i], registers.values[i - 1]);
        } else if (i <= a.input_count) {
            load_apart(a.operands, i, offsets[i], a.packing.steps[i], width,
                       registers.values[i - 1]);
        }
    }
}

template <typename T, int N, int COUNT>
__device__ __forceinline__ void run_formula(const formula_arguments &a)
{
    const int width = thread_index() == a.nest.count - 1 ? a.last_width : N;
    int64_t offsets[COUNT < GPU_OPERANDS ? COUNT + 1 : GPU_OPERANDS];
    register_file<T, N, COUNT> registers = {};
    T results[N] = {};

    if (thread_index() >= a.nest.count)
        return;
    locate(a.nest, thread_index(), offsets);
    load_inputs(a, offsets, width, registers);
    interpret(a, registers, results);
    if constexpr (N > 1) {
        if (width == N)
            return store_whole(a.operands.dtypes[0], a.operands.data[0], offsets[0], results);
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
        if (i < width)
            store_as(a.operands, 0, offsets[0] + i, results[i]);
    }
}

/* Named by the type, the elements of a pack, and the registers. */
#define FORMULA_KERNEL(name, T, N, COUNT)                     \
    KERNEL(formula_##name##x##N##_##COUNT, formula_arguments) \
    {                                                         \
        run_formula<T, N, COUNT>(a);                          \
    }

FORMULA_KERNEL(f32, float, 8, 2)
FORMULA_KERNEL(f32, float, 8, 4)
FORMULA_KERNEL(f32, float, 4, 2)
FORMULA_KERNEL(f32, float, 4, 4)
FORMULA_KERNEL(f32, float, 4, 8)
FORMULA_KERNEL(f32, float, 1, 2)
FORMULA_KERNEL(f32, float, 1, 8)
FORMULA_KERNEL(f64, double, 1, 8)
FORMULA_KERNEL(i64, int64_t, 1, 4)
FORMULA_KERNEL(i64, int64_t, 1, 8)
