/* Copying a block of three axes that fits the cache. No address need be aligned. */
#ifndef FRL_TENSOR_COPY_BLOCK_H
#define FRL_TENSOR_COPY_BLOCK_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    /* What every CPU has. Wider vectors gain nothing once the data is beyond L1. */
    COPY_VECTOR = 16,
    COPY_LEAST_CUT = 2 * COPY_VECTOR
};

/* The strides are in bytes. */
struct copy_axis {
    int64_t count, to, from;
};

struct copy_block {
    struct copy_axis planes, rows, columns;
    int64_t size; /* of an element */
};

typedef void (*block_copier)(const struct copy_block *block, char *to, const char *from);

/* The fastest copier for this block. It also takes parts of it, in which rows and columns are
 * either whole or COPY_LEAST_CUT elements at least. */
block_copier copier_for(const struct copy_block *block);

/* For grain <= bytes. The last piece overlaps the one before. */
static inline __attribute__((always_inline)) void copy_in_grains(char *to, const char *from,
                                                                 int64_t bytes, int64_t grain)
{
    for (int64_t at = 0; at < bytes - grain; at += grain)
        memcpy(to + at, from + at, (size_t)grain);
    memcpy(to + bytes - grain, from + bytes - grain, (size_t)grain);
}

/* memcpy of one byte or more, without a call where that would take longer than the copy. */
static inline __attribute__((always_inline)) void copy_run(char *to, const char *from,
                                                           int64_t bytes)
{
    const int64_t pair = 2 * (int64_t)COPY_VECTOR;

    if (bytes > 4 * pair)
        memcpy(to, from, (size_t)bytes);
    else if (bytes >= pair)
        copy_in_grains(to, from, bytes, pair);
    else if (bytes >= 8)
        copy_in_grains(to, from, bytes, 8);
    else if (bytes >= 4)
        copy_in_grains(to, from, bytes, 4);
    else if (bytes >= 2)
        copy_in_grains(to, from, bytes, 2);
    else
        *to = *from;
}

/* Runs BODY(size), with a constant for each common size so that a copy is one instruction. */
#define FOR_COPY_SIZE(bytes, BODY) \
    ((bytes) == 4   ? BODY(4)      \
     : (bytes) == 8 ? BODY(8)      \
     : (bytes) == 1 ? BODY(1)      \
     : (bytes) == 2 ? BODY(2)      \
                    : BODY(bytes))

#endif
