/* SVMClassifier and SVMRegressor: their attributes, and their sums in double precision. */
#include "ops/ml/svm.h"

#include <math.h>

enum {
    /* A contest for each pair of them is a score that must fit a size. */
    MOST_CLASSES = 1 << 15
};

static frl_status parse_kernel(const struct node *node, struct svm *svm)
{
    static const char *const names[] = {"LINEAR", "POLY", "RBF", "SIGMOID", NULL};
    struct float_list settings = {0};

    FRL_TRY(attribute_choice(node, "kernel_type", names, &svm->kernel));
    FRL_TRY(attribute_floats(node, "kernel_params", &settings));
    if (settings.count == 0)
        return FRL_OK;
    FRL_TRY(ml_check_count("kernel_params", settings.count, 3));
    svm->gamma = settings.items[0];
    svm->offset = settings.items[1];
    svm->degree = settings.items[2];
    return FRL_OK;
}

static frl_status take_vectors(const char *name, struct float_list vectors, struct svm *svm)
{
    FRL_CHECK(vectors.count > 0 && vectors.count % (size_t)svm->vector_count == 0, FRL_BAD_MODEL,
              "the %zu entries of \"%s\" are not %" PRId64 " vectors", vectors.count, name,
              svm->vector_count);
    svm->vectors = vectors.items;
    svm->features = (int64_t)vectors.count / svm->vector_count;
    return FRL_OK;
}

/* Without support vectors the model is linear: each group has one vector, of its coefficients. */
static frl_status take_linear_form(struct region *region, struct float_list coefficients,
                                   struct svm *svm)
{
    float *ones = NULL;

    FRL_TRY(REGION_NEW(region, ones, svm->groups));
    for (int64_t i = 0; i < svm->groups; i++) {
        ones[i] = 1;
        svm->group_starts[i + 1] = i + 1;
    }
    svm->kernel = SVM_LINEAR;
    svm->coefficients = ones;
    svm->coefficient_rows = 1;
    svm->vector_count = svm->groups;
    svm->has_contests = false;
    return take_vectors("coefficients", coefficients, svm);
}

/* `sizes` is empty, or has one for each group. */
static frl_status parse_vectors(const struct node *node, struct region *region,
                                struct int_list sizes, struct svm *svm)
{
    struct float_list vectors = {0}, coefficients = {0};

    FRL_TRY(parse_kernel(node, svm));
    FRL_TRY(scorer_parse_transform(node, &svm->scorer));
    FRL_TRY(attribute_floats(node, "support_vectors", &vectors));
    FRL_TRY(attribute_floats(node, "coefficients", &coefficients));
    FRL_TRY(attribute_floats(node, "rho", &svm->intercepts));
    FRL_TRY(REGION_NEW(region, svm->group_starts, svm->groups + 1));
    for (size_t i = 0; i < sizes.count; i++) {
        FRL_CHECK(sizes.items[i] >= 0 &&
                      sizes.items[i] <= (int64_t)vectors.count - svm->vector_count,
                  FRL_BAD_MODEL, "a count of %" PRId64 " support vectors is out of range",
                  sizes.items[i]);
        svm->vector_count += sizes.items[i];
        svm->group_starts[i + 1] = svm->vector_count;
    }
    if (svm->vector_count == 0)
        return take_linear_form(region, coefficients, svm);
    svm->coefficients = coefficients.items;
    FRL_TRY(ml_check_count("coefficients", coefficients.count,
                           (size_t)(svm->coefficient_rows * svm->vector_count)));
    return take_vectors("support_vectors", vectors, svm);
}

static frl_status parse_contests(const struct node *node, struct svm *svm)
{
    const int64_t pairs = svm->groups * (svm->groups - 1) / 2;

    FRL_TRY(attribute_floats(node, "prob_a", &svm->slopes));
    FRL_TRY(attribute_floats(node, "prob_b", &svm->shifts));
    FRL_TRY(ml_check_count("rho", svm->intercepts.count, (size_t)pairs));
    FRL_TRY(ml_check_count("prob_b", svm->shifts.count, svm->slopes.count));
    if (svm->slopes.count)
        return ml_check_count("prob_a", svm->slopes.count, (size_t)pairs);
    svm->scorer.width = pairs;
    svm->scorer.first = pairs == 1 ? FIRST_NEGATED : FIRST_COMPUTED;
    return FRL_OK;
}

static frl_status classifier_parse(const struct node *node, struct region *region, void *params)
{
    struct svm *svm = params;
    struct int_list sizes = {0};

    FRL_TRY(ml_list(node, "classlabels_", &svm->labels));
    svm->groups = svm->scorer.width = ml_length(&svm->labels);
    FRL_CHECK(svm->groups >= 2 && svm->groups <= MOST_CLASSES, FRL_BAD_MODEL,
              "it needs from 2 to %d class labels, not %" PRId64, MOST_CLASSES, svm->groups);
    svm->coefficient_rows = svm->groups - 1;
    svm->has_contests = true;
    FRL_TRY(attribute_ints(node, "vectors_per_class", &sizes));
    if (sizes.count)
        FRL_TRY(ml_check_count("vectors_per_class", sizes.count, (size_t)svm->groups));
    FRL_TRY(parse_vectors(node, region, sizes, svm));
    if (svm->has_contests)
        return parse_contests(node, svm);
    return svm->intercepts.count == 1
               ? FRL_OK
               : ml_check_count("rho", svm->intercepts.count, (size_t)svm->groups);
}

static frl_status regressor_parse(const struct node *node, struct region *region, void *params)
{
    struct svm *svm = params;
    int64_t count = 0;

    svm->groups = svm->coefficient_rows = svm->scorer.width = 1;
    FRL_TRY(attribute_int(node, "n_supports", &count));
    FRL_TRY(attribute_bool(node, "one_class", &svm->gives_sign));
    FRL_TRY(parse_vectors(node, region, (struct int_list){&count, 1}, svm));
    return ml_check_count("rho", svm->intercepts.count, 1);
}

static frl_status svm_shape(const struct op_call *call)
{
    const struct svm *svm = call->params;
    struct scorer labelled = svm->scorer;
    struct op_call scoring = *call;

    OP_CHECK(ml_features(call->inputs) == svm->features,
             "the input, %s, must have %" PRId64 " features",
             shape_format(&call->inputs[0].shape).text, svm->features);
    labelled.labels = svm->labels;
    scoring.params = &labelled;
    return scorer_shape(&scoring);
}

static double likeness(const struct svm *svm, const double *features, const float *vector)
{
    double sum = 0;

    for (int64_t i = 0; i < svm->features; i++) {
        const double difference = features[i] - vector[i];

        sum += svm->kernel == SVM_RADIAL ? difference * difference : features[i] * vector[i];
    }
    if (svm->kernel == SVM_RADIAL)
        return exp(-svm->gamma * sum);
    if (svm->kernel == SVM_LINEAR)
        return sum;
    sum = svm->gamma * sum + svm->offset;
    return svm->kernel == SVM_SIGMOID ? tanh(sum) : pow(sum, svm->degree);
}

struct svm_job {
    const struct op_call *call;
    double *scratch;
    int64_t thread_values;
};

static void score_row(const void *context, int64_t row, int worker)
{
    const struct svm_job *job = context;
    const struct svm *svm = job->call->params;
    const struct view *input = job->call->inputs;
    const struct score_outputs outputs = score_outputs_of(job->call);
    double *features = job->scratch + worker * job->thread_values, *work = features + svm->features;

    dtype_convert(FRL_FLOAT64, features, input->dtype,
                  (const char *)input->data + row * svm->features * index_element_size(input),
                  svm->features);
    for (int64_t group = 0; group < svm->groups; group++) {
        double *sums = work + group * svm->coefficient_rows;

        memset(sums, 0, (size_t)svm->coefficient_rows * sizeof *sums);
        for (int64_t i = svm->group_starts[group]; i < svm->group_starts[group + 1]; i++) {
            const double value = likeness(svm, features, svm->vectors + i * svm->features);

            for (int64_t k = 0; k < svm->coefficient_rows; k++)
                sums[k] += svm->coefficients[k * svm->vector_count + i] * value;
        }
    }
    svm_emit(svm, &outputs, row, work);
}

static frl_status svm_run(const struct op_call *call)
{
    FRL_BUFFER(double) *scratch = NULL;
    const struct svm *svm = call->params;
    const int64_t thread_values = svm->features + svm_work_size(svm);

    FRL_TRY(MEMORY_NEW(scratch, thread_values * pool_threads(call->pool)));
    pool_for(call->pool, call->outputs[0].shape.dims[0], score_row,
             &(struct svm_job){call, scratch, thread_values});
    return FRL_OK;
}

double svm_flops(const struct op_call *call)
{
    const struct svm *svm = call->params;

    return 2 * (double)call->outputs[0].shape.dims[0] * (double)svm->vector_count *
           (double)(svm->features + svm->coefficient_rows);
}

const struct op op_svm_classifier = {
    ML_CLASSIFIER("SVMClassifier"),
    .dtypes = ML_NUMBERS,
    .params_size = sizeof(struct svm),
    .parse = classifier_parse,
    .shape = svm_shape,
    .run = svm_run,
    .flops = svm_flops,
};

const struct op op_svm_regressor = {
    ML_UNARY("SVMRegressor", 1), .dtypes = ML_NUMBERS, .params_size = sizeof(struct svm),
    .parse = regressor_parse,    .shape = svm_shape,   .run = svm_run,
    .flops = svm_flops,
};
