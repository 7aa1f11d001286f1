/* Walks: one loop nest over several operands that each have their own strides. */
#ifndef FRL_TENSOR_WALK_H
#define FRL_TENSOR_WALK_H

#include "base/threads/pool.h"
#include "tensor/layout.h"

enum {
    WALK_MAX_OPERANDS = 8
};

/* Use: walk_start, walk_add for each operand, walk_simplify; then for each of walk_rows() rows,
 * walk_offsets gives where it starts, and it has walk_length() elements walk_step() apart. */
struct walk {
    struct shape shape;
    int operand_count;
    int64_t strides[WALK_MAX_OPERANDS][MAX_RANK];
};

struct walk walk_start(const struct shape *shape);

/* The operand is broadcast to the walk's shape. A NULL layout is row-major; its offset is ignored.
 */
void walk_add(struct walk *walk, const struct shape *shape, const struct layout *layout);

/* Puts the axes in operand 0's memory order and merges those it can. Leaves a rank of 1 or more. */
void walk_simplify(struct walk *walk);

static inline int64_t walk_length(const struct walk *walk)
{
    return walk->shape.dims[walk->shape.rank - 1];
}

static inline int64_t walk_step(const struct walk *walk, int operand)
{
    return walk->strides[operand][walk->shape.rank - 1];
}

static inline int64_t walk_rows(const struct walk *walk)
{
    return walk_length(walk) ? shape_span(&walk->shape, 0, walk->shape.rank - 1) : 0;
}

/* Writes each operand's offset, in elements, of the row's first element. */
void walk_offsets(const struct walk *walk, int64_t row, int64_t *offsets);

/* The simplified walk of a copy: operand 0 is the destination. NULL layouts are row-major. */
struct walk walk_of_copy(const struct shape *shape, const struct layout *destination,
                         const struct layout *source);

/* Copies operand 1 to operand 0, neither of which need be aligned. `pool` may be NULL. */
void walk_copy(const struct walk *walk, size_t element_size, void *destination, const void *source,
               struct pool *pool);

#endif
