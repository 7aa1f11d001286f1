/* Operators that keep the number of elements: DepthToSpace, SpaceToDepth, ReverseSequence and
 * Trilu. */
#include "ops/index/rearrange.h"

#include "ops/index/elements.h"
#include "ops/operators.h"

struct block_params {
    int64_t side;
    int channels_first; /* mode CRD */
    bool to_space;
};

static frl_status block_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const modes[] = {"DCR", "CRD", NULL};
    struct block_params *block = params;

    block->to_space = node_is(node, &op_depth_to_space);
    FRL_TRY(attribute_require(node, "blocksize"));
    FRL_TRY(attribute_int(node, "blocksize", &block->side));
    FRL_CHECK(block->side > 0 && block->side <= MAX_ELEMENTS / block->side, FRL_BAD_MODEL,
              "blocksize is %" PRId64, block->side);
    return attribute_choice(node, "mode", modes, &block->channels_first);
}

static frl_status block_shape(const struct op_call *call)
{
    const struct block_params *block = call->params;
    struct shape output = call->inputs[0].shape;
    bool fits = output.rank == 4;

    for (int axis = 1; fits && axis < 4; axis++) {
        int64_t factor = axis == 1 ? block->side * block->side : block->side;

        if ((axis == 1) == block->to_space) {
            fits = output.dims[axis] % factor == 0;
            output.dims[axis] /= factor;
        } else {
            fits = !__builtin_mul_overflow(output.dims[axis], factor, &output.dims[axis]);
        }
    }
    OP_CHECK(fits, "%s is not a batch of images that divides into blocks of %" PRId64,
             shape_format(&call->inputs[0].shape).text, block->side);
    call->outputs[0] = (struct view){call->inputs[0].dtype, output, NULL};
    return FRL_OK;
}

struct walk block_walk(const struct op_call *call, const struct layout *output,
                       const struct layout *input)
{
    const struct block_params *block = call->params;
    const int64_t *dims = (block->to_space ? call->inputs : call->outputs)->shape.dims;
    const int64_t *deep = (block->to_space ? input : output)->strides;
    const int64_t *wide = (block->to_space ? output : input)->strides;
    const int64_t side = block->side, channels = dims[1] / (side * side);
    const int64_t channel_stride = block->channels_first ? deep[1] * side * side : deep[1];
    const int64_t place_stride = block->channels_first ? deep[1] : deep[1] * channels;
    const struct shape split = {6, {dims[0], channels, dims[2], side, dims[3], side}};
    const struct layout sides[] = {
        {.strides = {deep[0], channel_stride, deep[2], place_stride * side, deep[3], place_stride}},
        {.strides = {wide[0], wide[1], wide[2] * side, wide[2], wide[3] * side, wide[3]}},
    };

    return walk_of_copy(&split, &sides[block->to_space], &sides[!block->to_space]);
}

static frl_status block_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    const struct layout to = layout_row_major(&output->shape),
                        from = layout_row_major(&input->shape);
    const struct walk walk = block_walk(call, &to, &from);

    walk_copy(&walk, frl_dtype_size(input->dtype), output->data, input->data, call->pool);
    return FRL_OK;
}

const struct op op_depth_to_space = {
    .name = "DepthToSpace",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct block_params),
    .parse = block_parse,
    .shape = block_shape,
    .run = block_run,
};

const struct op op_space_to_depth = {
    .name = "SpaceToDepth",
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct block_params),
    .parse = block_parse,
    .shape = block_shape,
    .run = block_run,
};

struct reverse_params {
    int64_t batch_axis, time_axis;
};

static frl_status reverse_parse(const struct node *node, struct region *region, void *params)
{
    struct reverse_params *reverse = params;

    reverse->batch_axis = 1;
    FRL_TRY(attribute_int(node, "batch_axis", &reverse->batch_axis));
    FRL_TRY(attribute_int(node, "time_axis", &reverse->time_axis));
    FRL_CHECK(min64(reverse->batch_axis, reverse->time_axis) == 0 &&
                  max64(reverse->batch_axis, reverse->time_axis) == 1,
              FRL_BAD_MODEL, "of batch_axis and time_axis, one must be 0 and the other 1");
    return FRL_OK;
}

static frl_status reverse_shape(const struct op_call *call)
{
    const struct reverse_params *reverse = call->params;
    const struct shape *input = &call->inputs[0].shape;

    OP_CHECK(input->rank >= 2, "the input %s needs a batch and a time axis",
             shape_format(input).text);
    FRL_TRY(index_check_list(&call->inputs[1], input->dims[reverse->batch_axis], "sequence_lens"));
    return op_shape_like_input(call);
}

static frl_status reverse_run(const struct op_call *call)
{
    const struct reverse_params *reverse = call->params;
    const struct view *input = &call->inputs[0];
    struct layout layout = layout_row_major(&input->shape);
    int64_t size = index_element_size(input);
    int64_t steps = input->shape.dims[reverse->time_axis];
    int64_t stride = layout.strides[reverse->time_axis] * size;

    for (int64_t sample = 0; sample < input->shape.dims[reverse->batch_axis]; sample++) {
        int64_t length = index_read(&call->inputs[1], sample);
        int64_t start = sample * layout.strides[reverse->batch_axis] * size;

        OP_CHECK(length >= 0 && length <= steps,
                 "a length of %" PRId64 " is out of range for %" PRId64 " steps", length, steps);
        for (int64_t step = 0; step < steps; step++) {
            int64_t source = step < length ? length - 1 - step : step;

            index_move((char *)call->outputs[0].data + start + step * stride,
                       (const char *)input->data + start + source * stride,
                       layout.strides[1] * size);
        }
    }
    return FRL_OK;
}

const struct op op_reverse_sequence = {
    .name = "ReverseSequence",
    .since = 10,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(struct reverse_params),
    .parse = reverse_parse,
    .shape = reverse_shape,
    .run = reverse_run,
};

static frl_status trilu_parse(const struct node *node, struct region *region, void *params)
{
    bool *upper = params;

    *upper = true;
    return attribute_bool(node, "upper", upper);
}

static frl_status trilu_shape(const struct op_call *call)
{
    const struct view *diagonal = &call->inputs[1];

    OP_CHECK(call->inputs[0].shape.rank >= 2, "the input %s is not made of matrices",
             shape_format(&call->inputs[0].shape).text);
    OP_CHECK(!op_has_input(call, 1) ||
                 (dtype_in(diagonal->dtype, DTYPES_INDEX) && shape_count(&diagonal->shape) == 1),
             "k must be one integer, not %s", view_format(diagonal).text);
    return op_shape_like_input(call);
}

static int64_t trilu_task_count(const struct op_call *call)
{
    return index_task_count(call->pool, (int64_t)view_bytes(&call->outputs[0]));
}

static void trilu_task(const void *context, int64_t task, int worker)
{
    const struct op_call *call = context;
    bool upper = *(const bool *)call->params;
    const struct view *output = &call->outputs[0];
    int rank = output->shape.rank;
    int64_t size = index_element_size(output);
    int64_t rows = output->shape.dims[rank - 2];
    int64_t columns = output->shape.dims[rank - 1];
    int64_t all_rows = shape_span(&output->shape, 0, rank - 1);
    int64_t tasks = trilu_task_count(call);
    int64_t end = share_start(all_rows, tasks, task + 1);
    int64_t diagonal =
        op_has_input(call, 1) ? clamp64(index_read(&call->inputs[1], 0), -rows, columns) : 0;

    for (int64_t row = share_start(all_rows, tasks, task); row < end; row++) {
        char *to = (char *)output->data + row * columns * size;
        const char *from = (const char *)call->inputs[0].data + row * columns * size;
        size_t left = (size_t)(clamp64(row % rows + diagonal + !upper, 0, columns) * size);
        size_t right = (size_t)(columns * size) - left;

        if (upper) {
            memset(to, 0, left);
            memcpy(to + left, from + left, right);
        } else {
            memcpy(to, from, left);
            memset(to + left, 0, right);
        }
    }
}

static frl_status trilu_run(const struct op_call *call)
{
    pool_for(call->pool, trilu_task_count(call), trilu_task, call);
    return FRL_OK;
}

const struct op op_trilu = {
    .name = "Trilu",
    .since = 14,
    .min_inputs = 1,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .params_size = sizeof(bool),
    .parse = trilu_parse,
    .shape = trilu_shape,
    .run = trilu_run,
};
