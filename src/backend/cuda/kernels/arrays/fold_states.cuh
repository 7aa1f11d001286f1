/* The states of folds: how they start, merge and end. */
#pragma once

#include "backend/cuda/kernels/arrays/elements.cuh"
#include "backend/cuda/kernels/arrays/fold.h"

template <typename T> struct alignas(2 * sizeof(T)) fold_state {
    T first, second;
};

template <typename T> __device__ inline T lowest_of()
{
    if constexpr (std::is_integral_v<T>)
        return INT64_MIN;
    else
        return -INFINITY;
}

/* Reverses the order, so that the smallest wins as the largest. */
template <typename T> __device__ inline T flipped(const fold_rule &rule, T x)
{
    if constexpr (std::is_integral_v<T>)
        return rule.smallest ? ~x : x;
    else
        return rule.smallest ? -x : x;
}

template <fold_code CODE, typename T> __device__ inline fold_state<T> empty_state()
{
    if (CODE == FOLD_EXTREME)
        return {lowest_of<T>(), lowest_of<T>()};
    if (CODE == FOLD_EXPONENTIALS)
        return {lowest_of<T>(), -1};
    return {T(CODE == FOLD_PRODUCT), 0};
}

/* Integers wrap around. */
template <typename T> using wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <fold_code CODE, typename T>
__device__ inline fold_state<T> state_of(const fold_rule &rule, T x, int64_t position, T origin)
{
    const wrapping<T> term = x;

    if (CODE == FOLD_MAGNITUDES)
        return {T(x < 0 ? 0 - term : term), 0};
    if (CODE == FOLD_SQUARES)
        return {T(term * term), 0};
    if (CODE == FOLD_MOMENTS)
        return {x - origin, (x - origin) * (x - origin)};
    if (CODE == FOLD_EXTREME)
        return {flipped(rule, x), T(rule.last_of_equals ? position : -position)};
    return {x, CODE == FOLD_RANGE ? x : 0};
}

template <fold_code CODE, typename T>
__device__ inline fold_state<T> merged(fold_state<T> a, fold_state<T> b)
{
    if constexpr (CODE == FOLD_EXTREME) {
        const bool a_is_nan = a.first != a.first, b_is_nan = b.first != b.first;
        const bool tie = a.first == b.first || (a_is_nan && b_is_nan);

        return (tie ? b.second > a.second : b.first > a.first || b_is_nan) ? b : a;
    } else if constexpr (CODE == FOLD_EXPONENTIALS) {
        const fold_state<T> high = b.first > a.first ? b : a, low = b.first > a.first ? a : b;
        /* Equal infinities have no difference. */
        const T ratio = exp(low.first == high.first ? T(0) : low.first - high.first);

        return {high.first, high.second + (1 + low.second) * ratio};
    } else if constexpr (CODE == FOLD_RANGE) {
        return {b.first < a.first ? b.first : a.first, b.second > a.second ? b.second : a.second};
    } else if constexpr (CODE == FOLD_PRODUCT) {
        return {T((wrapping<T>)a.first * (wrapping<T>)b.first), 0};
    } else {
        return {T((wrapping<T>)a.first + (wrapping<T>)b.first),
                CODE == FOLD_MOMENTS ? a.second + b.second : 0};
    }
}

template <typename T> __device__ inline T real_total(const fold_arguments &a, fold_state<T> state)
{
    if constexpr (!std::is_integral_v<T>) {
        if (a.rule.ending == END_ROOT)
            return sqrt(state.first);
        if (a.rule.ending == END_LOG)
            return log(state.first);
        if (a.rule.ending == END_LOG_SUM_EXP)
            return state.first + log1p(state.second);
    }
    return a.rule.ending == END_MEAN ? state.first / (T)a.length : flipped(a.rule, state.first);
}

template <typename T>
__device__ __noinline__ void store_result(const fold_arguments &a, fold_state<T> state,
                                          int64_t offset)
{
    if (a.rule.ending == END_POSITION) {
        store_as(a.operands, FOLD_OUTPUT, offset,
                 (int64_t)(a.rule.last_of_equals ? state.second : -state.second));
    } else if (a.rule.ending == END_AFFINE) {
        const float low = (float)state.first, high = (float)state.second;
        const float scale = high == low ? 1 : (high - low) / UINT8_MAX;

        store_as(a.operands, FOLD_OUTPUT, 0, scale);
        store_as(a.operands, FOLD_STATISTIC, 0, rintf(fminf(fmaxf(-low / scale, 0), UINT8_MAX)));
    } else {
        store_as(a.operands, FOLD_OUTPUT, offset, real_total(a, state));
    }
}

/* What a sweep needs of its line: most take away the first number, and multiply by the second. */
template <fold_code CODE, typename T>
__device__ inline fold_state<T> sweep_terms(const fold_arguments &a, fold_state<T> state, T origin)
{
    if constexpr (CODE == FOLD_EXPONENTIALS) {
        const T rest = isinf(state.first) ? NAN : state.second;

        return {state.first, a.rule.ending == END_SOFTMAX ? 1 / (1 + rest) : log1p(rest)};
    } else if constexpr (CODE == FOLD_MOMENTS) {
        const T distance = state.first / (T)a.length;
        const T rough = state.second / (T)a.length - distance * distance;
        const T variance = rough < 0 ? 0 : rough;

        return {origin + distance, a.rule.ending == END_STANDARD
                                       ? 1 / sqrt(variance + a.rule.epsilon)
                                       : 1 / (sqrt(variance) + a.rule.epsilon)};
    } else if constexpr (CODE == FOLD_EXTREME) {
        return state;
    } else {
        return {0, state.first == 0 ? 0
                                    : 1 / (CODE == FOLD_SQUARES ? sqrt(state.first) : state.first)};
    }
}

template <fold_code CODE, typename T>
__device__ inline T swept(const fold_rule &rule, fold_state<T> terms, T x, int64_t position)
{
    if constexpr (CODE == FOLD_EXTREME)
        return terms.second == (T)-position;
    else if constexpr (CODE == FOLD_EXPONENTIALS)
        return rule.ending == END_SOFTMAX ? exp(x - terms.first) * terms.second
                                          : x - terms.first - terms.second;
    else
        return (x - terms.first) * terms.second;
}
