/* What is left behind: by many loads of the library, by many threads, and by a killed process. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "support/models.h"
#include "support/process.h"

/* A function of the copy of the library that was loaded by dlopen. */
#define LOADED(library, name) ((__typeof__(name) *)dlsym(library, #name))

static frl_model model;

/* The released library, which lies beside this program, and is not the one that it links. */
static void *open_library(void)
{
    char path[PATH_MAX] = "";

    CHECK(readlink("/proc/self/exe", path, sizeof path - NAME_MAX) > 0);
    snprintf(strrchr(path, '/'), NAME_MAX, "/libferrule.so");
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    CHECK(library);
    return library;
}

/* A tenth of the cycles come first, to warm up whatever is made once. */
static void check_flat(void (*cycle)(void), int count)
{
    /* NVIDIA's driver keeps some host memory of its own for each thread and stream it has seen. */
    int64_t noise_bytes = on_gpu() ? 4 << 20 : 256 << 10;

    for (int i = 0; i < count / 10; i++)
        cycle();
    int64_t memory = memory_in_use();
    int descriptors = folder_entries("/proc/self/fd");
    int threads = folder_entries("/proc/self/task");

    for (int i = 0; i < count; i++)
        cycle();
    printf("memory grew by %ld bytes\n", (long)(memory_in_use() - memory));
    fflush(stdout);
    CHECK(memory > 0 && memory_in_use() - memory < noise_bytes);
    CHECK(folder_entries("/proc/self/fd") == descriptors);
    AWAIT(folder_entries("/proc/self/task") <= threads);
}

static void open_run_and_close(void)
{
    static float x[SHARED_ROWS][WIDTH];
    frl_device_options options = {sizeof options, .threads = 2};
    void *library = open_library();
    frl_device device = {0};
    frl_predictor predictor = {0};
    frl_tensor input = {0}, output = {0};
    float *y = NULL;

    x[0][0] = 1;
    CHECK_OK(LOADED(library, frl_device_open)(device_name, &options, &device));
    CHECK_OK(LOADED(library, frl_model_load)(device, "model.onnx", NULL, &model));
    CHECK_OK(LOADED(library, frl_predictor_create)(model, &predictor));
    CHECK_OK(LOADED(library, frl_tensor_wrap)(FRL_FLOAT32, (int64_t[]){SHARED_ROWS, WIDTH}, 2, x,
                                              &input));
    CHECK_OK(LOADED(library, frl_predictor_run)(predictor, &input, 1, &output, 1));
    CHECK_OK(LOADED(library, frl_tensor_data)(output, (void **)&y));
    CHECK(*y == versioned_answer(1));
    CHECK_OK(LOADED(library, frl_tensor_release)(input));
    CHECK_OK(LOADED(library, frl_tensor_release)(output));
    CHECK_OK(LOADED(library, frl_device_release)(device));
    CHECK_OK(LOADED(library, frl_model_release)(model));
    CHECK_OK(LOADED(library, frl_predictor_release)(predictor));
    CHECK(dlclose(library) == 0);
}

static void a_thousand_dlopens_leave_all_flat(void)
{
    CHECK(onnx_save(versioned_model(1), "model.onnx"));
    check_flat(open_run_and_close, 1000);
}

static void dlclose_with_live_threads_and_handles_is_safe(void)
{
    void *library = open_library();
    frl_stream stream = {0};
    static struct gate gate;

    CHECK_OK(LOADED(library, frl_stream_create)((frl_device){0}, &stream));
    CHECK_OK(LOADED(library, frl_stream_call)(stream, gate_in_stream, &gate));
    AWAIT(gate.arrivals);
    CHECK(dlclose(library) == 0);
    gate.open = true;
    library = open_library();
    CHECK_OK(LOADED(library, frl_stream_wait)(stream, FRL_FOREVER));
    CHECK_OK(LOADED(library, frl_stream_release)(stream));
}

static void two_copies_of_the_library_refuse_each_others_handles(void)
{
    void *library = open_library();
    frl_event ours = {0}, theirs = {0};

    CHECK(!frl_event_create(&ours) && !LOADED(library, frl_event_create)(&theirs));
    CHECK_STATUS(frl_event_release(theirs), FRL_STALE_HANDLE);
    CHECK_STATUS(LOADED(library, frl_event_release)(ours), FRL_STALE_HANDLE);
    CHECK(!frl_event_release(ours) && !LOADED(library, frl_event_release)(theirs));
}

static void *call_once(void *unused)
{
    frl_predictor predictor = {0};

    CHECK_OK(frl_predictor_create(model, &predictor));
    CHECK_OK(run_versioned(predictor, 2, NULL));
    CHECK_OK(frl_predictor_release(predictor));
    CHECK_STATUS(frl_predictor_release(predictor), FRL_STALE_HANDLE);
    return NULL;
}

static void one_thread(void)
{
    join_thread(start_thread(call_once, NULL));
}

static void ten_thousand_calling_threads_leave_all_flat(void)
{
    frl_device device = open_device();

    model = load_model(device, versioned_model(1));
    check_flat(one_thread, 10000);
    CHECK(!frl_model_release(model) && !frl_device_release(device));
}

static bool maps_a_named_object(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[PATH_MAX];
    bool found = false;

    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "/dev/shm/") || strstr(line, "/SYSV");
    fclose(maps);
    return found;
}

static void work_until_killed(void)
{
    char folder[PATH_MAX];
    int descriptors = folder_entries("/proc/self/fd");
    frl_stream stream = {0};

    CHECK(getcwd(folder, sizeof folder) && setenv("TMPDIR", folder, 1) == 0);
    frl_predictor predictor = lone_predictor(endless_model());
    frl_tensor input = ones(SHARED_ROWS), output = ones(SHARED_ROWS);

    CHECK_OK(frl_stream_create((frl_device){0}, &stream));
    CHECK_OK(
        frl_predictor_run_with(predictor, &input, 1, &output, 1, RUN_OPTIONS(.stream = stream)));
    CHECK_STATUS(frl_stream_wait(stream, 0.2), FRL_NOT_READY);
    CHECK(!maps_a_named_object());
    CHECK(on_gpu() || folder_entries("/proc/self/fd") == descriptors);
    raise(SIGKILL);
}

static void nothing_outlives_sigkill(void)
{
    int status = 0;

    /* A helper process would be orphaned, and so become this one's child. */
    CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
    pid_t child = start_child(work_until_killed);
    CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) &&
          WTERMSIG(status) == SIGKILL);
    CHECK(waitpid(-1, &status, WNOHANG) == -1 && errno == ECHILD);
    CHECK(folder_entries(".") == 0);
}

RUN_CASES(CASE(a_thousand_dlopens_leave_all_flat),
          CASE(dlclose_with_live_threads_and_handles_is_safe),
          CASE(two_copies_of_the_library_refuse_each_others_handles),
          CASE(ten_thousand_calling_threads_leave_all_flat), CASE(nothing_outlives_sigkill))
