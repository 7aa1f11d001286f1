/* Element-wise operators and reductions. */
#include <math.h>
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"
#include "formats/paddle/translation/types.h"

static frl_dtype own_dtype(const struct translator *t)
{
    return type_of(t, "X").dtype;
}

frl_status translate_plain(struct translator *t)
{
    EMIT("@0 = %s", DETAIL);
    return FRL_OK;
}

frl_status translate_with_alpha(struct translator *t)
{
    expansion_name_number(
        t->expansion, "alpha",
        (float)real_of(t, "alpha negative_slope", strcmp(DETAIL, "Elu") == 0 ? 1 : 0.02));
    EMIT("@0 = %s X alpha=alpha", DETAIL);
    return FRL_OK;
}

/* With an axis, the operand of lower rank begins at that axis of the other, not at its end. */
static void align(struct translator *t)
{
    static const int64_t last_axes[MAX_RANK] = {-1, -2, -3, -4, -5, -6, -7, -8, -9, -10, -11, -12};
    const int x = type_of(t, "X").shape.rank, y = type_of(t, "Y").shape.rank;
    const int64_t axis = int_of(t, "axis", -1),
                  missing = axis < 0 ? 0 : (x > y ? x - y : y - x) - axis;
    const char *lower = x > y ? "Y" : "X";

    if (missing > 0)
        EMIT("%s = Unsqueeze %s %s", lower, lower,
             list_text((struct int_list){last_axes, (size_t)missing}).text);
}

frl_status translate_binary(struct translator *t)
{
    align(t);
    EMIT("@0 = %s X Y", DETAIL);
    return FRL_OK;
}

frl_status translate_not_equal(struct translator *t)
{
    align(t);
    EMIT("same = Equal X Y");
    EMIT("@0 = Not same");
    return FRL_OK;
}

static void emit_floor_quotient(struct translator *t)
{
    align(t);
    if (dtype_in(own_dtype(t), DTYPES_FLOAT)) {
        EMIT("quotient = Div X Y");
        EMIT("quotient = Floor quotient");
        return;
    }
    EMIT("rest = Mod X Y");
    EMIT("whole = Sub X rest");
    EMIT("quotient = Div whole Y");
}

frl_status translate_floor_divide(struct translator *t)
{
    emit_floor_quotient(t);
    EMIT("@0 = Identity quotient");
    return FRL_OK;
}

frl_status translate_remainder(struct translator *t)
{
    align(t);
    if (!dtype_in(own_dtype(t), DTYPES_FLOAT)) {
        EMIT("@0 = Mod X Y");
        return FRL_OK;
    }
    /* fmod is exact, but has the dividend's sign. */
    name_real(t, "zero", 0, own_dtype(t));
    EMIT("rest = Mod X Y fmod=1");
    EMIT("side = Sign Y");
    EMIT("side = Mul side rest");
    EMIT("is_opposite = Less side zero");
    EMIT("turned = Add rest Y");
    EMIT("@0 = Where is_opposite turned rest");
    return FRL_OK;
}

frl_status translate_add_all(struct translator *t)
{
    const struct paddle_slot *terms = slot_of(t, "X");

    expansion_name_value(t->expansion, "sum", terms->items->value);
    for (size_t i = 1; i < terms->count; i++) {
        expansion_name_value(t->expansion, "term", terms->items[i].value);
        EMIT("sum = Add sum term");
    }
    EMIT("@0 = Identity sum");
    return FRL_OK;
}

frl_status translate_scale(struct translator *t)
{
    const struct paddle_slot *given = slot_of(t, "ScaleTensor");
    const bool multiplies =
        (given && !given->items->value->constant) || real_of(t, "ScaleTensor scale", 1) != 1;
    const bool adds = real_of(t, "bias", 0) != 0, adds_last = int_of(t, "bias_after_scale", 1);

    name_scalar(t, "factor", "ScaleTensor scale", 1, own_dtype(t));
    name_scalar(t, "bias", "bias", 0, own_dtype(t));
    if (adds && !adds_last)
        EMIT("X = Add X bias");
    if (multiplies)
        EMIT("X = Mul X factor");
    EMIT(adds && adds_last ? "@0 = Add X bias" : "@0 = Identity X");
    return FRL_OK;
}

frl_status translate_increment(struct translator *t)
{
    name_scalar(t, "step", "step value", 1, own_dtype(t));
    EMIT("@0 = Add X step");
    return FRL_OK;
}

/* DETAIL is the standard's logical operator, with its inputs. */
frl_status translate_bitwise(struct translator *t)
{
    EMIT("@0 = %s%s", own_dtype(t) == FRL_BOOL ? "" : "Bitwise", DETAIL);
    return FRL_OK;
}

frl_status translate_cosine(struct translator *t)
{
    EMIT("X = Flatten X");
    EMIT("Y = Flatten Y");
    EMIT("products = Mul X Y");
    EMIT("products = ReduceSum products [1]");
    EMIT("X = ReduceL2 X [1]");
    EMIT("Y = ReduceL2 Y [1]");
    EMIT("lengths = Mul X Y");
    EMIT("@0 = Div products lengths");
    return FRL_OK;
}

frl_status translate_clip(struct translator *t)
{
    const bool is_relu = strcmp(t->op->type, "relu6") == 0;

    name_scalar(t, "least", "Min min", is_relu ? 0 : -INFINITY, own_dtype(t));
    name_scalar(t, "most", "Max max threshold", is_relu ? 6 : INFINITY, own_dtype(t));
    EMIT("@0 = Clip X least most");
    return FRL_OK;
}

frl_status translate_power(struct translator *t)
{
    if (strcmp(t->op->type, "rsqrt") == 0) {
        EMIT("root = Sqrt X");
        EMIT("@0 = Reciprocal root");
        return FRL_OK;
    }
    name_scalar(t, "exponent", "FactorTensor factor y", 1, own_dtype(t));
    EMIT("@0 = Pow X exponent");
    return FRL_OK;
}

frl_status translate_hard_sigmoid(struct translator *t)
{
    expansion_name_number(t->expansion, "slope", (float)real_of(t, "slope", 0.2));
    expansion_name_number(t->expansion, "offset", (float)real_of(t, "offset", 0.5));
    EMIT("@0 = HardSigmoid X alpha=slope beta=offset");
    return FRL_OK;
}

frl_status translate_hard_swish(struct translator *t)
{
    FRL_CHECK(real_of(t, "offset", 3) == 3 && real_of(t, "threshold", 6) == 6 &&
                  real_of(t, "scale", 6) == 6,
              FRL_UNSUPPORTED, "only the usual offset, threshold and scale are supported");
    EMIT("@0 = HardSwish X");
    return FRL_OK;
}

frl_status translate_swish(struct translator *t)
{
    const double beta = real_of(t, "beta", 1);

    name_real(t, "beta", beta, own_dtype(t));
    EMIT(beta == 1 ? "gate = Identity X" : "gate = Mul X beta");
    EMIT("gate = Sigmoid gate");
    EMIT("@0 = Mul X gate");
    return FRL_OK;
}

frl_status translate_gelu(struct translator *t)
{
    EMIT("@0 = Gelu X approximate='%s'", int_of(t, "approximate", 0) ? "tanh" : "none");
    return FRL_OK;
}

frl_status translate_softplus(struct translator *t)
{
    name_scalar(t, "beta", "beta", 1, own_dtype(t));
    name_scalar(t, "threshold", "threshold", 20, own_dtype(t));
    EMIT("scaled = Mul X beta");
    EMIT("soft = Softplus scaled");
    EMIT("soft = Div soft beta");
    EMIT("is_large = Greater scaled threshold");
    EMIT("@0 = Where is_large X soft");
    return FRL_OK;
}

frl_status translate_cast(struct translator *t)
{
    const frl_dtype dtype =
        paddle_dtype_of(paddle_find_attribute(t->op, t->op->is_json ? "dtype" : "out_dtype"));

    FRL_CHECK(dtype, FRL_UNSUPPORTED, "its type is not supported");
    EMIT("@0 = Cast X to=%d", dtype);
    return FRL_OK;
}

/* Sums and the like may widen their input. */
static void cast_to_result(struct translator *t, const char *name, frl_dtype present)
{
    if (t->op->result.dtype && t->op->result.dtype != present)
        EMIT("%s = Cast %s to=%d", name, name, t->op->result.dtype);
}

static void reduce(struct translator *t, const char *standard, bool over_all)
{
    const struct int_list axes = over_all ? (struct int_list){0} : ints_of(t, "axis dim");
    const bool keeps = int_of(t, "keepdim keep_dim", 0);

    name_list(t, "axes", axes);
    EMIT("y = %s X %s keepdims=%d", standard, axes.count ? "axes" : "", keeps);
    give_result(t, "y",
                type_of(t, "X").shape.rank * (keeps || axes.count) -
                    (keeps ? 0 : (int64_t)axes.count));
}

frl_status translate_reduce(struct translator *t)
{
    cast_to_result(t, "X", own_dtype(t));
    reduce(t, DETAIL, int_of(t, "reduce_all", 0));
    return FRL_OK;
}

frl_status translate_norm(struct translator *t)
{
    const double order = real_of(t, "porder", 2);

    FRL_CHECK(order == 1 || order == 2, FRL_UNSUPPORTED, "only the norms 1 and 2 are supported");
    reduce(t, order == 1 ? "ReduceL1" : "ReduceL2", int_of(t, "asvector", 0));
    return FRL_OK;
}

frl_status translate_arg(struct translator *t)
{
    const bool flattens = int_of(t, "flatten", 0), keeps = int_of(t, "keepdims", 0);
    const int64_t ones[MAX_RANK] = {[0 ... MAX_RANK - 1] = 1};

    if (flattens)
        EMIT("X = Reshape X [-1]");
    EMIT("y = %s X axis=%" PRId64 " keepdims=%d", DETAIL, flattens ? 0 : int_of(t, "axis", 0),
         keeps);
    cast_to_result(t, "y", FRL_INT64);
    name_list(t, "ones", (struct int_list){ones, (size_t)t->op->result.shape.rank});
    if (flattens)
        EMIT("@0 = Reshape y ones");
    else
        give_result(t, "y", type_of(t, "X").shape.rank - !keeps);
    return FRL_OK;
}

frl_status translate_cumsum(struct translator *t)
{
    const bool flattens = int_of(t, "flatten", 0);

    cast_to_result(t, "X", own_dtype(t));
    if (flattens)
        EMIT("X = Reshape X [-1]");
    EMIT("@0 = CumSum X %" PRId64 " exclusive=%d reverse=%d", flattens ? 0 : int_of(t, "axis", -1),
         int_of(t, "exclusive", 0) != 0, int_of(t, "reverse", 0) != 0);
    return FRL_OK;
}
