/* What the layers with packed weights share: plain and fused products and convolutions. */
#ifndef FRL_BACKEND_CPU_PRODUCT_WEIGHTED_H
#define FRL_BACKEND_CPU_PRODUCT_WEIGHTED_H

#include "backend/cpu/lowerings.h"

/* The node's weights if they are a constant that is packed as float32, and is not empty; else NULL.
 */
static inline const struct constant *float32_weights(const struct node *node)
{
    const struct constant *weights = node->inputs[FUSED_WEIGHTS]->constant;

    return weights && dtype_computed(weights->view.dtype) == FRL_FLOAT32 &&
                   shape_count(&weights->view.shape) > 0
               ? weights
               : NULL;
}

/* Claims the node. The kernel's state is the packed weights. */
static inline frl_status claim_packed(struct lowering *lowering, const struct node *node,
                                      const struct weight_form *form,
                                      frl_status (*plan)(struct step_request *), struct kernel *out)
{
    out->plan = plan;
    out->packed_inputs = INPUT_BIT(FUSED_WEIGHTS);
    return lowering->pack(lowering, float32_weights(node), form, &out->state);
}

/* Which of the optional inputs a step has: a plain node has no place for them at all. */
struct addends {
    bool bias, residual;
};

/* Asks for the bias, and for the residual in the output's layout. */
static inline frl_status use_addends(struct step_request *request, struct addends *out)
{
    *out = (struct addends){op_has_input(request->call, FUSED_BIAS),
                            op_has_input(request->call, FUSED_RESIDUAL)};
    if (out->bias)
        FRL_TRY(step_use_row_major(request, FUSED_BIAS));
    return out->residual ? step_use_as(request, FUSED_RESIDUAL, request->outputs[0].layout)
                         : FRL_OK;
}

#endif
