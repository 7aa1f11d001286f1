/* Matrix products through cuBLASLt. It is column-major, so it computes the transposed result: its A
 * is our right operand, and its B our left. Algorithms come from its heuristic, never from a
 * search. */
#include "ops/core/matmul.h"
#include "backend/cuda/lowerings.h"

static const uint64_t most_workspace = 32 << 20;

struct problem {
    frl_dtype stored;
    int64_t rows, columns, depth;
    int64_t left_stride;
    int64_t alignment;        /* in bytes, of every operand */
    bool right_is_transposed; /* [columns, depth] */
    int32_t batch;
    int64_t batch_strides[3]; /* output, left, right */
    const void *bias;
    cublasLtEpilogue_t epilogue;
};

/* The descriptors are plain memory, and need no destructor. */
struct product {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t output, left, right;
    cublasLtMatmulHeuristicResult_t choice;
};

#define SET_OPERATION(product, attribute, value)                                         \
    BLAS_TRY(cublasLtMatmulDescSetAttribute, &(product)->operation, attribute, &(value), \
             sizeof(value))

static frl_status describe_matrix(const struct problem *problem, const int64_t *sizes, int operand,
                                  cublasLtMatrixLayoutOpaque_t *out)
{
    cudaDataType type = problem->stored == FRL_FLOAT32   ? CUDA_R_32F
                        : problem->stored == FRL_FLOAT16 ? CUDA_R_16F
                                                         : CUDA_R_16BF;

    BLAS_TRY(cublasLtMatrixLayoutInit_internal, out, sizeof *out, type, (uint64_t)sizes[0],
             (uint64_t)sizes[1], sizes[2]);
    BLAS_TRY(cublasLtMatrixLayoutSetAttribute, out, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
             &problem->batch, sizeof problem->batch);
    BLAS_TRY(cublasLtMatrixLayoutSetAttribute, out, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
             &problem->batch_strides[operand], sizeof(int64_t));
    return FRL_OK;
}

static frl_status describe(const struct problem *problem, frl_precision precision,
                           struct product *product)
{
    bool tf32 = precision == FRL_PRECISION_TF32 && problem->stored == FRL_FLOAT32;
    cublasOperation_t transposition = problem->right_is_transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    int64_t inner = problem->right_is_transposed ? problem->depth : problem->columns;
    int64_t outer = problem->right_is_transposed ? problem->columns : problem->depth;

    BLAS_TRY(cublasLtMatmulDescInit_internal, &product->operation, sizeof product->operation,
             tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F, CUDA_R_32F);
    SET_OPERATION(product, CUBLASLT_MATMUL_DESC_TRANSA, transposition);
    SET_OPERATION(product, CUBLASLT_MATMUL_DESC_EPILOGUE, problem->epilogue);
    if (problem->bias)
        SET_OPERATION(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER, problem->bias);
    FRL_TRY(describe_matrix(problem,
                            (const int64_t[]){problem->columns, problem->rows, problem->columns}, 0,
                            &product->output));
    FRL_TRY(describe_matrix(problem,
                            (const int64_t[]){problem->depth, problem->rows, problem->left_stride},
                            1, &product->left));
    return describe_matrix(problem, (const int64_t[]){inner, outer, inner}, 2, &product->right);
}

/* To have no algorithm for a product is no failure of the library. */
static frl_status choose(struct step_request *request, const struct problem *problem,
                         struct product *product, bool *is_chosen)
{
    static const cublasLtMatmulPreferenceAttributes_t alignments[] = {
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES};
    /* Partial sums that are kept in half precision would cost accuracy. */
    const uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
    const struct card *card = gpu_of(request->backend)->card;
    uint32_t alignment = (uint32_t)problem->alignment;
    cublasLtMatmulPreferenceOpaque_t preference;
    int found = 0;

    GATE_SCOPE(card->context);
    FRL_TRY(describe(problem, request->precision, product));
    BLAS_TRY(cublasLtMatmulPreferenceInit_internal, &preference, sizeof preference);
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute, &preference,
             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &most_workspace, sizeof most_workspace);
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute, &preference,
             CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, &reductions, sizeof reductions);
    for (size_t i = 0; i < COUNT_OF(alignments); i++)
        BLAS_TRY(cublasLtMatmulPreferenceSetAttribute, &preference, alignments[i], &alignment,
                 sizeof alignment);
    const cublasStatus_t result = vendor.cublasLtMatmulAlgoGetHeuristic(
        card->blas, &product->operation, &product->right, &product->left, &product->output,
        &product->output, &preference, 1, &product->choice, &found);

    gate_rearm(AFTER_BLAS_PLAN);
    if (result != CUBLAS_STATUS_SUCCESS && result != CUBLAS_STATUS_NOT_SUPPORTED)
        return blas_failure(result, "cublasLtMatmulAlgoGetHeuristic");
    *is_chosen = result == CUBLAS_STATUS_SUCCESS && found > 0 &&
                 product->choice.state == CUBLAS_STATUS_SUCCESS;
    request->scratch_bytes = *is_chosen ? product->choice.workspaceSize : 0;
    return FRL_OK;
}

struct product_operands {
    const void *left, *right, *addend;
    void *output;
};

static frl_status multiply(const struct step_call *call, const struct product *shared,
                           struct product_operands operands)
{
    /* A copy, as the library takes its descriptors as writable and plans are shared. */
    struct product product = *shared;
    const float alpha = 1;
    const float beta = operands.addend ? 1 : 0;

    BLAS_TRY(cublasLtMatmul, call->queue->gpu->card->blas, &product.operation, &alpha,
             operands.right, &product.right, operands.left, &product.left, &beta,
             operands.addend ? operands.addend : operands.output, &product.output, operands.output,
             &product.output, &product.choice.algo, call->scratch, product.choice.workspaceSize,
             call->queue->stream);
    return FRL_OK;
}

struct dense_step {
    struct product product;
    const struct gpu_weights *state;
    struct epilogue_arguments rest;
    bool has_residual;
};

static frl_status run_dense(const struct step_call *call)
{
    const struct dense_step *step = call->args;
    struct product_operands operands = {call->inputs[FUSED_INPUT], step->state->weights,
                                        step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL,
                                        call->outputs[0]};

    FRL_TRY(multiply(call, &step->product, operands));
    return run_epilogue(call, step->state->stored, step->rest);
}

struct plain_step {
    struct plain_product_arguments product;
    struct epilogue_arguments rest;
    bool has_residual;
};

static frl_status run_plain(const struct step_call *call)
{
    const struct plain_step *step = call->args;
    struct epilogue_arguments rest = step->rest;

    rest.residual = step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL;
    FRL_TRY(run_plain_product(call, call->inputs[FUSED_INPUT], step->product));
    return run_epilogue(call, step->product.dtype, rest);
}

/* Each row is an image of one pixel. */
static frl_status accept_plain(struct step_request *request, const struct problem *problem)
{
    const struct gpu_weights *state = request->state;
    const struct gpu_window_axis point = {
        .input = 1, .output = 1, .kernel = 1, .stride = 1, .dilation = 1};
    const int64_t count = problem->rows * problem->columns;
    const struct plain_step step = {
        .product = {.weights = state->weights,
                    .dtype = state->stored,
                    .count = count,
                    .filters = problem->columns,
                    .group_filters = problem->columns,
                    .group_channels = problem->depth,
                    .pixel_stride = problem->left_stride,
                    .down = point,
                    .across = point},
        .rest = {.bias = state->bias,
                 .count = count,
                 .columns = problem->columns,
                 .activation = state->activation},
        .has_residual = op_has_input(request->call, FUSED_RESIDUAL),
    };

    return step_accept(request, "plain_product", run_plain, &step, sizeof step);
}

/* The library's GELU is the tanh form. That is within 5e-4 of the exact one, which is less than
 * half precision rounds by where they differ most; in float32 it would show. */
static cublasLtEpilogue_t library_activation(const struct gpu_weights *state)
{
    enum scalar_code code = state->activation.code;

    if (code == SCALAR_RELU)
        return CUBLASLT_EPILOGUE_RELU;
    if ((code == SCALAR_GELU || code == SCALAR_GELU_TANH) && state->stored != FRL_FLOAT32)
        return CUBLASLT_EPILOGUE_GELU;
    return CUBLASLT_EPILOGUE_DEFAULT;
}

frl_status gpu_plan_dense_rows(struct step_request *request, int64_t rows, int64_t depth,
                               int64_t row_stride)
{
    const struct gpu_weights *state = request->state;
    int64_t count = shape_count(&request->call->outputs[0].shape);
    cublasLtEpilogue_t activation = library_activation(state);
    struct problem problem = {
        .stored = state->stored,
        .rows = rows,
        .columns = count / rows,
        .depth = depth,
        .left_stride = row_stride,
        .alignment = min64(operand_alignment(&request->inputs[FUSED_INPUT]), OPERAND_ALIGNMENT),
        .right_is_transposed = true,
        .batch = 1,
        .bias = state->bias,
        .epilogue = activation,
    };
    struct dense_step step = {.state = state,
                              .rest = {.count = count, .columns = problem.columns},
                              .has_residual = op_has_input(request->call, FUSED_RESIDUAL)};
    bool is_chosen = false;

    if (state->bias)
        problem.epilogue =
            CUBLASLT_EPILOGUE_BIAS | (activation & ~(unsigned)CUBLASLT_EPILOGUE_DEFAULT);
    if (activation == CUBLASLT_EPILOGUE_DEFAULT)
        step.rest.activation = state->activation;
    request->outputs[0].stored = state->stored;
    FRL_TRY(use_stored(request, FUSED_RESIDUAL, state->stored, request->outputs[0].layout));
    FRL_TRY(choose(request, &problem, &step.product, &is_chosen));
    return is_chosen ? step_accept(request, "cublaslt", run_dense, &step, sizeof step)
                     : accept_plain(request, &problem);
}

static frl_status plan_dense(struct step_request *request)
{
    const struct gpu_weights *state = request->state;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct operand *operand = &request->inputs[FUSED_INPUT];
    int last = input->rank - 1;
    int64_t depth = input->dims[last];
    int64_t stride = 0;

    FRL_TRY(request->use_input(request, FUSED_INPUT, NULL));
    if (operand->stored != state->stored || operand->layout.strides[last] != 1 ||
        !layout_merges(input, &operand->layout, 0, last, &stride) || stride < depth) {
        FRL_TRY(use_stored(request, FUSED_INPUT, state->stored, layout_row_major(input)));
        stride = depth;
    }
    return gpu_plan_dense_rows(request, shape_span(input, 0, last), depth, stride);
}

/* The library takes one batch axis: the last of `batches`. The others are a loop here. */
struct batched_step {
    struct product product;
    struct walk batches;
    int64_t element_size;
};

static frl_status run_batched(const struct step_call *call)
{
    const struct batched_step *step = call->args;

    for (int64_t row = 0; row < walk_rows(&step->batches); row++) {
        int64_t at[WALK_MAX_OPERANDS] = {0};

        walk_offsets(&step->batches, row, at);
        struct product_operands operands = {(char *)call->inputs[0] + at[1] * step->element_size,
                                            (char *)call->inputs[1] + at[2] * step->element_size,
                                            NULL,
                                            (char *)call->outputs[0] + at[0] * step->element_size};
        FRL_TRY(multiply(call, &step->product, operands));
    }
    return FRL_OK;
}

static frl_status plan_batched(struct step_request *request)
{
    const struct shape *a = &request->call->inputs[0].shape;
    const struct shape *b = &request->call->inputs[1].shape;
    frl_dtype stored = working_dtype(request->precision, request->call->inputs[0].dtype);
    struct matmul_geometry geometry;
    bool is_chosen = false;

    FRL_TRY(matmul_resolve(a, b, &geometry));
    struct batched_step step = {.batches = matmul_batches(&geometry, a, NULL, b, NULL),
                                .element_size = (int64_t)frl_dtype_size(stored)};
    step.batches.shape.rank--;
    if (!is_float_call(request) || walk_length(&step.batches) > UINT16_MAX)
        return FRL_OK;
    /* Each matrix starts a whole number of matrices into its operand. */
    int64_t sizes = (geometry.m * geometry.k | geometry.k * geometry.n | geometry.m * geometry.n) *
                    step.element_size;
    struct problem problem = {
        .stored = stored,
        .rows = geometry.m,
        .columns = geometry.n,
        .depth = geometry.k,
        .left_stride = geometry.k,
        .alignment = min64(sizes & -sizes, OPERAND_ALIGNMENT),
        .batch = (int32_t)walk_length(&step.batches),
        .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
    };
    for (int operand = 0; operand < 3 && problem.batch > 1; operand++)
        problem.batch_strides[operand] = walk_step(&step.batches, operand);
    FRL_TRY(choose(request, &problem, &step.product, &is_chosen));
    if (!is_chosen)
        return FRL_OK;
    request->outputs[0].stored = stored;
    FRL_TRY(use_stored(request, 0, stored, layout_row_major(a)));
    FRL_TRY(use_stored(request, 1, stored, layout_row_major(b)));
    return step_accept(request, "cublaslt_batched", run_batched, &step, sizeof step);
}

frl_status gpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    if (has_gpu_weights(node) && node->inputs[FUSED_WEIGHTS]->constant->view.shape.rank == 2)
        return claim_weighted(lowering, node, WEIGHT_TRANSPOSED, 0, plan_dense, out);
    out->plan = node->body.first ? NULL : plan_batched;
    return FRL_OK;
}
