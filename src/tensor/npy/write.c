/* Writing .npy files. */
#include <string.h>

#include "base/text.h"
#include "tensor/npy/npy.h"

enum {
    PREFIX_BYTES = 10,
    HEADER_ALIGNMENT = 64
};

/* `letter` and `size` are NumPy's description of an element. Returns the length, `least` or more.
 */
static size_t format_header(char letter, size_t size, const struct shape *shape, size_t least,
                            char *header)
{
    char *dictionary = header + PREFIX_BYTES;
    const size_t capacity = NPY_LONGEST_HEADER - PREFIX_BYTES;

    memcpy(header, (const char[PREFIX_BYTES + 1]){"\x93NUMPY\x01"}, PREFIX_BYTES + 1);
    text_append(dictionary, capacity, "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (",
                size == 1 && letter != 'U' ? '|' : '<', letter, size);
    for (int axis = 0; axis < shape->rank; axis++)
        text_append(dictionary, capacity, "%s%" PRId64, axis ? ", " : "", shape->dims[axis]);
    text_append(dictionary, capacity, "%s), }", shape->rank == 1 ? "," : "");

    size_t used = PREFIX_BYTES + strlen(dictionary);
    size_t total = (size_t)max64(round_up((int64_t)used + 1, HEADER_ALIGNMENT), (int64_t)least);
    uint16_t length = (uint16_t)(total - PREFIX_BYTES);

    memset(header + used, ' ', total - used);
    header[total - 1] = '\n';
    memcpy(header + PREFIX_BYTES - sizeof length, &length, sizeof length);
    return total;
}

void npy_long_header(const struct view *array, char *header)
{
    format_header(npy_letter(array->dtype), frl_dtype_size(array->dtype), &array->shape,
                  NPY_LONGEST_HEADER, header);
}

static frl_status write_array(const char *path, char letter, size_t size, const struct shape *shape,
                              const struct view *elements)
{
    FRL_AUTO(draft_file) *file = NULL;
    char header[NPY_LONGEST_HEADER];
    const size_t length = format_header(letter, size, shape, 0, header);

    FRL_TRY(draft_file_create(path, &file));
    FRL_TRY(draft_file_write(file, 0, header, length));
    FRL_TRY(draft_file_write(file, length, elements->data, view_bytes(elements)));
    return draft_file_publish(file);
}

/* As UTF-32, padded to the longest string. */
static frl_status write_strings(const struct view *view, const char *path)
{
    FRL_AUTO(tensor) *wide = NULL;
    const frl_string *strings = view->data;
    int64_t count = shape_count(&view->shape);
    int64_t width = 1;

    for (int64_t i = 0; i < count; i++)
        width = max64(width, (int64_t)strings[i].length);
    FRL_TRY(tensor_create(FRL_UINT32, &(struct shape){2, {count, width}}, &wide));
    memset(wide->view.data, 0, view_bytes(&wide->view));
    for (int64_t i = 0; i < count; i++) {
        uint32_t *next = (uint32_t *)wide->view.data + i * width;

        for (size_t at = 0, step = 0; at < strings[i].length; at += step) {
            step = utf8_decode(strings[i].data + at, strings[i].length - at, next++);
            FRL_CHECK(step, FRL_INVALID_ARGUMENT,
                      "cannot write %s: string %" PRId64 " is not UTF-8", path, i);
        }
    }
    return write_array(path, 'U', (size_t)width, &view->shape, &wide->view);
}

frl_status npy_storable(struct tensor *tensor, struct tensor **out)
{
    FRL_AUTO(tensor) *plain = NULL;
    const enum dtype_class class = dtype_class(tensor->view.dtype);

    if (tensor->view.dtype <= FRL_COMPLEX128)
        return tensor_make_plain(tensor, NULL, out);
    FRL_TRY(tensor_make_plain(tensor, NULL, &plain));
    const struct view *view = &plain->view;

    FRL_TRY(tensor_create(class == CLASS_FLOAT    ? FRL_FLOAT32
                          : class == CLASS_SIGNED ? FRL_INT8
                                                  : FRL_UINT8,
                          &view->shape, out));
    dtype_convert((*out)->view.dtype, (*out)->view.data, view->dtype, view->data,
                  shape_count(&view->shape));
    return FRL_OK;
}

frl_status npy_write(struct tensor *tensor, const char *path)
{
    FRL_AUTO(tensor) *stored = NULL;

    FRL_CHECK(tensor_is_dense(tensor), FRL_INVALID_ARGUMENT,
              "cannot write %s: a .npy file cannot hold %s", path, tensor_format(tensor).text);
    FRL_TRY(npy_storable(tensor, &stored));
    const struct view *view = &stored->view;

    if (view->dtype == FRL_STRING)
        return write_strings(view, path);
    return write_array(path, npy_letter(view->dtype), frl_dtype_size(view->dtype), &view->shape,
                       view);
}
