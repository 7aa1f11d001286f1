/* The products of the recurrent layers, on the kernels of the dense ones. */
#include "backend/cpu/recurrent/products.h"

#include <math.h>
#include <string.h>

#include "ops/quantize/linear.h"

enum {
    MOST_GATES = 4
};

void recurrent_pack(const struct cpu_kernels *kernels, const float *weights, int64_t matrices,
                    int64_t columns, int64_t depth, float *packed)
{
    for (int64_t i = 0; i < matrices; i++)
        gemm_pack(kernels,
                  &(struct matrix){.data = weights + i * columns * depth,
                                   .depth = depth,
                                   .columns = columns,
                                   .depth_stride = 1,
                                   .column_stride = depth},
                  packed + i * packed_floats(kernels, depth, columns));
}

/* As DynamicQuantizeLinear, with each row padded to whole words. */
static struct byte_codes quantize_rows(const struct backend *backend, const float *input,
                                       int64_t rows, int64_t length, uint8_t *output)
{
    const struct code_kernels *kernels = code_kernels_of(backend);
    const struct float_range range = kernels->range(input, rows * length);
    const struct affine affine = affine_of_range(range.low, range.high);
    const struct byte_codes codes = {affine.scale, (int32_t)affine.zero};
    const int64_t stride = round_up(length, WORD_BYTES);

    for (int64_t row = 0; row < rows; row++, output += stride) {
        kernels->quantize(codes, input + row * length, output, length);
        for (int64_t i = length; i < stride; i++)
            output[i] = (uint8_t)codes.zero;
    }
    return codes;
}

struct input_product input_product_plan(const struct step_request *request, int64_t columns)
{
    const bool is_quantized = ((const struct layer_params *)request->call->params)->is_quantized;
    const struct layer_sizes sizes = layer_sizes_of(request->call);
    const int64_t rows = sizes.steps * sizes.batch;
    const int64_t words = is_quantized ? ceil_div(sizes.input, WORD_BYTES) : sizes.input;
    struct input_product product = {request->backend,
                                    gemm_plain(kernels_of(request->backend), rows, words, columns),
                                    sizes.input};

    product.plan.multiply_stack = is_quantized ? integer_multiply_stack : NULL;
    product.table_bytes = rows > 0 ? gemm_schedule(&product.plan, request->threads) : 0;
    product.scratch_bytes = product.table_bytes;
    if (is_quantized) {
        product.list_bytes = (size_t)round_up(columns, LINE_FLOATS) * WORD_BYTES;
        product.scratch_bytes +=
            2 * product.list_bytes + (size_t)round_up(rows * words, LINE_FLOATS) * WORD_BYTES;
    }
    return product;
}

static void multiply_input_codes(const struct input_product *product,
                                 const struct layer_matrix *matrix, const struct step_call *call,
                                 struct gemm_job floats)
{
    const int64_t columns = product->plan.columns;
    char *lists = (char *)call->scratch + product->table_bytes;
    uint32_t *offsets = memset(lists, 0, product->list_bytes);
    float *scales = (float *)(lists + product->list_bytes);
    uint8_t *bytes = (uint8_t *)lists + 2 * product->list_bytes;
    const struct byte_codes codes =
        quantize_rows(product->backend, floats.input, product->plan.rows, product->depth, bytes);
    struct integer_job job = {floats,
                              matrix->codes,
                              sum_kernels_of(product->backend),
                              {.offsets = offsets,
                               .scales = scales,
                               .biases = floats.bias,
                               .low = -INFINITY,
                               .high = INFINITY,
                               .output_kind = ELEMENTS_FLOAT,
                               .output = floats.output,
                               .output_stride = columns}};

    integer_add_zero_terms(&matrix->codes, (uint32_t)codes.zero, 0, columns, offsets);
    for (int64_t c = 0; c < columns; c++)
        scales[c] = codes.scale * matrix->scales[c];
    job.gemm.input = (const float *)bytes;
    gemm_run(&job.gemm, call->pool);
}

void input_product_run(const struct input_product *product, const struct layer_matrix *matrix,
                       const struct step_call *call, const float *biases, float *output)
{
    const struct gemm_job job = {.plan = &product->plan,
                                 .input = call->inputs[LAYER_X],
                                 .packed = matrix->panels,
                                 .bias = biases,
                                 .output = output,
                                 .tables = call->scratch};

    if (matrix->scales)
        multiply_input_codes(product, matrix, call, job);
    else
        gemm_run(&job, call->pool);
}

/* One gate's part of a panel of units. */
struct piece {
    int gate;
    int64_t unit;
};

static const float *weights_of(const struct state_product *p, struct piece piece)
{
    return p->matrix->panels +
           ((p->first_matrix + piece.gate) * p->padded + piece.unit) * p->hidden;
}

static int columns_of(const struct state_product *p, struct piece piece)
{
    return (int)min64(p->panel_units, p->hidden - piece.unit);
}

static float *sums_of(const struct state_product *p, struct piece piece)
{
    return p->sums + piece.gate * p->padded + piece.unit;
}

static struct gemm_tile tile_of(const struct state_product *p, struct piece piece)
{
    return (struct gemm_tile){.rows = p->rows,
                              .output = sums_of(p, piece),
                              .output_stride = p->gate_count * p->padded,
                              .taps = 1,
                              .depth = p->hidden,
                              .row_count = p->row_count,
                              .column_count = columns_of(p, piece),
                              .is_warm = true,
                              .epilogue = {.low = -INFINITY, .high = INFINITY}};
}

/* It waits for the weights, so several streams of them go side by side. The bits are a tile's. */
static void multiply_one_row(const struct state_product *p, const struct piece *pieces, int count)
{
    struct row_slice slices[MOST_ROW_SLICES];

    for (int i = 0; i < count; i++)
        slices[i] = (struct row_slice){.input = p->rows[0],
                                       .weights = weights_of(p, pieces[i]),
                                       .sums = sums_of(p, pieces[i]),
                                       .depth = p->hidden};
    kernels_of(p->backend)->sum_row_slices(slices, count, columns_of(p, pieces[0]));
}

static void multiply_rows(const struct state_product *p, struct piece piece, struct piece next)
{
    const struct cpu_kernels *kernels = kernels_of(p->backend);
    const int64_t tiles = ceil_div(p->row_count, tile_for(kernels, p->hidden).rows);
    struct gemm_tile tile = tile_of(p, piece);

    tile.panel = weights_of(p, piece);
    tile.prefetch = (const char *)weights_of(p, next);
    tile.prefetch_step = min64(ceil_div(p->panel_units, tiles), kernels->lanes) * WORD_BYTES;
    for (int64_t i = 0; i < tiles; i++) {
        tile.row_count =
            (int)(share_start(p->row_count, tiles, i + 1) - share_start(p->row_count, tiles, i));
        kernels->gemm_tile(&tile);
        tile.rows += tile.row_count;
        tile.output += tile.row_count * tile.output_stride;
        tile.prefetch =
            (const char *)((uintptr_t)tile.prefetch + (uintptr_t)(tile.prefetch_step * p->hidden));
    }
}

static void multiply_codes(const struct state_product *p, struct piece piece)
{
    const struct integer_panel panel =
        integer_panel_at(&p->matrix->codes, p->first_matrix + piece.gate, piece.unit);
    struct gemm_tile tile = tile_of(p, piece);

    tile.prefetch = (const char *)(tile.panel = panel.weights);
    tile.depth = p->matrix->codes.weights->words;
    integer_sum_tile(&panel, &tile);
}

static struct piece first_piece(const struct state_product *p, int64_t index)
{
    const int64_t panel = p->is_backwards ? p->panels.end - 1 - index : p->panels.first + index;

    return (struct piece){__builtin_ctz(p->gates), panel * p->panel_units};
}

static void multiply_panels(const struct state_product *p)
{
    const int64_t panels = p->panels.end - p->panels.first;

    for (int64_t index = 0; index < panels; index++) {
        struct piece pieces[MOST_GATES + 1];
        int count = 0;

        for (int gate = 0; gate < p->gate_count; gate++) {
            if (p->gates >> gate & 1)
                pieces[count++] = (struct piece){gate, first_piece(p, index).unit};
        }
        /* A cell of one gate has its streams from several panels. */
        while (p->gate_count == 1 && count < MOST_ROW_SLICES && index + 1 < panels &&
               columns_of(p, first_piece(p, index + 1)) == columns_of(p, pieces[0]))
            pieces[count++] = first_piece(p, ++index);
        pieces[count] = first_piece(p, min64(index + 1, panels - 1));
        if (p->row_count == 1 && !p->matrix->scales) {
            multiply_one_row(p, pieces, count);
            continue;
        }
        for (int i = 0; i < count; i++) {
            if (p->matrix->scales)
                multiply_codes(p, pieces[i]);
            else
                multiply_rows(p, pieces[i], pieces[i + 1]);
        }
    }
}

/* Turns a row's integer sums into floats, in place. */
static void rescale_row(const struct state_product *p, int row, struct byte_codes codes)
{
    const int64_t first = p->panels.first * p->panel_units;
    const int64_t count = min64(p->panels.end * p->panel_units, p->hidden) - first;

    for (int gate = 0; gate < p->gate_count; gate++) {
        const int64_t column = (p->first_matrix + gate) * p->hidden + first;
        const float *restrict scales = p->matrix->scales + column;
        float *sums = sums_of(p, (struct piece){row * p->gate_count + gate, first});

        integer_add_zero_terms(&p->matrix->codes, (uint32_t)codes.zero, column, count,
                               (uint32_t *)sums);
        for (int64_t i = 0; i < count; i++) {
            int32_t sum;

            memcpy(&sum, sums + i, sizeof sum);
            sums[i] = (float)sum * (codes.scale * scales[i]);
        }
    }
}

void state_product_run(const struct state_product *product)
{
    if (!product->matrix->scales) {
        multiply_panels(product);
        return;
    }
    struct state_product of_codes = *product;
    struct byte_codes codes[MOST_SEQUENCES];

    for (int row = 0; row < product->row_count; row++) {
        uint8_t *bytes = product->codes + row * product->padded;

        codes[row] = quantize_rows(product->backend, product->rows[row], 1, product->hidden, bytes);
        of_codes.rows[row] = (const float *)bytes;
    }
    multiply_panels(&of_codes);
    for (int row = 0; row < product->row_count; row++)
        rescale_row(product, row, codes[row]);
}
