/* RNN, GRU and LSTM: one layer that differs only in its cell. */
#ifndef FRL_OPS_RECURRENT_LAYER_H
#define FRL_OPS_RECURRENT_LAYER_H

#include "ops/op.h"
#include "ops/recurrent/gate.h"

enum layer_input {
    LAYER_X,
    LAYER_W,
    LAYER_R,
    LAYER_B,
    LAYER_LENGTHS,
    LAYER_INITIAL_H,
    LAYER_INITIAL_C,
    LAYER_PEEPHOLES
};

enum layer_output {
    LAYER_Y,
    LAYER_FINAL_H,
    LAYER_FINAL_C
};

struct layer_params {
    enum cell_kind cell;
    int gate_count;
    int direction_count;
    bool ends_reversed; /* the last direction runs backwards */
    bool batch_first;
    bool input_forget;
    bool linear_before_reset;
    int64_t hidden_size; /* -1 if only R tells */
    float clip;
    /* The standard's f, g and h. */
    struct gate_activation activations[MAX_DIRECTIONS][MAX_GATE_ACTIVATIONS];
};

struct layer_sizes {
    int64_t steps, batch, input, hidden;
};

/* X must have rank 3, and so must R. */
struct layer_sizes layer_sizes_of(const struct op_call *call);

/* The error for a sequence length that is out of range. */
frl_status layer_refuse_length(int64_t length, int64_t steps);

/* The sequence lengths must be in range. */
frl_status layer_run_float32(const struct op_call *call);
frl_status layer_run_float64(const struct op_call *call);

#endif
