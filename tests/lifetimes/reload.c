/* Replacing a model while it serves. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/models.h"

enum {
    SERVERS = 16,
    RELOADS = 1000
};

static const char path[] = "model.onnx";
static frl_device device;
static frl_model model;
static frl_predictor parent;
static _Atomic uint64_t newest_served;
static atomic_bool stopping;

static void start(struct onnx first)
{
    device = open_device();
    CHECK(onnx_save(first, path));
    CHECK_OK(frl_model_load(device, path, NULL, &model));
    CHECK_OK(frl_predictor_create(model, &parent));
}

static void finish(void)
{
    CHECK(!frl_predictor_release(parent) && !frl_model_release(model) &&
          !frl_device_release(device));
}

static frl_status reload_with(struct onnx next)
{
    CHECK(onnx_save(next, path));
    return frl_model_reload(model, path);
}

static uint64_t serving_version(frl_predictor predictor, int64_t rows)
{
    uint64_t version = 0;

    CHECK_OK(run_versioned(predictor, rows, RUN_OPTIONS(.version = &version)));
    return version;
}

static void *serve(void *seed)
{
    static _Thread_local frl_predictor clone;
    uint64_t random = (uintptr_t)seed;

    for (uint64_t last = 1; !stopping; sched_yield()) {
        frl_predictor previous = clone;

        CHECK_OK(frl_predictor_clone(previous.id && random % 2 ? previous : parent, &clone));
        CHECK_OK(frl_predictor_release(previous));
        uint64_t version = serving_version(
            clone, random_below(&random, 64) ? 1 + (int64_t)(random % 3) : SHARED_ROWS);

        CHECK(version >= last);
        last = version;
        for (uint64_t newest = newest_served; newest < version;)
            atomic_compare_exchange_weak(&newest_served, &newest, version);
    }
    CHECK_OK(frl_predictor_release(clone));
    return NULL;
}

static void sixteen_threads_serve_through_a_thousand_reloads(void)
{
    pthread_t threads[SERVERS];

    start(versioned_model(1));
    for (uintptr_t i = 0; i < SERVERS; i++)
        threads[i] = start_thread(serve, (void *)i);
    for (int version = 2; version <= RELOADS + 1; version++) {
        CHECK_OK(reload_with(versioned_model(version)));
        AWAIT(newest_served == (uint64_t)version);
    }
    stopping = true;
    for (int i = 0; i < SERVERS; i++)
        join_thread(threads[i]);
    finish();
}

static void *serve_across_a_reload(void *gate)
{
    uint64_t version = 0;

    CHECK_OK(run_versioned(
        parent, 1,
        RUN_OPTIONS(.version = &version, .profile = gate_in_run, .profile_context = gate)));
    CHECK(version == 1);
    return NULL;
}

static void a_run_in_flight_finishes_on_the_old_version(void)
{
    struct gate gate = {0};

    start(versioned_model(1));
    pthread_t runner = start_thread(serve_across_a_reload, &gate);
    AWAIT(gate.arrivals);
    CHECK_OK(reload_with(versioned_model(2)));
    gate.open = true;
    join_thread(runner);
    CHECK(serving_version(parent, 1) == 2);
    finish();
}

static void a_file_cut_anywhere_is_refused(void)
{
    struct onnx next = versioned_model(2);

    start(versioned_model(1));
    CHECK(onnx_save(next, path));
    /* Every cut near the two ends, where the structure is, and some through the weights. */
    for (off_t size = (off_t)next.size - 1; size >= 0;
         size -= size < 200 || size > (off_t)next.size - 600 ? 1 : 97) {
        CHECK(truncate(path, size) == 0);
        CHECK_FAILS(frl_model_reload(model, path), FRL_BAD_MODEL, path);
    }
    CHECK(unlink(path) == 0);
    CHECK_FAILS(frl_model_reload(model, path), FRL_IO_ERROR, "No such file");
    CHECK(serving_version(parent, 1) == 1);
    finish();
}

static struct onnx one_node(const char *line, const char *input, frl_dtype dtype,
                            const char *output)
{
    struct onnx graph = {0};

    onnx_input(&graph, input, dtype, NULL);
    onnx_node(&graph, line);
    onnx_output(&graph, output, dtype, NULL);
    return onnx_finish(&graph);
}

static void an_incompatible_file_is_refused(void)
{
    start(versioned_model(1));
    CHECK_FAILS(reload_with(one_node("y = Neg z", "z", FRL_FLOAT32, "y")), FRL_BAD_MODEL,
                "no input \"x\"");
    CHECK_FAILS(reload_with(one_node("z = Neg x", "x", FRL_FLOAT32, "z")), FRL_BAD_MODEL,
                "no output \"y\"");
    CHECK_FAILS(reload_with(one_node("y = Neg x", "x", FRL_INT64, "y")), FRL_BAD_MODEL,
                "is now int64");
    CHECK_FAILS(reload_with(one_node("y = Warp x", "x", FRL_FLOAT32, "y")), FRL_UNSUPPORTED,
                "Warp");
    CHECK(serving_version(parent, 1) == 1);
    CHECK_OK(reload_with(versioned_model(2)));
    CHECK(serving_version(parent, 1) == 2);
    finish();
}

static struct onnx difference_model(const char *first, const char *second)
{
    struct onnx graph = {0};

    onnx_input(&graph, first, FRL_FLOAT32, NULL);
    onnx_input(&graph, second, FRL_FLOAT32, NULL);
    onnx_node(&graph, "y = Sub a b");
    onnx_output(&graph, "y", FRL_FLOAT32, NULL);
    return onnx_finish(&graph);
}

static void the_first_order_and_its_names_stay(void)
{
    frl_value_info first = FRL_SIZED(frl_value_info);
    frl_tensor inputs[2] = {ones(1)}, output = {0};

    start(difference_model("a", "b"));
    CHECK_OK(frl_model_get_input(model, 0, &first));
    CHECK_OK(reload_with(difference_model("b", "a")));
    CHECK(strcmp(first.name, "a") == 0);
    CHECK_OK(frl_tensor_create(device, FRL_FLOAT32, NULL, 0, &inputs[1]));
    CHECK_OK(frl_predictor_run(parent, inputs, 2, &output, 1));
    CHECK(holds_only(output, 1));
    CHECK(!frl_tensor_release(inputs[0]) && !frl_tensor_release(inputs[1]) &&
          !frl_tensor_release(output));
    finish();
}

/* The library reads through this, so a test can change the file between any two of its reads. */
static int reads_until_change = -1;
static void (*change_file)(void);

__attribute__((visibility("default"))) ssize_t pread(int descriptor, void *data, size_t bytes,
                                                     off_t offset)
{
    if (reads_until_change >= 0 && reads_until_change-- == 0)
        change_file();
    return pread64(descriptor, data, bytes, offset);
}

static void overwrite_in_place(void)
{
    struct onnx other = versioned_model(99);
    int descriptor = open(path, O_WRONLY);

    CHECK(write(descriptor, other.data, other.size) == (ssize_t)other.size);
    CHECK(close(descriptor) == 0);
    free(other.data);
}

static void cut_in_half(void)
{
    CHECK(truncate(path, 16000) == 0);
}

static void replace_by_rename(void)
{
    CHECK(onnx_save(versioned_model(99), path));
}

/* Tells whether the change came before the reload's last read. */
static bool reload_changing(void (*change)(void), int reads, int version, frl_status *status)
{
    CHECK(onnx_save(versioned_model(version), path));
    change_file = change;
    reads_until_change = reads;
    *status = frl_model_reload(model, path);
    bool changed = reads_until_change < 0;
    reads_until_change = -1;
    return changed;
}

static void a_file_that_changes_at_any_read_is_refused(void)
{
    void (*const changes[])(void) = {overwrite_in_place, cut_in_half};
    frl_status status = FRL_OK;

    start(versioned_model(1));
    for (int serving = 1; serving <= 2; serving++) {
        int reads = 0;

        for (; reload_changing(changes[serving - 1], reads, serving + 1, &status); reads++) {
            CHECK_FAILS(status, FRL_IO_ERROR, "changed while it was being read");
            CHECK(serving_version(parent, 1) == (uint64_t)serving);
        }
        CHECK(status == FRL_OK && reads >= 3);
    }
    finish();
}

static void publishing_by_rename_disturbs_no_load(void)
{
    frl_status status = FRL_OK;
    int reads = 0;

    start(versioned_model(1));
    for (; reload_changing(replace_by_rename, reads, reads + 2, &status); reads++)
        CHECK(status == FRL_OK && serving_version(parent, 1) == (uint64_t)reads + 2);
    CHECK(reads >= 3);
    finish();
}

static void a_loaded_file_may_be_overwritten_and_deleted(void)
{
    start(versioned_model(1));
    overwrite_in_place();
    CHECK(serving_version(parent, 1) == 1);
    CHECK(truncate(path, 0) == 0 && serving_version(parent, 2) == 1);
    CHECK(unlink(path) == 0 && serving_version(parent, SHARED_ROWS) == 1);
    finish();
}

static void an_idle_predictor_keeps_no_old_weights_and_memory_stays_flat(void)
{
    frl_memory_info early = FRL_SIZED(frl_memory_info), late = early, first = early;
    frl_predictor idle = {0};

    start(versioned_model(1));
    CHECK_OK(frl_predictor_clone(parent, &idle));
    serving_version(idle, SHARED_ROWS);
    CHECK_OK(frl_device_get_memory(device, &first));
    for (int version = 2; version <= 201; version++) {
        if (version == 3)
            CHECK_OK(frl_device_get_memory(device, &early));
        CHECK_OK(reload_with(versioned_model(version)));
        for (int run = 0; run < 3; run++)
            serving_version(parent, SHARED_ROWS);
    }
    CHECK_OK(frl_device_get_memory(device, &late));
    CHECK(late.host_bytes == early.host_bytes && late.device_bytes == early.device_bytes);
    /* All that the idle one still holds is an arena and a plan, which a trim takes. */
    CHECK(!frl_device_trim(device) && !frl_device_get_memory(device, &late));
    CHECK(late.host_bytes + late.device_bytes < first.host_bytes + first.device_bytes);
    CHECK(!frl_predictor_release(idle) && !frl_device_get_memory(device, &early));
    CHECK(late.host_bytes == early.host_bytes && late.device_bytes == early.device_bytes);
    finish();
}

RUN_CASES(CASE(sixteen_threads_serve_through_a_thousand_reloads),
          CASE(a_run_in_flight_finishes_on_the_old_version), CASE(a_file_cut_anywhere_is_refused),
          CASE(an_incompatible_file_is_refused), CASE(the_first_order_and_its_names_stay),
          CASE(a_file_that_changes_at_any_read_is_refused),
          CASE(publishing_by_rename_disturbs_no_load),
          CASE(a_loaded_file_may_be_overwritten_and_deleted),
          CASE(an_idle_predictor_keeps_no_old_weights_and_memory_stays_flat))
