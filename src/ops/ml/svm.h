/* Support vector machines, in the one form that SVMClassifier and SVMRegressor are read into.
 *
 * The vectors lie in groups: one for each class, or one in all. A row of features has a likeness to
 * each vector. Each group's likenesses are weighed by each row of coefficients, and the outputs
 * follow from those sums alone.
 */
#ifndef FRL_OPS_ML_SVM_H
#define FRL_OPS_ML_SVM_H

#include "ops/ml/scorer.h"

/* The likeness of x to a vector v. */
enum svm_kernel {
    SVM_LINEAR,     /* x . v */
    SVM_POLYNOMIAL, /* (gamma x . v + offset) ^ degree */
    SVM_RADIAL,     /* exp(-gamma |x - v|^2) */
    SVM_SIGMOID     /* tanh(gamma x . v + offset) */
};

struct svm {
    struct scorer scorer; /* transforms and writes the scores; it has no labels */
    struct view labels;   /* FRL_UNDEFINED for a regressor */
    int kernel;
    float gamma, offset, degree;
    int64_t features, vector_count, groups, coefficient_rows;
    const float *vectors;      /* [vector][feature] */
    const float *coefficients; /* [row][vector] */
    int64_t *group_starts;     /* and the end of the last */
    struct float_list intercepts;
    bool has_contests; /* a score for each pair of classes, whose winner gets a vote */
    /* If there are any: of the sigmoids that turn a contest's score into a probability. */
    struct float_list slopes, shifts;
    bool gives_sign;
};

/* How many doubles svm_emit needs. */
int64_t svm_work_size(const struct svm *svm);

/* Writes the outputs of a row. `work` begins with its sums, as [group][row of coefficients]. */
void svm_emit(const struct svm *svm, const struct score_outputs *outputs, int64_t row,
              double *work);

double svm_flops(const struct op_call *call);

#endif
