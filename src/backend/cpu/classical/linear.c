/* LinearClassifier and LinearRegressor of float32 features, a block of rows at a time. */
#include "ops/ml/linear.h"

#include <math.h>

#include "backend/cpu/classical/plans.h"
#include "backend/cpu/classical/scores.h"
#include "backend/cpu/product/gemm.h"
#include "backend/cpu/reduce/keys.h"
#include "backend/cpu/reduce/softmax.h"

enum {
    /* A multiple of every tile's height, and of every vector's lanes. */
    ROW_GRAIN = 48,
    MOST_BLOCK_ROWS = 4 * ROW_GRAIN
};

/* Where the model has one score for two classes, this has both. */
struct linear_model {
    struct scorer scorer;
    float *weights;    /* packed; or for dot products, [score][feature] */
    float *intercepts; /* repeated for `intercept_rows`, so that short rows add in vectors */
    int64_t block_rows, intercept_rows;
};

struct linear_args {
    const struct backend *backend;
    const struct linear_model *model;
    struct score_outputs outputs;
    int64_t rows, features, tasks;
    size_t thread_bytes; /* a block's scores as doubles, and then as floats */
};

/* Returns whether they are all finite. */
static bool score_block(const struct linear_args *args, const float *input, int64_t rows,
                        float *restrict scores)
{
    const struct linear_model *model = args->model;
    const int64_t width = model->scorer.width, features = args->features;
    int32_t are_finite = 1;

    if (width > MOST_DOTTED_SCORES)
        gemm_small(kernels_of(args->backend), &(struct small_product){.input = input,
                                                                      .input_stride = features,
                                                                      .packed = model->weights,
                                                                      .output = scores,
                                                                      .output_stride = width,
                                                                      .rows = rows,
                                                                      .depth = features,
                                                                      .columns = width});
    else
        score_kernels_of(args->backend)
            ->dot(&(struct dotted_scores){.input = input,
                                          .weights = model->weights,
                                          .output = scores,
                                          .rows = rows,
                                          .features = features,
                                          .width = width});
    for (int64_t row = 0; row < rows; row += model->intercept_rows) {
        const int64_t count = min64(rows - row, model->intercept_rows) * width;

        for (int64_t i = 0; i < count; i++) {
            scores[row * width + i] += model->intercepts[i];
            are_finite &= fabsf(scores[row * width + i]) < INFINITY;
        }
    }
    return are_finite;
}

static void emit_labels(const struct linear_args *args, struct lines lines, const float *scores,
                        char *output)
{
    const struct view *labels = &args->model->scorer.labels;
    const struct key_order order = key_order_for(FRL_FLOAT32, true, false);
    const int64_t size = index_element_size(labels);
    int64_t best[MOST_BLOCK_ROWS];

    key_kernels_of(args->backend)->of_32_bits.find_best(&order, lines, scores, false, best);
    for (int64_t row = 0; row < lines.count; row++)
        index_move(output + row * size, (const char *)labels->data + best[row] * size, size);
}

static bool has_vector_form(int transform)
{
    return transform == TRANSFORM_NONE || transform == TRANSFORM_SOFTMAX ||
           transform == TRANSFORM_LOGISTIC;
}

/* As scorer_emit, for finite scores and a transform that has a vector form. */
static void emit(const struct step_call *call, int64_t first, int64_t rows, const float *scores)
{
    const struct linear_args *args = call->args;
    const struct scorer *scorer = &args->model->scorer;
    const struct lines lines = {rows, scorer->width, 1};
    const size_t labelled = scorer->labels.dtype != FRL_UNDEFINED;

    if (labelled)
        emit_labels(args, lines, scores,
                    (char *)call->outputs[0] + first * index_element_size(&scorer->labels));
    if (args->outputs.count == labelled)
        return;
    float *output = (float *)call->outputs[labelled] + first * scorer->width;

    if (scorer->transform == TRANSFORM_SOFTMAX)
        softmax_kernels_of(args->backend)->softmax(lines, scores, output, false);
    else if (scorer->transform == TRANSFORM_LOGISTIC)
        kernels_of(args->backend)
            ->unary((struct scalar_function){SCALAR_SIGMOID}, scores, output, rows * scorer->width);
    else
        memcpy(output, scores, (size_t)(rows * scorer->width) * sizeof *scores);
}

static void linear_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct linear_args *args = call->args;
    const struct scorer *scorer = &args->model->scorer;
    const int64_t height = args->model->block_rows, blocks = ceil_div(args->rows, height);
    double *doubles = (double *)((char *)call->scratch + (size_t)worker * args->thread_bytes);
    float *scores = (float *)(doubles + min64(height, args->rows) * scorer->width);

    for (int64_t block = share_start(blocks, args->tasks, task);
         block < share_start(blocks, args->tasks, task + 1); block++) {
        const int64_t first = block * height, rows = min64(args->rows - first, height);
        const float *input = (const float *)call->inputs[0] + first * args->features;

        if (score_block(args, input, rows, scores) && has_vector_form(scorer->transform)) {
            emit(call, first, rows, scores);
        } else {
            const struct score_outputs outputs = placed_score_outputs(args->outputs, call);

            dtype_convert(FRL_FLOAT64, doubles, FRL_FLOAT32, scores, rows * scorer->width);
            scorer_emit(scorer, &outputs, first, rows, doubles);
        }
    }
}

static frl_status run_linear(const struct step_call *call)
{
    pool_for(call->pool, ((const struct linear_args *)call->args)->tasks, linear_task, call);
    return FRL_OK;
}

static frl_status plan_linear(struct step_request *request)
{
    const double work_per_feature = 8, work_per_score = 200;
    const struct op_call *call = request->call;
    const struct linear_model *model = request->state;
    struct linear_args args = {.backend = request->backend,
                               .model = model,
                               .outputs = score_outputs_of(call),
                               .rows = call->outputs[0].shape.dims[0],
                               .features = ml_features(call->inputs)};
    const int64_t scores = min64(model->block_rows, args.rows) * model->scorer.width;

    if (!is_float32_call(request))
        return FRL_OK;
    request->hidden_work = (double)args.rows * (work_per_feature * (double)args.features +
                                                work_per_score * (double)model->scorer.width);
    args.tasks = cpu_task_count(request->threads, ceil_div(args.rows, model->block_rows),
                                linear_flops(call) + request->hidden_work);
    args.thread_bytes =
        (size_t)round_up(scores * (int64_t)(sizeof(double) + sizeof(float)), MEMORY_ALIGNMENT);
    request->scratch_bytes = (size_t)request->threads * args.thread_bytes;
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "linear", run_linear, &args, sizeof args);
}

/* Fills `count` places with the list over and over. With `negates_first`, each turn is the list
 * negated, and then as it is. */
static frl_status spread_out(struct region *region, struct real_list list, bool negates_first,
                             int64_t count, float **out)
{
    FRL_TRY(REGION_NEW(region, *out, count));
    for (size_t i = 0; list.count && i < (size_t)count; i++) {
        const double item = list.items[i % list.count];

        (*out)[i] = (float)(negates_first && i / list.count % 2 == 0 ? -item : item);
    }
    return FRL_OK;
}

frl_status cpu_lower_linear(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    REGION_SCOPE(scratch);
    const struct cpu_kernels *kernels = kernels_of(lowering->backend);
    const struct linear_params *params = node->params;
    const int64_t features = (int64_t)params->coefficients.count / params->scorer.width;
    const int64_t width = scorer_output_width(&params->scorer);
    const bool is_tiled = width > MOST_DOTTED_SCORES;
    const bool negates_first = params->scorer.first == FIRST_NEGATED;
    struct linear_model *model = NULL;

    if (features == 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(lowering->region, model, 1));
    model->scorer = params->scorer;
    model->scorer.width = width;
    model->scorer.first = FIRST_COMPUTED;
    model->block_rows = is_tiled ? ROW_GRAIN : MOST_BLOCK_ROWS;
    model->intercept_rows = ceil_div(MOST_BLOCK_ROWS, width);
    FRL_TRY(spread_out(lowering->region, params->intercepts, negates_first,
                       model->intercept_rows * width, &model->intercepts));
    FRL_TRY(spread_out(is_tiled ? &scratch : lowering->region, params->coefficients, negates_first,
                       features * width, &model->weights));
    if (is_tiled) {
        const struct matrix plain = {.data = model->weights,
                                     .depth = features,
                                     .columns = width,
                                     .depth_stride = 1,
                                     .column_stride = features};

        FRL_TRY(
            REGION_NEW(lowering->region, model->weights, packed_floats(kernels, features, width)));
        gemm_pack(kernels, &plain, model->weights);
    }
    out->state = model;
    out->plan = plan_linear;
    return FRL_OK;
}
