/* The calls that the vendor's samples make, kind by kind. It names no namespace that they do not.
 */
#include "paddle_check.h"

using paddle_infer::Config;
using paddle_infer::PlaceType;
using paddle_infer::PrecisionType;

static_assert(std::is_same<Config, paddle::AnalysisConfig>::value, "one class serves both");

/* The steps that all of them share. It gives the model's version. */
static int classify(paddle_infer::Predictor &predictor)
{
    const auto input = predictor.GetInputHandle(predictor.GetInputNames()[0]);

    input->Reshape({2, WIDTH});
    input->CopyFromCpu(ones.data());
    CHECK(predictor.Run());
    const auto output = predictor.GetOutputHandle(predictor.GetOutputNames()[0]);
    std::vector<float> scores(2 * WIDTH);

    CHECK(output->shape() == Shape({2, WIDTH}) &&
          output->type() == paddle_infer::DataType::FLOAT32);
    output->CopyToCpu(scores.data());
    return static_cast<int>(scores.back() - 1) / WIDTH;
}

/* They set both kinds of path from their flags, of which one is empty. */
static void a_classifier_on_each_cpu_engine()
{
    Config config;

    config.SetModel("1");
    config.SetModel("", "");
    config.EnableOpenVINOEngine();
    config.EnableONNXRuntime();
    config.EnableORTOptimization();
    config.EnableMKLDNN();
    config.SetCalibrationFilePath("ranges.txt");
    config.EnableMkldnnInt8({"conv2d", "fc"});
    config.SetMKLDNNOp({"conv2d"});
    CHECK(!config.enable_memory_optim());
    config.EnableMemoryOptim();
    CHECK(config.enable_memory_optim() && classify(*CreatePredictor(config)) == 1);
    REPORTS(config.EnableProfile(), "ferrule bench --profile");
}

static void a_model_tuned_for_tensorrt()
{
    const std::map<std::string, std::vector<int>> shapes = {{"x", {1, WIDTH}}};
    Config config("1/model.pdmodel", "1/model.pdiparams");

    config.EnableUseGpu(500, 1);
    config.EnableTensorRtEngine(1 << 30, 1, 5, PrecisionType::kHalf, false, false);
    config.SetTRTDynamicShapeInfo(shapes, shapes, shapes);
    config.CollectShapeRangeInfo("shapes.txt");
    config.EnableTunedTensorRtDynamicShape("shapes.txt", true);
    config.Exp_DisableTensorRtOPs({"elementwise_add"});
    config.EnableVarseqlen();
    paddle_infer::experimental::InternalUtils::SetTransformerPosid(&config, "positions");
    paddle_infer::experimental::InternalUtils::SetTransformerMaskid(&config, "mask");
    config.EnableGpuMultiStream();
    CHECK(config.tensorrt_engine_enabled() && config.memory_pool_init_size_mb() == 500 &&
          holds(config.Summary().c_str(), "device: cuda:1") && config.ToNativeConfig().device == 1);
    config.DisableGpu();
    CHECK(classify(*paddle_infer::CreatePredictor(config)) == 1);
}

static void a_detector_or_a_text_reader()
{
    Config config("2", "model");

    CHECK(throws([&] { config.EnableXpu(10 << 20); }, "\"xpu\" is not supported") &&
          throws([&] { config.EnableCustomDevice("npu", 0); }, "\"npu\" is not supported"));
    config.EnableMKLDNN();
    config.SetMkldnnCacheCapacity(10);
    config.SwitchUseFeedFetchOps(false);
    config.SwitchSpecifyInputNames(true);
    config.SwitchIrOptim(true);
    config.DisableGlogInfo();
    const Config copy = config;
    paddle_infer::PassStrategy *passes = copy.pass_builder();

    passes->DeletePass("matmul_transpose_reshape_fuse_pass");
    passes->DeletePass(30);
    passes->AppendPass("last");
    passes->InsertPass(0, "first");
    passes->InsertPass(30, "gone");
    passes->DeletePass("gone");
    CHECK(passes->AllPasses() == std::vector<std::string>({"first", "last"}) &&
          holds(passes->DebugString().c_str(), "first") &&
          config.pass_builder()->AllPasses().empty());
    const auto predictor = paddle_infer::CreatePredictor(copy);

    CHECK(copy.mkldnn_enabled() && !copy.use_feed_fetch_ops_enabled() && classify(*predictor) == 2);
    CHECK(predictor->GetInputTensorShape().begin()->second == std::vector<int64_t>({-1, WIDTH}));
    CHECK(predictor->GetOutputTypes().begin()->second == paddle_infer::FLOAT32);
}

static void threads_that_shrink_their_memory()
{
    const auto first = paddle_infer::CreatePredictor(Config("2"));

    on_threads(2, [&](unsigned) {
        const std::shared_ptr<paddle_infer::Predictor> clone = first->Clone(nullptr);

        CHECK(classify(*clone) == 2);
        clone->ClearIntermediateTensor();
        clone->TryShrinkMemory();
        CHECK(classify(*clone) == 2);
    });
}

static void data_that_is_shared_and_not_copied()
{
    const auto predictor = paddle_infer::CreatePredictor(Config("1"));
    const auto input = predictor->GetInputHandle("x"),
               output = predictor->GetOutputHandle(predictor->GetOutputNames()[0]);
    std::vector<float> pixels(2 * WIDTH, 1), scores(2 * WIDTH + 1, -1);

    input->ShareExternalData<float>(pixels.data(), {1, WIDTH}, PlaceType::kCPU,
                                    paddle_infer::DataLayout::kNCHW);
    output->ShareExternalData<float>(scores.data(), {2, WIDTH}, PlaceType::kCPU);
    pixels[0] = 2;
    CHECK(predictor->Run() && scores[WIDTH - 1] == WIDTH + 2 && scores[WIDTH] == -1 &&
          output->shape() == Shape({1, WIDTH}) &&
          input->mutable_data<float>(PlaceType::kCPU) == pixels.data());
    input->Reshape({2, WIDTH});
    REPORTS(CHECK(!predictor->Run()), "\"x\" is not set");
    CHECK(classify(*predictor) == 1 && pixels[0] == 2 && scores[WIDTH] == WIDTH + 1);
    input->ShareExternalData(ones.data(), {3, WIDTH}, PlaceType::kCPU);
    REPORTS(CHECK(!predictor->Run()), "has 768 bytes, but the memory shared with it has 512");
    CHECK(scores.back() == -1);
    CHECK(throws([&] { input->ShareExternalData(ones.data(), {1}, PlaceType::kGPU); }, "host"));
    REPORTS(CHECK(!predictor->Run()), "\"x\" is not set");
}

static void a_zero_copy_classifier_of_paddle_1()
{
    paddle::AnalysisConfig config("old");

    config.EnableTensorRtEngine(1 << 20, 1, 3, paddle::AnalysisConfig::Precision::kFloat32);
    config.EnableMemoryOptim(false, false);
    const auto predictor = CreatePaddlePredictor(config);
    const auto input = predictor->GetInputTensor("x"),
               output = predictor->GetOutputTensor(predictor->GetOutputNames()[0]);
    float scores[WIDTH];

    input->SetPlace(paddle::PaddlePlace::kCPU);
    input->Reshape({1, WIDTH});
    input->copy_from_cpu(ones.data());
    CHECK(predictor->ZeroCopyRun() && output->type() == paddle::PaddleDType::FLOAT32);
    output->copy_to_cpu(scores);
    CHECK(scores[WIDTH - 1] == WIDTH + 1 && paddle::get_version() == paddle_infer::GetVersion());
}

int main() // NOLINT(bugprone-exception-escape): it fails the test
{
    a_classifier_on_each_cpu_engine();
    a_model_tuned_for_tensorrt();
    a_detector_or_a_text_reader();
    threads_that_shrink_their_memory();
    data_that_is_shared_and_not_copied();
    a_zero_copy_classifier_of_paddle_1();
}
