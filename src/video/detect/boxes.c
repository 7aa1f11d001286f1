/* Choosing the best boxes of a picture's rows. */
#include <math.h>
#include <stdlib.h>

#include "video/detect/detect.h"

enum {
    FINEST_STRIDE = 8
};

struct candidate {
    float score;
    int32_t index;
    int64_t row;
};

struct candidates {
    struct region region;
    LIST(struct candidate) list;
};

static void candidates_free(struct candidates *candidates)
{
    region_free(&candidates->region);
}

static frl_status offer(struct candidates *all, double confidence, struct candidate candidate)
{
    return candidate.score >= (float)confidence ? LIST_PUSH(&all->region, all->list, candidate)
                                                : FRL_OK;
}

static float softmax_share(const struct rows *rows, int64_t row, float logit)
{
    float sum = 0;

    for (int64_t index = 0; index <= rows->class_count; index++)
        sum += expf(column_at(rows->scores, row, index) - logit);
    return 1 / sum;
}

static frl_status gather_each_class(const struct rows *rows, double confidence,
                                    struct candidates *all)
{
    for (int64_t row = 0; row < rows->count; row++) {
        for (int32_t index = 0; index < rows->class_count; index++) {
            const float score = 1 / (1 + expf(-column_at(rows->scores, row, index)));

            FRL_TRY(offer(all, confidence, (struct candidate){score, index, row}));
        }
    }
    return FRL_OK;
}

/* In the order of memory, so that either layout is one pass through the cache. */
static void find_best_scores(const struct rows *rows, float *restrict best)
{
    const int64_t columns = max64(rows->class_count, 1);

    for (int64_t row = 0; row < rows->count; row++)
        best[row] = column_at(rows->scores, row, rows->first_class);
    for (int64_t index = rows->first_class; rows->scores.row_step == 1 && index < columns;
         index++) {
        const float *scores = rows->scores.data + index * rows->scores.step;

        for (int64_t row = 0; row < rows->count; row++)
            best[row] = scores[row] > best[row] ? scores[row] : best[row];
    }
    for (int64_t row = 0; rows->scores.row_step != 1 && row < rows->count; row++) {
        for (int64_t index = rows->first_class; index < columns; index++) {
            const float score = column_at(rows->scores, row, index);

            best[row] = score > best[row] ? score : best[row];
        }
    }
}

static frl_status gather_best_class(const struct rows *rows, double confidence,
                                    struct candidates *all)
{
    FRL_BUFFER(float) *best = NULL;

    FRL_TRY(MEMORY_NEW(best, rows->count));
    find_best_scores(rows, best);
    for (int64_t row = 0; row < rows->count; row++) {
        float score = best[row], index = rows->classes.data ? column_at(rows->classes, row, 0) : 0;

        if (rows->score_coding == SCORE_SOFTMAX)
            score = softmax_share(rows, row, score);
        score *= rows->objectness.data ? column_at(rows->objectness, row, 0) : 1;
        /* A negative class is padding. */
        if (!(score >= (float)confidence && index >= 0 && index < (float)INT32_MAX))
            continue;
        int64_t column = rows->first_class;

        while (column_at(rows->scores, row, column) != best[row])
            column++;
        FRL_TRY(offer(all, confidence,
                      (struct candidate){score, (int32_t)index + (int32_t)column, row}));
    }
    return FRL_OK;
}

static int by_falling_score(const void *first, const void *second)
{
    const struct candidate *a = first, *b = second;

    if (a->score != b->score)
        return a->score > b->score ? -1 : 1;
    return a->row != b->row ? (a->row > b->row) - (a->row < b->row) : a->index - b->index;
}

/* Rows go through the cells of each stride in turn. */
static void leave_cell(int64_t row, struct extent size, float box[4])
{
    int64_t stride = FINEST_STRIDE;

    for (; row >= cells_at_stride(size, stride); stride *= 2)
        row -= cells_at_stride(size, stride);
    const int64_t across = ceil_div(size.width, stride), cell[] = {row % across, row / across};

    for (int i = 0; i < 2; i++) {
        box[i] = (box[i] + (float)cell[i]) * (float)stride;
        box[2 + i] = expf(box[2 + i]) * (float)stride;
    }
}

static frl_detection detection_of(const struct rows *rows, struct extent size,
                                  struct candidate candidate)
{
    const float sides[] = {(float)size.width, (float)size.height};
    const int flip = rows->box_coding == BOX_TRANSPOSED;
    float box[4];

    for (int i = 0; i < 4; i++)
        box[i] = column_at(rows->boxes, candidate.row, i ^ flip) *
                 (rows->is_relative ? sides[i % 2] : 1);
    if (rows->box_coding == BOX_IN_CELL)
        leave_cell(candidate.row, size, box);
    for (int i = 0; i < 2 && rows->box_coding >= BOX_CENTRE; i++) {
        box[i] -= box[2 + i] / 2;
        box[2 + i] += box[i];
    }
    return (frl_detection){.left = box[0],
                           .top = box[1],
                           .right = box[2],
                           .bottom = box[3],
                           .score = candidate.score,
                           .index = candidate.index};
}

static float area_of(const frl_detection *box)
{
    return (box->right - box->left) * (box->bottom - box->top);
}

static float shared_area(const frl_detection *a, const frl_detection *b)
{
    return fmaxf(fminf(a->right, b->right) - fmaxf(a->left, b->left), 0) *
           fmaxf(fminf(a->bottom, b->bottom) - fmaxf(a->top, b->top), 0);
}

static bool is_suppressed(const struct selection *selection, const frl_detection *box)
{
    for (size_t i = 0; i < selection->count && selection->iou < 1; i++) {
        const frl_detection *better = &selection->best[i];

        if (better->index != box->index)
            continue;
        const float shared = shared_area(better, box);

        if (shared > selection->iou * (area_of(better) + area_of(box) - shared))
            return true;
    }
    return false;
}

frl_status rows_select(const struct rows *rows, struct extent size, frl_image_area picture,
                       struct selection *selection)
{
    const frl_detection whole = {(float)picture.left, (float)picture.top,
                                 (float)(picture.left + picture.width),
                                 (float)(picture.top + picture.height)};
    __attribute__((cleanup(candidates_free))) struct candidates all = {0};

    FRL_TRY((rows->score_coding == SCORE_SIGMOID ? gather_each_class : gather_best_class)(
        rows, selection->confidence, &all));
    if (all.list.count > 0)
        qsort(all.list.items, all.list.count, sizeof *all.list.items, by_falling_score);
    for (size_t i = 0; i < all.list.count && selection->count < selection->capacity; i++) {
        const frl_detection box = detection_of(rows, size, all.list.items[i]);

        if (isfinite(area_of(&box)) && shared_area(&box, &whole) > 0 &&
            !is_suppressed(selection, &box))
            selection->best[selection->count++] = box;
    }
    return FRL_OK;
}
