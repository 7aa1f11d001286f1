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

/* Adds the blocks along the last axis, from `from` on, to the image's row that starts at `to`. */
static void add_row(const struct col2im_job *job, int64_t to, int64_t from, int64_t tap)
{
    const struct view *input = &job->call->inputs[0], *output = &job->call->outputs[0];
    const struct window_axis *axis = &job->window.axes[job->window.rank - 1];
    const int64_t start = tap * axis->dilation - axis->pad_before, stride = axis->stride;
    const int64_t first = ceil_div(max64(-start, 0), stride);
    const int64_t end = min64(ceil_div(max64(axis->input - start, 0), stride), axis->output);

    if (input->dtype != FRL_FLOAT32) {
        for (int64_t i = first; i < end; i++)
            accumulate(output, to + start + i * stride, input, from + i);
        return;
    }
    float *restrict row = (float *)output->data + to;
    const float *restrict values = (const float *)input->data + from;

    if (stride == 1) {
        for (int64_t i = first; i < end; i++)
            row[start + i] += values[i];
    } else {
        for (int64_t i = first; i < end; i++)
            row[start + i * stride] += values[i];
    }
}

/* `to` and `from` are positions on the axes before `level`, of the image and of the blocks. */
static void add_tap(const struct col2im_job *job, const int64_t *tap, int level, int64_t to,
                    int64_t from)
{
    const struct window_axis *axis = &job->window.axes[level];

    if (level == job->window.rank - 1) {
        add_row(job, to * axis->input, from * axis->output, tap[level]);
        return;
    }
    for (int64_t i = 0; i < axis->output; i++) {
        const int64_t place = i * axis->stride - axis->pad_before + tap[level] * axis->dilation;

        if (place >= 0 && place < axis->input)
            add_tap(job, tap, level + 1, to * axis->input + place, from * axis->output + i);
    }
}

static void make_plane(const void *context, int64_t plane, int worker)
{
    const struct col2im_job *job = context;
    const struct view *output = &job->call->outputs[0];
    const size_t bytes = (size_t)job->image_size * frl_dtype_size(output->dtype);
    int64_t tap[MAX_SPATIAL] = {0};

    memset((char *)output->data + (size_t)plane * bytes, 0, bytes);
    for (int64_t i = 0; i < job->block_size && job->blocks > 0; i++) {
        add_tap(job, tap, 0, plane, plane * job->block_size + i);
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
