/* Attention for one query, as in a decoder's step: vectors run along the features. */
#include <math.h>
#include <string.h>

#include "backend/cpu/attention/head.h"

static struct strided_rows rows_of(const struct matrix *matrix, struct key_range keys)
{
    return (struct strided_rows){matrix->data + keys.first * matrix->depth_stride,
                                 keys.end - keys.first, matrix->columns, matrix->depth_stride};
}

/* In the standard's operator a hidden key's score is dropped, since it may be NaN. Tells whether
 * any key is left. */
static bool drop_hidden(const float *restrict biases, float *restrict scores, int64_t count)
{
    int seen = 0;

    for (int64_t key = 0; key < count; key++) {
        scores[key] = biases[key] == -INFINITY ? 0 : scores[key];
        seen |= biases[key] != -INFINITY;
    }
    return seen;
}

/* A hidden key's value may be NaN too, which a weight of 0 would pass on. */
static void weigh_visible(const struct strided_rows *values, const float *biases,
                          const float *weights, float *output)
{
    memset(output, 0, (size_t)values->length * sizeof *output);
    for (int64_t key = 0; key < values->count; key++) {
        for (int64_t i = 0; biases[key] != -INFINITY && i < values->length; i++)
            output[i] += weights[key] * values->data[key * values->stride + i];
    }
}

int64_t query_floats(const struct attention_args *args)
{
    return 2 * args->problem.keys;
}

void attend_query(const struct head *head, int64_t query)
{
    const struct attention_args *args = head->args;
    const struct attention_problem *problem = &args->problem;
    const struct key_range range = visible_keys(head, query);
    const struct strided_rows keys = rows_of(&head->keys, range),
                              values = rows_of(&head->values, range);
    float *output = head->output + query * problem->output.token;
    float *scores = head->scratch, *biases = scores + keys.count, factor = 0;
    const bool has_biases = keys.count > 0 && !has_no_biases(head, query, range);
    const bool drops_hidden = has_biases && problem->is_standard;

    args->kernels->dot_rows(&keys, head->query + query * args->strides[ATTENTION_QUERY].token,
                            scores);
    if (problem->softcap > 0) {
        scale_floats(args->kernels, scores, problem->scale / problem->softcap, keys.count);
        args->kernels->unary((struct scalar_function){SCALAR_TANH}, scores, scores, keys.count);
    }
    if (has_biases)
        write_biases(head, query, range, biases);
    if (keys.count == 0 || (drops_hidden && !drop_hidden(biases, scores, keys.count))) {
        memset(output, 0, (size_t)values.length * sizeof *output);
        return;
    }
    args->kernels->softmax_rows(&(struct softmax_rows){
        .input = scores,
        .mask = has_biases ? biases : NULL,
        .output = scores,
        .count = 1,
        .length = keys.count,
        .scale = problem->softcap > 0 ? problem->softcap : problem->scale,
        .zero_nan = problem->zero_nan,
        .factors = &factor,
    });
    args->kernels->weigh_rows(&values, scores, output);
    if (drops_hidden && !are_finite(output, values.length))
        weigh_visible(&values, biases, scores, output);
    scale_floats(args->kernels, output, factor, values.length);
}
