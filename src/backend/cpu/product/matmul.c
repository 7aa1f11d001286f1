/* Matrix products: with constant weights, packed at load; or of two activations, packed as they go.
 */
#include "ops/core/matmul.h"
#include "backend/cpu/product/coded.h"
#include "backend/cpu/product/dense_weights.h"
#include "backend/cpu/product/narrowing.h"
#include "backend/cpu/product/plans.h"
#include "backend/cpu/product/weighted.h"
#include "ops/operators.h"
#include "ops/quantize/low_bit_matmul.h"

struct dense_state {
    struct dense_weights weights;
    struct derived_weight *balance;
    bool narrows; /* to bfloat16 */
    bool quantizes_inputs;
};

struct dense_args {
    struct gemm_plan plan; /* first, for find_dense_rows */
    const void *packed;
    int64_t row_stride;
    struct addends addends;
    size_t table_bytes;
    struct narrowing narrowing;
};

static void find_dense_rows(const struct gemm_job *job, int64_t group, int64_t first, int count,
                            const float **table)
{
    const struct dense_args *args = (const struct dense_args *)job->plan;

    for (int row = 0; row < count; row++)
        table[row] = job->input + (first + row) * args->row_stride;
}

static frl_status run_dense(const struct step_call *call)
{
    const struct dense_args *args = call->args;
    struct gemm_job job = {
        .plan = &args->plan,
        .input = narrowing_run(&args->narrowing, call->inputs[FUSED_INPUT],
                               (char *)call->scratch + args->table_bytes, call->pool),
        .packed = args->packed,
        .bias = args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
        .residual = args->addends.residual ? call->inputs[FUSED_RESIDUAL] : NULL,
        .output = call->outputs[0],
        .tables = call->scratch,
    };

    gemm_run(&job, call->pool);
    return FRL_OK;
}

static frl_status plan_dense(struct step_request *request)
{
    const struct dense_state *state = request->state;
    const bool narrows = state->narrows;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const struct shape *weights = &request->call->inputs[FUSED_WEIGHTS].shape;
    struct dense_args args = {
        .plan = {.kernels = kernels_of(request->backend),
                 .groups = 1,
                 .rows = shape_span(input, 0, input->rank - 1),
                 .columns = weights->dims[1],
                 .taps = 1,
                 .depth = weights->dims[0] / (1 + narrows),
                 .activation = activation_split(fused_activation(request->node)),
                 .find_rows = find_dense_rows,
                 .narrow_tile = narrowing_tile(request, narrows),
                 .stored = state->weights.stored,
                 .codes = state->weights.codes,
                 .backend = request->backend},
        .packed = state->weights.panels,
    };

    if (args.plan.codes)
        FRL_TRY(plan_coded_product(request, args.plan.codes, state->quantizes_inputs));
    if (request->run)
        return FRL_OK;
    FRL_TRY(cpu_use_rows(request, FUSED_INPUT));
    if (narrows || !layout_merges(input, &request->inputs[FUSED_INPUT].layout, 0, input->rank - 1,
                                  &args.row_stride)) {
        FRL_TRY(step_use_row_major(request, FUSED_INPUT));
        args.row_stride = args.plan.depth;
    }
    FRL_TRY(use_addends(request, &args.addends));
    FRL_TRY(gemm_try_crossing(request->backend, args.packed, state->balance, &args.plan));
    request->scratch_bytes = args.table_bytes = gemm_schedule(&args.plan, request->threads);
    if (narrows)
        args.narrowing = narrowing_plan(request, shape_count(input));
    return step_accept(request,
                       narrows             ? "gemm_bf16"
                       : args.plan.crossed ? "gemm_crossed"
                       : args.plan.codes   ? "gemm_codes"
                                           : "gemm",
                       run_dense, &args, sizeof args);
}

struct batched_args {
    const struct cpu_kernels *kernels;
    struct walk batches;
    struct matrix right; /* without its data */
    int64_t rows, row_stride;
    int64_t panels, units, tasks; /* a unit is one panel of one product */
    int64_t panel_columns, panel_floats;
};

static void batched_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct batched_args *args = call->args;
    float *packed = (float *)call->scratch + worker * args->panel_floats;
    int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task); unit < end; unit++) {
        int64_t first_column = unit % args->panels * args->panel_columns;
        int64_t offsets[WALK_MAX_OPERANDS] = {0};
        struct matrix panel = args->right;

        walk_offsets(&args->batches, unit / args->panels, offsets);
        panel.data =
            (const float *)call->inputs[1] + offsets[2] + first_column * panel.column_stride;
        panel.columns = min64(args->panel_columns, panel.columns - first_column);
        args->kernels->pack_panel(&panel, packed);
        struct small_product product = {
            .input = (const float *)call->inputs[0] + offsets[1],
            .input_stride = args->row_stride,
            .packed = packed,
            .output = (float *)call->outputs[0] + offsets[0] + first_column,
            .output_stride = args->right.columns,
            .rows = args->rows,
            .depth = panel.depth,
            .columns = panel.columns,
        };
        gemm_small(args->kernels, &product);
    }
}

static frl_status run_batched(const struct step_call *call)
{
    pool_for(call->pool, ((const struct batched_args *)call->args)->tasks, batched_task, call);
    return FRL_OK;
}

static frl_status plan_batched(struct step_request *request)
{
    const struct shape *a = &request->call->inputs[0].shape;
    const struct shape *b = &request->call->inputs[1].shape;
    const struct layout *a_layout = &request->inputs[0].layout;
    const struct layout *b_layout = &request->inputs[1].layout;
    struct matmul_geometry geometry;

    if (!is_float32_call(request))
        return FRL_OK;
    FRL_TRY(matmul_resolve(a, b, &geometry));
    FRL_TRY(cpu_use_rows(request, 0));
    FRL_TRY(request->use_input(request, 1, NULL));
    struct batched_args args = {
        .kernels = kernels_of(request->backend),
        .batches = matmul_batches(&geometry, a, a_layout, b, b_layout),
        .right = {.data = NULL,
                  .depth = geometry.k,
                  .columns = geometry.n,
                  .depth_stride = b_layout->strides[max64(b->rank - 2, 0)],
                  .column_stride = b_layout->strides[b->rank - 1]},
        .rows = geometry.m,
        .row_stride = a_layout->strides[max64(a->rank - 2, 0)],
    };
    args.panel_columns = tile_for(args.kernels, geometry.n).columns;
    args.panels = ceil_div(geometry.n, args.panel_columns);
    args.units = shape_count(&geometry.batch) * args.panels;
    args.tasks = cpu_task_count(request->threads, args.units, matmul_flops(request->call));
    args.panel_floats = geometry.k * MAX_TILE_COLUMNS;
    request->scratch_bytes = (size_t)(request->threads * args.panel_floats) * sizeof(float);
    return step_accept(request, "gemm_batched", run_batched, &args, sizeof args);
}

static bool allows_bytes(const struct constant *weights)
{
    /* ONNX Runtime computes longer blocks in float32 too: one scale for more would lose much. */
    const int64_t longest_block = 256;
    const struct low_bit_params *params =
        node_is(weights->recipe, &op_low_bit_weights) ? weights->recipe->params : NULL;

    return params && params->quantizes_inputs && params->block_size <= longest_block;
}

frl_status cpu_lower_matmul(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *weights = float32_weights(node);
    struct dense_state *state = NULL;

    if (!weights || weights->view.shape.rank != 2) {
        out->plan = node->body.first ? NULL : plan_batched;
        return FRL_OK;
    }
    FRL_TRY(REGION_NEW(lowering->region, state, 1));
    state->narrows = lowering_narrows(lowering, weights->view.shape.dims[0]) && !is_coded(weights);
    state->quantizes_inputs = allows_bytes(weights);
    *out = (struct kernel){plan_dense, state, INPUT_BIT(FUSED_WEIGHTS)};
    FRL_TRY(dense_weights_of(lowering, weights, state->narrows, &state->weights));
    return lowering->add_derived(lowering, &state->balance);
}
