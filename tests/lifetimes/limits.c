/* Cancelling, deadlines, the memory limit, trimming, and who owns a result. */
#include <stdlib.h>

#include "support/models.h"

static frl_predictor predictor;

static void cancel_at_first_step(void *steps, const frl_profile_step *step)
{
    ++*(int *)steps;
    CHECK_OK(frl_predictor_cancel(predictor));
}

static void cancelling_takes_effect_at_the_next_node(void)
{
    int steps = 0;

    predictor = lone_predictor(versioned_model(1));
    CHECK_STATUS(
        run_versioned(predictor, 1,
                      RUN_OPTIONS(.profile = cancel_at_first_step, .profile_context = &steps)),
        FRL_CANCELLED);
    CHECK(steps == 1);
    CHECK_OK(frl_predictor_cancel(predictor));
    CHECK_OK(run_versioned(predictor, 1, NULL));
    CHECK_OK(frl_predictor_release(predictor));
}

static void *run_until_cancelled(void *done)
{
    CHECK_STATUS(run_versioned(predictor, SHARED_ROWS, NULL), FRL_CANCELLED);
    *(atomic_bool *)done = true;
    return NULL;
}

static void an_endless_loop_ends_by_deadline_or_from_another_thread(void)
{
    atomic_bool done = false;

    predictor = lone_predictor(endless_model());
    CHECK_FAILS(run_versioned(predictor, SHARED_ROWS, RUN_OPTIONS(.timeout_seconds = 0.02)),
                FRL_TIMEOUT, "deadline");
    CHECK_STATUS(run_versioned(predictor, SHARED_ROWS, RUN_OPTIONS(.timeout_seconds = -1)),
                 FRL_TIMEOUT);
    pthread_t runner = start_thread(run_until_cancelled, &done);
    AWAIT(frl_predictor_cancel(predictor) == FRL_OK && done);
    join_thread(runner);
    CHECK_OK(frl_predictor_release(predictor));
}

static frl_memory_info memory_of(frl_device device)
{
    frl_memory_info info = FRL_SIZED(frl_memory_info);

    CHECK_OK(frl_device_get_memory(device, &info));
    return info;
}

static uint64_t bytes_of(frl_device device)
{
    return memory_of(device).host_bytes + memory_of(device).device_bytes;
}

static void a_run_past_the_limit_fails_and_the_next_small_one_works(void)
{
    frl_device_options options = {sizeof options, .threads = 2, .memory_limit = 64 << 20};
    frl_device device = {0};
    frl_tensor large = {0};

    CHECK_OK(frl_device_open(device_name, &options, &device));
    frl_model model = load_model(device, versioned_model(1));
    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_FAILS(run_versioned(predictor, 200000, NULL), FRL_OUT_OF_MEMORY, "memory limit");
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    CHECK_FAILS(frl_tensor_create(device, FRL_UINT8, (int64_t[]){65 << 20}, 1, &large),
                FRL_OUT_OF_MEMORY, "memory limit");
    frl_memory_info memory = memory_of(device);
    CHECK(memory.limit == options.memory_limit && memory.host_peak_bytes <= memory.limit &&
          memory.device_peak_bytes <= memory.limit && memory.host_peak_bytes >= memory.host_bytes);
    CHECK(!frl_predictor_release(predictor) && !frl_model_release(model));
    CHECK_OK(frl_device_release(device));
}

/* Each row of x is added to each: 64 times rows squared elements, of which it gives the largest. */
static struct onnx greedy_model(void)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "rows,64");
    onnx_weight(&graph, "axis", FRL_INT64, "1", &(int64_t){1});
    onnx_node(&graph, "column = Unsqueeze x axis");
    onnx_node(&graph, "pairs = Add column x");
    onnx_node(&graph, "twice = Add pairs pairs");
    onnx_node(&graph, "y = ReduceMax twice axes=[1] keepdims=0");
    onnx_output(&graph, "y", FRL_FLOAT32, "rows,64");
    return onnx_finish(&graph);
}

static void running_out_of_real_memory_is_an_error_that_the_next_run_survives(void)
{
    if (!on_gpu())
        skip("the host may promise memory that it does not have");
    predictor = lone_predictor(greedy_model());
    CHECK_OK(run_versioned(predictor, 16, NULL));
    CHECK_FAILS(run_versioned(predictor, 40000, NULL), FRL_OUT_OF_MEMORY, "GPU is out of memory");
    CHECK_OK(run_versioned(predictor, 16, NULL));
    CHECK_OK(frl_predictor_release(predictor));
}

static void a_trim_frees_plans_and_arenas_and_clones_share_weights(void)
{
    frl_device device = open_device();
    frl_model model = load_model(device, versioned_model(1));
    frl_predictor clones[16];

    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    CHECK_OK(frl_device_trim(device));
    uint64_t bare = bytes_of(device);
    for (size_t i = 0; i < COUNT_OF(clones); i++)
        CHECK_OK(frl_predictor_clone(predictor, &clones[i]));
    CHECK(bytes_of(device) == bare && bare > sizeof(float[2][WIDTH][WIDTH]));
    for (size_t i = 0; i < COUNT_OF(clones); i++)
        CHECK_OK(run_versioned(clones[i], SHARED_ROWS + (int64_t)i, NULL));
    CHECK(bytes_of(device) > bare + sizeof(float[16][SHARED_ROWS][WIDTH]));
    CHECK(!frl_model_release(model) && !frl_device_trim(device));
    CHECK(bytes_of(device) == bare);
    for (size_t i = 0; i < COUNT_OF(clones); i++)
        CHECK(!run_versioned(clones[i], 1, NULL) && !frl_predictor_release(clones[i]));
    CHECK(!frl_predictor_release(predictor) && !frl_device_release(device));
}

static void the_plan_cache_is_bounded(void)
{
    predictor = lone_predictor(versioned_model(1));
    for (int64_t rows = 400; rows > 300; rows--)
        CHECK_OK(run_versioned(predictor, rows, NULL));
    int64_t blocks = probe_live_blocks();
    for (int64_t rows = 300; rows > 100; rows--)
        CHECK_OK(run_versioned(predictor, rows, NULL));
    CHECK(probe_live_blocks() == blocks);
    CHECK_OK(frl_predictor_release(predictor));
}

static void an_output_aliases_no_input_weight_or_other_output(void)
{
    struct onnx graph = {0};
    frl_tensor input = ones(1);

    onnx_input(&graph, "x", FRL_FLOAT32, NULL);
    onnx_weight(&graph, "weight", FRL_FLOAT32, "", &(float){1});
    onnx_node(&graph, "y = Abs x");
    onnx_node(&graph, "z = Identity y");
    for (const char *const *name = (const char *[]){"x", "weight", "y", "z", NULL}; *name; name++)
        onnx_output(&graph, *name, FRL_FLOAT32, NULL);
    predictor = lone_predictor(onnx_finish(&graph));
    for (int round = 0; round < 2; round++) {
        frl_tensor outputs[4] = {0};
        float *data = NULL;

        CHECK_OK(frl_predictor_run(predictor, &input, 1, outputs, 4));
        if (round == 1)
            CHECK_OK(frl_predictor_release(predictor));
        for (int i = 0; i < 4; i++) {
            CHECK(holds_only(outputs[i], 1) && !frl_tensor_data(outputs[i], (void **)&data));
            *data = 7;
            CHECK_OK(frl_tensor_release(outputs[i]));
        }
    }
    CHECK(holds_only(input, 1) && !frl_tensor_release(input));
}

RUN_CASES(CASE(cancelling_takes_effect_at_the_next_node),
          CASE(an_endless_loop_ends_by_deadline_or_from_another_thread),
          CASE(a_run_past_the_limit_fails_and_the_next_small_one_works),
          CASE(running_out_of_real_memory_is_an_error_that_the_next_run_survives),
          CASE(a_trim_frees_plans_and_arenas_and_clones_share_weights),
          CASE(the_plan_cache_is_bounded), CASE(an_output_aliases_no_input_weight_or_other_output))
