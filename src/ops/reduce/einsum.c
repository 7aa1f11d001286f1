/* Einsum, as a chain of batched matrix products from left to right. One loop over all labels at
 * once would take time exponential in the number of inputs. */
#include <string.h>

#include "ops/reduce/equation.h"
#include "ops/reduce/reduce.h"
#include "ops/table.h"
#include "tensor/walk.h"

OP_DECLARE(mat_mul)
OP_DECLARE(reduce_sum)

/* A tensor whose axes are labels. Those of size 1 are left out, which is how they broadcast. */
struct operand {
    uint64_t labels;
    int64_t strides[LABEL_COUNT];
    void *data;
    void *owned; /* `data`, unless that is an input's */
};

static void operand_free(struct operand *operand)
{
    memory_free(operand->owned);
}

#define OPERAND_SCOPE(name) __attribute__((cleanup(operand_free))) struct operand name = {0}

struct contraction {
    const struct op_call *call;
    frl_dtype dtype;
    struct label_sizes sizes;
};

/* A dense arrangement of rank 3. Each axis is a set of labels, nested in rising order. */
struct grouping {
    uint64_t axes[3];
};

static struct operand operand_of(const struct view *view, struct labels labels)
{
    struct layout layout = layout_row_major(&view->shape);
    struct operand operand = {.data = view->data};

    for (int axis = 0; axis < labels.count; axis++) {
        if (view->shape.dims[axis] == 1)
            continue;
        operand.labels |= LABEL_BIT(labels.items[axis]);
        /* The strides of a repeated label add up to its diagonal's. */
        operand.strides[labels.items[axis]] += layout.strides[axis];
    }
    return operand;
}

static struct operand input_operand(const struct op_call *call, size_t index)
{
    const struct equation *equation = call->params;
    const struct view *input = &call->inputs[index];

    return operand_of(input, term_labels(&equation->inputs[index], input->shape.rank));
}

/* Makes an empty `out` an operand with memory of its own, and gives the same memory as a view. */
static frl_status allocate(const struct contraction *job, struct grouping grouping,
                           struct operand *out, struct view *view)
{
    int64_t count = 1;

    *view = (struct view){job->dtype, {3, {1, 1, 1}}, NULL};
    for (int axis = 2; axis >= 0; axis--) {
        for (int label = LABEL_COUNT - 1; label >= 0; label--) {
            if (!(grouping.axes[axis] & LABEL_BIT(label)))
                continue;
            FRL_CHECK(job->sizes.of[label] <= MAX_ELEMENTS / count &&
                          __builtin_popcountll(out->labels) < MAX_RANK,
                      FRL_UNSUPPORTED, "a partial product has more than %d axes or 2^40 elements",
                      MAX_RANK);
            out->labels |= LABEL_BIT(label);
            out->strides[label] = count;
            count *= job->sizes.of[label];
            view->shape.dims[axis] *= job->sizes.of[label];
        }
    }
    view->data = out->data = out->owned = memory_alloc(view_bytes(view));
    return out->owned ? FRL_OK : FRL_OUT_OF_MEMORY;
}

static void copy_operand(const struct contraction *job, const struct operand *to,
                         const struct operand *from)
{
    struct shape shape = {0};
    struct layout destination = {0}, source = {0};

    for (int label = 0; label < LABEL_COUNT; label++) {
        if (!(to->labels & LABEL_BIT(label)))
            continue;
        destination.strides[shape.rank] = to->strides[label];
        source.strides[shape.rank] = from->strides[label];
        shape.dims[shape.rank++] = job->sizes.of[label];
    }
    struct walk walk = walk_of_copy(&shape, &destination, &source);
    walk_copy(&walk, frl_dtype_size(job->dtype), to->data, from->data, job->call->pool);
}

static void replace(struct operand *operand, struct operand *next)
{
    operand_free(operand);
    *operand = *next;
    next->owned = NULL;
}

static frl_status regroup(const struct contraction *job, struct operand *operand,
                          struct grouping grouping, struct view *view)
{
    OPERAND_SCOPE(next);

    FRL_TRY(allocate(job, grouping, &next, view));
    copy_operand(job, &next, operand);
    replace(operand, &next);
    return FRL_OK;
}

/* Replaces `operand` with the result of another operator, which has two input slots. */
static frl_status apply(const struct contraction *job, const struct op *op, const void *params,
                        const struct view *inputs, struct grouping grouping,
                        struct operand *operand)
{
    OPERAND_SCOPE(result);
    struct view output;

    FRL_TRY(allocate(job, grouping, &result, &output));
    FRL_TRY(op_run(
        op, &(struct op_call){params, NEWEST_OPSET, inputs, 2, &output, 1, job->call->pool}));
    replace(operand, &result);
    return FRL_OK;
}

static frl_status sum_all_but(const struct contraction *job, struct operand *operand, uint64_t kept)
{
    static const int64_t last_axis = 2;
    static const struct reduce_params sum = {
        .kind = REDUCE_SUM, .axes = {&last_axis, 1}, .keep_dims = true};
    uint64_t rows = operand->labels & kept, columns = operand->labels & ~kept;
    struct view inputs[2] = {0};

    if (!columns)
        return FRL_OK;
    FRL_TRY(regroup(job, operand, (struct grouping){{0, rows, columns}}, &inputs[0]));
    return apply(job, &op_reduce_sum, &sum, inputs, (struct grouping){{0, rows, 0}}, operand);
}

/* Multiplies `left` by input `index`, and sums over the labels that are not `kept`. */
static frl_status multiply(const struct contraction *job, struct operand *left, size_t index,
                           uint64_t kept)
{
    OPERAND_SCOPE(right);
    struct view inputs[2];

    right = input_operand(job->call, index);
    FRL_TRY(sum_all_but(job, left, kept | right.labels));
    FRL_TRY(sum_all_but(job, &right, kept | left->labels));
    uint64_t shared = left->labels & right.labels;
    uint64_t batch = shared & kept, k = shared & ~kept;
    uint64_t m = left->labels & ~shared, n = right.labels & ~shared;

    FRL_TRY(regroup(job, left, (struct grouping){{batch, m, k}}, &inputs[0]));
    FRL_TRY(regroup(job, &right, (struct grouping){{batch, k, n}}, &inputs[1]));
    return apply(job, &op_mat_mul, NULL, inputs, (struct grouping){{batch, m, n}}, left);
}

static frl_status einsum_run(const struct op_call *call)
{
    struct contraction job = {.call = call, .dtype = call->outputs[0].dtype};
    size_t last_use[LABEL_COUNT] = {0};
    OPERAND_SCOPE(product);

    FRL_TRY(equation_resolve(call, &job.sizes));
    struct operand output = operand_of(&call->outputs[0], job.sizes.output);

    for (size_t i = 0; i < call->input_count; i++) {
        /* The output is not empty, so every element of it is an empty sum. */
        if (shape_count(&call->inputs[i].shape) == 0) {
            memset(output.data, 0, view_bytes(&call->outputs[0]));
            return FRL_OK;
        }
        for (uint64_t rest = input_operand(call, i).labels; rest; rest &= rest - 1)
            last_use[__builtin_ctzll(rest)] = i;
    }
    product = input_operand(call, 0);
    for (size_t i = 1; i < call->input_count; i++) {
        uint64_t kept = output.labels;

        for (int label = 0; label < LABEL_COUNT; label++)
            kept |= last_use[label] > i ? LABEL_BIT(label) : 0;
        FRL_TRY(multiply(&job, &product, i, kept));
    }
    FRL_TRY(sum_all_but(&job, &product, output.labels));
    copy_operand(&job, &output, &product);
    return FRL_OK;
}

static frl_status einsum_shape(const struct op_call *call)
{
    struct label_sizes sizes;

    FRL_TRY(equation_resolve(call, &sizes));
    call->outputs[0] = (struct view){call->inputs[0].dtype, {.rank = sizes.output.count}, NULL};
    for (int axis = 0; axis < sizes.output.count; axis++)
        call->outputs[0].shape.dims[axis] = sizes.of[sizes.output.items[axis]];
    return FRL_OK;
}

const struct op op_einsum = {
    .name = "Einsum",
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .same_type = ~0U,
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct equation),
    .parse = equation_parse,
    .shape = einsum_shape,
    .run = einsum_run,
};
