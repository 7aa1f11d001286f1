/* Einsum, and Gemm with weights that come at run time, as a chain of batched products from left to
 * right. A factor is regrouped first, unless it lies as the product wants it. */
#include "backend/cuda/blas.h"
#include "backend/cuda/kernels/layers/regroup.h"
#include "backend/cuda/layers/layers.h"
#include "ops/core/matmul.h"
#include "ops/reduce/equation.h"

enum {
    IN_SCRATCH = -1,
    IN_OUTPUT = -2,
    NOWHERE = -3,
    GEMM_ADDEND = 2
};

struct home {
    int input;      /* or one of the above */
    int64_t offset; /* in the scratch, behind the workspace */
};

struct action {
    bool multiplies;
    union {
        struct blas_product product;
        struct regroup_arguments regroup;
    };
    struct home result, operands[2];
};

struct chain {
    struct action *actions;
    size_t count;
    int64_t workspace_bytes;
};

/* An array whose axes are labels. Those of size 1 are left out, which is how they broadcast. */
struct factor {
    struct home home;
    frl_dtype stored;
    bool aligned;
    uint64_t labels;
    int64_t strides[LABEL_COUNT];
};

/* A dense arrangement of rank 3. Each axis is a set of labels, nested in rising order. */
struct grouping {
    uint64_t axes[3];
};

struct contraction {
    struct step_request *request;
    struct label_sizes sizes;
    frl_dtype stored;
    struct chain chain;
    int64_t scratch_bytes;
    bool too_large; /* a partial product has more axes, elements or batches than we can take */
};

static void *address_of(const struct step_call *call, struct home home)
{
    if (home.input == IN_SCRATCH)
        return scratch_at(call, ((const struct chain *)call->args)->workspace_bytes + home.offset);
    if (home.input == NOWHERE)
        return NULL;
    return home.input == IN_OUTPUT ? call->outputs[0] : call->inputs[home.input];
}

static frl_status run_chain(const struct step_call *call)
{
    const struct chain *chain = call->args;

    for (size_t i = 0; i < chain->count; i++) {
        const struct action *action = &chain->actions[i];
        void *result = address_of(call, action->result);
        void *first = address_of(call, action->operands[0]);
        void *second = address_of(call, action->operands[1]);

        if (action->multiplies) {
            FRL_TRY(blas_multiply(
                call, &action->product,
                (struct blas_operands){.left = first, .right = second, .output = result}));
            continue;
        }
        struct regroup_arguments arguments = action->regroup;

        arguments.kept.data[0] = result;
        arguments.kept.data[1] = first;
        arguments.kept.data[2] = second;
        FRL_TRY(
            step_launch(call, KERNEL_regroup, arguments.kept.count * arguments.lanes, &arguments));
    }
    return FRL_OK;
}

static int64_t size_of(struct contraction *job, uint64_t labels)
{
    int64_t count = 1;

    job->too_large |= __builtin_popcountll(labels) > MAX_RANK;
    for (; labels && !job->too_large; labels &= labels - 1) {
        int64_t size = job->sizes.of[__builtin_ctzll(labels)];

        job->too_large = size > MAX_ELEMENTS / count;
        count *= job->too_large ? 1 : size;
    }
    return count;
}

static frl_status use_factor(struct contraction *job, size_t index, struct labels labels,
                             struct factor *out)
{
    const struct shape *shape = &job->request->call->inputs[index].shape;
    const struct operand *operand = &job->request->inputs[index];

    FRL_TRY(job->request->use_input(job->request, index, NULL));
    *out = (struct factor){.home = {(int)index},
                           .stored = operand->stored,
                           .aligned = operand_alignment(operand) >= OPERAND_ALIGNMENT};
    for (int axis = 0; axis < labels.count; axis++) {
        if (shape->dims[axis] == 1)
            continue;
        out->labels |= LABEL_BIT(labels.items[axis]);
        /* The strides of a repeated label add up to its diagonal's. */
        out->strides[labels.items[axis]] += operand->layout.strides[axis];
    }
    return FRL_OK;
}

/* With no home yet. */
static struct factor grouped(struct contraction *job, struct grouping grouping)
{
    struct factor factor = {.home = {NOWHERE},
                            .stored = job->stored,
                            .aligned = true,
                            .labels = grouping.axes[0] | grouping.axes[1] | grouping.axes[2]};
    int64_t stride = 1;

    size_of(job, factor.labels);
    for (int axis = 2; axis >= 0 && !job->too_large; axis--) {
        for (int label = LABEL_COUNT - 1; label >= 0; label--) {
            if (grouping.axes[axis] & LABEL_BIT(label)) {
                factor.strides[label] = stride;
                stride *= job->sizes.of[label];
            }
        }
    }
    return factor;
}

static void place_in_scratch(struct contraction *job, struct factor *factor)
{
    int64_t bytes = size_of(job, factor->labels) * (int64_t)frl_dtype_size(factor->stored);

    factor->home = (struct home){IN_SCRATCH, job->scratch_bytes};
    job->scratch_bytes += round_up(bytes, SCRATCH_ALIGNMENT);
}

static bool lies_as(struct contraction *job, const struct factor *factor, struct grouping grouping)
{
    struct factor wanted = grouped(job, grouping);
    bool same =
        factor->aligned && factor->stored == wanted.stored && factor->labels == wanted.labels;

    for (int label = 0; label < LABEL_COUNT; label++)
        same &= factor->strides[label] == wanted.strides[label];
    return same;
}

static struct gpu_walk walk_over(const struct contraction *job, uint64_t labels,
                                 const struct factor *const *factors, int count)
{
    struct shape shape = {0};
    struct layout layouts[3] = {0};

    for (; labels; labels &= labels - 1) {
        for (int i = 0; i < count; i++)
            layouts[i].strides[shape.rank] = factors[i]->strides[__builtin_ctzll(labels)];
        shape.dims[shape.rank++] = job->sizes.of[__builtin_ctzll(labels)];
    }
    struct walk walk = walk_start(&shape);
    for (int i = 0; i < count; i++)
        walk_add(&walk, &shape, &layouts[i]);
    walk_simplify(&walk);
    struct gpu_walk result = gpu_walk_from(&walk);
    for (int i = 0; i < count; i++)
        result.dtypes[i] = factors[i]->stored;
    return result;
}

/* result = alpha * source, summed over the labels that the result lacks, + beta * addend. */
static void add_regrouping(struct contraction *job, const struct factor *result,
                           const struct factor *source, const struct factor *addend,
                           const struct gemm_params *scales)
{
    if (job->too_large)
        return;
    struct regroup_arguments regroup = {
        .kept =
            walk_over(job, result->labels, (const struct factor *[]){result, source, addend}, 3),
        .summed = walk_over(job, source->labels & ~result->labels, &source, 1),
        .alpha = scales->alpha,
        .beta = scales->beta,
    };

    regroup.lanes = regroup.summed.count >= GPU_WARP ? GPU_WARP : 1;
    job->chain.actions[job->chain.count++] = (struct action){
        .regroup = regroup, .result = result->home, .operands = {source->home, addend->home}};
}

static const struct factor no_addend = {.home = {NOWHERE}};
static const struct gemm_params unscaled = {.alpha = 1};

static void arrange(struct contraction *job, struct factor *factor, struct grouping grouping)
{
    if (lies_as(job, factor, grouping))
        return;
    struct factor result = grouped(job, grouping);

    place_in_scratch(job, &result);
    add_regrouping(job, &result, factor, &no_addend, &unscaled);
    *factor = result;
}

/* Replaces `left` with its product with `right`, summed over the labels that are not `kept`. */
static frl_status multiply(struct contraction *job, struct factor *left, struct factor *right,
                           uint64_t kept, bool into_output)
{
    const uint64_t shared = left->labels & right->labels;
    const uint64_t batch = shared & kept, k = shared & ~kept;
    const uint64_t m = left->labels & ~shared & kept, n = right->labels & ~shared & kept;
    struct factor result = grouped(job, (struct grouping){{batch, m, n}});
    const int64_t rows = size_of(job, m), columns = size_of(job, n), depth = size_of(job, k);
    const int64_t batches = size_of(job, batch);

    job->too_large |= batches > UINT16_MAX;
    if (job->too_large)
        return FRL_OK;
    const int64_t steps[] = {rows * columns, rows * depth, depth * columns};
    struct blas_problem problem = {
        .stored = job->stored,
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .left_stride = depth,
        .alignment = alignment_after(steps[0] | steps[1] | steps[2], job->stored),
        .right_is_transposed = lies_as(job, right, (struct grouping){{batch, n, k}}),
        .batch = (int32_t)batches,
        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
    };

    for (int operand = 0; operand < 3 && batches > 1; operand++)
        problem.batch_strides[operand] = steps[operand];
    arrange(job, left, (struct grouping){{batch, m, k}});
    if (!problem.right_is_transposed)
        arrange(job, right, (struct grouping){{batch, k, n}});
    if (into_output)
        result.home.input = IN_OUTPUT;
    else
        place_in_scratch(job, &result);
    struct action *action = &job->chain.actions[job->chain.count++];

    *action = (struct action){
        .multiplies = true, .result = result.home, .operands = {left->home, right->home}};
    FRL_TRY(blas_choose(job->request, &problem, &action->product));
    job->chain.workspace_bytes =
        max64(job->chain.workspace_bytes,
              round_up((int64_t)job->request->scratch_bytes, SCRATCH_ALIGNMENT));
    *left = result;
    return FRL_OK;
}

static frl_status start(struct step_request *request, struct contraction *job)
{
    job->request = request;
    job->stored = working_dtype(request->precision, request->call->inputs[0].dtype);
    /* A product and two regroupings for each input at most. */
    return REGION_NEW(request->region, job->chain.actions, 3 * request->call->input_count);
}

static uint64_t output_labels(const struct contraction *job)
{
    uint64_t labels = 0;

    for (int axis = 0; axis < job->sizes.output.count; axis++) {
        int label = job->sizes.output.items[axis];

        labels |= job->sizes.of[label] > 1 ? LABEL_BIT(label) : 0;
    }
    return labels;
}

/* The output takes the layout of `result`. */
static frl_status accept(struct contraction *job, const char *name, const struct factor *result)
{
    struct step_request *request = job->request;

    if (job->too_large)
        return FRL_OK;
    request->outputs[0].stored = result->stored;
    for (int axis = 0; axis < job->sizes.output.count; axis++)
        request->outputs[0].layout.strides[axis] =
            max64(result->strides[job->sizes.output.items[axis]], 1);
    request->scratch_bytes = (size_t)(job->chain.workspace_bytes + job->scratch_bytes);
    return step_accept(request, name, run_chain, &job->chain, sizeof job->chain);
}

static struct labels input_labels(const struct op_call *call, size_t index)
{
    const struct equation *equation = call->params;

    return term_labels(&equation->inputs[index], call->inputs[index].shape.rank);
}

/* Those of the inputs from `first` on. */
static uint64_t later_labels(const struct op_call *call, size_t first)
{
    uint64_t later = 0;

    for (size_t i = first; i < call->input_count; i++) {
        struct labels labels = input_labels(call, i);

        for (int axis = 0; axis < labels.count; axis++)
            later |= call->inputs[i].shape.dims[axis] > 1 ? LABEL_BIT(labels.items[axis]) : 0;
    }
    return later;
}

frl_status gpu_plan_einsum(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct contraction job = {0};
    struct factor product, next;

    if (!is_float_call(request))
        return FRL_OK;
    FRL_TRY(start(request, &job));
    FRL_TRY(equation_resolve(call, &job.sizes));
    FRL_TRY(use_factor(&job, 0, input_labels(call, 0), &product));
    for (size_t i = 1; i < call->input_count; i++) {
        FRL_TRY(use_factor(&job, i, input_labels(call, i), &next));
        FRL_TRY(multiply(&job, &product, &next, output_labels(&job) | later_labels(call, i + 1),
                         i + 1 == call->input_count));
    }
    if (call->input_count > 1)
        return accept(&job, "einsum", &product);
    job.stored = product.stored;
    next = grouped(&job, (struct grouping){{output_labels(&job)}});
    next.home.input = IN_OUTPUT;
    add_regrouping(&job, &next, &product, &no_addend, &unscaled);
    return accept(&job, "einsum", &next);
}

/* The output's axes are the labels from 0 on, and the depth is the next. */
static struct labels label_range(int first, int end)
{
    struct labels labels = {0};

    for (int label = first; label < end; label++)
        labels.items[labels.count++] = (uint8_t)label;
    return labels;
}

frl_status gpu_plan_gemm(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct gemm_params *gemm = call->params;
    const struct shape *output = &call->outputs[0].shape;
    const int depth = output->rank, last = output->rank - 1;
    const bool adds = op_has_input(call, GEMM_ADDEND) && gemm->beta != 0;
    const bool finishes = adds || gemm->alpha != 1;
    struct contraction job = {.sizes.output = label_range(0, output->rank)};
    struct labels left_labels = job.sizes.output, right_labels = {.count = 2};
    struct factor product, right, addend = no_addend;

    if (!is_float_call(request))
        return FRL_OK;
    for (int axis = 0; axis < output->rank; axis++)
        job.sizes.of[axis] = output->dims[axis];
    job.sizes.of[depth] = call->inputs[1].shape.dims[gemm->transpose_b];
    left_labels.items[last] = right_labels.items[gemm->transpose_b] = (uint8_t)depth;
    right_labels.items[!gemm->transpose_b] = (uint8_t)last;
    if (gemm->transpose_a && last > 0) {
        left_labels.items[last] = (uint8_t)(last - 1);
        left_labels.items[last - 1] = (uint8_t)depth;
    }
    FRL_TRY(start(request, &job));
    FRL_TRY(use_factor(&job, 0, left_labels, &product));
    FRL_TRY(use_factor(&job, 1, right_labels, &right));
    if (adds)
        FRL_TRY(use_factor(
            &job, GEMM_ADDEND,
            label_range(output->rank - call->inputs[GEMM_ADDEND].shape.rank, output->rank),
            &addend));
    FRL_TRY(multiply(&job, &product, &right, output_labels(&job), true));
    /* In place: a thread reads only the element that it writes. */
    if (finishes)
        add_regrouping(&job, &product, &product, &addend, gemm);
    return accept(&job, "gemm", &product);
}
