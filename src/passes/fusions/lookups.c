/* Finding cheaper forms of indexing: a Gather that is a view, and a product that is a gather. */
#include <math.h>

#include "ops/fused/lookup.h"
#include "ops/index/gather.h"
#include "passes/tools/fusion.h"
#include "passes/tools/rewrites.h"

static bool has_elements(const struct value *value, int64_t count)
{
    return value->constant && shape_count(&value->constant->view.shape) == count;
}

frl_status find_gather_of_one(struct graph *graph, struct node *node)
{
    if (node_is(node, &op_gather) && !node->inputs[0]->constant && has_elements(node->inputs[1], 1))
        node->op = &op_gather_of_one;
    return FRL_OK;
}

/* Whether the value is a constant that counts up by one, from `*first`, along its last axis. */
static frl_status is_range(const struct value *value, int64_t count, int64_t *first, bool *out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    const struct view *view = has_elements(value, count) ? &value->constant->view : NULL;

    *out = view && dtype_in(view->dtype, DTYPES_INTEGER) && view->shape.rank > 0 &&
           view->shape.dims[view->shape.rank - 1] == count;
    if (!*out)
        return FRL_OK;
    FRL_TRY(constant_read(value->constant, &tensor));
    *first = element_get_int(view->dtype, tensor->view.data, 0);
    for (int64_t i = 1; i < count && *out; i++)
        *out = (uint64_t)element_get_int(view->dtype, tensor->view.data, i) ==
               (uint64_t)*first + (uint64_t)i;
    return FRL_OK;
}

/* Each of these two leaves `*indices` NULL unless the node makes one-hot rows of length `depth`. */
static frl_status match_equal(const struct node *equal, int64_t depth,
                              struct fused_lookup_params *params, struct value **indices)
{
    const struct value *range = equal->inputs[equal->inputs[1]->constant != NULL];
    bool counts_up = false;

    FRL_TRY(is_range(range, depth, &params->first, &counts_up));
    if (counts_up) {
        params->range_dtype = range->constant->view.dtype;
        params->range_rank = range->constant->view.shape.rank;
        *indices = other_input(equal, range);
    }
    return FRL_OK;
}

static bool is_number(const struct value *value, int64_t index, double expected)
{
    const struct view *view = &value->constant->view;

    return dtype_in(view->dtype, DTYPES_NUMBER) &&
           element_get(view->dtype, view->data, index) == expected;
}

static void match_one_hot(const struct node *one_hot, int64_t depth,
                          struct fused_lookup_params *params, struct value **indices)
{
    const struct value *length = one_hot->inputs[1], *values = one_hot->inputs[2];

    if (has_elements(length, 1) && is_number(length, 0, (double)depth) && has_elements(values, 2) &&
        is_number(values, 0, 0) && is_number(values, 1, 1)) {
        params->one_hot_axis = ((const struct axis_params *)one_hot->params)->axis;
        params->wraps = one_hot->opset >= 11;
        *indices = one_hot->inputs[0];
    }
}

/* In the product, zero times an infinity would spoil its whole column. */
static frl_status is_finite(const struct constant *table, bool *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(constant_read(table, &tensor));
    *out = true;
    for (int64_t i = shape_count(&table->view.shape); i-- > 0 && *out;)
        *out = isfinite(element_get(table->view.dtype, tensor->view.data, i));
    return FRL_OK;
}

frl_status fuse_lookup(struct graph *graph, struct node *node)
{
    if (!node_is(node, &op_matmul) || !is_weight(node->inputs[1], 2))
        return FRL_OK;
    const struct constant *table = node->inputs[1]->constant;
    const int64_t depth = table->view.shape.dims[0];
    struct value *inputs[LOOKUP_INPUT_COUNT] = {[LOOKUP_TABLE] = node->inputs[1]};
    struct fused_lookup_params params = {0};
    struct fusion fusion = {{node}, 1};
    const struct node *cast = fusion_add(&fusion, sole_producer(node->inputs[0], &op_cast));
    const struct value *rows = cast ? cast->inputs[0] : node->inputs[0];
    frl_dtype dtype = FRL_BOOL;
    bool holds = false;

    if (fusion_add(&fusion, sole_producer(rows, &op_equal)))
        FRL_TRY(match_equal(rows->producer, depth, &params, &inputs[LOOKUP_INDICES]));
    else if (fusion_add(&fusion, sole_producer(rows, &op_one_hot)))
        match_one_hot(rows->producer, depth, &params, &inputs[LOOKUP_INDICES]);
    if (!inputs[LOOKUP_INDICES])
        return FRL_OK;
    if (cast)
        FRL_TRY(attribute_dtype(cast, "to", &dtype));
    else if (params.range_rank == 0)
        dtype = rows->producer->inputs[2]->constant->view.dtype;
    if (dtype == table->view.dtype)
        FRL_TRY(is_finite(table, &holds));
    if (!holds)
        return FRL_OK;
    return fusion_commit(graph, &fusion,
                         &(struct fused_node){.op = &op_fused_lookup,
                                              .root = node,
                                              .inputs = inputs,
                                              .input_count = LOOKUP_INPUT_COUNT,
                                              .params = &params});
}
