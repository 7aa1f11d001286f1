/* LinearClassifier and LinearRegressor. */
#include "ops/ml/scorer.h"

struct linear_params {
    struct scorer scorer;
    struct real_list coefficients; /* [width, features] */
    struct real_list intercepts;   /* may be empty */
};

static void linear_score(const void *params, const struct score_block *block)
{
    const struct linear_params *linear = params;
    int64_t width = linear->scorer.width;

    for (int64_t target = 0; target < width; target++) {
        const double *coefficients = linear->coefficients.items + target * block->feature_count;

        for (int64_t row = 0; row < block->rows; row++) {
            const double *features = block->features + row * block->feature_count;
            double sum = linear->intercepts.count ? linear->intercepts.items[target] : 0;

            for (int64_t i = 0; i < block->feature_count; i++)
                sum += coefficients[i] * features[i];
            block->scores[row * width + target] = sum;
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

const struct op op_linear_classifier = {
    ML_CLASSIFIER("LinearClassifier"),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct linear_params),
    .parse = classifier_parse,
    .shape = linear_shape,
    .run = scorer_run,
};

const struct op op_linear_regressor = {
    ML_UNARY("LinearRegressor", 1),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct linear_params),
    .parse = regressor_parse,
    .shape = linear_shape,
    .run = scorer_run,
};
