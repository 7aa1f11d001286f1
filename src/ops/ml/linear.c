/* LinearClassifier and LinearRegressor. */
#include "ops/ml/linear.h"

/* In four sums, so that the additions overlap. */
static double dot(const double *left, const double *right, int64_t count)
{
    double sums[4] = {0};
    int64_t i = 0;

    for (; i + 4 <= count; i += 4) {
        for (int part = 0; part < 4; part++)
            sums[part] += left[i + part] * right[i + part];
    }
    for (; i < count; i++)
        sums[0] += left[i] * right[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void linear_score(const void *params, const struct score_block *block)
{
    const struct linear_params *linear = params;
    int64_t width = linear->scorer.width;

    for (int64_t target = 0; target < width; target++) {
        const double *coefficients = linear->coefficients.items + target * block->feature_count;

        for (int64_t row = 0; row < block->rows; row++) {
            const double *features = block->features + row * block->feature_count;

            block->scores[row * width + target] =
                (linear->intercepts.count ? linear->intercepts.items[target] : 0) +
                dot(coefficients, features, block->feature_count);
        }
    }
}

static frl_status parse_weights(const struct node *node, struct region *region,
                                struct linear_params *linear)
{
    FRL_TRY(attribute_require(node, "coefficients"));
    FRL_TRY(ml_reals(node, "coefficients", region, &linear->coefficients));
    FRL_TRY(ml_reals(node, "intercepts", region, &linear->intercepts));
    linear->scorer.score = linear_score;
    linear->scorer.row_steps = (int64_t)linear->coefficients.count;
    return scorer_parse_transform(node, &linear->scorer);
}

static frl_status check_weights(const struct linear_params *linear)
{
    size_t width = (size_t)linear->scorer.width;

    if (linear->intercepts.count)
        FRL_TRY(ml_check_count("intercepts", linear->intercepts.count, width));
    FRL_CHECK(linear->coefficients.count % width == 0, FRL_BAD_MODEL,
              "%zu coefficients do not divide among %zu scores", linear->coefficients.count, width);
    return FRL_OK;
}

static frl_status classifier_parse(const struct node *node, struct region *region, void *params)
{
    struct linear_params *linear = params;

    FRL_TRY(parse_weights(node, region, linear));
    FRL_TRY(scorer_parse_labels(node, &linear->scorer));
    if (linear->scorer.width == 2 && linear->intercepts.count == 1) {
        linear->scorer.width = 1;
        linear->scorer.first = FIRST_NEGATED;
    }
    return check_weights(linear);
}

static frl_status regressor_parse(const struct node *node, struct region *region, void *params)
{
    struct linear_params *linear = params;

    linear->scorer.width = 1;
    FRL_TRY(parse_weights(node, region, linear));
    FRL_TRY(scorer_parse_width(node, "targets", &linear->scorer));
    return check_weights(linear);
}

static frl_status linear_shape(const struct op_call *call)
{
    const struct linear_params *linear = call->params;
    int64_t features = (int64_t)linear->coefficients.count / linear->scorer.width;

    OP_CHECK(ml_features(call->inputs) == features, "the input, %s, must have %" PRId64 " features",
             shape_format(&call->inputs[0].shape).text, features);
    return scorer_shape(call);
}

double linear_flops(const struct op_call *call)
{
    const struct linear_params *linear = call->params;

    return 2 * (double)shape_count(&call->inputs[0].shape) * (double)linear->scorer.width;
}

const struct op op_linear_classifier = {
    ML_CLASSIFIER("LinearClassifier"),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct linear_params),
    .parse = classifier_parse,
    .shape = linear_shape,
    .run = scorer_run,
    .flops = linear_flops,
};

const struct op op_linear_regressor = {
    ML_UNARY("LinearRegressor", 1),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct linear_params),
    .parse = regressor_parse,
    .shape = linear_shape,
    .run = scorer_run,
    .flops = linear_flops,
};
