/* Recognizing attention. How an exporter splits the heads does not matter: those nodes are views.
 */
#include <math.h>

#include "ops/core/normalize.h"
#include "ops/reduce/einsum_views.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

struct attention {
    struct fusion fusion;
    struct value *inputs[ATTENTION_KEY_FACTOR + 1];
    struct fused_attention_params params;
    double scale;
};

/* Takes constant factors off `value` and into the scale, if one other factor remains. */
static struct value *unscaled(struct attention *attention, struct value *value)
{
    struct fusion trial = attention->fusion;
    struct product_terms terms;

    if (!fusion_add_product(&trial, value, false, &terms) || terms.count != 1)
        return value;
    attention->fusion = trial;
    attention->scale *= terms.coefficient;
    return terms.factors[0];
}

/* PyTorch computes the scale's root from the query's shape, and multiplies all the keys by it. */
static void take_key_factor(struct attention *attention)
{
    struct node *product = sole_producer(attention->inputs[ATTENTION_KEY], &op_mul);

    if (product && node_is(product->inputs[1]->producer, &op_sqrt) &&
        fusion_add(&attention->fusion, product)) {
        attention->inputs[ATTENTION_KEY] = product->inputs[0];
        attention->inputs[ATTENTION_KEY_FACTOR] = product->inputs[1];
    }
}

/* Exporters cast to float32 around a softmax, which is computed so anyway. With `may_narrow`, the
 * last cast may be back to the values' type. */
static struct value *before_casts(struct attention *attention, struct value *value, bool may_narrow)
{
    struct node *cast = sole_producer(value, &op_cast);
    frl_dtype to = FRL_UNDEFINED;

    if (!cast || attribute_dtype(cast, "to", &to) != FRL_OK ||
        !(to == FRL_FLOAT32 || (may_narrow && dtype_in(to, DTYPES_HALF))) ||
        !fusion_add(&attention->fusion, cast))
        return value;
    return before_casts(attention, cast->inputs[0], false);
}

static bool match_scores(struct attention *attention, struct value *scores)
{
    struct node *product =
        fusion_add(&attention->fusion, sole_producer(unscaled(attention, scores), &op_matmul));

    if (!product || product->inputs[1]->constant)
        return false;
    attention->inputs[ATTENTION_QUERY] = unscaled(attention, product->inputs[0]);
    attention->inputs[ATTENTION_KEY] = unscaled(attention, product->inputs[1]);
    take_key_factor(attention);
    return true;
}

static bool match_logits(struct attention *attention, struct value *logits)
{
    struct node *add = fusion_add(&attention->fusion, sole_producer(logits, &op_add));

    for (int side = 0; add && side < 2; side++) {
        struct attention trial = *attention;

        trial.inputs[ATTENTION_MASK] = add->inputs[!side];
        if (match_scores(&trial, add->inputs[side])) {
            *attention = trial;
            return true;
        }
    }
    return !add && match_scores(attention, logits);
}

/* The softmax behind `probabilities`, which may be Where(IsNaN(p), 0, p). */
static struct node *match_softmax(struct attention *attention, const struct value *probabilities)
{
    struct node *guard = fusion_add(&attention->fusion, sole_producer(probabilities, &op_where));

    if (!guard)
        return fusion_add(&attention->fusion, sole_producer(probabilities, &op_softmax));
    const struct value *raw = guard->inputs[2];
    struct node *test = fusion_add(&attention->fusion, sole_producer(guard->inputs[0], &op_is_nan));

    if (!test || test->inputs[0] != raw || raw->use_count != 2 ||
        !is_scalar_near(guard->inputs[1], 0) || !node_is(raw->producer, &op_softmax))
        return NULL;
    attention->params.zero_nan = true;
    return fusion_add(&attention->fusion, raw->producer);
}

/* Einsum broadcasts each factor to the other, which changes nothing where the fusion holds. */
static struct node *match_einsum_softmax(struct attention *attention, const struct node *product)
{
    struct node *left = sole_producer(product->inputs[0], &op_einsum_view);
    struct node *right = sole_producer(product->inputs[1], &op_einsum_view);

    if (!left || !right || left->input_count != 2 || right->input_count != 2 ||
        left->inputs[0] != right->inputs[1] || left->inputs[0]->use_count != 2 ||
        !node_is(left->inputs[0]->producer, &op_softmax))
        return NULL;
    fusion_add(&attention->fusion, left);
    fusion_add(&attention->fusion, right);
    attention->inputs[ATTENTION_VALUE] = right->inputs[0];
    return fusion_add(&attention->fusion, left->inputs[0]->producer);
}

frl_status fuse_attention(struct graph *graph, struct node *node)
{
    struct attention attention = {.scale = 1};

    if (!node_is(node, &op_matmul) || node->inputs[1]->constant)
        return FRL_OK;
    fusion_add(&attention.fusion, node);
    attention.inputs[ATTENTION_VALUE] = node->inputs[1];
    const struct node *softmax = match_einsum_softmax(&attention, node);

    softmax = softmax ? softmax
                      : match_softmax(&attention, before_casts(&attention, node->inputs[0], true));
    if (!softmax ||
        !match_logits(&attention, before_casts(&attention, softmax->inputs[0], false)) ||
        !isnormal((float)attention.scale))
        return FRL_OK;
    attention.params.scale = (float)attention.scale;
    attention.params.softmax_axis = ((const struct softmax_params *)softmax->params)->axis;
    return fusion_commit(graph, &attention.fusion,
                         &(struct fused_node){.op = &op_fused_attention,
                                              .root = node,
                                              .inputs = attention.inputs,
                                              .input_count = COUNT_OF(attention.inputs),
                                              .params = &attention.params});
}
