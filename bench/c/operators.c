/* What a call of a single operator costs beside the same node in a model, which is queued or run at
 * once. The operator adds 16 floats, so that little else is measured. */
#include <acl/acl.h>
#include <aclnnop/aclnn_add.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/onnx_writer.h"
#include "support/process.h"

enum {
    ROUNDS = 41,
    CALLS = 2000,
    COUNT = 16
};

static aclrtStream stream;
static uint32_t model;
static aclmdlDataset *inputs, *outputs;
static aclTensorDesc *descs[3];
static aclDataBuffer *buffers[3];
static aclopHandle *handle;
static aclTensor *tensors[3];
static aclScalar *one;
static aclOpExecutor *kept;

static void check(int code)
{
    if (code != 0) {
        fprintf(stderr, "%s\n", aclGetRecentErrMsg());
        exit(1);
    }
}

static int run_model(void)
{
    return aclmdlExecute(model, inputs, outputs);
}

static int queue_model(void)
{
    return aclmdlExecuteAsync(model, inputs, outputs, stream);
}

static int by_name(void)
{
    return aclopExecuteV2("Add", 2, descs, buffers, 1, descs + 2, buffers + 2, NULL, stream);
}

static int by_handle(void)
{
    return aclopExecWithHandle(handle, 2, (const aclDataBuffer **)buffers, 1, buffers + 2, stream);
}

static int in_two_phases(void)
{
    aclOpExecutor *executor = NULL;
    uint64_t size = 0;

    return aclnnAddGetWorkspaceSize(tensors[0], tensors[1], one, tensors[2], &size, &executor) ||
           aclnnAdd(NULL, size, executor, stream);
}

static int repeated(void)
{
    return aclnnAdd(NULL, 0, kept, stream);
}

static void prepare(void)
{
    const int64_t count = COUNT;
    struct onnx graph = {0};
    uint64_t size = 0;

    onnx_input(&graph, "a", FRL_FLOAT32, "16");
    onnx_input(&graph, "b", FRL_FLOAT32, "16");
    onnx_output(&graph, "sum", FRL_FLOAT32, "16");
    onnx_node(&graph, "sum = Add a b");
    const struct onnx file = onnx_finish(&graph);

    check(aclrtSetDevice(0) || aclrtCreateStream(&stream) ||
          aclmdlLoadFromMem(file.data, file.size, &model));
    free(file.data);
    inputs = aclmdlCreateDataset();
    outputs = aclmdlCreateDataset();
    for (int i = 0; i < 3; i++) {
        void *data = NULL;

        check(aclrtMalloc(&data, COUNT * sizeof(float), ACL_MEM_MALLOC_NORMAL_ONLY));
        descs[i] = aclCreateTensorDesc(ACL_FLOAT, 1, &count, ACL_FORMAT_ND);
        buffers[i] = aclCreateDataBuffer(data, COUNT * sizeof(float));
        tensors[i] = aclCreateTensor(&count, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, &count, 1, data);
        check(aclmdlAddDatasetBuffer(i < 2 ? inputs : outputs, buffers[i]));
    }
    one = aclCreateScalar(&(float){1}, ACL_FLOAT);
    check(aclopCreateHandle("Add", 2, (const aclTensorDesc **)descs, 1,
                            (const aclTensorDesc **)descs, NULL, &handle));
    check(aclnnAddGetWorkspaceSize(tensors[0], tensors[1], one, tensors[2], &size, &kept) ||
          aclSetAclOpExecutorRepeatable(kept));
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

int main(void)
{
    static const struct {
        const char *title;
        int (*call)(void);
    } ways[] = {{"aclmdlExecute", run_model},
                {"aclmdlExecuteAsync", queue_model},
                {"aclopExecuteV2", by_name},
                {"aclopExecWithHandle", by_handle},
                {"aclnnAdd, both calls", in_two_phases},
                {"aclnnAdd, repeatable", repeated}};
    enum {
        WAYS = sizeof ways / sizeof *ways
    };
    double times[WAYS][ROUNDS];

    prepare();
    for (int turn = 0; turn < ROUNDS * WAYS; turn++) {
        const double start = clock_seconds();

        for (int i = 0; i < CALLS; i++)
            check(ways[turn % WAYS].call());
        check(aclrtSynchronizeStream(stream));
        times[turn % WAYS][turn / WAYS] = (clock_seconds() - start) * 1e6 / CALLS;
    }
    puts("\n| A sum of 16 floats | Median, us | Slowest round, us |\n|---|---|---|");
    for (int way = 0; way < WAYS; way++) {
        qsort(times[way], ROUNDS, sizeof **times, ascending);
        printf("| %s | %.2f | %.2f |\n", ways[way].title, times[way][ROUNDS / 2],
               times[way][ROUNDS - 1]);
    }
    return 0;
}
