/* Operators whose output sizes depend on the elements: NonZero, Compress and Unique. */
#include <math.h>

#include "ops/index/elements.h"

/* A complex element counts as two real ones. */
static frl_dtype part_dtype(frl_dtype dtype)
{
    if (dtype == FRL_COMPLEX64)
        return FRL_FLOAT32;
    return dtype == FRL_COMPLEX128 ? FRL_FLOAT64 : dtype;
}

static bool is_nonzero(const struct view *view, int64_t index)
{
    switch (view->dtype) {
    case FRL_STRING:
        return ((const frl_string *)view->data)[index].length != 0;
    case FRL_COMPLEX64:
    case FRL_COMPLEX128:
        return element_get(part_dtype(view->dtype), view->data, 2 * index) != 0 ||
               element_get(part_dtype(view->dtype), view->data, 2 * index + 1) != 0;
    default:
        return element_get(view->dtype, view->data, index) != 0;
    }
}

static void mark_nonzero(const struct view *view, int64_t count, uint8_t *restrict marks)
{
#define MARK_ALL(type)                  \
    for (int64_t i = 0; i < count; i++) \
    marks[i] = ((const type *)view->data)[i] != 0
    if (view->dtype == FRL_BOOL || view->dtype == FRL_UINT8) {
        MARK_ALL(uint8_t);
    } else if (view->dtype == FRL_FLOAT32) {
        MARK_ALL(float);
    } else if (view->dtype == FRL_INT32) {
        MARK_ALL(int32_t);
    } else if (view->dtype == FRL_INT64) {
        MARK_ALL(int64_t);
    } else {
        for (int64_t i = 0; i < count; i++)
            marks[i] = is_nonzero(view, i);
    }
}

/* Returns how many it lists. It has no branch on a mark, which could not be predicted. */
static int64_t list_marked(const uint8_t *marks, int64_t length, int64_t *positions)
{
    int64_t found = 0;

    /* Then no position is written past the last. */
    while (length > 0 && !marks[length - 1])
        length--;
    for (int64_t i = 0; i < length; i++) {
        positions[found] = i;
        found += marks[i];
    }
    return found;
}

/* A row for each axis, of the coordinates of the elements that are not zero. */
static frl_status find_nonzero(const struct view *input, struct tensor **out)
{
    FRL_BUFFER(uint8_t) *marks = NULL;
    const int last = input->shape.rank - 1;
    const int64_t total = shape_count(&input->shape);
    int64_t count = 0;
    int64_t at[MAX_RANK] = {0};

    FRL_TRY(MEMORY_NEW(marks, total));
    mark_nonzero(input, total, marks);
    for (int64_t i = 0; i < total; i++)
        count += marks[i];
    FRL_TRY(tensor_create_passing(FRL_INT64, &(struct shape){2, {last + 1, count}}, out));
    int64_t *coordinates = (*out)->view.data;

    for (int64_t row = 0, found = 0; last >= 0 && found < count; row++) {
        const int64_t length = input->shape.dims[last];
        const int64_t more =
            list_marked(marks + row * length, length, coordinates + last * count + found);

        for (int axis = 0; axis < last; axis++) {
            for (int64_t i = found; i < found + more; i++)
                coordinates[axis * count + i] = at[axis];
        }
        found += more;
        for (int axis = last - 1; axis >= 0 && ++at[axis] == input->shape.dims[axis]; axis--)
            at[axis] = 0;
    }
    return FRL_OK;
}

static frl_status nonzero_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                   struct tensor **outputs)
{
    return find_nonzero(&call->inputs[0], &outputs[0]);
}

const struct op op_nonzero = {
    .name = "NonZero",
    .since = 9,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .evaluate = nonzero_evaluate,
};

struct select_params {
    int64_t axis;
    bool flattens; /* no axis is given */
    bool sorted;   /* for Unique */
};

static frl_status select_parse(const struct node *node, struct region *region, void *params)
{
    struct select_params *select = params;

    select->flattens = !attribute_find(node, "axis");
    select->sorted = true;
    FRL_TRY(attribute_int(node, "axis", &select->axis));
    return attribute_bool(node, "sorted", &select->sorted);
}

/* Input 0, seen as slices along an axis. */
struct slices {
    struct view data;
    int axis;
    int64_t outer, count, inner;
};

static frl_status slices_resolve(const struct op_call *call, struct slices *out)
{
    const struct select_params *select = call->params;
    const struct shape *shape = &out->data.shape;

    out->data = call->inputs[0];
    if (select->flattens)
        out->data.shape = (struct shape){1, {shape_count(shape)}};
    FRL_TRY(shape_axis(select->axis, shape->rank, &out->axis));
    out->count = shape->dims[out->axis];
    out->inner = shape_span(shape, out->axis + 1, shape->rank);
    out->outer = out->inner ? shape_span(shape, 0, out->axis) : 0;
    return FRL_OK;
}

static frl_status compress_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                    struct tensor **outputs)
{
    FRL_AUTO(tensor) *positions = NULL;
    const struct view *condition = &call->inputs[1];
    struct slices slices = {0};

    OP_CHECK(condition->dtype == FRL_BOOL && condition->shape.rank == 1,
             "the condition must be a list of bool, not %s", view_format(condition).text);
    FRL_TRY(slices_resolve(call, &slices));
    FRL_TRY(find_nonzero(condition, &positions));
    struct view list = {FRL_INT64, {1, {positions->view.shape.dims[1]}}, positions->view.data};

    return index_take(&slices.data, slices.axis, &list, call->pool, &outputs[0]);
}

const struct op op_compress = {
    .name = "Compress",
    .since = 9,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct select_params),
    .parse = select_parse,
    .evaluate = compress_evaluate,
};

#define THREE_WAY(a, b) (((a) > (b)) - ((a) < (b)))

static int compare_strings(frl_string a, frl_string b)
{
    size_t shared = a.length < b.length ? a.length : b.length;
    int order = shared ? memcmp(a.data, b.data, shared) : 0;

    return order ? order : THREE_WAY(a.length, b.length);
}

/* NaNs are all equal, and come last. */
static int compare_elements(frl_dtype dtype, const void *data, int64_t a, int64_t b)
{
    if (dtype == FRL_INT64)
        return THREE_WAY(((const int64_t *)data)[a], ((const int64_t *)data)[b]);
    if (dtype == FRL_UINT64)
        return THREE_WAY(((const uint64_t *)data)[a], ((const uint64_t *)data)[b]);
    if (dtype == FRL_STRING)
        return compare_strings(((const frl_string *)data)[a], ((const frl_string *)data)[b]);
    double left = element_get(dtype, data, a);
    double right = element_get(dtype, data, b);

    return isunordered(left, right) ? !isnan(right) - !isnan(left) : THREE_WAY(left, right);
}

static int compare_slices(const struct slices *slices, int64_t a, int64_t b)
{
    if (slices->data.dtype == FRL_INT64 && slices->outer == 1 && slices->inner == 1)
        return compare_elements(FRL_INT64, slices->data.data, a, b);
    frl_dtype dtype = part_dtype(slices->data.dtype);
    int64_t inner = dtype == slices->data.dtype ? slices->inner : 2 * slices->inner;

    for (int64_t row = 0; row < slices->outer; row++) {
        for (int64_t i = 0; i < inner; i++) {
            int order =
                compare_elements(dtype, slices->data.data, (row * slices->count + a) * inner + i,
                                 (row * slices->count + b) * inner + i);

            if (order)
                return order;
        }
    }
    return 0;
}

/* A merge sort that drops repeats as it meets them. It leaves the first position of each distinct
 * slice of [start, end) in `order`, from `start`, and returns their number. `earlier` gets, for
 * each repeat, the position of an equal slice before it. */
/* NOLINTNEXTLINE(misc-no-recursion): as deep as the count's logarithm */
static int64_t sort_distinct(const struct slices *slices, int64_t start, int64_t end,
                             int64_t *order, int64_t *spare, int64_t *earlier)
{
    if (end - start < 2)
        return end - start;
    const int64_t middle = start + (end - start) / 2;
    const int64_t lefts = sort_distinct(slices, start, middle, order, spare, earlier);
    const int64_t last = middle + sort_distinct(slices, middle, end, order, spare, earlier);
    int64_t at = start;

    memcpy(spare, order + start, (size_t)lefts * sizeof *order);
    for (int64_t left = 0, right = middle; left < lefts || right < last;) {
        const int comparison = right == last   ? -1
                               : left == lefts ? 1
                                               : compare_slices(slices, spare[left], order[right]);

        if (comparison == 0)
            earlier[order[right++]] = spare[left];
        order[at++] = comparison <= 0 ? spare[left++] : order[right++];
    }
    return at - start;
}

/* Unique's outputs after the first, each with room for an entry for every slice. */
struct groups {
    int64_t count;
    int64_t *firsts, *inverse, *sizes;
};

static void group_slices(const struct slices *slices, bool sorted, struct groups *groups,
                         int64_t *scratch)
{
    int64_t *order = scratch, *inverse = groups->inverse;

    for (int64_t i = 0; i < slices->count; i++)
        order[i] = i;
    const int64_t distinct =
        sort_distinct(slices, 0, slices->count, order, scratch + slices->count, inverse);

    /* A first occurrence is marked by the complement of its place in the sorted order. */
    for (int64_t i = 0; i < distinct; i++)
        inverse[order[i]] = ~i;
    for (int64_t i = 0; i < slices->count; i++) {
        if (inverse[i] < 0) {
            inverse[i] = sorted ? ~inverse[i] : groups->count;
            groups->firsts[inverse[i]] = i;
            groups->count++;
        } else {
            inverse[i] = inverse[inverse[i]];
        }
        groups->sizes[inverse[i]]++;
    }
}

static frl_status unique_evaluate(const struct op_call *call, struct tensor *const *inputs,
                                  struct tensor **outputs)
{
    FRL_BUFFER(int64_t) *memory = NULL;
    const struct select_params *select = call->params;
    struct slices slices = {0};

    FRL_TRY(slices_resolve(call, &slices));
    int64_t count = slices.count;

    FRL_TRY(MEMORY_NEW(memory, 5 * count));
    struct groups groups = {0, memory, memory + count, memory + 2 * count};

    group_slices(&slices, select->sorted, &groups, memory + 3 * count);
    const struct view lists[] = {
        {FRL_INT64, {1, {groups.count}}, groups.firsts},
        {FRL_INT64, {1, {count}}, groups.inverse},
        {FRL_INT64, {1, {groups.count}}, groups.sizes},
    };

    for (size_t i = 0; i < COUNT_OF(lists) && i + 1 < call->output_count; i++) {
        FRL_TRY(tensor_create_passing(FRL_INT64, &lists[i].shape, &outputs[i + 1]));
        memcpy(outputs[i + 1]->view.data, lists[i].data, view_bytes(&lists[i]));
    }
    return index_take(&slices.data, slices.axis, &lists[0], call->pool, &outputs[0]);
}

const struct op op_unique = {
    .name = "Unique",
    .since = 11,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 4,
    .params_size = sizeof(struct select_params),
    .parse = select_parse,
    .evaluate = unique_evaluate,
};
