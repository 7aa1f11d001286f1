/* The operators that are supported. */
#include <string.h>

#include "formats/paddle/translation.h"

#define BOTH(names) names, names
#define UNARY(names, standard)                           \
    {                                                    \
        BOTH(names), "X", translate_plain, standard " X" \
    }
#define BINARY(protobuf, json, standard)                  \
    {                                                     \
        protobuf, json, "X Y", translate_binary, standard \
    }
#define REDUCE(protobuf, json, standard)                           \
    {                                                              \
        protobuf, json, "X ?axis ?dim", translate_reduce, standard \
    }
#define SIZES "X ?OutSize ?SizeTensor ?Scale"

static const struct translation translations[] = {
    {BOTH("conv2d depthwise_conv2d"), "Input Filter", translate_conv},
    {BOTH("conv2d_transpose depthwise_conv2d_transpose"), "Input Filter ?output_size",
     translate_conv_transpose},
    {BOTH("pool2d"), "X ?ksize", translate_pool},
    {"nearest_interp nearest_interp_v2", "nearest_interp legacy_nearest_interp", SIZES,
     translate_interpolation, "nearest"},
    {"bilinear_interp bilinear_interp_v2", "bilinear_interp legacy_bilinear_interp", SIZES,
     translate_interpolation, "linear"},
    {BOTH("pad3d"), "X ?Paddings", translate_pad},
    {BOTH("pixel_shuffle"), "X", translate_pixel_shuffle},

    {BOTH("batch_norm sync_batch_norm"), "X Mean Variance ?Scale ?Bias", translate_batch_norm},
    {BOTH("group_norm instance_norm"), "X ?Scale ?Bias", translate_group_norm},
    {BOTH("layer_norm"), "X ?Scale ?Bias", translate_layer_norm},
    {"matmul matmul_v2 bmm", "matmul legacy_matmul bmm", "X Y", translate_matmul},
    {"mul", "matmul_with_flatten", "X Y", translate_mul},
    {"", "linear_v2", "X Y Bias", translate_linear},
    {"lookup_table lookup_table_v2", "embedding", "Ids W", translate_embedding},
    {BOTH("dropout"), "X ?Seed ?dropout_prob", translate_dropout},
    {BOTH("softmax"), "X", translate_softmax, "Softmax"},
    {BOTH("log_softmax"), "X", translate_softmax, "LogSoftmax"},
    {BOTH("prelu"), "X Alpha", translate_prelu},

    UNARY("assign", "Identity"),
    UNARY("relu", "Relu"),
    UNARY("sigmoid", "Sigmoid"),
    UNARY("tanh", "Tanh"),
    UNARY("exp", "Exp"),
    UNARY("log", "Log"),
    UNARY("sqrt", "Sqrt"),
    UNARY("abs", "Abs"),
    UNARY("floor", "Floor"),
    UNARY("ceil", "Ceil"),
    UNARY("erf", "Erf"),
    UNARY("sin", "Sin"),
    UNARY("cos", "Cos"),
    UNARY("sign", "Sign"),
    UNARY("reciprocal", "Reciprocal"),
    UNARY("mish", "Mish"),
    UNARY("logical_not", "Not"),
    UNARY("square", "Mul X"),
    {BOTH("where"), "Condition X Y", translate_plain, "Where Condition X Y"},
    {BOTH("leaky_relu"), "X", translate_with_alpha, "LeakyRelu"},
    {BOTH("elu"), "X", translate_with_alpha, "Elu"},
    {"hard_sigmoid", "hardsigmoid", "X", translate_hard_sigmoid},
    {"hard_swish", "hardswish", "X", translate_hard_swish},
    {BOTH("swish silu"), "X", translate_swish},
    {BOTH("gelu"), "X", translate_gelu},
    {BOTH("softplus"), "X", translate_softplus},
    {BOTH("clip relu6"), "X ?Min ?Max", translate_clip},
    {BOTH("pow rsqrt"), "X ?FactorTensor", translate_power},
    {BOTH("scale"), "X ?ScaleTensor", translate_scale},
    {BOTH("cast"), "X", translate_cast},

    BINARY("elementwise_add", "add", "Add"),
    BINARY("elementwise_sub", "subtract", "Sub"),
    BINARY("elementwise_mul", "multiply", "Mul"),
    BINARY("elementwise_div", "divide", "Div"),
    BINARY("elementwise_pow", "elementwise_pow", "Pow"),
    BINARY("elementwise_max", "maximum", "Max"),
    BINARY("elementwise_min", "minimum", "Min"),
    BINARY("equal", "equal", "Equal"),
    BINARY("less_than", "less_than", "Less"),
    BINARY("less_equal", "less_equal", "LessOrEqual"),
    BINARY("greater_than", "greater_than", "Greater"),
    BINARY("greater_equal", "greater_equal", "GreaterOrEqual"),
    BINARY("logical_and", "logical_and", "And"),
    BINARY("logical_or", "logical_or", "Or"),
    {BOTH("not_equal"), "X Y", translate_not_equal},
    {"elementwise_floordiv", "floor_divide", "X Y", translate_floor_divide},
    {"elementwise_mod", "remainder", "X Y", translate_remainder},
    {"sum", "add_n", "X", translate_add_all},

    REDUCE("reduce_mean", "mean", "ReduceMean"),
    REDUCE("reduce_sum", "sum", "ReduceSum"),
    REDUCE("reduce_max", "max", "ReduceMax"),
    REDUCE("reduce_min", "min", "ReduceMin"),
    {"arg_max", "argmax", "X ?axis", translate_arg, "ArgMax"},
    {"arg_min", "argmin", "X ?axis", translate_arg, "ArgMin"},
    {BOTH("p_norm"), "X", translate_norm},
    {BOTH("cumsum"), "X ?axis", translate_cumsum},

    {"shape", "shape shape64", "Input", translate_shape},
    {"reshape reshape2", "reshape", "X ?Shape", translate_reshape},
    {"flatten_contiguous_range flatten flatten2", "flatten", "X", translate_flatten},
    {"transpose transpose2", "transpose", "X", translate_transpose},
    {"squeeze squeeze2", "squeeze", "X ?axes", translate_squeeze},
    {"unsqueeze unsqueeze2", "unsqueeze", "X ?AxesTensor", translate_unsqueeze},
    {BOTH("slice strided_slice"), "Input ?StartsTensor ?EndsTensor ?StridesTensor",
     translate_slice},
    {BOTH("concat"), "X ?AxisTensor", translate_concat},
    {BOTH("stack"), "X", translate_stack},
    {BOTH("split"), "X ?sections ?AxisTensor", translate_split},
    {"", "split_with_num", "X ?AxisTensor", translate_split},
    {"expand_v2", "expand", "X ?Shape", translate_expand},
    {"tile expand", "tile", "X ?RepeatTimes", translate_tile},
    {BOTH("gather"), "X Index ?Axis", translate_gather},
    {"fill_constant", "full full_with_tensor", "?ValueTensor ?ShapeTensor", translate_fill},
    {"fill_any_like fill_zeros_like", "full_like", "X ?ValueTensor", translate_fill},
    {"range", "arange", "Start End Step", translate_range},
};

const struct translation *translation_at(size_t index)
{
    return index < COUNT_OF(translations) ? &translations[index] : NULL;
}

frl_string paddle_slot_name(const struct translation *translation, size_t index)
{
    const char *slots = translation->slots;
    frl_string word = next_word(&slots);

    for (; index > 0 && word.length; index--)
        word = next_word(&slots);
    return *word.data == '?' ? (frl_string){word.data + 1, word.length - 1} : word;
}

static frl_status name_slots(struct translator *t)
{
    const char *slots = t->op->translation->slots;

    for (frl_string word; (word = next_word(&slots)).length;) {
        const bool is_optional = *word.data == '?';
        const char *name = NULL;

        FRL_TRY(
            region_string(&t->scratch, word.data + is_optional, word.length - is_optional, &name));
        const struct paddle_slot *slot = slot_of(t, name);

        PADDLE_CHECK(slot || is_optional, "it lacks its input %s", name);
        for (size_t i = 0; slot && i < slot->count; i++) {
            FRL_CHECK(slot->items[i].type.dtype, FRL_UNSUPPORTED,
                      "its input \"%s\" is no tensor of numbers", slot->items[i].name);
            expansion_name_value(t->expansion, slot->name, slot->items[i].value);
        }
    }
    return FRL_OK;
}

static frl_status expand(const struct node *node, struct expansion *expansion)
{
    struct translator t = {(const struct paddle_op *)node->op, node, expansion};
    frl_status status = name_slots(&t);

    if (status == FRL_OK)
        status = t.op->translation->function(&t);
    region_free(&t.scratch);
    return t.status != FRL_OK ? t.status : status;
}

void paddle_look_up(struct paddle_op *op)
{
    op->op = (struct op){op->type,
                         "paddle",
                         .max_inputs = VARIADIC,
                         .min_outputs = 1,
                         .max_outputs = VARIADIC,
                         .expand = expand};
    for (const struct translation *row = translations; row < translations + COUNT_OF(translations);
         row++) {
        const char *names = op->is_json ? row->json_names : row->protobuf_names;

        for (frl_string word; (word = next_word(&names)).length;) {
            if (word.length == strlen(op->type) && memcmp(word.data, op->type, word.length) == 0)
                op->translation = row;
        }
    }
}
