/* TensorScatter: a cache with a run of steps replaced, from a position for each sample. */
#include "ops/index/axis.h"
#include "ops/index/elements.h"

struct cache_params {
    struct axis_params along;
    int circular;
};

static frl_status cache_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"linear", "circular", NULL};
    struct cache_params *cache = params;

    cache->along.axis = -2;
    FRL_TRY(axis_params_parse(node, region, params));
    return attribute_choice(node, "mode", modes, &cache->circular);
}

static frl_status cache_shape(const struct op_call *call)
{
    const struct cache_params *params = call->params;
    const struct shape *cache = &call->inputs[0].shape;
    const struct shape *update = &call->inputs[1].shape;
    struct shape largest = *update;
    int axis = 0;

    FRL_TRY(shape_axis(params->along.axis, cache->rank, &axis));
    OP_CHECK(axis != 0, "the axis cannot be 0, which is the batch's");
    largest.dims[axis] = cache->dims[axis];
    OP_CHECK(shape_equal(&largest, cache) && update->dims[axis] <= cache->dims[axis],
             "the update %s does not fit the cache %s", shape_format(update).text,
             shape_format(cache).text);
    if (op_has_input(call, 2))
        FRL_TRY(index_check_list(&call->inputs[2], cache->dims[0], "write_indices"));
    return op_shape_like_input(call);
}

static frl_status cache_run(const struct op_call *call)
{
    const struct cache_params *params = call->params;
    const struct view *output = &call->outputs[0];
    int axis = (int)index_wrap(params->along.axis, output->shape.rank);
    int64_t capacity = output->shape.dims[axis];
    int64_t length = call->inputs[1].shape.dims[axis];
    int64_t step =
        shape_span(&output->shape, axis + 1, output->shape.rank) * index_element_size(output);
    int64_t rows_per_sample = shape_span(&output->shape, 1, axis);
    int64_t rows = length ? shape_span(&output->shape, 0, axis) : 0;

    index_start_update(call);
    for (int64_t row = 0; row < rows; row++) {
        char *cache = (char *)output->data + row * capacity * step;
        const char *update = (const char *)call->inputs[1].data + row * length * step;
        int64_t start =
            op_has_input(call, 2) ? index_read(&call->inputs[2], row / rows_per_sample) : 0;

        OP_CHECK(params->circular || (start >= 0 && start <= capacity - length),
                 "%" PRId64 " step(s) from %" PRId64 " do not fit a cache of %" PRId64, length,
                 start, capacity);
        start = index_wrap(start % capacity, capacity);
        int64_t ahead = min64(length, capacity - start);

        memcpy(cache + start * step, update, (size_t)(ahead * step));
        memcpy(cache, update + ahead * step, (size_t)((length - ahead) * step));
    }
    return FRL_OK;
}

const struct op op_tensor_scatter = {
    .name = "TensorScatter",
    .since = 24,
    .min_inputs = 2,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .same_type = INPUT_BIT(1),
    .updated_input = INPUT_BIT(0),
    .params_size = sizeof(struct cache_params),
    .parse = cache_parse,
    .shape = cache_shape,
    .run = cache_run,
};
