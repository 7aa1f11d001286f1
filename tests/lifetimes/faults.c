/* Every allocation, file read and thread start, failed in turn. */
#include <stdio.h>
#include <string.h>

#include "support/fault_sweep.h"
#include "support/models.h"
#include "support/process.h"

enum {
    OUTPUTS = 3
};

static const char path[] = "model.onnx";
static frl_device device;
static frl_model model;
static frl_predictor predictor;
static frl_tensor input, outputs[OUTPUTS], expected[OUTPUTS];
static frl_stream stream;
static frl_event event;

/* Each kind of fault must have found `least` places or more, or the sweep proved nothing. */
static void sweep(struct fault_trial trial, const int64_t least[3])
{
    for (enum fault_kind kind = FAULT_ALLOCATION; kind <= FAULT_DEVICE_ALLOCATION; kind++) {
        int64_t places = sweep_faults(&trial, kind);

        printf("%ld places of kind %d\n", (long)places, kind);
        fflush(stdout);
        if (kind < FAULT_DEVICE_ALLOCATION && !(on_gpu() && kind == FAULT_THREAD_START))
            CHECK(places >= least[kind - FAULT_ALLOCATION]);
    }
}

static void release_all(void *unused)
{
    CHECK(!frl_predictor_release(predictor) && !frl_model_release(model));
    CHECK(!frl_stream_release(stream) && !frl_event_release(event) && !frl_device_release(device));
    device.id = model.id = predictor.id = stream.id = event.id = 0;
    for (int i = 0; i < OUTPUTS; i++) {
        CHECK_OK(frl_tensor_release(outputs[i]));
        outputs[i].id = 0;
    }
}

static void open_it(void *unused)
{
    device = open_device();
}

static frl_status load(void *unused)
{
    return frl_model_load(device, path, NULL, &model);
}

static void load_it(void *unused)
{
    open_it(NULL);
    CHECK_OK(load(NULL));
    CHECK_OK(frl_predictor_create(model, &predictor));
}

static frl_status run(void *unused)
{
    return frl_predictor_run(predictor, &input, 1, outputs, OUTPUTS);
}

static void check_answers(void *unused)
{
    if (predictor.id == 0)
        CHECK_OK(frl_predictor_create(model, &predictor));
    if (outputs[0].id == 0)
        CHECK_OK(run(NULL));
    for (int i = 0; i < OUTPUTS; i++) {
        frl_tensor_info actual = FRL_SIZED(frl_tensor_info), wanted = actual;

        CHECK(!frl_tensor_get_info(outputs[i], &actual) &&
              !frl_tensor_get_info(expected[i], &wanted));
        CHECK(actual.count == wanted.count && actual.count > 0);
        CHECK(memcmp(actual.data, wanted.data, actual.count * frl_dtype_size(actual.dtype)) == 0);
    }
}

static void check_and_release(void *unused)
{
    check_answers(NULL);
    release_all(NULL);
}

static void sweep_varied(struct fault_trial trial, const int64_t least[3])
{
    /* Large enough for the run to start its threads. */
    static float image[3 * 20 * 20] = {1, -2, 3};

    CHECK(onnx_save(varied_model(), path));
    CHECK_OK(frl_tensor_wrap(FRL_FLOAT32, (int64_t[]){1, 3, 20, 20}, 4, image, &input));
    load_it(NULL);
    CHECK_OK(frl_predictor_run(predictor, &input, 1, expected, OUTPUTS));
    release_all(NULL);
    sweep(trial, least);
    CHECK_OK(frl_tensor_release(input));
    for (int i = 0; i < OUTPUTS; i++)
        CHECK_OK(frl_tensor_release(expected[i]));
}

static void check_no_model(void *unused)
{
    CHECK(model.id == 0);
}

static void a_load_survives_every_fault(void)
{
    sweep_varied((struct fault_trial){open_it, load, check_no_model, check_and_release},
                 (int64_t[]){50, 3, 0});
}

static frl_status reload(void *unused)
{
    return frl_model_reload(model, path);
}

static void check_old_version_serves(void *unused)
{
    frl_model_info info = FRL_SIZED(frl_model_info);

    CHECK(!frl_model_get_info(model, &info) && info.version == 1);
    check_answers(NULL);
}

static void a_reload_survives_every_fault(void)
{
    sweep_varied((struct fault_trial){load_it, reload, check_old_version_serves, check_and_release},
                 (int64_t[]){50, 3, 0});
}

static void check_no_outputs(void *unused)
{
    CHECK((outputs[0].id | outputs[1].id | outputs[2].id) == 0);
}

static void planning_and_running_survive_every_fault(void)
{
    sweep_varied((struct fault_trial){load_it, run, check_no_outputs, check_and_release},
                 (int64_t[]){30, 0, 2});
}

#define STEP(call)                  \
    do {                            \
        frl_status status = (call); \
        if (status != FRL_OK)       \
            return status;          \
    } while (0)

static void do_nothing(void *context, frl_status status)
{
}

static frl_status queue_work(void *unused)
{
    const int64_t shape[] = {SHARED_ROWS, WIDTH};

    STEP(frl_device_open(device_name, &(frl_device_options){sizeof(frl_device_options), 2},
                         &device));
    STEP(load(NULL));
    STEP(frl_predictor_create(model, &predictor));
    STEP(frl_stream_create(device, &stream));
    STEP(frl_event_create(&event));
    STEP(frl_tensor_create(device, FRL_FLOAT32, shape, 2, &outputs[0]));
    STEP(frl_tensor_create_staging(device, FRL_FLOAT32, shape, 2, &outputs[1]));
    /* A wait after each job, so that the faults come in one order. */
    STEP(frl_predictor_run_with(predictor, &input, 1, outputs, 1, RUN_OPTIONS(.stream = stream)));
    STEP(frl_stream_wait(stream, FRL_FOREVER));
    STEP(frl_stream_copy(stream, outputs[0], outputs[1]));
    STEP(frl_stream_wait(stream, FRL_FOREVER));
    STEP(frl_stream_call(stream, do_nothing, NULL));
    STEP(frl_event_record(event, stream));
    STEP(frl_stream_wait_event(stream, event));
    return frl_stream_wait(stream, FRL_FOREVER);
}

static void drain_and_release(void *unused)
{
    if (stream.id != 0)
        CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
    release_all(NULL);
}

static void check_queued_work(void *unused)
{
    CHECK(holds_only(outputs[1], versioned_answer(1)));
    release_all(NULL);
}

static void devices_streams_and_events_survive_every_fault(void)
{
    CHECK(onnx_save(versioned_model(1), path));
    input = ones(SHARED_ROWS);
    sweep((struct fault_trial){NULL, queue_work, drain_and_release, check_queued_work},
          (int64_t[]){40, 3, 2});
    CHECK_OK(frl_tensor_release(input));
}

static struct DLManagedTensorVersioned *shared;

static frl_status take_back(void)
{
    frl_tensor tensor = {0};

    STEP(frl_tensor_from_dlpack(device, shared, &tensor));
    shared = NULL;
    return frl_tensor_release(tensor);
}

static void release_tensors(void *unused)
{
    if (shared)
        CHECK_OK(take_back());
    release_all(NULL);
}

static frl_status handle_tensors(void *unused)
{
    frl_tensor item = {0};

    STEP(frl_tensor_save_npy(input, "ones.npy"));
    STEP(frl_tensor_load_npy("ones.npy", &outputs[0]));
    STEP(frl_tensor_create_sequence(FRL_FLOAT32, outputs, 1, &outputs[1]));
    STEP(frl_tensor_get_item(outputs[1], 0, &item));
    CHECK_OK(frl_tensor_release(outputs[1]));
    outputs[1] = item;
    STEP(frl_tensor_convert(item, FRL_FLOAT16, &outputs[2]));
    STEP(frl_tensor_to_dlpack(outputs[2], &shared));
    return take_back();
}

static void tensors_survive_every_fault(void)
{
    input = ones(2);
    sweep((struct fault_trial){NULL, handle_tensors, release_tensors, release_tensors},
          (int64_t[]){10, 2, 0});
    CHECK_OK(frl_tensor_release(input));
}

static frl_npy_reader reader;
static frl_npy_writer writer;

static frl_status copy_by_rows(void *unused)
{
    STEP(frl_npy_writer_create("rows.npy", &writer));
    STEP(frl_npy_writer_write(writer, input));
    STEP(frl_npy_writer_write(writer, input));
    STEP(frl_npy_writer_finish(writer));
    STEP(frl_npy_reader_open("rows.npy", &reader));
    return frl_npy_reader_read(reader, 1, 3, &outputs[0]);
}

static void release_files(void *unused)
{
    CHECK(!frl_npy_reader_release(reader) && !frl_npy_writer_release(writer));
    reader.id = writer.id = 0;
    release_all(NULL);
    CHECK(folder_entries(".") <= 1);
}

static void check_rows(void *unused)
{
    CHECK(holds_only(outputs[0], 1));
    release_files(NULL);
}

static void files_of_rows_survive_every_fault(void)
{
    input = ones(2);
    sweep((struct fault_trial){NULL, copy_by_rows, release_files, check_rows},
          (int64_t[]){6, 2, 0});
    CHECK_OK(frl_tensor_release(input));
}

static frl_variable variables[4];

/* The gradient of mean(x @ x.T), squared in place. */
static frl_status differentiate(void *unused)
{
    frl_variable *v = variables;
    frl_apply_options both_axes = {sizeof both_axes, (int64_t[]){1, 0}, 2};

    STEP(frl_variable_create(input, &v[0]));
    STEP(frl_variable_set_stop_gradient(v[0], false));
    STEP(frl_variable_apply(FRL_OP_TRANSPOSE, v, 1, &both_axes, &v[1]));
    STEP(frl_variable_apply(FRL_OP_MATMUL, v, 2, NULL, &v[2]));
    STEP(frl_variable_apply(FRL_OP_MEAN, &v[2], 1, &both_axes, &v[3]));
    STEP(frl_variable_apply(FRL_OP_MULTIPLY, (frl_variable[]){v[3], v[3]}, 2, NULL, NULL));
    STEP(frl_variable_backward(v[3], (frl_tensor){0}, false));
    return frl_variable_get_grad(v[0], &outputs[0]);
}

static void release_variables(void *unused)
{
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        CHECK_OK(frl_variable_release(variables[i]));
        variables[i].id = 0;
    }
    release_all(NULL);
}

static void check_gradient(void *unused)
{
    CHECK(holds_only(outputs[0], 2 * WIDTH));
    release_variables(NULL);
}

static void eager_operations_survive_every_fault(void)
{
    input = ones(2);
    sweep((struct fault_trial){NULL, differentiate, release_variables, check_gradient},
          (int64_t[]){50, 0, 0});
    CHECK_OK(frl_tensor_release(input));
}

RUN_CASES(CASE(eager_operations_survive_every_fault), CASE(a_load_survives_every_fault),
          CASE(a_reload_survives_every_fault), CASE(planning_and_running_survive_every_fault),
          CASE(devices_streams_and_events_survive_every_fault), CASE(tensors_survive_every_fault),
          CASE(files_of_rows_survive_every_fault))
