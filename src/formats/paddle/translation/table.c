/* The operators that are supported. */
#include "formats/paddle/translation/table.h"

#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"

#define BOTH(names) .protobuf_names = (names), .json_names = (names)
#define UNARY(names, standard)                                                          \
    {                                                                                   \
        BOTH(names), .slots = "X", .function = translate_plain, .detail = standard " X" \
    }
#define BINARY(protobuf, json, standard)                                    \
    {                                                                       \
        .protobuf_names = (protobuf), .json_names = (json), .slots = "X Y", \
        .function = translate_binary, .detail = (standard)                  \
    }
#define REDUCE(protobuf, json, standard)                                             \
    {                                                                                \
        .protobuf_names = (protobuf), .json_names = (json), .slots = "X ?axis ?dim", \
        .function = translate_reduce, .detail = (standard)                           \
    }
#define SIZES "X ?OutSize ?SizeTensor ?Scale"
#define BOUNDS "?StartsTensorList ?EndsTensorList ?StepsTensorList"
#define BOXES "BBoxes Scores ?RoisNum ?BBoxes@lod"

static const struct translation translations[] = {
    {BOTH("conv2d depthwise_conv2d"), .slots = "Input Filter", .function = translate_conv},
    {BOTH("conv2d_transpose depthwise_conv2d_transpose"), .slots = "Input Filter ?output_size",
     .function = translate_conv_transpose},
    {BOTH("pool2d"), .slots = "X ?ksize", .function = translate_pool},
    {.protobuf_names = "nearest_interp nearest_interp_v2",
     .json_names = "nearest_interp legacy_nearest_interp",
     .slots = SIZES,
     .function = translate_interpolation,
     .detail = "nearest"},
    {.protobuf_names = "bilinear_interp bilinear_interp_v2",
     .json_names = "bilinear_interp legacy_bilinear_interp",
     .slots = SIZES,
     .function = translate_interpolation,
     .detail = "linear"},
    {.protobuf_names = "linear_interp linear_interp_v2 trilinear_interp trilinear_interp_v2",
     .json_names = "linear_interp trilinear_interp",
     .slots = SIZES,
     .function = translate_interpolation,
     .detail = "linear"},
    {BOTH("pad3d"), .slots = "X ?Paddings", .function = translate_pad},
    {BOTH("pixel_shuffle"), .slots = "X", .function = translate_pixel_shuffle},

    {BOTH("batch_norm sync_batch_norm"), .slots = "X Mean Variance ?Scale ?Bias",
     .function = translate_batch_norm},
    {BOTH("group_norm instance_norm"), .slots = "X ?Scale ?Bias", .function = translate_group_norm},
    {BOTH("layer_norm"), .slots = "X ?Scale ?Bias", .function = translate_layer_norm},
    {.protobuf_names = "matmul matmul_v2 bmm",
     .json_names = "matmul legacy_matmul bmm",
     .slots = "X Y",
     .function = translate_matmul},
    {.protobuf_names = "mul",
     .json_names = "matmul_with_flatten",
     .slots = "X Y",
     .function = translate_mul},
    {.protobuf_names = "",
     .json_names = "linear_v2",
     .slots = "X Y Bias",
     .function = translate_linear},
    {.protobuf_names = "lookup_table lookup_table_v2",
     .json_names = "embedding",
     .slots = "Ids W",
     .function = translate_embedding},
    {BOTH("dropout"), .slots = "X ?Seed ?dropout_prob", .function = translate_dropout},
    {BOTH("softmax"), .slots = "X", .function = translate_softmax, .detail = "Softmax"},
    {BOTH("log_softmax"), .slots = "X", .function = translate_softmax, .detail = "LogSoftmax"},
    {BOTH("prelu"), .slots = "X Alpha", .function = translate_prelu},

    {.protobuf_names = "assign share_data",
     .json_names = "assign assign_out assign_array share_data",
     .slots = "X",
     .function = translate_plain,
     .detail = "Identity X"},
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
    {BOTH("where"), .slots = "Condition X Y", .function = translate_plain,
     .detail = "Where Condition X Y"},
    {BOTH("leaky_relu"), .slots = "X", .function = translate_with_alpha, .detail = "LeakyRelu"},
    {BOTH("elu"), .slots = "X", .function = translate_with_alpha, .detail = "Elu"},
    {.protobuf_names = "hard_sigmoid",
     .json_names = "hardsigmoid",
     .slots = "X",
     .function = translate_hard_sigmoid},
    {.protobuf_names = "hard_swish",
     .json_names = "hardswish",
     .slots = "X",
     .function = translate_hard_swish},
    {BOTH("swish silu"), .slots = "X", .function = translate_swish},
    {BOTH("gelu"), .slots = "X", .function = translate_gelu},
    {BOTH("softplus"), .slots = "X", .function = translate_softplus},
    {BOTH("clip relu6"), .slots = "X ?Min ?Max", .function = translate_clip},
    {BOTH("pow rsqrt"), .slots = "X ?FactorTensor", .function = translate_power},
    {BOTH("scale"), .slots = "X ?ScaleTensor", .function = translate_scale},
    {BOTH("increment"), .slots = "X", .function = translate_increment},
    {BOTH("cast"), .slots = "X", .function = translate_cast},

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
    {BOTH("bitwise_and"), .slots = "X Y", .function = translate_bitwise, .detail = "And X Y"},
    {BOTH("bitwise_or"), .slots = "X Y", .function = translate_bitwise, .detail = "Or X Y"},
    {BOTH("bitwise_not"), .slots = "X", .function = translate_bitwise, .detail = "Not X"},
    {.protobuf_names = "cos_sim", .json_names = "", .slots = "X Y", .function = translate_cosine},
    {BOTH("not_equal"), .slots = "X Y", .function = translate_not_equal},
    {.protobuf_names = "elementwise_floordiv",
     .json_names = "floor_divide",
     .slots = "X Y",
     .function = translate_floor_divide},
    {.protobuf_names = "elementwise_mod",
     .json_names = "remainder",
     .slots = "X Y",
     .function = translate_remainder},
    {.protobuf_names = "sum", .json_names = "add_n", .slots = "X", .function = translate_add_all},

    REDUCE("reduce_mean", "mean", "ReduceMean"),
    REDUCE("reduce_sum", "sum", "ReduceSum"),
    REDUCE("reduce_max", "max", "ReduceMax"),
    REDUCE("reduce_min", "min", "ReduceMin"),
    REDUCE("reduce_prod", "prod", "ReduceProd"),
    REDUCE("reduce_any", "any", "ReduceMax"),
    REDUCE("reduce_all", "all", "ReduceMin"),
    {.protobuf_names = "arg_max",
     .json_names = "argmax",
     .slots = "X ?axis",
     .function = translate_arg,
     .detail = "ArgMax"},
    {.protobuf_names = "arg_min",
     .json_names = "argmin",
     .slots = "X ?axis",
     .function = translate_arg,
     .detail = "ArgMin"},
    {BOTH("p_norm"), .slots = "X", .function = translate_norm},
    {BOTH("cumsum"), .slots = "X ?axis", .function = translate_cumsum},

    {.protobuf_names = "shape",
     .json_names = "shape shape64",
     .slots = "Input",
     .function = translate_shape},
    {.protobuf_names = "reshape reshape2",
     .json_names = "reshape",
     .slots = "X ?Shape",
     .function = translate_reshape},
    {.protobuf_names = "flatten_contiguous_range flatten flatten2",
     .json_names = "flatten",
     .slots = "X",
     .function = translate_flatten},
    {.protobuf_names = "transpose transpose2",
     .json_names = "transpose",
     .slots = "X",
     .function = translate_transpose},
    {.protobuf_names = "squeeze squeeze2",
     .json_names = "squeeze",
     .slots = "X ?axes",
     .function = translate_squeeze},
    {.protobuf_names = "unsqueeze unsqueeze2",
     .json_names = "unsqueeze",
     .slots = "X ?AxesTensor",
     .function = translate_unsqueeze},
    {BOTH("slice strided_slice"), .slots = "Input ?StartsTensor ?EndsTensor ?StridesTensor",
     .function = translate_slice},
    {BOTH("concat"), .slots = "X ?AxisTensor", .function = translate_concat},
    {BOTH("stack"), .slots = "X", .function = translate_stack},
    {BOTH("split"), .slots = "X ?sections ?AxisTensor", .function = translate_split},
    {.protobuf_names = "",
     .json_names = "split_with_num",
     .slots = "X ?AxisTensor",
     .function = translate_split},
    {.protobuf_names = "expand_v2",
     .json_names = "expand",
     .slots = "X ?Shape",
     .function = translate_expand},
    {.protobuf_names = "expand_as_v2",
     .json_names = "expand_as",
     .slots = "X ?Y",
     .function = translate_expand,
     .detail = "as"},
    {.protobuf_names = "tile expand",
     .json_names = "tile",
     .slots = "X ?RepeatTimes",
     .function = translate_tile},
    {BOTH("gather"), .slots = "X Index ?Axis", .function = translate_gather},
    {.protobuf_names = "fill_constant",
     .json_names = "full full_with_tensor",
     .slots = "?ValueTensor ?ShapeTensor",
     .function = translate_fill},
    {.protobuf_names = "fill_any_like fill_zeros_like",
     .json_names = "full_like",
     .slots = "X ?ValueTensor",
     .function = translate_fill},
    {.protobuf_names = "fill_constant_batch_size_like",
     .json_names = "full_batch_size_like",
     .slots = "Input",
     .function = translate_fill_batch},
    {.protobuf_names = "range",
     .json_names = "arange",
     .slots = "Start End Step",
     .function = translate_range},

    {.protobuf_names = "top_k top_k_v2",
     .json_names = "topk",
     .slots = "X ?K",
     .function = translate_top_k,
     .results = "Out Indices"},
    {BOTH("argsort"), .slots = "X", .function = translate_argsort, .results = "Out Indices"},
    {.protobuf_names = "one_hot one_hot_v2",
     .json_names = "one_hot",
     .slots = "X ?depth_tensor",
     .function = translate_one_hot},
    {BOTH("meshgrid"), .slots = "X", .function = translate_meshgrid},
    {BOTH("gather_nd"), .slots = "X Index", .function = translate_plain,
     .detail = "GatherND X Index"},
    {BOTH("index_select"), .slots = "X Index", .function = translate_along_axis,
     .detail = "Gather X Index"},
    {BOTH("index_sample"), .slots = "X Index", .function = translate_plain,
     .detail = "GatherElements X Index axis=1"},
    {BOTH("take_along_axis"), .slots = "Input Index", .function = translate_along_axis,
     .detail = "GatherElements Input Index", .results = "Result"},
    {.protobuf_names = "size", .json_names = "numel", .slots = "Input", .function = translate_size},
    {.protobuf_names = "where_index",
     .json_names = "nonzero",
     .slots = "Condition",
     .function = translate_nonzero},
    {BOTH("masked_select"), .slots = "X Mask", .function = translate_masked_select},
    {BOTH("scatter"), .slots = "X Ids Updates", .function = translate_scatter},
    {BOTH("scatter_nd_add"), .slots = "X Index Updates", .function = translate_plain,
     .detail = "ScatterND X Index Updates reduction='add'"},
    {BOTH("index_put"), .slots = "x indices value", .function = translate_index_put,
     .results = "out"},
    {BOTH("set_value"), .slots = "Input " BOUNDS " ?ValueTensor", .function = translate_set_value},
    {.protobuf_names = "",
     .json_names = "set_value_with_tensor",
     .slots = "Input ValueTensor " BOUNDS,
     .function = translate_set_value},
    {BOTH("einsum"), .slots = "Operands", .function = translate_einsum},
    {BOTH("roll"), .slots = "X ?ShiftsTensor", .function = translate_roll},
    {BOTH("flip"), .slots = "X", .function = translate_flip},
    {.protobuf_names = "tril_triu",
     .json_names = "tril triu",
     .slots = "X",
     .function = translate_triangle},
    {BOTH("unstack unbind"), .slots = "X", .function = translate_unstack},

    {.protobuf_names = "gru",
     .json_names = "",
     .slots = "Input Weight ?Bias ?H0 Input@lod",
     .function = translate_gru,
     .results = "Hidden"},
    {.protobuf_names = "lstm",
     .json_names = "",
     .slots = "Input Weight ?Bias ?H0 ?C0 Input@lod",
     .function = translate_lstm,
     .results = "Hidden Cell"},
    {BOTH("rnn"), .slots = "Input PreState WeightList ?SequenceLength", .function = translate_rnn,
     .results = "Out DropoutState State"},

    {BOTH("prior_box"), .slots = "Input Image", .function = translate_prior_box,
     .results = "Boxes Variances"},
    {BOTH("box_coder"), .slots = "PriorBox ?PriorBoxVar TargetBox", .function = translate_box_coder,
     .results = "OutputBox"},
    {BOTH("yolo_box"), .slots = "X ImgSize", .function = translate_yolo_box,
     .results = "Boxes Scores"},
    {.protobuf_names = "multiclass_nms",
     .json_names = "",
     .slots = BOXES,
     .function = translate_multiclass_nms,
     .detail = "rows",
     .results = "Out @lod"},
    {.protobuf_names = "multiclass_nms2",
     .json_names = "",
     .slots = BOXES,
     .function = translate_multiclass_nms,
     .detail = "rows index",
     .results = "Out Index @lod"},
    {BOTH("multiclass_nms3"), .slots = BOXES, .function = translate_multiclass_nms,
     .detail = "rows index counts", .results = "Out Index NmsRoisNum"},
    {BOTH("roi_align"), .slots = "X ROIs ?RoisNum ?ROIs@lod", .function = translate_roi_align},
    {.protobuf_names = "grid_sampler",
     .json_names = "grid_sample",
     .slots = "X Grid",
     .function = translate_grid_sample},

    {BOTH("quantize_linear"), .slots = "X Scale", .function = translate_quantize,
     .results = "Y OutScale"},
    {.protobuf_names =
         "fake_quantize_abs_max fake_quantize_range_abs_max fake_quantize_moving_average_abs_max "
         "fake_channel_wise_quantize_abs_max",
     .json_names = "",
     .slots = "X ?InScale",
     .function = translate_quantize,
     .results = "Out OutScale"},
    {BOTH("fake_quantize_dequantize_abs_max fake_quantize_dequantize_moving_average_abs_max "
          "fake_channel_wise_quantize_dequantize_abs_max"),
     .slots = "X ?InScale", .function = translate_quantize, .detail = "and back",
     .results = "Out OutScale"},
    {.protobuf_names = "dequantize_linear fake_dequantize_max_abs dequantize_abs_max",
     .json_names = "dequantize_linear",
     .slots = "X Scale",
     .function = translate_dequantize},
    {.protobuf_names = "fake_channel_wise_dequantize_max_abs",
     .json_names = "",
     .slots = "X Scales",
     .function = translate_dequantize_channels},
    {BOTH("moving_average_abs_max_scale"), .slots = "X", .function = translate_plain,
     .detail = "Identity X", .results = "Out"},

    {.protobuf_names = "sequence_pool",
     .json_names = "",
     .slots = "X X@lod",
     .function = translate_sequence_pool},
    {.protobuf_names = "sequence_softmax",
     .json_names = "",
     .slots = "X X@lod",
     .function = translate_sequence_softmax},
    {.protobuf_names = "sequence_reverse",
     .json_names = "",
     .slots = "X X@lod",
     .function = translate_sequence_reverse},
    {.protobuf_names = "sequence_conv",
     .json_names = "",
     .slots = "X Filter X@lod",
     .function = translate_sequence_conv},
    {.protobuf_names = "sequence_expand",
     .json_names = "",
     .slots = "X Y ?X@lod Y@lod",
     .function = translate_sequence_expand,
     .results = "Out ?@lod"},
    {.protobuf_names = "sequence_expand_as",
     .json_names = "",
     .slots = "X Y Y@lod",
     .function = translate_sequence_expand,
     .detail = "as",
     .results = "Out @lod"},
    {.protobuf_names = "sequence_concat",
     .json_names = "",
     .slots = "X X@lod",
     .function = translate_sequence_concat,
     .results = "Out @lod"},
    {.protobuf_names = "sequence_pad",
     .json_names = "",
     .slots = "X PadValue X@lod",
     .function = translate_sequence_pad,
     .results = "Out Length"},
    {.protobuf_names = "sequence_unpad",
     .json_names = "",
     .slots = "X Length",
     .function = translate_sequence_unpad,
     .results = "Out @lod"},
    {BOTH("sequence_mask"), .slots = "X ?MaxLenTensor", .function = translate_sequence_mask},
    {.protobuf_names = "lod_reset",
     .json_names = "",
     .slots = "X ?Y ?Y@lod",
     .function = translate_lod_reset,
     .results = "Out @lod"},
    {.protobuf_names = "im2sequence",
     .json_names = "",
     .slots = "X",
     .function = translate_image_to_sequence,
     .results = "Out @lod"},
    {.protobuf_names = "ctc_align",
     .json_names = "",
     .slots = "Input Input@lod",
     .function = translate_ctc_align,
     .results = "Output @lod"},
    {.protobuf_names = "crf_decoding",
     .json_names = "",
     .slots = "Emission Transition ?Length ?Emission@lod",
     .function = translate_crf,
     .results = "ViterbiPath"},
    {BOTH("viterbi_decode"), .slots = "Input Transition Length", .function = translate_viterbi,
     .results = "Scores Path"},

    {BOTH("while"), .slots = "Condition"},
    {.protobuf_names = "conditional_block conditional_block_infer",
     .json_names = "if",
     .slots = "Cond"},
    {.protobuf_names = "select_input", .json_names = "", .slots = "Mask"},
    {.protobuf_names = "",
     .json_names = "create_array",
     .slots = "",
     .function = translate_plain,
     .detail = "SequenceEmpty"},
    {.protobuf_names = "write_to_array",
     .json_names = "array_write",
     .slots = "Out X I",
     .function = translate_array_write},
    {.protobuf_names = "read_from_array",
     .json_names = "array_read slice_array_dense",
     .slots = "X I",
     .function = translate_plain,
     .detail = "SequenceAt X I"},
    {.protobuf_names = "lod_array_length",
     .json_names = "array_length",
     .slots = "X",
     .function = translate_array_length},
    {.protobuf_names = "tensor_array_to_tensor",
     .json_names = "array_to_tensor",
     .slots = "X",
     .function = translate_array_join},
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
