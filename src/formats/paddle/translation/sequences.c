/* Operators on sequences that lie end to end. Most list the rows that they want, and gather them.
 */
#include "formats/paddle/translation/sequences.h"

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/translators.h"

#define ROW_LISTS "owners positions starts lengths steps"

void name_rows(struct translator *t, const char *offsets, const char *data)
{
    EMIT_PRIVATE(op_sequence_rows, ROW_LISTS " = SequenceRows %s %s", offsets, data);
}

void name_rows_of_lengths(struct translator *t, const char *lengths, const char *data)
{
    EMIT("bounds = Cast %s to=%d", lengths, FRL_INT64);
    EMIT("bounds = Reshape bounds [-1]");
    EMIT("bounds = CumSum bounds 0");
    EMIT("bounds = Concat [0] bounds axis=0");
    name_rows(t, "bounds", data);
}

void give_offsets(struct translator *t, const char *name)
{
    EMIT("@%zu = Identity %s", t->node->output_count - 1, name);
}

/* Defines `y` as runs of the rows of X, end to end: of `counts` rows from each of `firsts`. */
static void take_runs(struct translator *t)
{
    name_rows_of_lengths(t, "counts", "");
    EMIT("index = Gather firsts owners");
    EMIT("index = Add index positions");
    EMIT("y = Gather X index");
}

/* Defines `y` as the rows of X at `index`, with `filler` wherever `is_inside` does not hold. */
static void take_or_fill(struct translator *t)
{
    EMIT("row = Shape X start=1");
    EMIT("row = Concat [1] row axis=0");
    EMIT("row = Expand filler row");
    EMIT("rows = Concat X row axis=0");
    EMIT("index = Where is_inside index -1");
    EMIT("y = Gather rows index");
}

frl_status translate_sequence_pool(struct translator *t)
{
    expansion_name_number(t->expansion, "empty", (float)real_of(t, "pad_value", 0));
    EMIT_PRIVATE(op_sequence_pool, "@0 = SequencePool X X@lod kind='%s' empty=empty",
                 choice_of(t, "pooltype", "AVERAGE SUM SQRT MAX FIRST LAST"));
    return FRL_OK;
}

frl_status translate_sequence_softmax(struct translator *t)
{
    name_rows(t, "X@lod", "X");
    EMIT_PRIVATE(op_sequence_pool, "most = SequencePool X X@lod kind='MAX'");
    EMIT("most = Gather most owners");
    EMIT("y = Sub X most");
    EMIT("y = Exp y");
    EMIT_PRIVATE(op_sequence_pool, "sum = SequencePool y X@lod kind='SUM'");
    EMIT("sum = Gather sum owners");
    EMIT("@0 = Div y sum");
    return FRL_OK;
}

frl_status translate_sequence_reverse(struct translator *t)
{
    name_rows(t, "X@lod", "X");
    EMIT("index = Add starts lengths");
    EMIT("index = Sub index 1");
    EMIT("index = Gather index owners");
    EMIT("index = Sub index positions");
    EMIT("@0 = Gather X index");
    return FRL_OK;
}

frl_status translate_sequence_conv(struct translator *t)
{
    const int64_t first = int_of(t, "contextStart", 0), length = int_of(t, "contextLength", 0);

    FRL_CHECK(!int_of(t, "paddingTrainable", 0) && int_of(t, "contextStride", 1) == 1,
              FRL_UNSUPPORTED, "trained padding and strides are not supported");
    PADDLE_CHECK(length > 0 && length <= type_of(t, "Filter").shape.dims[0] &&
                     length <= INT32_MAX && first >= INT32_MIN && first <= INT32_MAX,
                 "its context of %" PRId64 " rows from %" PRId64 " does not suit its filter",
                 length, first);
    name_rows(t, "X@lod", "X");
    EMIT("shifts = Range %" PRId64 " %" PRId64 " 1", first, first + length);
    EMIT("owners = Unsqueeze owners [1]");
    EMIT("places = Unsqueeze positions [1]");
    EMIT("places = Add places shifts");
    EMIT("ends = Gather lengths owners");
    EMIT("is_early = Less places ends");
    EMIT("is_late = GreaterOrEqual places 0");
    EMIT("is_inside = And is_early is_late");
    EMIT("index = Gather starts owners");
    EMIT("index = Add index places");
    name_real(t, "filler", 0, type_of(t, "X").dtype);
    take_or_fill(t);
    EMIT("y = Flatten y");
    EMIT("@0 = MatMul y Filter");
    return FRL_OK;
}

/* Row or sequence i of X is repeated for each row of Y's sequence i. */
frl_status translate_sequence_expand(struct translator *t)
{
    const bool has_sequences = !DETAIL && slot_of(t, "X@lod");
    const int64_t level = int_of(t, "ref_level", -1);

    FRL_CHECK(level < 0 || level == slot_of(t, "Y@lod")->items->levels - 1, FRL_UNSUPPORTED,
              "only the last level of offsets is supported");
    if (has_sequences) {
        name_rows(t, "X@lod", "X");
        EMIT("firsts = Identity starts");
        EMIT("counts = Identity lengths");
    }
    name_rows(t, "Y@lod", "");
    /* This fails unless both have as many sequences. */
    EMIT("count = Shape lengths");
    EMIT("rest = Shape %s start=1", has_sequences ? "counts" : "X");
    EMIT("shape = Concat count rest axis=0");
    if (!has_sequences) {
        EMIT("X = Reshape X shape allowzero=1");
        EMIT("@0 = Gather X owners");
        if (DETAIL)
            give_offsets(t, "Y@lod");
        return FRL_OK;
    }
    EMIT("counts = Reshape counts shape allowzero=1");
    EMIT("firsts = Gather firsts owners");
    EMIT("counts = Gather counts owners");
    take_runs(t);
    EMIT("@0 = Identity y");
    give_offsets(t, "bounds");
    return FRL_OK;
}

frl_status translate_sequence_concat(struct translator *t)
{
    const struct paddle_slot *parts = slot_of(t, "X"), *offsets = slot_of(t, "X@lod");

    PADDLE_CHECK(parts->count == offsets->count, "it has a slot that is named X@lod");
    EMIT("before = Identity [0]");
    for (size_t i = 0; i < parts->count; i++) {
        expansion_name_value(t->expansion, "part", parts->items[i].value);
        expansion_name_value(t->expansion, "own", offsets->items[i].value);
        name_rows(t, "own", "part");
        EMIT("starts = Add starts before");
        EMIT("first = Unsqueeze starts [1]");
        EMIT("count = Unsqueeze lengths [1]");
        EMIT("size = Shape owners");
        EMIT("before = Add before size");
    }
    EMIT("firsts = Concat first... axis=1");
    EMIT("firsts = Reshape firsts [-1]");
    EMIT("counts = Concat count... axis=1");
    EMIT("X = Concat X... axis=0");
    take_runs(t);
    EMIT("@0 = Identity y");
    EMIT("bounds = Slice bounds [0] [%" PRId64 "] [0] [%zu]", INT64_MAX, parts->count);
    give_offsets(t, "bounds");
    return FRL_OK;
}

frl_status translate_sequence_pad(struct translator *t)
{
    EMIT_PRIVATE(op_sequence_rows, ROW_LISTS " = SequenceRows X@lod X room=%" PRId64,
                 int_of(t, "padded_length", -1));
    EMIT("@1 = Identity lengths");
    EMIT("lengths = Unsqueeze lengths [1]");
    EMIT("starts = Unsqueeze starts [1]");
    EMIT("is_inside = Less steps lengths");
    EMIT("index = Add starts steps");
    EMIT("filler = Identity PadValue");
    take_or_fill(t);
    EMIT("@0 = Identity y");
    return FRL_OK;
}

/* Defines `rows` as the first `Length` steps of each item of a padded batch, and `pairs` as where
 * they were. */
static void unpad(struct translator *t, const char *batch)
{
    name_rows_of_lengths(t, "Length", "");
    EMIT("owners = Unsqueeze owners [1]");
    EMIT("positions = Unsqueeze positions [1]");
    EMIT("pairs = Concat owners positions axis=1");
    EMIT("rows = GatherND %s pairs", batch);
}

frl_status translate_sequence_unpad(struct translator *t)
{
    unpad(t, "X");
    EMIT(rank_of(t, "X") == 2 ? "@0 = Unsqueeze rows [1]" : "@0 = Identity rows");
    give_offsets(t, "bounds");
    return FRL_OK;
}

frl_status translate_sequence_mask(struct translator *t)
{
    FRL_TRY(check_result_type(t));
    name_scalar(t, "width", "MaxLenTensor maxlen", -1, FRL_INT64);
    EMIT("X = Cast X to=%d", FRL_INT64);
    if (is_known(t, "MaxLenTensor") && int_of(t, "MaxLenTensor maxlen", -1) < 0) {
        EMIT("width = ReduceMax X keepdims=0");
        EMIT("width = Max width 0");
    }
    EMIT("steps = Range 0 width 1");
    EMIT("X = Unsqueeze X [-1]");
    EMIT("y = Less steps X");
    EMIT("@0 = Cast y to=%d", t->op->result.dtype);
    return FRL_OK;
}

frl_status translate_lod_reset(struct translator *t)
{
    name_ints(t, "bounds", "Y@lod Y target_lod");
    EMIT_PRIVATE(op_check_offsets, "bounds = CheckOffsets X bounds");
    EMIT("@0 = Identity X");
    give_offsets(t, "bounds");
    return FRL_OK;
}

/* Its paddings are top, left, bottom and right, as the standard's. */
frl_status translate_image_to_sequence(struct translator *t)
{
    const struct int_list kernel = ints_of(t, "kernels"), strides = ints_of(t, "strides");

    FRL_CHECK(!slot_of(t, "Y"), FRL_UNSUPPORTED, "a size for each picture is not supported");
    PADDLE_CHECK(kernel.count == 2 && (strides.count == 0 || strides.count == 2),
                 "it needs two kernels and two strides");
    expansion_name_value(t->expansion, "none", NULL);
    if (name_ints(t, "pads", "paddings"))
        EMIT("X = Pad X pads none [2,3]");
    for (int side = 1; side >= 0; side--) {
        const int64_t size = kernel.items[side], stride = strides.count ? strides.items[side] : 1;

        PADDLE_CHECK(size > 0 && size <= 1 << 20 && stride > 0,
                     "it has a kernel of %" PRId64 " with a stride of %" PRId64, size, stride);
        EMIT("end = Shape X");
        EMIT("end = Gather end %d", 2 + side);
        EMIT("end = Sub end %" PRId64, size - 1);
        EMIT("index = Range 0 end %" PRId64, min64(stride, INT32_MAX));
        EMIT("index = Unsqueeze index [1]");
        EMIT("taps = Range 0 %" PRId64 " 1", size);
        EMIT("index = Add index taps");
        EMIT("X = Gather X index axis=%d", 2 + side);
    }
    EMIT("y = Transpose X perm=[0,2,4,1,3,5]");
    EMIT("@0 = Flatten y axis=3");
    EMIT("shape = Shape y");
    EMIT("count = Gather shape 0");
    EMIT("count = Add count 1");
    EMIT("bounds = Range 0 count 1");
    EMIT("windows = Gather shape [1,2]");
    EMIT("windows = ReduceProd windows");
    EMIT("bounds = Mul bounds windows");
    give_offsets(t, "bounds");
    return FRL_OK;
}

/* If nothing is left, Paddle gives one row of -1, which its offsets do not count. */
frl_status translate_ctc_align(struct translator *t)
{
    FRL_CHECK(!slot_of(t, "InputLength"), FRL_UNSUPPORTED, "a padded batch is not supported");
    name_rows(t, "Input@lod", "Input");
    name_scalar(t, "blank", "blank", 0, type_of(t, "Input").dtype);
    name_real(t, "mark", -1, type_of(t, "Input").dtype);
    EMIT("ids = Reshape Input [-1]");
    EMIT("mark = Reshape mark [1]");
    EMIT("goes = Equal ids blank");
    if (int_of(t, "merge_repeated", 1)) {
        EMIT("before = Concat mark ids axis=0");
        EMIT("before = Slice before [0] [-1]");
        EMIT("repeats = Equal ids before");
        EMIT("follows = Greater positions 0");
        EMIT("repeats = And repeats follows");
        EMIT("goes = Or goes repeats");
    }
    EMIT("stays = Not goes");
    EMIT("counts = Cast stays to=%d", FRL_INT64);
    EMIT("counts = Concat [0] counts axis=0");
    EMIT("counts = CumSum counts 0");
    EMIT("bounds = Gather counts Input@lod");
    EMIT("total = Gather counts [-1]");
    EMIT("is_empty = Equal total 0");
    EMIT("stays = Concat stays is_empty axis=0");
    EMIT("ids = Concat ids mark axis=0");
    EMIT("ids = Unsqueeze ids [1]");
    EMIT("@0 = Compress ids stays axis=0");
    give_offsets(t, "bounds");
    return FRL_OK;
}

/* Defines `scores`, and `path` as a batch with zeros after each end. */
static void decode_padded(struct translator *t, const char *batch, bool keeps_width)
{
    unpad(t, batch);
    EMIT_PRIVATE(op_viterbi, "path scores = Viterbi rows Transition first last bounds");
    EMIT("count = Shape %s end=1", batch);
    EMIT("width = Shape %s %s", keeps_width ? batch : "steps", keeps_width ? "start=1 end=2" : "");
    EMIT("shape = Concat count width axis=0");
    EMIT("zeros = Expand 0 shape");
    EMIT("path = ScatterND zeros pairs path");
}

frl_status translate_crf(struct translator *t)
{
    FRL_CHECK(!slot_of(t, "Label"), FRL_UNSUPPORTED, "comparing with labels is not supported");
    PADDLE_CHECK(slot_of(t, "Length Emission@lod"), "its emissions have no offsets and no lengths");
    EMIT("first = Gather Transition 0");
    EMIT("last = Gather Transition 1");
    EMIT("Transition = Slice Transition [2] [%d]", INT32_MAX);
    if (slot_of(t, "Length")) {
        decode_padded(t, "Emission", true);
        EMIT("@0 = Identity path");
        return FRL_OK;
    }
    EMIT_PRIVATE(op_viterbi, "path scores = Viterbi Emission Transition first last Emission@lod");
    EMIT("@0 = Unsqueeze path [1]");
    return FRL_OK;
}

frl_status translate_viterbi(struct translator *t)
{
    if (int_of(t, "include_bos_eos_tag", 1)) {
        EMIT("first = Gather Transition -1");
        EMIT("last = Gather Transition -2");
    } else {
        name_real(t, "zero", 0, type_of(t, "Transition").dtype);
        EMIT("tags = Shape Transition end=1");
        EMIT("first = Expand zero tags");
        EMIT("last = Identity first");
    }
    decode_padded(t, "Input", false);
    EMIT("@0 = Identity scores");
    EMIT("@1 = Identity path");
    return FRL_OK;
}
