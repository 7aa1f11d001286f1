/* Recurrent layers. Those on sequences run as the standard's do, on a padded batch. */
#include <stdio.h>
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/sequences.h"
#include "formats/paddle/translation/translators.h"
#include "ops/operators.h"

enum {
    WIDEST_LAYER = 1 << 20,
    MOST_LAYERS = 64
};

/* What a layer on sequences has in Paddle, and how the standard names it. */
struct cell {
    const char *standard;
    int gate_count;
    const char *order; /* of Paddle's gates, in the standard's order */
};

static bool is_constant_of(const struct value *value, int64_t width, int least_rank, int most_rank)
{
    const struct shape *shape = value->constant ? &value->constant->view.shape : NULL;

    return shape && shape->rank >= least_rank && shape->rank <= most_rank &&
           shape->dims[shape->rank - 1] == width;
}

/* Paddle's layer takes its input already projected, while the standard's projects it. So the
 * product before the layer becomes its `W`, [inputs, gates], and that product's input its `x`.
 * Where there is none, `W` is the identity. The product's bias joins `bias`. */
static void take_projection(struct translator *t, int64_t width)
{
    struct value *input = slot_of(t, "Input")->items->value;
    const struct node *sum = maker_of(input, &op_add);
    const bool has_bias = sum && is_constant_of(sum->inputs[1], width, 1, 1);
    const struct node *product = maker_of(has_bias ? sum->inputs[0] : input, &op_matmul);

    name_real(t, "zero", 0, type_of(t, "Weight").dtype);
    EMIT("no_bias = Expand zero [%" PRId64 "]", width);
    EMIT(slot_of(t, "Bias") ? "Bias = Reshape Bias [-1]" : "Bias = Identity no_bias");
    EMIT("bias = Slice Bias [0] [%" PRId64 "]", width);
    if (!product || !is_constant_of(product->inputs[1], width, 2, 2)) {
        EMIT("x = Identity Input");
        EMIT("W = Expand zero [%" PRId64 ",%" PRId64 "]", width, width);
        EMIT("W = EyeLike W");
        return;
    }
    expansion_name_value(t->expansion, "x", product->inputs[0]);
    expansion_name_value(t->expansion, "W", product->inputs[1]);
    if (has_bias) {
        expansion_name_value(t->expansion, "added", sum->inputs[1]);
        EMIT("bias = Add bias added");
    }
}

static frl_status hidden_size(struct translator *t, int gate_count, int64_t *out)
{
    const struct shape weight = type_of(t, "Weight").shape;

    *out = weight.dims[0];
    PADDLE_CHECK(weight.rank == 2 && *out > 0 && *out <= WIDEST_LAYER &&
                     weight.dims[1] == gate_count * *out,
                 "its weight is %s, and must be [D,%dD]", shape_format(&weight).text, gate_count);
    return FRL_OK;
}

/* `name`, whose first axis has the gates one after another, gets them in `order`, and an axis for
 * its direction. */
static void reorder_gates(struct translator *t, const char *name, const struct cell *cell)
{
    EMIT("shape = Shape %s", name);
    EMIT("shape = Concat [1] shape axis=0");
    EMIT("%s = Reshape %s [%d,-1]", name, name, cell->gate_count);
    EMIT("%s = Gather %s %s", name, name, cell->order);
    EMIT("%s = Reshape %s shape", name, name);
}

/* Defines `name` as the slot with an axis for its direction, or as left out. */
static void name_state(struct translator *t, const char *name)
{
    if (slot_of(t, name))
        EMIT("%s = Unsqueeze %s [0]", name, name);
    else
        expansion_name_value(t->expansion, name, NULL);
}

static const char *activation_of(struct translator *t, const char *name, bool is_gate)
{
    return choice_of(t, name,
                     is_gate ? "sigmoid:Sigmoid tanh:Tanh relu:Relu identity:Affine"
                             : "tanh:Tanh sigmoid:Sigmoid relu:Relu identity:Affine");
}

/* From `x`, `W`, `R` and `bias`, in Paddle's order, with the gates along the last axis. */
static void run_on_sequences(struct translator *t, const struct cell *cell, int64_t hidden,
                             const char *more)
{
    static const char *const parts[] = {"W", "R", "bias"};

    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        EMIT("%s = Transpose %s", parts[i], parts[i]);
        reorder_gates(t, parts[i], cell);
    }
    EMIT("no_bias = Unsqueeze no_bias [0]");
    EMIT("B = Concat bias no_bias axis=1");
    name_state(t, "H0");
    name_rows(t, "Input@lod", "x");
    /* What lies past a sequence's end is not used, so it may be any row. */
    EMIT("steps = Unsqueeze steps [1]");
    EMIT("index = Add steps starts");
    EMIT("is_inside = Less steps lengths");
    EMIT("index = Where is_inside index 0");
    EMIT("x = Gather x index");
    EMIT("y = %s x W R B lengths H0 %s direction='%s'", cell->standard, more,
         int_of(t, "is_reverse", 0) ? "reverse" : "forward");
    EMIT("y = Reshape y [-1,%" PRId64 "]", hidden);
    EMIT("count = Shape lengths");
    EMIT("index = Mul positions count");
    EMIT("index = Add index owners");
    EMIT("@0 = Gather y index");
}

frl_status translate_gru(struct translator *t)
{
    static const struct cell gru = {.standard = "GRU", .gate_count = 3, .order = "[0,1,2]"};
    const char *gate = activation_of(t, "gate_activation", true);
    const double signs[] = {-1, 1, 1};
    char more[64];
    int64_t hidden = 0;

    FRL_TRY(t->status);
    FRL_TRY(hidden_size(t, gru.gate_count, &hidden));
    take_projection(t, 3 * hidden);
    /* Its weight is the two gates' matrix, and then the candidate's. */
    EMIT("R = Reshape Weight [-1]");
    EMIT("gates candidate = Split R [%" PRId64 ",%" PRId64 "]", 2 * hidden * hidden,
         hidden * hidden);
    EMIT("gates = Reshape gates [%" PRId64 ",-1]", hidden);
    EMIT("candidate = Reshape candidate [%" PRId64 ",-1]", hidden);
    EMIT("R = Concat gates candidate axis=1");
    /* The standard's update gate weighs the old state, and 1 - sigmoid(x) is sigmoid(-x). */
    if (!int_of(t, "origin_mode", 0)) {
        FRL_CHECK(strcmp(gate, "Sigmoid") == 0, FRL_UNSUPPORTED,
                  "without origin_mode, its gate_activation must be sigmoid");
        name_reals(t, "signs", (struct real_list){signs, 3}, type_of(t, "Weight").dtype);
        EMIT("signs = Unsqueeze signs [1]");
        EMIT("signs = Expand signs [3,%" PRId64 "]", hidden);
        EMIT("signs = Reshape signs [-1]");
        EMIT("W = Mul W signs");
        EMIT("R = Mul R signs");
        EMIT("bias = Mul bias signs");
    }
    snprintf(more, sizeof more, "activations={%s,%s}", gate, activation_of(t, "activation", false));
    run_on_sequences(t, &gru, hidden, more);
    return FRL_OK;
}

/* After run_on_sequences. It makes the gates again, from each row's state before its step. */
static void give_cells(struct translator *t, int64_t hidden)
{
    const bool is_reverse = int_of(t, "is_reverse", 0);

    EMIT("shape = Concat count [%" PRId64 "] axis=0", hidden);
    EMIT(slot_of(t, "H0") ? "H0 = Squeeze H0 [0]" : "H0 = Expand zero shape");
    EMIT(slot_of(t, "C0") ? "C0 = Squeeze C0 [0]" : "C0 = Expand zero shape");
    EMIT("own_length = Gather lengths owners");
    EMIT("positions = Add positions %d", is_reverse ? 1 : -1);
    EMIT(is_reverse ? "follows = Less positions own_length"
                    : "follows = GreaterOrEqual positions 0");
    EMIT("index = Gather starts owners");
    EMIT("index = Add index positions");
    EMIT("index = Add index count");
    EMIT("index = Where follows index owners");
    EMIT("states = Concat H0 @0 axis=0");
    EMIT("states = Gather states index");
    EMIT("gates = MatMul states Weight");
    EMIT("gates = Add gates Input");
    EMIT("bias = Slice Bias [0] [%" PRId64 "]", 4 * hidden);
    EMIT("gates = Add gates bias");
    EMIT_PRIVATE(op_lstm_cells, "@1 = LstmCells gates C0 peepholes Input@lod reverse=%d",
                 is_reverse);
}

frl_status translate_lstm(struct translator *t)
{
    static const struct cell lstm = {.standard = "LSTM", .gate_count = 4, .order = "[1,3,2,0]"},
                             peepholes = {.standard = "", .gate_count = 3, .order = "[0,2,1]"};
    char more[64];
    int64_t hidden = 0;

    FRL_TRY(hidden_size(t, lstm.gate_count, &hidden));
    take_projection(t, 4 * hidden);
    EMIT("R = Identity Weight");
    name_state(t, "C0");
    expansion_name_value(t->expansion, "P", NULL);
    if (int_of(t, "use_peepholes", 1)) {
        EMIT("peepholes = Slice Bias [%" PRId64 "] [%" PRId64 "]", 4 * hidden, 7 * hidden);
        EMIT("P = Identity peepholes");
        reorder_gates(t, "P", &peepholes);
    } else {
        EMIT("peepholes = Expand zero [%" PRId64 "]", 3 * hidden);
    }
    snprintf(more, sizeof more, "C0 P activations={%s,%s,%s}",
             activation_of(t, "gate_activation", true),
             activation_of(t, "candidate_activation", false),
             activation_of(t, "cell_activation", false));
    run_on_sequences(t, &lstm, hidden, more);
    if (strstr(more, "{Sigmoid,Tanh,"))
        give_cells(t, hidden);
    return FRL_OK;
}

/* Defines `name` from one weight of each direction, which lie two apart in the list. */
static void join_directions(struct translator *t, const char *name, const struct cell *cell,
                            size_t first, int directions)
{
    static const char *const sides[] = {"forward", "backward"};

    for (int i = 0; i < directions; i++) {
        expansion_name_value(t->expansion, sides[i],
                             slot_of(t, "WeightList")->items[first + 2 * (size_t)i].value);
        reorder_gates(t, sides[i], cell);
    }
    EMIT(directions == 2 ? "%s = Concat forward backward axis=0" : "%s = Identity forward", name);
}

/* Takes `x` through a layer. `first` is the place of its first matrix. */
static void add_layer(struct translator *t, const struct cell *cell, size_t first, int directions,
                      const char *more)
{
    static const char *const states[] = {"h", "c"};
    const size_t biases = slot_of(t, "WeightList")->count / 2;
    const bool is_lstm = cell->gate_count == 4;

    join_directions(t, "W", cell, first, directions);
    join_directions(t, "R", cell, first + 1, directions);
    join_directions(t, "B", cell, biases + first, directions);
    join_directions(t, "state_bias", cell, biases + first + 1, directions);
    EMIT("B = Concat B state_bias axis=1");
    for (int i = 0; i <= is_lstm; i++) {
        expansion_name_value(t->expansion, "given", slot_of(t, "PreState")->items[i].value);
        EMIT("first_%s = Slice given [%zu] [%zu]", states[i], first / 2,
             first / 2 + (size_t)directions);
    }
    EMIT("y h %s = %s x W R B SequenceLength first_h %s direction='%s'", is_lstm ? "c" : "",
         cell->standard, more, directions == 2 ? "bidirectional" : "forward");
    EMIT("y = Transpose y perm=[0,2,1,3]");
    EMIT("x = Reshape y [0,0,-1]");
    /* An empty sequence keeps its first state, where the standard's gives zeros. */
    for (int i = 0; i <= is_lstm; i++) {
        if (slot_of(t, "SequenceLength"))
            EMIT("%s = Where is_empty first_%s %s", states[i], states[i], states[i]);
        EMIT("last_%s = Identity %s", states[i], states[i]);
    }
}

frl_status translate_rnn(struct translator *t)
{
    static const struct cell cells[] = {{.standard = "LSTM", .gate_count = 4, .order = "[0,3,1,2]"},
                                        {.standard = "GRU", .gate_count = 3, .order = "[1,0,2]"},
                                        {.standard = "RNN", .gate_count = 1, .order = "[0]"},
                                        {.standard = "RNN", .gate_count = 1, .order = "[0]"}};
    static const char *const settings[] = {"first_c", "linear_before_reset=1", "",
                                           "activations={Relu,Relu}"};
    const int kind = *choice_of(t, "mode", "LSTM:0 GRU:1 RNN_TANH:2 RNN_RELU:3") - '0';
    const int directions = int_of(t, "is_bidirec", 0) ? 2 : 1;
    const int64_t layers = int_of(t, "num_layers", 1);
    const size_t count = slot_of(t, "WeightList")->count;

    FRL_TRY(t->status);
    PADDLE_CHECK(layers > 0 && layers <= MOST_LAYERS && count == (size_t)(4 * directions * layers),
                 "it has %zu weights for %" PRId64 " layer(s) in %d direction(s)", count, layers,
                 directions);
    PADDLE_CHECK(slot_of(t, "PreState")->count == (kind == 0 ? 2U : 1U),
                 "an LSTM takes two states, and another layer one");
    if (slot_of(t, "SequenceLength")) {
        name_real(t, "zero", 0, type_of(t, "SequenceLength").dtype);
        EMIT("is_empty = Equal SequenceLength zero");
        EMIT("is_empty = Unsqueeze is_empty [1]");
    } else {
        expansion_name_value(t->expansion, "SequenceLength", NULL);
    }
    EMIT("x = Identity Input");
    for (size_t first = 0; first < count / 2; first += 2 * (size_t)directions)
        add_layer(t, &cells[kind], first, directions, settings[kind]);
    EMIT("@0 = Identity x");
    EMIT("@1 = Identity [0]");
    EMIT("@2 = Concat last_h... axis=0");
    if (kind == 0)
        EMIT("@3 = Concat last_c... axis=0");
    return FRL_OK;
}
