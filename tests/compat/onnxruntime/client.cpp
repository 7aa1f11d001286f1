/* A program for ONNX Runtime's C++ header, which passes on the real library too: client FOLDER.
 * With a further argument it goes on to what the real one does not survive. */
#include <onnxruntime_cxx_api.h>

#include <atomic>
#include <sys/wait.h>
#include <unistd.h>

#include "../check.h"

extern "C" OrtStatus *OrtSessionOptionsAppendExecutionProvider_CPU(OrtSessionOptions *, int);

using Floats = std::vector<float>;
using Shape = std::vector<int64_t>;
using Names = std::vector<const char *>;
using Texts = std::vector<std::string>;
using Values = std::vector<Ort::Value>;

static const OrtApi &api = Ort::GetApi();
static Ort::Env environment{nullptr};
static Ort::AllocatorWithDefaultOptions allocator;

#define REFUSED(code, words, ...) CHECK(is_refused(code, words, [&] { (void)(__VA_ARGS__); }))

static bool is_refused(OrtErrorCode code, const char *words, const std::function<void()> &action)
{
    try {
        action();
    } catch (const Ort::Exception &error) {
        if (error.GetOrtErrorCode() == code && holds(error.what(), words))
            return true;
        std::fprintf(stderr, "%d: %s\n", error.GetOrtErrorCode(), error.what());
    }
    return false;
}

static Ort::MemoryInfo host()
{
    return Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
}

template <typename T> static Ort::Value over(T *data, size_t count, const Shape &shape)
{
    return Ort::Value::CreateTensor<T>(host(), data, count, shape.data(), shape.size());
}

template <typename T = float>
static Ort::Value tensor(std::initializer_list<T> numbers, const Shape &shape)
{
    Ort::Value value = Ort::Value::CreateTensor<T>(allocator, shape.data(), shape.size());

    std::copy(numbers.begin(), numbers.end(), value.GetTensorMutableData<T>());
    return value;
}

static Ort::Value strings(const Names &texts)
{
    const int64_t count = (int64_t)texts.size();
    Ort::Value value =
        Ort::Value::CreateTensor(allocator, &count, 1, ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING);

    value.FillStringTensor(texts.data(), texts.size());
    return value;
}

static Floats floats(const Ort::Value &value)
{
    const float *data = value.GetTensorData<float>();

    return {data, data + value.GetTensorTypeAndShapeInfo().GetElementCount()};
}

template <typename... Items> static Values list(Items... items)
{
    Values values;

    (values.push_back(std::move(items)), ...);
    return values;
}

static Ort::SessionOptions with_threads(int count)
{
    Ort::SessionOptions options;

    options.SetIntraOpNumThreads(count);
    return options;
}

static Ort::Session load(const char *path, const Ort::SessionOptions &options = {})
{
    return {environment, path, options};
}

static Values run(Ort::Session &session, const Names &inputs, const Values &values,
                  const Names &outputs, const Ort::RunOptions &options = Ort::RunOptions{nullptr})
{
    return session.Run(options, inputs.data(), values.data(), values.size(), outputs.data(),
                       outputs.size());
}

/* y = x [[1, 2], [3, 4]] scale + bias + more, where the last two default to [10, 20] and zeros. */
static Floats layer(Ort::Session &session, float scale = 1)
{
    return floats(run(session, {"scale", "x"},
                      list(tensor({scale}, {}), tensor({1.f, 1.f}, {1, 2})), {"y"})[0]);
}

static const Floats answer = {14, 26};

#include "descriptions.h"
#include "runs.h"

#include "misuse.h"

int main(int argc, char **argv)
{
    OK(chdir(argv[1]));
    environment = Ort::Env(ORT_LOGGING_LEVEL_FATAL, "client");
    environment.DisableTelemetryEvents();
    options_are_accepted_and_read_back();
    sessions_come_from_files_and_memory();
    a_session_describes_its_model();
    metadata_outlives_its_session();
    allocators_and_memory_are_the_programs_to_choose();
    outputs_are_chosen_made_or_written_in_place();
    wrong_operands_are_refused();
    defaults_and_weights_can_be_replaced();
    strings_go_in_and_out();
    sequences_and_optionals_go_in_and_out();
    maps_go_in_and_out("maps.onnx");
    its_own_format_is_read();
    a_binding_gives_each_runs_results();
    one_buffer_is_bound_as_past_and_present();
    many_threads_share_a_session();
    a_run_is_terminated();
    asynchronous_runs_call_back();
    if (argc > 2) {
        what_is_lacking_is_named();
        a_damaged_model_of_its_own_format_is_refused();
        a_second_release_is_harmless();
        a_run_finishes_though_all_that_it_uses_is_released();
        a_callback_may_wait_for_a_run_and_release_the_session();
        a_forked_child_runs_the_parents_session();
        an_exit_handler_runs_a_session();
    } else {
        environment = Ort::Env{nullptr};
    }
    std::puts(holds(api.GetBuildInfoString(), "Ferrule") ? "Ferrule" : "another");
}
