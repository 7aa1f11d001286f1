/* FusedMatMul, FusedGemm and FusedConv. */
#include <string.h>

#include "ops/arguments.h"
#include "ops/contrib/contrib.h"

/* Orient is a Transpose for any rank. A vector stays as it is. */
struct orient_params {
    bool batch; /* first, the leading axis moves to the place before the last */
    bool swap;  /* then the last two change places */
};

static frl_status orient_parse(const struct node *node, struct region *region, void *params)
{
    struct orient_params *orient = params;

    FRL_TRY(attribute_bool(node, "batch", &orient->batch));
    return attribute_bool(node, "swap", &orient->swap);
}

static int source_axis(const struct op_call *call, int axis)
{
    const struct orient_params *orient = call->params;
    int last = call->inputs[0].shape.rank - 1;

    if (orient->swap && last > 0 && axis >= last - 1)
        axis = axis == last ? last - 1 : last;
    return orient->batch && axis < last ? (axis + 1) % last : axis;
}

static frl_status orient_shape(const struct op_call *call)
{
    const struct orient_params *orient = call->params;
    const struct shape *input = &call->inputs[0].shape;

    OP_CHECK(!orient->batch || input->rank >= 3,
             "transBatchA and transBatchB need a rank of 3 or more, not the shape %s",
             shape_format(input).text);
    FRL_TRY(op_shape_like_input(call));
    for (int axis = 0; axis < input->rank; axis++)
        call->outputs[0].shape.dims[axis] = input->dims[source_axis(call, axis)];
    return FRL_OK;
}

static void orient_restride(const struct op_call *call, size_t index, const struct layout *input,
                            struct layout *output)
{
    *output = *input;
    for (int axis = 0; axis < call->inputs[0].shape.rank; axis++)
        output->strides[axis] = input->strides[source_axis(call, axis)];
}

static const struct op op_orient = {
    .name = "Orient",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct orient_params),
    .parse = orient_parse,
    .shape = orient_shape,
    .restride = orient_restride,
};

static frl_status fused_matmul_expand(const struct node *node, struct expansion *e)
{
    /* Constant weights take the factor at load. Either way it comes before the sums, which could
     * overflow half precision without it. */
    char scaled = node->inputs[1]->constant ? 'b' : 'a';
    float alpha = 1;

    FRL_TRY(attribute_float(node, "alpha", &alpha));
    expansion_name_number(e, "alpha", alpha);
    expansion_add_private(e, &op_orient, "a = Orient $0 batch=$transBatchA swap=$transA");
    expansion_add_private(e, &op_orient, "b = Orient $1 batch=$transBatchB swap=$transB");
    if (alpha != 1)
        expansion_add(e, "%c = Mul %c alpha~%c", scaled, scaled, scaled);
    expansion_add(e, "@0 = MatMul a b");
    return FRL_OK;
}

static const struct activation {
    const char *name;
    size_t parameter_count;
    const char *arguments; /* of FusedConv's node, from activation_params */
} activations[] = {
    {.name = "Relu", .arguments = ""},
    {.name = "Tanh", .arguments = ""},
    {.name = "Sigmoid", .arguments = ""},
    {.name = "HardSwish", .arguments = ""},
    {.name = "Softplus", .arguments = ""},
    {.name = "Softsign", .arguments = ""},
    {.name = "LeakyRelu", .parameter_count = 1, .arguments = "alpha=first"},
    {.name = "Elu", .parameter_count = 1, .arguments = "alpha=first"},
    {.name = "ThresholdedRelu", .parameter_count = 1, .arguments = "alpha=first"},
    {.name = "HardSigmoid", .parameter_count = 2, .arguments = "alpha=first beta=second"},
    {.name = "Selu", .parameter_count = 2, .arguments = "alpha=first gamma=second"},
    {.name = "Clip", .parameter_count = 2, .arguments = "first~$1 second~$1"},
};

static frl_status find_activation(const struct node *node, const struct activation **out)
{
    static const struct activation none = {.name = "Identity", .arguments = ""};
    const char *name = "";

    FRL_TRY(attribute_string(node, "activation", &name));
    *out = *name ? NULL : &none;
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        if (strcmp(activations[i].name, name) == 0)
            *out = &activations[i];
    }
    FRL_CHECK(*out, FRL_UNSUPPORTED, "the activation \"%s\" is not supported", name);
    return FRL_OK;
}

static frl_status fused_gemm_expand(const struct node *node, struct expansion *e)
{
    const struct activation *activation = NULL;

    FRL_TRY(find_activation(node, &activation));
    FRL_CHECK(strcmp(activation->name, "Clip") != 0, FRL_UNSUPPORTED,
              "the activation \"Clip\" is not supported");
    expansion_add(e, "product = Gemm $0 $1 $2 *");
    expansion_add(
        e, "@0 = %s product alpha=$activation_alpha beta=$activation_beta gamma=$activation_gamma",
        activation->name);
    return FRL_OK;
}

static frl_status fused_conv_expand(const struct node *node, struct expansion *e)
{
    const struct activation *activation = NULL;
    struct float_list parameters = {0};

    FRL_TRY(find_activation(node, &activation));
    FRL_TRY(attribute_floats(node, "activation_params", &parameters));
    FRL_CHECK(parameters.count >= activation->parameter_count, FRL_BAD_MODEL,
              "%s needs %zu activation_params, not %zu", activation->name,
              activation->parameter_count, parameters.count);
    for (size_t i = 0; i < activation->parameter_count; i++)
        expansion_name_number(e, i == 0 ? "first" : "second", parameters.items[i]);
    expansion_add(e, "sum = Conv $0 $1 $2 *");
    if (node->inputs[3])
        expansion_add(e, "sum = Add sum $3");
    expansion_add(e, "@0 = %s sum %s", activation->name, activation->arguments);
    return FRL_OK;
}

const struct op op_contrib_fused_matmul = CONTRIB_OP("FusedMatMul", 2, 2, 1, fused_matmul_expand);
const struct op op_contrib_fused_gemm = CONTRIB_OP("FusedGemm", 2, 3, 1, fused_gemm_expand);
const struct op op_contrib_fused_conv = CONTRIB_OP("FusedConv", 2, 4, 1, fused_conv_expand);
