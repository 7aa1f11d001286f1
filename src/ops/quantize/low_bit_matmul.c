/* MatMulNBits and MatMulBnb4. A task decodes a few lines of weights and multiplies every row of A
 * by them, so the weights never exist as floats all at once. */
#include "ops/quantize/low_bit_matmul.h"

#include <string.h>

enum {
    TASK_LINES = 16,
    /* The sums that are kept in registers. */
    CELL_ROWS = 2,
    CELL_LINES = 4,
    CELL_DEPTH = 4,
    LARGEST_BLOCK = 1 << 20,
};

static frl_status parse_sizes(const struct node *node, struct low_bit_params *params)
{
    const char *const names[] = {"N", "K", "block_size"};
    int64_t *sizes[] = {&params->n, &params->k, &params->block_size};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        FRL_TRY(attribute_require(node, names[i]));
        FRL_TRY(attribute_int(node, names[i], sizes[i]));
    }
    FRL_CHECK(params->block_size >= 16 && params->block_size <= LARGEST_BLOCK &&
                  (params->block_size & (params->block_size - 1)) == 0,
              FRL_BAD_MODEL, "block_size is %" PRId64 ", not a power of two from 16 to %d",
              params->block_size, LARGEST_BLOCK);
    FRL_TRY(shape_check(&(struct shape){2, {params->n, params->k}}), "N and K");
    return FRL_OK;
}

static frl_status nbits_parse(const struct node *node, struct region *region, void *params)
{
    struct low_bit_params *nbits = params;
    const int64_t level_of_bytes = 4;
    int64_t bits = 4, level = 0;
    bool prepacked = false;

    FRL_TRY(attribute_int(node, "bits", &bits));
    FRL_TRY(attribute_bool(node, "weight_prepacked", &prepacked));
    FRL_CHECK(bits == 2 || bits == 4 || bits == 8, FRL_UNSUPPORTED,
              "weights of %" PRId64 " bits are not supported", bits);
    FRL_CHECK(!prepacked, FRL_UNSUPPORTED, "weight_prepacked is not supported");
    FRL_TRY(attribute_int(node, "accuracy_level", &level));
    nbits->bits = (int)bits;
    nbits->quantizes_inputs = level == level_of_bytes;
    return parse_sizes(node, nbits);
}

static frl_status bnb4_parse(const struct node *node, struct region *region, void *params)
{
    /* FP4, and NF4: quantiles of the normal distribution. */
    static const float levels[][16] = {
        {0, 1 / 192.F, 2 / 3.F, 1, 1 / 3.F, 1 / 2.F, 1 / 6.F, 1 / 4.F, -0.F, -1 / 192.F, -2 / 3.F,
         -1, -1 / 3.F, -1 / 2.F, -1 / 6.F, -1 / 4.F},
        {-1, -0.696192801F, -0.525073051F, -0.394917488F, -0.284441382F, -0.18477343F,
         -0.0910500363F, 0, 0.0795802996F, 0.160930201F, 0.246112302F, 0.337915242F, 0.440709829F,
         0.562617004F, 0.722956836F, 1},
    };
    struct low_bit_params *bnb4 = params;
    int64_t type = 0;
    bool lines_are_outputs = true;

    FRL_TRY(attribute_require(node, "quant_type"));
    FRL_TRY(attribute_int(node, "quant_type", &type));
    FRL_TRY(attribute_bool(node, "transB", &lines_are_outputs));
    FRL_CHECK(type == 0 || type == 1, FRL_BAD_MODEL, "quant_type is %" PRId64, type);
    FRL_TRY(parse_sizes(node, bnb4));
    bnb4->bits = 4;
    bnb4->levels = levels[type];
    if (!lines_are_outputs)
        *bnb4 = (struct low_bit_params){.n = bnb4->k,
                                        .k = bnb4->n,
                                        .block_size = bnb4->block_size,
                                        .bits = 4,
                                        .levels = levels[type],
                                        .transposed = true};
    return FRL_OK;
}

/* Exporters disagree on the ranks of these inputs, so only their sizes are checked. */
static frl_status check_array(const struct view *view, frl_dtype dtype, int64_t count,
                              const char *what)
{
    OP_CHECK(view->dtype == FRL_UNDEFINED ||
                 (view->dtype == dtype && shape_count(&view->shape) == count),
             "%s must be %" PRId64 " of %s, not %s", what, count, frl_dtype_name(dtype),
             view_format(view).text);
    return FRL_OK;
}

static frl_status output_shape(const struct op_call *call)
{
    const struct low_bit_params *params = call->params;
    const struct shape *a = &call->inputs[0].shape;

    OP_CHECK(a->rank > 0 && a->dims[a->rank - 1] == params->k,
             "the last axis of A, %s, must be %" PRId64, shape_format(a).text, params->k);
    FRL_TRY(op_shape_like_input(call));
    call->outputs[0].shape.dims[a->rank - 1] = params->n;
    return FRL_OK;
}

/* Weights with 0 in place of some dimensions stand for a projection that is left out. */
static bool is_omitted(const struct shape *codes, const struct shape *full)
{
    bool omitted = codes->rank == full->rank && shape_count(codes) == 0;

    for (int axis = 0; omitted && axis < full->rank; axis++)
        omitted = codes->dims[axis] == 0 || codes->dims[axis] == full->dims[axis];
    return omitted;
}

static frl_status nbits_shape(const struct op_call *call)
{
    const struct low_bit_params *params = call->params;
    const struct view *inputs = call->inputs;
    const struct view *zeros = &inputs[NBITS_ZEROS];
    const struct view *groups = &inputs[NBITS_GROUPS];
    frl_dtype real = inputs[NBITS_A].dtype;
    int64_t blocks = ceil_div(params->k, params->block_size);
    int64_t padded = blocks * params->block_size;
    struct shape codes = {3, {params->n, blocks, params->block_size * params->bits / 8}};
    bool packed = zeros->dtype == FRL_UINT8;

    FRL_TRY(check_array(&inputs[NBITS_BIAS], real, params->n, "the bias"));
    if (is_omitted(&inputs[NBITS_CODES].shape, &codes))
        return output_shape(call);
    FRL_TRY(check_array(&inputs[NBITS_CODES], FRL_UINT8, shape_count(&codes), "B"));
    FRL_TRY(check_array(&inputs[NBITS_SCALES], real, params->n * blocks, "the scales"));
    FRL_TRY(check_array(zeros, packed ? FRL_UINT8 : real,
                        params->n * (packed ? ceil_div(blocks * params->bits, 8) : blocks),
                        "the zero points"));
    FRL_TRY(check_array(groups, FRL_INT32,
                        shape_count(&groups->shape) == padded ? padded : params->k, "g_idx"));
    return output_shape(call);
}

static frl_status bnb4_shape(const struct op_call *call)
{
    const struct low_bit_params *params = call->params;
    int64_t count = params->n * params->k;

    FRL_TRY(check_array(&call->inputs[1], FRL_UINT8, ceil_div(count, 2), "B"));
    FRL_TRY(check_array(&call->inputs[2], call->inputs[0].dtype,
                        ceil_div(count, params->block_size), "absmax"));
    return output_shape(call);
}

static struct affine nbits_affine(const struct op_call *call, int64_t line, int64_t block)
{
    const struct low_bit_params *params = call->params;
    const struct view *zeros = &call->inputs[NBITS_ZEROS];
    int64_t blocks = ceil_div(params->k, params->block_size);
    struct affine affine = {((const float *)call->inputs[NBITS_SCALES].data)[line * blocks + block],
                            (float)(1 << (params->bits - 1))};

    if (zeros->dtype == FRL_FLOAT32)
        affine.zero = ((const float *)zeros->data)[line * blocks + block];
    if (zeros->dtype == FRL_UINT8)
        affine.zero = (float)packed_code(
            zeros->data, line * round_up(blocks, 8 / params->bits) + block, params->bits);
    return affine;
}

static void unpack_codes(const uint8_t *restrict bytes, int bits, int64_t count,
                         float *restrict out)
{
    int64_t pairs = bits == 4 ? count / 2 : 0;

    FOR_LANES(pairs, out[2 * i] = (float)(bytes[i] & 15); out[2 * i + 1] = (float)(bytes[i] >> 4));
    for (int64_t i = 2 * pairs; i < count; i++)
        out[i] = (float)packed_code(bytes, i, bits);
}

static void nbits_decode(const struct op_call *call, int64_t line, float *restrict out)
{
    const struct low_bit_params *params = call->params;
    const int32_t *groups =
        op_has_input(call, NBITS_GROUPS) ? call->inputs[NBITS_GROUPS].data : NULL;
    const uint8_t *codes = call->inputs[NBITS_CODES].data;
    int64_t span = groups ? 1 : params->block_size;
    int bits = params->bits;

    codes += line * (round_up(params->k, params->block_size) * bits / 8);
    unpack_codes(codes, bits, params->k, out);
    for (int64_t first = 0, block = 0; first < params->k; first += span, block++) {
        struct affine affine = nbits_affine(call, line, groups ? groups[first] : block);
        int64_t count = min64(span, params->k - first);

        FOR_LANES(count, out[first + i] = (out[first + i] - affine.zero) * affine.scale);
    }
}

static void bnb4_decode(const struct op_call *call, int64_t line, float *out)
{
    const struct low_bit_params *params = call->params;
    const float *scales = call->inputs[2].data;
    int block_bits = __builtin_ctzll((uint64_t)params->block_size);

    for (int64_t i = 0; i < params->k; i++) {
        int64_t at = params->transposed ? i * params->n + line : line * params->k + i;

        out[i] =
            params->levels[packed_code(call->inputs[1].data, at ^ 1, 4)] * scales[at >> block_bits];
    }
}

typedef float partial_sums __attribute__((vector_size(CELL_DEPTH * sizeof(float))));

static inline partial_sums load_part(const float *values)
{
    partial_sums part;

    memcpy(&part, values, sizeof part);
    return part;
}

static void multiply_cell(const float *const *rows, const float *lines, int64_t k, float *out)
{
    partial_sums sums[CELL_ROWS * CELL_LINES] = {0};
    int64_t whole = k / CELL_DEPTH * CELL_DEPTH;

    for (int64_t i = 0; i < whole; i += CELL_DEPTH) {
#pragma GCC unroll 8
        for (int j = 0; j < CELL_ROWS * CELL_LINES; j++)
            sums[j] +=
                load_part(rows[j / CELL_LINES] + i) * load_part(lines + j % CELL_LINES * k + i);
    }
#pragma GCC unroll 8
    for (int j = 0; j < CELL_ROWS * CELL_LINES; j++) {
        out[j] = (sums[j][0] + sums[j][1]) + (sums[j][2] + sums[j][3]);
        for (int64_t i = whole; i < k; i++)
            out[j] += rows[j / CELL_LINES][i] * lines[j % CELL_LINES * k + i];
    }
}

struct low_bit_job {
    const struct op_call *call;
    float *lines; /* [worker, TASK_LINES, k] */
};

static void multiply_lines(const void *context, int64_t task, int worker)
{
    const struct low_bit_job *job = context;
    const struct op_call *call = job->call;
    const struct low_bit_params *params = call->params;
    const float *a = call->inputs[0].data;
    const float *bias = op_has_input(call, NBITS_BIAS) ? call->inputs[NBITS_BIAS].data : NULL;
    float *lines = job->lines + worker * params->k * TASK_LINES;
    float *output = call->outputs[0].data;
    int64_t m = shape_count(&call->outputs[0].shape) / params->n;
    int64_t first = task * TASK_LINES;
    int64_t count = min64(params->n - first, TASK_LINES);
    bool empty = shape_count(&call->inputs[1].shape) == 0;

    for (int64_t line = 0; line < count && !empty; line++)
        (params->levels ? bnb4_decode : nbits_decode)(call, first + line, lines + line * params->k);
    for (int64_t row = 0; row < m; row += CELL_ROWS) {
        for (int64_t line = 0; line < count; line += CELL_LINES) {
            float sums[CELL_ROWS * CELL_LINES] = {0};

            if (!empty)
                multiply_cell(
                    (const float *[]){a + row * params->k, a + min64(row + 1, m - 1) * params->k},
                    lines + line * params->k, params->k, sums);
            for (int j = 0; j < CELL_ROWS * CELL_LINES; j++) {
                int64_t column = first + line + j % CELL_LINES;

                if (row + j / CELL_LINES < m && column < params->n)
                    output[(row + j / CELL_LINES) * params->n + column] =
                        sums[j] + (bias ? bias[column] : 0);
            }
        }
    }
}

static frl_status low_bit_run(const struct op_call *call)
{
    FRL_BUFFER(float) *lines = NULL;
    const struct low_bit_params *params = call->params;
    bool grouped = op_has_input(call, NBITS_GROUPS) && shape_count(&call->inputs[1].shape) > 0;
    int64_t blocks = ceil_div(params->k, params->block_size);

    for (int64_t i = 0; grouped && i < params->k; i++) {
        int32_t group = ((const int32_t *)call->inputs[NBITS_GROUPS].data)[i];

        OP_CHECK(group >= 0 && group < blocks, "g_idx names block %d of %" PRId64, group, blocks);
    }
    FRL_TRY(MEMORY_NEW(lines, pool_threads(call->pool) * params->k * TASK_LINES));
    pool_for(call->pool, ceil_div(params->n, TASK_LINES), multiply_lines,
             &(struct low_bit_job){call, lines});
    return FRL_OK;
}

static frl_status weights_shape(const struct op_call *call)
{
    const struct low_bit_params *params = call->params;

    call->outputs[0] =
        (struct view){call->inputs[NBITS_SCALES].dtype, {2, {params->k, params->n}}, NULL};
    return FRL_OK;
}

static frl_status weights_run(const struct op_call *call)
{
    FRL_BUFFER(float) *line = NULL;
    const struct low_bit_params *params = call->params;

    FRL_TRY(MEMORY_NEW(line, params->k));
    for (int64_t column = 0; column < params->n; column++) {
        nbits_decode(call, column, line);
        FOR_LANES(params->k, ((float *)call->outputs[0].data)[i * params->n + column] = line[i]);
    }
    return FRL_OK;
}

const struct op op_low_bit_weights = {
    .name = "LowBitWeights",
    .max_inputs = NBITS_BIAS + 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .flags = OP_WIDENS_HALF,
    .shape = weights_shape,
    .run = weights_run,
};

static double low_bit_flops(const struct op_call *call)
{
    const struct low_bit_params *params = call->params;

    return 2 * (double)shape_count(&call->outputs[0].shape) * (double)params->k;
}

#define LOW_BIT_OP(op_name, inputs, parse_function, shape_function)                             \
    {                                                                                           \
        .name = (op_name), .domain = MICROSOFT_DOMAIN, .min_inputs = 3, .max_inputs = (inputs), \
        .min_outputs = 1, .max_outputs = 1, .dtypes = DTYPES_SCALE, .flags = OP_WIDENS_HALF,    \
        .params_size = sizeof(struct low_bit_params), .parse = (parse_function),                \
        .shape = (shape_function), .run = low_bit_run, .flops = low_bit_flops,                  \
    }

const struct op op_matmul_nbits = LOW_BIT_OP("MatMulNBits", 6, nbits_parse, nbits_shape);
const struct op op_matmul_bnb4 = LOW_BIT_OP("MatMulBnb4", 3, bnb4_parse, bnb4_shape);
