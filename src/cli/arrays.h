/* Named tensors from .npz files and from the command line. */
#ifndef FRL_CLI_ARRAYS_H
#define FRL_CLI_ARRAYS_H

#include "cli/print.h"

/* All zeros is closed. */
struct arrays {
    struct region region;
    LIST(struct named_array {
        const char *name;
        frl_tensor tensor;
    }) list;
};

void arrays_close(struct arrays *arrays);

/* It takes over the tensor, also when it fails. `context` is the arrays. */
frl_status arrays_add(void *context, const char *name, frl_tensor tensor);

bool is_npz_file(const char *path);
int arrays_read_npz(struct arrays *arrays, const char *path);

/* The N of arr_N, as NumPy calls arrays that were given no name; else SIZE_MAX. */
size_t unnamed_place(const char *name);

/* From a number, a list of them, or for an input of strings any text. */
bool looks_like_numbers(const char *text);
int array_from_words(const frl_value_info *input, const char *text, frl_tensor *out);

#endif
