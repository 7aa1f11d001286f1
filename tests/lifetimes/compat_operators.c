/* AscendCL's single operators and atc commands, when allocations fail and across fork. */
#include <acl/ops/acl_cblas.h>
#include <aclnnop/aclnn_add.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/compat_sweep.h"
#include "support/onnx_writer.h"

static float values[4], ones[4] = {1, 1, 1, 1};

static struct {
    aclTensorDesc *desc, *axes;
    aclDataBuffer *buffer;
    aclopAttr *attributes;
    aclopHandle *handle;
    aclTensor *tensor;
    aclScalar *scalar;
    aclOpExecutor *executor;
} held;

/* From ones: a product gives 3, a transposition keeps it, and each addition triples it. */
static bool operate(void)
{
    const int64_t shape[] = {2, 2};
    uint64_t size = 0;
    float two = 2;

    memcpy(values, ones, sizeof values);
    STEP(!aclrtSetDevice(0));
    STEP(!aclblasGemmEx(ACL_TRANS_N, ACL_TRANS_T, ACL_TRANS_N, 2, 2, 2, ones, ones, -1, ACL_FLOAT,
                        ones, -1, ACL_FLOAT, ones, values, -1, ACL_FLOAT,
                        ACL_COMPUTE_HIGH_PRECISION, NULL));
    STEP((held.desc = aclCreateTensorDesc(ACL_FLOAT, 2, shape, ACL_FORMAT_ND)) &&
         (held.axes = aclCreateTensorDesc(ACL_INT32, 1, shape, ACL_FORMAT_ND)));
    STEP(!aclSetTensorConst(held.axes, (int32_t[]){1, 0}, 8) &&
         (held.attributes = aclopCreateAttr()) &&
         (held.buffer = aclCreateDataBuffer(values, sizeof values)));
    const aclTensorDesc *descs[] = {held.desc, held.axes};

    STEP(!aclopCreateHandle("Transpose", 2, descs, 1, descs, held.attributes, &held.handle));
    STEP(!aclopExecWithHandle(held.handle, 2, (const aclDataBuffer *[]){held.buffer, NULL}, 1,
                              &held.buffer, NULL));
    STEP((held.tensor = aclCreateTensor(shape, 2, ACL_FLOAT, (int64_t[]){1, 2}, 0, ACL_FORMAT_ND,
                                        shape, 2, values)) &&
         (held.scalar = aclCreateScalar(&two, ACL_FLOAT)));
    STEP(!aclnnInplaceAddGetWorkspaceSize(held.tensor, held.tensor, held.scalar, &size,
                                          &held.executor) &&
         !aclSetAclOpExecutorRepeatable(held.executor));
    STEP(!aclnnInplaceAdd(NULL, 0, held.executor, NULL) &&
         !aclnnInplaceAdd(NULL, 0, held.executor, NULL));
    STEP(!aclrtSynchronizeStream(NULL));
    CHECK(values[0] == 27 && values[3] == 27);
    return true;
}

static void let_go(void)
{
    aclDestroyTensorDesc(held.desc);
    aclDestroyTensorDesc(held.axes);
    aclDestroyDataBuffer(held.buffer);
    aclopDestroyAttr(held.attributes);
    aclopDestroyHandle(held.handle);
    CHECK(!aclDestroyTensor(held.tensor) && !aclDestroyScalar(held.scalar) &&
          !aclDestroyAclOpExecutor(held.executor));
    memset(&held, 0, sizeof held);
    aclGetRecentErrMsg();
}

static bool finish(bool has_succeeded)
{
    const char *message = aclGetRecentErrMsg();

    CHECK(has_succeeded || strstr(message, "memory") || strstr(message, "thread"));
    CHECK(aclFinalize() == ACL_SUCCESS);
    let_go();
    return has_succeeded;
}

static bool attempt_operators(void)
{
    return finish(!aclInit(NULL) && operate());
}

static void operators_leak_nothing_when_memory_or_threads_run_out(void)
{
    sweep(attempt_operators, FAULT_ALLOCATION);
    sweep(attempt_operators, FAULT_THREAD_START);
}

static char command[256];

static bool attempt_command(void)
{
    uint32_t id = 0;

    return finish(!aclInit(NULL) && !aclrtSetDevice(0) &&
                  !aclmdlLoadFromMem(command, strlen(command), &id));
}

static int file_with(const void *data, size_t size)
{
    const int file = memfd_create("model", 0);

    CHECK(write(file, data, size) == (ssize_t)size);
    return file;
}

static void a_command_leaks_nothing_when_memory_runs_out(void)
{
    const char aipp[] = "aipp_op { input_format: YUV420SP_U8 csc_switch: true }";
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "n,3,h,w");
    onnx_output(&graph, "y", FRL_FLOAT32, NULL);
    onnx_node(&graph, "y = Relu x");
    const struct onnx model = onnx_finish(&graph);

    snprintf(command, sizeof command,
             "atc --model /dev/fd/%d --insert_op_conf /dev/fd/%d --output_type FP16 --input_shape "
             "x:-1,3,4,4 --dynamic_batch_size 1,2",
             file_with(model.data, model.size), file_with(aipp, strlen(aipp)));
    free(model.data);
    sweep(attempt_command, FAULT_ALLOCATION);
}

static void operate_in_child(void)
{
    CHECK(aclnnInplaceAdd(NULL, 0, held.executor, NULL) == ACLNN_ERR_RUNTIME_ERROR);
    CHECK(strstr(aclGetRecentErrMsg(), "fork"));
    CHECK(finish(true) && attempt_operators());
}

static void a_forked_child_is_refused_and_can_start_anew(void)
{
    CHECK(!aclInit(NULL) && operate());
    for (int i = 0; i < 200; i++)
        CHECK(!aclnnInplaceAdd(NULL, 0, held.executor, NULL));
    finish_child(start_child(operate_in_child));
    CHECK(!aclrtSynchronizeStream(NULL) && finish(true));
}

RUN_CASES(CASE(operators_leak_nothing_when_memory_or_threads_run_out),
          CASE(a_command_leaks_nothing_when_memory_runs_out),
          CASE(a_forked_child_is_refused_and_can_start_anew))
