/* The gathers and scatters, and ReverseSequence. */
#include "backend/cuda/arrays/arrays.h"
#include "backend/cuda/arrays/copy.h"
#include "backend/cuda/arrays/fold.h"
#include "ops/index/rearrange.h"
#include "ops/index/scatter.h"
#include "ops/quantize/gather_blocks.h"

static frl_status describe_bad_index(const int64_t *figures)
{
    return FRL_FAIL(FRL_INVALID_ARGUMENT,
                    "%s: index %" PRId64 " is out of range for a dimension of %" PRId64,
                    (const char *)(intptr_t)figures[2], figures[0], figures[1]);
}

/* For slices of `elements`. */
static struct indexed_arguments arguments_for(const struct step_request *request, int64_t elements,
                                              frl_dtype stored)
{
    const int64_t bytes = elements * (int64_t)frl_dtype_size(stored);

    return (struct indexed_arguments){.units = bytes / widest_unit(bytes),
                                      .size = widest_unit(bytes),
                                      .op_name = request->node->op->name};
}

static frl_status address_slices(const struct step_request *request, frl_dtype stored,
                                 struct indexed_arguments *out)
{
    struct addresses addresses;

    FRL_TRY(addresses_resolve(request->call, &addresses));
    *out = arguments_for(request, addresses.slice, stored);
    out->slices = nest_of(&addresses.walk, 1);
    for (int axis = 0; axis < out->slices.rank; axis++)
        out->slices.strides[1][axis] /= addresses.slice;
    out->depth = addresses.depth;
    for (int level = 0; level < addresses.depth; level++) {
        out->dims[level] = addresses.data->dims[addresses.axis + level];
        out->strides[level] = addresses.layout.strides[addresses.axis + level] / addresses.slice;
    }
    return FRL_OK;
}

static frl_status add_indexed(struct step_request *request, enum gpu_kernel kernel, int64_t units,
                              const struct indexed_arguments *arguments,
                              const struct array *operands)
{
    return add_launch(request, (struct launch){kernel, arguments->slices.count * units, arguments,
                                               sizeof *arguments, operands, INDEXED_OPERANDS,
                                               describe_bad_index});
}

static frl_status accept_gather(struct step_request *request, struct array data,
                                const struct indexed_arguments *arguments)
{
    struct array operands[INDEXED_OPERANDS] = {[INDEXED_SOURCE] = data};

    request->outputs[0].stored = data.stored;
    operands[INDEXED_OUTPUT] = array_of_output(request, 0);
    FRL_TRY(array_of_dense_input(request, 1, &operands[INDEXED_INDICES]));
    FRL_TRY(add_indexed(request, KERNEL_gather, arguments->units, arguments, operands));
    return accept_launches(request, "gather");
}

static frl_status plan_gather(struct step_request *request)
{
    const struct view *table = &request->call->inputs[0];
    const struct shape *shape = &table->shape;
    struct array data =
        array_at(request->state, working_dtype(request->precision, table->dtype), *shape);
    int axis = 0;

    FRL_TRY(
        shape_axis(((const struct axis_params *)request->call->params)->axis, shape->rank, &axis));
    if (!request->state)
        FRL_TRY(array_of_dense_input(request, 0, &data));
    const struct shape picks = {
        2, {shape_span(shape, 0, axis), shape_count(&request->call->inputs[1].shape)}};
    const struct walk walk = {picks, 2, {{0, 1}, {shape->dims[axis], 0}}};
    struct indexed_arguments arguments =
        arguments_for(request, shape_span(shape, axis + 1, shape->rank), data.stored);

    arguments.slices = nest_of(&walk, 1);
    arguments.depth = 1;
    arguments.dims[0] = shape->dims[axis];
    arguments.strides[0] = 1;
    return accept_gather(request, data, &arguments);
}

/* An embedding table is a weight, and is kept in the working precision. */
frl_status gpu_lower_gather(struct lowering *lowering, const struct node *node, struct kernel *out)
{
    const struct constant *table = node->inputs[0]->constant;

    out->plan = plan_gather;
    if (!table || table->view.shape.rank != 2 ||
        shape_count(&table->view.shape) <= SMALL_CONSTANT ||
        !dtype_in(table->view.dtype, GPU_FLOATS))
        return FRL_OK;
    out->packed_inputs = INPUT_BIT(0);
    return pack_weight(lowering, table, WEIGHT_AS_IS, 0, &out->state);
}

frl_status gpu_plan_addressed_gather(struct step_request *request)
{
    struct indexed_arguments arguments;
    struct array data;

    FRL_TRY(array_of_dense_input(request, 0, &data));
    FRL_TRY(address_slices(request, data.stored, &arguments));
    return accept_gather(request, data, &arguments);
}

static frl_status add_replacement(struct step_request *request,
                                  const struct indexed_arguments *arguments, struct array *operands)
{
    const struct array *output = &operands[INDEXED_OUTPUT];
    const int64_t slice = shape_count(&operands[INDEXED_SOURCE].shape) / arguments->slices.count;

    operands[INDEXED_ORDER] = array_of_scratch(
        request, FRL_INT32, (struct shape){1, {shape_count(&output->shape) / slice}});
    FRL_TRY(add_indexed(request, KERNEL_scatter_targets, 1, arguments, operands));
    FRL_TRY(add_indexed(request, KERNEL_scatter_claim, 1, arguments, operands));
    return add_indexed(request, KERNEL_scatter_last, arguments->units, arguments, operands);
}

/* Sorting brings each target's updates together, and keeps their order. */
static frl_status add_combination(struct step_request *request, struct indexed_arguments *arguments,
                                  struct array *operands)
{
    const struct array targets = operands[INDEXED_TARGETS];
    const bool is_real = dtype_in(operands[INDEXED_OUTPUT].stored, DTYPES_FLOAT);

    FRL_TRY(add_indexed(request, KERNEL_scatter_targets, 1, arguments, operands));
    operands[INDEXED_TARGETS] = array_of_scratch(request, FRL_INT64, targets.shape);
    operands[INDEXED_ORDER] = array_of_scratch(request, FRL_INT64, targets.shape);
    FRL_TRY(
        add_sort(request, targets, 0, true, operands[INDEXED_TARGETS], operands[INDEXED_ORDER]));
    arguments->units = shape_count(&operands[INDEXED_SOURCE].shape) / arguments->slices.count;
    return add_indexed(request, is_real ? KERNEL_scatter_f64 : KERNEL_scatter_i64, arguments->units,
                       arguments, operands);
}

frl_status gpu_plan_scatter(struct step_request *request)
{
    static const int codes[] = {[SCATTER_ADD] = SCALAR_ADD,
                                [SCATTER_MUL] = SCALAR_MUL,
                                [SCATTER_MAX] = SCALAR_MAX,
                                [SCATTER_MIN] = SCALAR_MIN};
    const struct view *inputs = request->call->inputs;
    const int reduction = ((const struct scatter_params *)request->call->params)->reduction;
    struct array operands[INDEXED_OPERANDS] = {0};
    struct indexed_arguments arguments;
    struct array data;

    if (reduction == SCATTER_MEAN || shape_count(&inputs[1].shape) > INT32_MAX ||
        (reduction != SCATTER_NONE && !dtype_in(inputs[0].dtype, GPU_REALS)))
        return FRL_OK;
    FRL_TRY(array_of_input(request, 0, &data));
    FRL_TRY(array_of_dense_input(request, 1, &operands[INDEXED_INDICES]));
    /* A reduction may outgrow half precision. */
    if (reduction == SCATTER_NONE)
        follow_inputs(request);
    FRL_TRY(array_of_input_as(request, 2, request->outputs[0].stored, &operands[INDEXED_SOURCE]));
    operands[INDEXED_OUTPUT] = array_of_output(request, 0);
    FRL_TRY(address_slices(request, request->outputs[0].stored, &arguments));
    arguments.combine = codes[reduction];
    operands[INDEXED_TARGETS] =
        array_of_scratch(request, FRL_INT64, (struct shape){1, {arguments.slices.count}});
    FRL_TRY(add_copy(request, operands[INDEXED_OUTPUT], data));
    FRL_TRY(reduction == SCATTER_NONE ? add_replacement(request, &arguments, operands)
                                      : add_combination(request, &arguments, operands));
    return accept_launches(request, "scatter");
}

frl_status gpu_plan_gather_blocks(struct step_request *request)
{
    const struct op_call *call = request->call;
    const struct shape *scales = &call->inputs[2].shape;
    const struct layout dense = layout_row_major(scales);
    struct array operands[BLOCKS_OPERANDS];
    struct gather_blocks_job job;

    if (!dtype_in(call->inputs[0].dtype, GPU_REALS))
        return FRL_OK;
    FRL_TRY(gather_blocks_resolve(call, &job));
    for (size_t i = 1; i < BLOCKS_OPERANDS; i++)
        FRL_TRY(array_of_dense_input(request, i - 1, &operands[i]));
    request->outputs[0].stored = working_dtype(request->precision, call->outputs[0].dtype);
    operands[INDEXED_OUTPUT] = array_of_output(request, 0);
    struct gather_blocks_arguments arguments = {
        .count = shape_count(&call->outputs[0].shape),
        .picks = shape_count(&call->inputs[1].shape),
        .length = job.table.dims[job.gather_axis],
        .inner = shape_span(&job.table, job.gather_axis + 1, job.table.rank),
        .rank = job.table.rank,
        .quantize_axis = job.quantize_axis,
        .block_size = job.block_size,
        .scale_width = scales->dims[scales->rank - 1],
        .zero_width = round_up(scales->dims[scales->rank - 1], job.per_byte),
        .bits = job.bits,
    };

    for (int axis = 0; axis < job.table.rank; axis++) {
        arguments.dims[axis] = job.table.dims[axis];
        arguments.scale_strides[axis] = scales->dims[axis] > 1 ? dense.strides[axis] : 0;
    }
    FRL_TRY(add_launch(request, (struct launch){KERNEL_gather_blocks, arguments.count, &arguments,
                                                sizeof arguments, operands, BLOCKS_OPERANDS}));
    return accept_launches(request, "gather_blocks");
}

static frl_status describe_bad_length(const int64_t *figures)
{
    return FRL_FAIL(FRL_INVALID_ARGUMENT,
                    "ReverseSequence: a length of %" PRId64 " is out of range for %" PRId64
                    " steps",
                    figures[0], figures[1]);
}

frl_status gpu_plan_reverse_sequence(struct step_request *request)
{
    const struct reverse_params *params = request->call->params;
    const struct shape *shape = &request->call->inputs[0].shape;
    struct array operands[INDEXED_OPERANDS] = {0};

    FRL_TRY(array_of_dense_input(request, 0, &operands[INDEXED_SOURCE]));
    FRL_TRY(array_of_dense_input(request, 1, &operands[INDEXED_INDICES]));
    request->outputs[0].stored = operands[INDEXED_SOURCE].stored;
    operands[INDEXED_OUTPUT] = array_of_output(request, 0);
    const int64_t bytes =
        shape_span(shape, 2, shape->rank) * (int64_t)frl_dtype_size(request->outputs[0].stored);
    const struct reverse_arguments arguments = {.outer = shape->dims[0],
                                                .inner = shape->dims[1],
                                                .units = bytes / widest_unit(bytes),
                                                .size = widest_unit(bytes),
                                                .time_is_outer = params->time_axis == 0};

    FRL_TRY(add_launch(request, (struct launch){KERNEL_reverse_sequence,
                                                shape_span(shape, 0, 2) * arguments.units,
                                                &arguments, sizeof arguments, operands,
                                                INDEXED_OPERANDS, describe_bad_length}));
    return accept_launches(request, "reverse_sequence");
}
