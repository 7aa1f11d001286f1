/* Paddle Inference's C++ interfaces, `paddle_infer::` and the older `paddle::`, over the C one.
 * They need C++11. Failures throw std::runtime_error, apart from those of runs, which return false.
 */
#ifndef FERRULE_COMPAT_PADDLE_INFERENCE_API_H
#define FERRULE_COMPAT_PADDLE_INFERENCE_API_H

#include "paddle_analysis_config.h"

namespace paddle_infer
{

using Config = paddle::AnalysisConfig;
using PassStrategy = paddle::PassStrategy;

inline std::string GetVersion()
{
    return PD_GetVersion();
}

class Predictor
{
  public:
    using Shapes = paddle::PaddlePredictor::Shapes;

    explicit Predictor(const Config &config)
        : inner_(new paddle::PaddlePredictor(config.Make().get(), false))
    {
    }
    explicit Predictor(std::unique_ptr<paddle::PaddlePredictor> &&inner) : inner_(std::move(inner))
    {
    }

    std::unique_ptr<Predictor> Clone(void *stream = nullptr)
    {
        return std::unique_ptr<Predictor>(new Predictor(Inner().Clone(stream)));
    }
    bool Run() { return inner_ && inner_->ZeroCopyRun(); }

    std::vector<std::string> GetInputNames() { return Inner().GetInputNames(); }
    std::vector<std::string> GetOutputNames() { return Inner().GetOutputNames(); }
    std::unique_ptr<Tensor> GetInputHandle(const std::string &name)
    {
        return std::unique_ptr<Tensor>(new Tensor(std::move(*Inner().GetInputTensor(name))));
    }
    std::unique_ptr<Tensor> GetOutputHandle(const std::string &name)
    {
        return std::unique_ptr<Tensor>(new Tensor(std::move(*Inner().GetOutputTensor(name))));
    }
    std::map<std::string, DataType> GetInputTypes() { return Inner().GetInputTypes(); }
    std::map<std::string, DataType> GetOutputTypes() { return Inner().GetOutputTypes(); }
    Shapes GetInputTensorShape() { return Inner().GetInputTensorShape(); }
    Shapes GetOutputTensorShape() { return Inner().GetOutputTensorShape(); }

    void ClearIntermediateTensor() { Inner().ClearIntermediateTensor(); }
    uint64_t TryShrinkMemory() { return Inner().TryShrinkMemory(); }

  private:
    paddle::PaddlePredictor &Inner() const
    {
        if (!inner_)
            throw std::runtime_error("the predictor is null, or has been moved from");
        return *inner_;
    }

    std::unique_ptr<paddle::PaddlePredictor> inner_;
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

/* Tuning hints for TensorRT, which are ignored. */
namespace experimental
{
struct InternalUtils {
    static void SetTransformerPosid(Config *, const std::string &) {}
    static void SetTransformerMaskid(Config *, const std::string &) {}
};
} // namespace experimental

} // namespace paddle_infer

/* So that the config's namespace finds it, when a program does not name paddle_infer. */
namespace paddle
{
using paddle_infer::CreatePredictor;
}

#endif
