/* cuBLASLt is column-major, so it computes the transposed result: its A is our right operand, and
 * its B our left. Algorithms come from its heuristic, never from a search. */
#include "backend/cuda/blas.h"

static const uint64_t most_workspace = 32 << 20;

#define SET_OPERATION(product, attribute, value)                                         \
    BLAS_TRY(cublasLtMatmulDescSetAttribute, &(product)->operation, attribute, &(value), \
             sizeof(value))

static frl_status describe_matrix(const struct blas_problem *problem, const int64_t *sizes,
                                  int operand, cublasLtMatrixLayoutOpaque_t *out)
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

static frl_status describe(const struct blas_problem *problem, frl_precision precision,
                           struct blas_product *product)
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

frl_status blas_choose(struct step_request *request, const struct blas_problem *problem,
                       struct blas_product *product)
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
    BLAS_TRY(cublasLtMatmulAlgoGetHeuristic, card->blas, &product->operation, &product->right,
             &product->left, &product->output, &product->output, &preference, 1, &product->choice,
             &found);
    gate_rearm(AFTER_BLAS_PLAN);
    FRL_CHECK(found > 0, FRL_UNSUPPORTED, "cuBLASLt has no kernel for this product");
    request->scratch_bytes = product->choice.workspaceSize;
    return FRL_OK;
}

frl_status blas_multiply(const struct step_call *call, const struct blas_product *shared,
                         struct blas_operands operands)
{
    /* A copy, as the library takes its descriptors as writable and plans are shared. */
    struct blas_product product = *shared;
    const float alpha = 1;
    const float beta = operands.addend ? 1 : 0;

    BLAS_TRY(cublasLtMatmul, call->queue->gpu->card->blas, &product.operation, &alpha,
             operands.right, &product.right, operands.left, &product.left, &beta,
             operands.addend ? operands.addend : operands.output, &product.output, operands.output,
             &product.output, &product.choice.algo, call->scratch, product.choice.workspaceSize,
             call->queue->stream);
    return FRL_OK;
}
