/* Selecting and assigning by index, ranking, and arrays of tensors. */
#include <string.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/movement.h"
#include "formats/paddle/translation/translators.h"

enum {
    LONGEST_EQUATION = 128
};

frl_status translate_top_k(struct translator *t)
{
    name_ints(t, "k", "K k");
    EMIT("@0 @1 = TopK X k axis=%" PRId64 " largest=%d", int_of(t, "axis", -1),
         int_of(t, "largest", 1) != 0);
    return FRL_OK;
}

frl_status translate_argsort(struct translator *t)
{
    const int64_t axis = int_of(t, "axis", -1);

    EMIT("k = Shape X");
    EMIT("k = Gather k [%" PRId64 "]", axis);
    EMIT("@0 @1 = TopK X k axis=%" PRId64 " largest=%d", axis, int_of(t, "descending", 0) != 0);
    return FRL_OK;
}

/* The first version's ids end in an axis of size 1, which the classes replace. */
frl_status translate_one_hot(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    name_scalar(t, "depth", "depth_tensor depth", 0, FRL_INT64);
    name_reals(t, "values", (struct real_list){(const double[]){0, 1}, 2}, t->op->result.dtype);
    if (!t->op->is_json && strcmp(t->op->type, "one_hot") == 0)
        EMIT("X = Squeeze X [-1]");
    EMIT("@0 = OneHot X depth values");
    return FRL_OK;
}

frl_status translate_meshgrid(struct translator *t)
{
    const struct paddle_slot *lists = slot_of(t, "X");

    PADDLE_CHECK(lists->count <= MAX_RANK, "it has %zu axes", lists->count);
    for (size_t i = 0; i < lists->count; i++) {
        expansion_name_value(t->expansion, "list", lists->items[i].value);
        EMIT("size = Size list");
        EMIT("extent = Reshape size [1]");
    }
    EMIT("shape = Concat extent... axis=0");
    for (size_t i = 0; i < lists->count; i++) {
        expansion_name_value(t->expansion, "list", lists->items[i].value);
        EMIT("list = Reshape list %s", list_text(along_first_axis(lists->count - i)).text);
        EMIT("@%zu = Expand list shape", i);
    }
    return FRL_OK;
}

frl_status translate_along_axis(struct translator *t)
{
    EMIT("@0 = %s axis=%" PRId64, DETAIL, int_of(t, "dim axis Axis", 0));
    return FRL_OK;
}

frl_status translate_size(struct translator *t)
{
    EMIT("y = Size Input");
    give_result(t, "y", 0);
    return FRL_OK;
}

frl_status translate_nonzero(struct translator *t)
{
    EMIT("y = NonZero Condition");
    EMIT("@0 = Transpose y");
    return FRL_OK;
}

frl_status translate_masked_select(struct translator *t)
{
    EMIT("shape = Shape X");
    EMIT("Mask = Expand Mask shape");
    EMIT("shape = Shape Mask");
    EMIT("X = Expand X shape");
    EMIT("Mask = Reshape Mask [-1]");
    EMIT("@0 = Compress X Mask");
    return FRL_OK;
}

/* Unless it overwrites, a row that is named gets the sum of its updates alone. */
frl_status translate_scatter(struct translator *t)
{
    EMIT("Ids = Reshape Ids %s", rank_of(t, "Ids") == 0 ? "[1]" : "[-1,1]");
    if (int_of(t, "overwrite", 1)) {
        EMIT("@0 = ScatterND X Ids Updates");
        return FRL_OK;
    }
    name_real(t, "zero", 0, type_of(t, "X").dtype);
    EMIT("shape = Shape Updates");
    EMIT("zeros = Expand zero shape");
    EMIT("X = ScatterND X Ids zeros");
    EMIT("@0 = ScatterND X Ids Updates reduction='add'");
    return FRL_OK;
}

/* Its indices are one mask, or integers for each of the first axes, which are broadcast together.
 */
frl_status translate_index_put(struct translator *t)
{
    const struct paddle_slot *indices = slot_of(t, "indices");

    PADDLE_CHECK(indices->count <= MAX_RANK, "it has %zu indices", indices->count);
    EMIT("zeros = Identity 0");
    for (size_t i = 0; i < indices->count; i++) {
        FRL_CHECK(indices->items[i].type.dtype != FRL_BOOL || indices->count == 1, FRL_UNSUPPORTED,
                  "a mask among other indices is not supported");
        expansion_name_value(t->expansion, "given", indices->items[i].value);
        EMIT("index_%zu = Cast given to=%d", i, FRL_INT64);
        EMIT("shape = Shape given");
        EMIT("zeros = Expand zeros shape");
    }
    for (size_t i = 0; i < indices->count; i++) {
        EMIT("spread = Add index_%zu zeros", i);
        EMIT("column = Unsqueeze spread [-1]");
    }
    EMIT("places = Concat column... axis=-1");
    if (indices->items->type.dtype == FRL_BOOL) {
        EMIT("places = NonZero given");
        EMIT("places = Transpose places");
    }
    EMIT("head = Shape places end=-1");
    EMIT("depth = Shape places start=-1");
    EMIT("tail = Shape x");
    EMIT("tail = Slice tail depth [%d]", MAX_RANK);
    EMIT("shape = Concat head tail axis=0");
    EMIT("value = Expand value shape");
    EMIT("value = Reshape value shape allowzero=1");
    EMIT("@0 = ScatterND x places value reduction='%s'",
         int_of(t, "accumulate", 0) ? "add" : "none");
    return FRL_OK;
}

static frl_status name_given_values(struct translator *t)
{
    const struct paddle_attribute *values = attribute_of(
        t, "values fp32_values fp64_values fp16_values int32_values int64_values bool_values",
        false);
    const frl_dtype dtype = type_of(t, "Input").dtype;

    PADDLE_CHECK(values, "it has no value to assign");
    if (dtype_in(dtype, DTYPES_FLOAT))
        name_reals(t, "value", (struct real_list){values->reals.items, values->reals.count}, dtype);
    else
        name_list(t, "value", (struct int_list){values->ints.items, values->ints.count});
    if (name_ints(t, "shape", "shape"))
        EMIT("value = Reshape value shape");
    return FRL_OK;
}

frl_status translate_set_value(struct translator *t)
{
    const struct int_list dropped = ints_of(t, "decrease_axes"), added = ints_of(t, "none_axes");

    PADDLE_CHECK(dropped.count <= MAX_RANK && added.count <= MAX_RANK, "it has too many axes");
    if (slot_of(t, "ValueTensor"))
        EMIT("value = Identity ValueTensor");
    else
        FRL_TRY(name_given_values(t));
    EMIT("value = Cast value to=%d", type_of(t, "Input").dtype);
    name_slice(t, "StepsTensorList steps");
    EMIT_PRIVATE(op_set_slice, "@0 = SetSlice Input starts ends axes steps value %s%s %s%s",
                 dropped.count ? "dropped=" : "", dropped.count ? list_text(dropped).text : "",
                 added.count ? "added=" : "", added.count ? list_text(added).text : "");
    return FRL_OK;
}

frl_status translate_einsum(struct translator *t)
{
    const struct paddle_attribute *given = attribute_of(t, "equation", true);
    char equation[LONGEST_EQUATION + 1] = "";
    size_t length = 0;

    PADDLE_CHECK(given && strlen(given->text) <= LONGEST_EQUATION,
                 "it needs an equation of at most %d characters", LONGEST_EQUATION);
    for (const char *at = given->text; *at; at++) {
        if (*at != ' ')
            equation[length++] = *at;
    }
    EMIT("@0 = Einsum Operands... equation='%s'", equation);
    return FRL_OK;
}

/* With no axes, it rolls the elements as one list. */
frl_status translate_roll(struct translator *t)
{
    const struct int_list axes = ints_of(t, "axis");

    PADDLE_CHECK(axes.count <= MAX_RANK, "it has %zu axes", axes.count);
    name_ints(t, "shifts", "ShiftsTensor shifts");
    EMIT("whole = Shape X");
    if (axes.count == 0)
        EMIT("X = Reshape X [-1]");
    EMIT("shape = Shape X");
    for (size_t i = 0; i < axes.count || i == 0; i++) {
        const int64_t axis = axes.count ? axes.items[i] : 0;

        EMIT("size = Gather shape %" PRId64, axis);
        EMIT("shift = Gather shifts %zu", i);
        EMIT("index = Range 0 size 1");
        EMIT("index = Sub index shift");
        EMIT("index = Mod index size");
        EMIT("X = Gather X index axis=%" PRId64, axis);
    }
    EMIT("@0 = Reshape X whole allowzero=1");
    return FRL_OK;
}

frl_status translate_flip(struct translator *t)
{
    const struct int_list axes = ints_of(t, "axis");

    PADDLE_CHECK(axes.count <= MAX_RANK, "it has %zu axes", axes.count);
    for (size_t i = 0; i < axes.count; i++)
        EMIT("X = Slice X [-1] [%" PRId64 "] [%" PRId64 "] [-1]", -MAX_ELEMENTS - 1, axes.items[i]);
    EMIT("@0 = Identity X");
    return FRL_OK;
}

frl_status translate_triangle(struct translator *t)
{
    EMIT("@0 = Trilu X %" PRId64 " upper=%d", int_of(t, "diagonal", 0),
         !int_of(t, "lower", strcmp(t->op->type, "triu") != 0));
    return FRL_OK;
}

frl_status translate_unstack(struct translator *t)
{
    const int64_t axis = int_of(t, "axis", 0);

    for (size_t i = 0; i < t->node->output_count; i++) {
        /* Named again, or finding it would take ever longer. */
        expansion_name_value(t->expansion, "X", slot_of(t, "X")->items->value);
        EMIT("part = Slice X [%zu] [%zu] [%" PRId64 "]", i, i + 1, axis);
        EMIT("@%zu = Squeeze part [%" PRId64 "]", i, axis);
    }
    return FRL_OK;
}

frl_status translate_array_write(struct translator *t)
{
    EMIT_PRIVATE(op_array_write, "@0 = ArrayWrite Out X I");
    return FRL_OK;
}

frl_status translate_array_length(struct translator *t)
{
    EMIT("y = SequenceLength X");
    give_result(t, "y", 0);
    return FRL_OK;
}

frl_status translate_array_join(struct translator *t)
{
    EMIT("@0 = ConcatFromSequence X axis=%" PRId64 " new_axis=%d", int_of(t, "axis", 0),
         int_of(t, "use_stack", 0) != 0);
    return FRL_OK;
}
