/* Packing integer weights. */
#include "backend/cpu/integer/weights.h"

#include <string.h>

/* What is to be packed. It is first gathered as [column][tap][channel]. */
struct packing {
    const struct cpu_backend *cpu;
    int64_t groups, columns;   /* of one group */
    int64_t windows, channels; /* of one column; a window's channels are padded to whole words */
    int64_t words;
    bool is_signed;
    int center;
    int64_t taps;
};

struct parts {
    struct integer_weights *header;
    float *panels;
    int32_t *centers;
    uint32_t *column_sums;
    uint16_t *order;
    struct tap_runs *counts;
    struct spill_lists lists;
    int64_t bytes;
};

/* Hands out the next `bytes` of a block, from a cache line on. With no block, only adds them up. */
static void *carve(char *block, int64_t *used, int64_t bytes)
{
    int64_t start = *used;

    *used += round_up(bytes, MEMORY_ALIGNMENT);
    return block ? block + start : NULL;
}

/* The parts before the spills do not move with their count. */
static struct parts lay_out(const struct packing *packing, int64_t spill_count, char *block)
{
    const struct cpu_kernels *kernels = packing->cpu->kernels;
    const int64_t columns = packing->groups * packing->columns;
    const int64_t width = tile_for(kernels, packing->columns).columns;
    const int64_t panels =
        packing->cpu->integer->needs_runs ? packing->groups * ceil_div(packing->columns, width) : 0;
    struct parts parts = {0};

    parts.header = carve(block, &parts.bytes, sizeof *parts.header);
    parts.panels = carve(block, &parts.bytes,
                         packing->groups *
                             packed_floats(kernels, packing->words, packing->columns) * WORD_BYTES);
    parts.centers = carve(block, &parts.bytes, columns * WORD_BYTES);
    parts.column_sums = carve(block, &parts.bytes, columns * WORD_BYTES);
    parts.order =
        carve(block, &parts.bytes, panels * packing->words * (int64_t)sizeof *parts.order);
    parts.counts =
        carve(block, &parts.bytes, panels * packing->taps * (int64_t)sizeof *parts.counts);
    parts.lists.starts = carve(block, &parts.bytes, (panels + 1) * WORD_BYTES);
    parts.lists.places =
        carve(block, &parts.bytes, spill_count * (int64_t)sizeof(struct spill_place));
    parts.lists.weights = carve(block, &parts.bytes, spill_count * width * WORD_BYTES);
    return parts;
}

/* Takes the center off a column, whose padding holds `packing->center`. Returns the center. */
static int center_column(const struct packing *packing, uint8_t *bytes, uint32_t *sum)
{
    const int64_t count = packing->words * WORD_BYTES, stride = count / packing->windows;
    /* From here on all codes are unsigned. */
    const uint8_t flip = packing->is_signed ? SIGN_BIT : 0;
    uint8_t lowest = UINT8_MAX, highest = 0;
    uint32_t total = 0;

    for (int64_t i = 0; i < count; i++) {
        const uint8_t code = bytes[i] ^ flip;

        lowest = code < lowest ? code : lowest;
        highest = code > highest ? code : highest;
        total += code;
    }
    const int wanted = packing->center + flip;
    const int center = (int)clamp64(wanted, highest - INT8_MAX, lowest - INT8_MIN);
    const uint8_t shift = (uint8_t)(center - flip);

    for (int64_t i = 0; i < count; i++)
        bytes[i] -= shift;
    for (int64_t at = 0; center != wanted && at < count; at += stride)
        memset(bytes + at + packing->channels, 0, (size_t)(stride - packing->channels));
    const int64_t weights = packing->windows * packing->channels;

    *sum = total - (uint32_t)((count - weights) * wanted + weights * center);
    return center - flip;
}

/* Fills in all but the run and the spills. */
static void arrange(const struct packing *packing, const struct walk *gather, const void *source,
                    uint8_t *gathered, const struct parts *parts)
{
    const struct cpu_kernels *kernels = packing->cpu->kernels;
    const int64_t words = packing->words, columns = packing->columns;

    if (packing->channels % WORD_BYTES != 0)
        memset(gathered, packing->center, (size_t)(packing->groups * columns * words) * WORD_BYTES);
    walk_copy(gather, 1, gathered, source, NULL);
    for (int64_t c = 0; c < packing->groups * columns; c++)
        parts->centers[c] =
            center_column(packing, gathered + c * words * WORD_BYTES, &parts->column_sums[c]);
    for (int64_t group = 0; group < packing->groups; group++)
        gemm_pack(kernels,
                  &(struct matrix){.data = (const float *)gathered + group * columns * words,
                                   .depth = words,
                                   .columns = columns,
                                   .depth_stride = 1,
                                   .column_stride = words},
                  parts->panels + group * packed_floats(kernels, words, columns));
}

static struct run_forming forming_of(const struct packing *packing, const struct parts *parts)
{
    return (struct run_forming){.kernels = packing->cpu->kernels,
                                .groups = packing->groups,
                                .columns = packing->columns,
                                .taps = packing->taps,
                                .tap_words = packing->words / packing->taps,
                                .panels = (int8_t *)parts->panels,
                                .order = parts->order,
                                .counts = parts->counts};
}

static const struct integer_weights *complete(const struct packing *packing,
                                              const struct parts *parts, int64_t run)
{
    const struct cpu_kernels *kernels = packing->cpu->kernels;

    *parts->header = (struct integer_weights){
        .kernels = packing->cpu->integer,
        .groups = packing->groups,
        .columns = packing->columns,
        .taps = packing->taps,
        .words = packing->words,
        .lanes = kernels->lanes,
        .panel_columns = tile_for(kernels, packing->columns).columns,
        .panels = parts->panels,
        .centers = parts->centers,
        .column_sums = parts->column_sums,
        .run = run,
        .counts = parts->counts,
        .order = parts->order,
        .spills = parts->lists,
    };
    return parts->header;
}

/* `shape` is [matrix, column, channel, window], of which `layout` tells where they lie. */
static struct walk plan_gather(const struct shape *shape, const struct layout *layout,
                               struct packing *packing)
{
    const int64_t stride = round_up(shape->dims[2], WORD_BYTES), bytes = stride * shape->dims[3];

    packing->columns = shape->dims[0] * shape->dims[1] / packing->groups;
    packing->channels = shape->dims[2];
    packing->windows = shape->dims[3];
    packing->words = bytes / WORD_BYTES;
    return walk_of_copy(
        shape, &(struct layout){.strides = {shape->dims[1] * bytes, bytes, 1, stride}}, layout);
}

static struct walk gather_of_constant(const struct shape *own, bool by_columns,
                                      struct packing *packing)
{
    const int64_t depth = own->dims[own->rank - 2], columns = own->dims[own->rank - 1];

    if (by_columns)
        return plan_gather(
            &(struct shape){4, {shape_span(own, 0, own->rank - 2), columns, depth, 1}},
            &(struct layout){.strides = {depth * columns, 1, columns}}, packing);
    return plan_gather(
        &(struct shape){4, {1, own->dims[0], own->dims[1], shape_span(own, 2, own->rank)}}, NULL,
        packing);
}

frl_status integer_weights_pack(const struct backend *backend, const struct weight_form *form,
                                const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(uint8_t) *gathered = NULL;
    FRL_BUFFER(char) *draft = NULL;
    struct packing packing = {
        cpu_of(backend), form->details[FORM_GROUPS], .is_signed = weight->dtype == FRL_INT8,
        .center = (int)form->details[FORM_CENTER], .taps = max64(form->details[FORM_TAPS], 1)};
    const struct shape flat = {
        2, {weight->shape.dims[0], shape_span(&weight->shape, 1, weight->shape.rank)}};
    const struct walk gather = gather_of_constant(form->details[FORM_TAPS] ? &weight->shape : &flat,
                                                  form->details[FORM_BY_COLUMNS], &packing);

    FRL_TRY(MEMORY_NEW(gathered, packing.groups * packing.columns * packing.words * WORD_BYTES));
    FRL_TRY(MEMORY_NEW(draft, lay_out(&packing, 0, NULL).bytes));
    const struct parts drafted = lay_out(&packing, 0, draft);
    const bool needs_runs = packing.cpu->integer->needs_runs;
    struct run_forming forming = forming_of(&packing, &drafted);

    arrange(&packing, &gather, weight->data, gathered, &drafted);
    const int64_t spill_count = needs_runs ? runs_count_spills(&forming) : 0;

    FRL_TRY(tensor_create(FRL_UINT8,
                          &(struct shape){1, {lay_out(&packing, spill_count, NULL).bytes}}, out));
    const struct parts parts =
        lay_out(&packing, spill_count, memcpy((*out)->view.data, draft, (size_t)drafted.bytes));

    forming = forming_of(&packing, &parts);
    if (needs_runs)
        runs_start(&forming, &parts.lists);
    complete(&packing, &parts, needs_runs ? runs_form(&forming) : 1);
    return FRL_OK;
}

static struct packing late_packing(const struct late_weights *plan, int center)
{
    return (struct packing){.cpu = plan->cpu,
                            .groups = 1,
                            .columns = plan->columns,
                            .windows = 1,
                            .channels = plan->depth,
                            .words = ceil_div(plan->depth, WORD_BYTES),
                            .is_signed = plan->is_signed,
                            .center = center,
                            .taps = 1};
}

/* With room for every word to spill. */
static struct parts late_parts(const struct packing *packing, char *block)
{
    const int64_t panels =
        ceil_div(packing->columns, tile_for(packing->cpu->kernels, packing->columns).columns);

    return lay_out(packing, packing->cpu->integer->needs_runs ? panels * packing->words : 0, block);
}

struct late_weights late_weights_plan(const struct backend *backend, const struct view *matrix,
                                      const struct layout *layout)
{
    struct late_weights plan = {cpu_of(backend), matrix->shape.dims[0], matrix->shape.dims[1],
                                .is_signed = matrix->dtype == FRL_INT8};
    struct packing packing = late_packing(&plan, 0);

    plan.gather = plan_gather(
        &(struct shape){4, {1, plan.columns, plan.depth, 1}},
        &(struct layout){.strides = {0, layout->strides[1], layout->strides[0]}}, &packing);
    plan.bytes = (size_t)(late_parts(&packing, NULL).bytes +
                          round_up(plan.columns * packing.words * WORD_BYTES, MEMORY_ALIGNMENT));
    return plan;
}

const struct integer_weights *late_weights_pack(const struct late_weights *plan, const void *matrix,
                                                int center, char *memory)
{
    const struct packing packing = late_packing(plan, center);
    const struct parts parts = late_parts(&packing, memory);

    arrange(&packing, &plan->gather, matrix, (uint8_t *)memory + parts.bytes, &parts);
    if (plan->cpu->integer->needs_runs) {
        const struct run_forming forming = forming_of(&packing, &parts);

        runs_start(&forming, &parts.lists);
    }
    return complete(&packing, &parts, 1);
}
