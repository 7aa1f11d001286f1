/* A classifier in the usual AscendCL style, and the ways in which such programs go wrong. */
#include <atomic>

#include "acl_model.h"

#define FAILS(call, code, words) \
    CHECK((aclGetRecentErrMsg(), (call) == (code) && holds(aclGetRecentErrMsg(), words)))

static void starting_is_counted()
{
    uint64_t left = 9;

    FAILS(aclInit("none.json"), ACL_ERROR_INVALID_FILE, "none.json");
    FAILS(aclInit("classifier.om"), ACL_ERROR_PARSE_FILE, "JSON");
    OK(aclInit("acl.json"));
    CHECK(aclInit(nullptr) == ACL_ERROR_REPEAT_INITIALIZE);
    CHECK(aclFinalizeReference(&left) == ACL_SUCCESS && left == 1);
    CHECK(aclFinalizeReference(&left) == ACL_SUCCESS && left == 0);
    CHECK(aclFinalizeReference(nullptr) == ACL_ERROR_REPEAT_FINALIZE);
    OK(aclInit(nullptr));
    CHECK(aclGetRecentErrMsg() && !aclGetRecentErrMsg());
}

static void a_model_describes_itself_and_classifies()
{
    const Model model;
    aclmdlIODims dims;
    size_t index = 0, work = 0, weights = 0;

    OK(aclmdlGetInputDims(model.desc, 0, &dims));
    CHECK(dims.dimCount == 2 && dims.dims[0] == ROWS && dims.dims[1] == CLASSES &&
          std::string(dims.name) == "pixels");
    CHECK(aclmdlGetOutputIndexByName(model.desc, "label", &index) == ACL_SUCCESS && index == 1);
    CHECK(aclmdlGetOutputDataType(model.desc, 1) == ACL_INT64 &&
          aclmdlGetInputFormat(model.desc, 0) == ACL_FORMAT_ND);
    CHECK(aclmdlGetInputSizeByIndex(model.desc, 1) == 0 && !*aclmdlGetInputNameByIndex(nullptr, 0));
    CHECK(aclmdlQuerySize("classifier.om", &work, &weights) == ACL_SUCCESS && work && weights);
    for (size_t label = 0; label < CLASSES; label++) {
        model.show(label);
        OK(aclmdlExecute(model.id, model.input, model.output));
        CHECK(model.has_seen(label));
    }
    FAILS(aclmdlSetDynamicBatchSize(model.id, model.input, 0, 2), ACL_ERROR_API_NOT_SUPPORT,
          "no such shape presets");
    FAILS(aclmdlExecute(model.id, model.output, model.output), ACL_ERROR_MODEL_INPUT_NOT_MATCH,
          "1 input");
    OK(aclrtFree(address(model.input, 0)));
    FAILS(aclmdlExecute(model.id, model.input, model.output), ACL_ERROR_INVALID_PARAM,
          "has been freed");
    OK(aclmdlUnload(model.id));
    FAILS(aclmdlExecute(model.id, model.input, model.output), ACL_ERROR_INVALID_MODEL_ID,
          "no model");
    CHECK(std::string(aclmdlGetOutputNameByIndex(model.desc, 1)) == "label");
}

static void open_shapes_come_with_the_call_or_from_the_environment()
{
    const std::string file = contents("open.om");
    const int64_t dims[] = {5, CLASSES};
    aclmdlDataset *input = dataset_of({5 * CLASSES * sizeof(float)}), *output = dataset_of({0, 8});
    aclTensorDesc *shape = aclCreateTensorDesc(ACL_FLOAT, 2, dims, ACL_FORMAT_ND);
    uint32_t id = 0;

    FAILS(aclmdlLoadFromFile("compiled.om", &id), ACL_ERROR_PARSE_MODEL,
          "Use the ONNX file that it was made from");
    OK(aclmdlLoadFromMem(file.data(), file.size(), &id));
    FAILS(aclmdlExecute(id, input, output), ACL_ERROR_MODEL_INPUT_NOT_MATCH, "open shape");
    OK(aclmdlSetDatasetTensorDesc(input, shape, 0));
    aclDestroyTensorDesc(shape);
    OK(aclmdlExecuteAsync(id, input, output, nullptr));
    FAILS(aclrtSynchronizeDevice(), ACL_ERROR_MODEL_OUTPUT_NOT_MATCH, "needs 160 bytes");
    FAILS(aclmdlExecute(id, input, output), ACL_ERROR_MODEL_OUTPUT_NOT_MATCH,
          "\"label\" needs 40 bytes");
    OK(aclrtFree(address(output, 1)) ||
       aclUpdateDataBuffer(aclmdlGetDatasetBuffer(output, 1), nullptr, 0));
    OK(aclmdlExecute(id, input, output));
    CHECK(aclGetTensorDescDim(aclmdlGetDatasetTensorDesc(output, 1), 0) == 5 &&
          aclGetTensorDescSize(aclmdlGetDatasetTensorDesc(output, 0)) == 160);
    CHECK(destroy(input) == 1 && destroy(output) == 2 && aclmdlUnload(id) == ACL_SUCCESS);

    setenv("FERRULE_ACL_SHAPES", "pixels:2;8", 1);
    FAILS(aclmdlLoadFromFile("open.om", &id), ACL_ERROR_INVALID_PARAM,
          "FERRULE_ACL_SHAPES has \"8\"");
    setenv("FERRULE_ACL_SHAPES", "other:0:1; pixels: 2, 8 ;", 1);
    const Model fixed("open.om");

    fixed.show(3);
    CHECK(aclmdlExecute(fixed.id, fixed.input, fixed.output) == ACL_SUCCESS && fixed.has_seen(3));
}

struct Watch {
    Model model;
    aclrtStream stream = nullptr;
    std::thread::id thread;
    size_t seen = 0;
};

/* It blocks the stream, so it may read this run's output and set the next one's input. */
static void after_a_run(void *argument)
{
    Watch &watch = *static_cast<Watch *>(argument);

    CHECK(std::this_thread::get_id() == watch.thread && watch.model.has_seen(watch.seen % CLASSES));
    FAILS(aclrtSynchronizeStream(watch.stream), ACL_ERROR_RT_FAILURE, "its own stream");
    watch.model.show(++watch.seen % CLASSES);
}

static void callbacks_run_on_the_subscribed_thread()
{
    Watch watch;
    aclrtContext context = nullptr;

    OK(aclrtGetCurrentContext(&context) || aclrtCreateStream(&watch.stream));
    std::thread reporter([&] {
        OK(aclrtSetCurrentContext(context));
        while (aclrtProcessReport(-1) == ACL_SUCCESS) {
        }
    });
    const uint64_t id = reporter.native_handle();

    watch.thread = reporter.get_id();
    FAILS(aclrtLaunchCallback(after_a_run, &watch, ACL_CALLBACK_BLOCK, watch.stream),
          ACL_ERROR_RT_STREAM_NO_CB_REG, "aclrtSubscribeReport");
    OK(aclrtSubscribeReport(id, watch.stream));
    watch.model.show(0);
    for (int i = 0; i < 100; i++) {
        OK(aclmdlExecuteAsync(watch.model.id, watch.model.input, watch.model.output, watch.stream));
        OK(aclrtLaunchCallback(after_a_run, &watch, ACL_CALLBACK_BLOCK, watch.stream));
    }
    CHECK(aclrtSynchronizeStream(watch.stream) == ACL_SUCCESS && watch.seen == 100);
    CHECK(aclrtProcessReport(1) == ACL_ERROR_RT_REPORT_TIMEOUT);
    OK(aclrtUnSubscribeReport(id, watch.stream));
    reporter.join();
    OK(aclrtDestroyStream(watch.stream));
}

static void events_order_two_streams()
{
    aclrtStream first = nullptr, second = nullptr;
    aclrtEvent start = nullptr, end = nullptr;
    aclrtEventRecordedStatus recorded;
    aclrtStreamStatus status;
    void *device = nullptr, *host = nullptr;
    float milliseconds = 0;

    OK(aclrtCreateStream(&first) || aclrtCreateStream(&second) || aclrtCreateEvent(&start) ||
       aclrtCreateEvent(&end));
    OK(aclrtMalloc(&device, 100, ACL_MEM_MALLOC_HUGE_ONLY) || aclrtMallocHost(&host, 100));
    OK(aclrtSubscribeReport(pthread_self(), first) || aclrtRecordEvent(start, first));
    OK(aclrtLaunchCallback([](void *) {}, nullptr, ACL_CALLBACK_BLOCK, first));
    OK(aclrtMemsetAsync(device, 100, 7, 100, first) || aclrtRecordEvent(end, first) ||
       aclrtStreamWaitEvent(second, end));
    OK(aclrtMemcpyAsync(host, 100, device, 100, ACL_MEMCPY_DEVICE_TO_HOST, second));
    OK(aclrtFree(device)); /* the queued jobs keep it */
    CHECK(aclrtQueryEventStatus(end, &recorded) == ACL_SUCCESS &&
          recorded == ACL_EVENT_RECORDED_STATUS_NOT_READY);
    CHECK(aclrtStreamQuery(second, &status) == ACL_SUCCESS &&
          status == ACL_STREAM_STATUS_NOT_READY);
    CHECK(aclrtSynchronizeStreamWithTimeout(second, 5) == ACL_ERROR_RT_STREAM_SYNC_TIMEOUT);
    OK(aclrtProcessReport(-1) || aclrtSynchronizeStream(second) ||
       aclrtEventElapsedTime(&milliseconds, start, end));
    CHECK(static_cast<char *>(host)[99] == 7 && milliseconds > 0);
    OK(aclrtDestroyEvent(start) || aclrtDestroyEvent(end) || aclrtDestroyStream(first) ||
       aclrtDestroyStreamForce(second) || aclrtFreeHost(host));
}

static void a_failed_run_reaches_all_that_wait_for_it()
{
    const Model model;
    aclmdlDataset *small = dataset_of({4, 4});
    aclrtStream first = nullptr, second = nullptr;
    aclrtEvent done = nullptr;
    aclrtEventRecordedStatus recorded;
    const aclError code = ACL_ERROR_MODEL_OUTPUT_NOT_MATCH;
    char copy[4];

    OK(aclrtCreateStream(&first) || aclrtCreateStream(&second) || aclrtCreateEvent(&done));
    OK(aclmdlExecuteAsync(model.id, model.input, small, first) || aclrtRecordEvent(done, first) ||
       aclrtStreamWaitEvent(second, done));
    FAILS(aclrtSynchronizeEvent(done), code, "earlier job");
    CHECK(aclrtQueryEventStatus(done, &recorded) == code && aclrtSynchronizeStream(second) == code);
    CHECK(aclrtMemcpyAsync(copy, 4, address(small, 0), 4, ACL_MEMCPY_DEFAULT, first) == code);
    FAILS(aclrtSynchronizeStream(first), code, "its buffer has 4");
    OK(aclrtRecordEvent(done, first) || aclrtSynchronizeEvent(done));
    OK(aclrtDestroyEvent(done) || aclrtDestroyStream(first) || aclrtDestroyStream(second));
    destroy(small);
}

static void a_stream_that_goes_waits_for_callbacks_that_did_not_block()
{
    static std::atomic<int> calls(0);
    const aclrtCallback slow = [](void *) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        calls++;
    };
    aclrtStream stream = nullptr;
    std::thread reporter([] {
        while (aclrtProcessReport(-1) == ACL_SUCCESS) {
        }
    });

    OK(aclrtCreateStream(&stream) || aclrtSubscribeReport(reporter.native_handle(), stream));
    OK(aclrtLaunchCallback(slow, nullptr, ACL_CALLBACK_BLOCK, stream));
    for (int i = 1; i < 20; i++)
        OK(aclrtLaunchCallback(slow, nullptr, ACL_CALLBACK_NO_BLOCK, stream));
    CHECK(aclrtDestroyStream(stream) == ACL_SUCCESS && calls == 20);
    reporter.join();
    OK(aclrtCreateStream(&stream) || aclrtSubscribeReport(1, stream) ||
       aclrtLaunchCallback(slow, nullptr, ACL_CALLBACK_NO_BLOCK, stream));
    FAILS(aclrtDestroyStream(stream), ACL_ERROR_WAIT_CALLBACK_TIMEOUT, "1 callback(s) are dropped");
}

static void a_size_that_depends_on_the_data_stays_open()
{
    aclmdlDesc *desc = aclmdlCreateDesc();
    uint32_t id = 0;

    OK(aclmdlLoadFromFile("unique.om", &id) || aclmdlGetDesc(desc, id));
    CHECK(aclmdlGetOutputSizeByIndex(desc, 0) == 0);
    OK(aclmdlDestroyDesc(desc) || aclmdlUnload(id));
}

static void copies_are_checked()
{
    char text[] = "abcdefghi", block[5] = "", *device = nullptr;

    OK(aclrtMalloc(reinterpret_cast<void **>(&device), 9, ACL_MEM_MALLOC_NORMAL_ONLY));
    OK(aclrtMemcpyAsync(device, 9, text, 9, ACL_MEMCPY_HOST_TO_DEVICE, nullptr));
    text[4] = '?'; /* ordinary memory has been read by now */
    OK(aclrtMemcpy2dAsync(block, 2, device + 4, 3, 2, 2, ACL_MEMCPY_DEVICE_TO_HOST, nullptr));
    CHECK(std::string(block) == "efhi");
    OK(aclrtMemcpy(nullptr, 0, nullptr, 0, ACL_MEMCPY_DEFAULT));
    FAILS(aclrtMemcpy(device, 8, text, 9, ACL_MEMCPY_HOST_TO_DEVICE), ACL_ERROR_RT_PARAM_INVALID,
          "do not fit");
    FAILS(aclrtMemset(device, 999, 0, 999), ACL_ERROR_RT_PARAM_INVALID, "pass the end");
    FAILS(aclrtFreeHost(device), ACL_ERROR_RT_MEMORY_FREE, "aclrtMallocHost");
    OK(aclrtFree(device));
    FAILS(aclrtFree(device), ACL_ERROR_RT_MEMORY_FREE, "has been freed");
    CHECK(aclFloat16ToFloat(aclFloatToFloat16(-1.5F)) == -1.5F &&
          aclDataTypeSize(ACL_COMPLEX32) == 4);
}

static void stale_handles_are_errors()
{
    aclrtContext context = nullptr;
    aclrtStream stream = nullptr;
    aclrtEvent event = nullptr;
    aclmdlDataset *dataset = aclmdlCreateDataset();
    int32_t device = -1;
    void *kept = nullptr;

    on_threads(1, [&](unsigned) {
        FAILS(aclrtCreateStream(&stream), ACL_ERROR_RT_CONTEXT_NULL, "aclrtSetDevice");
    });
    FAILS(aclrtSetDevice(4), ACL_ERROR_RT_INVALID_DEVICEID, "FERRULE_ACL_DEVICES");
    OK(aclrtCreateContext(&context, 3) || aclrtGetDevice(&device) || aclrtCreateStream(&stream) ||
       aclrtCreateEvent(&event));
    CHECK(device == 3 && aclrtDestroyContext(context) == ACL_SUCCESS &&
          aclmdlDestroyDataset(dataset) == ACL_SUCCESS);
    for (void *handle :
         {context, stream, static_cast<void *>(dataset), static_cast<void *>(&device)}) {
        for (aclError error : {aclrtSetCurrentContext(handle), aclrtSynchronizeStream(handle),
                               aclrtDestroyStream(handle), aclrtSynchronizeEvent(handle),
                               aclrtRecordEvent(event, handle),
                               aclmdlDestroyDataset(static_cast<aclmdlDataset *>(handle))})
            CHECK(error == ACL_ERROR_INVALID_RESOURCE_HANDLE);
    }
    OK(aclrtResetDevice(3) || aclrtResetDevice(0) || aclrtMallocHost(&kept, 8));
    CHECK(aclrtResetDeviceForce(0) != ACL_SUCCESS && aclFinalize() == ACL_SUCCESS);
    CHECK(aclrtDestroyEvent(event) == ACL_ERROR_INVALID_RESOURCE_HANDLE);
    OK(aclrtFreeHost(std::memset(kept, 1, 8)));
}

/* Each thread works until a call fails. */
static void finalizing_under_load_fails_the_calls_and_nothing_else()
{
    std::atomic<int> ready(0);

    OK(aclInit(nullptr));
    on_threads(4, [&](unsigned index) {
        aclrtStream stream = nullptr;

        OK(aclrtSetDevice(0) || aclrtCreateStream(&stream));
        const Model model;

        for (ready++; index == 0 && ready < 4;)
            std::this_thread::yield();
        while (index > 0 && !aclmdlExecuteAsync(model.id, model.input, model.output, stream) &&
               !aclrtSynchronizeStream(stream)) {
        }
        OK(index == 0 ? aclFinalize() : 0);
    });
}

int main()
{
    starting_is_counted();
    OK(aclrtSetDevice(0));
    a_model_describes_itself_and_classifies();
    open_shapes_come_with_the_call_or_from_the_environment();
    callbacks_run_on_the_subscribed_thread();
    events_order_two_streams();
    a_failed_run_reaches_all_that_wait_for_it();
    a_stream_that_goes_waits_for_callbacks_that_did_not_block();
    a_size_that_depends_on_the_data_stays_open();
    copies_are_checked();
    stale_handles_are_errors();
    finalizing_under_load_fails_the_calls_and_nothing_else();
    await_no_library_threads();
}
