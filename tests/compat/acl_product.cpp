/* A matrix product with no model, which calls aclFinalize from atexit. It names the headers as old
 * and new programs do. The argument's bits choose the interface, and what is left undone. */
#include <acl/acl_op_compiler.h>
#include <acl/ops/acl_cblas.h>
#include <aclnnop/aclnn_matmul.h>

#include <cmath>

#include "acl.h"
#include "check.h"

constexpr int SIDE = 16;
constexpr int64_t SHAPE[] = {SIDE, SIDE};

static void finalize()
{
    OK(aclFinalize());
    await_no_library_threads();
}

static void *filled(float value, size_t count)
{
    const std::vector<aclFloat16> host(count, aclFloatToFloat16(value));
    void *data = nullptr;

    OK(aclrtMalloc(&data, 2 * count, ACL_MEM_MALLOC_NORMAL_ONLY));
    OK(aclrtMemcpy(data, 2 * count, host.data(), 2 * count, ACL_MEMCPY_HOST_TO_DEVICE));
    return data;
}

static void by_name(void *const *matrices, aclrtStream stream)
{
    aclTensorDesc *descs[3];
    aclDataBuffer *buffers[3];
    aclopAttr *attributes = aclopCreateAttr();

    for (int i = 0; i < 3; i++) {
        descs[i] = aclCreateTensorDesc(ACL_FLOAT16, 2, SHAPE, ACL_FORMAT_ND);
        buffers[i] = aclCreateDataBuffer(matrices[i], aclGetTensorDescSize(descs[i]));
    }
    OK(aclSetCompileopt(ACL_OP_JIT_COMPILE, "enable") || aclopSetModelDir("op_models"));
    OK(aclopSetAttrBool(attributes, "transpose_x1", false));
    OK(aclopCompileAndExecute("MatMul", 2, descs, buffers, 1, descs + 2, buffers + 2, attributes,
                              ACL_ENGINE_SYS, ACL_COMPILE_SYS, nullptr, stream));
    for (int i = 0; i < 3; i++) {
        aclDestroyTensorDesc(descs[i]);
        OK(aclDestroyDataBuffer(buffers[i]));
    }
    aclopDestroyAttr(attributes);
}

static void by_blas(void *const *matrices, aclrtStream stream)
{
    void *alpha = filled(1, 1), *beta = filled(0, 1);

    OK(aclblasGemmEx(ACL_TRANS_N, ACL_TRANS_N, ACL_TRANS_N, SIDE, SIDE, SIDE, alpha, matrices[0],
                     -1, ACL_FLOAT16, matrices[1], -1, ACL_FLOAT16, beta, matrices[2], -1,
                     ACL_FLOAT16, ACL_COMPUTE_HIGH_PRECISION, stream));
    OK(aclrtFree(alpha) || aclrtFree(beta));
}

static void in_two_phases(void *const *matrices, aclrtStream stream)
{
    aclTensor *tensors[3];
    aclOpExecutor *executor = nullptr;
    uint64_t workspace = 1, rank = 0;
    int64_t *strides = nullptr;

    for (int i = 0; i < 3; i++)
        tensors[i] = aclCreateTensor(SHAPE, 2, ACL_FLOAT16, nullptr, 0, ACL_FORMAT_ND, SHAPE, 2,
                                     matrices[i]);
    OK(aclGetViewStrides(tensors[0], &strides, &rank));
    CHECK(rank == 2 && strides[0] == SIDE && strides[1] == 1);
    delete[] strides;
    OK(aclnnMatmulGetWorkspaceSize(tensors[0], tensors[1], tensors[2], 1, &workspace, &executor));
    OK(aclnnMatmul(nullptr, workspace, executor, stream));
    for (aclTensor *tensor : tensors)
        OK(aclDestroyTensor(tensor));
}

int main(int, char **argv)
{
    const long choices = std::strtol(argv[1], nullptr, 10);
    const auto multiply = choices % 3 == 0 ? by_name : choices % 3 == 1 ? by_blas : in_two_phases;
    aclrtStream stream = nullptr;
    aclFloat16 last = 0;

    OK(aclInit(nullptr) || std::atexit(finalize) || aclrtSetDevice(0));
    if (choices & 1)
        OK(aclrtCreateStream(&stream));
    static void *const matrices[] = {filled(2, SIDE * SIDE), filled(3, SIDE * SIDE),
                                     filled(NAN, SIDE * SIDE)};

    multiply(matrices, stream);
    OK(aclrtSynchronizeStream(stream));
    OK(aclrtMemcpy(&last, 2, static_cast<aclFloat16 *>(matrices[2]) + SIDE * SIDE - 1, 2,
                   ACL_MEMCPY_DEVICE_TO_HOST));
    CHECK(aclFloat16ToFloat(last) == 6 * SIDE);
    on_threads(choices & 2 ? 3 : 0, [=](unsigned) {
        OK(aclrtSetDevice(0));
        for (int i = 0; i < 100; i++)
            multiply(matrices, stream);
    });
}
