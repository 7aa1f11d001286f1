/* Pack and Unpack. Along an axis, each group of codes is the digits of one number, and the numbers
 * are a stream of bits in words, low bits first. */
#include <string.h>

#include "ops/arguments.h"

struct pack_params {
    int64_t axis;
    int64_t radix, group_size;
    uint64_t limit; /* radix ^ group_size */
    int width;      /* the bits of a group */
    frl_dtype word;
};

static frl_status parse_radix(const struct node *node, struct pack_params *pack)
{
    bool has_bits = attribute_find(node, "bits");
    int64_t bits = 0;

    FRL_CHECK(has_bits == !attribute_find(node, "radix") &&
                  has_bits == !attribute_find(node, "group_size"),
              FRL_BAD_MODEL, "it needs either bits, or radix and group_size");
    if (has_bits) {
        FRL_TRY(attribute_int(node, "bits", &bits));
        FRL_CHECK(bits >= 1 && bits <= 8, FRL_BAD_MODEL, "bits is %" PRId64 ", not 1 to 8", bits);
    }
    pack->radix = INT64_C(1) << bits;
    pack->group_size = 1;
    FRL_TRY(attribute_int(node, "radix", &pack->radix));
    return attribute_int(node, "group_size", &pack->group_size);
}

static frl_status pack_parse(const struct node *node, struct region *region, void *params)
{
    struct pack_params *pack = params;

    *pack = (struct pack_params){.axis = -1, .limit = 1, .word = FRL_UINT8};
    FRL_TRY(parse_radix(node, pack));
    FRL_CHECK(pack->radix >= 2 && pack->radix <= 256 && pack->group_size > 0, FRL_BAD_MODEL,
              "radix must be 2 to 256, and group_size positive");
    for (int64_t i = 0; i < pack->group_size; i++) {
        FRL_CHECK(pack->limit <= (uint64_t)(INT64_MAX / pack->radix), FRL_BAD_MODEL,
                  "radix to the power of group_size does not fit in int64");
        pack->limit *= (uint64_t)pack->radix;
    }
    pack->width = 64 - __builtin_clzll(pack->limit - 1);
    FRL_TRY(attribute_dtype(node, "output_type", &pack->word));
    FRL_CHECK(pack->word == FRL_UINT8 || pack->word == FRL_UINT32, FRL_BAD_MODEL,
              "output_type is %s, not uint8 or uint32", frl_dtype_name(pack->word));
    return attribute_int(node, "axis", &pack->axis);
}

static int64_t words_for(const struct pack_params *pack, int64_t codes, frl_dtype word)
{
    return ceil_div(ceil_div(codes, pack->group_size) * pack->width, dtype_bits(word));
}

static frl_status pack_shape(const struct op_call *call)
{
    const struct pack_params *pack = call->params;
    struct shape shape = call->inputs[0].shape;
    int axis = 0;

    FRL_TRY(shape_axis(pack->axis, shape.rank, &axis));
    shape.dims[axis] = words_for(pack, shape.dims[axis], pack->word);
    call->outputs[0] = (struct view){pack->word, shape, NULL};
    return FRL_OK;
}

static frl_status unpack_shape(const struct op_call *call)
{
    const struct pack_params *pack = call->params;
    struct shape shape = call->inputs[0].shape;
    int64_t count = 0;
    int axis = 0;

    FRL_TRY(shape_axis(pack->axis, shape.rank, &axis));
    FRL_TRY(argument_check_dtype(&call->inputs[1], DTYPES_INDEX, "a count"));
    FRL_TRY(argument_int(&call->inputs[1], "count", &count));
    OP_CHECK(count >= 0 && count <= MAX_ELEMENTS &&
                 words_for(pack, count, call->inputs[0].dtype) == shape.dims[axis],
             "%" PRId64 " codes are not what %" PRId64 " words hold", count, shape.dims[axis]);
    shape.dims[axis] = count;
    call->outputs[0] = (struct view){FRL_UINT8, shape, NULL};
    return FRL_OK;
}

/* One line along the axis. Its codes, and its words, are `step` elements apart. */
struct line {
    uint8_t *codes, *words;
    int64_t count, step, word_size;
};

/* The byte that holds a bit of the stream. Words are little-endian, like every supported host. */
static uint8_t *byte_of(const struct line *line, int64_t bit)
{
    int64_t byte = bit / 8;

    return line->words + byte / line->word_size * line->word_size * line->step +
           byte % line->word_size;
}

static frl_status pack_line(const struct pack_params *pack, const struct line *line)
{
    for (int64_t first = 0, bit = 0; first < line->count; first += pack->group_size) {
        uint64_t number = 0;

        for (int64_t i = min64(first + pack->group_size, line->count) - 1; i >= first; i--) {
            uint8_t code = line->codes[i * line->step];

            OP_CHECK(code < pack->radix, "the code %d is not below %" PRId64, code, pack->radix);
            number = number * (uint64_t)pack->radix + code;
        }
        for (int64_t done = 0; done < pack->width; done += 8 - (bit + done) % 8)
            *byte_of(line, bit + done) |= (uint8_t)(number >> done << (bit + done) % 8);
        bit += pack->width;
    }
    return FRL_OK;
}

static frl_status unpack_line(const struct pack_params *pack, const struct line *line)
{
    for (int64_t first = 0, bit = 0; first < line->count; first += pack->group_size) {
        uint64_t number = 0;

        for (int64_t done = 0; done < pack->width; done += 8 - (bit + done) % 8)
            number |= (uint64_t)*byte_of(line, bit + done) >> (bit + done) % 8 << done;
        bit += pack->width;
        number &= (UINT64_C(1) << pack->width) - 1;
        OP_CHECK(number < pack->limit, "the group %" PRIu64 " is not below %" PRIu64, number,
                 pack->limit);
        for (int64_t i = first; i < min64(first + pack->group_size, line->count); i++) {
            line->codes[i * line->step] = (uint8_t)(number % (uint64_t)pack->radix);
            number /= (uint64_t)pack->radix;
        }
    }
    return FRL_OK;
}

static frl_status each_line(const struct pack_params *pack, const struct view *codes,
                            const struct view *words,
                            frl_status (*visit)(const struct pack_params *, const struct line *))
{
    int64_t size = (int64_t)frl_dtype_size(words->dtype);
    int axis = 0;

    FRL_TRY(shape_axis(pack->axis, codes->shape.rank, &axis));
    int64_t count = codes->shape.dims[axis];
    int64_t step = shape_span(&codes->shape, axis + 1, codes->shape.rank);

    for (int64_t i = 0, lines = shape_span(&codes->shape, 0, axis) * step; i < lines; i++) {
        int64_t first_code = i / step * step * count + i % step;
        int64_t first_word = i / step * step * words->shape.dims[axis] + i % step;

        FRL_TRY(visit(pack, &(struct line){(uint8_t *)codes->data + first_code,
                                           (uint8_t *)words->data + first_word * size, count, step,
                                           size}));
    }
    return FRL_OK;
}

static frl_status pack_run(const struct op_call *call)
{
    memset(call->outputs[0].data, 0, view_bytes(call->outputs));
    return each_line(call->params, call->inputs, call->outputs, pack_line);
}

static frl_status unpack_run(const struct op_call *call)
{
    return each_line(call->params, call->outputs, call->inputs, unpack_line);
}

const struct op op_pack = {
    .name = "Pack",
    .since = 29,
    .min_inputs = 1,
    .max_inputs = 1,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_UINT8),
    .params_size = sizeof(struct pack_params),
    .parse = pack_parse,
    .shape = pack_shape,
    .run = pack_run,
};

const struct op op_unpack = {
    .name = "Unpack",
    .since = 29,
    .min_inputs = 2,
    .max_inputs = 2,
    .min_outputs = 1,
    .max_outputs = 1,
    .dtypes = DTYPE_BIT(FRL_UINT8) | DTYPE_BIT(FRL_UINT32),
    .value_inputs = INPUT_BIT(1),
    .params_size = sizeof(struct pack_params),
    .parse = pack_parse,
    .shape = unpack_shape,
    .run = unpack_run,
};
