/* Gelu, BiasGelu, FastGelu and QuickGelu. */
#include "ops/contrib/contrib.h"

static frl_status add_gelu(const struct node *node, struct expansion *e, const char *approximation)
{
    bool biased = node->input_count > 1 && node->inputs[1];

    if (biased)
        expansion_add(e, "sum = Add $0 $1");
    expansion_add(e, "@0 = Gelu %s approximate='%s'", biased ? "sum" : "$0", approximation);
    return FRL_OK;
}

static frl_status gelu_expand(const struct node *node, struct expansion *e)
{
    return add_gelu(node, e, "none");
}

static frl_status fast_gelu_expand(const struct node *node, struct expansion *e)
{
    return add_gelu(node, e, "tanh");
}

static frl_status quick_gelu_expand(const struct node *node, struct expansion *e)
{
    float alpha = 1.702F;

    FRL_TRY(attribute_float(node, "alpha", &alpha));
    expansion_name_number(e, "alpha", alpha);
    expansion_add(e, "@0 = Swish $0 alpha=alpha");
    return FRL_OK;
}

const struct op op_contrib_gelu = CONTRIB_OP("Gelu", 1, 1, 1, gelu_expand);
const struct op op_contrib_bias_gelu = CONTRIB_OP("BiasGelu", 2, 2, 1, gelu_expand);
const struct op op_contrib_fast_gelu = CONTRIB_OP("FastGelu", 1, 2, 1, fast_gelu_expand);
const struct op op_contrib_quick_gelu = CONTRIB_OP("QuickGelu", 1, 1, 1, quick_gelu_expand);
