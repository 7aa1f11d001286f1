/* What the drop-in libraries need of models beside the public calls: making one from a formula or
 * adding formulas to one, and running many small ones. */
#ifndef FRL_API_FORMULA_MODELS_H
#define FRL_API_FORMULA_MODELS_H

#include <ferrule/predictor.h>

#include "ops/formula.h"

frl_status model_from_formula(frl_device device, const struct formula *formula, frl_model *out);

/* A formula of one input and one output, between a model and its caller. */
struct adapter {
    bool is_output;
    size_t index;
    frl_dtype dtype; /* of the port that the caller then sees, which takes any shape */
    struct formula formula;
};

/* As frl_model_load_parts. A reload drops the adapters. */
frl_status model_load_adapted(frl_device device, const frl_model_parts *parts,
                              const struct adapter *adapters, size_t count, frl_model *out);

/* Plans for inputs of these types and shapes, and gives those of the outputs. It runs nothing, and
 * gives FRL_NOT_READY if they depend on data. */
frl_status model_infer(frl_model model, const struct view *inputs, struct view *outputs);

/* Runs `model` in the working memory of any predictor, so that many models need only one. */
frl_status predictor_run_model(frl_predictor predictor, frl_model model, const frl_tensor *inputs,
                               size_t input_count, frl_tensor *outputs, size_t output_count);

#endif
