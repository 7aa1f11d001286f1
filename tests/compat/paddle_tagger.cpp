/* Sequence offsets through each of Paddle's interfaces, first in the style of a word tagger. The
 * model gives each sequence's sum of ids, and each id's share of its sequence's sum. */
#include <cmath>

#include "paddle_check.h"

using Words = std::vector<int64_t>;
using Values = std::vector<paddle::PaddleTensor>;

static const Words words = {1, 1, 2, 5, 3, 6, 3};

/* It takes its tensors before the first run, and keeps them. */
struct Tagger {
    std::unique_ptr<paddle::PaddlePredictor> predictor;
    std::unique_ptr<paddle::ZeroCopyTensor> input, sums, shares;
    paddle::PaddlePlace place = paddle::PaddlePlace::kCPU;

    explicit Tagger(std::unique_ptr<paddle::PaddlePredictor> own) : predictor(std::move(own))
    {
        const auto inputs = predictor->GetInputNames(), outputs = predictor->GetOutputNames();

        CHECK(inputs.size() == 1 && outputs.size() == 2);
        input = predictor->GetInputTensor(inputs[0]);
        sums = predictor->GetOutputTensor(outputs[0]);
        shares = predictor->GetOutputTensor(outputs[1]);
    }
    bool Run(const Offsets &offsets, int rows)
    {
        input->SetLoD(offsets);
        input->Reshape({rows, 1});
        std::copy_n(words.begin(), rows, input->mutable_data<int64_t>(place));
        return predictor->ZeroCopyRun();
    }
    bool Gives(const paddle::ZeroCopyTensor &tensor, const std::vector<float> &wanted)
    {
        int size = 0;
        const float *data = tensor.data<float>(&place, &size);

        return size == static_cast<int>(wanted.size()) &&
               std::equal(wanted.begin(), wanted.end(), data,
                          [](float a, float b) { return std::fabs(a - b) < 1e-6; });
    }
};

static std::unique_ptr<paddle::PaddlePredictor> load(const char *folder)
{
    paddle::AnalysisConfig config;

    config.EnableMKLDNN();
    config.DisableGpu();
    config.DisableGlogInfo();
    config.SetModel(folder);
    config.SetCpuMathLibraryNumThreads(1);
    config.SwitchUseFeedFetchOps(false);
    return paddle::CreatePaddlePredictor<paddle::AnalysisConfig>(config);
}

static void clones_tag_batches_of_any_size()
{
    const Tagger first(load("sequences"));

    on_threads(3, [&](unsigned) {
        Tagger t(first.predictor->Clone());

        CHECK(t.Run({{0, 2}}, 2) && t.Gives(*t.sums, {2}) && t.shares->lod() == Offsets({{0, 2}}));
        CHECK(t.Run({{0, 3, 4, 4, 7}}, 7) && t.Gives(*t.sums, {4, 5, 0, 12}) &&
              t.Gives(*t.shares, {0.25, 0.25, 0.5, 1, 0.25, 0.5, 0.25}));
        CHECK(t.sums->lod().empty() && t.input->lod() == Offsets({{0, 3, 4, 4, 7}}));
        /* The next request's offsets do not change this one's answer. */
        t.input->SetLoD({{0, 7}});
        CHECK(t.shares->lod() == Offsets({{0, 3, 4, 4, 7}}));
        CHECK(t.Run({}, 4) && t.Gives(*t.sums, {9}));
    });
}

static void outer_levels_pass_through()
{
    const Offsets nested = {{0, 2, 3}, {0, 3, 4, 7}};
    Tagger t(load("sequences"));

    CHECK(t.Run(nested, 7) && t.Gives(*t.sums, {4, 5, 12}));
    CHECK(t.shares->lod() == nested && t.sums->lod() == Offsets({{0, 2, 3}}));
}

static void every_level_is_checked()
{
    const std::pair<Offsets, const char *> cases[] = {
        {{{3, 1, 3}}, "level 0 starts at 3"},
        {{{0, 4, 3, 7}}, "level 0 falls from 4 to 3"},
        {{{0, 1}, {}}, "level 1 is empty"},
        {{{0, 2, 1, 2}, {0, 3, 7}}, "level 0 falls"},
        {{{0, 3}, {0, 3, 7}}, "level 0 ends at 3, but the next has 2"}};
    Tagger t(load("sequences"));

    for (const auto &each : cases) {
        CHECK(t.Run({{0, 7}}, 7) && throws([&] { t.input->SetLoD(each.first); }, each.second));
        REPORTS(CHECK(!t.predictor->ZeroCopyRun()), "they were refused");
        CHECK(t.shares->lod().empty());
    }
    REPORTS(CHECK(!t.Run({{0, 3, 7}}, 6)), "end at 7, but it has 6 row(s)");
    REPORTS(CHECK(!t.Run({{0, SIZE_MAX}}, 6)), "but it has 6 row(s)");
    CHECK(throws([&] { t.shares->SetLoD({{0, 7}}); }, "is an output"));
}

static void the_models_ports_for_offsets_are_hidden()
{
    paddle_infer::Predictor predictor(paddle_infer::Config("sequences"));
    const std::string shares = predictor.GetOutputNames().at(1);

    CHECK(predictor.GetInputTypes().size() == 1 && predictor.GetOutputTensorShape().size() == 2 &&
          predictor.GetInputTypes()["words"] == paddle_infer::INT64);
    CHECK(throws([&] { predictor.GetInputHandle("words@lod"); }, "It has \"words\"") &&
          throws([&] { predictor.GetOutputHandle(shares + "@lod"); }, "no output"));
    predictor.GetInputHandle("words")->ShareExternalData(words.data(), {7, 1},
                                                         paddle_infer::PlaceType::kCPU);
    predictor.GetInputHandle("words")->SetLoD({{0, 6, 7}});
    CHECK(predictor.Run() && predictor.GetOutputHandle(shares)->lod() == Offsets({{0, 6, 7}}));
}

static void values_carry_their_offsets()
{
    const auto sequences = load("sequences"), by_rows = load("1");
    Values inputs = {value_of(words, {7, 1}, paddle::INT64)}, outputs;

    inputs[0].lod = {{0, 3, 7}};
    CHECK(sequences->Run(inputs, &outputs) && outputs.size() == 2 && outputs[0].lod.empty() &&
          number_at(outputs[0], 1) == 17 && outputs[1].lod == inputs[0].lod);
    /* This model has no use for them. */
    inputs[0] = value_of(ones, {3, WIDTH});
    inputs[0].lod = {{0, 2}, {0, 1, 3}};
    CHECK(by_rows->Run(inputs, &outputs) && outputs.at(0).lod == inputs[0].lod);
    inputs[0].lod.clear();
    CHECK(by_rows->Run(inputs, &outputs) && outputs.at(0).lod.empty());
    inputs[0].lod = {{0, 2}};
    REPORTS(CHECK(!by_rows->Run(inputs, &outputs)), "end at 2, but it has 3 row(s)");
}

int main() // NOLINT(bugprone-exception-escape): it fails the test
{
    clones_tag_batches_of_any_size();
    outer_levels_pass_through();
    every_level_is_checked();
    the_models_ports_for_offsets_are_hidden();
    values_carry_their_offsets();
}
