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

static frl_status col2im_run(const struct op_call *call)
{
    const struct view *input = &call->inputs[0];
    const struct view *output = &call->outputs[0];
    struct window window;
    struct shape image;

    FRL_TRY(col2im_resolve(call, &window, &image));
    int64_t image_size = shape_span(&image, 2, image.rank);
    int64_t block_size = input->shape.dims[1] / image.dims[1];
    int64_t blocks = input->shape.dims[2];

    memset(output->data, 0, view_bytes(output));
    for (int64_t plane = 0; plane < shape_span(&image, 0, 2); plane++) {
        for (int64_t block = 0; block < blocks; block++) {
            struct tap_cursor tap;

            for (bool more = tap_first(&tap, &window, block); more; more = tap_next(&tap))
                accumulate(output, plane * image_size + tap.input_offset, input,
                           (plane * block_size + tap.kernel_offset) * blocks + block);
        }
    }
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
