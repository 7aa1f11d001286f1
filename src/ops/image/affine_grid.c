/* AffineGrid: the grid with which GridSample applies a batch of affine maps. */
#include "ops/arguments.h"
#include "ops/real.h"

static frl_status affine_grid_parse(const struct node *node, struct region *region, void *params)
{
    return attribute_bool(node, "align_corners", params);
}

static frl_status affine_grid_shape(const struct op_call *call)
{
    const struct view *theta = &call->inputs[0];
    struct view *grid = &call->outputs[0];
    struct small_ints size;

    FRL_TRY(argument_ints(&call->inputs[1], "size", &size));
    OP_CHECK(size.count == 4 || size.count == 5, "size must have 4 or 5 entries, not %d",
             size.count);
    int rank = size.count - 2;
    struct shape maps = {3, {size.items[0], rank, rank + 1}};

    OP_CHECK(shape_equal(&theta->shape, &maps), "theta must be %s, not %s",
             shape_format(&maps).text, shape_format(&theta->shape).text);
    grid->dtype = theta->dtype;
    grid->shape = (struct shape){size.count, {size.items[0]}};
    for (int i = 0; i < rank; i++)
        grid->shape.dims[i + 1] = size.items[i + 2];
    grid->shape.dims[rank + 1] = rank;
    return FRL_OK;
}

/* From -1 to 1 across the axis. A lone pixel lies at 0. */
static double pixel_coordinate(int64_t index, int64_t size, bool align_corners)
{
    return (double)(2 * index + 1 - size) / (double)max64(size - align_corners, 1);
}

/* One line of points along the grid's last spatial axis, whose coordinates are `across`. */
static void map_line(const struct op_call *call, int64_t line, const double *across)
{
    const struct view theta = call->inputs[0], grid = call->outputs[0];
    const int rank = grid.shape.rank - 2;
    const int64_t width = grid.shape.dims[rank];
    double coordinates[MAX_RANK];
    int64_t item = line;

    for (int i = 1; i < rank; i++) {
        const int64_t size = grid.shape.dims[rank - i];

        coordinates[i] = pixel_coordinate(item % size, size, *(const bool *)call->params);
        item /= size;
    }
    for (int row = 0; row < rank; row++) {
        const int64_t first = (item * rank + row) * (rank + 1), at = line * width * rank + row;
        const double slope = real_get(&theta, first);
        double start = real_get(&theta, first + rank);

        for (int i = 1; i < rank; i++)
            start += real_get(&theta, first + i) * coordinates[i];
        for (int64_t i = 0; grid.dtype == FRL_FLOAT32 && i < width; i++)
            ((float *)grid.data)[at + i * rank] = (float)(start + slope * across[i]);
        for (int64_t i = 0; grid.dtype == FRL_FLOAT64 && i < width; i++)
            ((double *)grid.data)[at + i * rank] = start + slope * across[i];
    }
}

static frl_status affine_grid_run(const struct op_call *call)
{
    FRL_BUFFER(double) *across = NULL;
    const struct shape *grid = &call->outputs[0].shape;
    const int64_t width = grid->dims[grid->rank - 2], lines = shape_span(grid, 0, grid->rank - 2);

    FRL_TRY(MEMORY_NEW(across, width));
    for (int64_t i = 0; i < width; i++)
        across[i] = pixel_coordinate(i, width, *(const bool *)call->params);
    for (int64_t line = 0; line < lines; line++)
        map_line(call, line, across);
    return FRL_OK;
}

const struct op op_affine_grid = {
    .name = "AffineGrid",
    .since = 20,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPES_FLOAT,
    .value_inputs = INPUT_BIT(1),
    .flags = OP_WIDENS_HALF,
    .params_size = sizeof(bool),
    .parse = affine_grid_parse,
    .shape = affine_grid_shape,
    .run = affine_grid_run,
};
