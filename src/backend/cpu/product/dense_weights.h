/* The packed forms of a [depth, columns] matrix: the smallest that loses nothing. */
#ifndef FRL_BACKEND_CPU_PRODUCT_DENSE_WEIGHTS_H
#define FRL_BACKEND_CPU_PRODUCT_DENSE_WEIGHTS_H

#include "backend/cpu/compact/codes.h"

struct dense_weights {
    const struct coded_weights *codes; /* or else there are panels */
    const void *panels;
    frl_dtype stored; /* of those; none for words of 4 bytes */
};

/* With `narrows`, floats are rounded to pairs of bfloat16. All who ask for one form share it. */
frl_status dense_weights_of(struct lowering *lowering, const struct constant *matrix, bool narrows,
                            struct dense_weights *out);

#endif
