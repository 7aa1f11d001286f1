/* The drop-in libraries, with each allocation and thread start failed in turn. */
#include <hccl/hccl.h>
#include <pd_inference_api.h>
#include <stdlib.h>
#include <string.h>

#include "support/models.h"

enum {
    RANKS = 4
};

#define STEP(succeeds)    \
    do {                  \
        if (!(succeeds))  \
            return false; \
    } while (0)

/* `attempt` cleans up after itself, and may fail only if a fault has fired. */
static void sweep(bool (*attempt)(void), enum fault_kind kind)
{
    int64_t failures = 0;
    bool has_fired = true;

    for (int64_t step = 0; has_fired; step++) {
        probe_arm(kind, step / 2, step % 2);
        const bool has_succeeded = attempt();

        has_fired = probe_disarm();
        CHECK(has_succeeded || has_fired);
        failures += !has_succeeded;
        AWAIT(probe_live_blocks() == 0);
        CHECK(probe_live_handles() == 0);
    }
    CHECK(failures > 0);
}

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

static HcclComm comms[RANKS];

static bool gather_on_four_ranks(void)
{
    static const uint64_t counts[RANKS] = {1, 0, 1, 1}, places[RANKS] = {2, 0, 1, 0};
    static int32_t devices[RANKS] = {0, 1, 2, 3}, gathered[RANKS][3];
    aclrtStream streams[RANKS];

    memset(gathered, -1, sizeof gathered);
    STEP(!aclInit(NULL) && !HcclCommInitAll(RANKS, devices, comms));
    for (int rank = 0; rank < RANKS; rank++) {
        STEP(!aclrtSetDevice(rank) && !aclrtCreateStream(&streams[rank]));
        STEP(!HcclAllGatherV(&devices[rank], counts[rank], gathered[rank], counts, places,
                             HCCL_DATA_TYPE_INT32, comms[rank], streams[rank]));
    }
    for (int rank = 0; rank < RANKS; rank++) {
        STEP(!aclrtSynchronizeStream(streams[rank]));
        CHECK(gathered[rank][0] == 3 && gathered[rank][1] == 2 && gathered[rank][2] == 0);
    }
    return true;
}

static bool attempt_hccl(void)
{
    const bool has_succeeded = gather_on_four_ranks();

    for (int rank = 0; rank < RANKS; rank++)
        CHECK(!comms[rank] || HcclCommDestroy(comms[rank]) == HCCL_SUCCESS);
    memset(comms, 0, sizeof comms);
    CHECK(aclFinalize() == ACL_SUCCESS);
    return has_succeeded;
}

static void all_gather_v_leaks_nothing_when_memory_or_threads_run_out(void)
{
    setenv("FERRULE_ACL_DEVICES", "cpu,cpu,cpu,cpu", 1);
    sweep(attempt_hccl, FAULT_ALLOCATION);
    sweep(attempt_hccl, FAULT_THREAD_START);
}

/* It checks nothing until the end, as Paddle programs do. */
static bool attempt_paddle(void)
{
    PD_Config *config = PD_ConfigCreate();
    float row[WIDTH];

    for (int i = 0; i < WIDTH; i++)
        row[i] = 1;
    PD_ConfigSetModelBuffer(config, (const char *)model_bytes.data, model_bytes.size, NULL, 0);
    PD_CstrDestroy(PD_ConfigSummary(config));
    PD_Predictor *parent = PD_PredictorCreate(config), *clone = PD_PredictorClone(parent);
    PD_Tensor *x = PD_PredictorGetInputHandle(clone, "x"),
              *y = PD_PredictorGetOutputHandle(clone, "y");

    PD_ConfigDestroy(config);
    PD_PredictorDestroy(parent);
    PD_OneDimArrayCstrDestroy(PD_PredictorGetInputNames(clone));
    PD_IOInfosDestroy(PD_PredictorGetOutputInfos(clone));
    PD_TensorReshape(x, 2, (int32_t[]){1, WIDTH});
    PD_TensorCopyFromCpuFloat(x, row);
    PD_PredictorRun(clone);
    PD_OneDimArrayInt32Destroy(PD_TensorGetShape(y));
    PD_TensorCopyToCpuFloat(y, row);
    PD_PredictorDestroy(clone);
    PD_TensorDestroy(x);
    PD_TensorDestroy(y);
    const char *message = PD_FerruleTakeError();

    CHECK(message ? strstr(message, "memory") != NULL : row[0] == versioned_answer(1));
    return !message;
}

static void paddle_leaks_nothing_when_memory_runs_out(void)
{
    setenv("GLOG_minloglevel", "3", 1);
    model_bytes = versioned_model(1);
    sweep(attempt_paddle, FAULT_ALLOCATION);
    free(model_bytes.data);
}

RUN_CASES(CASE(ascendcl_leaks_nothing_when_memory_or_threads_run_out),
          CASE(finalizing_leaves_the_programs_own_models_alone),
          CASE(all_gather_v_leaks_nothing_when_memory_or_threads_run_out),
          CASE(paddle_leaks_nothing_when_memory_runs_out))
