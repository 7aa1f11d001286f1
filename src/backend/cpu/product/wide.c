/* MatMul of float64 and of wide integers, with both factors read as they lie. */
#include "backend/cpu/product/wide.h"

#include "ops/core/matmul.h"

/* A panel stays in L1, and a block of rows in L2. */
enum {
    WIDE_DEPTH = 256,
    BLOCK_ROWS = 24 * WIDE_ROWS
};

struct wide_args {
    void (*multiply)(const struct wide_block *block);
    struct walk batches;
    struct wide_block whole; /* without its addresses */
    int64_t size, panel_columns, panel_bytes;
    /* A unit is a panel of a block of one product's rows. */
    int64_t blocks, panels, units, tasks;
};

static void multiply_panels(const struct step_call *call, int64_t index, struct row_range panels,
                            int worker)
{
    const struct wide_args *args = call->args;
    const struct wide_block *whole = &args->whole;
    const int64_t row = index % args->blocks * BLOCK_ROWS;
    struct wide_block block = *whole;
    int64_t offsets[WALK_MAX_OPERANDS] = {0};

    walk_offsets(&args->batches, index / args->blocks, offsets);
    block.rows = min64(BLOCK_ROWS, whole->rows - row);
    block.panel = (char *)call->scratch + worker * args->panel_bytes;
    for (int64_t i = 0; i < whole->depth; i += WIDE_DEPTH) {
        block.depth = min64(WIDE_DEPTH, whole->depth - i);
        block.resumes = i > 0;
        block.left =
            (const char *)call->inputs[0] +
            args->size * (offsets[1] + row * whole->left_row_stride + i * whole->left_depth_stride);
        for (int64_t panel = panels.first; panel < panels.end; panel++) {
            const int64_t column = panel * args->panel_columns;

            block.columns = min64(args->panel_columns, whole->columns - column);
            block.right = (const char *)call->inputs[1] +
                          args->size * (offsets[2] + i * whole->right_depth_stride +
                                        column * whole->right_column_stride);
            block.output = (char *)call->outputs[0] +
                           args->size * (offsets[0] + row * whole->output_stride + column);
            args->multiply(&block);
        }
    }
}

static void wide_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct wide_args *args = call->args;
    const int64_t end = share_start(args->units, args->tasks, task + 1);

    for (int64_t unit = share_start(args->units, args->tasks, task), count; unit < end;
         unit += count) {
        const int64_t panel = unit % args->panels;

        count = min64(args->panels - panel, end - unit);
        multiply_panels(call, unit / args->panels, (struct row_range){panel, panel + count},
                        worker);
    }
}

static frl_status run_wide(const struct step_call *call)
{
    pool_for(call->pool, ((const struct wide_args *)call->args)->tasks, wide_task, call);
    return FRL_OK;
}

static struct wide_block describe(const struct step_request *request,
                                  const struct matmul_geometry *geometry)
{
    const int a = request->call->inputs[0].shape.rank, b = request->call->inputs[1].shape.rank;
    const int64_t *left = request->inputs[0].layout.strides,
                  *right = request->inputs[1].layout.strides;

    return (struct wide_block){.rows = geometry->m,
                               .depth = geometry->k,
                               .columns = geometry->n,
                               .left_row_stride = left[max64(a - 2, 0)],
                               .left_depth_stride = left[a - 1],
                               .right_depth_stride = right[max64(b - 2, 0)],
                               .right_column_stride = right[b - 1],
                               .output_stride = geometry->n};
}

frl_status cpu_plan_wide_product(struct step_request *request)
{
    const struct view *a = &request->call->inputs[0], *b = &request->call->inputs[1];
    const int64_t size = (int64_t)frl_dtype_size(a->dtype);
    const int64_t panel_row =
        WIDE_VECTORS * kernels_of(request->backend)->lanes * (int64_t)sizeof(float);
    const enum wide_type type = a->dtype == FRL_FLOAT64   ? WIDE_FLOAT64
                                : size == sizeof(int32_t) ? WIDE_INT32
                                                          : WIDE_INT64;
    struct matmul_geometry geometry;

    if (is_float32_call(request) || size < (int64_t)sizeof(int32_t))
        return FRL_OK;
    FRL_TRY(matmul_resolve(&a->shape, &b->shape, &geometry));
    FRL_TRY(request->use_input(request, 0, NULL));
    FRL_TRY(request->use_input(request, 1, NULL));
    struct wide_args args = {.multiply = wide_kernels_of(request->backend)->multiply[type],
                             .batches =
                                 matmul_batches(&geometry, &a->shape, &request->inputs[0].layout,
                                                &b->shape, &request->inputs[1].layout),
                             .whole = describe(request, &geometry),
                             .size = size,
                             .panel_columns = panel_row / size,
                             .panel_bytes = WIDE_DEPTH * panel_row};

    args.blocks = ceil_div(args.whole.rows, BLOCK_ROWS);
    args.panels = ceil_div(args.whole.columns, args.panel_columns);
    args.units = shape_count(&geometry.batch) * args.blocks * args.panels;
    /* A panel takes as long however few of its columns are used. */
    request->hidden_work = 2 * matmul_flops(request->call) *
                           (double)(args.panels * args.panel_columns) / (double)args.whole.columns;
    args.tasks = cpu_task_count(request->threads, args.units, request->hidden_work);
    request->scratch_bytes = (size_t)(request->threads * args.panel_bytes);
    return step_accept(request, "gemm_wide", run_wide, &args, sizeof args);
}
