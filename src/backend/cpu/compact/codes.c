/* Packing the codes of MatMulNBits and of DequantizeLinear. */
#include "backend/cpu/compact/codes.h"

#include <string.h>

#include "backend/cpu/movement/convert.h"
#include "base/threads/load_pool.h"
#include "ops/operators.h"
#include "ops/quantize/linear.h"
#include "ops/quantize/low_bit_matmul.h"

/* A file's codes, scales and zero points. Steps are for a column, and for a row or a block. */
struct source_codes {
    const struct node *node;
    size_t first_input;
    bool is_packed; /* as in MatMulNBits; else each code has a byte */
    int bits;
    int64_t block_depth;
    int64_t code_steps[2], scale_steps[2];
};

static bool describe_dequantizer(const struct node *node, bool is_transposed,
                                 struct source_codes *out)
{
    const struct linear_params *params = node->params;
    const struct view *codes = &node->inputs[0]->constant->view,
                      *scales = &node->inputs[1]->constant->view;
    const int64_t *dims = codes->shape.dims, depth = dims[is_transposed];
    const bool is_one = scales->shape.rank <= 1 && shape_count(&scales->shape) == 1;
    const bool along_depth = (params->axis & 1) == is_transposed;

    if (!dtype_in(codes->dtype,
                  DTYPES_BYTE | DTYPES_NIBBLE | DTYPE_BIT(FRL_INT2) | DTYPE_BIT(FRL_UINT2)) ||
        scales->dtype != node->outputs[0]->constant->view.dtype)
        return false;
    *out = (struct source_codes){
        .node = node, .bits = dtype_bits(codes->dtype), .block_depth = round_up(depth, GRAIN)};
    out->code_steps[!is_transposed] = dims[1];
    out->code_steps[is_transposed] = 1;
    out->scale_steps[0] = !is_one;
    if (is_one || !params->block_size)
        return is_one || !along_depth;
    out->block_depth = min64(params->block_size, out->block_depth);
    out->scale_steps[!is_transposed] = scales->shape.dims[1];
    out->scale_steps[is_transposed] = 1;
    return along_depth && out->block_depth % GRAIN == 0;
}

static bool describe(const struct constant *weights, struct source_codes *out)
{
    const struct node *node = weights->recipe;
    const bool is_transposed = constant_transposed(weights) != NULL;

    if (is_transposed)
        node = constant_transposed(weights)->recipe;
    if (node_is(node, &op_dequantize_linear))
        return describe_dequantizer(node, is_transposed, out);
    if (!node || node->op != &op_low_bit_weights || is_transposed)
        return false;
    const struct low_bit_params *params = node->params;
    const int64_t blocks = ceil_div(params->k, params->block_size);

    *out = (struct source_codes){.node = node,
                                 .first_input = NBITS_CODES,
                                 .is_packed = true,
                                 .bits = params->bits,
                                 .block_depth = params->block_size,
                                 .code_steps = {blocks * params->block_size * params->bits / 8},
                                 .scale_steps = {blocks, 1}};
    return true;
}

bool is_coded(const struct constant *weights)
{
    struct source_codes source;

    return describe(weights, &source);
}

frl_dtype exact_storage(const struct backend *backend, const float *values, int64_t count)
{
    enum {
        RUN = 512
    };
    const struct convert_kernels *kernels = convert_kernels_of(backend);
    uint16_t halves[RUN];
    float again[RUN];

    for (frl_dtype half = FRL_BFLOAT16;; half = FRL_FLOAT16) {
        int64_t done = 0;

        for (int64_t length; done < count; done += length) {
            length = min64(RUN, count - done);
            kernels->narrow(half, values + done, halves, length);
            kernels->widen(half, halves, again, length);
            if (memcmp((const void *)again, values + done, (size_t)length * sizeof *again) != 0)
                break;
        }
        if (done == count || half == FRL_FLOAT16)
            return done == count ? half : FRL_FLOAT32;
    }
}

struct packing {
    struct source_codes source;
    struct view codes, scales, zeros;
    int offset; /* that makes signed codes unsigned */
    const struct coded_weights *weights;
};

static float zero_at(const struct packing *packing, int64_t column, int64_t block)
{
    const struct source_codes *source = &packing->source;

    if (source->is_packed && packing->zeros.dtype == FRL_UINT8)
        return (float)packed_code(
            packing->zeros.data,
            column * round_up(packing->weights->blocks, 8 / source->bits) + block, source->bits);
    return (float)element_get(packing->zeros.dtype, packing->zeros.data,
                              column * source->scale_steps[0] + block * source->scale_steps[1]) +
           (float)packing->offset;
}

static uint32_t word_at(const struct packing *packing, int64_t column, int64_t row)
{
    const struct source_codes *source = &packing->source;
    const uint8_t *codes = (const uint8_t *)packing->codes.data + column * source->code_steps[0];
    const int bits = source->bits;
    uint32_t word = 0;

    if (source->is_packed)
        memcpy(&word, codes + row * bits / 8, sizeof word);
    for (int i = 0; !source->is_packed && i * bits < WORD_BITS && row + i < packing->weights->depth;
         i++)
        word |= (uint32_t)((codes[(row + i) * source->code_steps[1]] + packing->offset) &
                           ((1 << bits) - 1))
                << i * bits;
    return word;
}

static void pack_strip(const void *context, int64_t strip, int worker)
{
    const struct packing *packing = context;
    const struct coded_weights *weights = packing->weights;
    const int64_t first = strip * STRIP_COLUMNS,
                  count = min64(STRIP_COLUMNS, weights->columns - first);
    const int64_t *steps = packing->source.scale_steps;

    for (int64_t block = 0; block < weights->blocks; block++) {
        char *place = (char *)(uintptr_t)block_at(weights, first, block);
        float scales[STRIP_COLUMNS] = {0}, zeros[STRIP_COLUMNS] = {0};
        int64_t row = block * weights->block_depth;

        for (int64_t i = 0; i < count; i++) {
            scales[i] = (float)element_get(packing->scales.dtype, packing->scales.data,
                                           (first + i) * steps[0] + block * steps[1]);
            zeros[i] = weights->zeros ? zero_at(packing, first + i, block) : 0;
        }
        dtype_convert(weights->scales, place, FRL_FLOAT32, scales, STRIP_COLUMNS);
        if (weights->zeros)
            dtype_convert(weights->zeros, place + weights->zeros_offset, FRL_FLOAT32, zeros,
                          STRIP_COLUMNS);
        for (int64_t at = weights->words_offset; at < weights->block_bytes;
             at += WORD_ROW_BYTES, row += WORD_BITS / weights->bits) {
            for (int64_t i = 0; i < STRIP_COLUMNS; i++)
                ((uint32_t *)(place + at))[i] = i < count ? word_at(packing, first + i, row) : 0;
        }
    }
}

static struct coded_weights lay_out(const struct backend *backend, const struct shape *shape,
                                    const struct packing *packing)
{
    const struct source_codes *source = &packing->source;
    const struct view *scales = &packing->scales, *zeros = &packing->zeros;
    struct coded_weights weights = {
        .depth = shape->dims[0],
        .columns = shape->dims[1],
        .block_depth = source->block_depth,
        .blocks = ceil_div(shape->dims[0], source->block_depth),
        .bits = source->bits,
        .scales = scales->dtype == FRL_FLOAT32
                      ? exact_storage(backend, scales->data, shape_count(&scales->shape))
                      : scales->dtype,
    };

    if (zeros->dtype)
        weights.zeros = dtype_in(zeros->dtype, DTYPES_SCALE) ? FRL_FLOAT32 : FRL_UINT8;
    else
        weights.zero = source->is_packed ? 1 << (source->bits - 1) : packing->offset;
    weights.zeros_offset = STRIP_COLUMNS * stored_size(weights.scales);
    weights.words_offset =
        weights.zeros_offset + STRIP_COLUMNS * (int64_t)frl_dtype_size(weights.zeros);
    weights.block_bytes =
        weights.words_offset + STRIP_COLUMNS * weights.block_depth * weights.bits / 8;
    return weights;
}

static frl_status read_input(const struct source_codes *source, size_t index,
                             struct tensor **tensor, struct view *view)
{
    const struct value *input = source->node->inputs[source->first_input + index];

    if (!input)
        return FRL_OK;
    FRL_TRY(constant_read(input->constant, tensor));
    *view = (*tensor)->view;
    return FRL_OK;
}

frl_status coded_weights_pack(const struct backend *backend, const struct constant *constant,
                              struct tensor **out)
{
    FRL_AUTO(tensor) *codes = NULL;
    FRL_AUTO(tensor) *scales = NULL;
    FRL_AUTO(tensor) *zeros = NULL;
    struct packing packing = {0};

    describe(constant, &packing.source);
    FRL_TRY(read_input(&packing.source, 0, &codes, &packing.codes));
    FRL_TRY(read_input(&packing.source, 1, &scales, &packing.scales));
    FRL_TRY(read_input(&packing.source, 2, &zeros, &packing.zeros));
    if (dtype_class(packing.codes.dtype) == CLASS_SIGNED)
        packing.offset = 1 << (packing.source.bits - 1);
    struct coded_weights weights = lay_out(backend, &constant->view.shape, &packing);
    const int64_t strips = ceil_div(weights.columns, STRIP_COLUMNS);
    const int64_t front = round_up(sizeof weights, MEMORY_ALIGNMENT);

    FRL_TRY(tensor_create_lasting(
        FRL_UINT8, &(struct shape){1, {front + strips * weights.blocks * weights.block_bytes}},
        out));
    weights.data = (char *)(*out)->view.data + front;
    packing.weights = memcpy((*out)->view.data, &weights, sizeof weights);
    pool_for(load_pool(view_bytes(&(*out)->view)), strips, pack_strip, &packing);
    return FRL_OK;
}

void coded_weights_read(const struct coded_weights *weights, int64_t column, float *out)
{
    const int64_t lane = column % STRIP_COLUMNS, per_word = WORD_BITS / weights->bits;

    for (int64_t row = 0, index = 0; row < weights->depth; index++) {
        const char *block = block_at(weights, column, index);
        const uint32_t *words = (const uint32_t *)(block + weights->words_offset) + lane;
        const int64_t end = min64(row + weights->block_depth, weights->depth);
        const float scale = (float)element_get(weights->scales, block, lane);
        const float zero =
            weights->zeros ? (float)element_get(weights->zeros, block + weights->zeros_offset, lane)
                           : (float)weights->zero;

        for (; row < end; words += STRIP_COLUMNS) {
            for (int64_t i = 0; i < per_word && row < end; i++)
                out[row++] =
                    ((float)(*words >> i * weights->bits & ((1U << weights->bits) - 1)) - zero) *
                    scale;
        }
    }
}
