/* Building and simplifying loop nests. */
#include "tensor/walk.h"

struct walk walk_start(const struct shape *shape)
{
    return (struct walk){.shape = *shape};
}

void walk_add(struct walk *walk, const struct shape *shape, const struct layout *layout)
{
    struct layout own = layout ? *layout : layout_row_major(shape);
    struct layout spread = layout_broadcast(shape, &own, &walk->shape);

    for (int axis = 0; axis < walk->shape.rank; axis++)
        walk->strides[walk->operand_count][axis] = spread.strides[axis];
    walk->operand_count++;
}

static bool continues(const struct walk *outer, const struct walk *inner, int inner_axis)
{
    for (int operand = 0; operand < outer->operand_count; operand++) {
        if (walk_step(outer, operand) !=
            inner->strides[operand][inner_axis] * inner->shape.dims[inner_axis])
            return false;
    }
    return true;
}

void walk_simplify(struct walk *walk)
{
    struct walk simple = {.operand_count = walk->operand_count};
    int order[MAX_RANK] = {0};
    int count = 0;

    for (int axis = 0; axis < walk->shape.rank; axis++) {
        if (walk->shape.dims[axis] == 1)
            continue;
        int level = count++;
        for (; level > 0 && walk->strides[0][order[level - 1]] < walk->strides[0][axis]; level--)
            order[level] = order[level - 1];
        order[level] = axis;
    }
    for (int level = 0; level < count; level++) {
        int axis = order[level];

        if (simple.shape.rank == 0 || !continues(&simple, walk, axis))
            simple.shape.dims[simple.shape.rank++] = 1;
        simple.shape.dims[simple.shape.rank - 1] *= walk->shape.dims[axis];
        for (int operand = 0; operand < walk->operand_count; operand++)
            simple.strides[operand][simple.shape.rank - 1] = walk->strides[operand][axis];
    }
    if (count == 0) {
        simple.shape = (struct shape){1, {1}};
        for (int operand = 0; operand < walk->operand_count; operand++)
            simple.strides[operand][0] = 1;
    }
    *walk = simple;
}

void walk_offsets(const struct walk *walk, int64_t row, int64_t *offsets)
{
    for (int operand = 0; operand < walk->operand_count; operand++)
        offsets[operand] = 0;
    for (int axis = walk->shape.rank - 2; axis >= 0; axis--) {
        int64_t index = axis ? row % walk->shape.dims[axis] : row;

        row = axis ? row / walk->shape.dims[axis] : 0;
        for (int operand = 0; operand < walk->operand_count; operand++)
            offsets[operand] += index * walk->strides[operand][axis];
    }
}

struct walk walk_of_copy(const struct shape *shape, const struct layout *destination,
                         const struct layout *source)
{
    struct walk walk = walk_start(shape);

    walk_add(&walk, shape, destination);
    walk_add(&walk, shape, source);
    walk_simplify(&walk);
    return walk;
}
