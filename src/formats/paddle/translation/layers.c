/* Normalization, products and the other layers that have weights. */
#include "formats/paddle/translation/layers.h"

#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"

static bool is_channels_last(const struct translator *t)
{
    static const char *const formats[] = {"NHWC", "NLC", "NWC", "NDHWC"};

    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        if (text_is(t, "data_format data_layout", formats[i]))
            return true;
    }
    return false;
}

/* The order in which the axis `from` has moved to `to`. */
static struct list_text moving(int rank, int from, int to)
{
    int64_t order[MAX_RANK];

    for (int axis = 0, next = 0; axis < rank; axis++) {
        next += next == from && axis != to;
        order[axis] = axis == to ? from : next++;
    }
    return list_text((struct int_list){order, (size_t)rank});
}

void channels_first(struct translator *t, const char *slot)
{
    const int rank = type_of(t, slot).shape.rank;

    if (is_channels_last(t) && rank > 2)
        EMIT("x = Transpose %s perm=%s", slot, moving(rank, rank - 1, 1).text);
    else
        EMIT("x = Identity %s", slot);
}

void give_in_own_order(struct translator *t, const char *slot)
{
    const int rank = type_of(t, slot).shape.rank;

    if (is_channels_last(t) && rank > 2)
        EMIT("@0 = Transpose y perm=%s", moving(rank, 1, rank - 1).text);
    else
        EMIT("@0 = Identity y");
}

/* Defines `Scale` and `Bias` where they are left out, in the shape `extent`. */
static void complete_affine(struct translator *t)
{
    static const char *const slots[] = {"Bias", "Scale"};

    for (int i = 0; i < 2; i++) {
        if (slot_of(t, slots[i]))
            continue;
        name_real(t, "neutral", i, type_of(t, "X").dtype);
        EMIT("%s = Expand neutral extent", slots[i]);
    }
    expansion_name_number(t->expansion, "epsilon", (float)real_of(t, "epsilon", 1e-5));
}

frl_status translate_batch_norm(struct translator *t)
{
    EMIT("extent = Shape Mean");
    complete_affine(t);
    channels_first(t, "X");
    EMIT("y = BatchNormalization x Scale Bias Mean Variance epsilon=epsilon");
    give_in_own_order(t, "X");
    return FRL_OK;
}

frl_status translate_group_norm(struct translator *t)
{
    channels_first(t, "X");
    EMIT("extent = Shape x start=1 end=2");
    complete_affine(t);
    if (strcmp(t->op->type, "instance_norm") == 0)
        EMIT("y = InstanceNormalization x Scale Bias epsilon=epsilon");
    else
        EMIT("y = GroupNormalization x Scale Bias epsilon=epsilon num_groups=%" PRId64,
             int_of(t, "groups", 1));
    give_in_own_order(t, "X");
    return FRL_OK;
}

/* Its weights are flat, however many axes they span. */
frl_status translate_layer_norm(struct translator *t)
{
    const int64_t first = int_of(t, "begin_norm_axis", 1);
    const bool is_last = first == type_of(t, "X").shape.rank - 1;

    EMIT("extent = Shape X start=%" PRId64, first);
    complete_affine(t);
    if (!is_last) {
        EMIT("Scale = Reshape Scale extent");
        EMIT("Bias = Reshape Bias extent");
    }
    EMIT("@0 = LayerNormalization X Scale Bias epsilon=epsilon axis=%" PRId64,
         is_last ? -1 : first);
    return FRL_OK;
}

static void transpose_if(struct translator *t, const char *slot, const char *flags)
{
    const int rank = type_of(t, slot).shape.rank;

    if (int_of(t, flags, 0) && rank > 1)
        EMIT("%s = Transpose %s perm=%s", slot, slot, moving(rank, rank - 1, rank - 2).text);
}

frl_status translate_matmul(struct translator *t)
{
    const double alpha = real_of(t, "alpha", 1);

    transpose_if(t, "X", "transpose_X trans_x transpose_x");
    transpose_if(t, "Y", "transpose_Y trans_y transpose_y");
    EMIT("y = MatMul X Y");
    name_real(t, "alpha", alpha, type_of(t, "X").dtype);
    if (alpha != 1)
        EMIT("y = Mul y alpha");
    give_result(t, "y", type_of(t, "X").shape.rank + type_of(t, "Y").shape.rank - 2);
    return FRL_OK;
}

frl_status translate_linear(struct translator *t)
{
    transpose_if(t, "Y", "transpose_weight");
    EMIT("y = MatMul X Y");
    EMIT("@0 = Add y Bias");
    return FRL_OK;
}

frl_status translate_mul(struct translator *t)
{
    const int64_t rows = int_of(t, "x_num_col_dims", 1), depth = int_of(t, "y_num_col_dims", 1);
    const bool has_matrix = depth == 1 && rank_of(t, "Y") == 2;

    if (has_matrix && (rows == 1 || rows == rank_of(t, "X") - 1)) {
        if (rows != rank_of(t, "X") - 1)
            EMIT("X = Flatten X");
        EMIT("@0 = MatMul X Y");
        return FRL_OK;
    }
    EMIT("left = Flatten X axis=%" PRId64, rows);
    EMIT("right = Flatten Y axis=%" PRId64, depth);
    EMIT("y = MatMul left right");
    EMIT("head = Shape X end=%" PRId64, rows);
    EMIT("tail = Shape Y start=%" PRId64, depth);
    EMIT("shape = Concat head tail axis=0");
    EMIT("@0 = Reshape y shape allowzero=1");
    return FRL_OK;
}

frl_status translate_embedding(struct translator *t)
{
    const int64_t padding = int_of(t, "padding_idx", -1);

    if (strcmp(t->op->type, "lookup_table") == 0)
        EMIT("Ids = Squeeze Ids [-1]");
    EMIT("y = Gather W Ids");
    if (padding >= 0) {
        name_real(t, "padding", (double)padding, type_of(t, "Ids").dtype);
        name_real(t, "zero", 0, type_of(t, "W").dtype);
        EMIT("is_padding = Equal Ids padding");
        EMIT("is_padding = Unsqueeze is_padding [-1]");
        EMIT("y = Where is_padding zero y");
    }
    EMIT("@0 = Identity y");
    return FRL_OK;
}

frl_status translate_dropout(struct translator *t)
{
    name_real(t, "kept", 1 - real_of(t, "dropout_prob p", 0.5), type_of(t, "X").dtype);
    EMIT(text_is(t, "dropout_implementation mode", "upscale_in_train") ? "@0 = Identity X"
                                                                       : "@0 = Mul X kept");
    return FRL_OK;
}

frl_status translate_softmax(struct translator *t)
{
    EMIT("@0 = %s X axis=%" PRId64, DETAIL, int_of(t, "axis", -1));
    return FRL_OK;
}

frl_status translate_prelu(struct translator *t)
{
    const int rank = type_of(t, "X").shape.rank;

    if (!text_is(t, "mode", "element")) {
        name_list(t, "shape",
                  along_first_axis(is_channels_last(t) || rank < 2 ? 1 : (size_t)rank - 1));
        EMIT("Alpha = Reshape Alpha shape");
    }
    EMIT("@0 = PRelu X Alpha");
    return FRL_OK;
}
