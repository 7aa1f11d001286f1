/* FusedLookup's shape rule. */
#include "ops/fused/lookup.h"

static frl_status lookup_shape(const struct op_call *call)
{
    const struct fused_lookup_params *params = call->params;
    const struct view *indices = &call->inputs[LOOKUP_INDICES],
                      *table = &call->inputs[LOOKUP_TABLE];
    struct shape shape = indices->shape;

    if (params->range_rank > 0) {
        if (indices->dtype != params->range_dtype || shape.rank < params->range_rank ||
            shape.dims[shape.rank - 1] != 1)
            return FRL_UNSUPPORTED;
        shape.rank--;
    } else if (params->one_hot_axis != -1 && params->one_hot_axis != shape.rank) {
        return FRL_UNSUPPORTED;
    }
    FRL_TRY(shape_append(&shape, table->shape.dims[1]));
    call->outputs[0] = (struct view){table->dtype, shape, NULL};
    return FRL_OK;
}

const struct op op_fused_lookup = {
    .name = "FusedLookup",
    .domain = FUSED_DOMAIN,
    .min_inputs = LOOKUP_INPUT_COUNT,
    .max_inputs = LOOKUP_INPUT_COUNT,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER,
    .params_size = sizeof(struct fused_lookup_params),
    .shape = lookup_shape,
};
