/* Pooling to a given size, which the standard lacks. Of n cells over m pixels, cell i spans
 * floor(i m / n) up to ceil((i + 1) m / n). */
#include <math.h>

#include "ops/paddle/operators.h"

struct params {
    struct int_list size;
    bool is_max;
};

static frl_status parse(const struct node *node, struct region *region, void *out)
{
    struct params *params = out;

    FRL_TRY(attribute_ints(node, "size", &params->size));
    return attribute_bool(node, "max", &params->is_max);
}

static frl_status shape(const struct op_call *call)
{
    const int64_t *size = ((const struct params *)call->params)->size.items;
    const struct shape *image = &call->inputs[0].shape;

    OP_CHECK(image->rank == 4 && shape_span(image, 2, 4) > 0 &&
                 shape_span(image, 2, 4) <= INT32_MAX,
             "it takes images, not %s", shape_format(image).text);
    call->outputs[0] = (struct view){call->inputs[0].dtype,
                                     {4, {image->dims[0], image->dims[1], size[0], size[1]}}};
    return FRL_OK;
}

static float pool_cell(const float *plane, const int64_t *sides, const struct params *params,
                       int64_t row, int64_t column)
{
    const int64_t *cells = params->size.items;
    const int64_t top = row * sides[0] / cells[0],
                  bottom = ceil_div((row + 1) * sides[0], cells[0]);
    const int64_t left = column * sides[1] / cells[1],
                  right = ceil_div((column + 1) * sides[1], cells[1]);
    double sum = 0;
    float most = -INFINITY;

    for (int64_t y = top; y < bottom; y++) {
        for (int64_t x = left; x < right; x++) {
            sum += plane[y * sides[1] + x];
            most = fmaxf(most, plane[y * sides[1] + x]);
        }
    }
    return params->is_max ? most : (float)(sum / (double)((bottom - top) * (right - left)));
}

static frl_status run(const struct op_call *call)
{
    const struct params *params = call->params;
    const int64_t *dims = call->inputs[0].shape.dims, *cells = params->size.items;
    const float *plane = call->inputs[0].data;
    float *out = call->outputs[0].data;

    for (int64_t i = 0; i < dims[0] * dims[1]; i++, plane += dims[2] * dims[3]) {
        for (int64_t cell = 0; cell < cells[0] * cells[1]; cell++)
            *out++ = pool_cell(plane, dims + 2, params, cell / cells[1], cell % cells[1]);
    }
    return FRL_OK;
}

const struct op op_adaptive_pool = {
    PADDLE_OP("AdaptivePool", 1, 1, 1),
    .dtypes = DTYPES_SINGLE,
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct params),
    .parse = parse,
    .shape = shape,
    .run = run,
};
