/* Forking in the middle of the drop-ins' calls. The linker sends their allocations and frees here,
 * and each forks. The child finds the call's turn free, as if another thread had been making it. */
#include <acl/acl.h>
#include <aclnnop/aclnn_add.h>
#include <pd_inference_api.h>
#include <stdlib.h>

#include "support/harness.h"
#include "support/models.h"

static _Thread_local void (*in_child)(void);
static int forks;

static void fork_here(void)
{
    void (*body)(void) = in_child;

    if (!body)
        return;
    in_child = NULL;
    finish_child(start_child(body));
    in_child = body;
    forks++;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void *__real_memory_zeroed(size_t count, size_t size), *__wrap_memory_zeroed(size_t, size_t);
void __real_memory_free(void *block), __wrap_memory_free(void *block);

void *__wrap_memory_zeroed(size_t count, size_t size)
{
    fork_here();
    return __real_memory_zeroed(count, size);
}

void __wrap_memory_free(void *block)
{
    __real_memory_free(block);
    if (block)
        fork_here();
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void start_forking(void (*body)(void))
{
    forks = 0;
    in_child = body;
}

static void stop_forking(void)
{
    in_child = NULL;
    CHECK(forks > 0);
}

enum {
    /* Enough for a list to grow twice. */
    ITEMS = 20
};

static void allocate_and_free(void)
{
    void *blocks[ITEMS];

    for (int i = 0; i < ITEMS; i++)
        CHECK(!aclrtMallocHost(&blocks[i], 64));
    for (int i = 0; i < ITEMS; i++)
        CHECK(!aclrtFreeHost(blocks[i]));
}

static void a_child_allocates_whatever_the_parent_was_allocating_or_freeing(void)
{
    start_forking(allocate_and_free);
    allocate_and_free();
    stop_forking();
}

static aclmdlDataset *dataset;
static aclDataBuffer *buffer;

static void fill_dataset(void)
{
    for (int i = 0; i < ITEMS; i++)
        CHECK(!aclmdlAddDatasetBuffer(dataset, buffer));
    for (size_t i = 0; i < aclmdlGetDatasetNumBuffers(dataset); i++)
        CHECK(aclmdlGetDatasetBuffer(dataset, i) == buffer);
}

static void a_child_uses_the_dataset_that_was_growing(void)
{
    CHECK((dataset = aclmdlCreateDataset()) && (buffer = aclCreateDataBuffer(NULL, 0)));
    start_forking(fill_dataset);
    fill_dataset();
    stop_forking();
    CHECK(!aclmdlDestroyDataset(dataset) && !aclDestroyDataBuffer(buffer));
}

static aclOpExecutor *executor;
static aclTensor *tensor;
static float values[4];

static void move_and_destroy_executor(void)
{
    CHECK(!aclSetInputTensorAddr(executor, 0, tensor, values));
    CHECK(!aclDestroyAclOpExecutor(executor));
    allocate_and_free();
}

/* The executor has the last reference to the memory that it gives up. */
static void a_child_uses_the_executor_whose_tensor_was_moving(void)
{
    const int64_t shape[] = {4};
    aclScalar *scalar = aclCreateScalar(&(float){2}, ACL_FLOAT);
    void *block = NULL;

    CHECK(!aclrtSetDevice(0) && !aclrtMalloc(&block, sizeof values, ACL_MEM_MALLOC_HUGE_FIRST));
    tensor = aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, block);
    aclTensor *other =
        aclCreateTensor(shape, 1, ACL_FLOAT, NULL, 0, ACL_FORMAT_ND, shape, 1, values);

    CHECK(!aclnnInplaceAddGetWorkspaceSize(tensor, other, scalar, &(uint64_t){0}, &executor));
    CHECK(!aclrtFree(block));
    start_forking(move_and_destroy_executor);
    CHECK(!aclSetInputTensorAddr(executor, 0, tensor, values));
    stop_forking();
    move_and_destroy_executor();
    CHECK(!aclDestroyTensor(tensor) && !aclDestroyTensor(other) && !aclDestroyScalar(scalar));
    CHECK(!aclFinalize());
}

static PD_Config *config;
static PD_Predictor *predictor;
static struct onnx model_bytes;

static void configure(void)
{
    for (int i = 0; i < 4; i++) {
        if (i == 2)
            PD_ConfigSetProgFile(config, "elsewhere");
        PD_ConfigSetModelBuffer(config, (const char *)model_bytes.data, model_bytes.size, NULL, 0);
    }
}

static void load_and_configure(void)
{
    if (PD_ConfigModelFromMemory(config))
        PD_PredictorDestroy(PD_PredictorCreate(config));
    configure();
    PD_ConfigDestroy(config);
    CHECK(!PD_FerruleTakeError());
}

static void a_child_uses_the_config_that_was_being_set(void)
{
    model_bytes = versioned_model(1);
    config = PD_ConfigCreate();
    start_forking(load_and_configure);
    configure();
    stop_forking();
    load_and_configure();
    free(model_bytes.data);
}

/* With more rows at each call, so that the input needs new memory. */
static void serve(void)
{
    static int32_t rows;
    PD_Tensor *x = PD_PredictorGetInputHandle(predictor, "x"),
              *y = PD_PredictorGetOutputHandle(predictor, "y");
    PD_OneDimArraySize level = {2, (size_t[]){0, (size_t)++rows}};
    float numbers[4 * WIDTH];

    for (int i = 0; i < rows * WIDTH; i++)
        numbers[i] = 1;
    PD_TensorSetLod(x, &(PD_TwoDimArraySize){1, (PD_OneDimArraySize *[]){&level}});
    PD_TensorReshape(x, 2, (int32_t[]){rows, WIDTH});
    PD_TensorCopyFromCpuFloat(x, numbers);
    CHECK(PD_PredictorRun(predictor));
    PD_TensorCopyToCpuFloat(y, numbers);
    PD_TensorDestroy(x);
    PD_TensorDestroy(y);
    CHECK(!PD_FerruleTakeError() && numbers[rows * WIDTH - 1] == versioned_answer(1));
}

static void a_child_uses_the_predictor_that_was_being_fed(void)
{
    model_bytes = versioned_model(1);
    config = PD_ConfigCreate();
    configure();
    predictor = PD_PredictorCreate(config);
    serve();
    start_forking(serve);
    serve();
    stop_forking();
    PD_PredictorDestroy(predictor);
    PD_ConfigDestroy(config);
    free(model_bytes.data);
}

RUN_CASES(CASE(a_child_allocates_whatever_the_parent_was_allocating_or_freeing),
          CASE(a_child_uses_the_dataset_that_was_growing),
          CASE(a_child_uses_the_executor_whose_tensor_was_moving),
          CASE(a_child_uses_the_config_that_was_being_set),
          CASE(a_child_uses_the_predictor_that_was_being_fed))
