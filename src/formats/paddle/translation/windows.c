/* Convolution, pooling, resizing and padding. */
#include <stdio.h>
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/layers.h"
#include "formats/paddle/translation/translators.h"

/* The strides and the padding, as attributes of a line. */
struct window_text {
    char text[2 * sizeof(struct list_text) + 32];
};

static frl_status read_pair(struct translator *t, const char *names, int64_t otherwise,
                            int64_t out[2])
{
    const struct int_list list = ints_of(t, names);

    PADDLE_CHECK(list.count <= 2, "its \"%s\" has %zu numbers", names, list.count);
    out[0] = list.count ? list.items[0] : otherwise;
    out[1] = list.count ? list.items[list.count - 1] : otherwise;
    return FRL_OK;
}

static struct list_text pair_text(const int64_t pair[2])
{
    return list_text((struct int_list){pair, 2});
}

static frl_status describe_window(struct translator *t, struct window_text *out)
{
    const struct int_list given = ints_of(t, "paddings");
    const size_t step = given.count / 2;
    int64_t strides[2], pads[4] = {0};

    FRL_TRY(read_pair(t, "strides", 1, strides));
    PADDLE_CHECK(given.count == 0 || given.count == 2 || given.count == 4, "it has %zu paddings",
                 given.count);
    /* From [height, width], or [top, bottom, left, right]. */
    for (size_t i = 0; i < 4 && given.count && !text_is(t, "padding_algorithm", "VALID"); i++)
        pads[i] = given.items[i % 2 * step + i / 2 * (step - 1)];
    if (text_is(t, "padding_algorithm", "SAME"))
        snprintf(out->text, sizeof out->text, "strides=%s auto_pad='SAME_UPPER'",
                 pair_text(strides).text);
    else
        snprintf(out->text, sizeof out->text, "strides=%s pads=%s", pair_text(strides).text,
                 list_text((struct int_list){pads, 4}).text);
    return FRL_OK;
}

static frl_status convolve(struct translator *t, const char *standard, const char *more)
{
    struct window_text window;
    int64_t dilations[2];

    FRL_TRY(describe_window(t, &window));
    /* Paddle drops the dilation of a SAME convolution. */
    FRL_TRY(read_pair(t, text_is(t, "padding_algorithm", "SAME") ? "" : "dilations", 1, dilations));
    channels_first(t, "Input");
    EMIT("y = %s x Filter %s dilations=%s group=%d %s", standard, window.text,
         pair_text(dilations).text, (int)clamp64(int_of(t, "groups", 1), 1, INT32_MAX), more);
    give_in_own_order(t, "Input");
    return FRL_OK;
}

frl_status translate_conv(struct translator *t)
{
    FRL_CHECK(!slot_of(t, "Bias ResidualData"), FRL_UNSUPPORTED,
              "it has been fused for oneDNN. Use the model as it was exported");
    return convolve(t, "Conv", "");
}

frl_status translate_conv_transpose(struct translator *t)
{
    char more[sizeof(struct list_text) + 32];
    int64_t extra[2];

    FRL_CHECK(ints_of(t, "output_size").count == 0 && !text_is(t, "padding_algorithm", "SAME"),
              FRL_UNSUPPORTED,
              "output_size and SAME padding are not supported. Use output_padding");
    FRL_TRY(read_pair(t, "output_padding", 0, extra));
    snprintf(more, sizeof more, "output_padding=%s", pair_text(extra).text);
    return convolve(t, "ConvTranspose", more);
}

frl_status translate_pool(struct translator *t)
{
    const bool is_max = text_is(t, "pooling_type", "max"), adapts = int_of(t, "adaptive", 0);
    const int ceil_mode = int_of(t, "ceil_mode", 0) != 0;
    struct window_text window;
    int64_t size[2];

    FRL_TRY(read_pair(t, "ksize", 1, size));
    FRL_TRY(describe_window(t, &window));
    channels_first(t, "X");
    if (int_of(t, "global_pooling", 0) || (adapts && size[0] == 1 && size[1] == 1))
        EMIT("y = Global%sPool x", is_max ? "Max" : "Average");
    else if (adapts)
        EMIT_PRIVATE(op_adaptive_pool, "y = AdaptivePool x size=%s max=%d", pair_text(size).text,
                     is_max);
    else if (is_max)
        EMIT("y = MaxPool x kernel_shape=%s %s as_paddle=1 ceil_mode=%d", pair_text(size).text,
             window.text, ceil_mode);
    else
        EMIT("y = AveragePool x kernel_shape=%s %s as_paddle=1 ceil_mode=%d count_include_pad=%d",
             pair_text(size).text, window.text, ceil_mode, !int_of(t, "exclusive", 1));
    give_in_own_order(t, "X");
    return FRL_OK;
}

/* Defines `scales`, and tells whether the operator has any. */
static bool name_scales(struct translator *t, int rank)
{
    const struct paddle_attribute *scale = paddle_find_attribute(t->op, "scale");
    double scales[] = {1, 1, 0, 0, 0};

    if (slot_of(t, "Scale")) {
        expansion_name_constant(t->expansion, "ones", FRL_FLOAT32,
                                &(struct view){FRL_FLOAT64, {1, {2}}, scales});
        EMIT("scales = Expand Scale [%d]", rank - 2);
        EMIT("scales = Concat ones scales axis=0");
        return true;
    }
    for (size_t i = 0; scale && scale->reals.count && 2 + i < (size_t)rank; i++)
        scales[2 + i] = scale->reals.items[i % scale->reals.count];
    /* Paddle 3 keeps them in double, which can tip the choice of a pixel. */
    expansion_name_constant(t->expansion, "scales", t->op->is_json ? FRL_FLOAT64 : FRL_FLOAT32,
                            &(struct view){FRL_FLOAT64, {1, {rank}}, scales});
    return scales[2] > 0;
}

frl_status translate_interpolation(struct translator *t)
{
    const bool is_nearest = strcmp(DETAIL, "nearest") == 0, aligns = int_of(t, "align_corners", 0);
    /* The first version takes its ratio from the sizes, even where a scale has made those. */
    const bool is_first =
        t->op->is_json ? strstr(t->op->type, "legacy") != NULL : !strstr(t->op->type, "_v2");
    const char *mapping = aligns                                     ? "align_corners"
                          : is_nearest || int_of(t, "align_mode", 1) ? "asymmetric"
                                                                     : "pytorch_half_pixel";
    const int64_t fixed[] = {int_of(t, "out_d", -1), int_of(t, "out_h", -1),
                             int_of(t, "out_w", -1)};
    const int rank = rank_of(t, "X");

    FRL_CHECK(rank >= 3 && rank <= 5, FRL_UNSUPPORTED, "its input must have 3, 4 or 5 axes");
    const bool is_scaled = !slot_of(t, "SizeTensor OutSize") && name_scales(t, rank);

    channels_first(t, "X");
    expansion_name_value(t->expansion, "none", NULL);
    if (is_scaled && (is_first || aligns)) {
        EMIT("sizes = Shape x");
        EMIT("sizes = Cast sizes to=%d", FRL_FLOAT32);
        EMIT("scales = Cast scales to=%d", FRL_FLOAT32);
        EMIT("sizes = Mul sizes scales");
        EMIT("sizes = Cast sizes to=%d", FRL_INT64);
    } else if (!is_scaled) {
        if (!name_ints(t, "sides", "SizeTensor OutSize"))
            name_list(t, "sides", (struct int_list){fixed + (5 - rank), (size_t)rank - 2});
        EMIT("lead = Shape x end=2");
        EMIT("sizes = Concat lead sides axis=0");
    }
    EMIT("y = Resize x none %s mode='%s' coordinate_transformation_mode='%s' nearest_mode='%s' "
         "as_paddle=1",
         is_scaled && !is_first && !aligns ? "scales" : "none sizes", DETAIL, mapping,
         aligns ? "round_prefer_ceil" : "floor");
    give_in_own_order(t, "X");
    return FRL_OK;
}

/* Its paddings are left, right, top, bottom, front and back. */
frl_status translate_pad(struct translator *t)
{
    const char *mode = text_is(t, "mode", "reflect")     ? "reflect"
                       : text_is(t, "mode", "replicate") ? "edge"
                       : text_is(t, "mode", "circular")  ? "wrap"
                                                         : "constant";

    name_ints(t, "pads", "Paddings paddings");
    name_scalar(t, "value", "value pad_value", 0, type_of(t, "X").dtype);
    EMIT("pads = Gather pads [4,2,0,5,3,1]");
    EMIT("@0 = Pad X pads value %s mode='%s'",
         text_is(t, "data_format", "NDHWC") ? "[1,2,3]" : "[2,3,4]", mode);
    return FRL_OK;
}

frl_status translate_pixel_shuffle(struct translator *t)
{
    channels_first(t, "X");
    EMIT("y = DepthToSpace x blocksize=%" PRId64 " mode='CRD'", int_of(t, "upscale_factor", 1));
    give_in_own_order(t, "X");
    return FRL_OK;
}
