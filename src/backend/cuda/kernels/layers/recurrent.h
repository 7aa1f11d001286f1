/* The arguments of the kernels for recurrent layers. */
#ifndef FRL_BACKEND_CUDA_KERNELS_LAYERS_RECURRENT_H
#define FRL_BACKEND_CUDA_KERNELS_LAYERS_RECURRENT_H

#include "backend/cuda/kernels/arguments.h"
#include "ops/recurrent/gate.h"

/* Sequences that a warp takes together, so as to read each weight once for them all. */
enum {
    RECURRENT_TILE = 4
};

/* Row-major, and NULL if the node lacks it. */
struct recurrent_array {
    void *data;
    frl_dtype dtype;
};

struct recurrent_arguments {
    /* The input's share of the gates: X's rows by [direction][gate][unit]. `y` is X's rows by
     * [direction][unit]. */
    struct recurrent_array projected;
    struct recurrent_array recurrence, bias, peepholes, lengths, initial_h, initial_c;
    struct recurrent_array y, final_h, final_c;
    /* [direction][item][unit]. Every warp reads all of `h`, so a step writes `next_h`. */
    float *h, *next_h, *c;
    /* For a GRU that resets before it multiplies: `h` times the reset gate. A launch with
     * `resets_only` makes it, before each step. */
    float *reset_h;
    int64_t step, steps, batch, hidden;
    int directions, gate_count, tile;
    enum cell_kind cell;
    bool ends_reversed, batch_first, input_forget, resets_only;
    float clip;
    struct gate_activation activations[MAX_DIRECTIONS][MAX_GATE_ACTIVATIONS];
    struct fault_report report;
};

#endif
