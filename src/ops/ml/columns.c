/* Picking and joining columns: ArrayFeatureExtractor and FeatureVectorizer. */
#include "ops/index/gather.h"
#include "ops/ml/ml.h"

static frl_status extractor_shape(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    struct view *output = call->outputs;

    OP_CHECK(input->shape.rank > 0, "the input is a scalar, and has no features to pick");
    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "an index"));
    *output = (struct view){input->dtype, input->shape, NULL};
    if (input->shape.rank == 1)
        output->shape = (struct shape){2, {1}};
    output->shape.dims[output->shape.rank - 1] = shape_count(&call->inputs[1].shape);
    return FRL_OK;
}

static frl_status extractor_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0], *indices = &call->inputs[1];
    const int64_t rows = shape_count(&call->outputs[0].shape) / shape_count(&indices->shape);
    const int64_t features = ml_features(input), size = index_element_size(input);

    return gather_rows(&(struct gather){.tables = rows,
                                        .table_stride = features * size,
                                        .rows = features,
                                        .row_stride = size,
                                        .row_bytes = size},
                       input->data, indices, call->outputs[0].data, call->pool);
}

const struct op op_array_feature_extractor = {
    .name = "ArrayFeatureExtractor",
    .domain = ML_DOMAIN,
    .since = 1,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .shape = extractor_shape,
    .run = extractor_run,
};

/* The params are the widths to which the inputs are cut, or padded with zeros. */
static frl_status vectorizer_parse(const struct node *node, struct region *region, void *params)
{
    struct int_list *widths = params;

    FRL_TRY(attribute_ints(node, "inputdimensions", widths));
    return ml_check_count("inputdimensions", widths->count, node->input_count);
}

static frl_status vectorizer_shape(const struct op_call *call)
{
    const struct int_list *widths = call->params;
    int64_t rows = 0;
    int64_t total = 0;

    FRL_TRY(ml_rows(call->inputs, &rows));
    for (size_t i = 0; i < call->input_count; i++) {
        int64_t own_rows = 0;

        FRL_TRY(argument_check_dtype(&call->inputs[i], ML_NUMBERS, "an input"));
        FRL_TRY(ml_rows(&call->inputs[i], &own_rows));
        OP_CHECK(own_rows == rows, "input %zu has %" PRId64 " rows, but input 0 has %" PRId64, i,
                 own_rows, rows);
        OP_CHECK(widths->items[i] >= 0 && widths->items[i] <= MAX_ELEMENTS - total,
                 "the input dimension %" PRId64 " is out of range", widths->items[i]);
        total += widths->items[i];
    }
    call->outputs[0] = (struct view){FRL_FLOAT32, {2, {rows, total}}, NULL};
    return FRL_OK;
}

static frl_status vectorizer_run(const struct op_call *call)
{
    const struct int_list *widths = call->params;
    const struct shape *shape = &call->outputs[0].shape;
    float *column = call->outputs[0].data;

    memset(column, 0, view_bytes(call->outputs));
    for (size_t i = 0; i < call->input_count; i++) {
        const struct view *input = &call->inputs[i];
        int64_t row_bytes = ml_features(input) * index_element_size(input);
        int64_t kept = min64(ml_features(input), widths->items[i]);

        for (int64_t row = 0; kept > 0 && row < shape->dims[0]; row++) {
            dtype_convert(FRL_FLOAT32, column + row * shape->dims[1], input->dtype,
                          (const char *)input->data + row * row_bytes, kept);
        }
        column += widths->items[i];
    }
    return FRL_OK;
}

const struct op op_feature_vectorizer = {
    .name = "FeatureVectorizer",
    .domain = ML_DOMAIN,
    .since = 1,
    .min_inputs = 1,
    .max_inputs = VARIADIC,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct int_list),
    .parse = vectorizer_parse,
    .shape = vectorizer_shape,
    .run = vectorizer_run,
};
