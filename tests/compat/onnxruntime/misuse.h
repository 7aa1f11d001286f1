/* The part of client.cpp that holds only for Ferrule. */

static void what_is_lacking_is_named()
{
    const Ort::MemoryInfo gpu("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault);
    const Shape shape = {2};
    std::string warnings;
    const Ort::Env logged(
        ORT_LOGGING_LEVEL_WARNING, "logged",
        [](void *text, OrtLoggingLevel, const char *, const char *, const char *,
           const char *message) { *static_cast<std::string *>(text) += message; },
        &warnings);
    Ort::SessionOptions options;
    Ort::CUDAProviderOptions cuda;
    float numbers[2];

    REFUSED(ORT_NOT_IMPLEMENTED, "CreateCustomOpDomain", Ort::CustomOpDomain("mine"));
    REFUSED(ORT_NOT_IMPLEMENTED, "NoSuchThing", load("unknown.onnx"));
    REFUSED(ORT_NOT_IMPLEMENTED, "Cuda",
            Ort::Value::CreateTensor(gpu, numbers, 2, shape.data(), 1));
    REFUSED(
        ORT_NOT_IMPLEMENTED, "element type 22",
        Ort::Value::CreateTensor(allocator, shape.data(), 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4));
    cuda.Update({{"device_id", "999"}});
    REFUSED(ORT_FAIL, "cuda:999", options.AppendExecutionProvider_CUDA_V2(*cuda));
    options.EnableProfiling("profile").SetOptimizedModelFilePath("optimized.onnx");
    Ort::Session session(logged, "layer.onnx", options);

    CHECK(holds(warnings.c_str(), "no profile") && holds(warnings.c_str(), "no optimized model"));
    CHECK(!*session.EndProfilingAllocated(allocator) && layer(session) == answer);
    REFUSED(ORT_INVALID_ARGUMENT, "\"scale\" is missing",
            run(session, {"x"}, list(tensor({1.f, 1.f}, {1, 2})), {"y"}));
}

static void a_damaged_model_of_its_own_format_is_refused()
{
    const std::string whole = contents("counter.ort");
    const Ort::SessionOptions options = with_threads(1);
    size_t refusals = 0;

    for (size_t place = 0; place < whole.size(); place += 3) {
        std::vector<char> bytes(whole.begin(), whole.end());
        OrtSession *session = nullptr;

        bytes[place] = (char)(bytes[place] ^ 1 << place % 8);
        const Ort::Status status(
            api.CreateSessionFromArray(environment, bytes.data(), bytes.size(), options, &session));

        refusals += !status.IsOK();
        api.ReleaseSession(session);
    }
    CHECK(refusals > 100);
    REFUSED(ORT_INVALID_PROTOBUF, "cut short",
            Ort::Session(environment, whole.data(), 200, options));
}

/* The wrapper releases it again. */
template <typename Wrapper> static Wrapper released(Wrapper wrapper)
{
    Ort::detail::OrtRelease(static_cast<typename Wrapper::contained_type *>(wrapper));
    return wrapper;
}

static void a_second_release_is_harmless()
{
    Ort::Session session = load("layer.onnx"), stale = released(load("layer.onnx"));
    const auto code = ORT_INVALID_ARGUMENT;
    size_t count = 0;

    REFUSED(code, "released", layer(stale));
    REFUSED(code, "released", floats(released(tensor({1.f}, {}))));
    REFUSED(code, "released", run(session, {"x"}, list(released(tensor({1.f}, {}))), {"y"}));
    REFUSED(code, "released", released(Ort::SessionOptions()).EnableCpuMemArena());
    REFUSED(code, "released", released(Ort::RunOptions()).SetTerminate());
    REFUSED(code, "released", released(host()).GetDeviceId());
    REFUSED(code, "released", released(session.GetInputTypeInfo(0)).GetONNXType());
    REFUSED(code, "released", released(session.GetModelMetadata()).GetVersion());
    REFUSED(code, "released", session.Run({}, released(Ort::IoBinding(session))));
    REFUSED(code, "released", Ort::Session(released(Ort::Env()), "layer.onnx", {}));
    CHECK(released(Ort::Status("", ORT_FAIL)).GetErrorCode() == code);
    released(Ort::Allocator(session, host()));
    for (void *foreign : {(void *)&count, (void *)(OrtEnv *)environment}) {
        api.ReleaseSession((OrtSession *)foreign);
        REFUSED(code, "OrtSession",
                Ort::ThrowOnError(api.SessionGetInputCount((OrtSession *)foreign, &count)));
    }
    CHECK(layer(session) == answer);
}

static void a_run_finishes_though_all_that_it_uses_is_released()
{
    Ort::Session session = load("counter.onnx");
    Ort::RunOptions options;
    std::atomic<bool> may_go{false};
    const auto hold = [&] {
        while (!may_go)
            usleep(100);
    };
    /* Both of its threads for such runs are held, so the third run has yet to begin. */
    Ort::Session small = load("counter.onnx", with_threads(1));
    Pending first(small, 1, nullptr, "count", hold), second(small, 1, nullptr, "count", hold),
        queued(small, 5, options), running(session, 20000, options);

    session = Ort::Session{nullptr};
    small = Ort::Session{nullptr};
    options = Ort::RunOptions{nullptr};
    queued.steps = Ort::Value{nullptr};
    running.steps = Ort::Value{nullptr};
    CHECK(queued.code < 0);
    may_go = true;
    CHECK(first.wait() == ORT_OK && second.wait() == ORT_OK);
    CHECK(queued.wait() == ORT_OK && floats(queued.count) == Floats{5});
    CHECK(running.wait() == ORT_OK && floats(running.count) == Floats{20000});
}

static void a_callback_may_wait_for_a_run_and_release_the_session()
{
    OrtSession *session = load("counter.onnx").release();
    Pending outer(session, 1, nullptr, "count", [&] {
        CHECK(Pending(session, 1).wait() == ORT_OK);
        api.ReleaseSession(session);
    });

    CHECK(outer.wait() == ORT_OK);
}

/* The sanitizers do not let a child start threads. */
static void a_forked_child_runs_the_parents_session()
{
#ifndef SANITIZED
    Ort::Session session = load("counter.onnx", with_threads(2));
    Ort::RunOptions options;
    Pending endless(session, INT64_MAX, options);
    const pid_t child = fork();
    int result = -1;

    if (child == 0) {
        CHECK(floats(count_to(session, 3, {})[0]) == Floats{3});
        CHECK(Pending(session, 2).wait() == ORT_OK);
        session = Ort::Session{nullptr};
        _exit(0);
    }
    CHECK(waitpid(child, &result, 0) == child && result == 0);
    options.SetTerminate();
    CHECK(endless.wait() == ORT_FAIL);
#endif
}

static void an_exit_handler_runs_a_session()
{
    static OrtSession *const kept = load("layer.onnx").release();

    std::atexit([] {
        Ort::Session session(kept);

        environment = Ort::Env{nullptr};
        CHECK(layer(session) == answer);
        session = Ort::Session{nullptr};
        await_no_library_threads();
    });
}
