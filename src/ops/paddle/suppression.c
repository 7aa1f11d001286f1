/* Paddle's suppression of boxes. Unlike the standard's, it cuts each class's candidates before it
 * starts, may count a box's last pixel, and may lower its threshold as it goes.
 *
 * The classes share their boxes, [pictures,count,4], with scores [pictures,classes,count]. Or each
 * has its own, [count,classes,4], with scores [count,classes] and the count of each picture. */
#include <math.h>
#include <stdlib.h>

#include "ops/index/elements.h"
#include "ops/paddle/operators.h"

enum {
    BOXES,
    SCORES,
    COUNTS
};

enum {
    CORNERS = 4,
    ROW_WIDTH = 2 + CORNERS
};

struct params {
    int64_t background, most_candidates, most_kept; /* a negative limit is none */
    float least_score, most_overlap, decay;
    bool is_normalized;
    bool marks_none; /* with one row of -1, if nothing is kept */
};

struct detection {
    int64_t label, box;
    float score;
};

struct suppression {
    const struct params *params;
    const float *boxes, *scores;
    bool shares_boxes;
    int64_t classes;
    struct region *region;
    LIST(struct detection) found;
};

static frl_status parse(const struct node *node, struct region *region, void *out)
{
    struct params *params = out;

    FRL_TRY(attribute_int(node, "background", &params->background));
    FRL_TRY(attribute_int(node, "candidates", &params->most_candidates));
    FRL_TRY(attribute_int(node, "kept", &params->most_kept));
    FRL_TRY(attribute_float(node, "score", &params->least_score));
    FRL_TRY(attribute_float(node, "overlap", &params->most_overlap));
    FRL_TRY(attribute_float(node, "decay", &params->decay));
    FRL_TRY(attribute_bool(node, "normalized", &params->is_normalized));
    return attribute_bool(node, "marks", &params->marks_none);
}

static int by_place(const void *left, const void *right)
{
    const struct detection *a = left, *b = right;

    if (a->label != b->label)
        return a->label < b->label ? -1 : 1;
    return (a->box > b->box) - (a->box < b->box);
}

/* No score is NaN, since each has passed a threshold. */
static int by_score(const void *left, const void *right)
{
    const struct detection *a = left, *b = right;

    return a->score == b->score ? by_place(a, b) : a->score > b->score ? -1 : 1;
}

static int by_class(const void *left, const void *right)
{
    const struct detection *a = left, *b = right;

    return a->label == b->label ? by_score(a, b) : by_place(a, b);
}

/* Sorts the detections from `first` on, and keeps `most` of them. */
static void keep_best(struct suppression *state, size_t first, int64_t most,
                      int (*order)(const void *, const void *))
{
    const size_t count = state->found.count - first;

    if (count > 1)
        qsort(state->found.items + first, count, sizeof *state->found.items, order);
    if (most >= 0 && (uint64_t)most < count)
        state->found.count = first + (size_t)most;
}

static float area_of(const float *box, float pixel)
{
    return box[2] < box[0] || box[3] < box[1]
               ? 0
               : (box[2] - box[0] + pixel) * (box[3] - box[1] + pixel);
}

static float overlap_of(const float *a, const float *b, float pixel)
{
    if (b[0] > a[2] || b[2] < a[0] || b[1] > a[3] || b[3] < a[1])
        return 0;
    const float shared = (fminf(a[2], b[2]) - fmaxf(a[0], b[0]) + pixel) *
                         (fminf(a[3], b[3]) - fmaxf(a[1], b[1]) + pixel);

    return shared / (area_of(a, pixel) + area_of(b, pixel) - shared);
}

/* Among the candidates from `first` on, which are in order. */
static void suppress(struct suppression *state, size_t first)
{
    const float pixel = state->params->is_normalized ? 0 : 1, least_to_decay = 0.5F;
    struct detection *found = state->found.items;
    float threshold = state->params->most_overlap;
    size_t end = first;

    for (size_t i = first; i < state->found.count; i++) {
        const float *box = state->boxes + found[i].box * CORNERS;
        size_t cleared = first;

        while (cleared < end &&
               overlap_of(box, state->boxes + found[cleared].box * CORNERS, pixel) <= threshold)
            cleared++;
        if (cleared < end)
            continue;
        found[end++] = found[i];
        if (state->params->decay < 1 && threshold > least_to_decay)
            threshold *= state->params->decay;
    }
    state->found.count = end;
}

/* `start` counts the boxes of the pictures before it. */
static frl_status search_picture(struct suppression *state, int64_t start, int64_t count)
{
    const struct params *params = state->params;
    const float *scores = state->scores + start * state->classes;
    const size_t first = state->found.count;

    for (int64_t label = 0; label < state->classes && count > 0; label++) {
        const size_t own = state->found.count;

        for (int64_t i = 0; i < count && label != params->background; i++) {
            const int64_t at = state->shares_boxes ? label * count + i : i * state->classes + label;
            const struct detection candidate = {
                label, state->shares_boxes ? start + i : start * state->classes + at, scores[at]};

            if (candidate.score > params->least_score)
                FRL_TRY(LIST_PUSH(state->region, state->found, candidate));
        }
        keep_best(state, own, params->most_candidates, by_score);
        suppress(state, own);
    }
    keep_best(state, first, params->most_kept, by_score);
    keep_best(state, first, -1, state->shares_boxes ? by_class : by_place);
    return FRL_OK;
}

static frl_status check_inputs(const struct op_call *call)
{
    const struct shape *boxes = &call->inputs[BOXES].shape, *scores = &call->inputs[SCORES].shape;
    const struct view *counts = &call->inputs[COUNTS];

    OP_CHECK(boxes->rank == 3 && (scores->rank == 2 || scores->rank == 3) &&
                 boxes->dims[2] == CORNERS && boxes->dims[0] == scores->dims[0] &&
                 boxes->dims[1] == scores->dims[scores->rank - 1],
             "the boxes are %s, which does not suit scores of %s", shape_format(boxes).text,
             shape_format(scores).text);
    if (scores->rank == 3)
        return FRL_OK;
    OP_CHECK(dtype_in(counts->dtype, DTYPES_INDEX) && counts->shape.rank == 1,
             "scores of two axes need RoisNum, a list of each picture's count of boxes");
    int64_t left = boxes->dims[0], i = 0;

    for (; i < counts->shape.dims[0] && (uint64_t)index_read(counts, i) <= (uint64_t)left; i++)
        left -= index_read(counts, i);
    OP_CHECK(i == counts->shape.dims[0] && left == 0,
             "the pictures' counts do not add up to the %" PRId64 " boxes", boxes->dims[0]);
    return FRL_OK;
}

static frl_status write_rows(const struct suppression *state, struct tensor **outputs)
{
    const int64_t count = (int64_t)state->found.count;
    const bool is_mark = count == 0 && state->params->marks_none;

    FRL_TRY(tensor_create(FRL_INT32, &(struct shape){2, {count, 1}}, &outputs[1]));
    FRL_TRY(tensor_create(FRL_FLOAT32,
                          &(struct shape){2, {count + is_mark, is_mark ? 1 : ROW_WIDTH}}, outputs));
    float *row = outputs[0]->view.data;

    for (int64_t i = 0; i < count; i++, row += ROW_WIDTH) {
        const struct detection *found = &state->found.items[i];

        row[0] = (float)found->label;
        row[1] = found->score;
        memcpy(row + 2, state->boxes + found->box * CORNERS, CORNERS * sizeof *row);
        element_set_int(FRL_INT32, outputs[1]->view.data, i, found->box);
    }
    if (!is_mark)
        return FRL_OK;
    *row = -1;
    object_drop(FRL_MOVE(outputs[3]));
    FRL_TRY(tensor_create(FRL_INT64, &(struct shape){1, {2}}, &outputs[3]));
    memcpy(outputs[3]->view.data, (int64_t[]){0, 1}, 2 * sizeof(int64_t));
    return FRL_OK;
}

static frl_status evaluate(const struct op_call *call, struct tensor *const *inputs,
                           struct tensor **outputs)
{
    REGION_SCOPE(region);
    const struct view *scores = &call->inputs[SCORES], *counts = &call->inputs[COUNTS];
    struct suppression state = {.params = call->params,
                                .boxes = call->inputs[BOXES].data,
                                .scores = scores->data,
                                .shares_boxes = scores->shape.rank == 3,
                                .classes = scores->shape.dims[1],
                                .region = &region};

    FRL_TRY(check_inputs(call));
    const int64_t pictures = (state.shares_boxes ? scores : counts)->shape.dims[0];

    FRL_TRY(tensor_create(FRL_INT32, &(struct shape){1, {pictures}}, &outputs[2]));
    FRL_TRY(tensor_create(FRL_INT64, &(struct shape){1, {pictures + 1}}, &outputs[3]));
    int64_t *offsets = outputs[3]->view.data;

    offsets[0] = 0;
    for (int64_t i = 0, start = 0; i < pictures; i++) {
        const int64_t count = state.shares_boxes ? scores->shape.dims[2] : index_read(counts, i);

        FRL_TRY(search_picture(&state, start, count));
        start += count;
        offsets[i + 1] = (int64_t)state.found.count;
        element_set_int(FRL_INT32, outputs[2]->view.data, i, offsets[i + 1] - offsets[i]);
    }
    return write_rows(&state, outputs);
}

const struct op op_multiclass_nms = {
    PADDLE_OP("MulticlassNms", 2, 3, 4),
    .dtypes = DTYPE_BIT(FRL_FLOAT32),
    .same_type = INPUT_BIT(SCORES),
    .params_size = sizeof(struct params),
    .parse = parse,
    .evaluate = evaluate,
};
