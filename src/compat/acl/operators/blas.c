/* aclblas: each call is the operator GEMM, and a vector is a matrix of one column. */
#include <acl/ops/acl_cblas.h>

#include "compat/acl/operators/invocation.h"

enum {
    GEMM_INPUTS = 5
};

struct gemm {
    aclTransType transpositions[3]; /* of A, B and C, as are the types */
    int m, n, k;
    aclDataType types[3];
};

static aclError describe(const struct gemm *gemm, struct invocation **call,
                         struct settings *settings)
{
    const struct single_operator *op = NULL;
    const int64_t swaps_a = gemm->transpositions[0], swaps_b = gemm->transpositions[1];
    const int64_t dims[][2] = {{swaps_a ? gemm->k : gemm->m, swaps_a ? gemm->m : gemm->k},
                               {swaps_b ? gemm->n : gemm->k, swaps_b ? gemm->k : gemm->n},
                               {gemm->m, gemm->n}};

    ACL_CHECK((uint64_t)swaps_a <= ACL_TRANS_T && (uint64_t)swaps_b <= ACL_TRANS_T &&
                  gemm->transpositions[2] == ACL_TRANS_N,
              ACL_ERROR_INVALID_PARAM,
              "aclblas: A and B take ACL_TRANS_N or ACL_TRANS_T, and C takes ACL_TRANS_N");
    ACL_TRY(aclop_find("GEMM", &op));
    ACL_TRY(invocation_create(op, GEMM_INPUTS, 1, call));
    for (size_t i = 0; i <= GEMM_INPUTS; i++) {
        const size_t like = i < 2 ? i : 2, rank = i == 3 || i == 4 ? 0 : 2;

        ACL_TRY(operand_describe(&(*call)->operands[i], gemm->types[like], dims[like], rank,
                                 ACL_FORMAT_ND, ACL_ERROR_INVALID_PARAM));
    }
    settings->length = 0;
    ACL_TRY(settings_put_ints(settings, "transpose_a", &swaps_a, 1));
    return settings_put_ints(settings, "transpose_b", &swaps_b, 1);
}

aclError aclblasGemmEx(aclTransType transA, aclTransType transB, aclTransType transC, int m, int n,
                       int k, const void *alpha, const void *a, int lda, aclDataType typeA,
                       const void *b, int ldb, aclDataType typeB, const void *beta, void *c,
                       int ldc, aclDataType typeC, aclComputeType type, aclrtStream stream)
{
    FRL_AUTO(invocation) *call = NULL;
    const void *addresses[] = {a, b, c, alpha, beta, c};
    const int leading[] = {lda, ldb, ldc};
    struct settings settings;

    ACL_TRY(describe(&(struct gemm){{transA, transB, transC}, m, n, k, {typeA, typeB, typeC}},
                     &call, &settings));
    for (size_t i = 0; i < COUNT_OF(leading); i++)
        ACL_CHECK(leading[i] == -1 || leading[i] == call->operands[i].type.dims[1],
                  ACL_ERROR_INVALID_PARAM,
                  "aclblas: leading dimensions and increments must be -1, or those of packed rows");
    for (size_t i = 0; i < COUNT_OF(addresses); i++) {
        const struct view view = view_of_type(&call->operands[i].type);

        ACL_TRY(acl_find_range(addresses[i], view_bytes(&view), &call->operands[i].range));
    }
    return aclop_launch(call, &settings, stream);
}

aclError aclblasCreateHandleForGemmEx(aclTransType transA, aclTransType transB, aclTransType transC,
                                      int m, int n, int k, aclDataType typeA, aclDataType typeB,
                                      aclDataType typeC, aclComputeType type, aclopHandle **handle)
{
    FRL_AUTO(invocation) *call = NULL;
    struct settings settings;

    ACL_TRY(describe(&(struct gemm){{transA, transB, transC}, m, n, k, {typeA, typeB, typeC}},
                     &call, &settings));
    return aclop_keep(call, &settings, handle);
}

aclError aclblasGemvEx(aclTransType transA, int m, int n, const void *alpha, const void *a, int lda,
                       aclDataType typeA, const void *x, int incx, aclDataType typeX,
                       const void *beta, void *y, int incy, aclDataType typeY, aclComputeType type,
                       aclrtStream stream)
{
    return aclblasGemmEx(transA, ACL_TRANS_N, ACL_TRANS_N, m, 1, n, alpha, a, lda, typeA, x, incx,
                         typeX, beta, y, incy, typeY, type, stream);
}

aclError aclblasCreateHandleForGemvEx(aclTransType transA, int m, int n, aclDataType typeA,
                                      aclDataType typeX, aclDataType typeY, aclComputeType type,
                                      aclopHandle **handle)
{
    return aclblasCreateHandleForGemmEx(transA, ACL_TRANS_N, ACL_TRANS_N, m, 1, n, typeA, typeX,
                                        typeY, type, handle);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): types */
#define TYPED_CALLS(Prefix, Factor, FACTOR, Sum, SUM)                                             \
    aclError aclblas##Prefix##gemm(aclTransType transA, aclTransType transB, aclTransType transC, \
                                   int m, int n, int k, const Sum *alpha, const Factor *a,        \
                                   int lda, const Factor *b, int ldb, const Sum *beta, Sum *c,    \
                                   int ldc, aclComputeType type, aclrtStream stream)              \
    {                                                                                             \
        return aclblasGemmEx(transA, transB, transC, m, n, k, alpha, a, lda, FACTOR, b, ldb,      \
                             FACTOR, beta, c, ldc, SUM, type, stream);                            \
    }                                                                                             \
    aclError aclblas##Prefix##gemv(aclTransType transA, int m, int n, const Sum *alpha,           \
                                   const Factor *a, int lda, const Factor *x, int incx,           \
                                   const Sum *beta, Sum *y, int incy, aclComputeType type,        \
                                   aclrtStream stream)                                            \
    {                                                                                             \
        return aclblasGemvEx(transA, m, n, alpha, a, lda, FACTOR, x, incx, FACTOR, beta, y, incy, \
                             SUM, type, stream);                                                  \
    }                                                                                             \
    aclError aclblasCreateHandleFor##Prefix##gemm(aclTransType transA, aclTransType transB,       \
                                                  aclTransType transC, int m, int n, int k,       \
                                                  aclComputeType type, aclopHandle **handle)      \
    {                                                                                             \
        return aclblasCreateHandleForGemmEx(transA, transB, transC, m, n, k, FACTOR, FACTOR, SUM, \
                                            type, handle);                                        \
    }                                                                                             \
    aclError aclblasCreateHandleFor##Prefix##gemv(aclTransType transA, int m, int n,              \
                                                  aclComputeType type, aclopHandle **handle)      \
    {                                                                                             \
        return aclblasCreateHandleForGemvEx(transA, m, n, FACTOR, FACTOR, SUM, type, handle);     \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

TYPED_CALLS(H, aclFloat16, ACL_FLOAT16, aclFloat16, ACL_FLOAT16)
TYPED_CALLS(S8, int8_t, ACL_INT8, int32_t, ACL_INT32)
