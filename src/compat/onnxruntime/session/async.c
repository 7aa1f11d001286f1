/* Runs that return at once, and call back from one of the session's threads. */
#include "compat/onnxruntime/session/run.h"

struct job {
    struct object object;
    struct run *run;
    struct object *load;
    OrtStatus *failure; /* of the operands, which the callback learns of as it would of a run's */
    OrtValue **outputs;
    RunAsyncCallbackFn callback;
    void *context;
};

static void job_destroy(struct object *object)
{
    struct job *job = (struct job *)object;

    handle_release(&ort_status_kind, id_of(job->failure));
    object_drop(job->load);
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
    const size_t count = status ? 0 : job->run->wanted_count;

    /* First, so that what the program releases once it is called back is freed there and then. */
    object_drop(FRL_MOVE(job->run));
    job->callback(job->context, job->outputs, count, status);
}

void ort_lane_close(struct lane *lane)
{
    const struct lane old = *lane;

    *lane = (struct lane){0};
    frl_stream_release(old.stream);
    object_drop(old.load);
}

static int64_t jobs_of(const struct lane *lane)
{
    return lane->load ? lane->load->references - 1 : 0;
}

/* The first that is idle, or else the one with the least to do. There are as many as the device has
 * threads, and two at least, so that a callback can wait for another run. */
static frl_status choose_lane(struct session *session, struct job *job, frl_stream *out)
{
    frl_device_info device = FRL_SIZED(frl_device_info);

    FRL_TRY(frl_device_get_info(session->device, &device));
    MUTEX_SCOPE(&session->lanes_mutex);
    struct lane *best = session->lanes;

    for (int64_t i = 0; i < clamp64(device.threads, 2, MOST_LANES); i++) {
        struct lane *lane = &session->lanes[i];

        if (lane->generation != process_generation())
            ort_lane_close(lane);
        best = jobs_of(lane) < jobs_of(best) ? lane : best;
    }
    if (best->stream.id == 0) {
        FRL_AUTO(object) *load = memory_alloc(sizeof *load);

        if (!load)
            return FRL_OUT_OF_MEMORY;
        object_init(load, object_free);
        FRL_TRY(frl_stream_create(session->device, &best->stream));
        best->load = FRL_MOVE(load);
        best->generation = process_generation();
    }
    job->load = object_retain(best->load);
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
    job->failure =
        REPORT(ort_run_take(job->run, &(struct operands){input_names, inputs, input_count,
                                                         output_names, outputs, output_count}));
    ORT_TRY(choose_lane(own, job, &stream));
    ORT_TRY(frl_stream_call(stream, execute, job));
    job = NULL;
    return NULL;
}
