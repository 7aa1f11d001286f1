/* The attributes and shapes of RNN, GRU and LSTM. */
#include "ops/recurrent/layer.h"

#include <math.h>
#include <strings.h>

#include "ops/arguments.h"

struct cell {
    enum cell_kind kind;
    int gate_count;
    size_t activation_count;
    enum gate_function defaults[MAX_GATE_ACTIVATIONS];
};

/* A function takes alpha, or alpha and beta, or neither. */
static const struct {
    const char *name;
    int parameter_count;
    float alpha, beta;
} functions[] = {
    [GATE_SIGMOID] = {"Sigmoid"},
    [GATE_TANH] = {"Tanh"},
    [GATE_RELU] = {"Relu"},
    [GATE_AFFINE] = {.name = "Affine", .parameter_count = 2, .alpha = 1},
    [GATE_LEAKY_RELU] = {.name = "LeakyRelu", .parameter_count = 1, .alpha = 0.01F},
    [GATE_THRESHOLDED_RELU] = {.name = "ThresholdedRelu", .parameter_count = 1, .alpha = 1},
    [GATE_SCALED_TANH] = {.name = "ScaledTanh", .parameter_count = 2, .alpha = 1, .beta = 1},
    [GATE_HARD_SIGMOID] = {.name = "HardSigmoid",
                           .parameter_count = 2,
                           .alpha = 0.2F,
                           .beta = 0.5F},
    [GATE_ELU] = {.name = "Elu", .parameter_count = 1, .alpha = 1},
    [GATE_SOFTSIGN] = {"Softsign"},
    [GATE_SOFTPLUS] = {"Softplus"},
};

/* Exporters differ in how they capitalize the names. */
static frl_status find_function(const char *name, enum gate_function *out)
{
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        if (strcasecmp(functions[i].name, name) == 0) {
            *out = (enum gate_function)i;
            return FRL_OK;
        }
    }
    return FRL_FAIL(FRL_UNSUPPORTED, "the activation \"%s\" is not supported", name);
}

static float take_or(struct float_list *list, float otherwise)
{
    if (list->count == 0)
        return otherwise;
    list->count--;
    return *list->items++;
}

static frl_status parse_activations(const struct node *node, const struct cell *cell,
                                    struct layer_params *layer)
{
    size_t count = cell->activation_count * (size_t)layer->direction_count;
    struct string_list names = {0};
    struct float_list alphas = {0};
    struct float_list betas = {0};

    FRL_TRY(attribute_strings(node, "activations", &names));
    FRL_TRY(attribute_floats(node, "activation_alpha", &alphas));
    FRL_TRY(attribute_floats(node, "activation_beta", &betas));
    /* The standard's default for RNN lists two, whatever the direction. */
    FRL_CHECK(!names.count || names.count == count || (cell->kind == CELL_RNN && names.count == 2),
              FRL_BAD_MODEL, "it has %zu activations, and needs %zu", names.count, count);
    for (size_t i = 0; i < count; i++) {
        size_t place = i % cell->activation_count;
        struct gate_activation *activation = &layer->activations[i / cell->activation_count][place];

        activation->function = cell->defaults[place];
        if (names.count)
            FRL_TRY(find_function(names.items[i].data, &activation->function));
        if (functions[activation->function].parameter_count > 0)
            activation->alpha = take_or(&alphas, functions[activation->function].alpha);
        if (functions[activation->function].parameter_count > 1)
            activation->beta = take_or(&betas, functions[activation->function].beta);
    }
    return FRL_OK;
}

static frl_status layer_parse(const struct node *node, struct region *region, void *params)
{
    enum {
        FORWARD,
        REVERSE,
        BIDIRECTIONAL
    };
    static const char *const directions[] = {"forward", "reverse", "bidirectional", NULL};
    const struct cell *cell = node->op->variant;
    struct layer_params *layer = params;
    int direction = FORWARD;
    int64_t layout = 0;

    *layer = (struct layer_params){
        .cell = cell->kind, .gate_count = cell->gate_count, .hidden_size = -1, .clip = INFINITY};
    FRL_TRY(attribute_choice(node, "direction", directions, &direction));
    layer->direction_count = direction == BIDIRECTIONAL ? 2 : 1;
    layer->ends_reversed = direction != FORWARD;
    FRL_TRY(attribute_int(node, "layout", &layout));
    FRL_CHECK(layout == 0 || layout == 1, FRL_BAD_MODEL, "the layout must be 0 or 1");
    layer->batch_first = layout;
    FRL_TRY(attribute_float(node, "clip", &layer->clip));
    FRL_CHECK(layer->clip > 0, FRL_BAD_MODEL, "the clip threshold must be positive");
    FRL_TRY(attribute_int(node, "hidden_size", &layer->hidden_size));
    FRL_TRY(attribute_bool(node, "input_forget", &layer->input_forget));
    FRL_TRY(attribute_bool(node, "linear_before_reset", &layer->linear_before_reset));
    return parse_activations(node, cell, layer);
}

struct layer_sizes layer_sizes_of(const struct op_call *call)
{
    bool batch_first = ((const struct layer_params *)call->params)->batch_first;
    const int64_t *x = call->inputs[LAYER_X].shape.dims;
    const struct view *r = &call->inputs[LAYER_R];

    return (struct layer_sizes){x[batch_first], x[!batch_first], x[2],
                                r->shape.dims[dtype_in(r->dtype, DTYPES_FLOAT) ? 2 : 1]};
}

static frl_status check_inputs(const struct op_call *call, const struct shape *state)
{
    const struct layer_params *layer = call->params;
    struct layer_sizes sizes = layer_sizes_of(call);
    int64_t directions = layer->direction_count;
    int64_t width = layer->gate_count * sizes.hidden;
    const struct {
        const char *name;
        struct shape shape;
    } wanted[] = {
        [LAYER_W] = {"W", {3, {directions, width, sizes.input}}},
        [LAYER_R] = {"R", {3, {directions, width, sizes.hidden}}},
        [LAYER_B] = {"B", {2, {directions, 2 * width}}},
        [LAYER_LENGTHS] = {"sequence_lens", {1, {sizes.batch}}},
        [LAYER_INITIAL_H] = {"initial_h", *state},
        [LAYER_INITIAL_C] = {"initial_c", *state},
        [LAYER_PEEPHOLES] = {"P", {2, {directions, 3 * sizes.hidden}}},
    };

    OP_CHECK(layer->hidden_size == -1 || layer->hidden_size == sizes.hidden,
             "hidden_size is %" PRId64 ", but R is %s", layer->hidden_size,
             shape_format(&call->inputs[LAYER_R].shape).text);
    for (size_t i = LAYER_W; i < COUNT_OF(wanted); i++) {
        OP_CHECK(!op_has_input(call, i) || shape_equal(&call->inputs[i].shape, &wanted[i].shape),
                 "%s must be %s, not %s", wanted[i].name, shape_format(&wanted[i].shape).text,
                 shape_format(&call->inputs[i].shape).text);
    }
    if (!op_has_input(call, LAYER_LENGTHS))
        return FRL_OK;
    return argument_check_dtype(&call->inputs[LAYER_LENGTHS], DTYPES_INDEX, "sequence_lens");
}

static frl_status layer_shape(const struct op_call *call)
{
    const struct layer_params *layer = call->params;
    const struct view *x = &call->inputs[LAYER_X];
    int64_t directions = layer->direction_count;

    OP_CHECK(x->shape.rank == 3 && call->inputs[LAYER_R].shape.rank == 3,
             "X and R must have rank 3, not the shapes %s and %s", shape_format(&x->shape).text,
             shape_format(&call->inputs[LAYER_R].shape).text);
    struct layer_sizes sizes = layer_sizes_of(call);
    struct shape y = {4, {sizes.steps, directions, sizes.batch, sizes.hidden}};
    struct shape state = {3, {directions, sizes.batch, sizes.hidden}};

    if (layer->batch_first) {
        y = (struct shape){4, {sizes.batch, sizes.steps, directions, sizes.hidden}};
        state = (struct shape){3, {sizes.batch, directions, sizes.hidden}};
    }
    for (size_t i = 0; i < call->output_count; i++)
        call->outputs[i] = (struct view){x->dtype, i == LAYER_Y ? y : state, NULL};
    return check_inputs(call, &state);
}

frl_status layer_check_lengths(const struct view *lengths, struct layer_sizes sizes)
{
    for (int64_t i = 0; lengths->dtype != FRL_UNDEFINED && i < sizes.batch; i++) {
        int64_t length = element_get_int(lengths->dtype, lengths->data, i);

        OP_CHECK(length >= 0 && length <= sizes.steps,
                 "sequence_lens holds %" PRId64 ", but X has %" PRId64 " steps", length,
                 sizes.steps);
    }
    return FRL_OK;
}

static frl_status layer_run(const struct op_call *call)
{
    FRL_TRY(layer_check_lengths(&call->inputs[LAYER_LENGTHS], layer_sizes_of(call)));
    return call->inputs[LAYER_X].dtype == FRL_FLOAT32 ? layer_run_float32(call)
                                                      : layer_run_float64(call);
}

static double layer_flops(const struct op_call *call)
{
    const struct layer_params *layer = call->params;
    struct layer_sizes sizes = layer_sizes_of(call);

    return 2.0 * layer->gate_count * (double)shape_count(&call->outputs[LAYER_Y].shape) *
           (double)(sizes.input + sizes.hidden);
}

#define LAYER_OP(op_name, last_input, last_output, cell)                                        \
    {                                                                                           \
        .name = (op_name), .min_inputs = 3, .max_inputs = (last_input) + 1, .min_outputs = 1,   \
        .max_outputs = (last_output) + 1, .dtypes = DTYPES_FLOAT,                               \
        .same_type = ~INPUT_BIT(LAYER_LENGTHS), .flags = OP_WIDENS_HALF,                        \
        .params_size = sizeof(struct layer_params), .parse = layer_parse, .shape = layer_shape, \
        .run = layer_run, .flops = layer_flops, .variant = &(cell)                              \
    }

static const struct cell rnn = {
    .kind = CELL_RNN, .gate_count = 1, .activation_count = 1, .defaults = {GATE_TANH}};
static const struct cell gru = {.kind = CELL_GRU,
                                .gate_count = 3,
                                .activation_count = 2,
                                .defaults = {GATE_SIGMOID, GATE_TANH}};
const struct cell layer_lstm_cell = {.kind = CELL_LSTM,
                                     .gate_count = 4,
                                     .activation_count = 3,
                                     .defaults = {GATE_SIGMOID, GATE_TANH, GATE_TANH}};

const struct op op_rnn = LAYER_OP("RNN", LAYER_INITIAL_H, LAYER_FINAL_H, rnn);
const struct op op_gru = LAYER_OP("GRU", LAYER_INITIAL_H, LAYER_FINAL_H, gru);
const struct op op_lstm = LAYER_OP("LSTM", LAYER_PEEPHOLES, LAYER_FINAL_C, layer_lstm_cell);
