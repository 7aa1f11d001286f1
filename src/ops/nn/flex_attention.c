/* FlexAttention: attention with subgraphs that change the scores and the probabilities. */
#include "ops/expansion.h"

#define EMIT(...) expansion_add(e, __VA_ARGS__)

enum {
    OWN_INPUTS = 3
};

static void reshape(struct expansion *e, const char *result, const char *value, const char *sizes)
{
    EMIT("shape = Concat %s axis=0", sizes);
    EMIT("%s = Reshape %s shape allowzero=1", result, value);
}

/* The queries of the heads that share keys go through the products as one longer run. */
static void spell_scores(const struct node *node, struct expansion *e)
{
    EMIT("batch = Shape $0 end=1");
    EMIT("rows = Shape $0 end=3");
    EMIT("depth = Shape $0 start=3");
    EMIT("groups = Shape $1 start=1 end=2");
    EMIT("length = Shape $1 start=2 end=3");
    EMIT("run = Shape $0 start=1 end=3");
    EMIT("run = ReduceProd run");
    EMIT("run = Div run groups");
    reshape(e, "queries", "$0", "batch groups run depth");
    EMIT("keys = Transpose $1 perm=[0,1,3,2]");
    if (attribute_find(node, "scale")) {
        EMIT("queries = Mul queries scale~$0");
    } else {
        EMIT("size = CastLike depth $0");
        EMIT("root = Sqrt size");
        EMIT("queries = Div queries root");
    }
    EMIT("scores = MatMul queries keys");
    reshape(e, "scores", "scores", "rows length");
}

static frl_status flex_expand(const struct node *node, struct expansion *e)
{
    struct graph *on_scores = NULL, *on_probabilities = NULL;
    float scale = 1;

    FRL_TRY(attribute_graph(node, "score_mod", &on_scores));
    FRL_TRY(attribute_graph(node, "prob_mod", &on_probabilities));
    if (!on_scores && !on_probabilities) {
        EMIT("@0 = Attention $0 $1 $2 scale=$scale softmax_precision=$softmax_precision");
        return FRL_OK;
    }
    const struct graph *first = on_scores ? on_scores : on_probabilities;
    frl_dtype precision =
        first->input_ports.count ? first->input_ports.items[0].dtype : FRL_UNDEFINED;

    FRL_CHECK(first->first_capture >= OWN_INPUTS, FRL_BAD_MODEL, "it needs Q, K and V");
    FRL_TRY(attribute_dtype(node, "softmax_precision", &precision));
    FRL_TRY(attribute_float(node, "scale", &scale));
    expansion_name_number(e, "scale", scale);
    spell_scores(node, e);
    if (precision != FRL_UNDEFINED)
        EMIT("scores = Cast scores to=%d", precision);
    if (on_scores)
        expansion_inline(e, on_scores, "scores");
    EMIT("shares = Softmax scores axis=-1");
    if (on_probabilities)
        expansion_inline(e, on_probabilities, "shares");
    reshape(e, "shares", "shares", "batch groups run length");
    EMIT("values = CastLike $2 shares");
    EMIT("sums = MatMul shares values");
    EMIT("width = Shape $2 start=3");
    reshape(e, "sums", "sums", "rows width");
    EMIT("@0 = CastLike sums $2");
    return FRL_OK;
}

const struct op op_flex_attention = {
    .name = "FlexAttention",
    .domain = "ai.onnx.preview",
    .since = 1,
    .min_inputs = OWN_INPUTS,
    .max_inputs = VARIADIC, /* what the subgraphs capture follows */
    .min_outputs = 1,
    .max_outputs = 1,
    .expand = flex_expand,
};
