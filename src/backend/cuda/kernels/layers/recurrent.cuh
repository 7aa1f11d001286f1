/* RNN, GRU and LSTM, one launch for each step. A warp sums the gates of one hidden unit for a few
 * sequences, and then a lane for each of those updates its cell. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/recurrent.h"

constexpr int MOST_GATES = 4;

struct cell_place {
    int64_t item, unit;
    int direction;
};

__device__ inline float entry_or_zero(const recurrent_array &array, int64_t index)
{
    return array.data ? load_float(array.dtype, array.data, index) : 0;
}

__device__ inline void set_entry(const recurrent_array &array, int64_t index, float value)
{
    if (array.data)
        store_float(array.dtype, array.data, index, value);
}

/* The row that holds an item's entry `index` of `count`, in a tensor of either layout. */
__device__ inline int64_t sequence_row(const recurrent_arguments &a, int64_t item, int64_t index,
                                       int64_t count)
{
    return a.batch_first ? item * count + index : index * a.batch + item;
}

__device__ inline int64_t sequence_length(const recurrent_arguments &a, int64_t item)
{
    if (!a.lengths.data)
        return a.steps;
    return a.lengths.dtype == FRL_INT64 ? ((const int64_t *)a.lengths.data)[item]
                                        : ((const int32_t *)a.lengths.data)[item];
}

/* Zeros are the final state of an empty sequence. */
KERNEL(recurrent_start, recurrent_arguments)
{
    int64_t direction = thread_index();
    const int64_t unit = split_off(direction, a.hidden), item = split_off(direction, a.batch);

    if (direction >= a.directions)
        return;
    const int64_t at = sequence_row(a, item, direction, a.directions) * a.hidden + unit;
    const int64_t length = sequence_length(a, item);

    if (unit == 0 && direction == 0 && (length < 0 || length > a.steps))
        raise_fault(a.report, length, a.steps);
    a.h[thread_index()] = entry_or_zero(a.initial_h, at);
    a.c[thread_index()] = entry_or_zero(a.initial_c, at);
    set_entry(a.final_h, at, 0);
    set_entry(a.final_c, at, 0);
}

__device__ __noinline__ float open_rare_gate(gate_activation activation, float x)
{
    return (float)gate_value(activation, x);
}

__device__ inline float open_gate(gate_activation activation, float clip, float x)
{
    x = x > clip ? clip : x < -clip ? -clip : x;
    if (activation.function == GATE_SIGMOID)
        return 1 / (1 + expf(-x));
    return activation.function == GATE_TANH ? tanhf(x) : open_rare_gate(activation, x);
}

/* `sums` are the gates in the standard's order: input, output, forget, candidate. */
__device__ inline float update_lstm(const recurrent_arguments &a, const cell_place &place,
                                    const float (&sums)[MOST_GATES], float &c)
{
    const gate_activation *functions = a.activations[place.direction];
    const int64_t peephole = 3 * place.direction * a.hidden + place.unit;
    const auto gate = [&](int index, float sum) {
        if (a.peepholes.data)
            sum += c * entry_or_zero(a.peepholes, peephole + index * a.hidden);
        return open_gate(functions[0], a.clip, sum);
    };
    const float input = gate(0, sums[0]);
    const float kept = a.input_forget ? 1 - input : gate(2, sums[2]);

    c = kept * c + input * open_gate(functions[1], a.clip, sums[3]);
    return gate(1, sums[1]) * open_gate(functions[2], INFINITY, c);
}

/* `recurred` are the state's shares of the gates. A length that is out of range counts as 0. */
__device__ inline void update_cell(const recurrent_arguments &a, const cell_place &place,
                                   float (&recurred)[MOST_GATES])
{
    const gate_activation *functions = a.activations[place.direction];
    const int64_t width = a.gate_count * a.hidden, length = sequence_length(a, place.item);
    const int64_t own = (place.direction * a.batch + place.item) * a.hidden + place.unit;
    const bool running = a.step < length && length <= a.steps;
    const bool reversed = a.ends_reversed && place.direction == a.directions - 1;
    const int64_t time = running && reversed ? length - 1 - a.step : a.step;
    const int64_t row = sequence_row(a, place.item, time, a.steps) * a.directions + place.direction;
    float given[MOST_GATES] = {}, sums[MOST_GATES] = {};
    float h = a.h[own], c = a.c[own];

#pragma unroll
    for (int gate = 0; gate < MOST_GATES; gate++) {
        const int64_t column = gate * a.hidden + place.unit;

        if (gate >= a.gate_count)
            continue;
        given[gate] = entry_or_zero(a.projected, row * width + column) +
                      entry_or_zero(a.bias, 2 * place.direction * width + column);
        recurred[gate] += entry_or_zero(a.bias, (2 * place.direction + 1) * width + column);
        sums[gate] = given[gate] + recurred[gate];
    }
    if (a.cell == CELL_GRU) {
        const float update = open_gate(functions[0], a.clip, sums[0]);
        const float reset = open_gate(functions[0], a.clip, sums[1]);

        if (a.resets_only) {
            a.reset_h[own] = reset * h;
            return;
        }
        const float candidate = a.reset_h ? sums[2] : given[2] + reset * recurred[2];
        h = (1 - update) * open_gate(functions[1], a.clip, candidate) + update * h;
    } else {
        h = a.cell == CELL_LSTM ? update_lstm(a, place, sums, c)
                                : open_gate(functions[0], a.clip, sums[0]);
    }
    a.next_h[own] = h;
    a.c[own] = c;
    set_entry(a.y, row * a.hidden + place.unit, running ? h : 0);
    if (running && a.step == length - 1) {
        const int64_t at = sequence_row(a, place.item, place.direction, a.directions) * a.hidden;

        set_entry(a.final_h, at + place.unit, h);
        set_entry(a.final_c, at + place.unit, c);
    }
}

/* This lane's part of the sums for the items from `place` on. Past the batch, the last repeats. */
template <typename T, int TILE>
__device__ inline void recur_part(const recurrent_arguments &a, const cell_place &place,
                                  float (&sums)[TILE][MOST_GATES])
{
    const T *weights = (const T *)a.recurrence.data +
                       (place.direction * a.gate_count * a.hidden + place.unit) * a.hidden;
    const bool reads_reset = a.reset_h && !a.resets_only;
    int64_t states[TILE];

#pragma unroll
    for (int i = 0; i < TILE; i++)
        states[i] = (place.direction * a.batch +
                     (place.item + i < a.batch ? place.item + i : a.batch - 1)) *
                    a.hidden;
#pragma unroll 4
    for (int64_t k = threadIdx.x % GPU_WARP; k < a.hidden; k += GPU_WARP) {
        float own[MOST_GATES];

#pragma unroll
        for (int gate = 0; gate < MOST_GATES; gate++)
            own[gate] = gate < a.gate_count ? (float)weights[gate * a.hidden * a.hidden + k] : 0;
#pragma unroll
        for (int i = 0; i < TILE; i++) {
            const float h = a.h[states[i] + k];
            const float for_candidate = reads_reset ? a.reset_h[states[i] + k] : h;

#pragma unroll
            for (int gate = 0; gate < MOST_GATES; gate++)
                sums[i][gate] += own[gate] * (gate == 2 ? for_candidate : h);
        }
    }
}

template <typename T, int TILE> __device__ inline void step_tile(const recurrent_arguments &a)
{
    const int lane = threadIdx.x % GPU_WARP;
    int64_t direction = thread_index() / GPU_WARP;
    const int64_t unit = split_off(direction, a.hidden);
    const int64_t first = split_off(direction, (a.batch + TILE - 1) / TILE) * TILE;
    float sums[TILE][MOST_GATES] = {}, own[MOST_GATES] = {};

    /* Whole warps leave here. */
    if (direction >= a.directions)
        return;
    recur_part<T>(a, {first, unit, (int)direction}, sums);
#pragma unroll
    for (int i = 0; i < TILE; i++) {
#pragma unroll
        for (int gate = 0; gate < MOST_GATES; gate++) {
            const float sum = lanes_sum(sums[i][gate]);

            own[gate] = lane == i ? sum : own[gate];
        }
    }
    if (lane < TILE && first + lane < a.batch)
        update_cell(a, {first + lane, unit, (int)direction}, own);
}

template <typename T> __device__ inline void recurrent_step(const recurrent_arguments &a)
{
    a.tile == 1 ? step_tile<T, 1>(a) : step_tile<T, RECURRENT_TILE>(a);
}

FLOAT_KERNELS(recurrent_step, recurrent_arguments)
