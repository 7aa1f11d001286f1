/* Paddle Inference's C++ interface, over the C one. It needs C++11. Failures throw
 * std::runtime_error, apart from Predictor::Run, which returns false. */
#ifndef FERRULE_COMPAT_PADDLE_INFERENCE_API_H
#define FERRULE_COMPAT_PADDLE_INFERENCE_API_H

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <sys/stat.h>
#include <vector>

#include "pd_inference_api.h"

namespace paddle_infer
{

enum DataType {
    FLOAT32 = PD_DATA_FLOAT32,
    INT32 = PD_DATA_INT32,
    INT64 = PD_DATA_INT64,
    UINT8 = PD_DATA_UINT8,
    INT8 = PD_DATA_INT8
};

enum class PlaceType {
    kUNK = PD_PLACE_UNK,
    kCPU,
    kGPU,
    kXPU,
    kCUSTOM
};
enum class PrecisionType {
    kFloat32 = PD_PRECISION_FLOAT32,
    kInt8,
    kHalf
};

inline std::string GetVersion()
{
    return PD_GetVersion();
}

inline int GetNumBytesOfDataType(DataType type)
{
    return type == INT64 ? 8 : type == UINT8 || type == INT8 ? 1 : 4;
}

namespace detail
{

template <typename T> using Owned = std::unique_ptr<T, void (*)(T *)>;

/* Makes a call into the C interface, and throws its error. */
template <typename Call> void check(Call call)
{
    PD_FerruleTakeError();
    call();
    if (const char *message = PD_FerruleTakeError())
        throw std::runtime_error(message);
}

template <typename T, typename Call> Owned<T> own(void (*destroy)(T *), Call call)
{
    Owned<T> result(nullptr, destroy);

    check([&] { result.reset(call()); });
    return result;
}

inline DataType named_type(PD_DataType type, const std::string &name)
{
    if (type == PD_DATA_UNK)
        throw std::runtime_error("\"" + name + "\" has no type that this interface can name");
    return static_cast<DataType>(type);
}

template <typename T> struct Access;

/* NOLINTBEGIN(bugprone-macro-parentheses): a type */
#define FERRULE_PADDLE_ACCESS(T, Name)                                                          \
    template <> struct Access<T> {                                                              \
        static void write(PD_Tensor *t, const T *data) { PD_TensorCopyFromCpu##Name(t, data); } \
        static void read(PD_Tensor *t, T *data) { PD_TensorCopyToCpu##Name(t, data); }          \
        static T *writable(PD_Tensor *t, PD_PlaceType place)                                    \
        {                                                                                       \
            return PD_TensorMutableData##Name(t, place);                                        \
        }                                                                                       \
        static T *data(PD_Tensor *t, PD_PlaceType *place, int32_t *size)                        \
        {                                                                                       \
            return PD_TensorData##Name(t, place, size);                                         \
        }                                                                                       \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

FERRULE_PADDLE_ACCESS(float, Float);
FERRULE_PADDLE_ACCESS(int64_t, Int64);
FERRULE_PADDLE_ACCESS(int32_t, Int32);
FERRULE_PADDLE_ACCESS(uint8_t, Uint8);
FERRULE_PADDLE_ACCESS(int8_t, Int8);
#undef FERRULE_PADDLE_ACCESS

} // namespace detail

/* Passes are tuning hints, which are ignored. */
struct PassStrategy {
    void DeletePass(const std::string &) {}
    void AppendPass(const std::string &) {}
    void TurnOnDebug() {}
};

class Config
{
  public:
    using Precision = PrecisionType;
    using ShapeMap = std::map<std::string, std::vector<int>>;

    Config() = default;
    explicit Config(const std::string &folder) { SetModel(folder); }
    Config(const std::string &graph, const std::string &params) { SetModel(graph, params); }

    void SetModel(const std::string &folder)
    {
        folder_ = folder;
        graph_.clear();
        params_.clear();
        in_memory_ = false;
    }
    /* Or, as in Paddle 3, a folder and a prefix in it. */
    void SetModel(const std::string &graph, const std::string &params)
    {
        struct stat status;
        const bool is_folder = stat(graph.c_str(), &status) == 0 && S_ISDIR(status.st_mode);

        graph_ = is_folder ? graph + "/" + params : graph;
        params_ = is_folder ? graph_ + ".pdiparams" : params;
        in_memory_ = false;
    }
    void SetProgFile(const std::string &path)
    {
        graph_ = path;
        in_memory_ = false;
    }
    void SetParamsFile(const std::string &path) { params_ = path; }
    void SetModelBuffer(const char *graph, size_t graph_size, const char *params,
                        size_t params_size)
    {
        graph_.assign(graph, graph_size);
        params_.assign(params, params + params_size);
        in_memory_ = true;
    }
    const std::string &model_dir() const { return folder_; }
    const std::string &prog_file() const { return graph_; }
    const std::string &params_file() const { return params_; }
    bool model_from_memory() const { return in_memory_; }

    void SetCpuMathLibraryNumThreads(int threads) { threads_ = threads; }
    int cpu_math_library_num_threads() const { return threads_; }
    void EnableUseGpu(uint64_t /* pool_mb */, int device = 0,
                      Precision precision = Precision::kFloat32)
    {
        on_gpu_ = true;
        device_ = device;
        precision_ = precision;
    }
    void DisableGpu() { on_gpu_ = false; }
    bool use_gpu() const { return on_gpu_; }
    int gpu_device_id() const { return device_; }
    void EnableMkldnnBfloat16() { bfloat16_ = true; }
    /* Refused. */
    void EnableProfile() const
    {
        const auto config = Make();

        detail::check([&] { PD_ConfigEnableProfile(config.get()); });
    }
    std::string Summary() const
    {
        const auto config = Make();

        return detail::own(PD_CstrDestroy, [&] { return PD_ConfigSummary(config.get()); })->data;
    }

    /* Tuning hints, which are ignored. */
    void EnableMKLDNN() { onednn_ = true; }
    void DisableMKLDNN() { onednn_ = false; }
    void EnableONEDNN() { onednn_ = true; }
    void DisableONEDNN() { onednn_ = false; }
    bool mkldnn_enabled() const { return onednn_; }
    bool ir_optim() const { return ir_optim_; }
    PassStrategy *pass_builder() { return &passes_; }
    void EnableMkldnnInt8() {}
    void EnableONNXRuntime() {}
    void DisableONNXRuntime() {}
    void EnableORTOptimization() {}
    void CollectShapeRangeInfo(const std::string &) {}
    void EnableTunedTensorRtDynamicShape(const std::string & = "", bool = true) {}
    void SetTRTDynamicShapeInfo(const ShapeMap &, const ShapeMap &, const ShapeMap &, bool = false)
    {
    }
    void SetMkldnnCacheCapacity(int) {}
    void EnableMemoryOptim(bool = true) {}
    void SwitchIrOptim(int on = true) { ir_optim_ = on != 0; }
    void SwitchIrDebug(int = true) {}
    void SwitchUseFeedFetchOps(int = true) {}
    void SwitchSpecifyInputNames(bool = true) {}
    void EnableNewIR(bool = true) {}
    void EnableNewExecutor(bool = true) {}
    void SetOptimizationLevel(int) {}
    void SetOptimCacheDir(const std::string &) {}
    void DeletePass(const std::string &) {}
    void DisableGlogInfo() {}
    void DisableFCPadding() {}
    void EnableCUDNN() {}
    void EnableGpuMultiStream() {}
    void EnableTensorRtEngine(int64_t = 0, int = 1, int = 3, Precision = Precision::kFloat32,
                              bool = false, bool = true)
    {
    }

    /* Not Paddle's: the same settings for the C interface. */
    detail::Owned<PD_Config> Make() const
    {
        auto config = detail::own(PD_ConfigDestroy, PD_ConfigCreate);

        detail::check([&] {
            PD_ConfigSetModelDir(config.get(), folder_.c_str());
            if (in_memory_)
                PD_ConfigSetModelBuffer(config.get(), graph_.data(), graph_.size(), params_.data(),
                                        params_.size());
            else
                PD_ConfigSetModel(config.get(), graph_.c_str(), params_.c_str());
            PD_ConfigSetCpuMathLibraryNumThreads(config.get(), threads_);
            if (on_gpu_)
                PD_ConfigEnableUseGpu(config.get(), 0, device_,
                                      static_cast<PD_PrecisionType>(precision_));
            if (bfloat16_)
                PD_ConfigEnableMkldnnBfloat16(config.get());
        });
        return config;
    }

  private:
    std::string folder_, graph_, params_;
    int threads_ = 1, device_ = 0;
    bool in_memory_ = false, on_gpu_ = false, bfloat16_ = false;
    bool onednn_ = false, ir_optim_ = true;
    PassStrategy passes_;
    Precision precision_ = Precision::kFloat32;
};

class Tensor
{
  public:
    explicit Tensor(detail::Owned<PD_Tensor> handle)
        : handle_(std::move(handle)), name_(PD_TensorGetName(handle_.get()))
    {
    }

    const std::string &name() const { return name_; }
    PlaceType place() const { return PlaceType::kCPU; }
    DataType type() const { return detail::named_type(PD_TensorGetDataType(handle_.get()), name_); }
    std::vector<int> shape() const
    {
        const auto dims = detail::own(PD_OneDimArrayInt32Destroy,
                                      [&] { return PD_TensorGetShape(handle_.get()); });

        return std::vector<int>(dims->data, dims->data + dims->size);
    }
    void Reshape(const std::vector<int> &shape)
    {
        detail::check([&] {
            PD_TensorReshape(handle_.get(), shape.size(), const_cast<int *>(shape.data()));
        });
    }

    template <typename T> void CopyFromCpu(const T *data)
    {
        detail::check([&] { detail::Access<T>::write(handle_.get(), data); });
    }
    template <typename T> void CopyToCpu(T *data) const
    {
        detail::check([&] { detail::Access<T>::read(handle_.get(), data); });
    }
    template <typename T> T *mutable_data(PlaceType place)
    {
        T *result = nullptr;

        detail::check([&] {
            result = detail::Access<T>::writable(handle_.get(), static_cast<PD_PlaceType>(place));
        });
        return result;
    }
    template <typename T> T *data(PlaceType *place, int *size) const
    {
        PD_PlaceType where = PD_PLACE_UNK;
        T *result = nullptr;

        detail::check([&] {
            result = detail::Access<T>::data(handle_.get(), place ? &where : nullptr, size);
        });
        *place = static_cast<PlaceType>(where);
        return result;
    }

    /* Sequence offsets are refused. */
    void SetLoD(const std::vector<std::vector<size_t>> &lod)
    {
        PD_TwoDimArraySize levels = {lod.size(), nullptr};

        detail::check([&] { PD_TensorSetLod(handle_.get(), &levels); });
    }
    std::vector<std::vector<size_t>> lod() const { return {}; }

  private:
    detail::Owned<PD_Tensor> handle_;
    std::string name_;
};

class Predictor
{
  public:
    using Shapes = std::map<std::string, std::vector<int64_t>>;

    explicit Predictor(const Config &config) : handle_(Create(config)) {}

    std::unique_ptr<Predictor> Clone()
    {
        return std::unique_ptr<Predictor>(new Predictor(
            detail::own(PD_PredictorDestroy, [&] { return PD_PredictorClone(handle_.get()); })));
    }
    bool Run() { return PD_PredictorRun(handle_.get()) != FALSE; }

    std::vector<std::string> GetInputNames() { return Names(PD_PredictorGetInputNames); }
    std::vector<std::string> GetOutputNames() { return Names(PD_PredictorGetOutputNames); }
    std::unique_ptr<Tensor> GetInputHandle(const std::string &name)
    {
        return Handle(PD_PredictorGetInputHandle, name);
    }
    std::unique_ptr<Tensor> GetOutputHandle(const std::string &name)
    {
        return Handle(PD_PredictorGetOutputHandle, name);
    }
    std::map<std::string, DataType> GetInputTypes() { return Types(PD_PredictorGetInputInfos); }
    std::map<std::string, DataType> GetOutputTypes() { return Types(PD_PredictorGetOutputInfos); }
    Shapes GetInputTensorShape() { return DeclaredShapes(PD_PredictorGetInputInfos); }
    Shapes GetOutputTensorShape() { return DeclaredShapes(PD_PredictorGetOutputInfos); }

    void ClearIntermediateTensor() { PD_PredictorClearIntermediateTensor(handle_.get()); }
    uint64_t TryShrinkMemory() { return PD_PredictorTryShrinkMemory(handle_.get()); }

  private:
    explicit Predictor(detail::Owned<PD_Predictor> handle) : handle_(std::move(handle)) {}

    static detail::Owned<PD_Predictor> Create(const Config &config)
    {
        const auto made = config.Make();

        return detail::own(PD_PredictorDestroy, [&] { return PD_PredictorCreate(made.get()); });
    }
    std::vector<std::string> Names(PD_OneDimArrayCstr *(*get)(PD_Predictor *))
    {
        const auto names =
            detail::own(PD_OneDimArrayCstrDestroy, [&] { return get(handle_.get()); });

        return std::vector<std::string>(names->data, names->data + names->size);
    }
    std::map<std::string, DataType> Types(PD_IOInfos *(*get)(PD_Predictor *))
    {
        const auto ports = detail::own(PD_IOInfosDestroy, [&] { return get(handle_.get()); });
        std::map<std::string, DataType> types;

        for (PD_IOInfo **port = ports->io_info; port != ports->io_info + ports->size; port++)
            types[(*port)->name->data] = detail::named_type((*port)->dtype, (*port)->name->data);
        return types;
    }
    Shapes DeclaredShapes(PD_IOInfos *(*get)(PD_Predictor *))
    {
        const auto ports = detail::own(PD_IOInfosDestroy, [&] { return get(handle_.get()); });
        Shapes shapes;

        for (PD_IOInfo **port = ports->io_info; port != ports->io_info + ports->size; port++) {
            const PD_OneDimArrayInt64 &dims = *(*port)->shape;

            shapes[(*port)->name->data].assign(dims.data, dims.data + dims.size);
        }
        return shapes;
    }
    std::unique_ptr<Tensor> Handle(PD_Tensor *(*get)(PD_Predictor *, const char *),
                                   const std::string &name)
    {
        return std::unique_ptr<Tensor>(new Tensor(
            detail::own(PD_TensorDestroy, [&] { return get(handle_.get(), name.c_str()); })));
    }

    detail::Owned<PD_Predictor> handle_;
};

inline std::shared_ptr<Predictor> CreatePredictor(const Config &config)
{
    return std::make_shared<Predictor>(config);
}

namespace services
{

/* One predictor and its clones, for as many threads. */
class PredictorPool
{
  public:
    explicit PredictorPool(const Config &config, size_t size = 1)
    {
        predictors_.emplace_back(new Predictor(config));
        while (predictors_.size() < size)
            predictors_.push_back(predictors_.front()->Clone());
    }
    Predictor *Retrieve(size_t index) { return predictors_.at(index).get(); }
    /* Its spelling in Paddle 2. */
    Predictor *Retrive(size_t index) { return Retrieve(index); }

  private:
    std::vector<std::unique_ptr<Predictor>> predictors_;
};

} // namespace services
} // namespace paddle_infer

#endif
