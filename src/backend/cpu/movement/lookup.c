/* The product of a one-hot matrix and a table, as a copy of the table's rows. */
#include "ops/fused/lookup.h"

#include "backend/cpu/movement/plans.h"
#include "ops/index/elements.h"
#include "tensor/copy_block.h"

struct lookup_args {
    struct fused_lookup_params params;
    frl_dtype index_dtype;
    int64_t count, rows, row_bytes, tasks;
};

static void lookup_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct lookup_args *args = call->args;
    const int64_t end = share_start(args->count, args->tasks, task + 1), bytes = args->row_bytes;
    const bool wraps = args->params.wraps && args->index_dtype != FRL_UINT64;

    for (int64_t i = share_start(args->count, args->tasks, task); i < end; i++) {
        const int64_t index = element_get_int(args->index_dtype, call->inputs[LOOKUP_INDICES], i);
        const uint64_t row = (uint64_t)(wraps ? index_wrap(index, args->rows) : index) -
                             (uint64_t)args->params.first;
        char *output = (char *)call->outputs[0] + i * bytes;

        if (row < (uint64_t)args->rows)
            copy_run(output, (const char *)call->inputs[LOOKUP_TABLE] + (int64_t)row * bytes,
                     bytes);
        else
            memset(output, 0, (size_t)bytes);
    }
}

static frl_status run_lookup(const struct step_call *call)
{
    pool_for(call->pool, ((const struct lookup_args *)call->args)->tasks, lookup_task, call);
    return FRL_OK;
}

frl_status cpu_plan_lookup(struct step_request *request)
{
    const double work_per_byte = 3;
    const struct view *inputs = request->typed->inputs, *table = &inputs[LOOKUP_TABLE];
    struct lookup_args args = {.params = *(const struct fused_lookup_params *)request->call->params,
                               .index_dtype = request->call->inputs[LOOKUP_INDICES].dtype,
                               .count = shape_count(&inputs[LOOKUP_INDICES].shape),
                               .rows = table->shape.dims[0],
                               .row_bytes = table->shape.dims[1] * index_element_size(table)};

    FRL_TRY(step_use_row_major(request, LOOKUP_INDICES));
    FRL_TRY(request->use_input(request, LOOKUP_TABLE,
                               &(struct operand){table->dtype, layout_row_major(&table->shape)}));
    request->outputs[0].stored = table->dtype;
    args.tasks = cpu_task_count(request->threads, args.count,
                                work_per_byte * (double)(args.count * args.row_bytes));
    return step_accept(request, "lookup", run_lookup, &args, sizeof args);
}
