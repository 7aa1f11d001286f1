/* Col2Im: adds columns [batch, channels * block size, block count] back into images. */
#include <string.h>

#include "ops/arguments.h"
#include "ops/core/window.h"
#include "ops/real.h"

static frl_status col2im_parse(const struct node *node, struct region *region, void *params)
{
    return window_parse(node, params);
}

/* Reads a list of spatial sizes as the shape [1, 1, sizes...]. */
static frl_status read_extent(const struct view *list, const char *what, struct shape *out)
{
    struct small_ints sizes;

    FRL_TRY(argument_ints(list, what, &sizes));
    *out = (struct shape){2, {1, 1}};
    for (int i = 0; i < sizes.count; i++)
        FRL_TRY(shape_append(out, sizes.items[i]), "%s", what);
    FRL_TRY(shape_check(out), "%s", what);
    return FRL_OK;
}

static frl_status col2im_resolve(const struct op_call *call, struct window *window,
                                 struct shape *image)
{
    const struct shape *input = &call->inputs[0].shape;
    struct shape block;

    FRL_TRY(read_extent(&call->inputs[1], "image_shape", image));
    FRL_TRY(read_extent(&call->inputs[2], "block_shape", &block));
    OP_CHECK(block.rank == image->rank && block.rank > 2 && shape_count(&block) > 0,
             "block_shape must have a positive size for each entry of image_shape");
    FRL_TRY(window_resolve(call->params, image, block.dims + 2, window));
    struct shape blocks = window_output_shape(window, 1, 1);

    FRL_TRY(shape_check(&blocks));
    OP_CHECK(input->rank == 3 && input->dims[1] % shape_count(&block) == 0 &&
                 input->dims[2] == shape_count(&blocks),
             "the input must be [batch,channels*%" PRId64 ",%" PRId64 "], not %s",
             shape_count(&block), shape_count(&blocks), shape_format(input).text);
    image->dims[0] = input->dims[0];
    image->dims[1] = input->dims[1] / shape_count(&block);
    return FRL_OK;
}

static frl_status col2im_shape(const struct op_call *call)
{
    struct window window;

    call->outputs[0].dtype = call->inputs[0].dtype;
    return col2im_resolve(call, &window, &call->outputs[0].shape);
}

static void accumulate(const struct view *output, int64_t to, const struct view *input,
                       int64_t from)
{
    if (dtype_in(input->dtype, DTYPES_FLOAT)) {
        real_set(output, to, real_get(output, to) + real_get(input, from));
        return;
    }
    uint64_t sum = (uint64_t)element_get_int(output->dtype, output->data, to) +
                   (uint64_t)element_get_int(input->dtype, input->data, from);

    element_set_int(output->dtype, output->data, to, (int64_t)sum);
}

struct col2im_job {
    const struct op_call *call;
    struct window window;
    int64_t image_size, block_size, blocks;
};

/* The blocks first .. end - 1 of an axis have one tap inside the image, at start + block * stride.
 */
struct tap_reach {
    int64_t first, end, start;
};

static struct tap_reach reach_of(const struct window_axis *axis, int64_t tap)
{
    const int64_t start = tap * axis->dilation - axis->pad_before;

    return (struct tap_reach){
        ceil_div(max64(-start, 0), axis->stride),
        min64(ceil_div(max64(axis->input - start, 0), axis->stride), axis->output), start};
}

static inline void add_floats(float *restrict row, const float *restrict values, int64_t count,
                              int64_t stride)
{
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++) row[i * stride] += values[i];
}

/* Adds `count` elements from `from` on to those that are `stride` apart from `to` on. */
static inline void add_row(const struct op_call *call, int64_t to, int64_t from, int64_t count,
                           int64_t stride)
{
    const struct view *input = &call->inputs[0], *output = &call->outputs[0];

    if (input->dtype != FRL_FLOAT32) {
        for (int64_t i = 0; i < count; i++)
            accumulate(output, to + i * stride, input, from + i);
    } else if (stride == 1) {
        add_floats((float *)output->data + to, (const float *)input->data + from, count, 1);
    } else {
        add_floats((float *)output->data + to, (const float *)input->data + from, count, stride);
    }
}

/* `to` and `from` are positions on the axes before `level`, of the image and of the blocks. */
static void add_tap(const struct col2im_job *job, const struct tap_reach *reach, int level,
                    int64_t to, int64_t from)
{
    const struct window_axis *axis = &job->window.axes[level];
    const int64_t first = reach[level].first, count = reach[level].end - first;

    to = to * axis->input + reach[level].start + first * axis->stride;
    from = from * axis->output + first;
    if (level == job->window.rank - 1 && count > 0) {
        add_row(job->call, to, from, count, axis->stride);
        return;
    }
    for (int64_t i = 0; i < count; i++)
        add_tap(job, reach, level + 1, to + i * axis->stride, from + i);
}

static void make_plane(const void *context, int64_t plane, int worker)
{
    const struct col2im_job *job = context;
    const struct view *output = &job->call->outputs[0];
    const size_t bytes = (size_t)job->image_size * frl_dtype_size(output->dtype);
    int64_t tap[MAX_SPATIAL] = {0};

    memset((char *)output->data + (size_t)plane * bytes, 0, bytes);
    for (int64_t i = 0; i < job->block_size && job->blocks > 0; i++) {
        struct tap_reach reach[MAX_SPATIAL] = {0};

        for (int k = 0; k < job->window.rank; k++)
            reach[k] = reach_of(&job->window.axes[k], tap[k]);
        add_tap(job, reach, 0, plane, plane * job->block_size + i);
        for (int k = job->window.rank - 1; k >= 0 && ++tap[k] == job->window.axes[k].kernel; k--)
            tap[k] = 0;
    }
}

static frl_status col2im_run(const struct op_call *call)
{
    const struct shape *input = &call->inputs[0].shape;
    struct col2im_job job = {call, .blocks = input->dims[2]};
    struct shape image;

    FRL_TRY(col2im_resolve(call, &job.window, &image));
    job.image_size = shape_span(&image, 2, image.rank);
    job.block_size = input->dims[1] / image.dims[1];
    pool_for(call->pool, shape_span(&image, 0, 2), make_plane, &job);
    return FRL_OK;
}

const struct op op_col2im = {
    .name = "Col2Im",
    .since = 18,
    .min_inputs = 3,
    .max_inputs = 3,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL),
    .value_inputs = INPUT_BIT(1) | INPUT_BIT(2),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct window_params),
    .parse = col2im_parse,
    .shape = col2im_shape,
    .run = col2im_run,
};
