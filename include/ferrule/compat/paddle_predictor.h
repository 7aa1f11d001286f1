/* Paddle Inference on Ferrule: the predictor of Paddle 1.x and 2.x. */
#ifndef FERRULE_COMPAT_PADDLE_PREDICTOR_H
#define FERRULE_COMPAT_PADDLE_PREDICTOR_H

#include <atomic>
#include <map>

#include "paddle_buffer.h"

namespace paddle
{

inline std::string get_version()
{
    return PD_GetVersion();
}

/* Any thread may clone and destroy predictors, in any order. The runs return false on failure, with
 * the words in PD_FerruleTakeError; the other members throw std::runtime_error. */
class PaddlePredictor
{
  public:
    using Shapes = std::map<std::string, std::vector<int64_t>>;
    using Types = std::map<std::string, PaddleDType>;

    struct Config {
        std::string model_dir;
    };

    /* For a program's own subclass. */
    PaddlePredictor() : handle_(nullptr, PD_PredictorDestroy) {}
    /* Not Paddle's: from the C interface. */
    PaddlePredictor(PD_Config *config, bool inputs_go_by_name)
        : handle_(paddle_infer::detail::own(PD_PredictorDestroy,
                                            [&] { return PD_PredictorCreate(config); })),
          inputs_go_by_name_(inputs_go_by_name)
    {
    }
    PaddlePredictor(const PaddlePredictor &) = delete;
    PaddlePredictor &operator=(const PaddlePredictor &) = delete;
    virtual ~PaddlePredictor() = default;

    virtual std::unique_ptr<PaddlePredictor> Clone() { return MakeClone(); }
    /* A run ends before it returns, so the caller's GPU stream does not matter. */
    std::unique_ptr<PaddlePredictor> Clone(void * /* stream */) { return Clone(); }

    /* Threads may call this at once: one that finds the predictor busy runs on a clone. */
    virtual bool Run(const std::vector<PaddleTensor> &inputs, std::vector<PaddleTensor> *outputs,
                     int /* batch_size */ = -1)
    {
        const bool is_mine = !is_busy_.exchange(true, std::memory_order_acquire);
        bool has_run = true;

        try {
            if (is_mine)
                RunValues(inputs, outputs);
            else
                MakeClone()->RunValues(inputs, outputs);
        } catch (const std::exception &error) {
            PD_FerruleSetError(error.what());
            has_run = false;
        }
        if (is_mine)
            is_busy_.store(false, std::memory_order_release);
        return has_run;
    }
    virtual bool ZeroCopyRun() { return PD_PredictorRun(handle_.get()) != FALSE; }

    virtual std::vector<std::string> GetInputNames() { return Names(PD_PredictorGetInputNames); }
    virtual std::vector<std::string> GetOutputNames() { return Names(PD_PredictorGetOutputNames); }
    virtual std::unique_ptr<ZeroCopyTensor> GetInputTensor(const std::string &name)
    {
        return Handle(PD_PredictorGetInputHandle, name);
    }
    virtual std::unique_ptr<ZeroCopyTensor> GetOutputTensor(const std::string &name)
    {
        return Handle(PD_PredictorGetOutputHandle, name);
    }
    virtual Types GetInputTypes() { return DeclaredTypes(PD_PredictorGetInputInfos); }
    virtual Types GetOutputTypes() { return DeclaredTypes(PD_PredictorGetOutputInfos); }
    virtual Shapes GetInputTensorShape() { return DeclaredShapes(PD_PredictorGetInputInfos); }
    virtual Shapes GetOutputTensorShape() { return DeclaredShapes(PD_PredictorGetOutputInfos); }

    virtual void ClearIntermediateTensor() { PD_PredictorClearIntermediateTensor(handle_.get()); }
    virtual uint64_t TryShrinkMemory() { return PD_PredictorTryShrinkMemory(handle_.get()); }
    /* The graph as it was loaded, with no pass applied. */
    virtual std::string GetSerializedProgram() const
    {
        const auto graph = paddle_infer::detail::own(
            PD_CstrDestroy, [&] { return PD_FerruleGetGraph(handle_.get()); });

        return std::string(graph->data, graph->size - 1);
    }

  private:
    using Tensors = std::vector<std::unique_ptr<ZeroCopyTensor>>;
    using Opener = PD_Tensor *(*)(PD_Predictor *, const char *);

    std::unique_ptr<PaddlePredictor> MakeClone() const
    {
        std::unique_ptr<PaddlePredictor> clone(new PaddlePredictor);

        clone->handle_ = paddle_infer::detail::own(
            PD_PredictorDestroy, [&] { return PD_PredictorClone(handle_.get()); });
        clone->inputs_go_by_name_ = inputs_go_by_name_;
        return clone;
    }
    void RunValues(const std::vector<PaddleTensor> &inputs, std::vector<PaddleTensor> *outputs)
    {
        if (outputs_.empty()) {
            inputs_ = Handles(PD_PredictorGetInputHandle, Names(PD_PredictorGetInputNames));
            outputs_ = Handles(PD_PredictorGetOutputHandle, Names(PD_PredictorGetOutputNames));
        }
        if (!outputs)
            throw std::runtime_error("Run has no vector for the outputs");
        if (inputs.size() != inputs_.size())
            throw std::runtime_error("the model takes " + std::to_string(inputs_.size()) +
                                     " input(s), but " + std::to_string(inputs.size()) +
                                     " were given");
        for (size_t i = 0; i < inputs_.size(); i++)
            paddle_infer::detail::feed(
                *inputs_[i], inputs_go_by_name_ ? Named(inputs, inputs_[i]->name()) : inputs[i]);
        paddle_infer::detail::check([&] { PD_PredictorRun(handle_.get()); });
        outputs->resize(outputs_.size());
        for (size_t i = 0; i < outputs_.size(); i++)
            paddle_infer::detail::fetch(*outputs_[i], (*outputs)[i]);
    }
    static const PaddleTensor &Named(const std::vector<PaddleTensor> &inputs,
                                     const std::string &name)
    {
        for (const PaddleTensor &input : inputs) {
            if (input.name == name)
                return input;
        }
        throw std::runtime_error("the config says that inputs go by name, but none is named \"" +
                                 name + "\"");
    }
    std::vector<std::string> Names(PD_OneDimArrayCstr *(*get)(PD_Predictor *))
    {
        const auto names = paddle_infer::detail::own(PD_OneDimArrayCstrDestroy,
                                                     [&] { return get(handle_.get()); });

        return std::vector<std::string>(names->data, names->data + names->size);
    }
    Types DeclaredTypes(PD_IOInfos *(*get)(PD_Predictor *))
    {
        const auto ports =
            paddle_infer::detail::own(PD_IOInfosDestroy, [&] { return get(handle_.get()); });
        Types types;

        for (PD_IOInfo **port = ports->io_info; port != ports->io_info + ports->size; port++)
            types[(*port)->name->data] =
                paddle_infer::detail::named_type((*port)->dtype, (*port)->name->data);
        return types;
    }
    Shapes DeclaredShapes(PD_IOInfos *(*get)(PD_Predictor *))
    {
        const auto ports =
            paddle_infer::detail::own(PD_IOInfosDestroy, [&] { return get(handle_.get()); });
        Shapes shapes;

        for (PD_IOInfo **port = ports->io_info; port != ports->io_info + ports->size; port++) {
            const PD_OneDimArrayInt64 &dims = *(*port)->shape;

            shapes[(*port)->name->data].assign(dims.data, dims.data + dims.size);
        }
        return shapes;
    }
    std::unique_ptr<ZeroCopyTensor> Handle(Opener get, const std::string &name)
    {
        return std::unique_ptr<ZeroCopyTensor>(new ZeroCopyTensor(paddle_infer::detail::own(
            PD_TensorDestroy, [&] { return get(handle_.get(), name.c_str()); })));
    }
    Tensors Handles(Opener get, const std::vector<std::string> &names)
    {
        Tensors tensors;

        for (const std::string &name : names)
            tensors.push_back(Handle(get, name));
        return tensors;
    }

    paddle_infer::detail::Owned<PD_Predictor> handle_;
    bool inputs_go_by_name_ = false;
    /* Not a lock, which a child of fork could inherit as held. */
    std::atomic<bool> is_busy_{false};
    Tensors inputs_, outputs_; /* for Run, from its first call */
};

} // namespace paddle

#endif
