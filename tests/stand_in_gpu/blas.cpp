/* cuBLASLt, as far as the plug-in uses it. Its opaque descriptors hold the structs below. */
#include <cublasLt.h>

#include <cmath>
#include <cstring>
#include <new>
#include <vector>

#include "stand_in.h"

namespace
{

struct operation {
    cublasOperation_t transpose_a = CUBLAS_OP_N;
    cublasLtEpilogue_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    const void *bias = nullptr;
};

/* Column-major. */
struct matrix {
    stand_in::number type;
    int32_t batch;
    int64_t rows, columns, stride, batch_stride;

    /* With its columns one after another. */
    std::vector<float> read(const void *data, int64_t item, bool transposed) const
    {
        std::vector<float> values(static_cast<size_t>(rows * columns));

        for (int64_t j = 0; j < columns; j++) {
            for (int64_t i = 0; i < rows; i++)
                values[static_cast<size_t>(transposed ? i * columns + j : j * rows + i)] =
                    stand_in::read(type, data, item * batch_stride + j * stride + i);
        }
        return values;
    }
};

template <typename Own, typename Opaque> Own &contents(Opaque *descriptor)
{
    static_assert(sizeof(Own) <= sizeof(Opaque));
    return *reinterpret_cast<Own *>(descriptor);
}

template <typename Field> cublasStatus_t set(Field &field, const void *value, size_t bytes)
{
    if (bytes != sizeof field)
        return CUBLAS_STATUS_INVALID_VALUE;
    memcpy(&field, value, bytes);
    return CUBLAS_STATUS_SUCCESS;
}

float activate(cublasLtEpilogue_t epilogue, float x)
{
    if (epilogue & CUBLASLT_EPILOGUE_RELU)
        return x < 0 ? 0 : x;
    if (epilogue & CUBLASLT_EPILOGUE_GELU)
        return x / 2 * (1 + std::tanh(0.797884561F * (x + 0.044715F * x * x * x)));
    return x;
}

struct product {
    operation settings;
    matrix left, right, output;
    const void *a, *b, *c;
    void *d;
    float beta;

    void operator()() const
    {
        for (int64_t item = 0; item < output.batch; item++) {
            const std::vector<float> rows = left.read(a, item, settings.transpose_a == CUBLAS_OP_N);
            const std::vector<float> columns = right.read(b, item, false);

            for (int64_t index = 0; index < output.rows * output.columns; index++) {
                const int64_t i = index % output.rows, j = index / output.rows;
                const int64_t at = item * output.batch_stride + j * output.stride + i;
                float sum = stand_in::dot(rows.data() + i * right.rows,
                                          columns.data() + j * right.rows, right.rows);

                sum += beta != 0 ? beta * stand_in::read(output.type, c, at) : 0;
                sum += settings.bias ? stand_in::read(output.type, settings.bias, i) : 0;
                stand_in::write(output.type, d, at, activate(settings.epilogue, sum));
            }
        }
    }
};

} // namespace

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle)
{
    static char token;

    MAY_REFUSE(CUBLAS_STATUS_INTERNAL_ERROR);
    *handle = reinterpret_cast<cublasLtHandle_t>(&token);
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasLtGetStatusString(cublasStatus_t)
{
    return "the stand-in cuBLASLt refuses that";
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t descriptor, size_t,
                                               cublasComputeType_t, cudaDataType_t)
{
    MAY_REFUSE(CUBLAS_STATUS_INTERNAL_ERROR);
    contents<operation>(descriptor) = {};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t descriptor,
                                              cublasLtMatmulDescAttributes_t name,
                                              const void *value, size_t bytes)
{
    operation &own = contents<operation>(descriptor);

    if (name == CUBLASLT_MATMUL_DESC_TRANSA)
        return set(own.transpose_a, value, bytes);
    if (name == CUBLASLT_MATMUL_DESC_EPILOGUE)
        return set(own.epilogue, value, bytes);
    return name == CUBLASLT_MATMUL_DESC_BIAS_POINTER ? set(own.bias, value, bytes)
                                                     : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t layout, size_t,
                                                 cudaDataType type, uint64_t rows, uint64_t columns,
                                                 int64_t stride)
{
    contents<matrix>(layout) = {type == CUDA_R_32F   ? stand_in::number::float32
                                : type == CUDA_R_16F ? stand_in::number::float16
                                                     : stand_in::number::bfloat16,
                                1,
                                static_cast<int64_t>(rows),
                                static_cast<int64_t>(columns),
                                stride,
                                0};
    return stride >= static_cast<int64_t>(rows) ? CUBLAS_STATUS_SUCCESS
                                                : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t name,
                                                const void *value, size_t bytes)
{
    matrix &own = contents<matrix>(layout);

    if (name == CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)
        return set(own.batch, value, bytes);
    return name == CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET ? set(own.batch_stride, value, bytes)
                                                               : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t, size_t)
{
    MAY_REFUSE(CUBLAS_STATUS_INTERNAL_ERROR);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t,
                                                    cublasLtMatmulPreferenceAttributes_t,
                                                    const void *, size_t)
{
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t, cublasLtMatmulDesc_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatrixLayout_t, cublasLtMatrixLayout_t,
                                              cublasLtMatmulPreference_t, int,
                                              cublasLtMatmulHeuristicResult_t results[], int *found)
{
    MAY_REFUSE(CUBLAS_STATUS_INTERNAL_ERROR);
    results[0] = {};
    results[0].state = static_cast<cublasStatus_t>(stand_in::setting("state"));
    *found = static_cast<int>(stand_in::setting("found", 1));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t, cublasLtMatmulDesc_t descriptor, const void *,
                              const void *a, cublasLtMatrixLayout_t a_layout, const void *b,
                              cublasLtMatrixLayout_t b_layout, const void *beta, const void *c,
                              cublasLtMatrixLayout_t, void *d, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *, void *, size_t, cudaStream_t stream)
{
    MAY_REFUSE(CUBLAS_STATUS_INTERNAL_ERROR);
    stand_in::submit(stream, product{contents<operation>(descriptor), contents<matrix>(a_layout),
                                     contents<matrix>(b_layout), contents<matrix>(d_layout), a, b,
                                     c, d, *static_cast<const float *>(beta)});
    return CUBLAS_STATUS_SUCCESS;
}
