/* Folds of an array along any axes, in the layout in which it lies. */
#ifndef FRL_BACKEND_CUDA_ARRAYS_FOLD_H
#define FRL_BACKEND_CUDA_ARRAYS_FOLD_H

#include "backend/cuda/arrays/launches.h"

struct folding {
    struct fold_rule rule;
    uint32_t axes; /* a bit for each; only one, if the ending tells a position */
    /* By enum fold_operand. Each broadcasts to the input, which is of GPU_REALS. */
    struct array arrays[FOLD_ARRAYS];
};

frl_status add_fold(struct step_request *request, const struct folding *folding);

/* The best values[axis] of each line along `axis`, in order. `positions` may be left out. */
frl_status add_sort(struct step_request *request, struct array input, int axis, bool smallest,
                    struct array values, struct array positions);

static inline int64_t power_of_two_above(int64_t count)
{
    int64_t power = 1;

    while (power < count)
        power *= 2;
    return power;
}

#endif
