/* Gather, GatherElements and GatherND. */
#include "ops/index/gather.h"

#include <stdatomic.h>

#include "ops/index/elements.h"
#include "ops/operators.h"
#include "tensor/copy_block.h"

static frl_status gather_shape(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct shape *data = &call->inputs[0].shape;
    const struct shape *indices = &call->inputs[1].shape;
    struct view output = {call->inputs[0].dtype, *data, NULL};

    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "indices"));
    FRL_TRY(shape_axis(params->axis, data->rank, &output.shape.rank));
    int axis = output.shape.rank;

    for (int i = 0; i < indices->rank; i++)
        FRL_TRY(shape_append(&output.shape, indices->dims[i]));
    for (int i = axis + 1; i < data->rank; i++)
        FRL_TRY(shape_append(&output.shape, data->dims[i]));
    call->outputs[0] = output;
    return FRL_OK;
}

struct gather_job {
    struct gather gather;
    struct view indices;
    const char *data;
    char *output;
    int64_t index_count, tasks;
};

static inline __attribute__((always_inline)) void take_rows(struct gather_job job, int64_t first,
                                                            int64_t end, int64_t bytes)
{
    const struct gather gather = job.gather;

    for (int64_t table = first / job.index_count; first < end; table++) {
        const int64_t start = table * job.index_count, stop = min64(end, start + job.index_count);
        const char *rows = job.data + table * gather.table_stride;

        for (; first < stop; first++) {
            const int64_t index = index_wrap(index_read(&job.indices, first - start), gather.rows);

            copy_run(job.output + first * bytes, rows + index * gather.row_stride, bytes);
        }
    }
}

static void gather_task(const void *context, int64_t task, int worker)
{
    const struct gather_job *job = context;
    const int64_t count = job->gather.tables * job->index_count;
    const int64_t first = share_start(count, job->tasks, task),
                  end = share_start(count, job->tasks, task + 1);

#define TAKE_ROWS(bytes) take_rows(*job, first, end, bytes)
    FOR_COPY_SIZE(job->gather.row_bytes, TAKE_ROWS);
}

frl_status gather_rows(const struct gather *gather, const void *data, const struct view *indices,
                       void *output, struct pool *pool)
{
    struct gather_job job = {.gather = *gather,
                             .indices = *indices,
                             .data = data,
                             .output = output,
                             .index_count = shape_count(&indices->shape)};

    FRL_TRY(index_check_all(indices, gather->rows));
    job.tasks = index_task_count(pool, gather->tables * job.index_count * gather->row_bytes);
    pool_for(pool, job.tasks, gather_task, &job);
    return FRL_OK;
}

static int gathered_axis(const struct op_call *call)
{
    return (int)index_wrap(((const struct axis_params *)call->params)->axis,
                           call->inputs[0].shape.rank);
}

static frl_status gather_run(const struct op_call *call)
{
    const struct view *data = &call->inputs[0];
    const int axis = gathered_axis(call);
    const int64_t rows = data->shape.dims[axis];
    const int64_t bytes =
        shape_span(&data->shape, axis + 1, data->shape.rank) * index_element_size(data);
    const struct gather gather = {.tables = shape_span(&data->shape, 0, axis),
                                  .table_stride = rows * bytes,
                                  .rows = rows,
                                  .row_stride = bytes,
                                  .row_bytes = bytes};

    return gather_rows(&gather, data->data, &call->inputs[1], call->outputs[0].data, call->pool);
}

const struct op op_gather = {
    .name = "Gather",
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct axis_params),
    .parse = axis_params_parse,
    .shape = gather_shape,
    .run = gather_run,
};

static frl_status selection_shape(const struct op_call *call)
{
    FRL_TRY(gather_shape(call));
    if (shape_count(&call->outputs[0].shape) == 0)
        return FRL_OK;
    return index_check_all(&call->inputs[1], call->inputs[0].shape.dims[gathered_axis(call)]);
}

static void selection_restride(const struct op_call *call, size_t index, const struct layout *input,
                               struct layout *output)
{
    const struct shape *data = &call->inputs[0].shape;
    const int axis = gathered_axis(call);

    *output = *input;
    output->offset +=
        index_wrap(index_read(&call->inputs[1], 0), data->dims[axis]) * input->strides[axis];
    for (int i = axis + 1; i < data->rank; i++)
        output->strides[i - 1 + call->inputs[1].shape.rank] = input->strides[i];
}

const struct op op_gather_of_one = {
    .name = "Gather",
    .version_of = &op_gather,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .value_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct axis_params),
    .parse = axis_params_parse,
    .shape = selection_shape,
    .restride = selection_restride,
};

frl_status index_take(const struct view *data, int axis, const struct view *indices,
                      struct pool *pool, struct tensor **out)
{
    const struct view inputs[] = {*data, *indices};
    const struct axis_params params = {axis};

    return index_evaluate(
        &op_gather,
        (struct op_call){.params = &params, .inputs = inputs, .input_count = 2, .pool = pool}, out);
}

static frl_status addressed_shape(const struct op_call *call)
{
    struct addresses addresses;

    FRL_TRY(addresses_resolve(call, NULL, &addresses));
    call->outputs[0] = (struct view){call->inputs[0].dtype, addresses.selected, NULL};
    return FRL_OK;
}

struct slices_job {
    const struct addresses *addresses;
    const struct view *indices;
    const char *data;
    char *output;
    int64_t size, tasks;
    atomic_bool *has_failed;
};

static inline __attribute__((always_inline)) void take_slice(const void *context, int64_t slice,
                                                             int64_t offset)
{
    const struct slice_mover *mover = context;

    copy_run(mover->to + slice * mover->bytes, mover->from + offset, mover->bytes);
}

static void slices_task(const void *context, int64_t task, int worker)
{
    const struct slices_job *job = context;
    const struct addresses *addresses = job->addresses;
    const int64_t first = share_start(addresses->count, job->tasks, task),
                  end = share_start(addresses->count, job->tasks, task + 1);

#define TAKE_SLICES(bytes)                                                      \
    addresses_visit(addresses, job->indices, job->size, first, end, take_slice, \
                    &(struct slice_mover){job->output, job->data, bytes})
    if (!FOR_COPY_SIZE(addresses->slice * job->size, TAKE_SLICES))
        *job->has_failed = true;
}

frl_status gather_slices(const struct addresses *addresses, const struct view *data,
                         const struct view *indices, void *output, struct pool *pool)
{
    atomic_bool has_failed = false;
    struct slices_job job = {.addresses = addresses,
                             .indices = indices,
                             .data = data->data,
                             .output = output,
                             .size = index_element_size(data),
                             .has_failed = &has_failed};

    job.tasks = index_task_count(pool, addresses->count * addresses->slice * job.size);
    pool_for(pool, job.tasks, slices_task, &job);
    return has_failed ? addresses_check(addresses, indices) : FRL_OK;
}

static frl_status addressed_run(const struct op_call *call)
{
    struct addresses addresses;

    FRL_TRY(addresses_resolve(call, NULL, &addresses));
    return gather_slices(&addresses, &call->inputs[0], &call->inputs[1], call->outputs[0].data,
                         call->pool);
}

static frl_status gather_nd_parse(const struct node *node, struct region *region, void *params)
{
    struct address_params *address = params;

    address->tuples = true;
    return attribute_int(node, "batch_dims", &address->batch_dims);
}

const struct op op_gather_elements = {
    .name = "GatherElements",
    .since = 11,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct address_params),
    .parse = axis_params_parse,
    .shape = addressed_shape,
    .run = addressed_run,
};

const struct op op_gather_nd = {
    .name = "GatherND",
    .since = 11,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct address_params),
    .parse = gather_nd_parse,
    .shape = addressed_shape,
    .run = addressed_run,
};
