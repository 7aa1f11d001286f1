/* Strided copies, cut into tiles so that a transposition stays in cache. */
#include "tensor/walk_copy.h"

#include <stdlib.h>

#include "base/threads/halt.h"

enum {
    ROWS,
    COLUMNS,
    PLANES,
    TILE_RANK
};

enum {
    TILE_BYTES = 8 << 10,
    /* Larger, and as tall as it can be, so that both sides are read and written in long runs. */
    TRANSPOSED_TILE_BYTES = 32 << 10,
    TRANSPOSED_ROWS = 512,
    /* Fewer make a poor inner loop. */
    FEW_COLUMNS = 8,
    /* A few microseconds of copying. */
    TASK_BYTES = 64 << 10,
    TASKS_PER_THREAD = 4
};

/* The axes that have no place in the copy yet, outermost first. */
struct axis_list {
    int count;
    struct copy_axis items[MAX_RANK];
};

static struct copy_axis take_axis(struct axis_list *list, int index)
{
    if (index < 0)
        return (struct copy_axis){1};
    const struct copy_axis axis = list->items[index];

    for (list->count--; index < list->count; index++)
        list->items[index] = list->items[index + 1];
    return axis;
}

static struct copy_axis take_last(struct axis_list *list)
{
    return take_axis(list, list->count - 1);
}

/* The axis along which the source is closer than along `columns`, or else -1. */
static int closer_axis(const struct axis_list *list, struct copy_axis columns)
{
    int64_t shortest = llabs(columns.from);
    int closest = -1;

    for (int i = 0; i < list->count; i++) {
        if (list->items[i].from != 0 && llabs(list->items[i].from) < shortest) {
            shortest = llabs(list->items[i].from);
            closest = i;
        }
    }
    return closest;
}

static struct cut_axis cut(struct copy_axis axis, int64_t length)
{
    return axis.count < 2 * length ? (struct cut_axis){axis, axis.count, 1}
                                   : (struct cut_axis){axis, length, floor_div(axis.count, length)};
}

/* Takes a tile's axes from the list. Returns whether the copy transposes them. */
static bool choose_block(struct axis_list *list, struct copy_block *block)
{
    block->columns = take_last(list);
    bool is_run = block->columns.to == block->size && block->columns.from == block->size;

    /* A short run, such as a pixel's colours, is one element. */
    if (is_run && list->count > 0 && block->columns.count * block->size <= COPY_LEAST_CUT) {
        block->size *= block->columns.count;
        block->columns = take_last(list);
        is_run = false;
    }
    const int closer = is_run ? -1 : closer_axis(list, block->columns);

    block->rows = closer < 0 ? take_last(list) : take_axis(list, closer);
    block->planes = take_last(list);
    /* The inner loop takes the longer way. So a transposition finishes each cache line at once on
     * the side where lines are far apart, and would evict each other. */
    if (block->rows.count > block->columns.count &&
        (closer >= 0 || (!is_run && block->columns.count < FEW_COLUMNS &&
                         block->columns.count * block->size < COPY_VECTOR))) {
        const struct copy_axis longer = block->rows;

        block->rows = block->columns;
        block->columns = longer;
        return true;
    }
    return closer >= 0;
}

void tiled_copy_prepare(const struct walk *walk, size_t element_size, struct tiled_copy *out)
{
    struct copy_block block = {.size = (int64_t)element_size};
    struct axis_list list = {walk->shape.rank};

    out->tile_count = walk_rows(walk) > 0;
    if (out->tile_count == 0)
        return;
    for (int i = 0; i < list.count; i++)
        list.items[i] = (struct copy_axis){walk->shape.dims[i], walk->strides[0][i] * block.size,
                                           walk->strides[1][i] * block.size};
    const bool transposes = choose_block(&list, &block);
    const int64_t room = ceil_div(transposes ? TRANSPOSED_TILE_BYTES : TILE_BYTES, block.size);
    struct cut_axis *axes = out->axes;

    if (transposes) {
        axes[ROWS] = cut(block.rows, TRANSPOSED_ROWS);
        axes[COLUMNS] =
            cut(block.columns, round_up(ceil_div(room, axes[ROWS].length), COPY_LEAST_CUT));
    } else {
        axes[COLUMNS] = cut(block.columns, max64(room, COPY_LEAST_CUT));
        axes[ROWS] = cut(block.rows, ceil_div(room, axes[COLUMNS].length));
    }
    axes[PLANES] = cut(block.planes, ceil_div(room, axes[ROWS].length * axes[COLUMNS].length));
    for (out->rank = TILE_RANK; list.count > 0; out->rank++)
        axes[out->rank] = cut(take_last(&list), 1);
    for (int i = 0; i < out->rank; i++)
        out->tile_count *= axes[i].cuts;
    out->copier = copier_for(&block);
    out->size = block.size;
    out->first_axis = transposes ? ROWS : COLUMNS;
}

static struct copy_axis piece_of(const struct cut_axis *axis, int64_t index)
{
    struct copy_axis piece = axis->whole;

    piece.count = index + 1 < axis->cuts ? axis->length : piece.count - index * axis->length;
    return piece;
}

/* The axis that is `level` steps from the innermost, in the order of the tiles. */
static int axis_at(const struct tiled_copy *copy, int level)
{
    return level < PLANES ? level ^ copy->first_axis : level;
}

void tiled_copy_run(const struct tiled_copy *copy, void *destination, const void *source,
                    int64_t shares, int64_t share)
{
    const struct cut_axis *axes = copy->axes;
    const int64_t first = share_start(copy->tile_count, shares, share),
                  end = share_start(copy->tile_count, shares, share + 1);
    int64_t at[MAX_RANK] = {0};

    for (int64_t level = 0, rest = first; rest > 0; level++) {
        const int i = axis_at(copy, (int)level);
        const int64_t carry = floor_div(rest, axes[i].cuts);

        at[i] = rest - carry * axes[i].cuts;
        rest = carry;
    }
    for (int64_t tile = first; tile < end; tile++) {
        const struct copy_block block = {piece_of(&axes[PLANES], at[PLANES]),
                                         piece_of(&axes[ROWS], at[ROWS]),
                                         piece_of(&axes[COLUMNS], at[COLUMNS]), copy->size};
        int64_t to = 0, from = 0;

        for (int i = 0; i < copy->rank; i++) {
            to += at[i] * axes[i].length * axes[i].whole.to;
            from += at[i] * axes[i].length * axes[i].whole.from;
        }
        copy->copier(&block, (char *)destination + to, (const char *)source + from);
        for (int level = 0; level < copy->rank; level++) {
            const int i = axis_at(copy, level);

            if (++at[i] < axes[i].cuts)
                break;
            at[i] = 0;
        }
    }
}

struct copy_job {
    struct tiled_copy copy;
    void *destination;
    const void *source;
    int64_t tasks;
};

static void copy_task(const void *context, int64_t task, int worker)
{
    const struct copy_job *job = context;

    tiled_copy_run(&job->copy, job->destination, job->source, job->tasks, task);
}

void walk_copy(const struct walk *walk, size_t element_size, void *destination, const void *source,
               struct pool *pool)
{
    const int64_t bytes = shape_count(&walk->shape) * (int64_t)element_size;
    struct copy_job job;
    HALT_SCOPE(NULL); /* a kernel may go on to use the copy's indices or strings */

    tiled_copy_prepare(walk, element_size, &job.copy);
    job.destination = destination;
    job.source = source;
    job.tasks = clamp64(bytes / TASK_BYTES, 1, (int64_t)pool_threads(pool) * TASKS_PER_THREAD);
    pool_for(pool, job.tasks, copy_task, &job);
}
