/* How GatherBlockQuantized's table lies. */
#ifndef FRL_OPS_QUANTIZE_GATHER_BLOCKS_H
#define FRL_OPS_QUANTIZE_GATHER_BLOCKS_H

#include "ops/op.h"

struct gather_blocks_job {
    const struct op_call *call;
    struct shape table; /* in codes, which uint8 data packs along the last axis */
    int gather_axis, quantize_axis;
    int64_t block_size;
    int bits;
    int per_byte;
};

frl_status gather_blocks_resolve(const struct op_call *call, struct gather_blocks_job *job);

#endif
