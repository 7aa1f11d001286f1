/* Paddle Inference on Ferrule: configuration in C++, and making a PaddlePredictor from it. */
#ifndef FERRULE_COMPAT_PADDLE_ANALYSIS_CONFIG_H
#define FERRULE_COMPAT_PADDLE_ANALYSIS_CONFIG_H

#include <cassert> /* programs count on it */
#include <sys/stat.h>
#include <unordered_set>

#include "paddle_pass_builder.h"
#include "paddle_predictor.h"

namespace paddle_infer
{

enum class PrecisionType {
    kFloat32 = PD_PRECISION_FLOAT32,
    kInt8,
    kHalf
};

} // namespace paddle_infer

namespace paddle
{

struct NativeConfig : PaddlePredictor::Config {
    bool use_gpu = false;
    int device = 0;
    float fraction_of_gpu_memory = -1; /* ignored */
    std::string prog_file, param_file;
    bool specify_input_name = false;

    void SetCpuMathLibraryNumThreads(int threads) { threads_ = threads; }
    int cpu_math_library_num_threads() const { return threads_; }

  private:
    int threads_ = 1;
};

/* It is also paddle_infer::Config. */
struct AnalysisConfig {
    using Precision = paddle_infer::PrecisionType;
    using ShapeMap = std::map<std::string, std::vector<int>>;
    using NameSet = std::unordered_set<std::string>;

    AnalysisConfig() = default;
    explicit AnalysisConfig(const std::string &folder) { SetModel(folder); }
    AnalysisConfig(const std::string &graph, const std::string &params) { SetModel(graph, params); }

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
    void EnableUseGpu(uint64_t pool_mb, int device = 0, Precision precision = Precision::kFloat32)
    {
        on_gpu_ = true;
        pool_mb_ = static_cast<int>(std::min<uint64_t>(pool_mb, INT32_MAX));
        device_ = device;
        precision_ = precision;
    }
    void DisableGpu() { on_gpu_ = false; }
    bool use_gpu() const { return on_gpu_; }
    int gpu_device_id() const { return device_; }
    void EnableMkldnnBfloat16() { bfloat16_ = true; }
    /* For PaddlePredictor::Run, whose inputs otherwise go by position. */
    void SwitchSpecifyInputNames(bool on = true) { inputs_go_by_name_ = on; }
    bool specify_input_name() const { return inputs_go_by_name_; }

    NativeConfig ToNativeConfig() const
    {
        NativeConfig native;

        native.model_dir = folder_;
        native.prog_file = graph_;
        native.param_file = params_;
        native.use_gpu = on_gpu_;
        native.device = device_;
        native.fraction_of_gpu_memory = fraction_of_gpu_memory_for_pool();
        native.specify_input_name = inputs_go_by_name_;
        native.SetCpuMathLibraryNumThreads(threads_);
        return native;
    }
    std::string Summary() const
    {
        const auto config = Make();

        return paddle_infer::detail::own(PD_CstrDestroy,
                                         [&] { return PD_ConfigSummary(config.get()); })
            ->data;
    }

    /* Other accelerators are refused. Programs name them in branches that they need not take. */
    template <typename... Settings> void EnableXpu(const Settings &...) { Refuse("xpu"); }
    template <typename... Settings> void EnableNpu(const Settings &...) { Refuse("npu"); }
    void EnableCustomDevice(const std::string &kind, int = 0, Precision = Precision::kFloat32)
    {
        Refuse(kind);
    }
    bool use_xpu() const { return false; }

    /* It says on stderr where a profile can be had. */
    void EnableProfile() const { PD_ConfigEnableProfile(Make().get()); }
    bool profile_enabled() const { return false; }

    /* Tuning hints, which are ignored. The getters tell what was asked for. */
    void EnableMKLDNN() { onednn_ = true; }
    void DisableMKLDNN() { onednn_ = false; }
    void EnableONEDNN() { onednn_ = true; }
    void DisableONEDNN() { onednn_ = false; }
    bool mkldnn_enabled() const { return onednn_; }
    void SwitchIrOptim(int on = true) { ir_optim_ = on != 0; }
    bool ir_optim() const { return ir_optim_; }
    void SwitchUseFeedFetchOps(int on = true) { feed_fetch_ = on != 0; }
    bool use_feed_fetch_ops_enabled() const { return feed_fetch_; }
    void EnableMemoryOptim(bool on = true) { memory_optim_ = on; }
    /* As in Paddle 1.4, where neither argument turns it off. */
    void EnableMemoryOptim(bool, bool) { memory_optim_ = true; }
    bool enable_memory_optim() const { return memory_optim_; }
    void EnableTensorRtEngine(int64_t = 0, int = 1, int = 3, Precision = Precision::kFloat32,
                              bool = false, bool = true, bool = false)
    {
        tensorrt_ = true;
    }
    bool tensorrt_engine_enabled() const { return tensorrt_; }
    void DisableGlogInfo() { glog_info_off_ = true; }
    bool glog_info_disabled() const { return glog_info_off_; }
    int memory_pool_init_size_mb() const { return pool_mb_; }
    /* No share of the GPU's memory is set aside. */
    float fraction_of_gpu_memory_for_pool() const { return 0; }
    PassStrategy *pass_builder() const { return &passes_; }
    void DeletePass(const std::string &name) { passes_.DeletePass(name); }
    void SetMKLDNNOp(const NameSet &) {}
    void SetBfloat16Op(const NameSet &) {}
    void EnableMkldnnInt8(const NameSet & = {}) {}
    void SetMkldnnCacheCapacity(int) {}
    void SetOnednnCacheCapacity(int) {}
    void SetCalibrationFilePath(const std::string &) {}
    void EnableOpenVINOEngine(Precision = Precision::kFloat32) {}
    void EnableONNXRuntime() {}
    void DisableONNXRuntime() {}
    void EnableORTOptimization() {}
    void CollectShapeRangeInfo(const std::string &) {}
    void EnableTunedTensorRtDynamicShape(const std::string & = "", bool = true) {}
    void SetTRTDynamicShapeInfo(const ShapeMap &, const ShapeMap &, const ShapeMap &, bool = false)
    {
    }
    void Exp_DisableTensorRtOPs(const std::vector<std::string> &) {}
    void EnableTensorRTMemoryOptim(bool = true, int = 0) {}
    void EnableVarseqlen() {}
    void SwitchIrDebug(int = true) {}
    void EnableNewIR(bool = true) {}
    void EnableNewExecutor(bool = true) {}
    void SetOptimizationLevel(int) {}
    void SetOptimCacheDir(const std::string &) {}
    void DisableFCPadding() {}
    void EnableCUDNN() {}
    void EnableGpuMultiStream() {}
    void SetExecStream(void *) {}

    /* Not Paddle's: the same settings for the C interface. */
    paddle_infer::detail::Owned<PD_Config> Make() const
    {
        auto config = paddle_infer::detail::own(PD_ConfigDestroy, PD_ConfigCreate);

        paddle_infer::detail::check([&] {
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
    static void Refuse(const std::string &kind)
    {
        throw std::runtime_error("the device \"" + kind +
                                 "\" is not supported. Use the CPU, or EnableUseGpu");
    }

    /* The folder comes first, since programs cast this to a PaddlePredictor::Config. */
    std::string folder_, graph_, params_;
    int threads_ = 1, device_ = 0, pool_mb_ = 100;
    bool in_memory_ = false, on_gpu_ = false, bfloat16_ = false, inputs_go_by_name_ = false;
    bool onednn_ = false, ir_optim_ = true, feed_fetch_ = true, memory_optim_ = false;
    bool tensorrt_ = false, glog_info_off_ = false;
    mutable PassStrategy passes_;
    Precision precision_ = Precision::kFloat32;
};

/* There is one engine, so the kind changes nothing. */
enum class PaddleEngineKind {
    kNative,
    kAutoMixedTensorRT,
    kAnalysis
};

} // namespace paddle

namespace paddle_infer
{
namespace detail
{

inline std::unique_ptr<paddle::PaddlePredictor> create(const paddle::AnalysisConfig &config)
{
    if (config.model_dir().empty() && config.prog_file().empty()) {
        PD_FerruleSetError("CreatePaddlePredictor: the config names no model");
        return nullptr;
    }
    const auto made = config.Make();

    if (!config.model_dir().empty() && !config.model_from_memory())
        PD_ConfigSetProgFile(made.get(), "");
    return std::unique_ptr<paddle::PaddlePredictor>(
        new paddle::PaddlePredictor(made.get(), config.specify_input_name()));
}

inline std::unique_ptr<paddle::PaddlePredictor> create(const paddle::NativeConfig &native)
{
    paddle::AnalysisConfig config(native.model_dir);

    config.SetProgFile(native.prog_file);
    config.SetParamsFile(native.param_file);
    config.SetCpuMathLibraryNumThreads(native.cpu_math_library_num_threads());
    config.SwitchSpecifyInputNames(native.specify_input_name);
    if (native.use_gpu)
        config.EnableUseGpu(0, native.device);
    return create(config);
}

} // namespace detail
} // namespace paddle_infer

namespace paddle
{

/* Null if the config names no model; it throws if that cannot be loaded. A folder wins over a
 * graph's path. */
template <typename Config, PaddleEngineKind = PaddleEngineKind::kAnalysis>
std::unique_ptr<PaddlePredictor> CreatePaddlePredictor(const Config &config)
{
    return paddle_infer::detail::create(config);
}

} // namespace paddle

#endif
