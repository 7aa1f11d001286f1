/* Forests, linear models and the scaling of their features. They compute in double, as the CPU
 * does, since a tree can tell the last bit. */
#pragma once

#include "backend/cuda/kernels/access.cuh"
#include "backend/cuda/kernels/layers/scoring.h"

__device__ inline double feature_of(const feature_rows &rows, int64_t row, int64_t feature)
{
    const int64_t index = row * rows.features + feature;

    if (rows.dtype == FRL_FLOAT64)
        return ((const double *)rows.data)[index];
    if (rows.dtype == FRL_INT64)
        return (double)((const int64_t *)rows.data)[index];
    if (rows.dtype == FRL_INT32)
        return ((const int32_t *)rows.data)[index];
    return load_float(rows.dtype, rows.data, index);
}

/* Adds one term to the scores of the targets from `first` on. */
__device__ inline void add_score_term(const scoring_arguments &a, int64_t row, int64_t term,
                                      int64_t first, double (&scores)[SCORED_AT_ONCE])
{
    if (!a.roots) {
        const double value = feature_of(a.rows, row, term);

#pragma unroll
        for (int i = 0; i < SCORED_AT_ONCE; i++)
            scores[i] +=
                first + i < a.width ? value * a.coefficients[(first + i) * a.terms + term] : 0;
        return;
    }
    int32_t link = a.roots[term];

    while (link >= 0)
        link = branch_follow(&a.branches[link], feature_of(a.rows, row, a.branches[link].feature));
    const leaf reached = a.leaves[~link];

    for (int32_t j = 0; j < reached.vote_count; j++) {
        const vote cast = a.votes[reached.first_vote + j];

#pragma unroll
        for (int i = 0; i < SCORED_AT_ONCE; i++) {
            if (cast.target == first + i)
                scores[i] = aggregate_add(a.aggregate, scores[i], cast.weight);
        }
    }
}

KERNEL(score_rows, scoring_arguments)
{
    __shared__ double parts[SCORED_AT_ONCE][GPU_BLOCK];
    int64_t row = thread_index();
    const int lane = (int)split_off(row, a.lanes);
    const int64_t first =
        split_off(row, (a.width + SCORED_AT_ONCE - 1) / SCORED_AT_ONCE) * SCORED_AT_ONCE;
    double scores[SCORED_AT_ONCE];

#pragma unroll
    for (int i = 0; i < SCORED_AT_ONCE; i++)
        scores[i] = aggregate_start(a.aggregate);
    for (int64_t term = lane; row < a.rows.count && term < a.terms; term += a.lanes)
        add_score_term(a, row, term, first, scores);
#pragma unroll
    for (int i = 0; i < SCORED_AT_ONCE; i++)
        parts[i][threadIdx.x] = scores[i];
    __syncthreads();
    for (int i = lane; row < a.rows.count && i < SCORED_AT_ONCE && first + i < a.width;
         i += a.lanes) {
        double score = aggregate_start(a.aggregate);

        for (int other = 0; other < a.lanes; other++)
            score = aggregate_add(a.aggregate, score, parts[i][threadIdx.x - lane + other]);
        a.scores[(row + 1) * a.output_width - a.width + first + i] =
            aggregate_finish(a.aggregate, score, a.terms) + (a.base ? a.base[first + i] : 0);
    }
}

/* A thread takes a row from its scores to its outputs. */
KERNEL(label_rows, scoring_arguments)
{
    const int64_t row = thread_index();

    if (row >= a.rows.count)
        return;
    double *scores = a.scores + row * a.output_width;

    /* The weights were rounded to float32, so a difference finer than that is a tied vote. */
    for (int64_t i = a.output_width - a.width; a.labels && i < a.output_width; i++)
        scores[i] = (float)scores[i];
    if (a.first != FIRST_COMPUTED)
        scores[0] = first_score_of(a.first, scores[1]);
    if (a.labels)
        a.label_output[row] = a.labels[scores_best(scores, a.output_width)];
    if (!a.output)
        return;
    scores_transform(a.transform, scores, a.output_width);
    for (int64_t i = 0; i < a.output_width; i++) {
        if (a.output_dtype == FRL_FLOAT64)
            ((double *)a.output)[row * a.output_width + i] = scores[i];
        else
            store_float(a.output_dtype, a.output, row * a.output_width + i, (float)scores[i]);
    }
}

/* Only doubles are scaled as doubles. */
KERNEL(scale_features, rescaling_arguments)
{
    int64_t row = thread_index();
    const int64_t feature = split_off(row, a.rows.features);

    if (row >= a.rows.count)
        return;
    const double value = feature_of(a.rows, row, feature);
    const float offset = a.offsets[feature * a.offset_step],
                scale = a.scales[feature * a.scale_step];

    a.output[thread_index()] = a.rows.dtype == FRL_FLOAT64 ? (float)((value - offset) * scale)
                                                           : ((float)value - offset) * scale;
}

/* A warp takes a row. */
KERNEL(normalize_features, rescaling_arguments)
{
    const int64_t row = thread_index() / GPU_WARP;
    const int lane = threadIdx.x % GPU_WARP;
    double total = norm_start(a.norm);

    if (row >= a.rows.count)
        return;
    for (int64_t i = lane; i < a.rows.features; i += GPU_WARP)
        total = norm_add(a.norm, total, norm_term(a.norm, feature_of(a.rows, row, i)));
    for (int distance = GPU_WARP / 2; distance > 0; distance /= 2)
        total = norm_add(a.norm, total, __shfl_xor_sync(ALL_LANES, total, distance));
    const double divisor = norm_divisor(a.norm, total);

    for (int64_t i = lane; i < a.rows.features; i += GPU_WARP)
        a.output[row * a.rows.features + i] = (float)(feature_of(a.rows, row, i) / divisor);
}
