/* Forming runs of words whose products fit 16 bits, whatever the inputs are. */
#ifndef FRL_BACKEND_CPU_INTEGER_RUNS_H
#define FRL_BACKEND_CPU_INTEGER_RUNS_H

#include "backend/cpu/product/gemm.h"

struct run_forming {
    const struct cpu_kernels *kernels;
    int64_t groups, columns; /* of one group */
    int64_t taps, tap_words;
    int8_t *panels;
    uint16_t *order;         /* [panel][tap][word] */
    struct tap_runs *counts; /* [panel][tap] */
};

/* Through all panels. A spill has room for the widest. */
struct spill_lists {
    int32_t *starts; /* by panel, and one more: ranges of the below */
    struct spill_place *places;
    int8_t *weights;
};

int64_t runs_count_spills(const struct run_forming *forming);

/* Moves the spills out of the panels, and leaves each word a run by itself. */
void runs_start(const struct run_forming *forming, const struct spill_lists *lists);

/* After that, reorders the words into as few runs as it can. Returns the length of the long ones.
 */
int64_t runs_form(const struct run_forming *forming);

#endif
