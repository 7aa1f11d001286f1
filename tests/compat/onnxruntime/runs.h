/* The part of client.cpp that runs sessions. */

static void outputs_are_chosen_made_or_written_in_place()
{
    Ort::Session session = load("layer.onnx");
    const Names input_names = {"x", "scale"}, output_names = {"minus", "y"};
    float x[4] = {1, 1, 0, 1}, y[4] = {};
    /* The scalar comes with the shape [1]. */
    const Values inputs = list(over(x, 4, {2, 2}), tensor({2.f}, {1}));
    Values outputs = list(Ort::Value{nullptr}, over(y, 4, {2, 2}));

    session.Run({}, input_names.data(), inputs.data(), 2, output_names.data(), outputs.data(), 2);
    CHECK((floats(outputs[0]) == Floats{-1, -1, 0, -1}) && y[0] == 18 && y[3] == 28);
    x[0] = 5;
    const Values totals = run(session, input_names, inputs, {"total", "total"});

    session = Ort::Session{nullptr};
    CHECK(floats(totals[0]) == Floats{7} && floats(totals[1]) == Floats{7});
    CHECK(totals[0].IsTensor() && totals[0].GetTensorTypeAndShapeInfo().GetShape().empty());
}

static void wrong_operands_are_refused()
{
    Ort::Session session = load("layer.onnx");
    const auto feed = [&](Ort::Value x, const char *input = "x", const char *output = "y") {
        return run(session, {input, "scale"}, list(std::move(x), tensor({1.f}, {})), {output});
    };

    REFUSED(ORT_INVALID_ARGUMENT, "z", feed(tensor({1.f, 1.f}, {1, 2}), "z"));
    REFUSED(ORT_INVALID_ARGUMENT, "z", feed(tensor({1.f, 1.f}, {1, 2}), "x", "z"));
    REFUSED(ORT_INVALID_ARGUMENT, "x", feed(tensor({1.f, 1.f}, {2, 1})));
    REFUSED(ORT_INVALID_ARGUMENT, "int32", feed(tensor({1, 1}, {1, 2})));
    CHECK(layer(session) == answer);
}

static void defaults_and_weights_can_be_replaced()
{
    const auto with = [](Ort::Session &session, const char *name) {
        const Values values =
            list(tensor({1.f, 1.f}, {1, 2}), tensor({1.f}, {}), tensor({100.f, 200.f}, {2}));

        return floats(run(session, {"x", "scale", name}, values, {"y"})[0]);
    };
    std::string bytes = contents("layer.onnx");
    Ort::Session sessions[] = {load("layer.onnx"),
                               {environment, bytes.data(), bytes.size(), Ort::SessionOptions{}}};
    float weights[4] = {1, 0, 0, 1};
    const Ort::Value identity = over(weights, 4, {2, 2});
    Ort::SessionOptions options;

    bytes.assign(bytes.size(), 0);
    OK(chdir("apart"));
    for (Ort::Session &session : sessions) {
        CHECK((with(session, "bias") == Floats{104, 206}) && layer(session) == answer);
        CHECK((with(session, "more") == Floats{114, 226}));
        CHECK((with(session, "bias") == Floats{104, 206}));
    }
    OK(chdir(".."));
    options.AddInitializer("w", identity);
    Ort::Session replaced = load("layer.onnx", options);

    CHECK((layer(replaced) == Floats{11, 21}));
}

static void strings_go_in_and_out()
{
    Ort::Session session = load("strings.onnx");
    const char *input = "words", *output = "joined";
    Values words = list(strings({"café", "", "old"}));
    Ort::Value place = strings({"", "", ""});
    size_t offsets[3];
    char text[12];

    words[0].FillStringTensorElement("new", 2);
    std::memcpy(words[0].GetResizedStringTensorElementBuffer(1, 1), "", 1);
    const Values joined = run(session, {input}, words, {output});

    CHECK(joined[0].GetStringTensorDataLength() == sizeof text);
    joined[0].GetStringTensorContent(text, sizeof text, offsets, 3);
    CHECK(!std::memcmp(text, "café!\0!new!", sizeof text) && offsets[1] == 6 && offsets[2] == 8);
    session.Run({}, &input, words.data(), 1, &output, &place, 1);
    place.FillStringTensorElement("again", 0);
    CHECK(place.GetStringTensorElement(0) == "again" && place.GetStringTensorElement(2) == "new!");
    REFUSED(ORT_INVALID_ARGUMENT, "", place.GetStringTensorElementLength(3));
}

static void sequences_and_optionals_go_in_and_out()
{
    Ort::Session session = load("sequences.onnx");
    const Values inputs =
        list(Ort::Value::CreateSequence(list(tensor({1.f}, {1}), tensor({2.f, 3.f}, {2}))),
             tensor({0.f, 0.f}, {2}));
    const Values both = run(session, {"items", "extra"}, inputs, {"longer", "has_extra"});
    const char *input = "items", *output = "has_extra";
    const Ort::TypeInfo type = both[0].GetTypeInfo(), optional = session.GetInputTypeInfo(1);

    CHECK(both[0].GetCount() == 3 && (floats(both[0].GetValue(1, allocator)) == Floats{2, 3}));
    CHECK(floats(both[0].GetValue(2, allocator)) == Floats{7} && !both[0].IsTensor());
    CHECK(type.GetSequenceTypeInfo().GetSequenceElementType().GetONNXType() == ONNX_TYPE_TENSOR);
    CHECK(optional.GetOptionalTypeInfo().GetOptionalElementType().GetONNXType() ==
          ONNX_TYPE_TENSOR);
    CHECK(*both[1].GetTensorData<bool>());
    CHECK(!*session.Run({}, &input, inputs.data(), 1, &output, 1)[0].GetTensorData<bool>());
}

static void maps_go_in_and_out(const char *path)
{
    Ort::Session session = load(path);
    const Values counts = list(Ort::Value::CreateMap(strings({"b", "a"}), tensor({2.f, 1.f}, {2})));
    const Values scores = run(session, {"counts"}, counts, {"scores"});
    const Values maps = list(scores[0].GetValue(0, allocator));
    const Ort::Value keys = maps[0].GetValue(0, allocator);
    const Ort::TypeInfo item =
        session.GetOutputTypeInfo(0).GetSequenceTypeInfo().GetSequenceElementType();

    CHECK(scores[0].GetCount() == 1 && maps[0].GetTypeInfo().GetONNXType() == ONNX_TYPE_MAP);
    CHECK(keys.GetTensorData<int64_t>()[0] == 3 && keys.GetTensorData<int64_t>()[1] == 5);
    CHECK((floats(maps[0].GetValue(1, allocator)) == Floats{2, 1}));
    CHECK(counts[0].GetValue(0, allocator).GetStringTensorElement(0) == "a");
    CHECK(item.GetMapTypeInfo().GetMapKeyType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64);
    CHECK(item.GetMapTypeInfo().GetMapValueType().GetTensorTypeAndShapeInfo().GetElementType() ==
          ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
    CHECK(Ort::Value::CreateSequence(maps).GetValue(0, allocator).GetCount() == 2);
}

static void a_binding_gives_each_runs_results()
{
    Ort::Session session = load("layer.onnx");
    Ort::IoBinding binding(session);
    float x[2] = {1, 1}, minus[2] = {};

    binding.BindInput("x", over(x, 2, {1, 2}));
    binding.BindInput("scale", tensor({1.f}, {}));
    binding.BindOutput("minus", over(minus, 2, {1, 2}));
    binding.BindOutput("y", host());
    binding.SynchronizeInputs();
    session.Run({}, binding);
    CHECK((binding.GetOutputNames() == Texts{"minus", "y"}));
    CHECK(floats(binding.GetOutputValues()[1]) == answer && minus[1] == -1);
    x[1] = 0;
    session.Run({}, binding);
    const Values results = binding.GetOutputValues();

    binding.ClearBoundInputs();
    binding.ClearBoundOutputs();
    CHECK((floats(results[1]) == Floats{11, 22}) && results[0].GetTensorData<float>() == minus);
    CHECK(binding.GetOutputNames().empty() && binding.GetOutputValues().empty());
}

/* With a query of zeros, attention gives the mean of the values so far. */
static void one_buffer_is_bound_as_past_and_present()
{
    Ort::Session session = load("cache.onnx");
    Ort::IoBinding binding(session);
    Floats query(8), next(8), mean(8), keys(32, -1), values(32, -1);
    const Ort::Value key_cache = over(keys.data(), 32, {1, 1, 4, 8}),
                     value_cache = over(values.data(), 32, {1, 1, 4, 8});

    binding.BindInput("query", over(query.data(), 8, {1, 1, 8}));
    binding.BindInput("new", over(next.data(), 8, {1, 1, 8}));
    binding.BindInput("keys", key_cache);
    binding.BindInput("values", value_cache);
    binding.BindOutput("mean", over(mean.data(), 8, {1, 1, 8}));
    binding.BindOutput("next_keys", key_cache);
    binding.BindOutput("next_values", value_cache);
    for (int step = 0; step < 3; step++) {
        std::fill(next.begin(), next.end(), 2.f * (float)step);
        binding.BindInput("last", tensor({step}, {1}));
        binding.BindInput("total", tensor({step + 1}, {1}));
        session.Run({}, binding);
        CHECK(std::abs(mean[7] - (float)step) < 1e-5 && keys[8 * step] == next[0]);
    }
    CHECK(values[0] == 0 && values[15] == 2 && values[23] == 4 && values[24] == -1);
}

static void many_threads_share_a_session()
{
    Ort::Session session = load("layer.onnx");

    on_threads(8, [&](unsigned thread) {
        const float scale = (float)thread;

        for (int i = 0; i < 100; i++)
            CHECK((layer(session, scale) == Floats{10 + 4 * scale, 20 + 6 * scale}));
    });
}

static Values count_to(Ort::Session &session, int64_t steps, const Ort::RunOptions &options)
{
    return run(session, {"steps"}, list(tensor({steps}, {})), {"count"}, options);
}

static void its_own_format_is_read()
{
    const std::string bytes = contents("counter.ort");
    Ort::Session counter(environment, bytes.data(), bytes.size(), Ort::SessionOptions{}),
        session = load("layer.ort");

    CHECK(bytes.substr(4, 4) == "ORTM" && floats(count_to(counter, 3, {})[0]) == Floats{3});
    CHECK(layer(session) == answer && session.GetModelMetadata().GetVersion() == 7);
    CHECK((session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape() == Shape{-1, 2}));
    maps_go_in_and_out("maps.ort");
}

static void a_run_is_terminated()
{
    Ort::Session session = load("counter.onnx");
    Ort::RunOptions options;

    on_threads(3, [&](unsigned thread) {
        if (thread > 0)
            return REFUSED(ORT_FAIL, "terminate flag", count_to(session, INT64_MAX, options));
        usleep(20000);
        options.SetTerminate();
    });
    REFUSED(ORT_FAIL, "terminate flag", count_to(session, 1, options));
    options.UnsetTerminate();
    CHECK(floats(count_to(session, 3, options)[0]) == Floats{3});
}

/* One asynchronous run of the counter. */
struct Pending {
    Ort::Value steps, count{nullptr};
    const char *input = "steps", *output;
    std::function<void()> then;
    std::atomic<int> code{-1};

    Pending(
        OrtSession *session, int64_t count_of_steps, const OrtRunOptions *options = nullptr,
        const char *wanted = "count", std::function<void()> action = [] {})
        : steps(tensor({count_of_steps}, {})), output(wanted), then(std::move(action))
    {
        const auto finish = [](void *context, OrtValue **, size_t count, OrtStatus *status) {
            Pending &self = *static_cast<Pending *>(context);
            const int code = status ? Ort::Status(status).GetErrorCode() : ORT_OK;

            CHECK(count == (code == ORT_OK));
            self.then();
            self.code = code;
        };

        Ort::ThrowOnError(api.RunAsync(session, options, &input, (OrtValue **)&steps, 1, &output, 1,
                                       (OrtValue **)&count, finish, this));
    }

    int wait()
    {
        while (code < 0)
            usleep(100);
        return code;
    }
};

static void asynchronous_runs_call_back()
{
    Ort::Session session = load("counter.onnx", with_threads(4));
    Ort::RunOptions options;
    Pending endless(session, INT64_MAX, options), two(session, 2), three(session, 3),
        wrong(session, 1, nullptr, "other");

    CHECK(two.wait() == ORT_OK && floats(two.count) == Floats{2});
    CHECK(three.wait() == ORT_OK && floats(three.count) == Floats{3});
    CHECK(wrong.wait() == ORT_INVALID_ARGUMENT);
    options.SetTerminate();
    CHECK(endless.wait() == ORT_FAIL);
}
