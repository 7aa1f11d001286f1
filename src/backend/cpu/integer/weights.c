/* Packing integer weights, and taking apart those that could saturate. */
#include "backend/cpu/integer/weights.h"

#include <stdlib.h>
#include <string.h>

struct packing {
    const struct cpu_kernels *kernels;
    int64_t groups, columns;  /* of one group */
    int64_t words, tap_words; /* of one column */
    int8_t *panels;
    bool is_paired;
};

/* As [column][tap][channel], signed. */
static frl_status reorder(const struct view *weight, bool by_columns, struct packing *packing,
                          int8_t **out)
{
    const struct shape *own = &weight->shape;
    const struct shape shape = {
        3, {own->dims[by_columns], own->dims[!by_columns], shape_span(own, 2, own->rank)}};
    const int64_t tap_bytes = round_up(shape.dims[1], WORD_BYTES),
                  bytes = tap_bytes * shape.dims[2];
    const struct layout transposed = {.strides = {1, shape.dims[0]}};
    struct walk walk = walk_of_copy(&shape, &(struct layout){.strides = {bytes, 1, tap_bytes}},
                                    by_columns ? &transposed : NULL);
    const int8_t flip = weight->dtype == FRL_UINT8 ? INT8_MIN : 0;

    packing->columns = shape.dims[0] / packing->groups;
    packing->words = bytes / WORD_BYTES;
    FRL_TRY(MEMORY_NEW(*out, shape.dims[0] * bytes));
    int8_t *restrict reordered = memset(*out, flip, (size_t)(shape.dims[0] * bytes));

    walk_copy(&walk, 1, reordered, weight->data, NULL);
    for (int64_t i = 0; flip && i < shape.dims[0] * bytes; i++)
        reordered[i] = (int8_t)(reordered[i] ^ flip);
    return FRL_OK;
}

/* Two products with inputs of up to 255 must fit 16 bits; with a `partner`, its two as well. */
static bool may_saturate(const int8_t *weights, const int8_t *partner, int bytes)
{
    static const int8_t none[MAX_TILE_COLUMNS];
    const int8_t *other = partner ? partner : none;
    int found = 0;

    /* The larger of the sums of the positive and of the negative, twice. */
    for (int i = 0; i < bytes; i += 2)
        found |= abs(weights[i]) + abs(weights[i + 1]) + abs(other[i]) + abs(other[i + 1]) +
                     abs(weights[i] + weights[i + 1] + other[i] + other[i + 1]) >
                 2 * 128;
    return found;
}

struct spill_lists {
    int32_t *starts;
    struct spill_place *places;
    int8_t *weights;
};

/* Moves half of a vector, or all of it, to spill `index`. Returns the next index. */
static int64_t move_out(const struct packing *packing, const struct spill_lists *lists,
                        int64_t index, int64_t word, int8_t *vector, int divisor)
{
    const int bytes = packing->kernels->lanes * WORD_BYTES;

    if (!lists)
        return index + 1;
    for (int i = 0; i < bytes; i++) {
        lists->weights[index * bytes + i] = (int8_t)(vector[i] / divisor);
        vector[i] = (int8_t)(vector[i] - vector[i] / divisor);
    }
    lists->places[index] = (struct spill_place){(int32_t)(word / packing->tap_words),
                                                (int32_t)(word % packing->tap_words)};
    return index + 1;
}

/* Counts the spills. With lists to fill, also makes them. */
static int64_t spill(const struct packing *packing, const struct spill_lists *lists)
{
    const int lanes = packing->kernels->lanes, bytes = lanes * WORD_BYTES;
    const int64_t padded = round_up(packing->columns, lanes);
    const int64_t panel_columns = tile_for(packing->kernels, packing->columns).columns;
    int64_t count = 0;

    for (int64_t column = 0; column < packing->groups * padded; column += lanes) {
        int64_t within = column % padded % panel_columns;
        int64_t width = min64(panel_columns, padded - (column % padded - within));
        int8_t *vector =
            packing->panels + ((column - within) * packing->words + within) * WORD_BYTES;

        for (int64_t word = 0, in_tap = 0; word < packing->words;
             word++, vector += width * WORD_BYTES) {
            const int8_t *next = vector + width * WORD_BYTES;
            bool leaves = packing->is_paired && in_tap % 2 == 0 &&
                          in_tap + 1 < packing->tap_words && may_saturate(vector, next, bytes);

            if (may_saturate(vector, NULL, bytes))
                count = move_out(packing, lists, count, word, vector, 2);
            if (leaves)
                count = move_out(packing, lists, count, word, vector, 1);
            in_tap = in_tap + 1 < packing->tap_words ? in_tap + 1 : 0;
        }
        if (lists)
            lists->starts[column / lanes + 1] = (int32_t)count;
    }
    return count;
}

/* Hands out the next `bytes` of a block, from a cache line on. With no block, only adds them up. */
static void *carve(char *block, int64_t *used, int64_t bytes)
{
    int64_t start = *used;

    *used += round_up(bytes, MEMORY_ALIGNMENT);
    return block ? block + start : NULL;
}

struct parts {
    struct integer_weights *header;
    int8_t *panels;
    uint32_t *column_sums;
    struct spill_lists lists;
    int64_t bytes;
};

static struct parts lay_out(const struct packing *packing, int64_t spill_count, char *block)
{
    const int64_t lanes = packing->kernels->lanes;
    const int64_t vectors = packing->groups * ceil_div(packing->columns, lanes);
    struct parts parts = {0};

    parts.header = carve(block, &parts.bytes, sizeof *parts.header);
    parts.panels = carve(block, &parts.bytes, vectors * lanes * packing->words * WORD_BYTES);
    parts.column_sums = carve(block, &parts.bytes, packing->groups * packing->columns * WORD_BYTES);
    parts.lists.starts = carve(block, &parts.bytes, (vectors + 1) * WORD_BYTES);
    parts.lists.places =
        carve(block, &parts.bytes, spill_count * (int64_t)sizeof(struct spill_place));
    parts.lists.weights = carve(block, &parts.bytes, spill_count * lanes * WORD_BYTES);
    return parts;
}

frl_status integer_weights_pack(const struct backend *backend, const struct weight_form *form,
                                const struct view *weight, struct tensor **out)
{
    FRL_BUFFER(int8_t) *reordered = NULL;
    FRL_BUFFER(float) *panels = NULL;
    struct packing packing = {kernels_of(backend), form->details[FORM_GROUPS]};

    FRL_TRY(reorder(weight, form->details[FORM_BY_COLUMNS], &packing, &reordered));
    const int64_t words = packing.words, columns = packing.columns;
    const int64_t group_words = packed_floats(packing.kernels, words, columns);

    FRL_TRY(MEMORY_NEW(panels, packing.groups * group_words));
    for (int64_t group = 0; group < packing.groups; group++)
        gemm_pack(packing.kernels,
                  &(struct matrix){(const float *)reordered + group * columns * words, words,
                                   columns, 1, words},
                  panels + group * group_words);
    packing.panels = (int8_t *)panels;
    packing.tap_words = words / form->details[FORM_TAPS];
    const struct integer_kernels *kernels = cpu_of(backend)->integer;
    int64_t spill_count = 0;

    /* Pairing saves half an operation for each vector of weights, and a spill takes about five. */
    packing.is_paired = kernels->paired;
    if (kernels->needs_spills)
        spill_count = spill(&packing, NULL);
    if (packing.is_paired &&
        spill_count * 10 * packing.kernels->lanes > packing.groups * group_words) {
        packing.is_paired = false;
        spill_count = spill(&packing, NULL);
    }
    FRL_TRY(tensor_create(FRL_UINT8,
                          &(struct shape){1, {lay_out(&packing, spill_count, NULL).bytes}}, out));
    const struct parts parts = lay_out(&packing, spill_count, (*out)->view.data);

    *parts.header =
        (struct integer_weights){(packing.is_paired ? kernels->paired : kernels)->gemm_tile,
                                 (const float *)parts.panels, parts.column_sums};
    parts.lists.starts[0] = 0;
    if (spill_count > 0) {
        spill(&packing, &parts.lists);
        parts.header->spills = (struct spills){parts.lists.starts, parts.lists.places,
                                               (const float *)parts.lists.weights};
    }
    memcpy(parts.panels, panels, (size_t)(packing.groups * group_words) * WORD_BYTES);
    for (int64_t column = 0; column < packing.groups * columns; column++) {
        uint32_t sum = 0;

        for (int64_t i = 0; i < words * WORD_BYTES; i++)
            sum += ((uint8_t)reordered[column * words * WORD_BYTES + i] ^ (uint32_t)SIGN_BIT) -
                   SIGN_BIT;
        parts.column_sums[column] = sum;
    }
    return FRL_OK;
}
