/* The discrete Fourier transform of any length, in O(n log n) and in double precision. */
#ifndef FRL_OPS_SIGNAL_FFT_H
#define FRL_OPS_SIGNAL_FFT_H

#include "base/containers/region.h"

/* Not C's complex type, whose product is a library call. */
struct phasor {
    double real, imaginary;
};

/* Read-only once prepared, so threads may share it. */
struct fft {
    int64_t length;
    /* The length that is split into passes: `length`, unless that has a large prime factor. */
    int64_t size;
    struct phasor *roots; /* exp(-2 pi i k / size) */
    /* NULL if `size` is `length`. Otherwise the transform is a convolution with a chirp
     * (Bluestein's method), and `filter` is that chirp's spectrum. */
    struct phasor *chirp, *filter;
};

/* For a length of 1 .. MAX_ELEMENTS. The tables are put in `region`. */
frl_status fft_prepare(struct region *region, int64_t length, struct fft *out);

/* `work` has 2 * size elements, and starts with the signal. Returns where in it the spectrum is. */
struct phasor *fft_forward(const struct fft *fft, struct phasor *work);

static inline struct phasor phasor_conjugate(struct phasor a)
{
    return (struct phasor){a.real, -a.imaginary};
}

#endif
