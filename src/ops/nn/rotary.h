/* RotaryEmbedding turns pairs of a head's elements by angles that depend on the token. */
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

/* The same operator, but it turns as much of a head as its tables have angles for. */
extern const struct op op_rotary_by_tables;

struct rotary_geometry {
    struct heads heads;
    int64_t pairs;
    int64_t cache_rows; /* that positions may name */
    bool interleaved;
    /* From [batch, length] to an entry of the positions, or without those to a row of the caches.
     */
    struct layout tokens;
};

frl_status rotary_resolve(const struct op_call *call, struct rotary_geometry *out);

/* For both, the positions are row-major, or have no type if they are left out. */
frl_status rotary_check_positions(const struct rotary_geometry *geometry,
                                  const struct view *positions);
int64_t rotary_cache_row(const struct rotary_geometry *geometry, const struct view *positions,
                         int64_t item, int64_t token);

#endif
