/* Quantizing, dequantizing, and element-wise arithmetic on codes. */
#include "backend/cpu/kernels/isa/current.h"

#include "backend/cpu/integer/vector_codes.h"

static void quantize(struct byte_codes codes, const float *input, uint8_t *output, int64_t count)
{
    const float low = (float)((codes.is_signed ? INT8_MIN : 0) - codes.zero);
    const float high = low + UINT8_MAX;
    int64_t i = 0;

    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        vec steps[CHAINS];

        UNROLLED
        for (int v = 0; v < CHAINS; v++)
            steps[v] = vec_load(input + i + v * LANES) / codes.scale;
        store_encoded(output + i, output + i + 2 * LANES, steps, encoder_of(low, high, codes.zero));
    }
    for (; i < count; i += LANES) {
        const vec steps = vec_load_up_to(input + i, count - i) / codes.scale;

        store_bytes_up_to(output + i, count - i, encode(saturate(steps, low, high), codes.zero));
    }
}

static void dequantize(struct byte_codes codes, const uint8_t *input, float *output, int64_t count)
{
    int64_t i = 0;

    for (; i + LANES <= count; i += LANES)
        vec_store(output + i, decode(codes, vec_load_bytes(input + i)));
    if (i < count)
        vec_store_up_to(output + i, count - i,
                        decode(codes, load_bytes_up_to(input + i, count - i)));
}

/* The value of each byte. */
VECTOR_INLINE vec load_codes(const uint8_t *bytes, bool is_signed, int64_t available)
{
    return steps_of((struct byte_codes){.is_signed = is_signed},
                    load_bytes_up_to(bytes, available));
}

static void quantize_each(struct code_lists lists, const float *input, uint8_t *output,
                          int64_t count)
{
    const float lowest = lists.is_signed ? INT8_MIN : 0;

    for (int64_t i = 0, left = count; left > 0; i += LANES, left -= LANES) {
        const vec zero =
            lists.zeros ? load_codes(lists.zeros + i, lists.is_signed, left) : (vec){0};
        const vec steps = vec_load_up_to(input + i, left) / vec_load_up_to(lists.scales + i, left);
        const vec bounded = vec_min(vec_max(steps, lowest - zero), lowest + UINT8_MAX - zero);

        store_bytes_up_to(output + i, left, (uvec)(bounded + rounder + zero));
    }
}

static void dequantize_each(struct code_lists lists, const uint8_t *input, float *output,
                            int64_t count)
{
    for (int64_t i = 0, left = count; left > 0; i += LANES, left -= LANES) {
        const vec zero =
            lists.zeros ? load_codes(lists.zeros + i, lists.is_signed, left) : (vec){0};

        vec_store_up_to(output + i, left,
                        (load_codes(input + i, lists.is_signed, left) - zero) *
                            vec_load_up_to(lists.scales + i, left));
    }
}

static struct float_range range(const float *input, int64_t count)
{
    enum {
        PARTS = 4 /* so that the comparisons overlap */
    };
    vec lows[PARTS] = {0}, highs[PARTS] = {0};

    for (int64_t first = 0; first < count; first += PARTS * LANES) {
        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            int64_t i = first + part * LANES;
            vec x = i < count ? vec_load_up_to(input + i, count - i) : vec_set(0);

            lows[part] = vec_min(x, lows[part]);
            highs[part] = vec_max(x, highs[part]);
        }
    }
    return (struct float_range){
        -vec_reduce(-vec_min(vec_min(lows[0], lows[1]), vec_min(lows[2], lows[3])), true),
        vec_reduce(vec_max(vec_max(highs[0], highs[1]), vec_max(highs[2], highs[3])), true)};
}

VECTOR_INLINE vec combined(const struct code_combination *c, const struct code_stream *streams,
                           const vec *repeated, int64_t i, int64_t available)
{
    const vec left = streams[0].repeats
                         ? repeated[0]
                         : decode(c->left, load_bytes_up_to(streams[0].data + i, available));
    const vec right = streams[1].repeats
                          ? repeated[1]
                          : decode(c->right, load_bytes_up_to(streams[1].data + i, available));

    return c->multiplies ? left * right : left + right;
}

static void combine(const struct code_combination *combination, struct code_stream left,
                    struct code_stream right, uint8_t *output, int64_t count)
{
    const struct code_combination c = *combination;
    const struct code_stream streams[] = {left, right};
    const vec repeated[] = {decode(c.left, *left.data + (uvec){0}),
                            decode(c.right, *right.data + (uvec){0})};
    int64_t i = 0;

    for (; i + CHAINS * LANES <= count; i += CHAINS * LANES) {
        vec steps[CHAINS];

        UNROLLED
        for (int v = 0; v < CHAINS; v++)
            steps[v] = combined(&c, streams, repeated, i + v * LANES, LANES);
        store_encoded(output + i, output + i + 2 * LANES, steps, encoder_of(c.low, c.high, c.zero));
    }
    for (; i < count; i += LANES) {
        const vec steps = combined(&c, streams, repeated, i, count - i);

        store_bytes_up_to(output + i, count - i, encode(saturate(steps, c.low, c.high), c.zero));
    }
}

#ifdef __AVX2__
/* A shuffle looks up 16 entries, and gives 0 for a negative index. So with the index lowered by 16
 * each time, parts 0 to n of a half of the table answer for a byte in part n; and as each holds its
 * difference from the one before, together they give the entry. Returns how many it has done. */
static int64_t look_up_by_shuffles(const uint8_t *table, const uint8_t *input, uint8_t *output,
                                   int64_t count)
{
    enum {
        PARTS = 8,
        PART_BYTES = 16
    };
    __m256i parts[2][PARTS];
    int64_t i = 0;

    for (int part = 0; part < 2 * PARTS; part++) {
        const __m128i *own = (const void *)(table + part * PART_BYTES);

        parts[part / PARTS][part % PARTS] = _mm256_broadcastsi128_si256(
            _mm_loadu_si128(own) ^ (part % PARTS ? _mm_loadu_si128(own - 1) : (__m128i){0}));
    }
    for (; i + (int64_t)sizeof(__m256i) <= count; i += (int64_t)sizeof(__m256i)) {
        const __m256i bytes = _mm256_loadu_si256((const void *)(input + i));
        __m256i index = bytes & _mm256_set1_epi8(INT8_MAX), low = {0}, high = {0};

        UNROLLED
        for (int part = 0; part < PARTS; part++) {
            low ^= _mm256_shuffle_epi8(parts[0][part], index);
            high ^= _mm256_shuffle_epi8(parts[1][part], index);
            index = _mm256_sub_epi8(index, _mm256_set1_epi8(PART_BYTES));
        }
        _mm256_storeu_si256((void *)(output + i), _mm256_blendv_epi8(low, high, bytes));
    }
    return i;
}
#endif

static void look_up(const uint8_t *table, const uint8_t *input, uint8_t *output, int64_t count)
{
    int64_t i = 0;

#ifdef __AVX2__
    i = look_up_by_shuffles(table, input, output, count);
#endif
    for (; i < count; i++)
        output[i] = table[input[i]];
}

static void flip_signs(const uint8_t *input, uint8_t *output, int64_t count)
{
    int64_t i = 0;

    for (; i + (int64_t)sizeof(uvec) <= count; i += (int64_t)sizeof(uvec)) {
        uvec words;

        memcpy(&words, input + i, sizeof words);
        words ^= 0x80808080U;
        memcpy(output + i, &words, sizeof words);
    }
    for (; i < count; i++)
        output[i] = input[i] ^ SIGN_BIT;
}

const struct code_kernels ISA_NAME(code_kernels) = {
    .quantize = quantize,
    .dequantize = dequantize,
    .quantize_each = quantize_each,
    .dequantize_each = dequantize_each,
    .range = range,
    .combine = combine,
    .look_up = look_up,
    .flip_signs = flip_signs,
};
