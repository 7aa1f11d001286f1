/* Finding the lines of each output row: in the input itself, or spread into the ring. */
#include "backend/cpu/conv/descent.h"

#include <math.h>
#include <string.h>

/* Some filters of a descent, and how their rows are summed. */
struct pass {
    const struct descent_plan *plan;
    const struct descent *descent;
    int64_t filter, count;
    struct depthwise_row row;
    depthwise_kernel sum;
    int64_t burst_taps, burst_stride; /* the latter in floats, between the bursts of a line */
    struct spreading *spreadings;     /* for each vector; NULL if the input is read in place */
    int64_t sources[RING_VECTORS];    /* their first channels */
};

static int64_t line_pixels(const struct dense_axis *across, int64_t pixels, int64_t taps)
{
    return (max64(pixels, NARROW_STRIP) - 1) * across->advance + taps;
}

void descent_reserve(struct descent_plan *plan, const int64_t *taps, int64_t pixels,
                     int64_t filters)
{
    const int64_t burst_floats = sizeof(struct burst) / sizeof(float);
    int64_t slots = 1;

    while (slots < taps[DOWN])
        slots *= 2;
    plan->plane_floats =
        line_pixels(&plan->axes[ACROSS], pixels, taps[ACROSS]) * RING_VECTORS * plan->common->lanes;
    plan->slot_floats = taps[DEEP] * taps[SPACED] * plan->depth * plan->plane_floats;
    plan->slot_mask = slots - 1;
    plan->sums_at = round_up(slots * plan->slot_floats, LINE_FLOATS);
    plan->bursts_at = plan->sums_at + max64(pixels, NARROW_STRIP) * round_up(filters, LINE_FLOATS);
    plan->thread_floats = plan->bursts_at + round_up(taps[DEEP] * taps[SPACED] * taps[DOWN] *
                                                         taps[ACROSS] * plan->depth * burst_floats,
                                                     LINE_FLOATS);
}

/* The longest burst that divides the taps across. One of a single tap can have any stride. */
static void choose_bursts(struct pass *pass, int64_t pixel_stride)
{
    const struct stretch *across = &pass->descent->stretches[ACROSS];
    const int64_t advance = pass->plan->axes[ACROSS].advance,
                  pixels = max64(across->count, NARROW_STRIP);
    const bool is_wide =
        pixels >= WIDE_STRIP && round_up(pixels, WIDE_STRIP) <= round_up(pixels, NARROW_STRIP) + 1;
    int64_t taps = advance <= LONGEST_BURST_STRIDE ? clamp64(across->taps, 1, LONGEST_BURST) : 1;

    while (taps > 1 &&
           !(pass->plan->kernels->sum[taps - 1][advance - 1][0] && across->taps % taps == 0))
        taps--;
    pass->sum = pass->plan->kernels->sum[taps - 1][taps > 1 ? advance - 1 : 0][is_wide];
    pass->burst_taps = taps;
    pass->burst_stride = taps * pixel_stride;
    pass->row.pixels = pixels;
    pass->row.pixel_stride = taps > 1 ? pixel_stride : advance * pixel_stride;
}

/* One layer and spaced tap of the window, in floats. */
struct sheet {
    int64_t input, weights, ring;
};

static struct sheet sheet_of(const struct pass *pass, int64_t z, int64_t tap)
{
    const struct descent_plan *plan = pass->plan;
    const struct descent *d = pass->descent;
    const struct dense_axis *deep = &plan->axes[DEEP], *spaced = &plan->axes[SPACED];

    return (struct sheet){d->input_at + z * deep->input_stride + tap * spaced->input_stride,
                          d->weights_at + z * deep->tap_stride + tap * spaced->tap_stride,
                          (z * d->stretches[SPACED].taps + tap) * plan->depth * plan->plane_floats};
}

static void spread_rows(const struct pass *pass, struct sheet sheet, struct row_range rows)
{
    const struct descent_plan *plan = pass->plan;

    for (int64_t y = rows.first; y < rows.end; y++) {
        for (int64_t v = 0; v * plan->common->lanes < pass->count; v++) {
            struct spreading *s = &pass->spreadings[v];

            if (s->first < s->end)
                s->input = pass->descent->input + (sheet.input + y * plan->axes[DOWN].input_stride +
                                                   s->first * s->pixel_stride + pass->sources[v]);
            s->line = pass->descent->scratch + (y & plan->slot_mask) * plan->slot_floats +
                      sheet.ring + v * plan->common->lanes;
            plan->kernels->spread(s);
        }
    }
}

/* For the input rows `rows` of the window whose first is `top`. Returns the list's end. */
static struct burst *list_bursts(const struct pass *pass, struct sheet sheet, int64_t top,
                                 struct row_range rows, struct burst *burst)
{
    const struct descent_plan *plan = pass->plan;
    const struct dense_axis *down = &plan->axes[DOWN];
    const int64_t taps = pass->descent->stretches[ACROSS].taps, lanes = plan->common->lanes;

    for (int64_t y = rows.first; y < rows.end; y++) {
        int64_t input = pass->spreadings ? sheet.ring + (y & plan->slot_mask) * plan->slot_floats
                                         : sheet.input + y * down->input_stride;

        for (int64_t tap = 0; tap < taps; tap += pass->burst_taps, input += pass->burst_stride) {
            const int64_t weights =
                sheet.weights + (y - top) * down->tap_stride + tap * plan->axes[ACROSS].tap_stride;

            for (int64_t i = 0; i < plan->depth; i++)
                *burst++ = (struct burst){input + i * plan->plane_floats, weights + i * lanes};
        }
    }
    return burst;
}

/* Those of `rows` from `unspread` on are not in the ring yet. */
static struct burst *find_lines(const struct pass *pass, int64_t top, struct row_range rows,
                                int64_t unspread, struct burst *burst)
{
    const struct stretch *stretches = pass->descent->stretches;

    for (int64_t z = stretches[DEEP].inside.first; z < stretches[DEEP].inside.end; z++) {
        for (int64_t tap = stretches[SPACED].inside.first; tap < stretches[SPACED].inside.end;
             tap++) {
            const struct sheet sheet = sheet_of(pass, z, tap);

            if (pass->spreadings)
                spread_rows(pass, sheet, (struct row_range){max64(unspread, rows.first), rows.end});
            burst = list_bursts(pass, sheet, top, rows, burst);
        }
    }
    return burst;
}

static void finish_row(const struct pass *pass, int64_t at)
{
    const struct descent_plan *plan = pass->plan;
    const struct descent *d = pass->descent;
    const struct split_activation *activation = &plan->activation;
    const struct sums_aside aside = {.sums = pass->row.output,
                                     .pixels = d->stretches[ACROSS].count,
                                     .count = pass->count,
                                     .sum_stride = pass->row.output_stride,
                                     .output = d->output + at,
                                     .output_stride = plan->axes[ACROSS].output_stride};

    if (d->residual)
        plan->kernels->add_residual(
            &aside, &(struct epilogue){NULL, d->residual + at, activation->low, activation->high});
    if (activation->rest.code != SCALAR_IDENTITY)
        plan->common->unary(activation->rest, aside.sums, aside.sums,
                            aside.pixels * aside.sum_stride);
    plan->kernels->put_back(&aside);
}

/* The sums go straight to the output if they fit it, and an activation finds long runs there. */
static void run_pass(struct pass *pass)
{
    const struct descent_plan *plan = pass->plan;
    const struct descent *d = pass->descent;
    const struct stretch *down = &d->stretches[DOWN];
    const int64_t lanes = plan->common->lanes;
    struct depthwise_row *row = &pass->row;
    struct burst *bursts = (void *)(d->scratch + plan->bursts_at);
    const bool is_final = !d->residual &&
                          (plan->activation.rest.code == SCALAR_IDENTITY || !pass->spreadings) &&
                          pass->count == row->channels && row->pixels == d->stretches[ACROSS].count;

    row->weights = d->weights + ceil_div(pass->filter, lanes) * plan->vector_weights;
    row->bursts = bursts;
    row->rotations = plan->rotations;
    row->tap_stride = plan->axes[ACROSS].tap_stride;
    row->vector_weights = plan->vector_weights;
    row->low = d->residual ? -INFINITY : plan->activation.low;
    row->high = d->residual ? INFINITY : plan->activation.high;
    row->output_stride =
        is_final ? plan->axes[ACROSS].output_stride : round_up(row->channels, lanes);
    for (int64_t j = 0, unspread = 0; j < down->count; j++) {
        const int64_t top = j * plan->axes[DOWN].advance,
                      at = d->output_at + j * plan->axes[DOWN].output_stride + pass->filter;
        const struct row_range rows = {max64(top, down->inside.first),
                                       min64(top + down->taps, down->inside.end)};

        row->end_burst = find_lines(pass, top, rows, unspread, bursts);
        unspread = rows.end;
        row->output = is_final ? d->output + at : d->scratch + plan->sums_at;
        pass->sum(row);
        if (is_final)
            gemm_activate(plan->common, plan->activation.rest, row->output, row->pixels,
                          pass->count, row->output_stride);
        else
            finish_row(pass, at);
    }
}

/* False if the tile is too narrow for that, or has too much padding. */
static bool descend_in_place(const struct descent_plan *plan, const struct descent *d)
{
    const struct stretch *across = &d->stretches[ACROSS];
    const int64_t filter = d->filters.first, count = d->filters.end - filter;
    const int64_t length = line_pixels(&plan->axes[ACROSS], across->count, across->taps);
    struct pass pass = {plan, d, filter, count,
                        .row = {.before = across->inside.first,
                                .after = max64(length - across->inside.end, 0),
                                .channels = count,
                                .bias = d->bias ? d->bias + filter : NULL}};

    if (across->count < NARROW_STRIP)
        return false;
    choose_bursts(&pass, plan->axes[ACROSS].input_stride);
    if (max64(pass.row.before, pass.row.after) >
        (pass.burst_taps == across->taps ? across->taps / 2 : 0))
        return false;
    pass.row.input = d->input + filter;
    run_pass(&pass);
    return true;
}

/* Returns the first channel that the vector of `count` filters reads. */
static int64_t plan_spreading(const struct pass *pass, int64_t filter, int64_t count,
                              struct spreading *out)
{
    const struct descent_plan *plan = pass->plan;
    const struct stretch *across = &pass->descent->stretches[ACROSS];
    const int64_t group = floor_div(filter, plan->filters), lanes = plan->common->lanes;
    const int64_t length = line_pixels(&plan->axes[ACROSS], across->count, across->taps);

    *out = (struct spreading){.pixel_stride = plan->axes[ACROSS].input_stride,
                              .available = (plan->groups - group) * plan->depth,
                              .first = min64(across->inside.first, length),
                              .end = min64(across->inside.end, length),
                              .count = length,
                              .line_stride = RING_VECTORS * lanes,
                              .depth = plan->depth,
                              .plane_floats = plan->plane_floats};
    for (int64_t lane = 1, rank = filter - group * plan->filters; lane < lanes; lane++) {
        const bool starts_group = ++rank == plan->filters && lane < count;

        rank = starts_group ? 0 : rank;
        out->sources[lane] = out->sources[lane - 1] + (int32_t)(starts_group * plan->depth);
    }
    return group * plan->depth;
}

static void descend_through_ring(const struct descent_plan *plan, const struct descent *d,
                                 int64_t filter, int64_t count)
{
    const int64_t lanes = plan->common->lanes;
    float bias[RING_VECTORS * MOST_LANES] = {0};
    struct spreading spreadings[RING_VECTORS];
    struct pass pass = {
        plan,
        d,
        filter,
        count,
        .row = {.input = d->scratch, .channels = round_up(count, lanes), .bias = bias},
        .spreadings = spreadings};

    if (d->bias)
        memcpy(bias, d->bias + filter, (size_t)count * sizeof *bias);
    for (int64_t v = 0; v * lanes < count; v++)
        pass.sources[v] =
            plan_spreading(&pass, filter + v * lanes, count - v * lanes, &spreadings[v]);
    choose_bursts(&pass, RING_VECTORS * lanes);
    run_pass(&pass);
}

void descend(const struct descent_plan *plan, const struct descent *descent)
{
    const int64_t lanes = plan->common->lanes, most = RING_VECTORS * lanes;
    const bool is_plain = descent_is_plain(plan);
    const int64_t end = is_plain ? descent->filters.end & -lanes : descent->filters.end;

    if (is_plain && descend_in_place(plan, descent))
        return;
    for (int64_t filter = descent->filters.first; filter < end; filter += most)
        descend_through_ring(plan, descent, filter, min64(most, end - filter));
    if (end < descent->filters.end)
        descend_through_ring(plan, descent, descent->filters.end - lanes, lanes);
}
