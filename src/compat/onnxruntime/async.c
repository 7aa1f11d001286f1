/* Runs that return at once, and call back from one of the session's threads. */
#include "compat/onnxruntime/layer.h"

struct job {
    struct object object;
    struct run *run;
    struct lane *lane;
    OrtStatus *failure; /* of the operands, which the callback learns of as it would of a run's */
    OrtValue **outputs;
    RunAsyncCallbackFn callback;
    void *context;
};

static void job_destroy(struct object *object)
{
    struct job *job = (struct job *)object;

    handle_release(&ort_status_kind, id_of(job->failure));
    if (job->lane)
        job->lane->waiting--;
    object_drop(job->run);
    memory_free(job);
}

static frl_status complete(const struct job *job)
{
    FRL_TRY(ort_run_execute(job->run));
    return ort_run_deliver(job->run, job->outputs);
}

static void execute(void *context, frl_status pending)
{
    FRL_AUTO(job) *job = context;
    OrtStatus *status =
        job->failure ? FRL_MOVE(job->failure) : ort_report("RunAsync", complete(job));

    /* The values first: once it is called back, the program may free their allocators. */
    ort_run_forget_values(job->run);
    job->callback(job->context, job->outputs, status ? 0 : job->run->wanted_count, status);
}

/* The first that is idle, or else the one with the least to do. There are as many as the device has
 * threads, and two at least, so that a callback can wait for another run. */
static frl_status choose_lane(struct session *session, struct job *job, frl_stream *out)
{
    frl_device_info device = FRL_SIZED(frl_device_info);

    FRL_TRY(frl_device_get_info(session->device, &device));
    TURN_SCOPE(&session->lanes_turn);
    struct lane *best = session->lanes;

    for (int64_t i = 0; i < clamp64(device.threads, 2, MOST_LANES); i++) {
        struct lane *lane = &session->lanes[i];

        if (lane->generation != process_generation()) {
            frl_stream_release(lane->stream);
            lane->stream.id = 0;
            lane->waiting = 0;
            lane->generation = process_generation();
        }
        best = lane->waiting < best->waiting ? lane : best;
    }
    if (best->stream.id == 0)
        FRL_TRY(frl_stream_create(session->device, &best->stream));
    best->waiting++;
    job->lane = best;
    *out = best->stream;
    return FRL_OK;
}

CALL(RunAsync, OrtSession *session, const OrtRunOptions *options, const char *const *input_names,
     const OrtValue *const *inputs, size_t input_count, const char *const *output_names,
     size_t output_count, OrtValue **outputs, RunAsyncCallbackFn callback, void *context)
{
    FRL_AUTO(job) *job = NULL;
    frl_stream stream = {0};

    ORT_PIN(session, own, session);
    ORT_REQUIRE(callback);
    ORT_TRY(MEMORY_NEW(job, 1));
    *job = (struct job){.outputs = outputs, .callback = callback, .context = context};
    object_init(&job->object, job_destroy);
    ORT_TRY(ort_run_create(own, options, output_count, &job->run));
    job->failure = REPORT(ort_run_take(
        job->run,
        &(struct operands){input_names, inputs, input_count, output_names, outputs, output_count}));
    ORT_TRY(choose_lane(own, job, &stream));
    ORT_TRY(frl_stream_call(stream, execute, job));
    job = NULL;
    return NULL;
}
