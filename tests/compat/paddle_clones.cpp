/* Paddle Inference, in C and in C++: clones that come and go while their parent is replaced. */
#include <atomic>
#include <mutex>
#include <paddle_api.h>

#include "paddle_check.h"

static PD_Predictor *load(int version)
{
    PD_Config *config = PD_ConfigCreate();

    if (version == 1)
        PD_ConfigSetModel(config, "1/model.pdmodel", "1/model.pdiparams");
    else
        PD_ConfigSetModelDir(config, "2");
    PD_ConfigSetCpuMathLibraryNumThreads(config, 2);
    PD_ConfigEnableMKLDNN(config);
    PD_ConfigEnableMemoryOptim(config);
    PD_ConfigEnableMemoryOptim(config, TRUE);
    PD_Predictor *predictor = PD_PredictorCreate(config);

    PD_ConfigDestroy(config);
    return predictor;
}

static int version_of(PD_Predictor *predictor, int32_t rows)
{
    PD_OneDimArrayCstr *inputs = PD_PredictorGetInputNames(predictor),
                       *outputs = PD_PredictorGetOutputNames(predictor);
    PD_Tensor *x = PD_PredictorGetInputHandle(predictor, inputs->data[0]),
              *y = PD_PredictorGetOutputHandle(predictor, outputs->data[0]);
    int32_t shape[] = {rows, WIDTH};
    float answer[3 * WIDTH];

    PD_TensorReshape(x, 2, shape);
    PD_TensorCopyFromCpuFloat(x, ones.data());
    CHECK(PD_PredictorRun(predictor));
    PD_OneDimArrayInt32 *dims = PD_TensorGetShape(y);

    PD_TensorCopyToCpuFloat(y, answer);
    CHECK(dims->size == 2 && dims->data[0] == rows && answer[0] == answer[rows * WIDTH - 1] &&
          !PD_FerruleTakeError());
    PD_OneDimArrayInt32Destroy(dims);
    PD_OneDimArrayCstrDestroy(inputs);
    PD_OneDimArrayCstrDestroy(outputs);
    PD_TensorDestroy(x);
    PD_TensorDestroy(y);
    return static_cast<int>(answer[0] - 1) / WIDTH;
}

/* With no lock, so a thread may clone a parent that has just gone. */
static void clones_outlive_their_parents()
{
    std::atomic<PD_Predictor *> parent(load(1));
    std::atomic<int> served[3] = {}, working(4);

    on_threads(5, [&](unsigned index) {
        for (int version = 2; index == 0 && working > 0; version = 3 - version)
            PD_PredictorDestroy(parent.exchange(load(version)));
        for (int32_t round = 0; index > 0 && (round < 200 || !served[1] || !served[2]); round++) {
            PD_Predictor *clone = PD_PredictorClone(parent);

            if (!clone) {
                CHECK(holds(PD_FerruleTakeError(), "has been released"));
                continue;
            }
            const int version = version_of(clone, 1);

            CHECK((version == 1 || version == 2) && version_of(clone, 1 + round % 3) == version);
            served[version]++;
            PD_PredictorDestroy(clone);
        }
        working -= index > 0;
    });
    PD_PredictorDestroy(parent);
}

static void misuse_is_reported_and_gives_no_answer()
{
    PD_Predictor *predictor = load(1);
    PD_IOInfos *infos = PD_PredictorGetOutputInfos(predictor);
    PD_Tensor *x = PD_PredictorGetInputHandle(predictor, "x"),
              *y = PD_PredictorGetOutputHandle(predictor, infos->io_info[0]->name->data);
    PD_TwoDimArraySize lod = {1, nullptr};
    int32_t larger[] = {2, WIDTH};
    int64_t wrong[WIDTH] = {};
    float untouched = -1;

    CHECK(infos->size == 1 && infos->io_info[0]->shape->data[0] == -1 &&
          infos->io_info[0]->dtype == PD_DATA_FLOAT32);
    PD_IOInfosDestroy(infos);
    REPORTS(PD_PredictorGetInputHandle(predictor, "z"), "It has \"x\"");
    REPORTS(PD_TensorCopyFromCpuFloat(x, ones.data()), "Reshape it first");
    CHECK(version_of(predictor, 1) == 1 && PD_PredictorTryShrinkMemory(predictor) > 0);
    REPORTS(PD_TensorCopyFromCpuInt64(x, wrong), "is float32, not int64");
    REPORTS(CHECK(!PD_PredictorRun(predictor)), "\"x\" is not set");
    REPORTS(PD_TensorCopyToCpuFloat(y, &untouched), "the last one failed");
    CHECK(untouched == -1 && version_of(predictor, 1) == 1);
    PD_TensorReshape(x, 2, larger);
    REPORTS(CHECK(!PD_PredictorRun(predictor)), "\"x\" is not set");
    REPORTS(PD_TensorSetLod(x, &lod), "(LoD) of \"x\": level 0 is empty");
    PD_TensorCopyFromCpuFloat(x, ones.data());
    REPORTS(CHECK(!PD_PredictorRun(predictor)), "they were refused");
    PD_TensorSetLod(x, nullptr);
    CHECK(version_of(predictor, 1) == 1);
    PD_PredictorDestroy(predictor);
    REPORTS(PD_PredictorDestroy(predictor), "released");
    REPORTS(PD_TensorReshape(x, 2, larger), "released");
    REPORTS(PD_PredictorCreate(reinterpret_cast<PD_Config *>(x)), "not a config");
    PD_TensorDestroy(x);
    PD_TensorDestroy(y);
    REPORTS(PD_TensorDestroy(y), "released");
}

static void the_cpp_interface_serves_from_a_pool()
{
    using namespace paddle_infer;
    const std::string graph = contents("2/model.json"), params = contents("2/model.pdiparams");
    Config config("none.pdmodel", "none.pdiparams");

    CHECK(throws([&] { CreatePredictor(config); }, "none.pdmodel") &&
          holds(config.Summary().c_str(), "device: cpu"));
    config.SetModelBuffer(graph.data(), graph.size(), params.data(), params.size());
    config.EnableMemoryOptim();
    services::PredictorPool pool(config, 3);

    on_threads(3, [&](unsigned index) {
        const std::shared_ptr<Predictor> predictor = pool.Retrieve(index)->Clone();
        const auto x = predictor->GetInputHandle(predictor->GetInputNames().at(0)),
                   y = predictor->GetOutputHandle(predictor->GetOutputNames().at(0));
        PlaceType place = PlaceType::kUNK;
        int size = 0;

        x->Reshape({2, WIDTH});
        x->CopyFromCpu(ones.data());
        x->mutable_data<float>(PlaceType::kCPU)[WIDTH] = 2;
        CHECK(predictor->Run() && y->shape() == std::vector<int>({2, WIDTH}) &&
              y->type() == DataType::FLOAT32);
        CHECK(y->data<float>(&place, &size)[WIDTH] == 2 * (WIDTH + 1) + 1 && size == 2 * WIDTH &&
              place == PlaceType::kCPU);
        CHECK(throws([&] { x->SetLoD({{1, 2}}); }, "LoD") && !predictor->Run());
    });
}

int main()
{
    clones_outlive_their_parents();
    misuse_is_reported_and_gives_no_answer();
    the_cpp_interface_serves_from_a_pool();
    await_no_library_threads();
}
