/* Predictors: the working memory for one run at a time of a model. */
#ifndef FERRULE_PREDICTOR_H
#define FERRULE_PREDICTOR_H

#include <ferrule/check.h>
#include <ferrule/model.h>
#include <ferrule/profiler.h>
#include <ferrule/stream.h>

typedef struct frl_predictor {
    uint64_t id;
} frl_predictor;

/* It keeps the model alive, and runs whichever version is current. Make one for each thread. */
FRL_API frl_status frl_predictor_create(frl_model model, frl_predictor *out);

/* Another predictor of the same model, for one small allocation. It shares the weights, and nothing
 * else with `source`, which may be running. */
FRL_API frl_status frl_predictor_clone(frl_predictor source, frl_predictor *out);

/* Safe during a run, which finishes. */
FRL_API frl_status frl_predictor_release(frl_predictor predictor);

/* Runs the model's current version. Inputs and outputs go in the model's order, and may live on the
 * host or on the model's device. An output of id 0 gets a new tensor, which outlives the predictor
 * and shares memory with nothing. A live one is written in place, and must have the right type and
 * shape; after a failure its contents are unspecified. It may also be one of the inputs, such as a
 * decoder's cache, and that holds for it too. FRL_BUSY if the predictor is running. */
FRL_API frl_status frl_predictor_run(frl_predictor predictor, const frl_tensor *inputs,
                                     size_t input_count, frl_tensor *outputs, size_t output_count);

typedef struct frl_run_options {
    size_t size;
    /* Gives FRL_TIMEOUT once this long has passed since the call, in a queue too. It is checked
     * between nodes, and within long kernels on the CPU. 0: FRL_FOREVER. */
    double timeout_seconds;
    /* Queues the run, and returns at once. The predictor is busy only while the run executes, and
     * errors come back at the stream's wait. Every output must be a live tensor. */
    frl_stream stream;
    /* Computes only these outputs: outputs[i] is the model's output output_indices[i]. It has
     * `output_count` entries. */
    const size_t *output_indices;
    /* Receives the version that served. For a queued run it must stay valid until the wait. */
    uint64_t *version;
    /* Called after each kernel. A GPU then runs its kernels one by one, and waits for each. */
    void (*profile)(void *context, const frl_profile_step *step);
    void *profile_context;
    /* New outputs stay in the device's memory; by default they are on the host. */
    bool outputs_on_device;
    /* Asked about every 20 ms, on the thread that runs. True gives FRL_CANCELLED. */
    bool (*should_stop)(void *context);
    void *should_stop_context;
    /* Uses none of the device's other threads. With a run on every core, that is the faster. */
    bool single_threaded;
    /* Records the run's steps, as `profile` would see them. */
    frl_profiler profiler;
    /* After the run, repeats it node by node on the reference kernels, and is called for each value
     * of the file in turn. The model must have been loaded `checkable`. Such a run is slow, and
     * holds all of its inner values at once. */
    void (*check)(void *context, const frl_checked_value *value);
    void *check_context;
    /* As for frl_tensor_compare. The default is also 3e-2 for a step that quantizes, or that
     * computes in a lower precision. */
    double check_tolerance;
} frl_run_options;

/* frl_predictor_run, with options. A queued run calls their callbacks on the stream's thread. */
FRL_API frl_status frl_predictor_run_with(frl_predictor predictor, const frl_tensor *inputs,
                                          size_t input_count, frl_tensor *outputs,
                                          size_t output_count, const frl_run_options *options);

/* Makes the run in flight, and those queued before this call, give FRL_CANCELLED. Later runs
 * are not affected. It does not wait. */
FRL_API frl_status frl_predictor_cancel(frl_predictor predictor);

#endif
