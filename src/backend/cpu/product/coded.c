/* Planning a product of codes, and sharing its columns among the threads. */
#include "backend/cpu/product/coded.h"

#include <string.h>

#include "backend/cpu/compact/floats.h"
#include "backend/cpu/product/gemm.h"
#include "backend/cpu/product/weighted.h"

enum {
    /* The inputs that pass by the weights together, and stay in L2 meanwhile. */
    BLOCK_INPUT_BYTES = 256 << 10,
    /* Whole tiles, and whole passes of one row, on every instruction set. */
    UNIT_COLUMNS = 32
};

struct coded_args {
    const struct backend *backend;
    const struct coded_weights *weights;
    bool quantizes_inputs;
    struct addends addends;
    struct split_activation activation;
    int64_t rows, block_rows;
    int64_t row_tasks, column_tasks;
};

static int64_t padded_depth(const struct coded_weights *weights)
{
    return weights->blocks * weights->block_depth;
}

/* In the step's scratch memory. */
static struct coded_rows rows_of(const struct step_call *call, int64_t first, int64_t count)
{
    const struct coded_args *args = call->args;
    const int64_t depth = padded_depth(args->weights);
    int8_t *codes = call->scratch;

    return (struct coded_rows){count, codes + first * depth,
                               (struct block_terms *)(codes + args->rows * depth) +
                                   first * args->weights->blocks};
}

static void quantize_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct coded_args *args = call->args;
    const struct compact_kernels *kernels = compact_kernels_of(args->backend);
    const struct coded_rows rows = rows_of(call, 0, args->rows);
    const int64_t tiles = ceil_div(args->rows, kernels->tile_rows);
    const int64_t end =
        min64(share_start(tiles, args->row_tasks, task + 1) * kernels->tile_rows, args->rows);

    for (int64_t row = share_start(tiles, args->row_tasks, task) * kernels->tile_rows; row < end;
         row++)
        kernels->quantize(args->weights,
                          (const float *)call->inputs[FUSED_INPUT] + row * args->weights->depth,
                          row, &rows);
}

static void multiply_task(const void *context, int64_t task, int worker)
{
    const struct step_call *call = context;
    const struct coded_args *args = call->args;
    const int64_t columns = args->weights->columns, units = ceil_div(columns, UNIT_COLUMNS);

    for (int64_t row = 0; row < args->rows; row += args->block_rows) {
        const int64_t count = min64(args->block_rows, args->rows - row);
        const struct column_range range = {
            .weights = args->weights,
            .first = share_start(units, args->column_tasks, task) * UNIT_COLUMNS,
            .end = min64(share_start(units, args->column_tasks, task + 1) * UNIT_COLUMNS, columns),
            .output = (float *)call->outputs[0] + row * columns,
            .epilogue = {args->addends.bias ? call->inputs[FUSED_BIAS] : NULL,
                         args->addends.residual
                             ? (const float *)call->inputs[FUSED_RESIDUAL] + row * columns
                             : NULL,
                         args->activation.low, args->activation.high}};

        if (args->quantizes_inputs)
            cpu_of(args->backend)
                ->integer->multiply_codes(&(struct dot_product){range, rows_of(call, row, count)});
        else
            compact_kernels_of(args->backend)->multiply_row(&range, call->scratch);
        gemm_activate(kernels_of(args->backend), args->activation.rest, range.output + range.first,
                      count, range.end - range.first, columns);
    }
}

static frl_status run_coded(const struct step_call *call)
{
    const struct coded_args *args = call->args;
    const size_t bytes = (size_t)args->weights->depth * sizeof(float);

    if (args->quantizes_inputs) {
        pool_for(call->pool, args->row_tasks, quantize_task, call);
    } else {
        memcpy(call->scratch, call->inputs[FUSED_INPUT], bytes);
        memset((char *)call->scratch + bytes, 0,
               (size_t)padded_depth(args->weights) * sizeof(float) - bytes);
    }
    pool_for(call->pool, args->column_tasks, multiply_task, call);
    return FRL_OK;
}

frl_status plan_coded_product(struct step_request *request, const struct coded_weights *weights,
                              bool quantizes_inputs)
{
    const double work_per_input = 20;
    const struct shape *input = &request->call->inputs[FUSED_INPUT].shape;
    const int64_t depth = padded_depth(weights),
                  tile_rows = compact_kernels_of(request->backend)->tile_rows;
    struct coded_args args = {request->backend, weights, quantizes_inputs,
                              .activation = activation_split(fused_activation(request->node)),
                              .rows = shape_span(input, 0, input->rank - 1)};

    if (args.rows > 1 && !quantizes_inputs)
        return FRL_OK;
    FRL_TRY(step_use_row_major(request, FUSED_INPUT));
    FRL_TRY(use_addends(request, &args.addends));
    args.block_rows =
        round_up(ceil_div(args.rows, ceil_div(args.rows * depth, BLOCK_INPUT_BYTES)), tile_rows);
    args.row_tasks = cpu_task_count(request->threads, ceil_div(args.rows, tile_rows),
                                    work_per_input * (double)(args.rows * depth));
    args.column_tasks = cpu_task_count(request->threads, ceil_div(weights->columns, UNIT_COLUMNS),
                                       2 * (double)args.rows * (double)(depth * weights->columns));
    /* One row waits for memory, which long runs read the fastest. */
    if (args.rows == 1)
        args.column_tasks = min64(args.column_tasks, request->threads);
    request->scratch_bytes =
        quantizes_inputs ? (size_t)args.rows * ((size_t)depth + (size_t)weights->blocks *
                                                                    sizeof(struct block_terms))
                         : (size_t)depth * sizeof(float);
    return step_accept(request, quantizes_inputs ? "codes_int8" : "codes", run_coded, &args,
                       sizeof args);
}
