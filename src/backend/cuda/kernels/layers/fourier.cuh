/* The discrete Fourier transform, a thread for each element of each pass. It computes in double, as
 * the CPU does: models take the logarithm and the phase of bins that are nearly empty. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/fourier.h"

/* Conjugated for an inverse transform, which the forward one then serves. `first` is where the line
 * starts in the input. */
__device__ inline gpu_phasor signal_sample(const fourier_arguments &a, int64_t first, int64_t index)
{
    const bool reflected = a.mirrored && 2 * index > a.length;

    index = reflected ? a.length - index : index;
    if (index >= a.samples)
        return {0, 0};
    const int64_t at = (first + index * a.inner) * a.input_parts;
    const double weight = a.window ? load_float(a.window_dtype, a.window, index) : 1;
    const double imaginary =
        a.input_parts == 2 ? weight * load_float(a.input_dtype, a.input, at + 1) : 0;

    return {weight * load_float(a.input_dtype, a.input, at),
            a.inverse != reflected ? -imaginary : imaginary};
}

KERNEL(fourier_pass, fourier_arguments)
{
    int64_t line = thread_index();
    const int64_t position = split_off(line, a.target ? a.length : a.bins);

    if (line >= a.lines)
        return;
    int64_t frame = line, block = position;
    const int64_t within = split_off(frame, a.inner);
    const int64_t spacing = a.length / a.radix, phase = split_off(block, a.done * a.radix);
    const int64_t turn = phase * (spacing / a.done);
    int64_t signal = frame, index = block * a.done + phase % a.done;
    const int64_t start = split_off(signal, a.frames) * a.frame_step;
    const int64_t first = (signal * a.samples + start) * a.inner + within;
    gpu_phasor sum = {0, 0};

    for (int64_t angle = 0; index < a.length; index += spacing) {
        const gpu_phasor root = a.roots[angle];
        const gpu_phasor value =
            a.source ? a.source[line * a.length + index] : signal_sample(a, first, index);

        sum.real += value.real * root.real - value.imaginary * root.imaginary;
        sum.imaginary += value.real * root.imaginary + value.imaginary * root.real;
        angle += angle + turn < a.length ? turn : turn - a.length;
    }
    if (a.target) {
        a.target[thread_index()] = sum;
        return;
    }
    const int64_t at = ((frame * a.bins + position) * a.inner + within) * a.output_parts;
    const double scale = a.inverse ? 1 / (double)a.length : 1;

    store_float(a.output_dtype, a.output, at, (float)(scale * sum.real));
    /* Adding zero clears the sign of a zero, on which the phase of a real bin depends. */
    if (a.output_parts == 2)
        store_float(a.output_dtype, a.output, at + 1,
                    (float)((a.inverse ? -scale : scale) * sum.imaginary + 0.0));
}
