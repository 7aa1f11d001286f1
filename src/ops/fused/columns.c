/* GatherColumns. */
#include "ops/fused/columns.h"

#include "ops/arguments.h"
#include "ops/index/elements.h"

frl_status columns_check(const struct columns_params *params, const struct view *indices,
                         int64_t columns)
{
    return params->zeros_outside ? FRL_OK : index_check_all(indices, columns);
}

static frl_status columns_shape(const struct op_call *call)
{
    const struct view *matrix = &call->inputs[COLUMNS_MATRIX],
                      *indices = &call->inputs[COLUMNS_INDICES];

    FRL_TRY(argument_check_dtype(indices, DTYPES_INDEX, "an index"));
    call->outputs[0] = (struct view){matrix->dtype, indices->shape, NULL};
    return shape_append(&call->outputs[0].shape, matrix->shape.dims[0]);
}

static frl_status columns_run(const struct op_call *call)
{
    const struct view *matrix = &call->inputs[COLUMNS_MATRIX],
                      *indices = &call->inputs[COLUMNS_INDICES];
    const int64_t depth = matrix->shape.dims[0], columns = matrix->shape.dims[1];

    FRL_TRY(columns_check(call->params, indices, columns));
    for (int64_t i = 0; i < shape_count(&call->outputs[0].shape); i++) {
        const int64_t column = column_named(indices->dtype, indices->data, i / depth, columns);

        element_set(matrix->dtype, call->outputs[0].data, i,
                    column < 0
                        ? 0
                        : element_get(matrix->dtype, matrix->data, i % depth * columns + column));
    }
    return FRL_OK;
}

const struct op op_gather_columns = {
    .name = "GatherColumns",
    .domain = FUSED_DOMAIN,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct columns_params),
    .shape = columns_shape,
    .run = columns_run,
};
