/* The models of the C tests. */
#ifndef TESTS_SUPPORT_MODELS_H
#define TESTS_SUPPORT_MODELS_H

#include "support/harness.h"
#include "support/onnx_writer.h"

enum {
    WIDTH = 64,
    /* With this many rows, a run is shared among threads. */
    SHARED_ROWS = 256
};

/* Two layers from "x" to "y", both float32 [rows, WIDTH]. Each version has its own weights in both,
 * so an answer tells whether it came wholly from one. */
struct onnx versioned_model(int version);

static inline float versioned_answer(uint64_t version)
{
    return (float)(2 * version * (version + 1));
}

/* From "x" to "y" likewise, but it loops for ever. */
struct onnx endless_model(void);

/* From an image [1,3,height,width] to three outputs, through most kinds of layer, shape arithmetic,
 * a size that depends on data, If and Loop. */
struct onnx varied_model(void);

/* Loads the model from memory, and frees it. */
frl_model load_model(frl_device device, struct onnx model);

/* A predictor that alone keeps its model and its device, the one under test, alive. */
frl_predictor lone_predictor(struct onnx model);

/* On the host, [rows, WIDTH]. */
frl_tensor ones(int64_t rows);

/* Whether every element is `value`, wherever the tensor lives. */
bool holds_only(frl_tensor tensor, float value);

/* Runs a versioned model on ones. If that succeeds, the answer must be that of the version that the
 * run reports, which goes to options->version if that is set. */
frl_status run_versioned(frl_predictor predictor, int64_t rows, const frl_run_options *options);

#define RUN_OPTIONS(...) (&(frl_run_options){.size = sizeof(frl_run_options), __VA_ARGS__})

#endif
