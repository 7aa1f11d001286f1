/* An LSTM's memory after each step, which the standard's gives only after the last. With the
 * hidden states known, all that is left of the recurrence is element by element. */
#include <math.h>

#include "ops/paddle/operators.h"

enum {
    GATES,
    FIRST,
    PEEPHOLES,
    OFFSETS
};

static frl_status parse(const struct node *node, struct region *region, void *is_reverse)
{
    return attribute_bool(node, "reverse", is_reverse);
}

static frl_status shape(const struct op_call *call)
{
    const struct shape *gates = &call->inputs[GATES].shape;

    FRL_TRY(offsets_check_type(&call->inputs[OFFSETS]));
    const int64_t hidden = gates->rank == 2 ? gates->dims[1] / 4 : 0,
                  count = call->inputs[OFFSETS].shape.dims[0] - 1;

    OP_CHECK(hidden > 0 && gates->dims[1] == 4 * hidden &&
                 shape_equal(&call->inputs[FIRST].shape, &(struct shape){2, {count, hidden}}) &&
                 shape_count(&call->inputs[PEEPHOLES].shape) == 3 * hidden,
             "its first state or its peepholes do not suit gates of %s", shape_format(gates).text);
    call->outputs[0] = (struct view){call->inputs[GATES].dtype, {2, {gates->dims[0], hidden}}};
    return FRL_OK;
}

/* The gates begin with the candidate, the input gate and the forget gate. */
static void advance(const float *gates, const float *peepholes, const float *before, int64_t hidden,
                    float *out)
{
    for (int64_t i = 0; i < hidden; i++) {
        const float input = gates[hidden + i] + before[i] * peepholes[i],
                    forget = gates[2 * hidden + i] + before[i] * peepholes[hidden + i];

        out[i] = tanhf(gates[i]) / (1 + expf(-input)) + before[i] / (1 + expf(-forget));
    }
}

static frl_status run(const struct op_call *call)
{
    const int64_t *bounds = call->inputs[OFFSETS].data, hidden = call->outputs[0].shape.dims[1];
    const bool is_reverse = *(const bool *)call->params;

    FRL_TRY(offsets_check(&call->inputs[OFFSETS], &call->inputs[GATES]));
    for (int64_t i = 0; i < call->inputs[FIRST].shape.dims[0]; i++) {
        const float *before = (const float *)call->inputs[FIRST].data + i * hidden;

        for (int64_t step = 0; step < bounds[i + 1] - bounds[i]; step++) {
            const int64_t row = is_reverse ? bounds[i + 1] - 1 - step : bounds[i] + step;
            float *out = (float *)call->outputs[0].data + row * hidden;

            advance((const float *)call->inputs[GATES].data + row * 4 * hidden,
                    call->inputs[PEEPHOLES].data, before, hidden, out);
            before = out;
        }
    }
    return FRL_OK;
}

const struct op op_lstm_cells = {
    PADDLE_OP("LstmCells", 4, 4, 1),
    .dtypes = DTYPES_SINGLE,
    .same_type = ~INPUT_BIT(OFFSETS),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(bool),
    .parse = parse,
    .shape = shape,
    .run = run,
};
