/* Streams and events. */
#include "support/models.h"

static frl_device device;
static frl_predictor predictor;
static frl_stream stream, other;
static frl_event event, later;
static frl_tensor input, buffer, result;
static struct gate gate;

static void start(void)
{
    const int64_t shape[] = {SHARED_ROWS, WIDTH};

    device = open_device();
    frl_model model = load_model(device, versioned_model(1));
    CHECK(!frl_predictor_create(model, &predictor) && !frl_model_release(model));
    CHECK(!frl_stream_create(device, &stream) && !frl_stream_create(device, &other));
    CHECK(!frl_event_create(&event) && !frl_event_create(&later));
    CHECK_OK(frl_tensor_create(device, FRL_FLOAT32, shape, 2, &buffer));
    CHECK_OK(frl_tensor_create_staging(device, FRL_FLOAT32, shape, 2, &result));
    input = ones(SHARED_ROWS);
}

/* A case may have released some already. */
static void finish(void)
{
    frl_device_release(device);
    frl_predictor_release(predictor);
    frl_stream_release(stream);
    frl_stream_release(other);
    frl_event_release(event);
    frl_event_release(later);
    frl_tensor_release(input);
    frl_tensor_release(buffer);
    frl_tensor_release(result);
}

static void block(frl_stream blocked)
{
    CHECK_OK(frl_stream_call(blocked, gate_in_stream, &gate));
    AWAIT(gate.arrivals);
}

static frl_status queue_run(frl_tensor from, frl_tensor to)
{
    return frl_predictor_run_with(predictor, &from, 1, &to, 1, RUN_OPTIONS(.stream = stream));
}

static void note_status(void *seen, frl_status status)
{
    *(atomic_int *)seen = (int)status;
}

static void jobs_run_in_order_and_not_before_their_turn(void)
{
    uint64_t version = 0;

    start();
    block(stream);
    CHECK_OK(frl_stream_copy(stream, input, buffer));
    CHECK_OK(frl_predictor_run_with(predictor, &buffer, 1, &buffer, 1,
                                    RUN_OPTIONS(.stream = stream, .version = &version)));
    CHECK_OK(frl_stream_copy(stream, buffer, result));
    CHECK_STATUS(frl_stream_query(stream), FRL_NOT_READY);
    CHECK_STATUS(frl_stream_wait(stream, 0.01), FRL_NOT_READY);
    CHECK_STATUS(frl_stream_wait(stream, -1), FRL_NOT_READY);
    CHECK_FAILS(frl_stream_wait(stream, __builtin_nan("")), FRL_INVALID_ARGUMENT, "not a number");
    CHECK(holds_only(result, 0));
    CHECK_OK(run_versioned(predictor, 1, RUN_OPTIONS(.timeout_seconds = FRL_FOREVER)));
    gate.open = true;
    CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
    CHECK_OK(frl_stream_query(stream));
    CHECK(holds_only(result, versioned_answer(1)) && version == 1);
    CHECK_FAILS(queue_run(input, (frl_tensor){0}), FRL_INVALID_ARGUMENT, "live tensor");
    finish();
}

static void an_error_comes_back_at_the_wait_once(void)
{
    frl_tensor short_one = ones(1);
    atomic_int seen = -1;

    start();
    CHECK_OK(queue_run(input, short_one));
    CHECK_OK(frl_stream_copy(stream, input, result));
    CHECK_OK(frl_stream_call(stream, note_status, &seen));
    CHECK(!frl_event_record(event, stream) && !frl_event_wait(event, FRL_FOREVER));
    CHECK_FAILS(frl_stream_wait(stream, FRL_FOREVER), FRL_INVALID_ARGUMENT, "output \"y\"");
    CHECK(seen == FRL_INVALID_ARGUMENT && holds_only(result, 0));
    CHECK_OK(queue_run(input, result));
    CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
    CHECK(holds_only(result, versioned_answer(1)));
    CHECK_OK(frl_tensor_release(short_one));
    finish();
}

static void a_jobs_timeout_is_not_taken_for_the_waits(void)
{
    frl_status status = FRL_NOT_READY;

    start();
    CHECK_OK(frl_predictor_run_with(predictor, &input, 1, &result, 1,
                                    RUN_OPTIONS(.stream = stream, .timeout_seconds = -1)));
    while (status == FRL_NOT_READY)
        status = frl_stream_wait(stream, 1e-6);
    CHECK_STATUS(status, FRL_TIMEOUT);
    CHECK_FAILS(frl_stream_fail(stream, FRL_NOT_READY, ""), FRL_INVALID_ARGUMENT, "cannot fail");
    finish();
}

static void fail_the_stream(void *message, frl_status pending)
{
    CHECK_OK(frl_stream_fail(stream, FRL_IO_ERROR, message));
}

static void a_callback_may_fail_its_stream(void)
{
    start();
    CHECK_OK(frl_stream_call(stream, fail_the_stream, "the first"));
    CHECK_OK(frl_stream_call(stream, fail_the_stream, "the second"));
    CHECK_OK(frl_stream_copy(stream, input, result));
    CHECK_FAILS(frl_stream_wait(stream, FRL_FOREVER), FRL_IO_ERROR, "the first");
    CHECK(holds_only(result, 0));
    CHECK_FAILS(frl_stream_fail(stream, FRL_BUSY, ""), FRL_INVALID_ARGUMENT, "cannot fail");
    CHECK_OK(frl_stream_query(stream));
    finish();
}

static void an_event_holds_back_another_stream_and_times_the_gap(void)
{
    double seconds = 0;

    start();
    CHECK_OK(frl_event_query(event));
    CHECK_FAILS(frl_event_elapsed(event, later, &seconds), FRL_INVALID_ARGUMENT, "never recorded");
    CHECK_OK(frl_event_record(event, stream));
    block(stream);
    CHECK(!queue_run(input, buffer) && !frl_event_record(later, stream));
    CHECK(!frl_stream_wait_event(other, later) && !frl_stream_copy(other, buffer, result));
    CHECK_STATUS(frl_stream_wait(other, 0.05), FRL_NOT_READY);
    CHECK_STATUS(frl_event_query(later), FRL_NOT_READY);
    CHECK_STATUS(frl_event_wait(later, 0.001), FRL_NOT_READY);
    CHECK_STATUS(frl_event_elapsed(event, later, &seconds), FRL_NOT_READY);
    gate.open = true;
    CHECK_OK(frl_stream_wait(other, FRL_FOREVER));
    CHECK(holds_only(result, versioned_answer(1)));
    CHECK(!frl_event_elapsed(event, later, &seconds) && seconds >= 0.05);
    finish();
}

static void *wait_for_stream(void *unused)
{
    CHECK_STATUS(frl_stream_wait(stream, FRL_FOREVER), FRL_STALE_HANDLE);
    return NULL;
}

static void *wait_for_event(void *unused)
{
    CHECK_STATUS(frl_event_wait(event, FRL_FOREVER), FRL_STALE_HANDLE);
    return NULL;
}

static void a_release_wakes_waiters_and_queued_jobs_still_execute(void)
{
    start();
    block(stream);
    CHECK(!queue_run(input, result) && !frl_event_record(event, stream));
    CHECK_OK(frl_event_record(later, stream));
    pthread_t waiters[] = {start_thread(wait_for_stream, NULL), start_thread(wait_for_event, NULL)};

    sleep_seconds(0.05);
    CHECK(!frl_stream_release(stream) && !frl_event_release(event));
    CHECK(!frl_predictor_release(predictor) && !frl_tensor_release(input));
    join_thread(waiters[0]);
    join_thread(waiters[1]);
    gate.open = true;
    CHECK_OK(frl_event_wait(later, FRL_FOREVER));
    CHECK(holds_only(result, versioned_answer(1)));
    finish();
}

static void call_anything(void *done, frl_status status)
{
    CHECK_FAILS(frl_stream_wait(stream, FRL_FOREVER), FRL_BUSY, "callback");
    CHECK_OK(frl_event_record(event, stream));
    CHECK_FAILS(frl_event_wait(event, FRL_FOREVER), FRL_BUSY, "callback");
    CHECK_OK(run_versioned(predictor, SHARED_ROWS, NULL));
    CHECK(!frl_stream_copy(other, input, result) && !frl_stream_wait(other, FRL_FOREVER));
    finish();
    *(atomic_bool *)done = true;
}

static void a_callback_may_call_anything_and_release_its_own_stream(void)
{
    atomic_bool done = false;

    start();
    CHECK_OK(frl_stream_call(stream, call_anything, &done));
    AWAIT(done);
}

static void cancelling_reaches_queued_runs_and_no_later_one(void)
{
    start();
    block(stream);
    CHECK(!queue_run(input, result) && !frl_predictor_cancel(predictor));
    gate.open = true;
    CHECK_STATUS(frl_stream_wait(stream, FRL_FOREVER), FRL_CANCELLED);
    CHECK(!queue_run(input, result) && !frl_stream_wait(stream, FRL_FOREVER));
    CHECK(holds_only(result, versioned_answer(1)));
    finish();
}

RUN_CASES(CASE(jobs_run_in_order_and_not_before_their_turn),
          CASE(an_error_comes_back_at_the_wait_once),
          CASE(a_jobs_timeout_is_not_taken_for_the_waits), CASE(a_callback_may_fail_its_stream),
          CASE(an_event_holds_back_another_stream_and_times_the_gap),
          CASE(a_release_wakes_waiters_and_queued_jobs_still_execute),
          CASE(a_callback_may_call_anything_and_release_its_own_stream),
          CASE(cancelling_reaches_queued_runs_and_no_later_one))
