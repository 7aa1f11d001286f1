/* The kernels that rank elements. They compare keys: integers that sort as the elements do, so one
 * kernel serves every type of a size. */
#ifndef FRL_BACKEND_CPU_REDUCE_KEYS_H
#define FRL_BACKEND_CPU_REDUCE_KEYS_H

#include "backend/cpu/reduce/lines.h"

/* How an element's bits become its key. Each field is a signed number of the element's size. */
struct key_order {
    int64_t magnitude; /* a mask: all but a float's sign */
    int64_t infinity;  /* a greater magnitude is a NaN */
    int64_t flip;      /* exclusive-or, for all but NaN */
    int64_t nan;       /* its key */
};

/* The greater key is the better. The two zeros are equal. */
struct key_order key_order_for(frl_dtype dtype, bool largest, bool nan_is_best);

struct candidate {
    int64_t key, position;
};

/* Appends to `found` the elements of one line, from `position` on, whose keys pass any bar. It
 * stops at the end, or once `count` has reached `room`; which it may pass by SIFTED_TOGETHER. */
struct sifting {
    const void *line;
    int64_t position, length, step;
    int64_t bar;
    bool has_bar;
    struct candidate *found;
    int64_t count, room;
};

enum {
    SIFTED_TOGETHER = 16,
    SHORT_LINE = 24,
    FEW_BEST = 4
};

struct key_kernel {
    /* The position of each line's best element, of equals the first or the `last`. A line has at
     * most INT32_MAX. */
    void (*find_best)(const struct key_order *order, struct lines lines, const void *input,
                      bool last, int64_t *positions);
    void (*sift)(const struct key_order *order, struct sifting *sifting);
    /* The positions of the `k` best of each line, as [line][k]. A line has at most SHORT_LINE, and
     * `k` is at most FEW_BEST. */
    void (*find_few)(const struct key_order *order, struct lines lines, const void *input,
                     int64_t k, int64_t *positions);
};

struct key_kernels {
    struct key_kernel of_32_bits, of_64_bits;
};

ISA_TABLES(key_kernels)

#endif
