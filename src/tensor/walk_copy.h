/* A strided copy that is worked out once and run many times, whole or in shares. */
#ifndef FRL_TENSOR_WALK_COPY_H
#define FRL_TENSOR_WALK_COPY_H

#include "tensor/copy_block.h"
#include "tensor/walk.h"

/* An axis in `cuts` pieces of `length` elements, of which the last takes the remainder too. */
struct cut_axis {
    struct copy_axis whole;
    int64_t length, cuts;
};

struct tiled_copy {
    block_copier copier;
    int64_t size;       /* of an element, as the copier sees it */
    int64_t tile_count; /* 0 if there is nothing to copy */
    /* Innermost first: a tile's rows, columns and planes; then those that it has one place of. */
    int rank;
    int first_axis; /* of the first two, the one along which tiles follow each other */
    struct cut_axis axes[MAX_RANK];
};

/* For a walk_of_copy. */
void tiled_copy_prepare(const struct walk *walk, size_t element_size, struct tiled_copy *out);

/* Runs one of `shares` nearly equal parts, which write no byte in common. */
void tiled_copy_run(const struct tiled_copy *copy, void *destination, const void *source,
                    int64_t shares, int64_t share);

#endif
