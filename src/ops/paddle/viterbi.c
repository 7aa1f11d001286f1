/* The best path of tags through each sequence. Of equal scores, the lowest tag wins.
 *
 * The way forward keeps only the best scores, which takes no branch. The way back then finds the
 * predecessor of just the one tag that the path has in each row. */
#include "ops/paddle/operators.h"

enum {
    EMISSIONS,
    TRANSITIONS,
    FIRST,
    LAST,
    OFFSETS
};

static frl_status shape(const struct op_call *call)
{
    const struct shape *emissions = &call->inputs[EMISSIONS].shape;
    const int64_t tags = emissions->rank == 2 ? emissions->dims[1] : 0;
    const struct shape list = {1, {tags}}, matrix = {2, {tags, tags}};

    OP_CHECK(tags > 0 && shape_equal(&call->inputs[TRANSITIONS].shape, &matrix) &&
                 shape_equal(&call->inputs[FIRST].shape, &list) &&
                 shape_equal(&call->inputs[LAST].shape, &list),
             "the emissions are %s, and the steps between tags %s", shape_format(emissions).text,
             shape_format(&call->inputs[TRANSITIONS].shape).text);
    FRL_TRY(offsets_check_type(&call->inputs[OFFSETS]));
    call->outputs[0] = (struct view){FRL_INT64, {1, {emissions->dims[0]}}};
    call->outputs[1] = (struct view){call->inputs[EMISSIONS].dtype,
                                     {1, {call->inputs[OFFSETS].shape.dims[0] - 1}}};
    return FRL_OK;
}

static void advance(const float *restrict before, const float *restrict transitions, int64_t tags,
                    float *restrict best)
{
    for (int64_t to = 0; to < tags; to++)
        best[to] = before[0] + transitions[to];
    for (int64_t from = 1; from < tags; from++) {
        for (int64_t to = 0; to < tags; to++) {
            const float score = before[from] + transitions[from * tags + to];

            best[to] = score > best[to] ? score : best[to];
        }
    }
}

static int64_t best_tag(const float *scores, const float *steps, int64_t stride, int64_t tags)
{
    float most = scores[0] + steps[0];
    int64_t best = 0;

    for (int64_t tag = 1; tag < tags; tag++) {
        const float score = scores[tag] + steps[tag * stride];

        best = score > most ? tag : best;
        most = score > most ? score : most;
    }
    return best;
}

/* Returns the path's score. `scores` has room for `length` rows, which are at least 1. */
static float decode(const struct op_call *call, int64_t start, int64_t length, float *scores)
{
    const int64_t tags = call->inputs[EMISSIONS].shape.dims[1];
    const float *emissions = (const float *)call->inputs[EMISSIONS].data + start * tags;
    const float *transitions = call->inputs[TRANSITIONS].data, *first = call->inputs[FIRST].data,
                *last = call->inputs[LAST].data, *final = scores + (length - 1) * tags;
    int64_t *path = (int64_t *)call->outputs[0].data + start;

    for (int64_t tag = 0; tag < tags; tag++)
        scores[tag] = first[tag] + emissions[tag];
    for (int64_t at = tags; at < length * tags; at += tags) {
        advance(scores + at - tags, transitions, tags, scores + at);
        for (int64_t tag = 0; tag < tags; tag++)
            scores[at + tag] += emissions[at + tag];
    }
    path[length - 1] = best_tag(final, last, 1, tags);
    for (int64_t row = length - 2; row >= 0; row--)
        path[row] = best_tag(scores + row * tags, transitions + path[row + 1], tags, tags);
    return final[path[length - 1]] + last[path[length - 1]];
}

static frl_status run(const struct op_call *call)
{
    FRL_BUFFER(float) *scores = NULL;
    const int64_t *bounds = call->inputs[OFFSETS].data, count = call->outputs[1].shape.dims[0];
    float *totals = call->outputs[1].data;
    int64_t longest = 0;

    FRL_TRY(offsets_check(&call->inputs[OFFSETS], &call->inputs[EMISSIONS]));
    for (int64_t i = 0; i < count; i++)
        longest = max64(longest, bounds[i + 1] - bounds[i]);
    FRL_TRY(MEMORY_NEW(scores, longest * call->inputs[EMISSIONS].shape.dims[1]));
    for (int64_t i = 0; i < count; i++) {
        const int64_t length = bounds[i + 1] - bounds[i];

        totals[i] = length > 0 ? decode(call, bounds[i], length, scores) : 0;
    }
    return FRL_OK;
}

const struct op op_viterbi = {
    PADDLE_OP("Viterbi", 5, 5, 2), .dtypes = DTYPES_SINGLE, .same_type = ~INPUT_BIT(OFFSETS),
    .flags = OP_WIDENS_HALF,       .shape = shape,          .run = run,
};
