/* What a forked child can do with what it inherits. */
#include <stdlib.h>
#include <unistd.h>

#include "base/sanitizer.h"
#include "support/models.h"
#include "support/process.h"

static frl_device device;
static frl_model model;
static frl_predictor predictor;
static frl_stream stream;
static frl_event event;
static frl_tensor input, output;
static atomic_bool stopping;
static atomic_int runs;

static void start(void)
{
    device = open_device();
    model = load_model(device, versioned_model(1));
    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_OK(frl_stream_create(device, &stream));
    CHECK_OK(frl_event_create(&event));
    input = ones(8 * SHARED_ROWS);
    CHECK_OK(
        frl_tensor_create(device, FRL_FLOAT32, (int64_t[]){8 * SHARED_ROWS, WIDTH}, 2, &output));
    CHECK_OK(frl_predictor_run(predictor, &input, 1, &output, 1));
    CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
}

static void finish(void)
{
    CHECK(!frl_device_release(device) && !frl_model_release(model));
    CHECK(!frl_predictor_release(predictor) && !frl_stream_release(stream));
    CHECK(!frl_event_release(event) && !frl_tensor_release(input) && !frl_tensor_release(output));
}

static void *run_a_clone(void *unused)
{
    frl_predictor clone = {0};

    CHECK_OK(frl_predictor_clone(predictor, &clone));
    CHECK_OK(run_versioned(clone, SHARED_ROWS, NULL));
    CHECK_OK(frl_predictor_release(clone));
    return NULL;
}

static void use_the_cpu(void)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    /* A thread that has been joined may still be listed for a moment. */
    AWAIT(library_threads() == 0);
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    AWAIT(library_threads() == 2);
    pthread_t other = start_thread(run_a_clone, NULL);
    CHECK_OK(frl_model_get_info(model, &info));
    struct onnx next = versioned_model((int)info.version + 1);
    CHECK_OK(frl_model_reload_memory(model, next.data, next.size));
    free(next.data);
    run_a_clone(NULL);
    join_thread(other);
}

static void miss_the_gpu(void)
{
    frl_device another = {0};

    CHECK_FAILS(run_versioned(predictor, 1, NULL), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_FAILS(frl_tensor_copy(output, input), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_FAILS(frl_device_open(device_name, NULL, &another), FRL_DEVICE_UNAVAILABLE, "fork");
    device_name = "cpu";
    frl_predictor on_cpu = lone_predictor(versioned_model(1));
    CHECK(!run_versioned(on_cpu, SHARED_ROWS, NULL) && !frl_predictor_release(on_cpu));
}

static void child(void)
{
    (on_gpu() ? miss_the_gpu : use_the_cpu)();
    CHECK_FAILS(frl_stream_wait(stream, FRL_FOREVER), FRL_DEVICE_UNAVAILABLE, "fork");
    finish();
}

/* What lost threads held stays behind, so only the child of a quiet parent can end with nothing. */
static void child_of_a_quiet_parent(void)
{
    child();
    CHECK(probe_live_handles() == 0 && probe_live_blocks() == 0);
    AWAIT(library_threads() == 0);
}

static void a_child_runs_and_releases_when_the_pool_was_idle(void)
{
    start();
    for (int i = 0; i < 10; i++) {
        CHECK_OK(frl_predictor_run(predictor, &input, 1, &output, 1));
        finish_child(start_child(child_of_a_quiet_parent));
    }
    finish();
}

static void a_child_runs_and_releases_when_the_pool_was_asleep(void)
{
    start();
    sleep_seconds(0.1);
    finish_child(start_child(child_of_a_quiet_parent));
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    finish();
}

static void *keep_running(void *unused)
{
    for (; !stopping; runs++)
        CHECK_OK(frl_predictor_run(predictor, &input, 1, &output, 1));
    CHECK(holds_only(output, versioned_answer(1)));
    return NULL;
}

static void *keep_reloading(void *unused)
{
    for (int version = 2; !stopping; runs++) {
        struct onnx next = versioned_model(version++);

        CHECK_OK(frl_model_reload_memory(model, next.data, next.size));
        free(next.data);
        run_a_clone(NULL);
        CHECK_OK(frl_device_trim(device));
        while (version == 1000 && !stopping)
            run_a_clone(NULL);
    }
    return NULL;
}

static void fork_beside(void *(*work)(void *))
{
    start();
    pthread_t worker = start_thread(work, NULL);
    AWAIT(runs > 2);
    for (int i = 0; i < 30; i++)
        finish_child(start_child(child));
    stopping = true;
    join_thread(worker);
    finish();
}

static void a_child_runs_the_very_predictor_that_was_in_mid_run(void)
{
    fork_beside(keep_running);
}

static void a_child_reloads_the_very_model_that_was_in_mid_reload(void)
{
    if (FRL_ASAN)
        skip("AddressSanitizer's own allocator may be locked in the child");
    fork_beside(keep_reloading);
}

static void grandparent(void)
{
    if (!on_gpu())
        CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    finish_child(start_child(child_of_a_quiet_parent));
}

static void a_child_may_fork_again(void)
{
    start();
    finish_child(start_child(grandparent));
    finish();
}

static void child_of_a_busy_stream(void)
{
    frl_stream own = {0};

    CHECK_FAILS(frl_event_wait(event, FRL_FOREVER), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_FAILS(frl_stream_copy(stream, input, output), FRL_DEVICE_UNAVAILABLE, "fork");
    CHECK_OK(frl_stream_create(device, &own));
    CHECK(!frl_event_record(event, own) && !frl_event_wait(event, FRL_FOREVER));
    CHECK_OK(frl_stream_release(own));
    child();
}

static void inherited_streams_and_events_name_fork(void)
{
    struct gate gate = {0};

    start();
    CHECK_OK(frl_stream_call(stream, gate_in_stream, &gate));
    CHECK_OK(frl_event_record(event, stream));
    AWAIT(gate.arrivals);
    finish_child(start_child(child_of_a_busy_stream));
    gate.open = true;
    CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
    finish();
}

RUN_CASES(CASE(a_child_runs_and_releases_when_the_pool_was_idle),
          CASE(a_child_runs_and_releases_when_the_pool_was_asleep),
          CASE(a_child_runs_the_very_predictor_that_was_in_mid_run),
          CASE(a_child_reloads_the_very_model_that_was_in_mid_reload), CASE(a_child_may_fork_again),
          CASE(inherited_streams_and_events_name_fork))
