/* The rules that are formulas: $0 to $2 are the inputs, $3 the result, $4 its gradient, and $5 the
 * arguments. */
#include "eager/rule.h"

#include <string.h>

enum {
    ARITHMETIC = RULE_PROMOTES | RULE_COUNTS,
    REAL = RULE_PROMOTES | RULE_WANTS_FLOAT
};

#define SUM_OVER_ARGUMENTS(input) "ReduceSum " input " $5 noop_with_empty_axes=1"

/* clang-format off */
#define TO_THE_TIES \
    "top = Equal $0 $3; top = CastLike top $4; ties = " SUM_OVER_ARGUMENTS("top") ";" \
    "share = Div $4 ties; @0 = Mul top share"

static const struct rule rules[] = {
    [FRL_OP_ADD] = {
        .name = "add", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = Add $0 $1",
        .gradients = {"", ""}},
    [FRL_OP_SUBTRACT] = {
        .name = "subtract", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = Sub $0 $1",
        .gradients = {"", "@0 = Neg $4"}},
    [FRL_OP_MULTIPLY] = {
        .name = "multiply", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = Mul $0 $1",
        .gradients = {"@0 = Mul $4 $1", "@0 = Mul $4 $0"}},
    [FRL_OP_DIVIDE] = {
        .name = "divide", .least_inputs = 2, .most_inputs = 2, .flags = REAL,
        .formula = "@0 = Div $0 $1",
        .gradients = {"@0 = Div $4 $1", "t = Div $0 $1; t = Div t $1; t = Mul t $4; @0 = Neg t"}},
    /* At an exponent of 0, and at a base of 0, the slope is 0 and not 0 times infinity. */
    [FRL_OP_POWER] = {
        .name = "power", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = Pow $0 $1",
        .gradients = {
         "flat = Equal $1 zero~$4; less = Sub $1 one~$4; less = Where flat one~$4 less;"
         "t = Pow $0 less; t = Mul t $1; @0 = Mul t $4",
         "flat = Equal $0 zero~$4; base = Where flat one~$4 $0; t = Pow base $1; log = Log base;"
         "t = Mul t log; @0 = Mul t $4"}},
    [FRL_OP_MATMUL] = {
        .name = "matmul", .least_inputs = 2, .most_inputs = 2,
        .flags = ARITHMETIC | RULE_TRANSPOSES,
        .formula = "@0 = MatMul $0 $1",
        .gradients = {"@0 = MatMul $4 $1", "@0 = MatMul $0 $4"}},
    [FRL_OP_LESS] = {
        .name = "less", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = Less $0 $1"},
    [FRL_OP_LESS_EQUAL] = {
        .name = "less_equal", .least_inputs = 2, .most_inputs = 2, .flags = ARITHMETIC,
        .formula = "@0 = LessOrEqual $0 $1"},
    [FRL_OP_EQUAL] = {
        .name = "equal", .least_inputs = 2, .most_inputs = 2, .flags = RULE_PROMOTES,
        .formula = "@0 = Equal $0 $1"},
    [FRL_OP_NOT_EQUAL] = {
        .name = "not_equal", .least_inputs = 2, .most_inputs = 2, .flags = RULE_PROMOTES,
        .formula = "t = Equal $0 $1; @0 = Not t"},
    [FRL_OP_NEGATE] = {
        .name = "negate", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = Neg $0",
        .gradients = {"@0 = Neg $4"}},
    [FRL_OP_ABS] = {
        .name = "abs", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = Abs $0",
        .gradients = {"t = Sign $0; @0 = Mul t $4"}},
    [FRL_OP_SQRT] = {
        .name = "sqrt", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Sqrt $0",
        .gradients = {"t = Add $3 $3; @0 = Div $4 t"}},
    [FRL_OP_EXP] = {
        .name = "exp", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Exp $0",
        .gradients = {"@0 = Mul $4 $3"}},
    [FRL_OP_LOG] = {
        .name = "log", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Log $0",
        .gradients = {"@0 = Div $4 $0"}},
    [FRL_OP_TANH] = {
        .name = "tanh", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Tanh $0",
        .gradients = {"t = Mul $3 $3; t = Sub one~$4 t; @0 = Mul t $4"}},
    [FRL_OP_SIGMOID] = {
        .name = "sigmoid", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Sigmoid $0",
        .gradients = {"t = Sub one~$4 $3; t = Mul t $3; @0 = Mul t $4"}},
    [FRL_OP_RELU] = {
        .name = "relu", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = Relu $0",
        .gradients = {"on = Greater $3 zero~$4; @0 = Where on $4 zero~$4"}},
    [FRL_OP_GELU] = {
        .name = "gelu", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Gelu $0",
        .gradients = {
         "z = Mul $0 root_half~$4; mass = Erf z; mass = Add mass one~$4; mass = Mul mass half~$4;"
         "bell = Mul z z; bell = Neg bell; bell = Exp bell; bell = Mul bell bell_height~$4;"
         "t = Mul bell $0; t = Add t mass; @0 = Mul t $4"}},
    [FRL_OP_SUM] = {
        .name = "sum", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = " SUM_OVER_ARGUMENTS("$0"),
        .gradients = {""}},
    /* apply.c divides the sum. */
    [FRL_OP_MEAN] = {
        .name = "mean", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = " SUM_OVER_ARGUMENTS("$0"),
        .gradients = {""}},
    [FRL_OP_MAX] = {
        .name = "max", .least_inputs = 1, .most_inputs = 1,
        .formula = "@0 = ReduceMax $0 $5 noop_with_empty_axes=1",
        .gradients = {TO_THE_TIES}},
    [FRL_OP_MIN] = {
        .name = "min", .least_inputs = 1, .most_inputs = 1,
        .formula = "@0 = ReduceMin $0 $5 noop_with_empty_axes=1",
        .gradients = {TO_THE_TIES}},
    [FRL_OP_ARGMAX] = {
        .name = "argmax", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = ArgMax $0 axis=#"},
    [FRL_OP_ARGMIN] = {
        .name = "argmin", .least_inputs = 1, .most_inputs = 1, .flags = ARITHMETIC,
        .formula = "@0 = ArgMin $0 axis=#"},
    [FRL_OP_SOFTMAX] = {
        .name = "softmax", .least_inputs = 1, .most_inputs = 1, .flags = REAL,
        .formula = "@0 = Softmax $0 axis=#",
        .gradients = {"t = Mul $4 $3; t = ReduceSum t $5; t = Sub $4 t; @0 = Mul t $3"}},
    /* Without its scale and bias, which apply.c adds. */
    [FRL_OP_LAYER_NORM] = {
        .name = "layer_norm", .least_inputs = 1, .most_inputs = 3, .flags = REAL,
        .formula = "mean = ReduceMean $0 [-1]; d = Sub $0 mean; v = Mul d d; v = ReduceMean v [-1];"
        "v = Add v number~$0; v = Sqrt v; @0 = Div d v",
        .gradients = {
         "mean = ReduceMean $0 [-1]; d = Sub $0 mean; v = Mul d d; v = ReduceMean v [-1];"
         "v = Add v number~$4; spread = Sqrt v; t = Mul $4 d; t = ReduceMean t [-1]; t = Div t v;"
         "t = Mul t d; mean = ReduceMean $4 [-1]; t = Add t mean; t = Sub $4 t; @0 = Div t spread"}},
    [FRL_OP_CROSS_ENTROPY] = {
        .name = "cross_entropy", .least_inputs = 2, .most_inputs = 2,
        .formula = "@0 = SoftmaxCrossEntropyLoss $0 $1",
        .gradients = {
         "classes = Shape $0 start=1; classes = Squeeze classes; classes = Range 0 classes 1;"
         "labels = CastLike $1 classes; labels = Unsqueeze labels [1]; hot = Equal labels classes;"
         "hot = CastLike hot $4; rows = Size $1; rows = CastLike rows $4; share = Div $4 rows;"
         "t = Softmax $0; t = Sub t hot; @0 = Mul t share"}},
    [FRL_OP_CAST] = {
        .name = "cast", .least_inputs = 1, .most_inputs = 1,
        .formula = "@0 = Cast $0 to=#",
        .gradients = {""}},
    /* These two see flat inputs; $5 is the first one's length. */
    [FRL_OP_TAKE] = {
        .name = "take", .least_inputs = 2, .most_inputs = 2,
        .formula = "@0 = Gather $0 $1",
        .gradients = {"t = Expand zero~$4 $5; @0 = ScatterElements t $1 $4 reduction='add'"}},
    [FRL_OP_PUT] = {
        .name = "put", .least_inputs = 3, .most_inputs = 3,
        .formula = "@0 = ScatterElements $0 $1 $2",
        .gradients = {
         "size = Shape $1; t = Expand zero~$4 size; @0 = ScatterElements $4 $1 t", NULL,
         /* Of the values at one position, the last stays. */
         "count = Size $1; order = Range 0 count 1; last = Expand 0 $5;"
         "last = ScatterElements last $1 order; last = Gather last $1; stays = Equal last order;"
         "t = Gather $4 $1; @0 = Where stays t zero~$4"}},
};
/* clang-format on */

const struct rule *rule_for(frl_operation operation)
{
    static const struct rule *const movers[] = {
        [FRL_OP_ASSIGN] = &rule_assign,       [FRL_OP_CONCAT] = &rule_concat,
        [FRL_OP_RESHAPE] = &rule_reshape,     [FRL_OP_SLICE] = &rule_slice,
        [FRL_OP_TRANSPOSE] = &rule_transpose,
    };

    if ((size_t)operation >= COUNT_OF(rules))
        return NULL;
    return (size_t)operation < COUNT_OF(movers) && movers[operation] ? movers[operation]
                                                                     : &rules[operation];
}

static frl_status run_text(const struct rule_call *call, const char *text, struct tensor **out)
{
    FRL_AUTO(tensor) *arguments = NULL;
    const struct settings *settings = call->settings;
    struct formula_key formula = {settings->rule->name, text,
                                  strchr(text, '#') ? settings->arguments[0] : 0,
                                  settings->epsilon};
    struct tensor *inputs[FORMULA_INPUTS] = {[FORMULA_RESULT] = call->result, call->gradient};

    for (size_t i = 0; i < call->count; i++)
        inputs[i] = call->inputs[i].tensor;
    if (formula_reads(text, FORMULA_ARGUMENTS))
        FRL_TRY(tensor_borrow(
            &(struct view){FRL_INT64, {1, {settings->count}}, (void *)settings->arguments}, NULL,
            NULL, &arguments));
    inputs[FORMULA_ARGUMENTS] = arguments;
    return formula_run(call->formulas, &formula, inputs, out);
}

frl_status rule_compute(const struct rule_call *call, struct tensor **out)
{
    const struct rule *rule = call->settings->rule;

    return rule->compute ? rule->compute(call, out) : run_text(call, rule->formula, out);
}

/* Replaces `*tensor` with the result of an operation on it. */
static frl_status transform(struct formula_cache *formulas, const struct settings *settings,
                            struct tensor **tensor)
{
    FRL_AUTO(tensor) *input = FRL_MOVE(*tensor);

    return rule_compute(&(struct rule_call){formulas, settings, &(struct rule_input){input}, 1},
                        tensor);
}

/* Sums over the axes along which the input was broadcast, and repeats along those it lost. */
static frl_status fit(struct formula_cache *formulas, struct tensor *gradient,
                      const struct view *type, struct tensor **out)
{
    FRL_AUTO(tensor) *fitted = object_retain(gradient);
    FRL_AUTO(tensor) *trimmed = NULL;
    const struct shape *own = &gradient->view.shape;
    struct settings sum = {&rules[FRL_OP_SUM]};
    int extra = own->rank - type->shape.rank;
    struct shape kept = {0};

    for (int axis = 0; axis < own->rank; axis++) {
        bool summed = axis < extra || (type->shape.dims[axis - extra] == 1 && own->dims[axis] != 1);

        if (summed)
            sum.arguments[sum.count++] = axis;
        if (axis >= extra)
            kept.dims[kept.rank++] = summed ? 1 : own->dims[axis];
    }
    if (sum.count > 0)
        FRL_TRY(transform(formulas, &sum, &fitted));
    if (fitted->view.dtype != type->dtype)
        FRL_TRY(transform(formulas, &(struct settings){&rules[FRL_OP_CAST], 0, 1, {type->dtype}},
                          &fitted));
    if (shape_equal(&fitted->view.shape, &type->shape)) {
        *out = FRL_MOVE(fitted);
        return FRL_OK;
    }
    FRL_TRY(view_reshaped(fitted, &kept, &trimmed));
    return view_broadcast(trimmed, &type->shape, out);
}

static frl_status run_transposed(const struct rule_call *call, size_t index, struct tensor **out)
{
    FRL_AUTO(tensor) *swapped = NULL;
    struct tensor *other = call->inputs[!index].tensor;
    struct rule_input inputs[2] = {0};
    struct rule_call changed = *call;
    int order[MAX_RANK];

    for (int axis = 0, rank = other->view.shape.rank; axis < rank; axis++)
        order[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
    FRL_TRY(view_permuted(other, order, &swapped));
    inputs[!index].tensor = swapped;
    changed.inputs = inputs;
    return run_text(&changed, call->settings->rule->gradients[index], out);
}

frl_status rule_gradient(const struct rule_call *call, size_t index, struct tensor **out)
{
    FRL_AUTO(tensor) *computed = NULL;
    const struct rule *rule = call->settings->rule;

    if (rule->flags & RULE_TRANSPOSES)
        FRL_TRY(run_transposed(call, index, &computed));
    else if (*rule->gradients[index])
        FRL_TRY(run_text(call, rule->gradients[index], &computed));
    return fit(call->formulas, computed ? computed : call->gradient, &call->inputs[index].type,
               out);
}
