/* The kernels of pools and of LRN: folding the taps of a window, element by element. */
#ifndef FRL_BACKEND_CPU_CONV_POOLING_FOLD_TAPS_H
#define FRL_BACKEND_CPU_CONV_POOLING_FOLD_TAPS_H

#include "backend/cpu/lowerings.h"

enum tap_fold {
    TAPS_MAXIMUM, /* which passes over NaN, as the portable kernel does */
    TAPS_SUM,
    TAPS_POWERS /* the sum of |x| to the power of `order` */
};

struct repetition {
    int64_t count, stride;
};

/* For each of `runs` and each i < length, folds input[i] of all of `layers` and `taps`, in their
 * order. Strides are in floats. */
struct tap_folding {
    enum tap_fold fold;
    int64_t order;
    const float *input;
    struct repetition runs, layers, taps;
    int64_t length;
    float *output;
    int64_t output_stride;
};

/* Where a tap's pixel is, in floats; and what its index is to be. */
struct indexed_tap {
    int64_t at;
    int32_t index;
};

/* Each channel's maximum, and the index of the first tap that has it, plus first_index + channel *
 * channel_size; or -1 if there is none. */
struct maximum_search {
    const float *input;
    const struct indexed_tap *taps;
    int64_t tap_count, channels;
    int64_t first_index, channel_size;
    float *output;
    int64_t *indices;
};

/* output = input / (bias + gain * output) ^ exponent */
struct response_scaling {
    const float *input;
    float *output;
    int64_t count;
    float bias, gain, exponent;
};

struct fold_taps_kernels {
    void (*fold)(const struct tap_folding *folding);
    /* Takes `count` elements, `step` apart, from each row. The output's rows follow each other. */
    void (*thin_out)(const float *input, struct repetition rows, int64_t step, float *output,
                     int64_t count);
    /* In place, for `count` of each row: the root of that `order`, over the divisor. */
    void (*finish)(float *data, struct repetition rows, int64_t count, float divisor,
                   int64_t order);
    void (*search)(const struct maximum_search *search);
    void (*scale_response)(const struct response_scaling *scaling);
};

ISA_TABLES(fold_taps_kernels)

#endif
