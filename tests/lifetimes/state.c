/* A conversation meets fork, streams, other threads and failures. */
#include <stdlib.h>

#include "support/fault_sweep.h"
#include "support/models.h"

enum {
    PAST = 1,
    PRESENT = 1
};

static frl_predictor predictor;
static int64_t tokens;

/* Appends its input to a cache, and sums that. */
static struct onnx remembering_model(void)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "rows,64");
    onnx_input(&graph, "past", FRL_FLOAT32, "length,64");
    onnx_node(&graph, "present = Concat past x axis=0");
    onnx_weight(&graph, "axes", FRL_INT64, "1", (int64_t[]){0});
    onnx_node(&graph, "y = ReduceSum present axes");
    onnx_output(&graph, "y", FRL_FLOAT32, "1,64");
    onnx_output(&graph, "present", FRL_FLOAT32, NULL);
    return onnx_finish(&graph);
}

static frl_status tie(void *unused)
{
    frl_tensor empty = {0};
    frl_status status =
        frl_tensor_create((frl_device){0}, FRL_FLOAT32, (int64_t[]){0, WIDTH}, 2, &empty);

    if (status == FRL_OK)
        status = frl_predictor_tie(predictor, PRESENT, PAST, empty);
    if (empty.id)
        CHECK_OK(frl_tensor_release(empty));
    return status;
}

static void say_with(int64_t count, const frl_run_options *options)
{
    frl_tensor x = ones(count), y = {0};

    CHECK_OK(frl_predictor_run_with(predictor, &x, 1, &y, 1, options));
    tokens += count;
    CHECK(holds_only(y, (float)tokens));
    CHECK(!frl_tensor_release(x) && !frl_tensor_release(y));
}

static void make_predictor(void *unused)
{
    predictor = lone_predictor(remembering_model());
    tokens = 0;
}

static void start(void *unused)
{
    make_predictor(NULL);
    CHECK_OK(tie(NULL));
    say_with(120, NULL);
    say_with(1, NULL);
}

static void go_on(void)
{
    int64_t length = 0;

    CHECK_OK(frl_predictor_get_length(predictor, &length));
    CHECK(length == tokens);
    for (int i = 0; i < 10; i++)
        say_with(1, NULL);
}

static void finish(void *unused)
{
    go_on();
    CHECK_OK(frl_predictor_release(predictor));
}

static void *say_at_the_gate(void *gate)
{
    say_with(1, RUN_OPTIONS(.profile = gate_in_run, .profile_context = gate));
    return NULL;
}

static void a_child_goes_on_from_before_the_token_in_flight(void)
{
    struct gate gate = {0};

    if (on_gpu())
        skip("a child cannot use its parent's GPU");
    start(NULL);
    finish_child(start_child(go_on));
    pthread_t speaker = start_thread(say_at_the_gate, &gate);

    AWAIT(gate.arrivals > 0);
    finish_child(start_child(go_on));
    gate.open = true;
    join_thread(speaker);
    finish(NULL);
}

static void a_running_predictor_keeps_its_state_to_itself(void)
{
    struct gate gate = {0};
    frl_tensor copy = {0};

    start(NULL);
    pthread_t speaker = start_thread(say_at_the_gate, &gate);

    AWAIT(gate.arrivals > 0);
    CHECK_STATUS(frl_predictor_reset(predictor), FRL_BUSY);
    CHECK_STATUS(frl_predictor_truncate(predictor, 1), FRL_BUSY);
    CHECK_STATUS(frl_predictor_get_state(predictor, PAST, &copy), FRL_BUSY);
    CHECK_OK(frl_predictor_release(predictor));
    gate.open = true;
    join_thread(speaker);
    CHECK(frl_predictor_reset(predictor) != FRL_OK);
}

static void queued_runs_advance_the_state_in_order(void)
{
    frl_device device = open_device();
    frl_stream stream = {0};
    frl_tensor x = ones(1), y = ones(1);

    start(NULL);
    CHECK_OK(frl_stream_create(device, &stream));
    for (int i = 0; i < 20; i++, tokens++)
        CHECK_OK(frl_predictor_run_with(predictor, &x, 1, &y, 1, RUN_OPTIONS(.stream = stream)));
    CHECK_OK(frl_stream_wait(stream, FRL_FOREVER));
    CHECK(holds_only(y, (float)tokens));
    CHECK(!frl_tensor_release(x) && !frl_tensor_release(y));
    CHECK(!frl_stream_release(stream) && !frl_device_release(device));
    finish(NULL);
}

static frl_status cut_back(void *unused)
{
    const frl_status status = frl_predictor_truncate(predictor, 7);

    tokens = status == FRL_OK ? 7 : tokens;
    return status;
}

static frl_status read_and_restore(void *unused)
{
    frl_tensor copy = {0};
    frl_status status = frl_predictor_get_state(predictor, PAST, &copy);

    if (status == FRL_OK)
        status = frl_predictor_set_state(predictor, PAST, copy);
    if (copy.id)
        CHECK_OK(frl_tensor_release(copy));
    return status;
}

static void each_allocation_of_a_call_on_state_may_fail(void)
{
    CHECK(sweep_faults(&(struct fault_trial){make_predictor, tie, NULL, finish}, FAULT_ALLOCATION) >
          2);
    CHECK(sweep_faults(&(struct fault_trial){start, cut_back, NULL, finish}, FAULT_ALLOCATION) > 0);
    CHECK(sweep_faults(&(struct fault_trial){start, read_and_restore, NULL, finish},
                       FAULT_ALLOCATION) > 2);
}

RUN_CASES(CASE(a_child_goes_on_from_before_the_token_in_flight),
          CASE(a_running_predictor_keeps_its_state_to_itself),
          CASE(queued_runs_advance_the_state_in_order),
          CASE(each_allocation_of_a_call_on_state_may_fail))
