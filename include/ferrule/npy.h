/* NumPy's .npy files: whole, or a few rows at a time. A row is one index along the first axis. */
#ifndef FERRULE_NPY_H
#define FERRULE_NPY_H

#include <ferrule/tensor.h>

/* Reads a file as NumPy writes it, Fortran order and big-endian too, into a host tensor.
 * FRL_IO_ERROR if it cannot be read, and FRL_INVALID_ARGUMENT if it is no .npy file. */
FRL_API frl_status frl_tensor_load_npy(const char *path, frl_tensor *out);

/* The same from a file's bytes, which are not needed after the call. */
FRL_API frl_status frl_tensor_load_npy_memory(const void *data, size_t size, frl_tensor *out);

/* Writes a file, which appears whole or not at all. Types that NumPy lacks, such as bfloat16, are
 * widened without loss. */
FRL_API frl_status frl_tensor_save_npy(frl_tensor tensor, const char *path);

typedef struct frl_npy_reader {
    uint64_t id;
} frl_npy_reader;

/* Its pointer is good until the reader is released. */
typedef struct frl_npy_info {
    size_t size;
    frl_dtype dtype;
    size_t rank;
    const int64_t *shape;
} frl_npy_info;

/* Reads the header, and keeps the file open. Any number of threads may then read at once. */
FRL_API frl_status frl_npy_reader_open(const char *path, frl_npy_reader *out);
FRL_API frl_status frl_npy_reader_get_info(frl_npy_reader reader, frl_npy_info *out);

/* A new host tensor. FRL_IO_ERROR if the file has changed since it was opened. */
FRL_API frl_status frl_npy_reader_read(frl_npy_reader reader, uint64_t first_row,
                                       uint64_t row_count, frl_tensor *out);
FRL_API frl_status frl_npy_reader_release(frl_npy_reader reader);

typedef struct frl_npy_writer {
    uint64_t id;
} frl_npy_writer;

/* Nothing is seen at `path` before it is finished, and a process that is killed leaves nothing. */
FRL_API frl_status frl_npy_writer_create(const char *path, frl_npy_writer *out);

/* The first tensor sets the type and the shape of a row. Not for strings. After a failure to write,
 * the writer refuses everything. Calls from several threads are serialized. */
FRL_API frl_status frl_npy_writer_write(frl_npy_writer writer, frl_tensor rows);

/* Puts the file in its place. It needs one write, if only of no rows; none can follow. */
FRL_API frl_status frl_npy_writer_finish(frl_npy_writer writer);

/* If it was not finished, the rows are discarded. */
FRL_API frl_status frl_npy_writer_release(frl_npy_writer writer);

#endif
