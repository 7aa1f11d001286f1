/* Choosing which runs of steps go in bands. The choice changes no bit of the result. */
#include "plan/bands.h"
#include "plan/planner.h"

enum {
    /* What one thread's windows and weights may take of an L2 cache. */
    WORKING_BYTES = 560 << 10,
    /* A thread's share of a tensor that is smaller than this stays in cache anyway. */
    SMALL_BYTES = 512 << 10,
    /* Fewer pixels in a call leave the kernels too much of their overhead. */
    FEWEST_PIXELS = 48,
    TALLEST_BAND = 16
};

/* In floating-point operations: writing a byte to memory and reading it back; moving it in cache.
 */
static const double spill_cost = 8, move_cost = 3;

static const struct form *output_of(const struct draft *draft)
{
    return draft->forms[draft->step.input_count];
}

static bool is_channels_last_image(const struct form *form)
{
    const struct shape *shape = &form->view.shape;
    struct layout channels_last = layout_channels_last(shape);

    return shape->rank == 4 && form->operand.layout.offset == 0 && form->buffer->bytes > 0 &&
           layout_equal(shape, &form->operand.layout, &channels_last);
}

static bool can_be_member(const struct draft *draft)
{
    return draft->bands.run && draft->step.address_count <= MOST_BAND_ADDRESSES &&
           is_channels_last_image(output_of(draft));
}

/* Appends a step. False if it reads a member's output in any way but by rows. */
static bool add_member(struct band_group *group, struct draft *const *drafts)
{
    const struct draft *draft = drafts[group->count];
    const struct form *output = output_of(draft);
    const int64_t *dims = output->view.shape.dims;
    struct band_member *member = &group->members[group->count];

    *member = (struct band_member){draft->bands, draft->step.args, dims[2],
                                   (int64_t)output->buffer->bytes / (dims[0] * dims[2]),
                                   .input_count = (int)draft->step.input_count};
    for (int i = 0; i < member->input_count; i++) {
        const struct form *input = draft->forms[i];

        member->sources[i] = -1;
        for (int k = 0; input && k < group->count; k++) {
            const struct form *made = output_of(drafts[k]);

            if (made->buffer != input->buffer)
                continue;
            if (!op_mask_has(draft->bands.by_rows, (size_t)i) || !is_channels_last_image(input) ||
                !shape_equal(&input->view.shape, &made->view.shape) ||
                (input->view.shape.dims[2] != dims[2] && (i > 0 || !draft->bands.needs)))
                return false;
            member->sources[i] = k;
        }
    }
    group->count++;
    return dims[0] == group->images;
}

static int64_t span(struct row_range rows)
{
    return max64(rows.end - rows.first, 0);
}

/* Sets the tallest band that fits the cache, and returns the operations that the group saves. */
static double gain_of(struct band_group *group, struct draft *const *drafts, int threads)
{
    const int last = group->count - 1;
    const int64_t height = group->members[last].height,
                  width = output_of(drafts[last])->view.shape.dims[3];
    struct row_range wanted[MOST_BAND_MEMBERS];
    double gain = 0;

    for (group->stripes = 1; group->stripes * group->images % threads != 0;)
        group->stripes++;
    for (group->band_rows = min64(TALLEST_BAND, height / group->stripes);;
         group->band_rows = group->band_rows * 2 / 3) {
        const int64_t top = (height - group->band_rows) / 2;
        int64_t bytes = 0;

        if (group->band_rows * width < FEWEST_PIXELS)
            return 0;
        bands_wanted(group, (struct row_range){top, top + group->band_rows}, NULL, wanted);
        for (int k = 0; k <= last; k++)
            bytes += span(wanted[k]) * group->members[k].row_bytes +
                     (int64_t)group->members[k].bands.resident_bytes;
        if (bytes <= WORKING_BYTES)
            break;
    }
    for (int k = 0; k < last; k++) {
        const struct band_member *member = &group->members[k];
        const double bytes = (double)output_of(drafts[k])->buffer->bytes;
        /* The rows that one band shares with the next, as a part of the image. */
        const double overlap =
            (double)max64(span(wanted[k]) * height - group->band_rows * member->height, 0) /
            (double)(height * member->height);

        gain += bytes > (double)SMALL_BYTES * threads ? spill_cost * bytes : -bytes;
        gain -=
            overlap * ((double)(group->stripes - 1) * (drafts[k]->step.flops + move_cost * bytes) +
                       (double)height / (double)group->band_rows * move_cost * bytes);
    }
    return gain;
}

/* The most that the steps from one on can gain, and how many of them then go together. */
struct choice {
    double gain;
    int count;
};

static void choose(const struct planner *planner, size_t first, int threads, struct choice *choices)
{
    struct draft *const *drafts = planner->drafts.items + first;
    struct band_group group;
    size_t last_use = 0; /* of the outputs of all but the newest member */

    choices[first] = (struct choice){choices[first + 1].gain, 1};
    if (!can_be_member(drafts[0]) || output_of(drafts[0])->buffer->bytes < (size_t)SMALL_BYTES)
        return;
    group.count = 0;
    group.images = output_of(drafts[0])->view.shape.dims[0];
    for (size_t index = first; index < planner->drafts.count && group.count < MOST_BAND_MEMBERS;
         index++) {
        const struct planned_buffer *output = output_of(drafts[group.count])->buffer;

        if (!can_be_member(drafts[group.count]) || !add_member(&group, drafts))
            return;
        if (index > first && last_use == index) {
            double gain = gain_of(&group, drafts, threads);

            if (gain > 0 && gain + choices[index + 1].gain > choices[first].gain)
                choices[first] = (struct choice){gain + choices[index + 1].gain, group.count};
        }
        if (!buffer_in_arena(output))
            return;
        last_use = output->last_step > last_use ? output->last_step : last_use;
    }
}

static frl_status make_group(struct planner *planner, struct draft **drafts, int count, int threads)
{
    struct row_range wanted[MOST_BAND_MEMBERS];
    struct band_group *group = NULL;

    FRL_TRY(REGION_NEW(&planner->plan->region, group, 1));
    group->images = output_of(drafts[0])->view.shape.dims[0];
    while (group->count < count)
        add_member(group, drafts);
    gain_of(group, drafts, threads);
    for (int64_t y = 0, height = group->members[count - 1].height; y < height; y++) {
        bands_wanted(group, (struct row_range){y, min64(y + group->band_rows, height)}, NULL,
                     wanted);
        for (int k = 0; k + 1 < count; k++)
            group->members[k].capacity =
                max64(group->members[k].capacity, max64(span(wanted[k]), 1));
    }
    for (int k = 0; k + 1 < count; k++)
        output_of(drafts[k])->buffer->bytes =
            (size_t)(threads * group->members[k].capacity * group->members[k].row_bytes);
    drafts[0]->step.group = group;
    return FRL_OK;
}

frl_status planner_group_bands(struct planner *planner)
{
    const int threads = planner->threads;
    const size_t count = planner->drafts.count;
    struct choice *choices = NULL;

    FRL_TRY(REGION_NEW(planner->scratch, choices, count + 1));
    for (size_t first = count; first-- > 0;)
        choose(planner, first, threads, choices);
    for (size_t first = 0; first < count; first += (size_t)choices[first].count) {
        if (choices[first].count > 1)
            FRL_TRY(
                make_group(planner, planner->drafts.items + first, choices[first].count, threads));
    }
    return FRL_OK;
}
