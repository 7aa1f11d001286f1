/* Checking edits, and running them. */
#include "compat/media/edits.h"

#include <math.h>
#include <string.h>

enum {
    MOST_EDITS = 1 << 16
};

struct edits {
    struct object object;
    size_t count;
    struct picture_place last_source;
    struct edit {
        struct surface source; /* none if it is that of the edit before */
        struct surface target;
        struct drawing drawing;
    } items[];
};

static void destroy(struct object *object)
{
    struct edits *edits = (struct edits *)object;

    for (size_t i = 0; i < edits->count; i++) {
        surface_release(&edits->items[i].source);
        surface_release(&edits->items[i].target);
    }
    memory_free(edits);
}

frl_status edits_count(const uint32_t *counts, uint32_t pictures, size_t *out)
{
    MEDIA_REQUIRE(counts);
    *out = 0;
    for (uint32_t i = 0; i < pictures && pictures <= MOST_EDITS; i++)
        *out += counts[i];
    FRL_CHECK(*out > 0 && *out <= MOST_EDITS, FRL_INVALID_ARGUMENT,
              "a call takes from 1 to %d pictures and regions", MOST_EDITS);
    return FRL_OK;
}

frl_status edits_create(size_t capacity, struct edits **out)
{
    *out = memory_zeroed(1, sizeof **out + capacity * sizeof *(*out)->items);
    if (!*out)
        return FRL_OUT_OF_MEMORY;
    object_init(&(*out)->object, destroy);
    return FRL_OK;
}

static frl_status read_box(struct box box, const struct layout *layout, struct area *out)
{
    FRL_CHECK(box.width > 0 && box.height > 0 && box.left + box.width <= layout->width &&
                  box.top + box.height <= layout->height,
              FRL_INVALID_ARGUMENT,
              "an area of %" PRId64 "x%" PRId64 " at (%" PRId64 ", %" PRId64
              ") is empty, or not within the picture of %" PRIu32 "x%" PRIu32,
              box.width, box.height, box.left, box.top, layout->width, layout->height);
    *out = (struct area){(int)box.left, (int)box.top, (int)box.width, (int)box.height};
    return FRL_OK;
}

static bool is_same_place(const struct picture_place *a, const struct picture_place *b)
{
    return a->data == b->data && a->size == b->size &&
           memcmp(&a->layout, &b->layout, sizeof a->layout) == 0;
}

frl_status edits_add(struct edits *edits, const struct edit_request *request)
{
    static const enum margin margins[] = {[HI_BORDER_CONSTANT] = MARGIN_COLOURED,
                                          [HI_BORDER_REPLICATE] = MARGIN_REPEATED,
                                          [HI_BORDER_REFLECT] = MARGIN_MIRRORED,
                                          [HI_BORDER_REFLECT_101] = MARGIN_MIRRORED_ON_EDGE};
    struct edit *edit = &edits->items[edits->count++];
    struct drawing *drawing = &edit->drawing;

    /* A GPU's picture is then staged once for all its crops. */
    if (edits->count == 1 || !is_same_place(&request->source, &edits->last_source))
        FRL_TRY(surface_hold(&request->source, &edit->source), "the input");
    edits->last_source = request->source;
    FRL_TRY(surface_hold(&request->target, &edit->target), "the output");
    FRL_TRY(read_box(request->from, &request->source.layout, &drawing->from), "the input");
    FRL_TRY(read_box(request->to, &request->target.layout, &drawing->to), "the output");
    drawing->takes_nearest = request->takes_nearest;
    if (!request->has_border)
        return FRL_OK;
    FRL_CHECK(request->border != HI_BORDER_WRAP, FRL_UNSUPPORTED,
              "wrapped borders are not supported");
    FRL_CHECK(request->border < COUNT_OF(margins), FRL_INVALID_ARGUMENT,
              "there is no border type %" PRIu32, request->border);
    drawing->margin = margins[request->border];
    for (int i = 0; i < RASTER_COMPONENTS; i++)
        drawing->colour[i] = (uint8_t)lrint(fmin(fmax(request->colour[i], 0), UINT8_MAX));
    return FRL_OK;
}

frl_status edits_run(struct edits *edits)
{
    struct raster source = {0}, target;

    for (struct edit *edit = edits->items; edit < edits->items + edits->count; edit++) {
        if (edit->source.memory.view.id)
            FRL_TRY(surface_open(&edit->source, &source));
        FRL_TRY(surface_open(&edit->target, &target));
        FRL_TRY(VIDEO_TABLE.draw(&source, &target, &edit->drawing));
        FRL_TRY(span_commit(&edit->target.memory));
        surface_release(&edit->target);
    }
    return FRL_OK;
}
