/* Arrays: tensors in host memory, as requests and replies hold them. */
#ifndef FRL_SERVE_PROTOCOL_ARRAY_H
#define FRL_SERVE_PROTOCOL_ARRAY_H

#include "extension/extension.h"

enum {
    MOST_AXES = 12,
    /* Reading cannot be interrupted, and this much takes a few tenths of a second. */
    MOST_JSON_BYTES = 16 << 20,
    LONGEST_SEQUENCE_ID = 128
};

/* A row-major host tensor, or some rows of one. */
struct array {
    frl_dtype dtype;
    size_t rank;
    int64_t shape[MOST_AXES];
    size_t count;
    const void *data;
};

/* An absent tensor has no type. */
frl_status array_of_tensor(frl_tensor tensor, struct array *out);

/* It borrows the data, which need not be aligned. */
frl_status array_to_tensor(const struct array *array, frl_tensor *out);

/* Appends an axis to an array whose `count` began as 1. */
frl_status array_add_axis(struct array *array, int64_t size);

/* In the binary form, where each string has its length in four bytes before it. */
size_t array_binary_size(const struct array *array);
void array_write_binary(const struct array *array, struct buffer *out);

struct number {
    enum {
        NUMBER_REAL,
        NUMBER_SIGNED,
        NUMBER_UNSIGNED
    } kind;
    union {
        double real;
        int64_t integer;
        uint64_t natural;
    };
};

/* An element of any type but strings. */
struct number array_number(const struct array *array, int64_t index);

/* ---- elements.c ---- */

/* Each checks the data against `array`'s type and shape. `text` runs from the data to the end of a
 * JSON object that json_read has taken. */
frl_status tensor_from_json(const struct array *array, frl_string text, struct region *region,
                            frl_tensor *out);
frl_status tensor_from_bytes(const struct array *array, const char *bytes, size_t size,
                             struct region *region, frl_tensor *out);

#endif
