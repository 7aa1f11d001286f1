/* The kernels that take a recurrent cell from the sums of its gates to its next state. */
#ifndef FRL_BACKEND_CPU_RECURRENT_CELLS_H
#define FRL_BACKEND_CPU_RECURRENT_CELLS_H

#include "backend/cpu/lowerings.h"
#include "ops/recurrent/layer.h"

/* Some units of one sequence. Gates are in the standard's order, and each one's sum has two parts.
 */
struct cell_step {
    const struct layer_params *layer;
    int64_t direction, count;
    const float *of_input, *of_state;   /* the first has the biases */
    int64_t input_stride, state_stride; /* from gate to gate; peepholes have the first */
    const float *peepholes;             /* or NULL */
    const float *inner_bias;            /* what a GRU's reset gate applies to as well; or NULL */
    const float *h;
    float *c, *result;
};

struct cell_kernels {
    /* By the kind of cell. The result is the next h; an LSTM also updates c. */
    void (*advance[CELL_LSTM + 1])(const struct cell_step *step);
    /* The result is h times a GRU's reset gate. */
    void (*reset)(const struct cell_step *step);
};

ISA_TABLES(cell_kernels)

#endif
