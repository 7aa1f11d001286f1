/* RotaryEmbedding, for back ends. */
#ifndef FRL_OPS_NN_ROTARY_H
#define FRL_OPS_NN_ROTARY_H

#include "ops/nn/heads.h"
#include "tensor/layout.h"

enum {
    ROTARY_INPUT,
    ROTARY_COSINES,
    ROTARY_SINES,
    ROTARY_POSITIONS
};

struct rotary_params {
    int64_t heads;
    int64_t rotated; /* how many of a head's elements turn; 0 for all */
    bool interleaved;
};

struct rotary_geometry {
    struct heads heads;
    int64_t pairs;
    /* From [batch, length] to an entry of the positions, or without those to a row of the caches.
     */
    struct layout tokens;
};

frl_status rotary_resolve(const struct op_call *call, struct rotary_geometry *out);

/* The error for a position that is out of range. */
frl_status rotary_refuse_position(int64_t position, int64_t rows);

#endif
