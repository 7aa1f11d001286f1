/* The public calls for .npy files. */
#include <ferrule/npy.h>

#include "api/tensor_handle.h"
#include "base/sized.h"
#include "base/sync.h"
#include "tensor/npy/npy.h"

static frl_status load(const struct source *source, frl_tensor *out)
{
    FRL_AUTO(tensor) *tensor = NULL;

    FRL_TRY(npy_read(source, &tensor));
    return handle_create(&tensor_kind, tensor, &out->id);
}

frl_status frl_tensor_load_npy(const char *path, frl_tensor *out)
{
    FRL_AUTO(source) *source = NULL;

    FRL_REQUIRE(path);
    FRL_REQUIRE(out);
    FRL_TRY(source_open(path, &source));
    return load(source, out);
}

frl_status frl_tensor_load_npy_memory(const void *data, size_t size, frl_tensor *out)
{
    FRL_AUTO(source) *source = NULL;

    FRL_REQUIRE(data);
    FRL_REQUIRE(out);
    FRL_TRY(source_wrap("the array", data, size, &source));
    return load(source, out);
}

frl_status frl_tensor_save_npy(frl_tensor tensor, const char *path)
{
    FRL_PINNED(tensor) *own = NULL;

    FRL_REQUIRE(path);
    FRL_TRY(handle_pin(&tensor_kind, tensor.id, &own));
    return npy_write(own, path);
}

struct reader {
    struct object object;
    struct source *source;
    struct npy_header header;
};

static const struct handle_kind reader_kind = {.name = ".npy reader", .tag = TAG_NPY_READER};

static void reader_destroy(struct object *object)
{
    object_drop(((struct reader *)object)->source);
    memory_free(object);
}

frl_status frl_npy_reader_open(const char *path, frl_npy_reader *out)
{
    FRL_AUTO(reader) *reader = NULL;

    FRL_REQUIRE(path);
    FRL_REQUIRE(out);
    FRL_TRY(MEMORY_NEW(reader, 1));
    object_init(&reader->object, reader_destroy);
    FRL_TRY(source_open(path, &reader->source));
    FRL_TRY(npy_read_header(reader->source, &reader->header));
    return handle_create(&reader_kind, reader, &out->id);
}

frl_status frl_npy_reader_get_info(frl_npy_reader handle, frl_npy_info *out)
{
    FRL_PINNED(reader) *reader = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&reader_kind, handle.id, &reader));
    const struct npy_header *header = &reader->header;
    frl_npy_info info = {sizeof info, header->dtype, (size_t)header->shape.rank,
                         header->shape.dims};

    return sized_write(&info, sizeof info, out);
}

frl_status frl_npy_reader_read(frl_npy_reader handle, uint64_t first_row, uint64_t row_count,
                               frl_tensor *out)
{
    FRL_PINNED(reader) *reader = NULL;
    FRL_AUTO(tensor) *rows = NULL;

    FRL_REQUIRE(out);
    FRL_TRY(handle_pin(&reader_kind, handle.id, &reader));
    const struct shape *shape = &reader->header.shape;

    FRL_CHECK(shape->rank > 0 && row_count <= (uint64_t)shape->dims[0] &&
                  first_row <= (uint64_t)shape->dims[0] - row_count,
              FRL_INVALID_ARGUMENT, "%s is %s, and has no %" PRIu64 " rows from row %" PRIu64 " on",
              reader->source->name, shape_format(shape).text, row_count, first_row);
    FRL_TRY(npy_read_rows(reader->source, &reader->header, (int64_t)first_row, (int64_t)row_count,
                          &rows));
    FRL_TRY(source_check_unchanged(reader->source));
    return handle_create(&tensor_kind, rows, &out->id);
}

frl_status frl_npy_reader_release(frl_npy_reader reader)
{
    return handle_release(&reader_kind, reader.id);
}

struct writer {
    struct object object;
    struct mutex mutex;
    struct draft_file *file; /* NULL once it is finished, or has failed */
    struct view written;     /* without data; of rank 0 before the first rows */
    frl_dtype given;
};

static const struct handle_kind writer_kind = {.name = ".npy writer", .tag = TAG_NPY_WRITER};

static void writer_destroy(struct object *object)
{
    object_drop(((struct writer *)object)->file);
    memory_free(object);
}

frl_status frl_npy_writer_create(const char *path, frl_npy_writer *out)
{
    FRL_AUTO(writer) *writer = NULL;

    FRL_REQUIRE(path);
    FRL_REQUIRE(out);
    FRL_TRY(MEMORY_NEW(writer, 1));
    object_init(&writer->object, writer_destroy);
    FRL_TRY(draft_file_create(path, &writer->file));
    return handle_create(&writer_kind, writer, &out->id);
}

static frl_status check_rows(const struct writer *writer, const struct tensor *rows)
{
    struct shape same = writer->written.shape;

    FRL_CHECK(writer->file, FRL_INVALID_ARGUMENT,
              "the .npy writer has been finished, or has failed");
    FRL_CHECK(rows->kind == FRL_KIND_DENSE && rows->view.shape.rank > 0, FRL_INVALID_ARGUMENT,
              "%s cannot be written as rows", tensor_format(rows).text);
    same.dims[0] = rows->view.shape.dims[0];
    FRL_CHECK(same.rank == 0 ||
                  (writer->given == rows->view.dtype && shape_equal(&same, &rows->view.shape)),
              FRL_INVALID_ARGUMENT, "%s cannot follow %s %s in one file", tensor_format(rows).text,
              frl_dtype_name(writer->given), shape_format(&writer->written.shape).text);
    return FRL_OK;
}

frl_status frl_npy_writer_write(frl_npy_writer handle, frl_tensor rows)
{
    FRL_PINNED(writer) *writer = NULL;
    FRL_PINNED(tensor) *given = NULL;
    FRL_AUTO(tensor) *stored = NULL;

    FRL_TRY(handle_pin(&writer_kind, handle.id, &writer));
    FRL_TRY(handle_pin(&tensor_kind, rows.id, &given));
    MUTEX_SCOPE(&writer->mutex);
    FRL_TRY(check_rows(writer, given));
    FRL_TRY(npy_storable(given, &stored));
    const int64_t earlier = writer->written.shape.dims[0];
    frl_status status = draft_file_write(
        writer->file, NPY_LONGEST_HEADER + (earlier ? view_bytes(&writer->written) : 0),
        stored->view.data, view_bytes(&stored->view));

    if (status != FRL_OK)
        object_drop(FRL_MOVE(writer->file));
    writer->given = given->view.dtype;
    writer->written = (struct view){stored->view.dtype, stored->view.shape};
    writer->written.shape.dims[0] += earlier;
    return status;
}

frl_status frl_npy_writer_finish(frl_npy_writer handle)
{
    FRL_PINNED(writer) *writer = NULL;
    FRL_AUTO(draft_file) *file = NULL;
    char header[NPY_LONGEST_HEADER];

    FRL_TRY(handle_pin(&writer_kind, handle.id, &writer));
    MUTEX_SCOPE(&writer->mutex);
    FRL_CHECK(writer->file, FRL_INVALID_ARGUMENT,
              "the .npy writer has been finished, or has failed");
    FRL_CHECK(writer->written.shape.rank > 0, FRL_INVALID_ARGUMENT,
              "nothing was written, so the file has no type. Write a tensor of no rows");
    file = FRL_MOVE(writer->file);
    npy_long_header(&writer->written, header);
    FRL_TRY(draft_file_write(file, 0, header, sizeof header));
    return draft_file_publish(file);
}

frl_status frl_npy_writer_release(frl_npy_writer writer)
{
    return handle_release(&writer_kind, writer.id);
}
