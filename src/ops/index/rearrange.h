/* DepthToSpace and SpaceToDepth as copies. */
#ifndef FRL_OPS_INDEX_REARRANGE_H
#define FRL_OPS_INDEX_REARRANGE_H

#include "ops/op.h"
#include "tensor/walk.h"

/* The walk_of_copy that makes the output from the input, when they lie so. */
struct walk block_walk(const struct op_call *call, const struct layout *output,
                       const struct layout *input);

#endif
