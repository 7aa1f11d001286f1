/* One step of each kind of cell, for the type `real`. */
#ifndef FRL_OPS_RECURRENT_CELLS_H
#define FRL_OPS_RECURRENT_CELLS_H

#include <math.h>

#include "ops/quantize/linear.h"
#include "ops/recurrent/layer.h"
#include "ops/recurrent/product.h"

/* Some of the batch's sequences, which go through one direction in step. */
struct group {
    const struct layer_params *layer;
    const struct gate_activation *activations;
    struct pool *pool;
    int64_t count, hidden, width;
    const real *recurrence;  /* [width, hidden] */
    const real *peepholes;   /* may be NULL */
    const real *inner_bias;  /* what a GRU adds before its reset gate; may be NULL */
    real *h, *c, *temporary; /* each [count, hidden] */
};

/* Several times quicker than tanh, which is needed only where the subtraction cancels. */
static inline double quick_tanh(double x)
{
    return fabs(x) < 0x1p-7 ? tanh(x) : 1 - 2 / (exp(2 * x) + 1);
}

static inline double gate_value(struct gate_activation activation, double x)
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
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    }
    return x;
}

static void activate(struct gate_activation activation, real clip, real *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        real x = values[i];

        values[i] = (real)gate_value(activation, x > clip ? clip : x < -clip ? -clip : x);
    }
}

static void add_products(real *sums, const real *a, const real *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] += a[i] * b[i];
}

/* Adds `states` times the recurrence weights of `gate_count` gates to `sums`. */
static void recur(const struct group *group, const real *states, int first_gate, int gate_count,
                  real *sums, int64_t sum_stride)
{
    int64_t hidden = group->hidden;
    const real *weights = group->recurrence + first_gate * hidden * hidden;

    multiply(group->pool, &(struct product){group->count, gate_count * hidden, hidden, states,
                                            weights, sums, sum_stride});
}

/* In each step, `gates` is [count, width] and starts as the input's share with the biases. */

static void rnn_step(const struct group *group, real *gates)
{
    int64_t count = group->count * group->hidden;

    recur(group, group->h, 0, 1, gates, group->width);
    activate(group->activations[0], group->layer->clip, gates, count);
    memcpy(group->h, gates, (size_t)count * sizeof(real));
}

static void gru_step(const struct group *group, real *gates)
{
    const struct layer_params *layer = group->layer;
    int64_t hidden = group->hidden;

    recur(group, group->h, 0, 2, gates, group->width);
    for (int64_t item = 0; item < group->count; item++) {
        real *update = gates + item * group->width;
        real *temporary = group->temporary + item * hidden;

        activate(group->activations[0], layer->clip, update, 2 * hidden);
        for (int64_t i = 0; i < hidden && !layer->linear_before_reset; i++)
            temporary[i] = update[hidden + i] * group->h[item * hidden + i];
        for (int64_t i = 0; i < hidden && layer->linear_before_reset; i++)
            temporary[i] = group->inner_bias ? group->inner_bias[i] : 0;
    }
    if (layer->linear_before_reset)
        recur(group, group->h, 2, 1, group->temporary, hidden);
    else
        recur(group, group->temporary, 2, 1, gates + 2 * hidden, group->width);
    for (int64_t item = 0; item < group->count; item++) {
        real *update = gates + item * group->width;
        real *candidate = update + 2 * hidden;
        real *h = group->h + item * hidden;

        if (layer->linear_before_reset)
            add_products(candidate, update + hidden, group->temporary + item * hidden, hidden);
        activate(group->activations[1], layer->clip, candidate, hidden);
        for (int64_t i = 0; i < hidden; i++)
            h[i] = (1 - update[i]) * candidate[i] + update[i] * h[i];
    }
}

static void lstm_update(const struct group *group, real *gates, real *h, real *c)
{
    int64_t hidden = group->hidden;
    real clip = group->layer->clip;
    real *input = gates;
    real *output = gates + hidden;
    real *forget = gates + 2 * hidden;
    real *candidate = gates + 3 * hidden;

    if (group->peepholes) {
        add_products(input, group->peepholes, c, hidden);
        add_products(forget, group->peepholes + 2 * hidden, c, hidden);
    }
    activate(group->activations[0], clip, input, hidden);
    activate(group->activations[0], clip, forget, hidden);
    activate(group->activations[1], clip, candidate, hidden);
    for (int64_t i = 0; i < hidden; i++) {
        real kept = group->layer->input_forget ? 1 - input[i] : forget[i];

        h[i] = c[i] = kept * c[i] + input[i] * candidate[i];
    }
    if (group->peepholes)
        add_products(output, group->peepholes + hidden, c, hidden);
    activate(group->activations[0], clip, output, hidden);
    /* As in ONNX Runtime, the clip bounds the gates' sums and not the cell's state. */
    activate(group->activations[2], INFINITY, h, hidden);
    for (int64_t i = 0; i < hidden; i++)
        h[i] *= output[i];
}

static void lstm_step(const struct group *group, real *gates)
{
    const bool rounds = group->layer->is_quantized; /* and so `real` is float */

    for (int64_t at = 0; rounds && at < group->count * group->hidden; at += group->hidden)
        round_dynamically((const float *)(group->h + at), group->hidden,
                          (float *)(group->temporary + at));
    recur(group, rounds ? group->temporary : group->h, 0, 4, gates, group->width);
    for (int64_t item = 0; item < group->count; item++)
        lstm_update(group, gates + item * group->width, group->h + item * group->hidden,
                    group->c + item * group->hidden);
}

static void (*const cell_steps[])(const struct group *group, real *gates) = {
    [CELL_RNN] = rnn_step, [CELL_GRU] = gru_step, [CELL_LSTM] = lstm_step};

#endif
