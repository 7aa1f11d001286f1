/* The drop-in for AscendCL, with each allocation and thread start failed in turn. */
#include <acl/acl.h>
#include <stdlib.h>
#include <string.h>

#include "support/compat_sweep.h"
#include "support/models.h"

static struct onnx model_bytes;

static struct {
    aclmdlDesc *desc;
    aclTensorDesc *shape;
    aclmdlDataset *datasets[2];
    aclDataBuffer *buffers[2];
    void *input;
} held;

static bool run_with_ascendcl(void)
{
    float row[WIDTH];
    aclrtStream stream = NULL;
    aclrtEvent event = NULL;
    uint32_t id = 0;

    for (int i = 0; i < WIDTH; i++)
        row[i] = 1;
    STEP(!aclInit(NULL) && !aclrtSetDevice(0) && !aclrtCreateStream(&stream));
    STEP(!aclmdlLoadFromMem(model_bytes.data, model_bytes.size, &id) &&
         (held.desc = aclmdlCreateDesc()) && !aclmdlGetDesc(held.desc, id));
    STEP(!aclrtMalloc(&held.input, sizeof row, ACL_MEM_MALLOC_HUGE_FIRST));
    for (int i = 0; i < 2; i++) {
        STEP((held.datasets[i] = aclmdlCreateDataset()) &&
             (held.buffers[i] = aclCreateDataBuffer(i ? NULL : held.input, i ? 0 : sizeof row)));
        STEP(!aclmdlAddDatasetBuffer(held.datasets[i], held.buffers[i]));
    }
    STEP((held.shape = aclCreateTensorDesc(ACL_FLOAT, 2, (int64_t[]){1, WIDTH}, ACL_FORMAT_ND)));
    STEP(!aclmdlSetDatasetTensorDesc(held.datasets[0], held.shape, 0) &&
         !aclmdlExecute(id, held.datasets[0], held.datasets[1]));
    STEP(!aclrtMemcpyAsync(held.input, sizeof row, row, sizeof row, ACL_MEMCPY_HOST_TO_DEVICE,
                           stream));
    STEP(!aclmdlExecuteAsync(id, held.datasets[0], held.datasets[1], stream));
    STEP(!aclrtCreateEvent(&event) && !aclrtRecordEvent(event, stream) &&
         !aclrtStreamWaitEvent(stream, event) && !aclrtSynchronizeStream(stream));
    STEP(!aclrtMemcpy(row, sizeof row, aclGetDataBufferAddr(held.buffers[1]), sizeof row,
                      ACL_MEMCPY_DEVICE_TO_HOST));
    CHECK(row[WIDTH - 1] == versioned_answer(1));
    return true;
}

static bool attempt_ascendcl(void)
{
    const bool has_succeeded = run_with_ascendcl();
    const char *message = aclGetRecentErrMsg();

    CHECK(has_succeeded || strstr(message, "memory") || strstr(message, "thread"));
    CHECK(aclFinalize() == ACL_SUCCESS);
    aclrtFree(held.input);
    aclrtFree(aclGetDataBufferAddr(held.buffers[1]));
    aclmdlDestroyDesc(held.desc);
    aclDestroyTensorDesc(held.shape);
    for (int i = 0; i < 2; i++) {
        aclmdlDestroyDataset(held.datasets[i]);
        aclDestroyDataBuffer(held.buffers[i]);
    }
    memset(&held, 0, sizeof held);
    aclGetRecentErrMsg();
    return has_succeeded;
}

static void ascendcl_leaks_nothing_when_memory_or_threads_run_out(void)
{
    model_bytes = versioned_model(1);
    sweep(attempt_ascendcl, FAULT_ALLOCATION);
    sweep(attempt_ascendcl, FAULT_THREAD_START);
    free(model_bytes.data);
}

static void finalizing_leaves_the_programs_own_models_alone(void)
{
    const frl_predictor predictor = lone_predictor(versioned_model(1));

    CHECK(!aclInit(NULL) && !aclrtSetDevice(0) && !aclFinalize());
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    CHECK_OK(frl_predictor_release(predictor));
}

RUN_CASES(CASE(ascendcl_leaks_nothing_when_memory_or_threads_run_out),
          CASE(finalizing_leaves_the_programs_own_models_alone))
