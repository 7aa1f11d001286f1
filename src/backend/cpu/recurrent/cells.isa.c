/* Each cell's gates in one pass. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/kernels/math.h"
#include "backend/cpu/recurrent/cells.h"

VECTOR_INLINE vec logistic(vec x)
{
    return vec_gated(vec_set(1), x);
}

/* log(1 + x) for 0 <= x <= 1, as 2 atanh(x / (2 + x)). */
VECTOR_INLINE vec small_log1p(vec x)
{
    const vec z = x / (2 + x);

    return z * POLYNOMIAL(z * z, 2.0F / 13, 2.0F / 11, 2.0F / 9, 2.0F / 7, 2.0F / 5, 2.0F / 3, 2);
}

__attribute__((noinline)) static vec any_activation(const struct gate_activation *activation,
                                                    float clip, vec sum)
{
    const vec x = vec_clamp(sum, -clip, clip), zero = {0};
    const vec line = x * activation->alpha + activation->beta;

    switch (activation->function) {
    case GATE_SIGMOID:
        return logistic(x);
    case GATE_TANH:
        return vec_tanh(x);
    case GATE_RELU:
        return vec_max(zero, x);
    case GATE_AFFINE:
        return line;
    case GATE_LEAKY_RELU:
        return vec_if_less(x, zero, line, x);
    case GATE_THRESHOLDED_RELU:
        return vec_if_less(x, vec_set(activation->alpha), zero, x);
    case GATE_SCALED_TANH:
        return vec_tanh(x * activation->beta) * activation->alpha;
    case GATE_HARD_SIGMOID:
        return vec_clamp(line, 0, 1);
    case GATE_ELU:
        return vec_if_less(x, zero, (vec_exp(x) - 1) * activation->alpha, x);
    case GATE_SOFTSIGN:
        return x / (1 + vec_abs(x));
    case GATE_SOFTPLUS:
        return vec_max(zero, x) + small_log1p(vec_exp(-vec_abs(x)));
    }
    return x;
}

/* The standard's f, g and h. */
enum role {
    OF_GATES,
    OF_CANDIDATE,
    OF_MEMORY
};

static bool is_usual(const struct cell_step *s)
{
    const struct gate_activation *own = s->layer->activations[s->direction];

    return s->layer->clip == INFINITY && own[OF_GATES].function == GATE_SIGMOID &&
           own[OF_CANDIDATE].function == GATE_TANH &&
           (s->layer->cell == CELL_GRU || own[OF_MEMORY].function == GATE_TANH);
}

/* In these, `usual` is a constant. The clip bounds the gates' sums, and not the memory. */
VECTOR_INLINE vec activate(const struct cell_step *s, bool usual, enum role role, vec sum)
{
    if (usual)
        return role == OF_GATES ? logistic(sum) : vec_tanh(sum);
    return any_activation(&s->layer->activations[s->direction][role],
                          role == OF_MEMORY ? INFINITY : s->layer->clip, sum);
}

VECTOR_INLINE vec input_part(const struct cell_step *s, int gate, int64_t i)
{
    return vec_load_up_to(s->of_input + gate * s->input_stride + i, s->count - i);
}

VECTOR_INLINE vec state_part(const struct cell_step *s, int gate, int64_t i)
{
    return vec_load_up_to(s->of_state + gate * s->state_stride + i, s->count - i);
}

VECTOR_INLINE vec gate_sum(const struct cell_step *s, int gate, int64_t i)
{
    return input_part(s, gate, i) + state_part(s, gate, i);
}

VECTOR_INLINE vec lstm_gate(const struct cell_step *s, bool usual, int gate, int64_t i, vec c)
{
    vec sum = gate_sum(s, gate, i);

    if (s->peepholes)
        sum = vec_fma(vec_load_up_to(s->peepholes + gate * s->input_stride + i, s->count - i), c,
                      sum);
    return activate(s, usual, OF_GATES, sum);
}

/* In two loops: one chain through both would be too long for the next vector's to overlap it. */
VECTOR_INLINE void lstm_units(const struct cell_step s, bool usual)
{
    enum {
        INPUT,
        OUTPUT,
        FORGET,
        CANDIDATE
    };

    for (int64_t i = 0; i < s.count; i += LANES) {
        const vec c = vec_load_up_to(s.c + i, s.count - i);
        const vec input = lstm_gate(&s, usual, INPUT, i, c);
        const vec kept = s.layer->input_forget ? 1 - input : lstm_gate(&s, usual, FORGET, i, c);
        const vec candidate = activate(&s, usual, OF_CANDIDATE, gate_sum(&s, CANDIDATE, i));

        vec_store_up_to(s.c + i, s.count - i, vec_fma(kept, c, input * candidate));
    }
    for (int64_t i = 0; i < s.count; i += LANES) {
        const vec c = vec_load_up_to(s.c + i, s.count - i);

        vec_store_up_to(s.result + i, s.count - i,
                        lstm_gate(&s, usual, OUTPUT, i, c) * activate(&s, usual, OF_MEMORY, c));
    }
}

static void lstm(const struct cell_step *step)
{
    if (is_usual(step))
        lstm_units(*step, true);
    else
        lstm_units(*step, false);
}

enum {
    GRU_UPDATE,
    GRU_RESET,
    GRU_CANDIDATE
};

VECTOR_INLINE void gru_units(const struct cell_step s, bool usual)
{
    for (int64_t i = 0; i < s.count; i += LANES) {
        vec recurrent = state_part(&s, GRU_CANDIDATE, i);

        if (s.inner_bias)
            recurrent += vec_load_up_to(s.inner_bias + i, s.count - i);
        if (s.layer->linear_before_reset)
            recurrent *= activate(&s, usual, OF_GATES, gate_sum(&s, GRU_RESET, i));
        vec_store_up_to(s.result + i, s.count - i, input_part(&s, GRU_CANDIDATE, i) + recurrent);
    }
    for (int64_t i = 0; i < s.count; i += LANES) {
        const vec update = activate(&s, usual, OF_GATES, gate_sum(&s, GRU_UPDATE, i));
        const vec candidate =
            activate(&s, usual, OF_CANDIDATE, vec_load_up_to(s.result + i, s.count - i));

        vec_store_up_to(
            s.result + i, s.count - i,
            vec_fma(update, vec_load_up_to(s.h + i, s.count - i), (1 - update) * candidate));
    }
}

static void gru(const struct cell_step *step)
{
    if (is_usual(step))
        gru_units(*step, true);
    else
        gru_units(*step, false);
}

static void reset(const struct cell_step *s)
{
    for (int64_t i = 0; i < s->count; i += LANES)
        vec_store_up_to(s->result + i, s->count - i,
                        activate(s, false, OF_GATES, gate_sum(s, GRU_RESET, i)) *
                            vec_load_up_to(s->h + i, s->count - i));
}

static void rnn(const struct cell_step *s)
{
    for (int64_t i = 0; i < s->count; i += LANES)
        vec_store_up_to(s->result + i, s->count - i,
                        activate(s, false, OF_GATES, gate_sum(s, 0, i)));
}

const struct cell_kernels ISA_NAME(cell_kernels) = {
    .advance = {[CELL_RNN] = rnn, [CELL_GRU] = gru, [CELL_LSTM] = lstm},
    .reset = reset,
};
