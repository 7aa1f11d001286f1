/* NonMaxSuppression: boxes [batch, count, 4] and scores [batch, classes, count]. */
#include <math.h>
#include <string.h>

#include "base/threads/halt.h"
#include "ops/arguments.h"
#include "ops/real.h"
#include "tensor/tensor.h"

enum {
    BOXES,
    SCORES,
    LIMIT,
    OVERLAP_THRESHOLD,
    SCORE_THRESHOLD
};

/* In float32, the inputs' type, so that an overlap that equals the threshold there still does. */
struct box {
    float low[2], high[2];
    float area;
};

struct candidate {
    float score;
    int64_t index;
};

/* A row of the output. */
struct selection {
    int64_t image, class, box;
};

struct suppression {
    const struct op_call *call;
    int64_t count, limit;
    bool has_score_threshold;
    float overlap_threshold, score_threshold;
    /* Most candidates are never reached, so a heap beats sorting them. */
    struct candidate *heap;
    int64_t heap_size;
    struct box *kept;
    struct region *region;
    LIST(struct selection) selections;
};

static frl_status suppression_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_bool(node, "center_point_box", params);
}

static struct box read_box(const struct op_call *call, int64_t index)
{
    const bool *centered = call->params;
    struct box box = {.area = 1};

    for (int axis = 0; axis < 2; axis++) {
        float first = (float)real_get(&call->inputs[BOXES], 4 * index + axis);
        float second = (float)real_get(&call->inputs[BOXES], 4 * index + 2 + axis);

        box.low[axis] = *centered ? first - second / 2 : fminf(first, second);
        box.high[axis] = *centered ? first + second / 2 : fmaxf(first, second);
        box.area *= box.high[axis] - box.low[axis];
    }
    return box;
}

static bool overlaps(const struct box *a, const struct box *b, float threshold)
{
    float shared = 1;

    for (int axis = 0; axis < 2; axis++) {
        float low = a->low[axis] > b->low[axis] ? a->low[axis] : b->low[axis];
        float high = a->high[axis] < b->high[axis] ? a->high[axis] : b->high[axis];

        if (high <= low)
            return false;
        shared *= high - low;
    }
    return shared / (a->area + b->area - shared) > threshold;
}

static bool precedes(struct candidate a, struct candidate b)
{
    return a.score > b.score || (a.score == b.score && a.index < b.index);
}

/* Fills the hole at `slot` with `moving`, keeping each parent ahead of its children. */
static void sift_down(struct suppression *state, int64_t slot, struct candidate moving)
{
    struct candidate *heap = state->heap;

    for (int64_t child = 2 * slot + 1; child < state->heap_size; child = 2 * slot + 1) {
        child += child + 1 < state->heap_size && precedes(heap[child + 1], heap[child]);
        if (!precedes(heap[child], moving))
            break;
        heap[slot] = heap[child];
        slot = child;
    }
    heap[slot] = moving;
}

static void gather_candidates(struct suppression *state, int64_t row)
{
    state->heap_size = 0;
    for (int64_t i = 0; i < state->count; i++) {
        float score = (float)real_get(&state->call->inputs[SCORES], row * state->count + i);

        if (!state->has_score_threshold || score > state->score_threshold)
            state->heap[state->heap_size++] =
                (struct candidate){isnan(score) ? -INFINITY : score, i};
    }
    for (int64_t slot = state->heap_size / 2 - 1; slot >= 0; slot--)
        sift_down(state, slot, state->heap[slot]);
}

static frl_status select_boxes(struct suppression *state, int64_t image, int64_t class)
{
    int64_t kept_count = 0;

    while (state->heap_size > 0 && kept_count < state->limit && !halt_is_due()) {
        int64_t index = state->heap[0].index;
        struct box box = read_box(state->call, image * state->count + index);
        int64_t cleared = 0;

        state->heap_size--;
        sift_down(state, 0, state->heap[state->heap_size]);
        while (cleared < kept_count &&
               !overlaps(&box, &state->kept[cleared], state->overlap_threshold))
            cleared++;
        if (cleared < kept_count)
            continue;
        state->kept[kept_count++] = box;
        FRL_TRY(
            LIST_PUSH(state->region, state->selections, (struct selection){image, class, index}));
    }
    return FRL_OK;
}

/* An empty tensor stands for an argument that is left out. */
static const struct view *optional_argument(const struct op_call *call, size_t index)
{
    static const struct view absent;

    return shape_count(&call->inputs[index].shape) > 0 ? &call->inputs[index] : &absent;
}

static frl_status read_arguments(const struct op_call *call, struct suppression *state)
{
    const struct shape *boxes = &call->inputs[BOXES].shape;
    const struct shape *scores = &call->inputs[SCORES].shape;
    const struct view *score_threshold = optional_argument(call, SCORE_THRESHOLD);
    double overlap = 0;
    double score = 0;

    OP_CHECK(boxes->rank == 3 && scores->rank == 3 && boxes->dims[2] == 4 &&
                 boxes->dims[0] == scores->dims[0] && boxes->dims[1] == scores->dims[2],
             "boxes and scores must be [batch,count,4] and [batch,classes,count], not %s and %s",
             shape_format(boxes).text, shape_format(scores).text);
    FRL_TRY(
        argument_int(optional_argument(call, LIMIT), "max_output_boxes_per_class", &state->limit));
    FRL_TRY(argument_real(optional_argument(call, OVERLAP_THRESHOLD), "iou_threshold", &overlap));
    FRL_TRY(argument_real(score_threshold, "score_threshold", &score));
    OP_CHECK(overlap >= 0 && overlap <= 1, "iou_threshold must be from 0 to 1, not %g", overlap);
    state->count = shape_count(scores) > 0 ? boxes->dims[1] : 0;
    state->limit = clamp64(state->limit, 0, state->count);
    state->overlap_threshold = (float)overlap;
    state->score_threshold = (float)score;
    state->has_score_threshold = score_threshold->dtype != FRL_UNDEFINED;
    return FRL_OK;
}

static frl_status suppression_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                       struct tensor **outputs)
{
    const int64_t *dims = call->inputs[SCORES].shape.dims;
    REGION_SCOPE(region);
    struct suppression state = {.call = call, .region = &region};

    FRL_TRY(read_arguments(call, &state));
    FRL_TRY(REGION_NEW(&region, state.heap, state.count));
    FRL_TRY(REGION_NEW(&region, state.kept, state.limit));
    for (int64_t row = 0; state.limit > 0 && row < dims[0] * dims[1]; row++) {
        gather_candidates(&state, row);
        FRL_TRY(select_boxes(&state, row / dims[1], row % dims[1]));
    }
    FRL_TRY(tensor_create(FRL_INT64, &(struct shape){2, {(int64_t)state.selections.count, 3}},
                          outputs));
    if (state.selections.count > 0)
        memcpy(outputs[0]->view.data, state.selections.items, view_bytes(&outputs[0]->view));
    return FRL_OK;
}

const struct op op_non_max_suppression = {
    .name = "NonMaxSuppression",
    .since = 10,
    .min_inputs = 2,
    .max_inputs = 5,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_FLOAT32) | DTYPES_HALF,
    .same_type = INPUT_BIT(SCORES),
    .params_size = sizeof(bool),
    .parse = suppression_parse,
    .evaluate = suppression_evaluate,
};
