/* Scoring blocks of rows in double precision, and turning the scores into outputs. */
#include "ops/ml/scorer.h"

#include <math.h>

enum {
    /* A block's features and scores, in doubles: they stay in L2 while the model streams past. */
    BLOCK_VALUES = 16 << 10,
    /* A block has this many rows if they fit, and more if they take less than BLOCK_STEPS. */
    BLOCK_ROWS = 64,
    BLOCK_STEPS = 32 << 10,
    PROBIT_REFINEMENTS = 5
};

frl_status scorer_parse_transform(const struct node *node, struct scorer *scorer)
{
    static const char *const names[] = {"NONE",         "SOFTMAX", "LOGISTIC",
                                        "SOFTMAX_ZERO", "PROBIT",  NULL};

    return attribute_choice(node, "post_transform", names, &scorer->transform);
}

frl_status scorer_parse_labels(const struct node *node, struct scorer *scorer)
{
    FRL_TRY(ml_list(node, "classlabels_", &scorer->labels));
    scorer->width = ml_length(&scorer->labels);
    FRL_CHECK(scorer->width > 0, FRL_BAD_MODEL, "it has no class labels");
    return FRL_OK;
}

frl_status scorer_parse_width(const struct node *node, const char *name, struct scorer *scorer)
{
    FRL_TRY(attribute_int(node, name, &scorer->width));
    FRL_CHECK(scorer->width > 0 && scorer->width <= INT32_MAX, FRL_BAD_MODEL,
              "the attribute \"%s\", %" PRId64 ", is out of range", name, scorer->width);
    return FRL_OK;
}

frl_status scorer_shape(const struct op_call *call)
{
    const struct scorer *scorer = call->params;
    struct view *output = call->outputs;
    int64_t rows = 0;

    FRL_TRY(ml_rows(&call->inputs[0], &rows));
    if (scorer->labels.dtype != FRL_UNDEFINED)
        *output++ = (struct view){scorer->labels.dtype, {1, {rows}}, NULL};
    *output = (struct view){FRL_FLOAT32, {2, {rows, scorer_output_width(scorer)}}, NULL};
    return FRL_OK;
}

/* The first of the highest. */
static int64_t best_of(const double *scores, int64_t count)
{
    double highest = scores[0];
    int64_t best = 0;

    /* By arithmetic: a branch here would often be mispredicted. */
    for (int64_t i = 1; i < count; i++) {
        best += (i - best) & -(int64_t)(scores[i] > highest);
        highest = scores[i] > highest ? scores[i] : highest;
    }
    return best;
}

/* With `keep_zeros`, a score of zero (to within 1e-7, as in ONNX Runtime) takes no share. */
static void softmax(double *scores, int64_t count, bool keep_zeros)
{
    double highest = -INFINITY;
    double sum = 0;

    for (int64_t i = 0; i < count; i++) {
        if (keep_zeros && fabs(scores[i]) <= 1e-7)
            scores[i] = -INFINITY;
        highest = scores[i] > highest ? scores[i] : highest;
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
static double probit(double probability)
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

static void transform_row(int transform, double *scores, int64_t count)
{
    if (transform == TRANSFORM_SOFTMAX || transform == TRANSFORM_SOFTMAX_ZERO)
        softmax(scores, count, transform == TRANSFORM_SOFTMAX_ZERO);
    for (int64_t i = 0; transform == TRANSFORM_LOGISTIC && i < count; i++)
        scores[i] = 1 / (1 + exp(-scores[i]));
    for (int64_t i = 0; transform == TRANSFORM_PROBIT && i < count; i++)
        scores[i] = probit(scores[i]);
}

/* Backwards, so that each pair overwrites only scores that have been read. */
static void add_first_scores(enum first_score first, double *scores, int64_t rows)
{
    for (int64_t row = rows - 1; row >= 0; row--) {
        double score = scores[row];

        scores[2 * row] = first == FIRST_NEGATED ? -score : 1 - score;
        scores[2 * row + 1] = score;
    }
}

static char *element_at(const struct view *view, int64_t index)
{
    return (char *)view->data + index * index_element_size(view);
}

struct score_outputs score_outputs_of(const struct op_call *call)
{
    struct score_outputs outputs = {.count = call->output_count};

    for (size_t i = 0; i < outputs.count; i++)
        outputs.views[i] = call->outputs[i];
    return outputs;
}

void scorer_emit(const struct scorer *scorer, const struct score_outputs *outputs, int64_t first,
                 int64_t rows, double *scores)
{
    const size_t labelled = scorer->labels.dtype != FRL_UNDEFINED;
    const struct view *labels = outputs->views, *transformed = &outputs->views[labelled];
    const int64_t width = scorer_output_width(scorer), size = index_element_size(labels);

    /* The weights were rounded to float32, so a difference finer than that is a tied vote. */
    for (int64_t i = 0; labelled && i < rows * scorer->width; i++)
        scores[i] = (float)scores[i];
    if (scorer->first != FIRST_COMPUTED)
        add_first_scores(scorer->first, scores, rows);
    for (int64_t row = 0; labelled && row < rows; row++) {
        index_move((char *)labels->data + (first + row) * size,
                   (char *)scorer->labels.data + best_of(scores + row * width, width) * size, size);
    }
    if (outputs->count == labelled)
        return;
    for (int64_t row = 0; row < rows; row++)
        transform_row(scorer->transform, scores + row * width, width);
    dtype_convert(transformed->dtype, element_at(transformed, first * width), FRL_FLOAT64, scores,
                  rows * width);
}

struct score_job {
    const struct op_call *call;
    int64_t rows, block_rows, row_values;
    double *scratch;
};

static void score_rows(const void *context, int64_t index, int worker)
{
    const struct score_job *job = context;
    const struct scorer *scorer = job->call->params;
    const struct view *input = job->call->inputs;
    const struct score_outputs outputs = score_outputs_of(job->call);
    int64_t first = index * job->block_rows;
    int64_t rows = min64(job->block_rows, job->rows - first);
    int64_t feature_count = ml_features(input);
    double *features = job->scratch + worker * job->block_rows * job->row_values;
    struct score_block block = {rows, feature_count, features, features + rows * feature_count};

    if (feature_count > 0) {
        dtype_convert(FRL_FLOAT64, features, input->dtype, element_at(input, first * feature_count),
                      rows * feature_count);
    }
    scorer->score(scorer, &block);
    scorer_emit(scorer, &outputs, first, rows, block.scores);
}

frl_status scorer_run(const struct op_call *call)
{
    FRL_BUFFER(double) *scratch = NULL;
    const struct scorer *scorer = call->params;
    int64_t rows = call->outputs[0].shape.dims[0];
    int64_t row_values = ml_features(call->inputs) + scorer_output_width(scorer);
    int64_t wanted = max64(BLOCK_ROWS, BLOCK_STEPS / (scorer->row_steps + 1));
    int64_t block_rows = clamp64(BLOCK_VALUES / row_values, 1, min64(wanted, rows));
    struct pool *pool = rows > block_rows ? call->pool : NULL;

    FRL_TRY(MEMORY_NEW(scratch, block_rows * row_values * pool_threads(pool)));
    pool_for(pool, ceil_div(rows, block_rows), score_rows,
             &(struct score_job){.call = call,
                                 .rows = rows,
                                 .block_rows = block_rows,
                                 .row_values = row_values,
                                 .scratch = scratch});
    return FRL_OK;
}
