/* The drop-in for Paddle Inference: failed allocations, exit and fork. */
#include <pd_inference_api.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sanitizer.h"
#include "support/compat_sweep.h"
#include "support/models.h"

static struct onnx model_bytes;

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

/* "rows" keeps the offsets of "x" through the model's ports, and "pooled" has none of its own. */
static void save_sequence_model(void)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "rows");
    onnx_input(&graph, "x@lod", FRL_INT64, "offsets");
    onnx_node(&graph, "rows = Neg x");
    onnx_node(&graph, "pooled = ReduceSum x");
    onnx_node(&graph, "rows@lod = Identity x@lod");
    onnx_output(&graph, "rows", FRL_FLOAT32, "rows");
    onnx_output(&graph, "pooled", FRL_FLOAT32, "1");
    onnx_output(&graph, "rows@lod", FRL_INT64, "offsets");
    CHECK(onnx_save(onnx_finish(&graph), "model"));
    setenv("GLOG_minloglevel", "3", 1);
}

static PD_Predictor *load(void)
{
    PD_Config *config = PD_ConfigCreate();

    PD_ConfigSetProgFile(config, "model");
    PD_ConfigSetCpuMathLibraryNumThreads(config, 2);
    PD_Predictor *predictor = PD_PredictorCreate(config);

    PD_ConfigDestroy(config);
    return predictor;
}

/* Gives the first error, or NULL. */
static const char *serve(PD_Predictor *predictor)
{
    static float numbers[] = {1, 2, 4};
    PD_OneDimArraySize outer = {2, (size_t[]){0, 1}}, inner = {2, (size_t[]){0, 3}};
    PD_Tensor *x = PD_PredictorGetInputHandle(predictor, "x"),
              *rows = PD_PredictorGetOutputHandle(predictor, "rows"),
              *pooled = PD_PredictorGetOutputHandle(predictor, "pooled");
    float sum = 0;

    PD_TensorSetLod(x, &(PD_TwoDimArraySize){2, (PD_OneDimArraySize *[]){&outer, &inner}});
    PD_FerruleShareData(x, PD_DATA_FLOAT32, numbers, 1, (int32_t[]){3}, PD_PLACE_CPU);
    PD_FerruleShareData(pooled, PD_DATA_FLOAT32, &sum, 1, (int32_t[]){1}, PD_PLACE_CPU);
    const bool has_run = PD_PredictorRun(predictor);
    PD_TwoDimArraySize *kept = PD_TensorGetLod(rows), *left = PD_TensorGetLod(pooled);

    PD_CstrDestroy(PD_FerruleGetGraph(predictor));
    PD_TensorDestroy(x);
    PD_TensorDestroy(rows);
    PD_TensorDestroy(pooled);
    const char *message = PD_FerruleTakeError();

    CHECK(message || (has_run && sum == 7 && kept->size == 2 && kept->data[1]->data[1] == 3 &&
                      left->size == 1 && left->data[0]->data[1] == 1));
    PD_TwoDimArraySizeDestroy(kept);
    PD_TwoDimArraySizeDestroy(left);
    return message;
}

static const char *clone_and_serve(void)
{
    PD_Predictor *parent = load(), *clone = PD_PredictorClone(parent);

    PD_PredictorDestroy(parent);
    const char *message = serve(clone);

    PD_PredictorDestroy(clone);
    return message;
}

static bool attempt_sequences(void)
{
    const char *message = clone_and_serve();

    CHECK(!message || strstr(message, "memory"));
    return !message;
}

static void offsets_leak_nothing_when_memory_runs_out(void)
{
    save_sequence_model();
    sweep(attempt_sequences, FAULT_ALLOCATION);
}

static PD_Predictor *busy;
static atomic_int requests;
static atomic_bool stopping;

/* On `predictor`, or else on clones of models that come and go. */
static void *serve_until_stopped(void *predictor)
{
    for (; !stopping; requests++)
        CHECK(!(predictor ? serve(predictor) : clone_and_serve()));
    return NULL;
}

static void destroy_the_parent(void)
{
    PD_PredictorDestroy(busy);
}

static void exit_under_load(void)
{
    busy = load();
    atexit(destroy_the_parent);
    start_thread(serve_until_stopped, PD_PredictorClone(busy));
    start_thread(serve_until_stopped, NULL);
    AWAIT(requests > getpid() % 32);
    exit(0);
}

static void exit_while_threads_load_clone_and_run(void)
{
    save_sequence_model();
    for (int i = 0; i < 25; i++)
        finish_child(start_child(exit_under_load));
}

static void use_the_inherited_predictor(void)
{
    CHECK(!serve(busy) && !clone_and_serve());
    PD_PredictorDestroy(busy);
    CHECK(!PD_FerruleTakeError());
}

static void a_child_runs_the_very_predictor_that_a_thread_was_running(void)
{
    if (FRL_ASAN)
        skip("the sanitizer's allocator may be locked at the fork");
    save_sequence_model();
    busy = load();
    const pthread_t thread = start_thread(serve_until_stopped, busy);

    for (int i = 0; i < 50; i++) {
        AWAIT(requests > i);
        finish_child(start_child(use_the_inherited_predictor));
    }
    stopping = true;
    join_thread(thread);
    PD_PredictorDestroy(busy);
}

RUN_CASES(CASE(paddle_leaks_nothing_when_memory_runs_out),
          CASE(offsets_leak_nothing_when_memory_runs_out),
          CASE(exit_while_threads_load_clone_and_run),
          CASE(a_child_runs_the_very_predictor_that_a_thread_was_running))
