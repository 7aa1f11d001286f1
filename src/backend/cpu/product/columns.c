/* An embedding that is tied to a product's weights reads its columns from their packed form. */
#include "ops/fused/columns.h"

#include <string.h>

#include "backend/cpu/product/dense_weights.h"
#include "backend/cpu/product/gemm.h"
#include "backend/cpu/product/plans.h"
#include "tensor/minifloat.h"

struct columns_args {
    const struct cpu_kernels *kernels;
    const struct columns_params *params;
    struct dense_weights weights;
    int64_t depth, columns;
    struct view indices; /* without its data */
    int64_t count, tasks;
};

static void read_panel_column(const struct columns_args *args, int64_t column, float *out)
{
    const int64_t tile = tile_for(args->kernels, args->columns).columns,
                  first = column / tile * tile;
    const int64_t width = packed_floats(args->kernels, 1, min64(tile, args->columns - first));
    const frl_dtype stored = args->weights.stored ? args->weights.stored : FRL_FLOAT32;
    const int64_t size = stored_size(stored), rows_ahead = 16;
    const char *data =
        (const char *)args->weights.panels + (first * args->depth + column - first) * size;

    for (int64_t i = 0; i < args->depth; i++, data += width * size) {
        __builtin_prefetch(
            (const void *)((uintptr_t)data + (uintptr_t)(rows_ahead * width * size)));
        out[i] = stored == FRL_FLOAT32   ? *(const float *)data
                 : stored == FRL_FLOAT16 ? float16_to_float(*(const uint16_t *)data)
                                         : bfloat16_to_float(*(const uint16_t *)data);
    }
}

static void columns_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct columns_args *args = call->args;
    const int64_t end = share_start(args->count, args->tasks, task + 1);

    for (int64_t i = share_start(args->count, args->tasks, task); i < end; i++) {
        const int64_t column =
            column_named(args->indices.dtype, call->inputs[COLUMNS_INDICES], i, args->columns);
        float *out = (float *)call->outputs[0] + i * args->depth;

        if (column < 0)
            memset(out, 0, (size_t)args->depth * sizeof *out);
        else if (args->weights.codes)
            coded_weights_read(args->weights.codes, column, out);
        else
            read_panel_column(args, column, out);
    }
}

static frl_status run_columns(const struct step_call *call)
{
    const struct columns_args *args = call->args;
    struct view indices = args->indices;

    indices.data = call->inputs[COLUMNS_INDICES];
    FRL_TRY(columns_check(args->params, &indices, args->columns));
    pool_for(call->pool, args->tasks, columns_task, call);
    return FRL_OK;
}

static frl_status plan_columns(struct step_request *request)
{
    const double work_per_element = 200;
    const struct op_call *call = request->call;
    const int64_t *dims = call->inputs[COLUMNS_MATRIX].shape.dims;
    struct columns_args args = {.kernels = kernels_of(request->backend),
                                .params = call->params,
                                .weights = *(const struct dense_weights *)request->state,
                                .depth = dims[0],
                                .columns = dims[1],
                                .indices = call->inputs[COLUMNS_INDICES],
                                .count = shape_count(&call->inputs[COLUMNS_INDICES].shape)};

    FRL_TRY(step_use_row_major(request, COLUMNS_INDICES));
    args.tasks = cpu_task_count(request->threads, args.count,
                                work_per_element * (double)(args.count * args.depth));
    return step_accept(request, "tied_rows", run_columns, &args, sizeof args);
}

frl_status cpu_lower_columns(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    struct dense_weights *weights = NULL;

    FRL_TRY(REGION_NEW(lowering->region, weights, 1));
    *out = (struct kernel){plan_columns, weights, INPUT_BIT(COLUMNS_MATRIX)};
    return dense_weights_of(lowering, node->inputs[COLUMNS_MATRIX]->constant, false, weights);
}
