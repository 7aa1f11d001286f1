/* Quantized models. Paddle keeps codes as whole numbers in float32, and its scale is the value of
 * the highest code. Here such a tensor is a DequantizeLinear by 1 of real codes, so that what
 * scales it back can take those, and the layers between become integer layers. */
#include <math.h>
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"
#include "ops/operators.h"

enum {
    BYTE_BITS = 8,
    MOST_BITS = 16
};

static frl_status highest_code(int64_t bits, double *out)
{
    FRL_CHECK(bits >= 2 && bits <= MOST_BITS, FRL_UNSUPPORTED,
              "codes of %" PRId64 " bits are not supported", bits);
    *out = (1 << (bits - 1)) - 1;
    return FRL_OK;
}

/* Paddle has no negative axis: one means a scale for the whole tensor. */
static int64_t axis_of(struct translator *t)
{
    const bool has_channels = strstr(t->op->type, "channel_wise") || strstr(t->op->type, "linear");

    return has_channels ? int_of(t, "quant_axis", 0) : -1;
}

/* Defines `name` as the list `scales`, shaped to lie along an axis of X. */
static void spread(struct translator *t, const char *name, const char *scales, int64_t axis)
{
    const int64_t rank = axis < 0 ? 0 : clamp64(rank_of(t, "X") - axis, 0, MAX_RANK);

    name_list(t, "spread", along_first_axis((size_t)rank));
    EMIT("%s = Reshape %s spread", name, scales);
}

/* Defines `step` as one code's worth of `scale`: a list along the axis, or a scalar. */
static void name_step(struct translator *t, double highest, int64_t axis)
{
    name_real(t, "highest", highest, FRL_FLOAT32);
    name_list(t, "flat", (struct int_list){(const int64_t[]){-1}, axis >= 0});
    EMIT("scale = Reshape scale flat");
    EMIT("step = Div scale highest");
}

/* Whether a weight is all whole numbers that fit a signed byte. */
static frl_status holds_codes(const struct value *value, bool *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    *out = value->constant && value->constant->view.dtype == FRL_INT8;
    if (!value->constant || value->constant->view.dtype != FRL_FLOAT32)
        return FRL_OK;
    FRL_TRY(constant_read(value->constant, &tensor));
    const float *numbers = tensor->view.data;
    const int64_t count = shape_count(&tensor->view.shape);
    int64_t i = 0;

    while (i < count && numbers[i] >= INT8_MIN && numbers[i] <= INT8_MAX &&
           numbers[i] == (float)(int)numbers[i])
        i++;
    *out = i == count;
    return FRL_OK;
}

/* The DequantizeLinear by 1 with which translate_quantize has made `value`; or NULL. */
static const struct node *coder_of(const struct value *value)
{
    const struct node *node = maker_of(value, &op_dequantize_linear);

    return node && attribute_find(node, "as_paddle") ? node : NULL;
}

/* Defines `scale` from the operator's input, or as the largest magnitude. */
static void name_scale(struct translator *t, int64_t axis)
{
    const struct paddle_slot *given = slot_of(t, "Scale InScale");
    int64_t others[MAX_RANK];
    size_t count = 0;

    if (given) {
        expansion_name_value(t->expansion, "scale", given->items->value);
        return;
    }
    for (int i = 0; i < rank_of(t, "X"); i++) {
        if (i != axis)
            others[count++] = i;
    }
    name_list(t, "others", (struct int_list){others, count});
    EMIT("scale = Abs X");
    EMIT("scale = ReduceMax scale others keepdims=0 noop_with_empty_axes=1");
}

/* DETAIL tells whether it also scales the codes back. */
frl_status translate_quantize(struct translator *t)
{
    const int64_t bits = int_of(t, "bit_length", BYTE_BITS), axis = axis_of(t);
    const bool is_linear = strstr(t->op->type, "linear"),
               is_even = !int_of(t, "round_type", !is_linear);
    const frl_dtype dtype = bits > BYTE_BITS ? FRL_INT16 : FRL_INT8;
    double highest = 0;

    FRL_TRY(highest_code(bits, &highest));
    FRL_CHECK(real_of(t, "qmax", highest) <= highest || bits != BYTE_BITS, FRL_UNSUPPORTED,
              "codes in float8 are not supported");
    if (int_of(t, "only_observer", 0)) {
        EMIT("@0 = Identity X");
        return FRL_OK;
    }
    name_scale(t, axis);
    EMIT("@1 = Reshape scale [-1]");
    name_step(t, highest, axis);
    /* A type's own range is one code lower than the symmetric one, which no Relu reaches. */
    if (bits % BYTE_BITS != 0 || !(is_even || maker_of(slot_of(t, "X")->items->value, &op_relu))) {
        name_real(t, "lowest", -highest - is_even, FRL_FLOAT32);
        EMIT("least = Mul step lowest");
        spread(t, "least", "least", axis);
        spread(t, "most", "scale", axis);
        EMIT(axis < 0 ? "X = Clip X least most" : "X = Max X least");
        EMIT(axis < 0 ? "X = Identity X" : "X = Min X most");
    }
    name_real(t, "zero", 0, dtype);
    name_real(t, "one", 1, FRL_FLOAT32);
    EMIT("shape = Shape step");
    EMIT("zeros = Expand zero shape");
    EMIT("codes = QuantizeLinear X step zeros axis=%" PRId64, max64(axis, 0));
    if (DETAIL)
        EMIT("@0 = DequantizeLinear codes step zeros axis=%" PRId64, max64(axis, 0));
    else
        EMIT("@0 = DequantizeLinear codes one zero as_paddle=1");
    return FRL_OK;
}

/* Defines `codes` and `zero` if `value` is known to be codes, and tells whether it is. */
static frl_status name_codes(struct translator *t, struct value *value, bool *out)
{
    const struct node *coder = coder_of(value);

    FRL_TRY(holds_codes(value, out));
    expansion_name_value(t->expansion, "codes", coder ? coder->inputs[0] : value);
    if (coder) {
        expansion_name_value(t->expansion, "zero", coder->inputs[2]);
    } else if (*out) {
        name_real(t, "zero", 0, FRL_INT8);
        EMIT("codes = Cast codes to=%d", FRL_INT8);
    }
    *out |= coder != NULL;
    return FRL_OK;
}

static void dequantize_codes(struct translator *t, const char *result, int64_t axis)
{
    EMIT("shape = Shape step");
    EMIT("zeros = Expand zero shape");
    EMIT("%s = DequantizeLinear codes step zeros axis=%" PRId64, result, max64(axis, 0));
}

/* A frozen model scales the result of a layer on codes. Here the layer is made again, with the
 * scale in its weights. `*out` tells whether X is such a result. */
static frl_status scale_weights(struct translator *t, int64_t axis, bool *out)
{
    const struct value *result = slot_of(t, "X")->items->value;
    const struct node *conv = maker_of(result, &op_conv),
                      *layer = conv ? conv : maker_of(result, &op_matmul);
    const struct node *flat = layer ? maker_of(layer->inputs[0], &op_flatten) : NULL;

    *out = false;
    if (!layer || !coder_of((flat ? flat : layer)->inputs[0]) || !layer->inputs[1]->constant ||
        (!conv && layer->inputs[1]->constant->view.shape.rank != 2) ||
        (axis >= 0 && axis != (conv ? 1 : rank_of(t, "X") - 1)))
        return FRL_OK;
    FRL_TRY(name_codes(t, layer->inputs[1], out));
    if (!*out)
        return FRL_OK;
    dequantize_codes(t, "weights", !conv);
    expansion_name_value(t->expansion, "input", layer->inputs[0]);
    expansion_add_like(t->expansion, layer, "@0 = %s input weights *", layer->type);
    return FRL_OK;
}

/* X times `scale` over `highest`. */
static frl_status scale_back(struct translator *t, double highest, int64_t axis)
{
    bool is_done = false, has_codes = false;

    name_step(t, highest, axis);
    FRL_TRY(scale_weights(t, axis, &is_done));
    if (is_done)
        return FRL_OK;
    FRL_TRY(name_codes(t, slot_of(t, "X")->items->value, &has_codes));
    if (has_codes) {
        dequantize_codes(t, "@0", axis);
        return FRL_OK;
    }
    spread(t, "step", "step", axis);
    EMIT("X = Cast X to=%d", FRL_FLOAT32);
    EMIT("@0 = Mul X step");
    return FRL_OK;
}

frl_status translate_dequantize(struct translator *t)
{
    double highest = 0;

    FRL_TRY(highest_code(int_of(t, "bit_length", BYTE_BITS), &highest));
    if (int_of(t, "only_observer", 0)) {
        EMIT("@0 = Identity X");
        return FRL_OK;
    }
    EMIT("scale = Identity Scale");
    return scale_back(t, real_of(t, "max_range", highest), axis_of(t));
}

/* One list of scales is a weight's, along `quant_axis`. With a second scale, its input's, X is a
 * layer's result. */
frl_status translate_dequantize_channels(struct translator *t)
{
    const struct paddle_slot *scales = slot_of(t, "Scales");
    const struct int_list bits = ints_of(t, "quant_bits");
    double highest = 1;

    PADDLE_CHECK(scales->count <= 2, "it has %zu scales", scales->count);
    for (size_t i = 0; i < scales->count; i++) {
        double own = 0;

        FRL_TRY(highest_code(i < bits.count ? bits.items[i] : BYTE_BITS, &own));
        highest *= own;
        expansion_name_value(t->expansion, "factor", scales->items[i].value);
        EMIT(i == 0 ? "scale = Identity factor" : "scale = Mul scale factor");
    }
    return scale_back(t, highest,
                      scales->count == 1 ? axis_of(t) : max64(int_of(t, "x_num_col_dims", 1), 1));
}
