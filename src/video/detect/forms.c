/* Telling the form of a detector's outputs. Shapes decide where they can, then names, and last the
 * values, where no picture could make those of one form look like another's. */
#include <math.h>
#include <string.h>

#include "video/detect/detect.h"

enum {
    BOX = 4,                      /* columns */
    MASK_COLUMNS = 32,            /* after the scores of a YOLO that segments */
    ANCHORS = 3,                  /* in each cell, for YOLOv5 */
    FEWEST_SIGMOID_QUERIES = 300, /* those with a softmax have about 100 */
    MOST_FINAL_BOXES = 300,       /* a count that some sizes of grid have too */
    NONE = -1
};

enum form_index {
    YOLOV5,
    YOLOV8,
    YOLOX,
    END_TO_END,
    YOLOV7_NMS,
    PADDLE,
    SSD,
    DETR,
    RT_DETR,
    BOXES,
    FORM_COUNT
};

static const struct form forms[] = {
    [YOLOV5] = {.name = "yolov5",
                .shape = "[1,N,5+C]",
                .preprocess = "yolo",
                .confidence = 0.25,
                .iou = 0.45},
    [YOLOV8] = {.name = "yolov8",
                .shape = "[1,4+C,N]",
                .preprocess = "yolo",
                .confidence = 0.25,
                .iou = 0.7},
    [YOLOX] = {.name = "yolox",
               .shape = "[1,cells,5+C]",
               .preprocess = "yolox",
               .confidence = 0.25,
               .iou = 0.45},
    [END_TO_END] = {.name = "end-to-end",
                    .shape = "[1,N,6]",
                    .preprocess = "yolo",
                    .confidence = 0.25,
                    .iou = 1},
    [YOLOV7_NMS] = {.name = "yolov7-nms",
                    .shape = "[N,7]",
                    .preprocess = "yolo",
                    .confidence = 0.25,
                    .iou = 1},
    [PADDLE] =
        {.name = "paddle", .shape = "[N,6]", .preprocess = "rt-detr", .confidence = 0.5, .iou = 1},
    [SSD] = {.name = "ssd", .shape = "[1,1,N,7]", .preprocess = "raw", .confidence = 0.5, .iou = 1},
    [DETR] = {.name = "detr",
              .shape = "logits [1,N,C+1] and boxes [1,N,4]",
              .preprocess = "detr",
              .confidence = 0.5,
              .iou = 1},
    [RT_DETR] = {.name = "rt-detr",
                 .shape = "logits [1,N,C] and boxes [1,N,4]",
                 .preprocess = "rt-detr",
                 .confidence = 0.5,
                 .iou = 1},
    [BOXES] = {.name = "boxes",
               .shape = "[N,4] with scores [N,C], or scores [N] and labels [N]",
               .preprocess = "unit",
               .confidence = 0.5,
               .iou = 0.7}};

/* Where the forms of one output have their columns. With no column for the class, the scores of all
 * classes come last. */
static const struct layout {
    int box, objectness, score, index;
    enum box_coding coding;
} layouts[FORM_COUNT] = {
    [YOLOV5] = {.box = 0, .objectness = 4, .score = 5, .index = NONE, .coding = BOX_CENTRE},
    [YOLOV8] = {.box = 0, .objectness = NONE, .score = 4, .index = NONE, .coding = BOX_CENTRE},
    [YOLOX] = {.box = 0, .objectness = 4, .score = 5, .index = NONE, .coding = BOX_IN_CELL},
    [END_TO_END] = {.box = 0, .objectness = NONE, .score = 4, .index = 5, .coding = BOX_CORNERS},
    [YOLOV7_NMS] = {.box = 1, .objectness = NONE, .score = 6, .index = 5, .coding = BOX_CORNERS},
    [PADDLE] = {.box = 2, .objectness = NONE, .score = 1, .coding = BOX_CORNERS},
    [SSD] = {.box = 3, .objectness = NONE, .score = 2, .index = 1, .coding = BOX_CORNERS},
    [RT_DETR] = {.box = 0, .objectness = NONE, .score = 4, .index = NONE, .coding = BOX_CENTRE}};

static int find_form(const char *name)
{
    for (int i = 0; name && i < FORM_COUNT; i++) {
        if (strcmp(name, forms[i].name) == 0)
            return i;
    }
    return NONE;
}

static void list_forms(char *text, size_t capacity)
{
    for (int i = 0; i < FORM_COUNT; i++)
        text_append(text, capacity, "%s%s %s", i ? "; " : "", forms[i].name, forms[i].shape);
}

frl_status form_check_name(const char *name)
{
    char known[ERROR_CAPACITY / 2] = "";

    list_forms(known, sizeof known);
    FRL_CHECK(!name || find_form(name) != NONE, FRL_INVALID_ARGUMENT,
              "there is no form \"%s\". The known forms are: %s", name, known);
    return FRL_OK;
}

struct matrix {
    struct columns columns;
    int64_t height, width;
};

/* By its last axis, if it has one row for each index of one other. Otherwise it has no data. */
static struct matrix matrix_of(const struct output *output)
{
    const int64_t width = output->rank >= 2 ? output->shape[output->rank - 1] : 0;
    size_t long_axes = 0;

    for (size_t axis = 0; axis + 1 < output->rank; axis++)
        long_axes += output->shape[axis] != 1;
    if (!output->data || width == 0 || long_axes > 1)
        return (struct matrix){0};
    return (struct matrix){{output->data, width, 1}, output->count / width, width};
}

static struct matrix transposed(struct matrix m)
{
    return (struct matrix){{m.columns.data, m.columns.step, m.columns.row_step}, m.width, m.height};
}

static struct columns from_column(struct matrix m, int64_t first)
{
    return (struct columns){first == NONE ? NULL : m.columns.data + first * m.columns.step,
                            m.columns.row_step, m.columns.step};
}

/* Of the finite values in some columns, and a zero. */
struct range {
    float least, most;
    bool is_whole;
};

static struct range range_of(struct columns columns, int64_t height, int64_t width)
{
    struct range range = {.is_whole = true};

    for (int64_t row = 0; row < height; row++) {
        for (int64_t column = 0; column < width; column++) {
            const float value = column_at(columns, row, column);

            if (!isfinite(value))
                continue;
            range.least = value < range.least ? value : range.least;
            range.most = value > range.most ? value : range.most;
            range.is_whole = range.is_whole && value == truncf(value);
        }
    }
    return range;
}

/* With room for a quantized model's rounding. */
static bool are_probabilities(struct range range)
{
    return range.least >= -0.05F && range.most <= 1.05F;
}

/* Whether a YOLO has so many cells, at its strides from 4, 8 or 16 to 32 or 64. */
static bool is_grid(int64_t count, struct extent size)
{
    for (int64_t finest = 4; finest <= 16; finest *= 2) {
        for (int64_t stride = finest, cells = 0; stride <= 64; stride *= 2) {
            cells += cells_at_stride(size, stride);
            if (stride >= 32 && cells == count)
                return true;
        }
    }
    return false;
}

/* For all cells, centres in pixels reach the far side, and those in cells stay small. */
static bool is_in_cells(struct matrix m, struct extent size)
{
    return is_grid(m.height, size) &&
           range_of(m.columns, m.height, 2).most < (float)max64(size.width, size.height) / 2;
}

static int guess_form(const struct hints *hints, struct matrix m, size_t rank, struct extent size)
{
    const int64_t labels =
        hints->own_class_count ? hints->own_class_count : (int64_t)hints->labels.count;
    const bool has_anchors = m.height % ANCHORS == 0 && is_grid(m.height / ANCHORS, size);

    if (rank == 2 && m.width == 6 && hints->is_paddle)
        return PADDLE;
    if (m.width == 7 && (rank == 2 || rank == 4))
        return rank == 2 ? YOLOV7_NMS : SSD;
    if (m.width <= BOX)
        return NONE;
    if ((m.width == 6 || (m.width > 6 && hints->own_class_count && !is_grid(m.width, size))) &&
        (m.height <= MOST_FINAL_BOXES || !(has_anchors || is_grid(m.height, size))) &&
        range_of(from_column(m, 5), m.height, 1).is_whole)
        return END_TO_END;
    if (is_grid(m.height, size) && !hints->is_transformer)
        return labels == m.width - BOX || m.width == BOX + 1 ? YOLOV8
               : is_in_cells(m, size)                        ? YOLOX
                                                             : YOLOV5;
    if (is_grid(m.width, size) && m.height > BOX && !has_anchors && !hints->is_transformer &&
        m.width > 6)
        return YOLOV8;
    if (hints->is_transformer)
        return RT_DETR;
    if (has_anchors || labels == m.width - BOX - 1)
        return YOLOV5;
    return labels > 0 && (labels == m.height - BOX || labels == m.width - BOX) ? YOLOV8 : NONE;
}

/* `masks` columns at the end are no scores, and nor are any past those that the model names. */
static bool read_one(const struct hints *hints, const struct output *output, int64_t masks,
                     struct extent size, struct rows *out)
{
    struct matrix m = matrix_of(output);
    const int form = !m.columns.data ? NONE
                     : hints->form   ? find_form(hints->form)
                                     : guess_form(hints, m, output->rank, size);

    if (form == NONE || form == DETR || form == BOXES)
        return false;
    if (form == YOLOV8 && !is_grid(m.height, size) &&
        (is_grid(m.width, size) || m.width > m.height))
        m = transposed(m);
    const struct layout *layout = &layouts[form];
    int64_t classes = layout->index == NONE ? m.width - layout->score - masks : 0;

    if (m.width < max64(max64(layout->box + BOX, layout->score + 1), layout->index + 1) ||
        (layout->index == NONE && classes < 1))
        return false;
    classes = hints->own_class_count ? min64(classes, hints->own_class_count) : classes;
    *out = (struct rows){.form = &forms[form],
                         .count = m.height,
                         .boxes = from_column(m, layout->box),
                         .objectness = from_column(m, layout->objectness),
                         .scores = from_column(m, layout->score),
                         .classes = from_column(m, layout->index),
                         .class_count = classes,
                         .box_coding = layout->coding};
    if ((form == YOLOX && !is_in_cells(m, size)) || (form == END_TO_END && hints->is_transformer))
        out->box_coding = BOX_CENTRE;
    return are_probabilities(range_of(out->scores, m.height, 1)) &&
           (!out->classes.data || range_of(out->classes, m.height, 1).is_whole);
}

static bool is_named(const struct output *output, const char *word)
{
    return strcasestr(output->name, word) != NULL;
}

/* Of those with four columns, one that is named so; else the first of the largest. MMDeploy's
 * "dets" have the scores as a fifth. */
static const struct output *find_boxes(const struct output *outputs, size_t count)
{
    const struct output *found = NULL;

    for (const struct output *each = outputs; each < outputs + count; each++) {
        const int64_t width = matrix_of(each).width;

        if (width != BOX && !(width == BOX + 1 && is_named(each, "dets")))
            continue;
        if (is_named(each, "box") || is_named(each, "dets"))
            return each;
        /* With four classes, the logits have the same shape. */
        if (!found || each->count > found->count ||
            (each->count == found->count &&
             range_of((struct columns){found->data, 1}, found->count, 1).least < -1))
            found = each;
    }
    return found;
}

static bool sums_to_one(struct matrix m)
{
    for (int64_t row = 0; row < m.height; row++) {
        float sum = 0;

        for (int64_t column = 0; column < m.width; column++)
            sum += column_at(m.columns, row, column);
        if (fabsf(sum - 1) > 0.01F)
            return false;
    }
    return m.width > 1;
}

/* A score for each box and class. */
static void read_class_scores(const struct hints *hints, const struct output *output,
                              struct matrix m, struct rows *out)
{
    int form = find_form(hints->form);

    if (form == NONE && !is_named(output, "logit") &&
        are_probabilities(range_of(m.columns, m.height, m.width)))
        form = BOXES;
    else if (form == NONE)
        form = m.width > 1 && (m.height < FEWEST_SIGMOID_QUERIES ||
                               (int64_t)hints->labels.count == m.width - 1)
                   ? DETR
                   : RT_DETR;
    out->scores = m.columns;
    out->class_count = m.width - (form == DETR);
    out->first_class = form == BOXES && sums_to_one(m);
    if (form == DETR || form == RT_DETR) {
        out->form = &forms[form];
        out->box_coding = BOX_CENTRE;
        out->score_coding = form == DETR ? SCORE_SOFTMAX : SCORE_SIGMOID;
    }
}

/* One number for each box. Names come before guesses. */
static void read_vector(const struct output *output, struct rows *out)
{
    const struct columns column = {output->data, 1};
    const bool says_score = is_named(output, "score") || is_named(output, "conf");
    const bool says_class = is_named(output, "label") || is_named(output, "class");
    const struct range range = range_of(column, out->count, 1);

    if (!output->is_integer &&
        (says_score || (!says_class && !out->scores.data && are_probabilities(range))))
        out->scores = column;
    else if (says_class || (!out->classes.data && range.is_whole))
        out->classes = column;
}

/* A network's bare heads have the same shapes, but give offsets from anchors that only its own code
 * knows. Those, and centres with sizes, make many boxes that end before they begin. */
static bool check_boxes(struct rows *rows)
{
    const int64_t fewest_to_judge = 16;
    int64_t inverted = 0;

    if (rows->score_coding != SCORE_PLAIN)
        return rows->class_count > 0 && are_probabilities(range_of(rows->boxes, rows->count, BOX));
    for (int64_t row = 0; row < rows->count; row++)
        inverted += column_at(rows->boxes, row, 2) < column_at(rows->boxes, row, 0) ||
                    column_at(rows->boxes, row, 3) < column_at(rows->boxes, row, 1);
    if (rows->count < fewest_to_judge || inverted < rows->count / 4)
        return true;
    rows->box_coding = BOX_CENTRE;
    const struct columns sizes = from_column((struct matrix){rows->boxes}, 2);

    return rows->class_count > 0 && range_of(sizes, rows->count, 2).least >= 0;
}

static bool read_several(const struct hints *hints, const struct output *outputs, size_t count,
                         struct rows *out)
{
    const struct output *boxes = find_boxes(outputs, count), *table = NULL;
    const struct matrix corners = boxes ? matrix_of(boxes) : (struct matrix){0};
    const int64_t height = corners.height;
    struct matrix scores = {0};
    float valid = (float)height;

    if (!boxes)
        return false;
    *out = (struct rows){&forms[BOXES], height, corners.columns,
                         .scores = from_column(corners, corners.width > BOX ? BOX : NONE),
                         .box_coding = is_named(boxes, "detection_boxes") ||
                                               is_named(boxes, "TFLite_Detection")
                                           ? BOX_TRANSPOSED
                                           : BOX_CORNERS};
    for (const struct output *each = outputs; each < outputs + count; each++) {
        const struct matrix m = matrix_of(each);

        if (each == boxes || !each->data || is_named(each, "raw_") || is_named(each, "anchor"))
            continue;
        if (each->count == 1 && is_named(each, "num")) {
            valid = fminf(valid, fmaxf(*each->data, 0));
        } else if (each->count == height && !is_named(each, "logit")) {
            read_vector(each, out);
        } else if (!table && m.columns.data && (m.height == height || m.width == height)) {
            table = each;
            scores = m.height == height ? m : transposed(m);
        }
    }
    if (!out->scores.data && table && scores.width > 0) {
        out->classes.data = NULL;
        read_class_scores(hints, table, scores, out);
    }
    out->count = min64(height, (int64_t)valid);
    return out->scores.data && check_boxes(out) &&
           (!hints->form || strcmp(hints->form, out->form->name) == 0);
}

static frl_status refuse(const struct hints *hints, const struct output *outputs, size_t count)
{
    char shapes[ERROR_CAPACITY / 4] = "", known[ERROR_CAPACITY / 2] = "";

    for (const struct output *each = outputs; each < outputs + count; each++) {
        text_append(shapes, sizeof shapes, "%s\"%.40s\" [", each > outputs ? ", " : "", each->name);
        for (size_t axis = 0; axis < each->rank; axis++)
            text_append(shapes, sizeof shapes, "%s%" PRId64, axis ? "," : "", each->shape[axis]);
        text_append(shapes, sizeof shapes, "]");
    }
    list_forms(known, sizeof known);
    return FRL_FAIL(FRL_UNSUPPORTED,
                    "the model gives %s, which is not a detector's output in %s%s. For N boxes and "
                    "C classes, with boxes decoded and scores from 0 to 1, the known forms are: %s",
                    shapes, hints->form ? "the form " : "any known form",
                    hints->form ? hints->form : "", known);
}

frl_status rows_recognize(const struct hints *hints, const struct output *outputs, size_t count,
                          struct extent size, struct rows *out)
{
    /* No box in pixels is so near the corner, and none in parts so far outside. */
    const float largest_part = 4;
    const bool has_masks = count > 1 && outputs[1].rank == 4 && outputs[1].shape[1] == MASK_COLUMNS;
    bool is_known = read_several(hints, outputs, count, out);

    for (size_t i = 0; i < count && !is_known; i++)
        is_known = read_one(hints, &outputs[i], has_masks ? MASK_COLUMNS : 0, size, out);
    if (!is_known)
        return refuse(hints, outputs, count);
    out->is_relative =
        out->box_coding != BOX_IN_CELL && range_of(out->boxes, out->count, BOX).most < largest_part;
    return FRL_OK;
}
