/* NumPy's .npy format, versions 1 to 3. */
#ifndef FRL_TENSOR_NPY_NPY_H
#define FRL_TENSOR_NPY_NPY_H

#include "base/files/draft_file.h"
#include "base/files/file.h"
#include "tensor/tensor.h"

struct npy_header {
    char kind; /* NumPy's letter */
    size_t item_bytes;
    bool big_endian;
    bool fortran_order;
    frl_dtype dtype;
    struct shape shape;
    uint64_t data_offset;
};

/* Also checks that the file is long enough. */
frl_status npy_read_header(const struct source *source, struct npy_header *out);

/* For an array of rank 0, `first` is 0 and `count` is 1. */
frl_status npy_read_rows(const struct source *source, const struct npy_header *header,
                         int64_t first, int64_t count, struct tensor **out);

/* Gives a plain host tensor. Arrays of bytes or of Unicode become strings. */
frl_status npy_read(const struct source *source, struct tensor **out);

frl_status npy_write(struct tensor *tensor, const char *path);

/* For writing a file by parts: a dense tensor's elements as a file holds them, and a header that is
 * padded to the length of the longest. Neither is for strings. */
enum {
    NPY_LONGEST_HEADER = 384
};

frl_status npy_storable(struct tensor *tensor, struct tensor **out);
void npy_long_header(const struct view *array, char *header);

/* NumPy's letter for the class of a type other than FRL_STRING. */
static inline char npy_letter(frl_dtype dtype)
{
    static const char letters[] = {[CLASS_FLOAT] = 'f',
                                   [CLASS_SIGNED] = 'i',
                                   [CLASS_UNSIGNED] = 'u',
                                   [CLASS_BOOL] = 'b',
                                   [CLASS_OTHER] = 'c'};

    return letters[dtype_class(dtype)];
}

#endif
