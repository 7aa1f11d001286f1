/* Matrix products on the GPU: with constant weights, or of two activations. */
#include "ops/core/matmul.h"
#include "backend/cuda/blas.h"
#include "backend/cuda/transformer/transformer.h"

struct dense_step {
    struct blas_product product;
    const struct gpu_weights *state;
    struct epilogue_arguments rest;
    bool has_residual;
};

static frl_status run_dense(const struct step_call *call)
{
    const struct dense_step *step = call->args;
    struct blas_operands operands = {call->inputs[FUSED_INPUT], step->state->weights,
                                     step->has_residual ? call->inputs[FUSED_RESIDUAL] : NULL,
                                     call->outputs[0]};

    FRL_TRY(blas_multiply(call, &step->product, operands));
    return run_epilogue(call, step->state->stored, step->rest);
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
    struct blas_problem problem = {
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

    if (state->bias)
        problem.epilogue =
            CUBLASLT_EPILOGUE_BIAS | (activation & ~(unsigned)CUBLASLT_EPILOGUE_DEFAULT);
    if (activation == CUBLASLT_EPILOGUE_DEFAULT)
        step.rest.activation = state->activation;
    request->outputs[0].stored = state->stored;
    FRL_TRY(use_stored(request, FUSED_RESIDUAL, state->stored, request->outputs[0].layout));
    FRL_TRY(blas_choose(request, &problem, &step.product));
    return step_accept(request, "cublaslt", run_dense, &step, sizeof step);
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
    struct blas_product product;
    struct walk batches;
    int64_t element_size;
};

static frl_status run_batched(const struct step_call *call)
{
    const struct batched_step *step = call->args;

    for (int64_t row = 0; row < walk_rows(&step->batches); row++) {
        int64_t at[WALK_MAX_OPERANDS] = {0};

        walk_offsets(&step->batches, row, at);
        struct blas_operands operands = {(char *)call->inputs[0] + at[1] * step->element_size,
                                         (char *)call->inputs[1] + at[2] * step->element_size, NULL,
                                         (char *)call->outputs[0] + at[0] * step->element_size};
        FRL_TRY(blas_multiply(call, &step->product, operands));
    }
    return FRL_OK;
}

static frl_status plan_batched(struct step_request *request)
{
    const struct shape *a = &request->call->inputs[0].shape;
    const struct shape *b = &request->call->inputs[1].shape;
    frl_dtype stored = working_dtype(request->precision, request->call->inputs[0].dtype);
    struct matmul_geometry geometry;

    FRL_TRY(matmul_resolve(a, b, &geometry));
    struct batched_step step = {.batches = matmul_batches(&geometry, a, NULL, b, NULL),
                                .element_size = (int64_t)frl_dtype_size(stored)};
    step.batches.shape.rank--;
    if (!is_float_call(request) || walk_length(&step.batches) > UINT16_MAX)
        return FRL_OK;
    /* Each matrix starts a whole number of matrices into its operand. */
    int64_t sizes = (geometry.m * geometry.k | geometry.k * geometry.n | geometry.m * geometry.n) *
                    step.element_size;
    struct blas_problem problem = {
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
    request->outputs[0].stored = stored;
    FRL_TRY(use_stored(request, 0, stored, layout_row_major(a)));
    FRL_TRY(use_stored(request, 1, stored, layout_row_major(b)));
    FRL_TRY(blas_choose(request, &problem, &step.product));
    return step_accept(request, "cublaslt_batched", run_batched, &step, sizeof step);
}

frl_status gpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    if (has_gpu_weights(node) && node->inputs[FUSED_WEIGHTS]->constant->view.shape.rank == 2)
        return claim_weighted(lowering, node, WEIGHT_TRANSPOSED, 0, plan_dense, out);
    out->plan = node->body.first ? NULL : plan_batched;
    return FRL_OK;
}
