/* Layer normalization of a sum, of embeddings, and without the mean. The statistics that these can
 * give for training are left undefined, and so refused. */
#include "ops/contrib/contrib.h"

static frl_status name_epsilon(const struct node *node, struct expansion *e)
{
    float epsilon = 1e-12F;

    FRL_TRY(attribute_float(node, "epsilon", &epsilon));
    expansion_name_number(e, "epsilon", epsilon);
    return FRL_OK;
}

/* The bias goes first, next to the product that can absorb it. */
static void add_skip(const struct node *node, struct expansion *e, int bias)
{
    if (node->inputs[bias])
        expansion_add(e, "biased = Add $0 $%d", bias);
    expansion_add(e, "@3 = Add %s $1", node->inputs[bias] ? "biased" : "$0");
}

static frl_status skip_expand(const struct node *node, struct expansion *e)
{
    FRL_TRY(name_epsilon(node, e));
    add_skip(node, e, 4);
    expansion_add(e, "@0 = LayerNormalization @3 $2 $3 epsilon=epsilon");
    return FRL_OK;
}

static frl_status skip_simplified_expand(const struct node *node, struct expansion *e)
{
    FRL_TRY(name_epsilon(node, e));
    add_skip(node, e, 3);
    expansion_add(e, "@0 = RMSNormalization @3 $2 epsilon=epsilon");
    return FRL_OK;
}

static frl_status simplified_expand(const struct node *node, struct expansion *e)
{
    expansion_add(e, "@0 = RMSNormalization $0 $1 axis=$axis epsilon=$epsilon");
    return FRL_OK;
}

enum {
    WORD_IDS,
    SEGMENT_IDS,
    WORDS,
    POSITIONS,
    SEGMENTS,
    GAMMA,
    BETA,
    MASK,
    POSITION_IDS,
    EMBED_INPUT_COUNT,
    /* The quantized one has no position_ids, but these for each of WORDS .. BETA. */
    FIRST_SCALE = MASK + 1,
    FIRST_ZERO = FIRST_SCALE + MASK - WORDS,
    QUANTIZED_INPUT_COUNT = FIRST_ZERO + MASK - WORDS
};

/* For each item of the batch, how many entries of the mask are 1. */
static void add_mask_index(const struct node *node, struct expansion *e)
{
    if (node->inputs[MASK]) {
        expansion_add(e, "one = CastLike 1 $%d", MASK);
        expansion_add(e, "kept = Equal $%d one", MASK);
    } else {
        expansion_add(e, "shape = Shape $%d", WORD_IDS);
        expansion_add(e, "kept = Expand 0 shape");
    }
    expansion_add(e, "kept = Cast kept to=%d", FRL_INT32);
    expansion_add(e, "@1 = ReduceSum kept [1] keepdims=0");
}

/* Defines `name` as one of WORDS .. BETA in floats; with `rows`, only those. */
static void add_table(const struct node *node, struct expansion *e, const char *name, int input,
                      const char *rows)
{
    expansion_add(e, "%s = %s $%d %s", name, *rows ? "Gather" : "Identity", input, rows);
    if (node->input_count == QUANTIZED_INPUT_COUNT)
        expansion_add(e, "%s = DequantizeLinear %s $%d $%d", name, name,
                      FIRST_SCALE + input - WORDS, FIRST_ZERO + input - WORDS);
}

static frl_status embed_expand(const struct node *node, struct expansion *e)
{
    struct value *const *inputs = node->inputs;

    FRL_CHECK(inputs[WORDS] && inputs[POSITIONS] && inputs[GAMMA] && inputs[BETA], FRL_BAD_MODEL,
              "it needs word_embedding, position_embedding, gamma and beta");
    FRL_CHECK(!inputs[SEGMENT_IDS] == !inputs[SEGMENTS], FRL_BAD_MODEL,
              "segment_ids and segment_embedding must be given together");
    FRL_TRY(name_epsilon(node, e));
    if (node->input_count == EMBED_INPUT_COUNT && inputs[POSITION_IDS]) {
        expansion_add(e, "places = Identity $%d", POSITION_IDS);
    } else {
        expansion_add(e, "shape = Shape $%d", WORD_IDS);
        expansion_add(e, "length = Gather shape 1");
        expansion_add(e, "places = Range 0 length 1");
    }
    add_table(node, e, "words", WORDS, "$0");
    add_table(node, e, "positions", POSITIONS, "places");
    expansion_add(e, "sum = Add words positions");
    if (inputs[SEGMENTS]) {
        add_table(node, e, "segments", SEGMENTS, "$1");
        expansion_add(e, "sum = Add sum segments");
    }
    expansion_add(e, "@2 = Identity sum");
    add_table(node, e, "gamma", GAMMA, "");
    add_table(node, e, "beta", BETA, "");
    expansion_add(e, "@0 = LayerNormalization sum gamma beta epsilon=epsilon");
    add_mask_index(node, e);
    return FRL_OK;
}

const struct op op_contrib_skip_layer_normalization =
    CONTRIB_OP("SkipLayerNormalization", 3, 5, 4, skip_expand);
const struct op op_contrib_skip_simplified_layer_normalization =
    CONTRIB_OP("SkipSimplifiedLayerNormalization", 3, 4, 4, skip_simplified_expand);
const struct op op_contrib_embed_layer_normalization =
    CONTRIB_OP("EmbedLayerNormalization", 1, EMBED_INPUT_COUNT, 3, embed_expand);
const struct op op_contrib_quantized_embed_layer_normalization =
    CONTRIB_OP("QEmbedLayerNormalization", 1, QUANTIZED_INPUT_COUNT, 2, embed_expand);

/* ONNX Runtime writes this one in the standard's domain. */
const struct op op_contrib_simplified_layer_normalization = {
    .name = "SimplifiedLayerNormalization",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 2,
    .expand = simplified_expand,
};
