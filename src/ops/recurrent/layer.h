/* RNN, GRU and LSTM: one layer that differs only in its cell. */
#ifndef FRL_OPS_RECURRENT_LAYER_H
#define FRL_OPS_RECURRENT_LAYER_H

#include "ops/op.h"

enum layer_input {
    LAYER_X,
    LAYER_W,
    LAYER_R,
    LAYER_B,
    LAYER_LENGTHS,
    LAYER_INITIAL_H,
    LAYER_INITIAL_C,
    LAYER_PEEPHOLES,
    /* Of DynamicQuantizeLSTM, whose W and R are bytes, with their last two axes swapped. */
    LAYER_W_SCALE,
    LAYER_W_ZERO,
    LAYER_R_SCALE,
    LAYER_R_ZERO
};

enum layer_output {
    LAYER_Y,
    LAYER_FINAL_H,
    LAYER_FINAL_C
};

enum cell_kind {
    CELL_RNN,
    CELL_GRU,
    CELL_LSTM
};

enum gate_function {
    GATE_SIGMOID,
    GATE_TANH,
    GATE_RELU,
    GATE_AFFINE,
    GATE_LEAKY_RELU,
    GATE_THRESHOLDED_RELU,
    GATE_SCALED_TANH,
    GATE_HARD_SIGMOID,
    GATE_ELU,
    GATE_SOFTSIGN,
    GATE_SOFTPLUS
};

struct gate_activation {
    enum gate_function function;
    float alpha, beta;
};

enum {
    MAX_DIRECTIONS = 2,
    MAX_GATE_ACTIVATIONS = 3
};

struct layer_params {
    enum cell_kind cell;
    int gate_count;
    int direction_count;
    bool ends_reversed; /* the last direction runs backwards */
    bool batch_first;
    bool input_forget;
    bool linear_before_reset;
    bool is_quantized;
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

/* Of a scale or a zero point of DynamicQuantizeLSTM's weights. */
double layer_column_value(const struct view *list, int64_t direction, int64_t column);

frl_status layer_check_lengths(const struct view *lengths, struct layer_sizes sizes);

/* The sequence lengths must be in range. */
frl_status layer_run_float32(const struct op_call *call);
frl_status layer_run_float64(const struct op_call *call);

extern const struct cell layer_lstm_cell;

#endif
