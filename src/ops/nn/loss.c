/* NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss: scores [batch, classes, ...], labels
 * [batch, ...] and weights [classes]. */
#include <math.h>

#include "ops/arguments.h"
#include "ops/real.h"

enum {
    SCORES,
    LABELS,
    WEIGHTS
};

enum reduction {
    REDUCE_MEAN,
    REDUCE_SUM,
    REDUCE_NONE
};

struct loss_params {
    bool applies_softmax;
    bool ignores;
    int64_t ignored_label;
    int reduction;
};

static frl_status loss_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    struct loss_params *loss = params;

    loss->applies_softmax = node_is(node, "SoftmaxCrossEntropyLoss");
    loss->ignores = attribute_find(node, "ignore_index") != NULL;
    FRL_TRY(attribute_int(node, "ignore_index", &loss->ignored_label));
    return attribute_choice(node, "reduction", reductions, &loss->reduction);
}

static frl_status loss_shape(const struct op_call *call)
{
    const struct loss_params *loss = call->params;
    const struct view *scores = &call->inputs[SCORES];
    const struct shape *weights = &call->inputs[WEIGHTS].shape;

    OP_CHECK(scores->shape.rank >= 2, "the scores must be [batch,classes,...], not %s",
             shape_format(&scores->shape).text);
    struct shape labels = {scores->shape.rank - 1, {scores->shape.dims[0]}};

    for (int axis = 1; axis < labels.rank; axis++)
        labels.dims[axis] = scores->shape.dims[axis + 1];
    FRL_TRY(argument_check_dtype(&call->inputs[LABELS], DTYPES_INDEX, "a label"));
    OP_CHECK(shape_equal(&call->inputs[LABELS].shape, &labels), "the labels must be %s, not %s",
             shape_format(&labels).text, shape_format(&call->inputs[LABELS].shape).text);
    OP_CHECK(!op_has_input(call, WEIGHTS) ||
                 (weights->rank == 1 && weights->dims[0] == scores->shape.dims[1]),
             "the weights must be [%" PRId64 "], not %s", scores->shape.dims[1],
             shape_format(weights).text);
    call->outputs[0].dtype = scores->dtype;
    call->outputs[0].shape = loss->reduction == REDUCE_NONE ? labels : (struct shape){0};
    if (loss->applies_softmax) {
        call->outputs[1].dtype = scores->dtype;
        call->outputs[1].shape = scores->shape;
    }
    return FRL_OK;
}

/* A score's log-probability is score - largest - log_total, subtracted in that order. */
struct softmax_shift {
    double largest, log_total;
};

/* For the scores at first, first + step, ...; writes their log-probabilities if they are wanted. */
static struct softmax_shift log_softmax(const struct op_call *call, int64_t first, int64_t step)
{
    const struct view *scores = &call->inputs[SCORES];
    int64_t end = first + scores->shape.dims[1] * step;
    int64_t best = first;
    double rest = 0;

    if (first == end)
        return (struct softmax_shift){0};
    for (int64_t i = first; i < end; i += step)
        best = real_get(scores, i) > real_get(scores, best) ? i : best;
    struct softmax_shift shift = {.largest = real_get(scores, best)};

    /* The best score's term is 1, and adding it would round a small loss away. */
    for (int64_t i = first; i < end; i += step)
        rest += i == best ? 0 : exp(real_get(scores, i) - shift.largest);
    shift.log_total = log1p(rest);
    for (int64_t i = first; call->output_count > 1 && i < end; i += step)
        real_set(&call->outputs[1], i, real_get(scores, i) - shift.largest - shift.log_total);
    return shift;
}

static frl_status loss_run(const struct op_call *call)
{
    const struct loss_params *loss = call->params;
    const struct view *scores = &call->inputs[SCORES];
    const struct view *labels = &call->inputs[LABELS];
    int64_t classes = scores->shape.dims[1];
    int64_t step = shape_span(&scores->shape, 2, scores->shape.rank);
    int64_t count = shape_count(&labels->shape);
    double total = 0;
    double total_weight = 0;

    for (int64_t i = 0; i < count; i++) {
        int64_t label = element_get_int(labels->dtype, labels->data, i);
        int64_t first = i / step * classes * step + i % step;
        struct softmax_shift shift =
            loss->applies_softmax ? log_softmax(call, first, step) : (struct softmax_shift){0};
        double value = 0;

        if (!loss->ignores || label != loss->ignored_label) {
            OP_CHECK(label >= 0 && label < classes,
                     "label %" PRId64 " is out of range for %" PRId64 " classes", label, classes);
            double weight =
                op_has_input(call, WEIGHTS) ? real_get(&call->inputs[WEIGHTS], label) : 1;

            value = -weight *
                    (real_get(scores, first + label * step) - shift.largest - shift.log_total);
            total += value;
            total_weight += weight;
        }
        if (loss->reduction == REDUCE_NONE)
            real_set(call->outputs, i, value);
    }
    if (loss->reduction != REDUCE_NONE)
        real_set(call->outputs, 0, loss->reduction == REDUCE_MEAN ? total / total_weight : total);
    return FRL_OK;
}

#define LOSS_OP(op_name, outputs)                                                                \
    {                                                                                            \
        .name = (op_name), .since = 12, .min_inputs = 2, .max_inputs = 3, .min_outputs = 1,      \
        .max_outputs = (outputs), .dtypes = DTYPES_FLOAT, .same_type = INPUT_BIT(WEIGHTS),       \
        .flags = OP_WIDENS_HALF, .params_size = sizeof(struct loss_params), .parse = loss_parse, \
        .shape = loss_shape, .run = loss_run,                                                    \
    }

const struct op op_negative_log_likelihood_loss = LOSS_OP("NegativeLogLikelihoodLoss", 1);
const struct op op_softmax_cross_entropy_loss = LOSS_OP("SoftmaxCrossEntropyLoss", 2);
