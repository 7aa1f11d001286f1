/* A service on Paddle's older interface. Each thread has a clone, and frees it when the model is
 * updated. With a number as its argument, it exits or forks after that many requests. */
#include <atomic>
#include <memory>
#include <new>
#include <sys/wait.h>
#include <unistd.h>

#include "paddle_check.h"

using namespace paddle;
using Values = std::vector<PaddleTensor>;

/* This thread's allocation of that number fails; none does if it is negative. */
static thread_local long allocations_left = -1;

/* ThreadSanitizer's operators cannot be replaced. */
#ifdef THREAD_SANITIZED
constexpr bool ALLOCATIONS_CAN_FAIL = false;
#else
constexpr bool ALLOCATIONS_CAN_FAIL = true;

/* Not inlined, or the compiler would take malloc and free for a mismatch with new and delete. */
__attribute__((noinline)) void *operator new(size_t bytes)
{
    void *block = allocations_left-- == 0 ? nullptr : std::malloc(bytes + 1);

    if (!block)
        throw std::bad_alloc();
    return block;
}

__attribute__((noinline)) void operator delete(void *block) noexcept
{
    std::free(block);
}

__attribute__((noinline)) void operator delete(void *block, size_t) noexcept
{
    std::free(block);
}
#endif

static std::unique_ptr<PaddlePredictor> load(int version)
{
    NativeConfig native;
    AnalysisConfig analysis("2/model.json", "2/model.pdiparams");

    native.model_dir = "old";
    native.device = -1;
    native.fraction_of_gpu_memory = 0.15F;
    native.SetCpuMathLibraryNumThreads(2);
    return version == 1 ? CreatePaddlePredictor<NativeConfig, PaddleEngineKind::kNative>(native)
                        : CreatePaddlePredictor(analysis);
}

/* 0 if the run fails. */
static int version_of(PaddlePredictor &predictor, int rows, Values &outputs)
{
    if (!predictor.Run({value_of(ones, {rows, WIDTH})}, &outputs, rows))
        return 0;
    CHECK(outputs.size() == 1 && outputs[0].shape == Shape({rows, WIDTH}) &&
          outputs[0].dtype == PaddleDType::FLOAT32 &&
          number_at(outputs[0], 0) == number_at(outputs[0], rows * WIDTH - 1));
    return static_cast<int>(number_at(outputs[0], 0) - 1) / WIDTH;
}

struct Service {
    std::shared_ptr<PaddlePredictor> current = load(1);
    std::atomic<int> served[3] = {}, updates{0};

    void Update()
    {
        std::atomic_store(&current, std::shared_ptr<PaddlePredictor>(load(2 - updates % 2)));
        updates++;
    }
    /* The parent is not kept, so its clones outlive it. */
    void Serve(const std::function<bool()> &goes_on)
    {
        Values outputs;

        while (goes_on()) {
            const int seen = updates;
            const auto clone = std::atomic_load(&current)->Clone();
            const int version = version_of(*clone, 3, outputs);

            CHECK(version == 1 || version == 2);
            for (int rows = 0; updates == seen && goes_on(); rows++, served[version]++)
                CHECK(version_of(*clone, 1 + rows % 3, outputs) == version);
        }
    }
};

static void threads_free_their_clones_at_each_update()
{
    Service service;
    const auto goes_on = [&] {
        return service.updates < 100 || !service.served[1] || !service.served[2];
    };

    on_threads(5, [&](unsigned index) {
        while (index == 0 && goes_on())
            service.Update();
        service.Serve(goes_on);
    });
}

static void threads_may_share_one_predictor()
{
    const auto shared = load(2);

    on_threads(3, [&](unsigned index) {
        Values outputs;

        for (int round = 0; round < 300; round++)
            CHECK(version_of(*shared, 1 + static_cast<int>(index), outputs) == 2);
    });
}

static void a_buffer_owns_or_borrows()
{
    char outside[8] = "outside";
    PaddleBuf owner(4), borrower(outside, 8);

    std::memcpy(owner.data(), "own", 4);
    PaddleBuf deep(owner), shallow(borrower);

    CHECK(deep.data() != owner.data() && std::memcmp(deep.data(), "own", 4) == 0 &&
          shallow.data() == outside);
    borrower.Resize(2);
    CHECK(borrower.length() == 8 && throws([&] { borrower.Resize(9); }, "cannot grow"));
    shallow = owner;
    deep = borrower;
    CHECK(shallow.data() != owner.data() && shallow.length() == 4 && deep.data() == outside);
    const void *address = owner.data();

    shallow = std::move(owner);
    CHECK(shallow.data() == address && owner.empty()); // NOLINT(bugprone-use-after-move)
    shallow.Resize(100);
    CHECK(shallow.length() == 100);
    shallow.Reset(outside, 3);
    CHECK(shallow.data() == outside && shallow.length() == 3 && PaddleDtypeSize(INT64) == 8);
    static_assert(FLOAT32 == 0 && INT64 == 1 && INT32 == 2 && UINT8 == 3, "Paddle's numbers");
}

/* The model gives "a" less "b". */
static void inputs_go_by_position_unless_the_config_says_by_name()
{
    const std::vector<float> five = {5}, two = {2};
    Values inputs = {value_of(two, {1}, FLOAT32, "b"), value_of(five, {1}, FLOAT32, "a")}, outputs;
    AnalysisConfig config("difference");

    CHECK(CreatePaddlePredictor<AnalysisConfig>(config)->Run(inputs, &outputs) &&
          number_at(outputs[0], 0) == -3);
    config.SwitchSpecifyInputNames();
    const auto by_name = CreatePaddlePredictor(config.ToNativeConfig())->Clone();

    CHECK(by_name->Run(inputs, &outputs) && number_at(outputs[0], 0) == 3 &&
          outputs[0].name == by_name->GetOutputNames().at(0));
    inputs[1].name = "b";
    REPORTS(CHECK(!by_name->Run(inputs, &outputs)), "none is named \"a\"");
}

static void a_bad_request_gives_false_and_says_why()
{
    const auto predictor = load(1);
    const std::vector<float> room(WIDTH);
    Values outputs = {value_of(room, {}), {}};

    CHECK(version_of(*predictor, 1, outputs) == 1 && room[0] == WIDTH + 1);
    REPORTS(CHECK(version_of(*predictor, 2, outputs) == 0), "borrows 256 bytes");
    REPORTS(CHECK(version_of(*predictor, 4, outputs) == 0), "more than the 768 bytes");
    REPORTS(CHECK(version_of(*predictor, -1, outputs) == 0), "cannot have a size of -1");
    REPORTS(CHECK(!predictor->Run({}, &outputs)), "takes 1 input(s), but 0");
    REPORTS(CHECK(!predictor->Run({value_of(ones, {1, WIDTH})}, nullptr)), "no vector");
    REPORTS(CHECK(!predictor->Run({value_of(ones, {1, WIDTH}, INT32)}, &outputs)), "not int32");
    REPORTS(CHECK(!predictor->Run({value_of(ones, {1, WIDTH}, PaddleDType(77))}, &outputs)),
            "dtype of \"x\"");
    REPORTS(CHECK(!predictor->Run({value_of(ones, {1, 3})}, &outputs)), "PD_PredictorRun");
    CHECK(version_of(*predictor, 1, outputs) == 1);
}

static void a_config_names_its_model()
{
    const std::string graph = contents("1/model.pdmodel"), params = contents("1/model.pdiparams");
    AnalysisConfig config;
    Values outputs;

    REPORTS(CHECK(!CreatePaddlePredictor(config)), "names no model");
    config.SetModel("missing");
    CHECK(throws([&] { CreatePaddlePredictor(config); }, "missing"));
    config.SetModel("old");
    config.SetProgFile("2/model.json");
    const auto predictor = CreatePaddlePredictor(config);

    CHECK(version_of(*predictor, 1, outputs) == 1 && predictor->GetSerializedProgram() == graph);
    CHECK(reinterpret_cast<PaddlePredictor::Config *>(&config)->model_dir == "old");
    config.SetModelBuffer(graph.data(), graph.size(), params.data(), params.size());
    CHECK(CreatePaddlePredictor(config)->Clone()->GetSerializedProgram() == graph);
    std::ofstream("next") << graph;
    CHECK(std::rename("next", "old/__model__") == 0 &&
          throws([&] { predictor->GetSerializedProgram(); }, "has changed"));
}

/* A leaked predictor would keep its thread, for which the end of the program waits. */
static void any_allocation_of_the_program_may_fail()
{
    long failures = 0;

    for (bool has_fired = true; has_fired; failures += has_fired) {
        int version = 0;

        allocations_left = failures;
        try {
            Values outputs;

            version = version_of(*load(1)->Clone(), 2, outputs);
        } catch (const std::bad_alloc &) {
        }
        has_fired = allocations_left < 0;
        allocations_left = -1;
        CHECK(version == 1 || (has_fired && version == 0));
    }
    CHECK(failures > 10);
}

static std::unique_ptr<PaddlePredictor> freed_at_exit;

static void end_under_load(int requests, bool forks)
{
    Service *service = new Service;
    PaddlePredictor *busy = service->current->Clone().release();
    Values outputs;

    freed_at_exit = service->current->Clone();
    /* The exit destroys `ones`, so these threads have numbers of their own. */
    for (int index = 0; index < 3; index++)
        std::thread([=] {
            const std::vector<float> row(WIDTH, 1);

            for (Values answers;; service->served[0]++) {
                const auto clone = std::atomic_load(&service->current)->Clone();

                CHECK((index == 1 ? *busy : *clone).Run({value_of(row, {1, WIDTH})}, &answers));
                if (index == 0)
                    service->Update();
            }
        }).detach();
    while (service->served[0] < requests)
        std::this_thread::yield();
    const pid_t child = forks ? fork() : 0;
    int status = 0;

    CHECK(version_of(*busy, 2, outputs) == 1 && version_of(*freed_at_exit, 3, outputs) == 1);
    if (forks && child == 0)
        _exit(0);
    CHECK(!forks || (waitpid(child, &status, 0) == child && status == 0));
}

int main(int argc, char **argv) // NOLINT(bugprone-exception-escape): it fails the test
{
    if (argc > 1) {
        end_under_load(std::stoi(argv[1]), argc > 2);
        return 0;
    }
    threads_free_their_clones_at_each_update();
    threads_may_share_one_predictor();
    a_buffer_owns_or_borrows();
    inputs_go_by_position_unless_the_config_says_by_name();
    a_bad_request_gives_false_and_says_why();
    a_config_names_its_model();
    if (ALLOCATIONS_CAN_FAIL)
        any_allocation_of_the_program_may_fail();
    await_no_library_threads();
}
