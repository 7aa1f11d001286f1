/* Attention, one head at a time: its scores never leave the cache. */
#include <math.h>
#include <string.h>

#include "backend/cpu/attention/plans.h"
#include "backend/cpu/product/gemm.h"
#include "ops/fused/attention.h"

/* Query rows whose scores are held at once. A multiple of every tile's height. */
enum {
    SCORE_ROWS = 24
};

struct attention_args {
    const struct cpu_kernels *kernels;
    struct attention_problem problem;
    struct head_strides strides[FUSED_ATTENTION_INPUTS];
    struct present_copy *copies;
    int copy_count;
    frl_dtype mask_dtype;
    bool writes_biases;  /* the mask cannot be added to the scores as it lies */
    bool reads_in_place; /* one query does not pay for packing the keys and values */
    /* A task is a run of the queries of all heads. */
    int64_t rows, tasks;
    int64_t key_floats, value_floats, score_floats, thread_floats; /* of the scratch memory */
};

/* One query head, as a thread sees it. */
struct head {
    const struct attention_args *args;
    const float *query, *keys, *values;
    const char *mask;
    float *output;
    int64_t key_count, first_position;
    float *packed_keys, *packed_values, *scores, *biases;
};

static void locate_head(const struct step_call *call, int64_t index, struct head *head)
{
    const struct attention_problem *problem = &head->args->problem;
    const struct head_strides *strides = head->args->strides;
    const int64_t image = index / problem->heads, own = index % problem->heads;
    const float **places[] = {&head->query, &head->keys, &head->values};
    const int64_t count =
        problem->has_counts ? ((const int64_t *)call->inputs[ATTENTION_KEY_COUNTS])[image] : 0;

    for (int i = ATTENTION_QUERY; i <= ATTENTION_VALUE; i++) {
        const bool is_query = i == ATTENTION_QUERY;

        *places[i] = (const float *)(problem->has_presents && !is_query ? call->outputs[i]
                                                                        : call->inputs[i]) +
                     image * strides[i].image +
                     (is_query ? own : own / problem->group) * strides[i].head;
    }
    head->mask = call->inputs[ATTENTION_MASK];
    if (head->mask)
        head->mask += (image * strides[ATTENTION_MASK].image + own * strides[ATTENTION_MASK].head) *
                      (int64_t)frl_dtype_size(head->args->mask_dtype);
    head->output =
        (float *)call->outputs[0] + image * problem->output.image + own * problem->output.head;
    head->key_count = problem->has_counts ? min64(count, problem->visible) : problem->visible;
    head->first_position = problem->has_counts ? count - problem->queries : problem->past;
}

static void pack_head(const struct head *head)
{
    const struct attention_args *args = head->args;
    const struct head_strides *keys = &args->strides[ATTENTION_KEY],
                              *values = &args->strides[ATTENTION_VALUE];

    gemm_pack(args->kernels,
              &(struct matrix){head->keys, args->problem.depth, head->key_count, keys->feature,
                               keys->token},
              head->packed_keys);
    gemm_pack(args->kernels,
              &(struct matrix){head->values, head->key_count, args->problem.value_depth,
                               values->token, values->feature},
              head->packed_values);
}

static void scale_floats(const struct cpu_kernels *kernels, float *data, float factor,
                         int64_t count)
{
    kernels->binary(SCALAR_MUL, (struct stream_of_floats){data},
                    (struct stream_of_floats){&factor, true}, data, count);
}

static void find_scores(const struct head *head, int64_t first, int64_t rows)
{
    const struct attention_args *args = head->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t stride = args->strides[ATTENTION_QUERY].token;

    if (args->reads_in_place)
        args->kernels->dot_rows(&(struct strided_rows){head->keys, head->key_count, problem->depth,
                                                       args->strides[ATTENTION_KEY].token},
                                head->query, head->scores);
    else
        gemm_small(args->kernels,
                   &(struct small_product){head->query + first * stride, stride, head->packed_keys,
                                           head->scores, head->key_count, rows, problem->depth,
                                           head->key_count});
    if (problem->softcap > 0) {
        scale_floats(args->kernels, head->scores, problem->scale / problem->softcap,
                     rows * head->key_count);
        args->kernels->unary((struct scalar_function){SCALAR_TANH}, head->scores, head->scores,
                             rows * head->key_count);
    }
}

/* What is added to one query's scores. In the standard's operator a hidden key's score is dropped
 * too, since it may be NaN. Tells whether the query sees any key. */
static bool write_biases(const struct head *head, int64_t query, float *restrict biases,
                         float *restrict scores)
{
    const struct attention_args *args = head->args;
    const struct head_strides *strides = &args->strides[ATTENTION_MASK];
    const int64_t position = head->first_position + query, count = head->key_count;
    const int64_t first = clamp64(position - args->problem.before, 0, count),
                  end = clamp64(position + args->problem.after + 1, first, count);
    const int64_t start = query * strides->token, step = strides->feature;
    int64_t hidden = 0;

    for (int64_t key = 0; key < first; key++)
        biases[key] = -INFINITY;
    memset(biases + first, 0, (size_t)(end - first) * sizeof *biases);
    for (int64_t key = end; key < count; key++)
        biases[key] = -INFINITY;
    for (int64_t key = first; args->mask_dtype == FRL_BOOL && key < end; key++)
        biases[key] = head->mask[start + key * step] ? 0 : -INFINITY;
    for (int64_t key = first; args->mask_dtype == FRL_FLOAT32 && key < end; key++)
        biases[key] = ((const float *)head->mask)[start + key * step];
    for (int64_t key = 0; args->problem.is_standard && key < count; key++) {
        scores[key] = biases[key] == -INFINITY ? 0 : scores[key];
        hidden += biases[key] == -INFINITY;
    }
    return hidden < count;
}

static bool are_finite(const float *data, int64_t count)
{
    int others = 0;

    for (int64_t i = 0; i < count; i++)
        others |= !(fabsf(data[i]) < INFINITY);
    return !others;
}

/* A hidden key's value may be NaN too, which a weight of 0 would pass on. */
static void weigh_visible_values(const struct head *head, int64_t row, float *output)
{
    const struct head_strides *strides = &head->args->strides[ATTENTION_VALUE];
    const int64_t depth = head->args->problem.value_depth;

    memset(output, 0, (size_t)depth * sizeof *output);
    for (int64_t key = 0, at = row * head->key_count; key < head->key_count; key++, at++) {
        for (int64_t i = 0; head->biases[at] != -INFINITY && i < depth; i++)
            output[i] +=
                head->scores[at] * head->values[key * strides->token + i * strides->feature];
    }
}

static void attend(const struct head *head, int64_t first, int64_t rows)
{
    const struct attention_args *args = head->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t count = head->key_count, mask_stride = args->strides[ATTENTION_MASK].token;
    float *output = head->output + first * problem->output.token;
    float factors[SCORE_ROWS];
    bool is_blind[SCORE_ROWS] = {0};
    struct softmax_rows softmax = {
        .input = head->scores,
        .mask = head->biases,
        .output = head->scores,
        .count = rows,
        .length = count,
        .mask_stride = args->writes_biases ? count : mask_stride,
        .scale = problem->softcap > 0 ? problem->softcap : problem->scale,
        .zero_nan = problem->zero_nan,
        .factors = factors,
    };

    find_scores(head, first, rows);
    for (int64_t i = 0; args->writes_biases && i < rows; i++)
        is_blind[i] =
            !write_biases(head, first + i, head->biases + i * count, head->scores + i * count);
    if (!args->writes_biases)
        softmax.mask = head->mask ? (const float *)head->mask + first * mask_stride : NULL;
    args->kernels->softmax_rows(&softmax);
    if (args->reads_in_place)
        args->kernels->weigh_rows(&(struct strided_rows){head->values, count, problem->value_depth,
                                                         args->strides[ATTENTION_VALUE].token},
                                  head->scores, output);
    else
        gemm_small(args->kernels, &(struct small_product){head->scores, count, head->packed_values,
                                                          output, problem->output.token, rows,
                                                          count, problem->value_depth});
    /* The results are fewer than the scores. */
    for (int64_t i = 0; i < rows; i++, output += problem->output.token) {
        if (problem->is_standard && args->writes_biases &&
            !are_finite(output, problem->value_depth))
            weigh_visible_values(head, i, output);
        if (is_blind[i])
            memset(output, 0, (size_t)problem->value_depth * sizeof *output);
        else
            scale_floats(args->kernels, output, factors[i], problem->value_depth);
    }
}

static void attention_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct attention_args *args = call->args;
    const struct attention_problem *problem = &args->problem;
    const int64_t end = share_start(args->rows, args->tasks, task + 1);
    struct head head = {args, .packed_keys = (float *)call->scratch + worker * args->thread_floats};

    head.packed_values = head.packed_keys + args->key_floats;
    head.scores = head.packed_values + args->value_floats;
    head.biases = head.scores + args->score_floats;
    for (int64_t row = share_start(args->rows, args->tasks, task); row < end;) {
        const struct head previous = head;
        const int64_t first = row % problem->queries,
                      count = min64(problem->queries - first, end - row);

        locate_head(call, row / problem->queries, &head);
        if (!args->reads_in_place &&
            (head.keys != previous.keys || head.values != previous.values ||
             head.key_count != previous.key_count))
            pack_head(&head);
        for (int64_t done = 0; head.key_count > 0 && done < count; done += SCORE_ROWS)
            attend(&head, first + done, min64(SCORE_ROWS, count - done));
        for (int64_t query = first; head.key_count == 0 && query < first + count; query++)
            memset(head.output + query * problem->output.token, 0,
                   (size_t)problem->value_depth * sizeof(float));
        row += count;
    }
}

static frl_status run_attention(const struct step_call *call)
{
    const struct attention_args *args = call->args;

    if (args->problem.has_counts)
        FRL_TRY(attention_check_counts(call->inputs[ATTENTION_KEY_COUNTS], args->problem.images,
                                       args->problem.keys));
    for (int i = 0; i < args->copy_count; i++) {
        const struct present_copy *copy = &args->copies[i];

        walk_copy(&copy->walk, sizeof(float), (float *)call->outputs[copy->output] + copy->offset,
                  call->inputs[copy->input], call->pool);
    }
    pool_for(call->pool, args->tasks, attention_task, call);
    return FRL_OK;
}

static frl_status use_operands(struct step_request *request, struct attention_args *args)
{
    const struct op_call *call = request->call;

    FRL_TRY(cpu_use_rows(request, ATTENTION_QUERY));
    for (size_t i = ATTENTION_KEY; i < call->input_count; i++)
        FRL_TRY(i == ATTENTION_KEY_COUNTS ? step_use_row_major(request, i)
                : i == ATTENTION_MASK     ? cpu_use_rows(request, i)
                                          : request->use_input(request, i, NULL));
    for (size_t i = 0; i < FUSED_ATTENTION_INPUTS; i++)
        args->strides[i] =
            attention_input_strides(&args->problem, call, i, &request->inputs[i].layout);
    request->outputs[0].layout = args->problem.output_layout;
    if (!args->problem.has_presents)
        return FRL_OK;
    FRL_TRY(REGION_NEW(request->region, args->copies, PRESENT_COPIES));
    for (int i = 0; i < PRESENT_COPIES; i++) {
        const size_t input = attention_copied_input(i);

        if (op_has_input(call, input))
            args->copies[args->copy_count++] =
                attention_present_copy(&args->problem, call, i, &request->inputs[input].layout);
    }
    args->strides[ATTENTION_KEY] = attention_present_strides(call, ATTENTION_PRESENT_KEY);
    args->strides[ATTENTION_VALUE] = attention_present_strides(call, ATTENTION_PRESENT_VALUE);
    return FRL_OK;
}

frl_status cpu_plan_attention(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct attention_args args = {.kernels = kernels_of(request->backend),
                                  .mask_dtype = call->inputs[ATTENTION_MASK].dtype};
    const struct attention_problem *problem = &args.problem;
    const bool has_mask = op_has_input(call, ATTENTION_MASK);

    if (!is_float32_call(request) || !attention_problem_of(request->node, call, &args.problem) ||
        (has_mask && args.mask_dtype != FRL_FLOAT32 && args.mask_dtype != FRL_BOOL))
        return FRL_OK;
    FRL_TRY(use_operands(request, &args));
    const int64_t heads = problem->images * problem->heads, keys = problem->keys;

    args.writes_biases =
        problem->is_standard
            ? has_mask || problem->before < MAX_ELEMENTS || problem->after < MAX_ELEMENTS
            : has_mask && args.strides[ATTENTION_MASK].feature != 1;
    args.reads_in_place = problem->queries == 1 && args.strides[ATTENTION_KEY].feature == 1 &&
                          args.strides[ATTENTION_VALUE].feature == 1;
    args.rows = heads * problem->queries;
    /* Threads that share a head each pack it, so there is more than one task for a thread only
     * where heads are as many. One query waits for memory, as long as a tile of them computes. */
    args.tasks = cpu_task_count(
        request->threads,
        min64(max64(heads, request->threads), heads * ceil_div(problem->queries, SCORE_ROWS)),
        2 * request->node->op->flops(call) * (problem->queries == 1 ? MAX_TILE_ROWS : 1));
    if (!args.reads_in_place) {
        args.key_floats = round_up(packed_floats(args.kernels, problem->depth, keys), LINE_FLOATS);
        args.value_floats =
            round_up(packed_floats(args.kernels, keys, problem->value_depth), LINE_FLOATS);
    }
    args.score_floats = round_up(min64(SCORE_ROWS, problem->queries) * keys, LINE_FLOATS);
    args.thread_floats =
        args.key_floats + args.value_floats + (1 + args.writes_biases) * args.score_floats;
    request->scratch_bytes = (size_t)(request->threads * args.thread_floats) * sizeof(float);
    return step_accept(request, "attention", run_attention, &args, sizeof args);
}
