/* The ways to plan the models of ai.onnx.ml. */
#ifndef FRL_BACKEND_CPU_CLASSICAL_PLANS_H
#define FRL_BACKEND_CPU_CLASSICAL_PLANS_H

#include "backend/cpu/lowerings.h"
#include "ops/ml/scorer.h"

frl_status cpu_lower_trees(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_linear(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_lower_svm(struct lowering *lowering, const struct node *node, struct kernel *out);
frl_status cpu_plan_scaler(struct step_request *request);

static inline struct score_outputs placed_score_outputs(struct score_outputs outputs,
                                                        const struct step_call *call)
{
    for (size_t i = 0; i < outputs.count; i++)
        outputs.views[i].data = call->outputs[i];
    return outputs;
}

#endif
