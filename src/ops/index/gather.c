/* Gather, GatherElements and GatherND. */
#include "ops/index/addresses.h"
#include "ops/index/axis.h"
#include "ops/index/elements.h"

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

/* A row is what one index selects at one position of the axes before `axis`. */
struct gather_job {
    const struct op_call *call;
    int64_t axis_size;
    int64_t index_count;
    int64_t row_bytes;
    int64_t rows;
    int64_t rows_per_task;
};

static void gather_rows(const void *context, int64_t task, int worker)
{
    const struct gather_job job = *(const struct gather_job *)context;
    const struct view indices = job.call->inputs[1];
    int64_t first = task * job.rows_per_task;
    int64_t end = min64(first + job.rows_per_task, job.rows);
    int64_t table_bytes = job.axis_size * job.row_bytes;
    int64_t position = first % job.index_count;
    const char *table =
        (const char *)job.call->inputs[0].data + first / job.index_count * table_bytes;
    char *output = job.call->outputs[0].data;

    for (int64_t row = first; row < end; row++) {
        int64_t index = index_wrap(index_read(&indices, position), job.axis_size);

        index_move(output + row * job.row_bytes, table + index * job.row_bytes, job.row_bytes);
        if (++position == job.index_count) {
            position = 0;
            table += table_bytes;
        }
    }
}

static frl_status gather_run(const struct op_call *call)
{
    const struct axis_params *params = call->params;
    const struct shape *data = &call->inputs[0].shape;
    int axis = (int)index_wrap(params->axis, data->rank);
    struct gather_job job = {
        .call = call,
        .axis_size = data->dims[axis],
        .index_count = shape_count(&call->inputs[1].shape),
        .row_bytes = shape_span(data, axis + 1, data->rank) * index_element_size(&call->inputs[0]),
    };

    FRL_TRY(index_check_all(&call->inputs[1], job.axis_size));
    job.rows = shape_span(data, 0, axis) * job.index_count;
    job.rows_per_task = ceil_div(INDEX_TASK_BYTES, job.row_bytes);
    pool_for(call->pool, ceil_div(job.rows, job.rows_per_task), gather_rows, &job);
    return FRL_OK;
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

    FRL_TRY(addresses_resolve(call, &addresses));
    call->outputs[0] = (struct view){call->inputs[0].dtype, addresses.selected, NULL};
    return FRL_OK;
}

static frl_status addressed_run(const struct op_call *call)
{
    const char *data = call->inputs[0].data;
    char *next = call->outputs[0].data;
    int64_t size = index_element_size(&call->inputs[0]);
    struct addresses addresses;
    int64_t offsets[ADDRESS_BATCH];

    FRL_TRY(addresses_resolve(call, &addresses));
    int64_t bytes = addresses.slice * size;

    for (int64_t first = 0; first < addresses.count; first += ADDRESS_BATCH) {
        int64_t count = min64(ADDRESS_BATCH, addresses.count - first);

        FRL_TRY(addresses_read(&addresses, first, count, offsets));
        for (int64_t i = 0; i < count; i++, next += bytes)
            index_move(next, data + offsets[i] * size, bytes);
    }
    return FRL_OK;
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
