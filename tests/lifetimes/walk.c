/* A seeded random walk over the whole public interface, by threads that share their handles.
 *
 * A handle stays in the pool after its release, so stale ones are as common as live ones. Shared
 * tensors are only read: writing one that another thread reads would be the test's own race.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/models.h"

enum kind {
    DEVICE,
    MODEL,
    PREDICTOR,
    TENSOR,
    STREAM,
    EVENT,
    VARIABLE,
    COMM,
    READER,
    WRITER,
    PROFILER,
    KIND_COUNT
};

enum {
    WALKERS = 4,
    STEPS = 15000,
    POOL_SIZE = 3,
    MOST_LINES = 600
};

static _Atomic uint64_t pool[KIND_COUNT][POOL_SIZE];
static struct onnx model_bytes;
static atomic_int queued_steps;
/* By the line of the call: whether it was tried, and whether it ever succeeded. */
static atomic_bool tried[MOST_LINES], succeeded[MOST_LINES];
static _Thread_local uint64_t random_state;
static _Thread_local bool forged;

static uint64_t draw(uint64_t bound)
{
    return random_below(&random_state, bound);
}

static uint64_t pick(enum kind kind)
{
    uint64_t id = pool[kind][draw(POOL_SIZE)];
    uint64_t wrong_kind = pool[(kind + 1 + draw(KIND_COUNT - 1)) % KIND_COUNT][0];

    if (draw(8) != 0 || wrong_kind == 0)
        return draw(32) ? id : 0;
    forged = true;
    /* A flipped high bit is a generation that no slot reaches in this test. */
    return draw(2) ? wrong_kind : draw(2) ? random_state | 1 : id ^ 1ULL << (56 + draw(8));
}

#define ANY_DEVICE ((frl_device){pick(DEVICE)})
#define ANY_MODEL ((frl_model){pick(MODEL)})
#define ANY_PREDICTOR ((frl_predictor){pick(PREDICTOR)})
#define ANY_TENSOR ((frl_tensor){pick(TENSOR)})
#define ANY_STREAM ((frl_stream){pick(STREAM)})
#define ANY_EVENT ((frl_event){pick(EVENT)})
#define ANY_VARIABLE ((frl_variable){pick(VARIABLE)})
#define ANY_COMM ((frl_comm){pick(COMM)})
#define ANY_READER ((frl_npy_reader){pick(READER)})
#define ANY_WRITER ((frl_npy_writer){pick(WRITER)})
#define ANY_PROFILER ((frl_profiler){pick(PROFILER)})
#define OR_NULL(pointer) (draw(32) ? (pointer) : NULL)
#define CALL(call) (forged = false, judge(call, __LINE__))

static bool judge(frl_status status, int line)
{
    if (status == FRL_INTERNAL || status == FRL_OUT_OF_MEMORY || (forged && status == FRL_OK) ||
        (status != FRL_OK && !*frl_last_error()))
        check_failed(__FILE__, line, frl_status_name(status));
    tried[line] = true;
    if (status == FRL_OK)
        succeeded[line] = true;
    return status == FRL_OK;
}

static frl_status release(enum kind kind, uint64_t id)
{
    return kind == DEVICE      ? frl_device_release((frl_device){id})
           : kind == MODEL     ? frl_model_release((frl_model){id})
           : kind == PREDICTOR ? frl_predictor_release((frl_predictor){id})
           : kind == TENSOR    ? frl_tensor_release((frl_tensor){id})
           : kind == STREAM    ? frl_stream_release((frl_stream){id})
           : kind == EVENT     ? frl_event_release((frl_event){id})
           : kind == COMM      ? frl_comm_release((frl_comm){id})
           : kind == PROFILER  ? frl_profiler_release((frl_profiler){id})
           : kind == READER    ? frl_npy_reader_release((frl_npy_reader){id})
           : kind == WRITER    ? frl_npy_writer_release((frl_npy_writer){id})
                               : frl_variable_release((frl_variable){id});
}

static void share(enum kind kind, uint64_t id)
{
    if (id != 0)
        release(kind, atomic_exchange(&pool[kind][draw(POOL_SIZE)], id));
}

static void release_one(void)
{
    enum kind kind = (enum kind)draw(KIND_COUNT);

    CALL(release(kind, pick(kind)));
}

static void use_library(void)
{
    if (draw(2))
        CALL(frl_init());
    frl_shutdown();
    frl_set_log_callback(NULL, NULL);
    CHECK(frl_live_handles() < 1000 && *frl_version() && *frl_status_name((frl_status)draw(64)));
    CHECK(*frl_tensor_kind_name((frl_tensor_kind)draw(8)));
    CHECK(*frl_dtype_name((frl_dtype)draw(64)) && frl_dtype_size((frl_dtype)draw(64)) <= 16);
}

static void use_devices(void)
{
    frl_device_options options = {sizeof options, .threads = (int64_t)draw(5) - 1};
    frl_device_info info = FRL_SIZED(frl_device_info);
    frl_memory_info memory = FRL_SIZED(frl_memory_info);
    frl_device device = {0};

    if (draw(8) == 0)
        CALL(frl_device_open(OR_NULL(device_name), OR_NULL(&options), OR_NULL(&device)));
    share(DEVICE, device.id);
    CALL(frl_device_get_info(ANY_DEVICE, OR_NULL(&info)));
    CALL(frl_device_get_memory(ANY_DEVICE, OR_NULL(&memory)));
    CALL(frl_device_trim(ANY_DEVICE));
}

static void load_models(void)
{
    size_t size = draw(4) ? model_bytes.size : draw(model_bytes.size);
    const frl_model_parts parts = {sizeof parts, draw(8) ? NULL : "model.onnx",
                                   OR_NULL(model_bytes.data), size, draw(8) ? NULL : "model.onnx"};
    frl_model model = {0};

    switch (draw(24)) {
    case 0:
        CALL(frl_model_load(ANY_DEVICE, OR_NULL("model.onnx"), NULL, OR_NULL(&model)));
        break;
    case 1:
        CALL(frl_model_load_memory(ANY_DEVICE, OR_NULL(model_bytes.data), size, NULL, &model));
        break;
    case 2:
        CALL(frl_model_reload(ANY_MODEL, OR_NULL("model.onnx")));
        break;
    case 3:
        CALL(frl_model_reload_memory(ANY_MODEL, OR_NULL(model_bytes.data), size));
        break;
    case 4:
        CALL(frl_model_load_parts(ANY_DEVICE, OR_NULL(&parts), NULL, &model));
        break;
    case 5:
        CALL(frl_model_reload_parts(ANY_MODEL, OR_NULL(&parts)));
        break;
    }
    share(MODEL, model.id);
}

static void describe_models(void)
{
    frl_model_info info = FRL_SIZED(frl_model_info);
    frl_value_info value = FRL_SIZED(frl_value_info);
    frl_operator_info op = FRL_SIZED(frl_operator_info);
    frl_string text;
    size_t index = 0;

    /* The model has none of either. */
    CHECK(frl_model_get_default(ANY_MODEL, draw(2), OR_NULL(&value)) != FRL_OK);
    CHECK(frl_model_get_property(ANY_MODEL, draw(2), OR_NULL(&text), &text) != FRL_OK);
    CALL(frl_model_get_file(ANY_MODEL, draw(2), OR_NULL((char[16]){0}), draw(17)));
    CALL(frl_model_get_info(ANY_MODEL, OR_NULL(&info)));
    CALL(frl_model_get_input(ANY_MODEL, draw(2), OR_NULL(&value)));
    CALL(frl_model_get_output(ANY_MODEL, draw(2), OR_NULL(&value)));
    CALL(frl_model_get_operator(ANY_MODEL, draw(8), OR_NULL(&op)));
    CALL(frl_model_find_input(ANY_MODEL, OR_NULL(draw(2) ? "x" : "y"), OR_NULL(&index)));
    CALL(frl_model_find_output(ANY_MODEL, OR_NULL(draw(2) ? "x" : "y"), OR_NULL(&index)));
}

static void make_predictors(void)
{
    frl_predictor predictor = {0};

    if (draw(2))
        CALL(frl_predictor_create(ANY_MODEL, OR_NULL(&predictor)));
    else
        CALL(frl_predictor_clone(ANY_PREDICTOR, OR_NULL(&predictor)));
    share(PREDICTOR, predictor.id);
    CALL(frl_predictor_cancel(ANY_PREDICTOR));
}

static void run_predictors(void)
{
    frl_tensor input = ones(draw(16) ? 2 : SHARED_ROWS), own = ones(2), output = {0};

    if (CALL(frl_predictor_run(ANY_PREDICTOR, OR_NULL(&input), 1, OR_NULL(&output), 1)))
        CHECK(holds_only(output, versioned_answer(1)) && !frl_tensor_release(output));
    output.id = 0;
    CALL(frl_predictor_run(ANY_PREDICTOR, (frl_tensor[]){ANY_TENSOR, input}, draw(3), &output, 1));
    CALL(frl_predictor_run_with(
        ANY_PREDICTOR, (frl_tensor[]){ANY_TENSOR}, 1, &own, 1,
        RUN_OPTIONS(.stream = ANY_STREAM, .output_indices = &(size_t){draw(2)},
                    .single_threaded = draw(2), .timeout_seconds = (double)draw(2) * 1e-5)));
    share(TENSOR, output.id);
    CHECK(!frl_tensor_release(input) && !frl_tensor_release(own));
}

static void use_state(void)
{
    frl_tensor empty = ones(0), own = ones(2), value = {0};

    if (draw(8) == 0)
        CALL(frl_predictor_tie(ANY_PREDICTOR, draw(2), 0, draw(4) ? empty : ANY_TENSOR));
    CALL(frl_predictor_set_state(ANY_PREDICTOR, draw(2), draw(2) ? own : ANY_TENSOR));
    CALL(frl_predictor_run(ANY_PREDICTOR, NULL, 0, NULL, 0));
    CALL(frl_predictor_get_length(ANY_PREDICTOR, OR_NULL(&(int64_t){0})));
    CALL(frl_predictor_truncate(ANY_PREDICTOR, (int64_t)draw(4) - 1));
    CALL(frl_predictor_get_state(ANY_PREDICTOR, draw(2), OR_NULL(&value)));
    if (draw(4) == 0)
        CALL(frl_predictor_reset(ANY_PREDICTOR));
    share(TENSOR, value.id);
    CHECK(!frl_tensor_release(empty) && !frl_tensor_release(own));
}

static void make_tensors(void)
{
    static float constant[4 * WIDTH];
    int64_t shape[] = {(int64_t)draw(5) - 1, draw(8) ? WIDTH : INT64_MAX};
    frl_import_options options = {sizeof options, .strides = (int64_t[]){0, (int64_t)draw(2)}};
    frl_dtype dtype = draw(4) ? FRL_FLOAT32 : (frl_dtype)draw(32);
    frl_tensor made[11] = {0};
    const frl_map map = {draw(3), OR_NULL(shape), constant};

    CALL(frl_tensor_wrap(FRL_FLOAT32, OR_NULL(shape), 2, OR_NULL(constant), OR_NULL(&made[0])));
    CALL(frl_tensor_import(FRL_FLOAT32, shape, draw(3), constant, OR_NULL(&options), &made[1]));
    CALL(frl_tensor_create(ANY_DEVICE, dtype, OR_NULL(shape), 2, OR_NULL(&made[2])));
    if (draw(8) == 0)
        CALL(frl_tensor_create_staging(ANY_DEVICE, dtype, shape, 2, OR_NULL(&made[3])));
    CALL(frl_tensor_create_sequence(dtype, (frl_tensor[]){ANY_TENSOR}, 1, OR_NULL(&made[4])));
    CALL(frl_tensor_create_absent(OR_NULL(&made[5])));
    CALL(frl_tensor_create_map(draw(8) ? FRL_INT64 : FRL_FLOAT32, dtype, OR_NULL(&map),
                               OR_NULL(&made[9])));
    CALL(frl_tensor_create_map_sequence(FRL_INT64, dtype, OR_NULL(&map), draw(2),
                                        OR_NULL(&made[10])));
    CALL(frl_tensor_get_map(draw(2) ? made[10] : ANY_TENSOR, draw(2), OR_NULL(&(frl_map){0})));
    CALL(frl_tensor_get_item(draw(2) ? made[draw(2) ? 4 : 10] : ANY_TENSOR, draw(2),
                             OR_NULL(&made[6])));
    CALL(frl_tensor_convert(ANY_TENSOR, dtype, OR_NULL(&made[7])));
    CALL(frl_tensor_load_npy(OR_NULL("tensor.npy"), OR_NULL(&made[8])));
    for (size_t i = 0, chosen = draw(COUNT_OF(made)); i < COUNT_OF(made); i++) {
        if (i == chosen)
            share(TENSOR, made[i].id);
        else
            CHECK_OK(frl_tensor_release(made[i]));
    }
}

static void use_tensors(void)
{
    frl_tensor_info info = FRL_SIZED(frl_tensor_info);
    struct DLManagedTensorVersioned *exported = NULL;
    frl_tensor own = ones(2), imported = {0};
    void *data = NULL;

    CALL(frl_tensor_get_info(ANY_TENSOR, OR_NULL(&info)));
    CALL(frl_tensor_data(ANY_TENSOR, OR_NULL(&data)));
    CALL(frl_tensor_copy(ANY_TENSOR, own));
    if (draw(16) == 0)
        CALL(frl_tensor_save_npy(ANY_TENSOR, OR_NULL("tensor.npy")));
    if (CALL(frl_tensor_to_dlpack(ANY_TENSOR, OR_NULL(&exported)))) {
        frl_device device = open_device();

        CHECK(CALL(frl_tensor_from_dlpack(device, exported, &imported)));
        CHECK_OK(frl_device_release(device));
    }
    share(TENSOR, imported.id);
    CHECK_OK(frl_tensor_release(own));
}

static void apply_operations(void)
{
    int64_t arguments[] = {(int64_t)draw(4) - 1, (int64_t)draw(3), 2, 0, (int64_t)draw(3) - 1, 1};
    frl_apply_options options = {sizeof options, OR_NULL(arguments), draw(2) ? 1 : draw(7), 1e-5F,
                                 !draw(8)};
    frl_tensor own = ones(2), shared = {0};
    frl_variable made[2] = {0};
    size_t count = 1 + draw(3);

    CALL(frl_variable_create(draw(2) ? own : ANY_TENSOR, OR_NULL(&made[0])));
    CALL(frl_variable_set_stop_gradient(draw(2) ? made[0] : ANY_VARIABLE, !draw(4)));
    frl_variable inputs[] = {draw(2) ? made[0] : ANY_VARIABLE, ANY_VARIABLE, ANY_VARIABLE};
    CALL(frl_variable_apply((frl_operation)draw(FRL_OP_SLICE + 2), inputs, count, OR_NULL(&options),
                            &made[1]));
    CALL(frl_variable_get_tensor(ANY_VARIABLE, OR_NULL(&shared)));
    share(VARIABLE, made[made[1].id != 0].id);
    CHECK(!frl_tensor_release(own) && !frl_tensor_release(shared));
    if (made[1].id != 0)
        CHECK_OK(frl_variable_release(made[0]));
}

static void use_gradients(void)
{
    frl_variable_info info = FRL_SIZED(frl_variable_info);
    frl_tensor gradient = {0};

    CALL(frl_variable_get_info(ANY_VARIABLE, OR_NULL(&info)));
    CALL(frl_variable_retain_grad(ANY_VARIABLE));
    CALL(frl_variable_backward(ANY_VARIABLE, draw(2) ? (frl_tensor){0} : ANY_TENSOR, draw(2)));
    CALL(frl_variable_get_grad(ANY_VARIABLE, OR_NULL(&gradient)));
    CALL(frl_variable_clear_grad(ANY_VARIABLE, draw(2)));
    if (draw(8) == 0)
        CALL(frl_variable_detach(ANY_VARIABLE));
    CHECK_OK(frl_tensor_release(gradient));
}

static void step(void);

static void step_in_callback(void *seed, frl_status status)
{
    random_state = (uintptr_t)seed;
    step();
    queued_steps--;
}

static void use_streams(void)
{
    frl_stream stream = {0};
    frl_tensor own = ones(2);

    if (draw(4) == 0)
        CALL(frl_stream_create(ANY_DEVICE, OR_NULL(&stream)));
    share(STREAM, stream.id);
    CALL(frl_stream_copy(ANY_STREAM, ANY_TENSOR, own));
    queued_steps++;
    if (!CALL(frl_stream_call(ANY_STREAM, OR_NULL(step_in_callback), (void *)draw(1ULL << 39))))
        queued_steps--;
    CALL(frl_stream_fail(ANY_STREAM, draw(2) ? FRL_CANCELLED : FRL_OK, OR_NULL("on purpose")));
    CALL(frl_stream_query(ANY_STREAM));
    CALL(frl_stream_wait(ANY_STREAM, 1e-4));
    CHECK_OK(frl_tensor_release(own));
}

static void use_events(void)
{
    frl_event event = {0};
    double seconds = 0;

    if (draw(4) == 0)
        CALL(frl_event_create(OR_NULL(&event)));
    share(EVENT, event.id);
    CALL(frl_event_record(ANY_EVENT, ANY_STREAM));
    CALL(frl_stream_wait_event(ANY_STREAM, ANY_EVENT));
    CALL(frl_event_wait(ANY_EVENT, 1e-4));
    CALL(frl_event_query(ANY_EVENT));
    CALL(frl_event_elapsed(ANY_EVENT, ANY_EVENT, OR_NULL(&seconds)));
}

static void use_collectives(void)
{
    const frl_reduction reduction = (frl_reduction)draw(5);
    const uint64_t count = draw(4) ? 2 * WIDTH : draw(1000), place = draw(4) ? 0 : ~draw(9);
    const frl_stream stream = draw(4) ? (frl_stream){0} : ANY_STREAM;
    frl_comm_info info = FRL_SIZED(frl_comm_info);
    frl_tensor own = ones(2), result = ones(2);
    frl_comm comm = {0};
    frl_comm_id id;

    if (draw(8) == 0 && CALL(frl_comm_create_id(&id)))
        CALL(frl_comm_join(OR_NULL(&id), (int32_t)draw(2), 1, NULL, OR_NULL(&comm)));
    else if (draw(8) == 0)
        CALL(frl_comm_join_world(NULL, OR_NULL(&comm)));
    share(COMM, comm.id);
    CALL(frl_comm_get_info(ANY_COMM, OR_NULL(&info)));
    CALL(frl_comm_refuse(ANY_COMM, OR_NULL("no")));
    CALL(frl_comm_barrier(ANY_COMM, stream));
    CALL(frl_comm_broadcast(ANY_COMM, own, (int32_t)draw(3) - 1, (frl_stream){0}));
    CALL(frl_comm_reduce(ANY_COMM, ANY_TENSOR, result, reduction, 0, (frl_stream){0}));
    CALL(frl_comm_all_reduce(ANY_COMM, own, own, reduction, (frl_stream){0}));
    CALL(frl_comm_reduce_scatter(ANY_COMM, ANY_TENSOR, result, reduction, (frl_stream){0}));
    CALL(frl_comm_reduce_scatter_v(ANY_COMM, own, &count, &place, result, reduction,
                                   (frl_stream){0}));
    CALL(frl_comm_scatter(ANY_COMM, ANY_TENSOR, result, 0, (frl_stream){0}));
    CALL(frl_comm_all_gather(ANY_COMM, ANY_TENSOR, result, (frl_stream){0}));
    CALL(frl_comm_all_to_all(ANY_COMM, ANY_TENSOR, result, (frl_stream){0}));
    /* A lone rank has no peer. */
    CHECK(frl_comm_send(ANY_COMM, own, (int32_t)draw(2), (frl_stream){0}) != FRL_OK);
    CHECK(frl_comm_receive(ANY_COMM, own, (int32_t)draw(2), (frl_stream){0}) != FRL_OK);
    CHECK(frl_comm_send_receive(ANY_COMM, own, 1, result, 0, (frl_stream){0}) != FRL_OK);
    CALL(frl_comm_all_to_all_v(ANY_COMM, own, OR_NULL(&count), &place, result, &count, NULL,
                               (frl_stream){0}));
    CALL(frl_comm_all_gather_v(ANY_COMM, own, result, OR_NULL(&count), OR_NULL(&place), stream));
    CHECK(!frl_tensor_release(own) && !frl_tensor_release(result));
}

static void use_files(void)
{
    frl_npy_info info = FRL_SIZED(frl_npy_info);
    frl_npy_reader reader = {0};
    frl_npy_writer writer = {0};
    frl_tensor rows = {0};

    if (draw(8) == 0) {
        CALL(frl_npy_reader_open(OR_NULL("rows.npy"), OR_NULL(&reader)));
        CALL(frl_npy_writer_create(OR_NULL("rows.npy"), OR_NULL(&writer)));
    }
    share(READER, reader.id);
    share(WRITER, writer.id);
    CALL(frl_npy_reader_get_info(ANY_READER, OR_NULL(&info)));
    CALL(frl_npy_reader_read(ANY_READER, draw(4) - 1, draw(4) - 1, OR_NULL(&rows)));
    share(TENSOR, rows.id);
    CALL(frl_npy_writer_write(ANY_WRITER, ANY_TENSOR));
    if (draw(32) == 0)
        CALL(frl_npy_writer_finish(ANY_WRITER));
}

static void check_total(void *unused, const frl_profile_step *total)
{
    CHECK(total->calls > 0);
}

static void use_diagnostics(void)
{
    static const char npy[] = "\x93NUMPY\1\0\x3a\0"
                              "{'descr': '|u1', 'fortran_order': False, 'shape': (1,), }\n\7";
    frl_comparison comparison = FRL_SIZED(frl_comparison);
    frl_profiler profiler = {0};
    frl_tensor x = ones(2), y = {0}, loaded = {0};

    if (draw(8) == 0)
        CALL(frl_profiler_create(OR_NULL(&profiler)));
    share(PROFILER, profiler.id);
    CALL(
        frl_predictor_run_with(ANY_PREDICTOR, &x, 1, &y, 1, RUN_OPTIONS(.profiler = ANY_PROFILER)));
    CALL(frl_profiler_totals(ANY_PROFILER, (frl_profile_grouping)draw(5), check_total, NULL));
    if (draw(32) == 0)
        CALL(frl_profiler_save_trace(ANY_PROFILER, OR_NULL("trace.json")));
    CALL(frl_tensor_compare(ANY_TENSOR, ANY_TENSOR, 0, OR_NULL(&comparison)));
    CALL(frl_tensor_load_npy_memory(OR_NULL(npy), sizeof npy - 1 - draw(2), OR_NULL(&loaded)));
    CHECK(frl_last_errno() >= 0);
    release(TENSOR, x.id);
    release(TENSOR, y.id);
    release(TENSOR, loaded.id);
}

static void step(void)
{
    static void (*const moves[])(void) = {
        release_one,     use_library,      use_devices,   load_models,     describe_models,
        make_predictors, run_predictors,   make_tensors,  use_tensors,     use_streams,
        use_events,      apply_operations, use_gradients, use_collectives, use_files,
        use_state,       use_diagnostics};

    moves[draw(COUNT_OF(moves))]();
}

static void *walk(void *seed)
{
    random_state = (uintptr_t)seed;
    for (int i = 0; i < (on_gpu() ? STEPS / 5 : STEPS); i++)
        step();
    return NULL;
}

/* WALK_SEED chooses another walk. */
static void a_random_walk_crashes_nothing_and_leaks_nothing(void)
{
    uintptr_t seed = getenv("WALK_SEED") ? strtoull(getenv("WALK_SEED"), NULL, 10) : 0;
    pthread_t threads[WALKERS];

    model_bytes = versioned_model(1);
    CHECK(onnx_save(versioned_model(1), "model.onnx"));
    for (uintptr_t i = 0; i < WALKERS; i++)
        threads[i] = start_thread(walk, (void *)(seed * WALKERS + i));
    for (int i = 0; i < WALKERS; i++)
        join_thread(threads[i]);
    AWAIT(queued_steps == 0);
    for (int i = 0; i < KIND_COUNT * POOL_SIZE; i++)
        release((enum kind)(i / POOL_SIZE), pool[i / POOL_SIZE][i % POOL_SIZE]);
    for (int line = 0; line < MOST_LINES; line++) {
        if (tried[line] && !succeeded[line])
            check_failed(__FILE__, line, "this call never succeeded, so the walk is too shallow");
    }
    free(model_bytes.data);
}

RUN_CASES(CASE(a_random_walk_crashes_nothing_and_leaks_nothing))
