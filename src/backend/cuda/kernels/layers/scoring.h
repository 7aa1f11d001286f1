/* The arguments of the kernels for classical models, which take rows of features. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_SCORING_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_SCORING_H

#include "backend/cuda/kernels/arguments.h"
#include "ops/ml/norm.h"
#include "ops/ml/scores.h"
#include "ops/ml/tree.h"

enum {
    SCORED_AT_ONCE = 8 /* targets that a thread keeps in registers */
};

/* Row-major, of floats or of integers. */
struct feature_rows {
    const void *data;
    frl_dtype dtype;
    int64_t count, features;
};

/* A score is the aggregate of `terms`: trees if there are `roots`, and else features times their
 * coefficients. `lanes` neighbouring threads, a power of two up to GPU_BLOCK, share a row's terms.
 */
struct scoring_arguments {
    struct feature_rows rows;
    const int32_t *roots;
    const struct branch *branches;
    const struct leaf *leaves;
    const struct vote *votes;
    const double *coefficients;
    const double *base; /* or NULL */
    int64_t terms, width;
    int lanes, aggregate, transform;
    enum first_score first;
    double *scores; /* [rows, output_width], of which the last `width` are computed */
    int64_t output_width;
    const int64_t *labels; /* or NULL */
    int64_t *label_output;
    void *output; /* or NULL */
    frl_dtype output_dtype;
};

/* Scaler and Normalizer. A step of 0 repeats one figure for every feature. */
struct rescaling_arguments {
    struct feature_rows rows;
    const float *offsets, *scales;
    int64_t offset_step, scale_step;
    int norm;
    float *output;
};

#endif
