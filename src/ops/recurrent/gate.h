/* The kinds of recurrent cell, and the functions of their gates. */
#ifndef FRL_OPS_RECURRENT_GATE_H
#define FRL_OPS_RECURRENT_GATE_H

#include "ops/any_device.h"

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

/* Several times quicker than tanh, which is needed only where the subtraction cancels. */
ANY_DEVICE double quick_tanh(double x)
{
    return fabs(x) < 0x1p-7 ? tanh(x) : 1 - 2 / (exp(2 * x) + 1);
}

ANY_DEVICE double gate_value(struct gate_activation activation, double x)
{
    double line = activation.alpha * x + activation.beta;

    switch (activation.function) {
    case GATE_SIGMOID:
        return 1 / (1 + exp(-x));
    case GATE_TANH:
        return quick_tanh(x);
    case GATE_RELU:
        return x < 0 ? 0 : x;
    case GATE_AFFINE:
        return line;
    case GATE_LEAKY_RELU:
        return x < 0 ? line : x;
    case GATE_THRESHOLDED_RELU:
        return x < activation.alpha ? 0 : x;
    case GATE_SCALED_TANH:
        return activation.alpha * quick_tanh(activation.beta * x);
    case GATE_HARD_SIGMOID:
        return line < 0 ? 0 : line > 1 ? 1 : line;
    case GATE_ELU:
        return x < 0 ? activation.alpha * expm1(x) : x;
    case GATE_SOFTSIGN:
        return x / (1 + fabs(x));
    case GATE_SOFTPLUS:
        return fmax(x, 0.0) + log1p(exp(-fabs(x)));
    }
    return x;
}

#endif
