/* SparseTensorProto. It becomes an ordinary constant, with zeros where it lists nothing. */
#include <string.h>

#include "formats/onnx/reader.h"

enum {
    SPARSE_VALUES = 1,
    SPARSE_INDICES,
    SPARSE_DIMS
};

/* For the whole model: a small file must not claim all memory. No .onnx file holds more than this
 * of dense weights either. */
enum {
    MAX_EXPANDED_GIB = 2
};

/* An index is one position in row-major order, or a row of coordinates. */
static frl_status locate(const struct view *indices, int64_t entry, const struct shape *shape,
                         int64_t *out)
{
    struct shape space =
        indices->shape.rank == 1 ? (struct shape){1, {shape_count(shape)}} : *shape;

    *out = 0;
    for (int axis = 0; axis < space.rank; axis++) {
        int64_t index = element_get_int(indices->dtype, indices->data, entry * space.rank + axis);

        FRL_CHECK(index >= 0 && index < space.dims[axis], FRL_BAD_MODEL,
                  "the index %" PRId64 " is out of range for %s", index, shape_format(shape).text);
        *out = *out * space.dims[axis] + index;
    }
    return FRL_OK;
}

static frl_status expand(struct onnx_reader *reader, const struct shape *shape,
                         const struct view *values, const struct view *indices,
                         struct constant **out)
{
    FRL_AUTO(tensor) *dense = NULL;
    int64_t count = shape_count(&values->shape);
    size_t size = frl_dtype_size(values->dtype);

    FRL_CHECK(shape_check(shape) == FRL_OK, FRL_BAD_MODEL, "%s", frl_last_error());
    FRL_CHECK(values->shape.rank == 1 &&
                  (count == 0 ||
                   (dtype_in(indices->dtype, DTYPES_SIGNED) &&
                    (shape_equal(&indices->shape, &values->shape) ||
                     shape_equal(&indices->shape, &(struct shape){2, {count, shape->rank}})))),
              FRL_BAD_MODEL, "its indices do not fit its values, %s", view_format(values).text);
    reader->expanded_bytes += (uint64_t)shape_count(shape) * size;
    FRL_CHECK(reader->expanded_bytes <= (uint64_t)MAX_EXPANDED_GIB << 30, FRL_UNSUPPORTED,
              "the model's sparse tensors expand to more than %d GiB", MAX_EXPANDED_GIB);
    FRL_TRY(tensor_create(values->dtype, shape, &dense));
    memset(dense->view.data, 0, view_bytes(&dense->view));
    for (int64_t entry = 0, place = 0; entry < count; entry++) {
        FRL_TRY(locate(indices, entry, shape, &place));
        memcpy((char *)dense->view.data + (size_t)place * size,
               (const char *)values->data + (size_t)entry * size, size);
    }
    FRL_TRY(tensor_own_strings(dense));
    return module_add_tensor(reader->module, dense, out);
}

static frl_status read_part(struct onnx_reader *reader, struct wire message, const char **name,
                            struct tensor **out)
{
    struct constant *constant = NULL;

    FRL_TRY(onnx_read_tensor(reader, message, name, &constant));
    object_drop(FRL_MOVE(*out));
    FRL_TRY(constant_read(constant, out));
    constant_evict(constant);
    return FRL_OK;
}

frl_status onnx_read_sparse(struct onnx_reader *reader, struct wire message, const char **name,
                            struct constant **out)
{
    FRL_AUTO(tensor) *values = NULL;
    FRL_AUTO(tensor) *indices = NULL;
    struct shape shape = {0};
    const char *unused_name = NULL;

    for (struct wire_field field; wire_more(&message);) {
        FRL_TRY(wire_field(&message, &field));
        for (int64_t dim = 0; field.number == SPARSE_DIMS && wire_more(&field.body);) {
            FRL_TRY(wire_varint(&field.body, &dim));
            FRL_TRY(shape_append(&shape, dim));
        }
        if (field.number == SPARSE_VALUES)
            FRL_TRY(read_part(reader, field.body, name, &values));
        else if (field.number == SPARSE_INDICES)
            FRL_TRY(read_part(reader, field.body, &unused_name, &indices));
    }
    FRL_CHECK(values, FRL_BAD_MODEL, "a sparse weight has no values");
    FRL_TRY(
        expand(reader, &shape, &values->view, indices ? &indices->view : &(struct view){0}, out),
        "the sparse weight \"%s\"", *name);
    return FRL_OK;
}
