/* Forming runs of words whose products fit 16 bits, whatever the inputs are. */
#ifndef FRL_BACKEND_CPU_INTEGER_RUNS_H
#define FRL_BACKEND_CPU_INTEGER_RUNS_H

#include "backend/cpu/product/gemm.h"

struct run_forming {
    const struct cpu_kernels *kernels;
    int64_t groups, columns; /* of one group */
    int64_t taps, tap_words;
    int64_t run;
    int8_t *panels;
    uint16_t *order; /* [panel][tap][word] */
};

/* Through all panels. A spill has room for the widest. */
struct spill_lists {
    int32_t *starts; /* by panel, and one more: ranges of the below */
    struct spill_place *places;
    int8_t *weights;
};

/* Sets the order that leaves each word in its place. */
void runs_keep_order(const struct run_forming *forming);

/* The run with which the tile and its spills are the quickest. It uses `order` as scratch. */
int64_t runs_choose(struct run_forming forming);

/* Sets the order, and reorders the panels. Returns how many spills are left to make. */
int64_t runs_form(const struct run_forming *forming);

/* Moves those out of the panels. */
void runs_spill(const struct run_forming *forming, const struct spill_lists *lists);

#endif
