/* DFT and STFT: both cut their input into lines, and transform each. */
#ifndef FRL_OPS_SIGNAL_FOURIER_H
#define FRL_OPS_SIGNAL_FOURIER_H

#include "ops/op.h"

struct fourier_params {
    int64_t axis;
    bool inverse, onesided;
};

/* The input is [outer, samples, inner] and the output [outer, frames, bins, inner], each with a
 * last axis of 1 or 2 parts. */
struct fourier_lines {
    int64_t samples, inner, frames, bins;
    int64_t frame_step;
    int64_t parts;             /* of the input */
    int64_t length;            /* of the transform */
    const struct view *window; /* may be NULL */
    struct shape output;
};

/* Each checks the call, and reads the elements of its lengths and its axis. */
frl_status dft_resolve(const struct op_call *call, struct fourier_lines *out);
frl_status stft_resolve(const struct op_call *call, struct fourier_lines *out);

#endif
