/* The weights of an integer layer, as its kernels read them. */
#ifndef FRL_BACKEND_CPU_INTEGER_WEIGHTS_H
#define FRL_BACKEND_CPU_INTEGER_WEIGHTS_H

#include "backend/cpu/product/gemm.h"

/* The details of their form. */
enum {
    FORM_GROUPS,
    FORM_TAPS,      /* as the plan will count them */
    FORM_BY_COLUMNS /* they are a matrix [depth, columns]; else [columns, channels, taps...] */
};

/* It stands at the start of the packed tensor, and points into that. Unsigned weights have had 128
 * taken off. A tap's channels are padded with zeros to whole words. */
struct integer_weights {
    tile_kernel tile;
    const float *panels;
    const uint32_t *column_sums;
    struct spills spills;
};

frl_status integer_weights_pack(const struct backend *backend, const struct weight_form *form,
                                const struct view *weight, struct tensor **out);

#endif
