/* Exiting, shutting down and releasing while other threads run. */
#include <stdlib.h>
#include <unistd.h>

#include "support/models.h"

enum {
    RUNNERS = 4
};

static frl_model model;
static frl_predictor predictor;
static frl_tensor input, output;
static struct gate gate;
static atomic_int runs;
static atomic_bool stopping;

static void *run_for_ever(void *unused)
{
    for (int64_t rows = 1; !stopping; rows = rows % (2 * SHARED_ROWS) + 37, runs++) {
        frl_predictor own = {0};

        CHECK_OK(frl_predictor_create(model, &own));
        for (int i = 0; i < 3; i++) {
            frl_status status = run_versioned(own, rows, NULL);

            CHECK(status == FRL_OK || (on_gpu() && status == FRL_DEVICE_UNAVAILABLE));
        }
        CHECK_OK(frl_predictor_release(own));
    }
    return NULL;
}

static void *reload_for_ever(void *unused)
{
    for (int version = 2;;) {
        struct onnx next = versioned_model(version);

        version += frl_model_reload_memory(model, next.data, next.size) == FRL_OK;
        free(next.data);
        sleep_seconds(version < 1000 ? 1e-3 : 1e3);
    }
    return NULL;
}

static void exit_under_load(void)
{
    frl_device device = open_device();
    frl_stream stream = {0};

    atexit(frl_shutdown);
    model = load_model(device, versioned_model(1));
    CHECK_OK(frl_predictor_create(load_model(device, endless_model()), &predictor));
    CHECK_OK(frl_stream_create(device, &stream));
    input = ones(SHARED_ROWS);
    output = ones(SHARED_ROWS);
    CHECK_OK(
        frl_predictor_run_with(predictor, &input, 1, &output, 1, RUN_OPTIONS(.stream = stream)));
    for (int i = 0; i <= RUNNERS; i++)
        start_thread(i < RUNNERS ? run_for_ever : reload_for_ever, NULL);
    AWAIT(runs > getpid() % 16);
    exit(0);
}

static void exit_while_threads_run_reload_and_stream(void)
{
    for (int i = 0; i < (on_gpu() ? 5 : 25); i++)
        finish_child(start_child(exit_under_load));
}

static void exit_now(void *context, const frl_profile_step *step)
{
    exit(0);
}

static void exit_from_inside_a_run(void)
{
    run_versioned(lone_predictor(versioned_model(1)), SHARED_ROWS,
                  RUN_OPTIONS(.profile = exit_now));
    CHECK(false);
}

static void *load_run_and_release(void *unused)
{
    for (; !stopping; runs++) {
        frl_model own = load_model((frl_device){0}, versioned_model(1));
        frl_predictor runner = {0};

        CHECK_OK(frl_predictor_create(own, &runner));
        CHECK_OK(frl_model_release(own));
        CHECK_OK(run_versioned(runner, SHARED_ROWS, NULL));
        CHECK_OK(frl_predictor_release(runner));
    }
    return NULL;
}

/* The default device comes and goes all the while. */
static void shutdown_harms_no_other_thread(void)
{
    pthread_t threads[] = {start_thread(load_run_and_release, NULL),
                           start_thread(load_run_and_release, NULL)};

    for (int i = 0; runs < 200; i++) {
        if (i % 3 == 0)
            CHECK_OK(frl_init());
        sleep_seconds(1e-4);
        frl_shutdown();
    }
    stopping = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
}

static void *run_through_the_gate(void *unused)
{
    CHECK_OK(frl_predictor_run_with(predictor, &input, 1, &output, 1,
                                    RUN_OPTIONS(.profile = gate_in_run, .profile_context = &gate)));
    return NULL;
}

static void a_run_finishes_though_all_it_uses_is_released(void)
{
    frl_device device = open_device();

    model = load_model(device, versioned_model(1));
    CHECK_OK(frl_predictor_create(model, &predictor));
    input = ones(SHARED_ROWS);
    pthread_t runner = start_thread(run_through_the_gate, NULL);

    AWAIT(gate.arrivals);
    CHECK_OK(frl_device_trim(device));
    CHECK_OK(frl_device_release(device));
    CHECK_OK(frl_model_release(model));
    CHECK_OK(frl_predictor_release(predictor));
    CHECK_OK(frl_tensor_release(input));
    frl_shutdown();
    CHECK_FAILS(run_versioned(predictor, 1, NULL), FRL_STALE_HANDLE, "has been released");
    gate.open = true;
    join_thread(runner);
    CHECK(holds_only(output, versioned_answer(1)));
    CHECK_OK(frl_tensor_release(output));
}

static void a_busy_predictor_says_so_and_can_be_cloned(void)
{
    frl_predictor clone = {0};

    predictor = lone_predictor(versioned_model(1));
    input = ones(SHARED_ROWS);
    output = ones(SHARED_ROWS);
    pthread_t runner = start_thread(run_through_the_gate, NULL);

    AWAIT(gate.arrivals);
    CHECK_FAILS(run_versioned(predictor, 1, NULL), FRL_BUSY, "clone");
    CHECK_OK(frl_predictor_clone(predictor, &clone));
    CHECK_OK(run_versioned(clone, SHARED_ROWS, NULL));
    gate.open = true;
    join_thread(runner);
    CHECK(holds_only(output, versioned_answer(1)));
    CHECK_OK(run_versioned(predictor, 1, NULL));
    CHECK(!frl_predictor_release(predictor) && !frl_predictor_release(clone));
    CHECK(!frl_tensor_release(input) && !frl_tensor_release(output));
}

static void *run_and_then_release(void *releases)
{
    for (int i = 0; i < 3; i++) {
        frl_status status = run_versioned(predictor, SHARED_ROWS, NULL);

        CHECK(status == FRL_OK || status == FRL_BUSY || status == FRL_STALE_HANDLE);
    }
    *(atomic_int *)releases += frl_predictor_release(predictor) == FRL_OK;
    return NULL;
}

static void of_racing_releases_exactly_one_succeeds(void)
{
    for (int round = 0; round < 50; round++) {
        pthread_t threads[RUNNERS];
        atomic_int releases = 0;

        predictor = lone_predictor(versioned_model(1));
        for (int i = 0; i < RUNNERS; i++)
            threads[i] = start_thread(run_and_then_release, &releases);
        for (int i = 0; i < RUNNERS; i++)
            join_thread(threads[i]);
        CHECK(releases == 1 && probe_live_blocks() == 0);
    }
}

static void a_trim_makes_no_run_fail(void)
{
    frl_device device = open_device();

    model = load_model(device, versioned_model(1));
    pthread_t threads[] = {start_thread(run_for_ever, NULL), start_thread(run_for_ever, NULL)};

    while (runs < 100)
        CHECK_OK(frl_device_trim(device));
    stopping = true;
    join_thread(threads[0]);
    join_thread(threads[1]);
    CHECK(!frl_model_release(model) && !frl_device_release(device));
}

RUN_CASES(CASE(exit_while_threads_run_reload_and_stream), CASE(exit_from_inside_a_run),
          CASE(shutdown_harms_no_other_thread), CASE(a_run_finishes_though_all_it_uses_is_released),
          CASE(a_busy_predictor_says_so_and_can_be_cloned),
          CASE(of_racing_releases_exactly_one_succeeds), CASE(a_trim_makes_no_run_fail))
