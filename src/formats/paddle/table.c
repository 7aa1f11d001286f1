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
#define BOUNDS "?StartsTensorList ?EndsTensorList ?StepsTensorList"
#define BOXES "BBoxes Scores ?RoisNum ?BBoxes@lod"

static const struct translation translations[] = {
    {BOTH("conv2d depthwise_conv2d"), "Input Filter", translate_conv},
    {BOTH("conv2d_transpose depthwise_conv2d_transpose"), "Input Filter ?output_size",
     translate_conv_transpose},
    {BOTH("pool2d"), "X ?ksize", translate_pool},
    {"nearest_interp nearest_interp_v2", "nearest_interp legacy_nearest_interp", SIZES,
     translate_interpolation, "nearest"},
    {"bilinear_interp bilinear_interp_v2", "bilinear_interp legacy_bilinear_interp", SIZES,
     translate_interpolation, "linear"},
    {"linear_interp linear_interp_v2 trilinear_interp trilinear_interp_v2",
     "linear_interp trilinear_interp", SIZES, translate_interpolation, "linear"},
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

    {"assign share_data", "assign assign_out assign_array share_data", "X", translate_plain,
     "Identity X"},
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
    UNARY("softsign", "Softsign"),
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
    {BOTH("increment"), "X", translate_increment},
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
    BINARY("logical_xor", "logical_xor", "Xor"),
    {BOTH("bitwise_and"), "X Y", translate_bitwise, "And X Y"},
    {BOTH("bitwise_or"), "X Y", translate_bitwise, "Or X Y"},
    {BOTH("bitwise_not"), "X", translate_bitwise, "Not X"},
    {"cos_sim", "", "X Y", translate_cosine},
    {BOTH("not_equal"), "X Y", translate_not_equal},
    {"elementwise_floordiv", "floor_divide", "X Y", translate_floor_divide},
    {"elementwise_mod", "remainder", "X Y", translate_remainder},
    {"sum", "add_n", "X", translate_add_all},

    REDUCE("reduce_mean", "mean", "ReduceMean"),
    REDUCE("reduce_sum", "sum", "ReduceSum"),
    REDUCE("reduce_max", "max", "ReduceMax"),
    REDUCE("reduce_min", "min", "ReduceMin"),
    REDUCE("reduce_prod", "prod", "ReduceProd"),
    REDUCE("reduce_any", "any", "ReduceMax"),
    REDUCE("reduce_all", "all", "ReduceMin"),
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
    {"expand_as_v2", "expand_as", "X ?Y", translate_expand, "as"},
    {"tile expand", "tile", "X ?RepeatTimes", translate_tile},
    {BOTH("gather"), "X Index ?Axis", translate_gather},
    {"fill_constant", "full full_with_tensor", "?ValueTensor ?ShapeTensor", translate_fill},
    {"fill_any_like fill_zeros_like", "full_like", "X ?ValueTensor", translate_fill},
    {"fill_constant_batch_size_like", "full_batch_size_like", "Input", translate_fill_batch},
    {"range", "arange", "Start End Step", translate_range},

    {"top_k top_k_v2", "topk", "X ?K", translate_top_k, .results = "Out Indices"},
    {BOTH("argsort"), "X", translate_argsort, .results = "Out Indices"},
    {"one_hot one_hot_v2", "one_hot", "X ?depth_tensor", translate_one_hot},
    {BOTH("meshgrid"), "X", translate_meshgrid},
    {BOTH("gather_nd"), "X Index", translate_plain, "GatherND X Index"},
    {BOTH("index_select"), "X Index", translate_along_axis, "Gather X Index"},
    {BOTH("index_sample"), "X Index", translate_plain, "GatherElements X Index axis=1"},
    {BOTH("take_along_axis"), "Input Index", translate_along_axis, "GatherElements Input Index",
     "Result"},
    {"size", "numel", "Input", translate_size},
    {"where_index", "nonzero", "Condition", translate_nonzero},
    {BOTH("masked_select"), "X Mask", translate_masked_select},
    {BOTH("scatter"), "X Ids Updates", translate_scatter},
    {BOTH("scatter_nd_add"), "X Index Updates", translate_plain,
     "ScatterND X Index Updates reduction='add'"},
    {BOTH("index_put"), "x indices value", translate_index_put, .results = "out"},
    {BOTH("set_value"), "Input " BOUNDS " ?ValueTensor", translate_set_value},
    {"", "set_value_with_tensor", "Input ValueTensor " BOUNDS, translate_set_value},
    {BOTH("einsum"), "Operands", translate_einsum},
    {BOTH("roll"), "X ?ShiftsTensor", translate_roll},
    {BOTH("flip"), "X", translate_flip},
    {"tril_triu", "tril triu", "X", translate_triangle},
    {BOTH("unstack unbind"), "X", translate_unstack},

    {"gru", "", "Input Weight ?Bias ?H0 Input@lod", translate_gru, .results = "Hidden"},
    {"lstm", "", "Input Weight ?Bias ?H0 ?C0 Input@lod", translate_lstm, .results = "Hidden Cell"},
    {BOTH("rnn"), "Input PreState WeightList ?SequenceLength", translate_rnn,
     .results = "Out DropoutState State"},

    {BOTH("prior_box"), "Input Image", translate_prior_box, .results = "Boxes Variances"},
    {BOTH("box_coder"), "PriorBox ?PriorBoxVar TargetBox", translate_box_coder,
     .results = "OutputBox"},
    {BOTH("yolo_box"), "X ImgSize", translate_yolo_box, .results = "Boxes Scores"},
    {"multiclass_nms", "", BOXES, translate_multiclass_nms, "rows", "Out @lod"},
    {"multiclass_nms2", "", BOXES, translate_multiclass_nms, "rows index", "Out Index @lod"},
    {BOTH("multiclass_nms3"), BOXES, translate_multiclass_nms, "rows index counts",
     "Out Index NmsRoisNum"},
    {BOTH("roi_align"), "X ROIs ?RoisNum ?ROIs@lod", translate_roi_align},
    {"grid_sampler", "grid_sample", "X Grid", translate_grid_sample},

    {BOTH("quantize_linear"), "X Scale", translate_quantize, .results = "Y OutScale"},
    {"fake_quantize_abs_max fake_quantize_range_abs_max fake_quantize_moving_average_abs_max "
     "fake_channel_wise_quantize_abs_max",
     "", "X ?InScale", translate_quantize, .results = "Out OutScale"},
    {BOTH("fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max "
          "fake_channel_wise_quantize_dequantize_abs_max"),
     "X ?InScale", translate_quantize, "and back", "Out OutScale"},
    {"dequantize_linear fake_dequantize_max_abs dequantize_abs_max", "dequantize_linear", "X Scale",
     translate_dequantize},
    {"fake_channel_wise_dequantize_max_abs", "", "X Scales", translate_dequantize_channels},
    {BOTH("moving_average_abs_max_scale"), "X", translate_plain, "Identity X", "Out"},

    {"sequence_pool", "", "X X@lod", translate_sequence_pool},
    {"sequence_softmax", "", "X X@lod", translate_sequence_softmax},
    {"sequence_reverse", "", "X X@lod", translate_sequence_reverse},
    {"sequence_conv", "", "X Filter X@lod", translate_sequence_conv},
    {"sequence_expand", "", "X Y ?X@lod Y@lod", translate_sequence_expand, .results = "Out ?@lod"},
    {"sequence_expand_as", "", "X Y Y@lod", translate_sequence_expand, "as", "Out @lod"},
    {"sequence_concat", "", "X X@lod", translate_sequence_concat, .results = "Out @lod"},
    {"sequence_pad", "", "X PadValue X@lod", translate_sequence_pad, .results = "Out Length"},
    {"sequence_unpad", "", "X Length", translate_sequence_unpad, .results = "Out @lod"},
    {BOTH("sequence_mask"), "X ?MaxLenTensor", translate_sequence_mask},
    {"lod_reset", "", "X ?Y ?Y@lod", translate_lod_reset, .results = "Out @lod"},
    {"im2sequence", "", "X", translate_image_to_sequence, .results = "Out @lod"},
    {"ctc_align", "", "Input Input@lod", translate_ctc_align, .results = "Output @lod"},
    {"crf_decoding", "", "Emission Transition ?Length ?Emission@lod", translate_crf,
     .results = "ViterbiPath"},
    {BOTH("viterbi_decode"), "Input Transition Length", translate_viterbi,
     .results = "Scores Path"},

    {BOTH("while"), "Condition"},
    {"conditional_block conditional_block_infer", "if", "Cond"},
    {"select_input", "", "Mask"},
    {"", "create_array", "", translate_plain, "SequenceEmpty"},
    {"write_to_array", "array_write", "Out X I", translate_array_write},
    {"read_from_array", "array_read slice_array_dense", "X I", translate_plain, "SequenceAt X I"},
    {"lod_array_length", "array_length", "X", translate_array_length},
    {"tensor_array_to_tensor", "array_to_tensor", "X", translate_array_join},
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
            FRL_CHECK(slot->items[i].type.dtype || slot->items[i].type.is_array, FRL_UNSUPPORTED,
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
        if (has_word(op->is_json ? row->json_names : row->protobuf_names, op->type))
            op->translation = row;
    }
}
