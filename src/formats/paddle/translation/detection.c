/* The heads of detectors. A box is its corners: left, top, right and bottom. */
#include <math.h>

#include "formats/paddle/translation/arguments.h"
#include "formats/paddle/translation/sequences.h"
#include "formats/paddle/translation/translators.h"

enum {
    MOST_SIZES = 64,
    CORNERS = 4
};

/* Defines `name` as the width and the height of an image. */
static void name_sides(struct translator *t, const char *name, const char *image, frl_dtype dtype)
{
    EMIT("%s = Shape %s", name, image);
    EMIT("%s = Gather %s [3,2]", name, name);
    EMIT("%s = Cast %s to=%d", name, name, dtype);
}

/* Defines `sides`, and `grid` as [height,width,2]: the column and the row of each cell. */
static void name_grid(struct translator *t, const char *map, frl_dtype dtype)
{
    name_sides(t, "sides", map, dtype);
    EMIT("shape = Shape %s", map);
    EMIT("height = Gather shape 2");
    EMIT("width = Gather shape 3");
    EMIT("rows = Range 0 height 1");
    EMIT("rows = Unsqueeze rows [1,2]");
    EMIT("rows = Mul rows [0,1]");
    EMIT("columns = Range 0 width 1");
    EMIT("columns = Unsqueeze columns [1]");
    EMIT("columns = Mul columns [1,0]");
    EMIT("grid = Add rows columns");
    EMIT("grid = Cast grid to=%d", dtype);
}

struct priors {
    double ratios[2 * MOST_SIZES + 1];
    size_t ratio_count;
    LIST(double) corners; /* about the centre */
};

static void list_ratios(struct translator *t, struct real_list given, struct priors *priors)
{
    const double tolerance = 1e-6;

    priors->ratios[priors->ratio_count++] = 1;
    for (size_t i = 0; i < given.count; i++) {
        bool is_new = true;

        for (size_t j = 0; j < priors->ratio_count; j++)
            is_new &= fabs(given.items[i] - priors->ratios[j]) >= tolerance;
        if (is_new)
            priors->ratios[priors->ratio_count++] = given.items[i];
        if (is_new && int_of(t, "flip", 1))
            priors->ratios[priors->ratio_count++] = 1 / given.items[i];
    }
}

static frl_status add_prior(struct translator *t, struct priors *priors, double size, double ratio)
{
    const double halves[] = {size * sqrt(ratio) / 2, size / sqrt(ratio) / 2};

    for (int i = 0; i < CORNERS; i++)
        FRL_TRY(LIST_PUSH(&t->scratch, priors->corners, i < 2 ? -halves[i] : halves[i - 2]));
    return FRL_OK;
}

static frl_status list_priors(struct translator *t, struct priors *priors)
{
    const struct real_list small = reals_of(t, "min_sizes"), large = reals_of(t, "max_sizes"),
                           ratios = reals_of(t, "aspect_ratios");

    PADDLE_CHECK(small.count > 0 && small.count <= MOST_SIZES && ratios.count <= MOST_SIZES &&
                     (large.count == 0 || large.count == small.count),
                 "it has %zu min_sizes, %zu max_sizes and %zu aspect_ratios", small.count,
                 large.count, ratios.count);
    list_ratios(t, ratios, priors);
    const size_t before_large =
        int_of(t, "min_max_aspect_ratios_order", 0) ? 0 : priors->ratio_count - 1;

    for (size_t i = 0; i < small.count; i++) {
        for (size_t j = 0; j < priors->ratio_count; j++) {
            FRL_TRY(add_prior(t, priors, small.items[i], priors->ratios[j]));
            if (large.count && j == before_large)
                FRL_TRY(add_prior(t, priors, sqrt(small.items[i] * large.items[i]), 1));
        }
    }
    return FRL_OK;
}

frl_status translate_prior_box(struct translator *t)
{
    const frl_dtype dtype = type_of(t, "Input").dtype;
    const double steps[] = {real_of(t, "step_w", 0), real_of(t, "step_h", 0)};
    struct priors priors = {0};

    FRL_TRY(list_priors(t, &priors));
    name_reals(t, "corners", (struct real_list){priors.corners.items, priors.corners.count}, dtype);
    name_reals(t, "variances", reals_of(t, "variances"), dtype);
    name_reals(t, "steps", (struct real_list){steps, 2}, dtype);
    name_scalar(t, "offset", "offset", 0.5, dtype);
    name_real(t, "zero", 0, dtype);
    name_real(t, "one", 1, dtype);
    name_grid(t, "Input", dtype);
    name_sides(t, "picture", "Image", dtype);
    if (steps[0] == 0 || steps[1] == 0)
        EMIT("steps = Div picture sides");
    EMIT("centres = Add grid offset");
    EMIT("centres = Mul centres steps");
    EMIT("centres = Unsqueeze centres [2,3]");
    EMIT("corners = Reshape corners [-1,2,2]");
    EMIT("y = Add centres corners");
    EMIT("y = Div y picture");
    if (int_of(t, "clip", 1))
        EMIT("y = Clip y zero one");
    EMIT("@0 = Reshape y [0,0,0,4]");
    EMIT("shape = Shape @0");
    EMIT("@1 = Expand variances shape");
    return FRL_OK;
}

/* Defines `low` and `high`, the corners of the boxes with `centre` and `size`. */
static void name_corners(struct translator *t)
{
    EMIT("size = Mul size half");
    EMIT("low = Sub centre size");
    EMIT("high = Add centre size");
}

frl_status translate_box_coder(struct translator *t)
{
    const frl_dtype dtype = type_of(t, "TargetBox").dtype;
    const struct real_list variance = reals_of(t, "variance");
    const bool is_by_row = int_of(t, "axis", 0);

    FRL_CHECK(text_is(t, "code_type", "decode_center_size"), FRL_UNSUPPORTED,
              "only decode_center_size is supported");
    name_real(t, "half", 0.5, dtype);
    name_real(t, "pixel", !int_of(t, "box_normalized", 1), dtype);
    if (is_by_row)
        EMIT("PriorBox = Unsqueeze PriorBox [1]");
    if (!slot_of(t, "PriorBoxVar"))
        name_reals(t, "PriorBoxVar", variance, dtype);
    else if (is_by_row)
        EMIT("PriorBoxVar = Unsqueeze PriorBoxVar [1]");
    if (slot_of(t, "PriorBoxVar") || variance.count)
        EMIT("TargetBox = Mul TargetBox PriorBoxVar");
    EMIT("shift growth = Split TargetBox [2,2] axis=-1");
    EMIT("low high = Split PriorBox [2,2] axis=-1");
    EMIT("size = Sub high low");
    EMIT("size = Add size pixel");
    EMIT("shift = Add shift half");
    EMIT("shift = Mul shift size");
    EMIT("centre = Add low shift");
    EMIT("growth = Exp growth");
    EMIT("size = Mul growth size");
    name_corners(t);
    EMIT("high = Sub high pixel");
    EMIT("@0 = Concat low high axis=-1");
    return FRL_OK;
}

/* Defines the parts of each anchor's channels, as [pictures,anchors,height,width,numbers]. */
static void split_predictions(struct translator *t, size_t anchors, frl_dtype dtype)
{
    const bool has_overlaps = int_of(t, "iou_aware", 0);

    EMIT("shape = Shape X");
    EMIT("count = Gather shape [0]");
    EMIT("map = Gather shape [2,3]");
    EMIT("shape = Concat count [%zu,-1] map axis=0", anchors);
    if (has_overlaps) {
        EMIT("overlap = Slice X [0] [%zu] [1]", anchors);
        EMIT("X = Slice X [%zu] [%d] [1]", anchors, INT32_MAX);
    }
    EMIT("X = Reshape X shape");
    EMIT("X = Transpose X perm=[0,1,3,4,2]");
    EMIT("centre size object classes = Split X [2,2,1,%" PRId64 "] axis=4",
         int_of(t, "class_num", 0));
    EMIT("object = Sigmoid object");
    if (!has_overlaps)
        return;
    name_scalar(t, "share", "iou_aware_factor", 0.5, dtype);
    EMIT("overlap = Unsqueeze overlap [4]");
    EMIT("overlap = Sigmoid overlap");
    EMIT("overlap = Pow overlap share");
    EMIT("share = Sub one share");
    EMIT("object = Pow object share");
    EMIT("object = Mul object overlap");
}

frl_status translate_yolo_box(struct translator *t)
{
    const frl_dtype dtype = type_of(t, "X").dtype;
    const struct real_list anchors = reals_of(t, "anchors");
    const double stretch = real_of(t, "scale_x_y", 1);

    PADDLE_CHECK(anchors.count > 0 && anchors.count % 2 == 0, "its anchors are not pairs");
    name_reals(t, "anchors", anchors, dtype);
    name_real(t, "zero", 0, dtype);
    name_real(t, "half", 0.5, dtype);
    name_real(t, "one", 1, dtype);
    name_real(t, "stretch", stretch, dtype);
    name_real(t, "shift", (1 - stretch) / 2, dtype);
    name_scalar(t, "stride", "downsample_ratio", 32, dtype);
    name_scalar(t, "threshold", "conf_thresh", 0.01, dtype);
    name_grid(t, "X", dtype);
    split_predictions(t, anchors.count / 2, dtype);
    EMIT("picture = Gather ImgSize [1,0] axis=1");
    EMIT("picture = Cast picture to=%d", dtype);
    EMIT("picture = Unsqueeze picture [1,2,3]");
    EMIT("cell = Div picture sides");
    EMIT("grid = Add grid shift");
    EMIT("centre = Sigmoid centre");
    EMIT("centre = Mul centre stretch");
    EMIT("centre = Add centre grid");
    EMIT("centre = Mul centre cell");
    EMIT("anchors = Reshape anchors [-1,1,1,2]");
    EMIT("anchors = Div anchors stride");
    EMIT("size = Exp size");
    EMIT("size = Mul size anchors");
    EMIT("size = Mul size cell");
    name_corners(t);
    if (int_of(t, "clip_bbox", 1)) {
        EMIT("edge = Sub picture one");
        EMIT("low = Max low zero");
        EMIT("high = Min high edge");
    }
    EMIT("boxes = Concat low high axis=4");
    EMIT("is_faint = Less object threshold");
    EMIT("boxes = Where is_faint zero boxes");
    EMIT("object = Where is_faint zero object");
    EMIT("classes = Sigmoid classes");
    EMIT("scores = Mul classes object");
    EMIT("@0 = Reshape boxes [0,-1,4]");
    EMIT("@1 = Reshape scores [0,-1,%" PRId64 "]", int_of(t, "class_num", 0));
    return FRL_OK;
}

/* DETAIL lists what the operator's results are. Only the first version marks an empty one. */
frl_status translate_multiclass_nms(struct translator *t)
{
    expansion_name_number(t->expansion, "score", (float)real_of(t, "score_threshold", 0));
    expansion_name_number(t->expansion, "overlap", (float)real_of(t, "nms_threshold", 0.3));
    expansion_name_number(t->expansion, "decay", (float)real_of(t, "nms_eta", 1));
    if (!slot_of(t, "RoisNum"))
        expansion_name_value(t->expansion, "RoisNum", NULL);
    if (!slot_of(t, "RoisNum") && rank_of(t, "Scores") == 2 && slot_of(t, "BBoxes@lod")) {
        name_rows(t, "BBoxes@lod", "BBoxes");
        EMIT("RoisNum = Identity lengths");
    }
    EMIT_PRIVATE(op_multiclass_nms,
                 "rows index counts bounds = MulticlassNms BBoxes Scores RoisNum score=score "
                 "overlap=overlap decay=decay background=%" PRId64 " candidates=%" PRId64
                 " kept=%" PRId64 " normalized=%d marks=%d",
                 int_of(t, "background_label", 0), int_of(t, "nms_top_k", -1),
                 int_of(t, "keep_top_k", -1), int_of(t, "normalized", 1) != 0,
                 !has_word(DETAIL, "index"));
    EMIT("@0 = Identity rows");
    if (has_word(DETAIL, "index"))
        EMIT("@1 = Identity index");
    if (has_word(DETAIL, "counts"))
        EMIT("@2 = Identity counts");
    else
        give_offsets(t, "bounds");
    return FRL_OK;
}

frl_status translate_roi_align(struct translator *t)
{
    expansion_name_number(t->expansion, "scale", (float)real_of(t, "spatial_scale", 1));
    if (slot_of(t, "RoisNum")) {
        name_rows_of_lengths(t, "RoisNum", "ROIs");
    } else if (slot_of(t, "ROIs@lod")) {
        name_rows(t, "ROIs@lod", "ROIs");
    } else {
        EMIT("count = Shape ROIs end=1");
        EMIT("owners = Expand 0 count");
    }
    EMIT("@0 = RoiAlign X ROIs owners spatial_scale=scale output_height=%" PRId64
         " output_width=%" PRId64 " sampling_ratio=%" PRId64
         " coordinate_transformation_mode='%shalf_pixel'",
         int_of(t, "pooled_height", 1), int_of(t, "pooled_width", 1),
         int_of(t, "sampling_ratio", -1), int_of(t, "aligned", 0) ? "" : "output_");
    return FRL_OK;
}

frl_status translate_grid_sample(struct translator *t)
{
    EMIT("@0 = GridSample X Grid mode='%s' padding_mode='%s' align_corners=%d",
         choice_of(t, "mode", "bilinear:linear nearest"),
         choice_of(t, "padding_mode", "zeros border reflection"),
         int_of(t, "align_corners", 1) != 0);
    return FRL_OK;
}
