/* The integer product, a tile of the output at a time. Both sides are packed as lines of int16 with
 * the zero point taken away, because compilers turn dot products of those into multiply-adds. */
#include "ops/quantize/integer_product.h"

#include <string.h>

enum {
    TILE_ROWS = 128,
    TILE_COLUMNS = 64,
    TILE_DEPTH = 512,
    /* Lines a power of two apart would share a few sets of the cache. */
    LINE_STRIDE = TILE_DEPTH + 32,
    /* The sums that are kept in registers, and the int16 in a vector. */
    CELL_ROWS = 2,
    CELL_COLUMNS = 4,
    CELL_DEPTH = 8,
};

/* One worker's. Lines of `a` end in zeros, so what follows those of `b` does not count. */
struct product_scratch {
    int16_t a[TILE_ROWS][LINE_STRIDE];
    int16_t b[TILE_COLUMNS][LINE_STRIDE];
    uint32_t sums[TILE_ROWS][TILE_COLUMNS];
    /* [tap][column]: where in a channel the windows up to `windows_end` read, or -1 for padding. */
    int64_t *taps;
    int64_t windows_end;
};

struct product_job {
    const struct integer_product *product;
    const struct view *output;
    struct affine output_affine;
    int64_t tap_count;
    struct product_scratch *scratch;
};

struct tile {
    int64_t item; /* of the batch */
    int64_t row, rows, column, columns;
    /* Of each operand at the tile's first row and column. */
    int64_t offsets[ROLE_COUNT];
    /* Of int8 codes with the sign bit flipped, so that both types are read as uint8. */
    int16_t a_zeros[TILE_ROWS], b_zeros[TILE_COLUMNS];
};

static int sign_bit(const struct product_operand *operand)
{
    return operand->view.dtype == FRL_INT8 ? 0x80 : 0;
}

static void load_zeros(const struct product_operand *codes, const struct product_operand *zero,
                       int64_t first, int64_t count, int16_t *out)
{
    const uint8_t *bytes = zero->view.dtype == FRL_UNDEFINED ? NULL : zero->view.data;
    int64_t step = zero->row_step + zero->column_step;

    for (int64_t i = 0; i < count; i++)
        out[i] = (int16_t)((bytes ? bytes[first + i * step] : 0) ^ sign_bit(codes));
}

/* Tiles of the same columns are neighbours, so that a worker can keep its table of taps. */
static void locate_tile(const struct integer_product *product, int64_t index, struct tile *tile)
{
    const struct product_operand *operands = product->operands;
    int64_t row_tiles = ceil_div(product->m, TILE_ROWS);
    int64_t items = shape_count(&product->batch);

    tile->row = index % row_tiles * TILE_ROWS;
    tile->item = index / row_tiles % items;
    tile->column = index / row_tiles / items * TILE_COLUMNS;
    tile->rows = min64(product->m - tile->row, TILE_ROWS);
    tile->columns = min64(product->n - tile->column, TILE_COLUMNS);
    for (int role = 0; role < ROLE_COUNT; role++) {
        bool has_columns = role != ROLE_A && !(role == ROLE_B && product->window.rank);

        tile->offsets[role] = (role != ROLE_B ? tile->row * operands[role].row_step : 0) +
                              (has_columns ? tile->column * operands[role].column_step : 0);
    }
    for (int64_t axis = product->batch.rank - 1, rest = tile->item; axis >= 0; axis--) {
        int64_t position = rest % product->batch.dims[axis];

        for (int role = 0; role < ROLE_COUNT; role++)
            tile->offsets[role] += position * operands[role].batch_steps[axis];
        rest /= product->batch.dims[axis];
    }
    load_zeros(&operands[ROLE_A], &operands[ROLE_A_ZERO], tile->offsets[ROLE_A_ZERO], tile->rows,
               tile->a_zeros);
    load_zeros(&operands[ROLE_B], &operands[ROLE_B_ZERO], tile->offsets[ROLE_B_ZERO], tile->columns,
               tile->b_zeros);
}

/* A part of a matrix: `count` lines of `depth` codes. */
struct lines {
    const uint8_t *bytes;
    int64_t count, depth, line_step, depth_step;
    int sign;
    const int16_t *zeros;
};

static void pack_line(const uint8_t *restrict bytes, int64_t depth, int sign, int zero,
                      int16_t *restrict out)
{
    FOR_LANES(depth, out[i] = (int16_t)((bytes[i] ^ sign) - zero));
}

static void pack_lines(struct lines lines, int16_t (*restrict out)[LINE_STRIDE])
{
    if (lines.depth_step == 1) {
        for (int64_t line = 0; line < lines.count; line++)
            pack_line(lines.bytes + line * lines.line_step, lines.depth, lines.sign,
                      lines.zeros[line], out[line]);
        return;
    }
    for (int64_t i = 0; i < lines.depth; i++) {
        const uint8_t *across = lines.bytes + i * lines.depth_step;

        for (int64_t line = 0; line < lines.count; line++)
            out[line][i] =
                (int16_t)((across[line * lines.line_step] ^ lines.sign) - lines.zeros[line]);
    }
}

static void list_taps(const struct product_job *job, const struct tile *tile,
                      struct product_scratch *scratch)
{
    if (scratch->windows_end == tile->column + tile->columns)
        return;
    scratch->windows_end = tile->column + tile->columns;
    memset(scratch->taps, -1, (size_t)job->tap_count * TILE_COLUMNS * sizeof *scratch->taps);
    for (int64_t column = 0; column < tile->columns; column++) {
        struct tap_cursor tap;

        for (bool more = tap_first(&tap, &job->product->window, tile->column + column); more;
             more = tap_next(&tap))
            scratch->taps[tap.kernel_offset * TILE_COLUMNS + column] = tap.input_offset;
    }
}

static void pack_windows(const struct product_job *job, const struct tile *tile, int64_t first,
                         int64_t depth, struct product_scratch *scratch)
{
    const struct product_operand *image = &job->product->operands[ROLE_B];
    const uint8_t *bytes = image->view.data;
    int sign = sign_bit(image);
    int zero = tile->b_zeros[0];

    list_taps(job, tile, scratch);
    for (int64_t i = 0; i < depth; i++) {
        int64_t channel = tile->offsets[ROLE_B] + (first + i) / job->tap_count * image->row_step;
        const int64_t *taps = scratch->taps + (first + i) % job->tap_count * TILE_COLUMNS;

        for (int64_t column = 0; column < tile->columns; column++)
            scratch->b[column][i] =
                (int16_t)(taps[column] < 0 ? 0 : (bytes[channel + taps[column]] ^ sign) - zero);
    }
}

static void pack_tile(const struct product_job *job, const struct tile *tile, int64_t first,
                      int64_t depth, struct product_scratch *scratch)
{
    const struct product_operand *a = &job->product->operands[ROLE_A];
    const struct product_operand *b = &job->product->operands[ROLE_B];

    pack_lines((struct lines){.bytes = (uint8_t *)a->view.data + tile->offsets[ROLE_A] +
                                       first * a->column_step,
                              .count = tile->rows,
                              .depth = depth,
                              .line_step = a->row_step,
                              .depth_step = a->column_step,
                              .sign = sign_bit(a),
                              .zeros = tile->a_zeros},
               scratch->a);
    for (int64_t row = 0; row < tile->rows; row++)
        memset(&scratch->a[row][depth], 0, CELL_DEPTH * sizeof(int16_t));
    if (job->product->window.rank) {
        pack_windows(job, tile, first, depth, scratch);
        return;
    }
    pack_lines((struct lines){.bytes = (uint8_t *)b->view.data + tile->offsets[ROLE_B] +
                                       first * b->row_step,
                              .count = tile->columns,
                              .depth = depth,
                              .line_step = b->column_step,
                              .depth_step = b->row_step,
                              .sign = sign_bit(b),
                              .zeros = tile->b_zeros},
               scratch->b);
}

/* TILE_DEPTH products of 9-bit numbers cannot overflow. A cell that hangs over the tile's edge
 * repeats the last line. GCC vectorises the loop only if it cannot see how far apart the lines are,
 * and can see that the length is whole vectors, which it loses sight of when it inlines. */
__attribute__((noinline)) static void multiply_cell(struct product_scratch *scratch,
                                                    const struct tile *tile, int64_t row,
                                                    int64_t column, int depth)
{
    const int16_t *a[CELL_ROWS] = {scratch->a[row], scratch->a[min64(row + 1, tile->rows - 1)]};
    const int16_t *b[CELL_COLUMNS];
    int32_t sums[CELL_ROWS * CELL_COLUMNS] = {0};

#pragma GCC unroll 4
    for (int j = 0; j < CELL_COLUMNS; j++)
        b[j] = scratch->b[min64(column + j, tile->columns - 1)];
    for (int i = 0; i < ((depth + CELL_DEPTH - 1) & -CELL_DEPTH); i++) {
#pragma GCC unroll 8
        for (int j = 0; j < CELL_ROWS * CELL_COLUMNS; j++)
            sums[j] += a[j / CELL_COLUMNS][i] * b[j % CELL_COLUMNS][i];
    }
#pragma GCC unroll 8
    for (int j = 0; j < CELL_ROWS * CELL_COLUMNS; j++)
        scratch->sums[row + j / CELL_COLUMNS][column + j % CELL_COLUMNS] += (uint32_t)sums[j];
}

static void finish_row(const struct product_job *job, const struct tile *tile, int64_t row,
                       uint32_t *sums)
{
    const struct integer_product *product = job->product;
    const struct product_operand *a_scale = &product->operands[ROLE_A_SCALE];
    const struct product_operand *b_scale = &product->operands[ROLE_B_SCALE];
    const struct product_operand *bias = &product->operands[ROLE_BIAS];
    const struct view *output = job->output;
    int64_t count = tile->columns;
    int64_t first = (tile->item * product->m + tile->row + row) * product->n + tile->column;
    char *target = (char *)output->data + first * (int64_t)frl_dtype_size(output->dtype);
    int64_t bias_first = tile->offsets[ROLE_BIAS] + row * bias->row_step;
    float values[TILE_COLUMNS];
    float addends[TILE_COLUMNS];
    float factor = 0;

    for (int64_t i = 0; bias->view.dtype == FRL_INT32 && i < count; i++)
        sums[i] += ((const uint32_t *)bias->view.data)[bias_first + i * bias->column_step];
    if (output->dtype == FRL_INT32) {
        memcpy(target, sums, (size_t)count * sizeof *sums);
        return;
    }
    codes_load(&a_scale->view, tile->offsets[ROLE_A_SCALE] + row * a_scale->row_step, 0, 1,
               &factor);
    codes_load(&b_scale->view, tile->offsets[ROLE_B_SCALE], b_scale->column_step, count, values);
    float row_scale = product->alpha * factor;
    struct affine affine = job->output_affine;

    FOR_LANES(count, values[i] = (float)(int32_t)sums[i] * (row_scale * values[i] / affine.scale));
    if (product->output_affine) {
        FOR_LANES(count, addends[i] = affine.zero);
        codes_store(output, first, count, values, addends);
        return;
    }
    if (dtype_class(bias->view.dtype) == CLASS_FLOAT) {
        codes_load(&bias->view, bias_first, bias->column_step, count, addends);
        FOR_LANES(count, values[i] += addends[i]);
    }
    dtype_convert(output->dtype, target, FRL_FLOAT32, values, count);
}

static void multiply_tile(const void *context, int64_t index, int worker)
{
    const struct product_job *job = context;
    struct product_scratch *scratch = &job->scratch[worker];
    struct tile tile;

    locate_tile(job->product, index, &tile);
    memset(scratch->sums, 0, (size_t)tile.rows * sizeof *scratch->sums);
    for (int64_t first = 0; first < job->product->k; first += TILE_DEPTH) {
        int64_t depth = min64(job->product->k - first, TILE_DEPTH);

        pack_tile(job, &tile, first, depth, scratch);
        for (int64_t column = 0; column < tile.columns; column += CELL_COLUMNS) {
            for (int64_t row = 0; row < tile.rows; row += CELL_ROWS)
                multiply_cell(scratch, &tile, row, column, (int)depth);
        }
    }
    for (int64_t row = 0; row < tile.rows; row++)
        finish_row(job, &tile, row, scratch->sums[row]);
}

frl_status product_run(const struct integer_product *product, const struct view *output,
                       struct pool *pool)
{
    FRL_BUFFER(struct product_scratch) *scratch = NULL;
    FRL_BUFFER(int64_t) *taps = NULL;
    struct product_job job = {product, output, {.scale = 1}, product->k && product->window.rank};
    int64_t tiles = shape_count(&product->batch) * ceil_div(product->m, TILE_ROWS) *
                    ceil_div(product->n, TILE_COLUMNS);
    int workers = tiles > 1 ? pool_threads(pool) : 1;

    for (int axis = 0; axis < product->window.rank; axis++)
        job.tap_count *= product->window.axes[axis].kernel;
    FRL_TRY(MEMORY_NEW(scratch, workers));
    FRL_TRY(MEMORY_NEW(taps, workers * job.tap_count * TILE_COLUMNS));
    for (int worker = 0; worker < workers; worker++)
        scratch[worker].taps = taps + worker * job.tap_count * TILE_COLUMNS;
    job.scratch = scratch;
    if (product->output_affine)
        job.output_affine = affine_read(product->output_affine);
    pool_for(workers > 1 ? pool : NULL, tiles, multiply_tile, &job);
    return FRL_OK;
}
