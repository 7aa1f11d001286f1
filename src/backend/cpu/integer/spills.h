/* Taking apart the weights with which a sum of 16 bits could overflow, whatever the inputs. */
#ifndef FRL_BACKEND_CPU_INTEGER_SPILLS_H
#define FRL_BACKEND_CPU_INTEGER_SPILLS_H

#include "backend/cpu/product/gemm.h"

struct spilling {
    const struct cpu_kernels *kernels;
    int64_t groups, columns; /* of one group */
    int64_t taps, tap_words;
    int64_t run;
    int8_t *panels;
};

/* As struct spills. */
struct spill_lists {
    int32_t *starts;
    struct spill_place *places;
    int8_t *weights;
};

/* The run with which the tile and its spills are the quickest. */
int64_t spills_choose_run(struct spilling spilling);

/* Counts the spills. With lists to fill, also moves them out of the panels. */
int64_t spills_make(const struct spilling *spilling, const struct spill_lists *lists);

#endif
