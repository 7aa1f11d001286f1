/* Fourier transforms, their windows, and mel filters. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(blackman_window) \
    ROW(dft) \
    ROW(dft_20) \
    ROW(hamming_window) \
    ROW(hamming_window_29) \
    ROW(hann_window) \
    ROW(mel_weight_matrix) \
    ROW(stft)
/* clang-format on */

OP_FAMILY(signal);
