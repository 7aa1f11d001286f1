/* The drop-in for ONNX Runtime: failed allocations and threads, releases under runs, exit and fork.
 * It needs no header of the vendor's, since it finds the slots by the layer's own list. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/sanitizer.h"
#include "compat/onnxruntime/session/session.h"
#include "compat/onnxruntime/slots.h"
#include "support/compat_sweep.h"
#include "support/models.h"

#define INDEX(name, ...) API_##name,
enum {
    API_SLOTS(INDEX, INDEX, INDEX, INDEX, INDEX) MOST_ARGUMENTS = 10
};

const OrtApiBase *OrtGetApiBase(void);

typedef const void *word;

static void *invoke(int slot, const word *a)
{
    typedef void *function(word, word, word, word, word, word, word, word, word, word);

    return ((function *const *)OrtGetApiBase()->GetApi(1))[slot](a[0], a[1], a[2], a[3], a[4], a[5],
                                                                 a[6], a[7], a[8], a[9]);
}

#define N(number) ((word)(uintptr_t)(number))
#define INVOKE(name, ...) invoke(API_##name, (word[MOST_ARGUMENTS]){__VA_ARGS__})

static _Thread_local char first_error[256];

static bool note(OrtStatus *status)
{
    if (status && !*first_error)
        strncat(first_error, INVOKE(GetErrorMessage, status), sizeof first_error - 1);
    INVOKE(ReleaseStatus, status);
    return !status;
}

/* The calls go on after a failure, with the NULLs that it has left. */
#define ORT(name, ...) note(INVOKE(name, __VA_ARGS__))

static bool has_succeeded(void)
{
    const bool is_clean = !*first_error;

    CHECK(is_clean || strstr(first_error, "memory") || strstr(first_error, "thread"));
    *first_error = '\0';
    return is_clean;
}

static void *session;
static OrtAllocator *allocator;

/* "y" is "x" plus "bias", which has a default; "echo" is "words". */
static void save_model(void)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "");
    onnx_input(&graph, "words", FRL_STRING, "count");
    onnx_input(&graph, "bias", FRL_FLOAT32, "");
    onnx_weight(&graph, "bias", FRL_FLOAT32, "", &(float){10});
    onnx_node(&graph, "y = Add x bias");
    onnx_node(&graph, "echo = Identity words");
    onnx_output(&graph, "y", FRL_FLOAT32, "");
    onnx_output(&graph, "echo", FRL_STRING, "count");
    CHECK(onnx_save(onnx_finish(&graph), "model"));
    CHECK(ORT(GetAllocatorWithDefaultOptions, &allocator));
}

static void *load(void)
{
    void *threading = NULL, *own = NULL, *options = NULL, *clone = NULL, *result = NULL;

    ORT(CreateThreadingOptions, &threading);
    ORT(SetGlobalIntraOpNumThreads, threading, N(2));
    ORT(CreateEnvWithGlobalThreadPools, N(3), "name", threading, &own);
    ORT(CreateSessionOptions, &options);
    ORT(DisablePerSessionThreads, options);
    ORT(AddSessionConfigEntry, options, "key", "value");
    ORT(AddFreeDimensionOverrideByName, options, "count", N(1));
    ORT(CloneSessionOptions, options, &clone);
    ORT(CreateSession, own, "model", clone, &result);
    INVOKE(ReleaseThreadingOptions, threading);
    INVOKE(ReleaseSessionOptions, options);
    INVOKE(ReleaseSessionOptions, clone);
    INVOKE(ReleaseEnv, own);
    return result;
}

struct request {
    float number;
    void *inputs[3], *outputs[3];
};

static const char *const input_names[] = {"x", "words", "bias"}, *const output_names[] = {
                                                                     "y", "echo", "y"};

static void request_make(struct request *out)
{
    const int64_t one = 1;
    void *memory = NULL;

    *out = (struct request){.number = 1};
    ORT(CreateCpuMemoryInfo, N(0), N(0), &memory);
    ORT(CreateTensorWithDataAsOrtValue, memory, &out->number, N(sizeof(float)), &one, N(1),
        N(FRL_FLOAT32), &out->inputs[0]);
    ORT(CreateTensorAsOrtValue, allocator, &one, N(1), N(FRL_STRING), &out->inputs[1]);
    ORT(FillStringTensorElement, out->inputs[1], "word", N(0));
    out->inputs[2] = out->inputs[0];
    INVOKE(ReleaseMemoryInfo, memory);
}

static void request_free(const struct request *request)
{
    for (int i = 0; i < 3; i++) {
        INVOKE(ReleaseValue, request->inputs[i]);
        INVOKE(ReleaseValue, request->outputs[i]);
    }
}

static float number_in(void *value)
{
    float *data = NULL;

    CHECK(ORT(GetTensorMutableData, value, &data));
    return *data;
}

static void serve(void *own, bool overrides)
{
    struct request request;

    request_make(&request);
    if (ORT(Run, own, NULL, input_names, request.inputs, N(2 + overrides), output_names, N(3),
            request.outputs))
        CHECK(number_in(request.outputs[2]) == (overrides ? 2 : 11));
    else
        CHECK(!request.outputs[0] && !request.outputs[1] && !request.outputs[2]);
    request_free(&request);
}

static bool attempt_session(void)
{
    void *own = load(), *type = NULL, *metadata = NULL;
    char *name = NULL;

    ORT(SessionGetInputName, own, N(0), allocator, &name);
    ORT(SessionGetOutputTypeInfo, own, N(1), &type);
    ORT(SessionGetModelMetadata, own, &metadata);
    serve(own, false);
    serve(own, true);
    ORT(AllocatorFree, allocator, name);
    INVOKE(ReleaseTypeInfo, type);
    INVOKE(ReleaseModelMetadata, metadata);
    INVOKE(ReleaseSession, own);
    return has_succeeded();
}

static bool attempt_containers(void)
{
    struct request request;
    void *map = NULL, *sequences[2] = {0}, *parts[3] = {0};

    request_make(&request);
    ORT(CreateValue, request.inputs + 1, N(2), N(ONNX_TYPE_MAP), &map);
    ORT(CreateValue, &map, N(1), N(ONNX_TYPE_SEQUENCE), &sequences[0]);
    ORT(CreateValue, request.inputs + 1, N(1), N(ONNX_TYPE_SEQUENCE), &sequences[1]);
    ORT(GetValue, sequences[0], N(0), allocator, &parts[0]);
    ORT(GetValue, sequences[1], N(0), allocator, &parts[1]);
    if (ORT(GetValue, parts[0], N(1), allocator, &parts[2]))
        CHECK(number_in(parts[2]) == 1);
    void *made[] = {map, sequences[0], sequences[1], parts[0], parts[1], parts[2]};

    for (size_t i = 0; i < COUNT_OF(made); i++)
        INVOKE(ReleaseValue, made[i]);
    request_free(&request);
    return has_succeeded();
}

static void serve_bound(void *own)
{
    struct request request;
    void *binding = NULL, **values = NULL, *names = NULL, *lengths = NULL;
    size_t count = 0;

    request_make(&request);
    ORT(CreateIoBinding, own, &binding);
    for (int i = 0; i < 2; i++) {
        ORT(BindInput, binding, input_names[i], request.inputs[i]);
        ORT(BindOutputToDevice, binding, output_names[i], allocator->Info(allocator));
    }
    const bool has_run = ORT(RunWithBinding, own, NULL, binding);

    ORT(GetBoundOutputNames, binding, allocator, &names, &lengths, &count);
    if (ORT(GetBoundOutputValues, binding, allocator, &values, &count) && count > 0) {
        CHECK(!has_run || number_in(values[0]) == 11);
        memcpy(request.outputs, values, count * sizeof *values);
    }
    allocator->Free(allocator, names);
    allocator->Free(allocator, lengths);
    allocator->Free(allocator, values);
    INVOKE(ReleaseIoBinding, binding);
    request_free(&request);
}

struct reply {
    OrtStatus *status;
    atomic_bool has_come;
};

static void take_reply(void *context, OrtValue **outputs, size_t count, OrtStatus *status)
{
    ((struct reply *)context)->status = status;
    ((struct reply *)context)->has_come = true;
}

static void serve_later(void *own)
{
    struct request request;
    struct reply reply = {0};

    request_make(&request);
    if (ORT(RunAsync, own, NULL, input_names, request.inputs, N(2), output_names, N(3),
            request.outputs, N(take_reply), &reply)) {
        AWAIT(reply.has_come);
        CHECK(!note(reply.status) || number_in(request.outputs[0]) == 11);
    }
    request_free(&request);
}

static bool attempt_other_runs(void)
{
    void *own = load();

    serve_bound(own);
    serve_later(own);
    INVOKE(ReleaseSession, own);
    return has_succeeded();
}

static void sessions_and_values_leak_nothing_when_memory_runs_out(void)
{
    save_model();
    sweep(attempt_session, FAULT_ALLOCATION);
    sweep(attempt_containers, FAULT_ALLOCATION);
}

static void bound_and_asynchronous_runs_leak_nothing_when_memory_or_threads_run_out(void)
{
    save_model();
    sweep(attempt_other_runs, FAULT_ALLOCATION);
    sweep(attempt_other_runs, FAULT_THREAD_START);
}

static atomic_int requests;

static void serve_every_way(void)
{
    serve(session, requests++ % 2);
    serve_bound(session);
    serve_later(session);
}

static void *serve_until_released(void *unused)
{
    while (!*first_error)
        serve_every_way();
    CHECK(strstr(first_error, "OrtSession handle") && strstr(first_error, "has been released"));
    return NULL;
}

static void release_the_session(void)
{
    INVOKE(ReleaseSession, session);
}

static void a_session_is_released_under_the_threads_that_run_it(void)
{
    pthread_t threads[4];

    save_model();
    for (int round = 0; round < 20; round++) {
        session = load();
        requests = 0;
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            threads[i] = start_thread(serve_until_released, NULL);
        AWAIT(requests > round);
        release_the_session();
        for (size_t i = 0; i < COUNT_OF(threads); i++)
            join_thread(threads[i]);
    }
}

static void serve_once(void)
{
    serve_every_way();
    CHECK(!*first_error);
}

static void run_and_release(void)
{
    serve_once();
    release_the_session();
}

static void exit_under_load(void)
{
    session = load();
    atexit(serve_once);
    pthread_detach(start_thread(serve_until_released, NULL));
    pthread_detach(start_thread(serve_until_released, NULL));
    AWAIT(requests > getpid() % 16);
    exit(0);
}

static void an_exit_handler_runs_while_threads_do(void)
{
    save_model();
    for (int i = 0; i < 15; i++)
        finish_child(start_child(exit_under_load));
}

static void a_child_runs_the_very_session_that_a_thread_was_running(void)
{
    if (FRL_ASAN)
        skip("the sanitizer's allocator may be locked at the fork");
    save_model();
    session = load();
    const pthread_t thread = start_thread(serve_until_released, NULL);

    for (int i = 0; i < 30; i++) {
        AWAIT(requests > i);
        finish_child(start_child(run_and_release));
    }
    release_the_session();
    join_thread(thread);
}

static frl_device_info device_of_session(void)
{
    FRL_PINNED(session) *own = NULL;
    frl_device_info info = FRL_SIZED(frl_device_info);

    CHECK_OK(handle_pin(&ort_session_kind, id_of(session), &own));
    CHECK_OK(frl_device_get_info(own->device, &info));
    return info;
}

static void a_session_gets_the_device_and_the_threads_that_it_asks_for(void)
{
    void *environment = NULL, *options = NULL;

    save_model();
    ORT(CreateEnv, N(3), "name", &environment);
    ORT(CreateSessionOptions, &options);
    ORT(SetIntraOpNumThreads, options, N(5));
    if (on_gpu())
        ORT(SessionOptionsAppendExecutionProvider_CUDA, options, &(OrtCUDAProviderOptions){0});
    ORT(CreateSession, environment, "model", options, &session);
    CHECK(device_of_session().type == (on_gpu() ? FRL_DEVICE_CUDA : FRL_DEVICE_CPU));
    CHECK(device_of_session().threads == 5);
    run_and_release();
    INVOKE(ReleaseSessionOptions, options);
    INVOKE(ReleaseEnv, environment);
}

RUN_CASES(CASE(a_session_gets_the_device_and_the_threads_that_it_asks_for),
          CASE(sessions_and_values_leak_nothing_when_memory_runs_out),
          CASE(bound_and_asynchronous_runs_leak_nothing_when_memory_or_threads_run_out),
          CASE(a_session_is_released_under_the_threads_that_run_it),
          CASE(an_exit_handler_runs_while_threads_do),
          CASE(a_child_runs_the_very_session_that_a_thread_was_running))
