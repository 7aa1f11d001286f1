/* A custom operator, a profiler and a check meet releases, deadlines and failures. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/fault_sweep.h"
#include "support/models.h"

static enum {
    WORKS,
    FAILS,
    WAITS,
    WAITS_ON_ITS_OWN_THREAD
} behaviour;

static atomic_int release_count;
static struct onnx file;

static frl_status keep_shape(frl_operator_call *call)
{
    CHECK(call->max_rank >= 12 && call->outputs[0]->size == sizeof(frl_operand));
    /* All of the room is the output's own. */
    memset(call->outputs[0]->shape, 0xff, call->max_rank * sizeof(int64_t));
    frl_operand_set_like(call->outputs[0], call->inputs[0]);
    return FRL_OK;
}

static void *wait_for_stop(void *context)
{
    const frl_operator_call *call = context;

    while (!call->should_stop(call))
        ;
    return NULL;
}

static frl_status triple(frl_operator_call *call)
{
    const float *x = call->inputs[0]->data;
    float *y = call->outputs[0]->data;
    pthread_t thread;

    if (behaviour == FAILS) {
        snprintf(call->error, sizeof call->error, "the table is full");
        return FRL_INVALID_ARGUMENT;
    }
    if (behaviour == WAITS)
        wait_for_stop(call);
    if (behaviour == WAITS_ON_ITS_OWN_THREAD)
        CHECK(!pthread_create(&thread, NULL, wait_for_stop, call) && !pthread_join(thread, NULL));
    for (size_t i = 0; i < call->inputs[0]->count; i++)
        y[i] = 3 * x[i];
    return FRL_OK;
}

static void count_release(void *unused)
{
    release_count++;
}

static const frl_operator tripling = {.size = sizeof tripling,
                                      .name = "Triple",
                                      .shape = keep_shape,
                                      .run = triple,
                                      .release = count_release};

static void write_file(void)
{
    struct onnx graph = {0};

    onnx_input(&graph, "x", FRL_FLOAT32, "rows,64");
    onnx_node(&graph, "a = Add x x");
    onnx_node(&graph, "b = Triple a");
    onnx_node(&graph, "y = Relu b");
    onnx_output(&graph, "y", FRL_FLOAT32, "rows,64");
    file = onnx_finish(&graph);
}

/* Only the predictor is left, to keep the operator alive. */
static frl_status open_predictor(frl_predictor *predictor)
{
    const frl_model_options options = {
        sizeof options,         .inner_values = (const char *[]){"a"},
        .inner_value_count = 1, .operators = (const frl_operator *[]){&tripling},
        .operator_count = 1,    .checkable = true};
    frl_model model = {0};
    frl_status status =
        frl_model_load_memory((frl_device){0}, file.data, file.size, &options, &model);

    if (status != FRL_OK)
        return status;
    status = frl_predictor_create(model, predictor);
    CHECK_OK(frl_model_release(model));
    return status;
}

static frl_status run(frl_predictor predictor, frl_tensor x, const frl_run_options *options)
{
    frl_tensor outputs[2] = {{0}};
    const frl_status status = frl_predictor_run_with(predictor, &x, 1, outputs, 2, options);

    if (status == FRL_OK) {
        CHECK(holds_only(outputs[0], 6) && holds_only(outputs[1], 2));
        CHECK(!frl_tensor_release(outputs[0]) && !frl_tensor_release(outputs[1]));
    }
    return status;
}

static void a_predictor_outlives_its_operators_failure_and_deadline(void)
{
    frl_predictor predictor = {0};
    const frl_tensor x = ones(3);

    write_file();
    release_count = 0;
    CHECK_OK(open_predictor(&predictor));
    behaviour = FAILS;
    CHECK(run(predictor, x, NULL) == FRL_INVALID_ARGUMENT);
    CHECK(strstr(frl_last_error(), "the table is full"));
    behaviour = WAITS;
    CHECK(run(predictor, x, RUN_OPTIONS(.timeout_seconds = 0.01)) == FRL_TIMEOUT);
    behaviour = WAITS_ON_ITS_OWN_THREAD;
    CHECK(run(predictor, x, RUN_OPTIONS(.timeout_seconds = 0.1)) == FRL_TIMEOUT);
    behaviour = WORKS;
    CHECK_OK(run(predictor, x, NULL));
    CHECK(release_count == 0);
    CHECK(!frl_predictor_release(predictor) && !frl_tensor_release(x));
    CHECK(release_count == 1);
    free(file.data);
}

static void expect_agreement(void *unused, const frl_checked_value *value)
{
    CHECK(!value->comparison->differs);
}

static void expect_a_call(void *unused, const frl_profile_step *total)
{
    CHECK(total->calls > 0);
}

static frl_tensor input;

static frl_status load_profile_and_check(void *unused)
{
    frl_predictor predictor = {0};
    frl_profiler profiler = {0};
    frl_status status = frl_profiler_create(&profiler);

    if (status == FRL_OK)
        status = open_predictor(&predictor);
    if (status == FRL_OK)
        status = run(predictor, input, RUN_OPTIONS(.profiler = profiler));
    if (status == FRL_OK)
        status = frl_profiler_totals(profiler, FRL_PROFILE_BY_KERNEL, expect_a_call, NULL);
    if (status == FRL_OK)
        status = run(predictor, input, RUN_OPTIONS(.check = expect_agreement));
    if (predictor.id)
        CHECK_OK(frl_predictor_release(predictor));
    if (profiler.id)
        CHECK_OK(frl_profiler_release(profiler));
    return status;
}

static void expect_a_release(void *unused)
{
    CHECK(release_count > 0);
}

static void each_allocation_may_fail(void)
{
    write_file();
    input = ones(3);
    CHECK(sweep_faults(&(struct fault_trial){NULL, load_profile_and_check, NULL, expect_a_release},
                       FAULT_ALLOCATION) > 10);
    CHECK_OK(frl_tensor_release(input));
    free(file.data);
}

RUN_CASES(CASE(a_predictor_outlives_its_operators_failure_and_deadline),
          CASE(each_allocation_may_fail))
