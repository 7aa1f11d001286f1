/* The arguments of the kernels that read images between their pixels. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_SAMPLING_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_SAMPLING_H

#include "backend/cuda/kernels/layers/window.h"
#include "ops/image/grid_sample.h"
#include "ops/image/roi.h"

/* A thread makes GPU_PACK channels of one point. The output is channels-last if the images are, and
 * else row-major. */
struct sampling_arguments {
    const void *images, *places; /* the grid, or the regions */
    const void *indices;         /* of the regions' images */
    void *output;
    frl_dtype dtype, place_dtype, index_dtype;
    int64_t image_count, channels, image_stride, channel_stride;
    int rank;
    int64_t sizes[GPU_SPATIAL], strides[GPU_SPATIAL]; /* the first `rank` */
    int64_t items, points;                            /* of the output: [items, channels, points] */
    bool channels_last;
    struct grid_sample_params grid;
    struct roi_params roi;
    struct fault_report bad_image, bad_corners;
};

#endif
