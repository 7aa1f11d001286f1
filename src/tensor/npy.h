/* NumPy's .npy format, versions 1 to 3. */
#ifndef FRL_TENSOR_NPY_H
#define FRL_TENSOR_NPY_H

#include "base/file.h"
#include "tensor/tensor.h"

/* Gives a plain host tensor. Arrays of bytes or of Unicode become strings. */
frl_status npy_read(const struct source *source, struct tensor **out);

frl_status npy_write(struct tensor *tensor, const char *path);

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
