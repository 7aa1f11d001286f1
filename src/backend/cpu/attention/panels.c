/* Attention for a panel of queries, a block of keys at a time. Memory does not grow with the keys.
 */
#include <float.h>
#include <math.h>
#include <string.h>

#include "backend/cpu/attention/head.h"

struct panel {
    const struct head *head;
    int64_t first, count; /* of the queries */
    int64_t width;        /* that count, in whole vectors */
    int vectors;
    float *queries, *sums, *scores, *biases, *bias_rows;
    float largest[MAX_TILE_COLUMNS], totals[MAX_TILE_COLUMNS], factors[MAX_TILE_COLUMNS];
};

int64_t panel_floats(const struct attention_args *args)
{
    return (args->problem.depth + args->problem.value_depth + 3 * (int64_t)BLOCK_KEYS) *
           args->panel_queries;
}

/* A row of `length` for each query, `stride` apart. */
static void fill_panel(const struct panel *panel, const float *data, int64_t length, int64_t stride,
                       float *output)
{
    if (panel->count < panel->width)
        memset(output, 0, (size_t)(length * panel->width) * sizeof *output);
    copy_matrix((struct matrix){.data = data,
                                .depth = length,
                                .columns = panel->count,
                                .depth_stride = 1,
                                .column_stride = stride},
                output, panel->width);
}

/* Queries whose masks are one and the same, and which have no window, are all like the first. */
static int64_t distinct_queries(const struct panel *panel)
{
    const struct attention_args *args = panel->head->args;
    const bool has_window =
        args->problem.before < MAX_ELEMENTS || args->problem.after < MAX_ELEMENTS;

    return has_window || (panel->head->mask && args->strides[ATTENTION_MASK].token != 0)
               ? panel->count
               : 1;
}

static const float *biases_for(const struct panel *panel, struct key_range keys)
{
    const int64_t distinct = distinct_queries(panel);
    int64_t clear = 0;

    while (clear < distinct && has_no_biases(panel->head, panel->first + clear, keys))
        clear++;
    if (clear == distinct)
        return NULL;
    for (int64_t i = 0; i < distinct; i++)
        write_biases(panel->head, panel->first + i, keys, panel->bias_rows + i * BLOCK_KEYS);
    fill_panel(panel, panel->bias_rows, keys.end - keys.first, distinct > 1 ? BLOCK_KEYS : 0,
               panel->biases);
    return panel->biases;
}

static void add_window(const struct panel *panel, struct key_range keys,
                       struct panel_softmax *softmax)
{
    const struct attention_problem *problem = &panel->head->args->problem;
    const int64_t position = panel->head->first_position + panel->first - keys.first;

    softmax->least = (int32_t)clamp64(position - problem->before, -panel->width, BLOCK_KEYS);
    softmax->most = (int32_t)clamp64(position + problem->after, -panel->width, BLOCK_KEYS);
    softmax->has_window = softmax->least > 1 - panel->count || softmax->most < softmax->keys - 1;
}

static void attend_block(struct panel *panel, struct key_range range, bool is_first)
{
    const struct attention_args *args = panel->head->args;
    const struct cache *keys = &panel->head->keys, *all = &panel->head->values;
    const int64_t count = range.end - range.first, floats = count * panel->width;
    const struct matrix values = {.data = (const float *)all->data + range.first * all->row_stride,
                                  .depth = count,
                                  .columns = all->length,
                                  .depth_stride = all->row_stride,
                                  .column_stride = 1};

    args->tiles->multiply(&(struct panel_product){
        {.data = (const float *)keys->data + range.first * keys->row_stride,
         .depth = keys->length,
         .columns = count,
         .depth_stride = 1,
         .column_stride = keys->row_stride},
        panel->queries,
        .output = panel->scores,
        .vectors = panel->vectors,
        .next = args->copies_heads && values.columns >= keys->length ? values.data : NULL});
    if (args->problem.softcap > 0) {
        args->kernels->unary((struct scalar_function){SCALAR_TANH}, panel->scores, panel->scores,
                             floats);
        scale_floats(args->kernels, panel->scores, args->problem.softcap, floats);
    }
    struct panel_softmax softmax = {.scores = panel->scores,
                                    .drops_hidden = args->problem.is_standard,
                                    .keys = count,
                                    .vectors = panel->vectors,
                                    .largest = panel->largest,
                                    .totals = panel->totals,
                                    .factors = panel->factors};

    if (panel->head->mask)
        softmax.biases = biases_for(panel, range);
    else
        add_window(panel, range, &softmax);
    args->tiles->soften(&softmax);
    args->tiles->multiply(&(struct panel_product){.matrix = values,
                                                  .panel = panel->scores,
                                                  .factors = is_first ? NULL : panel->factors,
                                                  .output = panel->sums,
                                                  .vectors = panel->vectors});
}

static void write_results(struct panel *panel)
{
    const struct head *head = panel->head;
    const struct attention_problem *problem = &head->args->problem;
    const int64_t depth = problem->value_depth, stride = problem->output.token;
    float *output = head->output + panel->first * stride;

    for (int64_t i = 0; i < panel->width; i++)
        panel->factors[i] = 1 / panel->totals[i];
    /* A product of no depth only applies the factors. */
    head->args->tiles->multiply(&(struct panel_product){.matrix = {panel->sums, 0, depth},
                                                        .panel = panel->sums,
                                                        .factors = panel->factors,
                                                        .output = panel->sums,
                                                        .vectors = panel->vectors});
    copy_matrix((struct matrix){.data = panel->sums,
                                .depth = panel->count,
                                .columns = depth,
                                .depth_stride = 1,
                                .column_stride = panel->width},
                output, stride);
    if ((!problem->is_standard && !problem->zero_nan) ||
        are_finite(panel->sums, depth * panel->width))
        return;
    /* Queries that see no key, and hidden keys that are NaN, are rare. The panel's memory is free.
     */
    for (int64_t i = 0; i < panel->count; i++) {
        if (!are_finite(output + i * stride, depth))
            attend_query(head, panel->first + i);
    }
}

void attend_panel(const struct head *head, int64_t first, int64_t count)
{
    const struct attention_args *args = head->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t stride = args->strides[ATTENTION_QUERY].token, lanes = args->kernels->lanes;
    struct key_range range = {INT64_MAX, 0};
    struct panel panel;

    panel.head = head;
    panel.first = first;
    panel.count = count;
    panel.vectors = (int)ceil_div(count, lanes);
    panel.width = panel.vectors * lanes;
    panel.queries = head->scratch;
    panel.sums = panel.queries + problem->depth * panel.width;
    panel.scores = panel.sums + problem->value_depth * panel.width;
    panel.biases = panel.scores + BLOCK_KEYS * panel.width;
    panel.bias_rows = panel.biases + BLOCK_KEYS * panel.width;
    for (int64_t i = 0; i < panel.width; i++) {
        panel.largest[i] = -FLT_MAX;
        panel.totals[i] = 0;
    }
    for (int64_t i = 0, distinct = distinct_queries(&panel); i < distinct; i++) {
        const struct key_range own = visible_keys(head, first + i);

        range = (struct key_range){min64(range.first, own.first), max64(range.end, own.end)};
    }
    if (range.first >= range.end)
        memset(panel.sums, 0, (size_t)(problem->value_depth * panel.width) * sizeof(float));
    fill_panel(&panel, head->query + first * stride, problem->depth, stride, panel.queries);
    scale_floats(args->kernels, panel.queries,
                 problem->scale / (problem->softcap > 0 ? problem->softcap : 1),
                 problem->depth * panel.width);
    for (int64_t key = range.first; key < range.end; key += BLOCK_KEYS)
        attend_block(&panel, (struct key_range){key, min64(key + BLOCK_KEYS, range.end)},
                     key == range.first);
    write_results(&panel);
}
