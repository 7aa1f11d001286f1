/* Strided copies, tiled so that a transposition stays in cache. */
#include <stdlib.h>
#include <string.h>

#include "tensor/walk.h"

enum {
    /* A tile's lines, on both sides, fit in L1. */
    TILE_SIDE = 32,
    FEW_COLUMNS = 8,
    /* A few microseconds of copying. */
    TASK_BYTES = 32 << 10,
};

/* The copy as planes of rows by columns. Columns are the destination's fastest axis; rows are the
 * source's, if that is another. Strides are in bytes, the destination's first. */
struct copy_job {
    struct walk planes;
    int64_t rows, columns;
    int64_t row_stride[2], column_stride[2];
    int64_t tile_rows, tile_columns;
    int64_t tiles_down, tiles_across, tile_count, tiles_per_task;
    int64_t element_size;
    char *destination;
    const char *source;
};

struct tile {
    char *destination;
    const char *source;
    int64_t rows, columns;
};

static inline __attribute__((always_inline)) void copy_elements(const struct copy_job *job,
                                                                struct tile tile, size_t size)
{
    const int64_t to_step = job->column_stride[0];
    const int64_t from_step = job->column_stride[1];

    /* Few columns, such as an image's three colours, make a poor inner loop. */
    if (tile.columns < FEW_COLUMNS && tile.rows > tile.columns) {
        const int64_t to_stride = job->row_stride[0], from_stride = job->row_stride[1];

        for (int64_t column = 0; column < tile.columns; column++) {
            for (int64_t row = 0; row < tile.rows; row++)
                memcpy(tile.destination + column * to_step + row * to_stride,
                       tile.source + column * from_step + row * from_stride, size);
        }
        return;
    }
    for (int64_t row = 0; row < tile.rows; row++) {
        char *to = tile.destination + row * job->row_stride[0];
        const char *from = tile.source + row * job->row_stride[1];

        if (to_step == (int64_t)size && from_step == (int64_t)size) {
            memcpy(to, from, (size_t)tile.columns * size);
            continue;
        }
        for (int64_t column = 0; column < tile.columns; column++)
            memcpy(to + column * to_step, from + column * from_step, size);
    }
}

static void copy_tile(const struct copy_job *job, struct tile tile)
{
    switch (job->element_size) {
    case 1:
        copy_elements(job, tile, 1);
        break;
    case 2:
        copy_elements(job, tile, 2);
        break;
    case 4:
        copy_elements(job, tile, 4);
        break;
    case 8:
        copy_elements(job, tile, 8);
        break;
    default:
        copy_elements(job, tile, (size_t)job->element_size);
    }
}

static void copy_tiles(const void *context, int64_t task, int worker)
{
    const struct copy_job *job = context;
    int64_t end = min64((task + 1) * job->tiles_per_task, job->tile_count);

    for (int64_t index = task * job->tiles_per_task; index < end; index++) {
        int64_t column = index % job->tiles_across * job->tile_columns;
        int64_t row = index / job->tiles_across % job->tiles_down * job->tile_rows;
        int64_t at[WALK_MAX_OPERANDS] = {0};

        walk_offsets(&job->planes, index / job->tiles_across / job->tiles_down, at);
        for (int side = 0; side < 2; side++) {
            at[side] = at[side] * job->element_size + row * job->row_stride[side] +
                       column * job->column_stride[side];
        }
        copy_tile(job, (struct tile){job->destination + at[0], job->source + at[1],
                                     min64(job->tile_rows, job->rows - row),
                                     min64(job->tile_columns, job->columns - column)});
    }
}

void walk_copy(const struct walk *walk, size_t element_size, void *destination, const void *source,
               struct pool *pool)
{
    struct copy_job job = {.planes = *walk,
                           .rows = 1,
                           .columns = walk_length(walk),
                           .element_size = (int64_t)element_size,
                           .destination = destination,
                           .source = source};
    int row_axis = walk->shape.rank - 2;
    int64_t shortest_step = llabs(walk_step(walk, 1));

    if (walk_rows(walk) == 0)
        return;
    for (int axis = 0; axis < walk->shape.rank - 1; axis++) {
        if (walk->strides[1][axis] != 0 && llabs(walk->strides[1][axis]) < shortest_step) {
            shortest_step = llabs(walk->strides[1][axis]);
            row_axis = axis;
        }
    }
    for (int side = 0; side < 2; side++) {
        job.column_stride[side] = walk_step(walk, side) * job.element_size;
        job.row_stride[side] = row_axis < 0 ? 0 : walk->strides[side][row_axis] * job.element_size;
    }
    if (row_axis >= 0) {
        job.rows = walk->shape.dims[row_axis];
        job.planes.shape.dims[row_axis] = 1;
    }
    bool transposes = shortest_step < llabs(walk_step(walk, 1));
    int64_t task_elements = TASK_BYTES / job.element_size;

    job.tile_columns = min64(job.columns, transposes ? TILE_SIDE : task_elements);
    job.tile_rows = min64(job.rows, task_elements / job.tile_columns);
    job.tiles_down = ceil_div(job.rows, job.tile_rows);
    job.tiles_across = ceil_div(job.columns, job.tile_columns);
    job.tile_count = walk_rows(&job.planes) * job.tiles_down * job.tiles_across;
    job.tiles_per_task = task_elements / (job.tile_rows * job.tile_columns);
    pool_for(pool, ceil_div(job.tile_count, job.tiles_per_task), copy_tiles, &job);
}
