/* Reading .npy files. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tensor/npy/npy.h"

enum {
    PREFIX_BYTES = 12,
    LONGEST_HEADER = 1 << 20
};

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* The header is a Python dictionary literal. Gives the text of a key's value. */
static frl_status find_value(const char *dictionary, const char *key, const char **out)
{
    const char *found = strstr(dictionary, key);
    const char *colon = found ? strchr(found, ':') : NULL;

    FRL_CHECK(colon, FRL_INVALID_ARGUMENT, "its header has no '%s'", key);
    *out = skip_spaces(colon + 1);
    return FRL_OK;
}

static frl_dtype dtype_of(char kind, size_t bytes)
{
    if (kind == 'S' || kind == 'U')
        return FRL_STRING;
    /* NumPy's own types come first in the enumeration. */
    for (frl_dtype dtype = FRL_FLOAT32; dtype <= FRL_COMPLEX128; dtype++) {
        if (dtype != FRL_STRING && npy_letter(dtype) == kind && frl_dtype_size(dtype) == bytes)
            return dtype;
    }
    return FRL_UNDEFINED;
}

static frl_status parse_type(const char *text, struct npy_header *header)
{
    FRL_CHECK(*text != '[', FRL_UNSUPPORTED, "it holds a structured array. Save one field of it");
    FRL_CHECK(*text == '\'' || *text == '"', FRL_INVALID_ARGUMENT,
              "its header's 'descr' is malformed");
    const char *type = text + 1;
    const char *letter = type + (*type && strchr("<>=|", *type));
    FRL_CHECK(*letter != 'O', FRL_UNSUPPORTED,
              "it holds pickled Python objects. Save an array of numbers or strings");
    int64_t size = *letter ? strtoll(letter + 1, NULL, 10) : -1;

    header->big_endian = *type == '>';
    header->kind = *letter;
    header->item_bytes = (size_t)clamp64(size, 0, INT32_MAX) * (*letter == 'U' ? 4 : 1);
    header->dtype = dtype_of(header->kind, header->item_bytes);
    FRL_CHECK(header->dtype != FRL_UNDEFINED && size >= 0, FRL_UNSUPPORTED,
              "its element type '%.*s' is not one that a model can take",
              (int)min64((int64_t)strcspn(type, "'\""), 32), type);
    return FRL_OK;
}

static frl_status parse_shape(const char *text, struct shape *shape)
{
    FRL_CHECK(*text == '(', FRL_INVALID_ARGUMENT, "its header's 'shape' is malformed");
    for (text = skip_spaces(text + 1); *text != ')';) {
        char *end = NULL;
        int64_t dim = strtoll(text, &end, 10);

        FRL_CHECK(end != text, FRL_INVALID_ARGUMENT, "its header's 'shape' is malformed");
        FRL_TRY(shape_append(shape, dim));
        text = end + strspn(end, "L, "); /* Python 2 wrote 3L. */
    }
    return shape_check(shape);
}

static frl_status read_header(const struct source *source, struct npy_header *header)
{
    FRL_BUFFER(char) *dictionary = NULL;
    unsigned char prefix[PREFIX_BYTES] = {0};
    const char *value = NULL;
    uint32_t length = 0;

    FRL_CHECK(source->size > 0, FRL_INVALID_ARGUMENT, "the file is empty");
    FRL_TRY(source_read(source, 0, (size_t)min64(PREFIX_BYTES, (int64_t)source->size), prefix));
    FRL_CHECK(memcmp(prefix, "PK\3\4", 4) != 0, FRL_INVALID_ARGUMENT,
              "it is a .npz or zip archive, not a .npy file. Save the one array with numpy.save");
    FRL_CHECK(memcmp(prefix, "\x93NUMPY", 6) == 0, FRL_INVALID_ARGUMENT,
              "it is not a .npy file. Write one with numpy.save");
    FRL_CHECK(prefix[6] <= 3, FRL_UNSUPPORTED, ".npy version %d is not supported", prefix[6]);

    size_t length_bytes = prefix[6] == 1 ? 2 : 4;
    memcpy(&length, prefix + 8, length_bytes);
    header->data_offset = 8 + length_bytes + length;
    FRL_CHECK(header->data_offset <= source->size && length <= LONGEST_HEADER, FRL_INVALID_ARGUMENT,
              "it is truncated inside its header");
    FRL_TRY(MEMORY_NEW(dictionary, length + 1));
    FRL_TRY(source_read(source, 8 + length_bytes, length, dictionary));
    FRL_TRY(find_value(dictionary, "descr", &value));
    FRL_TRY(parse_type(value, header));
    FRL_TRY(find_value(dictionary, "fortran_order", &value));
    header->fortran_order = *value == 'T';
    FRL_TRY(find_value(dictionary, "shape", &value));
    return parse_shape(value, &header->shape);
}

static void swap_bytes(char *data, size_t bytes, size_t unit)
{
    for (char *word = data; word < data + bytes; word += unit) {
        for (size_t i = 0; i < unit / 2; i++) {
            char kept = word[i];

            word[i] = word[unit - 1 - i];
            word[unit - 1 - i] = kept;
        }
    }
}

/* Points the strings into `items`. UTF-32 is turned into UTF-8 in place, which is never longer. */
static frl_status decode_strings(const struct npy_header *header, char *items,
                                 struct tensor *tensor)
{
    frl_string *strings = tensor->view.data;

    for (int64_t i = 0; i < shape_count(&tensor->view.shape); i++) {
        char *item = items + (size_t)i * header->item_bytes;
        size_t length = header->kind == 'S' ? header->item_bytes : 0;

        for (size_t at = 0; header->kind == 'U' && at < header->item_bytes; at += 4) {
            uint32_t code_point = 0;

            memcpy(&code_point, item + at, sizeof code_point);
            size_t encoded = utf8_encode(code_point, item + length);
            FRL_CHECK(encoded, FRL_INVALID_ARGUMENT, "string %" PRId64 " is not valid Unicode", i);
            length += encoded;
        }
        while (length > 0 && item[length - 1] == '\0')
            length--;
        strings[i] = (frl_string){item, length};
    }
    return tensor_own_strings(tensor);
}

frl_status npy_read_header(const struct source *source, struct npy_header *out)
{
    size_t bytes = 0;

    *out = (struct npy_header){0};
    FRL_TRY(read_header(source, out), "%s", source->name);
    const uint64_t available = source->size - out->data_offset;

    FRL_CHECK(!__builtin_mul_overflow(shape_count(&out->shape), out->item_bytes, &bytes) &&
                  bytes <= available,
              FRL_INVALID_ARGUMENT,
              "%s: it is truncated: %s %s does not fit in the %" PRIu64 " bytes after the header",
              source->name, frl_dtype_name(out->dtype), shape_format(&out->shape).text, available);
    return FRL_OK;
}

/* In Fortran order the rows are the fastest axis, so some of them lie in many short runs. */
static frl_status read_items(const struct source *source, const struct npy_header *header,
                             int64_t first, int64_t count, char *items)
{
    const size_t rows = header->shape.rank ? (size_t)header->shape.dims[0] : 1;
    const size_t row_items =
        (size_t)shape_span(&header->shape, header->shape.rank > 0, header->shape.rank);
    const bool is_one_run = !header->fortran_order || (size_t)count == rows || count == 0;
    const size_t unit = header->item_bytes * (is_one_run ? row_items : 1);

    for (size_t run = 0; run < (is_one_run ? 1 : row_items); run++)
        FRL_TRY(source_read(source, header->data_offset + (run * rows + (size_t)first) * unit,
                            (size_t)count * unit, items + run * (size_t)count * unit));
    return FRL_OK;
}

frl_status npy_read_rows(const struct source *source, const struct npy_header *header,
                         int64_t first, int64_t count, struct tensor **out)
{
    FRL_AUTO(tensor) *tensor = NULL;
    FRL_BUFFER(char) *characters = NULL;
    struct shape shape = header->shape;

    shape.dims[0] = shape.rank ? count : 0;
    const size_t bytes = (size_t)shape_count(&shape) * header->item_bytes;

    FRL_TRY(tensor_create_passing(header->dtype, &shape, &tensor));
    if (header->dtype == FRL_STRING)
        FRL_TRY(MEMORY_NEW(characters, bytes));
    char *items = characters ? characters : tensor->view.data;
    FRL_TRY(read_items(source, header, first, count, items));
    if (header->big_endian && header->kind != 'S')
        swap_bytes(items, bytes,
                   header->kind == 'U' ? 4 : header->item_bytes / (header->kind == 'c' ? 2 : 1));
    if (characters)
        FRL_TRY(decode_strings(header, characters, tensor), "%s", source->name);
    if (header->fortran_order) {
        int reversed[MAX_RANK] = {0};

        for (int axis = 0; axis < shape.rank; axis++)
            reversed[axis] = shape.rank - 1 - axis;
        tensor->layout = layout_in_order(&shape, reversed);
        tensor->plain = false;
    }
    return tensor_make_plain(tensor, NULL, out);
}

frl_status npy_read(const struct source *source, struct tensor **out)
{
    struct npy_header header;

    FRL_TRY(npy_read_header(source, &header));
    return npy_read_rows(source, &header, 0, header.shape.rank ? header.shape.dims[0] : 1, out);
}
