/* Operators that make, move and reshape elements. */
#include "formats/paddle/translation/movement.h"

#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"

frl_status translate_shape(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    EMIT("y = Shape Input");
    EMIT("@0 = Cast y to=%d", t->op->result.dtype);
    return FRL_OK;
}

frl_status translate_reshape(struct translator *t)
{
    name_ints(t, "shape", "ShapeTensor Shape shape");
    EMIT("@0 = Reshape X shape");
    return FRL_OK;
}

frl_status translate_flatten(struct translator *t)
{
    const int rank = (int)max64(rank_of(t, "X"), 1);
    int first = 0, last = 0;

    if (!paddle_find_attribute(t->op, "start_axis")) {
        EMIT("@0 = Flatten X axis=%" PRId64, int_of(t, "axis", 1));
        return FRL_OK;
    }
    PADDLE_CHECK(shape_axis(int_of(t, "start_axis", 1), rank, &first) == FRL_OK &&
                     shape_axis(int_of(t, "stop_axis", -1), rank, &last) == FRL_OK && first <= last,
                 "its axes do not suit its input");
    EMIT("head = Shape X end=%d", first);
    EMIT("middle = Shape X start=%d end=%d", first, last + 1);
    EMIT("middle = ReduceProd middle");
    EMIT("tail = Shape X start=%d", last + 1);
    EMIT("shape = Concat head middle tail axis=0");
    EMIT("@0 = Reshape X shape allowzero=1");
    return FRL_OK;
}

frl_status translate_transpose(struct translator *t)
{
    const struct int_list given = ints_of(t, "perm axis");
    int64_t order[MAX_RANK];

    PADDLE_CHECK(given.count <= MAX_RANK, "it has %zu axes", given.count);
    for (size_t i = 0; i < given.count; i++)
        order[i] = given.items[i] + (given.items[i] < 0 ? (int64_t)given.count : 0);
    if (given.count == 0)
        EMIT("@0 = Identity X");
    else
        EMIT("@0 = Transpose X perm=%s", list_text((struct int_list){order, given.count}).text);
    return FRL_OK;
}

static frl_status squeeze_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_ints(node, "axes", params);
}

static frl_status squeeze_shape(const struct op_call *call)
{
    const struct int_list *axes = call->params;
    const struct shape *input = &call->inputs[0].shape;

    call->outputs[0] = (struct view){call->inputs[0].dtype};
    for (int axis = 0; axis < input->rank; axis++) {
        bool is_named = axes->count == 0;

        for (size_t i = 0; i < axes->count; i++)
            is_named |= axes->items[i] == axis || axes->items[i] == axis - input->rank;
        if (!is_named || input->dims[axis] != 1)
            FRL_TRY(shape_append(&call->outputs[0].shape, input->dims[axis]));
    }
    return FRL_OK;
}

/* Unlike the standard's, it leaves an axis alone if its size is not 1. */
static const struct op op_lenient_squeeze = {
    .name = "SqueezeOnes",
    .domain = "paddle",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_RESHAPES,
    .params_size = sizeof(struct int_list),
    .parse = squeeze_parse,
    .shape = squeeze_shape,
};

frl_status translate_squeeze(struct translator *t)
{
    const struct int_list axes = ints_of(t, "axes");

    EMIT_PRIVATE(op_lenient_squeeze, "y = SqueezeOnes X %s%s", axes.count ? "axes=" : "",
                 axes.count ? list_text(axes).text : "");
    give_result(t, "y", rank_of(t, "X") - (int64_t)axes.count);
    return FRL_OK;
}

/* Each axis counts in the shape that the one before it has made. */
frl_status translate_unsqueeze(struct translator *t)
{
    const struct int_list axes = ints_of(t, "AxesTensorList AxesTensor axes");

    PADDLE_CHECK(axes.count <= MAX_RANK, "it has %zu axes", axes.count);
    for (size_t i = 0; i < axes.count; i++)
        EMIT("X = Unsqueeze X [%" PRId64 "]", axes.items[i]);
    EMIT("@0 = Identity X");
    return FRL_OK;
}

void name_slice(struct translator *t, const char *step_names)
{
    name_ints(t, "starts", "StartsTensor StartsTensorList starts");
    name_ints(t, "ends", "EndsTensor EndsTensorList ends");
    name_list(t, "axes", ints_of(t, "axes"));
    /* In the older form, going backwards to -1 is going past the first element. */
    if (name_ints(t, "steps", step_names) && !t->op->is_json) {
        EMIT("goes_back = Less steps 0");
        EMIT("is_open = Equal ends -1");
        EMIT("is_open = And is_open goes_back");
        EMIT("ends = Where is_open %d ends", INT32_MIN);
    }
}

frl_status translate_slice(struct translator *t)
{
    const struct int_list dropped = ints_of(t, "decrease_axis"), axes = ints_of(t, "axes");

    name_slice(t, "StridesTensor StridesTensorList strides");
    if (type_of(t, "Input").is_array) {
        FRL_CHECK(!t->op->result.is_array, FRL_UNSUPPORTED,
                  "only one item of an array can be taken");
        EMIT("@0 = SequenceAt Input starts");
        return FRL_OK;
    }
    /* As a Slice, a loop's x[i] would be planned anew in each iteration. */
    if (!is_known(t, "StartsTensor StartsTensorList") && axes.count == 1 && dropped.count == 1 &&
        axes.items[0] == dropped.items[0]) {
        EMIT("index = Squeeze starts [0]");
        EMIT("y = Gather Input index axis=%" PRId64, axes.items[0]);
        give_result(t, "y", rank_of(t, "Input") - 1);
        return FRL_OK;
    }
    name_list(t, "dropped", dropped);
    EMIT("y = Slice Input starts ends axes steps");
    if (dropped.count)
        EMIT("y = Squeeze y dropped");
    give_result(t, "y", rank_of(t, "Input") - (int64_t)dropped.count);
    return FRL_OK;
}

frl_status translate_concat(struct translator *t)
{
    EMIT("@0 = Concat X... axis=%" PRId64, int_of(t, "AxisTensor axis", 0));
    return FRL_OK;
}

frl_status translate_stack(struct translator *t)
{
    const struct paddle_slot *items = slot_of(t, "X");
    const int64_t axis = int_of(t, "axis", 0);

    for (size_t i = 0; i < items->count; i++) {
        expansion_name_value(t->expansion, "item", items->items[i].value);
        EMIT("part = Unsqueeze item [%" PRId64 "]", axis);
    }
    EMIT("@0 = Concat part... axis=%" PRId64, axis);
    return FRL_OK;
}

frl_status translate_split(struct translator *t)
{
    const int64_t axis = int_of(t, "AxisTensor axis", 0);

    if (int_of(t, "num", 0) > 0 || !name_ints(t, "sizes", "SectionsTensorList sections")) {
        EMIT("@... = Split X axis=%" PRId64 " num_outputs=%zu", axis, t->node->output_count);
        return FRL_OK;
    }
    /* A size of -1 takes what the others leave. */
    EMIT("shape = Shape X");
    EMIT("extent = Gather shape [%" PRId64 "]", axis);
    EMIT("known = Max sizes 0");
    EMIT("known = ReduceSum known");
    EMIT("rest = Sub extent known");
    EMIT("is_open = Less sizes 0");
    EMIT("sizes = Where is_open rest sizes");
    EMIT("@... = Split X sizes axis=%" PRId64, axis);
    return FRL_OK;
}

frl_status translate_expand(struct translator *t)
{
    if (DETAIL && slot_of(t, "Y"))
        EMIT("shape = Shape Y");
    else
        name_ints(t, "shape", "Shape expand_shapes_tensor shape target_shape");
    /* -1 keeps a size, as 1 does in the standard. */
    EMIT("shape = Abs shape");
    EMIT("@0 = Expand X shape");
    return FRL_OK;
}

frl_status translate_tile(struct translator *t)
{
    const int64_t ones[MAX_RANK] = {[0 ... MAX_RANK - 1] = 1};
    const int rank = (int)max64(t->op->result.shape.rank, 1);

    name_ints(t, "times",
              "RepeatTimes repeat_times_tensor repeat_times ExpandTimes expand_times_tensor "
              "expand_times");
    name_list(t, "ones", (struct int_list){ones, (size_t)rank});
    if (rank_of(t, "X") < rank)
        EMIT("X = Expand X ones");
    EMIT("times = Concat ones times axis=0");
    EMIT("times = Slice times [%d] [%d]", -rank, INT32_MAX);
    EMIT("@0 = Tile X times");
    return FRL_OK;
}

frl_status translate_gather(struct translator *t)
{
    if (rank_of(t, "Index") == 2)
        EMIT("Index = Squeeze Index [1]");
    EMIT("@0 = Gather X Index axis=%" PRId64, int_of(t, "Axis axis", 0));
    return FRL_OK;
}

frl_status translate_fill(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    name_scalar(t, "value", "ValueTensor str_value value", 0, t->op->result.dtype);
    if (*t->op->translation->slots == 'X')
        EMIT("shape = Shape X");
    else
        name_ints(t, "shape", "ShapeTensor ShapeTensorList shape");
    EMIT("@0 = Expand value shape");
    return FRL_OK;
}

frl_status translate_fill_batch(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    name_scalar(t, "value", "str_value value", 0, t->op->result.dtype);
    name_ints(t, "shape", "shape");
    EMIT("count = Shape Input");
    EMIT("count = Gather count [%" PRId64 "]", int_of(t, "input_dim_idx", 0));
    EMIT("shape = ScatterElements shape [%" PRId64 "] count", int_of(t, "output_dim_idx", 0));
    EMIT("@0 = Expand value shape");
    return FRL_OK;
}

frl_status translate_range(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    name_scalar(t, "start", "Start", 0, t->op->result.dtype);
    name_scalar(t, "end", "End", 0, t->op->result.dtype);
    name_scalar(t, "step", "Step", 1, t->op->result.dtype);
    EMIT("@0 = Range start end step");
    return FRL_OK;
}
