/* Resize, a line at a time. A line is the innermost axis that changes, with the pixels inside it.
 * An output line blends some input lines, and is resampled along its length before or after that.
 */
#ifndef FRL_BACKEND_CPU_MOVEMENT_RESIZE_H
#define FRL_BACKEND_CPU_MOVEMENT_RESIZE_H

#include "backend/cpu/movement/sampling.h"

/* An axis outside the lines. */
struct outer_axis {
    int64_t output, stride; /* its size in the output, and its stride in the input */
    struct taps taps;       /* of positions, and not of elements; none if it does not change */
    /* Each tap's position modulo their count. Taps are neighbours, so these tell them apart. */
    int32_t *places;
};

struct resize_args {
    const struct sampling_kernels *kernels;
    frl_dtype dtype;
    int outer_count;
    struct outer_axis outer[MAX_RANK]; /* outermost first */
    int64_t blended;                   /* input lines for each of the output */
    struct taps along;                 /* none if a line is one pixel */
    int64_t width, channels;           /* an output line's pixels, and a pixel's elements */
    int64_t input_length;              /* a line's elements */
    bool is_nearest;
    /* Lines are resampled first, and kept for the output lines that follow. */
    bool keeps_lines;
    int64_t lines, tasks;
    size_t worker_bytes;
};

size_t resize_worker_bytes(const struct resize_args *args);

/* Makes output lines first .. end - 1. */
void resize_lines(const struct step_call *call, int64_t first, int64_t end, int worker);

#endif
