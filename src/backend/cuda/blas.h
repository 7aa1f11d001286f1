/* Products through cuBLASLt: output [rows, columns] = left [rows, depth] times right. */
#ifndef FRL_BACKEND_CUDA_BLAS_H
#define FRL_BACKEND_CUDA_BLAS_H

#include "backend/cuda/gpu.h"

struct blas_problem {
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
struct blas_product {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t output, left, right;
    cublasLtMatmulHeuristicResult_t choice;
};

struct blas_operands {
    const void *left, *right, *addend;
    void *output;
};

/* Picks the algorithm, and sets the request's scratch bytes to what that needs. */
frl_status blas_choose(struct step_request *request, const struct blas_problem *problem,
                       struct blas_product *product);

/* Its workspace is at the start of the call's scratch memory. */
frl_status blas_multiply(const struct step_call *call, const struct blas_product *shared,
                         struct blas_operands operands);

#endif
