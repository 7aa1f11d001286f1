/* ArgMax, ArgMin, Hardmax and TopK: operators that rank the elements along an axis. */
#include "ops/reduce/ranking.h"

#include <math.h>
#include <string.h>

#include "ops/arguments.h"
#include "ops/operators.h"
#include "ops/reduce/reduce.h"

/* A tensor as `count` lines of `length` elements that are `step` apart. */
struct lines {
    const struct view *view;
    int64_t count, length, step;
};

/* The lines run along the axes first .. end - 1, taken as one. */
static struct lines lines_of(const struct view *view, int first, int end)
{
    int64_t step = shape_span(&view->shape, end, view->shape.rank);

    return (struct lines){view, shape_span(&view->shape, 0, first) * step,
                          shape_span(&view->shape, first, end), step};
}

static int64_t line_start(const struct lines *lines, int64_t line)
{
    return line / lines->step * lines->length * lines->step + line % lines->step;
}

/* Only a float's NaN has this key. */
#define NAN_KEY INT64_MAX

/* An integer that sorts as the element does, whatever its type. The two zeros are equal. */
static inline int64_t order_key(const struct view *view, int64_t index)
{
    int64_t bits = 0;

    if (dtype_in(view->dtype, DTYPES_INTEGER))
        return element_get_int(view->dtype, view->data, index) ^
               (view->dtype == FRL_UINT64 ? INT64_MIN : 0);
    double value = view->dtype == FRL_FLOAT32 ? ((const float *)view->data)[index]
                                              : element_get(view->dtype, view->data, index);

    memcpy(&bits, &value, sizeof bits);
    if (isnan(value))
        return NAN_KEY;
    return bits < 0 ? -(bits & INT64_MAX) : bits;
}

/* A NaN wins in both directions, as it does in ReduceMax and ReduceMin. */
static int64_t best_position(const struct lines *lines, int64_t line,
                             const struct ranking_params *params)
{
    const bool has_nan = dtype_in(lines->view->dtype, DTYPES_FLOAT);
    const int64_t start = line_start(lines, line);
    int64_t best = 0, best_key = INT64_MIN;

    for (int64_t i = 0; i < lines->length; i++) {
        int64_t key = order_key(lines->view, start + i * lines->step);

        if (!params->largest && !(has_nan && key == NAN_KEY))
            key = ~key;
        if (key > best_key || (params->last_of_equals && key == best_key)) {
            best = i;
            best_key = key;
        }
    }
    return best;
}

static frl_status ranking_axis(const struct op_call *call, int *out)
{
    const struct ranking_params *params = call->params;

    return shape_axis(params->axis, call->inputs[0].shape.rank, out);
}

static frl_status arg_parse(const struct node *node, struct region *region, void *params)
{
    struct ranking_params *ranking = params;

    *ranking =
        (struct ranking_params){.largest = *(const bool *)node->op->variant, .keep_dims = true};
    FRL_TRY(attribute_bool(node, "keepdims", &ranking->keep_dims));
    FRL_TRY(attribute_bool(node, "select_last_index", &ranking->last_of_equals));
    return attribute_int(node, "axis", &ranking->axis);
}

static frl_status arg_shape(const struct op_call *call)
{
    const struct ranking_params *params = call->params;
    const struct shape *input = &call->inputs[0].shape;
    struct view *output = &call->outputs[0];
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    output->dtype = FRL_INT64;
    output->shape = reduce_shape_of(input, 1U << axis, params->keep_dims);
    OP_CHECK(input->dims[axis] > 0 || shape_count(&output->shape) == 0,
             "axis %d of %s has no element to choose", axis, shape_format(input).text);
    return FRL_OK;
}

static frl_status arg_run(const struct op_call *call)
{
    int64_t *positions = call->outputs[0].data;
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    struct lines lines = lines_of(&call->inputs[0], axis, axis + 1);

    for (int64_t line = 0; line < lines.count; line++)
        positions[line] = best_position(&lines, line, call->params);
    return FRL_OK;
}

#define RANKING_OP(op_name, types, prefix, ...)                                             \
    {                                                                                       \
        .name = (op_name), .dtypes = (types), .params_size = sizeof(struct ranking_params), \
        .parse = prefix##_parse, .shape = prefix##_shape, .run = prefix##_run, __VA_ARGS__  \
    }
#define COUNTS(inputs, outputs)                                               \
    .min_inputs = (inputs), .max_inputs = (inputs), .min_outputs = (outputs), \
    .max_outputs = (outputs)

const struct op op_arg_max =
    RANKING_OP("ArgMax", DTYPES_NUMBER, arg, COUNTS(1, 1), .variant = &(const bool){true});
const struct op op_arg_min =
    RANKING_OP("ArgMin", DTYPES_NUMBER, arg, COUNTS(1, 1), .variant = &(const bool){false});

/* Before this opset, Hardmax takes its axis and all later ones as one. */
enum {
    HARDMAX_SINGLE_AXIS_OPSET = 13
};

static frl_status hardmax_parse(const struct node *node, struct region *region, void *params)
{
    struct ranking_params *ranking = params;

    ranking->largest = true;
    ranking->flattens = node->opset < HARDMAX_SINGLE_AXIS_OPSET;
    ranking->axis = ranking->flattens ? 1 : -1;
    return attribute_int(node, "axis", &ranking->axis);
}

static frl_status hardmax_shape(const struct op_call *call)
{
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    return op_shape_like_input(call);
}

static frl_status hardmax_run(const struct op_call *call)
{
    const struct ranking_params *params = call->params;
    const struct view *output = &call->outputs[0];
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    int end = params->flattens ? output->shape.rank : axis + 1;
    struct lines lines = lines_of(&call->inputs[0], axis, end);

    memset(output->data, 0, view_bytes(output));
    for (int64_t line = 0; line < lines.count; line++) {
        int64_t best = best_position(&lines, line, params);

        element_set(output->dtype, output->data, line_start(&lines, line) + best * lines.step, 1);
    }
    return FRL_OK;
}

const struct op op_hardmax = RANKING_OP("Hardmax", DTYPES_FLOAT, hardmax, COUNTS(1, 1));

/* The results are always sorted, which `sorted` = 0 allows too. */
static frl_status top_k_parse(const struct node *node, struct region *region, void *params)
{
    struct ranking_params *ranking = params;

    *ranking = (struct ranking_params){.axis = -1, .largest = true};
    if (node->op->max_inputs == 1)
        FRL_TRY(attribute_require(node, "k"));
    FRL_TRY(attribute_int(node, "k", &ranking->k));
    FRL_TRY(attribute_bool(node, "largest", &ranking->largest));
    return attribute_int(node, "axis", &ranking->axis);
}

static frl_status top_k_shape(const struct op_call *call)
{
    const struct ranking_params *params = call->params;
    struct shape shape = call->inputs[0].shape;
    int64_t k = params->k;
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    if (op_has_input(call, 1)) {
        FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "k"));
        FRL_TRY(argument_int(&call->inputs[1], "k", &k));
    }
    OP_CHECK(k >= 0 && k <= shape.dims[axis],
             "k is %" PRId64 ", but axis %d has %" PRId64 " elements", k, axis, shape.dims[axis]);
    shape.dims[axis] = k;
    call->outputs[0] = (struct view){call->inputs[0].dtype, shape, NULL};
    call->outputs[1] = (struct view){FRL_INT64, shape, NULL};
    return FRL_OK;
}

struct candidate {
    int64_t key, position;
};

static bool is_worse(struct candidate a, struct candidate b)
{
    return a.key < b.key || (a.key == b.key && a.position > b.position);
}

/* Puts `item` in the hole of a heap whose root is the worst candidate. */
static void sift_down(struct candidate *heap, int64_t count, int64_t hole, struct candidate item)
{
    for (int64_t child = 2 * hole + 1; child < count; child = 2 * hole + 1) {
        child += child + 1 < count && is_worse(heap[child + 1], heap[child]);
        if (!is_worse(heap[child], item))
            break;
        heap[hole] = heap[child];
        hole = child;
    }
    heap[hole] = item;
}

struct top_k_job {
    const struct op_call *call;
    struct lines from, to;
    int64_t flip;            /* all ones to reverse the order of the keys */
    struct candidate *heaps; /* one for each thread */
};

static struct candidate candidate_at(const struct top_k_job *job, int64_t start, int64_t position)
{
    return (struct candidate){
        order_key(job->from.view, start + position * job->from.step) ^ job->flip, position};
}

static void top_k_line(const void *context, int64_t line, int worker)
{
    const struct top_k_job *job = context;
    const int64_t k = job->to.length, step = job->from.step;
    const int64_t source = line_start(&job->from, line), destination = line_start(&job->to, line);
    const size_t size = frl_dtype_size(job->from.view->dtype);
    struct candidate *heap = job->heaps + worker * k;
    int64_t *positions = job->call->outputs[1].data;

    for (int64_t i = k - 1; i >= 0; i--)
        sift_down(heap, k, i, candidate_at(job, source, i));
    for (int64_t i = k; i < job->from.length; i++) {
        struct candidate next = candidate_at(job, source, i);

        if (next.key > heap[0].key)
            sift_down(heap, k, 0, next);
    }
    for (int64_t i = k - 1; i >= 0; i--) {
        positions[destination + i * step] = heap[0].position;
        memcpy((char *)job->to.view->data + (size_t)(destination + i * step) * size,
               (const char *)job->from.view->data +
                   (size_t)(source + heap[0].position * step) * size,
               size);
        sift_down(heap, i, 0, heap[i]);
    }
}

static frl_status top_k_run(const struct op_call *call)
{
    const struct ranking_params *params = call->params;
    FRL_BUFFER(struct candidate) *heaps = NULL;
    int axis = 0;

    FRL_TRY(ranking_axis(call, &axis));
    struct top_k_job job = {.call = call,
                            .from = lines_of(&call->inputs[0], axis, axis + 1),
                            .to = lines_of(&call->outputs[0], axis, axis + 1),
                            .flip = params->largest ? 0 : -1};
    /* With fewer lines than threads, the unused heaps could outweigh the tensors. */
    struct pool *pool = job.from.count < pool_threads(call->pool) ? NULL : call->pool;

    FRL_TRY(MEMORY_NEW(heaps, pool_threads(pool) * job.to.length));
    job.heaps = heaps;
    pool_for(pool, job.from.count, top_k_line, &job);
    return FRL_OK;
}

const struct op op_top_k_7 =
    RANKING_OP("TopK", DTYPES_FLOAT, top_k, COUNTS(1, 2), .version_of = &op_top_k);
const struct op op_top_k = RANKING_OP("TopK", DTYPES_NUMBER, top_k, COUNTS(2, 2), .since = 10,
                                      .value_inputs = INPUT_BIT(1));
