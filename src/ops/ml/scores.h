/* What becomes of one row's scores. */
#ifndef FRL_OPS_ML_SCORES_H
#define FRL_OPS_ML_SCORES_H

#include "ops/any_device.h"

enum {
    PROBIT_REFINEMENTS = 5
};

/* Numbered as in TreeEnsemble's attribute. */
enum score_transform {
    TRANSFORM_NONE,
    TRANSFORM_SOFTMAX,
    TRANSFORM_LOGISTIC,
    TRANSFORM_SOFTMAX_ZERO,
    TRANSFORM_PROBIT
};

/* A classifier of two classes may compute only the second's score, s. This gives the first's. */
enum first_score {
    FIRST_COMPUTED,
    FIRST_NEGATED,   /* -s, for a margin */
    FIRST_REMAINDER, /* 1 - s, for a probability */
};

/* The first of the highest. */
ANY_DEVICE int64_t scores_best(const double *scores, int64_t count)
{
    int64_t best = 0;

    for (int64_t i = 1; i < count; i++) {
        if (scores[i] > scores[best])
            best = i;
    }
    return best;
}

/* With `keep_zeros`, a score of zero (to within 1e-7, as in ONNX Runtime) takes no share. */
ANY_DEVICE void scores_softmax(double *scores, int64_t count, bool keep_zeros)
{
    double highest = -INFINITY;
    double sum = 0;

    for (int64_t i = 0; i < count; i++) {
        if (keep_zeros && fabs(scores[i]) <= 1e-7)
            scores[i] = -INFINITY;
        highest = fmax(highest, scores[i]);
    }
    for (int64_t i = 0; i < count; i++) {
        scores[i] = scores[i] == -INFINITY ? 0 : exp(scores[i] - highest);
        sum += scores[i];
    }
    for (int64_t i = 0; i < count && sum != 0; i++)
        scores[i] /= sum;
}

/* The standard normal quantile, by Newton's method on the logarithm of the tail. That is concave,
 * so the steps close in from a start beyond the answer. */
ANY_DEVICE double probit(double probability)
{
    double tail = probability < 0.5 ? probability : 1 - probability;
    double x = sqrt(-2 * log(2 * tail));

    for (int i = 0; i < PROBIT_REFINEMENTS; i++) {
        double beyond = erfc(x * M_SQRT1_2) / 2;
        double density = exp(-x * x / 2) / sqrt(2 * M_PI);

        if (beyond > 0)
            x += log(beyond / tail) * beyond / density;
    }
    return probability < 0.5 ? -x : x;
}

ANY_DEVICE void scores_transform(int transform, double *scores, int64_t count)
{
    if (transform == TRANSFORM_SOFTMAX || transform == TRANSFORM_SOFTMAX_ZERO)
        scores_softmax(scores, count, transform == TRANSFORM_SOFTMAX_ZERO);
    for (int64_t i = 0; transform == TRANSFORM_LOGISTIC && i < count; i++)
        scores[i] = 1 / (1 + exp(-scores[i]));
    for (int64_t i = 0; transform == TRANSFORM_PROBIT && i < count; i++)
        scores[i] = probit(scores[i]);
}

ANY_DEVICE double first_score_of(enum first_score first, double second)
{
    return first == FIRST_NEGATED ? -second : 1 - second;
}

#endif
