/* DequantizePacked: the block formats of GGUF files. Each has a function that gives element `i` of
 * a block. The formats that index large codebooks (IQ1, IQ2 and IQ3) are not here. */
#include <math.h>
#include <string.h>

#include "ops/quantize/codes.h"
#include "tensor/minifloat.h"

enum {
    LONGEST_BLOCK = 256
};

static float half_at(const uint8_t *bytes)
{
    return float16_to_float((uint16_t)(bytes[0] | bytes[1] << 8));
}

/* Field `i` of `bits` bits, where each `width` bytes hold their lowest fields first, then their
 * next lowest, and so on. */
static int field(const uint8_t *bytes, int i, int bits, int width)
{
    int plane = i / width;

    return bytes[plane / (8 / bits) * width + i % width] >> plane % (8 / bits) * bits &
           ((1 << bits) - 1);
}

static float q1_0(const uint8_t *block, int i)
{
    return packed_code(block + 2, i, 1) ? half_at(block) : -half_at(block);
}

static float q2_0(const uint8_t *block, int i)
{
    return half_at(block) * (float)(packed_code(block + 2, i, 2) - 1);
}

static float q4_0(const uint8_t *block, int i)
{
    return half_at(block) * (float)(field(block + 2, i, 4, 16) - 8);
}

static float q4_1(const uint8_t *block, int i)
{
    return half_at(block) * (float)field(block + 4, i, 4, 16) + half_at(block + 2);
}

static int five_bits(const uint8_t *bytes, int i)
{
    return packed_code(bytes, i, 1) << 4 | field(bytes + 4, i, 4, 16);
}

static float q5_0(const uint8_t *block, int i)
{
    return half_at(block) * (float)(five_bits(block + 2, i) - 16);
}

static float q5_1(const uint8_t *block, int i)
{
    return half_at(block) * (float)five_bits(block + 4, i) + half_at(block + 2);
}

static float q8_0(const uint8_t *block, int i)
{
    return half_at(block) * (float)(int8_t)block[2 + i];
}

static float q8_1(const uint8_t *block, int i)
{
    return half_at(block) * (float)(int8_t)block[4 + i];
}

static float q2_k(const uint8_t *block, int i)
{
    int pair = block[i / 16];

    return half_at(block + 80) * (float)(pair & 15) * (float)field(block + 16, i, 2, 32) -
           half_at(block + 82) * (float)(pair >> 4);
}

static float q3_k(const uint8_t *block, int i)
{
    int scale = field(block + 104, i / 16, 2, 4) << 4 | field(block + 96, i / 16, 4, 8);
    int code = field(block, i, 1, 32) << 2 | field(block + 32, i, 2, 32);

    return half_at(block + 108) * (float)(scale - 32) * (float)(code - 4);
}

/* Eight scales and eight offsets of six bits share twelve bytes. The last four of each are split.
 */
static float scale_and_offset(const uint8_t *block, int i, int code)
{
    const uint8_t *bytes = block + 4 + i / 32 % 4;
    int scale = i < 128 ? bytes[0] & 63 : bytes[0] >> 6 << 4 | (bytes[8] & 15);
    int offset = i < 128 ? bytes[4] & 63 : bytes[4] >> 6 << 4 | bytes[8] >> 4;

    return half_at(block) * (float)scale * (float)code - half_at(block + 2) * (float)offset;
}

static float q4_k(const uint8_t *block, int i)
{
    return scale_and_offset(block, i, field(block + 16, i, 4, 32));
}

static float q5_k(const uint8_t *block, int i)
{
    return scale_and_offset(block, i,
                            field(block + 16, i, 1, 32) << 4 | field(block + 48, i, 4, 32));
}

static float q6_k(const uint8_t *block, int i)
{
    int code = field(block + 128, i, 2, 32) << 4 | field(block, i, 4, 64);

    return half_at(block + 208) * (float)(int8_t)block[192 + i / 16] * (float)(code - 32);
}

static float q8_k(const uint8_t *block, int i)
{
    float scale = 0;

    memcpy(&scale, block, sizeof scale);
    return scale * (float)(int8_t)block[4 + i];
}

static const float iq4_levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

static float iq4_nl(const uint8_t *block, int i)
{
    return half_at(block) * iq4_levels[field(block + 2, i, 4, 16)];
}

static float iq4_xs(const uint8_t *block, int i)
{
    int scale = packed_code(block + 2, i / 32, 2) << 4 | packed_code(block + 4, i / 32, 4);

    return half_at(block) * (float)(scale - 32) * iq4_levels[field(block + 8, i, 4, 16)];
}

/* A byte is a fraction of 256 whose digits in base 3 are the codes. The bytes come in runs of 32,
 * 16 and 4, and each run gives its first digits first. */
static float tq1_0(const uint8_t *block, int i)
{
    static const int powers[] = {1, 3, 9, 27, 81};
    int start = i < 160 ? 0 : i < 240 ? 32 : 48;
    int width = i < 160 ? 32 : i < 240 ? 16 : 4;
    int within = i - 5 * start;
    int fraction = block[start + within % width] * powers[within / width] & 255;

    return half_at(block + 52) * (float)((fraction * 3 >> 8) - 1);
}

static float tq2_0(const uint8_t *block, int i)
{
    return half_at(block + 64) * (float)(field(block, i, 2, 32) - 1);
}

/* Twice the values of float4_e2m1, so the scales below are halved. */
static const float fp4_levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

static float mxfp4(const uint8_t *block, int i)
{
    return ldexpf(1, block[0] - 128) * fp4_levels[field(block + 1, i, 4, 16)];
}

/* The scale is a float8_e4m3fn whose sign is ignored, and whose positive NaN counts as 0. */
static float nvfp4(const uint8_t *block, int i)
{
    int bits = block[i / 16] == 127 ? 0 : block[i / 16] & 127;
    float scale =
        bits < 8 ? ldexpf((float)bits, -10) : ldexpf((float)(8 + bits % 8), bits / 8 - 11);

    return scale * fp4_levels[field(block + 4, i, 4, 8)];
}

struct gguf_format {
    const char *name;
    int elements, bytes;
    float (*element)(const uint8_t *block, int i);
};

#define FORMAT(name, elements, bytes)        \
    {                                        \
        "gguf:" #name, elements, bytes, name \
    }

static const struct gguf_format formats[] = {
    FORMAT(q1_0, 128, 18),    FORMAT(q2_0, 64, 18),   FORMAT(q4_0, 32, 18),
    FORMAT(q4_1, 32, 20),     FORMAT(q5_0, 32, 22),   FORMAT(q5_1, 32, 24),
    FORMAT(q8_0, 32, 34),     FORMAT(q8_1, 32, 36),   FORMAT(q2_k, 256, 84),
    FORMAT(q3_k, 256, 110),   FORMAT(q4_k, 256, 144), FORMAT(q5_k, 256, 176),
    FORMAT(q6_k, 256, 210),   FORMAT(q8_k, 256, 292), FORMAT(iq4_nl, 32, 18),
    FORMAT(iq4_xs, 256, 136), FORMAT(tq1_0, 256, 54), FORMAT(tq2_0, 256, 66),
    FORMAT(mxfp4, 32, 17),    FORMAT(nvfp4, 64, 36),
};

struct gguf_params {
    const struct gguf_format *format;
    struct view output;
};

static frl_status gguf_parse(const struct node *node, struct region *region, void *params)
{
    struct gguf_params *gguf = params;
    struct int_list dims = {0};
    const char *name = "";

    FRL_TRY(attribute_require(node, "format"));
    FRL_TRY(attribute_require(node, "shape"));
    FRL_TRY(attribute_string(node, "format", &name));
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        gguf->format = strcmp(formats[i].name, name) == 0 ? &formats[i] : gguf->format;
    FRL_CHECK(gguf->format, FRL_UNSUPPORTED, "the format \"%s\" is not supported", name);
    FRL_TRY(attribute_ints(node, "shape", &dims));
    FRL_TRY(shape_from_dims(dims.items, dims.count, &gguf->output.shape));
    FRL_CHECK(dims.count > 0 && dims.items[dims.count - 1] % gguf->format->elements == 0,
              FRL_BAD_MODEL, "the last axis of %s must be a multiple of %d",
              shape_format(&gguf->output.shape).text, gguf->format->elements);
    gguf->output.dtype = FRL_FLOAT32;
    FRL_TRY(attribute_dtype(node, "output_dtype", &gguf->output.dtype));
    return argument_check_dtype(&gguf->output, DTYPES_FLOAT, "an output");
}

static int64_t block_count(const struct gguf_params *gguf)
{
    return shape_count(&gguf->output.shape) / gguf->format->elements;
}

static frl_status gguf_shape(const struct op_call *call)
{
    const struct gguf_params *gguf = call->params;
    struct shape wanted = {1, {block_count(gguf) * gguf->format->bytes}};

    OP_CHECK(shape_equal(&call->inputs[0].shape, &wanted), "the input is %s, but must be %s",
             shape_format(&call->inputs[0].shape).text, shape_format(&wanted).text);
    call->outputs[0] = gguf->output;
    return FRL_OK;
}

static void decode_block(const void *context, int64_t index, int worker)
{
    const struct op_call *call = context;
    const struct gguf_format *format = ((const struct gguf_params *)call->params)->format;
    const struct view *output = call->outputs;
    const uint8_t *block = (const uint8_t *)call->inputs[0].data + index * format->bytes;
    int64_t offset = index * format->elements * (int64_t)frl_dtype_size(output->dtype);
    float values[LONGEST_BLOCK];

    for (int i = 0; i < format->elements; i++)
        values[i] = format->element(block, i);
    dtype_convert(output->dtype, (char *)output->data + offset, FRL_FLOAT32, values,
                  format->elements);
}

static frl_status gguf_run(const struct op_call *call)
{
    pool_for(call->pool, block_count(call->params), decode_block, call);
    return FRL_OK;
}

const struct op op_dequantize_packed = {
    .name = "DequantizePacked",
    .since = 29,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_UINT8),
    .params_size = sizeof(struct gguf_params),
    .parse = gguf_parse,
    .shape = gguf_shape,
    .run = gguf_run,
};
