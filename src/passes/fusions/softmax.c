/* Recognizing Softmax and LogSoftmax as the standard's functions spell them out. The operator is
 * faster, and keeps the logarithm of a probability that rounds to 1. */
#include "ops/reduce/reduce.h"
#include "passes/tools/fold.h"
#include "passes/tools/match.h"
#include "passes/tools/rewrites.h"

/* Whether the node reduces `input` along one axis, which it keeps. */
static bool reduces_one_axis(const struct node *node, const struct value *input, int64_t *axis)
{
    if (!node || node->inputs[0] != input)
        return false;
    const struct reduce_params *params = node->params;
    const struct constant *listed =
        node->input_count > 1 && node->inputs[1] ? node->inputs[1]->constant : NULL;
    struct int_list axes = params->axes;

    if (!axes.items && listed && listed->view.dtype == FRL_INT64 && listed->view.data)
        axes = (struct int_list){listed->view.data, (size_t)shape_count(&listed->view.shape)};
    *axis = axes.count == 1 ? axes.items[0] : 0;
    return axes.count == 1 && params->keep_dims;
}

frl_status find_softmax(struct graph *graph, struct node *root)
{
    const bool is_logarithm = node_is(root, &op_sub);
    int64_t axis = 0, summed_axis = 0;

    if (!is_logarithm && !node_is(root, &op_div))
        return FRL_OK;
    struct node *logarithm = is_logarithm ? sole_producer(root->inputs[1], &op_log) : NULL;
    struct node *sum =
        sole_producer(logarithm ? logarithm->inputs[0] : root->inputs[1], &op_reduce_sum);
    struct node *exponential =
        sum && is_logarithm == (logarithm != NULL) ? sum->inputs[0]->producer : NULL;
    struct node *shift = node_is(exponential, &op_exp) ? exponential->inputs[0]->producer : NULL;

    if (!node_is(shift, &op_sub) ||
        root->inputs[0] != (is_logarithm ? shift : exponential)->outputs[0] ||
        shift->outputs[0]->use_count != 1U + is_logarithm ||
        exponential->outputs[0]->use_count != 2U - is_logarithm)
        return FRL_OK;
    struct node *highest = sole_producer(shift->inputs[1], &op_reduce_max);
    struct node *const members[] = {root, logarithm, sum, exponential, shift, highest};
    struct value *result = NULL;

    if (!reduces_one_axis(highest, shift->inputs[0], &axis) ||
        !reduces_one_axis(sum, exponential->outputs[0], &summed_axis) || axis != summed_axis)
        return FRL_OK;
    FRL_TRY(add_node(graph, root,
                     &(struct node_recipe){.op = is_logarithm ? &op_log_softmax : &op_softmax,
                                           .inputs = shift->inputs,
                                           .input_count = 1,
                                           .axis = &axis,
                                           .outputs = root->outputs,
                                           .output_count = 1},
                     &result));
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        if (members[i])
            node_list_remove(&graph->nodes, members[i]);
    }
    return FRL_OK;
}
