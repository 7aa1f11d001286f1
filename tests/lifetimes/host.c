/* The library as a guest: its threads, and the host's state that it must leave alone. */
#include <fcntl.h>
#include <fenv.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/models.h"
#include "support/process.h"

static void use_the_default_device(void)
{
    frl_model model = load_model((frl_device){0}, versioned_model(1));
    frl_predictor predictor = {0};

    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    CHECK(!frl_predictor_release(predictor) && !frl_model_release(model));
}

static void init_is_counted_and_keeps_the_threads_between_models(void)
{
    CHECK(setenv("FERRULE_THREADS", "4", 1) == 0);
    frl_shutdown();
    use_the_default_device();
    AWAIT(library_threads() == 0);
    CHECK(!frl_init() && !frl_init());
    use_the_default_device();
    frl_shutdown();
    AWAIT(library_threads() == 3);
    frl_shutdown();
    CHECK(probe_live_blocks() == 0);
}

static void the_default_thread_count_follows_the_affinity_mask(void)
{
    frl_device_info info = FRL_SIZED(frl_device_info);
    cpu_set_t one = {0};

    CPU_SET((size_t)sched_getcpu(), &one);
    CHECK(unsetenv("FERRULE_THREADS") == 0 && sched_setaffinity(0, sizeof one, &one) == 0);
    CHECK(!frl_device_get_info((frl_device){0}, &info) && info.threads == 1);
    CHECK(setenv("FERRULE_THREADS", "many", 1) == 0);
    CHECK_FAILS(frl_init(), FRL_INVALID_ARGUMENT, "FERRULE_THREADS is \"many\"");
}

/* This measures CPU time, which a busy machine does not add to. */
static void an_idle_pool_takes_under_one_percent_of_a_cpu(void)
{
    frl_predictor predictor = lone_predictor(versioned_model(1));
    frl_stream stream = {0};

    CHECK_OK(frl_stream_create((frl_device){0}, &stream));
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    /* A new thread's start is work, and under a sanitizer much of it. */
    sleep_seconds(0.3);
    double before = cpu_seconds();
    sleep_seconds(2);
    CHECK(cpu_seconds() - before < 0.02);
    CHECK(!frl_predictor_release(predictor) && !frl_stream_release(stream));
}

static void the_floating_point_state_is_restored(void)
{
    volatile float tiny = 1e-38F;

    CHECK(fesetround(FE_UPWARD) == 0 && feclearexcept(FE_ALL_EXCEPT) == 0);
    frl_model model = load_model((frl_device){0}, varied_model());
    frl_predictor predictor = {0};
    frl_tensor image = {0}, outputs[3] = {0};

    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_OK(frl_tensor_create((frl_device){0}, FRL_FLOAT32, (int64_t[]){1, 3, 8, 8}, 4, &image));
    CHECK(feclearexcept(FE_ALL_EXCEPT) == 0);
    CHECK_OK(frl_predictor_run(predictor, &image, 1, outputs, 3));
    CHECK(fetestexcept(FE_ALL_EXCEPT) == 0);
    CHECK(tiny / 16 > 0 && tiny + 1 > 1);
    for (int i = 0; i < 3; i++)
        CHECK_OK(frl_tensor_release(outputs[i]));
    CHECK(!frl_tensor_release(image) && !frl_predictor_release(predictor) &&
          !frl_model_release(model));
}

/* SIGUSR1 would end the process if any thread took it. */
static void no_thread_of_the_library_takes_the_hosts_signals(void)
{
    frl_stream stream = {0};
    sigset_t signals;
    int taken = 0;

    CHECK(!frl_init() && !frl_stream_create((frl_device){0}, &stream));
    use_the_default_device();
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR1);
    CHECK(pthread_sigmask(SIG_BLOCK, &signals, NULL) == 0 && kill(getpid(), SIGUSR1) == 0);
    sleep_seconds(0.05);
    CHECK(sigwait(&signals, &taken) == 0 && taken == SIGUSR1);
    CHECK_OK(frl_stream_release(stream));
    frl_shutdown();
}

static const char *output_of(void (*body)(void))
{
    static char text[1 << 14];
    int file = open("output", O_RDWR | O_CREAT | O_TRUNC, 0600);
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};

    CHECK(dup2(file, STDOUT_FILENO) >= 0 && dup2(file, STDERR_FILENO) >= 0);
    body();
    fflush(NULL);
    CHECK(dup2(saved[0], STDOUT_FILENO) >= 0 && dup2(saved[1], STDERR_FILENO) >= 0);
    text[max64(pread(file, text, sizeof text - 1, 0), 0)] = '\0';
    return text;
}

static void fail_and_shut_down_with_a_live_event(void)
{
    frl_device device = {0};
    frl_model model = {0};
    frl_event event = {0};

    CHECK(!frl_device_open("auto", NULL, &device) && !frl_event_create(&event));
    CHECK_STATUS(frl_model_load(device, "missing.onnx", NULL, &model), FRL_IO_ERROR);
    CHECK_OK(frl_device_release(device));
    frl_shutdown();
    CHECK_OK(frl_event_release(event));
}

static void nothing_is_printed_unasked(void)
{
    CHECK(unsetenv("FERRULE_DEBUG") == 0);
    CHECK(strcmp(output_of(fail_and_shut_down_with_a_live_event), "") == 0);
}

static void the_leak_report_lists_what_is_alive_and_where_it_was_made(void)
{
    CHECK(setenv("FERRULE_DEBUG", "leaks", 1) == 0);
    const char *report = output_of(fail_and_shut_down_with_a_live_event);

    CHECK(strstr(report, "event") && strstr(report, "frl_event_create"));
    CHECK(strstr(report, "lifetimes_host") && !strstr(report, "device"));
}

static void keep_notice(void *kept, frl_log_level level, const char *message)
{
    snprintf(kept, 256, "%s", message);
    frl_set_log_callback(NULL, NULL);
}

static void notices_reach_the_log_callback_which_may_call_the_library(void)
{
    char notice[256] = "";
    frl_device device = {0};

    frl_set_log_callback(keep_notice, notice);
    CHECK(!frl_device_open("auto", NULL, &device) && !frl_device_release(device));
    CHECK(strstr(notice, "auto chose"));
}

RUN_CASES(CASE(init_is_counted_and_keeps_the_threads_between_models),
          CASE(the_default_thread_count_follows_the_affinity_mask),
          CASE(an_idle_pool_takes_under_one_percent_of_a_cpu),
          CASE(the_floating_point_state_is_restored),
          CASE(no_thread_of_the_library_takes_the_hosts_signals), CASE(nothing_is_printed_unasked),
          CASE(the_leak_report_lists_what_is_alive_and_where_it_was_made),
          CASE(notices_reach_the_log_callback_which_may_call_the_library))
