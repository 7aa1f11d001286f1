/* Moving runs of codes to and from float32. */
#include "ops/quantize/codes.h"

static void *element_address(const struct view *view, int64_t index)
{
    return (char *)view->data + index * (int64_t)frl_dtype_size(view->dtype);
}

/* Flipping the sign bit and taking it away again extends the sign. */
static void load_bytes(frl_dtype dtype, const uint8_t *restrict bytes, int64_t count,
                       float *restrict out)
{
    int mask = (1 << dtype_bits(dtype)) - 1;
    int sign = dtype_class(dtype) == CLASS_SIGNED ? mask / 2 + 1 : 0;

    FOR_LANES(count, out[i] = (float)(((bytes[i] & mask) ^ sign) - sign));
}

void codes_load(const struct view *view, int64_t first, int64_t step, int64_t count,
                float *restrict out)
{
    if (step == 0 || view->dtype == FRL_UNDEFINED) {
        float value =
            view->dtype == FRL_UNDEFINED ? 0 : (float)element_get(view->dtype, view->data, first);

        FOR_LANES(count, out[i] = value);
    } else if (dtype_bits(view->dtype) <= 8 && dtype_class(view->dtype) != CLASS_FLOAT) {
        load_bytes(view->dtype, element_address(view, first), count, out);
    } else if (view->dtype == FRL_INT16 || view->dtype == FRL_UINT16) {
        const uint16_t *words = element_address(view, first);
        int sign = view->dtype == FRL_INT16 ? 0x8000 : 0;

        FOR_LANES(count, out[i] = (float)((words[i] ^ sign) - sign));
    } else {
        dtype_convert(FRL_FLOAT32, out, view->dtype, element_address(view, first), count);
    }
}

static inline int32_t nearest_code(float value, float zero, float lowest, float highest)
{
    /* Floats of this size are whole numbers. A value too large for the trick saturates anyway. */
    const float rounder = 0x1.8p23F;
    float code = value + rounder - rounder + zero;

    code = code > lowest ? code : lowest;
    return (int32_t)(code < highest ? code : highest);
}

void codes_store(const struct view *view, int64_t first, int64_t count, const float *values,
                 const float *zeros)
{
    int32_t mask = (1 << dtype_bits(view->dtype)) - 1;
    int32_t sign = dtype_class(view->dtype) == CLASS_SIGNED ? mask / 2 + 1 : 0;
    float lowest = (float)-sign;
    float highest = (float)(mask - sign);
    int32_t codes[RUN_LENGTH];

    FOR_LANES(count, codes[i] = nearest_code(values[i], zeros[i], lowest, highest) & mask);
    if (mask > UINT8_MAX) {
        uint16_t *words = element_address(view, first);

        FOR_LANES(count, words[i] = (uint16_t)codes[i]);
    } else {
        uint8_t *bytes = element_address(view, first);

        FOR_LANES(count, bytes[i] = (uint8_t)codes[i]);
    }
}

frl_status affine_check(const struct view *pair, frl_dtype dtype, const char *what)
{
    const struct view *zero = &pair[1];

    OP_CHECK(dtype_in(pair->dtype, DTYPES_SCALE) && shape_count(&pair->shape) == 1,
             "the scale of %s must be one float, not %s", what, view_format(pair).text);
    OP_CHECK(zero->dtype == FRL_UNDEFINED ||
                 (zero->dtype == dtype && shape_count(&zero->shape) == 1),
             "the zero point of %s must be one %s, not %s", what, frl_dtype_name(dtype),
             view_format(zero).text);
    return FRL_OK;
}

struct affine affine_read(const struct view *pair)
{
    struct affine affine = {0};

    codes_load(&pair[0], 0, 0, 1, &affine.scale);
    codes_load(&pair[1], 0, 0, 1, &affine.zero);
    return affine;
}

void affine_decode(struct affine affine, const struct view *view, int64_t first, int64_t step,
                   int64_t count, float *restrict out)
{
    codes_load(view, first, step, count, out);
    FOR_LANES(count, out[i] = (out[i] - affine.zero) * affine.scale);
}

void affine_encode(struct affine affine, const struct view *view, int64_t first, int64_t count,
                   const float *values)
{
    float scaled[RUN_LENGTH];
    float zeros[RUN_LENGTH];

    for (int64_t done = 0; done < count; done += RUN_LENGTH) {
        int64_t length = min64(count - done, RUN_LENGTH);

        FOR_LANES(length, scaled[i] = values[done + i] / affine.scale);
        FOR_LANES(length, zeros[i] = affine.zero);
        codes_store(view, first + done, length, scaled, zeros);
    }
}
