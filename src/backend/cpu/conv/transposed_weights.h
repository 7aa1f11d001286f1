/* The weights of a transposed convolution: a matrix for each chunk of a group's filters, and for
 * each phase of the outer axes. */
#ifndef FRL_BACKEND_CPU_CONV_TRANSPOSED_WEIGHTS_H
#define FRL_BACKEND_CPU_CONV_TRANSPOSED_WEIGHTS_H

#include "backend/cpu/conv/run_time_weights.h"

/* In a form's details, followed by the periods of the outer axes' taps. */
enum {
    FORM_GROUPS,
    FORM_PERIODS
};

struct weight_form transposed_form(const struct node *node);

extern const struct packer transposed_packer;

struct chunking {
    struct grouping grouping;
    int64_t kernel[VOLUME_AXES];
    int64_t filters, floats; /* of a chunk */
};

struct chunking chunking_of(const struct cpu_kernels *kernels, const struct weight_form *form,
                            const struct shape *weights);

/* Where the matrix of the phase whose last taps are z and y begins, in taps. A phase has every
 * period-th tap, and they lie in the order of their first. */
int64_t taps_before(const struct chunking *c, const int64_t *periods, int64_t z, int64_t y);

#endif
