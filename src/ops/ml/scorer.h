/* What regressors and classifiers share: rows of features go in, and out come transformed scores
 * and, from a classifier, the label of the best. */
#ifndef FRL_OPS_ML_SCORER_H
#define FRL_OPS_ML_SCORER_H

#include "ops/ml/ml.h"

/* The start of a classifier's descriptor. */
#define ML_CLASSIFIER(title)                                                            \
    .name = (title), .domain = ML_DOMAIN, .since = 1, .min_inputs = 1, .max_inputs = 1, \
    .min_outputs = 1, .max_outputs = 2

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

struct score_block {
    int64_t rows, feature_count;
    const double *features; /* [rows, feature_count] */
    double *scores;         /* [rows, width], not initialized */
};

/* The first member of an operator's params. */
struct scorer {
    void (*score)(const void *params, const struct score_block *block);
    int64_t width;     /* scores computed for a row; at least 1 */
    int64_t row_steps; /* roughly the work in a row, for dividing it among threads */
    int transform;
    enum first_score first;
    struct view labels; /* FRL_UNDEFINED for a regressor */
};

/* Reads `post_transform`, where it is a string. */
frl_status scorer_parse_transform(const struct node *node, struct scorer *scorer);

/* Reads `classlabels_*`, and sets the width to their number. */
frl_status scorer_parse_labels(const struct node *node, struct scorer *scorer);

/* Reads the width from the attribute `name`. If that is not there, the present width is checked. */
frl_status scorer_parse_width(const struct node *node, const char *name, struct scorer *scorer);

/* The scores are float32, and follow the labels if there are any. The operator checks the number of
 * features, and may choose another type for the scores. */
frl_status scorer_shape(const struct op_call *call);
frl_status scorer_run(const struct op_call *call);

static inline int64_t scorer_output_width(const struct scorer *scorer)
{
    return scorer->first == FIRST_COMPUTED ? scorer->width : 2;
}

struct score_outputs {
    struct view views[2];
    size_t count;
};

struct score_outputs score_outputs_of(const struct op_call *call);

/* Writes the outputs of `rows` rows from `first` on. It spoils their scores, which must have room
 * for the output's width. */
void scorer_emit(const struct scorer *scorer, const struct score_outputs *outputs, int64_t first,
                 int64_t rows, double *scores);

#endif
