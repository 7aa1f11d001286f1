/* The part of client.cpp that sets a session up, and asks it questions. */

static void options_are_accepted_and_read_back()
{
    Ort::SessionOptions options;
    Ort::RunOptions run_options;
    Ort::KeyValuePairs pairs;

    options.SetIntraOpNumThreads(2).SetInterOpNumThreads(1).SetExecutionMode(ORT_SEQUENTIAL);
    options.SetGraphOptimizationLevel(ORT_ENABLE_ALL).DisableCpuMemArena().DisableMemPattern();
    options.SetLogId("layer").SetLogSeverityLevel(4).SetDeterministicCompute(true);
    options.AddConfigEntry("session.intra_op.allow_spinning", "1");
    options.AddConfigEntry("session.intra_op.allow_spinning", "0");
    Ort::ThrowOnError(OrtSessionOptionsAppendExecutionProvider_CPU(options, 1));
    Ort::ThrowOnError(api.AddFreeDimensionOverrideByName(options, "batch", 1));
    const Ort::SessionOptions clone = options.Clone();
    Ort::Session session = load("layer.onnx", clone);

    CHECK(clone.GetConfigEntry("session.intra_op.allow_spinning") == "0");
    CHECK(!clone.HasConfigEntry("other") && layer(session) == answer);
    CHECK((session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape() == Shape{1, 2}));
    run_options.SetRunTag("tag").SetRunLogSeverityLevel(3).AddConfigEntry("key", "value");
    CHECK(holds(run_options.GetRunTag(), "tag") && run_options.GetRunLogSeverityLevel() == 3);
    CHECK(holds(run_options.GetConfigEntry("key"), "value"));
    pairs.Add("a", "1");
    pairs.Add("b", "2");
    pairs.Remove("a");
    CHECK(!pairs.GetValue("a") && pairs.GetKeyValuePairs().at("b") == "2");
    CHECK(Ort::GetAvailableProviders().back() == "CPUExecutionProvider");
    const Ort::ConstEpDevice device = environment.GetEpDevices().front();

    CHECK(holds(device.EpName(), "CPU") && device.Device().Type() == OrtHardwareDeviceType_CPU);
    REFUSED(ORT_INVALID_ARGUMENT, "", options.AppendExecutionProvider("Abacus"));
}

static void sessions_come_from_files_and_memory()
{
    const std::string bytes = contents("apart/layer.onnx"), text = "This is no model.";
    Ort::SessionOptions options;
    Ort::PrepackedWeightsContainer container;

    options.AddConfigEntry("session.model_external_initializers_file_folder_path", "apart");
    Ort::Session from_memory(environment, bytes.data(), bytes.size(), options),
        from_file(environment, "apart/layer.onnx", Ort::SessionOptions{}, container),
        plain = load("layer.onnx", Ort::SessionOptions{nullptr});

    CHECK(layer(from_memory) == answer && layer(from_file) == answer && layer(plain) == answer);
    REFUSED(ORT_NO_SUCHFILE, "missing.onnx", load("missing.onnx"));
    REFUSED(ORT_INVALID_PROTOBUF, "", Ort::Session(environment, text.data(), text.size(), options));
    options.SetLoadCancellationFlag(true);
    REFUSED(ORT_MODEL_LOAD_CANCELED, "cancel", load("layer.onnx", options));
}

static void a_session_describes_its_model()
{
    const Ort::Session session = load("layer.onnx");
    const Ort::TypeInfo type = session.GetOutputTypeInfo(0);
    const auto shape = type.GetTensorTypeAndShapeInfo();
    const std::vector<Ort::ValueInfo> inputs = session.GetInputs();

    CHECK((session.GetInputNames() == Texts{"x", "scale"}));
    CHECK((session.GetOutputNames() == Texts{"y", "minus", "total"}));
    CHECK(session.GetOverridableInitializerCount() == 2);
    CHECK(holds(session.GetOverridableInitializerNameAllocated(1, allocator).get(), "more"));
    CHECK(type.GetONNXType() == ONNX_TYPE_TENSOR && (shape.GetShape() == Shape{-1, 2}));
    CHECK(shape.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);
    CHECK(holds(shape.GetSymbolicDimensions()[0], "batch") && !*shape.GetSymbolicDimensions()[1]);
    CHECK(inputs[1].GetName() == "scale");
    CHECK(inputs[1].TypeInfo().GetTensorTypeAndShapeInfo().GetElementCount() == 1);
    CHECK(session.GetOverridableInitializerTypeInfo(1).GetTensorTypeAndShapeInfo().GetShape() ==
          Shape{2});
    CHECK(session.GetMemoryInfoForOutputs().at(2).GetDeviceType() == OrtMemoryInfoDeviceType_CPU);
    /* As some programs do. */
    std::free(session.GetInputNameAllocated(0, allocator).release());
}

static void metadata_outlives_its_session()
{
    const Ort::ModelMetadata metadata = load("layer.onnx").GetModelMetadata();
    const auto value = [&](const char *key) {
        return metadata.LookupCustomMetadataMapAllocated(key, allocator);
    };

    CHECK(holds(metadata.GetProducerNameAllocated(allocator).get(), "maker"));
    CHECK(holds(metadata.GetGraphNameAllocated(allocator).get(), "layer"));
    CHECK(holds(metadata.GetDomainAllocated(allocator).get(), "org.example"));
    CHECK(holds(metadata.GetDescriptionAllocated(allocator).get(), "of the model"));
    CHECK(holds(metadata.GetGraphDescriptionAllocated(allocator).get(), "of the graph"));
    CHECK(metadata.GetVersion() == 7);
    CHECK(metadata.GetCustomMetadataMapKeysAllocated(allocator).size() == 2);
    CHECK(holds(value("rate").get(), "16000") && !*value("empty") && !value("other"));
}

struct Counting : OrtAllocator {
    int live = 0;

    Counting() : OrtAllocator{}
    {
        version = 1;
        Alloc = [](OrtAllocator *self, size_t bytes) {
            static_cast<Counting *>(self)->live++;
            return std::malloc(bytes);
        };
        Free = [](OrtAllocator *self, void *block) {
            static_cast<Counting *>(self)->live--;
            std::free(block);
        };
        Info = [](const OrtAllocator *) -> const OrtMemoryInfo * { return allocator.GetInfo(); };
    }
};

static void allocators_and_memory_are_the_programs_to_choose()
{
    const Ort::Session session = load("layer.onnx");
    const Ort::MemoryInfo memory("Cpu", OrtDeviceAllocator, 0, OrtMemTypeDefault);
    const Shape shape = {2, 3};
    Ort::Allocator own(session, host());
    Counting counting;
    float numbers[6] = {};

    CHECK(allocator.GetInfo() == memory && !(memory == host()));
    CHECK(own.GetInfo().GetAllocatorName() == "Cpu" && memory.GetMemoryType() == OrtMemTypeDefault);
    CHECK((uintptr_t)own.GetAllocation(100).get() % 64 == 0);
    {
        Ort::Value made = Ort::Value::CreateTensor<float>(&counting, shape.data(), 2),
                   given = Ort::Value::CreateTensor(&counting, counting.Alloc(&counting, 24), 24,
                                                    shape.data(), 2,
                                                    ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT);

        CHECK(counting.live == 2 && made.GetTensorSizeInBytes() == 24);
        CHECK(given.GetTensorMemoryInfo().GetDeviceType() == OrtMemoryInfoDeviceType_CPU);
    }
    CHECK(counting.live == 0);
    CHECK(&over(numbers, 6, shape).At<float>({1, 2}) == &numbers[5]);
    CHECK(floats(over<float>(nullptr, 0, {0, 2})).empty());
    REFUSED(ORT_INVALID_ARGUMENT, "", over(numbers, 6, shape).At<float>({2, 0}));
    REFUSED(ORT_INVALID_ARGUMENT, "24", over(numbers, 5, shape));
    REFUSED(ORT_INVALID_ARGUMENT, "negative", over(numbers, 6, {-1, 3}));
}
