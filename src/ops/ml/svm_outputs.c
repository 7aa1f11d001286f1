/* From a support vector machine's sums to its scores, probabilities and label. */
#include <math.h>

#include "ops/ml/svm.h"

enum {
    MOST_COUPLING_ROUNDS = 100
};

int64_t svm_work_size(const struct svm *svm)
{
    const int64_t classes = svm->groups;

    return classes * svm->coefficient_rows + scorer_output_width(&svm->scorer) +
           (svm->has_contests ? classes : 0) + (svm->slopes.count ? classes * classes : 0);
}

/* The class with the most wins; of equals, the first. It sets `scores`; or with `form`, adds
 * each contest's term of the quadratic form that couple_contests minimizes. */
static int64_t hold_contests(const struct svm *svm, const double *sums, double *wins,
                             double *scores, double *form)
{
    const double least_chance = 1e-7;
    const int64_t classes = svm->groups, rows = svm->coefficient_rows;
    int64_t best = 0;

    memset(wins, 0, (size_t)classes * sizeof *wins);
    for (int64_t i = 0, pair = 0; i < classes; i++) {
        for (int64_t j = i + 1; j < classes; j++, pair++) {
            const double score =
                sums[i * rows + j - 1] + sums[j * rows + i] + svm->intercepts.items[pair];

            wins[score > 0 ? i : j]++;
            if (!form) {
                scores[pair] = score;
                continue;
            }
            double chance =
                1 / (1 + exp(svm->slopes.items[pair] * score + svm->shifts.items[pair]));

            chance = chance < least_chance ? least_chance : chance;
            chance = chance > 1 - least_chance ? 1 - least_chance : chance;
            form[i * classes + i] += (1 - chance) * (1 - chance);
            form[j * classes + j] += chance * chance;
            form[i * classes + j] = form[j * classes + i] = -chance * (1 - chance);
        }
        best = wins[i] > wins[best] ? i : best;
    }
    return best;
}

/* Sets the form times the shares, and `*value` to the form's value there. At the minimum, those are
 * all equal: returns the largest difference. */
static double measure_form(const double *form, int64_t classes, const double *shares,
                           double *gradient, double *value)
{
    double error = 0;

    *value = 0;
    for (int64_t i = 0; i < classes; i++) {
        gradient[i] = 0;
        for (int64_t j = 0; j < classes; j++)
            gradient[i] += form[i * classes + j] * shares[j];
        *value += shares[i] * gradient[i];
    }
    for (int64_t i = 0; i < classes; i++)
        error = fmax(error, fabs(gradient[i] - *value));
    return error;
}

/* The shares that best explain the contests, by the second method of Wu, Lin and Weng. It stops as
 * early as LIBSVM does, so as to give the numbers that the model gave in training. */
static void couple_contests(const double *form, int64_t classes, double *shares, double *gradient)
{
    const double tolerance = 0.005 / (double)classes;
    double value = 0;

    for (int64_t i = 0; i < classes; i++)
        shares[i] = 1 / (double)classes;
    for (int round = 0; round < MOST_COUPLING_ROUNDS; round++) {
        if (measure_form(form, classes, shares, gradient, &value) < tolerance)
            return;
        for (int64_t i = 0; i < classes; i++) {
            const double *row = form + i * classes;
            const double step = (value - gradient[i]) / row[i], shrink = 1 / (1 + step);

            shares[i] += step;
            value = (value + step * (step * row[i] + 2 * gradient[i])) * shrink * shrink;
            for (int64_t j = 0; j < classes; j++) {
                gradient[j] = (gradient[j] + step * row[j]) * shrink;
                shares[j] *= shrink;
            }
        }
    }
}

/* Returns the class. */
static int64_t find_scores(const struct svm *svm, const double *sums, double *scores)
{
    const int64_t classes = svm->groups;
    double *wins = scores + scorer_output_width(&svm->scorer);
    int64_t best = 0;

    if (svm->slopes.count) {
        double *form = memset(wins + classes, 0, (size_t)(classes * classes) * sizeof *form);

        best = hold_contests(svm, sums, wins, NULL, form);
        couple_contests(form, classes, scores, wins);
        return best;
    }
    if (svm->has_contests)
        return hold_contests(svm, sums, wins, scores, NULL);
    for (int64_t i = 0; i < classes; i++) {
        scores[i] = sums[i] + svm->intercepts.items[svm->intercepts.count > 1 ? i : 0];
        best = scores[i] > scores[best] ? i : best;
    }
    if (svm->gives_sign)
        scores[0] = scores[0] > 0 ? 1 : -1;
    return best;
}

void svm_emit(const struct svm *svm, const struct score_outputs *outputs, int64_t row, double *work)
{
    const size_t labelled = svm->labels.dtype != FRL_UNDEFINED;
    const int64_t size = index_element_size(&svm->labels);
    double *scores = work + svm->groups * svm->coefficient_rows;
    const int64_t best = find_scores(svm, work, scores);

    if (labelled)
        index_move((char *)outputs->views[0].data + row * size,
                   (const char *)svm->labels.data + best * size, size);
    if (outputs->count > labelled)
        scorer_emit(&svm->scorer, &(struct score_outputs){{outputs->views[labelled]}, 1}, row, 1,
                    scores);
}
