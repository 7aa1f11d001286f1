/* FusedInteger's shape rule. */
#include "ops/fused/integer.h"

bool fused_integer_start(const struct node *layer, struct fused_integer_params *out)
{
    const struct integer_layer_params *own = layer->params;
    const int scale = own->layer->output_scale - 1;

    *out = (struct fused_integer_params){
        .layer = *own,
        .first.result = {own->layer->inputs[ROLE_A_SCALE] ? FRL_FLOAT32 : FRL_INT32, {.scale = 1}}};
    if (scale < 0 || (!layer->inputs[scale] && !layer->inputs[scale + 1]))
        return true;
    return affine_constants(layer->inputs + scale, &out->first.result.affine,
                            &out->first.result.dtype);
}

/* No message: the planner goes on with the body, whose own rules have the last word. */
static frl_status fused_integer_shape(const struct op_call *call)
{
    const struct fused_integer_params *params = call->params;
    const struct view *residual = &call->inputs[INTEGER_RESIDUAL];
    struct view *output = call->outputs;
    struct integer_product product;

    FRL_TRY(integer_layer_resolve(call, &product, output));
    if (output->shape.rank == 0 || dtype_in(output->dtype, DTYPES_HALF))
        return FRL_UNSUPPORTED;
    output->dtype = params->first.result.dtype;
    if (!op_has_input(call, INTEGER_RESIDUAL))
        return FRL_OK;
    output->dtype = params->second.result.dtype;
    return residual->dtype == params->residual.dtype &&
                   shape_equal(&residual->shape, &output->shape)
               ? FRL_OK
               : FRL_UNSUPPORTED;
}

const struct op op_fused_integer = {
    .name = "FusedInteger",
    .domain = FUSED_DOMAIN,
    .min_inputs = 1,
    .max_inputs = INTEGER_INPUT_COUNT,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct fused_integer_params),
    .shape = fused_integer_shape,
    .flops = integer_layer_flops,
};
