/* A decoder's new tokens on their way into its caches. */
#pragma once

#include "backend/cuda/kernels/transformer/heads.cuh"

__device__ inline int64_t load_position(frl_dtype dtype, const void *data, int64_t index)
{
    return dtype == FRL_INT64 ? ((const int64_t *)data)[index] : ((const int32_t *)data)[index];
}

/* A thread writes one element. */
KERNEL(rotate, rotate_arguments)
{
    int64_t image = thread_index();
    const int64_t feature = split_off(image, a.depth), head = split_off(image, a.heads),
                  token = split_off(image, a.tokens);

    if (image >= a.images)
        return;
    const auto input = [&](int64_t at) {
        return load_float(a.input.dtype, a.input.data,
                          heads_offset(a.input, image, head, token, at));
    };
    int64_t row = image * a.image_stride + token * a.token_stride;
    float value = input(feature);

    if (a.positions) {
        row = load_position(a.position_dtype, a.positions, row);
        if (row < 0 || row >= a.cache_rows) {
            if (feature == 0 && head == 0)
                raise_fault(a.report, row, a.cache_rows);
            row = 0;
        }
    }
    if (feature < 2 * a.pairs) {
        const bool is_second = a.interleaved ? feature % 2 : feature >= a.pairs;
        const int64_t distance = a.interleaved ? 1 : a.pairs;
        const int64_t pair = a.interleaved ? feature / 2 : feature - is_second * a.pairs;
        const float other = is_second ? input(feature - distance) : -input(feature + distance);

        value = value * load_float(a.cache_dtype, a.cosines, row * a.pairs + pair) +
                other * load_float(a.cache_dtype, a.sines, row * a.pairs + pair);
    }
    store_float(a.output.dtype, a.output.data, heads_offset(a.output, image, head, token, feature),
                value);
}

KERNEL(token_positions, token_positions_arguments)
{
    int64_t image = thread_index();
    const int64_t token = split_off(image, a.tokens);

    if (image >= a.images)
        return;
    const int64_t last = a.last[image];
    int64_t first = a.total == a.tokens ? 0 : last + 1 - a.tokens;

    if (first < 0 || last < 0 || last >= a.total) {
        if (token == 0)
            raise_fault(a.report, last, a.tokens, a.total);
        first = -a.tokens; /* so that no cache is written */
    }
    a.positions[thread_index()] = first + token;
    if (token == 0)
        a.counts[image] = first + a.tokens;
}

/* A thread writes one element: of the new tokens if it is in place, and else of the whole cache. */
KERNEL(write_cache, write_cache_arguments)
{
    int64_t image = thread_index();
    const int64_t feature = split_off(image, a.depth),
                  index = split_off(image, a.in_place ? a.tokens : a.capacity),
                  head = split_off(image, a.heads);

    if (image >= a.images)
        return;
    int64_t start = a.starts ? load_position(a.start_dtype, a.starts, image * a.start_stride) : 0;

    if (a.circular) {
        start = (start % a.capacity + a.capacity) % a.capacity;
    } else if (start < 0 || start > a.latest_start) {
        if (feature == 0 && index == 0 && head == 0)
            raise_fault(a.report, start, a.tokens, a.latest_start);
        return;
    }
    int64_t row = a.in_place ? start + index : index;

    row -= row >= a.capacity ? a.capacity : 0;
    const int64_t token = row - start + (a.circular && row < start ? a.capacity : 0);
    float value = 0;

    if (token >= 0 && token < a.tokens)
        value = load_float(a.added.dtype, a.added.data,
                           heads_offset(a.added, image, head, token, feature));
    else if (token < 0 || !a.clears_rest)
        value =
            load_float(a.past.dtype, a.past.data, heads_offset(a.past, image, head, row, feature));
    store_float(a.cache.dtype, a.cache.data, heads_offset(a.cache, image, head, row, feature),
                value);
}
