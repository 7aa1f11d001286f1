/* LinearClassifier and LinearRegressor of float32 features, on the product kernels. */
#include "ops/ml/linear.h"

#include "backend/cpu/classical/plans.h"
#include "backend/cpu/product/gemm.h"

enum {
    /* Fewer scores would leave most of a tile's lanes idle, so each is a dot product. */
    FEWEST_TILED_SCORES = 5,
    /* A multiple of every tile's height. */
    BLOCK_ROWS = 24
};

struct linear_args {
    const struct cpu_kernels *kernels;
    const struct linear_params *params;
    const float *weights; /* packed; or for dot products, [score][feature] */
    struct score_outputs outputs;
    int64_t rows, features, tasks;
    int64_t thread_scores;
};

static void score_block(const struct linear_args *args, const float *input, int64_t rows,
                        float *sums, double *scores)
{
    const int64_t width = args->params->scorer.width, features = args->features;
    const bool is_tiled = width >= FEWEST_TILED_SCORES;
    const int64_t row_step = is_tiled ? width : 1, score_step = is_tiled ? 1 : rows;
    const struct real_list *intercepts = &args->params->intercepts;

    if (is_tiled)
        gemm_small(args->kernels, &(struct small_product){input, features, args->weights, sums,
                                                          width, rows, features, width});
    for (int64_t i = 0; !is_tiled && i < width; i++)
        args->kernels->dot_rows(&(struct strided_rows){input, rows, features, features},
                                args->weights + i * features, sums + i * rows);
    for (int64_t i = 0; i < width; i++) {
        const double intercept = intercepts->count ? intercepts->items[i] : 0;

        for (int64_t row = 0; row < rows; row++)
            scores[row * width + i] = sums[row * row_step + i * score_step] + intercept;
    }
}

static void linear_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct linear_args *args = call->args;
    const struct score_outputs outputs = placed_score_outputs(args->outputs, call);
    const int64_t blocks = ceil_div(args->rows, BLOCK_ROWS);
    double *scores = (double *)call->scratch + worker * 2 * args->thread_scores;

    for (int64_t block = share_start(blocks, args->tasks, task);
         block < share_start(blocks, args->tasks, task + 1); block++) {
        const int64_t first = block * BLOCK_ROWS, rows = min64(args->rows - first, BLOCK_ROWS);

        score_block(args, (const float *)call->inputs[0] + first * args->features, rows,
                    (float *)(scores + args->thread_scores), scores);
        scorer_emit(&args->params->scorer, &outputs, first, rows, scores);
    }
}

static frl_status run_linear(const struct step_call *call)
{
    pool_for(call->pool, ((const struct linear_args *)call->args)->tasks, linear_task, call);
    return FRL_OK;
}

static frl_status plan_linear(struct step_request *request)
{
    const struct op_call *call = request->call;
    struct linear_args args = {
        kernels_of(request->backend), request->node->params,          request->state,
        score_outputs_of(call),       call->outputs[0].shape.dims[0], ml_features(call->inputs)};

    if (!is_float32_call(request))
        return FRL_OK;
    args.tasks =
        cpu_task_count(request->threads, ceil_div(args.rows, BLOCK_ROWS), linear_flops(call));
    args.thread_scores = BLOCK_ROWS * scorer_output_width(&args.params->scorer);
    request->scratch_bytes = (size_t)(request->threads * 2 * args.thread_scores) * sizeof(double);
    FRL_TRY(step_use_row_major(request, 0));
    return step_accept(request, "linear", run_linear, &args, sizeof args);
}

frl_status cpu_lower_linear(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    REGION_SCOPE(scratch);
    const struct cpu_kernels *kernels = kernels_of(lowering->backend);
    const struct linear_params *params = node->params;
    const int64_t count = (int64_t)params->coefficients.count, width = params->scorer.width;
    const bool is_tiled = width >= FEWEST_TILED_SCORES;
    float *plain = NULL, *packed = NULL;

    if (count == 0)
        return FRL_OK;
    FRL_TRY(REGION_NEW(is_tiled ? &scratch : lowering->region, plain, count));
    dtype_convert(FRL_FLOAT32, plain, FRL_FLOAT64, params->coefficients.items, count);
    if (is_tiled) {
        FRL_TRY(REGION_NEW(lowering->region, packed, packed_floats(kernels, count / width, width)));
        gemm_pack(kernels, &(struct matrix){plain, count / width, width, 1, count / width}, packed);
    }
    out->state = is_tiled ? packed : plain;
    out->plan = plan_linear;
    return FRL_OK;
}
