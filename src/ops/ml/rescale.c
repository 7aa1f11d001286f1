/* Changing the values of features: Scaler, Normalizer, Binarizer and Imputer. */
#include "ops/ml/rescale.h"

#include <math.h>

#include "ops/real.h"

static frl_status check_per_feature(const struct op_call *call, const char *what, size_t count)
{
    OP_CHECK(count == 1 || (int64_t)count == ml_features(call->inputs),
             "it has %zu %s, which do not fit the input %s", count, what,
             shape_format(&call->inputs[0].shape).text);
    return FRL_OK;
}

static frl_status float_shape(const struct op_call *call)
{
    call->outputs[0] = (struct view){FRL_FLOAT32, call->inputs[0].shape, NULL};
    return FRL_OK;
}

static frl_status scaler_parse(const struct node *node, struct region *region, void *params)
{
    static const float zero = 0;
    static const float one = 1;
    struct scaler_params *scaler = params;

    *scaler = (struct scaler_params){{&zero, 1}, {&one, 1}};
    FRL_TRY(attribute_floats(node, "offset", &scaler->offsets));
    return attribute_floats(node, "scale", &scaler->scales);
}

static frl_status scaler_shape(const struct op_call *call)
{
    const struct scaler_params *scaler = call->params;

    FRL_TRY(check_per_feature(call, "offsets", scaler->offsets.count));
    FRL_TRY(check_per_feature(call, "scales", scaler->scales.count));
    return float_shape(call);
}

/* Only doubles are scaled as doubles: a tree that follows can tell the last bit. */
static frl_status scaler_run(const struct op_call *call)
{
    const struct scaler_params *scaler = call->params;
    const struct view *input = call->inputs;
    const double *doubles = input->dtype == FRL_FLOAT64 ? input->data : NULL;
    float *output = call->outputs[0].data;
    int64_t count = shape_count(&input->shape);
    int64_t features = ml_features(input);

    if (!doubles)
        dtype_convert(FRL_FLOAT32, output, input->dtype, input->data, count);
    for (int64_t first = 0; first < count; first += features) {
        for (int64_t i = 0; i < features; i++) {
            float offset = scaler->offsets.items[scaler->offsets.count > 1 ? i : 0];
            float scale = scaler->scales.items[scaler->scales.count > 1 ? i : 0];

            output[first + i] = doubles ? (float)((doubles[first + i] - offset) * scale)
                                        : (output[first + i] - offset) * scale;
        }
    }
    return FRL_OK;
}

const struct op op_scaler = {
    ML_UNARY("Scaler", 1), .dtypes = ML_NUMBERS,  .params_size = sizeof(struct scaler_params),
    .parse = scaler_parse, .shape = scaler_shape, .run = scaler_run,
};

static frl_status normalizer_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const norms[] = {"MAX", "L1", "L2", NULL};

    return attribute_choice(node, "norm", norms, params);
}

static frl_status normalizer_shape(const struct op_call *call)
{
    int64_t rows = 0;

    FRL_TRY(ml_rows(call->inputs, &rows));
    return float_shape(call);
}

/* The standard's MAX is of the values, not of their magnitudes. */
static double norm_of(int norm, const double *values, int64_t count)
{
    double result = norm == NORM_MAX ? -INFINITY : 0;

    for (int64_t i = 0; i < count; i++) {
        if (norm == NORM_MAX)
            result = values[i] > result ? values[i] : result;
        else
            result += norm == NORM_L1 ? fabs(values[i]) : values[i] * values[i];
    }
    return norm == NORM_L2 ? sqrt(result) : result;
}

static frl_status normalizer_run(const struct op_call *call)
{
    FRL_BUFFER(double) *row = NULL;
    const struct view *input = call->inputs;
    float *output = call->outputs[0].data;
    int64_t count = shape_count(&input->shape);
    int64_t features = ml_features(input);

    FRL_TRY(MEMORY_NEW(row, features));
    for (int64_t first = 0; first < count; first += features) {
        dtype_convert(FRL_FLOAT64, row, input->dtype,
                      (const char *)input->data + first * index_element_size(input), features);
        double norm = norm_of(*(const int *)call->params, row, features);
        double divisor = norm == 0 ? 1 : norm;

        for (int64_t i = 0; i < features; i++)
            output[first + i] = (float)(row[i] / divisor);
    }
    return FRL_OK;
}

const struct op op_normalizer = {
    ML_UNARY("Normalizer", 1), .dtypes = ML_NUMBERS,      .params_size = sizeof(int),
    .parse = normalizer_parse, .shape = normalizer_shape, .run = normalizer_run,
};

static frl_status binarizer_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_float(node, "threshold", params);
}

static frl_status binarizer_run(const struct op_call *call)
{
    float threshold = *(const float *)call->params;
    int64_t count = shape_count(&call->inputs[0].shape);

    for (int64_t i = 0; i < count; i++)
        real_set(call->outputs, i, real_get(call->inputs, i) > threshold);
    return FRL_OK;
}

const struct op op_binarizer = {
    ML_UNARY("Binarizer", 1), .dtypes = ML_NUMBERS,         .params_size = sizeof(float),
    .parse = binarizer_parse, .shape = op_shape_like_input, .run = binarizer_run,
};

struct imputer_params {
    struct view values;
    float missing_float;
    int64_t missing_int;
};

static frl_status imputer_parse(const struct node *node, struct region *region, void *params)
{
    struct imputer_params *imputer = params;

    FRL_TRY(ml_list(node, "imputed_value_", &imputer->values));
    FRL_TRY(attribute_float(node, "replaced_value_float", &imputer->missing_float));
    return attribute_int(node, "replaced_value_int64", &imputer->missing_int);
}

static frl_status imputer_shape(const struct op_call *call)
{
    const struct imputer_params *imputer = call->params;
    bool integers = dtype_in(call->inputs[0].dtype, DTYPES_INDEX);

    OP_CHECK(imputer->values.dtype == (integers ? FRL_INT64 : FRL_FLOAT32),
             "an input of %s needs the attribute \"imputed_value_%s\"",
             frl_dtype_name(call->inputs[0].dtype), integers ? "int64s" : "floats");
    FRL_TRY(check_per_feature(call, "imputed values", (size_t)ml_length(&imputer->values)));
    return op_shape_like_input(call);
}

enum {
    /* A list of imputed values is repeated to at least this length, so that a loop is long. */
    SHORTEST_RUN = 256
};

/* It has no branch, which could not be predicted. */
#define IMPUTE(name, type, is_missing)                                                            \
    static void name(const struct imputer_params *imputer, const void *input, const void *values, \
                     void *output, int64_t count)                                                 \
    {                                                                                             \
        typedef type element;                                                                     \
        element *restrict results = output;                                                       \
                                                                                                  \
        for (int64_t i = 0; i < count; i++) {                                                     \
            const element x = ((const element *)input)[i], value = ((const element *)values)[i];  \
                                                                                                  \
            results[i] = (is_missing) ? value : x;                                                \
        }                                                                                         \
    }

#define IS_MISSING_FLOAT \
    ((x == imputer->missing_float) | ((isnan(x) != 0) & (isnan(imputer->missing_float) != 0)))

IMPUTE(impute_float32, float, IS_MISSING_FLOAT)
IMPUTE(impute_float64, double, IS_MISSING_FLOAT)
IMPUTE(impute_int32, int32_t, x == imputer->missing_int)
IMPUTE(impute_int64, int64_t, x == imputer->missing_int)

static frl_status imputer_run(const struct op_call *call)
{
    static __typeof__(impute_float32) *const loops[] = {[FRL_FLOAT32] = impute_float32,
                                                        [FRL_FLOAT64] = impute_float64,
                                                        [FRL_INT32] = impute_int32,
                                                        [FRL_INT64] = impute_int64};
    FRL_BUFFER(char) *values = NULL;
    const struct imputer_params *imputer = call->params;
    const struct view *input = call->inputs;
    const int64_t count = shape_count(&input->shape), size = index_element_size(input);
    const int64_t period = ml_length(&imputer->values);
    const int64_t run = min64(period * ceil_div(SHORTEST_RUN, period), count);

    FRL_TRY(MEMORY_NEW(values, run * size));
    dtype_convert(input->dtype, values, imputer->values.dtype, imputer->values.data, period);
    index_repeat(values, period * size, run * size);
    for (int64_t first = 0; first < count; first += run)
        loops[input->dtype](imputer, (const char *)input->data + first * size, values,
                            (char *)call->outputs[0].data + first * size,
                            min64(run, count - first));
    return FRL_OK;
}

const struct op op_imputer = {
    ML_UNARY("Imputer", 1), .dtypes = ML_NUMBERS,   .params_size = sizeof(struct imputer_params),
    .parse = imputer_parse, .shape = imputer_shape, .run = imputer_run,
};
