/* Operators that gather, scatter, join, pad and generate elements. */
#include "ops/table.h"

/* clang-format off */
#define OPERATORS(ROW) \
    ROW(bernoulli) \
    ROW(center_crop_pad) \
    ROW(compress) \
    ROW(concat) \
    ROW(constant_of_shape) \
    ROW(depth_to_space) \
    ROW(eye_like) \
    ROW(gather) \
    ROW(gather_elements) \
    ROW(gather_nd) \
    ROW(multinomial) \
    ROW(nonzero) \
    ROW(one_hot) \
    ROW(pad) \
    ROW(random_normal) \
    ROW(random_normal_like) \
    ROW(random_uniform) \
    ROW(random_uniform_like) \
    ROW(range) \
    ROW(reverse_sequence) \
    ROW(scatter) \
    ROW(scatter_elements) \
    ROW(scatter_nd) \
    ROW(space_to_depth) \
    ROW(tensor_scatter) \
    ROW(tile) \
    ROW(trilu) \
    ROW(unique)
/* clang-format on */

OP_FAMILY(index);
