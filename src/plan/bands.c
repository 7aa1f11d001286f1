/* Running a group of steps in bands. A step is given the address that its operand would have if it
 * were whole, so that the rows which it may touch fall into the window. */
#include "plan/bands.h"

#include <string.h>

#include "base/sync.h"

void bands_wanted(const struct band_group *group, struct row_range rows, const int64_t *done,
                  struct row_range *out)
{
    for (int k = 0; k < group->count; k++)
        out[k] = k + 1 < group->count ? (struct row_range){group->members[k].height, 0} : rows;
    for (int k = group->count - 1; k > 0; k--) {
        const struct band_member *member = &group->members[k];
        struct row_range next = {max64(out[k].first, done ? done[k] : 0), out[k].end};
        /* One that has nothing to do now must still find its inputs later. */
        const bool is_idle = done && next.first >= next.end;

        next.first = min64(next.first, member->height - 1);
        next.end = max64(next.end, next.first + 1);
        for (int i = 0; i < member->input_count; i++) {
            const int source = member->sources[i];

            if (source < 0)
                continue;
            struct row_range need =
                i == 0 && member->bands.needs ? member->bands.needs(member->args, next) : next;

            out[source].first = min64(out[source].first, max64(need.first, 0));
            if (!is_idle)
                out[source].end =
                    max64(out[source].end, min64(need.end, group->members[source].height));
        }
    }
}

struct band_job {
    const struct band_group *group;
    const struct step_call *calls;
    int64_t *nanoseconds;
};

/* One thread's way down a stripe. Member k's window holds rows held[k] .. done[k] - 1. */
struct descent {
    const struct band_job *job;
    int64_t image;
    int worker;
    int64_t held[MOST_BAND_MEMBERS], done[MOST_BAND_MEMBERS];
};

static char *window_of(const struct descent *descent, int k)
{
    const struct band_member *member = &descent->job->group->members[k];

    return (char *)descent->job->calls[k].outputs[0] +
           descent->worker * member->capacity * member->row_bytes;
}

static void *address_of(const struct descent *descent, int k)
{
    const struct band_member *member = &descent->job->group->members[k];
    int64_t skipped = member->capacity ? descent->image * member->height + descent->held[k] : 0;

    return (void *)((uintptr_t)window_of(descent, k) - (uintptr_t)(skipped * member->row_bytes));
}

static void advance(struct descent *descent, int k, struct row_range wanted)
{
    const struct band_member *member = &descent->job->group->members[k];
    const struct row_range rows = {max64(wanted.first, descent->done[k]), wanted.end};
    struct step_call call = descent->job->calls[k];
    void *inputs[MOST_BAND_ADDRESSES];

    if (rows.first >= rows.end)
        return;
    if (member->capacity &&
        (wanted.first == rows.first || rows.end - descent->held[k] > member->capacity)) {
        char *window = window_of(descent, k);

        if (wanted.first < rows.first)
            memmove(window, window + (wanted.first - descent->held[k]) * member->row_bytes,
                    (size_t)((rows.first - wanted.first) * member->row_bytes));
        descent->held[k] = wanted.first;
    }
    for (int i = 0; i < member->input_count; i++)
        inputs[i] =
            member->sources[i] < 0 ? call.inputs[i] : address_of(descent, member->sources[i]);
    call.inputs = inputs;
    call.outputs = (void *[]){address_of(descent, k)};
    member->bands.run(&call, descent->image, rows, descent->worker);
    descent->done[k] = rows.end;
}

static void stripe_task(const void *context, int64_t task, int worker)
{
    const struct band_job *job = context;
    const struct band_group *group = job->group;
    const int64_t height = group->members[group->count - 1].height, stripe = task % group->stripes;
    const int64_t end = height * (stripe + 1) / group->stripes;
    int64_t *nanoseconds = worker == 0 ? job->nanoseconds : NULL;
    struct descent descent = {job, task / group->stripes, worker};
    struct row_range wanted[MOST_BAND_MEMBERS];

    for (int64_t y = height * stripe / group->stripes; y < end; y += group->band_rows) {
        bands_wanted(group, (struct row_range){y, min64(y + group->band_rows, end)}, descent.done,
                     wanted);
        for (int k = 0; k < group->count; k++) {
            int64_t start = nanoseconds ? clock_now() : 0;

            advance(&descent, k, wanted[k]);
            if (nanoseconds)
                nanoseconds[k] += clock_now() - start;
        }
    }
}

void bands_run(const struct band_group *group, const struct step_call *calls, double *shares)
{
    int64_t nanoseconds[MOST_BAND_MEMBERS];
    int64_t callers_time = 0;

    for (int k = 0; k < group->count; k++)
        nanoseconds[k] = 1;
    pool_for(calls->pool, group->images * group->stripes, stripe_task,
             &(struct band_job){group, calls, shares ? nanoseconds : NULL});
    for (int k = 0; k < group->count; k++)
        callers_time += nanoseconds[k];
    for (int k = 0; shares && k < group->count; k++)
        shares[k] = (double)nanoseconds[k] / (double)callers_time;
}
