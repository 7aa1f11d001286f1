/* The params of DepthToSpace, SpaceToDepth and ReverseSequence. Trilu's are a bool, `upper`. */
#ifndef FRL_OPS_INDEX_REARRANGE_H
#define FRL_OPS_INDEX_REARRANGE_H

#include "ops/op.h"

struct block_params {
    int64_t side;
    int channels_first; /* mode CRD */
    bool to_space;
};

struct reverse_params {
    int64_t batch_axis, time_axis;
};

#endif
