/* NegativeLogLikelihoodLoss and SoftmaxCrossEntropyLoss: scores [batch, classes, ...], labels
 * [batch, ...] and weights [classes]. */
#include "ops/expansion.h"
#include "ops/index/elements.h"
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
    bool ignores;
    int64_t ignored_label;
    int reduction;
};

static frl_status loss_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const reductions[] = {"mean", "sum", "none", NULL};
    struct loss_params *loss = params;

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
    return FRL_OK;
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

    for (int64_t i = 0, item = 0, place = 0; i < count; i++) {
        int64_t label = index_read(labels, i);
        double value = 0;

        if (!loss->ignores || label != loss->ignored_label) {
            OP_CHECK(label >= 0 && label < classes,
                     "label %" PRId64 " is out of range for %" PRId64 " classes", label, classes);
            double weight =
                op_has_input(call, WEIGHTS) ? real_get(&call->inputs[WEIGHTS], label) : 1;

            value = -weight * real_get(scores, (item * classes + label) * step + place);
            total += value;
            total_weight += weight;
        }
        if (loss->reduction == REDUCE_NONE)
            real_set(call->outputs, i, value);
        if (++place == step) {
            place = 0;
            item++;
        }
    }
    if (loss->reduction != REDUCE_NONE)
        real_set(call->outputs, 0, loss->reduction == REDUCE_MEAN ? total / total_weight : total);
    return FRL_OK;
}

const struct op op_negative_log_likelihood_loss = {
    .name = "NegativeLogLikelihoodLoss",
    .since = 12,
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .same_type = INPUT_BIT(WEIGHTS),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct loss_params),
    .parse = loss_parse,
    .shape = loss_shape,
    .run = loss_run,
};

static frl_status cross_entropy_expand(const struct node *node, struct expansion *expansion)
{
    expansion_add(expansion, "@1 = LogSoftmax $0 axis=1");
    expansion_add(expansion, "@0 = NegativeLogLikelihoodLoss @1 $1 $2 *");
    return FRL_OK;
}

const struct op op_softmax_cross_entropy_loss = {
    .name = "SoftmaxCrossEntropyLoss",
    .since = 12,
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 2,
    .dtypes = DTYPES_FLOAT,
    .expand = cross_entropy_expand,
};
