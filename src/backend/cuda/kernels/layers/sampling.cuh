/* GridSample and RoiAlign. Where a point lies is worked out by the CPU's own functions. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/sampling.h"

struct sampled_pack {
    int64_t item, point, channel;
};

/* Neighbouring threads write neighbouring memory. Spare ones get an item past the last. */
__device__ inline sampled_pack locate_sampled_pack(const sampling_arguments &a)
{
    const int64_t packs = (a.channels + GPU_PACK - 1) / GPU_PACK;
    int64_t item = thread_index();
    const int64_t inner = split_off(item, a.channels_last ? packs : a.points);
    const int64_t outer = split_off(item, a.channels_last ? a.points : packs);

    return {item, a.channels_last ? outer : inner, (a.channels_last ? inner : outer) * GPU_PACK};
}

/* Adds each channel of a pixel, weighted; or takes the maximum with it. */
__device__ inline void take_pixel(const sampling_arguments &a, int64_t offset, int64_t channel,
                                  float weight, bool takes_maximum, float (&values)[GPU_PACK])
{
#pragma unroll
    for (int i = 0; i < GPU_PACK; i++) {
        if (channel + i >= a.channels)
            continue;
        const float term =
            weight * load_float(a.dtype, a.images, offset + (channel + i) * a.channel_stride);

        values[i] = takes_maximum ? fmaxf(values[i], term) : values[i] + term;
    }
}

__device__ inline void store_sampled_pack(const sampling_arguments &a, const sampled_pack &own,
                                          const float (&values)[GPU_PACK])
{
#pragma unroll
    for (int i = 0; i < GPU_PACK; i++) {
        const int64_t channel = own.channel + i;

        if (channel < a.channels)
            store_float(a.dtype, a.output,
                        a.channels_last ? (own.item * a.points + own.point) * a.channels + channel
                                        : (own.item * a.channels + channel) * a.points + own.point,
                        values[i]);
    }
}

KERNEL(grid_sample, sampling_arguments)
{
    const sampled_pack own = locate_sampled_pack(a);
    const int64_t last = (own.item * a.points + own.point + 1) * a.rank - 1;
    sample_axis axes[GPU_SPATIAL];
    float values[GPU_PACK] = {};

    if (own.item >= a.items)
        return;
    for (int i = 0; i < GPU_SPATIAL; i++)
        axes[i] = i < a.rank ? grid_place_axis(&a.grid, a.sizes[i],
                                               load_float(a.place_dtype, a.places, last - i))
                             : sample_axis{1, 1, {0}, {1}};
    for (int i = 0; i < axes[0].count; i++) {
        for (int j = 0; j < axes[1].count; j++) {
            const int64_t line = own.item * a.image_stride + axes[0].indices[i] * a.strides[0] +
                                 axes[1].indices[j] * a.strides[1];

            for (int k = 0; k < axes[2].count; k++)
                take_pixel(a, line + axes[2].indices[k] * a.strides[2], own.channel,
                           (float)(axes[0].weights[i] * axes[1].weights[j] * axes[2].weights[k]),
                           false, values);
        }
    }
    store_sampled_pack(a, own, values);
}

__device__ inline roi read_region(const sampling_arguments &a, int64_t index)
{
    roi region;

    region.image = a.index_dtype == FRL_INT64 ? ((const int64_t *)a.indices)[index]
                                              : ((const int32_t *)a.indices)[index];
    for (int axis = 0; axis < 2; axis++) {
        region.start[axis] =
            (double)load_float(a.place_dtype, a.places, 4 * index + 1 - axis) * a.roi.scale;
        region.end[axis] =
            (double)load_float(a.place_dtype, a.places, 4 * index + 3 - axis) * a.roi.scale;
    }
    return region;
}

/* The standard's maximum is over a sample's four weighted pixels, not over their sum. One that is
 * off the image counts as zero. */
__device__ inline void pool_bin(const sampling_arguments &a, const sampled_pack &own,
                                const roi &region, float (&values)[GPU_PACK])
{
    int64_t row = own.point;
    const int64_t column = split_off(row, a.roi.bins[1]);
    const bin_side down = roi_place_side(&a.roi, &region, 0, a.sizes[0], row);
    const bin_side across = roi_place_side(&a.roi, &region, 1, a.sizes[1], column);
    const bool takes_maximum = a.roi.takes_maximum;
    const double share = takes_maximum ? 1 : 1 / fmax((double)down.count * across.count, 1.0);

    for (int i = 0; i < GPU_PACK; i++)
        values[i] =
            takes_maximum && down.first < down.end && across.first < across.end ? -INFINITY : 0;
    for (int64_t y = down.first; y < down.end; y++) {
        const sample_axis rows = roi_place_sample(&down, y, a.sizes[0]);

        for (int64_t x = across.first; x < across.end; x++) {
            const sample_axis columns = roi_place_sample(&across, x, a.sizes[1]);

            for (int i = 0; i < GPU_PACK; i++)
                values[i] = takes_maximum && rows.count * columns.count < 4 ? fmaxf(values[i], 0)
                                                                            : values[i];
            for (int i = 0; i < rows.count; i++) {
                for (int j = 0; j < columns.count; j++)
                    take_pixel(a,
                               region.image * a.image_stride + rows.indices[i] * a.strides[0] +
                                   columns.indices[j] * a.strides[1],
                               own.channel, (float)(share * rows.weights[i] * columns.weights[j]),
                               takes_maximum, values);
            }
        }
    }
}

KERNEL(roi_align, sampling_arguments)
{
    const sampled_pack own = locate_sampled_pack(a);
    float values[GPU_PACK] = {};

    if (own.item >= a.items)
        return;
    const roi region = read_region(a, own.item);
    const bool has_image = region.image >= 0 && region.image < a.image_count;

    if (has_image && roi_is_near(&region))
        pool_bin(a, own, region, values);
    else if (own.point == 0 && own.channel == 0 && has_image)
        raise_fault(a.bad_corners, own.item);
    else if (own.point == 0 && own.channel == 0)
        raise_fault(a.bad_image, region.image, a.image_count);
    store_sampled_pack(a, own, values);
}
