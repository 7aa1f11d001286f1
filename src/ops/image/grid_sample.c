/* GridSample, of any rank. A grid's points list their coordinates from the last axis to the first,
 * each from -1 to 1. */
#include "ops/image/grid_sample.h"

#include <math.h>

#include "ops/arguments.h"
#include "ops/image/cubic.h"
#include "ops/image/sample.h"
#include "ops/real.h"

enum {
    TASK_POINTS = 256
};

static frl_status grid_sample_parse(const struct node *node, struct region *region, void *params)
{
    static const char *const old_modes[] = {"bilinear", "nearest", "bicubic", NULL};
    static const char *const modes[] = {"linear", "nearest", "cubic", NULL};
    static const char *const paddings[] = {"zeros", "border", "reflection", NULL};
    struct grid_sample_params *grid = params;

    FRL_TRY(attribute_choice(node, "mode", node->opset < 20 ? old_modes : modes, &grid->mode));
    FRL_TRY(attribute_choice(node, "padding_mode", paddings, &grid->padding));
    return attribute_bool(node, "align_corners", &grid->align_corners);
}

static frl_status grid_sample_shape(const struct op_call *call)
{
    const struct grid_sample_params *params = call->params;
    const struct shape *input = &call->inputs[0].shape;
    const struct shape *grid = &call->inputs[1].shape;

    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_FLOAT, "a grid"));
    OP_CHECK(input->rank >= 3 && grid->rank == input->rank && grid->dims[0] == input->dims[0] &&
                 grid->dims[grid->rank - 1] == input->rank - 2,
             "the grid %s does not fit the input %s", shape_format(grid).text,
             shape_format(input).text);
    OP_CHECK(params->padding == GRID_ZEROS || shape_span(input, 2, input->rank) > 0 ||
                 shape_count(grid) == 0,
             "the input, %s, has no pixels to pad with", shape_format(input).text);
    FRL_TRY(op_shape_like_input(call));
    for (int axis = 2; axis < input->rank; axis++)
        call->outputs[0].shape.dims[axis] = grid->dims[axis - 1];
    return FRL_OK;
}

/* Where the padding sends the pixel at the whole number `index`. */
static double pad_index(const struct grid_sample_params *params, double size, double index)
{
    if (params->padding == GRID_REFLECTION && (index < 0 || index >= size)) {
        /* Aligned corners put the mirrors through the outermost pixels, not beside them. */
        double gap = params->align_corners ? 0 : 1;
        double period = 2 * (size - 1 + gap);

        index = fmod(index < 0 ? -index - gap : index, fmax(period, 1));
        return index < size ? index : period - gap - index;
    }
    return params->padding == GRID_BORDER ? fmin(fmax(index, 0), size - 1) : index;
}

static struct sample_axis place_axis(const struct grid_sample_params *params, int64_t size,
                                     double coordinate)
{
    struct sample_axis axis = {.size = size};
    double extent = (double)size;
    double position = params->align_corners ? (coordinate + 1) * (extent - 1) / 2
                                            : ((coordinate + 1) * extent - 1) / 2;

    /* A point off the image takes the border's value, with no overshoot from cubic taps. */
    if (params->padding == GRID_BORDER && !(fabs(coordinate) <= 1))
        position = pad_index(params, extent, position);
    if (params->mode == GRID_NEAREST) {
        /* Rounding to float32 first keeps a tie one when the grid cannot hold it exactly. */
        position = nearbyint(fabs(position) < 0x1p20 ? (float)position : position);
        sample_add(&axis, pad_index(params, extent, position), 1);
        return axis;
    }
    int reach = params->mode == GRID_CUBIC ? 2 : 1;
    double low = floor(position);

    for (int tap = 1 - reach; tap <= reach; tap++) {
        double distance = fabs(position - low - tap);

        sample_add(&axis, pad_index(params, extent, low + tap),
                   params->mode == GRID_CUBIC ? cubic_weight(distance, -0.75) : 1 - distance);
    }
    return axis;
}

static int64_t point_count(const struct op_call *call)
{
    const struct shape *grid = &call->inputs[1].shape;

    return shape_span(grid, 0, grid->rank - 1);
}

static void sample_points(const void *context, int64_t task, int worker)
{
    const struct op_call *call = context;
    const struct view *input = &call->inputs[0];
    int rank = input->shape.rank - 2;
    int64_t channels = input->shape.dims[1];
    int64_t size = shape_span(&call->outputs[0].shape, 2, rank + 2);
    int64_t end = min64((task + 1) * TASK_POINTS, point_count(call));

    for (int64_t point = task * TASK_POINTS; point < end; point++) {
        int64_t first = point / size * channels;
        int64_t position = point % size;
        struct sample_axis axes[MAX_RANK];

        for (int i = 0; i < rank; i++)
            axes[i] = place_axis(call->params, input->shape.dims[i + 2],
                                 real_get(&call->inputs[1], (point + 1) * rank - 1 - i));
        for (int64_t plane = first; plane < first + channels; plane++)
            real_set(call->outputs, plane * size + position, sample_read(input, plane, axes, rank));
    }
}

static frl_status grid_sample_run(const struct op_call *call)
{
    pool_for(call->pool, ceil_div(point_count(call), TASK_POINTS), sample_points, call);
    return FRL_OK;
}

const struct op op_grid_sample = {
    .name = "GridSample",
    .since = 16,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_NUMBER | DTYPE_BIT(FRL_BOOL),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(struct grid_sample_params),
    .parse = grid_sample_parse,
    .shape = grid_sample_shape,
    .run = grid_sample_run,
};
