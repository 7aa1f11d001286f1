/* A tensor's elements, from JSON or from bytes. A value that its type cannot hold is refused. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "serve/protocol/signature.h"

#define REQUIRE(condition, ...) FRL_CHECK(condition, FRL_INVALID_ARGUMENT, __VA_ARGS__)

struct filling {
    const struct array *array;
    struct region *region;
    frl_string rest; /* of the text */
    char *data;
    size_t room, done; /* in elements. Those beyond the room are only checked and counted */
};

static bool is_half(frl_dtype dtype)
{
    return dtype == FRL_FLOAT16 || dtype == FRL_BFLOAT16;
}

/* Something follows each of these tokens, and ends it for strtod. */
static bool read_real(frl_string token, frl_dtype dtype, void *out)
{
    /* From these on, rounding gives infinity. */
    const double bound = dtype == FRL_FLOAT16    ? 65520
                         : dtype == FRL_BFLOAT16 ? 0x1.ffp127
                         : dtype == FRL_FLOAT32  ? 0x1.ffffffp127
                                                 : INFINITY;
    const enum json_number kind = json_number_kind(token);
    const double number = kind == NOT_A_NUMBER ? 0 : strtod(token.data, NULL);

    if (kind == NOT_A_NUMBER || (kind != NON_FINITE && fabs(number) >= bound))
        return false;
    if (dtype == FRL_FLOAT32)
        *(float *)out = (float)number;
    else
        *(double *)out = number;
    return true;
}

static bool read_integer(frl_string token, frl_dtype dtype, void *out)
{
    const enum json_number kind = json_number_kind(token);
    const size_t bytes = frl_dtype_size(dtype);
    const bool is_signed = *frl_dtype_name(dtype) == 'i';
    const uint64_t most = UINT64_MAX >> (64 - 8 * bytes + is_signed);
    uint64_t size = 0;

    if (kind != WHOLE_NUMBER && kind != REAL_NUMBER)
        return false;
    const bool is_negative = *token.data == '-';

    if (kind == WHOLE_NUMBER) {
        errno = 0;
        size = strtoull(token.data + is_negative, NULL, 10);
        if (errno == ERANGE)
            return false;
    } else {
        const double real = fabs(strtod(token.data, NULL));

        if (real != trunc(real) || real > 0x1p53)
            return false;
        size = (uint64_t)real;
    }
    memcpy(out, &(uint64_t){is_negative ? -size : size}, bytes); /* little-endian */
    return size <= (!is_negative ? most : is_signed ? most + 1 : 0);
}

static size_t stored_size(frl_dtype dtype)
{
    return is_half(dtype) ? sizeof(double) : frl_dtype_size(dtype);
}

/* A client whose JSON lacks NaN, the infinities or all of UINT64 sends those in quotes. */
static frl_status read_number(struct filling *filling, frl_string token, void *out, bool *fits)
{
    const frl_dtype dtype = filling->array->dtype;
    const bool is_real = dtype == FRL_FLOAT32 || dtype == FRL_FLOAT64 || is_half(dtype);

    if (*token.data == '"' && (is_real || dtype == FRL_UINT64)) {
        FRL_TRY(json_unquote(token, filling->region, &token));
        while (!is_real && token.length > 1 && *token.data == '0')
            token = (frl_string){token.data + 1, token.length - 1};
        if (json_number_kind(token) != (is_real ? NON_FINITE : WHOLE_NUMBER))
            return FRL_OK;
    }
    *fits = (is_real ? read_real : read_integer)(token, dtype, out);
    return FRL_OK;
}

static frl_status read_element(struct filling *filling, frl_string token)
{
    const frl_dtype dtype = filling->array->dtype;
    max_align_t spare;
    void *out = filling->done < filling->room ? filling->data + filling->done * stored_size(dtype)
                                              : (void *)&spare;
    bool fits = false;

    if (dtype == FRL_STRING) {
        fits = *token.data == '"';
        if (fits)
            FRL_TRY(json_unquote(token, filling->region, out), "element %zu", filling->done);
    } else if (dtype == FRL_BOOL) {
        *(bool *)out = json_token_is(token, "true");
        fits = *(bool *)out || json_token_is(token, "false");
    } else {
        FRL_TRY(read_number(filling, token, out, &fits), "element %zu", filling->done);
    }
    REQUIRE(fits, "element %zu is not a value of %s", filling->done, datatype_name(dtype));
    filling->done++;
    return FRL_OK;
}

static frl_status next_token(struct filling *filling, frl_string *out)
{
    *out = json_next_token(&filling->rest);
    REQUIRE(filling->rest.length > 0, "its data have no end");
    return FRL_OK;
}

#define BADLY_NESTED "its data are nested, but not as its shape is: they differ at axis %zu"

/* From after its bracket. A list that is not nested holds all of the elements. */
static frl_status read_list(struct filling *filling, bool is_nested, size_t axis)
{
    const struct array *array = filling->array;
    frl_string token = {0};
    int64_t length = 0;

    REQUIRE(!is_nested || axis < array->rank, BADLY_NESTED, axis);
    FRL_TRY(next_token(filling, &token));
    for (; *token.data != ']'; length++) {
        if (length > 0) {
            REQUIRE(*token.data == ',',
                    "its data are not JSON: after %zu elements a comma is missing", filling->done);
            FRL_TRY(next_token(filling, &token));
        }
        if (is_nested && axis + 1 < array->rank) {
            REQUIRE(*token.data == '[', BADLY_NESTED, axis + 1);
            FRL_TRY(read_list(filling, true, axis + 1));
        } else {
            FRL_TRY(read_element(filling, token));
        }
        FRL_TRY(next_token(filling, &token));
    }
    REQUIRE(!is_nested || length == array->shape[axis], BADLY_NESTED, axis);
    return FRL_OK;
}

frl_status tensor_from_json(const struct array *array, frl_string text, struct region *region,
                            frl_tensor *out)
{
    /* A shape that the text is too short for gets no memory. */
    struct filling filling = {array, region, text,
                              .room = array->count <= text.length / 2 ? array->count : 0};
    SCOPED_TENSOR wide = {0};
    frl_string first = {0};

    FRL_TRY(next_token(&filling, &first));
    REQUIRE(*first.data == '[' || array->rank == 0, "its \"data\" must be a list");
    filling.data = region_alloc(region, filling.room, stored_size(array->dtype));
    if (!filling.data)
        return FRL_OUT_OF_MEMORY;
    frl_string ahead = filling.rest;

    FRL_TRY(*first.data == '[' ? read_list(&filling, json_token_is(json_next_token(&ahead), "["), 0)
                               : read_element(&filling, first));
    REQUIRE(filling.done == array->count, "its shape has %zu elements, but its data have %zu",
            array->count, filling.done);
    if (!is_half(array->dtype))
        return frl_tensor_wrap(array->dtype, array->shape, array->rank, filling.data, out);
    FRL_TRY(frl_tensor_wrap(FRL_FLOAT64, array->shape, array->rank, filling.data, &wide));
    return frl_tensor_convert(wide, array->dtype, out);
}

/* Each is its length in four bytes, and then its text. */
static frl_status split_strings(const struct array *array, const char *bytes, size_t size,
                                struct region *region, frl_tensor *out)
{
    frl_string *strings = NULL;
    uint32_t length = 0;

    REQUIRE(array->count <= size / sizeof length, "%zu bytes cannot hold %zu strings", size,
            array->count);
    FRL_TRY(REGION_NEW(region, strings, array->count));
    for (size_t i = 0; i < array->count; i++) {
        REQUIRE(size >= sizeof length, "its bytes end before string %zu", i);
        memcpy(&length, bytes, sizeof length);
        REQUIRE(length <= size - sizeof length, "its bytes end within string %zu", i);
        strings[i] = (frl_string){bytes + sizeof length, length};
        bytes += sizeof length + length;
        size -= sizeof length + length;
    }
    REQUIRE(size == 0, "%zu bytes follow its last string", size);
    return frl_tensor_wrap(FRL_STRING, array->shape, array->rank, strings, out);
}

frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out)
{
    const size_t element = frl_dtype_size(array->dtype);

    if (array->dtype == FRL_STRING)
        return split_strings(array, bytes, size, region, out);
    REQUIRE(size % element == 0 && size / element == array->count,
            "its shape has %zu elements of %zu bytes, but its binary data have %zu bytes",
            array->count, element, size);
    for (size_t i = 0; array->dtype == FRL_BOOL && i < size; i++)
        REQUIRE((unsigned char)bytes[i] <= 1, "element %zu is not a value of BOOL", i);
    struct array whole = *array;

    whole.data = bytes;
    return array_to_tensor(&whole, out);
}
